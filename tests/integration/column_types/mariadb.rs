use super::{CSV, PARQUET, SQOOP_TEXT, Sample, assert_parquet, assert_round_trip};
use crate::support::{Database, Workspace};

pub const COMMON: &[Sample] = &[
    ("tinyint", &["-128", "127"]),
    ("tinyint unsigned", &["255"]),
    ("bool", &["0", "1"]),
    ("smallint", &["-32768"]),
    ("smallint unsigned", &["65535"]),
    ("mediumint", &["-8388608"]),
    ("mediumint unsigned", &["16777215"]),
    ("int", &["-2147483648"]),
    ("int(8) unsigned zerofill", &["4294967295", "7"]),
    ("bigint", &["-9223372036854775808"]),
    ("bigint unsigned", &["18446744073709551615"]),
    ("float", &["16777215", "1.0000001", "3.4028234e38", "1e-38"]),
    ("float(7,2)", &["12345.67"]),
    ("double", &["0.30000000000000004", "-1.7976931348623157e308", "5e-324"]),
    ("decimal(4,4)", &["-0.9999"]),
    ("decimal(38,0)", &["99999999999999999999999999999999999999"]),
    ("decimal(65,30)", &["-12345678901234567890123456789012345.123456789012345678901234567890"]),
    ("decimal(6,2) zerofill", &["1.5"]),
    ("bit(1)", &["0", "1"]),
    ("bit(12)", &["b'100000000101'", "0"]),
    ("bit(64)", &["x'ffffffffffffffff'", "48"]),
    ("char(4)", &["'a'", "''"]),
    ("varchar(20)", &["' añ€🚀 '", r#"'a,"b"\\\n\r\t\0\Z.'"#, r"'\\N'", "'NULL'", "''''"]),
    ("varchar(9) CHARSET latin1", &["'€é'"]),
    ("varchar(9) CHARSET utf16", &["'🚀'"]),
    ("varchar(9) COLLATE utf8mb4_bin", &["'é'"]),
    ("tinytext", &["'a'"]),
    ("text", &["'a'"]),
    ("mediumtext", &["repeat('é', 70000)"]),
    ("longtext", &["'a'"]),
    ("json", &[r#"'{"a": 1.10, "b": "\\""}'"#]),
    ("enum('x', 'a,b', '1')", &["'a,b'", "'1'"]),
    ("set('x', 'y')", &["'x,y'", "''"]),
    ("binary(3)", &["x'ff'"]),
    ("varbinary(9)", &["x'00ff0a0d225c2c09'", "x'e05c'"]),
    ("tinyblob", &["x'00'"]),
    ("blob", &["x'80'"]),
    ("mediumblob", &["repeat(x'ff', 70000)"]),
    ("longblob", &["x'5c4e'"]),
    ("year", &["1901", "2155", "0"]),
    ("date", &["'0001-01-01'", "'9999-12-31'", "'1582-10-10'"]),
    ("time", &["'00:00:00'", "'23:59:59'"]),
    ("datetime", &["'1000-01-01'", "'2024-03-10 02:30:00'"]),
    ("datetime(6)", &["'9999-12-31 23:59:59.999999'", "'1969-12-31 23:59:59.5'"]),
    ("timestamp(3) NULL", &["'1970-01-01 00:00:01'", "'2038-01-19 03:14:07.999'"]),
    ("uuid", &["'123e4567-e89b-12d3-a456-426655440000'"]),
    ("inet4", &["'10.0.0.1'"]),
    ("inet6", &["'2001:db8::1'", "'2001:db8::ff00:1'"]),
    ("geometry", &["ST_GeomFromText('POINT(1 2)', 4326)"]),
    ("point", &["POINT(0.1, -2)"]),
    ("linestring", &["ST_GeomFromText('LINESTRING(0 0,1 1)')"]),
    ("polygon", &["ST_GeomFromText('POLYGON((0 0,1 1,1 0,0 0))')"]),
    ("multipoint", &["ST_GeomFromText('MULTIPOINT(0 0,1 1)')"]),
    ("multilinestring", &["ST_GeomFromText('MULTILINESTRING((0 0,1 1))')"]),
    ("multipolygon", &["ST_GeomFromText('MULTIPOLYGON(((0 0,1 1,1 0,0 0)))')"]),
    ("geometrycollection", &["ST_GeomFromText('GEOMETRYCOLLECTION(POINT(1 2))')"]),
];

/// Values that Sqoop's types cannot hold.
pub const BEYOND_SQOOP: &[Sample] = &[
    ("tinyint(1)", &["-3", "7"]),
    ("varchar(9)", &["'null'"]),
    ("blob", &["''"]),
    ("time(6)", &["'-838:59:59'", "'838:59:58.999999'", "'-00:00:00.5'"]),
    ("timestamp NULL", &["'2020-11-01 07:30:00'", "'2020-11-01 08:30:00'"]),
];

fn shown(column: &str, kind: &str) -> String {
    match kind {
        // The server prints a float with six digits.
        "float" => format!("{column} + 0e0"),
        _ => format!("hex(concat({column}))"),
    }
}

/// LOAD DATA and INSERT spell values differently.
fn both_ways_to_load() -> [Database; 2] {
    [Database::mariadb(), Database::mariadb_without_local_infile()]
}

#[test]
fn through_parquet() {
    for database in both_ways_to_load() {
        assert_round_trip(&database, &[COMMON, BEYOND_SQOOP].concat(), PARQUET, shown);
    }
}

#[test]
fn through_csv() {
    for database in both_ways_to_load() {
        assert_round_trip(&database, &[COMMON, BEYOND_SQOOP].concat(), CSV, shown);
    }
}

#[test]
fn through_sqoops_text() {
    for database in both_ways_to_load() {
        assert_round_trip(&database, COMMON, SQOOP_TEXT, shown);
    }
}

fn needs_a_character_set((kind, _): &Sample) -> bool {
    ["CHARSET", "enum", "set", "uuid", "inet"].iter().any(|word| kind.contains(word))
}

/// Such a table is loaded with no character set.
#[test]
fn where_all_text_is_utf8() {
    let samples = COMMON.iter().chain(BEYOND_SQOOP).copied().filter(|sample| !needs_a_character_set(sample));
    let narrow: Sample = ("char(2) CHARSET utf8mb3", &["'é€'"]);
    assert_round_trip(&Database::mariadb(), &samples.chain([narrow]).collect::<Vec<_>>(), PARQUET, shown);
}

#[test]
fn each_type_that_needs_a_character_set_gets_it_when_alone() {
    let known = Database::mariadb().with_known_types(COMMON, |(kind, _)| kind);
    for sample in known.iter().filter(|sample| needs_a_character_set(sample)) {
        assert_round_trip(&Database::mariadb(), &[*sample], PARQUET, shown);
    }
}

#[test]
fn text_that_its_column_cannot_hold_is_refused() {
    let (database, workspace) = (Database::mariadb(), Workspace::new());
    database.execute("CREATE TABLE t(name varchar(2) CHARSET utf8mb3)");
    for (text, cause) in [("ab\n🚀\n", "Incorrect string value"), ("éé\nééé\n", "column name")] {
        workspace.write("files/part", text);
        workspace.export(&database, "--table t --export-dir files").fails_with("line 2").says(cause);
    }
    assert_eq!(database.rows("SELECT count(*) FROM t"), ["0"]);
}

#[test]
fn parquet_has_the_databases_types() {
    let cases = [
        ("tinyint(1)", "7", "int16 = 7"),
        ("int unsigned", "4294967295", "int64 = 4294967295"),
        ("bigint unsigned", "18446744073709551615", "uint64 = 18446744073709551615"),
        ("float", "16777215", "float = 16777215.0"),
        ("decimal(12,4)", "-1.5", "decimal128(12, 4) = -1.5000"),
        ("decimal(12,4) unsigned", "1.5", "decimal128(12, 4) = 1.5000"),
        ("varchar(9) COLLATE utf8mb4_bin", "'é'", "string = é"),
        ("json", "'[1]'", "string = [1]"),
        ("blob", "'a'", "binary = b'a'"),
        ("date", "'1582-10-10'", "date32[day] = 1582-10-10"),
        ("time", "'100:00:00'", "string = 100:00:00"),
        ("datetime(6)", "'2024-03-10 02:30:00.000001'", "timestamp[us] = 2024-03-10 02:30:00.000001"),
        ("timestamp NULL", "'2020-06-01 12:00:00'", "timestamp[us, tz=UTC] = 2020-06-01 12:00:00+00:00"),
    ];
    assert_parquet(&Database::mariadb(), &cases);
}
