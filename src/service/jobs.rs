//! Reading, saving and deleting jobs.

use serde_json::{Value, json};

use super::audit::Event;
use super::binding::Authority;
use super::owners::APPROVAL;
use super::rights::Operation;
use super::runs::RunKey;
use super::{ReadAt, Result, Service, changes, names};
use crate::data::access::{Action, Resource, ResourceKind};
use crate::data::caller::Caller;
use crate::data::control::lock;
use crate::data::fault::Code;
use crate::data::findings::{Findings, Verdict, describe_errors};
use crate::data::stamp::Stamp;
use crate::engine::TransferSpec;
use crate::job::{Job, LinkRef, Side};
use crate::repository::{JobContent, StoredJob};

const JOB: ResourceKind = ResourceKind::Job;

/// A change of a stored job.
pub struct JobUpdate {
    pub content: JobContent,
    /// Whether the sender has given the checkpoint. If not, the stored one stays.
    pub sets_checkpoint: bool,
    pub read_at: ReadAt,
    /// Whether the sender could see the job's obstacle, and has taken it out.
    pub approves: bool,
    /// For a job that is also a saved command line: the flags that say the same as the changed job.
    pub saved_flags: Option<Value>,
}

impl Service {
    /// Resolves a job's name or id to its id. The job need not exist.
    pub fn job_id(&self, key: &str) -> Result<i64> {
        self.id_of(JOB, key, |name| self.repository.find_job_id(name))
    }

    pub fn job(&self, id: i64, caller: &Caller) -> Result<StoredJob> {
        self.authorize(caller, Operation::Get, JOB, id)?;
        self.stored_job(id)
    }

    /// The stored job, to fill in a partial update. Needs EDIT but not SEE, so never show it to the caller.
    pub fn job_to_update(&self, id: i64, caller: &Caller) -> Result<StoredJob> {
        self.authorize(caller, Operation::Update, JOB, id)?;
        self.stored_job(id)
    }

    pub fn jobs(&self, connector_id: Option<i64>, caller: &Caller) -> Result<Vec<StoredJob>> {
        let rights = self.rights(caller)?;
        let mut jobs = match connector_id {
            Some(id) => self.repository.find_jobs_for_connector(id)?,
            None => self.repository.find_jobs()?,
        };
        jobs.retain(|job| rights.allow(Action::See, Resource::one(JOB, job.id), job.created.user.as_deref()));
        Ok(jobs)
    }

    /// Replaces the names of a job's links by their ids, which every other method expects.
    pub fn number_links(&self, job: &mut Job) -> Result<()> {
        for side in Side::BOTH {
            let endpoint = job.endpoint_mut(side);
            if let Some(LinkRef::Name(name)) = &endpoint.link {
                endpoint.link = Some(LinkRef::Id(self.link_id(name)?));
            }
        }
        Ok(())
    }

    /// Replaces the ids of a job's links by their names, where they have any.
    pub fn name_links(&self, job: &mut Job) -> Result<()> {
        for side in Side::BOTH {
            let endpoint = job.endpoint_mut(side);
            if let Some(id) = endpoint.link_id()
                && let Some(name) = self.name(ResourceKind::Link, id)?
            {
                endpoint.link = Some(LinkRef::Name(name));
            }
        }
        Ok(())
    }

    /// Creates a job. One whose `obstacle` is set is refused without findings.
    pub fn create_job(&self, content: &JobContent, enabled: bool, caller: &Caller) -> Result<Verdict> {
        let event = Event::new("create", "job", "").named(content.job.name.as_deref());
        let (findings, is_valid) = self.check_job(content, [caller, caller], &event)?;
        if !is_valid {
            return Ok(Verdict { created: None, findings });
        }
        let content = JobContent { home: self.site.home_of_a_new_job(), ..content.clone() };
        let id = self.repository.create_job(&content, enabled, &Stamp::now(caller.name()))?;
        self.audit.done(caller, &Event { id: id.to_string(), ..event }, changes::rows_read_by(&content.job));
        Ok(Verdict { created: Some(id), findings })
    }

    /// Updates a job. A run in progress keeps the definition that it started with.
    pub fn update_job(&self, id: i64, mut update: JobUpdate, caller: &Caller) -> Result<Verdict> {
        let event = self.authorize(caller, Operation::Update, JOB, id)?;
        let before = self.stored_job(id)?;
        // The findings would tell of a link that only the owner may see.
        let known: Vec<_> = link_ids(&before.content.job).collect();
        for link in link_ids(&update.content.job).filter(|link| !known.contains(link)) {
            self.authorize(caller, Operation::Get, ResourceKind::Link, link)?;
        }
        let (mut findings, is_valid) =
            self.check_job(&update.content, [caller, &self.owner_of(&before, caller)], &event)?;
        if !is_valid {
            return Ok(Verdict { created: None, findings });
        }
        let subscription = self.subscription_of(&before, caller, &event).ok().flatten();
        let scheduling = lock(&self.scheduling);
        self.expect_owner_if_unattended(id, caller, &event)?;
        let old = self.runs.while_none_starts_or_ends(|| {
            let stored = self.stored_job(id)?;
            let edited = Stamp { epoch_ms: stored.edited_at, ..stored.updated.clone() };
            update.read_at.expect_fresh("job", &stored.created, &edited, caller)?;
            self.keep_saved_job_in_step(&stored, &update)?;
            self.carry_checkpoint_over(&stored, &mut update)?;
            update.content.home = stored.content.home.clone();
            update.content.obstacle = self.obstacle_after_update(&stored, &update, caller)?;
            self.repository.update_job(id, &update.content, update.saved_flags.as_ref(), &Stamp::now(caller.name()))?;
            Result::Ok(stored.content)
        })?;
        drop(scheduling);
        if let Some(subscription) = subscription {
            self.drop_if_left(subscription, caller, &event, &mut findings);
        }
        // The obstacle quotes the job, which the caller may have no right to see.
        if update.content.obstacle.is_some() {
            findings.warn("obstacle", format_args!("this job cannot start yet. {APPROVAL}"));
        }
        let [old, new] = [&old, &update.content]
            .map(|it| json!({ "job": it.job, "checkpoint": it.checkpoint, "obstacle": it.obstacle }));
        self.audit.done(caller, &event, changes::describe(&old, &new));
        Ok(Verdict { created: None, findings })
    }

    /// A job runs as its owner, so another user's change of what it reads or writes waits for the owner's approval.
    fn obstacle_after_update(&self, stored: &StoredJob, update: &JobUpdate, caller: &Caller) -> Result<Option<String>> {
        let old = &stored.content;
        if self.acts_for(stored.created.user.as_deref(), caller)? {
            // Only a sender who has read the job since can have seen the change that it approves.
            let has_seen_it =
                update.read_at.time().is_none_or(|time| time < stored.created.epoch_ms || time >= stored.edited_at);
            let stays = |obstacle: &String| !has_seen_it || (obstacle.contains(APPROVAL) && !update.approves);
            return Ok(old.obstacle.clone().filter(stays));
        }
        let new = Job { name: old.job.name.clone(), parallelism: old.job.parallelism, ..update.content.job.clone() };
        let checkpoint = &update.content.checkpoint;
        if new.equals_but_for_name(&old.job) && *checkpoint == old.checkpoint {
            return Ok(old.obstacle.clone());
        }
        let changes = [
            changes::describe(&json!(old.job), &json!(new)),
            changes::describe(&json!(old.checkpoint), &json!(checkpoint)),
        ];
        let what = format!("this job ({})", changes.join(" ").trim());
        Ok(Some(Self::joined_obstacles(old.obstacle.as_deref(), &Self::needs_approval(caller.name(), &what))))
    }

    pub fn enable_job(&self, id: i64, enabled: bool, caller: &Caller) -> Result<()> {
        let event = self.authorize(caller, if enabled { Operation::Enable } else { Operation::Disable }, JOB, id)?;
        self.repository.enable_job(id, enabled)?;
        self.audit.done(caller, &event, "");
        Ok(())
    }

    pub fn delete_job(&self, id: i64, caller: &Caller) -> Result<()> {
        let event = self.authorize(caller, Operation::Delete, JOB, id)?;
        let _slot = self.runs.claim(RunKey::Job(id), Code::JobInUse)?;
        let subscription = self.subscription_of(&self.stored_job(id)?, caller, &event);
        subscription.and_then(|found| found.map_or(Ok(()), |found| self.unsubscribe(found))).map_err(|fault| {
            fault.code.because(format_args!(
                "cannot drop the job's replication slot, which would hold back the source's log: {}. \
                 To delete the job all the same, first give it another mode",
                fault.for_everyone()
            ))
        })?;
        self.repository.take_over_saved_job(id, Stamp::now(None).epoch_ms)?;
        self.repository.delete_job(id)?;
        self.audit.done(caller, &event, "");
        Ok(())
    }

    /// The spec that a job would run with this content. It shows the job's links, so the caller must be allowed to see them.
    pub fn spec_of_job(&self, stored: &StoredJob, content: &JobContent, caller: &Caller) -> Result<TransferSpec> {
        for id in link_ids(&content.job) {
            self.authorize(caller, Operation::Get, ResourceKind::Link, id)?;
        }
        expect_no_obstacle(content)?;
        if content.job.one_commit {
            return Err(Code::BadArgument.because("no line of Sqoop's does what this job does. Keep it in a job file"));
        }
        let event = Event::new("get", "job", stored.id);
        let authority = Authority { caller: &self.owner_of(stored, caller), event: &event, is_stored: true };
        let (bound, spec) = self.check(&content.job, &content.checkpoint, authority)?;
        spec.ok_or_else(|| Code::BadArgument.because(describe_errors([&bound.findings])))
    }

    pub(super) fn stored_job(&self, id: i64) -> Result<StoredJob> {
        self.repository.find_job(id)?.ok_or_else(|| Code::JobNotFound.because(format_args!("there is no job {id}")))
    }

    /// Checks that a user may read through a job's source link, and write through its target link.
    pub(super) fn authorize_links(&self, job: &Job, user: &Caller) -> Result<()> {
        for side in Side::BOTH {
            if let Some(id) = job.endpoint(side).link_id() {
                self.authorize(user, Operation::through(side), ResourceKind::Link, id)?;
            }
        }
        Ok(())
    }

    /// Validates a job as its owner would run it. Returns the findings, and whether the job may be saved.
    pub(super) fn check_job(
        &self,
        content: &JobContent,
        [caller, owner]: [&Caller; 2],
        event: &Event,
    ) -> Result<(Findings, bool)> {
        self.authorize_links(&content.job, owner)?;
        names::check(content.job.name.as_deref())?;
        if let Some(obstacle) = &content.obstacle {
            self.audit.refused(caller, event, obstacle);
            return Ok((Findings::default(), false));
        }
        let authority = Authority { caller: owner, event, is_stored: true };
        let (mut bound, _) = self.check(&content.job, &content.checkpoint, authority)?;
        self.warn_of_changed_links(&mut bound, owner)?;
        if let Err(error) = content.checkpoint.check_fits(&content.job) {
            bound.findings.error("checkpoint", error);
        }
        let is_valid = !bound.findings.has_errors();
        if !is_valid {
            self.audit.refused(caller, event, describe_errors([&bound.findings]));
        }
        Ok((bound.findings, is_valid))
    }
}

pub(super) fn link_ids(job: &Job) -> impl Iterator<Item = i64> {
    Side::BOTH.into_iter().filter_map(|side| job.endpoint(side).link_id())
}

pub(super) fn expect_no_obstacle(content: &JobContent) -> Result<()> {
    match &content.obstacle {
        Some(obstacle) => Err(Code::BadArgument.because(obstacle)),
        None => Ok(()),
    }
}
