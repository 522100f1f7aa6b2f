//! Reads a table or a query twice in one transaction: once for the types of its values, and once for the values.

use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_array::types::{Float64Type, Int64Type};
use rusqlite::OpenFlags;
use rusqlite::types::ValueRef;
use tracing::{info, warn};

use super::connection::{Connection, failed};
use super::types::{Survey, push_text};
use crate::connectors::shared::login::DatabaseSpec;
use crate::connectors::shared::sql::selection::{ALL_ROWS, Batcher, Selection};
use crate::connectors::shared::sql::source::{Driver, Scan, Snapshot, Split, TableShape};
use crate::connectors::shared::sql::{Session, Table, double_quoted};
use crate::connectors::{Console, Environment, Joining, SharedSplits, Wanted};
use crate::data::batch::Deliver;
use crate::data::error::{Error, Result};
use crate::data::memory::{self, Hold};
use crate::data::schema::{Column, ColumnType};
use crate::formats::values::cells::{Cells, Span};
use crate::formats::values::{CodecContext, Spelling, parse};

pub struct SqliteDriver {
    keeps_tables_whole: bool,
    environment: Environment,
}

fn decode(cells: Cells, column: &Column, codec_context: &CodecContext) -> Result<ArrayRef> {
    let eight = |bytes: &[u8]| bytes.try_into().unwrap_or_default();
    match column.kind {
        ColumnType::Int64 => {
            cells.primitives::<Int64Type>(column.kind, |_, bytes| Ok(Some(i64::from_ne_bytes(eight(bytes)))))
        }
        ColumnType::Float64 => {
            cells.primitives::<Float64Type>(column.kind, |_, bytes| Ok(Some(f64::from_ne_bytes(eight(bytes)))))
        }
        ColumnType::Binary => Ok(Arc::new(cells.bytes())),
        _ => parse(cells, column, Spelling::Exact, codec_context),
    }
}

/// The snapshot is taken by the transaction's first read.
fn begin_once(connection: &mut Connection) -> Result<()> {
    if connection.sqlite.is_autocommit() {
        connection.run("BEGIN")?;
    }
    Ok(())
}

impl Driver for SqliteDriver {
    type Connection = Connection;
    type Layout = ();

    const SURVEYS_VALUES: bool = true;

    fn connect(database: &DatabaseSpec, wanted: &Wanted, environment: &Environment) -> Result<(Self, Connection)> {
        let connection = Connection::open(database, &environment.context, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        Ok((Self { keeps_tables_whole: wanted.keeps_small_tables_whole, environment: environment.clone() }, connection))
    }

    /// The file is opened read-only.
    fn make_read_only(&self, _connection: &mut Connection) -> Result<()> {
        Ok(())
    }

    fn describe(
        &self,
        connection: &mut Connection,
        selection: Selection,
        _wanted: &Wanted,
        _environment: &Environment,
    ) -> Result<Scan<()>> {
        let statement = connection.sqlite.prepare(&selection.statement(ALL_ROWS)).map_err(failed)?;
        let all_columns: Vec<_> = statement.column_names().map(|name| Column::new(name, ColumnType::Text)).collect();
        let columns: Vec<_> =
            selection.chosen(&all_columns)?.into_iter().map(|index| all_columns[index].clone()).collect();
        let names: Vec<_> = columns.iter().map(|column| double_quoted(&column.name)).collect();
        let select_list = if selection.table().is_some() { Some(names) } else { None };
        Ok(Scan {
            selection,
            all_columns,
            columns,
            select_list,
            aliases: String::new(),
            layout: (),
            is_read_once: false,
        })
    }

    fn layout_of(&self, _layout: &(), _columns: &[usize]) {}

    fn survey(&self, connection: &mut Connection, scan: &mut Scan<()>, sql: &str) -> Result<()> {
        begin_once(connection)?;
        let statement = connection.sqlite.prepare(sql).map_err(failed)?;
        let mut surveys: Vec<_> = statement.columns().map(|column| Survey::new(column.decl_type())).collect();
        let mut rows = 0;
        info!("Reading {} once for the types of its values", scan.selection.title());
        connection.each_row(sql, |row| {
            rows += 1;
            for (index, survey) in surveys.iter_mut().enumerate() {
                survey.add(row.get_ref(index).map_err(failed)?);
            }
            Ok(())
        })?;
        self.environment.context.control.expect_work(rows);
        for (column, survey) in scan.columns.iter_mut().zip(surveys) {
            column.kind = survey.kind();
            if let Some(declared) = survey.defied_type() {
                let name = column.name.escape_debug();
                let kind = column.kind;
                warn!(
                    "Column {name} is read as {kind}, since not all of its values are of its declared type, {declared}."
                );
            }
        }
        Ok(())
    }

    fn inspect(&self, _connection: &mut Connection, _scan: &mut Scan<()>) -> Result<TableShape> {
        // A file is read over one connection, so every table counts as small.
        Ok(TableShape { bytes: if self.keeps_tables_whole { Some(0) } else { None }, ..TableShape::default() })
    }

    fn default_split_key(
        &self,
        connection: &mut Connection,
        _scan: &Scan<()>,
        table: &Table,
    ) -> Result<Option<String>> {
        Ok(connection.primary_key(table)?.into_iter().next())
    }

    fn begin(
        &mut self,
        connection: &mut Connection,
        _scans: &[&Scan<()>],
        _shared: Option<&SharedSplits>,
    ) -> Result<()> {
        begin_once(connection)
    }

    /// A snapshot belongs to one connection.
    fn open_readers(
        &mut self,
        first: Connection,
        _scans: &[&Scan<()>],
        _wanted: usize,
        _splits: usize,
    ) -> Result<Snapshot<Connection>> {
        Ok(Snapshot { name: "one transaction of SQLite".to_owned(), joining: Joining::Fixed, connections: vec![first] })
    }

    fn read(&self, connection: &mut Connection, scan: &Scan<()>, split: &Split, deliver: Deliver) -> Result<()> {
        let mut batcher = Batcher::new(&scan.columns, Arc::clone(&split.place), split.environment, deliver);
        let decode = |index: usize, cells: Cells| decode(cells, &scan.columns[index], &split.environment.codec_context);
        // SQLite's own copy of a value, the buffer and the column.
        let mut hold = Hold::for_row(3);
        let mut buffer = Vec::new();
        connection.each_row(&split.statement, |row| {
            for (index, column) in scan.columns.iter().enumerate() {
                let start = buffer.len();
                let value = row.get_ref(index).map_err(failed)?;
                if let ValueRef::Text(bytes) | ValueRef::Blob(bytes) = value {
                    hold.resize(start + bytes.len())?;
                }
                match (column.kind, value) {
                    (ColumnType::Int64, ValueRef::Integer(number)) => buffer.extend(number.to_ne_bytes()),
                    (ColumnType::Float64, ValueRef::Integer(number)) => buffer.extend((number as f64).to_ne_bytes()),
                    (ColumnType::Float64, ValueRef::Real(number)) => buffer.extend(number.to_ne_bytes()),
                    (
                        ColumnType::Int64 | ColumnType::Float64,
                        ValueRef::Real(_) | ValueRef::Text(_) | ValueRef::Blob(_),
                    ) => {
                        let name = column.name.escape_debug();
                        return Err(Error::database(format!(
                            "column {name} changes its type from one reading to the next. CAST it in the query"
                        )));
                    }
                    _ => push_text(&mut buffer, value),
                }
                batcher.spans.push(if value == ValueRef::Null {
                    Span::NULL
                } else {
                    Span::new(start, buffer.len() - start)
                });
            }
            if batcher.is_full(&buffer) {
                batcher.flush(&buffer, decode)?;
                buffer.clear();
                memory::shrink(&mut buffer);
                hold.release();
            }
            Ok(())
        })?;
        batcher.flush(&buffer, decode)
    }
}
