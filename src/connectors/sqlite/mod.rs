//! SQLite files.

mod connection;
mod console;
mod definitions;
mod encode;
mod job_connection;
mod sink;
mod source;
mod statements;
mod types;

use std::sync::Arc;

use connection::Connection;
use rusqlite::OpenFlags;

use super::joint::{JointRun, SharedSnapshot, TableError, TableRequest};
use super::shared::login::DatabaseSpec;
use super::shared::sql::Session;
use super::shared::sql::config::{DatabaseSinkSpec, DatabaseSourceSpec};
use super::shared::sql::one_server::OneServer;
use super::shared::sql::tables::JobConnection;
use super::shared::sql::{self, Database};
use super::{Assignment, Console, Environment, Recovered, Sink, Source, SourceProfile, UnfinishedLoad, Wanted};
use crate::connectors::RunContext;
use crate::data::error::Result;

pub struct Sqlite;

impl Database for Sqlite {
    fn is_a_local_file(&self) -> bool {
        true
    }

    fn check_login(&self, spec: &DatabaseSpec, context: &RunContext) -> Result<()> {
        Connection::open(spec, context, OpenFlags::SQLITE_OPEN_READ_ONLY)?.run("SELECT 1 FROM sqlite_master LIMIT 1")
    }

    fn console(&self, spec: &DatabaseSpec, context: &RunContext, _time_zone: &str) -> Result<Box<dyn Console>> {
        Ok(Box::new(Connection::open(spec, context, OpenFlags::SQLITE_OPEN_READ_WRITE)?))
    }

    fn source(
        &self,
        spec: &DatabaseSourceSpec,
        wanted: &Wanted,
        assignment: Option<&Assignment>,
        environment: &Environment,
    ) -> Result<Box<dyn Source>> {
        sql::source::connect::<source::SqliteDriver>(spec, wanted, assignment, environment)
    }

    fn shared_snapshot(
        &self,
        tables: Vec<TableRequest<DatabaseSourceSpec>>,
        environment: &Environment,
    ) -> Result<Arc<dyn SharedSnapshot>, TableError> {
        sql::source::share_snapshot::<source::SqliteDriver>(tables, environment)
    }

    fn job_connection(&self, spec: &DatabaseSpec, run: &JointRun) -> Result<Box<dyn JobConnection>> {
        job_connection::connect(spec, run)
    }

    fn sink(
        &self,
        spec: &DatabaseSinkSpec,
        source: &SourceProfile,
        environment: &Environment,
        _server: &OneServer,
    ) -> Result<Box<dyn Sink>> {
        Ok(Box::new(sink::SqliteSink::new(spec, source, environment)?))
    }

    fn recover(&self, spec: &DatabaseSinkSpec, context: &RunContext, unfinished: &UnfinishedLoad) -> Result<Recovered> {
        sink::recover(spec, context, unfinished)
    }
}
