//! DDL in the middle of a batch, and tables that join or leave a job.

use super::{Mirror, Target};
use crate::support::Database;

fn follows_ddl(source: Database) {
    source.execute(
        "CREATE TABLE t(id int PRIMARY KEY, a int, b varchar(9), c int); INSERT INTO t VALUES (1, 1, 'x', 1), (2, 2, 'y', 2);
         CREATE TABLE u(id int PRIMARY KEY);",
    );
    let mirrors = Vec::from_iter(Target::of_each_kind().map(|target| Mirror::new(&source, target)));
    mirrors.iter().for_each(|mirror| drop(mirror.catch_up()));
    let [retype, rewrite] = if source.is_postgres() {
        ["ALTER TABLE t ALTER a TYPE text", "ALTER TABLE t ALTER d TYPE int USING d * 2"]
    } else {
        ["ALTER TABLE t MODIFY a text", "ALTER TABLE t DROP d, ADD d int DEFAULT 14"]
    };
    let steps = [
        "ALTER TABLE t ADD d int DEFAULT 7".to_owned(),
        "ALTER TABLE t DROP c; ALTER TABLE t RENAME COLUMN b TO renamed".to_owned(),
        format!("{retype}; UPDATE t SET a = 'no number' WHERE id = 1"),
        rewrite.to_owned(),
    ];
    for (number, ddl) in steps.iter().enumerate() {
        let [before, after] =
            [10, 20].map(|id| format!("INSERT INTO t(id) VALUES ({0}); INSERT INTO u VALUES ({0})", id + number));
        source.execute(&format!("{before}; {ddl}; {after}"));
        for mirror in &mirrors {
            assert_eq!(mirror.catch_up(), [format!("t copied {}", 4 + 2 * number), "u changed 2".to_owned()], "{ddl}");
            mirror.assert_equal(&["t", "u"]);
        }
    }
    source.execute("CREATE INDEX by_d ON t (d); UPDATE t SET d = 0 WHERE id = 2");
    for mirror in &mirrors {
        assert_eq!(mirror.catch_up(), ["t changed 1", "u unchanged 0"]);
        mirror.assert_equal(&["t"]);
    }
}

#[test]
fn columns_are_added_dropped_renamed_and_retyped_in_postgresql() {
    follows_ddl(Database::postgres_with_log());
}

#[test]
fn columns_are_added_dropped_renamed_and_retyped_in_mysql() {
    follows_ddl(Database::mariadb_with_log());
}

#[test]
fn a_table_that_joins_the_job_gets_its_own_first_copy() {
    for source in Database::of_each_log() {
        source.execute(
            "CREATE TABLE t(id int PRIMARY KEY); CREATE TABLE u(id int PRIMARY KEY); INSERT INTO u VALUES (1)",
        );
        let mirror = Mirror::with(&source, Target::Iceberg, "tables: {t: }");
        for (id, tables, wanted) in [
            (2, "{t: }", &["t created 1"][..]),
            (3, "{t: , u: }", &["t changed 1", "u created 3"]),
            (4, "{t: }", &["t changed 1"]),
            (5, "{t: }", &["t changed 1"]),
            (6, "{t: , u: {mode: replace}}", &["t changed 1", "u replaced 6"]),
            (7, "{t: , u: }", &["t changed 1", "u copied 7"]),
            (8, "{t: , u: }", &["t changed 1", "u changed 1"]),
        ] {
            source.execute(&format!("INSERT INTO t VALUES ({id}); INSERT INTO u VALUES ({id})"));
            mirror.set_job(&format!("tables: {tables}"));
            assert_eq!(mirror.catch_up(), wanted);
        }
        mirror.assert_equal(&["t", "u"]);
    }
}

#[test]
fn a_table_that_takes_the_name_of_another_is_copied() {
    for source in Database::of_each_log().map(|source| source.with_rows(2)) {
        let mirror = Mirror::with(&source, Target::Parquet, "tables: {t: }");
        mirror.catch_up();
        source.execute(
            "CREATE TABLE fresh(id int PRIMARY KEY, v int); INSERT INTO fresh VALUES (7, 7);
             ALTER TABLE t RENAME TO stale; ALTER TABLE fresh RENAME TO t; INSERT INTO t VALUES (8, 8)",
        );
        assert_eq!(mirror.catch_up(), ["t copied 2"]);
        source.execute("INSERT INTO stale VALUES (9, 9); DELETE FROM t WHERE id = 7");
        assert_eq!(mirror.catch_up(), ["t changed 0 -1"]);
        mirror.assert_equal(&["t"]);
    }
}

#[test]
fn generated_columns_have_their_values() {
    for source in Database::of_each_log() {
        let kind = if source.is_postgres() && source.version()[0] < 18 { "STORED" } else { "VIRTUAL" };
        source.execute(&format!(
            "CREATE TABLE t(id int PRIMARY KEY, twice int GENERATED ALWAYS AS (v * 2) STORED, v int,
                            thrice int GENERATED ALWAYS AS (v * 3) {kind})"
        ));
        let mirror = Mirror::new(&source, Target::Parquet);
        mirror.catch_up();
        source.execute("INSERT INTO t(id, v) VALUES (1, 1), (2, 2), (3, 3); UPDATE t SET v = 5 WHERE id = 1; DELETE FROM t WHERE id = 2");
        assert_eq!(mirror.catch_up(), ["t changed 2 -1"]);
        assert_eq!(mirror.rows("t", ""), ["1|10|5|15", "3|6|3|9"]);
    }
}

#[test]
fn deletes_and_updates_that_cascade_arrive_through_any_generation() {
    for source in Database::of_each_log() {
        source.execute(
            "CREATE TABLE a(id int PRIMARY KEY, v int);
             CREATE TABLE b(id int PRIMARY KEY, a int, FOREIGN KEY (a) REFERENCES a(id) ON DELETE CASCADE ON UPDATE CASCADE);
             CREATE TABLE c(id int PRIMARY KEY, b int, FOREIGN KEY (b) REFERENCES b(id) ON DELETE SET NULL);
             INSERT INTO a VALUES (1, 0), (2, 0); INSERT INTO b VALUES (10, 1), (20, 2); INSERT INTO c VALUES (1, 10), (2, 20)",
        );
        let mirror = Mirror::with(&source, Target::of_kind(4), "tables: {b: , c: }");
        mirror.catch_up();
        for (sql, unchanged) in
            [("UPDATE a SET v = 1", 2), ("UPDATE a SET id = 3 WHERE id = 2", 1), ("DELETE FROM a WHERE id = 1", 0)]
        {
            source.execute(sql);
            assert_eq!(
                mirror.catch_up().iter().filter(|table| table.contains("unchanged")).count(),
                unchanged,
                "{sql}"
            );
            mirror.assert_equal(&["b", "c"]);
        }
    }
}
