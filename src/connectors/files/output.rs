//! The files that a run or a task writes into its stage, side by side or in partitions.

use std::sync::{Arc, Mutex};

use super::partitioning::CheckedPartitioner;
use crate::connectors::shared::folders::partition_writer::{PartitionWriter, Written};
use crate::connectors::shared::folders::parts::Parts;
use crate::connectors::{Load, Receipt, Writer};
use crate::data::error::Result;
use crate::storage::FileSystem;

pub struct Output {
    pub parts: Parts,
    partitions: Option<Box<(CheckedPartitioner, Mutex<Written>)>>,
}

impl Output {
    pub fn new(parts: Parts, partitioner: Option<CheckedPartitioner>) -> Self {
        Self { parts, partitions: partitioner.map(|partitioner| Box::new((partitioner, Mutex::default()))) }
    }

    pub fn writer(&self, part: usize) -> Result<Box<dyn Writer + '_>> {
        let Some((rows, written)) = self.partitions.as_deref() else { return self.parts.writer(part) };
        let open = move |values: &[String]| self.parts.writer_in(Some(rows.partitioner.folder_of(values)), part);
        Ok(Box::new(PartitionWriter::new(rows, Box::new(open), written, part)))
    }

    pub fn partition_names(&self) -> Vec<String> {
        self.partitions.as_deref().map(|(checked, _)| checked.partitioner.names()).unwrap_or_default()
    }
}

/// One attempt at a task on YARN. It publishes nothing.
pub struct AttemptLoad {
    pub files: Arc<dyn FileSystem>,
    pub output: Output,
}

impl Load for AttemptLoad {
    fn recovery_record(&self) -> serde_json::Value {
        serde_json::Value::Null
    }

    fn writer(&self, part: usize) -> Result<Box<dyn Writer + '_>> {
        self.files.make_folder(&self.output.parts.folder)?;
        self.output.writer(part)
    }

    fn prepare(&mut self, _receipts: &[Receipt]) -> Result<()> {
        Ok(())
    }

    fn commit(&mut self) -> Result<()> {
        Ok(())
    }

    fn abort(&mut self) -> Result<()> {
        self.files.remove(&self.output.parts.folder)
    }
}
