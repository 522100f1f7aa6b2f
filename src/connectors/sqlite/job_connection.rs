//! The one transaction in which the tables of a job are loaded.

use rusqlite::OpenFlags;

use super::connection::{Connection, failed, path_of};
use super::sink::SqliteSink;
use crate::connectors::joint::JointRun;
use crate::connectors::shared::login::DatabaseSpec;
use crate::connectors::shared::sql::Table;
use crate::connectors::shared::sql::config::DatabaseSinkSpec;
use crate::connectors::shared::sql::tables::{JobConnection, Tables};
use crate::connectors::{Environment, Sink, SourceProfile};
use crate::data::error::{Error, Result};

/// Creates the file if it is missing.
pub fn connect(spec: &DatabaseSpec, run: &JointRun) -> Result<Box<dyn JobConnection>> {
    let path = path_of(&spec.url, run.context)?;
    if !path.exists() {
        if run.is_dry {
            return Ok(Box::new(Connection { sqlite: rusqlite::Connection::open_in_memory().map_err(failed)?, path }));
        }
        let created = std::fs::OpenOptions::new().append(true).create(true).open(&path);
        created.map_err(|error| Error::storage(format!("cannot create the SQLite file {path:?}: {error}")))?;
    }
    let connection = Connection::open(spec, run.context, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    // Replaced rows would stay in the file's free pages, with the values that a new mask is to hide.
    connection.sqlite.pragma_update(None, "secure_delete", true).map_err(failed)?;
    Ok(Box::new(connection))
}

impl JobConnection for Connection {
    fn tables(&mut self) -> &mut dyn Tables {
        self
    }

    fn into_sink(
        self: Box<Self>,
        spec: &DatabaseSinkSpec,
        source: &SourceProfile,
        key_table: Option<&Table>,
        environment: &Environment,
    ) -> Result<Box<dyn Sink>> {
        let sink = SqliteSink::over(*self, spec, source, environment)?;
        Ok(Box::new(match key_table {
            Some(table) => sink.inserting_into(table),
            None => sink,
        }))
    }
}
