//! An increment stops where its column has fallen below the last value.

use crate::support::{Database, Outcome, Workspace};

const TABLE: &str = "--table t";
const QUERY: &str = "--query 'SELECT * FROM t WHERE $CONDITIONS'";

fn import_after_100(database: &Database, flags: &str) -> Outcome {
    let increment = "--incremental append --check-column id --last-value 100 -m 1 --target-dir out";
    Workspace::new().import(database, &format!("{flags} {increment}"))
}

#[test]
fn numbers_that_have_started_again_stop_the_run() {
    for database in Database::of_each_kind().map(|database| database.with_rows(5)) {
        for rows in [TABLE, QUERY] {
            let run = import_after_100(&database, rows);
            run.fails_with("has reached 5 in \"id\", but the last value is 100").says("--accept unread-rows");
        }
        import_after_100(&database, "--table t --accept unread-rows").succeeds().says("gone backwards");
    }
}

#[test]
fn a_filter_or_an_empty_table_is_no_step_backwards() {
    for database in Database::of_each_kind().map(|database| database.with_rows(100)) {
        import_after_100(&database, "--table t --where 'id < 50'").succeeds().says("No new rows");
        database.execute("DELETE FROM t");
        import_after_100(&database, TABLE).succeeds().says("No new rows");
    }
}

#[test]
fn a_sequence_tells_a_delete_from_a_reset() {
    for (database, key, reset) in [
        (Database::postgres(), "serial", "TRUNCATE t RESTART IDENTITY"),
        (Database::mariadb(), "int AUTO_INCREMENT", "TRUNCATE t"),
    ] {
        database.execute(&format!(
            "CREATE TABLE t(id {key} PRIMARY KEY, v int); INSERT INTO t(v) SELECT n FROM {}; DELETE FROM t WHERE id > 90",
            database.series(100)
        ));
        import_after_100(&database, TABLE).succeeds().says("No new rows");
        database.execute(reset);
        import_after_100(&database, TABLE).fails_with("has reached 0");
    }
}
