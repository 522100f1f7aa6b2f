//! An update or an upsert means the same on every database.

use super::{UPDATE, UPSERT, Way};
use crate::support::{Database, Gate, Workspace, wait_until};

#[test]
fn null_in_a_key_matches_null_and_the_last_row_wins() {
    for way in Way::all() {
        way.database.execute(
            "CREATE TABLE t(k int, region varchar(8), v int, UNIQUE (k, region)); INSERT INTO t VALUES (1, 'x', 0)",
        );
        for lines in ["1,null,1\nnull,null,2\n1,x,3\n1,null,4\n", "null,null,5\nnull,x,6\n1,null,7\n"] {
            way.export(lines, "--update-key k,region --update-mode allowinsert").succeeds();
        }
        way.has_rows(&["1|NULL|7", "1|x|3", "NULL|NULL|5", "NULL|x|6"]);
    }
}

#[test]
fn only_the_key_decides_and_only_the_given_columns_change() {
    for way in Way::all() {
        way.database.execute(
            "CREATE TABLE t(k int, code varchar(8) UNIQUE, v int, kept int DEFAULT 9);
             INSERT INTO t VALUES (1, 'a', 10, 1), (2, 'b', 20, 2)",
        );
        let flags = format!("--columns k,code,v {UPSERT}");
        // The new key has the code of another row, which must not take its values.
        way.export("1,a,11\n3,b,30\n", &flags).fails_with("in, line 2");
        way.has_rows(&["1|a|10|1", "2|b|20|2"]);
        // No unique index lies on the key.
        way.export("1,c,12\n3,d,30\n", &flags).succeeds().says("Exported 2 records");
        way.has_rows(&["1|c|12|1", "2|b|20|2", "3|d|30|9"]);
    }
}

#[test]
fn an_update_without_a_match_stops_unless_that_is_named() {
    for way in Way::all() {
        way.database.execute("CREATE TABLE t(k int PRIMARY KEY, v int); INSERT INTO t VALUES (1, 0), (2, 5)");
        let lines = "1,1\n2,5\n8,1\nnull,1\n";
        way.export(lines, UPDATE).fails_with("in 2 rows").says("--accept unmatched-rows");
        way.has_rows(&["1|0", "2|5"]);
        way.export(lines, &format!("{UPDATE} --update-mode updateonly")).succeeds().says("Exported 2 records");
        way.has_rows(&["1|1", "2|5"]);
    }
}

#[test]
fn an_upsert_makes_up_no_key() {
    let numbered = ["serial", "int AUTO_INCREMENT", "integer"];
    for (way, key) in Database::of_each_kind().map(Way::of).iter().zip(numbered) {
        way.database.execute(&format!("CREATE TABLE t(k {key} PRIMARY KEY, v int)"));
        way.export("0,1\nnull,2\n", UPSERT).fails_with("in, line 2: column k");
        way.export("0,1\n", UPSERT).succeeds();
        way.has_rows(&["0|1"]);
    }
}

#[test]
fn keys_are_equal_by_the_tables_own_collation() {
    let collation = "CREATE COLLATION blind (provider = icu, locale = 'und-u-ks-level2', deterministic = false);";
    let tables = [(collation, "blind"), ("", "utf8mb4_general_ci"), ("", "NOCASE")];
    for (way, (before, collation)) in Database::of_each_kind().map(Way::of).iter().zip(tables) {
        way.database.execute(&format!(
            "{before} CREATE TABLE t(k varchar(8) COLLATE {collation}, v int); INSERT INTO t VALUES ('a', 0)"
        ));
        way.export("a,1\nA,2\n", UPDATE).succeeds();
        way.has_rows(&["a|2"]);
    }
}

#[test]
fn long_keys_differ_in_their_last_letter() {
    for way in Way::native() {
        way.database.execute("CREATE TABLE t(k text, v int)");
        let start = "x".repeat(20_000);
        way.export(&format!("{start}a,1\n{start}b,2\n{start}a,3\n"), UPSERT).succeeds();
        assert_eq!(way.database.rows("SELECT substr(k, 20001), v FROM t ORDER BY 1"), ["a|3", "b|2"], "{}", way.login);
    }
}

#[test]
fn sqlite_finds_a_time_in_each_usual_spelling() {
    let way = Way::of(Database::sqlite());
    way.database.execute(
        "CREATE TABLE t(k datetime, v int); INSERT INTO t VALUES ('2020-01-01 10:00:00.000000', 0), ('2020-01-02T10:00:00.500', 0)",
    );
    way.export("2020-01-01 10:00:00.0,1\n2020-01-02 10:00:00.5,2\n2020-01-02 10:00:00.5001,3\n", UPSERT).succeeds();
    way.has_rows(&["2020-01-01 10:00:00.000000|1", "2020-01-02 10:00:00.5001|3", "2020-01-02T10:00:00.500|2"]);
}

#[test]
fn two_upserts_at_once_add_each_row_once() {
    for to_way in [Way::of, Way::through_a_driver] {
        for way in [Database::postgres(), Database::mariadb()].map(to_way) {
            let database = &way.database;
            database.execute("CREATE TABLE t(id int, v int)");
            let gate = Gate::close(database, 50).before_insert("t");
            let workspaces = [Workspace::new(), Workspace::new()];
            let start = |workspace: &Workspace| {
                workspace.write("in", (1..=100).map(|id| format!("{id},1\n")).collect::<String>());
                way.ladle(workspace, "--table t --update-key id --update-mode allowinsert").spawn()
            };
            let first = start(&workspaces[0]);
            gate.await_query();
            let second = start(&workspaces[1]);
            let waiting = match database.is_postgres() {
                true => "pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'",
                false => "information_schema.processlist WHERE db = DATABASE() AND state = 'User lock'",
            };
            wait_until("both runs wait", || database.rows(&format!("SELECT count(*) FROM {waiting}")) == ["2"]);
            drop(gate);
            first.wait().succeeds();
            second.wait().succeeds();
            assert_eq!(database.rows("SELECT count(*), count(DISTINCT id) FROM t"), ["100|100"], "{}", way.login);
        }
    }
}

#[test]
fn postgresqls_widest_table_takes_an_upsert() {
    let way = Way::of(Database::postgres());
    let columns: String = (3..=1600).map(|number| format!(", c{number} int2")).collect();
    way.database
        .execute(&format!("CREATE TABLE t(k int, v int CHECK (v < 9){columns}); INSERT INTO t(k, v) VALUES (1, 0)"));
    let lines =
        |starts: &[&str]| starts.iter().map(|start| format!("{start}{}\n", ",7".repeat(1598))).collect::<String>();
    way.export(&lines(&["1,1", "2,9", "3,1"]), UPSERT).fails_with("in, line 2");
    way.export(&lines(&["1,1", "2,2", "1,3"]), UPSERT).succeeds();
    assert_eq!(way.database.rows("SELECT k, v, c1600 FROM t ORDER BY 1"), ["1|3|7", "2|2|7"]);
}

#[test]
fn an_identity_that_an_update_cannot_change_must_be_the_same() {
    let way = Way::of(Database::postgres());
    way.database.execute(
        "CREATE TABLE t(id int GENERATED ALWAYS AS IDENTITY, k int, v int); INSERT INTO t(k, v) VALUES (5, 0)",
    );
    way.export("2,5,1\n", UPSERT).fails_with("--accept dropped-column:id");
    way.export("1,5,1\n7,6,1\n", UPSERT).succeeds();
    way.has_rows(&["1|5|1", "7|6|1"]);
}

#[test]
fn an_updated_row_may_refer_to_a_new_one() {
    for way in Way::native() {
        way.database.execute(
            "CREATE TABLE t(k int PRIMARY KEY, boss int, FOREIGN KEY (boss) REFERENCES t(k)); INSERT INTO t VALUES (1, NULL)",
        );
        way.export("2,1\n1,2\n", UPSERT).succeeds().says("Exported 2 records");
        way.has_rows(&["1|2", "2|1"]);
    }
}

#[test]
fn sqlite_finds_a_time_without_its_zeros_or_with_the_offset_of_utc() {
    let way = Way::of(Database::sqlite());
    way.database.execute(
        "CREATE TABLE t(k datetime, v int); INSERT INTO t VALUES
         ('2024-01-01', 0), ('2024-01-02 03:04', 0), ('2024-01-03T03:04:05.000Z', 0), ('2024-01-04 03:04:05+00:00', 0)",
    );
    let lines = "2024-01-01 00:00:00,1\n2024-01-02 03:04:00,2\n2024-01-03 03:04:05,3\n2024-01-04 03:04:05,4\n2024-01-02 03:04:01,5\n";
    way.export(lines, UPSERT).succeeds();
    assert_eq!(way.database.rows("SELECT v FROM t ORDER BY v"), ["1", "2", "3", "4", "5"]);
}
