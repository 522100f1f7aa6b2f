//! A table follows its source's columns by their field ids, and its job's partitions.

use super::{ITEMS, Lake};

impl Lake {
    /// `id:name:type` for each column of `t`.
    fn columns(&self) -> Vec<String> {
        let metadata = self.metadata("t");
        let schemas = metadata["schemas"].as_array().unwrap();
        let schema = schemas.iter().find(|schema| schema["schema-id"] == metadata["current-schema-id"]).unwrap();
        let text = |value: &serde_json::Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let fields = schema["fields"].as_array().unwrap().iter();
        fields.map(|field| ["id", "name", "type"].map(|key| text(&field[key])).join(":")).collect()
    }
}

#[test]
fn an_append_adds_and_widens_columns_and_refuses_a_type_that_old_files_cannot_have() {
    let lake = Lake::new(
        "CREATE TABLE t(id int PRIMARY KEY, gone text, total numeric(5,2)); INSERT INTO t VALUES (1, 'a', 1.5)",
    );
    let append = "tables: {t: {mode: append, watermark: id, partition_by: [id]}}";
    lake.run("", append).succeeds();
    lake.database.execute(
        "ALTER TABLE t DROP gone, ADD day date, ALTER id TYPE bigint, ALTER total TYPE numeric(20,2);
         INSERT INTO t VALUES (5000000000, 123456789.25, '2024-02-29')",
    );
    lake.ladle("run job.yaml --dry-run")
        .run()
        .succeeds()
        .says(r#"add column "day" as date"#)
        .says(r#"widen column "id""#);
    lake.run("", append).succeeds();
    assert_eq!(lake.columns(), ["1:id:long", "2:gone:string", "3:total:decimal(20, 2)", "4:day:date"]);
    assert_eq!(lake.rows("t"), ["1|a|1.50|NULL", "5000000000|NULL|123456789.25|2024-02-29"]);

    lake.database.execute("ALTER TABLE t ALTER day TYPE text; INSERT INTO t VALUES (5000000001, 1, 'soon')");
    lake.run("", append).fails_with("Iceberg cannot change that");
    assert_eq!(lake.rows("t").len(), 2);
}

#[test]
fn a_merge_reads_all_rows_again_and_then_has_exactly_the_sources_columns() {
    let lake = Lake::new(ITEMS);
    lake.run("", "tables: {t: {mode: merge, watermark: at, where: id < 3}}").succeeds();
    lake.database.execute("ALTER TABLE t DROP name, ADD name int DEFAULT 7, ADD more text DEFAULT 'x'");
    lake.run("", "tables: {t: {mode: merge, watermark: at, where: id < 3}}").succeeds().says("Reading all rows");
    assert_eq!(lake.columns(), ["1:id:int", "4:name:int", "3:at:timestamptz", "5:more:string"]);
    lake.run("", "tables: {t: {mode: merge, watermark: at, where: id < 3, mask: {more: drop}}}").succeeds();
    assert_eq!(lake.rows("t"), ["1|7|2024-01-01 00:00:00", "2|7|2024-01-01 00:00:00"]);
}

#[test]
fn new_rows_get_new_partitions_and_an_upsert_finds_the_old_ones() {
    let lake = Lake::new(ITEMS);
    let job = |mode: &str, partitions: &str| format!("tables: {{t: {{{mode}, partition_by: [{partitions}]}}}}");
    lake.run("", &job("mode: append, watermark: id", "month(at)")).succeeds();
    lake.database.execute("INSERT INTO t VALUES (101, 'new')");
    lake.run("", &job("mode: append, watermark: id", "'bucket(2, id)', name")).succeeds();
    assert_eq!(lake.metadata("t")["default-spec-id"], 1);
    lake.database.execute("UPDATE t SET name = 'changed' WHERE id IN (1, 101)");
    lake.run("", &job("mode: upsert, where: 'id IN (1, 101)'", "")).succeeds();
    lake.equals_its_source();
}

#[test]
fn a_table_that_ladle_does_not_manage_changes_only_on_request() {
    let lake = Lake::new("CREATE TABLE t(id int PRIMARY KEY); INSERT INTO t VALUES (1)");
    lake.import("--table-property ladle.managed=false").succeeds();
    lake.database.execute("ALTER TABLE t ADD name text DEFAULT 'a'");
    lake.import("--append").fails_with("the table lacks this column").says("--allow-schema-change");
    lake.import("--append --accept dropped-column").succeeds();
    lake.import("--append --accept dropped-column --partition-by id").fails_with("it has other partitions");
    lake.import("--append --allow-schema-change").succeeds();
    assert_eq!(lake.rows("t"), ["1|NULL", "1|NULL", "1|a"]);
}

#[test]
fn an_upsert_clears_no_column_that_its_source_has_lost() {
    let lake = Lake::new(super::ITEMS);
    lake.import("--merge-key id").succeeds();
    lake.import("--merge-key id --columns id,at").fails_with("--accept null:name");
    lake.equals_its_source();
}
