//! A history table has a row for each change.

use super::{Mirror, Target};
use crate::support::Database;

const HISTORY: &str = "tables: {t: {history: true}}";

/// In the order of the changes.
fn changes_in(mirror: &Mirror, columns: &str) -> Vec<String> {
    let columns = format!("_sequence, _operation, {columns}");
    let rows = match mirror.target {
        Target::Parquet => mirror.rows_by_name("t", &columns),
        _ => mirror.rows("t", &columns),
    };
    let mut rows = Vec::from_iter(rows.iter().map(|row| row.split_once('|').unwrap()));
    rows.sort_by_key(|(sequence, _)| sequence.parse::<i64>().unwrap());
    rows.into_iter().map(|(_, rest)| rest.to_owned()).collect()
}

#[test]
fn each_change_comes_once_in_order_and_across_ddl() {
    for source in Database::of_each_log().map(|source| source.with_rows(1)) {
        if source.is_postgres() {
            source.execute("ALTER TABLE t REPLICA IDENTITY FULL");
        }
        let mirrors = Vec::from_iter(Target::of_each_kind().map(|target| Mirror::with(&source, target, HISTORY)));
        for (sql, wanted) in [
            ("", "t created 1"),
            (
                "INSERT INTO t VALUES (2, 5); UPDATE t SET v = 6 WHERE id = 2; UPDATE t SET id = 3 WHERE id = 2",
                "t changed 4",
            ),
            ("", "t unchanged 0"),
            (
                "UPDATE t SET v = 7 WHERE id = 1; ALTER TABLE t RENAME COLUMN v TO w; DELETE FROM t WHERE id = 3; TRUNCATE t",
                "t changed 3",
            ),
            ("INSERT INTO t VALUES (1, 8)", "t changed 1"),
        ] {
            source.execute(sql);
            mirrors.iter().for_each(|mirror| assert_eq!(mirror.catch_up(), [wanted], "{sql}"));
        }
        let wanted = [
            "copy|1|0|NULL",
            "insert|2|5|NULL",
            "update|2|6|NULL",
            "delete|2|6|NULL",
            "insert|3|6|NULL",
            "update|1|7|NULL",
            "delete|3|NULL|6",
            "truncate|NULL|NULL|NULL",
            "insert|1|NULL|8",
            "copy|1|NULL|8",
        ];
        for mirror in &mirrors {
            mirror.run("--resync").succeeds();
        }
        mirrors.iter().for_each(|mirror| assert_eq!(changes_in(mirror, "id, v, w"), wanted));
        let recent = "count(*) FILTER (WHERE _changed_at BETWEEN now() - interval '10 minutes' AND now())";
        assert_eq!(mirrors[2].rows("t", recent), [wanted.len().to_string()]);
    }
}

#[test]
fn a_history_stops_where_the_log_lacks_a_change() {
    let large = "(SELECT string_agg(md5(n::text), '') FROM generate_series(1, 400) n)";
    let source = Database::postgres_with_log();
    source.execute(&format!(
        "CREATE TABLE t(id int PRIMARY KEY, v int, large text); INSERT INTO t VALUES (1, 0, {large})"
    ));
    let mirror = Mirror::with(&source, Target::of_kind(4), HISTORY);
    mirror.run("").fails_with("has large values").says("REPLICA IDENTITY FULL;");
    mirror.run("--accept null:large").succeeds();
    source.execute("UPDATE t SET v = 1; ALTER TABLE t REPLICA IDENTITY FULL; UPDATE t SET v = 2");
    mirror.run("").fails_with("has not touched a large value").says("accept: [null:large]");
    mirror.run("--accept null:large").succeeds();
    assert_eq!(changes_in(&mirror, "length(large)"), ["copy|12800", "update|NULL", "update|12800"]);
    source.execute("DROP TABLE t; CREATE TABLE t(id int PRIMARY KEY)");
    mirror.run("").fails_with("the table was replaced");

    let source = Database::mariadb_with_log();
    source.execute(
        "CREATE TABLE a(id int PRIMARY KEY); CREATE TABLE t(id int PRIMARY KEY, FOREIGN KEY (id) REFERENCES a(id) ON DELETE CASCADE)",
    );
    let mirror = Mirror::with(&source, Target::Parquet, HISTORY);
    mirror.run("").fails_with("a foreign key deletes or updates its rows");
}

#[test]
fn a_history_has_the_changes_of_new_and_dropped_partitions_and_stops_at_attached_rows() {
    let source = Database::postgres_with_log();
    source.execute(
        "CREATE TABLE t(id int PRIMARY KEY) PARTITION BY LIST (id); CREATE TABLE p1 PARTITION OF t FOR VALUES IN (1)",
    );
    let mirror = Mirror::with(&source, Target::Parquet, HISTORY);
    mirror.catch_up();
    source.execute("CREATE TABLE p2 PARTITION OF t FOR VALUES IN (2); INSERT INTO t VALUES (1), (2); DROP TABLE p1");
    mirror.catch_up();
    assert_eq!(changes_in(&mirror, "id"), ["insert|1", "insert|2"]);
    source.execute("CREATE TABLE p3(id int PRIMARY KEY); INSERT INTO p3 VALUES (3); ALTER TABLE t ATTACH PARTITION p3 FOR VALUES IN (3)");
    mirror.run("").fails_with("it was attached as a partition");
}

#[test]
fn a_retyped_column_goes_on_under_another_name_unless_it_only_gains_digits() {
    for source in Database::of_each_log().map(|source| source.with_rows(1)) {
        let retype = |name: &str, kind: &str| {
            let clause = if source.is_postgres() { format!("ALTER {name} TYPE") } else { format!("MODIFY {name}") };
            format!("ALTER TABLE t {clause} {kind}")
        };
        let mirrors = Vec::from_iter(Target::of_each_kind().map(|target| Mirror::with(&source, target, HISTORY)));
        for sql in [
            String::new(),
            format!("UPDATE t SET v = 1; {}; UPDATE t SET v = 5000000000", retype("v", "bigint")),
            format!("UPDATE t SET v = 2; {}; UPDATE t SET v = '007'", retype("v", "varchar(9)")),
            "UPDATE t SET v = 'abc'".to_owned(),
        ] {
            source.execute(&sql);
            mirrors.iter().for_each(|mirror| drop(mirror.catch_up()));
        }
        let wanted = [
            "copy|0|NULL",
            "update|1|NULL",
            "update|5000000000|NULL",
            "update|2|NULL",
            "update|NULL|007",
            "update|NULL|abc",
            "copy|NULL|abc",
        ];
        for mirror in &mirrors {
            mirror.run("--resync").succeeds();
        }
        mirrors.iter().for_each(|mirror| assert_eq!(changes_in(mirror, "v, v__2"), wanted));
    }
}

#[test]
fn a_masked_column_stays_out_of_a_history_while_it_has_another_name() {
    let source = Database::postgres_with_log();
    source.execute("CREATE TABLE t(id int PRIMARY KEY, ssn text); INSERT INTO t VALUES (1, 'secret')");
    let mirror = Mirror::with(&source, Target::Parquet, "tables: {t: {history: true, mask: {ssn: drop}}}");
    mirror.catch_up();
    source.execute(
        "ALTER TABLE t RENAME ssn TO old; ALTER TABLE t ADD ssn text; UPDATE t SET ssn = old; ALTER TABLE t DROP old",
    );
    mirror.run("").succeeds().says("leaves out column");
    assert_eq!(changes_in(&mirror, "id, ssn, old"), ["copy|1|NULL|NULL", "update|1|NULL|NULL"]);
}

#[test]
fn a_history_and_a_table_of_present_rows_never_take_each_others_place() {
    let source = Database::postgres_with_log().with_rows(1);
    for mirror in Target::of_each_kind().map(|target| Mirror::with(&source, target, "")) {
        mirror.set_job("tables: {t: {to: present}}");
        mirror.catch_up();
        mirror.set_job("tables: {t: {to: present, history: true}}");
        mirror.run("--resync").fails_with("is not a history");
        mirror.set_job(HISTORY);
        mirror.catch_up();
        for table in ["{}", "{mode: merge}"] {
            mirror.set_job(&format!("tables: {{t: {table}}}"));
            mirror.run("").fails_with("the target is a history");
        }
        assert_eq!(changes_in(&mirror, "id"), ["copy|1"]);
    }
}
