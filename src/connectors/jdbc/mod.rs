//! Any database with a JDBC driver, through the bridge. All SQL is written here, and Java only runs it.

mod binding;
mod catalogue;
mod connection;
mod console;
mod dialect;
mod literals;
mod loading;
mod options;
mod repertoire;
mod session;
mod sink;
mod snapshot;
mod source;
mod sql_server_times;
mod statements;
mod types;
mod values;

use std::sync::Arc;

use connection::Connection;
pub use options::{named_time_zone, usual_time_zone};

use super::joint::{SharedSnapshot, TableError, TableRequest};
use super::shared::login::DatabaseSpec;
use super::shared::sql::config::{DatabaseSinkSpec, DatabaseSourceSpec};
use super::shared::sql::one_server::OneServer;
use super::shared::sql::{self, Database};
use super::{Assignment, Console, Environment, Recovered, Sink, Source, SourceProfile, UnfinishedLoad, Wanted};
use crate::connectors::RunContext;
use crate::data::error::Result;

pub struct Jdbc;

impl Database for Jdbc {
    fn check_login(&self, spec: &DatabaseSpec, context: &RunContext) -> Result<()> {
        Connection::open(spec, context, usual_time_zone(spec).unwrap_or("UTC"))?;
        Ok(())
    }

    fn console(&self, spec: &DatabaseSpec, context: &RunContext, time_zone: &str) -> Result<Box<dyn Console>> {
        Ok(Box::new(Connection::open(spec, context, usual_time_zone(spec).unwrap_or(time_zone))?))
    }

    fn source(
        &self,
        spec: &DatabaseSourceSpec,
        wanted: &Wanted,
        assignment: Option<&Assignment>,
        environment: &Environment,
    ) -> Result<Box<dyn Source>> {
        sql::source::connect::<source::JdbcDriver>(spec, wanted, assignment, environment)
    }

    fn shared_snapshot(
        &self,
        tables: Vec<TableRequest<DatabaseSourceSpec>>,
        environment: &Environment,
    ) -> Result<Arc<dyn SharedSnapshot>, TableError> {
        sql::source::share_snapshot::<source::JdbcDriver>(tables, environment)
    }

    fn sink(
        &self,
        spec: &DatabaseSinkSpec,
        _source: &SourceProfile,
        environment: &Environment,
        _server: &OneServer,
    ) -> Result<Box<dyn Sink>> {
        Ok(Box::new(sink::JdbcSink::new(spec, environment)?))
    }

    fn recover(
        &self,
        _spec: &DatabaseSinkSpec,
        _context: &RunContext,
        unfinished: &UnfinishedLoad,
    ) -> Result<Recovered> {
        loading::recover(unfinished)
    }
}
