//! Loads a table by prepared statements in one transaction.

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef, BinaryArray, Float64Array, Int64Array};
use arrow_cast::cast;
use arrow_schema::DataType;
use rusqlite::OpenFlags;
use rusqlite::types::{ToSqlOutput, ValueRef};
use serde::{Deserialize, Serialize};

use super::connection::{Connection, failed, path_of};
use super::types::declared_type;
use crate::connectors::sql::changes::{self, Growth, Keyed, count};
use crate::connectors::sql::load::{self, RowEncoder, TableLoad, TargetColumn, Transaction};
use crate::connectors::sql::{Row, Session, Table, double_quoted, stage_table, text};
use crate::connectors::{Environment, Load, Recovered, Remains, Sink};
use crate::formats::values::{Conventions, Number, Spelling, parse_decimal, push_float, render};
use crate::model::batch::Batch;
use crate::model::context::RunContext;
use crate::model::error::{Error, Result};
use crate::model::journal::Phase;
use crate::model::losses::Loss;
use crate::model::schema::{Column, ColumnType};
use crate::model::spec::{DatabaseSinkSpec, LoadMode, SourceSpec};
use crate::model::target::Target;

pub struct SqliteSink {
    connection: Connection,
    table: Table,
    target: Target,
    mode: LoadMode,
    environment: Environment,
}

impl SqliteSink {
    pub fn new(spec: &DatabaseSinkSpec, environment: &Environment) -> Result<Self> {
        if spec.mode == LoadMode::Call {
            return Err(Error::invalid("SQLite has no procedures. Name a table"));
        }
        let mut connection = Connection::open(&spec.database, &environment.context, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        let table = Table::find(&mut connection, &spec.table)?;
        stage_table::check(&mut connection, spec, &table)?;
        // The only column of a primary key is the row's number if it is an INTEGER.
        let sql = format!(
            r#"SELECT name, type, hidden <> 0, "notnull" OR pk > 0, upper(coalesce(dflt_value, 'NULL')) <> 'NULL'
                 OR (pk = 1 AND max(pk) OVER () = 1 AND upper(type) = 'INTEGER')
               FROM pragma_table_xinfo({}) WHERE hidden <> 1 ORDER BY cid"#,
            connection.quote_text(&table.name)
        );
        let column = |row: &Row| TargetColumn {
            is_generated: text(row, 2) == "1",
            is_required: text(row, 3) == "1",
            has_default: text(row, 4) == "1",
            ..TargetColumn::new(Column::new(text(row, 0), declared_type(text(row, 1))))
        };
        let columns: Vec<_> = connection.rows(&sql)?.iter().map(column).collect();
        let target = Target { is_loosely_typed: true, ..load::target(spec, &table, &columns)? };
        Ok(Self { connection, table, target, mode: spec.mode.clone(), environment: environment.clone() })
    }

    fn is_also_the_source(&self) -> bool {
        matches!(&self.environment.spec.source, SourceSpec::Database(source)
            if path_of(&source.database, &self.environment.context).is_ok_and(|path| path == self.connection.path))
    }
}

impl Sink for SqliteSink {
    fn target(&self) -> Option<&Target> {
        Some(&self.target)
    }

    fn check(&mut self, columns: &[Column]) -> Result<()> {
        Keyed::of(&self.mode, columns, &self.connection).map(drop)
    }

    fn begin(mut self: Box<Self>, columns: &[Column], _journalled: bool) -> Result<Box<dyn Load>> {
        if self.is_also_the_source() {
            // Writing pages out early would wait for the run's own reader.
            self.connection.rows("PRAGMA cache_spill = off")?;
        }
        self.connection
            .rows("BEGIN IMMEDIATE")
            .map_err(|error| error.within(format_args!("cannot load {}", self.table.title())))?;
        stage_table::clear(&mut self.connection, &self.environment)?;
        let rows_before = count(&mut self.connection, &self.table.sql)?;
        let names: Vec<_> = columns.iter().map(|column| double_quoted(&column.name)).collect();
        // A table's own ON CONFLICT clause could drop rows in silence.
        let insert = format!(
            "INSERT OR ABORT INTO {} ({}) VALUES ({})",
            self.table.sql,
            names.join(", "),
            vec!["?"; names.len()].join(", ")
        );
        let keyed = Keyed::of(&self.mode, columns, &self.connection)?;
        let update = keyed.as_ref().map(|keyed| {
            let changed = if keyed.others.is_empty() { &keyed.key } else { &keyed.others };
            // SQLite compares times as text, and applications write them with a space or with a T.
            let is_time = |index: usize| columns[index].kind.is_temporal();
            let same = |name: &str, index: usize| {
                format!(
                    "{name} IN (?{0}{1})",
                    index + 1,
                    if is_time(index) { format!(", replace(?{}, ' ', 'T')", index + 1) } else { String::new() }
                )
            };
            let set = keyed.each(changed, ", ", |name, index| format!("{name} = ?{}", index + 1));
            format!("UPDATE OR ABORT {} SET {set} WHERE {}", self.table.sql, keyed.each(&keyed.key, " AND ", same))
        });
        let insert = keyed.is_none_or(|keyed| keyed.inserts_the_rest).then_some(insert);
        let growth = Growth::watch(&mut self.connection, &self.table, &self.mode, &self.environment)?;
        let stores_numbers =
            |column: &Column| self.target.find(&column.name).is_some_and(|declared| declared.kind.is_number());
        let columns = columns.iter().map(|column| (column.clone(), stores_numbers(column))).collect();
        let encoder = ValueEncoder { columns, conventions: self.environment.conventions.clone() };
        let footprint = Footprint { rows_before, rows_after: None };
        Ok(TableLoad::boxed(
            encoder,
            Inserting {
                connection: self.connection,
                table: self.table,
                statements: update.into_iter().chain(insert).collect(),
                sent: 0,
                passed_over: 0,
                growth,
                footprint,
                environment: self.environment.clone(),
            },
            &self.environment,
        ))
    }
}

/// A column in one of SQLite's storage classes.
enum Values {
    Integers(Int64Array),
    Reals(Float64Array),
    Text(BinaryArray),
    Blobs(BinaryArray),
}

impl Values {
    fn at(&self, row: usize) -> ValueRef<'_> {
        match self {
            Self::Integers(array) if array.is_valid(row) => ValueRef::Integer(array.value(row)),
            Self::Reals(array) if array.is_valid(row) => ValueRef::Real(array.value(row)),
            Self::Text(array) if array.is_valid(row) => ValueRef::Text(array.value(row)),
            Self::Blobs(array) if array.is_valid(row) => ValueRef::Blob(array.value(row)),
            _ => ValueRef::Null,
        }
    }
}

struct ValueEncoder {
    /// Each with whether its column turns text into numbers.
    columns: Vec<(Column, bool)>,
    conventions: Conventions,
}

impl ValueEncoder {
    fn values(&self, array: &ArrayRef, column: &Column, stores_numbers: bool) -> Result<Values> {
        let cast = |to| cast(array, &to).map_err(Error::internal);
        Ok(match column.kind {
            ColumnType::Boolean | ColumnType::Int16 | ColumnType::Int32 | ColumnType::Int64 => {
                Values::Integers(cast(DataType::Int64)?.as_primitive::<Int64Type>().clone())
            }
            ColumnType::Float32 | ColumnType::Float64 => {
                let reals = cast(DataType::Float64)?.as_primitive::<Float64Type>().clone();
                if let Some(row) = reals.iter().position(|real| real.is_some_and(f64::is_nan)) {
                    return Err(Error::in_value(
                        row,
                        &column.name,
                        "SQLite would store NaN as NULL. Replace it in the source",
                    ));
                }
                Values::Reals(reals)
            }
            ColumnType::Binary => Values::Blobs(array.as_binary().clone()),
            kind => {
                let text = render(array, column, Spelling::Exact, &self.conventions)?;
                if kind.is_number() && stores_numbers {
                    self.count_rounded(&text, column)?;
                }
                Values::Text(text)
            }
        })
    }

    /// SQLite keeps a number as a 64-bit integer if it is one, and else as a float.
    fn count_rounded(&self, numbers: &BinaryArray, column: &Column) -> Result<()> {
        let (mut tally, mut kept) = (self.conventions.losses.tally(&column.name), Vec::new());
        for (row, text) in
            numbers.iter().enumerate().filter_map(|(row, text)| Some((row, text.filter(|text| text.len() > 15)?)))
        {
            let is_integer = !text.contains(&b'.')
                && parse_decimal(text, 0).is_some_and(|(number, _)| i64::try_from(number).is_ok());
            kept.clear();
            push_float(
                &mut kept,
                str::from_utf8(text).ok().and_then(|text| text.parse::<f64>().ok()).unwrap_or_default(),
                false,
            );
            let is_kept =
                Number::scan(text).zip(Number::scan(&kept)).is_some_and(|(before, after)| before.has_value_of(&after));
            if !is_integer && !is_kept {
                tally.note(row, Loss::ROUNDED_FLOAT)?;
            }
        }
        Ok(())
    }
}

impl RowEncoder for ValueEncoder {
    type Encoded = Vec<Values>;

    fn encode(&self, batch: &Batch, encoded: &mut Vec<Values>) -> Result<usize> {
        let values = batch
            .arrays
            .iter()
            .zip(&self.columns)
            .map(|(array, (column, stores_numbers))| self.values(array, column, *stores_numbers));
        *encoded = values.collect::<Result<_>>()?;
        Ok(batch.arrays.iter().map(|array| array.to_data().get_slice_memory_size().unwrap_or_default()).sum())
    }
}

/// SQLite keeps no record of a commit, but the table's size shows it.
#[derive(Serialize, Deserialize)]
struct Footprint {
    rows_before: u64,
    rows_after: Option<u64>,
}

struct Inserting {
    connection: Connection,
    table: Table,
    /// Each row goes to these in turn, until one takes it.
    statements: Vec<String>,
    sent: u64,
    passed_over: u64,
    growth: Option<Growth>,
    footprint: Footprint,
    environment: Environment,
}

impl Transaction<Vec<Values>> for Inserting {
    fn footprint(&self) -> serde_json::Value {
        serde_json::json!(self.footprint)
    }

    fn send(&mut self, columns: &Vec<Values>, batch: &Batch) -> Result<()> {
        let statements = self.statements.iter().map(|sql| self.connection.sqlite.prepare(sql).map_err(failed));
        let mut statements = statements.collect::<Result<Vec<_>>>()?;
        let is_insert = |sql: &String| sql.starts_with("INSERT");
        let mut passed_over = 0;
        'rows: for row in 0..batch.rows {
            for (statement, sql) in statements.iter_mut().zip(&self.statements) {
                let values =
                    rusqlite::params_from_iter(columns.iter().map(|column| ToSqlOutput::Borrowed(column.at(row))));
                let before = self.connection.sqlite.total_changes();
                statement.execute(values).map_err(|error| {
                    failed(error)
                        .within(batch.origin.describe(row))
                        .within(format_args!("cannot load {}", self.table.title()))
                })?;
                // Unlike the statement's own count, this one includes what a view's trigger does.
                if self.connection.sqlite.total_changes() > before || is_insert(sql) {
                    continue 'rows;
                }
            }
            passed_over += 1;
        }
        (self.sent, self.passed_over) = (self.sent + batch.rows as u64, self.passed_over + passed_over);
        Ok(())
    }

    fn undoable(&mut self) -> Option<&mut dyn Session> {
        Some(&mut self.connection)
    }

    fn flush(&mut self) -> Result<()> {
        Ok(())
    }

    fn prepare(&mut self) -> Result<()> {
        self.footprint.rows_after = Some(count(&mut self.connection, &self.table.sql)?);
        changes::report_unmatched(self.passed_over, &self.table.title(), &self.environment)?;
        self.growth.as_ref().map_or(Ok(()), |growth| growth.check(&mut self.connection, self.sent))
    }

    fn commit(&mut self) -> Result<()> {
        self.connection.rows("COMMIT").map(drop)
    }

    fn abort(&mut self) -> Result<()> {
        // Closing the connection rolls back.
        Ok(())
    }
}

pub fn recover(spec: &DatabaseSinkSpec, context: &RunContext, remains: &Remains) -> Result<Recovered> {
    if remains.phase == Phase::Writing {
        return Ok(Recovered::RolledBack);
    }
    let Footprint { rows_before, rows_after } = remains.footprint()?;
    let mut connection = Connection::open(&spec.database, context, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    let table = Table::find(&mut connection, &spec.table)?;
    match count(&mut connection, &table.sql)? {
        _ if rows_after == Some(rows_before) && spec.mode != LoadMode::Insert => {
            Ok(Recovered::Unknown("SQLite keeps no record of an update".to_owned()))
        }
        rows if rows == rows_before && remains.totals.rows > 0 => Ok(Recovered::RolledBack),
        rows if Some(rows) == rows_after => {
            (remains.settle)(Phase::Committed).map(|()| Recovered::Committed(remains.totals))
        }
        _ => Ok(Recovered::Unknown(format!("{} has been changed since", table.title()))),
    }
}
