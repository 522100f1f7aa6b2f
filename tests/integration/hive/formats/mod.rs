//! Every format of Hive's, in both directions.

mod lists;
mod orc_index;
mod other_readers;
mod values;

use super::Scene;
use crate::support::{Invocation, Workspace, jars, pyarrow, tests_path, wait_until};

const COLUMNS: &str = "id int, flag boolean, tiny tinyint, small smallint, big bigint, f float, d double, \
    price decimal(9,2), wide decimal(38,10), `odd_name` string, v varchar(5), bytes binary, day date, at timestamp";
const TABLE: &str = r"CREATE TABLE t(id int PRIMARY KEY, flag bool, tiny int2, small int2, big int8, f real, d float8,
      price numeric(9,2), wide numeric(38,10), odd_name text, v text, bytes bytea, day date, at timestamp);
    INSERT INTO t VALUES
      (1, true, -128, -32768, -9223372036854775808, 1.5, -1e-7, -0.01, -1234567890123456789012345678.0123456789,
       E'a\nb\r,\\\001é😀', 'ééééé', '\x00ff0a', '1969-12-31', '1969-12-31 23:59:58.123'),
      (2, false, 127, 300, 9000000000, 0, 1e300, 9999999.99, 0, '', 'x', '\x01', '9999-12-31', '2040-07-01 01:02:03'),
      (3, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
      (4, true, 0, 0, -113, 0, 0, 0, 1, 'null', 'y', '\x02', '1500-01-02', '2024-11-03 01:30:00.5');
    CREATE TABLE u (LIKE t)";
const SELECT: &str =
    "SELECT id, flag, tiny, small, big, f, d, price, wide, hex(odd_name), v, hex(bytes), day, at FROM {h}";
const ROWS: [&str; 4] = [
    "1|true|-128|-32768|-9223372036854775808|1.5|-1.0E-7|-0.01|-1234567890123456789012345678.0123456789|610A620D2C5C01C3A9F09F9880|ééééé|00FF0A|1969-12-31|1969-12-31 23:59:58.123",
    "2|false|127|300|9000000000|0.0|1.0E300|9999999.99|0E-10||x|01|9999-12-31|2040-07-01 01:02:03.0",
    "3|NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL",
    "4|true|0|0|-113|0.0|0.0|0.00|1.0000000000|6E756C6C|y|02|1500-01-02|2024-11-03 01:30:00.5",
];
const ESCAPED: &str = r"ROW FORMAT SERDE 'org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe' WITH SERDEPROPERTIES
    ('field.delim' = ',', 'escape.delim' = '\\', 'serialization.escape.crlf' = 'true')";

/// A class of `readers` with the jars of a profile.
fn java_reader(workspace: &Workspace, profile: &str, class: &str, zone: &str, arguments: &str) -> Invocation {
    let opened = ["java.lang", "java.net", "java.nio", "sun.nio.ch", "sun.util.calendar"];
    let line = format!(
        "{} -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Duser.timezone={zone} -cp '{}/*' {} {arguments}",
        opened.map(|package| format!("--add-opens=java.base/{package}=ALL-UNNAMED")).join(" "),
        jars("integration/hive/readers/pom.xml", Some(profile)).display(),
        tests_path(&format!("integration/hive/readers/{class}.java")).display(),
    );
    Invocation::new("java", &line, &workspace.path("")).env("SPARK_LOCAL_IP", "127.0.0.1")
}

/// What `SparkQueries` prints, in Hive's time zone.
#[track_caller]
fn spark(workspace: &Workspace, statements: &[String]) -> String {
    workspace.write("statements.sql", statements.join("\n"));
    let mut running = java_reader(workspace, "Spark", "SparkQueries", values::ZONE, "statements.sql progress").spawn();
    // Each statement gets the patience that a whole program has.
    for count in 1..=statements.len() as u64 {
        let has_run = || workspace.path("progress").metadata().is_ok_and(|file| file.len() >= count);
        wait_until("Spark has run a statement", || has_run() || running.has_ended());
    }
    running.wait().succeeds().stdout.clone()
}

/// With a codec for Ladle's files, and whether Hive is to compress its own.
fn assert_both_directions(stanza: &str, codec: &str) {
    let scene = Scene::new(TABLE);
    scene.rows(&format!("CREATE TABLE {{h}} ({COLUMNS}) {stanza}"));
    scene.import(&format!("--hcatalog-table {{h}} --strict {codec}")).succeeds();
    assert_eq!(scene.rows(SELECT), ROWS, "{stanza} {codec}");

    // Hive writes the same rows anew.
    let compress = |on: bool| format!("SET hive.exec.compress.output={on}");
    scene.rows(&format!(
        "{};; INSERT OVERWRITE TABLE {{h}} SELECT * FROM {{h}};; {}",
        compress(!codec.is_empty()),
        compress(false)
    ));
    assert!(scene.files().iter().all(|name| name.starts_with('.') || name.starts_with("0000")), "{:?}", scene.files());
    scene.export("--strict").succeeds().says("Exported 4 records.");
    let rows = |table| scene.database.rows(&format!("SELECT * FROM {table} ORDER BY 1"));
    assert_eq!(rows("u"), rows("t"), "{stanza} {codec}");
}

#[test]
#[ignore = "run by `make test-stores`"]
fn each_format_is_written_for_hive_and_read_as_hive_writes_it() {
    for codec in ["", "-z"] {
        for stanza in [
            &format!("{ESCAPED} STORED AS TEXTFILE"),
            &format!("{ESCAPED} STORED AS SEQUENCEFILE"),
            "STORED AS RCFILE",
            "ROW FORMAT SERDE 'org.apache.hadoop.hive.serde2.columnar.ColumnarSerDe' STORED AS RCFILE",
            "STORED AS AVRO",
            "STORED AS PARQUET",
            "STORED AS ORC",
        ] {
            assert_both_directions(stanza, codec);
        }
    }
}

#[test]
fn a_new_table_has_the_databases_types_and_its_times_hold_in_any_zone() {
    for format in ["parquet", "orc", "avro"] {
        let scene = Scene::new(
            "CREATE TABLE t AS SELECT 1::int2 AS a, 1.5::numeric(4,1) AS b, date '2024-02-29' AS c, time '01:02:03.5' AS e,
               timestamp '1950-06-01 12:00:00.001' AS f, timestamptz '2024-07-01 00:00Z' AS g, 1e40::numeric AS h",
        );
        let flags = format!("--table t --hive-import --hive-table {{h}} --format {format} --strict");
        scene.ladle("import", &flags).env("TZ", "Asia/Tokyo").run().succeeds();
        assert_eq!(
            scene.columns()[1..],
            ["b|decimal(4,1)", "c|date", "e|string", "f|timestamp", "g|timestamp", "h|string"]
        );
        assert_eq!(
            scene.rows("SELECT a, b, c, e, f, g FROM {h}"),
            ["1|1.5|2024-02-29|01:02:03.5|1950-06-01 12:00:00.001|2024-07-01 09:00:00.0"]
        );
    }
}

#[test]
fn sqoops_decimal_settings_give_a_table_decimals() {
    let scene = Scene::new(
        r#"CREATE TABLE t AS SELECT 1.5::numeric(6,2) AS "Unit Price", 2.25::numeric AS free, date '1970-01-02' AS born"#,
    );
    for format in ["parquet", "avro"] {
        let import = |scale: u8| {
            let line = format!(
                "import -D sqoop.{format}.logical_types.decimal.enable=true -D sqoop.avro.decimal_padding.enable=true \
                 -D sqoop.avro.logical_types.decimal.default.precision=38 \
                 -D sqoop.avro.logical_types.decimal.default.scale={scale} \
                 {} --table t -m 1 --hive-import --hive-table {} --as-{}file",
                scene.database.login(),
                scene.name,
                format.replace("avro", "avrodata")
            );
            scene.workspace.ladle(&line).env("HIVE_CONF_DIR", scene.hive.conf_dir()).run()
        };
        import(1).fails_with("--accept rounding:free");
        import(3).succeeds().never_says("no effect");
        assert_eq!(scene.columns(), ["born|bigint", "free|decimal(38,3)", "unitprice|decimal(6,2)"]);
        assert_eq!(scene.rows("SELECT * FROM {h};; DROP TABLE {h}"), ["1.50|2.250|86400000"]);
    }
}

#[test]
fn a_tables_files_have_what_impala_3_and_hadoops_lz4_need() {
    let scene = Scene::new(
        "CREATE TABLE t AS SELECT (n % 256 - 128)::int2 AS tiny, repeat(md5(n::text), 40) AS note
           FROM generate_series(1, 900) n",
    );
    let query = "SELECT tiny, md5(note) FROM";
    let mut wanted = scene.database.rows(&format!("{query} t"));
    wanted.sort();
    for format in ["orc", "parquet"] {
        scene.rows(&format!("CREATE TABLE {{h}}_{format} (tiny tinyint, note string) STORED AS {format}"));
        scene.import(&format!("-m 1 --hcatalog-table {{h}}_{format} --compression-codec lz4")).succeeds();
        assert_eq!(scene.rows(&format!("{query} {{h}}_{format}")), wanted, "{format}");
    }
    let found = pyarrow(
        &scene.workspace,
        &format!(
            "import glob, pyarrow.orc
orc, parquet = (glob.glob(f'{}/{}_{{kind}}/*.{{kind}}')[0] for kind in ['orc', 'parquet'])
print(pyarrow.orc.ORCFile(orc).schema.field('tiny').type)
print(*sorted(pq.read_metadata(parquet).row_group(0).column(0).encodings))",
            scene.hive.warehouse().display(),
            scene.name
        ),
    );
    assert_eq!(found, "int8\nPLAIN_DICTIONARY RLE\n");
}

#[test]
#[ignore = "run by `make test-stores`"]
fn hive_3_and_spark_read_the_times_that_hive_4_reads() {
    let scene = Scene::new(
        "CREATE TABLE t AS SELECT timestamp '1950-06-01 12:00:00.001' AS a, timestamptz '2024-07-01 00:00:00.5Z' AS b",
    );
    let (formats, row) = (["parquet", "orc", "avro"], "1950-06-01 12:00:00.001|2024-06-30 18:00:00.5");
    let folders = formats.map(|format| {
        scene.import(&format!("--hive-import --hive-table {{h}}_{format} --format {format} --strict")).succeeds();
        assert_eq!(scene.rows(&format!("SELECT * FROM {{h}}_{format}")), [row]);
        format!("{format} {}/{}_{format}", scene.hive.warehouse().display(), scene.name)
    });
    // Hive follows the zone that a file names. Spark shows an instant in its own.
    for (reader, zone) in [("Hive3", "America/Denver"), ("Hive3", "Asia/Tokyo"), ("Spark", "America/Denver")] {
        let read = java_reader(&scene.workspace, reader, reader, zone, &folders.join(" ")).run();
        let lines: Vec<_> = read.succeeds().stdout.lines().collect();
        assert_eq!(lines, formats.map(|format| format!("{format}|{row}")), "{reader} in {zone}");
    }
}

#[test]
#[ignore = "run by `make test-stores`"]
fn what_a_table_would_change_is_refused_or_counted() {
    for (column, literal, stanza, cause, loss) in [
        ("tinyint", "128", "STORED AS ORC", "does not fit Hive's tinyint", None),
        ("varchar(2)", "'abc'", "STORED AS PARQUET", "does not fit Hive's varchar(2)", None),
        ("date", "date 'infinity'", "STORED AS RCFILE", "does not fit Hive's date", None),
        ("decimal(3,1)", "100.5", "STORED AS ORC", "decimal(3,1)", None),
        ("array<int>", "1", "STORED AS ORC", "cannot carry", None),
        ("string", r"E'a\nb'", "STORED AS TEXTFILE", "Hive will split the value", Some("delimiter")),
        ("string", r"'\N'", "STORED AS SEQUENCEFILE", "as NULL", Some("null")),
        ("binary", "''::bytea", "STORED AS RCFILE", "as NULL", Some("null")),
        (
            "timestamp",
            "timestamp '2020-01-01 00:00:00.000001'",
            "STORED AS AVRO",
            "milliseconds",
            Some("time-precision"),
        ),
        (
            "timestamp",
            "timestamp '1969-12-31 23:59:59.5'",
            "STORED AS ORC",
            "last second of 1969",
            Some("time-precision"),
        ),
        ("timestamp", "timestamp '2024-03-10 02:30'", "STORED AS PARQUET", "skips", Some("time-zone")),
    ] {
        let scene = Scene::new(&format!("CREATE TABLE t AS SELECT {literal} AS c"));
        scene.rows(&format!("CREATE TABLE {{h}} (c {column}) {stanza}"));
        scene.import("--hcatalog-table {h}").fails_with(cause);
        assert_eq!(scene.files(), [""; 0]);
        if let Some(kind) = loss {
            scene.import(&format!("--hcatalog-table {{h}} --accept {kind}:c")).succeeds().says(cause);
        }
        assert_eq!(scene.rows("SELECT * FROM {h}").is_empty(), loss.is_none());
    }
}

#[test]
#[ignore = "run by `make test-stores`"]
fn columns_go_by_name_and_those_that_a_side_lacks_are_told() {
    let scene = Scene::new(
        r#"CREATE TABLE t AS SELECT 'x' AS "userName", 1 AS id; CREATE TABLE u(id int, username text, late int)"#,
    );
    let schema = r#"{"type":"record","name":"r","fields":[{"name":"ID","type":"int"},{"name":"userName","type":["null","string"],"default":null},
        {"name":"tags","type":["null",{"type":"array","items":"int"}],"default":null}]}"#;
    scene.rows(&format!("CREATE TABLE {{h}} STORED AS AVRO TBLPROPERTIES ('avro.schema.literal' = '{schema}')"));
    scene.import("--hcatalog-table {h}").succeeds().says("no column \"tags\", so it is NULL");
    assert_eq!(scene.rows("SELECT * FROM {h}"), ["1|x|NULL"]);
    scene.export("").fails_with("--accept dropped-column:tags");
    scene.export("--accept dropped-column:tags").succeeds().says("no column \"late\"");
    assert_eq!(scene.database.rows("TABLE u"), ["1|x|NULL"]);
    scene.database.execute("ALTER TABLE t ADD more int");
    scene.import("--hcatalog-table {h}").fails_with("--accept dropped-column:more");
}
