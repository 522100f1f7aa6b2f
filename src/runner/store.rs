//! Where runs are recorded: in files beside the user, in a saved job, or in the server's repository.

use std::sync::Arc;

use crate::data::control::Totals;
use crate::data::error::{Error, Result};
use crate::data::journal::{JournalEntry, Phase};
use crate::data::table_checkpoint::{History, TableCheckpoint};
use crate::engine::RunContext;
use crate::engine::{Journal, TransferSpec};
use crate::job::Checkpoint;

/// The state of one job. Whoever has it holds the job's lease, so no other run of that job changes it meanwhile.
pub trait RunStore {
    /// The runs that ended without a conclusion and could affect `next`. Each is then the caller's alone.
    fn interrupted_runs(&self, next: &TransferSpec) -> Result<Vec<InterruptedRun<'_>>>;

    /// Where the next run starts. It includes every run that has been concluded as committed.
    fn checkpoint(&self) -> Result<Checkpoint>;

    /// What the last committed run has left for `next`, beside its watermark.
    fn history(&self, next: &TransferSpec) -> Result<History>;
}

/// A store whose runs start and end in the thread that asks for them.
pub trait ForegroundStore: RunStore + Sync {
    /// Opens the record of a new run. `None` where none can be kept, which the store has warned of.
    fn begin(&self, spec: &TransferSpec) -> Option<Box<dyn RunRecord + '_>>;

    /// Keeps the checkpoint of a run that has committed, and for which `begin` has given no record.
    fn keep_without_record(&self, _spec: &TransferSpec, _checkpoint: &TableCheckpoint) {}
}

/// The durable record of one run: its journal while it runs, and then its conclusion.
pub trait RunRecord: Journal {
    /// `None` if the run has not touched its target.
    fn last_entry(&self) -> Result<Option<JournalEntry>>;

    /// A job goes on without these tables, so that its run has failed even if recovery finds it committed.
    fn note_left_out(&self, _tables: &[&str]) -> Result<()> {
        Ok(())
    }

    /// Stores the outcome and, for a committed run, its watermark and checkpoint in one write. It may be repeated.
    /// A run that is not settled must stay among the store's interrupted runs.
    fn conclude(&self, conclusion: &Conclusion) -> Result<()>;
}

pub struct InterruptedRun<'a> {
    pub record: Box<dyn RunRecord + 'a>,
    /// Of the run as it was. Only its target and Hadoop's settings count.
    pub spec: TransferSpec,
    /// With the secrets that reach that target now.
    pub context: RunContext,
    /// Whether concluding it moves the checkpoint from which the next run starts.
    pub moves_checkpoint: bool,
    /// Whether the store shows users the outcome, so that they do not take a cut-off run for a failed one.
    pub shows_outcome: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Conclusion {
    pub outcome: Outcome,
    /// Whether the outcome is final and the target has been cleaned up.
    pub is_settled: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Outcome {
    /// `watermark` is `None` where the run has not moved it.
    Committed { totals: Totals, watermark: Option<String>, checkpoint: Option<Arc<TableCheckpoint>> },
    /// The target has none of the run's rows.
    RolledBack,
    /// `watermark` is where the next run would start if this one has committed.
    Unknown { reason: String, watermark: Option<String> },
}

impl Outcome {
    /// As much as is known while the target cannot be asked.
    pub(super) fn by_journal_alone(entry: &JournalEntry, obstacle: &Error) -> Self {
        let watermark = entry.watermark.clone();
        match entry.phase {
            Phase::Writing => Self::RolledBack,
            Phase::Committing if !entry.is_reported => Self::Unknown { reason: obstacle.to_string(), watermark },
            Phase::Committing | Phase::Committed => {
                Self::Committed { totals: entry.totals, watermark, checkpoint: entry.checkpoint.clone() }
            }
        }
    }
}
