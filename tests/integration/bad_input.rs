//! Each fault gets one message that names its cause, exit code 1, and leaves the target as it was.

use crate::support::{Database, Workspace, free_port};

/// A workspace whose folder `out` holds an earlier run's file.
fn with_old_target() -> Workspace {
    let workspace = Workspace::new();
    workspace.write("out/old", "1,1\n");
    workspace
}

/// Every password of these tests holds `hush`.
#[track_caller]
fn assert_refused(workspace: &Workspace, line: &str, cause: &str) {
    let before = workspace.tree("");
    let outcome = workspace.run(line);
    outcome.fails_with(cause).never_says("internal error").never_says("hush").never_says("\nRetrieved");
    let errors = outcome.stderr.lines().filter(|line| line.starts_with("error: ") || line.contains(" ERROR "));
    assert!(outcome.code == Some(1) && errors.count() == 1, "wanted one error and exit code 1, but {outcome}");
    assert_eq!(workspace.tree(""), before, "{outcome}");
}

/// Tries an import that would replace `out`, and an export of `out`.
#[track_caller]
fn assert_both_refused(flags: &str, cause: &str) {
    let workspace = with_old_target();
    assert_refused(&workspace, &format!("import {flags} --target-dir out --delete-target-dir"), cause);
    assert_refused(&workspace, &format!("export {flags} --export-dir out"), cause);
}

#[test]
fn a_wrong_password_is_named_and_not_shown() {
    for (database, cause) in [(Database::postgres(), "password authentication failed"), (Database::mariadb(), "denied")]
    {
        let flags = format!("--connect {} --username ladle --password hush-hush --table t", database.url());
        assert_both_refused(&flags, cause);
    }
}

#[test]
fn a_host_that_is_down_is_named() {
    for scheme in ["postgresql", "mysql", "mariadb"] {
        let address = format!("127.0.0.1:{}", free_port());
        assert_both_refused(&format!("--connect jdbc:{scheme}://{address}/db --username ladle --table t"), &address);
    }
}

#[test]
fn a_server_of_another_kind_is_reported() {
    let (postgres, mariadb) = (Database::postgres(), Database::mariadb());
    let flags = mariadb.login().replace("jdbc:mysql", "jdbc:postgresql");
    assert_both_refused(&format!("{flags} --table t"), &mariadb.port().to_string());
    // PostgreSQL waits for the client to speak first, and MySQL's client for the server.
    let url = postgres.url().replace("jdbc:postgresql", "jdbc:mysql");
    let flags = format!("--connect {url}?connectTimeout=200 --username ladle --table t");
    assert_both_refused(&flags, &postgres.port().to_string());
}

#[test]
fn a_missing_database_is_named_and_not_created() {
    for database in [Database::postgres(), Database::mariadb()] {
        assert_both_refused(&format!("{} --table t", database.login().replace(database.name(), "nope")), "nope");
    }
    assert_both_refused("--connect jdbc:sqlite:nope.db --table t", "nope.db");
    assert_both_refused("--connect jdbc:sqlite:out/old --table t", "not a database");
}

#[test]
fn a_missing_table_or_column_is_named() {
    for database in Database::of_each_kind().map(|database| database.with_rows(3)) {
        let login = database.login();
        assert_both_refused(&format!("{login} --table nope"), "nope");
        assert_both_refused(&format!("{login} --table t --columns id,nope"), "nope");
        for flags in
            ["--table t --split-by nope", "--table t --where nope=1", "-m 1 -e 'SELECT nope WHERE $CONDITIONS'"]
        {
            let line = format!("import {login} {flags} --target-dir out --delete-target-dir");
            assert_refused(&with_old_target(), &line, "nope");
        }
    }
}

#[test]
fn names_stay_text_in_queries_and_in_the_log() {
    for database in Database::of_each_kind().map(|database| database.with_rows(3)) {
        let flags = format!("{} --table 't\"`; DROP TABLE t; --\nRetrieved 9'", database.login());
        assert_both_refused(&flags, "DROP TABLE");
        assert_eq!(database.rows("SELECT count(*) FROM t"), ["3"]);
    }
}

#[test]
fn a_url_that_cannot_work_is_explained_without_its_password() {
    for (url, cause) in [
        ("jdbc:oracle:thin:ann/hush@127.0.0.1:1521:db", "jdbc:oracle"),
        ("jdbc:sqlserver://127.0.0.1;user=ann;password=hush", "jdbc:sqlserver"),
        ("postgres://ann:hush@127.0.0.1/db", "jdbc:postgresql:"),
        ("jdbc:postgresql://127.0.0.1:port/db?password=hush", "port"),
        ("jdbc:mysql://127.0.0.1:99999/db?password=hush", "port"),
    ] {
        assert_both_refused(&format!("--connect '{url}' --username ann --table t"), cause);
    }
}

#[test]
fn wrong_flags_are_named() {
    let (database, workspace) = (Database::sqlite().with_rows(3), with_old_target());
    for (flags, cause) in [
        ("", "--table"),
        ("--tabel t", "a similar argument exists: '--table'"),
        ("--table", "--table needs a value"),
        ("--table t extra", "\"extra\" after --table"),
        ("--table t --strict=no", "--strict takes no value"),
        ("--table t -m 0", "from 1 to 1000"),
        ("--table t -m 1001", "at most 1000 splits"),
        ("--table t --format xml", "parquet, avro"),
        ("--table t --format csv --escaped-by x", "--escaped-by"),
        ("--table t --format csv --as-parquetfile", "--as-parquetfile"),
        ("--table t --fields-terminated-by '\\x01'", "\\0x1f"),
        ("--table t --compression-codec brotli", "gzip"),
        ("--table t --compression-codec lzo --format parquet", "snappy"),
        ("--table t --target-dir '' --delete-target-dir", "empty"),
        ("--table t --target-dir out", "--delete-target-dir"),
        ("--table t --target-dir out/old/below", "out/old"),
        ("--table t --target-dir gs://bucket/t", "fs.gs.auth.service.account.json.keyfile is not set"),
        ("--table t --target-dir a --warehouse-dir b", "--warehouse-dir"),
        ("--table t --append --delete-target-dir", "--append"),
        ("--table .. --warehouse-dir out --delete-target-dir", "--target-dir"),
        ("--table t --conf nope.xml", "nope.xml"),
        ("--table t --conf out/old", "out/old"),
        ("--table t --query x", "--query"),
        ("--query 'SELECT 1 WHERE $CONDITIONS' -m 1", "--target-dir"),
        ("--query 'SELECT 1 WHERE $CONDITIONS' --target-dir new", "--split-by"),
        ("--query 'SELECT 1 WHERE $CONDITIONS' --target-dir new --format csv -m 2", "--split-by"),
        ("--table t --incremental append", "--check-column"),
        ("--table t -dataset=t", "--dataset is not supported"),
    ] {
        assert_refused(&workspace, &format!("import {} {flags}", database.login()), cause);
    }
    let export = format!("export {} --table t", database.login());
    assert_refused(&workspace, &format!("{export} --export-dir nope"), "nope");
    assert_refused(&workspace, &format!("{export} --export-dir out --update-key nope"), "nope");
    assert_refused(&workspace, "list-tables", "--connect");
    assert_refused(&workspace, "imprt", "'import'");
}

#[test]
fn delimiters_that_no_reader_could_tell_apart_are_refused() {
    let database = Database::sqlite().with_rows(3);
    for flags in ["--fields-terminated-by '\\n'", "--escaped-by ,", "--format csv --fields-terminated-by '\"'"] {
        assert_both_refused(&format!("{} --table t {flags}", database.login()), "delimiter");
    }
}

#[test]
fn a_misplaced_password_is_not_echoed() {
    for flags in ["--pasword=hush", "--pasword hush", "--password a hush", "-P hush"] {
        let line = format!("import --connect jdbc:sqlite:db --table t {flags}");
        assert_refused(&Workspace::new(), &line, "error: ");
    }
}
