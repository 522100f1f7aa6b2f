//! One try at a run, from its snapshot to its commit.

use std::sync::{Arc, OnceLock};

use serde_json::Value;
use tracing::info;
use uuid::Uuid;

use super::commit::{Committer, Leftovers};
use super::joint::Shaping;
use super::mapping::Mapping;
use super::stopwatch::Stopwatch;
use super::workers::{self, Written, guarded};
use super::{Journal, Plan, TransferSpec, checkpoints, yarn};
use crate::connectors::shared::manifest::Manifest;
use crate::connectors::{Environment, Load, LoadStart, ReadPlan, Reading, Receipt};
use crate::data::control::Totals;
use crate::data::error::{Error, Result};
use crate::data::hint::Wording;
use crate::data::journal::Phase;
use crate::data::losses::CountedLoss;
use crate::data::table_checkpoint::{LogMark, TableCheckpoint};
use crate::storage::{self, join};

pub const SHOWN_REJECTS: usize = 20;

/// What a run that has succeeded reports.
#[derive(Default)]
pub struct Summary {
    pub totals: Totals,
    /// The accepted losses that have happened.
    pub losses: Vec<CountedLoss>,
    /// One line for each of `losses`, in which advice names a job's fields, and then any other warnings.
    pub warnings: Vec<String>,
    /// Where the next incremental read starts, if that has moved.
    pub watermark: Option<String>,
    /// Of an incremental read, also one that has found nothing.
    pub checkpoint: Option<Arc<TableCheckpoint>>,
    /// The manifest, if the target has no place for it.
    pub manifest: Option<Box<Manifest>>,
    /// Whether the run has left staged data that recovery must remove.
    pub needs_recovery: bool,
}

impl Summary {
    /// The warnings, with their advice in the words of one front end.
    pub fn worded_warnings(&self, wording: Wording) -> Vec<String> {
        let others = self.warnings.iter().skip(self.losses.len()).cloned();
        self.losses.iter().map(|loss| loss.worded(wording)).chain(others).collect()
    }
}

/// All rows of a run, staged and not yet committed.
pub struct Transferred {
    pub written: Written,
    pub plan: ReadPlan,
    /// The source's own count, if the run is to be validated.
    pub counted_rows: Option<u64>,
}

/// Unless an error's `needs_recovery` is set, the target is as it was.
pub fn attempt(plan: Plan, journal: Option<&dyn Journal>) -> Result<Summary> {
    let environment = plan.environment.clone();
    let Environment { context, codec_context, .. } = &environment;
    let control = &context.control;
    let outcome = guarded(control, || transfer_and_commit(plan, journal));

    control.recorder.change(|report| {
        report.rejected_rows = codec_context.rejects.count();
        report.rejects = codec_context.rejects.first(SHOWN_REJECTS);
        match &outcome {
            Ok(Summary { manifest: Some(manifest), .. }) => report.manifest = Some(serde_json::json!(manifest)),
            // A target that keeps its own manifests has put this run's into the report.
            Ok(_) => {}
            Err(_) => report.manifest = None,
        }
    });
    let mut summary = outcome?;
    if let Some(words) = control.recorder.report().time.in_words() {
        info!("{words}");
    }
    fill_in(&mut summary, &environment);
    Ok(summary)
}

/// Gives a summary the run's counts and warnings.
pub fn fill_in(summary: &mut Summary, environment: &Environment) {
    let Environment { options, context, codec_context } = environment;
    let rejected = codec_context.rejects.count();
    summary.totals = context.control.totals();
    summary.losses = codec_context.losses.counted();
    summary.warnings = summary.losses.iter().map(ToString::to_string).collect();
    if rejected > 0
        && let Some(rejects) = &options.safeguards.rejects
    {
        summary.warnings.push(format!("Rejected rows that were written to {}: {rejected}.", rejects.url));
    }
}

fn transfer_and_commit(plan: Plan, journal: Option<&dyn Journal>) -> Result<Summary> {
    let Plan { spec, environment, source, sink, mapping, .. } = plan;
    let control = &environment.context.control;
    let mut stopwatch = Stopwatch::start(&control.recorder);
    let mut reading = source.open()?;
    stopwatch.was_at_source();
    // Even without new rows, the job's own state must catch up with the target's.
    if let Some(start) = &environment.options.start
        && start.is_from_target
        && reading.plan.watermark.is_none()
    {
        reading.plan.watermark.clone_from(&start.watermark);
    }
    if reading.readers.is_empty() {
        let checkpoint = environment
            .options
            .start
            .as_ref()
            .map(|start| checkpoints::without_rows(start, reading.window))
            .transpose()?;
        return Ok(Summary { watermark: reading.plan.watermark, checkpoint, ..Summary::default() });
    }

    let start = LoadStart { columns: mapping.target_columns(), plan: &reading.plan, is_journalled: journal.is_some() };
    let mut load = sink.begin(&start)?;
    let committer = Committer {
        spec: &spec,
        environment: &environment,
        journal,
        watermark: reading.plan.watermark.clone(),
        checkpoint: OnceLock::new(),
    };
    let write_journal = |record: &Value| committer.write_journal(Phase::Writing, record);
    let run =
        Run { spec: &spec, environment: &environment, mapping: &mapping, shaping: None, write_journal: &write_journal };
    let splits = reading.splits.clone();
    let transferred = match guarded(control, || run.stage(reading, load.as_mut(), &committer)) {
        Ok(transferred) => transferred,
        Err(error) => return Err(committer.abort(load, error)),
    };

    stopwatch.skip();
    let leftovers = committer.commit(load)?;
    stopwatch.was_at_target();
    Ok(Summary {
        watermark: transferred.plan.watermark.clone(),
        checkpoint: committer.checkpoint.get().cloned(),
        manifest: run.manifest(transferred, &splits).map(Box::new),
        needs_recovery: leftovers == Leftovers::ForRecovery,
        ..Summary::default()
    })
}

pub struct Run<'a> {
    pub spec: &'a TransferSpec,
    pub environment: &'a Environment,
    pub mapping: &'a Mapping,
    /// For a table of a job with one commit.
    pub shaping: Option<&'a Shaping>,
    /// Notes that a load with this recovery record is being written.
    pub write_journal: &'a (dyn Fn(&Value) -> Result<()> + Sync),
}

impl Run<'_> {
    /// Gives all rows to the load's writers, and the load the checkpoint that goes with them.
    pub fn move_rows(
        &self,
        mut reading: Reading,
        log: Option<&LogMark>,
        load: &mut dyn Load,
    ) -> Result<(Transferred, Option<Arc<TableCheckpoint>>)> {
        let window = reading.window.take();
        let mut transferred = self.transfer(reading, load)?;
        self.check_counts(&transferred)?;
        let Some(start) = &self.environment.options.start else { return Ok((transferred, None)) };
        let watermark = transferred.plan.watermark.clone();
        let checkpoint = checkpoints::after_run(start, watermark, window, transferred.written.keys.take())?;
        let checkpoint = Arc::new(TableCheckpoint { log: log.cloned().map(Box::new), ..checkpoint });
        load.keep_checkpoint(&checkpoint);
        Ok((transferred, Some(checkpoint)))
    }

    /// Does everything up to the commit. Once it has returned, a stop comes too late.
    fn stage(&self, reading: Reading, load: &mut dyn Load, committer: &Committer) -> Result<Transferred> {
        let control = &self.environment.context.control;
        let (transferred, checkpoint) = self.move_rows(reading, None, load)?;
        if let Some(checkpoint) = checkpoint {
            committer.checkpoint.get_or_init(|| checkpoint);
        }

        let mut stopwatch = Stopwatch::start(&control.recorder);
        load.prepare(&transferred.written.receipts)?;
        stopwatch.was_at_target();
        write_rejects(self.environment)?;
        if self.spec.validate {
            info!("Data successfully validated");
        }
        control.begin_commit()?;
        Ok(transferred)
    }

    fn transfer(&self, reading: Reading, load: &mut dyn Load) -> Result<Transferred> {
        let record = load.recovery_record();
        let write_journal = || (self.write_journal)(&record);
        write_journal()?;

        let spec = self.spec;
        if spec.is_on_yarn()
            && !reading.splits.is_empty()
            && let Some(shared) = reading.shared.clone()
        {
            if spec.parallelism.files.is_some() || spec.safeguards.writers.get() > 1 {
                info!("The number of loaders or writers has no effect on YARN, where each task writes what it reads.");
            }
            let load = load.distributed().ok_or_else(|| Error::internal("tasks cannot write to this target"))?;
            let coordinator = yarn::Coordinator {
                spec,
                environment: self.environment,
                shaping: self.shaping,
                write_journal: &write_journal,
            };
            return coordinator.transfer(reading, shared, self.mapping.target_columns(), load);
        }
        let Reading { splits, readers, plan, counted_rows, .. } = reading;
        let parts = spec.parallelism.files.map_or(splits.len().max(1), |files| files.get().into());
        let part_numbers: Vec<_> = (0..parts).collect();
        let written = workers::transfer(readers, splits.len(), &part_numbers, self.mapping, load, self.environment)?;
        Ok(Transferred { written, plan, counted_rows })
    }

    fn check_counts(&self, transferred: &Transferred) -> Result<()> {
        let accepted = self.environment.context.control.totals().rows;
        let written: u64 = transferred.written.receipts.iter().map(Receipt::rows).sum();
        if accepted != written {
            return Err(Error::internal(format_args!("{accepted} rows were read, but {written} were written")));
        }
        let skipped = transferred.written.keys.as_ref().map_or(0, |keys| keys.skipped_rows);
        let read = accepted + skipped + self.environment.codec_context.rejects.count();
        if let Some(counted) = transferred.counted_rows
            && counted != read
        {
            return Err(Error::database(format!(
                "validation failed: the source counts {counted} rows, but {read} were read"
            )));
        }
        Ok(())
    }

    /// The manifest for the front end to keep, if the target does not keep it.
    fn manifest(&self, transferred: Transferred, splits: &[String]) -> Option<Manifest> {
        if !self.spec.safeguards.manifest || self.spec.sink.capabilities().keeps_manifests {
            return None;
        }
        let source = self.spec.source.profile();
        let mut files = Vec::new();
        for receipt in transferred.written.receipts {
            for mut file in receipt.files {
                // A table has no files, so its entries name those that were read. A statement could hold a secret.
                if file.name.is_empty()
                    && !source.is_a_database()
                    && let Some(split) = splits.get(receipt.part)
                {
                    file.name.clone_from(split);
                }
                files.push(file);
            }
        }
        let columns = self.mapping.target_columns();
        Some(Manifest::new(&source, self.spec.sink.title(), &transferred.plan, columns, files, self.environment))
    }
}

/// This comes before the commit, so that a crash cannot leave a row in neither place.
pub fn write_rejects(environment: &Environment) -> Result<()> {
    let Environment { options, context, codec_context } = environment;
    let Some(rejects) = &options.safeguards.rejects else { return Ok(()) };
    if codec_context.rejects.count() == 0 {
        return Ok(());
    }
    let (files, folder) = storage::connect(&rejects.url, &options.hadoop, context)?;
    let time = jiff::Timestamp::now().strftime("%Y%m%dT%H%M%SZ");
    let name = format!("rejects-{time}-{}.jsonl", Uuid::new_v4().simple());
    files.make_folder(&folder)?;
    files.write(&join(&folder, &name), codec_context.rejects.as_json_lines().as_bytes())?;
    files.sync_folder(&folder)
}
