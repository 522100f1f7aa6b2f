//! Every mode of a job, and the flags of an import, into a table in a folder.

use super::{ITEMS, Lake, MERGE_ON_READ};
use crate::copies::{shop, url};
use crate::support::{Database, IcebergReaders};

const MERGE: &str = "tables: {t: {mode: merge, watermark: at}}";

#[test]
fn a_copy_of_each_database_replaces_only_what_it_has_made_and_comes_back_the_same() {
    for database in Database::of_each_kind() {
        let lake = Lake::on(shop(database), "SELECT 1");
        lake.copy("--dry-run").succeeds();
        assert_eq!(lake.workspace.tree(""), [""; 0]);
        lake.copy("").succeeds();
        lake.database.execute("DELETE FROM orders WHERE id = 11");
        lake.copy("--verify").fails_with("the number of rows differs");
        lake.copy("").succeeds();
        lake.copy("--verify").succeeds();
        assert_eq!(lake.rows("orders"), ["10|1|9.25", "12|2|0.75"]);
        assert_eq!(lake.operations("orders"), ["append", "overwrite"]);

        let back = Database::postgres();
        lake.ladle(&format!("copy lake {} --format iceberg", url(&back))).run().succeeds();
        assert_eq!(back.rows("SELECT * FROM orders ORDER BY id"), ["10|1|9.25", "12|2|0.75"]);

        lake.workspace
            .import(&lake.database, "--table orders --target-dir lake/orders --format iceberg --append")
            .succeeds();
        lake.copy("").fails_with("holds data that this job has not put there");
        assert_eq!(lake.rows("orders").len(), 4);
    }
}

#[test]
fn an_empty_table_is_created_and_a_failed_first_run_leaves_none() {
    let lake =
        Lake::new("CREATE TABLE t(id int, day date); CREATE TABLE u(day date); INSERT INTO u VALUES ('infinity')");
    lake.copy("").fails_with("Iceberg has no infinite date").says("No table was changed");
    assert_eq!(lake.workspace.tree("lake"), [""; 0]);
    lake.copy("--tables t").succeeds();
    assert_eq!(lake.rows("t"), [""; 0]);
}

#[test]
fn an_append_goes_on_from_the_checkpoint_in_the_snapshot_on_any_machine() {
    let lake = Lake::new(ITEMS);
    let append = "tables: {t: {mode: append, watermark: id}}";
    lake.run("", append).succeeds();
    // This row's transaction is open while a later one is loaded.
    let mut late = lake.database.session();
    late.execute("BEGIN; INSERT INTO t VALUES (101, 'late')");
    lake.database.execute("INSERT INTO t VALUES (102, 'early')");
    lake.run("", &format!("{append}\nsafeguards: {{ignore_open_transactions: true}}")).succeeds();
    late.execute("COMMIT");
    for _ in 0..2 {
        std::fs::remove_dir_all(lake.workspace.path(".local")).unwrap();
        lake.run("", append).succeeds();
        lake.equals_its_source();
    }
    assert_eq!(lake.operations("t"), ["append"; 3]);
    let summary = &lake.metadata("t")["snapshots"][2]["summary"];
    assert!(
        summary["ladle.run-id"].is_string() && summary.to_string().contains(r#"\"watermark\":\"102\""#),
        "{summary}"
    );
}

#[test]
fn a_merge_rewrites_only_the_files_with_changed_rows_or_lists_their_positions() {
    for (settings, merges_on_read) in [("", false), (MERGE_ON_READ, true)] {
        let lake = Lake::new(ITEMS);
        let job = "tables: {t: {mode: merge, watermark: at, partition_by: ['truncate(25, id)']}}";
        lake.run(settings, job).succeeds();
        let before = lake.data_files("t");
        lake.database.execute("UPDATE t SET name = 'new', at = now() WHERE id = 30; DELETE FROM t WHERE id = 60");
        lake.run(settings, job).succeeds();
        lake.equals_its_source();
        let after = lake.data_files("t");
        assert_eq!(before.iter().filter(|file| after.contains(file)).count(), 3, "{after:?}");
        let with_deletes = after.iter().filter(|file| file.ends_with("|1")).count();
        assert_eq!(with_deletes, if merges_on_read { 2 } else { 0 });

        // The only row of a file goes, a key moves to another partition, and a file loses a second row.
        lake.database.execute("DELETE FROM t WHERE id IN (100, 61); UPDATE t SET id = -5, at = now() WHERE id = 1");
        lake.run(settings, job).succeeds();
        lake.equals_its_source();
        assert!(lake.data_files("t").iter().all(|file| !file.ends_with("|2")));
        assert_eq!(lake.metadata("t")["snapshots"][2]["summary"]["total-equality-deletes"], "0");
        lake.ladle("verify job.yaml").run().succeeds();
    }
}

#[test]
fn random_changes_leave_a_merged_table_equal_to_its_source() {
    for (seed, settings, key) in [(1, "", "n"), (2, MERGE_ON_READ, "n"), (3, MERGE_ON_READ, "'k' || n")] {
        let lake = Lake::new(&format!(
            "CREATE TABLE t AS SELECT {key} AS id, 'a' AS name, now() AS at FROM generate_series(1, 300) n;
             ALTER TABLE t ADD PRIMARY KEY (id)"
        ));
        let mut random = fastrand::Rng::with_seed(seed);
        for round in 0..12 {
            let mut some = || format!("generate_series({}, 400, {}) n", random.u32(..400), random.u32(20..200));
            let name = ["a", "b", "c"][round % 3];
            lake.database.execute(&format!(
                "DELETE FROM t WHERE id IN (SELECT {key} FROM {});
                 INSERT INTO t SELECT {key}, '{name}', now() FROM {} ON CONFLICT (id) DO UPDATE SET name = '{name}', at = now()",
                some(),
                some()
            ));
            let partitions = if seed == 2 { "[name]" } else { "[]" };
            lake.run(settings, &format!("tables: {{t: {{mode: merge, watermark: at, partition_by: {partitions}}}}}"))
                .succeeds()
                .never_says("WARN");
            assert_eq!(lake.names(), lake.names_in_source(), "seed {seed}, round {round}");
        }
    }
}

#[test]
fn a_merge_without_a_change_commits_nothing() {
    let lake = Lake::new(ITEMS);
    lake.run("", MERGE).succeeds();
    let before = lake.workspace.tree("lake");
    lake.run("", MERGE).succeeds();
    assert_eq!(lake.workspace.tree("lake"), before);
}

#[test]
fn an_upsert_keeps_deleted_rows_and_one_row_of_each_key() {
    let lake = Lake::new("CREATE TABLE t(id int, name text); INSERT INTO t VALUES (1, 'a'), (1, 'a'), (2, 'b')");
    let upsert = "tables: {t: {mode: upsert, key: [id]}}";
    lake.run("", upsert).fails_with("is that of another new row");
    lake.run("", &format!("{upsert}\naccept: [skipped-rows]")).succeeds();
    lake.database.execute("DELETE FROM t; INSERT INTO t VALUES (2, 'c'), (3, 'd')");
    lake.run("", upsert).succeeds();
    assert_eq!(lake.rows("t"), ["1|a", "2|c", "3|d"]);
    lake.database.execute("INSERT INTO t VALUES (NULL, 'e')");
    lake.run("", upsert).fails_with("cannot be NULL");
}

#[test]
fn an_import_takes_sqoops_flags_for_a_folder_and_an_export_finds_the_table_by_itself() {
    let lake = Lake::new(ITEMS);
    lake.import("--partition-by 'bucket(4, id)' --table-property write.merge.mode=merge-on-read")
        .succeeds()
        .says("Retrieved 100 records.");
    lake.import("").fails_with("it already exists").says("--delete-target-dir");
    lake.database.execute("UPDATE t SET name = 'new', at = '2024-02-01' WHERE id = 7; CREATE TABLE u (LIKE t)");
    lake.import("--incremental lastmodified --check-column at --last-value '2024-01-15' --merge-key id").succeeds();
    lake.equals_its_source();
    lake.workspace.export(&lake.database, "--table u --export-dir lake/t").succeeds().says("Exported 100 records.");
    assert_eq!(lake.database.rows("TABLE t EXCEPT TABLE u"), [""; 0]);

    let first = lake.metadata("t")["snapshots"][0]["snapshot-id"].clone();
    lake.workspace
        .export(&lake.database, &format!("--table u --export-dir lake/t --replace --snapshot {first}"))
        .succeeds();
    assert_eq!(lake.database.rows("SELECT name FROM u WHERE id = 7"), ["item 7"]);

    lake.import("--delete-target-dir --where 'id < 3' --compression-codec zstd").succeeds();
    assert_eq!(lake.names(), ["1|item 1", "2|item 2"]);
    lake.workspace
        .import(&lake.database, "--table t --target-dir lake/t --append")
        .fails_with("with the format iceberg");

    let all = format!("import-all-tables {} --warehouse-dir all --format iceberg", lake.database.login());
    lake.workspace.run(&all).succeeds();
    assert_eq!(IcebergReaders::rows(lake.workspace.path("all/u").to_str().unwrap(), "true").len(), 100);
}

#[test]
fn a_saved_job_adds_each_row_once() {
    let lake = Lake::new(ITEMS);
    lake.workspace.write("pw", "ladle");
    let flags = "--table t --target-dir lake/t --format iceberg --incremental append --check-column id --partition-by 'day(at)'";
    let login = format!("--connect {} --username ladle --password-file pw", lake.database.url());
    lake.workspace.run(&format!("job --create nightly -- import {login} {flags}")).succeeds();
    for id in 101..103 {
        lake.workspace.run("job --exec nightly").succeeds();
        lake.equals_its_source();
        lake.database.execute(&format!("INSERT INTO t VALUES ({id}, 'new')"));
    }
}

#[test]
fn files_end_near_the_tables_target_size() {
    let lake = Lake::new("CREATE TABLE t AS SELECT n AS id, md5(n::text) AS name FROM generate_series(1, 100000) n");
    lake.run("table_properties: {write.target-file-size-bytes: 1000000}", "parallelism: {splits: 1}").succeeds();
    let size = |file: &String| std::fs::metadata(&file["file://".len()..file.len() - 2]).unwrap().len();
    let mut sizes = Vec::from_iter(lake.data_files("t").iter().map(size));
    sizes.sort_unstable();
    assert!(sizes.len() > 2 && sizes[1..].iter().all(|size| (750_000..1_300_000).contains(size)), "{sizes:?}");
}

#[test]
fn a_lake_is_copied_with_a_table_whose_name_looks_hidden_and_one_metadata_file_is_exported() {
    let lake = Lake::new("CREATE TABLE _t AS SELECT 1 AS id; CREATE TABLE u(id int)");
    lake.copy("--tables _t").succeeds();
    lake.ladle("copy lake other --format iceberg").run().succeeds();
    assert_eq!(lake.rows("../other/_t"), ["1"]);
    lake.workspace.export(&lake.database, "--table u --export-dir lake/_t/metadata/v1.metadata.json").succeeds();
    assert_eq!(lake.database.rows("TABLE u"), ["1"]);
}

#[test]
fn an_update_from_a_table_with_two_rows_of_a_key_stops() {
    let lake =
        Lake::new("CREATE TABLE t AS SELECT 1 AS id, 'a' AS name; CREATE TABLE u(id int PRIMARY KEY, name text)");
    let upsert = || {
        lake.workspace.export(&lake.database, "--table u --export-dir lake/t --update-key id --update-mode allowinsert")
    };
    lake.import("").succeeds();
    upsert().succeeds();
    lake.database.execute("UPDATE t SET name = 'b'");
    lake.import("--append").succeeds();
    upsert().fails_with("--accept skipped-rows");
    assert_eq!(lake.database.rows("TABLE u"), ["1|a"]);
    lake.workspace.write("job.yaml", "source: {url: lake, format: iceberg}\ntarget: {url: other, format: iceberg}\ntables: {t: {mode: upsert, key: [id]}}");
    lake.ladle("run job.yaml").run().fails_with("skipped-rows");
}
