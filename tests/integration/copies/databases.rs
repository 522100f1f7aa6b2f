//! A database as the target.

use super::{copy, run_job, shop, url};
use crate::support::{Database, Gate, Workspace};

const ORDERS: &str = "SELECT id, customer FROM orders ORDER BY id";

#[test]
fn missing_tables_are_created_with_their_keys() {
    for source in Database::of_each_kind().map(shop) {
        for target in Database::of_each_kind() {
            let workspace = Workspace::new();
            copy(&workspace, &source, &url(&target), "").succeeds().says("created");
            assert_eq!(target.rows(ORDERS), ["10|1", "11|2", "12|2"]);
            let with_keys = if target.is_postgres() || target.is_mariadb() { "" } else { "PRAGMA foreign_keys = ON;" };
            for row in [
                "orders VALUES (10, 1, 1)",
                "orders VALUES (20, 3, 1)",
                "orders VALUES (20, NULL, 1)",
                "customers VALUES (3, 'ann@example.com')",
            ] {
                assert!(
                    target.try_rows(&format!("{with_keys} INSERT INTO {row}")).is_err(),
                    "{row} in {}",
                    target.url()
                );
            }

            target.execute("UPDATE orders SET total = 9.5 WHERE id = 10");
            copy(&workspace, &source, &url(&target), "--verify").fails_with("Tables that differ: 1 of 2");
            copy(&workspace, &source, &url(&target), "").succeeds().says("replaced");
            copy(&workspace, &source, &url(&target), "--verify").succeeds();
        }
    }
}

#[test]
fn tables_that_refer_to_each_other_are_replaced_together() {
    for (source, target) in [(Database::postgres(), Database::postgres()), (Database::mariadb(), Database::mariadb())] {
        for database in [&source, &target] {
            database.execute(
                "CREATE TABLE teams(id int PRIMARY KEY, head int);
                 CREATE TABLE people(id int PRIMARY KEY, team int, FOREIGN KEY (team) REFERENCES teams(id));
                 ALTER TABLE teams ADD FOREIGN KEY (head) REFERENCES people(id);",
            );
        }
        if target.is_postgres() {
            target.execute("ALTER TABLE teams ALTER CONSTRAINT teams_head_fkey DEFERRABLE");
        }
        let fill = |id| {
            format!(
                "INSERT INTO teams VALUES ({id}, NULL); INSERT INTO people VALUES ({id}, {id}); UPDATE teams SET head = id"
            )
        };
        source.execute(&fill(1));
        target.execute(&fill(2));
        copy(&Workspace::new(), &source, &url(&target), "--mode replace").succeeds();
        assert_eq!(target.rows("SELECT * FROM teams, people"), ["1|1|1|1"]);
    }
}

#[test]
fn readers_see_the_old_rows_until_every_table_is_loaded() {
    let source = shop(Database::postgres());
    source.execute("INSERT INTO customers VALUES (3, 'cy@example.com')");
    for target in [Database::postgres(), Database::mariadb()].map(shop) {
        target.execute("CREATE VIEW names AS SELECT email FROM customers");
        let workspace = Workspace::new();
        let gate = Gate::close(&target, 12).before_insert("orders");
        let line = format!("copy {} {} --mode replace", url(&source), url(&target));
        let run = workspace.ladle(&line).env("PGPASSWORD", "ladle").env("MYSQL_PWD", "ladle").spawn();
        gate.await_query();
        assert_eq!(target.rows("SELECT count(*) FROM names"), ["2"]);
        drop(gate);
        run.wait().succeeds();
        assert_eq!(target.rows("SELECT count(*) FROM names"), ["3"]);
    }
}

#[test]
fn a_row_without_its_parent_undoes_every_table_unless_the_others_are_asked_for() {
    let source = shop(Database::sqlite());
    source.execute("INSERT INTO orders VALUES (13, 9, 1); INSERT INTO customers VALUES (3, 'cy@example.com')");
    for target in Database::of_each_kind() {
        let workspace = Workspace::new();
        copy(&workspace, &source, &url(&target), "").fails_with("foreign_keys");
        assert!(target.try_rows("SELECT 1 FROM customers").is_err(), "{}", target.url());

        copy(&workspace, &source, &url(&target), "--publish-others").fails_with("1 table failed");
        assert_eq!(target.rows("SELECT count(*) FROM customers"), ["3"]);

        target.execute("DROP TABLE customers");
        let target = shop(target);
        copy(&workspace, &source, &url(&target), "--mode replace").fails_with("orders");
        assert_eq!(target.rows("SELECT count(*) FROM customers"), ["2"]);
    }
}

#[test]
fn the_target_keeps_the_watermark_and_follows_a_new_column() {
    for target in Database::of_each_kind() {
        let source = shop(Database::postgres());
        let tables = "tables: {customers: , orders: {mode: append, watermark: id}}";
        run_job(&Workspace::new(), &source, &url(&target), tables).succeeds();
        source.execute("INSERT INTO orders VALUES (13, 1, 1); ALTER TABLE customers ADD tier int DEFAULT 7");
        run_job(&Workspace::new(), &source, &url(&target), tables).succeeds();
        assert_eq!(target.rows(ORDERS), ["10|1", "11|2", "12|2", "13|1"]);
        assert_eq!(target.rows("SELECT tier FROM customers"), ["7", "7"]);
    }
}

#[test]
fn the_next_generated_id_lies_past_the_loaded_ones() {
    for (source, key) in [(Database::postgres(), "serial"), (Database::mariadb(), "int AUTO_INCREMENT")] {
        source.execute(&format!("CREATE TABLE t(id {key} PRIMARY KEY, v int); INSERT INTO t VALUES (41, 0)"));
        for target in Database::of_each_kind() {
            copy(&Workspace::new(), &source, &url(&target), "").succeeds();
            assert_eq!(target.rows("INSERT INTO t(v) VALUES (1); SELECT id FROM t WHERE v = 1"), ["42"]);
        }
    }
}

#[test]
fn an_export_replaces_all_rows_or_none() {
    for database in Database::of_each_kind().map(|database| database.with_rows(3)) {
        let workspace = Workspace::new();
        workspace.write("bad/part", "7,7\n7,8\n");
        workspace.export(&database, "--table t --export-dir bad --replace").fails_with("t");
        workspace.write("none/part", "");
        workspace.export(&database, "--table t --export-dir none --replace").fails_with("the input has no rows");
        assert_eq!(database.rows("SELECT count(*) FROM t"), ["3"]);

        workspace.write("good/part", "1,5\n9,6\n");
        workspace.export(&database, "--table t --export-dir good --replace").succeeds();
        assert_eq!(database.rows("SELECT * FROM t ORDER BY id"), ["1|5", "9|6"]);
    }
}

#[test]
fn keys_that_differ_in_case_or_spaces_stay_apart() {
    let (source, target, workspace) = (Database::sqlite(), Database::mariadb(), Workspace::new());
    source.execute("CREATE TABLE t(k text PRIMARY KEY, v int); INSERT INTO t VALUES ('a', 1), ('A', 2), ('a ', 3)");
    copy(&workspace, &source, &url(&target), "--mode upsert").succeeds();
    assert_eq!(target.rows("SELECT v FROM t ORDER BY v"), ["1", "2", "3"]);

    source.execute("CREATE TABLE \"a.b\"(k int)");
    copy(&workspace, &source, &url(&target), "").fails_with("the dot in its name");
}

#[test]
fn an_export_takes_a_row_before_its_parent_but_none_without_one() {
    for database in [Database::postgres(), Database::mariadb()] {
        let workspace = Workspace::new();
        database.execute("CREATE TABLE t(id int PRIMARY KEY, parent int, FOREIGN KEY (parent) REFERENCES t(id))");
        workspace.write("good/part", "1,2\n2,null\n");
        workspace.export(&database, "--table t --export-dir good").succeeds();
        workspace.write("bad/part", "3,1\n4,9\n");
        workspace.export(&database, "--table t --export-dir bad").fails_with("(parent)=(9)");
        assert_eq!(database.rows("SELECT count(*) FROM t"), ["2"]);
    }
}

#[test]
fn mariadb_goes_on_checking_each_row_where_ladle_could_miss_an_orphan() {
    for (more, flags) in [
        ("CREATE TRIGGER noted BEFORE INSERT ON t FOR EACH ROW SET @n = 1", ""),
        ("SET foreign_key_checks = 0; INSERT INTO t VALUES (50, 2)", ""),
        ("DO 1", "--writers 2"),
    ] {
        let (database, workspace) = (Database::mariadb(), Workspace::new());
        database.execute(&format!(
            "CREATE TABLE t(id int PRIMARY KEY, parent int, FOREIGN KEY (parent) REFERENCES t(id)); {more}"
        ));
        workspace.write("bad/part", "2,99\n");
        workspace.export(&database, &format!("--table t --export-dir bad {flags}")).fails_with("a child row");
    }
}

#[test]
fn a_new_orphan_does_not_hide_behind_a_mended_one() {
    for (target, unchecked) in
        [(Database::mariadb(), "SET foreign_key_checks = 0;"), (Database::sqlite(), "PRAGMA foreign_keys = OFF;")]
    {
        let (source, target, workspace) = (shop(Database::sqlite()), shop(target), Workspace::new());
        target.execute(&format!("{unchecked} INSERT INTO orders VALUES (13, 3, 1)"));
        copy(&workspace, &source, &url(&target), "--tables customers --mode replace").succeeds();
        source.execute("PRAGMA foreign_keys = OFF; UPDATE customers SET id = 3 WHERE id = 1");
        copy(&workspace, &source, &url(&target), "--tables customers --mode replace").fails_with("(customer)=(1)");
    }
}
