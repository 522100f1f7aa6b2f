//! The repository as the runner's store: a job's slot is its lease, and a submission is the record of a run.

use std::sync::{Arc, Mutex};

use tracing::{error, info, warn};

use super::link_kinds::link_kind;
use super::runs::Slot;
use super::shelf::UsersShelf;
use super::{Result, Service};
use crate::data::caller::Caller;
use crate::data::control::lock;
use crate::data::error::{self, Error, quoted};
use crate::data::journal::JournalEntry;
use crate::data::secret::Secrets;
use crate::data::submission::{LogLine, Status, Submission};
use crate::data::table_checkpoint::{History, TableCheckpoint};
use crate::engine::{Journal, TransferSpec};
use crate::job::{Checkpoint, Job, Side};
use crate::repository::{CheckpointOwner, StoredRun};
use crate::runner::{Conclusion, InterruptedRun, Outcome, RunRecord, RunStore, shelf};

const CUT_OFF: &str = "the server went down, or lost the target, before the run had committed. It added no rows";

const LEFT_OUT: &str = "the job has gone on without these tables, which have failed: ";

/// The run store of one job. The caller must hold the job's slot.
pub(super) struct JobStore<'a> {
    pub service: &'a Service,
    pub job_id: i64,
    pub slot: &'a Slot,
    /// The submission of the next run, if it has one already.
    pub next: Option<i64>,
}

impl RunStore for JobStore<'_> {
    fn interrupted_runs(&self, _next: &TransferSpec) -> error::Result<Vec<InterruptedRun<'_>>> {
        let repository = &self.service.repository;
        let mut runs = Vec::new();
        // It need not be the last one, since a schedule records each start that was refused.
        for submission in repository.find_unfinished_submissions(Some(self.job_id)).map_err(Error::storage)? {
            if Some(submission.id) == self.next {
                continue;
            }
            let log = repository.find_log(submission.id).map_err(Error::storage)?;
            let record = SubmissionRecord {
                earlier_log: Some(log),
                ..SubmissionRecord::new(self.service, submission, self.slot)
            };
            runs.extend(record.into_interrupted_run().map_err(Error::storage)?);
        }
        Ok(runs)
    }

    fn checkpoint(&self) -> error::Result<Checkpoint> {
        Ok(self.service.stored_job(self.job_id).map_err(Error::storage)?.content.checkpoint)
    }

    fn history(&self, _next: &TransferSpec) -> error::Result<History> {
        let last =
            self.service.repository.find_checkpoint(CheckpointOwner::Job(self.job_id)).map_err(Error::storage)?;
        Ok(History { last: last.map(Arc::new), shelved: None, is_a_jobs: true })
    }
}

pub(super) struct SubmissionRecord<'a> {
    service: &'a Service,
    id: i64,
    pub submission: Mutex<Submission>,
    slot: &'a Slot,
    /// This run's stored log, when the job's next run recovers it. The slot is then the next run's, and stays claimed.
    earlier_log: Option<Vec<LogLine>>,
}

impl<'a> SubmissionRecord<'a> {
    /// Concluding the record frees the slot.
    pub fn new(service: &'a Service, submission: Submission, slot: &'a Slot) -> Self {
        Self { service, id: submission.id, submission: submission.into(), slot, earlier_log: None }
    }

    /// `None` for a submission without a spec, which never ran. Such a submission is marked as failed here.
    pub fn into_interrupted_run(self) -> Result<Option<InterruptedRun<'a>>> {
        let StoredRun { spec, entry, mut secrets } = self.service.repository.find_stored_run(self.id)?;
        let Some(spec) = spec else {
            self.conclude(&Conclusion { outcome: Outcome::RolledBack, is_settled: true })?;
            return Ok(None);
        };
        let submission = {
            let mut submission = lock(&self.submission);
            if let Some(trace) = entry.and_then(|entry| entry.yarn) {
                submission.application = trace.application;
            }
            submission.clone()
        };
        let mut user = self.slot.run.starter_of(&submission);
        if let Some(job_id) = submission.job_id {
            let job = self.service.stored_job(job_id)?;
            user = self.service.owner_of(&job, &user);
            secrets = self.service.secrets_for_recovery(&job.content.job, &spec, &user)?;
        }
        let context = self.service.site.context_for_recovery(&user, secrets, Arc::clone(&self.slot.run.control));
        Ok(Some(InterruptedRun { record: Box::new(self), spec, context, moves_checkpoint: true, shows_outcome: true }))
    }

    /// Stores the submission as it is. The job's checkpoint moves in the same transaction.
    pub fn store(&self, submission: &Submission, checkpoint: Option<&TableCheckpoint>) -> Result<()> {
        let log = self.earlier_log.clone().unwrap_or_else(|| self.slot.run.log.lines());
        let repository = &self.service.repository;
        if let Some(checkpoint) = checkpoint
            && submission.job_id.is_none()
        {
            shelf::keep(&UsersShelf { repository, user: submission.created.user.as_deref() }, checkpoint)?;
        }
        repository.update_submission(submission, self.service.moved_by(submission, checkpoint)?.as_ref(), &log)
    }

    fn apply(&self, conclusion: &Conclusion, submission: &mut Submission) -> Result<()> {
        // A run that has seen its own end has its own error.
        let mut own_error = submission.error.take();
        let left_out = own_error.take_if(|error| error.starts_with(LEFT_OUT));
        match conclusion.outcome.clone() {
            Outcome::Committed { totals, watermark, .. } => {
                submission.totals = Some(totals);
                submission.watermark = watermark;
                match left_out {
                    Some(error) => submission.finish(Status::Failed, Some(error)),
                    None => submission.finish(Status::Succeeded, None),
                }
            }
            Outcome::RolledBack => {
                let own_error = if submission.status == Status::Unknown { None } else { own_error };
                let status = if submission.status == Status::Stopped { Status::Stopped } else { Status::Failed };
                submission.finish(status, own_error.or_else(|| Some(CUT_OFF.to_owned())));
            }
            Outcome::Unknown { reason, watermark } => {
                let mut error = own_error.unwrap_or_else(|| format!("the run was cut off in its commit: {reason}"));
                if conclusion.is_settled
                    && let (Some(job_id), Some(watermark)) = (submission.job_id, watermark)
                {
                    // The target will never tell, so neither the old watermark nor the new one is known to be right.
                    self.service.repository.enable_job(job_id, false)?;
                    error += &format!(
                        ". The job is now disabled. If the target has the rows, set its watermark to {watermark:?}. \
                         Then enable it"
                    );
                }
                submission.finish(Status::Unknown, Some(error));
            }
        }
        submission.finished = conclusion.is_settled;
        Ok(())
    }

    fn log_outcome(&self, submission: &Submission) {
        let service = self.service;
        if submission.finished {
            service.counts.add(submission);
        }
        let status = submission.status.name();
        let totals = submission.totals.unwrap_or_default();
        let starter = self.slot.run.starter_of(submission);
        let event = service.event_of("finish", submission);
        let detail = format!("submission {}, {status}", submission.id);
        match &submission.error {
            Some(reason) => {
                error!("{status}: {reason}");
                service.audit.failed(&starter, &event, detail);
            }
            None => {
                info!("{status}: {} rows, {} bytes", totals.rows, totals.bytes);
                service.audit.done(&starter, &event, format_args!("{detail}, {} rows", totals.rows));
            }
        }
    }
}

impl Journal for SubmissionRecord<'_> {
    fn record(&self, entry: &JournalEntry) -> error::Result<()> {
        let recorded = self.service.repository.put_journal_entry(self.id, entry);
        recorded.map_err(|fault| Error::storage(fault).within("writing the journal"))
    }
}

impl RunRecord for SubmissionRecord<'_> {
    fn last_entry(&self) -> error::Result<Option<JournalEntry>> {
        Ok(self.service.repository.find_stored_run(self.id).map_err(Error::storage)?.entry)
    }

    fn note_left_out(&self, tables: &[&str]) -> error::Result<()> {
        let mut submission = lock(&self.submission);
        submission.error = Some(format!("{LEFT_OUT}{}", Vec::from_iter(tables.iter().map(quoted)).join(", ")));
        self.store(&Submission { status: Status::Running, ..submission.clone() }, None).map_err(Error::storage)
    }

    fn conclude(&self, conclusion: &Conclusion) -> error::Result<()> {
        let mut submission = lock(&self.submission);
        self.apply(conclusion, &mut submission).map_err(Error::storage)?;
        let checkpoint = match &conclusion.outcome {
            Outcome::Committed { checkpoint, .. } => checkpoint.as_deref(),
            Outcome::RolledBack | Outcome::Unknown { .. } => None,
        };
        let stored = if self.earlier_log.is_some() {
            // Keep this outcome out of the next run's log.
            tracing::info_span!(parent: None, "recovery", job = submission.job_id, submission = self.id)
                .in_scope(|| self.log_outcome(&submission));
            self.service.runs.while_none_starts_or_ends(|| self.store(&submission, checkpoint))
        } else {
            self.log_outcome(&submission);
            self.slot.release_after(|| self.store(&submission, checkpoint))
        };
        stored.map_err(Error::storage)?;
        // The journal stays with the run, and a lookback window would make the history far too large.
        match self.last_entry()? {
            Some(entry) if conclusion.is_settled && entry.checkpoint.is_some() => {
                self.record(&JournalEntry { checkpoint: None, ..entry })
            }
            _ => Ok(()),
        }
    }
}

impl Service {
    /// A stored spec names its secrets and does not hold them. The job has them, if it still leads to the same target.
    fn secrets_for_recovery(&self, job: &Job, spec: &TransferSpec, owner: &Caller) -> Result<Secrets> {
        if let Some(link_id) = job.target.link_id() {
            let link = self.link_with_secrets(link_id)?;
            return Ok(link_kind(link.connector_id)?.secrets_for(&link.inputs, &spec.sink));
        }
        let is_same_server = spec.sink.login().is_some_and(|then| Some(&then.url) == job.target.url.as_ref());
        let mut secrets = Secrets::default();
        if is_same_server
            && let Err(error) = self.read_password_file(&mut job.target.clone(), Side::Target, owner, &mut secrets)
        {
            warn!("{error}");
        }
        Ok(secrets)
    }
}
