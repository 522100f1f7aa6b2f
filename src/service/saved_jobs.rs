//! Sqoop 1's shared metastore. The server keeps these jobs, and their callers run them.

use super::audit::Event;
use super::rights::Operation;
use super::{Result, Service, names};
use crate::data::access::{Action, Resource, ResourceKind};
use crate::data::caller::Caller;
use crate::data::error::quoted;
use crate::data::fault::Code;
use crate::data::stamp::Stamp;
use crate::repository::no_saved_job;
use crate::sqoop::v1::saved_job::{Hold, HoldStep, SavedJob};

/// A saved job belongs to its maker, and falls under the privileges on all jobs.
const ALL_JOBS: Resource = Resource { kind: ResourceKind::Job, id: None };
const NOUN: &str = "saved-job";

impl Service {
    pub fn saved_job_names(&self, caller: &Caller) -> Result<Vec<String>> {
        let rights = self.rights(caller)?;
        let visible = |(name, owner): (String, Option<String>)| {
            rights.allow(Action::Read, ALL_JOBS, owner.as_deref()).then_some(name)
        };
        Ok(self.repository.find_saved_jobs()?.into_iter().filter_map(visible).collect())
    }

    pub fn saved_job(&self, name: &str, caller: &Caller) -> Result<SavedJob> {
        Ok(self.authorize_saved_job(name, Operation::Get, caller)?.0)
    }

    pub fn create_saved_job(&self, name: &str, job: &SavedJob, caller: &Caller) -> Result<()> {
        let event = Event::new("create", NOUN, name.escape_debug());
        if !self.rights(caller)?.allow(Action::Write, ALL_JOBS, caller.name()) {
            return Err(self.lacks(caller, &event, Action::Write, "jobs"));
        }
        names::check_principal(name).and_then(|()| refuse_secrets(job))?;
        self.repository.create_saved_job(name, caller.name(), job).map(|()| self.audit.done(caller, &event, ""))
    }

    pub fn delete_saved_job(&self, name: &str, caller: &Caller) -> Result<SavedJob> {
        let (job, event) = self.authorize_saved_job(name, Operation::Delete, caller)?;
        self.repository.delete_saved_job(name, Stamp::now(None).epoch_ms)?;
        self.audit.done(caller, &event, "");
        Ok(job)
    }

    pub fn hold_saved_job(&self, name: &str, hold: &Hold, caller: &Caller) -> Result<SavedJob> {
        let (_, event) = self.authorize_saved_job(name, Operation::Submit, caller)?;
        hold.job.as_ref().map(refuse_secrets).transpose()?;
        let job = self.repository.hold_saved_job(name, hold, Stamp::now(None).epoch_ms)?;
        if hold.step == HoldStep::Take {
            self.audit.done(caller, &event, "");
        }
        Ok(job)
    }

    fn authorize_saved_job(&self, name: &str, operation: Operation, caller: &Caller) -> Result<(SavedJob, Event)> {
        names::check_principal(name)?;
        let (job, owner) = self.repository.find_saved_job(name)?.ok_or_else(|| no_saved_job(name))?;
        let event = Event::new(operation.name(), NOUN, name.escape_debug());
        if !self.rights(caller)?.allow(operation.action(), ALL_JOBS, owner.as_deref()) {
            return Err(self.lacks(caller, &event, operation.action(), format_args!("the saved job {}", quoted(name))));
        }
        Ok((job, event))
    }
}

/// Whoever runs a job must be sent all of it, and the server sends no secret.
fn refuse_secrets(job: &SavedJob) -> Result<()> {
    let advice = "which a shared job cannot have. Use --password-file or --password-alias";
    job.secret().map_or(Ok(()), |key| {
        Err(Code::BadArgument.because(format_args!("{} holds a password, {advice}", quoted(key))))
    })
}
