//! The one transaction in which the tables of a job are loaded.

use super::client::Client;
use super::login::Login;
use super::server;
use super::sink::MySqlSink;
use crate::connectors::joint::JointRun;
use crate::connectors::shared::login::DatabaseSpec;
use crate::connectors::shared::sql::Table;
use crate::connectors::shared::sql::config::DatabaseSinkSpec;
use crate::connectors::shared::sql::tables::{JobConnection, Tables};
use crate::connectors::{Environment, Sink, SourceProfile};
use crate::data::error::Result;

pub struct Connection {
    pub client: Client,
    pub login: Login,
}

pub fn connect(spec: &DatabaseSpec, run: &JointRun) -> Result<Box<dyn JobConnection>> {
    let login = Login::new(spec, run.context)?;
    Ok(Box::new(Connection { client: server::connect_to_primary(&login, &run.context.control)?, login }))
}

impl JobConnection for Connection {
    fn tables(&mut self) -> &mut dyn Tables {
        &mut self.client
    }

    fn into_sink(
        self: Box<Self>,
        spec: &DatabaseSinkSpec,
        source: &SourceProfile,
        key_table: Option<&Table>,
        environment: &Environment,
    ) -> Result<Box<dyn Sink>> {
        Ok(Box::new(MySqlSink::in_job(*self, spec, source, key_table, environment)?))
    }
}
