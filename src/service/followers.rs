//! Jobs in the mode changes: they go on after a restart, and what their source keeps for them ends with them.

use std::sync::Arc;

use tracing::{info, warn};

use super::binding::{Authority, BoundJob};
use super::runs::RunKey;
use super::submissions::StartRequest;
use super::{Result, Service, disclosure};
use crate::data::access::ResourceKind;
use crate::data::caller::Caller;
use crate::data::control::lock;
use crate::data::fault::Code;
use crate::job::Job;
use crate::repository::StoredJob;
use crate::runner::job_log;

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

    /// `None` unless it reads a log. Also gives its name at the source.
    fn subscription(&self, job: &Job, authority: Authority) -> Result<Option<(BoundJob, String)>> {
        if !job.reads_a_log() {
            return Ok(None);
        }
        let bound = self.bind(job, authority)?;
        let name = job_log::subscriber(&bound.job, &self.site_for(&bound, authority.caller))?;
        Ok(Some((bound, name)))
    }

    /// Whether the source would be left with a slot that no run of the `new` job uses.
    pub(super) fn leaves_its_slot(&self, old: &Job, new: &Job, authority: Authority) -> bool {
        let place = |job: &Job| {
            let found = self.subscription(job, authority).ok().flatten();
            found.map(|(bound, name)| (bound.job.source.url, name))
        };
        old.reads_a_log() && place(old) != place(new)
    }

    /// Drops the job's slot and publication. The caller must hold the job's slot on this server.
    pub(super) fn unsubscribe(&self, stored: &StoredJob, authority: Authority) -> Result<()> {
        let owner = authority.caller;
        let Some((mut bound, _)) = self.subscription(&stored.content.job, authority)? else { return Ok(()) };
        bound.expect_no_errors()?;
        // Another user's change could lead the owner's password to another server.
        super::jobs::expect_no_obstacle(&stored.content)?;
        self.read_password_files(&mut bound, owner)?;
        let context = self.context_of(&bound, owner, Arc::default())?;
        for thing in job_log::drop_state(&bound.job, &self.site_for(&bound, owner), &context)? {
            info!("Dropped {thing} of job {}", stored.id);
        }
        lock(&self.counts.logs).remove(&stored.id);
        Ok(())
    }
}
