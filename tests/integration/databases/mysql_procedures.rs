//! Stored procedures of MySQL that select, commit, or use a temporary table.

use crate::support::{Database, Outcome, Workspace};

fn with_procedure(body: &str) -> Database {
    let database = Database::mariadb();
    database.execute(&format!(
        "CREATE TABLE t(id int PRIMARY KEY);\nDELIMITER //\nCREATE PROCEDURE p(n int) BEGIN {body}; END//"
    ));
    database
}

fn call(database: &Database, rows: &str) -> Outcome {
    let workspace = Workspace::new();
    workspace.write("in/rows", rows);
    workspace.export(database, "--call p --export-dir in")
}

#[test]
fn a_procedure_that_selects_is_called_and_its_results_are_shown() {
    let database = with_procedure("SELECT n + 40 AS a; INSERT INTO t VALUES (n); SELECT n + 70 AS b");
    call(&database, "3\n4\n4\n").fails_with("line 3");
    assert_eq!(database.rows("SELECT count(*) FROM t"), ["0"]);
    call(&database, "3\n4\n").succeeds().says("Exported 2 records.");
    Workspace::new().run(&format!("eval {} -e 'CALL p(2)'", database.login())).succeeds().says("| 42").says("| 72");
    assert_eq!(database.rows("SELECT id FROM t ORDER BY 1"), ["2", "3", "4"]);
}

#[test]
fn a_procedure_that_needs_its_own_transactions_loads_each_row_once() {
    for body in [
        "INSERT INTO t VALUES (n); COMMIT",
        "INSERT INTO t VALUES (n); IF n = 2 THEN COMMIT; END IF",
        "INSERT INTO t VALUES (n); START TRANSACTION; INSERT INTO t VALUES (-n); ROLLBACK",
        "DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN END; START TRANSACTION; INSERT INTO t VALUES (n); COMMIT",
        "CREATE TEMPORARY TABLE IF NOT EXISTS x(i int); INSERT INTO x VALUES (n); INSERT INTO t SELECT max(i) FROM x",
        "DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN END; CREATE TEMPORARY TABLE IF NOT EXISTS x(i int); INSERT INTO t VALUES (n)",
        "DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN END; CREATE TABLE IF NOT EXISTS t(id int); INSERT INTO t VALUES (n)",
    ] {
        let database = with_procedure(body);
        call(&database, "1\n2\n3\n").succeeds().says("Exported 3 records.");
        assert_eq!(database.rows("SELECT id FROM t ORDER BY 1"), ["1", "2", "3"], "{body}");
    }
}

#[test]
fn a_failure_after_such_calls_says_that_they_stay() {
    let database = with_procedure("INSERT INTO t VALUES (n); COMMIT");
    call(&database, "1\n2\n2\n3\n").fails_with("line 3").says("the work of 2 finished calls");
    assert_eq!(database.rows("SELECT id FROM t ORDER BY 1"), ["1", "2"]);
}

#[test]
fn a_trigger_with_a_temporary_table_does_its_work() {
    for handler in ["", "DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN END;"] {
        let database = with_procedure(&format!(
            "{handler} CREATE TEMPORARY TABLE IF NOT EXISTS x(i int); INSERT INTO t VALUES (n)"
        ));
        database.execute("CREATE TABLE u(id int); CREATE TRIGGER audit AFTER INSERT ON u FOR EACH ROW CALL p(NEW.id)");
        let workspace = Workspace::new();
        workspace.write("in/rows", "1\n2\n");
        workspace.export(&database, "--table u --export-dir in").succeeds();
        assert_eq!(database.rows("SELECT * FROM t UNION ALL SELECT * FROM u ORDER BY 1"), ["1", "1", "2", "2"]);
    }
}
