//! Reads a table or a query twice in one transaction: once for the types of its values, and once for the values.

use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_array::types::{Float64Type, Int64Type};
use rusqlite::OpenFlags;
use rusqlite::types::ValueRef;
use tracing::{info, warn};

use super::connection::{Connection, failed};
use super::types::{Survey, push_text};
use crate::connectors::shared::sql::config::DatabaseSourceSpec;
use crate::connectors::shared::sql::increment::Narrowed;
use crate::connectors::shared::sql::selection::{ALL_ROWS, Batcher, Selection};
use crate::connectors::shared::sql::{Session, double_quoted, increment, splits};
use crate::connectors::{Console, Environment, Reader, Reading, Source};
use crate::data::batch::Deliver;
use crate::data::control::lock;
use crate::data::error::{Error, Result};
use crate::data::schema::{Column, ColumnType};
use crate::data::target::Target;
use crate::formats::values::cells::{Cells, Span};
use crate::formats::values::{Spelling, parse};

pub struct SqliteSource {
    connection: Connection,
    spec: DatabaseSourceSpec,
    selection: Selection,
    all_columns: Vec<Column>,
    columns: Vec<Column>,
    conditions: Vec<String>,
    narrowed: Narrowed,
    environment: Environment,
}

impl SqliteSource {
    pub fn new(spec: &DatabaseSourceSpec, environment: &Environment) -> Result<Self> {
        let mut connection = Connection::open(&spec.database, &environment.context, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        let selection = Selection::resolve(&mut connection, &spec.rows)?;
        selection.find_required_columns(&mut connection, environment)?;
        let statement = connection.sqlite.prepare(&selection.statement(ALL_ROWS)).map_err(failed)?;
        let all_columns: Vec<_> = statement.column_names().map(|name| Column::new(name, ColumnType::Text)).collect();
        drop(statement);
        let columns = selection.chosen(&all_columns)?.into_iter().map(|index| all_columns[index].clone()).collect();
        Ok(Self {
            connection,
            spec: spec.clone(),
            selection,
            all_columns,
            columns,
            conditions: Vec::new(),
            narrowed: Narrowed::default(),
            environment: environment.clone(),
        })
    }

    fn statement(&self, condition: &str) -> String {
        if self.selection.table().is_none() {
            return self.selection.statement(condition);
        }
        let names: Vec<_> = self.columns.iter().map(|column| double_quoted(&column.name)).collect();
        format!("SELECT {} FROM {}", names.join(", "), self.selection.relation(condition))
    }

    fn decode(&self, cells: Cells, column: &Column) -> Result<ArrayRef> {
        let eight = |bytes: &[u8]| bytes.try_into().unwrap_or_default();
        match column.kind {
            ColumnType::Int64 => {
                cells.primitives::<Int64Type>(column.kind, |_, bytes| Ok(Some(i64::from_ne_bytes(eight(bytes)))))
            }
            ColumnType::Float64 => {
                cells.primitives::<Float64Type>(column.kind, |_, bytes| Ok(Some(f64::from_ne_bytes(eight(bytes)))))
            }
            ColumnType::Binary => Ok(Arc::new(cells.bytes())),
            _ => parse(cells, column, Spelling::Exact, &self.environment.conventions),
        }
    }
}

impl Source for SqliteSource {
    fn describe(&mut self, _wanted: Option<&Target>) -> Result<Vec<Column>> {
        // All rows tell the types, so that each increment gets the same. Its bound is read before the snapshot.
        let sql = self.statement(ALL_ROWS);
        self.narrowed = increment::narrow(
            &mut self.connection,
            &mut self.spec,
            &mut self.selection,
            &self.all_columns,
            &self.environment,
        )?;
        self.connection.rows("BEGIN")?;
        let statement = self.connection.sqlite.prepare(&sql).map_err(failed)?;
        let mut surveys: Vec<_> = statement.columns().map(|column| Survey::new(column.decl_type())).collect();
        let mut rows = 0;
        info!("Reading {} once for the types of its values", self.selection.title());
        self.connection.each_row(&sql, |row| {
            rows += 1;
            surveys
                .iter_mut()
                .enumerate()
                .try_for_each(|(index, survey)| row.get_ref(index).map(|value| survey.add(value)))
                .map_err(failed)
        })?;
        self.environment.context.control.expect_work(rows);
        for (column, survey) in self.columns.iter_mut().zip(surveys) {
            column.kind = survey.kind();
            if let Some(declared) = survey.defied_type() {
                let name = column.name.escape_debug();
                let kind = column.kind;
                warn!(
                    "Column {name} is read as {kind}, since not all of its values are of its declared type, {declared}."
                );
            }
        }
        Ok(self.columns.clone())
    }

    fn open(mut self: Box<Self>) -> Result<Reading> {
        let key = self.selection.table().map(|table| self.connection.primary_key(table)).transpose()?;
        let key = key.into_iter().flatten().next();
        let Narrowed { mark, has_nothing_new } = std::mem::take(&mut self.narrowed);
        lock(&self.environment.findings).snapshots.push("one transaction of SQLite".to_owned());
        if has_nothing_new {
            return Ok(Reading::default());
        }
        let counted_rows = self.selection.counted_rows(&mut self.connection, &self.environment)?;
        let wanted = self.environment.spec.parallelism.splits.get().into();
        self.conditions = splits::by_key(
            &mut self.connection,
            &self.spec,
            &self.selection,
            &self.all_columns,
            key.as_deref(),
            wanted,
            &self.environment,
        )?;
        // A snapshot belongs to one connection.
        Ok(Reading {
            splits: self.conditions.iter().map(|condition| self.statement(condition)).collect(),
            mark,
            counted_rows,
            readers: vec![self],
            ..Reading::default()
        })
    }
}

impl Reader for SqliteSource {
    fn read(&mut self, split: usize, deliver: Deliver) -> Result<()> {
        let place = self.selection.place(split, self.conditions.len());
        let mut batcher = Batcher::new(&self.columns, place, &self.environment, deliver);
        let decode = |index: usize, cells: Cells| self.decode(cells, &self.columns[index]);
        let mut buffer = Vec::new();
        self.connection.each_row(&self.statement(&self.conditions[split]), |row| {
            for (index, column) in self.columns.iter().enumerate() {
                let start = buffer.len();
                let value = row.get_ref(index).map_err(failed)?;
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
            }
            Ok(())
        })?;
        batcher.flush(&buffer, decode)
    }
}
