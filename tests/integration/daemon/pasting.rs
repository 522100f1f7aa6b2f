//! From a command line to a job, and back.

use std::fs;
use std::path::Path;

use serde_json::json;

use super::fixture::*;
use crate::support::{Database, Invocation, Workspace};

fn command_line(daemon: &Daemon, job: i64) -> String {
    daemon.api("GET", &format!("jobs/{job}/command-line"), "").ok()["line"].as_str().unwrap().to_owned()
}

fn run_in_a_shell(workspace: &Workspace, line: &str) {
    // There is no terminal to ask for the password.
    assert!(line.contains("ladle import "), "{line}");
    workspace.write("script", line.replace(" -P ", " --password ladle "));
    let programs = Path::new(env!("CARGO_BIN_EXE_ladle")).parent().unwrap().display();
    let path = format!("{programs}:{}", std::env::var("PATH").unwrap());
    Invocation::new("sh", "script", &workspace.path("")).env("PATH", path).run().succeeds();
}

#[test]
fn a_pasted_line_and_the_copy_of_its_job_write_what_the_line_writes() {
    let (daemon, database) = (Daemon::start(), Database::postgres());
    database.execute(
        "CREATE TABLE t(id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a,\"b'), (2, NULL), (3, 'c\nd')",
    );
    for (index, flags) in [
        "--table t --accept delimiter:v",
        r#"--table t --where 'id > 1' --fields-terminated-by '\t' --null-string '\\N' --hive-drop-import-delims -z"#,
        r#"--query 'SELECT v, id FROM t WHERE $CONDITIONS' --split-by id --optionally-enclosed-by '\"' --escaped-by '\\'"#,
        "--table t --as-avrodatafile --map-column-java id=String",
        "--table t --columns v --format parquet -m 1",
    ]
    .into_iter()
    .enumerate()
    {
        let (workspace, folder) = (Workspace::new(), format!("data/files/{index}"));
        workspace.import(&database, &format!("{flags} --target-dir out")).succeeds();
        let wanted = workspace.dataset("out");
        let job = daemon.paste(&format!("job {index}"), &database, &format!("{flags} --target-dir {index}"));
        assert_eq!(daemon.run_of(job)["status"], "SUCCEEDED");
        for _ in ["the job", "its command line"] {
            let found = daemon.workspace.dataset(&folder);
            assert_eq!((&found.records, &found.schema), (&wanted.records, &wanted.schema), "{flags}");
            fs::remove_dir_all(daemon.workspace.path(&folder)).unwrap();
            run_in_a_shell(&workspace, &command_line(&daemon, job));
        }
    }
    assert_eq!(daemon.api("GET", "links", "").ok()["total"], 2);
}

#[test]
fn a_job_between_databases_is_copied_as_a_run_that_asks_for_its_passwords() {
    let (daemon, from, to) = (Daemon::start(), Database::postgres().with_rows(3), Database::mariadb());
    to.execute("CREATE TABLE t(id int, v int)");
    let table = [("tableName", "t")];
    let line = command_line(
        &daemon,
        daemon.job((daemon.database_link(&from), &table), (daemon.database_link(&to), &table), &[]),
    );
    daemon
        .workspace
        .write("spec.json", line.strip_prefix("ladle run - <<'SPEC'").unwrap().strip_suffix("SPEC").unwrap());
    let dialog = [("for jdbc:postgresql", "ladle"), ("for jdbc:mysql", "ladle")];
    daemon.workspace.ladle_on_terminal(&dialog, "run spec.json").run().succeeds().says("Moved 3 records");
    assert_eq!(to.rows("SELECT id FROM t ORDER BY id"), ["1", "2", "3"]);

    daemon.workspace.write("spec.json", "{\"source\": 1, \"sink\": 2}");
    daemon.workspace.run("run spec.json").fails_with("spec.json: it is not a spec");
}

#[test]
fn a_pasted_password_reaches_only_the_link() {
    let (daemon, database) = (Daemon::start(), Database::postgres().with_rows(1));
    database.execute("CREATE USER paster SUPERUSER PASSWORD 'pasted-secret'");
    let line = format!("sqoop import --connect {} --username paster -P --table t --target-dir out", database.url());
    let paste = |body| daemon.api_as("alice", "POST", "pasted-jobs", &body);
    paste(json!({ "line": line })).is_problem(422, "Enter it");
    paste(json!({ "line": "sqoop eval --query 1" })).is_problem(422, "must start with sqoop import");
    let job = created(&paste(json!({ "line": line, "password": "pasted-secret" })).ok());
    assert_eq!(daemon.run_of(job)["rows"], 1);
    assert!(command_line(&daemon, job).contains("  -P \\\n"));
    daemon.has_not_written("pasted-secret");
}
