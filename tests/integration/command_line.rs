//! Flags, passwords, log lines and the terminal.

use regex::Regex;

use crate::support::{Database, Gate, Workspace, wait_until};

#[test]
fn help_and_version_succeed() {
    let workspace = Workspace::new();
    workspace.run("help").succeeds().says("import").says("export");
    workspace.run("help import").succeeds().says("--target-dir");
    workspace.run("export -help").succeeds().says("--export-dir");
    workspace.run("version").succeeds().says(env!("CARGO_PKG_VERSION"));
    workspace.run("").fails_with("Usage");
}

#[test]
fn the_log_has_the_lines_that_scripts_parse() {
    let (database, workspace) = (Database::sqlite().with_rows(3), Workspace::new());
    let import = workspace.import(&database, "--table t");
    import.succeeds().says(&format!("file://{}", workspace.path("t").canonicalize().unwrap().display()));
    import.says("INFO mapreduce.ImportJobBase: Transferred 12 bytes in ");
    assert!(import.stderr.ends_with(" INFO mapreduce.ImportJobBase: Retrieved 3 records.\n"), "{import}");

    database.execute("DELETE FROM t");
    let export = workspace.export(&database, "--table t --export-dir t");
    export.succeeds().says("INFO mapreduce.ExportJobBase: Transferred ").says("Exported 3 records.\n");

    let form = Regex::new(r"^\d\d/\d\d/\d\d \d\d:\d\d:\d\d INFO [\w.]+: \S").unwrap();
    for outcome in [import, export] {
        assert!(outcome.stdout.is_empty() && outcome.stderr.lines().all(|line| form.is_match(line)), "{outcome}");
    }
}

#[test]
fn flags_are_taken_as_sqoop_takes_them() {
    let (database, workspace) = (Database::postgres(), Workspace::new());
    database.execute("CREATE SCHEMA s; CREATE TABLE s.t AS SELECT 1 AS a, NULL::text AS b, 3 AS c");
    let flags = r#"-table '"t"' --m=1 -target-dir=out --target-dir other --columns 'b, a' --null-string '\\N'"#;
    let outcome = workspace.import(&database, &format!("{flags} --fields-terminated-by '|~' -- --schema s"));
    outcome.succeeds().says("--target-dir is given more than once").says("only '|' counts");
    workspace.dataset("out").has_lines([r"\N|1"]);
    assert_eq!(workspace.tree(""), ["out", "out/_SUCCESS", "out/part-m-00000"]);

    workspace.import(&database, "--driver org.postgresql.Driver --table s.t --target-dir generic").succeeds();
    workspace.dataset("generic").has_lines(["1,null,3"]);
}

#[test]
fn a_flag_that_has_no_effect_says_so() {
    let (database, workspace) = (Database::sqlite().with_rows(1), Workspace::new());
    for (flags, flag) in [
        ("--table t -D mapreduce.job.queuename=etl", "-D mapreduce.job.queuename"),
        ("--table t --as-parquetfile --null-string x", "--null-string"),
        ("--table t --input-escaped-by x", "--input-escaped-by"),
        ("--table t --mysql-delimiters --escaped-by x", "--escaped-by"),
        ("--query 'SELECT * FROM t WHERE $CONDITIONS' -m 1 --where id=2", "--where"),
    ] {
        let outcome = workspace.import(&database, &format!("{flags} --target-dir out --delete-target-dir"));
        outcome.succeeds().says(&format!("{flag} has no effect")).says("Retrieved 1 records.");
    }
    database.execute("DELETE FROM t");
    let outcome = workspace.export(&database, "--table t --export-dir out --null-non-string 0");
    outcome.succeeds().says("Use --input-null-non-string");
    assert_eq!(database.rows("SELECT * FROM t"), ["1|0"]);
}

#[test]
fn a_query_in_ladles_own_format_needs_no_split_column() {
    let (database, workspace) = (Database::sqlite().with_rows(2), Workspace::new());
    workspace.import(&database, "-e 'SELECT id FROM t WHERE $CONDITIONS' --format csv --target-dir out").succeeds();
    workspace.dataset("out").has_lines(["id", "1", "2"]);
}

#[test]
fn a_password_file_may_be_saved_by_any_editor() {
    let (database, workspace) = (Database::postgres().with_rows(1), Workspace::new());
    let utf16: Vec<u8> = "\u{feff}ladle\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let line = format!("import --connect {} --username ladle --table t --delete-target-dir", database.url());
    for content in [&b"ladle"[..], b"ladle\n", b"ladle\r\n\r\n", "\u{feff}ladle".as_bytes(), &utf16] {
        workspace.write("secret", content);
        workspace.run(&format!("{line} --password-file secret")).succeeds().never_says("WARN");
    }
    workspace.run(&format!("{line} --password-file file://{}", workspace.path("secret").display())).succeeds();
    workspace.run(&format!("{line} --password-file nothing")).fails_with("nothing: No such file");
    workspace.write("secret", vec![b'x'; 100_000]);
    workspace.run(&format!("{line} --password-file secret")).fails_with("too long");
}

#[test]
fn a_terminal_gets_a_password_prompt_and_a_progress_bar() {
    let (database, workspace) = (Database::postgres().with_rows(10), Workspace::new());
    let user = format!("prompted_{}", database.name());
    database.execute(&format!("CREATE USER {user} SUPERUSER PASSWORD 'hush-hush'"));
    let gate = Gate::close(&database, 5);
    let line = format!("import --connect {} --username {user} -P --table t --where 'gate(id)'", database.url());
    let run = workspace.ladle_on_terminal(&[("password: ", "hush-hush")], &line).spawn();
    wait_until("the bar is drawn", || run.output().contains("rows/s"));
    drop(gate);
    run.wait().succeeds().says("Enter password: ").says("Retrieved 10 records.").never_says("hush-hush");
}

#[test]
fn a_password_is_in_no_log_journal_or_process_list() {
    let (database, workspace) = (Database::postgres(), Workspace::new());
    let (user, url) = (format!("listed_{}", database.name()), database.url());
    database.execute(&format!("CREATE TABLE t(id int); CREATE USER {user} SUPERUSER PASSWORD 'hush-hush'"));
    workspace.write("in", "1\n");
    for login in [
        format!("--connect {url} --username {user} --password hush-hush"),
        format!("--connect={url}?user={user}&password=hush-hush"),
        format!("--connect {}", url.replace("//", &format!("//{user}:hush-hush@"))),
    ] {
        let gate = Gate::close(&database, 1).before_insert("t");
        let run = workspace.ladle(&format!("export {login} --table t --export-dir in --verbose")).spawn();
        gate.await_query();
        let listed = run.listed_arguments();
        assert!(listed.contains("--table t") && !listed.contains("hush"), "{listed}");
        let journals = workspace.tree(".local/state/ladle/runs");
        let journal = std::fs::read_to_string(workspace.path(".local/state/ladle/runs").join(&journals[0])).unwrap();
        assert!(journal.contains(database.name()) && !journal.contains("hush"), "{journal}");
        drop(gate);
        run.wait().succeeds().never_says("hush");
    }
    assert_eq!(workspace.tree(".local/state/ladle/runs"), [""; 0]);
}

#[test]
fn a_run_goes_on_without_a_state_directory() {
    let (database, workspace) = (Database::sqlite().with_rows(1), Workspace::new());
    workspace.write("file", "");
    let ladle = workspace.ladle(&format!("import {} --table t", database.login()));
    ladle.env("XDG_STATE_HOME", workspace.path("file")).run().succeeds().says("cannot keep a journal");
    workspace.dataset("t").has_lines(["1,0"]);
}

#[test]
fn a_spec_is_run_with_the_hadoop_files_that_it_names() {
    let database = Database::sqlite().with_rows(1);
    let workspace = Workspace::new();
    let site =
        "<configuration><property><name>fs.defaultFS</name><value>ftp://elsewhere</value></property></configuration>";
    workspace.write("conf/core-site.xml", site);
    let run = |hadoop: serde_json::Value| {
        let rows = serde_json::json!({ "kind": "table", "table": { "name": "t" } });
        let source = serde_json::json!({ "kind": "database", "database": { "url": database.url() }, "rows": rows });
        let spec = serde_json::json!({ "source": source, "sink": { "kind": "files", "url": "out" }, "hadoop": hadoop });
        workspace.write("spec.json", spec.to_string());
        workspace.run("run spec.json")
    };
    run(serde_json::json!({ "conf_dir": workspace.path("conf") })).fails_with("file system \"ftp\"");
    run(serde_json::json!({ "conf_files": [workspace.path("conf/core-site.xml")] })).fails_with("file system \"ftp\"");
    assert!(!workspace.path("out").exists());
    run(serde_json::json!({})).succeeds();
}
