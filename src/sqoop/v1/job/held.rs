//! A saved job while it runs. It keeps that run's journal, so its last value moves in one write with the outcome.

use std::fs::File;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use tracing::warn;

use super::store::Store;
use crate::connectors::{SinkSpec, SourceSpec};
use crate::data::control::lock;
use crate::data::error::Result;
use crate::data::journal::{JournalEntry, Phase};
use crate::engine::RunContext;
use crate::engine::{self, Journal, Recovered, TransferSpec};
use crate::runner::recovery;
use crate::sqoop::v1::increment;
use crate::sqoop::v1::saved_job::{HOLD_MS, Hold, HoldStep, LAST_VALUE, SavedJob, UnsettledRun};

const RENEW_EVERY: Duration = Duration::from_millis(HOLD_MS as u64 / 6);

pub struct JobToRun {
    pub(super) store: Store,
    pub(super) name: String,
    /// False where `--last-value` is typed.
    pub(super) follows_its_mark: bool,
}

pub struct HeldJob {
    holding: Arc<Holding>,
    job: Mutex<SavedJob>,
    _lock: Option<File>,
    /// Renewals end when it is dropped.
    _renewing: mpsc::Sender<()>,
}

struct Holding {
    wanted: JobToRun,
    holder: String,
}

impl Holding {
    fn step(&self, step: HoldStep, job: Option<SavedJob>) -> Result<SavedJob> {
        self.wanted.store.hold(&self.wanted.name, &Hold { holder: self.holder.clone(), step, job })
    }
}

impl JobToRun {
    pub fn hold(self) -> Result<HeldJob> {
        let file_lock = self.store.lock(&self.name)?;
        let holding = Arc::new(Holding { wanted: self, holder: uuid::Uuid::new_v4().to_string() });
        let job = holding.step(HoldStep::Take, None)?;
        let (renewing, ended) = mpsc::channel();
        let renewed = Arc::clone(&holding);
        // A renewal that fails is no fault yet. The write before the commit shows whether the hold was lost.
        thread::spawn(move || {
            while renewed.wanted.store.is_shared() && ended.recv_timeout(RENEW_EVERY) == Err(RecvTimeoutError::Timeout)
            {
                drop(renewed.step(HoldStep::Keep, None));
            }
        });
        Ok(HeldJob { holding, job: job.into(), _lock: file_lock, _renewing: renewing })
    }
}

impl HeldJob {
    pub fn name(&self) -> &str {
        &self.holding.wanted.name
    }

    fn change(&self, change: impl FnOnce(&mut SavedJob)) -> Result<()> {
        let mut job = lock(&self.job);
        change(&mut job);
        self.holding.step(HoldStep::Keep, Some(job.clone())).map(drop)
    }

    /// Settles the job's last run if that was cut off, and starts `spec` from the last value as it then is.
    pub fn prepare(&self, spec: &mut TransferSpec, context: &RunContext) -> Result<JobJournal<'_>> {
        let unsettled = lock(&self.job).unsettled.clone();
        let may_respell = increment::may_respell(&spec.source);
        if let Some(UnsettledRun { sink, entry }) = unsettled {
            let journal = JobJournal { job: self, sink: sink.clone(), may_respell };
            let recovered = engine::recover(&recovery::earlier_spec(spec, sink), context, &entry, &journal);
            let recovered = recovered.map_err(|error| error.within("cannot clean up after the job's last run"))?;
            let has_moved_on = entry.mark.is_some() && matches!(recovered, Recovered::Committed(_));
            self.change(|job| job.unsettled = None)?;
            recovery::report(recovered, recovery::adds_rows(&spec.sink) && !has_moved_on)?;
        }
        if let SourceSpec::Database(source) = &mut spec.source
            && let Some(increment) = source.increment.as_mut().filter(|_| self.holding.wanted.follows_its_mark)
        {
            increment.after = lock(&self.job).last_value().map(increment::unquoted);
        }
        Ok(JobJournal { job: self, sink: spec.sink.clone(), may_respell })
    }
}

impl Drop for HeldJob {
    fn drop(&mut self) {
        if self.holding.wanted.store.is_shared() {
            drop(self.holding.step(HoldStep::Release, None));
        }
    }
}

pub struct JobJournal<'a> {
    job: &'a HeldJob,
    sink: SinkSpec,
    may_respell: bool,
}

impl JobJournal<'_> {
    /// Forgets the run, unless the next one must find out what became of it.
    pub fn close(self, has_succeeded: bool) {
        let phase = lock(&self.job.job).unsettled.as_ref().map(|run| run.entry.phase);
        let is_settled = phase == Some(if has_succeeded { Phase::Committed } else { Phase::Writing });
        if let Some(Err(error)) = is_settled.then(|| self.job.change(|job| job.unsettled = None)) {
            warn!("The job's next run will look at this one again, since {error}");
        }
    }
}

impl Journal for JobJournal<'_> {
    fn record(&self, entry: &JournalEntry) -> Result<()> {
        self.job.change(|job| {
            let mark = entry.mark.as_deref().filter(|_| entry.phase == Phase::Committed);
            match mark.map(|mark| if self.may_respell { increment::stored_form(mark) } else { mark.to_owned() }) {
                Some(mark) if job.last_value().is_some_and(|stored| increment::is_behind(&mark, stored)) => {
                    warn!("The job keeps its last value, which is later than this run's.")
                }
                mark => job.properties.extend(mark.map(|mark| (LAST_VALUE.to_owned(), mark))),
            }
            job.unsettled = Some(UnsettledRun { sink: self.sink.clone(), entry: entry.clone() });
        })
    }
}
