//! What a database with a log of its changes gives a job in the mode `changes`.
//!
//! The engine calls [`connect`] before it reads the targets' checkpoints, and [`ChangeLog::read`] with what they say.
//! Around the commit it then tells the batch's [`Subscription`] what has become of it.

use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;

use super::joint::{SharedSnapshot, TableError, TableRequest};
use super::registry::database;
use super::{Environment, RunContext, SourceSpec, Wanted};
use crate::data::error::{Error, Result};
use crate::data::table_checkpoint::LogMark;

/// A connection to the source, which keeps other runs of the same job waiting for as long as it lives.
pub trait ChangeLog: Send {
    /// Reads the log up to its present end, and takes a snapshot there of each table that the log cannot bring so far.
    fn read(self: Box<Self>, request: BatchRequest) -> Result<(Arc<dyn SharedSnapshot>, LogBatch), TableError>;
}

pub struct BatchRequest<'a> {
    /// All tables of the job.
    pub tables: Vec<TableRequest<'a>>,
    /// For each of them. `None` for one in another mode, which is read from the snapshot.
    pub followed: Vec<Option<Followed>>,
    /// Past this, a batch ends with the transaction that it is in, unless it needs a snapshot.
    pub most_bytes: u64,
    /// Whether all tables are copied again, whatever has become of the log.
    pub is_resync: bool,
    /// A dry run changes nothing at the source, and reads no log.
    pub is_dry: bool,
    /// The whole job's.
    pub environment: &'a Environment,
}

/// A table that follows the log.
#[derive(Clone)]
pub struct Followed {
    /// Empty if it has none.
    pub key: Vec<String>,
    /// Whether the target gets a row for each change, and not the rows as they now are.
    pub keeps_history: bool,
    /// `None` if it has not been copied yet.
    pub start: Option<LogMark>,
    /// Whether the target needs all rows, whatever the log has.
    pub needs_copy: bool,
}

/// What a batch has for one table.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Delivery {
    /// All its rows.
    Copy,
    /// Its new and changed rows, and the keys of so many deleted ones.
    Changes {
        deleted: u64,
    },
    Nothing,
}

pub struct TableBatch {
    pub delivery: Delivery,
    /// Where it stands once the batch has committed.
    pub mark: LogMark,
}

pub struct LogBatch {
    /// For each table of the job. `None` for one in another mode.
    pub tables: Vec<Option<TableBatch>>,
    /// Only a dry run goes on with any.
    pub needs: Vec<Need>,
    /// Whether it has ended before the log does.
    pub is_cut: bool,
    /// The moment of the source that it shows, in epoch milliseconds.
    pub time_ms: i64,
    pub subscription: Box<dyn Subscription>,
}

/// A setting or a grant that the source lacks.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Need {
    pub cause: String,
    /// The statement that mends it.
    pub remedy: String,
}

/// What the source keeps for a job. If it is dropped before `keep`, what this batch has created there is removed.
pub trait Subscription: Send {
    /// Before the commit: has the source keep its log from this batch on, also after a crash.
    fn secure(&mut self) -> Result<()> {
        Ok(())
    }

    /// The batch has committed, or may have.
    fn keep(&mut self) {}

    /// Lets the source forget what lies before all of these committed positions, and any table that the job has lost.
    /// Gives the bytes of log that the job still needs.
    fn acknowledge(&mut self, positions: &[&Value]) -> Result<u64>;
}

/// `subscriber` is the same for all runs of a job, and a valid name in any database.
pub fn connect(
    source: &SourceSpec,
    subscriber: &str,
    wanted: &Wanted,
    is_dry: bool,
    environment: &Environment,
) -> Result<Box<dyn ChangeLog>> {
    let SourceSpec::Database(source) = source else { return Err(has_no_log()) };
    database(&source.database)?.change_log(&source.database, subscriber, wanted, is_dry, environment)
}

/// Removes what the source keeps for a job, and gives the name of each thing.
pub fn unsubscribe(source: &SourceSpec, subscriber: &str, context: &RunContext) -> Result<Vec<String>> {
    let SourceSpec::Database(source) = source else { return Err(has_no_log()) };
    database(&source.database)?.unsubscribe(&source.database, subscriber, context)
}

pub fn has_no_log() -> Error {
    Error::invalid("the mode changes reads the log of PostgreSQL, MySQL or MariaDB, through Ladle's own clients")
        .hint("Give {mode=merge}, or another {source.url}")
}

/// The error for a log that no longer leads on from a checkpoint.
pub fn gap(cause: impl std::fmt::Display) -> Error {
    Error::invalid(format!("{cause}, so some changes can no longer be read"))
        .and("To copy the tables again, run the job once with --resync, or on a server with resync=true")
}
