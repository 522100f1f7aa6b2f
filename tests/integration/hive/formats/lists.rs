//! PostgreSQL's arrays in Hive's tables, and in folders that Hive and Spark read.

use super::{Scene, spark};

const TABLE: &str = r#"CREATE TABLE t(id int PRIMARY KEY, words text[], prices numeric(9,2)[], grid int[][], at timestamp[]);
    INSERT INTO t VALUES (1, '{"a,b",NULL}', '{1.25}', '{{1,2},{3,NULL}}', '{"2024-07-01 12:00:00.5"}'),
      (2, '{}', '{}', '{}', '{}'), (3, NULL, NULL, NULL, NULL);
    CREATE TABLE u (LIKE t)"#;
const VALUES: &str = "id, size(words), words[0], words[1], prices[0], grid[1][0]";
const ROWS: [&str; 3] = ["1|2|a,b|NULL|1.25|3", "2|0|NULL|NULL|NULL|NULL", "3|-1|NULL|NULL|NULL|NULL"];

#[test]
#[ignore = "run by `make test-stores`"]
fn a_new_table_has_arrays_which_an_export_brings_back() {
    for format in ["parquet", "orc", "avro"] {
        let scene = Scene::new(TABLE);
        scene.import(&format!("--hive-import --hive-table {{h}} --format {format}")).succeeds();
        let columns = [
            "at|array<timestamp>",
            "grid|array<array<int>>",
            "id|int",
            "prices|array<decimal(9,2)>",
            "words|array<string>",
        ];
        assert_eq!(scene.columns(), columns);
        assert_eq!(scene.rows(&format!("SELECT {VALUES} FROM {{h}}")), ROWS, "{format}");
        assert_eq!(scene.rows("SELECT at[0] FROM {h} WHERE id = 1"), ["2024-07-01 12:00:00.5"], "{format}");
        scene.export("").succeeds();
        assert_eq!(scene.database.rows("TABLE u EXCEPT TABLE t UNION ALL (TABLE t EXCEPT TABLE u)"), [""; 0]);
    }
}

#[test]
#[ignore = "run by `make test-stores`"]
fn a_table_that_exists_keeps_its_types() {
    let scene = Scene::new(TABLE);
    scene.rows(
        "CREATE EXTERNAL TABLE {h}(id int, words string, prices array<decimal(3,1)>, others array<int>) STORED AS ORC;;
         CREATE EXTERNAL TABLE {h}_text(id int, words array<string>) STORED AS TEXTFILE",
    );
    let flags = "--hcatalog-table {h} --format orc --columns id,words,prices";
    scene.import(flags).fails_with("--accept rounding:prices");
    scene.import(&format!("{flags} --accept rounding")).succeeds();
    assert_eq!(scene.rows("SELECT * FROM {h} WHERE id = 1"), [r#"1|{"a,b",NULL}|[1.3]|NULL"#]);
    scene.import("--hcatalog-table {h}_text --format orc --columns id,words").fails_with("cannot carry");
}

#[test]
#[ignore = "run by `make test-stores`"]
fn hiveserver2_inserts_arrays() {
    let scene = Scene::new(TABLE);
    scene
        .import(&format!("--hive-import --hive-table {{h}} --format parquet --hs2-url '{}'", scene.hive.server_url()))
        .succeeds();
    assert_eq!(scene.rows(&format!("SELECT {VALUES} FROM {{h}}")), ROWS);
}

#[test]
#[ignore = "run by `make test-stores`"]
fn spark_and_hive_read_the_lists_of_a_folder() {
    let scene = Scene::new(TABLE);
    // Spark needs a note for each of these.
    scene
        .database
        .execute("ALTER TABLE t ADD opens time[] DEFAULT '{12:00}', ADD sent timestamptz[] DEFAULT '{epoch}'");
    let mut statements = Vec::new();
    for (format, sparks) in [("parquet", "parquet"), ("orc", "orc"), ("avro", "avro"), ("jsonl", "json")] {
        scene.import(&format!("-m 1 --format {format} --target-dir {format}")).succeeds();
        statements
            .push(format!("SELECT {VALUES} FROM {sparks}.`{format}` WHERE size(opens) + size(sent) = 2 ORDER BY id"));
        if format == "jsonl" {
            continue;
        }
        scene
            .import(&format!("-m 1 --format {format} --columns id,words,prices,grid --target-dir h{format}"))
            .succeeds();
        let rows = scene.rows(&format!(
            "CREATE EXTERNAL TABLE {{h}}_{format}(id int, words array<string>, prices array<decimal(9,2)>, grid array<array<int>>)
             STORED AS {format} LOCATION 'file://{}';; SELECT {VALUES} FROM {{h}}_{format}",
            scene.workspace.path(&format!("h{format}")).display()
        ));
        assert_eq!(rows, ROWS, "{format}");
    }
    let printed = spark(&scene.workspace, &statements).replace("null", "NULL");
    assert_eq!(Vec::from_iter(printed.lines().filter_map(|line| line.strip_prefix("row "))), ROWS.repeat(4));
}
