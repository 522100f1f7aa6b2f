//! Starts the runs that schedules ask for, tries them again, and reports how they ended.
//!
//! All its state is in the repository, and each step is one transaction. So a crash neither loses a tick nor repeats one.

use std::sync::Arc;

use tracing::{error, info, warn};

use super::submissions::StartRequest;
use super::{Result, Service, disclosure};
use crate::data::access::ResourceKind;
use crate::data::caller::Caller;
use crate::data::control::lock;
use crate::data::fault::Code;
use crate::data::stamp::{Stamp, rfc_3339};
use crate::data::submission::{Status, Submission};
use crate::job::schedule::{JobSchedule, Missed};

/// One try at a tick, and the schedule as it stands once that has its run.
pub(super) struct Turn {
    pub tick: i64,
    pub schedule: JobSchedule,
}

impl Service {
    /// The ticks before `up_since` came while the server was down.
    pub(super) fn tend_schedules(self: &Arc<Self>, up_since: i64) -> Result<()> {
        for job_id in self.repository.find_due_jobs(Stamp::now(None).epoch_ms)? {
            let _scheduling = lock(&self.scheduling);
            let Some(found) = self.repository.find_schedule(job_id)? else { continue };
            if self.runs.expect_open().is_err() {
                break;
            } else if let Err(fault) = self.tend(found, up_since) {
                error!("The schedule of job {job_id} cannot go on: {fault}");
            }
        }
        Ok(())
    }

    fn tend(self: &Arc<Self>, mut state: JobSchedule, up_since: i64) -> Result<()> {
        let now = Stamp::now(None).epoch_ms;
        let due = state.next_tick.filter(|tick| *tick <= now);
        let open = state.open_run.map(|id| self.repository.find_submission(id)).transpose()?.flatten();
        match &open {
            Some(run) if run.status.is_running() => {}
            // A new tick takes the place of the retries.
            Some(run)
                if let Some(time) = self.time_of_retry(&state, run)?
                    && due.is_none() =>
            {
                let schedule = JobSchedule { tries: state.tries + 1, ..state };
                return if time <= now { self.take(Turn { tick: run.tick.unwrap_or(now), schedule }) } else { Ok(()) };
            }
            _ => {
                if state.open_run.take().is_some() {
                    self.repository.put_schedule(&state)?;
                    if let Some(run) = &open {
                        self.call_webhook(&state, run)?;
                    }
                }
            }
        }
        let Some(tick) = due else { return Ok(()) };
        let is_skipped = tick < up_since && state.schedule.missed == Missed::Skip;
        state.next_tick = state.schedule.first_tick_after(if is_skipped { up_since - 1 } else { now })?;
        match state.open_run {
            Some(_) => self.skip(&state, tick, "the run of an earlier tick goes on"),
            None if is_skipped => self.skip(&state, tick, "the server was down"),
            None => self.take(Turn { tick, schedule: JobSchedule { tries: 1, ..state } }),
        }
    }

    /// A run is tried again only if it is known to have added no rows, and nobody has stepped in since.
    fn time_of_retry(&self, state: &JobSchedule, run: &Submission) -> Result<Option<i64>> {
        let has_failed = matches!(run.status, Status::Failed | Status::FailureOnSubmit);
        // A job that has published its other tables has totals.
        if !has_failed || run.totals.is_some() {
            return Ok(None);
        }
        let Some(pause) = state.schedule.pause_ms_after(state.tries) else { return Ok(None) };
        let is_last = self.repository.find_last_submission_for_job(state.job_id)?.is_some_and(|last| last.id == run.id);
        if !is_last {
            return Ok(None);
        }
        Ok(Some(run.updated.epoch_ms + pause))
    }

    fn take(self: &Arc<Self>, turn: Turn) -> Result<()> {
        let job = self.stored_job(turn.schedule.job_id)?;
        let settled = JobSchedule { open_run: None, ..turn.schedule.clone() };
        if !job.enabled {
            return self.skip(&settled, turn.tick, "the job is disabled");
        }
        let owner = Caller { user: job.created.user, ..Caller::default() };
        let event = self.event_about("tick", ResourceKind::Job, job.id);
        match self.start(job.id, &owner, &event, Some(&turn), StartRequest::default()) {
            Ok(_) => Ok(()),
            // The tick stays due until the queue has room, or the server is back.
            Err(fault) if fault.code == Code::Busy => Ok(()),
            Err(fault) if fault.code == Code::AlreadyRunning => self.skip(&settled, turn.tick, &fault.detail),
            Err(fault) => {
                let fault = disclosure::with_names_of(&job.content.job, fault);
                warn!("Job {} cannot start for its tick of {}: {}", job.id, rfc_3339(turn.tick), fault.for_everyone());
                self.record_refusal(Some(job.id), Some(&turn), &owner, &event, &fault)
            }
        }
    }

    fn skip(&self, state: &JobSchedule, tick: i64, reason: &str) -> Result<()> {
        self.repository.put_schedule(state)?;
        let job_id = state.job_id;
        let tick = rfc_3339(tick);
        info!("Job {job_id} skips its tick of {tick}: {reason}");
        self.audit.done(
            &Caller::default(),
            &self.event_about("skip", ResourceKind::Job, job_id),
            format_args!("{tick}: {reason}"),
        );
        Ok(())
    }
}
