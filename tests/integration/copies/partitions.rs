//! Folders of `column=value`.

use super::{ladle, listed, run_job};
use crate::support::{Database, Workspace, pyarrow};

pub const APPENDED: &str = "tables: {t: {mode: append, watermark: id, partition_by: [kind, day(at)]}}";

pub const MERGED: &str = "tables: {t: {mode: merge, watermark: v, incremental: append, partition_by: [kind, day(at)]}}";

pub fn events(database: Database) -> Database {
    database.execute(
        "CREATE TABLE t(id int PRIMARY KEY, kind varchar(9), at timestamp);
         INSERT INTO t VALUES (1, 'a/b=c', '2024-02-29 23:00:00'), (2, 'x', '2024-03-01 01:00:00'), (3, NULL, NULL)",
    );
    database
}

/// One row for a partition that exists, one for a new day, and one for a new kind.
pub fn add_events(database: &Database) {
    database.execute(
        "INSERT INTO t VALUES (4, 'x', '2024-03-01 02:00:00'), (5, 'x', '2024-03-02 00:00:00'), (6, 'y', '2024-03-02 00:00:00')",
    );
}

#[test]
fn rows_are_appended_to_their_partitions_and_replaced_with_them() {
    let (source, workspace) = (events(Database::postgres()), Workspace::new());
    run_job(&workspace, &source, "./lake", APPENDED).succeeds();
    add_events(&source);
    for _ in 0..2 {
        ladle(&workspace, "run job.yaml").succeeds();
    }
    assert_eq!(listed(&workspace, "lake/t"), ["kind=__HIVE_DEFAULT_PARTITION__", "kind=a%2Fb%3Dc", "kind=x", "kind=y"]);
    let by_duckdb = "import duckdb
print(duckdb.sql(\"SELECT id, kind, at_day::text FROM read_parquet('lake/t/*/*/*', hive_partitioning = true) ORDER BY id\").fetchall())";
    assert_eq!(
        pyarrow(&workspace, by_duckdb).trim(),
        "[(1, 'a/b=c', '2024-02-29'), (2, 'x', '2024-03-01'), (3, None, None), (4, 'x', '2024-03-01'), \
         (5, 'x', '2024-03-02'), (6, 'y', '2024-03-02')]"
    );
    ladle(&workspace, "verify job.yaml").succeeds();
    workspace.run("verify --target-dir lake/t").succeeds();

    // Dropping old partitions is how such a table is kept small.
    std::fs::remove_dir_all(workspace.path("lake/t/kind=a%2Fb%3Dc")).unwrap();
    workspace.run("verify --target-dir lake/t").succeeds().says("has been removed");
    workspace.import(&source, "--table t --target-dir lake/t --append").fails_with("with its job file");
    source.execute("CREATE TABLE back (LIKE t)");
    workspace.export(&source, "--table back --export-dir lake/t").succeeds();
    assert_eq!(source.rows("SELECT id FROM (TABLE t EXCEPT TABLE back) AS lost"), ["1"]);

    source.execute("INSERT INTO t VALUES (7, 'x', NULL)");
    run_job(&workspace, &source, "./lake", &APPENDED.replace("kind, ", ""))
        .fails_with("is partitioned by kind, at_day");
    for _ in 0..2 {
        run_job(&workspace, &source, "./lake", "tables: {t: {partition_by: [month(at)]}}").succeeds();
    }
    assert_eq!(
        listed(&workspace, "lake/t"),
        ["at_month=2024-02", "at_month=2024-03", "at_month=__HIVE_DEFAULT_PARTITION__"]
    );
    ladle(&workspace, "verify job.yaml").succeeds();
}

/// After [`add_events`]: changes a row, moves one, and empties a partition.
pub fn change_events(database: &Database) {
    database.execute(
        "UPDATE t SET v = 2 WHERE id = 2; UPDATE t SET v = 2, kind = 'a/b=c' WHERE id = 5; DELETE FROM t WHERE id = 6",
    );
}

#[test]
fn a_merge_writes_only_the_partitions_that_have_changed() {
    for format in ["parquet", "orc", "csv"] {
        let (source, workspace) = (events(Database::postgres()), Workspace::new());
        add_events(&source);
        source.execute("ALTER TABLE t ADD v int DEFAULT 0; UPDATE t SET v = 1 WHERE id = 4");
        let target = format!("./lake', format: '{format}");
        run_job(&workspace, &source, &target, MERGED).succeeds();
        let untouched = || listed(&workspace, "lake/t/kind=a%2Fb%3Dc/at_day=2024-02-29");
        let before = untouched();
        change_events(&source);
        ladle(&workspace, "run job.yaml").succeeds().says("1 deleted").never_says("all rows");
        assert_eq!(untouched(), before);
        assert_eq!(listed(&workspace, "lake/t/kind=x"), ["at_day=2024-03-01"]);
        assert_eq!(listed(&workspace, "lake/t/kind=y"), [""; 0]);
        ladle(&workspace, "run job.yaml").succeeds().says("unchanged").never_says("all rows");
        ladle(&workspace, "verify job.yaml").succeeds();
        workspace.run("verify --target-dir lake/t").succeeds();
        if format == "parquet" {
            let rows = "print(sorted((r['id'], r['kind'], r['v']) for r in pq.read_table('lake/t').to_pylist()))";
            let wanted = "[(1, 'a/b=c', 0), (2, 'x', 2), (3, None, 0), (4, 'x', 1), (5, 'a/b=c', 2)]\n";
            assert_eq!(pyarrow(&workspace, rows), wanted);
        }

        run_job(&workspace, &source, &target, &MERGED.replace("kind, ", "")).succeeds().says("all rows");
        assert_eq!(listed(&workspace, "lake/t").len(), 4);
        source.execute("DELETE FROM t WHERE id = 1; UPDATE t SET v = 3, at = NULL WHERE id = 5");
        run_job(&workspace, &source, &target, &MERGED.replace("kind, ", "").replace("merge", "upsert")).succeeds();
        ladle(&workspace, "verify job.yaml").fails_with("the number of rows differs");
        assert_eq!(listed(&workspace, "lake/t").len(), 3);
    }
}

#[test]
fn the_checkpoint_holds_whatever_the_partitions_are_called_and_whichever_are_removed() {
    let (source, workspace) = (Database::sqlite(), Workspace::new());
    let long = "ж".repeat(100);
    source.execute(&format!(
        "CREATE TABLE t(at text, kind text); INSERT INTO t VALUES ('{long}a', 'a'), ('{long}b', '{long}')"
    ));
    let job = "tables: {t: {mode: append, watermark: at, start_after: a, partition_by: [kind]}}";
    run_job(&workspace, &source, "./lake", job).succeeds();
    std::fs::remove_dir_all(workspace.path("lake/t/kind=a")).unwrap();
    ladle(&workspace, "run job.yaml").succeeds().says("unchanged");

    workspace.write("other/t/at=1/part-0.parquet", "");
    run_job(&workspace, &source, "./other", "tables: {t: {mode: append, partition_by: [kind]}}")
        .fails_with("partitioned by at");
    ladle(&workspace, "run job.yaml --dry-run").fails_with("partitioned by at");
}

#[test]
fn many_partitions_of_any_format_get_one_file_each() {
    let source = Database::postgres();
    source.execute(
        "CREATE TABLE t(id int, at timestamptz, note text);
         INSERT INTO t SELECT n, timestamptz '2024-01-01 00:30+00' + n % 9 * interval '1 hour', '' FROM generate_series(1, 90) AS n",
    );
    for format in ["avro", "orc", "csv", "jsonl"] {
        let workspace = Workspace::new();
        let job = "time_zone: Asia/Tokyo\ntables: {t: {partition_by: [hour(at)]}}";
        run_job(&workspace, &source, &format!("./lake', format: '{format}"), job).succeeds();
        ladle(&workspace, "verify job.yaml").succeeds();
        assert_eq!(listed(&workspace, "lake/t").len(), 9);
        assert_eq!(listed(&workspace, "lake/t/at_hour=2024-01-01-17").len(), 1);
    }
}

#[test]
fn what_cannot_be_partitioned_is_named() {
    let (source, target, workspace) = (events(Database::postgres()), Database::postgres(), Workspace::new());
    source.execute("INSERT INTO t SELECT n, n, '2024-01-01' FROM generate_series(4, 9) AS n; INSERT INTO t VALUES (10, '', 'infinity')");
    for (settings, cause) in [
        ("partition_by: [at]", "take its year()"),
        ("partition_by: [week(at)]", "is none of year()"),
        ("partition_by: [day(id)]", "has no day"),
        ("partition_by: [knid]", "has no column \"knid\""),
        ("partition_by: [kind], columns: [kind]", "no column is left"),
        ("partition_by: [kind], columns: [id, kind]", "is read as NULL"),
        ("partition_by: [id]", "row 10"),
        ("partition_by: [id], mode: merge", "which the files would lack"),
    ] {
        run_job(&workspace, &source, "./lake", &format!("tables: {{t: {{{settings}}}}}")).fails_with(cause);
    }
    run_job(&workspace, &source, &super::url(&target), "tables: {t: {partition_by: [id]}}").fails_with("only a folder");
    assert_eq!(listed(&workspace, "lake"), [""; 0]);
}
