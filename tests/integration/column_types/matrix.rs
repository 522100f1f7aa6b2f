//! Each type of each database goes into each format, and into each type that a user might choose for it.
//!
//! A source has a column for each type and a row for each value, with NULL in all other columns. So one run with
//! `--reject-dir` tries them all, and a value that is refused takes no other with it.

use std::collections::BTreeMap;

use serde_json::json;

use super::readings::{Family, Value, family, shown};
use super::{Sample, mariadb, postgres, sqlite};
use crate::support::{Database, Workspace};

/// Values near the limits of narrower types. Each database has these, beside those of its own types.
const NEAR_LIMITS: &[Sample] = &[
    ("bigint", &["1", "2", "69", "-1", "128", "256", "2024", "16777217", "4294967296", "9007199254740993"]),
    ("decimal(30,10)", &["1", "1.5", "1.25", "1.239", "-0.005", "150", "12345678.9", "1234567890123456.789"]),
    ("varchar(99)", &["'a'", "'A'", "'a '", "'ab    '", "'abcd'", "'é'", "'2'", "'007'", "'1.10'", "'1e2'", "'1.239'"]),
    (
        "varchar(99)",
        &["'0.1234567890123456789'", "'now'", "'today'", "'01/02/03'", "'0000-00-00'", "'b,a,b'", "'12:00:00.7'"],
    ),
    (
        "varchar(99)",
        &["'2020-01-02'", "'2020-01-02 23:59:59.7'", "'2020-02-30'", "'1970-01-01 00:00:00'", "'24:00:00'"],
    ),
];

const POSTGRES_TARGETS: &str = "bool; int2; int4; int8; oid; float4; float8; numeric; numeric(5,2); numeric(40,2); \
    numeric(5,-1); price; money; date; time; time(0); timestamp; timestamp(0); timestamptz; timestamptz(3); interval; \
    interval(0); text; varchar(3); char(4); name; \"char\"; bytea";
const MARIADB_TARGETS: &str = "bool; tinyint unsigned; smallint; mediumint; int; bigint; bigint unsigned; year; bit(1); \
    bit(12); float; float(7,2); double; double(10,2); decimal(5,2); decimal(40,2); date; time; time(6); datetime; \
    datetime(6); timestamp NULL; timestamp(6) NULL; longtext; varchar(3); char(4); text CHARSET latin1; \
    text CHARSET utf8mb3; enum('a', '1', 'é'); set('a', 'b'); binary(3); varbinary(9); longblob";
const SQLITE_TARGETS: &str =
    "integer; real; numeric; decimal(5,2); boolean; date; datetime; text; varchar(3); json; blob; ";

const FORMATS: [&str; 10] = [
    "--format parquet",
    "--format orc",
    "--format avro",
    "--format csv",
    "--format jsonl",
    "--as-textfile",
    "--as-parquetfile",
    "--as-avrodatafile",
    "--as-sequencefile",
    "--direct",
];

struct Source {
    database: Database,
    /// The type of each column `c0`, `c1`, and so on.
    kinds: Vec<&'static str>,
    /// By the row's id: its one column that is not NULL, and the value.
    values: BTreeMap<usize, (usize, Value)>,
}

fn with_own_types(database: Database) -> Database {
    if database.is_postgres() {
        database.execute(postgres::OWN_TYPES);
        database.execute(&format!("ALTER DATABASE {} SET TimeZone = 'UTC'", database.name()));
    }
    database
}

fn definition(table: &str, columns: &[(usize, &str)]) -> String {
    let columns: String = columns.iter().map(|(index, kind)| format!(", c{index} {kind}")).collect();
    format!("CREATE TABLE {table}(id int{columns});")
}

/// By the row's id: its one column that is not NULL and the value, or `None` for a row that has none.
fn read(database: &Database, table: &str, columns: &[(usize, &str)]) -> BTreeMap<usize, Option<(usize, Value)>> {
    let list: Vec<_> = columns.iter().map(|(index, kind)| shown(database, &format!("c{index}"), kind)).collect();
    let row = |line: &String| {
        let mut fields = line.split('|');
        let id = fields.next().unwrap().parse().unwrap();
        let mut values = fields.zip(columns).filter(|(printed, _)| *printed != "NULL");
        let value = values.next().map(|(printed, (index, kind))| (*index, Value::new(database, kind, printed)));
        assert!(values.next().is_none(), "a NULL has become a value in {table}: {line}");
        (id, value)
    };
    database.rows(&format!("SELECT id, {} FROM {table}", list.join(", "))).iter().map(row).collect()
}

impl Source {
    fn new(database: Database) -> Self {
        let own = if database.is_postgres() {
            [postgres::NATIVE, postgres::TEXTUAL, postgres::ARRAYS, postgres::BEYOND_SQOOP, postgres::BEYOND_PARQUET]
                .concat()
        } else if database.is_mariadb() {
            [mariadb::COMMON, mariadb::BEYOND_SQOOP].concat()
        } else {
            sqlite::SAMPLES.to_vec()
        };
        let samples = database.with_known_types(&[&own, NEAR_LIMITS].concat(), |(kind, _)| kind);
        let database = with_own_types(database);
        let kinds: Vec<_> = samples.iter().map(|(kind, _)| *kind).collect();
        let columns: Vec<_> = kinds.iter().copied().enumerate().collect();
        let mut script = definition("t", &columns);
        let literals = samples.iter().enumerate().flat_map(|(index, (_, all))| all.iter().map(move |it| (index, it)));
        for (id, (index, literal)) in literals.enumerate() {
            script += &format!("INSERT INTO t(id, c{index}) VALUES ({id}, {literal});");
        }
        database.execute(&script);
        let values = read(&database, "t", &columns).into_iter().map(|(id, value)| (id, value.unwrap())).collect();
        Self { database, kinds, values }
    }

    /// Describes each value that has arrived as another. Most of a table's rows may be refused, but never all.
    fn changes(&self, database: &Database, table: &str, columns: &[(usize, &str)], route: &str) -> Vec<String> {
        let arrived = read(database, table, columns);
        assert!(!arrived.is_empty(), "no value went {route}");
        let shown = |value: &Value| format!("{:.60}", String::from_utf8_lossy(&value.bytes).escape_debug().to_string());
        let mut changes = Vec::new();
        for (id, found) in &arrived {
            let (column, sent) = &self.values[id];
            if !found.as_ref().is_some_and(|(index, value)| index == column && sent.has_arrived_as(value)) {
                let found = found.as_ref().map_or("NULL".to_owned(), |(_, value)| shown(value));
                changes.push(format!("{} [{}] {route} became [{found}]", self.kinds[*column], shown(sent)));
            }
        }
        changes
    }
}

fn rejects_in(workspace: &Workspace, folder: &str) -> usize {
    let files = std::fs::read_dir(workspace.path(folder)).into_iter().flatten();
    files.map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap().lines().count()).sum()
}

fn count(database: &Database, table: &str) -> usize {
    database.rows(&format!("SELECT count(*) FROM {table}"))[0].parse().unwrap()
}

fn goes_through_each_format(database: Database) {
    let source = Source::new(database);
    let database = &source.database;
    let columns: Vec<_> = source.kinds.iter().copied().enumerate().collect();
    let mut changes = Vec::new();
    for (number, format) in FORMATS.iter().enumerate() {
        let workspace = Workspace::new();
        let table = format!("u{number}");
        database.execute(&definition(&table, &columns));
        workspace.import(database, &format!("--table t -m 1 {format} --reject-dir not-written")).succeeds();
        let format_to_read = if format.starts_with("--as-") { "" } else { format };
        workspace
            .export(database, &format!("--table {table} --export-dir t {format_to_read} --reject-dir not-loaded"))
            .succeeds();
        let refused = rejects_in(&workspace, "not-written") + rejects_in(&workspace, "not-loaded");
        assert_eq!(count(database, &table) + refused, source.values.len(), "{format}");
        assert!(refused < source.values.len() / 4, "{format} has refused {refused} values");
        changes.extend(source.changes(database, &table, &columns, &format!("through {format}")));
    }
    assert!(changes.is_empty(), "{}", changes.join("\n"));
}

fn might_choose(from: Family, to: Family) -> bool {
    from == to || from == Family::Text || matches!(to, Family::Text | Family::Other)
}

fn login(database: &Database) -> serde_json::Value {
    json!({ "url": database.url(), "properties": { "user": "ladle", "password": "ladle" } })
}

fn takes_the_types_of_each_database(database: Database, targets: &str) {
    let targets: Vec<_> = targets.split("; ").collect();
    let database = with_own_types(database);
    let mut changes = Vec::new();
    for (source_number, source) in Database::of_each_kind().map(Source::new).iter().enumerate() {
        for (number, target) in database.with_known_types(&targets, |kind| kind).into_iter().enumerate() {
            let is_chosen =
                |index: &usize| might_choose(family(&source.database, source.kinds[*index]), family(&database, target));
            let columns: Vec<_> = (0..source.kinds.len()).filter(is_chosen).map(|index| (index, target)).collect();
            let rows = source.values.iter().filter(|(_, (column, _))| is_chosen(column));
            let ids: Vec<_> = rows.map(|(id, _)| id.to_string()).collect();
            let names: Vec<_> = columns.iter().map(|(index, _)| format!("c{index}")).chain(["id".to_owned()]).collect();
            let table = format!("u{source_number}_{number}");
            database.execute(&definition(&table, &columns));

            let workspace = Workspace::new();
            let filter = format!("id IN ({})", ids.join(", "));
            let rows = json!({ "kind": "table", "table": { "name": "t" }, "columns": names, "filter": filter });
            let spec = json!({
                "source": { "kind": "database", "database": login(&source.database), "rows": rows },
                "sink": { "kind": "database", "database": login(&database), "table": { "name": table } },
                "parallelism": { "splits": 1, "connections": 1 },
                "safeguards": { "rejects": { "url": format!("file://{}", workspace.path("bad").display()), "limit": 1000 } },
            });
            workspace.write("spec", spec.to_string());
            workspace.run("run spec").succeeds();
            assert_eq!(count(&database, &table) + rejects_in(&workspace, "bad"), ids.len(), "{target}");
            changes.extend(source.changes(
                &database,
                &table,
                &columns,
                &format!("of source {source_number} into {target}"),
            ));
        }
    }
    assert!(changes.is_empty(), "{}", changes.join("\n"));
}

#[test]
fn postgresqls_types_go_through_each_format() {
    goes_through_each_format(Database::postgres());
}

#[test]
fn mariadbs_types_go_through_each_format() {
    goes_through_each_format(Database::mariadb());
}

#[test]
fn sqlites_types_go_through_each_format() {
    goes_through_each_format(Database::sqlite());
}

#[test]
fn postgresql_takes_the_types_of_each_database() {
    takes_the_types_of_each_database(Database::postgres(), POSTGRES_TARGETS);
}

#[test]
fn mariadb_takes_the_types_of_each_database() {
    takes_the_types_of_each_database(Database::mariadb(), MARIADB_TARGETS);
}

#[test]
fn sqlite_takes_the_types_of_each_database() {
    takes_the_types_of_each_database(Database::sqlite(), SQLITE_TARGETS);
}

#[test]
fn bits_are_not_read_in_the_other_databases_spelling() {
    let postgres = Database::postgres();
    let mariadb = Database::mariadb();
    postgres.execute("CREATE TABLE t(b bit(3)); INSERT INTO t VALUES ('101'); CREATE TABLE u(b varbit)");
    mariadb.execute("CREATE TABLE t(b bit(8)); INSERT INTO t VALUES (10); CREATE TABLE u(b bit(8))");
    for (from, to) in [(&postgres, &mariadb), (&mariadb, &postgres)] {
        let workspace = Workspace::new();
        let spec = json!({
            "source": { "kind": "database", "database": login(from), "rows": { "kind": "table", "table": { "name": "t" } } },
            "sink": { "kind": "database", "database": login(to), "table": { "name": "u" } },
        });
        workspace.write("spec", spec.to_string());
        workspace.run("run spec").fails_with("holds bits");
    }
}
