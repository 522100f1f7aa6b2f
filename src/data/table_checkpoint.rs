//! How far the runs of one table have read, with all that the next run needs beside the watermark.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::error::{Error, Result};
use super::lookback::Window;
use super::schema::Column;

pub const CHECKPOINT_VERSION: u32 = 1;

/// It commits with a run's rows: in the journal, and in a target that can hold it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TableCheckpoint {
    pub version: u32,
    pub stream: Stream,
    /// The same for all checkpoints that go on from one another.
    pub series: u64,
    pub time_ms: i64,
    /// `None` while no row has had a value.
    pub watermark: Option<String>,
    pub window: Option<PackedWindow>,
    /// As in the [`Start`] of its run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_start: Option<u64>,
    /// For a table in the mode changes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub log: Option<Box<LogMark>>,
}

/// How far a table has followed its source's log. Only that kind of source reads the position and the shape.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct LogMark {
    pub position: serde_json::Value,
    /// What the table was like there.
    pub shape: serde_json::Value,
    /// That of a history table's next row.
    #[serde(default)]
    pub sequence: i64,
    /// All that a history table has had.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub columns: Vec<Column>,
}

/// A window as text. A checkpoint is copied through several stores, and only the run that starts from it looks inside.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PackedWindow(Arc<str>);

impl PackedWindow {
    pub fn of(window: &Window) -> Result<Self> {
        Ok(Self(serde_json::to_string(window).map_err(Error::internal)?.into()))
    }

    pub fn unpack(&self) -> Result<Window> {
        serde_json::from_str(&self.0).map_err(|cause| {
            Error::storage(format!("the lookback window of the last checkpoint is damaged: {cause}"))
                .hint("Run once with {safeguards.lookback_seconds=0}")
        })
    }
}

impl TableCheckpoint {
    /// One of which only the watermark is known.
    pub fn bare(watermark: Option<String>, time_ms: i64) -> Self {
        Self {
            version: CHECKPOINT_VERSION,
            stream: Stream::default(),
            series: 0,
            time_ms,
            watermark,
            window: None,
            first_start: None,
            log: None,
        }
    }
}

/// Hashes of what an incremental run reads and where it writes. SQL may hold a secret, so no text is kept.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stream {
    /// The table or the query, and the watermark column. A window holds for these under any filter and on any server.
    pub rows: u64,
    /// The same with the filter and the server.
    pub source: u64,
    /// The source and the target.
    pub target: u64,
    /// Both without their dates: a script that loads a new folder each day goes on from the last.
    pub family: u64,
}

/// What is known of the runs before one.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct History {
    pub last: Option<Arc<TableCheckpoint>>,
    /// For a job: the latest copy that is kept apart from it, for a target whose own has no window.
    pub shelved: Option<Arc<TableCheckpoint>>,
    /// Whether the watermark is a job's own state, which may be out of date. One that a user has typed is an order.
    pub is_a_jobs: bool,
}

/// Where an incremental run starts.
#[derive(Debug, Clone)]
pub struct Start {
    pub stream: Stream,
    pub series: u64,
    pub watermark: Option<String>,
    /// Whether the watermark is the target's, in place of the job's own.
    pub is_from_target: bool,
    pub window: Option<Arc<Window>>,
    /// Whether the window is of a run that has ended at this watermark, and not after it.
    pub is_at_the_last: bool,
    pub is_a_jobs: bool,
    /// The time of the target's checkpoint as the run was planned. If that changes, another run has read the same rows.
    pub targets_time_ms: Option<i64>,
    /// The time of the latest checkpoint that the job or the target has.
    pub last_time_ms: i64,
    /// A hash of a job's name and its `start_after`, which a target is to take only once.
    pub first_start: Option<u64>,
}
