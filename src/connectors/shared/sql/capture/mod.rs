//! Change capture, as far as it is the same for every database.
//!
//! A batch reads the log into a temporary file, and keeps the last version of each row. Whatever the log cannot tell,
//! such as the values that DDL has changed, is answered in one way: the table is copied again, from a snapshot at the
//! position where the batch ends.

mod changes;
mod history;
mod planning;
mod reading;
mod snapshot;
mod spool;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub use self::changes::{Capture, Form, Values};
pub use self::planning::connect;
use super::source::{Described, Driver};
use crate::connectors::change_log::{Followed, Need, Subscription};
use crate::connectors::joint::TableError;
use crate::connectors::shared::login::DatabaseSpec;
use crate::connectors::{Environment, Wanted};
use crate::data::error::Result;

/// One database's log. For each try at a batch, the calls come in the order in which they stand here.
pub trait Log: Subscription + Sized + 'static {
    type Driver: Driver;
    /// Tells of any transaction whether it lies before. Checkpoints store it.
    type Position: Serialize + DeserializeOwned;
    /// Stays the same for as long as the log tells all changes of a table's values. Checkpoints store it.
    type Shape: Serialize + DeserializeOwned + PartialEq;

    /// Unless `is_dry`, it waits for any other run of `subscriber`, if the source keeps anything for that.
    fn connect(
        database: &DatabaseSpec,
        subscriber: &str,
        wanted: &Wanted,
        is_dry: bool,
        environment: &Environment,
    ) -> Result<Self>;

    /// Ends what an earlier try has begun, and lends its connection to describe the tables.
    fn start_over(&mut self) -> Result<(&Self::Driver, &mut <Self::Driver as Driver>::Connection)>;

    /// Asks the catalogue about the tables, and gives what the source lacks. It changes nothing.
    fn inspect(&mut self, tables: &[LoggedTable<Self>]) -> Result<Vec<Need>, TableError>;

    /// Fails if this is not the log that the tables' positions are in. It changes nothing.
    fn check_is_same_log(&mut self, tables: &[LoggedTable<Self>]) -> Result<()>;

    /// Has the source keep the changes of all tables from now on.
    fn subscribe(&mut self, _tables: &[LoggedTable<Self>]) -> Result<()> {
        Ok(())
    }

    /// Of each table: now, or after `fix_end` at that position or later.
    fn shapes(&mut self, tables: &[LoggedTable<Self>]) -> Result<Vec<Self::Shape>>;

    /// Whether a table whose shape has changed since its start can still do without a copy.
    fn can_go_on(&self, index: usize, table: &LoggedTable<Self>) -> bool;

    /// Comes before the snapshot of these tables.
    fn before_copy(&mut self, _tables: &[usize]) -> Result<()> {
        Ok(())
    }

    /// Settles where the batch ends: at a snapshot's log position, or else at the log's present end.
    fn fix_end(&mut self, of_snapshot: Option<&str>) -> Result<()>;

    /// Gives `capture` each change between a table's start and the end, and gives the position that it has reached.
    fn read(&mut self, tables: &[LoggedTable<Self>], capture: &mut Capture) -> Result<Self::Position, TableError>;
}

/// A table that follows the log. A [`TableError`] of a [`Log`] has its position among these.
pub struct LoggedTable<L: Log> {
    pub described: Described<<L::Driver as Driver>::Layout>,
    pub followed: Followed,
    pub start: Option<(L::Position, L::Shape)>,
    pub environment: Environment,
}

impl<L: Log> LoggedTable<L> {
    pub fn position(&self) -> Option<&L::Position> {
        self.start.as_ref().map(|(position, _)| position)
    }

    pub fn title(&self) -> String {
        self.described.table.title()
    }
}
