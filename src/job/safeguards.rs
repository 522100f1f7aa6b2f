//! How a run handles errors, and how it limits its load on the database.

use std::num::{NonZeroU16, NonZeroU64};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::data::control::USUAL_LOCK_WAIT_SECONDS;
use crate::data::error::{Error, Result};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Safeguards {
    /// How often a split, and then the whole run, is retried after a transient error.
    pub retries: u8,
    /// How long to wait for another run that has locked a folder or a Hive table.
    #[serde(skip_serializing_if = "is_usual_lock_wait")]
    pub wait_for_lock_seconds: u32,
    /// Keep the finished splits of an import that fails, and skip them in the next run, which takes a new snapshot.
    pub resume: bool,
    /// Read splits in parallel even where they cannot share a snapshot: on YARN, or through a JDBC driver that has none.
    pub waive_snapshot: bool,
    /// For how long after a run has passed its watermark value a row can still show up, and be read by a later run.
    pub lookback_seconds: u32,
    /// How long an incremental run waits for open transactions that may still add rows below its watermark.
    pub wait_for_writers_seconds: u32,
    /// Do not wait for open transactions. The rows of one that outlasts the lookback can then be missed for good.
    pub ignore_open_transactions: bool,
    /// How far before the checkpoint a last_modified read starts. It needs the mode upsert or merge.
    pub overlap_seconds: u32,
    /// Write bad rows to a folder and go on. Without it, the first bad row fails the run.
    pub rejects: Option<RejectSpec>,
    /// Append or merge even if the table's columns have changed since the last run.
    pub allow_schema_change: bool,
    /// Move at most this many rows in a second.
    pub max_rows_per_second: Option<NonZeroU64>,
    /// Move at most this many bytes in a second, counted as the values are in memory.
    pub max_bytes_per_second: Option<NonZeroU64>,
    /// How many connections load a database's table. With more than one, the rows pass through a staging table.
    pub writers: NonZeroU16,
    /// Have the writers load the target itself, each in a prepared transaction.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub two_phase_commit: bool,
    /// Write a manifest, which lists the run's files with their row counts and checksums.
    pub manifest: bool,
    /// A folder under which manifests are kept, in place of inside their targets.
    pub manifest_root: Option<String>,
}

impl Safeguards {
    /// The folders for rejected rows and for manifests.
    pub fn folders_mut(&mut self) -> impl Iterator<Item = &mut String> {
        self.rejects.iter_mut().map(|rejects| &mut rejects.url).chain(&mut self.manifest_root)
    }

    /// Refuses a folder for rejected rows or manifests that lies inside one of the folders of `data`.
    pub fn check_folders_are_outside<'a>(&self, data: impl IntoIterator<Item = &'a str>) -> Result<()> {
        for data in data {
            let is_inside =
                |folder: &str| format!("{folder}/").starts_with(&format!("{}/", data.trim_end_matches('/')));
            if self.rejects.as_ref().is_some_and(|rejects| is_inside(&rejects.url)) {
                return Err(Error::invalid("rejected rows cannot be kept inside the target or the source")
                    .hint("Name another folder in {safeguards.rejects.url}"));
            }
            if self.manifest_root.as_deref().is_some_and(is_inside) {
                return Err(Error::invalid("manifests cannot be kept inside the target or the source")
                    .hint("Name another folder in {safeguards.manifest_root}"));
            }
        }
        Ok(())
    }
}

fn is_usual_lock_wait(seconds: &u32) -> bool {
    *seconds == USUAL_LOCK_WAIT_SECONDS
}

impl Default for Safeguards {
    fn default() -> Self {
        Self {
            retries: 5,
            wait_for_lock_seconds: USUAL_LOCK_WAIT_SECONDS,
            resume: false,
            waive_snapshot: false,
            lookback_seconds: 3600,
            wait_for_writers_seconds: 30,
            ignore_open_transactions: false,
            overlap_seconds: 0,
            rejects: None,
            allow_schema_change: false,
            max_rows_per_second: None,
            max_bytes_per_second: None,
            writers: NonZeroU16::MIN,
            two_phase_commit: false,
            manifest: true,
            manifest_root: None,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RejectSpec {
    /// The folder that gets a file of the rejected rows.
    pub url: String,
    /// Fail if more than this many rows are rejected.
    #[serde(default = "RejectSpec::usual_limit")]
    pub limit: u64,
}

impl RejectSpec {
    pub const fn usual_limit() -> u64 {
        1000
    }
}
