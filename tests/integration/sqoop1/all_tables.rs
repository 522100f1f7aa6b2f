//! `import-all-tables`, the listings and `eval`.

use crate::support::{Database, Workspace};

#[test]
fn every_table_gets_a_folder() {
    for database in Database::of_each_kind() {
        let workspace = Workspace::new();
        database.execute(&(0..30).map(|n| format!("CREATE TABLE t{n} AS SELECT {n} AS n;")).collect::<String>());
        let run = workspace.run(&format!(
            "import-all-tables {} --warehouse-dir out --exclude-tables 't3, nothing' --accept unknown-table",
            database.login()
        ));
        assert_eq!(run.succeeds().says("\"nothing\": there is no such table").stdout, "Skipping table: t3\n");
        workspace.dataset("out").has_lines((0..30).filter(|n| *n != 3).map(|n| format!("t{n}/{n}")));
        assert_eq!(workspace.run(&format!("list-tables {}", database.login())).succeeds().stdout.lines().count(), 30);
    }
}

#[test]
fn a_failure_names_the_tables_that_are_left() {
    let (database, workspace) = (Database::postgres(), Workspace::new());
    database.execute(
        "CREATE SCHEMA s; CREATE TABLE s.a AS SELECT 1.5 AS n; CREATE TABLE s.b(x int); CREATE TABLE s.c(x int)",
    );
    workspace.write("b/old", "");
    let line = format!(
        "import-all-tables {} -m 1 --map-column-java n=Integer --accept rounding -- --schema s",
        database.login()
    );
    workspace.run(&line).fails_with("table \"b\": Output directory").says("These are not imported: b,c");
    workspace.dataset("a").has_lines(["1"]);
}

#[test]
fn eval_commits_and_prints_any_number_of_rows() {
    for database in Database::of_each_kind().map(|database| database.with_rows(120_000)) {
        let workspace = Workspace::new();
        let eval = |sql: &str| workspace.run(&format!("eval {} -e '{sql}'", database.login()));
        eval("UPDATE t SET v = 0 WHERE id < 4").succeeds().says("3 row(s) updated.");
        eval("DELETE FROM t WHERE id = 1").succeeds();
        assert_eq!(eval("SELECT * FROM t").succeeds().stdout.lines().count(), 119_999 + 4);
        eval("SELECT nothing_here FROM t").fails_with("nothing_here");
    }
}

#[test]
fn tables_that_cannot_have_a_folder_of_their_own_stop_it_before_any_is_imported() {
    for (name, cause) in [("t/u", "would lie inside that of \"t\""), ("../up", "cannot be a folder's")] {
        let database = Database::sqlite().with_rows(1);
        database.execute(&format!("CREATE TABLE \"{name}\"(id int)"));
        let workspace = Workspace::new();
        let line = format!("import-all-tables {} --warehouse-dir w --delete-target-dir", database.login());
        workspace.run(&line).fails_with(cause).says("--exclude-tables");
        assert!(!workspace.path("w").exists());
        workspace.run(&format!("{line} --exclude-tables {name}")).succeeds();
    }
}
