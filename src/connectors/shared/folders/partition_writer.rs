//! One writer's files, one for each partition. Only a few are open, and the rows of the others wait on local disk.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufReader, BufWriter, Seek, SeekFrom};
use std::sync::Mutex;

use arrow_array::{Array, RecordBatch};
use arrow_ipc::reader::StreamReader;
use arrow_ipc::writer::StreamWriter;
use arrow_schema::ArrowError;
use arrow_select::concat::concat_batches;

use super::partitions::Partitioning;
use crate::connectors::shared::manifest::FileFacts;
use crate::connectors::{Receipt, Writer};
use crate::data::batch::{Batch, Origin};
use crate::data::control::lock;
use crate::data::error::{Error, Result};

const OPEN_FILES: usize = 4;
const WAITING_BYTES: usize = 32 << 20;
const MAX_PARTITIONS: usize = 10_000;

/// The files that are written, by the values of their partition.
pub type Written = BTreeMap<Vec<String>, Vec<FileFacts>>;

/// Begins the files of the partition with these values.
pub type OpenPartition<'a> = Box<dyn Fn(&[String]) -> Result<Box<dyn Writer + 'a>> + Send + 'a>;

#[derive(Default)]
struct Waiting {
    in_memory: Vec<RecordBatch>,
    /// Where each spilled batch starts in the temporary file.
    on_disk: Vec<u64>,
}

pub struct PartitionWriter<'a> {
    rows: &'a dyn Partitioning,
    open_file: OpenPartition<'a>,
    written: &'a Mutex<Written>,
    part: usize,
    open: BTreeMap<Vec<String>, Box<dyn Writer + 'a>>,
    waiting: BTreeMap<Vec<String>, Waiting>,
    waiting_bytes: usize,
    spilled: Option<File>,
}

fn spill_failed(error: ArrowError) -> Error {
    Error::storage(format!("cannot keep the rows of many partitions in a temporary file: {error}. Set TMPDIR"))
        .with_source(error)
}

impl<'a> PartitionWriter<'a> {
    pub fn new(
        rows: &'a dyn Partitioning,
        open_file: OpenPartition<'a>,
        written: &'a Mutex<Written>,
        part: usize,
    ) -> Self {
        Self {
            rows,
            open_file,
            written,
            part,
            open: BTreeMap::new(),
            waiting: BTreeMap::new(),
            waiting_bytes: 0,
            spilled: None,
        }
    }

    fn spill(&mut self) -> Result<(), ArrowError> {
        let file = self.spilled.take().map_or_else(tempfile::tempfile, Ok)?;
        let mut file = &*self.spilled.insert(file);
        for Waiting { in_memory, on_disk } in self.waiting.values_mut() {
            let Some(schema) = in_memory.first().map(RecordBatch::schema) else { continue };
            on_disk.push(file.stream_position()?);
            let mut stream = StreamWriter::try_new(BufWriter::new(file), &schema)?;
            stream.write(&concat_batches(&schema, &std::mem::take(in_memory))?)?;
            stream.finish().and_then(|()| stream.flush())?;
        }
        self.waiting_bytes = 0;
        Ok(())
    }

    fn write_waiting(&self, values: &[String], waiting: Waiting) -> Result<Box<dyn Writer + 'a>> {
        let Waiting { in_memory, on_disk } = waiting;
        let mut writer = (self.open_file)(values)?;
        let read = |(mut file, start): (&File, u64)| {
            file.seek(SeekFrom::Start(start))?;
            StreamReader::try_new(BufReader::new(file), None)?
                .next()
                .ok_or_else(|| ArrowError::IpcError("it has been cut short".into()))?
        };
        let spilled = on_disk.into_iter().filter_map(|start| self.spilled.as_ref().zip(Some(start))).map(read);
        for records in spilled.chain(in_memory.into_iter().map(Ok)) {
            let (_, arrays, rows) = records.map_err(spill_failed)?.into_parts();
            writer.write(&Batch { arrays, rows, origin: Origin::rows(&"".into(), 0) })?;
        }
        Ok(writer)
    }
}

impl Writer for PartitionWriter<'_> {
    fn write(&mut self, batch: &Batch) -> Result<()> {
        for (values, batch) in self.rows.deal(batch)? {
            if self.open.len() < OPEN_FILES && !self.open.contains_key(&values) {
                self.open.insert(values.clone(), (self.open_file)(&values)?);
            }
            if let Some(writer) = self.open.get_mut(&values) {
                writer.write(&batch)?;
                continue;
            }
            self.waiting_bytes += batch.arrays.iter().map(Array::get_array_memory_size).sum::<usize>();
            let records =
                RecordBatch::try_from_iter_with_nullable(batch.arrays.into_iter().map(|array| ("", array, true)));
            self.waiting.entry(values).or_default().in_memory.push(records.map_err(Error::internal)?);
        }
        if self.open.len() + self.waiting.len() > MAX_PARTITIONS {
            return Err(Error::invalid(format!("the rows are for more than {MAX_PARTITIONS} partitions"))
                .hint("Check the partition keys, or use {where}"));
        }
        if self.waiting_bytes < WAITING_BYTES { Ok(()) } else { self.spill().map_err(spill_failed) }
    }

    fn finish(mut self: Box<Self>) -> Result<Receipt> {
        let open = std::mem::take(&mut self.open);
        let waiting = std::mem::take(&mut self.waiting);
        let mut all = Vec::new();
        let waiting =
            waiting.into_iter().map(|(values, waiting)| (values.clone(), self.write_waiting(&values, waiting)));
        for (values, writer) in open.into_iter().map(|(values, writer)| (values, Ok(writer))).chain(waiting) {
            let files = writer?.finish()?.files;
            all.extend(files.clone());
            lock(self.written).entry(values).or_default().extend(files);
        }
        Ok(Receipt::new(self.part, all))
    }

    fn discard(self: Box<Self>) -> bool {
        self.open.into_values().all(Writer::discard)
    }
}
