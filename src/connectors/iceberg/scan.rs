//! The data files of one snapshot, each with the delete files that apply to it.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::BooleanArray;
use arrow_buffer::BooleanBufferBuilder;
use arrow_schema::FieldRef;
use arrow_select::filter::FilterBuilder;
use iceberg::spec::{DataContentType, DataFileFormat, Datum, PrimitiveLiteral, Transform};
use roaring::RoaringTreemap;

use super::deletes::EqualityDeletes;
use super::files::Files;
use super::invalid;
use super::manifests::{LiveFile, Partition};
use super::table::Table;
use crate::data::batch::{Batch, Deliver};
use crate::data::control::Control;
use crate::data::error::{Error, Result};
use crate::formats::iceberg::reader::{FileReader, NameMapping};

/// The places of some rows in one data file, counted from 0.
pub type Positions = RoaringTreemap;

pub struct Task {
    pub file: Arc<LiveFile>,
    pub deletes: Vec<Arc<LiveFile>>,
}

pub struct Scan {
    pub table: Arc<Table>,
    pub files: Files,
    /// The oldest first.
    pub tasks: Vec<Task>,
    pub delete_files: Vec<Arc<LiveFile>>,
    pub(super) equality_deletes: EqualityDeletes,
    names: NameMapping,
    control: Arc<Control>,
}

/// Where a delete file can have an effect.
#[derive(PartialEq, Eq, Hash)]
pub enum Scope<'a> {
    File(&'a str),
    Partition(i32, &'a Partition),
    Table,
}

impl<'a> Scope<'a> {
    pub fn of(deletes: &'a LiveFile, table: &Table) -> Result<Self> {
        if deletes.content == DataContentType::EqualityDeletes && table.spec(deletes.spec_id)?.is_unpartitioned() {
            return Ok(Self::Table);
        }
        Ok(deletes.only_target().map_or(Self::Partition(deletes.spec_id, &deletes.partition), Self::File))
    }
}

/// For a delete file in whose scope the data file is.
fn applies(deletes: &LiveFile, data: &LiveFile) -> bool {
    if deletes.content == DataContentType::EqualityDeletes {
        return deletes.sequence > data.sequence;
    }
    let may_name_it = deletes.targets.as_ref().is_none_or(|(lowest, highest)| (lowest..=highest).contains(&&data.url));
    deletes.sequence >= data.sequence && may_name_it
}

impl Scan {
    pub fn new(table: &Arc<Table>, live: Vec<Arc<LiveFile>>, files: &Files, control: &Arc<Control>) -> Result<Self> {
        let (mut data, delete_files): (Vec<_>, Vec<_>) = live.into_iter().partition(|file| file.is_data());
        data.sort_by_key(|file| file.sequence);
        let mut by_scope = HashMap::<_, Vec<_>>::new();
        for deletes in &delete_files {
            by_scope.entry(Scope::of(deletes, table)?).or_default().push(deletes);
        }
        let task = |file: &Arc<LiveFile>| {
            let scopes = [Scope::File(&file.url), Scope::Partition(file.spec_id, &file.partition), Scope::Table];
            let in_scope = scopes.iter().filter_map(|scope| by_scope.get(scope)).flatten();
            let deletes = in_scope.filter(|deletes| applies(deletes, file)).map(|deletes| Arc::clone(deletes));
            Task { file: Arc::clone(file), deletes: deletes.collect() }
        };
        let tasks = data.iter().map(task).collect();
        let names = table.text("schema.name-mapping.default").map(NameMapping::parse).transpose();
        let names =
            names.map_err(|cause| Error::invalid(format!("its schema.name-mapping.default is damaged: {cause}")))?;
        Ok(Self {
            table: Arc::clone(table),
            files: files.clone(),
            tasks,
            delete_files,
            equality_deletes: EqualityDeletes::default(),
            names: names.unwrap_or_default(),
            control: Arc::clone(control),
        })
    }

    /// Refuses a file of another format before any row is read.
    pub fn check_formats(&self) -> Result<()> {
        self.tasks.iter().map(|task| &task.file).chain(&self.delete_files).try_for_each(|file| check_format(file))
    }

    /// By field id, the values that a file's partition gives all its rows.
    pub fn constants(&self, file: &LiveFile) -> Result<HashMap<i32, PrimitiveLiteral>> {
        let spec = self.table.spec(file.spec_id)?;
        let mut constants = HashMap::new();
        for ((field, kind), value) in spec.fields().iter().zip(self.table.partition_types(spec)?).zip(&file.partition) {
            if let Some(value) = value.as_ref().filter(|_| field.transform == Transform::Identity) {
                constants
                    .insert(field.source_id, Datum::try_from_bytes(value, kind).map_err(invalid)?.literal().clone());
            }
        }
        Ok(constants)
    }

    /// Delivers the stored arrays of all rows, also of those that are deleted.
    pub fn read(&self, file: &LiveFile, fields: &[FieldRef], deliver: Deliver) -> Result<()> {
        check_format(file)?;
        let input = &self.files.open(&file.url)?;
        let reader = FileReader { input, rows: file.rows, names: &self.names, constants: &self.constants(file)? };
        reader.read(fields, &mut |batch| {
            self.control.check()?;
            deliver(batch)
        })
    }

    /// The same without the rows at some positions.
    pub fn read_without(
        &self,
        file: &LiveFile,
        left_out: &Positions,
        fields: &[FieldRef],
        deliver: Deliver,
    ) -> Result<()> {
        let mut positions = left_out.iter().peekable();
        let mut first = 0;
        self.read(file, fields, &mut |batch| {
            let mut is_kept = BooleanBufferBuilder::new(batch.rows);
            is_kept.append_n(batch.rows, true);
            while let Some(position) = positions.next_if(|position| *position < first + batch.rows as u64) {
                is_kept.set_bit((position - first) as usize, false);
            }
            first += batch.rows as u64;
            only(batch, &is_kept.finish().into())?.map_or(Ok(()), &mut *deliver)
        })
    }

    /// Delivers the rows that are not deleted.
    pub fn read_live(&self, task: &Task, fields: &[FieldRef], deliver: Deliver) -> Result<()> {
        self.read_without(&task.file, &self.deleted(task)?, fields, deliver)
    }

    pub fn count_rows(&self) -> Result<u64> {
        self.tasks.iter().map(|task| Ok(task.file.rows - self.deleted(task)?.len())).sum()
    }
}

fn check_format(file: &LiveFile) -> Result<()> {
    if file.format == DataFileFormat::Parquet {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "{} is {}, and of Iceberg's files Ladle reads only Parquet",
        file.url.escape_debug(),
        file.format
    ))
    .and("Set write.format.default to parquet, and run Spark's rewrite_data_files with rewrite-all"))
}

/// `None` if no row is left.
pub fn only(batch: Batch, is_kept: &BooleanArray) -> Result<Option<Batch>> {
    let rows = is_kept.true_count();
    if rows == batch.rows {
        return Ok(Some(batch));
    }
    let filter = FilterBuilder::new(is_kept).optimize().build();
    let arrays =
        batch.arrays.iter().map(|array| filter.filter(array)).collect::<Result<_, _>>().map_err(Error::internal)?;
    Ok(if rows == 0 { None } else { Some(Batch { arrays, rows, ..batch }) })
}
