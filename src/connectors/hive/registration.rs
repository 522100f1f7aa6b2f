//! Makes the Metastore say what a job's folders hold, as their latest manifests describe them.

use std::collections::BTreeSet;
use std::sync::Arc;

use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};

use super::config::{HiveSinkSpec, HiveTable};
use super::definition::hive_column;
use crate::connectors::shared::folders::manifests::ManifestFolder;
use crate::connectors::shared::folders::stage::Stage;
use crate::connectors::shared::folders::{lock, recovery};
use crate::connectors::shared::manifest::Manifest;
use crate::connectors::shared::metastore::access::Access;
use crate::connectors::shared::metastore::client::Metastore;
use crate::connectors::shared::metastore::table::{Definition, Properties, Table};
use crate::connectors::{Recovered, RunContext, RunOptions, UnfinishedLoad};
use crate::data::error::{Error, Result};
use crate::data::journal::Phase;
use crate::data::schema::{Column, ColumnType};
use crate::formats::hive::Storage;
use crate::storage::{self, FileSystem, join};

/// Marks a table that a job has created, and so may alter.
const CREATED: &str = "ladle.created";
/// The name of the manifest that the table describes. It is set last.
const MANIFEST: &str = "ladle.manifest";
/// The zone of the local times that a job has made of instants.
pub const TIME_ZONE: &str = "ladle.time.zone";
/// Hive answers some queries from these, without reading a file.
const STATISTICS: [&str; 5] = ["COLUMN_STATS_ACCURATE", "numRows", "rawDataSize", "numFiles", "totalSize"];

#[derive(Clone, Serialize, Deserialize)]
pub struct Listed {
    pub table: HiveTable,
    pub url: String,
}

#[derive(Serialize, Deserialize)]
pub struct JobRecord {
    pub folders: Stage,
    pub listed: Vec<Listed>,
}

pub fn is_a_jobs(table: &Table) -> bool {
    table.properties().contains_key(CREATED)
}

/// The folders of a job's tables, which lie side by side.
struct Folders<'a> {
    files: Arc<dyn FileSystem>,
    parent: String,
    access: &'a Access,
}

impl<'a> Folders<'a> {
    fn around(any: &Listed, access: &'a Access) -> Result<Self> {
        let (files, path) = storage::connect(&any.url, &access.hadoop, &access.context)?;
        Ok(Self { files, parent: storage::split_last(&path).unwrap_or_default().0.to_owned(), access })
    }

    fn path_of(&self, listed: &Listed) -> String {
        join(&self.parent, listed.url.rsplit('/').next().unwrap_or_default())
    }

    /// The latest manifest with its name, if a job has written it and the table does not describe it yet.
    fn news(&self, listed: &Listed, table: Option<&Table>) -> Result<Option<(String, Manifest)>> {
        let Access { hadoop, context, .. } = self.access;
        let manifests = ManifestFolder::of(&self.files, &self.path_of(listed), None, hadoop, context)?;
        let described = table.and_then(|table| table.properties().remove(MANIFEST));
        let Some(name) = manifests.names()?.pop().filter(|name| Some(name) != described.as_ref()) else {
            return Ok(None);
        };
        let manifest = manifests.read(&name)?;
        Ok(if manifest.maker.is_some() { Some((name, manifest)) } else { None })
    }

    /// The path below the table's folder of each partition, with its values.
    fn partitions(&self, listed: &Listed, depth: usize) -> Result<Vec<(String, Vec<String>)>> {
        let folder = self.path_of(listed);
        let mut found = vec![(String::new(), Vec::new())];
        for _ in 0..depth {
            let listings = storage::side_by_side(&found, |(path, _)| self.files.list(&format!("{folder}{path}")))?;
            let mut below = Vec::new();
            for ((path, values), entries) in found.into_iter().zip(listings) {
                for entry in entries.iter().filter(|entry| entry.is_folder && !entry.is_hidden()) {
                    let Some((_, value)) = entry.name.split_once('=') else { continue };
                    let value = percent_decode_str(value).decode_utf8_lossy().into_owned();
                    below.push((format!("{path}/{}", entry.name), [values.clone(), vec![value]].concat()));
                }
            }
            found = below;
        }
        Ok(found)
    }
}

pub fn is_any_behind<'a>(
    tables: impl Iterator<Item = (&'a Listed, Option<&'a Table>)>,
    access: &Access,
) -> Result<bool> {
    let mut tables = tables.peekable();
    let Some((any, _)) = tables.peek() else { return Ok(false) };
    let folders = Folders::around(any, access)?;
    for (listed, table) in tables {
        if folders.news(listed, table)?.is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Safe to repeat. The caller has the lock of the folder above the tables.
pub fn update(tables: &[Listed], access: &Access) -> Result<()> {
    let update_all = || {
        let Some(any) = tables.first() else { return Ok(()) };
        let folders = Folders::around(any, access)?;
        let mut metastore = Metastore::connect(access)?;
        for listed in tables {
            update_one(listed, &folders, &mut metastore).map_err(|error| error.within(&listed.table))?;
        }
        Ok(())
    };
    update_all().map_err(|error: Error| error.within("the files are published, but the Metastore is not up to date"))
}

fn update_one(listed: &Listed, folders: &Folders, metastore: &mut Metastore) -> Result<()> {
    let name = &listed.table;
    let found = metastore.table(name)?;
    let Some((manifest_name, manifest)) = folders.news(listed, found.as_ref())? else { return Ok(()) };
    let access = folders.access;
    if found.as_ref().is_some_and(|table| access.full_url(table.location()).trim_end_matches('/') != listed.url) {
        return Err(Error::database("it has been given another folder during the run"));
    }
    let wanted = definition_of(listed, &manifest)?;
    let new = Table::new(name, &wanted, &access.hadoop.user);
    match found {
        None => metastore.create_table(new)?,
        Some(old) if !is_a_jobs(&old) => {}
        // Hive cannot change a table's partition keys.
        Some(old) if old.partition_keys() != wanted.partition_keys => {
            metastore.drop_table(name, false)?;
            metastore.create_table(new)?;
        }
        Some(old) if old.columns() != wanted.columns => metastore.alter_columns(name, old, &wanted.columns)?,
        Some(_) => {}
    }

    let table = metastore.table(name)?.ok_or_else(|| Error::database("it was dropped during the run"))?;
    if !table.partition_keys().is_empty() {
        update_partitions(listed, &table, folders, metastore)?;
    }
    let mut properties = without_statistics(table.properties());
    properties.insert(MANIFEST.to_owned(), manifest_name);
    properties.remove(TIME_ZONE);
    if manifest.has_local_times {
        properties.insert(TIME_ZONE.to_owned(), manifest.time_zone);
    }
    metastore.alter_table(name, table.with_properties(&properties))
}

fn definition_of(listed: &Listed, manifest: &Manifest) -> Result<Definition> {
    let spec = HiveSinkSpec::new(listed.table.clone());
    let mut columns = manifest.typed_columns();
    let mut partition_keys = Vec::new();
    for key in &manifest.partitions {
        let own = columns.iter().position(|column| column.name == *key).map(|position| columns.remove(position));
        partition_keys.push(hive_column(&spec, &Column::new(key, own.map_or(ColumnType::Text, |own| own.kind)))?);
    }
    let columns = columns.iter().map(|column| hive_column(&spec, column)).collect::<Result<_>>()?;
    let storage = manifest.format.as_ref().and_then(|format| Storage::named(format.name()));
    Ok(Definition {
        columns,
        partition_keys,
        storage: storage.ok_or_else(|| Error::invalid("its folder is in a format that Hive is not told of"))?,
        properties: [(CREATED.to_owned(), "true".to_owned())].into(),
        location: Some(listed.url.clone()),
        is_external: true,
    })
}

fn update_partitions(listed: &Listed, table: &Table, folders: &Folders, metastore: &mut Metastore) -> Result<()> {
    let name = &listed.table;
    let mut present = folders.partitions(listed, table.partition_keys().len())?;
    let wanted: BTreeSet<_> = present.iter().map(|(_, values)| values.clone()).collect();
    let names = metastore.partition_names(name)?;
    let mut known = BTreeSet::new();
    let mut changed = Vec::new();
    for partition in metastore.partitions(name, &names)? {
        if !wanted.contains(&partition.values()) {
            metastore.drop_partition(name, &partition.values())?;
            continue;
        }
        known.insert(partition.values());
        let properties = without_statistics(partition.properties());
        if properties != partition.properties() || partition.columns() != table.columns() {
            changed.push(partition.with_properties(&properties).with_columns(&table.columns()));
        }
    }
    metastore.alter_partitions(name, &changed)?;
    present.retain(|(_, values)| !known.contains(values));
    let new = |(path, values): &(String, Vec<String>)| {
        table.new_partition(values, &Properties::new()).with_location(&format!("{}{path}", listed.url))
    };
    metastore.add_partitions(name, &Vec::from_iter(present.iter().map(new)))
}

fn without_statistics(mut properties: Properties) -> Properties {
    properties.retain(|name, _| !STATISTICS.contains(&name.as_str()));
    properties
}

/// A run counts as committed only once the Metastore knows of it.
pub fn recover(
    record: &JobRecord,
    unfinished: &UnfinishedLoad,
    options: &RunOptions,
    context: &RunContext,
) -> Result<Recovered> {
    let any = record.listed.first().ok_or_else(|| Error::internal("a job without tables"))?;
    let settle = |phase| {
        if phase == Phase::Committed {
            let access = Access::new(&options.hadoop, context)?;
            let Folders { files, parent, .. } = Folders::around(any, &access)?;
            let lock = lock::take(&files, &Stage::inside(&parent, "recovery"), &context.control)?;
            update(&record.listed, &access).and(lock.release())?;
        }
        (unfinished.settle)(phase)
    };
    let of_folders = UnfinishedLoad { record: &serde_json::json!(record.folders), settle: &settle, ..*unfinished };
    recovery::recover(&any.url, &of_folders, options, context)
}
