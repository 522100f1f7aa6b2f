//! The part of a spec that says how a run meets faults, and how it spares the database.

use std::num::{NonZeroU16, NonZeroU64};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// They are held in memory until the run ends.
pub const MAX_REJECTS: u64 = 100_000;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Safeguards {
    /// How often a split, and then the whole run, is tried again after a fault that may pass.
    pub retries: u8,
    /// Keep the finished splits of an import that dies, and go on from those that are there, under a new snapshot.
    pub resume: bool,
    /// On YARN, give each split a task even where their snapshots then differ.
    pub waive_snapshot: bool,
    /// How long an incremental read waits for open transactions that may hold its rows.
    pub wait_for_writers_seconds: u32,
    /// Neither wait for those nor keep the mark behind them. Their rows can then be missed for good.
    pub ignore_open_transactions: bool,
    /// How far before its last value a `last_modified` read starts. It needs a merge.
    pub overlap_seconds: u32,
    /// `None` fails the run at the first bad row.
    pub rejects: Option<RejectSpec>,
    /// Add to a folder whose last run had other columns.
    pub allow_schema_change: bool,
    pub max_rows_per_second: Option<NonZeroU64>,
    /// Of values as they are in memory.
    pub max_bytes_per_second: Option<NonZeroU64>,
    /// How many connections load a table. With more than one, the rows pass through a table of Ladle's own.
    pub writers: NonZeroU16,
    /// The writers load the target itself, each in a prepared transaction.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub two_phase_commit: bool,
    pub manifest: bool,
    /// A folder under which manifests are kept, in place of inside their targets. In a stored spec it is a full URL.
    pub manifest_root: Option<String>,
}

impl Safeguards {
    /// The folders that it names.
    pub fn urls(&mut self) -> impl Iterator<Item = &mut String> {
        self.rejects.iter_mut().map(|rejects| &mut rejects.url).chain(&mut self.manifest_root)
    }
}

impl Default for Safeguards {
    fn default() -> Self {
        Self {
            retries: 5,
            resume: false,
            waive_snapshot: false,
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
    /// A folder. In a stored spec it is a full URL.
    pub url: String,
    /// One more fails the run.
    #[serde(default = "RejectSpec::usual_limit")]
    pub limit: u64,
}

impl RejectSpec {
    pub const fn usual_limit() -> u64 {
        1000
    }
}
