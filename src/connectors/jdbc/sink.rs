//! Loads a table by batches of prepared statements, in one transaction.

use serde::{Deserialize, Serialize};
use tracing::warn;

use super::connection::{Connection, Isolation, failure};
use super::statements::{self, Step};
use super::types::{Field, Wire};
use super::values;
use crate::bridge::Request;
use crate::connectors::sql::changes::{self, Growth, Keyed};
use crate::connectors::sql::load::{self, RowEncoder, TableLoad, TargetColumn, Transaction};
use crate::connectors::sql::selection::NO_ROWS;
use crate::connectors::sql::{Session, Table, stage_table};
use crate::connectors::{Environment, Load, Recovered, Remains, Sink};
use crate::formats::values::Conventions;
use crate::model::batch::Batch;
use crate::model::error::{Error, Result, quoted};
use crate::model::journal::Phase;
use crate::model::schema::Column;
use crate::model::spec::{DatabaseSinkSpec, LoadMode};
use crate::model::target::Target;

pub struct JdbcSink {
    connection: Connection,
    table: Table,
    fields: Vec<Field>,
    target: Target,
    mode: LoadMode,
    environment: Environment,
}

impl JdbcSink {
    pub fn new(spec: &DatabaseSinkSpec, environment: &Environment) -> Result<Self> {
        let mut connection = Connection::for_run(&spec.database, environment)?;
        let (table, fields, listed) = if spec.mode == LoadMode::Call {
            connection.procedure(&spec.table).map(|(procedure, parameters)| (procedure, parameters, Vec::new()))?
        } else {
            let table = Table::find(&mut connection, &spec.table)?;
            stage_table::check(&mut connection, spec, &table)?;
            let fields = connection.query(&format!("SELECT * FROM {} WHERE {NO_ROWS}", table.sql), 1)?;
            let listed = connection.listed_columns(&table)?;
            (table, fields, listed)
        };
        let column = |field: &Field| {
            let mut column = TargetColumn::new(field.writing(connection.dialect).0);
            if let Some(listed) = listed.iter().find(|listed| listed.name == field.name) {
                column.is_generated = listed.is_computed;
                column.has_default = listed.is_filled;
                column.is_required = !listed.is_nullable;
            }
            column
        };
        let target = load::target(spec, &table, &fields.iter().map(column).collect::<Vec<_>>())?;
        Ok(Self { connection, table, fields, target, mode: spec.mode.clone(), environment: environment.clone() })
    }

    fn steps(&self, columns: &[Column]) -> Result<Vec<Step>> {
        let table = self.connection.options.hinted(&self.table.sql);
        if let Some(keyed) = Keyed::of(&self.mode, columns, &self.connection)? {
            return Ok(statements::keyed(self.connection.dialect, &table, &keyed));
        } else if self.mode == LoadMode::Insert {
            let names: Vec<_> = columns.iter().map(|column| self.connection.quote_name(&column.name)).collect();
            return Ok(vec![statements::insert(&table, &names)]);
        }
        let place = |field: &Field| {
            let lacking = || {
                Error::invalid(format!(
                    "the argument {} gets no value. Only the last ones may be left out",
                    quoted(&field.name)
                ))
            };
            columns.iter().position(|column| column.name == field.name).ok_or_else(lacking)
        };
        let parameters = self.fields.iter().take(columns.len()).map(place).collect::<Result<_>>()?;
        Ok(vec![statements::call(&self.table.sql, parameters)])
    }

    /// Has the child prepare the statements, and gives the wire of each column.
    fn prepare(&mut self, columns: &[Column]) -> Result<Vec<Wire>> {
        let field = |column: &Column| self.fields.iter().find(|field| field.name == column.name);
        let fields: Vec<_> = columns.iter().filter_map(field).collect();
        let (wires, steps): (Vec<_>, _) =
            (fields.iter().map(|field| field.writing(self.connection.dialect).1).collect(), self.steps(columns)?);
        let request = Request::new("prepare")
            .list(wires.iter().map(|wire| format!("{wire:?}")))
            .list(fields.iter().map(|field| field.sql_type))
            .text(self.connection.options.batch_size)
            .text(steps.len());
        let add = |request: Request, step: &Step| {
            request.text(format_args!("{:?}", step.action)).text(&step.sql).list(&step.parameters)
        };
        self.connection.call(&steps.iter().fold(request, add)).map(|_| wires)
    }
}

impl Sink for JdbcSink {
    fn target(&self) -> Option<&Target> {
        Some(&self.target)
    }

    fn check(&mut self, columns: &[Column]) -> Result<()> {
        self.steps(columns).map(drop)
    }

    fn begin(mut self: Box<Self>, columns: &[Column], _journalled: bool) -> Result<Box<dyn Load>> {
        if !self.connection.has_transactions {
            warn!("This driver has no transactions, so a run that fails leaves the rows that it has sent.");
        }
        if self.connection.options.identity_insert {
            self.connection.execute(&format!("SET IDENTITY_INSERT {} ON", self.table.sql), 0)?;
        }
        self.connection.begin(Isolation::Unchanged)?;
        stage_table::clear(&mut self.connection, &self.environment)?;
        let growth = Growth::watch(&mut self.connection, &self.table, &self.mode, &self.environment)?;
        let wires =
            self.prepare(columns).map_err(|error| error.within(format_args!("cannot load {}", self.target.name)))?;
        let Self { connection, target, mode, environment, .. } = *self;
        let encoder = Encoder { columns: columns.to_vec(), wires, conventions: environment.conventions.clone() };
        let loading = Loading {
            is_undoable: connection.has_transactions && mode != LoadMode::Call,
            connection,
            title: target.name,
            columns: columns.to_vec(),
            sent: 0,
            passed_over: 0,
            growth,
            environment: environment.clone(),
        };
        Ok(TableLoad::boxed(encoder, loading, &environment))
    }
}

struct Encoder {
    columns: Vec<Column>,
    wires: Vec<Wire>,
    conventions: Conventions,
}

impl RowEncoder for Encoder {
    type Encoded = Request;

    fn encode(&self, batch: &Batch, encoded: &mut Request) -> Result<usize> {
        let columns = batch.arrays.iter().zip(&self.columns).zip(&self.wires);
        let columns = columns.map(|((array, column), wire)| values::encode(array, column, *wire, &self.conventions));
        *encoded = Request::load(batch.rows, &columns.collect::<Result<Vec<_>>>()?);
        Ok(encoded.size())
    }
}

#[derive(Serialize, Deserialize)]
struct Footprint {
    has_transactions: bool,
}

struct Loading {
    connection: Connection,
    is_undoable: bool,
    title: String,
    columns: Vec<Column>,
    sent: u64,
    passed_over: u64,
    growth: Option<Growth>,
    environment: Environment,
}

impl Transaction<Request> for Loading {
    fn footprint(&self) -> serde_json::Value {
        serde_json::json!(Footprint { has_transactions: self.connection.has_transactions })
    }

    fn send(&mut self, request: &Request, batch: &Batch) -> Result<()> {
        let reply = self.connection.channel.ask(request)?.map_err(|refusal| {
            let mut error = failure(self.connection.dialect, &refusal);
            if let Some(column) = refusal.column.and_then(|index| self.columns.get(index)) {
                error = error.within(format_args!("column {}", column.name.escape_debug()));
            }
            match refusal.row {
                Some(row) => error.within(batch.origin.describe(row)),
                None => error.and(format_args!("The row is at or after {}", batch.origin.describe(0))),
            }
            .within(format_args!("cannot load {}", self.title))
        })?;
        let [passed_over] = reply.words()?;
        self.passed_over += passed_over.parse::<u64>().map_err(Error::internal)?;
        self.sent += batch.rows as u64;
        Ok(())
    }

    fn undoable(&mut self) -> Option<&mut dyn Session> {
        self.is_undoable.then_some(&mut self.connection)
    }

    fn flush(&mut self) -> Result<()> {
        Ok(())
    }

    fn prepare(&mut self) -> Result<()> {
        changes::report_unmatched(self.passed_over, &self.title, &self.environment)?;
        self.growth.as_ref().map_or(Ok(()), |growth| growth.check(&mut self.connection, self.sent))
    }

    fn commit(&mut self) -> Result<()> {
        self.connection.call(&Request::new("commit")).map(drop)
    }

    /// Closing the channel rolls back.
    fn abort(&mut self) -> Result<()> {
        let left = || Error::database(format!("{} rows or a few more stay in {}", self.sent, self.title));
        if self.connection.has_transactions { Ok(()) } else { Err(left()) }
    }
}

pub fn recover(remains: &Remains) -> Result<Recovered> {
    Ok(match remains.footprint()? {
        Footprint { has_transactions: false } => Recovered::Unknown("its driver has no transactions".to_owned()),
        _ if remains.phase == Phase::Writing => Recovered::RolledBack,
        _ => Recovered::Unknown("JDBC cannot ask what became of a commit".to_owned()),
    })
}
