//! Reads a table from its files. Each is one split.

use std::collections::HashSet;
use std::sync::Arc;

use arrow_array::{ArrayRef, StringArray, new_null_array};
use percent_encoding::percent_decode_str;
use tracing::info;
use uuid::Uuid;

use super::config::HiveSourceSpec;
use super::registration;
use super::unfinished::{self, check_is_unchanged, replaced, wait_for_loads};
use crate::connectors::shared::folders::lock::{Waiting, list_whole};
use crate::connectors::shared::folders::open;
use crate::connectors::shared::folders::partitions::DEFAULT_PARTITION;
use crate::connectors::shared::folders::table_formats::{check_entries, check_folders_above};
use crate::connectors::shared::metastore::access::Access;
use crate::connectors::shared::metastore::client::{Metastore, check_rcfile_times};
use crate::connectors::shared::metastore::table::{Partition, Table};
use crate::connectors::{Description, Environment, ReadPlan, Reader, Reading, RowOrder, Source, Wanted, moved_tables};
use crate::data::batch::{Batch, Deliver};
use crate::data::error::{Error, Result, quoted};
use crate::data::losses::{Loss, LossKind, Losses};
use crate::data::schema::{Column, ColumnType, find_name};
use crate::data::target::Target;
use crate::formats::hive::{Container, FolderReader, HiveColumn, HiveType, SITE_SETTINGS, Storage, as_delivered};
use crate::formats::values::{CodecContext, Converter, Zone};
use crate::storage::{self, FileSystem, join};

const DROPPED_COLUMN: Loss =
    Loss::new(LossKind::DroppedColumn, "the target lacks this column of the Hive table, so its values are left out")
        .hint("Add it, or choose the others with {target.columns}");

/// The folder of one partition, or of a whole unpartitioned table.
struct Folder {
    values: Vec<String>,
    reader: FolderReader,
}

struct File {
    system: Arc<dyn FileSystem>,
    path: String,
    length: u64,
    folder: Arc<Folder>,
}

struct HiveSource {
    /// The table's columns, followed by its partition keys.
    columns: Vec<HiveColumn>,
    key_count: usize,
    /// The full URL of the table's folder.
    location: String,
    order: RowOrder,
    /// Whether its timestamps are of a known zone, which is then that of `environment`.
    has_own_zone: bool,
    files: Vec<File>,
    /// The place of each column that is delivered, and its type in the batches.
    chosen: Vec<(usize, Column)>,
    environment: Environment,
}

pub fn connect(spec: &HiveSourceSpec, wanted: &Wanted, environment: &Environment) -> Result<Box<dyn Source>> {
    let name = &spec.table;
    let access = Access::new(&environment.options.hadoop, &environment.context)?;
    let mut metastore = Metastore::connect(&access)?;
    let table =
        metastore.table(name)?.ok_or_else(|| Error::invalid(format!("{name} does not exist. Check its name")))?;
    if table.is_icebergs() {
        return moved_tables::source(spec, wanted, environment);
    }
    table.check_is_hives().map_err(|error| error.within(name))?;
    if let Some(reason) = table.needs_hive_to_read().or(if table.is_view() { Some("is a view") } else { None }) {
        return Err(Error::invalid(format!(
            "{name} {reason}, so only Hive can read it. Copy it with CREATE EXTERNAL TABLE ... AS SELECT"
        )));
    }
    let table = table.with_own_schema(&access).map_err(|error| error.within(name))?;
    check_rcfile_times(&table.storage(), &table.columns(), &access, &environment.codec_context)?;
    let files = list_between_commits(spec, &table, &mut metastore, &access, &environment.codec_context)?;
    info!("Reading {name}: {} files", files.len());
    let keys = table.partition_keys();
    let key_count = keys.len();
    let columns = [table.columns(), keys].concat();
    let mut environment = environment.clone();
    let own_zone = table.properties().remove(registration::TIME_ZONE);
    if let Some(zone) = &own_zone {
        environment.codec_context.zone = Zone::named(zone)?;
    }
    Ok(Box::new(HiveSource {
        has_own_zone: own_zone.is_some(),
        columns,
        key_count,
        location: access.full_url(table.location()),
        order: wanted.order,
        files,
        chosen: Vec::new(),
        environment,
    }))
}

/// A commit can change many folders. So they are listed twice, around a moment at which no commit is under way.
fn list_between_commits(
    spec: &HiveSourceSpec,
    table: &Table,
    metastore: &mut Metastore,
    access: &Access,
    codec_context: &CodecContext,
) -> Result<Vec<File>> {
    let name = &spec.table;
    let control = &access.context.control;
    let mut waiting = Waiting::default();
    let mut before = list_table(spec, table, metastore, access, codec_context)?;
    loop {
        let found = wait_for_loads(name, access, || metastore.table(name))?;
        let found = found.ok_or_else(replaced).and_then(|found| found.with_own_schema(access));
        found.and_then(|found| check_is_unchanged(table, &found)).map_err(|error| error.within(name))?;
        if let Some((files, folder)) = unfinished::folder_of(table, access)? {
            list_whole(files.as_ref(), &folder, control)?;
        }
        let after = list_table(spec, table, metastore, access, codec_context)?;
        if !shows_a_commit(&before, &after) {
            return Ok(after);
        }
        waiting.pause(&name.to_string(), control)?;
        before = list_table(spec, table, metastore, access, codec_context)?;
    }
}

/// A commit removes files, or adds files that are named by UUID. Another program may add its own all the time.
fn shows_a_commit(before: &[File], after: &[File]) -> bool {
    let [before, after] =
        [before, after].map(|files| files.iter().map(|file| file.path.as_str()).collect::<HashSet<_>>());
    let is_named_by_uuid = |path: &&str| {
        let name = storage::split_last(path).unwrap_or_default().1;
        Uuid::try_parse(name.split('.').next().unwrap_or_default()).is_ok()
    };
    !before.is_subset(&after) || after.difference(&before).any(is_named_by_uuid)
}

fn list_table(
    spec: &HiveSourceSpec,
    table: &Table,
    metastore: &mut Metastore,
    access: &Access,
    codec_context: &CodecContext,
) -> Result<Vec<File>> {
    let mut files = Vec::new();
    let mut system = None::<Arc<dyn FileSystem>>;
    let folders = folders(spec, table, metastore, access, codec_context);
    for (location, folder) in folders.map_err(|error| error.within(&spec.table))? {
        let url = storage::resolve(&location, &access.hadoop, &access.context.local_access)?;
        let known = system
            .take()
            .filter(|system| !access.must_check_each_place(system.as_ref()))
            .and_then(|system| Some((Arc::clone(&system), format!("/{}", url.strip_prefix(&system.url("/"))?))));
        let (found, path) = known.map_or_else(|| storage::connect(&url, &access.hadoop, &access.context), Ok)?;
        // To Hive, a folder that is missing has no rows.
        if found.exists(&path)? {
            // One look above serves all the partitions that lie in the table's folder.
            if files.is_empty() || !location.starts_with(&format!("{}/", table.location())) {
                check_folders_above(found.as_ref(), &path)?;
            }
            list(&found, &path, &Arc::new(folder), &mut files)?;
        }
        system = Some(found);
    }
    Ok(files)
}

fn folders(
    spec: &HiveSourceSpec,
    table: &Table,
    metastore: &mut Metastore,
    access: &Access,
    codec_context: &CodecContext,
) -> Result<Vec<(String, Folder)>> {
    let folder_of = |partition: &Partition| {
        (partition.location().to_owned(), partition.values(), partition.storage(table), partition.columns())
    };
    let mut stored: Vec<(_, _, Storage, _)> =
        partitions(spec, table, metastore, codec_context)?.iter().map(folder_of).collect();
    if table.partition_keys().is_empty() {
        stored.push((table.location().to_owned(), Vec::new(), table.storage(), table.columns()));
    }
    let has_orc = stored.iter().any(|(_, _, storage, _)| storage.container().is_ok_and(|it| it == Container::Orc));
    let is_of_hive_4 = has_orc && metastore.is_hive_4()?;
    let columns: Arc<[_]> = table.columns().into();
    let avro = table.avro().map(Arc::new);
    let mut folders = Vec::new();
    for (location, values, mut storage, partitions_columns) in stored {
        let avro = if storage.container()? == Container::Avro { avro.clone() } else { None };
        for key in SITE_SETTINGS {
            if let Some(value) = access.setting(&[key]) {
                storage.properties.entry(key.to_owned()).or_insert(value);
            }
        }
        let reader = FolderReader { storage, columns: Arc::clone(&columns), partitions_columns, avro, is_of_hive_4 };
        folders.push((location, Folder { values, reader }));
    }
    Ok(folders)
}

/// The partitions that have the values which the run names.
fn partitions(
    spec: &HiveSourceSpec,
    table: &Table,
    metastore: &mut Metastore,
    codec_context: &CodecContext,
) -> Result<Vec<Partition>> {
    let keys = table.partition_keys();
    let mut wanted = Vec::new();
    for key in &spec.options.partition {
        let name = quoted(&key.name);
        let index = find_name(keys.iter().map(|key| key.name.as_str()), &key.name);
        let index = index.ok_or_else(|| Error::invalid(format!("it has no partition key {name}")))?;
        let value =
            key.value.as_deref().ok_or_else(|| Error::invalid(format!("the partition key {name} needs a value")))?;
        wanted.push((index, value));
    }
    if keys.is_empty() {
        return Ok(Vec::new());
    }
    // As Hive compares them, by the key's type: 07 is the int 7.
    let exact = CodecContext { losses: Losses::accepting(&[]), ..codec_context.clone() };
    let typed = |index: usize, value: &str| key_values(value, &keys[index].column().ok()?, 1, &exact).ok();
    let has_value = |name: &str, (index, wanted): (usize, &str)| {
        let Some((_, value)) = name.split('/').nth(index).and_then(|pair| pair.split_once('=')) else { return false };
        let value = percent_decode_str(value).decode_utf8_lossy();
        value == wanted || typed(index, &value).is_some_and(|value| Some(value) == typed(index, wanted))
    };
    let mut names = metastore.partition_names(&spec.table)?;
    names.retain(|name| wanted.iter().all(|pair| has_value(name, *pair)));
    if names.is_empty() && !wanted.is_empty() {
        let pairs: Vec<_> = wanted.iter().map(|(index, value)| format!("{}={value}", keys[*index].name)).collect();
        return Err(Error::invalid(format!("it has no partition {}. Check the values", quoted(pairs.join("/")))));
    }
    names.sort();
    metastore.partitions(&spec.table, &names)
}

/// A partition's value for a key, in each of `rows` rows.
fn key_values(value: &str, key: &Column, rows: usize, codec_context: &CodecContext) -> Result<ArrayRef> {
    if value == DEFAULT_PARTITION {
        return Ok(new_null_array(&key.kind.arrow(), rows));
    }
    let texts: ArrayRef = Arc::new(StringArray::new_repeated(value, rows));
    Converter::new(&Column::new(&key.name, ColumnType::Text), key, codec_context).apply(&texts)
}

/// A UNION leaves its files in folders of their own.
fn list(system: &Arc<dyn FileSystem>, path: &str, folder: &Arc<Folder>, files: &mut Vec<File>) -> Result<()> {
    let mut entries = system.list(path)?;
    check_entries(system.as_ref(), path, &entries)?;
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

/// The type in which a column leaves for `to`. It is Hive's own, unless that would lose what the files have.
fn delivered(column: &HiveColumn, target: &Target, to: &Column) -> Result<Column> {
    let own = column.column()?;
    let kind = target.without_zone(to).kind;
    if own.dimensions() > 0 && kind.is_string() {
        return Ok(target.without_zone(to));
    }
    let is_targets = match column.hive_type()? {
        // Sqoop's Parquet has times as milliseconds.
        HiveType::Plain(ColumnType::Int64) | HiveType::Count { .. } => kind.is_temporal(),
        // A file may have nanoseconds, or instants that a repeated hour would not tell apart.
        HiveType::Plain(ColumnType::Timestamp) => kind.is_string() || kind == ColumnType::TimestampTz,
        _ => false,
    };
    Ok(if is_targets { Column::new(own.name, kind) } else { own })
}

impl Source for HiveSource {
    fn describe(&mut self, target: Option<&Target>, _resumed: Option<&ReadPlan>) -> Result<Description> {
        self.chosen.clear();
        let zoned = target.filter(|_| self.has_own_zone).map(|it| Target { has_session_zone: false, ..it.clone() });
        let target = zoned.as_ref().or(target);
        for (index, column) in self.columns.iter().enumerate() {
            match target.map(|target| (target, target.find(&column.name))) {
                None => self.chosen.push((index, column.column()?)),
                Some((target, Some(to))) => self.chosen.push((index, delivered(column, target, to)?)),
                Some((target, None)) if target.chosen => {}
                Some(_) => self.environment.codec_context.losses.note_column(&column.name, DROPPED_COLUMN)?,
            }
        }
        let columns = self.chosen.iter().map(|(_, column)| column.clone()).collect();
        Ok(Description { columns, ..Description::default() })
    }

    fn data_folder(&self) -> Option<String> {
        Some(self.location.clone())
    }

    fn open(self: Box<Self>) -> Result<Reading> {
        let Environment { options, context, .. } = &self.environment;
        context.control.expect_work(self.files.iter().map(|file| file.length).sum());
        let splits: Vec<_> = self.files.iter().map(|file| file.system.url(&file.path)).collect();
        let threads = if self.order == RowOrder::OldestFirst { 1 } else { options.readers_for(splits.len()) };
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
        let File { system, path, folder, .. } = &self.files[split];
        let Environment { context, codec_context, .. } = &self.environment;
        let width = self.columns.len() - self.key_count;
        let (in_files, keys) = self.chosen.split_at(self.chosen.partition_point(|(index, _)| *index < width));
        let input = open(system.as_ref(), path, Some(Arc::clone(&context.control)))?;
        folder.reader.read(&input, in_files, codec_context, &mut |mut batch: Batch| {
            for (index, delivered) in keys {
                let key = self.columns[*index].column()?;
                let value = folder.values.get(index - width).map_or(DEFAULT_PARTITION, String::as_str);
                let values = key_values(value, &key, batch.rows, codec_context)?;
                batch.arrays.push(as_delivered(&values, &key, delivered, codec_context)?);
            }
            deliver(batch)
        })
    }
}
