//! The commit protocol: journal, commit, abort, and recovery after a crash.
//!
//! The journal is always written before the step that it announces. So `Writing` means that nothing is visible,
//! `Committing` that only the target knows, and `Committed` that only cleaning up is left.

use std::sync::{Arc, OnceLock};

use serde_json::Value;
use tracing::warn;

use super::workers::{catch_panic, guarded};
use super::{TransferSpec, retry, yarn};
use crate::connectors::{Environment, Load, Recovered, RunContext, UnfinishedLoad};
use crate::data::error::{Error, Result};
use crate::data::journal::{JOURNAL_VERSION, JournalEntry, Phase};
use crate::data::table_checkpoint::TableCheckpoint;

/// Where a run writes down how far it has come, so that [`recover`] can settle it after a crash.
pub trait Journal: Sync {
    /// Replaces the last entry, and returns once the new one is durable.
    ///
    /// After an error, the journal holds either the old entry or the new one.
    fn record(&self, entry: &JournalEntry) -> Result<()>;
}

/// Settles a run that did not see its own end, from its last journal entry: it has all of its effect, or none.
///
/// After an error it can be called again, with the entry that the journal then holds.
pub fn recover(
    spec: &TransferSpec,
    context: &RunContext,
    entry: &JournalEntry,
    journal: &dyn Journal,
) -> Result<Recovered> {
    if entry.version > JOURNAL_VERSION {
        return Err(Error::invalid("the run's journal was written by a newer Ladle. Upgrade to settle it"));
    }
    context.control.set_lock_wait_seconds(spec.safeguards.wait_for_lock_seconds);
    let settle = |phase| journal.record(&JournalEntry { phase, ..entry.clone() });
    let unfinished =
        UnfinishedLoad { phase: entry.phase, totals: entry.totals, record: &entry.recovery_record, settle: &settle };
    guarded(&context.control, || {
        // Its tasks must end first, or they could stage more rows after the cleanup.
        if let Some(trace) = &entry.yarn {
            yarn::end_job(trace, &spec.hadoop, context)?;
        }
        spec.sink.recover(&unfinished, &spec.options(), context)
    })
}

/// Takes one load through the protocol.
pub struct Committer<'a> {
    pub spec: &'a TransferSpec,
    pub environment: &'a Environment,
    pub journal: Option<&'a dyn Journal>,
    /// Where the run's incremental read ends.
    pub watermark: Option<String>,
    /// Set once all rows are staged.
    pub checkpoint: OnceLock<Arc<TableCheckpoint>>,
}

/// What a load that has committed leaves behind.
#[derive(PartialEq)]
pub enum Leftovers {
    None,
    /// Staged data that recovery must remove.
    ForRecovery,
}

impl Committer<'_> {
    pub fn write_journal(&self, phase: Phase, record: &Value) -> Result<()> {
        let Some(journal) = self.journal else { return Ok(()) };
        let control = &self.environment.context.control;
        journal.record(&JournalEntry {
            version: JOURNAL_VERSION,
            phase,
            totals: control.totals(),
            watermark: self.watermark.clone(),
            checkpoint: self.checkpoint.get().filter(|_| phase != Phase::Writing).cloned(),
            recovery_record: record.clone(),
            is_reported: false,
            yarn: control.yarn_trace(),
        })
    }

    /// Commits a prepared load. An error without `needs_recovery` means that the target is as it was.
    pub fn commit(&self, load: Box<dyn Load>) -> Result<Leftovers> {
        // After a panic, nobody knows how far the commit has come.
        catch_panic(|| self.try_commit(load)).unwrap_or_else(|panic| Err(panic.needing_recovery()))
    }

    fn try_commit(&self, mut load: Box<dyn Load>) -> Result<Leftovers> {
        let record = load.recovery_record();
        if let Err(error) = self.write_journal(Phase::Committing, &record) {
            // The entry may be stored all the same, and recovery could then take an undone load for a committed one.
            if self.write_journal(Phase::Writing, &record).is_err() {
                return Err(error.and("Recovery will finish or undo the run").needing_recovery());
            }
            return Err(self.abort(load, error));
        }
        if let Err(error) = load.commit() {
            // The load's connection may hold locks that recovery needs.
            drop(load);
            return self.resolve_failed_commit(error, &record);
        }
        // The rows are in, so no later error may make the run look failed and invite a second one.
        match self.tidy(load, &record) {
            Ok(()) => Ok(Leftovers::None),
            Err(error) => {
                warn!("The run has committed, but {error}");
                Ok(Leftovers::ForRecovery)
            }
        }
    }

    fn tidy(&self, mut load: Box<dyn Load>, record: &Value) -> Result<()> {
        // Until the journal says so, the staged data is the only proof of the commit.
        self.write_journal(Phase::Committed, record)?;
        if load.tidy().is_err() {
            self.ask_the_target(Phase::Committed, record)?;
        }
        Ok(())
    }

    /// The commit may have taken effect, with only its reply lost.
    fn resolve_failed_commit(&self, error: Error, record: &Value) -> Result<Leftovers> {
        let reason = match self.ask_the_target(Phase::Committing, record) {
            Ok(Recovered::Committed(_)) => return Ok(Leftovers::None),
            Ok(Recovered::RolledBack) => return Err(error),
            Ok(Recovered::Unknown(reason)) => reason,
            Err(cause) => cause.message().to_owned(),
        };
        let mut doubt = "Whether the rows were committed is unknown, so check the target before another run".to_owned();
        if reason != error.message() {
            doubt += &format!(": {reason}");
        }
        Err(error.and(doubt).needing_recovery())
    }

    /// Undoes a load after `error`, and gives the error to report. It sets `needs_recovery` if anything may be left.
    pub fn abort(&self, mut load: Box<dyn Load>, error: Error) -> Error {
        let record = load.recovery_record();
        let mut left_behind = load.abort().err();
        drop(load);

        // After a broken connection, the server may still hold the old session with its locks.
        if error.is_transient || left_behind.as_ref().is_some_and(|left| left.is_transient) {
            match self.ask_the_target(Phase::Writing, &record) {
                Ok(Recovered::RolledBack) => return error,
                Ok(_) if left_behind.is_none() => return error.needing_recovery(),
                Ok(_) => {}
                Err(cause) => left_behind = left_behind.or(Some(cause)),
            }
        }
        match left_behind {
            Some(left) => error.also(left).needing_recovery(),
            None => error,
        }
    }

    /// Recovers the run's own load over a new connection, and waits for a target that is down to come back.
    fn ask_the_target(&self, phase: Phase, record: &Value) -> Result<Recovered> {
        let Environment { options, context, .. } = self.environment;
        let settle = |phase| self.write_journal(phase, record);
        let unfinished = UnfinishedLoad { phase, totals: context.control.totals(), record, settle: &settle };
        let recovery_context = context.with_new_control();
        retry::with_retries(options.safeguards.retries, &context.control, "Asking the target", || {
            self.spec.sink.recover(&unfinished, options, &recovery_context)
        })
    }
}
