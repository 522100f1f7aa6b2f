use super::{CSV, PARQUET, SQOOP_TEXT, Sample, assert_parquet, assert_round_trip};
use crate::support::{Database, Workspace};

pub const SAMPLES: &[Sample] = &[
    ("integer", &["-9223372036854775808", "9223372036854775807"]),
    ("tinyint", &["4294967296"]),
    ("real", &["0.30000000000000004", "-1.7976931348623157e308", "9e999"]),
    ("float", &["16777217.5"]),
    ("double precision", &["1e-300"]),
    ("numeric", &["1", "1.5", "9223372036854775807"]),
    ("decimal(10,2)", &["-0.01", "12345678.9", "3"]),
    ("boolean", &["0", "1"]),
    ("text", &["''", "' añ€🚀 '", r#"'a,"b"\' || char(10, 13, 9) || '.'"#, "'007'"]),
    ("varchar(2)", &["'longer than two'"]),
    ("clob", &["'a'"]),
    ("blob", &["x'00ff0a0d225c2c'"]),
    ("date", &["'0001-01-01'", "'2020-02-29'"]),
    ("time", &["'03:04:05'"]),
    ("datetime", &["'2024-03-10 02:30:00'", "'1969-12-31 23:59:59.123456'"]),
    ("timestamp", &["'2020-01-02 03:04:05'"]),
    ("json", &["'[1.10]'"]),
    ("", &["'no type'"]),
];

fn shown(column: &str, _: &str) -> String {
    format!("replace(quote({column}), char(10), '\\n')")
}

#[test]
fn through_each_format() {
    for flags in [PARQUET, CSV, SQOOP_TEXT] {
        assert_round_trip(&Database::sqlite(), SAMPLES, flags, shown);
    }
}

#[test]
fn parquet_has_the_declared_types() {
    let cases = [
        ("int", "4294967296", "int64 = 4294967296"),
        ("real", "0.1", "double = 0.1"),
        ("decimal(10,2)", "1.5", "decimal128(10, 2) = 1.50"),
        ("boolean", "1", "bool = True"),
        ("varchar(9)", "'é'", "string = é"),
        ("blob", "x'61'", "binary = b'a'"),
        ("date", "'2020-02-29'", "date32[day] = 2020-02-29"),
        ("datetime", "'2024-03-10T02:30:00'", "timestamp[us] = 2024-03-10 02:30:00"),
    ];
    assert_parquet(&Database::sqlite(), &cases);
}

#[test]
fn a_column_whose_values_defy_its_type_gets_one_that_holds_them() {
    let (database, workspace) = (Database::sqlite(), Workspace::new());
    database.execute("CREATE TABLE t(amount integer); INSERT INTO t VALUES (1), ('many');");
    workspace.import(&database, "--table t -m 1 --format parquet").succeeds().says("amount");
    assert_eq!(workspace.dataset("t").schema, ["amount: string"]);
    assert_eq!(workspace.dataset("t").records.len(), 2);
}
