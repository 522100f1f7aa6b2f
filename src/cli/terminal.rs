//! Runs a job in the foreground: with a progress bar, log lines, and Ctrl-C to stop it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tracing::warn;

use super::progress::Progress;
use super::scan::Scans;
use super::{dry_run, log, remote, signals};
use crate::client::Http;
use crate::data::control::Control;
use crate::data::error::{Error, Result};
use crate::data::losses::{Acceptance, CountedLoss};
use crate::data::yarn::Executor;
use crate::engine::{self, Site, Summary, TransferSpec};
use crate::runner::{self, ForegroundStore, JournalFiles};
use crate::sqoop::remote::{Connect, ServerUrl};
use crate::sqoop::v1::context::{RunMode, ToolContext};
use crate::sqoop::v1::host::{Host, Transfer};

pub struct Terminal {
    progress: Progress,
    scans: Scans,
}

impl Terminal {
    /// Also starts the log.
    pub fn start(is_verbose: bool) -> Self {
        let progress = Progress::new();
        log::start(is_verbose, progress.clone());
        Self { progress, scans: Scans::default() }
    }

    fn with_progress<T>(&self, transfer: &Transfer, work: impl FnOnce() -> T) -> T {
        if !transfer.shows_progress {
            return work();
        }
        let control = &transfer.run.control;
        self.progress.show_during(|| (control.totals(), control.fraction_done()), work)
    }

    fn run_here(&self, transfer: &Transfer, store: &dyn ForegroundStore, context: &ToolContext) -> Result<()> {
        let started = Instant::now();
        let spec = runner::prepare(transfer.job, transfer.table, store, context)?;
        let plan = engine::plan(&spec, transfer.run)?;
        (transfer.on_plan)(plan.target_columns())?;
        let record = store.begin(&spec);
        let summary = self.with_progress(transfer, || {
            runner::run(Ok(plan), &spec, transfer.run, record.as_deref(), |result| {
                if let Ok(summary) = result {
                    report(summary, started, transfer, context);
                }
            })
        })?;
        if record.is_none()
            && let Some(checkpoint) = &summary.checkpoint
        {
            store.keep_without_record(&spec, checkpoint);
        }
        Ok(())
    }

    /// The spec is sent with its paths as they were typed, since they mean something only on the server.
    fn run_on(&self, server: &ServerUrl, transfer: &Transfer, context: &ToolContext) -> Result<()> {
        let started = Instant::now();
        // The server validates it too, but could not name the flags.
        engine::resolve(transfer.job, transfer.table, transfer.checkpoint, &AnyServer)?;
        let mut spec = TransferSpec::of(transfer.job, transfer.table, transfer.checkpoint)?;
        spec.time_zone = spec.time_zone_here();
        match context.mode {
            RunMode::Scan => Err(Error::invalid("a scan reads the rows on this machine. Leave out --server")),
            RunMode::Dry => dry_run::describe_remote(&spec),
            RunMode::Real => {
                let summary = remote::transfer(server, spec, transfer.run, &self.progress)?;
                report(&summary, started, transfer, context);
                Ok(())
            }
        }
    }
}

impl Host for Terminal {
    fn network(&self) -> &dyn Connect {
        &Http
    }

    fn stop_on_signal(&self, control: &Arc<Control>) -> Result<()> {
        signals::stop_on_signal(control)
    }

    fn transfer(&self, transfer: Transfer, context: &ToolContext) -> Result<()> {
        if let Some(server) = transfer.server {
            return self.run_on(server, &transfer, context);
        }
        let resolve = || engine::resolve(transfer.job, transfer.table, transfer.checkpoint, context);
        match context.mode {
            RunMode::Dry => dry_run::describe(&resolve()?, transfer.run, context.flag_names),
            RunMode::Scan => {
                let spec = resolve()?;
                let scan = self.with_progress(&transfer, || engine::scan(&spec, transfer.run));
                self.scans.report(scan, &spec, context.flag_names)
            }
            RunMode::Real => {
                let journals = JournalFiles { checkpoint: transfer.checkpoint, context: transfer.run };
                match transfer.saved_job {
                    Some(saved) => self.run_here(&transfer, &saved.store(transfer.job, &journals), context),
                    None => self.run_here(&transfer, &journals, context),
                }
            }
        }
    }

    fn list_scanned(&self, losses: Vec<CountedLoss>, accepted: &[Acceptance], context: &ToolContext) -> Result<()> {
        self.scans.list(losses, accepted, context.flag_names)
    }

    fn conclude_scans(&self, are_complete: bool, context: &ToolContext) -> Result<()> {
        self.scans.conclude(are_complete, &context.settings.accept)
    }
}

/// A site of which nothing is known.
struct AnyServer;

impl Site for AnyServer {
    fn locate(&self, path: &str) -> Result<String> {
        Ok(path.to_owned())
    }

    fn default_executor(&self) -> Executor {
        Executor::Local
    }
}

fn report(summary: &Summary, started: Instant, transfer: &Transfer, context: &ToolContext) {
    if let Some(manifest) = &summary.manifest {
        runner::keep_manifest(manifest);
    }
    for warning in summary.worded_warnings(&|field| context.flag_names.name(field)) {
        warn!("{warning}");
    }
    (transfer.on_success)(summary, &transferred(summary.totals.bytes, started.elapsed()));
}

fn transferred(bytes: u64, elapsed: Duration) -> String {
    let bytes = bytes as f64;
    let seconds = elapsed.as_secs_f64().max(1e-4);
    format!("Transferred {} in {} seconds ({}/sec)", size(bytes), rounded(seconds), size(bytes / seconds))
}

fn size(bytes: f64) -> String {
    let units = [(1 << 30, "GB"), (1 << 20, "MB"), (1 << 10, "KB")];
    let (scale, unit) = units.into_iter().find(|(scale, _)| bytes > f64::from(*scale)).unwrap_or((1, "bytes"));
    format!("{} {unit}", rounded(bytes / f64::from(scale)))
}

fn rounded(number: f64) -> f64 {
    (number * 1e4).round() / 1e4
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_amount_is_logged_in_the_form_that_scripts_parse() {
        let line = |bytes, millis| transferred(bytes, Duration::from_millis(millis));
        assert_eq!(line(1536, 2100), "Transferred 1.5 KB in 2.1 seconds (731.4286 bytes/sec)");
        assert_eq!(line(0, 1000), "Transferred 0 bytes in 1 seconds (0 bytes/sec)");
        assert_eq!(line(3 << 30, 6000), "Transferred 3 GB in 6 seconds (512 MB/sec)");
    }
}
