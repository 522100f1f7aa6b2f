//! Runs a spec in the foreground.

use std::time::{Duration, Instant};

use tracing::warn;

use super::progress::Progress;
use super::scan::Scans;
use super::{dry_run, remote};
use crate::client::ServerUrl;
use crate::data::error::{Error, Result};
use crate::data::schema::Column;
use crate::data::yarn::Executor;
use crate::engine::RunContext;
use crate::engine::{self, Journal, Summary, TransferSpec};
use crate::runner::journal_files::FileJournal;
use crate::runner::{journal_files, recovery};
use crate::sqoop::v1::context::Surroundings;
use crate::sqoop::v1::job::HeldJob;

pub struct Transfer<'a> {
    pub context: &'a RunContext,
    pub progress: &'a Progress,
    pub server: Option<&'a ServerUrl>,
    /// It keeps the journal, and its last value moves with the commit.
    pub job: Option<&'a HeldJob>,
    pub is_dry: bool,
    pub scans: Option<&'a Scans>,
    /// Gets the target's columns, before anything is written.
    pub on_plan: &'a dyn Fn(&[Column]) -> Result<()>,
    /// Gets the outcome, and the line `Transferred ...`.
    pub on_success: &'a dyn Fn(&Summary, &str),
}

impl<'a> Transfer<'a> {
    pub fn new(around: &'a Surroundings, on_success: &'a dyn Fn(&Summary, &str)) -> Self {
        let Surroundings { context, progress, held_job, is_dry, scans, .. } = around;
        Self {
            context,
            progress,
            server: None,
            job: held_job.as_ref(),
            is_dry: *is_dry,
            scans: scans.as_ref(),
            on_plan: &|_| Ok(()),
            on_success,
        }
    }

    pub fn run(&self, mut spec: TransferSpec) -> Result<()> {
        let context = self.context;
        let started = Instant::now();
        let report = |summary: &Summary| {
            summary.manifest.iter().for_each(journal_files::keep_manifest);
            summary.warnings.iter().for_each(|warning| warn!("{warning}"));
            (self.on_success)(summary, &transferred(summary.totals.bytes, started.elapsed()));
        };
        if self.server.is_none() {
            // Only a default of YARN leaves an import or an export without one.
            engine::choose_executor(&mut spec, Executor::Yarn, None)?;
        }
        if let Some(scans) = self.scans {
            if self.server.is_some() {
                return Err(Error::invalid("a scan reads the rows on this machine. Leave out --server"));
            }
            let state = || (context.control.totals(), context.control.fraction_done());
            let scan = self.progress.show_during(state, || engine::scan(&spec, context));
            return scans.report(scan, &spec);
        }
        match self.server {
            Some(_) if self.is_dry => return dry_run::describe_remote(&spec),
            Some(server) => {
                return remote::transfer(server, spec, context, self.progress).map(|summary| report(&summary));
            }
            None if self.is_dry => return dry_run::describe(&spec, context),
            None => {}
        }
        recovery::settle_killed_runs(&spec, context)?;
        let jobs_journal = self.job.map(|job| job.prepare(&mut spec, context)).transpose()?;
        let plan = engine::plan(&spec, context)?;
        (self.on_plan)(plan.target_columns())?;
        let create = || {
            FileJournal::create(&spec.sink)
                .inspect_err(|error| warn!("{error}. If this run is killed, the next will not clean up after it."))
                .ok()
        };
        let own_journal = jobs_journal.is_none().then(create).flatten();
        let journal = jobs_journal.as_ref().map(|it| it as &dyn Journal).or(own_journal.as_ref().map(|it| it as _));
        let state = || (context.control.totals(), context.control.fraction_done());
        let outcome = self.progress.show_during(state, || plan.run(journal)).inspect(report);
        let needs_recovery = outcome.as_ref().is_err_and(|error| error.needs_recovery);
        // Last, so that a run which is killed before it has reported its commit is still known to the next.
        match (own_journal, &outcome) {
            (Some(journal), Ok(summary)) if summary.needs_recovery => journal.keep_for_tidying(),
            (Some(journal), _) if outcome.is_ok() || !(needs_recovery || journal.is_in_doubt()) => journal.remove(),
            _ => {}
        }
        jobs_journal.into_iter().filter(|_| !needs_recovery).for_each(|journal| journal.close(outcome.is_ok()));
        outcome.map(drop)
    }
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
