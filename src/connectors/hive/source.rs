//! Reads a table from its files. Each is one split.

use std::sync::Arc;

use arrow_array::{ArrayRef, StringArray, new_null_array};
use percent_encoding::percent_decode_str;
use tracing::{info, warn};

use super::access::Access;
use super::metastore::Metastore;
use super::table::{DEFAULT_PARTITION, Table};
use crate::connectors::files::open;
use crate::connectors::{Environment, Reader, Reading, Source};
use crate::formats::hive::{self, HiveColumn, Storage};
use crate::formats::values::Converter;
use crate::formats::values::millis::from_millis;
use crate::model::batch::{Batch, Deliver};
use crate::model::error::{Error, Result, quoted};
use crate::model::schema::{Column, ColumnType, find_name};
use crate::model::spec::{HiveSourceSpec, LoadMode, SinkSpec};
use crate::model::target::Target;
use crate::storage::{self, FileSystem, join};

/// A table without partitions is one too.
struct Folder {
    values: Vec<String>,
    storage: Storage,
    /// Its own, which stay as they were when those of the table are changed.
    columns: Vec<HiveColumn>,
}

struct File {
    system: Arc<dyn FileSystem>,
    path: String,
    length: u64,
    folder: Arc<Folder>,
}

struct HiveSource {
    name: String,
    /// Its columns, and then its partition keys.
    columns: Vec<HiveColumn>,
    key_count: usize,
    files: Vec<File>,
    /// The place of each column that is delivered, with its type in Hive and in the batches.
    chosen: Vec<(usize, Column, Column)>,
    environment: Environment,
}

pub fn source(spec: &HiveSourceSpec, environment: &Environment) -> Result<Box<dyn Source>> {
    let (name, access) = (&spec.table, Access::new(&environment.spec.hadoop, &environment.context)?);
    let mut metastore = Metastore::connect(&access)?;
    let table =
        metastore.table(name)?.ok_or_else(|| Error::invalid(format!("{name} does not exist. Check its name")))?;
    table.check_is_hives().map_err(|error| error.within(name))?;
    if let Some(reason) = table.needs_hive_to_read().or(table.is_view().then_some("is a view")) {
        return Err(Error::invalid(format!(
            "{name} {reason}, so only Hive can read it. Copy it with CREATE EXTERNAL TABLE ... AS SELECT"
        )));
    }
    let (mut files, mut system) = (Vec::new(), None::<Arc<dyn FileSystem>>);
    for (location, folder) in folders(spec, &table, &mut metastore).map_err(|error| error.within(name))? {
        folder.storage.container().map_err(|error| error.within(name))?;
        let url = storage::resolve(&location, &access.hadoop, &access.context.local_access)?;
        let known = system
            .take()
            .and_then(|system| Some((Arc::clone(&system), format!("/{}", url.strip_prefix(&system.url("/"))?))));
        let (found, path) = known.map_or_else(|| storage::connect(&url, &access.hadoop, &access.context), Ok)?;
        // To Hive, a folder that is missing has no rows.
        if found.exists(&path)? {
            list(&found, &path, &Arc::new(folder), &mut files)?;
        }
        system = Some(found);
    }
    info!("Reading {name}: {} files", files.len());
    let keys = table.partition_keys();
    let (key_count, columns) = (keys.len(), [table.columns(), keys].concat());
    Ok(Box::new(HiveSource {
        name: name.to_string(),
        columns,
        key_count,
        files,
        chosen: Vec::new(),
        environment: environment.clone(),
    }))
}

fn folders(spec: &HiveSourceSpec, table: &Table, metastore: &mut Metastore) -> Result<Vec<(String, Folder)>> {
    let (keys, mut wanted) = (table.partition_keys(), Vec::new());
    for key in &spec.partition {
        let index = find_name(keys.iter().map(|key| key.name.as_str()), &key.name);
        let index = index.ok_or_else(|| Error::invalid(format!("it has no partition key {}", quoted(&key.name))))?;
        wanted.push((
            index,
            key.value
                .as_ref()
                .ok_or_else(|| Error::invalid(format!("the partition key {} needs a value", quoted(&key.name))))?,
        ));
    }
    if keys.is_empty() {
        return Ok(vec![(
            table.location().to_owned(),
            Folder { values: Vec::new(), storage: table.storage(), columns: table.columns() },
        )]);
    }
    let value_of = |name: &str, index| {
        Some(percent_decode_str(name.split('/').nth(index)?.split_once('=')?.1).decode_utf8_lossy().into_owned())
    };
    let mut names = metastore.partition_names(&spec.table)?;
    names.retain(|name| wanted.iter().all(|(index, value)| value_of(name, *index).as_ref() == Some(value)));
    if names.is_empty() {
        warn!("{} has no such partition.", spec.table);
    }
    names.sort();
    let folder = |partition: &super::table::Partition| Folder {
        values: partition.values(),
        storage: partition.storage(table),
        columns: partition.columns(),
    };
    Ok(metastore
        .partitions(&spec.table, &names)?
        .iter()
        .map(|partition| (partition.location().to_owned(), folder(partition)))
        .collect())
}

/// A UNION leaves its files in folders of their own.
fn list(system: &Arc<dyn FileSystem>, path: &str, folder: &Arc<Folder>, files: &mut Vec<File>) -> Result<()> {
    let mut entries = system.list(path)?;
    entries.sort_by(|one, other| one.name.cmp(&other.name));
    for entry in entries.iter().filter(|entry| !entry.is_hidden()) {
        match join(path, &entry.name) {
            path if entry.is_folder => list(system, &path, folder, files)?,
            path => {
                files.push(File { system: Arc::clone(system), path, length: entry.length, folder: Arc::clone(folder) })
            }
        }
    }
    Ok(())
}

impl Source for HiveSource {
    fn describe(&mut self, wanted: Option<&Target>) -> Result<Vec<Column>> {
        self.chosen.clear();
        for (index, column) in self.columns.iter().enumerate() {
            match wanted.map(|target| (target, target.find(&column.name))) {
                Some((target, None)) if target.chosen => {}
                Some((target, None)) => {
                    warn!("Column {} of {} is left out: {} lacks it.", quoted(&column.name), self.name, target.name)
                }
                found => {
                    let own = column.column()?;
                    // Sqoop's Parquet has times as milliseconds.
                    let is_millis =
                        |(_, to): &(&Target, &Column)| own.kind == ColumnType::Int64 && to.kind.is_temporal();
                    let timed = found
                        .and_then(|(target, to)| Some((target, to?)))
                        .filter(is_millis)
                        .map(|(target, to)| target.without_zone(to));
                    self.chosen.push((index, own.clone(), timed.unwrap_or(own)));
                }
            }
        }
        Ok(self.chosen.iter().map(|(.., column)| column.clone()).collect())
    }

    fn open(self: Box<Self>) -> Result<Reading> {
        let Environment { spec, context, .. } = &self.environment;
        context.control.expect_work(self.files.iter().map(|file| file.length).sum());
        let splits: Vec<_> = self.files.iter().map(|file| file.system.url(&file.path)).collect();
        let keeps_order = matches!(&spec.sink, SinkSpec::Database(sink) if sink.mode != LoadMode::Insert);
        let threads = if keeps_order { 1 } else { self.environment.readers_for(splits.len()) };
        let shared = Arc::new(*self);
        Ok(Reading {
            splits,
            readers: (0..threads).map(|_| Box::new(Arc::clone(&shared)) as _).collect(),
            ..Reading::default()
        })
    }
}

impl Reader for Arc<HiveSource> {
    fn read(&mut self, split: usize, deliver: Deliver) -> Result<()> {
        let (File { system, path, folder, .. }, Environment { context, conventions, .. }) =
            (&self.files[split], &self.environment);
        let width = self.columns.len() - self.key_count;
        // Hive goes by the table's names, and by the partition's types.
        let own = |(index, column): (usize, &HiveColumn)| {
            let declared =
                folder.columns.get(index).filter(|own| own.name == column.name).unwrap_or(column).declared.clone();
            HiveColumn { name: column.name.clone(), declared }
        };
        let stored: Vec<_> = self.columns[..width].iter().enumerate().map(own).collect();
        let mut wanted: Vec<_> = self.chosen.iter().map(|(index, ..)| *index).filter(|index| *index < width).collect();
        // Some column must be read, for the count of rows.
        wanted.extend(stored.iter().position(|column| column.hive_type().is_ok()).filter(|_| wanted.is_empty()));
        let array =
            |batch: &Batch, place: usize, (index, own, delivered): &(usize, Column, Column)| -> Result<ArrayRef> {
                let (from, array): (_, ArrayRef) = match index
                    .checked_sub(width)
                    .map(|key| folder.values.get(key).filter(|value| *value != DEFAULT_PARTITION))
                {
                    None => (stored[*index].column()?, Arc::clone(&batch.arrays[place])),
                    Some(None) => (own.clone(), new_null_array(&own.kind.arrow(), batch.rows)),
                    Some(Some(value)) => (
                        Column::new(&own.name, ColumnType::Text),
                        Arc::new(StringArray::new_repeated(value, batch.rows)),
                    ),
                };
                let array = Converter::new(&from, own, conventions).apply(&array)?;
                if own.kind == delivered.kind { Ok(array) } else { from_millis(&array, delivered, conventions) }
            };
        let input = open(system.as_ref(), path, Some(Arc::clone(&context.control)))?;
        hive::read(&input, &folder.storage, &stored, &wanted, conventions, &mut |batch| {
            let arrays = self
                .chosen
                .iter()
                .enumerate()
                .map(|(place, chosen)| array(&batch, place, chosen))
                .collect::<Result<_>>()?;
            deliver(Batch { arrays, ..batch })
        })
    }
}
