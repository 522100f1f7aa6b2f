//! An error names the file and the line of its row, however late the database finds it.

use super::{UPDATE, UPSERT, Way};
use crate::support::{Database, Workspace};

const ROWS: usize = 3000;

/// The rows `k,1`, with another line 2000.
fn lines_with(line: &str) -> String {
    (1..=ROWS).map(|k| if k == 2000 { format!("{line}\n") } else { format!("{k},1\n") }).collect()
}

fn with_tables(way: &Way) {
    way.database.execute(
        "CREATE TABLE parent(id int PRIMARY KEY); INSERT INTO parent VALUES (1), (-1); CREATE TABLE stage(k int, v int);
         CREATE TABLE t(k int PRIMARY KEY, v int NOT NULL CHECK (v > 0), FOREIGN KEY (v) REFERENCES parent(id))",
    );
}

#[test]
fn of_a_row_that_breaks_a_constraint_in_each_mode() {
    for way in Way::all() {
        with_tables(&way);
        let is_sqlite = !way.database.is_postgres() && !way.database.is_mariadb();
        let is_native = !way.login.contains("--bridge") && !way.login.contains("row_by_row");
        // SQLite checks foreign keys only on request.
        let bad_values = &["2000,-1", "2000,null", "2000,7"][..if is_sqlite || !is_native { 1 } else { 3 }];
        let mut modes = vec!["", UPSERT];
        if is_native {
            modes.extend(["--staging-table stage", "--writers 2"]);
        }
        for flags in modes {
            for line in bad_values {
                way.export(&lines_with(line), flags).fails_with("in, line 2000");
            }
            if flags != UPSERT {
                way.export(&lines_with("5,1"), flags).fails_with("in, line 2000");
            }
        }
        way.has_rows(&[]);
        way.export(&lines_with("2000,1"), "").succeeds();
        for line in bad_values {
            way.export(&lines_with(line), UPDATE).fails_with("in, line 2000");
        }
    }
}

#[test]
fn of_a_row_in_a_later_file_after_rows_of_several_lines() {
    for way in [Database::postgres(), Database::mariadb()].map(Way::of) {
        let workspace = Workspace::new();
        way.database.execute("CREATE TABLE t(k int CHECK (k > 0), s text)");
        workspace.write("in/a.csv", "k,s\n1,x\n");
        workspace.write("in/b.csv", "k,s\n2,\"two\nlines\"\n-3,x\n4,x\n");
        for flags in [UPSERT, "--writers 2"] {
            way.ladle(&workspace, &format!("--table t --format csv {flags}")).run().fails_with("b.csv, line 4");
        }
    }
}

#[test]
fn of_a_call() {
    let procedures = ["LANGUAGE sql AS 'INSERT INTO t VALUES (a, b)'", "INSERT INTO t VALUES (a, b)"];
    for (way, body) in [Database::postgres(), Database::mariadb()].map(Way::of).iter().zip(procedures) {
        with_tables(way);
        way.database.execute(&format!("CREATE PROCEDURE put(a int, b int) {body}"));
        let workspace = Workspace::new();
        workspace.write("in", lines_with("2000,7"));
        way.ladle(&workspace, "--call put").run().fails_with("in, line 2000");
        way.has_rows(&[]);
    }
}

#[test]
fn of_a_row_that_breaks_a_deferred_constraint() {
    let way = Way::of(Database::postgres());
    way.database.execute("CREATE TABLE t(k int UNIQUE DEFERRABLE INITIALLY DEFERRED, v int)");
    way.export(&lines_with("5,1"), "").fails_with("in, line 2000");
}

#[test]
fn a_child_before_its_parent_is_neither_blamed_nor_set_aside() {
    let way = Way::of(Database::postgres());
    way.database.execute("CREATE TABLE t(k int PRIMARY KEY, parent int REFERENCES t, CHECK (k > 0))");
    // Far more rows than a batch has.
    let children: String = (1..60_000).map(|k| format!("{k},60000\n")).collect();
    way.export(&format!("{children}70000,7777777\n60000,null\n"), "").fails_with("in, line 60000").says("(7777777)");

    let workspace = Workspace::new();
    workspace.write("in", format!("{children}x,1\n70000,7777777\n70001,70000\n-1,null\n1,null\n60000,null\n"));
    way.ladle(&workspace, "--table t --reject-dir bad --validate").run().succeeds().says("Exported 60000 records");
    assert_eq!(way.database.rows("SELECT count(*), max(k), count(parent) FROM t"), ["60000|60000|59999"]);
    let rejects = std::fs::read_to_string(workspace.only_file("bad")).unwrap();
    assert_eq!(rejects.lines().count(), 5);
    for line in 60_000..60_005 {
        assert!(rejects.contains(&format!("in, line {line}\"")), "{rejects}");
    }
}

#[test]
fn an_upsert_into_postgresql_sets_aside_what_the_table_refuses() {
    let way = Way::of(Database::postgres());
    way.database.execute("CREATE TABLE t(k int, v int CHECK (v > 0), b bit(2)); INSERT INTO t VALUES (1, 1, NULL)");
    let workspace = Workspace::new();
    workspace.write("in", "3,3,111\n1,2,null\n1,-1,null\n2,2,null\n");
    way.ladle(&workspace, &format!("--table t {UPSERT} --reject-dir bad")).run().succeeds().says("Exported 2 records");
    way.has_rows(&["1|2|NULL", "2|2|NULL"]);
    assert!(std::fs::read_to_string(workspace.only_file("bad")).unwrap().contains("in, line 3\""));
}

#[test]
fn a_bad_row_is_found_in_a_table_whose_statistics_show_only_empty_pages() {
    let way = Way::of(Database::postgres());
    way.database.execute("CREATE TABLE t(k int PRIMARY KEY, v int CHECK (v > 0)) WITH (autovacuum_enabled = off)");
    way.database.execute("BEGIN; INSERT INTO t SELECT generate_series(1, 5000), 1; ROLLBACK");
    way.database.execute(
        "ANALYZE t; CREATE FUNCTION setting() RETURNS trigger LANGUAGE plpgsql AS
           'BEGIN ASSERT current_setting(''enable_nestloop'') = ''off''; RETURN NULL; END';
         CREATE TRIGGER setting BEFORE UPDATE ON t EXECUTE PROCEDURE setting()",
    );
    way.export("1,1\n2,1\n3,-1\n", UPSERT).fails_with("line 3");
}
