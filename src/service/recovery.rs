//! Settles the submissions that a crash cut off, from their journals.

use std::sync::Arc;
use std::thread;

use tracing::{info_span, warn};

use super::runs::{Run, RunKey, Slot};
use super::{Result, Service, find_connector};
use crate::data::fault::Code;
use crate::data::journal::{JournalEntry, Phase};
use crate::data::secret::Secrets;
use crate::data::submission::{Status, Submission};
use crate::engine::{self, Recovered, TransferSpec};
use crate::repository::StoredRun;

const CUT_OFF: &str = "the server went down, or lost the target, before the run had committed. It added no rows";

impl Service {
    /// Each gets its own thread, since a target that is down keeps it waiting. Gives the runs that it began.
    pub(super) fn begin_recovery(self: &Arc<Self>) -> Result<Vec<Arc<Run>>> {
        let mut begun = Vec::new();
        for found in self.repository.find_unfinished_submissions()? {
            let Ok(slot) = self.runs.claim(RunKey::of(&found), Code::AlreadyRunning) else { continue };
            // Only now is it certain that the submission is not one that was running and has just ended.
            let Some(mut submission) = self.repository.find_submission(found.id)?.filter(|now| !now.finished) else {
                continue;
            };
            begun.push(Arc::clone(&slot.run));
            slot.run.log.resume(self.repository.find_log(found.id)?);
            let service = Arc::clone(self);
            let recover = move || {
                let span = info_span!("recovery", job = submission.job_id, submission = submission.id);
                slot.run.log.follow(&span);
                let _span = span.entered();
                service.settle_or_warn(&mut submission, &slot);
                service.conclude(&submission, slot);
            };
            let thread = thread::Builder::new().name(format!("recovery-{}", found.id));
            thread.spawn(recover).map_err(|cause| Code::Unexpected.because(cause))?;
        }
        Ok(begun)
    }

    /// A run whose commit is in doubt holds back the next, which could repeat its rows. Leftovers alone do not.
    pub(super) fn settle_before_next_run(&self, job_id: i64, slot: &Slot) -> Result<()> {
        let last = self.repository.find_last_submission_for_job(job_id)?;
        let Some(mut submission) = last.filter(|submission| !submission.finished) else { return Ok(()) };
        let log = self.repository.find_log(submission.id)?;
        let _span = info_span!("recovery", job = job_id, submission = submission.id).entered();
        if let Err(fault) = self.settle(&mut submission, slot) {
            if submission.status == Status::Unknown {
                self.store(&submission, &log)?;
                return Err(Code::AlreadyRunning.because(format_args!(
                    "it is not known yet whether the last run of job {job_id} committed: {fault}. \
                     Mend that, or check the target and create the job anew"
                )));
            }
            let warning = format!("what the run wrote aside may still be there: {fault}");
            warn!("{warning}");
            submission.warnings.push(warning);
            submission.finished = true;
        }
        self.log_outcome(&submission, slot);
        self.store(&submission, &log)
    }

    /// A run that fails in its commit may have committed all the same, so it is not called FAILED on trust.
    /// One that has left something stays unfinished until that is removed.
    pub(super) fn settle_remains(&self, submission: &mut Submission, needs_recovery: bool, slot: &Slot) {
        let entry = self.repository.find_stored_run(submission.id).ok().and_then(|run| run.entry);
        if entry.is_some_and(|entry| needs_recovery || entry.phase == Phase::Committing) {
            let cause = submission.error.clone();
            self.settle_or_warn(submission, slot);
            submission.error = cause.filter(|_| submission.status != Status::Succeeded);
        }
    }

    fn settle_or_warn(&self, submission: &mut Submission, slot: &Slot) {
        if let Err(fault) = self.settle(submission, slot) {
            warn!("Not settled yet, and will be tried again: {fault}");
        }
    }

    /// After an error the submission is still unfinished, and says as much as the journal alone can tell.
    fn settle(&self, submission: &mut Submission, slot: &Slot) -> Result<()> {
        let StoredRun { spec, entry, secrets } = self.repository.find_stored_run(submission.id)?;
        let Some((spec, entry)) = spec.zip(entry) else {
            conclude(submission, Recovered::RolledBack, None);
            return Ok(());
        };
        submission.application = entry.yarn.as_ref().and_then(|trace| trace.application.clone());
        let recovered = self.ask_target(submission, &spec, &entry, secrets, slot);
        let known = recovered.clone().unwrap_or_else(|fault| by_journal_alone(&entry, &fault));
        conclude(submission, known, entry.mark.clone());
        if let (Ok(Recovered::Unknown(_)), Some(mark)) = (&recovered, &entry.mark) {
            self.hold_job_in_doubt(submission, mark)?;
        }
        submission.finished = recovered.is_ok();
        recovered.map(drop)
    }

    fn ask_target(
        &self,
        of: &Submission,
        spec: &TransferSpec,
        entry: &JournalEntry,
        mut secrets: Secrets,
        slot: &Slot,
    ) -> Result<Recovered> {
        if let Some(job_id) = of.job_id {
            let link = self.link_with_secrets(self.stored_job(job_id)?.to.link_id)?;
            secrets = find_connector(link.connector_id)?.secrets_for(&link.inputs, &spec.sink);
        }
        let context = self.site.context(&slot.run.starter_of(of), secrets, Arc::clone(&slot.run.control));
        Ok(engine::recover(spec, &context, entry, &self.repository.journal(of.id))?)
    }
}

fn by_journal_alone(entry: &JournalEntry, obstacle: &impl ToString) -> Recovered {
    match entry.phase {
        Phase::Writing => Recovered::RolledBack,
        Phase::Committing => Recovered::Unknown(obstacle.to_string()),
        Phase::Committed => Recovered::Committed(entry.totals),
    }
}

fn conclude(submission: &mut Submission, recovered: Recovered, mark: Option<String>) {
    match recovered {
        Recovered::Committed(totals) => {
            submission.totals = Some(totals);
            submission.mark = mark;
            submission.finish(Status::Succeeded, None);
        }
        Recovered::RolledBack => submission.finish(Status::Failed, Some(CUT_OFF.to_owned())),
        Recovered::Unknown(reason) => {
            submission.finish(Status::Unknown, Some(format!("the run was cut off in its commit: {reason}")));
        }
    }
}
