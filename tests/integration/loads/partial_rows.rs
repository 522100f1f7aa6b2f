//! Lines of JSON that each leave out other columns.

use super::{UPDATE, UPSERT, Way};
use crate::support::{Database, Outcome, Workspace};

const TABLE: &str = "CREATE TABLE t(k int PRIMARY KEY, state varchar(9) DEFAULT 'new', v int)";

/// Spaces part the lines.
#[track_caller]
fn export(way: &Way, lines: &str, flags: &str) -> Outcome {
    way.export(&lines.replace(' ', "\n"), &format!("--format jsonl {flags}"))
}

#[test]
fn an_insert_gives_the_default_and_an_update_keeps_the_value() {
    for way in Way::native() {
        way.database.execute(TABLE);
        export(&way, r#"{"k":1,"v":1} {"k":2,"state":"x"} {"k":3,"state":null,"v":3}"#, "").succeeds();
        way.has_rows(&["1|new|1", "2|x|NULL", "3|NULL|3"]);
        let lines = r#"{"k":1,"state":"y"} {"k":2,"V":2} {"k":3,"v":null} {"k":1}"#;
        export(&way, lines, &format!("{UPDATE} --dry-run --scan")).succeeds().says("4 rows");
        export(&way, lines, UPDATE).succeeds().says("Exported 4 records");
        way.has_rows(&["1|y|1", "2|x|2", "3|NULL|NULL"]);
        export(&way, r#"{"k":1,"v":5} {"k":9,"state":"y"}"#, UPDATE).fails_with("--accept unmatched-rows");
        export(&way, r#"{"k":1,"v":5} {"v":6}"#, UPSERT).fails_with("line 2: column k");
        export(&way, r#"{"k":8} {"k":1,"state":"y"}"#, "").fails_with("line 2");
        way.has_rows(&["1|y|1", "2|x|2", "3|NULL|NULL"]);
    }
}

#[test]
fn the_lines_of_one_key_add_up_in_their_order() {
    for way in Way::native() {
        way.database.execute(&format!("{TABLE}; INSERT INTO t VALUES (1, 'old', 0)"));
        let lines = r#"{"k":1,"v":1} {"k":2,"v":1} {"k":3,"state":"a"} {"k":1,"v":2} {"k":3,"v":3} {"k":3,"state":null} {"k":2}"#;
        export(&way, lines, UPSERT).succeeds();
        way.has_rows(&["1|old|2", "2|new|1", "3|NULL|3"]);
    }
}

#[test]
fn a_file_or_a_folder_may_give_what_another_lacks() {
    for way in Database::of_each_kind().map(Way::of) {
        let workspace = Workspace::new();
        way.database.execute(TABLE);
        workspace.write("in/state=a/part", r#"{"k":1}"#);
        workspace.write("in/v=2/part", "{\"k\":2}\n{\"k\":3,\"state\":\"b\"}");
        way.ladle(&workspace, "--table t --format jsonl").run().succeeds();
        way.has_rows(&["1|a|NULL", "2|new|2", "3|b|2"]);
    }
}

#[test]
fn a_line_without_its_number_gets_the_next() {
    let keys = ["int GENERATED ALWAYS AS IDENTITY", "int AUTO_INCREMENT PRIMARY KEY", "integer PRIMARY KEY"];
    for (way, key) in Database::of_each_kind().map(Way::of).into_iter().zip(keys) {
        way.database.execute(&format!("CREATE TABLE t(k {key}, v int DEFAULT 7)"));
        export(&way, r#"{} {"k":5,"v":5}"#, "").succeeds();
        way.has_rows(&["1|7", "5|5"]);
    }
}

#[test]
fn a_time_that_mysql_would_make_up_may_be_left_out_but_not_be_null() {
    let way = Way::of(Database::mariadb());
    way.database.execute("CREATE TABLE t(k int, at timestamp NOT NULL DEFAULT '2020-01-01')");
    export(&way, r#"{"k":1} {"k":2,"at":null}"#, "").fails_with("line 2: column at: it cannot be NULL");
    export(&way, r#"{"k":1} {"k":2,"at":"2021-01-01T00:00:00"}"#, "").succeeds();
    way.has_rows(&["1|2020-01-01 00:00:00", "2|2021-01-01 00:00:00"]);
}

#[test]
fn postgresql_keeps_a_value_of_any_type() {
    let way = Way::of(Database::postgres());
    way.database.execute(
        "CREATE TABLE t(k int, m money, j json, a int[]); INSERT INTO t VALUES (1, 1, '1', '{1}'), (2, 2, '2', '{2}')",
    );
    export(&way, r#"{"k":1,"m":1.5} {"k":2,"j":[]} {"k":2,"a":"{3}"}"#, UPDATE).succeeds();
    assert_eq!(way.database.rows("SELECT m::numeric, j, a FROM t ORDER BY k"), ["1.50|1|{1}", "2.00|[]|{3}"]);
}

#[test]
fn a_load_that_cannot_leave_a_column_out_of_some_rows_stops() {
    for (way, flags) in
        [(Way::through_a_driver(Database::postgres()), ""), (Way::of(Database::mariadb()), "--writers 2")]
    {
        way.database.execute(TABLE);
        export(&way, r#"{"k":1} {"k":2,"state":"x"}"#, flags).fails_with("line 1").says("--accept null:state");
        way.has_rows(&[]);
    }
}

#[test]
fn a_default_may_lie_behind_a_view_or_depend_on_a_later_column() {
    let way = Way::of(Database::postgres());
    way.database.execute("CREATE TABLE b(k int, a int DEFAULT 7); CREATE VIEW t AS TABLE b");
    export(&way, r#"{"k":1,"a":1} {"k":2}"#, "").succeeds();
    export(&way, r#"{"k":3}"#, "").succeeds();
    export(&way, r#"{"k":1,"a":2} {"k":4}"#, UPSERT).succeeds();
    way.has_rows(&["1|2", "2|7", "3|7", "4|7"]);
    let way = Way::of(Database::mariadb());
    way.database.execute("CREATE TABLE t(k int, a int DEFAULT (b + 1), b int DEFAULT 3)");
    export(&way, r#"{"k":1,"a":1} {"k":2,"b":20}"#, "").succeeds();
    way.has_rows(&["1|1|3", "2|21|20"]);
}

#[test]
fn mysql_stamps_a_row_whose_line_leaves_the_stamp_out() {
    let way = Way::of(Database::mariadb());
    way.database.execute(
        "CREATE TABLE t(k int, v int, at datetime DEFAULT '2001-01-01' ON UPDATE now()); INSERT INTO t(k) VALUES (1), (2)",
    );
    export(&way, r#"{"k":1,"v":5} {"k":2,"at":"2010-01-01T00:00:00"}"#, UPDATE).succeeds();
    assert_eq!(way.database.rows("SELECT k FROM t WHERE at > '2020-01-01'"), ["1"]);
}

#[test]
fn a_row_finds_a_parent_whose_line_has_other_keys() {
    for way in Database::of_each_kind().map(Way::of) {
        way.database
            .execute("CREATE TABLE t(k int PRIMARY KEY, p int, a int DEFAULT 7, FOREIGN KEY (p) REFERENCES t(k))");
        export(&way, r#"{"k":1,"a":1} {"k":2,"p":1} {"k":3,"p":2,"a":1}"#, "").succeeds();
        way.has_rows(&["1|NULL|1", "2|1|7", "3|2|1"]);
    }
}

#[test]
fn only_the_bad_line_is_set_aside() {
    for way in Database::of_each_kind().map(Way::of) {
        way.database.execute("CREATE TABLE t(k int PRIMARY KEY, a int DEFAULT 1 CHECK (a < 10), b int)");
        export(&way, r#"{"k":1} {"k":2,"a":30} {"k":3,"a":3}"#, "--reject-dir bad")
            .succeeds()
            .says("Exported 2 records");
        way.has_rows(&["1|1|NULL", "3|3|NULL"]);
    }
    let way = Way::of(Database::postgres());
    way.database.execute("CREATE TABLE t(k int, a int CHECK (a < 10), b int); INSERT INTO t VALUES (1, 1, 1)");
    export(&way, r#"{"k":1,"a":30} {"k":1,"b":9}"#, UPDATE).fails_with("line 1");
    export(&way, r#"{"k":1,"a":30} {"k":1,"b":9}"#, &format!("{UPDATE} --reject-dir bad")).succeeds();
    way.has_rows(&["1|1|9"]);
}
