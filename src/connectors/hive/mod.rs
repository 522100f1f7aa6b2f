//! Hive's and HCatalog's tables: their files, and their entries in the Metastore.

mod checkpoints;
pub mod config;
mod definition;
mod insertion;
pub mod job_folders;
pub mod job_tables;
mod publication;
mod publish;
mod registration;
mod rows;
mod server;
mod sink;
mod source;
mod staging;
mod stanza;
mod trash;
mod unfinished;
mod warehouse;

pub use server::server_spec;

use self::config::HiveSinkSpec;
use super::shared::login::DatabaseSpec;
use crate::connectors::RunContext;
use crate::connectors::shared::metastore::access::Access;
use crate::connectors::shared::metastore::client::Metastore;
use crate::data::error::{Error, Result};
use crate::data::hadoop::HadoopSpec;
use crate::data::schema::Column;

fn needs_a_server(reason: &str) -> Error {
    Error::invalid(format!("it {reason}, so only Hive may write its files"))
        .hint("Name a HiveServer2 with {target.url}")
}

/// Creates a table for these columns, and gives its CREATE TABLE. With `is_dry`, it only gives the statement.
pub fn create_table(
    spec: &HiveSinkSpec,
    columns: &[Column],
    hadoop: &HadoopSpec,
    context: &RunContext,
    is_dry: bool,
) -> Result<String> {
    let access = Access::new(hadoop, context)?;
    let statement = definition::statement(spec, &definition::of(spec, columns, &access)?)?;
    if !is_dry {
        sink::create(spec, columns, &access)?;
    }
    Ok(statement)
}

pub fn check_login(server: Option<&DatabaseSpec>, hadoop: &HadoopSpec, context: &RunContext) -> Result<()> {
    let access = Access::new(hadoop, context)?;
    Metastore::connect(&access)?;
    if let Some(server) = server {
        server::Session::open(server, &access)?;
    }
    Ok(())
}
