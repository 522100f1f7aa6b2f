//! A catalog knows which metadata file of a table is the current one, and changes that for one writer at a time.

mod folder;
mod hive_types;
mod metastore;
mod rest;
mod rest_client;

use std::collections::HashMap;
use std::sync::Arc;

use iceberg::TableUpdate;
use iceberg::spec::{
    FormatVersion, Schema, SortOrder, TableMetadataBuildResult, TableMetadataBuilder, UnboundPartitionSpec,
};
use tracing::warn;
use uuid::Uuid;

use super::config::{IcebergTable, is_rest};
use super::files::Files;
use super::invalid;
use super::table::Table;
use crate::connectors::RunContext;
use crate::data::error::Result;
use crate::data::hadoop::HadoopSpec;

/// What a table is to be created with.
pub struct NewTable {
    pub schema: Schema,
    pub spec: UnboundPartitionSpec,
    pub properties: HashMap<String, String>,
    /// `None` leaves it to the catalog.
    pub location: Option<String>,
}

impl NewTable {
    pub fn draft_at(&self, location: String) -> Result<Table> {
        let Self { schema, spec, properties, .. } = self;
        let order = SortOrder::unsorted_order();
        let builder = TableMetadataBuilder::new(
            schema.clone(),
            spec.clone(),
            order,
            location,
            FormatVersion::V2,
            properties.clone(),
        );
        Ok(Table { metadata: builder.and_then(TableMetadataBuilder::build).map_err(invalid)?.metadata, file: None })
    }
}

/// A table's next state, which may only follow `base`.
pub struct Swap<'a> {
    pub name: &'a IcebergTable,
    pub run: Uuid,
    pub base: &'a Table,
    pub next: Table,
    /// The steps from `base` to `next`.
    pub updates: Vec<TableUpdate>,
    /// The metadata files that `next` no longer lists as earlier ones.
    pub forgotten: Vec<String>,
}

impl<'a> Swap<'a> {
    pub fn new(name: &'a IcebergTable, run: Uuid, base: &'a Table, builder: TableMetadataBuilder) -> Result<Self> {
        let TableMetadataBuildResult { metadata, changes, expired_metadata_logs } = builder.build().map_err(invalid)?;
        let forgotten = expired_metadata_logs.into_iter().map(|log| log.metadata_file).collect();
        Ok(Self { name, run, base, next: Table { metadata, file: None }, updates: changes, forgotten })
    }

    /// After the swap. It fails no run, since the rows are in.
    fn remove_forgotten(&self, files: &Files) {
        let remove = || -> Result<()> {
            if !self.next.property("write.metadata.delete-after-commit.enabled", false)? {
                return Ok(());
            }
            let folder = format!("{}/", files.full_url(&self.next.metadata_folder())?);
            for url in &self.forgotten {
                if url.contains(".metadata.json") && files.full_url(url)?.starts_with(&folder) {
                    files.remove(url)?;
                }
            }
            Ok(())
        };
        if let Err(error) = remove() {
            warn!("An old metadata file of {} is left: {error}", self.name);
        }
    }
}

pub trait Catalog: Send + Sync {
    /// `None` where there is no such table.
    fn load(&self, name: &IcebergTable) -> Result<Option<Table>>;

    /// The names of the Iceberg tables beside this one.
    fn names(&self, beside: &IcebergTable) -> Result<Vec<String>>;

    /// Refuses a name under which no table could be created. It changes nothing.
    fn check_can_create(&self, name: &IcebergTable) -> Result<()>;

    /// Chooses a new table's folder and ids. The first swap creates it.
    fn draft(&self, name: &IcebergTable, new: &NewTable) -> Result<Table>;

    /// `false` if another writer came first, and then nothing has changed. After an error, it may have taken effect.
    fn swap(&self, swap: &Swap) -> Result<bool>;

    /// Whether [`Self::swap_together`] may work.
    fn has_transactions(&self) -> bool {
        false
    }

    /// For tables that exist: all swaps or none. `None` if the catalog turns out to have no transactions.
    fn swap_together(&self, _swaps: &[Swap]) -> Result<Option<bool>> {
        Ok(None)
    }

    /// Makes `current` visible to all readers, if another machine was cut off after its swap.
    fn catch_up(&self, _name: &IcebergTable, _current: &Table, _run: Uuid) -> Result<()> {
        Ok(())
    }

    /// Mends what a run that was cut off in a swap has left, whether or not the swap has taken effect.
    fn mend(&self, _name: &IcebergTable, _run: Uuid) -> Result<()> {
        Ok(())
    }
}

pub fn connect(table: &IcebergTable, files: &Files) -> Result<Arc<dyn Catalog>> {
    Ok(match &table.catalog {
        None => Arc::new(folder::FolderCatalog { files: files.clone() }),
        Some(login) if is_rest(&login.url) => Arc::new(rest::RestCatalog::connect(login, &files.context)?),
        Some(login) => Arc::new(metastore::MetastoreCatalog::new(&login.url, files)?),
    })
}

/// The names of the Iceberg tables beside one, which need not exist.
pub fn table_names(beside: &IcebergTable, hadoop: &HadoopSpec, context: &RunContext) -> Result<Vec<String>> {
    connect(beside, &Files::new(hadoop, context))?.names(beside)
}
