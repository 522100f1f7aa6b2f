//! Ladle reads the tables that Spark has written, and goes on writing to them.

use serde_json::json;

use super::Lake;
use crate::support::{IcebergReaders, Outcome, pyarrow};

impl Lake {
    #[track_caller]
    fn export(&self, flags: &str) -> Outcome {
        self.workspace.export(&self.database, &format!("--table u --export-dir lake/t --replace {flags}"))
    }

    fn exported(&self, flags: &str) -> Vec<String> {
        self.export(flags).succeeds();
        let mut rows = self.database.rows("SELECT * FROM u");
        rows.sort();
        rows
    }
}

#[test]
fn an_export_follows_renames_new_partitions_and_both_kinds_of_deletes() {
    let lake = Lake::new("CREATE TABLE u(id bigint, title text, shop text, name text)");
    let spark = lake.spark();
    spark.rows(
        "CREATE TABLE {c}.t(id int, name string, shop string) USING iceberg TBLPROPERTIES ('format-version' = '1');;
         INSERT INTO {c}.t SELECT id, concat('n', id), IF(id % 2 = 0, 'even', 'odd') FROM range(1, 7)",
    );
    assert_eq!(lake.exported("").len(), 6);
    spark.rows(
        "ALTER TABLE {c}.t SET TBLPROPERTIES ('format-version' = '2', 'write.delete.mode' = 'merge-on-read',
                                              'write.delete.granularity' = 'partition');;
         ALTER TABLE {c}.t CREATE TAG first;;
         ALTER TABLE {c}.t RENAME COLUMN name TO title;; ALTER TABLE {c}.t ADD COLUMN name string;;
         ALTER TABLE {c}.t ALTER COLUMN id TYPE bigint;; ALTER TABLE {c}.t ADD PARTITION FIELD shop;;
         INSERT INTO {c}.t VALUES (7, 'n7', 'odd', 'x'), (8, 'n8', 'even', 'x'), (9, 'n9', 'odd', 'x'), (9, 'n9', 'even', 'x');;
         DELETE FROM {c}.t WHERE id IN (2, 7)",
    );
    for (file, ids, partition) in [("everywhere", "[3, 8]", ""), ("odd", "[9, 5]", "shop=odd")] {
        let schema = "pa.schema([pa.field('id', pa.int64(), metadata={'PARQUET:field_id': '1'})])";
        pyarrow(&lake.workspace, &format!("pq.write_table(pa.table([{ids}], schema={schema}), '{file}.parquet')"));
        let path = lake.workspace.path(&format!("{file}.parquet"));
        spark.rows(&format!("DELETE BY EQUALITY {}", json!(["{c}.t", path, [1], 2, partition])));
    }
    spark.rows("INSERT INTO {c}.t VALUES (3, 'again', 'odd', 'y')");
    let wanted = ["1|n1|odd|NULL", "3|again|odd|y", "4|n4|even|NULL", "5|n5|odd|NULL", "6|n6|even|NULL", "9|n9|even|x"];
    assert_eq!(spark.rows("SELECT * FROM {c}.t"), wanted);
    assert_eq!(lake.exported(""), wanted);
    assert_eq!(lake.exported("--snapshot first")[0], "1|NULL|odd|n1");
    lake.export("--snapshot second").fails_with(r#"Its names are ["first", "main"]"#);

    // A file that is copied brings no deleted row back.
    lake.database.execute("CREATE TABLE t AS SELECT 4::bigint AS id, 'new' AS title, 'odd' AS shop, 'z' AS name");
    lake.run("", "tables: {t: {mode: upsert, key: [id]}}").succeeds();
    let wanted = wanted.map(|row| row.replace("4|n4|even|NULL", "4|new|odd|z"));
    assert_eq!(spark.rows("SELECT * FROM {c}.t"), wanted);
    assert_eq!(lake.exported(""), wanted);
}

#[test]
fn structs_and_maps_come_and_go_as_json_and_keep_their_values_when_a_file_is_copied() {
    let lake = Lake::new(
        r#"CREATE TABLE t(id int PRIMARY KEY, address jsonb, prices jsonb, visits jsonb, tags text[]);
           INSERT INTO t VALUES (2, '{"town": "Oslo", "Zip": 150}', '{"7": 1.25}', '[{"at": "2024-01-02T03:04:05", "raw": "AP8="}]', '{a}');
           CREATE TABLE u (LIKE t)"#,
    );
    let spark = lake.spark();
    spark.rows(
        "CREATE TABLE {c}.t(id int NOT NULL, address struct<city: string, old: int, zip: int NOT NULL>, prices map<int, decimal(5,2)>,
                            visits array<struct<at: timestamp_ntz, raw: binary>>, tags array<string>) USING iceberg;;
         INSERT INTO {c}.t VALUES (1, named_struct('city', 'Rome', 'old', 5, 'zip', 100), map(1, 2.5, 2, NULL), array(NULL), array('x y')),
                                  (2, NULL, NULL, NULL, NULL), (3, NULL, map(), array(), array());;
         ALTER TABLE {c}.t RENAME COLUMN address.city TO town;; ALTER TABLE {c}.t DROP COLUMN address.old",
    );
    let upsert = "tables: {t: {mode: upsert}}";
    lake.run("", upsert).succeeds();
    let wanted = [
        "1|{town:Rome,zip:100}|{1:2.50,2:NULL}|[NULL]|[x y]",
        "2|{town:Oslo,zip:150}|{7:1.25}|[{at:2024-01-02 03:04:05,raw:0x00ff}]|[a]",
        "3|NULL|{}|[]|[]",
    ];
    assert_eq!(spark.rows("SELECT * FROM {c}.t"), wanted);
    assert_eq!(lake.rows("t"), wanted);
    assert_eq!(
        lake.exported(""),
        [
            r#"1|{"zip": 100, "town": "Rome"}|{"1": 2.50, "2": null}|[null]|{"x y"}"#,
            r#"2|{"zip": 150, "town": "Oslo"}|{"7": 1.25}|[{"at": "2024-01-02T03:04:05", "raw": "AP8="}]|{a}"#,
            "3|NULL|{}|[]|{}"
        ]
    );
    for (value, cause) in [
        (r#"address = '{"zip": 1, "street": "a"}'"#, r#"its struct has no field "street""#),
        (r#"address = '{"town": "a"}'"#, r#""zip" is required"#),
        (r#"address = NULL, prices = '{"1": 1.255}'"#, "--accept rounding"),
        ("prices = '[1]'", "is not an object in JSON"),
    ] {
        lake.database.execute(&format!("UPDATE t SET {value}"));
        lake.import("--append").fails_with(cause);
    }
}

#[test]
fn sparks_own_columns_are_neither_cleared_nor_lost_by_a_rename() {
    let lake = Lake::new("CREATE TABLE t(id int PRIMARY KEY, name text); INSERT INTO t VALUES (1, 'a')");
    let spark = lake.spark();
    lake.import("").succeeds();
    spark.rows("ALTER TABLE {c}.t RENAME COLUMN name TO title;; ALTER TABLE {c}.t ADD COLUMN score int;; UPDATE {c}.t SET score = 9");
    lake.import("--append").succeeds();
    assert_eq!(lake.rows("t"), ["1|a|9", "1|a|NULL"]);
    lake.run("", "mode: upsert").fails_with("gets NULL in it").says("null:score");

    spark.rows("ALTER TABLE {c}.t DROP COLUMN score;; DELETE FROM {c}.t");
    lake.run("", "mode: replace").succeeds();
    assert_eq!(spark.rows("SELECT * FROM {c}.t WHERE title = 'a'"), ["1|a"]);
    lake.ladle("verify job.yaml").run().succeeds();
}

#[test]
fn a_table_that_was_once_hives_is_read_by_its_name_mapping_and_its_partitions() {
    let lake = Lake::new("CREATE TABLE u(id int, at timestamp, day date)");
    let plain = lake.workspace.path("plain").display().to_string();
    lake.spark().rows(&format!(
        "CREATE TABLE {{c}}_plain USING parquet PARTITIONED BY (day) LOCATION '{plain}'
           AS SELECT 1 AS id, TIMESTAMP '9999-12-31 23:59:59' AS at, DATE '2024-02-29' AS day;;
         CREATE TABLE {{c}}.t(id int, at timestamp, day date) USING iceberg PARTITIONED BY (day);;
         CALL {{c}}.system.add_files('{{c}}.t', '`parquet`.`{plain}`')"
    ));
    lake.workspace
        .ladle(&format!("export {} --table u --export-dir lake/t", lake.database.login()))
        .env("TZ", "UTC")
        .run()
        .succeeds();
    assert_eq!(lake.database.rows("TABLE u"), ["1|9999-12-31 23:59:59|2024-02-29"]);
}

#[test]
fn the_types_that_spark_cannot_declare_are_written_as_the_table_has_them() {
    let lake = Lake::new(
        r"CREATE TABLE t(id uuid PRIMARY KEY, at time, code bytea); CREATE TABLE u (LIKE t);
          INSERT INTO t VALUES ('f79c3e09-677c-4bbd-a479-3f349cb785e7', '23:59:59.5', '\x0102')",
    );
    lake.import("--where false").succeeds();
    let mut metadata = lake.metadata("t");
    for (field, kind) in
        metadata["schemas"][0]["fields"].as_array_mut().unwrap().iter_mut().zip(["uuid", "time", "fixed[2]"])
    {
        field["type"] = kind.into();
    }
    lake.workspace.write("lake/t/metadata/v1.metadata.json", metadata.to_string());
    for _ in 0..2 {
        lake.run("", "tables: {t: {mode: upsert, partition_by: ['bucket(4, id)']}}").succeeds();
    }
    assert_eq!(
        IcebergReaders::pyiceberg(&lake.location("t"), "true", &json!({})),
        ["f79c3e09-677c-4bbd-a479-3f349cb785e7|23:59:59.500000|0x0102"]
    );
    assert_eq!(lake.exported(""), lake.database.rows("TABLE t"));
}

#[test]
fn files_of_another_format_are_refused_by_name() {
    let lake = Lake::new("CREATE TABLE u(id int)");
    lake.spark()
        .rows("CREATE TABLE {c}.t USING iceberg TBLPROPERTIES ('write.format.default' = 'avro') AS SELECT 1 AS id");
    lake.export("").fails_with("is avro, and of Iceberg's files Ladle reads only Parquet");
}
