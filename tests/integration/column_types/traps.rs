//! Text that a database would change without a word, beside text that it must take.

use crate::support::{Database, Workspace};

/// A column's type, the values that it keeps, and those that are refused. `a => b` is kept in the spelling `b`.
pub type Trap = (&'static str, &'static [&'static str], &'static [&'static str]);

pub const POSTGRES_TYPES: &str = "CREATE DOMAIN cents AS numeric(40,2); CREATE DOMAIN short AS varchar(3);
    CREATE TYPE entry AS (amount numeric(4,1), day date, note short)";

pub const POSTGRES: &[Trap] = &[
    ("varchar(3)", &["ab ", "€€€"], &["ab    ", "abcd"]),
    ("char(3)", &["a => a", "ab  => ab"], &["a ", "abc "]),
    ("name", &["a name"], &["a name of more than the sixty-three bytes that PostgreSQL would keep"]),
    ("\"char\"", &["x"], &["xy", "é"]),
    ("numeric(40,2)", &["1.20", "1.200 => 1.20"], &["1.239", "1e-3"]),
    ("numeric(5,-2)", &["1200"], &["1250"]),
    ("cents", &["1.25"], &["1.255"]),
    ("money", &["1.23 => $1.23"], &["1.239"]),
    ("real", &["0.1", "0.100000001 => 0.1"], &["16777217", "0.123456789", "1e-50"]),
    ("float8", &["0.10000000000000001 => 0.1"], &["9007199254740993", "0.1234567890123456789"]),
    ("oid", &["4294967295"], &["-1"]),
    ("xid", &["7"], &["seven", "4294967296", "010"]),
    ("timestamp(0)", &["2020-01-02 03:04:05"], &["2020-01-02 23:59:59.7", "now", "epoch"]),
    ("timetz(0)", &["03:04:05+02"], &["03:04:05.5+02", "now", "allballs"]),
    (
        "interval",
        &[
            "1 year -2 days +03:04:05.000006",
            "P1DT2H => 1 day 02:00:00",
            "3 04:05:06 => 3 days 04:05:06",
            "1.5 days => 1 day 12:00:00",
        ],
        &["5", "-1 2:00:00", "00:00:00.0000005", "1.01 years"],
    ),
    ("interval(0)", &["00:00:01"], &["00:00:01.5", "1500 ms"]),
    ("interval day", &["1 mon 2 days"], &["1 day 02:00:00", "36 hours", "1.5 days"]),
    ("interval year", &["2 years"], &["1 year 1 mon"]),
    ("interval day to minute", &["1 day 02:03:00"], &["1 day 02:03:04"]),
    ("numeric(4,1)[]", &["{1.5,NULL}", "[0:0]={2.0}"], &["{1.5,1.25}", "{{1.0},{1.25}}"]),
    ("varchar(3)[]", &[r#"{"a,b",NULL,"\""}"#], &[r#"{"ab    "}"#]),
    ("short[]", &["{abc}"], &[r#"{"abc "}"#]),
    ("real[]", &["{0.1}"], &["{16777217}"]),
    ("date[]", &["{2020-01-02,infinity}"], &["{today}", "{01/02/03}", r#"{"2020-01-02 03:00"}"#]),
    (
        "timestamp(0)[]",
        &[r#"{"2020-01-02 03:04:05"}"#],
        &[r#"{"2020-01-02 03:04:05.5"}"#, r#"{"2020-01-02 03:04+02"}"#],
    ),
    ("daterange", &["[2020-01-02,)", "empty"], &["[yesterday,tomorrow)", "[2020-01-02 12:00,)"]),
    ("tsmultirange", &[r#"{["2020-01-02 00:00:00",)}"#], &["{[now,)}"]),
    ("entry", &["(1.5,2020-01-02,abc)", "(,,)"], &["(1.25,,)", "(,today,)", r#"(,,"abc ")"#]),
    ("entry[]", &[r#"{"(1.5,,)"}"#], &[r#"{"(1.25,,)"}"#]),
    ("point", &["(0.1,2)"], &["(0.1234567890123456789,2)"]),
    ("jsonb", &[r#"{"a": [{"a": 1.10}]}"#], &[r#"{"a": 1, "a": 2}"#, r#"[{"b": {"a": 1, "a": 2}}]"#]),
];

pub const MARIADB: &[Trap] = &[
    ("varchar(3)", &["ab ", "", "€€€"], &["ab    ", "abcd"]),
    ("char(3)", &["a", "ab  => ab"], &["a ", "abc "]),
    ("varchar(3) CHARSET latin1", &["€"], &["ж"]),
    ("decimal(40,2)", &["1.20"], &["1.239"]),
    ("double(10,2)", &["1.25"], &["1.239"]),
    ("float(7,2)", &["12345.67"], &["1.239"]),
    ("float", &["0.5"], &["16777217"]),
    ("year", &["1901", "0 => 0000"], &["69", "5", "1900"]),
    ("time", &["838:59:59"], &["839:00:00", "12:00:00.7", "1200"]),
    ("datetime", &["2020-01-02 03:04:05"], &["2020-01-02 23:59:59.7", "0000-00-00 00:00:00", "now"]),
    (r"enum('b', 'a', 'it''s', 'x\\y', '🚀')", &["a", "it's", r"x\y"], &["A", "a ", "2", "", "á"]),
    ("set('a', 'b')", &["a,b", "b,a => a,b", ""], &["A", "3", "a,a", "a,", "a, b"]),
];

const SQLITE: &[Trap] = &[
    ("text", &["007", "1.10"], &[]),
    ("json", &["[1.10]", "7", "1.5"], &["1.10", "1e2", "007"]),
    ("uuid", &["123e4567-e89b"], &["12345678901234567890123456789012", "1234e5"]),
    ("numeric", &["1.50 => 1.5", "9223372036854775807.0 => 9223372036854775807"], &["0.1234567890123456789"]),
    ("real", &["0.5"], &["9007199254740993"]),
];

/// `export` takes the flags.
#[track_caller]
pub fn assert_traps(database: &Database, traps: &[Trap], export: impl Fn(&Workspace, &str)) {
    let workspace = Workspace::new();
    let traps = database.with_known_types(traps, |(kind, ..)| kind);
    let columns: String = traps.iter().enumerate().map(|(index, (kind, ..))| format!(", c{index} {kind}")).collect();
    database.execute(&format!("CREATE TABLE t(id int{columns})"));
    let mut csv: String = (0..traps.len()).map(|index| format!("c{index},")).chain(["id\n".to_owned()]).collect();
    let mut wanted = Vec::new();
    let mut selects = String::new();
    let values = traps.iter().enumerate().flat_map(|(index, (_, kept, refused))| {
        kept.iter().map(move |value| (index, value, true)).chain(refused.iter().map(move |value| (index, value, false)))
    });
    for (id, (index, value, is_kept)) in values.enumerate() {
        let (sent, shown) = value.split_once(" => ").unwrap_or((value, value));
        csv +=
            &format!("{}\"{}\"{}{id}\n", ",".repeat(index), sent.replace('"', "\"\""), ",".repeat(traps.len() - index));
        wanted.extend(is_kept.then(|| format!("{id}|{shown}")));
        let cast = if database.is_postgres() { "::text" } else { "" };
        selects += &format!("SELECT id, c{index}{cast} FROM t WHERE id = {id};");
    }
    workspace.write("in", csv);
    export(&workspace, "--table t --export-dir in --format csv --reject-dir bad");
    let found = database.rows(&selects);
    let lacking = |these: &[String], those: &[String]| {
        these.iter().filter(|row| !those.contains(row)).cloned().collect::<Vec<_>>()
    };
    assert_eq!((lacking(&found, &wanted), lacking(&wanted, &found)), (vec![], vec![]), "(not wanted, not found)");
}

#[track_caller]
fn assert_own_traps(database: &Database, traps: &[Trap]) {
    assert_traps(database, traps, |workspace, flags| {
        workspace.export(database, flags).succeeds();
    });
}

#[test]
fn of_postgresql() {
    let database = Database::postgres();
    database.execute(POSTGRES_TYPES);
    assert_own_traps(&database, POSTGRES);
}

#[test]
fn of_mariadb() {
    for database in [Database::mariadb(), Database::mariadb_without_local_infile()] {
        assert_own_traps(&database, MARIADB);
    }
}

#[test]
fn of_sqlite() {
    assert_own_traps(&Database::sqlite(), SQLITE);
}

#[test]
fn each_names_its_loss_and_goes_on_once_that_is_accepted() {
    for (database, column, value, accept, stored) in [
        (Database::postgres(), "varchar(3)", "ab    ", "spaces:v", "[ab ]"),
        (Database::mariadb(), "varchar(3)", "ab    ", "spaces:v", "[ab ]"),
        (Database::postgres(), "numeric(40,2)", "1.239", "rounding:v", "[1.24]"),
        (Database::mariadb(), "decimal(5,2)", "1.239", "rounding:v", "[1.24]"),
        (Database::mariadb(), "datetime", "2020-01-02 23:59:59.3", "time-precision:v", "[2020-01-02 23:59:59]"),
        (Database::mariadb(), "binary(2)", "61", "spaces:v", "[a\0]"),
    ] {
        let workspace = Workspace::new();
        database.execute(&format!("CREATE TABLE t(v {column})"));
        workspace.write("in", format!("{value}\n"));
        workspace
            .export(&database, "--table t --export-dir in")
            .fails_with("in, line 1")
            .says(&format!("--accept {accept}"));
        workspace.export(&database, &format!("--table t --export-dir in --accept {accept}")).succeeds();
        assert_eq!(database.rows("SELECT concat('[', v, ']') FROM t"), [stored]);
    }
}

#[test]
fn a_large_float_keeps_every_digit_in_a_column_of_whole_numbers() {
    let (database, workspace) = (Database::postgres(), Workspace::new());
    database.execute(
        "CREATE TABLE t AS SELECT 123456792::float4 AS a, 1152921504606846976::float8 AS b; CREATE TABLE u(a int, b bigint)",
    );
    workspace.import(&database, "--table t --format parquet").succeeds();
    workspace.export(&database, "--table u --export-dir t").succeeds();
    assert_eq!(database.rows("TABLE u"), ["123456792|1152921504606846976"]);
}
