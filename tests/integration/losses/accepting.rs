//! The places in which a loss can be named: a flag, a saved job, a spec, a server's job, and a site's settings.

use serde_json::json;

use super::advised_flag;
use crate::daemon::fixture::{Api, Daemon, assert_says, created, rows_written};
use crate::support::{Database, Workspace};

fn cities() -> Database {
    let database = Database::sqlite();
    database.execute(
        r#"CREATE TABLE t(id int PRIMARY KEY, "home town" text, note text); INSERT INTO t VALUES (1, 'Paris, TX', 'x')"#,
    );
    database
}

#[test]
fn only_the_named_kind_and_column_are_accepted_and_the_bytes_are_then_sqoops() {
    let database = cities();
    let workspace = Workspace::new();
    let import = |flags: &str| workspace.import(&database, &format!("--table t --delete-target-dir {flags}"));
    let flag = advised_flag(&import(""));
    assert_eq!(flag, "--accept 'delimiter:home town'");
    for other in ["--accept null", "--accept delimiter:note", "--accept null,rounding --strict"] {
        import(other).fails_with(&flag);
    }
    import("--accept all").fails_with("The kinds are delimiter, null");
    for flags in [&flag, "--accept null --accept Delimiter", "--accept delimiter --strict", "-- --accept delimiter"] {
        import(flags).succeeds().says("Column home town: in 1 row");
        workspace.dataset("t").has_lines(["1,Paris, TX,x"]);
    }
}

#[test]
fn a_site_accepts_for_every_run_that_is_not_strict() {
    let database = cities();
    let workspace = Workspace::new();
    let site = |value: &str| {
        let property = format!("<property><name>ladle.accept</name><value>{value}</value></property>");
        workspace.write("conf/sqoop-site.xml", format!("<configuration>{property}</configuration>"));
    };
    let import = |flags: &str| {
        let line = format!("import {} --table t --delete-target-dir {flags}", database.login());
        workspace.ladle(&line).env("SQOOP_CONF_DIR", workspace.path("conf")).run()
    };
    site("null,\n  delimiter");
    import("").succeeds();
    import("--strict").fails_with("--accept");
    site("delimiters");
    import("").fails_with("ladle.accept: \"delimiters\" is no kind of loss");
    import("-D ladle.accept=delimiter").succeeds().never_says("no effect");
}

#[test]
fn a_saved_job_keeps_its_flag_and_takes_another() {
    let database = cities();
    let workspace = Workspace::new();
    database.execute("UPDATE t SET note = 'null'");
    let import = format!("import {} --table t --delete-target-dir --accept delimiter", database.login());
    workspace.run(&format!("job --create j -- {import}")).succeeds();
    let flag = advised_flag(&workspace.run("job --exec j"));
    assert_eq!(flag, "--accept null:note");
    workspace.run(&format!("job --exec j {flag}")).succeeds();
    workspace.run(&format!("job --exec j -- {flag}")).succeeds();
    workspace.dataset("t").has_lines(["1,Paris, TX,null"]);
}

#[test]
fn a_server_stops_a_spec_and_a_job_unless_they_or_its_settings_accept() {
    let database = Database::postgres();
    database.execute("CREATE TABLE t(at timestamp); INSERT INTO t VALUES ('2024-01-01 00:00:00.000001')");
    for site in ["", "ladle.accept=null, time-precision"] {
        let daemon = Daemon::with_settings(site);
        let run_spec = |folder: &str, more: serde_json::Value| {
            let login = json!({ "url": database.url(), "properties": { "user": "ladle", "password": "ladle" } });
            let rows = json!({ "kind": "table", "table": { "name": "t" } });
            let mut spec = json!({
                "source": { "kind": "database", "database": login, "rows": rows },
                "sink": { "kind": "files", "url": folder, "format": { "kind": "sqoop_parquet" } },
            });
            spec.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
            let started = daemon.api("POST", "runs", &spec.to_string());
            daemon.run_outcome(created(&serde_json::from_str(&started.text).unwrap()))
        };
        assert_eq!(run_spec("plain", json!({}))["status"], if site.is_empty() { "FAILED" } else { "SUCCEEDED" });
        assert_says(&run_spec("strict", json!({ "strict": true }))["error"], "`accept: [time-precision:at]`");
        assert_eq!(
            run_spec("named", json!({ "strict": true, "accept": ["time-precision:at"] }))["status"],
            "SUCCEEDED"
        );

        let tables = daemon.database_link(&database);
        let files = daemon.local_link();
        let run_job = |fields| {
            let job = daemon.job((tables, &[("tableName", "t")]), (files, &[("outputDirectory", "job")]), &[]);
            daemon.start_job(daemon.amend(job, fields)).ok();
            daemon.outcome(job)
        };
        if site.is_empty() {
            assert!(run_job(json!({})).to_string().contains("`accept: [time-precision:at]`"));
        } else {
            assert_eq!(rows_written(&run_job(json!({}))), 1);
        }
        assert_eq!(rows_written(&run_job(json!({ "accept": ["time-precision"] }))), 1);
        let pasted = daemon.paste("pasted", &database, "--table t --as-parquetfile --accept time-precision --strict");
        assert_eq!(daemon.run_of(pasted)["status"], "SUCCEEDED");
    }
}

#[test]
fn flags_without_effect_are_no_warnings() {
    let database = Database::sqlite().with_rows(1);
    let flags = "-D a.b=1 -D c.d=2 --table t --fetch-size 9 --skip-dist-cache --temporary-rootdir x --as-parquetfile \
                 --null-string x --null-non-string y --merge-key id";
    let run = Workspace::new().run(&format!("import --connect {} {flags}", database.url()));
    run.succeeds().never_says("WARN");
    for flag in
        ["-D a.b", "-D c.d", "--fetch-size", "--skip-dist-cache", "--temporary-rootdir", "--null-string", "--merge-key"]
    {
        let lines: Vec<_> = run.stderr.lines().filter(|line| line.contains(flag)).collect();
        assert!(matches!(lines[..], [line] if line.contains(" INFO ") && line.contains("no effect")), "{flag}: {run}");
    }
}
