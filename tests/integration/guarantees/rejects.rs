//! `--reject-dir`.

use serde_json::json;

use super::json_in;
use crate::daemon::fixture::{Api, Daemon};
use crate::support::{Database, Workspace};

/// Each line or row, with the reason.
fn rejects(workspace: &Workspace) -> Vec<String> {
    let line = |reject: &serde_json::Value| {
        format!(
            "{}: {}",
            reject["place"].as_str().unwrap().split(", ").nth(1).unwrap(),
            reject["reason"].as_str().unwrap()
        )
    };
    let mut lines: Vec<_> = json_in(workspace, "bad").iter().map(line).collect();
    lines.sort();
    lines
}

#[test]
fn an_export_sets_aside_what_does_not_parse_and_what_the_table_refuses() {
    for database in Database::of_each_kind().into_iter().chain([Database::mariadb_without_local_infile()]) {
        database.execute("CREATE TABLE t(id int PRIMARY KEY, v int NOT NULL CHECK (v < 10))");
        let workspace = Workspace::new();
        workspace.write("in", "1,1\n2,x\n3,3\n4\n1,5\n6,null\n7,70\n8,8\n");
        let export = |flags: &str| workspace.export(&database, &format!("--table t --export-dir in {flags}"));
        export("").fails_with("in, line ");
        export("--reject-dir bad --max-rejects 4").fails_with("one more bad row than the 4 allowed");
        assert_eq!((database.rows("SELECT * FROM t"), workspace.tree("")), (vec![], vec!["in".to_owned()]));

        export("--reject-dir bad --validate")
            .succeeds()
            .says("Exported 3 records.")
            .says("Rejected rows that were written to ");
        assert_eq!(database.rows("SELECT * FROM t ORDER BY 1"), ["1|1", "3|3", "8|8"]);
        let rejects = rejects(&workspace);
        assert_eq!(
            rejects.iter().map(|line| &line[..6]).collect::<Vec<_>>(),
            [2, 4, 5, 6, 7].map(|n| format!("line {n}")),
            "{rejects:?}"
        );
        assert!(rejects[0].contains("column v"), "{rejects:?}");
        assert!(json_in(&workspace, "bad").iter().any(|reject| reject["values"] == json!(["7", "70"])));
    }
}

#[test]
fn an_import_sets_aside_what_its_format_cannot_hold() {
    let database = Database::postgres();
    database.execute(
        "CREATE TABLE t AS SELECT n, CASE WHEN n = 20 THEN 'a,b' ELSE 'a' END AS s,
           CASE WHEN n = 30000 THEN 'NaN' ELSE 1.0 END::numeric(5,1) AS d FROM generate_series(1, 40000) n",
    );
    for (flags, place, values) in [
        ("--columns n,s --strict", "row 20", json!(["20", "a,b"])),
        ("--columns n,d --format parquet", "row 30000", json!(["30000", null])),
    ] {
        let workspace = Workspace::new();
        workspace.import(&database, &format!("--table t -m 1 {flags}")).fails_with(place);
        workspace
            .import(&database, &format!("--table t -m 1 {flags} --reject-dir bad"))
            .succeeds()
            .says("Retrieved 39999 ");
        assert!(matches!(&rejects(&workspace)[..], [line] if line.starts_with(place)), "{:?}", rejects(&workspace));
        assert_eq!(json_in(&workspace, "bad")[0]["values"][0], values[0]);
        assert_eq!(workspace.dataset("t").records.len(), 39_999);
        assert_eq!(json_in(&workspace, "t/.manifests")[0]["rejected_rows"], 1);
        workspace.run("verify --target-dir t").succeeds();
    }
    Workspace::new().import(&database, "--table t --reject-dir t/bad").fails_with("inside the target");
    Workspace::new().export(&database, "--table t --export-dir in --reject-dir in").fails_with("or the source");
}

#[test]
fn rows_of_files_that_name_their_columns_are_set_aside_too() {
    let (database, workspace) = (Database::postgres(), Workspace::new());
    database.execute("CREATE TABLE t(id smallint)");
    crate::support::pyarrow(&workspace, "pq.write_table(pa.table({'id': [1, 70000, 3]}), 'in.parquet')");
    workspace.write("in.jsonl", "{\"id\": 4}\n{\"id\": \n{\"id\": \"x\"}\n{\"id\": 7}\n");
    for flags in ["in.parquet", "in.jsonl --format jsonl"] {
        workspace.export(&database, &format!("--table t --reject-dir bad --export-dir {flags}")).succeeds();
    }
    assert_eq!(database.rows("SELECT * FROM t ORDER BY 1"), ["1", "3", "4", "7"]);
    assert_eq!(
        rejects(&workspace).iter().map(|line| line.split(':').next().unwrap()).collect::<Vec<_>>(),
        ["line 2", "line 3", "row 2"]
    );
}

#[test]
fn a_job_of_the_daemon_has_the_same_safeguards() {
    let (daemon, database) = (Daemon::start(), Database::postgres().with_rows(0));
    daemon.workspace.write("data/files/in/rows", "1,1\n2,x\n");
    let (files, tables) = (daemon.local_link(), daemon.database_link(&database));
    let job = daemon.job((files, &[("inputDirectory", "in")]), (tables, &[("tableName", "t")]), &[]);
    for (safeguards, status, cause) in [
        (json!({ "retrys": 1 }), 400, "unknown field `retrys`"),
        (json!({ "retries": "many" }), 400, "at safeguards.retries, a value is not a whole number from 0 to 255"),
        (json!({ "rejects": { "url": "file:///etc" } }), 422, "ladle.local.roots"),
        (json!({ "resume": true }), 422, "can be resumed"),
    ] {
        daemon.try_to_amend(job, json!({ "safeguards": safeguards })).is_problem(status, cause);
    }
    assert_eq!(daemon.run(daemon.amend(job, json!({ "safeguards": { "rejects": { "url": "bad" } } }))), 1);
    assert_eq!(json_in(&daemon.workspace, "data/files/bad")[0]["values"], json!(["2", "x"]));
}
