//! Every built-in column type, with its edge values: it arrives unchanged or is refused, wherever it goes.

mod decimals;
mod json;
mod logged;
mod mariadb;
mod matrix;
mod postgres;
mod readings;
mod sqlite;
pub mod traps;

use crate::support::{Database, Workspace};

/// A column's declaration, and SQL literals for it.
type Sample = (&'static str, &'static [&'static str]);

const PARQUET: &str = "--format parquet";
const CSV: &str = "--format csv";
/// With an encloser and an escape, so that any text survives.
const SQOOP_TEXT: &str = r#"--optionally-enclosed-by '\"' --escaped-by '\\'"#;
/// Not UTC, and with summer time, so that a value that is wrongly shifted shows.
const ZONE: &str = "America/Denver";

/// Makes `t` with the columns `id, c0, c1, ...` and a last row of NULLs, and an empty `u` of the same shape.
fn create(database: &Database, samples: &[Sample]) {
    let samples = database.with_known_types(samples, |(kind, _)| kind);
    let columns: String = samples.iter().enumerate().map(|(index, (kind, _))| format!(", c{index} {kind}")).collect();
    let mut script = format!("CREATE TABLE t(id int{columns}); CREATE TABLE u(id int{columns});");
    for row in 0..=samples.iter().map(|(_, literals)| literals.len()).max().unwrap() {
        let values: Vec<_> = samples.iter().map(|(_, literals)| *literals.get(row).unwrap_or(&"NULL")).collect();
        script += &format!("INSERT INTO t VALUES ({row}, {});", values.join(", "));
    }
    database.execute(&script);
}

/// `shown` gives the SQL that prints a column exactly, on one line, from its name and its declaration.
#[track_caller]
fn assert_round_trip(database: &Database, samples: &[Sample], flags: &str, shown: fn(&str, &str) -> String) {
    let samples = &database.with_known_types(samples, |(kind, _)| kind);
    create(database, samples);
    let workspace = Workspace::new();
    for line in ["import --table t --target-dir files", "export --table u --export-dir files"] {
        workspace.ladle(&format!("{line} {} {flags} --strict", database.login())).env("TZ", ZONE).run().succeeds();
    }
    let values = |table| {
        let select = |(index, (kind, _)): (usize, &Sample)| {
            let label = kind.replace('\'', "");
            format!("SELECT '{label}', {} FROM {table} ORDER BY id;", shown(&format!("c{index}"), kind))
        };
        database.rows(&samples.iter().enumerate().map(select).collect::<String>())
    };
    let (sent, received) = (values("t"), values("u"));
    let changed: Vec<_> = sent.iter().zip(&received).filter(|(sent, received)| sent != received).collect();
    assert!(changed.is_empty() && sent.len() == received.len(), "{flags} changed (from, to): {changed:#?}");
}

/// Asserts what pyarrow finds in `--format parquet`. A case is a declaration, a literal, and `type = value`.
#[track_caller]
fn assert_parquet(database: &Database, cases: &[(&str, &str, &str)]) {
    let (columns, literals): (Vec<_>, Vec<_>) =
        cases.iter().enumerate().map(|(index, (kind, literal, _))| (format!("c{index} {kind}"), *literal)).unzip();
    database.execute(&format!("CREATE TABLE t({}); INSERT INTO t VALUES ({});", columns.join(","), literals.join(",")));
    let workspace = Workspace::new();
    workspace.ladle(&format!("import {} --table t {PARQUET}", database.login())).env("TZ", ZONE).run().succeeds();
    let files = workspace.dataset("t");
    let found = files.schema.iter().zip(files.records[0].split('|'));
    let found: Vec<_> =
        found.map(|(field, value)| format!("{} = {value}", field.split_once(": ").unwrap().1)).collect();
    assert_eq!(found, cases.iter().map(|(_, _, wanted)| *wanted).collect::<Vec<_>>());
}
