//! Recovers the submissions that a crash interrupted, or that could not clean up after themselves.

use std::sync::Arc;
use std::thread;

use tracing::{info_span, warn};

use super::run_store::SubmissionRecord;
use super::runs::{Run, RunKey, Slot};
use super::{Result, Service};
use crate::data::fault::Code;
use crate::data::submission::Submission;
use crate::runner;

impl Service {
    /// Starts recovery of every unfinished submission, and returns the recoveries that started.
    pub(super) fn begin_recovery(self: &Arc<Self>) -> Result<Vec<Arc<Run>>> {
        let mut begun = Vec::new();
        for submission in self.repository.find_unfinished_submissions(None)? {
            if let Some(run) = self.begin_recovery_of(&submission)? {
                begun.push(run);
            }
        }
        Ok(begun)
    }

    /// Recovers a submission on its own thread, since its target may be down. `None` if it needs no recovery now.
    pub(super) fn begin_recovery_of(self: &Arc<Self>, found: &Submission) -> Result<Option<Arc<Run>>> {
        let Ok(slot) = self.runs.claim(RunKey::of(found), Code::AlreadyRunning) else { return Ok(None) };
        // Only now is it certain that the submission is not one that was running and has just ended.
        let Some(submission) = self.repository.find_submission(found.id)?.filter(|now| !now.finished) else {
            return Ok(None);
        };
        let run = Arc::clone(&slot.run);
        run.log.resume(self.repository.find_log(found.id)?);
        let service = Arc::clone(self);
        let recover = move || {
            let span = info_span!("recovery", job = submission.job_id, submission = submission.id);
            slot.run.log.follow(&span);
            if let Err(fault) = span.in_scope(|| service.recover(submission, &slot)) {
                span.in_scope(|| warn!("The run is not recovered yet. Recovery will be retried: {fault}"));
            }
        };
        let thread = thread::Builder::new().name(format!("recovery-{}", found.id));
        thread.spawn(recover).map_err(|cause| Code::Unexpected.because(cause))?;
        Ok(Some(run))
    }

    fn recover(&self, submission: Submission, slot: &Slot) -> Result<()> {
        let Some(run) = SubmissionRecord::new(self, submission, slot).into_interrupted_run()? else { return Ok(()) };
        match runner::recover(&run)? {
            (_, Some(obstacle)) => Err(obstacle.into()),
            (_, None) => Ok(()),
        }
    }
}
