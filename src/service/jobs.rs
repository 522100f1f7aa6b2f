//! Reading, saving and deleting jobs.

use serde_json::Value;

use super::audit::Event;
use super::binding::Authority;
use super::rights::Operation;
use super::runs::RunKey;
use super::{Result, Service, names, who};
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
    /// The time of the job's last update that the sender has seen.
    pub read_at: Option<i64>,
    /// For a job that is also a saved command line: the flags that say the same as the changed job.
    pub saved_flags: Option<Value>,
}

impl Service {
    /// Resolves a job's name or id to its id. The job need not exist.
    pub fn job_id(&self, key: &str) -> Result<i64> {
        names::id_of("job", key, |name| self.repository.find_job_id(name))
    }

    pub fn job(&self, id: i64, caller: &Caller) -> Result<StoredJob> {
        self.authorize(caller, Operation::Get, JOB, id)?;
        self.stored_job(id)
    }

    /// The stored job, to fill in a partial update. Needs WRITE but not READ, so never show it to the caller.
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
        jobs.retain(|job| rights.allow(Action::Read, Resource::one(JOB, job.id), job.created.user.as_deref()));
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
        let (findings, is_valid) = self.check_job(content, caller, &Event::new("create", "job", ""))?;
        if !is_valid {
            return Ok(Verdict { created: None, findings });
        }
        let id = self.repository.create_job(content, enabled, &Stamp::now(caller.name()))?;
        self.audit.done(caller, &Event::new("create", "job", id), content.job.name.as_deref().unwrap_or_default());
        Ok(Verdict { created: Some(id), findings })
    }

    /// Updates a job. A run in progress keeps the definition that it started with.
    pub fn update_job(&self, id: i64, mut update: JobUpdate, caller: &Caller) -> Result<Verdict> {
        let event = self.authorize(caller, Operation::Update, JOB, id)?;
        let (findings, is_valid) = self.check_job(&update.content, caller, &event)?;
        if !is_valid {
            return Ok(Verdict { created: None, findings });
        }
        let _scheduling = lock(&self.scheduling);
        if self.repository.find_schedule(id)?.is_some() {
            self.expect_owner(id, caller, &event)?;
        }
        self.runs.while_none_starts_or_ends(|| {
            let stored = self.stored_job(id)?;
            let author = self.author_after_update(&stored, &update.content.job, caller, &event)?;
            self.keep_saved_job_in_step(&stored, &update)?;
            self.carry_checkpoint_over(&stored, &mut update)?;
            self.repository.update_job(id, &update.content, update.saved_flags.as_ref(), &Stamp::now(author.as_deref()))
        })?;
        self.audit.done(caller, &event, update.content.job.name.as_deref().unwrap_or_default());
        Ok(Verdict { created: None, findings })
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
        self.repository.take_over_saved_job(id, Stamp::now(None).epoch_ms)?;
        self.repository.delete_job(id)?;
        self.audit.done(caller, &event, "");
        Ok(())
    }

    /// The spec that a job would run. It shows the job's links, so the caller needs the right to read them.
    pub fn spec_of_job(&self, content: &JobContent, caller: &Caller) -> Result<TransferSpec> {
        self.authorize_links(&content.job, caller)?;
        expect_no_obstacle(content)?;
        let event = Event::new("get", "job", "");
        let authority = Authority { caller, author: caller, event: &event, is_stored: true };
        let (bound, spec) = self.check(&content.job, &content.checkpoint, authority)?;
        spec.ok_or_else(|| Code::BadArgument.because(describe_errors([&bound.findings])))
    }

    pub(super) fn stored_job(&self, id: i64) -> Result<StoredJob> {
        self.repository.find_job(id)?.ok_or_else(|| Code::JobNotFound.because(format_args!("there is no job {id}")))
    }

    /// A password file is read as its job's author. So nobody may become the author of a file that another user has
    /// named: that user could have named one which only the new author can read.
    fn author_after_update(
        &self,
        stored: &StoredJob,
        job: &Job,
        caller: &Caller,
        event: &Event,
    ) -> Result<Option<String>> {
        let old = &stored.content.job;
        let keeps_file = |side: &Side| {
            job.endpoint(*side).password.is_some() && job.endpoint(*side).password == old.endpoint(*side).password
        };
        let Some(side) = Side::BOTH.into_iter().find(keeps_file) else { return Ok(caller.user.clone()) };
        if job.equals_but_for_name(old) || caller.user == stored.updated.user || !self.access.is_enforced {
            return Ok(stored.updated.user.clone());
        }
        let reason = format!(
            "the file in {}.password is read as {}, who has named it. To change this job, name a file of your own",
            side.name(),
            who(stored.updated.user.as_deref())
        );
        Err(self.deny(caller, event, &reason))
    }

    fn authorize_links(&self, job: &Job, caller: &Caller) -> Result<()> {
        for id in link_ids(job) {
            self.authorize(caller, Operation::Get, ResourceKind::Link, id)?;
        }
        Ok(())
    }

    /// Validates a job. Returns the findings, and whether the job may be saved.
    fn check_job(&self, content: &JobContent, caller: &Caller, event: &Event) -> Result<(Findings, bool)> {
        self.authorize_links(&content.job, caller)?;
        names::check(content.job.name.as_deref(), !self.access.is_enforced)?;
        if let Some(obstacle) = &content.obstacle {
            self.audit.refused(caller, event, obstacle);
            return Ok((Findings::default(), false));
        }
        let authority = Authority { caller, author: caller, event, is_stored: true };
        let (mut bound, _) = self.check(&content.job, &content.checkpoint, authority)?;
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
