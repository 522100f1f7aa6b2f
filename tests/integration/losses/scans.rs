//! `--dry-run --scan`.

use crate::support::{Database, Outcome, Workspace};

#[track_caller]
fn advised_setting(scan: &Outcome) -> &str {
    let lines: Vec<_> = scan.succeeds().stdout.lines().filter(|line| line.contains("ladle.accept")).collect();
    assert_eq!(lines.len(), 1, "{scan}");
    lines[0]
}

#[test]
fn a_scan_counts_each_loss_of_all_tables_and_gives_one_line_that_allows_them() {
    let database = Database::postgres();
    let workspace = Workspace::new();
    database.execute(
        "CREATE TABLE a AS SELECT n AS id, CASE n % 10 WHEN 0 THEN 'x,y' WHEN 1 THEN 'null' END AS s
           FROM generate_series(1, 50000) n;
         CREATE TABLE b AS SELECT '01:02:03.5'::time AS at; CREATE TABLE c AS SELECT 1 AS n",
    );
    let line = format!("import-all-tables {} --warehouse-dir out --exclude-tables gone", database.login());
    let scan = workspace.ladle(&format!("{line} -D ladle.accept=null")).env("LADLE_DRY_RUN", "scan").run();
    scan.says("a of jdbc").says(": 50000 rows\n  Column s: in 5000 rows, a delimiter");
    scan.says("Accepted. Column s: in 5000 rows, the value is spelled like NULL").says("Column at: in 1 row");
    let setting = advised_setting(&scan);
    assert_eq!(setting, "ladle.accept=delimiter:s,null,time-precision:at,unknown-table");
    assert_eq!(workspace.tree(""), [""; 0]);

    workspace.run(&format!("{line} -D {setting} --dry-run --scan")).succeeds().says("No loss would stop the run.");
    workspace.run(&format!("{line} --scan")).fails_with("Give --dry-run too");
    workspace.run(&format!("{line} -D {setting}")).succeeds();
    workspace.dataset("out/b").has_lines(["01:02:03"]);
}

#[test]
fn a_scan_of_an_export_changes_no_row_and_ends_at_a_value_that_nothing_allows() {
    for database in Database::of_each_kind() {
        let workspace = Workspace::new();
        database.execute("CREATE TABLE t(id int, s varchar(9))");
        workspace.write("in/a", "id,s,more\n1,\\N,x\n2,\\N,y\n");
        let scan = || workspace.export(&database, "--table t --export-dir in --format csv --dry-run --scan -m 1");
        assert_eq!(advised_setting(scan().says("Column s: in 2 rows")), "ladle.accept=null:s,dropped-column:more");
        workspace.write("in/b", "id,s\n1\n");
        scan().fails_with("in/b, line 2").says("The scan ends there").says("Column s: in 2 rows");
        assert_eq!(database.rows("SELECT count(*) FROM t"), ["0"]);
    }
}

#[test]
fn a_scan_of_a_saved_job_leaves_its_last_value() {
    let database = Database::sqlite().with_rows(3);
    let workspace = Workspace::new();
    let import = format!("import {} --table t --incremental append --check-column id", database.login());
    workspace.run(&format!("job --create j -- {import}")).succeeds();
    workspace.run("job --exec j --dry-run --scan").succeeds().says(": 3 rows");
    workspace.run("job --exec j").succeeds().says("Retrieved 3 records.");
}
