//! Jobs in the mode changes: they go on after a restart, and what their source keeps for them ends with them.

use std::sync::Arc;

use tracing::{info, warn};

use super::binding::{Authority, BoundJob};
use super::jobs::expect_no_obstacle;
use super::runs::RunKey;
use super::submissions::StartRequest;
use super::{Event, Result, Service, disclosure};
use crate::data::access::ResourceKind;
use crate::data::caller::Caller;
use crate::data::control::lock;
use crate::data::fault::Code;
use crate::data::findings::Findings;
use crate::job::Job;
use crate::repository::StoredJob;
use crate::runner::job_log;

/// What a job's source keeps for it, with all that it takes to drop that.
pub(super) struct Subscription {
    job_id: i64,
    owner: Caller,
    bound: BoundJob,
    name: String,
}

impl Service {
    /// Starts each job whose run was following its log when the server went down.
    pub(super) fn resume_followers(self: &Arc<Self>) -> Result<()> {
        for job in self.repository.find_jobs()?.into_iter().filter(|job| job.enabled && job.content.job.reads_a_log()) {
            let last = self.repository.find_last_submission_for_job(job.id)?;
            let Some(last) = last.filter(|last| last.finished && self.runs.find(RunKey::Job(job.id)).is_none()) else {
                continue;
            };
            if !self.repository.find_report(last.id)?.goes_on {
                continue;
            }
            let owner = Caller { user: job.created.user, ..Caller::default() };
            let event = self.event_about("resume", ResourceKind::Job, job.id);
            let request = StartRequest { follow: Some(true), is_resumed: true, ..StartRequest::default() };
            match self.start(job.id, &owner, &event, None, request) {
                Err(fault) if !matches!(fault.code, Code::Busy | Code::AlreadyRunning) => {
                    let fault = disclosure::with_names_of(&job.content.job, fault);
                    warn!("Job {} cannot go on following its source: {}", job.id, fault.for_everyone());
                    self.record_refusal(Some(job.id), None, &owner, &event, &fault)?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// `None` unless it reads a log. It has the job's links as they are now.
    pub(super) fn subscription(&self, id: i64, job: &Job, authority: Authority) -> Result<Option<Subscription>> {
        if !job.reads_a_log() {
            return Ok(None);
        }
        let bound = self.bind(job, authority)?;
        bound.expect_no_errors()?;
        let name = job_log::subscriber(&bound.job, &self.site_for(&bound, authority.caller))?;
        Ok(Some(Subscription { job_id: id, owner: authority.caller.clone(), bound, name }))
    }

    /// It fails for a job that waits for approval: another user's change could lead its password to another server.
    pub(super) fn subscription_of(
        &self,
        stored: &StoredJob,
        caller: &Caller,
        event: &Event,
    ) -> Result<Option<Subscription>> {
        let authority = Authority { caller: &self.owner_of(stored, caller), event, is_stored: true };
        let subscription = self.subscription(stored.id, &stored.content.job, authority)?;
        if subscription.is_some() {
            expect_no_obstacle(&stored.content)?;
        }
        Ok(subscription)
    }

    /// Drops the job's slot and publication. The caller must hold the job's slot on this server.
    pub(super) fn unsubscribe(&self, subscription: Subscription) -> Result<()> {
        let Subscription { job_id, owner, mut bound, .. } = subscription;
        self.read_password_files(&mut bound, &owner)?;
        let context = self.context_of(&bound, &owner, Arc::default())?;
        for thing in job_log::drop_state(&bound.job, &self.site_for(&bound, &owner), &context)? {
            info!("Dropped {thing} of job {job_id}");
        }
        lock(&self.counts.logs).remove(&job_id);
        Ok(())
    }

    /// After a change of a job or of its link, which may have given it another slot than `old`, or none.
    ///
    /// Only the owner's own change drops the old one, since no other change counts before the owner has approved it.
    pub(super) fn drop_if_left(&self, old: Subscription, caller: &Caller, event: &Event, findings: &mut Findings) {
        let (id, name) = (old.job_id, old.name.clone());
        let drop = || {
            let stored = self.stored_job(id)?;
            let authority = Authority { caller: &old.owner, event, is_stored: true };
            let new = self.subscription(id, &stored.content.job, authority)?;
            if new.is_some_and(|new| new.name == old.name && new.bound.job.source.url == old.bound.job.source.url) {
                return Ok(());
            }
            if !self.acts_for(stored.created.user.as_deref(), caller)? {
                return Err(Code::BadArgument.because("the job is another user's"));
            }
            let _slot = self.runs.claim(RunKey::Job(id), Code::JobInUse)?;
            self.unsubscribe(old)
        };
        if let Err(fault) = drop() {
            let warning = format!(
                "job {id} may have left the replication slot {name}, which holds back its source's log until you drop it: {}",
                fault.for_everyone()
            );
            warn!("{warning}");
            findings.warn("job", warning);
        }
    }
}
