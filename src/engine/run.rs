//! One try at a run, from its snapshot to its commit.

use std::sync::Arc;

use serde_json::Value;
use tracing::{info, warn};

use super::mapping::Mapping;
use super::stopwatch::Stopwatch;
use super::{Journal, Plan, Summary, retry, workers, yarn};
use crate::connectors::files::config::ExistingTarget;
use crate::connectors::shared::manifest::{FileFacts, Manifest};
use crate::connectors::{self, Environment, Load, Reading, Receipt, Recovered, SinkSpec, SourceSpec, UnfinishedLoad};
use crate::data::control::{Control, lock};
use crate::data::error::{Error, Result};
use crate::data::journal::{JOURNAL_VERSION, JournalEntry, Phase};
use crate::data::transient::is_transient;

const SHOWN_REJECTS: usize = 20;

/// An error that says that it has left nothing behind has left the target as it was.
pub fn attempt(plan: Plan, journal: Option<&dyn Journal>) -> Result<Summary> {
    let Plan { environment, source, sink, mapping } = plan;
    let run = Run { environment: &environment, journal };
    let recorder = &run.control().recorder;
    let outcome = workers::guarded(run.control(), || {
        let mut stopwatch = Stopwatch::start(recorder);
        let reading = source.open()?;
        stopwatch.was_at_source();
        let replaces =
            matches!(&environment.spec.sink, SinkSpec::Files(files) if files.existing == ExistingTarget::Replace);
        if reading.readers.is_empty() && !replaces {
            return Ok((None, false));
        }
        lock(&environment.findings).mark.clone_from(&reading.mark);
        let mut load = sink.begin(mapping.target_columns(), journal.is_some())?;
        let splits = reading.splits.clone();
        match workers::guarded(run.control(), || run.write(reading, &mapping, load.as_mut())) {
            Ok(receipts) => {
                stopwatch.skip();
                let needs_recovery = run.commit(load)?;
                stopwatch.was_at_target();
                Ok((run.manifest_of_a_load(receipts, splits, &mapping), needs_recovery))
            }
            Err(error) => Err(run.abort(load, error)),
        }
    });
    let rejected = environment.conventions.rejects.count();
    recorder.change(|report| {
        report.rejected_rows = rejected;
        report.rejects = environment.conventions.rejects.first(SHOWN_REJECTS);
        report.manifest = outcome.as_ref().ok().and_then(|(of_a_load, _)| {
            of_a_load.as_ref().map(|manifest| serde_json::json!(manifest)).or(report.manifest.take())
        });
    });
    let (manifest, needs_recovery) = outcome?;
    recorder.report().time.in_words().iter().for_each(|words| info!("{words}"));
    let accepted = environment.conventions.losses.counted();
    let mark = lock(&environment.findings).mark.clone();
    let rejects = environment
        .spec
        .safeguards
        .rejects
        .iter()
        .filter(|_| rejected > 0)
        .map(|rejects| format!("Bad rows that were set aside in {}: {rejected}.", rejects.url));
    Ok(Summary {
        totals: run.control().totals(),
        warnings: accepted.iter().map(ToString::to_string).chain(rejects).collect(),
        mark,
        manifest,
        needs_recovery,
    })
}

struct Run<'a> {
    environment: &'a Environment,
    journal: Option<&'a dyn Journal>,
}

impl Run<'_> {
    fn control(&self) -> &Arc<Control> {
        &self.environment.context.control
    }

    fn record(&self, phase: Phase, footprint: Value) -> Result<()> {
        let totals = self.control().totals();
        let mark = lock(&self.environment.findings).mark.clone();
        let yarn = self.control().yarn_trace();
        let entry = JournalEntry { version: JOURNAL_VERSION, phase, totals, mark, footprint, is_reported: false, yarn };
        self.journal.map_or(Ok(()), |journal| journal.record(&entry))
    }

    /// Everything up to the commit.
    fn write(&self, reading: Reading, mapping: &Mapping, load: &mut dyn Load) -> Result<Vec<Receipt>> {
        self.record(Phase::Writing, load.footprint())?;
        let spec = &self.environment.spec;
        let counted = reading.counted_rows;
        let footprint = load.footprint();
        // Without a mark, an increment has no rows, and a task would look for new ones.
        let is_empty = reading.mark.is_none()
            && matches!(&spec.source, SourceSpec::Database(source) if source.increment.is_some());
        let (receipts, counted) = if spec.is_on_yarn() && !reading.splits.is_empty() && !is_empty {
            if spec.parallelism.files.is_some() || spec.safeguards.writers.get() > 1 {
                info!("The number of loaders or writers has no effect on YARN, where each task writes what it reads.");
            }
            let record = || self.record(Phase::Writing, footprint.clone());
            let (receipts, by_a_task) =
                yarn::transfer(reading, mapping.target_columns(), load, self.environment, &record)?;
            (receipts, by_a_task.or(counted))
        } else {
            let parts = spec.parallelism.files.map_or(reading.splits.len(), |files| files.get().into()).max(1);
            (workers::transfer(reading, parts, mapping, load, self.environment)?, counted)
        };
        let read = self.control().totals().rows;
        let written = receipts.iter().map(Receipt::rows).sum::<u64>();
        if read != written {
            return Err(Error::internal(format_args!("{read} rows were read, but {written} were written")));
        }
        let read = read + self.environment.conventions.rejects.count();
        if let Some(counted) = counted.filter(|counted| *counted != read) {
            return Err(Error::database(format!(
                "validation failed: the source counts {counted} rows, but {read} were read"
            )));
        }
        let mut stopwatch = Stopwatch::start(&self.control().recorder);
        load.prepare(&receipts)?;
        stopwatch.was_at_target();
        connectors::write_rejects(self.environment)?;
        if self.environment.spec.validate {
            info!("Data successfully validated");
        }
        self.control().begin_commit().map(|()| receipts)
    }

    /// A folder keeps its own.
    fn manifest_of_a_load(&self, receipts: Vec<Receipt>, splits: Vec<String>, mapping: &Mapping) -> Option<Manifest> {
        let Environment { spec, findings, conventions, .. } = self.environment;
        let named = |Receipt { part, files }| {
            // A statement may hold a secret, and a file's name does not.
            let split = splits
                .get(part)
                .filter(|_| !matches!(spec.source, SourceSpec::Database(_)) && !matches!(spec.sink, SinkSpec::Hive(_)));
            files.into_iter().map(move |file| FileFacts { name: split.cloned().unwrap_or(file.name), ..file })
        };
        let files = receipts.into_iter().flat_map(named).collect();
        let manifest = Manifest::new(
            spec,
            &lock(findings),
            connectors::manifest_columns(mapping.target_columns()),
            files,
            conventions.rejects.count(),
        );
        Some(manifest).filter(|_| spec.safeguards.manifest && !matches!(spec.sink, SinkSpec::Files(_)))
    }

    /// Asks the target over a new connection, and waits for it to come back.
    fn settle(&self, phase: Phase, footprint: &Value) -> Result<Recovered> {
        let Environment { spec, context, .. } = self.environment;
        let settle = |phase| self.record(phase, footprint.clone());
        let remains = UnfinishedLoad { phase, totals: self.control().totals(), footprint, settle: &settle };
        // This run's own control refuses connections once it has failed.
        let context = context.with_new_control();
        retry::patiently(spec, self.control(), "Asking the target", |_| connectors::recover(spec, &context, &remains))
    }

    fn abort(&self, mut load: Box<dyn Load>, error: Error) -> Error {
        let footprint = load.footprint();
        let aborted = load.abort();
        drop(load);
        // After a broken connection, the server may still hold the old one with its locks.
        let settled = (is_transient(&error) || aborted.as_ref().is_err_and(is_transient))
            .then(|| self.settle(Phase::Writing, &footprint));
        match (aborted, settled) {
            (Ok(()), None) | (_, Some(Ok(Recovered::RolledBack))) => error,
            (Err(left), _) | (_, Some(Err(left))) => error.and(format_args!("Also, {left}")).needing_recovery(),
            (Ok(()), Some(_)) => error.needing_recovery(),
        }
    }

    /// Tells whether it has left something behind.
    fn commit(&self, mut load: Box<dyn Load>) -> Result<bool> {
        let footprint = load.footprint();
        if let Err(error) = self.record(Phase::Committing, footprint.clone()) {
            // The entry may have been stored all the same, and recovery would take an undone load for a committed one.
            return Err(match self.record(Phase::Writing, footprint) {
                Ok(()) => self.abort(load, error),
                Err(_) => error.and("Recovery will finish or undo the run").needing_recovery(),
            });
        }
        let Err(error) = load.commit() else {
            // The rows are in, so no later fault may make the run look failed and invite a second one.
            let recorded = self.record(Phase::Committed, footprint.clone());
            let tidied =
                recorded.and_then(|()| load.tidy().or_else(|_| self.settle(Phase::Committed, &footprint).map(drop)));
            return Ok(tidied.inspect_err(|error| warn!("The run has committed, but {error}")).is_err());
        };
        drop(load);
        let unknown = |error: Error, reason: &dyn std::fmt::Display| {
            error
                .and(format_args!(
                    "Whether the rows were committed is unknown, so check the target before another run: {reason}"
                ))
                .needing_recovery()
        };
        match self.settle(Phase::Committing, &footprint) {
            Ok(Recovered::Committed(_)) => Ok(false),
            Ok(Recovered::RolledBack) => Err(error),
            Ok(Recovered::Unknown(reason)) => Err(unknown(error, &reason)),
            Err(cause) => Err(unknown(error, &cause)),
        }
    }
}
