//! Tables and folders that Hive or another program has filled, and the dates and times in them.

use super::Scene;
use crate::support::{Database, Hive, Invocation, Workspace, jars, pyarrow, tests_path};

const FORMATS: [&str; 3] = ["parquet", "orc", "avro"];
const OLD_TIMES: [&str; 4] = [
    "0001-01-01|0001-01-01 00:00:00",
    "1500-03-01|1500-03-01 20:00:00",
    "1850-06-15|1850-06-15 12:00:00",
    "2999-07-01|2999-07-01 12:00:00",
];

impl Scene {
    /// Empties `u`, has `flags` fill it from a machine in Tokyo, and gives its rows.
    #[track_caller]
    pub(super) fn exported(&self, flags: &str) -> Vec<String> {
        self.database.execute("TRUNCATE u");
        self.ladle("export", &format!("--table u {flags}")).env("TZ", "Asia/Tokyo").run().succeeds();
        self.database.rows("SELECT * FROM u ORDER BY 1")
    }

    fn folder(&self, suffix: &str) -> String {
        format!("{}/{}{suffix}", self.hive.warehouse().display(), self.name)
    }
}

fn old_values() -> String {
    OLD_TIMES.map(|row| format!("('{}')", row.replace('|', "', '"))).join(", ")
}

#[test]
#[ignore = "run by `make test-stores`"]
fn a_folder_and_its_table_give_the_times_that_hive_wrote() {
    let scene = Scene::new("CREATE TABLE u(d date, s timestamp)");
    let switches = [
        "hive.parquet.timestamp.write.legacy.conversion.enabled",
        "hive.avro.timestamp.write.legacy.conversion.enabled",
    ];
    for (number, is_legacy) in [false, true].into_iter().enumerate() {
        let set = |is_on: bool| switches.map(|switch| format!("SET {switch}={is_on}")).join(";; ");
        for format in FORMATS {
            let suffix = format!("_{format}{number}");
            scene.rows(&format!(
                "CREATE TABLE {{h}}{suffix} (d date, s timestamp) STORED AS {format};; {};;
                 INSERT INTO {{h}}{suffix} VALUES {};; {}",
                set(is_legacy),
                old_values(),
                set(false)
            ));
            let shown = scene.rows(&format!("SELECT cast(d AS string), cast(s AS string) FROM {{h}}{suffix}"));
            // Hive's old way into Avro loses the era of its own first day.
            let kept = usize::from(is_legacy && format == "avro");
            assert_eq!(shown[kept..], OLD_TIMES[kept..], "{suffix}");
            assert_eq!(scene.exported(&format!("--hcatalog-table {{h}}{suffix}")), shown, "{suffix}");
            assert_eq!(scene.exported(&format!("--export-dir {}", scene.folder(&suffix))), shown, "{suffix}");
        }
    }
}

#[test]
#[ignore = "run by `make test-stores`"]
fn hive_shows_the_old_times_that_ladle_wrote_in_any_zone() {
    let scene = Scene::new(&format!(
        "CREATE TABLE t(d date, s timestamp); INSERT INTO t VALUES {}; CREATE TABLE u (LIKE t)",
        old_values()
    ));
    for format in FORMATS {
        for (number, zone) in ["UTC", "Europe/Berlin", "GMT+08:00", "PST"].into_iter().enumerate() {
            let table = format!("{{h}}_{format}{number}");
            let flags = format!("--table t -m 1 --hive-import --hive-table {table} --format {format}");
            scene.ladle("import", &flags).env("TZ", zone).run().succeeds();
            let shown = scene.rows(&format!("SELECT cast(d AS string), cast(s AS string) FROM {table}"));
            assert_eq!(shown, OLD_TIMES, "{format} in {zone}");
            assert_eq!(scene.exported(&format!("--hcatalog-table {table}")), OLD_TIMES, "{format} in {zone}");
        }
    }
    scene.database.execute("UPDATE t SET s = '1582-10-10'");
    scene.import("-m 1 --hcatalog-table {h}_parquet0").fails_with("lacks 5 to 14 October 1582");
}

#[test]
#[ignore = "run by `make test-stores`"]
fn a_file_without_notes_has_its_writers_calendar_or_else_hives() {
    let scene = Scene::new("CREATE TABLE u(d date)");
    scene.rows("CREATE TABLE {h}_parquet (d date) STORED AS PARQUET;; CREATE TABLE {h}_avro (d date) STORED AS AVRO");
    let parquet = scene.folder("_parquet");
    let avro = scene.folder("_avro");
    pyarrow(
        &scene.workspace,
        &format!(
            "import fastavro
pq.write_table(pa.table({{'d': pa.array([-171489], pa.date32())}}), '{parquet}/0')
schema = {{'type': 'record', 'name': 'baseRecord', 'fields': [{{'name': 'd', 'type': {{'type': 'int', 'logicalType': 'date'}}}}]}}
with open('{avro}/0', 'wb') as file:
    fastavro.writer(file, schema, [{{'d': -171489}}])"
        ),
    );
    assert_eq!(scene.exported("--hcatalog-table {h}_parquet"), ["1500-06-25"]);
    assert_eq!(scene.rows("SELECT cast(d AS string) FROM {h}_avro"), ["1500-06-15"]);
    assert_eq!(scene.exported("--hcatalog-table {h}_avro"), ["1500-06-15"]);
    let setting = "-D hive.avro.proleptic.gregorian.default=true";
    assert_eq!(scene.exported(&format!("{setting} --hcatalog-table {{h}}_avro")), ["1500-06-25"]);
}

#[test]
#[ignore = "run by `make test-stores`"]
fn nanoseconds_of_each_format_go_whole_into_text() {
    const TIME: &str = "1969-07-01 12:00:00.123456789";
    let scene = Scene::new("CREATE TABLE u(s text); CREATE TABLE v(s timestamp)");
    for format in ["parquet", "orc", "textfile", "rcfile"] {
        let table = format!("{{h}}_{format}");
        scene.rows(&format!(
            "CREATE TABLE {table} (s timestamp) STORED AS {format};; INSERT INTO {table} VALUES ('{TIME}')"
        ));
        assert_eq!(scene.exported(&format!("--hcatalog-table {table}")), [TIME], "{format}");
        let into_timestamp = scene.ladle("export", &format!("--table v --hcatalog-table {table}")).run();
        into_timestamp.fails_with("--accept time-precision:s");
    }
}

#[test]
#[ignore = "run by `make test-stores`"]
fn a_text_table_is_read_and_written_by_its_timestamp_formats() {
    let scene = Scene::new("CREATE TABLE t AS SELECT timestamp '2025-03-04 01:02:03' AS s; CREATE TABLE u (LIKE t)");
    scene.rows(
        "CREATE TABLE {h} (s timestamp) ROW FORMAT SERDE 'org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe'
         WITH SERDEPROPERTIES ('timestamp.formats' = 'yyyy-dd-MM HH:mm:ss,millis')",
    );
    std::fs::write(scene.folder("/0"), "2024-03-04 12:00:00\n1000000000\n2024-12-31 23:00:00\n").unwrap();
    scene.import("-m 1 --hcatalog-table {h}").succeeds();
    let times = ["1970-01-12 13:46:40", "2024-04-03 12:00:00", "2024-12-31 23:00:00", "2025-03-04 01:02:03"];
    assert_eq!(scene.rows("SELECT cast(s AS string) FROM {h}"), times);
    assert_eq!(scene.exported("--hcatalog-table {h}"), times);
}

#[test]
#[ignore = "run by `make test-stores`"]
fn a_partition_is_chosen_by_its_value_and_must_exist() {
    let scene = Scene::new("CREATE TABLE u(v text, flag bool, n int)");
    scene.rows(
        "CREATE TABLE {h} (v varchar(2), flag boolean) PARTITIONED BY (n int);; ALTER TABLE {h} ADD PARTITION (n = 7)",
    );
    std::fs::write(scene.folder("/n=7/0"), "abc\u{1}1\n").unwrap();
    // The file has more than Hive shows, and none of it is dropped.
    assert_eq!(scene.rows("SELECT * FROM {h}"), ["ab|NULL|7"]);
    let choice = "--hcatalog-partition-keys n --hcatalog-partition-values";
    assert_eq!(scene.exported(&format!("--hcatalog-table {{h}} {choice} 07")), ["abc|t|7"]);
    scene.export(&format!("{choice} 8")).fails_with("it has no partition \"n=8\"");
}

#[test]
#[ignore = "run by `make test-stores`"]
fn a_table_that_another_program_keeps_is_neither_read_nor_written() {
    let scene = Scene::new("CREATE TABLE t AS SELECT 1 AS id; CREATE TABLE u (LIKE t)");
    let server = format!("--hs2-url '{}'", scene.hive.server_url());
    for (suffix, provider, log, cause) in [
        ("_delta", "delta", "", "a table of \"delta\""),
        ("_hudi", "hudi", "", "a table of \"hudi\""),
        ("_stream", "parquet", "_spark_metadata", "a Spark stream"),
        ("_unmarked", "hive", "_delta_log", "a Delta table"),
    ] {
        let table = format!("{{h}}{suffix}");
        scene.import(&format!("-m 1 --hive-import --hive-table {table} --format parquet")).succeeds();
        scene.rows(&format!("ALTER TABLE {table} SET TBLPROPERTIES ('spark.sql.sources.provider' = '{provider}')"));
        std::fs::create_dir_all(format!("{}/{log}", scene.folder(suffix))).unwrap();
        let before = scene.workspace.tree(&scene.folder(suffix));
        scene.ladle("export", &format!("--table u --hcatalog-table {table}")).run().fails_with(cause);
        for flags in ["", "--hive-overwrite", &server] {
            scene.import(&format!("-m 1 --hive-import --hive-table {table} {flags}")).fails_with(cause);
        }
        assert_eq!(scene.workspace.tree(&scene.folder(suffix)), before);
    }
    std::fs::remove_dir(scene.folder("_stream/_spark_metadata")).unwrap();
    assert_eq!(scene.exported("--hcatalog-table {h}_stream"), ["1"]);
}

#[test]
#[ignore = "run by `make test-stores`"]
fn a_text_table_with_a_property_that_ladle_lacks_is_refused() {
    let scene = Scene::new("CREATE TABLE t AS SELECT 'abcd'::bytea AS b; CREATE TABLE u (LIKE t)");
    for (suffix, property, cause) in [
        ("_raw", "'hive.serialization.decode.binary.as.base64' = 'false'", "base64 off"),
        ("_bars", "'textinputformat.record.delimiter' = '|'", "its rows end with \"|\""),
    ] {
        scene.rows(&format!("CREATE TABLE {{h}}{suffix} (b binary) TBLPROPERTIES ({property})"));
        std::fs::write(scene.folder(&format!("{suffix}/0")), "abcd|").unwrap();
        scene.import(&format!("-m 1 --hcatalog-table {{h}}{suffix}")).fails_with(cause);
        scene.ladle("export", &format!("--table u --hcatalog-table {{h}}{suffix}")).run().fails_with(cause);
    }
}

#[test]
#[ignore = "run by `make test-stores`"]
fn only_hive_2_shifts_the_timestamps_of_an_rcfile() {
    for (hive, is_hive_2) in Hive::two_and_three().into_iter().zip([true, false]) {
        let table = "CREATE TABLE t AS SELECT timestamp '2024-07-01 12:00' AS s; CREATE TABLE u (LIKE t)";
        let scene = Scene::on(hive, Database::postgres(), table);
        let flags = "--table t -m 1 --hcatalog-table {h} --create-hcatalog-table --map-column-hive s=timestamp";
        scene.ladle("import", flags).env("TZ", "UTC").run().succeeds();
        if is_hive_2 {
            scene.export("").fails_with("--accept time-zone:s");
        } else {
            scene.export("").succeeds();
        }
    }
}

#[test]
#[ignore = "run by `make test-stores`"]
fn the_folders_of_spark_give_its_times_and_intervals_in_each_format_and_calendar() {
    let database = Database::postgres();
    database.execute("CREATE TABLE u(d date, s timestamp, n timestamp, i interval, y interval)");
    let query = format!(
        "SELECT date(d) d, timestamp(s) s, cast(s AS timestamp_ntz) n, INTERVAL '1 02:03:04' DAY TO SECOND i, \
         INTERVAL '1-2' YEAR TO MONTH y FROM VALUES {} t(d, s)",
        old_values()
    );
    let wanted = OLD_TIMES.map(|row| format!("{row}|{}|1 day 02:03:04|1 year 2 mons", row.split_once('|').unwrap().1));
    for zone in ["Europe/Berlin", "GMT+08:00"] {
        let workspace = Workspace::new();
        let opened = ["java.lang", "java.net", "java.nio", "sun.nio.ch", "sun.util.calendar"];
        let line = format!(
            "{} -cp '{}/*' {} \"{query}\"",
            opened.map(|package| format!("--add-opens=java.base/{package}=ALL-UNNAMED")).join(" "),
            jars("integration/hive/readers/pom.xml", Some("Spark")).display(),
            tests_path("integration/hive/readers/SparkWriter.java").display(),
        );
        let spark = Invocation::new("java", &line, &workspace.path("")).env("SPARK_LOCAL_IP", "127.0.0.1");
        spark.env("TZ", zone).run().succeeds();
        let modes =
            ["avro", "INT96", "TIMESTAMP_MICROS"].map(|kind| [format!("{kind}-LEGACY"), format!("{kind}-CORRECTED")]);
        for folder in modes.as_flattened().iter().map(String::as_str).chain(["orc"]) {
            let export = format!("export {} --table u --export-dir {folder}", database.login());
            workspace.ladle(&export).env("TZ", zone).run().succeeds();
            assert_eq!(database.rows("SELECT * FROM u ORDER BY 1; TRUNCATE u"), wanted, "{folder} in {zone}");
        }
    }
}
