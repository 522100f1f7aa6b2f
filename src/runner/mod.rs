//! Runs a job: lease, recover, run, checkpoint. The command line and the server use it alike.
//!
//! A front end takes the job's lease, and gives the runner its [`RunStore`]. [`prepare`] then settles what earlier runs
//! have left and gives the spec of the next, and [`run`] runs that and moves the checkpoint.

pub mod database_check;
pub mod job_batches;
pub mod job_log;
pub mod job_members;
pub mod job_run;
mod job_sources;
mod job_tables;
mod journal_files;
pub mod password_file;
mod recovery;
pub mod shelf;
pub mod shelf_folder;
mod store;
pub mod table_choice;
mod tables;
#[cfg(test)]
mod tests;

use tracing::warn;

pub use self::journal_files::{JournalFiles, keep_manifest, manifest_folder};
pub use self::recovery::{recover, spec_of_earlier_run};
pub use self::store::{Conclusion, ForegroundStore, InterruptedRun, Outcome, RunRecord, RunStore};
pub use self::tables::{TableRun, run_tables};
use crate::data::error::{Error, Result};
use crate::data::journal::{JournalEntry, Phase};
use crate::engine::RunContext;
use crate::engine::{self, Plan, Site, Summary, TransferSpec};
use crate::job::{Job, Table};

/// Validates one table of a job, settles the runs that were cut off, and gives the spec that goes on from the checkpoint.
pub fn prepare(job: &Job, table: &Table, store: &dyn RunStore, site: &dyn Site) -> Result<TransferSpec> {
    let mut spec = engine::resolve(job, table, &store.checkpoint()?, site)?;
    let interrupted = store.interrupted_runs(&spec)?;
    if !interrupted.is_empty() {
        for run in interrupted {
            recovery::settle_before(&spec, &run)?;
        }
        // Settling a run that had committed has moved the checkpoint.
        spec = engine::resolve(job, table, &store.checkpoint()?, site)?;
    }
    if spec.stream().is_some() {
        spec.history = store.history(&spec)?;
    }
    Ok(spec)
}

/// Runs a plan, has `report` tell the user its result, and then concludes its record, which moves the checkpoint.
///
/// The record is concluded last, so that a run which is killed before its user has heard of its commit is still known
/// to the next one. A run without a record cannot be recovered.
pub fn run(
    plan: Result<Plan>,
    spec: &TransferSpec,
    context: &RunContext,
    record: Option<&dyn RunRecord>,
    report: impl FnOnce(&Result<Summary>),
) -> Result<Summary> {
    let result = plan.and_then(|plan| plan.run(record.map(|record| record as _)));
    report(&result);
    if let Some(record) = record {
        conclude(&result, spec, context, record);
    }
    result
}

fn conclude(result: &Result<Summary>, spec: &TransferSpec, context: &RunContext, record: &dyn RunRecord) {
    let conclusion = match result {
        Ok(summary) => Ok(conclusion_of_success(summary, record)),
        Err(error) => conclusion_of_failure(error, spec, context, record),
    };
    if let Err(error) = conclusion.and_then(|conclusion| record.conclude(&conclusion)) {
        warn!("The run's outcome is not recorded yet, so recovery will look at it again: {error}");
    }
}

fn conclusion_of_success(summary: &Summary, record: &dyn RunRecord) -> Conclusion {
    let outcome = Outcome::Committed {
        totals: summary.totals,
        watermark: summary.watermark.clone(),
        checkpoint: summary.checkpoint.clone(),
    };
    // Recovery may still remove the leftovers, but it must not take this run for one that nobody has heard of.
    // Where that cannot be written down, the leftovers are given up.
    let leaves_tidying = summary.needs_recovery
        && matches!(record.last_entry(), Ok(Some(entry))
            if record.record(&JournalEntry { is_reported: true, ..entry.clone() }).is_ok());
    Conclusion { outcome, is_settled: !leaves_tidying }
}

fn conclusion_of_failure(
    error: &Error,
    spec: &TransferSpec,
    context: &RunContext,
    record: &dyn RunRecord,
) -> Result<Conclusion> {
    let rolled_back = Conclusion { outcome: Outcome::RolledBack, is_settled: true };
    let Some(entry) = record.last_entry()? else { return Ok(rolled_back) };
    // A run that has failed in its commit may have committed all the same, so only the target can clear it.
    let is_cleared = !error.needs_recovery
        && (entry.phase == Phase::Writing || recovery::has_rolled_back(spec, context, &entry, record));
    if is_cleared {
        return Ok(rolled_back);
    }
    Ok(Conclusion { outcome: Outcome::by_journal_alone(&entry, error), is_settled: false })
}
