use super::{CSV, PARQUET, SQOOP_TEXT, Sample, assert_parquet, assert_round_trip, create};
use crate::support::{Database, Workspace, pyarrow};

pub const OWN_TYPES: &str = "CREATE TYPE mood AS ENUM ('ok', 'so, so'); CREATE TYPE pair AS (n int, s text);
                         CREATE DOMAIN price AS numeric(6,2) CHECK (VALUE > 0);";

/// Types that Arrow has too.
pub const NATIVE: &[Sample] = &[
    ("bool", &["true", "false"]),
    ("int2", &["-32768", "32767"]),
    ("int4", &["-2147483648", "2147483647"]),
    ("int8", &["-9223372036854775808", "9223372036854775807"]),
    ("oid", &["0", "4294967295"]),
    ("float4", &["'-0'", "'NaN'", "'-Infinity'", "3.4028235e38", "1e-45", "0.1"]),
    ("float8", &["'-0'", "'NaN'", "'Infinity'", "1.7976931348623157e308", "5e-324", "0.1"]),
    ("numeric", &["0", "1.50", "-1e-45", "1e60", "'NaN'"]),
    ("numeric /* infinite */", &["'-Infinity'"]),
    ("numeric(4,4)", &["-0.9999", "0.0001", "0"]),
    ("numeric(18,0)", &["-999999999999999999", "10000"]),
    ("numeric(38,10)", &["-9999999999999999999999999999.9999999999", "0.0000000001"]),
    ("numeric(60,30)", &["123456789012345678901234567890.123456789012345678901234567890"]),
    ("price", &["9999.99"]),
    ("money", &["'-92233720368.07'", "'0.01'"]),
    ("bytea", &[r"'\x00ff0a0d225c2c'"]),
    ("date", &["'0001-01-01'", "'9999-12-31'", "'1582-10-10'", "'1969-12-31'"]),
    ("time", &["'00:00'", "'23:59:59'"]),
    ("timestamp", &["'0001-01-01'", "'9999-12-31 23:59:59.999999'", "'1969-12-31 23:59:59.5'", "'2024-03-10 02:30'"]),
    ("timestamptz", &["'2020-06-01 12:00:00.000001+02'", "'1969-12-31 23:59:59.5+00'", "'2400-01-01 00:00+00'"]),
];

/// Types that travel as PostgreSQL's own text.
pub const TEXTUAL: &[Sample] = &[
    ("text", &["''", "' añ€🚀 '", r#"E'a,"b"\\\n\r\t.'"#, r"'\N'", r"'\.'", "'NULL'"]),
    ("varchar(3)", &["'€€€'"]),
    ("char(4)", &["'a'", "''"]),
    ("\"char\"", &["'x'"]),
    ("name", &["'a name'"]),
    ("bit(5)", &["'10101'"]),
    ("varbit", &["'1'", "'000000001'"]),
    ("uuid", &["'00000000-0000-4000-8000-0000000000ff'"]),
    ("json", &[r#"'{"a": 1.10,  "a": [null]}'"#]),
    ("jsonb", &[r#"'{"n": 12345678901234567890.10}'"#, "'\"\"'"]),
    ("jsonpath", &["'$.a[*] ? (@ > 2)'"]),
    ("xml", &["'<a b=\"c\">é</a>'"]),
    ("interval", &["'1 year -2 days 03:04:05.000006'", "'-178000000 years'", "'-1 day -1 hour'"]),
    ("inet", &["'10.0.0.1'", "'10.0.0.1/8'", "'::1'"]),
    ("cidr", &["'10.0.0.0/8'"]),
    ("macaddr", &["'08:00:2b:01:02:03'"]),
    ("macaddr8", &["'08:00:2b:01:02:03:04:05'"]),
    ("point", &["'(0.1,1e-300)'", "'(0.30000000000000004,1)'"]),
    ("line", &["'{1,2,3}'"]),
    ("lseg", &["'[(0,0),(1,1)]'"]),
    ("box", &["'(1,1),(0,0)'"]),
    ("path", &["'[(0,0),(1,1)]'"]),
    ("polygon", &["'((0,0),(1,1),(1,0))'"]),
    ("circle", &["'<(0,0),1>'"]),
    ("tsvector", &["'a:1 fat:2B'"]),
    ("tsquery", &["'fat & !rat'"]),
    ("int4range", &["'[1,5)'", "'empty'"]),
    ("int8range", &["'(,5)'"]),
    ("numrange", &["'[1.10,2]'"]),
    ("daterange", &["'[2020-01-02,infinity)'"]),
    ("tsrange", &["'[2020-01-02 03:04,)'"]),
    ("tstzrange", &["'[2020-01-02 03:04+02,)'"]),
    ("int4multirange", &["'{[1,2),[5,9)}'"]),
    ("int8multirange", &["'{}'"]),
    ("nummultirange", &["'{[1.5,2]}'"]),
    ("datemultirange", &["'{[2020-01-02,)}'"]),
    ("tsmultirange", &["'{[2020-01-02,)}'"]),
    ("tstzmultirange", &["'{[2020-01-02 00:00+00,)}'"]),
    ("pg_lsn", &["'16/B374D848'"]),
    ("pg_snapshot", &["'10:20:10,14'"]),
    ("txid_snapshot", &["'10:20:'"]),
    ("tid", &["'(1,2)'"]),
    ("xid", &["'7'"]),
    ("xid8", &["'18446744073709551615'"]),
    ("cid", &["'7'"]),
    ("aclitem", &["'ladle=r/ladle'"]),
    ("refcursor", &["'cursor'"]),
    ("regclass", &["'pg_class'"]),
    ("regcollation", &["'\"C\"'"]),
    ("regconfig", &["'english'"]),
    ("regdictionary", &["'simple'"]),
    ("regnamespace", &["'public'"]),
    ("regoper", &["'||/'"]),
    ("regoperator", &["'+(int4,int4)'"]),
    ("regproc", &["'now'"]),
    ("regprocedure", &["'abs(int4)'"]),
    ("regrole", &["'ladle'"]),
    ("regtype", &["'int4'"]),
    ("int2vector", &["'1 2'"]),
    ("oidvector", &["'1 2'"]),
    ("mood", &["'so, so'"]),
    ("pair", &["'(1,\"a b\")'", "'(,)'"]),
];

/// Text or lists, depending on the format. The last has values that no list holds.
pub const ARRAYS: &[Sample] = &[
    ("text[]", &[r#"'{"a,b","\"",NULL,"NULL"}'"#]),
    ("bytea[]", &[r#"'{"\\x00ff"}'"#]),
    ("int[]", &["'{}'", "'{{1,2},{3,NULL}}'", "'[0:1]={1,2}'"]),
];

/// Values that Sqoop's types cannot hold.
pub const BEYOND_SQOOP: &[Sample] = &[
    ("text", &["'null'"]),
    ("bytea", &["''"]),
    ("bit(1)", &["'1'", "'0'"]),
    ("money", &["'92233720368547758.07'"]),
    ("date", &["'0044-03-15 BC'", "'12345-01-01'"]),
    ("time", &["'23:59:59.999999'"]),
    ("timetz", &["'03:04:05.678+05:30'"]),
    ("timestamp", &["'0044-03-15 12:00 BC'", "'200000-01-01'"]),
    ("timestamptz", &["'2020-11-01 07:30+00'", "'2020-11-01 08:30+00'", "'0001-01-01 00:00+00'"]),
];

/// Values that Parquet cannot hold.
pub const BEYOND_PARQUET: &[Sample] = &[
    ("numeric(6,1)", &["'NaN'"]),
    ("date", &["'infinity'", "'-infinity'"]),
    ("time", &["'24:00'"]),
    ("timestamp", &["'infinity'", "'-infinity'"]),
    ("timestamptz", &["'infinity'", "'-infinity'"]),
];

fn database() -> Database {
    let database = Database::postgres();
    database.execute(OWN_TYPES);
    database
}

fn shown(column: &str, _: &str) -> String {
    format!("to_json({column}::text)")
}

#[test]
fn the_samples_cover_the_servers_catalogue() {
    let database = database();
    create(&database, &[NATIVE, TEXTUAL, BEYOND_SQOOP].concat());
    // The types that are left out accept no input.
    let missing = database.rows(
        "SELECT typname FROM pg_type WHERE typnamespace = 'pg_catalog'::regnamespace AND typtype IN ('b', 'r', 'm')
         AND typname !~ '^_|^pg_(brin|node|ndistinct|dependencies|mcv)|^(gtsvector|abstime|reltime|tinterval|smgr)'
         AND oid NOT IN (SELECT atttypid FROM pg_attribute WHERE attrelid = 't'::regclass)",
    );
    assert_eq!(missing, [""; 0]);
}

#[test]
fn through_parquet() {
    assert_round_trip(&database(), &[NATIVE, TEXTUAL, &ARRAYS[..2], BEYOND_SQOOP].concat(), PARQUET, shown);
}

#[test]
fn through_csv() {
    assert_round_trip(&database(), &[NATIVE, TEXTUAL, ARRAYS, BEYOND_SQOOP, BEYOND_PARQUET].concat(), CSV, shown);
}

#[test]
fn through_sqoops_text() {
    assert_round_trip(&database(), &[NATIVE, TEXTUAL, ARRAYS].concat(), SQOOP_TEXT, shown);
}

#[test]
fn the_servers_own_settings_change_nothing() {
    let database = database();
    for setting in
        ["DateStyle = 'SQL, DMY'", "IntervalStyle = sql_standard", "TimeZone = 'Asia/Tokyo'", "bytea_output = escape"]
    {
        database.execute(&format!("ALTER DATABASE {} SET {setting}", database.name()));
    }
    assert_round_trip(&database, &[NATIVE, TEXTUAL, ARRAYS].concat(), CSV, shown);
}

#[test]
fn other_readers_find_the_databases_own_text() {
    let (database, workspace) = (database(), Workspace::new());
    let samples = database.with_known_types(TEXTUAL, |(kind, _)| kind);
    create(&database, &samples);
    let cells = (0..samples.len()).map(|index| format!("format('%s', c{index})")).collect::<Vec<_>>().join(", ");
    workspace.write("wanted", database.rows(&format!("SELECT to_json(ARRAY[{cells}]) FROM t ORDER BY id")).join("\n"));
    workspace.import(&database, "--table t -m 1 --format parquet --target-dir parquet").succeeds();
    workspace.import(&database, "--table t -m 1 --format csv --target-dir csv").succeeds();
    let script = "import csv, glob, json
wanted = [cell for line in open('wanted') for cell in json.loads(line)]
in_parquet = [list(row.values()) for row in pq.read_table('parquet').to_pylist()]
in_csv = list(csv.reader(open(glob.glob('csv/part*')[0], newline=''), strict=True))[1:]
for rows in in_parquet, in_csv:
    found = [cell or '' for row in rows for cell in row[1:]]
    print([pair for pair in zip(wanted, found, strict=True) if pair[0] != pair[1]])";
    assert_eq!(pyarrow(&workspace, script), "[]\n[]\n");
}

#[test]
fn parquet_has_the_databases_types() {
    let cases = [
        ("bool", "true", "bool = True"),
        ("int2", "-2", "int16 = -2"),
        ("oid", "4294967295", "int64 = 4294967295"),
        ("float4", "1.5", "float = 1.5"),
        ("numeric(38,10)", "-1.5", "decimal128(38, 10) = -1.5000000000"),
        ("price", "1.5", "decimal128(6, 2) = 1.50"),
        ("numeric", "1.50", "decimal128(38, 10) = 1.5000000000"),
        ("bytea", "'a'", "binary = b'a'"),
        ("date", "'1582-10-10'", "date32[day] = 1582-10-10"),
        ("time", "'03:04:05.000006'", "time64[us] = 03:04:05.000006"),
        ("timestamp", "'2024-03-10 02:30'", "timestamp[us] = 2024-03-10 02:30:00"),
        ("timestamptz", "'2020-06-01 12:00+02'", "timestamp[us, tz=UTC] = 2020-06-01 10:00:00+00:00"),
    ];
    assert_parquet(&database(), &cases);
}

#[test]
fn nan_in_a_decimal_of_any_scale_stays_nan() {
    let (database, workspace) = (Database::postgres(), Workspace::new());
    database.execute("CREATE TABLE t(a numeric(5,0), b numeric(5,2), c numeric(20,9))");
    workspace.write("in/part", "NaN,NaN,NaN\n");
    workspace.export(&database, "--table t --export-dir in").succeeds();
    assert_eq!(database.rows("SELECT * FROM t"), ["NaN|NaN|NaN"]);
}
