//! How far the runs of a job have read. It is state, kept beside the job, and only a committed run moves it.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Job;
use crate::data::error::{Error, Result, quoted};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Checkpoint {
    /// By table: the watermark's value after which the next run starts. For files it is in epoch milliseconds.
    pub watermarks: BTreeMap<String, String>,
}

impl Checkpoint {
    pub fn of(table: &str, watermark: Option<String>) -> Self {
        let mut checkpoint = Self::default();
        checkpoint.set(table, watermark);
        checkpoint
    }

    pub fn watermark(&self, table: &str) -> Option<&str> {
        self.watermarks.get(table).map(String::as_str)
    }

    /// With `None`, the table's next run reads all of it.
    pub fn set(&mut self, table: &str, watermark: Option<String>) {
        match watermark {
            Some(watermark) => self.watermarks.insert(table.to_owned(), watermark),
            None => self.watermarks.remove(table),
        };
    }

    /// Refuses a value for a table that the job lacks, or that it does not read incrementally.
    pub fn check_fits(&self, job: &Job) -> Result<()> {
        if job.one_commit && !self.watermarks.is_empty() {
            return Err(Error::invalid("this job keeps its checkpoints in its target").hint("Give {start_after}"));
        }
        for name in self.watermarks.keys() {
            if !job.tables.iter().any(|table| table.name == *name && table.watermark.is_some()) {
                return Err(Error::invalid(format!("the job has no table {} with a watermark", quoted(name))));
            }
        }
        Ok(())
    }
}
