//! Runs a job batch after batch: up to the end of its source's log, or for as long as it is not stopped.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use tracing::warn;

use super::job_run::{JobOutcome, JobRun};
use super::{Conclusion, Outcome, RunRecord};
use crate::connectors::shared::wait;
use crate::data::control::Control;
use crate::data::error::{Error, ErrorKind, Result};
use crate::data::journal::JournalEntry;
use crate::engine::joint::{JointJob, Member};
use crate::engine::{self, Journal, Summary};

/// How soon a job that goes on finds a new table that it matches.
const BETWEEN_LISTINGS: Duration = Duration::from_secs(60);
const FIRST_PAUSE_AFTER_ERRORS: Duration = Duration::from_secs(1);
const LONGEST_PAUSE_AFTER_ERRORS: Duration = Duration::from_secs(30);

/// All batches of a run share its record. This knows whether the last entry there still needs settling.
struct BatchJournal<'a> {
    record: &'a dyn RunRecord,
    is_open: AtomicBool,
}

impl Journal for BatchJournal<'_> {
    fn record(&self, entry: &JournalEntry) -> Result<()> {
        self.is_open.store(true, Relaxed);
        self.record.record(entry)
    }
}

struct Batches<'a> {
    run: &'a JobRun<'a>,
    journal: Option<BatchJournal<'a>>,
    members: Vec<Arc<Member>>,
    listed: Instant,
    /// Whether the last batch has left something for recovery.
    is_unsettled: bool,
    /// Whether the last batch has copied a table, as the one before it had.
    has_copied_again: bool,
    has_copied: bool,
    /// `None` until a batch has committed.
    outcome: Option<JobOutcome>,
    whole: Summary,
}

/// `report` tells the user the result, before the run's record is concluded. Where a run fails or is stopped after
/// some batches, it also gets what those have done.
pub fn run(run: &JobRun, report: impl FnOnce(Option<JobOutcome>, Option<Error>)) {
    let mut batches = Batches {
        run,
        journal: run.record.map(|record| BatchJournal { record, is_open: AtomicBool::default() }),
        members: run.job.members.to_vec(),
        listed: Instant::now(),
        is_unsettled: false,
        has_copied_again: false,
        has_copied: false,
        outcome: None,
        whole: Summary::default(),
    };
    let result = batches.run_all();
    let Batches { journal, outcome, whole, .. } = batches;
    let has_committed = outcome.is_some();
    report(outcome, result.clone().err());
    let Some(BatchJournal { record, is_open }) = journal else { return };
    if result.is_ok() || is_open.into_inner() || !has_committed {
        return super::conclude(&result.map(|()| whole), run.whole, run.job.context, record);
    }
    if let Err(error) = record.conclude(&Conclusion { outcome: Outcome::RolledBack, is_settled: true }) {
        warn!("The run's outcome is not recorded yet, so recovery will look at it again: {error}");
    }
}

/// If `is_patient`, it does `work` again after each transient error, for as long as the run is not stopped.
pub fn outwait<T>(is_patient: bool, control: &Control, work: impl Fn() -> Result<T>) -> Result<T> {
    let mut pause = FIRST_PAUSE_AFTER_ERRORS;
    loop {
        match work() {
            Err(error) if is_patient && error.is_transient => back_off(&error, &mut pause, control)?,
            outcome => return outcome,
        }
    }
}

fn back_off(error: &Error, pause: &mut Duration, control: &Control) -> Result<()> {
    warn!("Going on in {pause:?}, since {error}");
    wait::pause(control, std::mem::replace(pause, LONGEST_PAUSE_AFTER_ERRORS.min(2 * *pause)))
}

impl Batches<'_> {
    fn run_all(&mut self) -> Result<()> {
        let JointJob { context, following, .. } = self.run.job;
        let goes_on = following.filter(|following| following.goes_on);
        let mut pause_after_error = FIRST_PAUSE_AFTER_ERRORS;
        loop {
            let began = Instant::now();
            let error = match self.run_one() {
                Ok(is_cut) => {
                    pause_after_error = FIRST_PAUSE_AFTER_ERRORS;
                    let has_failed_tables = self.outcome.as_ref().is_some_and(JobOutcome::has_failed_tables);
                    if has_failed_tables || !(is_cut || goes_on.is_some()) {
                        return Ok(());
                    }
                    if !self.is_unsettled {
                        self.close_journal();
                    }
                    if let Some(following) = goes_on.filter(|_| !is_cut) {
                        let interval = Duration::from_secs(following.options.commit_seconds.get().into());
                        // A source whose tables must be copied again and again gets as long a rest.
                        let rest = if self.has_copied_again { began.elapsed() } else { Duration::ZERO };
                        wait::pause(&context.control, interval.saturating_sub(began.elapsed()).max(rest))?;
                    }
                    continue;
                }
                Err(error) => context.control.explain(error),
            };
            self.is_unsettled |= error.needs_recovery;
            if goes_on.is_none() || error.kind == ErrorKind::Stopped {
                return Err(error);
            }
            context.control.start_over();
            // A table may be gone, or have another key.
            if !error.is_transient && !self.list_tables().unwrap_or_default() {
                return Err(error);
            }
            back_off(&error, &mut pause_after_error, &context.control)?;
        }
    }

    /// Tells whether the log has more.
    fn run_one(&mut self) -> Result<bool> {
        let context = self.run.job.context;
        context.control.start_over();
        context.control.check()?;
        if let Some(journal) = self.journal.as_ref().filter(|_| self.is_unsettled) {
            if let Some(entry) = journal.record.last_entry()? {
                engine::recover(self.run.whole, context, &entry, journal.record)?;
            }
            self.is_unsettled = false;
            self.close_journal();
        }
        if self.listed.elapsed() >= BETWEEN_LISTINGS {
            self.list_tables()?;
        }
        let journal = self.journal.as_ref().map(|journal| journal as &dyn Journal);
        let (batch, summary) = self.run.commit_once(&self.members, journal)?;
        self.is_unsettled = summary.whole.needs_recovery;
        let has_copied = summary.tables.iter().any(|table| table.is_copied);
        self.has_copied_again = std::mem::replace(&mut self.has_copied, has_copied) && has_copied;
        self.whole = Summary { totals: [self.whole.totals, summary.whole.totals].into_iter().sum(), ..summary.whole };
        let outcome = self.outcome.get_or_insert_default();
        outcome.add(&batch);
        (self.run.on_batch)(&batch, outcome);
        Ok(summary.is_cut)
    }

    fn close_journal(&self) {
        if let Some(journal) = &self.journal {
            journal.is_open.store(false, Relaxed);
        }
    }

    /// Tells whether the tables or their keys have changed.
    fn list_tables(&mut self) -> Result<bool> {
        let members = (self.run.find_members)()?;
        let named =
            |members: &[Arc<Member>]| Vec::from_iter(members.iter().map(|it| (it.name.clone(), it.key.clone())));
        let has_changed = named(&members) != named(&self.members);
        self.members = members;
        self.listed = Instant::now();
        Ok(has_changed)
    }
}
