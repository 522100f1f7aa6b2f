//! Which field of a file is which column of its table.

use super::Scene;
use crate::support::pyarrow;

#[test]
#[ignore = "run by `make test-stores`"]
fn a_renamed_column_of_orc_is_read_by_position_and_a_moved_one_needs_the_setting() {
    let scene = Scene::new("CREATE TABLE u(id int, renamed text, b text)");
    scene.rows(
        "CREATE TABLE {h} (id int, a string, b string) STORED AS ORC;; INSERT INTO {h} VALUES (1, 'A', 'B');;
         ALTER TABLE {h} CHANGE a renamed string",
    );
    assert_eq!(scene.rows("SELECT * FROM {h}"), ["1|A|B"]);
    assert_eq!(scene.exported("--hcatalog-table {h}"), ["1|A|B"]);

    scene.rows("ALTER TABLE {h} REPLACE COLUMNS (id int, b string, renamed string)");
    scene.export("").fails_with("-D orc.force.positional.evolution=true");
    assert_eq!(scene.rows("SELECT id, renamed, b FROM {h}"), ["1|B|A"]);
    assert_eq!(scene.exported("-D orc.force.positional.evolution=true --hcatalog-table {h}"), ["1|B|A"]);
    assert_eq!(scene.exported("-D orc.force.positional.evolution=false --hcatalog-table {h}"), ["1|NULL|B"]);
}

#[test]
#[ignore = "run by `make test-stores`"]
fn nested_columns_are_written_as_null_so_that_the_others_keep_their_places() {
    const COLUMNS: &str = "id int, tags array<string>, a string, \
        notes map<string,struct<seen:timestamp,price:decimal(9,2),n:array<tinyint>>>, b string";
    let scene = Scene::new("CREATE TABLE t AS SELECT 1 AS id, 'A' AS a, 'B' AS b; CREATE TABLE u (LIKE t)");
    for (format, properties) in [("orc", ""), ("parquet", "TBLPROPERTIES ('parquet.column.index.access' = 'true')")] {
        let table = format!("{{h}}_{format}");
        scene.rows(&format!("CREATE TABLE {table} ({COLUMNS}) STORED AS {format} {properties}"));
        scene.import(&format!("-m 1 --hcatalog-table {table}")).succeeds();
        assert_eq!(scene.rows(&format!("SELECT * FROM {table}")), ["1|NULL|A|NULL|B"], "{format}");
        assert_eq!(scene.rows(&format!("SELECT id, a FROM {table}")), ["1|A"], "{format}");
        assert_eq!(scene.exported(&format!("--hcatalog-table {table} --columns id,a,b")), ["1|A|B"], "{format}");
        let folder = format!("{}/{}_{format}", scene.hive.warehouse().display(), scene.name);
        let read = format!(
            "import pyarrow.dataset\nprint(*pyarrow.dataset.dataset('{folder}', format='{format}').to_table().to_pylist()[0].values())"
        );
        assert_eq!(pyarrow(&scene.workspace, &read), "1 None A None B\n");
    }
}

#[test]
#[ignore = "run by `make test-stores`"]
fn an_avro_table_is_read_through_the_schema_at_its_url() {
    let scene = Scene::new("CREATE TABLE u(id int, label text, currency text, late int)");
    let schema =
        |fields: &str| format!(r#"{{"type":"record","name":"r","fields":[{{"name":"id","type":"int"}},{fields}]}}"#);
    scene.workspace.write("r.avsc", schema(r#"{"name":"name","type":"string"}"#));
    scene.rows(&format!(
        "CREATE TABLE {{h}} STORED AS AVRO TBLPROPERTIES ('avro.schema.url' = 'file://{}');;
         INSERT INTO {{h}} VALUES (1, 'alice')",
        scene.workspace.path("r.avsc").display()
    ));
    let label = r#"{"name":"label","type":"string","aliases":["name"]}"#;
    let added =
        r#"{"name":"currency","type":"string","default":"EUR"},{"name":"late","type":["null","int"],"default":null}"#;
    scene.workspace.write("r.avsc", schema(&format!("{label},{added}")));
    assert_eq!(scene.rows("SELECT * FROM {h}"), ["1|alice|EUR|NULL"]);
    assert_eq!(scene.exported("--hcatalog-table {h}"), ["1|alice|EUR|NULL"]);

    scene.workspace.write("r.avsc", schema(&format!(r#"{label},{{"name":"late","type":"int"}}"#)));
    scene.export("").fails_with("it lacks the field \"late\"");
}

#[test]
#[ignore = "run by `make test-stores`"]
fn an_avro_table_is_written_in_the_types_of_its_schema() {
    let scene = Scene::new(
        r"CREATE TABLE t AS SELECT timestamptz '2024-07-01 12:00:00.123456Z' AS at, time '01:02:03.5' AS clock,
            'b'::text AS suit, 'a'::text AS again, '\x0102'::bytea AS pair, -1.5::numeric(4, 1) AS price;
          CREATE TABLE u (LIKE t)",
    );
    let schema = r#"{"type":"record","name":"r","namespace":"shop","fields":[
        {"name":"at","type":{"type":"long","logicalType":"timestamp-micros"}},
        {"name":"clock","type":{"type":"int","logicalType":"time-millis"}},
        {"name":"suit","type":{"type":"enum","name":"e","symbols":["a","b"]}},
        {"name":"again","type":["null","e"]},
        {"name":"pair","type":{"type":"fixed","name":"f","size":2}},
        {"name":"price","type":{"type":"fixed","name":"g","size":3,"logicalType":"decimal","precision":4,"scale":1}}]}"#;
    scene.rows(&format!("CREATE TABLE {{h}} STORED AS AVRO TBLPROPERTIES ('avro.schema.literal' = '{schema}')"));
    scene.import("-m 1 --hcatalog-table {h}").succeeds();
    assert_eq!(
        scene.rows("SELECT `at`, clock, suit, again, hex(pair), hex(price) FROM {h}"),
        ["1719835200123456|3723500|b|a|0102|FFFFF1"]
    );
    assert_eq!(scene.exported("--hcatalog-table {h}"), scene.database.rows("TABLE t"));

    for (change, cause) in [
        (r"pair = '\x01'", "does not fit the field's 2 bytes"),
        ("suit = 'c'", "\"c\" is not a symbol"),
        ("at = NULL", "allows no NULL"),
    ] {
        scene.database.execute(&format!("UPDATE t SET {change}"));
        scene.import("-m 1 --hcatalog-table {h}").fails_with(cause);
    }
}
