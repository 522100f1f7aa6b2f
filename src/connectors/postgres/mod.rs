//! PostgreSQL: queries for reading, and binary COPY for loading.

mod activity;
mod behaviour;
mod change_log;
mod changes;
mod client;
mod console;
mod copy;
mod dead_runs;
mod decode;
mod definitions;
mod encode;
mod handshake;
mod insertion;
mod job_connection;
mod known_tables;
mod lists;
mod login;
mod orphans;
mod password_file;
mod planning;
mod pooler;
mod recovery;
mod routine;
mod sequences;
mod server;
mod settings;
mod sink;
mod source;
mod staged_rows;
mod types;

use std::sync::Arc;

pub use client::Client;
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

pub struct Postgres;

impl Database for Postgres {
    fn stored_password(&self, spec: &DatabaseSpec, context: &RunContext) -> Result<Option<String>> {
        let login = Login::new(spec, context)?;
        login.hosts.iter().find_map(|host| login.stored_password(host).transpose()).transpose()
    }

    fn check_login(&self, spec: &DatabaseSpec, context: &RunContext) -> Result<()> {
        Client::connect(&Login::new(spec, context)?, &context.control)?;
        Ok(())
    }

    fn console(&self, spec: &DatabaseSpec, context: &RunContext, time_zone: &str) -> Result<Box<dyn Console>> {
        Ok(Box::new(Client::for_statements(&Login::new(spec, context)?, &context.control, time_zone)?))
    }

    fn source(
        &self,
        spec: &DatabaseSourceSpec,
        wanted: &Wanted,
        assignment: Option<&Assignment>,
        environment: &Environment,
    ) -> Result<Box<dyn Source>> {
        sql::source::connect::<source::PostgresDriver>(spec, wanted, assignment, environment)
    }

    fn shared_snapshot(
        &self,
        tables: Vec<TableRequest<DatabaseSourceSpec>>,
        environment: &Environment,
    ) -> Result<Arc<dyn SharedSnapshot>, TableError> {
        sql::source::share_snapshot::<source::PostgresDriver>(tables, environment)
    }

    fn change_log(
        &self,
        spec: &DatabaseSpec,
        subscriber: &str,
        wanted: &Wanted,
        is_dry: bool,
        environment: &Environment,
    ) -> Result<Box<dyn ChangeLog>> {
        sql::capture::connect::<change_log::PostgresLog>(spec, subscriber, wanted, is_dry, environment)
    }

    fn unsubscribe(&self, spec: &DatabaseSpec, subscriber: &str, context: &RunContext) -> Result<Vec<String>> {
        change_log::unsubscribe(spec, subscriber, context)
    }

    fn job_connection(&self, spec: &DatabaseSpec, run: &JointRun) -> Result<Box<dyn JobConnection>> {
        job_connection::connect(spec, run)
    }

    fn sink(
        &self,
        spec: &DatabaseSinkSpec,
        _source: &SourceProfile,
        environment: &Environment,
        server: &OneServer,
    ) -> Result<Box<dyn Sink>> {
        Ok(Box::new(sink::PostgresSink::new(spec, environment, server)?))
    }

    fn load_console(&self, spec: &DatabaseSpec, context: &RunContext, server: &OneServer) -> Result<Box<dyn Console>> {
        let login = Login::for_load(spec, context)?;
        Ok(Box::new(server::connect(server, || Client::for_rows(&login, &context.control, Some("UTC")))?))
    }

    fn stage_creator(&self) -> Option<CreateStage> {
        Some(|session, stage, select| session.run(&format!("CREATE UNLOGGED TABLE {} AS {select}", stage.sql)))
    }

    fn recover(&self, spec: &DatabaseSinkSpec, context: &RunContext, unfinished: &UnfinishedLoad) -> Result<Recovered> {
        recovery::recover(spec, context, unfinished)
    }
}
