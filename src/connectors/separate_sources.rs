//! The tables of a job whose source has no snapshot of them all, such as a folder of folders.
//!
//! Each table's files are listed before any is read, and a file that has changed since then fails the run.

use std::sync::{Arc, Mutex};

use super::config::Location;
use super::joint::{SharedSnapshot, TableError, TableRequest};
use super::merging::SourceKeys;
use super::shared::folders::manifests::ManifestFolder;
use super::shared::manifest::Manifest;
use super::{Description, Environment, ReadPlan, Reader, Reading, Source, SourceSpec, TableLoading, Wanted};
use crate::data::batch::{Batch, Deliver};
use crate::data::control::lock;
use crate::data::error::{Error, Result};
use crate::data::hint::Hint;
use crate::data::key_ranges::{KeyRanges, KeySums, Suspects};
use crate::data::schema::{Column, find_column};
use crate::data::target::Target;
use crate::formats::values::is_same_zone;
use crate::storage;

struct SeparateSources {
    tables: Vec<Table>,
    connections: usize,
}

struct Table {
    spec: SourceSpec,
    wanted: Wanted,
    written_as: Option<Target>,
    description: Description,
    source: Mutex<Option<Box<dyn Source>>>,
}

pub fn open(requests: Vec<TableRequest>, environment: &Environment) -> Result<Arc<dyn SharedSnapshot>, TableError> {
    let connect = |TableRequest { spec, wanted, environment }: TableRequest| {
        // A folder's files are then read as their manifests say, as in an export.
        let wanted = Wanted { table: wanted.table.or(Some(TableLoading::Inserts)), takes_lines: false, ..wanted };
        let mut source = spec.connect(&wanted, None, &environment)?;
        let manifest = latest_manifest(spec, &environment)?;
        let has_local_times = manifest.as_ref().is_some_and(|manifest| manifest.has_local_times);
        if let Some(Manifest { time_zone, .. }) = manifest.as_ref().filter(|_| has_local_times)
            && !is_same_zone(time_zone, &environment.options.time_zone)
        {
            return Err(Error::invalid("its folder holds instants as the local times of another zone")
                .with_hint(Hint::with_value("Give {time_zone=}", time_zone)));
        }
        // Text and the names of partitions have no types of their own.
        let written_as = manifest.map(|manifest| Target {
            name: "the manifest".to_owned(),
            columns: manifest.typed_columns(),
            ..Target::default()
        });
        let description = Description { has_local_times, ..source.describe(written_as.as_ref(), None)? };
        Ok(Table { spec: spec.clone(), wanted, written_as, description, source: Mutex::new(Some(source)) })
    };
    let tables = requests.into_iter().enumerate().map(|(index, it)| connect(it).map_err(TableError::of(index)));
    let connections = environment.options.parallelism.connections.get().into();
    Ok(Arc::new(SeparateSources { tables: tables.collect::<Result<_, _>>()?, connections }))
}

fn latest_manifest(spec: &SourceSpec, environment: &Environment) -> Result<Option<Manifest>> {
    let Location::Folder { url } = spec.location() else { return Ok(None) };
    let (files, path) = storage::connect(&url, &environment.options.hadoop, &environment.context)?;
    ManifestFolder::of_run(&files, &path, environment)?.latest()
}

impl SharedSnapshot for SeparateSources {
    fn description(&self, table: usize) -> &Description {
        &self.tables[table].description
    }

    fn bytes(&self, _table: usize) -> Option<u64> {
        None
    }

    fn connections(&self) -> usize {
        self.connections
    }

    fn source(self: Arc<Self>, table: usize, _environment: &Environment) -> Box<dyn Source> {
        Box::new(Described { sources: self, table })
    }

    fn confirm(&self) -> Result<()> {
        Ok(())
    }
}

struct Described {
    sources: Arc<SeparateSources>,
    table: usize,
}

impl Source for Described {
    fn describe(&mut self, _target: Option<&Target>, _resumed: Option<&ReadPlan>) -> Result<Description> {
        Ok(self.sources.description(self.table).clone())
    }

    fn open(self: Box<Self>) -> Result<Reading> {
        let source = lock(&self.sources.tables[self.table].source).take();
        source.ok_or_else(|| Error::internal("a table is read twice"))?.open()
    }
}

impl SourceKeys for SeparateSources {
    fn key_sums(&self, _table: usize, _key: &[Column]) -> Result<Option<(KeyRanges, KeySums)>> {
        Ok(None)
    }

    /// Without sums, all rows are suspects.
    fn columns(&self, table: usize, columns: &[Column], _: &Suspects, environment: &Environment) -> Result<Reading> {
        let Table { spec, wanted, written_as, .. } = &self.tables[table];
        let mut source = spec.connect(wanted, None, environment)?;
        let all = source.describe(written_as.as_ref(), None)?.columns;
        let positions = columns.iter().map(|it| find_column(&all, &it.name, "the data")).collect::<Result<_>>()?;
        let Reading { splits, readers, .. } = source.open()?;
        let Some(reader) = readers.into_iter().next() else { return Ok(Reading::default()) };
        let projection = Projection { reader, splits: splits.len(), positions };
        Ok(Reading { splits: vec![spec.title()], readers: vec![Box::new(projection)], ..Reading::default() })
    }
}

/// Some columns of all splits, as one split.
struct Projection {
    reader: Box<dyn Reader>,
    splits: usize,
    positions: Vec<usize>,
}

impl Reader for Projection {
    fn read(&mut self, _split: usize, deliver: Deliver) -> Result<()> {
        for split in 0..self.splits {
            self.reader.read(split, &mut |batch| {
                let arrays = self.positions.iter().map(|position| Arc::clone(&batch.arrays[*position])).collect();
                deliver(Batch { arrays, ..batch })
            })?;
        }
        Ok(())
    }
}
