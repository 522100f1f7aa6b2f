//! An incremental job's mark: the input that says where its next run starts. Only a committed run moves it.

use super::runs::RunKey;
use super::{Result, Service, find_connector};
use crate::data::fault::Code;
use crate::data::inputs::InputValue;
use crate::data::stored_job::JobDraft;
use crate::data::submission::Submission;

impl Service {
    /// The input to store with a submission, and its value.
    pub(super) fn moved_mark(&self, submission: &Submission) -> Result<Option<(&'static str, InputValue)>> {
        let Some((mark, job_id)) = submission.mark.as_ref().zip(submission.job_id) else { return Ok(None) };
        let from = self.stored_job(job_id)?.from;
        let input = find_connector(from.connector_id)?.mark_input(&from.inputs);
        Ok(input.and_then(|input| Some((input.name, InputValue::of_mark(input.kind, mark)?))))
    }

    /// Refuses an update that would give a run's mark to another source, or take back one that its sender never saw.
    /// Call it while no run can start or end.
    pub(super) fn guard_mark(&self, id: i64, draft: &JobDraft) -> Result<()> {
        let job = self.stored_job(id)?;
        let input = find_connector(job.from.connector_id)?.mark_input(&job.from.inputs);
        let Some(input) = input.filter(|_| draft.from != job.from) else { return Ok(()) };
        let last = self.repository.find_last_submission_for_job(id)?;
        if self.runs.find(RunKey::Job(id)).is_some() || last.as_ref().is_some_and(|last| !last.finished) {
            return Err(Code::JobInUse.because(format_args!(
                "the run of job {id} will move {}, so its source cannot change now. Wait for it, or stop it",
                input.name
            )));
        }
        // A date from before the job was made comes from a template, and tells nothing.
        let has_run_since = |read_at: i64| {
            (job.created.epoch_ms..job.updated.epoch_ms).contains(&read_at)
                && last.is_some_and(|last| last.updated.epoch_ms > read_at)
        };
        if draft.from.inputs.get(input) != job.from.inputs.get(input) && draft.read_at.is_some_and(has_run_since) {
            return Err(Code::JobInUse.because(format_args!(
                "a run has moved {} since job {id} was read, and the old value would repeat its rows. Read it again",
                input.name
            )));
        }
        Ok(())
    }

    /// For a run that may have committed, where the target will never tell.
    pub(super) fn hold_job_in_doubt(&self, submission: &mut Submission, mark: &str) -> Result<()> {
        let Some(id) = submission.job_id else { return Ok(()) };
        let advice =
            format!("The job is now disabled. If the target has the rows, make its mark {mark:?}. Then enable it");
        submission.error = Some(format!("{}. {advice}", submission.error.take().unwrap_or_default()));
        self.repository.enable_job(id, false)
    }
}
