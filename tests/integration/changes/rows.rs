//! Inserts, updates and deletes reach every kind of target once.

use super::{Mirror, Target};
use crate::support::{Database, IcebergReaders};

const SHOP: &str = "
    CREATE TABLE customers(id int PRIMARY KEY, name varchar(40) NOT NULL UNIQUE);
    CREATE TABLE orders(customer int, line varchar(9), total int, PRIMARY KEY (customer, line),
                        FOREIGN KEY (customer) REFERENCES customers(id));
    CREATE TABLE empty_table(id int PRIMARY KEY);
    INSERT INTO customers VALUES (1, 'ann'), (2, 'bob'), (3, 'cy');
    INSERT INTO orders VALUES (1, 'a', 9), (2, 'a', NULL), (2, 'b', 7), (3, 'a', 1);";
const TABLES: [&str; 3] = ["customers", "empty_table", "orders"];

fn follows_every_change(source: Database) {
    source.execute(SHOP);
    let mirrors = Vec::from_iter(Target::of_each_kind().map(|target| Mirror::new(&source, target)));
    let step = |sql: &str, wanted: [&str; 3]| {
        source.execute(sql);
        for mirror in &mirrors {
            assert_eq!(mirror.catch_up(), wanted, "{sql}");
            mirror.assert_equal(&TABLES);
        }
    };
    step("", ["customers created 3", "empty_table created 0", "orders created 4"]);
    step(
        "INSERT INTO customers VALUES (4, 'di'), (5, 'ed'); UPDATE customers SET name = 'eve' WHERE id = 5;
         BEGIN; UPDATE orders SET customer = 4 WHERE customer = 3; DELETE FROM customers WHERE id = 3; COMMIT;
         UPDATE customers SET name = 'cy' WHERE id = 1; UPDATE orders SET line = 'B' WHERE line = 'b';
         DELETE FROM orders WHERE customer = 1; INSERT INTO orders VALUES (1, 'a', 10), (5, 'gone', 0);
         DELETE FROM orders WHERE customer = 5;
         BEGIN; DELETE FROM orders; ROLLBACK;
         BEGIN; INSERT INTO customers VALUES (6, 'flo'); SAVEPOINT s; DELETE FROM orders; ROLLBACK TO s; COMMIT;",
        ["customers changed 4 -1", "empty_table unchanged 0", "orders changed 3 -3"],
    );
    step("", ["customers unchanged 0", "empty_table unchanged 0", "orders unchanged 0"]);
    step(
        "DELETE FROM orders; INSERT INTO empty_table VALUES (1)",
        ["customers unchanged 0", "empty_table changed 1", "orders changed 0 -4"],
    );
    step(
        "INSERT INTO orders VALUES (6, 'z', 1); INSERT INTO empty_table VALUES (2); TRUNCATE empty_table",
        ["customers unchanged 0", "empty_table copied 0", "orders changed 1"],
    );
}

#[test]
fn every_target_follows_postgresql() {
    follows_every_change(Database::postgres_with_log());
}

#[test]
fn every_target_follows_mysql() {
    follows_every_change(Database::mariadb_with_log());
}

#[test]
fn a_table_without_a_key_keeps_its_equal_rows() {
    for source in Database::of_each_log() {
        source.execute("CREATE TABLE t(a int, b text); INSERT INTO t VALUES (1, 'x'), (1, 'x'), (NULL, NULL)");
        if source.is_postgres() {
            source.execute("ALTER TABLE t REPLICA IDENTITY FULL");
        }
        let mirrors = Vec::from_iter(Target::of_each_kind().map(|target| Mirror::new(&source, target)));
        for (sql, wanted) in [
            ("", "t created 3"),
            ("INSERT INTO t VALUES (1, 'x'), (2, 'y')", "t changed 2"),
            ("", "t unchanged 0"),
            (
                "INSERT INTO t VALUES (3, 'z'); UPDATE t SET b = 'w' WHERE a = 1; DELETE FROM t WHERE a IS NULL",
                "t copied 5",
            ),
            ("INSERT INTO t VALUES (3, 'z')", "t changed 1"),
        ] {
            source.execute(sql);
            for mirror in &mirrors {
                assert_eq!(mirror.catch_up(), [wanted]);
                mirror.assert_equal(&["t"]);
            }
        }
        assert_eq!(
            mirrors[0].workspace.dataset("lake/t").names.iter().filter(|it| it.ends_with(".parquet")).count(),
            2
        );
    }
}

#[test]
fn a_new_iceberg_table_gets_position_deletes() {
    let source = Database::postgres_with_log().with_rows(100);
    let mirror = Mirror::new(&source, Target::Iceberg);
    mirror.catch_up();
    source.execute("UPDATE t SET v = 1 WHERE id = 7; DELETE FROM t WHERE id = 8");
    mirror.catch_up();
    let files = IcebergReaders::files(mirror.workspace.path("lake/t").to_str().unwrap(), "true");
    assert_eq!(super::sorted(files.iter().map(|file| file[file.len() - 1..].to_owned()).collect()), ["0", "1"]);
    mirror.assert_equal(&["t"]);
}

#[test]
fn masks_types_and_a_choice_of_columns_hold_for_changes_too() {
    for source in Database::of_each_log() {
        source.execute(
            "CREATE TABLE t(email varchar(40) PRIMARY KEY, tax_id text, n int, note text, other int);
             INSERT INTO t VALUES ('ann@example.com', 'secret', 1, 'secret', 0), ('bob@example.com', NULL, 2, NULL, 0)",
        );
        let table =
            "{columns: [n, email, tax_id, note], mask: {email: hash, tax_id: drop, note: null}, types: {n: text}}";
        let mirror =
            Mirror::with(&source, Target::Parquet, &format!("mask_key: {{env: MASK_KEY}}\ntables: {{t: {table}}}"));
        mirror.catch_up();
        source.execute(
            "DELETE FROM t WHERE n = 1; UPDATE t SET n = 3, note = 'secret'; INSERT INTO t VALUES ('cy@', 'secret', 4, '', 0)",
        );
        assert_eq!(mirror.catch_up(), ["t changed 2 -1"]);
        let dataset = mirror.workspace.dataset("lake/t");
        assert_eq!(dataset.schema, ["n: string", "email: string", "note: string"]);
        assert!(dataset.records.iter().all(|row| row.len() == "3||None".len() + 64), "{:?}", dataset.records);
        mirror.ladle("verify job.yaml").run().succeeds();
    }
}

#[test]
fn a_row_moves_between_partitions_of_the_target() {
    let source = Database::postgres_with_log().with_rows(4);
    for target in [Target::Parquet, Target::Iceberg] {
        let mirror = Mirror::with(&source, target, "tables: {t: {partition_by: [v]}}");
        mirror.catch_up();
        source.execute("UPDATE t SET v = v + 1 WHERE id < 3; DELETE FROM t WHERE id = (SELECT max(id) FROM t)");
        assert_eq!(mirror.catch_up(), ["t changed 2 -1"]);
        assert_eq!(mirror.catch_up(), ["t unchanged 0"]);
        mirror.ladle("verify job.yaml").run().succeeds();
    }
}

#[test]
fn a_value_that_cannot_arrive_stops_the_job_until_the_source_mends_it() {
    let source = Database::mariadb_with_log();
    source.execute("CREATE TABLE t(id int PRIMARY KEY, d date)");
    let mirror = Mirror::new(&source, Target::Parquet);
    mirror.catch_up();
    source.execute("INSERT INTO t VALUES (1, '2024-02-29'), (2, '0000-00-00')");
    mirror.run("").fails_with("zero-date").says("No table was changed");
    source.execute("UPDATE t SET d = NULL WHERE id = 2");
    assert_eq!(mirror.catch_up(), ["t changed 2"]);
    mirror.assert_equal(&["t"]);
}

#[test]
fn a_targets_own_cascade_takes_no_row_that_has_moved_to_another_parent() {
    let tables =
        "CREATE TABLE a(id int PRIMARY KEY); CREATE TABLE b(id int PRIMARY KEY, a int REFERENCES a ON DELETE CASCADE);
                  CREATE TABLE c(id int PRIMARY KEY, b int REFERENCES b ON DELETE CASCADE);";
    let [source, target] = [Database::postgres_with_log(), Database::postgres()];
    source.execute(&format!(
        "{tables} INSERT INTO a VALUES (1), (2); INSERT INTO b VALUES (1, 1); INSERT INTO c VALUES (1, 1)"
    ));
    target.execute(tables);
    let mirror = Mirror::new(&source, Target::Database(target));
    mirror.catch_up();
    source.execute("UPDATE b SET a = 2; DELETE FROM a WHERE id = 1");
    mirror.catch_up();
    mirror.assert_equal(&["a", "b", "c"]);
}
