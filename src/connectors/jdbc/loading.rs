//! The transaction of a load: batches of rows for the statements that the child has prepared.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::binding::{self, Binding};
use super::connection::{Connection, failure};
use super::dialect::Dialect;
use super::statements::{self, Key, Step};
use super::types::Field;
use crate::bridge::{Refusal, Reply, Request};
use crate::connectors::shared::sql::changes::{Growth, Keyed, PassedOver};
use crate::connectors::shared::sql::load::{RowEncoder, Transaction};
use crate::connectors::shared::sql::{Savepoint, Session};
use crate::connectors::{Environment, Recovered, UnfinishedLoad};
use crate::data::batch::{Batch, Origin};
use crate::data::error::{Error, Result};
use crate::data::journal::Phase;
use crate::formats::values::CodecContext;

pub struct Encoder {
    pub bindings: Vec<Binding>,
    /// The columns of the update key.
    pub key: Vec<usize>,
    pub codec_context: CodecContext,
}

/// Rows that follow each other, and have NULL in the same columns of the key.
pub struct Stretch {
    rows: Range<usize>,
    nulls: Vec<usize>,
    request: Request,
}

impl RowEncoder for Encoder {
    type Encoded = Vec<Stretch>;

    fn encode(&self, batch: &Batch, stretches: &mut Vec<Stretch>) -> Result<usize> {
        let columns = batch.arrays.iter().zip(&self.bindings);
        let columns = columns.map(|(array, binding)| binding.encode(array, &self.codec_context));
        let columns = columns.collect::<Result<Vec<_>>>()?;
        let nulls_of = |row| self.key.iter().copied().filter(move |index| batch.arrays[*index].is_null(row));
        stretches.clear();
        let mut start = 0;
        while start < batch.rows {
            let end = (start..batch.rows).find(|row| nulls_of(*row).ne(nulls_of(start))).unwrap_or(batch.rows);
            let columns: Vec<_> = columns.iter().map(|column| column.slice(start, end - start)).collect();
            let request = Request::load(end - start, &columns);
            stretches.push(Stretch { rows: start..end, nulls: nulls_of(start).collect(), request });
            start = end;
        }
        Ok(stretches.iter().map(|stretch| stretch.request.size()).sum())
    }
}

/// What the child does with each row.
pub enum Work {
    Run(Step),
    Change(Keyed),
    /// For a scan: it only asks whether the table has the key.
    LookUp(Keyed),
}

#[derive(Serialize, Deserialize)]
struct RecoveryRecord {
    has_transactions: bool,
}

pub struct Loading {
    pub connection: Connection,
    pub is_undoable: bool,
    pub title: String,
    /// The table's name with its hints.
    pub table: String,
    pub fields: Vec<Field>,
    pub work: Work,
    /// The columns of the key that the prepared statements take to be NULL.
    pub nulls: Vec<usize>,
    pub sent: u64,
    pub passed_over: PassedOver,
    pub growth: Option<Growth>,
    pub environment: Environment,
}

impl Loading {
    /// Has the child prepare the statements.
    pub fn prepare_statements(&mut self, batch_size: impl std::fmt::Display) -> Result<()> {
        let Self { connection, table, fields, nulls, .. } = self;
        let steps = match &self.work {
            Work::Run(step) => vec![step.clone()],
            Work::Change(keyed) => {
                let has_large_objects = fields.iter().any(Field::is_large_object);
                statements::keyed(connection.dialect, table, &Key { keyed, nulls }, has_large_objects)
            }
            Work::LookUp(keyed) => vec![statements::find(table, &Key { keyed, nulls })],
        };
        let parameters: Vec<_> = fields.iter().map(|field| binding::parameter(field, connection.dialect)).collect();
        let mut request = Request::new("prepare")
            .list(parameters.iter().map(|(wire, _)| format!("{wire:?}")))
            .list(parameters.iter().map(|(_, sql_type)| sql_type))
            .text(batch_size)
            .text(steps.len());
        for step in &steps {
            request = request.text(format_args!("{:?}", step.action)).text(&step.sql).list(&step.parameters);
        }
        connection.call(&request).map_err(|error| error.within(format_args!("cannot load {}", self.title)))?;
        Ok(())
    }

    fn ask(&mut self, request: &Request) -> Result<Result<Reply, Refusal>> {
        // Their drivers mark every row of a batch as failed. With rejects, the search for the row is under way already.
        let hides_row = self.connection.is_really(Dialect::Postgres) || self.connection.is_really(Dialect::MySql);
        if !hides_row || !self.is_undoable || self.environment.codec_context.rejects.are_allowed() {
            return self.connection.channel.ask(request);
        }
        self.connection.savepoint(Savepoint::Set)?;
        let refusal = match self.connection.channel.ask(request)? {
            Ok(reply) => return self.connection.savepoint(Savepoint::Release).map(|()| Ok(reply)),
            Err(refusal) => refusal,
        };
        if refusal.row.is_some() || self.connection.savepoint(Savepoint::Undo).is_err() {
            return Ok(Err(refusal));
        }
        self.prepare_statements(1)?;
        Ok(Err(self.connection.channel.ask(request)?.err().unwrap_or(refusal)))
    }

    fn refused(&self, refusal: &Refusal, origin: &Origin) -> Error {
        let mut error = failure(self.connection.dialect, refusal);
        if let Some(field) = refusal.column.and_then(|index| self.fields.get(index)) {
            error = error.within(format_args!("column {}", field.name.escape_debug()));
        }
        let error = match refusal.row {
            Some(row) => error.at_row(origin.describe(row)),
            None => error.and(format_args!("The row is at or after {}", origin.describe(0))),
        };
        error.within(format_args!("cannot load {}", self.title))
    }
}

impl Transaction<Vec<Stretch>> for Loading {
    fn recovery_record(&self) -> serde_json::Value {
        serde_json::json!(RecoveryRecord { has_transactions: self.connection.has_transactions })
    }

    fn send(&mut self, stretches: &Vec<Stretch>, batch: &Batch) -> Result<()> {
        let mut passed_over = self.passed_over;
        for Stretch { rows, nulls, request } in stretches {
            if *nulls != self.nulls {
                self.nulls.clone_from(nulls);
                self.prepare_statements(self.connection.options.batch_size)?;
            }
            let reply =
                self.ask(request)?.map_err(|refusal| self.refused(&refusal, &batch.origin.starting_at(rows.start)))?;
            let [unmatched, skipped] = reply.words()?.map(|count| count.parse::<u64>().map_err(Error::internal));
            passed_over.unmatched += unmatched?;
            passed_over.skipped += skipped?;
        }
        self.passed_over = passed_over;
        self.sent += batch.rows as u64;
        Ok(())
    }

    fn undoable(&mut self) -> Option<&mut dyn Session> {
        if self.is_undoable { Some(&mut self.connection) } else { None }
    }

    fn flush(&mut self) -> Result<()> {
        Ok(())
    }

    fn prepare(&mut self) -> Result<()> {
        if let Some(growth) = &self.growth {
            growth.check(&mut self.connection, self.sent)?;
        }
        self.passed_over.report(&self.title, &self.environment)
    }

    fn commit(&mut self) -> Result<()> {
        self.connection.call(&Request::new("commit"))?;
        Ok(())
    }

    /// Closing the channel rolls back.
    fn abort(&mut self) -> Result<()> {
        let left = || Error::database(format!("{} rows or a few more stay in {}", self.sent, self.title));
        if self.connection.has_transactions || matches!(self.work, Work::LookUp(_)) { Ok(()) } else { Err(left()) }
    }
}

pub fn recover(unfinished: &UnfinishedLoad) -> Result<Recovered> {
    Ok(match unfinished.record()? {
        RecoveryRecord { has_transactions: false } => Recovered::Unknown("its driver has no transactions".to_owned()),
        _ if unfinished.phase == Phase::Writing => Recovered::RolledBack,
        _ => Recovered::Unknown("JDBC cannot ask what became of a commit".to_owned()),
    })
}
