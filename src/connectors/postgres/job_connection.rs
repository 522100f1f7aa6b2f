//! The one transaction in which the tables of a job are loaded.

use super::client::Client;
use super::copy::DURABLE_COMMIT;
use super::login::Login;
use super::sink::PostgresSink;
use crate::connectors::joint::JointRun;
use crate::connectors::shared::login::DatabaseSpec;
use crate::connectors::shared::sql::config::DatabaseSinkSpec;
use crate::connectors::shared::sql::postgres::session::NO_IDLE_TIMEOUT;
use crate::connectors::shared::sql::tables::{JobConnection, Tables};
use crate::connectors::shared::sql::{Session, Table};
use crate::connectors::{Environment, Sink, SourceProfile};
use crate::data::error::Result;

pub struct Connection {
    pub client: Client,
    pub login: Login,
}

pub fn connect(spec: &DatabaseSpec, run: &JointRun) -> Result<Box<dyn JobConnection>> {
    let login = Login::for_load(spec, run.context)?;
    let mut client = Client::for_rows(&login, &run.context.control, Some(run.time_zone))?;
    // It must see what the job that it has waited for has committed.
    client.run(&format!("BEGIN ISOLATION LEVEL READ COMMITTED; {NO_IDLE_TIMEOUT}; {DURABLE_COMMIT}"))?;
    Ok(Box::new(Connection { client, login }))
}

impl JobConnection for Connection {
    fn tables(&mut self) -> &mut dyn Tables {
        &mut self.client
    }

    fn into_sink(
        self: Box<Self>,
        spec: &DatabaseSinkSpec,
        _source: &SourceProfile,
        key_table: Option<&Table>,
        environment: &Environment,
    ) -> Result<Box<dyn Sink>> {
        Ok(Box::new(PostgresSink::in_job(*self, spec, key_table, environment)?))
    }
}
