//! Parquet, ORC and Avro files of other writers, and damaged ones.

mod clocks;
mod codecs;
mod damage;
mod decimal_settings;
mod earlier_files;
mod nested;
mod output_codecs;
mod requests;
mod sizes;
mod types;

use crate::support::{Database, Invocation, Outcome, Workspace, pyarrow};

/// With `java`, a file of Parquet looks like one of parquet-mr. `patch` replaces bytes by as many others.
const WRITERS: &str = r"import fastavro, pyarrow.orc
from datetime import date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
def patch(path, old, new):
    content = Path(path).read_bytes()
    assert old in content and len(old) == len(new), path
    Path(path).write_bytes(content.replace(old, new))
def parquet(path, columns, notes={}, java=False, row_group_size=None, **options):
    table = pa.table(columns)
    with pq.ParquetWriter(path, table.schema, **{'store_schema': False, **options}) as writer:
        writer.write_table(table, row_group_size)
        writer.add_key_value_metadata(notes)
    if java:
        patch(path, b'parquet-cpp', b'parquet-mr-')
def orc(path, columns, **options):
    pyarrow.orc.write_table(pa.table(columns), path, **options)
def avro(path, types, rows, notes={}, **options):
    schema = {'type': 'record', 'name': 'r', 'fields': [{'name': name, 'type': kind} for name, kind in types.items()]}
    with open(path, 'wb') as file:
        fastavro.writer(file, schema, [dict(zip(types, row)) for row in rows], metadata=dict(notes), **options)
def logical(stored, meaning, **more):
    return {'type': stored, 'logicalType': meaning, **more}
def micros(*moment):
    return (datetime(*moment) - datetime(1970, 1, 1)) // timedelta(microseconds=1)
def stamps(values, unit='us', zone=None):
    return pa.array(values, pa.timestamp(unit, zone))
";

/// Files that Python has written, and a table `t` for each to be loaded into.
struct Files {
    database: Database,
    workspace: Workspace,
}

impl Files {
    #[track_caller]
    fn written_by(python: &str) -> Self {
        let files = Self { database: Database::postgres(), workspace: Workspace::new() };
        files.python(python);
        files
    }

    #[track_caller]
    fn python(&self, code: &str) -> String {
        pyarrow(&self.workspace, &format!("{WRITERS}{code}"))
    }

    /// `file` may be followed by flags.
    fn invocation(&self, file: &str, columns: &str) -> Invocation {
        self.database.execute(&format!("DROP TABLE IF EXISTS t; CREATE TABLE t({columns})"));
        self.workspace.ladle(&format!("export {} --table t --export-dir {file}", self.database.login()))
    }

    #[track_caller]
    fn export(&self, file: &str, columns: &str) -> Outcome {
        self.invocation(file, columns).run()
    }

    /// In the file's order, with instants in UTC.
    #[track_caller]
    fn rows_in_zone(&self, zone: &str, file: &str, columns: &str) -> Vec<String> {
        self.invocation(file, columns).env("TZ", zone).run().succeeds();
        self.database.rows("SET TIME ZONE 'UTC'; TABLE t")
    }

    #[track_caller]
    fn rows(&self, file: &str, columns: &str) -> Vec<String> {
        self.rows_in_zone("UTC", file, columns)
    }

    #[track_caller]
    fn refuses(&self, file: &str, columns: &str, cause: &str) {
        self.export(file, columns).fails_with(cause).says(file).never_says("panicked").never_says("internal error");
        assert_eq!(self.database.rows("TABLE t"), [""; 0], "{file}");
    }
}
