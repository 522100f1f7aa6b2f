//! What a kind of SQL database provides.

use std::sync::Arc;

use super::config::{DatabaseSinkSpec, DatabaseSourceSpec};
use super::one_server::OneServer;
use super::staged::CreateStage;
use super::tables::JobConnection;
use crate::connectors::change_log::{ChangeLog, has_no_log};
use crate::connectors::joint::{self, JointRun, SharedSnapshot, TableError, TableRequest};
use crate::connectors::shared::login::DatabaseSpec;
use crate::connectors::{
    Assignment, Console, Environment, Recovered, RunContext, Sink, Source, SourceProfile, UnfinishedLoad, Wanted,
};
use crate::data::error::Result;

/// A kind of database. Each has one line in the registry's `DATABASES`.
pub trait Database: Sync {
    /// Whether its URL names a file on this machine, and no hosts.
    fn is_a_local_file(&self) -> bool {
        false
    }

    /// The password that a file of this user's holds for a login that has none.
    fn stored_password(&self, _spec: &DatabaseSpec, _context: &RunContext) -> Result<Option<String>> {
        Ok(None)
    }

    /// Logs in, and disconnects.
    fn check_login(&self, spec: &DatabaseSpec, context: &RunContext) -> Result<()>;

    /// A connection that commits each statement by itself.
    fn console(&self, spec: &DatabaseSpec, context: &RunContext, time_zone: &str) -> Result<Box<dyn Console>>;

    /// Calls [`source::connect`](super::source::connect) with this database's driver.
    fn source(
        &self,
        spec: &DatabaseSourceSpec,
        wanted: &Wanted,
        assignment: Option<&Assignment>,
        environment: &Environment,
    ) -> Result<Box<dyn Source>>;

    /// Calls [`source::share_snapshot`](super::source::share_snapshot) with this database's driver.
    fn shared_snapshot(
        &self,
        tables: Vec<TableRequest<DatabaseSourceSpec>>,
        environment: &Environment,
    ) -> Result<Arc<dyn SharedSnapshot>, TableError>;

    /// Calls [`capture::connect`](super::capture::connect) with this database's log.
    fn change_log(
        &self,
        _spec: &DatabaseSpec,
        _subscriber: &str,
        _wanted: &Wanted,
        _is_dry: bool,
        _environment: &Environment,
    ) -> Result<Box<dyn ChangeLog>> {
        Err(has_no_log())
    }

    /// Removes what the server keeps for a job that follows its log, and names each thing.
    fn unsubscribe(&self, _spec: &DatabaseSpec, _subscriber: &str, _context: &RunContext) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// A connection over which the tables of a job are loaded in one transaction.
    fn job_connection(&self, _spec: &DatabaseSpec, _run: &JointRun) -> Result<Box<dyn JobConnection>> {
        Err(joint::not_joinable())
    }

    /// A sink that loads the table over one connection, in one transaction.
    ///
    /// A database that several connections can load at once keeps them all on `server`.
    fn sink(
        &self,
        spec: &DatabaseSinkSpec,
        source: &SourceProfile,
        environment: &Environment,
        server: &OneServer,
    ) -> Result<Box<dyn Sink>>;

    /// A console on the server that [`Self::sink`] would load.
    fn load_console(&self, spec: &DatabaseSpec, context: &RunContext, _server: &OneServer) -> Result<Box<dyn Console>> {
        self.console(spec, context, "UTC")
    }

    /// How to create a staging table, whose rows need not survive a crash.
    ///
    /// `None` if several connections cannot load one table at once.
    fn stage_creator(&self) -> Option<CreateStage> {
        None
    }

    /// Ends the transaction of one load from `sink`, in the phase `Writing` or `Committing`, and says how it has ended.
    ///
    /// It promises what [`SinkConfig::recover`](crate::connectors::config::SinkConfig::recover) does.
    fn recover(&self, spec: &DatabaseSinkSpec, context: &RunContext, unfinished: &UnfinishedLoad) -> Result<Recovered>;
}
