//! Every type has the same value from the log as from a snapshot.

use super::{Sample, mariadb, postgres};
use crate::changes::{Mirror, Target};
use crate::copies::url;
use crate::support::Database;

/// What only the binlog has in a form of its own.
const OF_THE_BINLOG: &[Sample] = &[
    ("mediumint", &["-8388608", "-1", "8388607"]),
    ("mediumint unsigned", &["8388608", "16777215"]),
    ("int(7) zerofill", &["42"]),
    ("year", &["0", "1901", "2155"]),
    ("time(1)", &["'-838:59:58.9'", "'-00:00:00.1'", "'12:00:01.5'"]),
    ("time(4)", &["'-01:02:03.0405'", "'838:59:59'"]),
    ("time(6)", &["'-00:00:00.000001'", "'-01:00:00'"]),
    ("datetime(2)", &["'1000-01-01 00:00:00.01'", "'9999-12-31 23:59:59.99'"]),
    ("timestamp(3) NULL", &["'1970-01-01 00:00:01.001'", "'2038-01-19 03:14:07.999'"]),
    ("decimal(9,9)", &["-0.999999999", "0"]),
    ("decimal(38,19)", &["-9999999999999999999.9999999999999999999", "1000000000.000000001"]),
    ("decimal(65,30)", &["0", "-0.5", "1000000000000000000000000000.000000000000000000000000000001"]),
    ("decimal(50,0)", &["0", "-10000000000"]),
    ("bit(9)", &["256", "1"]),
    ("binary(4)", &["x'01'", "x'00000000'", "x'00002000'"]),
    ("char(255)", &["'é  '", "''", "repeat('😀', 255)"]),
    ("varchar(9) CHARSET latin1", &["'€ÿ'", "x'8190'"]),
    ("char(9) CHARSET utf16", &["'a😀 '"]),
    ("text CHARSET sjis", &["'日本〜\\\\'"]),
    ("varchar(9) CHARSET koi8r", &["'щи'", "''"]),
    ("enum('it''s', 'a,b', '', 'é', 'x\\\\y')", &["1", "2", "3", "4", "5"]),
    ("enum('a😀', 'b😎', 'c?')", &["2", "1", "3"]),
    ("set('a', 'b', 'c', 'd', 'e', 'f', 'g', 'h', 'щ', '😀')", &["0", "259", "513"]),
    ("uuid", &["'123e4567-e89b-12d3-a456-426614174000'", "'f81d4fae-7dec-41d0-a765-00a0c91e0000'"]),
    ("inet6", &["'::'", "'::ffff:10.0.0.1'", "'2001:db8::'"]),
    ("inet4", &["'10.0.0.0'"]),
    (
        "json",
        &[
            r#"'{"bb": [1, -70000, 18446744073709551615, null, true, {}], "a": "\\"\\u0001\\n/é😀", "": []}'"#,
            "'[1.0, 0.1, -0.0, 1e14, 1e15, 1.5e15, 1234567890123456.8, 1e-7, 1e-15, 1e-16, 1.5e300, 5e-324]'",
            "json_array(1.50, -0.05, DATE '2020-01-02', TIME '-100:00:00.5', TIMESTAMP '2020-01-02 03:04:05')",
            "json_array(repeat('x', 70000), json_object('k', repeat('y', 70000)))",
            "'null'",
        ],
    ),
];
const OF_MYSQL_ALONE: &[Sample] = &[("json", &["json_array(x'00ff', CAST(repeat('z', 200) AS BINARY))"])];
const OF_PGOUTPUT: &[Sample] = &[
    ("xml", &[r#"'<?xml version="1.0"?><a/>'"#]),
    ("timestamptz", &["'1850-01-01 00:00+00'", "'0044-03-15 12:00+00 BC'", "'2024-11-03 08:30+00'"]),
    ("timestamptz[]", &["'{2020-06-01 12:00+00}'"]),
    ("char(4)", &["'a'"]),
    ("float8", &["1e23", "2.2250738585072014e-308", "9007199254740993"]),
];

/// Each type has a table, whose rows one job finds in its snapshot, and the other only in the log.
fn assert_same_from_the_log(source: &Database, samples: &[Sample]) {
    let samples = source.with_known_types(samples, |(kind, _)| kind);
    let tables = || samples.iter().enumerate().map(|(index, sample)| (format!("t{index}"), sample));
    source.execute(&String::from_iter(
        tables().map(|(name, (kind, _))| format!("CREATE TABLE {name}(id int PRIMARY KEY, v {kind});")),
    ));
    let mirror = Mirror::new(source, Target::Parquet);
    let run = |folder: &str| {
        let ends = format!("source: {{url: '{}'}}\ntarget: {{url: ./{folder}, format: csv}}", url(source));
        mirror
            .workspace
            .write("job.yaml", format!("{ends}\nmode: changes\ntime_zone: America/Denver\naccept: [zero-date]"));
        mirror.catch_up()
    };
    run("logged");
    let mut inserts = String::new();
    for (name, (_, values)) in tables() {
        let rows = values.iter().chain(&["NULL"]).zip(1..).map(|(value, id)| format!("({id}, {value})"));
        inserts += &format!("INSERT INTO {name} VALUES {};", Vec::from_iter(rows).join(", "));
    }
    source.execute(&inserts);
    let done = run("logged");
    assert!(done.iter().all(|table| table.contains(" changed ")), "{done:?}");
    run("copied");

    let text = |folder: String| {
        let files = std::fs::read_dir(mirror.workspace.path(&folder)).unwrap().map(|entry| entry.unwrap().path());
        let files = files.filter(|path| path.extension().is_some_and(|extension| extension == "csv"));
        String::from_iter(files.map(|path| std::fs::read_to_string(path).unwrap()))
    };
    let mut differences = Vec::new();
    for (name, (kind, values)) in tables() {
        let [logged, copied] = ["logged", "copied"].map(|folder| text(format!("{folder}/{name}")));
        assert!(copied.lines().count() > values.len() + 1, "{kind}: {copied}");
        if logged != copied {
            let lines = logged.lines().zip(copied.lines()).find(|(logged, copied)| logged != copied);
            differences.push(format!("{kind}: {lines:.300?}"));
        }
    }
    assert_eq!(differences, [""; 0]);
}

#[test]
fn postgresql_gives_the_same_values_from_its_log() {
    let source = Database::postgres_with_log();
    source.execute(postgres::OWN_TYPES);
    let own = [postgres::NATIVE, postgres::TEXTUAL, postgres::ARRAYS, postgres::BEYOND_SQOOP, postgres::BEYOND_PARQUET];
    assert_same_from_the_log(&source, &[&own.concat(), OF_PGOUTPUT].concat());
}

#[test]
fn mysql_gives_the_same_values_from_its_log() {
    let source = Database::mariadb_with_log();
    let own = if source.is_mysql() { OF_MYSQL_ALONE } else { &[] };
    assert_same_from_the_log(&source, &[mariadb::COMMON, mariadb::BEYOND_SQOOP, OF_THE_BINLOG, own].concat());
}
