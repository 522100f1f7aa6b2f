//! The publication, which says whose changes the job's slot sends.

use std::collections::BTreeSet;

use tracing::{info, warn};

use super::catalogue::{Catalogue, Listed, Part};
use crate::connectors::postgres::client::Client;
use crate::connectors::shared::sql::Session;
use crate::connectors::shared::sql::postgres::errors::is_lock_timeout;
use crate::data::error::Result;

/// Its lock waits only for DDL and vacuum, and holds up no reader or writer.
const LOCK_WAIT: &str = "SET LOCAL lock_timeout = '30s'";

/// What is not published yet.
pub fn missing(catalogue: &Catalogue) -> Vec<&Part> {
    let mut seen = BTreeSet::new();
    let parts = catalogue.tables.iter().flat_map(Listed::published_as);
    parts.filter(|part| part.entry.is_none() && seen.insert(part.id)).collect()
}

/// The statement that publishes what is missing. `None` if there is nothing to do.
pub fn statement(name: &str, catalogue: &Catalogue) -> Option<String> {
    let tables = Vec::from_iter(missing(catalogue).iter().map(|part| part.name.as_str())).join(", ");
    if catalogue.publication.is_some() {
        return if tables.is_empty() { None } else { Some(format!("ALTER PUBLICATION {name} ADD TABLE {tables};")) };
    }
    let tables = if tables.is_empty() { tables } else { format!(" FOR TABLE {tables}") };
    let options = if catalogue.publishes_generated_columns { " WITH (publish_generated_columns = stored)" } else { "" };
    Some(format!("CREATE PUBLICATION {name}{tables}{options};"))
}

fn run(client: &mut Client, statement: &str) -> Result<()> {
    let outcome = client.run(&format!("{LOCK_WAIT}; {statement}"));
    outcome.map_err(|error| if is_lock_timeout(&error) { error.transient() } else { error })
}

/// Tells whether it has changed anything.
pub fn publish(client: &mut Client, name: &str, catalogue: &Catalogue) -> Result<bool> {
    let Some(statement) = statement(name, catalogue) else { return Ok(false) };
    run(client, &statement).map_err(|error| error.within("cannot publish the tables"))?;
    Ok(true)
}

/// A table that has lost its replica identity takes no updates while it is published.
pub fn withdraw_harmful(client: &mut Client, name: &str, catalogue: &Catalogue) -> Result<()> {
    if !catalogue.publication.as_ref().is_some_and(|publication| publication.is_own) {
        return Ok(());
    }
    let is_harmed = |table: &&Listed| table.leaves().any(|leaf| !leaf.has_full_identity && leaf.identity.is_none());
    let parts = catalogue.tables.iter().filter(is_harmed).flat_map(|table| &table.parts);
    for table in BTreeSet::from_iter(parts.filter(|part| part.entry.is_some()).map(|part| &part.name)) {
        warn!("No longer publishing {}, since it or another partition has no replica identity.", table.escape_debug());
        run(client, &format!("ALTER PUBLICATION {name} DROP TABLE ONLY {table}"))?;
    }
    Ok(())
}

pub fn withdraw_unused(client: &mut Client, name: &str, catalogue: &Catalogue) -> Result<()> {
    let Some(publication) = catalogue.publication.as_ref().filter(|publication| publication.is_own) else {
        return Ok(());
    };
    let used = BTreeSet::from_iter(catalogue.tables.iter().flat_map(Listed::published_as).map(|part| part.id));
    for (_, table) in publication.tables.iter().filter(|(id, _)| !used.contains(id)) {
        info!("No longer publishing {}, since the job does not read its changes.", table.escape_debug());
        run(client, &format!("ALTER PUBLICATION {name} DROP TABLE ONLY {table}"))?;
    }
    Ok(())
}

/// Tells whether there was one. One that another user owns is left to them.
pub fn drop(client: &mut Client, name: &str) -> Result<bool> {
    let publication = format!("pg_catalog.pg_publication WHERE pubname = '{name}'");
    if client.has_rows(&format!("{publication} AND pg_has_role(pubowner, 'USAGE')"))? {
        client.run(&format!("DROP PUBLICATION {name}"))?;
        return Ok(true);
    }
    if client.has_rows(&publication)? {
        warn!("The publication belongs to another user, who can remove it: DROP PUBLICATION {name};");
    }
    Ok(false)
}
