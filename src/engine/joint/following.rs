//! The tables of a job that follow the source's log: where each starts, and when its position is committed.
//!
//! Each target has its own position, which commits with its rows. The source is told only the oldest of them, so a
//! table without changes must commit its position now and then too.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::json;
use tracing::warn;

use super::Member;
use super::planning::PlannedTable;
use crate::connectors::change_log::{Delivery, Followed, LogBatch, TableBatch, gap};
use crate::connectors::joint::JointLoad;
use crate::connectors::{Environment, RunOptions};
use crate::data::control::lock;
use crate::data::error::{Error, Result};
use crate::data::report::LogReport;
use crate::data::stamp::Stamp;
use crate::data::table_checkpoint::{LogMark, Start, Stream, TableCheckpoint};
use crate::engine::checkpoints;
use crate::formats::checksum;
use crate::job::{ChangeOptions, Mode};

/// How old the committed position of an idle table may get while a run goes on.
const HEARTBEAT: Duration = Duration::from_secs(30);
/// More would hold up the tables that do have changes.
const MOST_HEARTBEATS_IN_A_BATCH: usize = 50;

/// What one run keeps from batch to batch.
pub struct Following {
    /// The job's name at its source.
    pub subscriber: String,
    pub options: ChangeOptions,
    /// Whether the run goes on at the log's end.
    pub goes_on: bool,
    /// Set until all tables are copied again.
    resync: AtomicBool,
    /// By stream: the time of a table's checkpoint, and how far past that it is known to have no changes.
    idle: Mutex<HashMap<u64, (i64, LogMark)>>,
}

pub(super) struct FollowedTable {
    pub followed: Followed,
    /// What the target has.
    committed: Option<TableCheckpoint>,
    /// Set once the log is read.
    pub batch: Option<TableBatch>,
    /// Whether the batch commits anything to it.
    pub is_due: bool,
}

impl FollowedTable {
    /// Unless it is copied.
    pub fn deleted(&self) -> Option<u64> {
        match self.batch.as_ref()?.delivery {
            Delivery::Copy => None,
            Delivery::Changes { deleted } => Some(deleted),
            Delivery::Nothing => Some(0),
        }
    }

    fn committed_mark(&self) -> Option<&LogMark> {
        self.committed.as_ref()?.log.as_deref()
    }
}

impl Member {
    /// `None` unless its target keeps a checkpoint. Checkpoints store the hashes, so their parts must stay as they are.
    pub fn stream(&self) -> Option<Stream> {
        if self.mode != Mode::Changes {
            return self.spec.stream();
        }
        let parts = json!(["changes", self.spec.source.location(), self.keeps_history]);
        let source = checksum::of_bytes(parts.to_string().as_bytes());
        Some(Stream { rows: source, source, target: source, family: source })
    }

    /// Keeps a history from being overwritten with the present rows, and from being added to such.
    pub(super) fn check_kind_of_rows(&self, load: &dyn JointLoad, index: usize) -> Result<()> {
        let newest = load.all_checkpoints(index)?.into_iter().max_by_key(|checkpoint| checkpoint.time_ms);
        let of_a_history = newest.filter(|it| it.log.as_ref().is_some_and(|mark| !mark.columns.is_empty()));
        // The list also has those whose rows are gone.
        let is_a_history = of_a_history.map(|it| load.checkpoint(index, &it.stream)).transpose()?.flatten().is_some();
        match (is_a_history, self.keeps_history) {
            (true, false) => {
                Err(Error::invalid("the target is a history, and the run would leave only the present rows")
                    .hint("Give {mode=changes} and {history=true}, or another {to}"))
            }
            (false, true) => Err(Error::invalid("the target has rows, and is not a history")
                .hint("Give another {to}, or remove the target")),
            _ => Ok(()),
        }
    }
}

impl Following {
    pub fn new(subscriber: String, options: ChangeOptions, goes_on: bool, resync: bool) -> Self {
        Self { subscriber, options, goes_on, resync: resync.into(), idle: Mutex::default() }
    }

    pub(super) fn is_resync(&self) -> bool {
        self.resync.load(Relaxed)
    }

    pub(super) fn plan_table(
        &self,
        load: &dyn JointLoad,
        index: usize,
        member: &Member,
        is_reread: bool,
        mut environment: Environment,
    ) -> Result<PlannedTable> {
        let stream = member.stream().unwrap_or_default();
        let committed = load.checkpoint(index, &stream)?;
        let holding = load.holding(index, false)?;
        if holding.has_rows && committed.is_none() {
            member.check_kind_of_rows(load, index)?;
            if member.keeps_history && !self.is_resync() {
                return Err(gap("the history has rows, but no position in this source's log"));
            }
        }
        let mut start = None;
        if let Some(checkpoint) = &committed {
            let idle = lock(&self.idle);
            let later = idle.get(&stream.source).filter(|(time_ms, _)| *time_ms == checkpoint.time_ms);
            start = later.map(|(_, mark)| mark).or(checkpoint.log.as_deref()).cloned();
        }
        let run_start: Start = checkpoints::start_in_log(stream, committed.as_ref())?;
        environment.options = Arc::new(RunOptions { start: Some(run_start), ..member.spec.options() });
        let followed =
            Followed { key: member.key.clone(), keeps_history: member.keeps_history, start, needs_copy: is_reread };
        let followed = FollowedTable { followed, committed, batch: None, is_due: true };
        Ok(PlannedTable { followed: Some(followed), ..PlannedTable::new(member.spec.clone(), environment, holding) })
    }

    /// Tells the tables and their targets what the log has for them.
    pub(super) fn settle(&self, batch: &mut LogBatch, tables: &mut [PlannedTable], load: &mut dyn JointLoad) {
        let now_ms = Stamp::now(None).epoch_ms;
        let mut idle = Vec::new();
        for (index, (table, batch)) in tables.iter_mut().zip(&mut batch.tables).enumerate() {
            let Some((followed, batch)) = table.followed.as_mut().zip(batch.take()) else { continue };
            let is_copied = batch.delivery == Delivery::Copy;
            let is_mirror = !followed.followed.keeps_history;
            table.reads_all_rows = is_copied;
            if !is_copied {
                load.expect_changes(index);
            } else if is_mirror && !load.replaces_by_all_rows(index) {
                table.compares_keys = table.holding.has_rows;
            }
            if let Some((checkpoint, mark)) = followed.committed.as_ref().zip(followed.committed_mark())
                && batch.delivery == Delivery::Nothing
                && batch.mark.shape == mark.shape
            {
                let is_recent = self.goes_on && now_ms - checkpoint.time_ms < HEARTBEAT.as_millis() as i64;
                if batch.mark.position != mark.position && !is_recent {
                    idle.push((checkpoint.time_ms, index));
                }
                followed.is_due = false;
            }
            followed.batch = Some(batch);
        }
        idle.sort_unstable();
        if self.goes_on {
            idle.truncate(MOST_HEARTBEATS_IN_A_BATCH);
        }
        for (_, index) in idle {
            tables[index].followed.iter_mut().for_each(|followed| followed.is_due = true);
        }
    }

    /// After the commit. A job that has left a table out must not let the source forget that table's changes.
    pub(super) fn acknowledge(&self, mut batch: LogBatch, tables: &[PlannedTable], has_all_tables: bool) -> LogReport {
        self.resync.store(false, Relaxed);
        let mut idle = HashMap::new();
        let mut positions = Vec::new();
        for followed in tables.iter().filter_map(|table| table.followed.as_ref()) {
            let Some(TableBatch { mark, .. }) = &followed.batch else { continue };
            match followed.committed.as_ref().zip(followed.committed_mark()).filter(|_| !followed.is_due) {
                Some((checkpoint, committed)) => {
                    idle.insert(checkpoint.stream.source, (checkpoint.time_ms, mark.clone()));
                    positions.push(&committed.position);
                }
                None => positions.push(&mark.position),
            }
        }
        *lock(&self.idle) = idle;
        let mut held_bytes = None;
        if has_all_tables {
            match batch.subscription.acknowledge(&positions) {
                Ok(bytes) => held_bytes = Some(bytes),
                Err(error) => warn!("The changes are committed, but the source keeps its log until later: {error}"),
            }
        }
        let lag_seconds = (Stamp::now(None).epoch_ms - batch.time_ms).max(0) as f64 / 1000.0;
        LogReport { time_ms: batch.time_ms, lag_seconds, held_bytes }
    }
}
