//! Splits get even work, and a lock never holds the source's writers up for long.

use super::{json_in, lines, servers};
use crate::support::{Database, Workspace};

#[track_caller]
fn assert_even(database: &Database, flags: &str, rows: u64) {
    let workspace = Workspace::new();
    workspace.import(database, &format!("--table t --columns id {flags}")).succeeds();
    let files = json_in(&workspace, "t/.manifests")[0]["files"].as_array().unwrap().clone();
    let sizes: Vec<_> = files.iter().map(|file| file["rows"].as_u64().unwrap()).collect();
    assert!(sizes.iter().all(|size| *size < rows * 2 / 5), "{} {flags}: {sizes:?}", database.url());
    workspace.dataset("t").has_lines((1..=rows).map(|id| id.to_string()));
}

#[test]
fn a_skewed_key_is_cut_where_its_rows_are() {
    for database in servers() {
        let analyze = if database.is_postgres() { "ANALYZE t" } else { "ANALYZE TABLE t" };
        database.execute(&format!(
            "CREATE TABLE t(id int, k bigint PRIMARY KEY);
             INSERT INTO t SELECT n, CASE WHEN n < 59990 THEN n ELSE n * 100000000000 END FROM {}; {analyze}",
            database.series(60_000)
        ));
        assert_even(&database, "--split-by k", 60_000);
    }
}

#[test]
fn a_partitioned_table_without_a_key_is_read_in_even_parts() {
    let database = Database::postgres();
    database.execute(
        "CREATE TABLE t(id int) PARTITION BY HASH (id);
         CREATE TABLE a PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 0);
         CREATE TABLE b PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 1);
         INSERT INTO t SELECT generate_series(1, 60000)",
    );
    assert_even(&database, "", 60_000);
}

#[test]
fn a_table_without_statistics_or_with_old_ones_is_cut_evenly() {
    for first_rows in ["", "INSERT INTO t SELECT n, n FROM generate_series(1, 100) n; ANALYZE t;"] {
        let database = Database::postgres();
        database.execute(&format!(
            "CREATE TABLE t(id int, k int PRIMARY KEY, s text DEFAULT repeat('x', 30)) WITH (autovacuum_enabled = off);
             {first_rows} INSERT INTO t SELECT n, n FROM generate_series((SELECT count(*) + 1 FROM t), 90000) n"
        ));
        assert_even(&database, "--split-by k", 90_000);
        // This counts the rows, but gathers nothing about their keys.
        database.execute("VACUUM t");
        if first_rows.is_empty() {
            assert_even(&database, "--split-by k", 90_000);
        }
    }
}

#[test]
fn writers_go_on_while_a_run_is_held_up() {
    for database in servers().map(|database| database.with_rows(100)) {
        let (gate, workspace) = (crate::support::Gate::close(&database, 50), Workspace::new());
        let run = super::start(
            &workspace,
            "import",
            &database.login(),
            "--table t --where 'gate(id)' --boundary-query 'SELECT 1, 100'",
        );
        gate.await_query();
        database.execute("UPDATE t SET v = 1");
        drop(gate);
        run.wait().succeeds();
        workspace.dataset("t").has_lines(lines(100));
    }
}
