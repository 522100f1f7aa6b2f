//! An export commits all its rows or none, and says where a bad value is.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use crate::support::{Database, Relay, Workspace};

const ROWS: usize = 30_000;
const BAD_LINE: usize = 29_000;

fn each_way_to_load() -> [Database; 4] {
    [Database::postgres(), Database::mariadb(), Database::mariadb_without_local_infile(), Database::sqlite()]
}

fn with_target(database: Database) -> Database {
    database.execute(
        "CREATE TABLE t(id int PRIMARY KEY, code varchar(3) NOT NULL, amount decimal(4,1) CHECK (amount >= 0), day date);
         INSERT INTO t VALUES (0, 'old', 0, NULL);",
    );
    database
}

/// Two files of good rows, the second of which has `line` at `BAD_LINE`.
fn files_with(line: &str) -> Workspace {
    let good = |id| format!("{id},abc,1.5,2020-02-29\n");
    let workspace = Workspace::new();
    workspace.write("in/first", (ROWS + 1..=ROWS + 100).map(good).collect::<String>());
    let second = (1..=ROWS).map(|id| if id == BAD_LINE { format!("{line}\n") } else { good(id) });
    workspace.write("in/second", second.collect::<String>());
    workspace
}

#[track_caller]
fn assert_refused(database: &Database, line: &str, named: &[&str]) {
    let outcome = files_with(line).export(database, "--table t --export-dir in");
    for text in named {
        outcome.fails_with(text);
    }
    assert_eq!(database.rows("SELECT count(*) FROM t"), ["1"], "{outcome}");
}

#[test]
fn all_rows_of_all_files_arrive() {
    for database in each_way_to_load().map(with_target) {
        let workspace = files_with("29000,é€🚀,null,null");
        workspace.export(&database, "--table t --export-dir in").succeeds().says("Exported 30100 records.");
        assert_eq!(database.rows("SELECT count(*), sum(id), count(day) FROM t"), ["30101|453020050|30099"]);
        assert_eq!(database.rows("SELECT code FROM t WHERE amount IS NULL"), ["é€🚀"]);
    }
}

#[test]
fn a_value_that_cannot_be_read_is_named_by_file_line_and_column() {
    for database in each_way_to_load().map(with_target) {
        assert_refused(&database, "29000,abc,x7,null", &["in/second, line 29000", "column amount", "x7"]);
        assert_refused(&database, "29000,abc,1,2021-02-29", &["in/second, line 29000", "column day", "2021-02-29"]);
        assert_refused(&database, "29000,abc,1,null,more", &["in/second, line 29000", "field"]);
        assert_refused(&database, "29000,abc", &["in/second, line 29000", "field"]);
    }
}

#[test]
fn a_value_that_does_not_fit_is_named_by_file_line_and_column() {
    for database in each_way_to_load().map(with_target).iter().take(3) {
        assert_refused(database, "2147483648,abc,1,null", &["in/second, line 29000", "id"]);
        assert_refused(database, "29000,abc,1000,null", &["in/second, line 29000", "amount"]);
        assert_refused(database, "29000,abcd,1,null", &["in/second, line 29000", "code"]);
    }
}

#[test]
fn a_row_that_breaks_a_constraint_undoes_all_others() {
    for database in each_way_to_load().map(with_target) {
        assert_refused(&database, "29000,null,1,null", &["in/second, line 29000", "code"]);
        assert_refused(&database, "29000,abc,-1,null", &["in/second"]);
        assert_refused(&database, "0,abc,1,null", &["in/second"]);
    }
}

#[test]
fn a_commit_that_fails_leaves_nothing_in_the_way_of_the_next_run() {
    let (database, workspace) = (Database::postgres(), Workspace::new());
    database.execute("CREATE TABLE t(id int UNIQUE DEFERRABLE INITIALLY DEFERRED)");
    workspace.write("in", "1\n1\n");
    workspace.export(&database, "--table t --export-dir in").fails_with("duplicate key").never_says("unknown");
    workspace.write("in", "1\n2\n");
    workspace.export(&database, "--table t --export-dir in").succeeds();
    assert_eq!(database.rows("TABLE t"), ["1", "2"]);
}

#[test]
fn mariadb_uses_load_data_where_the_server_allows_it() {
    for (database, wanted) in [(Database::mariadb(), true), (Database::mariadb_without_local_infile(), false)] {
        let workspace = Workspace::new();
        let has_loaded = Arc::new(AtomicBool::new(false));
        let seen = Arc::clone(&has_loaded);
        let relay = Relay::start(database.port(), move |chunk| {
            seen.fetch_or(chunk.has("LOAD DATA LOCAL INFILE"), SeqCst);
            true
        });
        database.execute("CREATE TABLE t(id int)");
        workspace.write("in", "1\n2\n");
        workspace.run(&format!("export {} --table t --export-dir in", relay.login(&database))).succeeds();
        assert_eq!((database.rows("SELECT sum(id) FROM t"), has_loaded.load(SeqCst)), (vec!["3".to_owned()], wanted));
    }
}

#[test]
fn a_table_that_cannot_roll_back_says_what_it_keeps() {
    for database in [Database::mariadb(), Database::mariadb_without_local_infile()].map(with_target) {
        database.execute("ALTER TABLE t ENGINE = MyISAM");
        files_with("29000,abc,x7,null")
            .export(&database, "--table t --export-dir in -m 1")
            .fails_with("x7")
            .says("MyISAM");
    }
}

#[test]
fn defaults_and_computed_columns_are_left_to_the_database() {
    for database in each_way_to_load() {
        let workspace = Workspace::new();
        database.execute("CREATE TABLE t(id int, n int DEFAULT 7, twice int GENERATED ALWAYS AS (id * 2) STORED)");
        workspace.write("some.csv", "id\n1\n");
        workspace.export(&database, "--table t --export-dir some.csv --format csv").succeeds().says("default");
        workspace.import(&database, "--table t --target-dir all").succeeds();
        workspace.export(&database, "--table t --export-dir all").succeeds();
        assert_eq!(database.rows("SELECT * FROM t"), ["1|7|2", "1|7|2"]);
    }
}

#[test]
fn odd_names_are_quoted() {
    for (database, quote) in each_way_to_load().into_iter().zip(["\"", "`", "`", "\""]) {
        let (workspace, sql) = (Workspace::new(), |text: &str| text.replace('~', quote));
        database.execute(&sql("CREATE TABLE ~Order Line~(~select~ int PRIMARY KEY, ~a~~b, ü%?~ text);
                               INSERT INTO ~Order Line~ VALUES (1, 'x'), (9, 'y');"));
        workspace.import(&database, "--table 'Order Line' --format csv").succeeds();
        database.execute(&sql("DELETE FROM ~Order Line~"));
        workspace.export(&database, "--table 'Order Line' --format csv --export-dir 'Order Line'").succeeds();
        assert_eq!(database.rows(&sql("SELECT * FROM ~Order Line~ ORDER BY 1")), ["1|x", "9|y"]);
    }
}

#[test]
fn a_value_far_larger_than_a_batch_goes_there_and_back() {
    for database in each_way_to_load() {
        let (workspace, row) = (Workspace::new(), format!("1,{}\n", "0123456789".repeat(1_800_000)));
        database.execute(&format!(
            "CREATE TABLE t(id int, s {})",
            if database.is_postgres() { "text" } else { "longtext" }
        ));
        workspace.write("in", &row);
        workspace.export(&database, "--table t --export-dir in").succeeds();
        workspace.import(&database, "--table t -m 1").succeeds();
        assert!(std::fs::read_to_string(workspace.path("t/part-m-00000")).unwrap() == row, "{}", database.url());
    }
}
