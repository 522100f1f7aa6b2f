//! What tables a job's source has: those of a database or an Iceberg catalog, or the subfolders of a folder.

use tracing::warn;

use crate::connectors::SourceSpec;
use crate::connectors::config::Config;
use crate::connectors::joint::{self, cannot_be_listed};
use crate::connectors::shared::folders::table_formats::has_iceberg_metadata;
use crate::connectors::shared::manifest;
use crate::connectors::shared::sql::config::TableName;
use crate::connectors::shared::sql::tables::CHECKPOINT_TABLE;
use crate::connectors::shared::sql::{self};
use crate::data::error::{Error, Result, quoted};
use crate::engine::{self, Console, Descendant, RunContext, Site, TransferSpec};
use crate::job::{Checkpoint, Job};
use crate::storage::{self, Entry, join};

pub enum JobSource {
    Database(Box<dyn Console>),
    /// The names of the subfolders.
    Folder(Vec<String>),
    /// The names of the Iceberg tables in the job's namespace or folder.
    Catalog(Vec<String>),
}

impl JobSource {
    pub fn connect(job: &Job, site: &dyn Site, context: &RunContext) -> Result<Self> {
        let any = TransferSpec::of(job, &Job::any_table(), &Checkpoint::default())?;
        match &any.source {
            SourceSpec::Database(source) => {
                Ok(Self::Database(engine::console(&source.database, context, &any.time_zone_here())?))
            }
            SourceSpec::Files(source) => {
                let url = site.locate(&source.url)?;
                let parent = url.rsplit_once('/').map_or(url.as_str(), |(parent, _)| parent);
                let (files, path) = storage::connect(&format!("{parent}/"), &job.hadoop, context)?;
                if !files.status(&path)?.is_some_and(|entry| entry.is_folder) {
                    return Err(
                        Error::invalid(format!("there is no folder {}", quoted(parent))).hint("Check {source.url}")
                    );
                }
                let mut entries = Vec::new();
                for entry in files.list(&path)? {
                    // A job writes a table such as `_migrations` under its own name.
                    let folder = join(&path, &entry.name);
                    let is_a_table = || -> Result<bool> {
                        Ok(files.exists(&join(&folder, manifest::FOLDER))?
                            || has_iceberg_metadata(files.as_ref(), &folder))
                    };
                    if !entry.is_hidden() || (entry.is_folder && entry.name.starts_with('_') && is_a_table()?) {
                        entries.push(entry);
                    }
                }
                let is_of_a_table = |entry: &Entry| !entry.is_folder || entry.name.contains('=');
                if !entries.is_empty() && entries.iter().all(is_of_a_table) {
                    return Err(Error::invalid(format!("{} has no folder for each table", quoted(parent))).hint(
                        "If it is one table, give the folder above it as {source.url}, and its name in {tables}",
                    ));
                }
                if let Some(file) = entries.iter().find(|entry| !entry.is_folder) {
                    warn!("Only subfolders are tables, so files such as {} are not read.", quoted(&file.name));
                }
                Ok(Self::Folder(entries.into_iter().filter(|entry| entry.is_folder).map(|entry| entry.name).collect()))
            }
            SourceSpec::Iceberg(source) => {
                let mut any = source.clone();
                for folder in any.folders_mut() {
                    *folder = site.locate(folder)?;
                }
                Ok(Self::Catalog(joint::iceberg_tables(&any, &job.hadoop, context)?))
            }
            _ => Err(cannot_be_listed()),
        }
    }

    /// Sorted, and without views.
    pub fn tables(&mut self, schema: Option<&str>) -> Result<Vec<String>> {
        let mut names = match self {
            Self::Database(console) => {
                let tables = console.tables(schema)?.into_iter().filter(|table| !table.is_view);
                tables.map(|table| table.name).filter(|name| name != CHECKPOINT_TABLE).collect()
            }
            Self::Folder(names) if schema.is_none() => names.clone(),
            Self::Folder(_) => Vec::new(),
            Self::Catalog(names) => names.clone(),
        };
        names.sort();
        Ok(names)
    }

    pub fn schema_of(&mut self, table: &TableName) -> Result<Option<String>> {
        let Self::Database(console) = self else { return Ok(None) };
        Ok(Some(sql::Table::find(console.as_mut(), table)?.schema))
    }

    pub fn primary_key(&mut self, table: &TableName) -> Result<Vec<String>> {
        let Self::Database(console) = self else { return Ok(Vec::new()) };
        let found = sql::Table::find(console.as_mut(), table)?;
        console.primary_key(&found)
    }

    pub fn descendants(&mut self, schema: Option<&str>) -> Result<Vec<Descendant>> {
        let Self::Database(console) = self else { return Ok(Vec::new()) };
        console.descendants(schema)
    }
}
