//! A Metastore's rules for new tables. They are asked for first, since it applies them only when all rows are read.

use super::config::HiveSinkSpec;
use crate::connectors::shared::metastore::client::Metastore;
use crate::connectors::shared::metastore::table::Definition;
use crate::data::error::{Error, Result, quoted};
use crate::formats::hive::Container;
use crate::storage::join;

/// The property of an external table whose files go when it is dropped.
pub const PURGES: &str = "external.table.purge";

pub struct Warehouse {
    database_location: String,
    /// Where the database's external tables go, if the site keeps them apart from its managed ones.
    external_location: Option<String>,
    /// The folder of managed tables, if the Metastore allows no external table in it.
    closed_root: Option<String>,
    /// Whether each managed table must be transactional.
    is_strict: bool,
    /// Whether the Metastore makes each managed ORC table transactional.
    converts_orc: bool,
}

/// A location without its scheme and its server, as Hive compares them.
fn path_of(location: &str) -> &str {
    let path = match location.split_once("://") {
        Some((_, rest)) => rest.find('/').map_or("", |start| &rest[start..]),
        None => location.strip_prefix("file:").unwrap_or(location),
    };
    path.trim_end_matches('/')
}

fn is_within(location: &str, root: &str) -> bool {
    join(path_of(location), "").starts_with(&join(path_of(root), ""))
}

impl Warehouse {
    pub fn ask(metastore: &mut Metastore, database: &str) -> Result<Self> {
        let mut is_on = |key| -> Result<bool> {
            Ok(metastore.setting(key)?.is_some_and(|value| value.eq_ignore_ascii_case("true")))
        };
        let mut warehouse = Self {
            is_strict: is_on("hive.strict.managed.tables")?,
            converts_orc: is_on("hive.create.as.acid")?,
            database_location: metastore.database_location(database)?,
            external_location: None,
            closed_root: None,
        };
        if let Some(external_root) = metastore.setting("hive.metastore.warehouse.external.dir")?
            && let Some(managed_root) = metastore.setting("hive.metastore.warehouse.dir")?
        {
            if is_within(&warehouse.database_location, &managed_root) {
                let in_root = join(&external_root, &format!("{database}.db"));
                warehouse.external_location = Some(if database == "default" { external_root } else { in_root });
            }
            // Only the transformer, which came with Hive 4 and CDP, has this rule.
            if metastore.setting("metastore.metadata.transformer.class")?.is_some() {
                warehouse.closed_root = Some(managed_root);
            }
        }
        Ok(warehouse)
    }

    /// Makes a table one that the Metastore accepts and whose files Ladle may write, or refuses it.
    pub fn fit(&self, table: &mut Definition, spec: &HiveSinkSpec) -> Result<()> {
        let is_orc = table.storage.container().is_ok_and(|container| container == Container::Orc);
        let would_be_transactional = self.is_strict || (self.converts_orc && is_orc);
        if would_be_transactional && !table.is_external && spec.server.is_none() {
            // Hive 4 does the same by itself.
            table.is_external = true;
            table.properties.insert(PURGES.to_owned(), "TRUE".to_owned());
        }
        if table.is_external
            && let Some((location, root)) = table.location.as_ref().zip(self.closed_root.as_ref())
            && is_within(location, root)
        {
            let refusal = format!("the Metastore allows no external table in its managed warehouse, {}", quoted(root));
            return Err(Error::invalid(refusal).and("Give it a location outside that folder"));
        }
        Ok(())
    }

    /// The folder in which the Metastore puts such a table, if that names no location.
    pub fn folder_for(&self, table: &Definition) -> &str {
        match &self.external_location {
            Some(location) if table.is_external => location,
            _ => &self.database_location,
        }
    }
}
