//! Writes the files of a run, each up to the table's target size.

use std::collections::HashMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use iceberg::spec::{PartitionSpec, Schema};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::files::Files;
use super::manifests::Partition;
use super::partitioning::{Partitioner, partition_of};
use super::rows::{Filling, HivesRules, MapperRules, RowMapper};
use crate::connectors::shared::folders::partition_writer::{PartitionWriter, Written};
use crate::connectors::shared::manifest::FileFacts;
use crate::connectors::{Environment, Receipt, Writer};
use crate::data::batch::Batch;
use crate::data::control::{Control, lock};
use crate::data::error::Result;
use crate::data::schema::Column;
use crate::formats::iceberg::metrics::ColumnMetrics;
use crate::formats::iceberg::writer::{DataFileWriter, FileEncoding, WrittenFile};
use crate::formats::values::CodecContext;
use crate::storage::{WatchedFile, join};

/// A data file or a delete file that no snapshot has yet.
#[derive(Clone, Serialize, Deserialize)]
pub struct NewFile {
    pub url: String,
    pub spec_id: i32,
    pub partition: Partition,
    /// For position deletes: the one data file that they are for.
    pub target: Option<String>,
    pub rows: u64,
    pub bytes: u64,
    pub columns: Vec<ColumnMetrics>,
    pub split_offsets: Vec<i64>,
    /// The part of the run that has written it.
    pub part: usize,
}

/// A folder, and how files are written into it.
pub struct Output {
    pub files: Files,
    pub folder: String,
    pub encoding: FileEncoding,
    pub target_bytes: u64,
    /// It is told of the bytes that are written.
    pub counter: Option<Arc<Control>>,
}

impl Output {
    pub fn writer(&self, spec_id: i32, partition: Partition) -> RollingWriter<'_> {
        RollingWriter { output: self, spec_id, partition, open: None, done: Vec::new() }
    }
}

struct OpenFile<'a> {
    writer: DataFileWriter<'a>,
    url: String,
    bytes: Arc<AtomicU64>,
}

/// Writes the stored arrays of one partition. Without rows, it leaves no file.
pub struct RollingWriter<'a> {
    output: &'a Output,
    spec_id: i32,
    partition: Partition,
    open: Option<OpenFile<'a>>,
    done: Vec<NewFile>,
}

impl<'a> RollingWriter<'a> {
    fn start_file(&self) -> Result<OpenFile<'a>> {
        let Output { files, folder, encoding, counter, .. } = self.output;
        let url = join(folder, &format!("{}.parquet", Uuid::new_v4()));
        let (system, path) = files.at(&url)?;
        let bytes = Arc::new(AtomicU64::new(0));
        let (length, counter) = (Arc::clone(&bytes), counter.clone());
        let on_write = move |piece: &[u8]| {
            length.fetch_add(piece.len() as u64, Relaxed);
            if let Some(counter) = &counter {
                counter.add_bytes(piece.len() as u64);
            }
        };
        let file = WatchedFile { file: system.create(&path)?, url: url.clone(), on_write };
        Ok(OpenFile { writer: encoding.start(Box::new(file))?, url, bytes })
    }

    pub fn add(&mut self, batch: &Batch) -> Result<()> {
        if batch.rows == 0 {
            return Ok(());
        }
        let open = self.open.take().map_or_else(|| self.start_file(), Ok)?;
        let writer = &mut self.open.insert(open).writer;
        writer.write(&batch.arrays, batch.rows)?;
        if writer.bytes() >= self.output.target_bytes { self.end_file() } else { Ok(()) }
    }

    fn end_file(&mut self) -> Result<()> {
        let Some(OpenFile { writer, url, bytes }) = self.open.take() else { return Ok(()) };
        let WrittenFile { rows, columns, split_offsets } = writer.finish()?;
        self.done.push(NewFile {
            url,
            spec_id: self.spec_id,
            partition: self.partition.clone(),
            target: None,
            rows,
            bytes: bytes.load(Relaxed),
            columns,
            split_offsets,
            part: 0,
        });
        Ok(())
    }

    pub fn into_files(mut self) -> Result<Vec<NewFile>> {
        self.end_file()?;
        Ok(self.done)
    }
}

/// All that a writer of the source's rows needs to know of the table, here or in a task.
#[derive(Clone, Serialize, Deserialize)]
pub struct Layout {
    pub schema: Schema,
    pub spec: PartitionSpec,
    pub properties: HashMap<String, String>,
    pub target_bytes: u64,
    pub folder: String,
    pub filling: Filling,
    pub key: Vec<String>,
    pub rules: Option<HivesRules>,
}

impl Layout {
    pub fn mapper(&self, columns: &[Column], codec_context: &CodecContext) -> Result<RowMapper> {
        let Self { schema, filling, key, rules, .. } = self;
        RowMapper::new(columns, &MapperRules { schema, filling, key, hives: rules.as_ref() }, codec_context)
    }

    pub fn output(&self, files: &Files) -> Result<Output> {
        let encoding = FileEncoding::new(&self.schema, &self.properties)?;
        Ok(Output {
            files: files.clone(),
            folder: self.folder.clone(),
            encoding,
            target_bytes: self.target_bytes,
            counter: None,
        })
    }
}

/// Takes the source's rows, in any number of parts.
pub struct Writers {
    pub mapper: RowMapper,
    partitioner: Option<Partitioner>,
    spec_id: i32,
    output: Output,
    by_partition: Mutex<Written>,
    written: Mutex<Vec<NewFile>>,
}

impl Writers {
    pub fn new(layout: &Layout, columns: &[Column], files: &Files, environment: &Environment) -> Result<Self> {
        Ok(Self {
            mapper: layout.mapper(columns, &environment.codec_context)?,
            partitioner: Partitioner::new(&layout.spec, &layout.schema)?,
            spec_id: layout.spec.spec_id(),
            output: Output { counter: Some(Arc::clone(&environment.context.control)), ..layout.output(files)? },
            by_partition: Mutex::default(),
            written: Mutex::default(),
        })
    }

    pub fn writer(&self, part: usize) -> Box<dyn Writer + '_> {
        // An earlier writer of this part may have finished some partitions before it failed.
        lock(&self.written).retain(|file| file.part != part);
        let of_partition = move |values: &[String]| {
            Box::new(PartWriter { all: self, part, files: self.output.writer(self.spec_id, partition_of(values)) })
        };
        let stored: Box<dyn Writer> = match &self.partitioner {
            Some(partitioner) => {
                let open = Box::new(move |values: &[String]| Ok(of_partition(values) as _));
                Box::new(PartitionWriter::new(partitioner, open, &self.by_partition, part))
            }
            None => of_partition(&[]),
        };
        Box::new(MappingWriter { mapper: &self.mapper, stored })
    }

    /// The files of the writers that have finished.
    pub fn written(&self) -> Vec<NewFile> {
        lock(&self.written).clone()
    }
}

struct MappingWriter<'a> {
    mapper: &'a RowMapper,
    stored: Box<dyn Writer + 'a>,
}

impl Writer for MappingWriter<'_> {
    fn write(&mut self, batch: &Batch) -> Result<()> {
        self.stored.write(&self.mapper.apply(batch)?)
    }

    fn finish(self: Box<Self>) -> Result<Receipt> {
        self.stored.finish()
    }

    fn discard(self: Box<Self>) -> bool {
        self.stored.discard()
    }
}

struct PartWriter<'a> {
    all: &'a Writers,
    part: usize,
    files: RollingWriter<'a>,
}

impl Writer for PartWriter<'_> {
    fn write(&mut self, batch: &Batch) -> Result<()> {
        self.files.add(batch)
    }

    fn finish(self: Box<Self>) -> Result<Receipt> {
        let Self { all, part, files } = *self;
        let files = files.into_files()?;
        let facts = |file: &NewFile| FileFacts { name: file.url.clone(), rows: file.rows, ..FileFacts::default() };
        let receipt = Receipt::new(part, files.iter().map(facts).collect());
        lock(&all.written).extend(files.into_iter().map(|file| NewFile { part, ..file }));
        Ok(receipt)
    }

    /// No snapshot will name its files, and the run removes those before it commits.
    fn discard(self: Box<Self>) -> bool {
        true
    }
}
