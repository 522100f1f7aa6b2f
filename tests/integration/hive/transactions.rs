//! Transactional tables, which only a HiveServer2 may write or read.

use super::Scene;

const ROWS: &str =
    "CREATE TABLE t(id int PRIMARY KEY, price numeric(6,2), at timestamp, k text); CREATE TABLE u (LIKE t);
    INSERT INTO t VALUES (1, 1.5, '2024-07-01 12:00:00.25', 'é'), (2, NULL, NULL, 'b')";
const ONE: &str = "1|1.50|2024-07-01 12:00:00.25|é";
const TWO: &str = "2|NULL|NULL|b";
const REFUSED_EXPORT: &str = "is transactional, so only Hive can read it";

fn through_server(scene: &Scene, flags: &str) -> String {
    format!("--hs2-url '{}' {flags}", scene.hive.server_url())
}

#[test]
fn a_hiveserver2_creates_and_fills_one_and_an_export_refuses_it() {
    let scene = Scene::on_cluster(ROWS);
    scene.import(&through_server(&scene, "--hive-import --hive-table {h} --format orc")).succeeds();
    assert_eq!(scene.property("", "transactional").as_deref(), Some("true"));
    assert_eq!(scene.rows("SELECT * FROM {h}"), [ONE, TWO]);
    scene.import("--hcatalog-table {h}").fails_with("is transactional, so only Hive may write its files");
    scene.export("").fails_with(REFUSED_EXPORT);
    assert_eq!((scene.rows("SELECT * FROM {h}").len(), scene.database.rows("TABLE u").len()), (2, 0));
}

#[test]
#[ignore = "run by `make test-stores`"]
fn rows_join_or_replace_those_that_hive_has_changed() {
    let scene = Scene::on_cluster(ROWS);
    scene.rows(
        "CREATE TABLE {h} (id int, price decimal(6,2), `at` timestamp, k string) STORED AS ORC
         TBLPROPERTIES ('transactional' = 'true')",
    );
    let import = |flags: &str| scene.import(&through_server(&scene, &format!("--hcatalog-table {{h}} {flags}")));
    import("").succeeds();
    scene.rows("DELETE FROM {h} WHERE id = 1");
    // Hive would find no rows under such a folder.
    scene.workspace.write("_work/.tmp/unused", "");
    import("--where id=2 --target-dir _work/.tmp").succeeds();
    assert_eq!(scene.rows("SELECT * FROM {h}"), [TWO, TWO]);

    // The way out that the refusal names leaves the deleted row behind.
    scene.export("").fails_with(REFUSED_EXPORT).says("CREATE EXTERNAL TABLE ... AS SELECT");
    scene.rows("CREATE EXTERNAL TABLE {h}_copy STORED AS ORC AS SELECT DISTINCT * FROM {h}");
    scene.ladle("export", "--table u --hcatalog-table {h}_copy").run().succeeds();
    assert_eq!(scene.database.rows("TABLE u"), [TWO]);

    import("--hive-overwrite --where id=1").succeeds();
    assert_eq!(scene.rows("SELECT * FROM {h}"), [ONE]);
    import("--hive-overwrite -m 1 --where '1 / (2 - id) > 0'").fails_with("division by zero");
    assert_eq!(scene.rows("SELECT * FROM {h}"), [ONE]);
    import("--hive-overwrite --where id=3").succeeds();
    assert_eq!(scene.rows("SELECT * FROM {h}"), [""; 0]);
}

#[test]
#[ignore = "run by `make test-stores`"]
fn an_insert_only_table_with_partitions_is_loaded_through_the_sites_hiveserver2() {
    let scene = Scene::on_cluster(&ROWS.replace("'é'", "'a'"));
    scene.rows(
        "CREATE TABLE {h} (id int, price decimal(6,2), `at` timestamp) PARTITIONED BY (k string) STORED AS PARQUET
         TBLPROPERTIES ('transactional' = 'true', 'transactional_properties' = 'insert_only')",
    );
    let import = |flags: &str| {
        let usual = format!("-D 'ladle.hs2.url={}'", scene.hive.server_url());
        scene.ladle("import", &format!("{usual} --table t --hcatalog-table {{h}} {flags}")).run()
    };
    import("").succeeds();
    scene.database.execute("UPDATE t SET id = id + 10");
    import("--hive-overwrite --where id=12").succeeds();
    assert_eq!(scene.rows("SELECT * FROM {h}"), ["12|NULL|NULL|b", "1|1.50|2024-07-01 12:00:00.25|a"]);
    scene.export("").fails_with(REFUSED_EXPORT);
}

#[test]
#[ignore = "run by `make test-stores`"]
fn a_new_one_is_refused_before_a_row_is_read_or_dropped_if_its_insert_fails() {
    let scene = Scene::on_cluster(ROWS);
    let stanza = "--hcatalog-storage-stanza \"STORED AS ORC TBLPROPERTIES ('transactional' = 'true')\"";
    let create = format!("--hcatalog-table {{h}} --create-hcatalog-table {stanza} --hive-partition-key k");
    scene.import(&format!("{create} -m 1 --where '1 / (2 - id) > 0'")).fails_with("is transactional");
    let limited = format!("{create} --hs2-url '{}?hive.exec.max.dynamic.partitions=1'", scene.hive.server_url());
    scene.import(&limited).fails_with("HiveServer2 says");
    assert_eq!(scene.rows("SHOW TABLES LIKE '{h}'"), [""; 0]);
}
