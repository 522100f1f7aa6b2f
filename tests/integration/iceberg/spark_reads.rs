//! Spark, PyIceberg and DuckDB read what Ladle has written: every type, and every transform.

use super::{ITEMS, Lake, MERGE_ON_READ};
use crate::copies::url;
use crate::support::{Database, IcebergReaders};

/// A type, a value of it, and how the readers show that.
type Case = (&'static str, &'static str, &'static str);

const OF_POSTGRESQL: &[Case] = &[
    ("boolean", "true", "true"),
    ("smallint", "-32768", "-32768"),
    ("int", "2147483647", "2147483647"),
    ("bigint", "-9223372036854775807", "-9223372036854775807"),
    ("real", "1.5", "1.5"),
    ("float8", "'NaN'", "nan"),
    ("float8", "'-Infinity'", "-inf"),
    ("numeric(1,0)", "-9", "-9"),
    ("numeric(9,2)", "-1234567.89", "-1234567.89"),
    ("numeric(18,4)", "99999999999999.9999", "99999999999999.9999"),
    ("numeric(38,10)", "-9999999999999999999999999999.9999999999", "-9999999999999999999999999999.9999999999"),
    ("numeric", "1.25", "1.2500000000"),
    ("numeric(50,0)", "1e45", "1000000000000000000000000000000000000000000000"),
    ("text", r"E'é😀\n'", r"é😀\n"),
    ("text", "''", ""),
    ("char(3)", "'a'", "a  "),
    ("bytea", r"'\x00ff'", "0x00ff"),
    ("date", "'0001-01-01'", "0001-01-01"),
    ("date", "'1582-10-10'", "1582-10-10"),
    ("time", "'24:00:00'", "24:00:00"),
    ("timestamp", "'9999-12-31 23:59:59.999999'", "9999-12-31 23:59:59.999999"),
    ("timestamp", "'1500-03-01 01:02:03'", "1500-03-01 01:02:03"),
    ("timestamptz", "'1969-12-31 23:59:59.5+02'", "1969-12-31 21:59:59.500000"),
    ("interval", "'1 day'", "1 day"),
    ("uuid", "'f79c3e09-677c-4bbd-a479-3f349cb785e7'", "f79c3e09-677c-4bbd-a479-3f349cb785e7"),
    ("jsonb", r#"'{"a": [1]}'"#, r#"{"a": [1]}"#),
    ("int[]", "'{1,NULL}'", "[1,NULL]"),
    ("int[][]", "'{{1,2},{3,4}}'", "[[1,2],[3,4]]"),
    ("text[]", "'{}'", "[]"),
    ("numeric(5,2)[]", "'{1.5}'", "[1.50]"),
    ("timestamptz[]", "'{2024-01-01 00:00Z}'", "[2024-01-01 00:00:00]"),
];

const OF_MARIADB: &[Case] = &[
    ("bigint unsigned", "18446744073709551615", "18446744073709551615"),
    ("int unsigned", "4294967295", "4294967295"),
    ("bit(1)", "1", "true"),
    ("time(6)", "'-838:59:59'", "-838:59:59"),
    ("datetime(3)", "'1000-01-01 00:00:00.001'", "1000-01-01 00:00:00.001000"),
    ("enum('a', 'b')", "'b'", "b"),
    ("varbinary(4)", "x'01'", "0x01"),
];

#[test]
fn each_type_has_the_sources_value_also_after_a_merge_has_copied_it() {
    for (database, cases) in [(Database::postgres(), OF_POSTGRESQL), (Database::mariadb(), OF_MARIADB)] {
        let list = |part: &dyn Fn(usize, &Case) -> String, between| {
            cases.iter().enumerate().map(|(index, case)| part(index, case)).collect::<Vec<_>>().join(between)
        };
        let columns = list(&|index, case| format!("c{index} {}", case.0), ", ");
        let values = list(&|_, case| case.1.to_owned(), ", ");
        let lake = Lake::on(
            database,
            &format!(
                "CREATE TABLE t(id int PRIMARY KEY, {columns});
                 INSERT INTO t VALUES (1, {values}); INSERT INTO t(id) VALUES (2), (3)"
            ),
        );
        let merge = "tables: {t: {mode: merge, watermark: id, incremental: append}}";
        let mut wanted = vec![format!("1|{}", list(&|_, case| case.2.to_owned(), "|"))];
        wanted.extend([2, 3].map(|id| format!("{id}{}", "|NULL".repeat(cases.len()))));
        for change in ["SELECT 1", "DELETE FROM t WHERE id = 2"] {
            lake.database.execute(change);
            lake.run("", merge).succeeds().never_says("Reading all rows");
            assert_eq!(lake.rows("t"), wanted);
            assert_eq!(lake.spark().rows("SELECT * FROM {c}.t"), wanted);
            lake.ladle("verify job.yaml").run().succeeds();
            wanted.remove(1);
        }
    }
}

#[test]
fn a_filter_skips_files_by_each_transform_and_by_bounds_and_misses_no_row() {
    let lake = Lake::new(
        r#"CREATE TABLE t(id bigint PRIMARY KEY, n int, total numeric(12,2), "Coupon Code" text, day date, at timestamptz,
                          flag boolean, bytes bytea, later timestamptz);
           INSERT INTO t SELECT n, n - 20, (n - 20) * 1.25, 'é' || n, DATE '1969-12-15' + (n - 20) * 17,
                                TIMESTAMPTZ '1969-12-30 23:59:59.5Z' + (n - 20) * INTERVAL '9 hours', n % 2 = 0, int4send(n * 70000)
                         FROM generate_series(1, 40) n;
           UPDATE t SET later = at + INTERVAL '55 years';
           INSERT INTO t(id) VALUES (41)"#,
    );
    let at = r#""at" = '1969-12-30T23:59:59.5+00:00'"#;
    let cases = [
        ("n", "n = 0"),
        ("flag", "flag = true and id = 20"),
        ("total", "total = 0.00"),
        ("day", "day = '1969-12-15'"),
        ("at", at),
        ("Coupon Code", r#""Coupon Code" = 'é20'"#),
        ("year(day)", "day = '1969-12-15'"),
        ("months(day)", "day = '1969-12-15'"),
        // Before 1970, DuckDB's filter looks at the wrong day, in Spark's tables too.
        ("day(at)", "id = 20"),
        ("day(later)", "later = '2024-12-30T23:59:59.5+00:00'"),
        ("hour(at)", at),
        ("bucket(8, id)", "id = 20"),
        ("bucket(8, total)", "total = 0.00"),
        ("bucket(Coupon Code, 8)", r#""Coupon Code" = 'é20'"#),
        ("bucket(8, at)", at),
        ("truncate(10, n)", "n = 0"),
        ("truncate(500, total)", "total = 0.00"),
        ("truncate(2, Coupon Code)", r#""Coupon Code" = 'é20'"#),
        ("truncate(2, bytes)", "id = 20"),
    ];
    let table =
        |(index, (key, _)): (usize, &(&str, &str))| format!("\n  p{index}: {{from: t, partition_by: ['{key}']}}");
    lake.run("", &format!("tables:{}", cases.iter().enumerate().map(table).collect::<String>())).succeeds();
    let spark = lake.spark();
    for (index, (key, condition)) in cases.iter().enumerate() {
        let location = lake.location(&format!("p{index}"));
        let all = IcebergReaders::rows(&location, "true");
        let wanted = Vec::from_iter(all.iter().filter(|row| row.starts_with("20|")).cloned());
        assert_eq!((all.len(), wanted.len()), (41, 1), "{key}");
        assert_eq!(IcebergReaders::rows(&location, condition), wanted, "{key}");
        assert!(
            IcebergReaders::files(&location, condition).len() == 1 && lake.data_files(&format!("p{index}")).len() > 2,
            "{key}"
        );
        assert_eq!(
            spark.rows(&format!("SELECT * FROM {{c}}.p{index} WHERE {}", condition.replace('"', "`"))),
            wanted,
            "{key}"
        );
        // Spark gives each row the partition that Ladle has given it.
        let partitions = format!("SELECT partition, record_count FROM {{c}}.p{index}.partitions");
        let before = spark.rows(&partitions);
        spark.rows(&format!("UPDATE {{c}}.p{index} SET id = id WHERE id > 0"));
        assert_eq!(spark.rows(&partitions), before, "{key}");
        // And Ladle keeps it when it writes Spark's manifest again.
        lake.run("", &format!("tables: {{p{index}: {{from: t, mode: upsert, where: id = 20}}}}")).succeeds();
        assert_eq!(spark.rows(&partitions), before, "{key}");
        assert_eq!(IcebergReaders::rows(&location, "true"), all, "{key}");
    }
}

#[test]
fn bounds_hold_for_nan_and_for_long_text() {
    let lake = Lake::new(
        "CREATE TABLE t(id int, x float8, name text);
         INSERT INTO t VALUES (1, 1, repeat('z', 40)), (2, 'NaN', repeat('a', 40)), (3, '-0', 'm')",
    );
    lake.copy("").succeeds();
    let (location, spark) = (lake.location("t"), lake.spark());
    let last = format!("name = '{}'", "z".repeat(40));
    for (condition, id) in [("x > 5", "2"), (last.as_str(), "1"), ("name < 'b'", "2")] {
        assert_eq!(IcebergReaders::duckdb(&location, condition).iter().map(|row| &row[..1]).collect::<Vec<_>>(), [id]);
        assert_eq!(spark.rows(&format!("SELECT id FROM {{c}}.t WHERE {condition}")), [id]);
    }
    assert_eq!(IcebergReaders::files(&location, "name < 'a' or id > 3 or id is null"), [""; 0]);
}

#[test]
fn spark_goes_on_writing_to_a_merged_table_and_its_maintenance_loses_no_checkpoint() {
    let lake = Lake::new(ITEMS);
    let spark = lake.spark();
    let job = "tables: {t: {mode: merge, watermark: at}, log: {from: t, mode: append, watermark: id}}";
    lake.run(MERGE_ON_READ, job).succeeds();
    lake.database.execute("UPDATE t SET name = 'new', at = now() WHERE id = 1; INSERT INTO t VALUES (101, 'more')");
    lake.run(MERGE_ON_READ, job).succeeds();
    assert_eq!(spark.rows("SELECT id, name FROM {c}.t"), lake.names_in_source());

    spark.rows(
        "MERGE INTO {c}.t USING (SELECT 2 AS id) s ON t.id = s.id WHEN MATCHED THEN UPDATE SET name = 'by Spark';;
         CALL {c}.system.rewrite_data_files(table => '{c}.log', options => map('rewrite-all', 'true'));;
         CALL {c}.system.expire_snapshots('{c}.log', TIMESTAMP '2100-01-01')",
    );
    assert!(lake.names().contains(&"2|by Spark".to_owned()));
    assert_eq!(lake.operations("log"), ["replace"]);
    lake.database.execute("INSERT INTO t VALUES (102, 'last')");
    lake.run(MERGE_ON_READ, job).succeeds().says("Reading all rows");
    lake.equals_its_source();
    assert_eq!(spark.rows("SELECT count(*), count(DISTINCT id) FROM {c}.log"), ["102|102"]);

    // A rollback takes the checkpoint back with the rows.
    let compacted = &lake.metadata("log")["snapshots"][0]["snapshot-id"];
    lake.database.execute("INSERT INTO t VALUES (103, 'undone')");
    lake.run(MERGE_ON_READ, job).succeeds();
    let before_it = &lake.metadata("log")["snapshots"][1]["snapshot-id"];
    assert_ne!(compacted, before_it);
    spark.rows(&format!("CALL {{c}}.system.rollback_to_snapshot('{{c}}.log', {before_it})"));
    lake.run(MERGE_ON_READ, job).succeeds();
    assert_eq!(spark.rows("SELECT count(*), count(DISTINCT id) FROM {c}.log"), ["103|103"]);
}

#[test]
fn an_expiry_keeps_the_files_of_every_tag_and_branch() {
    let lake = Lake::new(ITEMS);
    let (spark, settings) = (lake.spark(), "table_properties: {history.expire.max-snapshot-age-ms: 1}");
    let replace = |name: &str| {
        lake.database.execute(&format!("UPDATE t SET name = '{name}'"));
        lake.run(settings, "mode: replace").succeeds().never_says("WARN");
    };
    replace("tagged");
    spark.rows("ALTER TABLE {c}.t CREATE TAG audit");
    replace("branched");
    spark.rows(
        "ALTER TABLE {c}.t CREATE BRANCH trial;; INSERT INTO {c}.t.branch_trial VALUES (0, 'on the branch', NULL)",
    );
    replace("gone");
    replace("current");
    assert_eq!(lake.operations("t").len(), 3);
    assert_eq!(lake.workspace.tree("lake/t/data").iter().filter(|name| name.ends_with(".parquet")).count(), 4);
    let names = |version: &str| spark.rows(&format!("SELECT DISTINCT name FROM {{c}}.t VERSION AS OF '{version}'"));
    assert_eq!(
        [names("audit"), names("trial"), names("main")].concat(),
        ["tagged", "branched", "on the branch", "current"]
    );

    let back = Database::postgres();
    lake.workspace.write(
        "back.yaml",
        format!("source: {{url: lake, format: iceberg, snapshot: audit}}\ntarget: {{url: '{}'}}", url(&back)),
    );
    lake.ladle("run back.yaml").run().succeeds();
    assert_eq!(back.rows("SELECT DISTINCT name FROM t"), ["tagged"]);
}
