//! MySQL and MariaDB: rows streamed in the binary protocol, and loaded by LOAD DATA or multi-row inserts.

mod activity;
mod binlog;
mod changes;
mod client;
mod console;
mod dead_runs;
mod decode;
mod definitions;
mod encode;
mod handshake;
mod job_connection;
mod loading;
mod login;
mod own_parents;
mod packets;
mod partial_rows;
mod planning;
mod recovery;
mod replay;
mod server;
mod sink;
mod snapshots;
mod source;
mod stage;
mod statements;
mod table_engine;
mod tables_behind;
mod transaction;
mod types;
mod url_zone;
mod xa_conflicts;
mod xa_counts;

use std::sync::Arc;

use client::Client;
use login::Login;

use super::change_log::ChangeLog;
use super::joint::{JointRun, SharedSnapshot, TableError, TableRequest};
use super::shared::login::DatabaseSpec;
use super::shared::sql::config::{DatabaseSinkSpec, DatabaseSourceSpec};
use super::shared::sql::one_server::OneServer;
use super::shared::sql::staged::CreateStage;
use super::shared::sql::tables::JobConnection;
use super::shared::sql::{self, Database};
use super::{Assignment, Console, Environment, Recovered, Sink, Source, SourceProfile, UnfinishedLoad, Wanted};
use crate::connectors::RunContext;
use crate::data::error::Result;

pub struct MySql;

impl Database for MySql {
    fn check_login(&self, spec: &DatabaseSpec, context: &RunContext) -> Result<()> {
        Client::connect(&Login::new(spec, context)?, &context.control)?;
        Ok(())
    }

    fn console(&self, spec: &DatabaseSpec, context: &RunContext, _time_zone: &str) -> Result<Box<dyn Console>> {
        let login = Login { is_for_statements: true, ..Login::new(spec, context)? };
        Ok(Box::new(Client::connect(&login, &context.control)?))
    }

    fn source(
        &self,
        spec: &DatabaseSourceSpec,
        wanted: &Wanted,
        assignment: Option<&Assignment>,
        environment: &Environment,
    ) -> Result<Box<dyn Source>> {
        sql::source::connect::<source::MySqlDriver>(spec, wanted, assignment, environment)
    }

    fn shared_snapshot(
        &self,
        tables: Vec<TableRequest<DatabaseSourceSpec>>,
        environment: &Environment,
    ) -> Result<Arc<dyn SharedSnapshot>, TableError> {
        sql::source::share_snapshot::<source::MySqlDriver>(tables, environment)
    }

    fn change_log(
        &self,
        spec: &DatabaseSpec,
        subscriber: &str,
        wanted: &Wanted,
        is_dry: bool,
        environment: &Environment,
    ) -> Result<Box<dyn ChangeLog>> {
        sql::capture::connect::<binlog::Binlog>(spec, subscriber, wanted, is_dry, environment)
    }

    fn job_connection(&self, spec: &DatabaseSpec, run: &JointRun) -> Result<Box<dyn JobConnection>> {
        job_connection::connect(spec, run)
    }

    fn sink(
        &self,
        spec: &DatabaseSinkSpec,
        source: &SourceProfile,
        environment: &Environment,
        server: &OneServer,
    ) -> Result<Box<dyn Sink>> {
        Ok(Box::new(sink::MySqlSink::new(spec, source, environment, server)?))
    }

    fn load_console(&self, spec: &DatabaseSpec, context: &RunContext, server: &OneServer) -> Result<Box<dyn Console>> {
        Ok(Box::new(server::connect_to_load(&Login::new(spec, context)?, &context.control, server)?))
    }

    fn stage_creator(&self) -> Option<CreateStage> {
        Some(stage::create)
    }

    fn recover(&self, spec: &DatabaseSinkSpec, context: &RunContext, unfinished: &UnfinishedLoad) -> Result<Recovered> {
        recovery::recover(spec, context, unfinished)
    }
}
