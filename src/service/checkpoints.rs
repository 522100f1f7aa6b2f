//! A job's checkpoint: a committed run moves it, a user may set it, and no update of the job may undo or misapply it.

use super::audit::Event;
use super::binding::Authority;
use super::jobs::JobUpdate;
use super::rights::Operation;
use super::runs::RunKey;
use super::{Result, Service};
use crate::data::access::ResourceKind;
use crate::data::caller::Caller;
use crate::data::error::Error;
use crate::data::error::quoted;
use crate::data::fault::Code;
use crate::data::stamp::Stamp;
use crate::data::submission::Submission;
use crate::data::table_checkpoint::TableCheckpoint;
use crate::job::{Checkpoint, Endpoint, Job, Side};
use crate::repository::{CheckpointOwner, Moved, StoredJob};

impl Service {
    /// Sets the checkpoint that the next run starts from. An empty checkpoint makes that run read everything.
    pub fn set_checkpoint(&self, id: i64, checkpoint: &Checkpoint, caller: &Caller) -> Result<()> {
        let event =
            Event { operation: "checkpoint", ..self.authorize(caller, Operation::Update, ResourceKind::Job, id)? };
        self.expect_owner_if_unattended(id, caller, &event)?;
        let is_as_the_owner = self.acts_for(self.owner(ResourceKind::Job, id)?.as_deref(), caller)?;
        self.runs.while_none_starts_or_ends(|| {
            let stored = self.stored_job(id)?;
            let job = &stored.content.job;
            if job.one_commit {
                let error = Error::invalid("this job keeps its checkpoints in its target");
                return Err(error.hint("Give {start_after}, or empty the target to start afresh").into());
            }
            checkpoint.check_fits(job)?;
            let authority = Authority { caller: &self.owner_of(&stored, caller), event: &event, is_stored: true };
            // Only what the new value breaks is this request's error.
            if matches!(self.check(job, &Checkpoint::default(), authority), Ok((_, Some(_)))) {
                self.check(job, checkpoint, authority)?.0.expect_no_errors()?;
            }
            self.expect_no_run(id)?;
            let now_ms = Stamp::now(None).epoch_ms;
            // A job without a checkpoint of its own would go on from its target's, which the user has just overruled.
            let owner = CheckpointOwner::Job(id);
            if self.repository.find_checkpoint(owner)?.is_none() {
                let watermark = checkpoint.watermarks.values().next().cloned();
                self.repository.put_checkpoint(owner, &TableCheckpoint::bare(watermark, now_ms))?;
            }
            // The next run would skip or repeat rows in the owner's target.
            if !is_as_the_owner {
                let obstacle = Self::needs_approval(caller.name(), "the checkpoint of this job");
                self.repository.add_obstacle(id, &obstacle, now_ms)?;
            }
            self.repository.set_checkpoint(id, checkpoint, now_ms)
        })?;
        self.audit.done(caller, &event, serde_json::json!(checkpoint));
        Ok(())
    }

    /// What to store of its job's state with a submission.
    pub(super) fn moved_by<'a>(
        &self,
        submission: &Submission,
        checkpoint: Option<&'a TableCheckpoint>,
    ) -> Result<Option<Moved<'a>>> {
        let Some(job_id) = submission.job_id else { return Ok(None) };
        if submission.watermark.is_none() {
            return Ok(Some(Moved { watermarks: None, checkpoint }));
        }
        // A run moves it once. Recovery may conclude that run again, after a later one or a user has moved it further.
        if self.repository.find_submission(submission.id)?.is_some_and(|stored| stored.watermark.is_some()) {
            return Ok(None);
        }
        let content = self.stored_job(job_id)?.content;
        let table = content.job.tables.iter().find(|table| table.watermark.is_some());
        let watermarks = table.map(|table| Checkpoint::of(&table.name, submission.watermark.clone()));
        Ok(Some(Moved { watermarks, checkpoint }))
    }

    /// Sets the checkpoint of a job update. Refuses an update that would apply a watermark to different rows,
    /// or undo a run's move of the watermark. Call this while no run can start or end.
    pub(super) fn carry_checkpoint_over(&self, stored: &StoredJob, update: &mut JobUpdate) -> Result<()> {
        let id = stored.id;
        let old = &stored.content;
        let new = &mut update.content;
        if !update.sets_checkpoint {
            new.checkpoint = self.checkpoint_after_update(stored, &new.job)?;
        }
        let is_incremental = |job: &Job| !job.one_commit && job.tables.iter().any(|table| table.watermark.is_some());
        let moves_checkpoint = new.checkpoint.watermarks.values().ne(old.checkpoint.watermarks.values());
        if !is_incremental(&old.job) || (!moves_checkpoint && reads_the_same(&old.job, &new.job)) {
            return Ok(());
        }
        self.expect_no_run(id)?;
        // A time from before the job was made comes from a template, and tells nothing.
        let read_at = update.read_at.time();
        let is_stale =
            read_at.is_some_and(|read_at| (stored.created.epoch_ms..stored.updated.epoch_ms).contains(&read_at));
        if update.sets_checkpoint && moves_checkpoint && is_stale && self.has_run_since(id, read_at)? {
            return Err(Code::JobInUse.because(format_args!(
                "a run has moved the watermark since job {id} was read, and the old value would repeat its rows. \
                 Read the job again"
            )));
        }
        Ok(())
    }

    pub(super) fn checkpoint_after_update(&self, stored: &StoredJob, new_job: &Job) -> Result<Checkpoint> {
        let id = stored.id;
        if new_job.one_commit && self.repository.find_saved_job_of(id)?.is_some() {
            return Err(Code::BadArgument.because(format_args!(
                "job {id} is a saved job of Sqoop 1, whose flags cannot say all this. Choose another name"
            )));
        }
        if new_job.one_commit && !stored.content.checkpoint.watermarks.is_empty() {
            return Err(Code::JobInUse.because(format_args!(
                "job {id} has a checkpoint on the server, and would now keep its checkpoints in its target. \
                 Give its value as start_after, and reset it (DELETE jobs/{id}/checkpoint)"
            )));
        }
        kept_checkpoint(stored, new_job)
    }

    /// A run from the command line leaves no submission, so a saved job may always have had one.
    fn has_run_since(&self, id: i64, time: Option<i64>) -> Result<bool> {
        let last = self.repository.find_last_submission_for_job(id)?;
        Ok(last.map(|last| last.updated.epoch_ms) > time || self.repository.find_saved_job_of(id)?.is_some())
    }

    fn expect_no_run(&self, id: i64) -> Result<()> {
        let has_unfinished_run = !self.repository.find_unfinished_submissions(Some(id))?.is_empty();
        if self.runs.find(RunKey::Job(id)).is_some() || has_unfinished_run {
            return Err(Code::JobInUse.because(format_args!(
                "the run of job {id} will move its watermark, so neither that nor its source can change now. \
                 Wait for the run, or stop it"
            )));
        }
        self.repository.take_over_saved_job(id, Stamp::now(None).epoch_ms)?;
        Ok(())
    }
}

/// Keeps each watermark whose table and column are unchanged. Removing the watermark column drops the watermark.
fn kept_checkpoint(stored: &StoredJob, new_job: &Job) -> Result<Checkpoint> {
    let old = &stored.content;
    let mut kept = Checkpoint::default();
    for (old_table, new_table) in old.job.tables.iter().zip(&new_job.tables) {
        let Some(value) = old.checkpoint.watermark(&old_table.name) else { continue };
        if new_table.watermark.is_none() {
            continue;
        }
        let are_both_queries = old_table.query.is_some() && new_table.query.is_some();
        let is_same_source = are_both_queries || old_table.name_at(Side::Source) == new_table.name_at(Side::Source);
        if !is_same_source
            || !is_same_server(&old.job.source, &new_job.source)
            || old_table.watermark != new_table.watermark
        {
            return Err(Code::JobInUse.because(format_args!(
                "the checkpoint of job {id} is {} in {} of {}, which means nothing for another source, table or column. \
                 Reset it first (DELETE jobs/{id}/checkpoint), and after the update set the value from which to go on",
                quoted(value),
                quoted(old_table.watermark.as_deref().unwrap_or_default()),
                quoted(old_table.name_at(Side::Source)),
                id = stored.id,
            )));
        }
        kept.set(&new_table.name, Some(value.to_owned()));
    }
    Ok(kept)
}

/// The login and the connector's settings may differ.
fn is_same_server(one: &Endpoint, other: &Endpoint) -> bool {
    one.link == other.link && one.url == other.url && one.schema == other.schema
}

/// Whether a watermark that a run of one job reaches would hold for the other.
fn reads_the_same(one: &Job, other: &Job) -> bool {
    let reading = |job: &Job| {
        let of_table = |table: &crate::job::Table| {
            let name = if table.query.is_some() { None } else { Some(table.name_at(Side::Source).to_owned()) };
            (name, table.query.clone(), table.filter.clone(), table.watermark.clone(), table.incremental)
        };
        job.tables.iter().map(of_table).collect::<Vec<_>>()
    };
    one.one_commit == other.one_commit && one.source == other.source && reading(one) == reading(other)
}
