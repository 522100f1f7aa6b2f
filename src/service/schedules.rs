//! Setting and reading the schedules of jobs. `scheduler` acts on them.

use super::audit::Event;
use super::rights::Operation;
use super::{Result, Service};
use crate::data::access::{Resource, ResourceKind};
use crate::data::caller::Caller;
use crate::data::control::lock;
use crate::data::fault::Code;
use crate::data::stamp::Stamp;
use crate::job::schedule::{JobSchedule, Schedule};

const JOB: ResourceKind = ResourceKind::Job;

impl Service {
    /// A job's schedule. Only the job's owner and administrators see its webhooks.
    pub fn schedule(&self, job_id: i64, caller: &Caller) -> Result<Option<JobSchedule>> {
        self.authorize(caller, Operation::Get, JOB, job_id)?;
        let sees_all = self.stands_for_owner(job_id, caller)?;
        let Some(mut found) = self.repository.find_schedule(job_id)? else { return Ok(None) };
        if !sees_all {
            found.schedule = found.schedule.without_webhooks();
        }
        Ok(Some(found))
    }

    pub fn set_schedule(&self, job_id: i64, schedule: Schedule, caller: &Caller) -> Result<JobSchedule> {
        let event = self.authorize_scheduling(job_id, "schedule", caller)?;
        let schedule = self.checked_schedule(schedule)?;
        let _scheduling = lock(&self.scheduling);
        let old = self.repository.find_schedule(job_id)?;
        let first_tick = schedule.first_tick_after(Stamp::now(None).epoch_ms)?;
        // The same ticks go on where they were, so that none is lost or comes again.
        let has_same_ticks = |old: &&JobSchedule| {
            (&old.schedule.cron, &old.schedule.time_zone, old.schedule.paused)
                == (&schedule.cron, &schedule.time_zone, schedule.paused)
        };
        let next_tick = old.as_ref().filter(has_same_ticks).map_or(first_tick, |old| old.next_tick);
        let (open_run, tries) = old.map_or((None, 0), |old| (old.open_run, old.tries));
        let new = JobSchedule { job_id, schedule, next_tick, open_run, tries };
        self.repository.put_schedule(&new)?;
        let Schedule { cron, time_zone, paused, .. } = &new.schedule;
        self.audit.done(caller, &event, format_args!("{cron} in {time_zone}{}", if *paused { ", paused" } else { "" }));
        Ok(new)
    }

    /// The schedule as it would be stored.
    pub(super) fn checked_schedule(&self, mut schedule: Schedule) -> Result<Schedule> {
        if schedule.time_zone.trim().is_empty() {
            schedule.time_zone.clone_from(&self.site.time_zone);
        }
        for (name, webhook) in [("on_success", &mut schedule.on_success), ("on_failure", &mut schedule.on_failure)] {
            *webhook = webhook.as_deref().map(str::trim).filter(|url| !url.is_empty()).map(str::to_owned);
            if let Some(url) = webhook {
                self.webhooks.check(url).map_err(|error| error.within(name))?;
            }
        }
        schedule.first_tick_after(Stamp::now(None).epoch_ms)?;
        Ok(schedule)
    }

    /// A run that is under way goes on.
    pub fn delete_schedule(&self, job_id: i64, caller: &Caller) -> Result<()> {
        let event = self.authorize_scheduling(job_id, "unschedule", caller)?;
        let _scheduling = lock(&self.scheduling);
        if self.repository.find_schedule(job_id)?.is_none() {
            return Err(Code::UnknownName.because(format_args!("job {job_id} has no schedule")));
        }
        self.repository.delete_schedule(job_id)?;
        self.audit.done(caller, &event, "");
        Ok(())
    }

    pub(super) fn authorize_scheduling(&self, job_id: i64, operation: &'static str, caller: &Caller) -> Result<Event> {
        let event = Event { operation, ..self.authorize(caller, Operation::Update, JOB, job_id)? };
        self.expect_owner(job_id, caller, &event)?;
        Ok(event)
    }

    /// A job that a schedule or a script starts cannot wait for its owner to approve another user's change.
    pub(super) fn expect_owner(&self, job_id: i64, caller: &Caller, event: &Event) -> Result<()> {
        let reason =
            "only its owner or an administrator may change a schedule, a job that has one, or a saved job of Sqoop 1";
        if self.stands_for_owner(job_id, caller)? { Ok(()) } else { Err(self.deny(caller, event, reason)) }
    }

    fn stands_for_owner(&self, job_id: i64, caller: &Caller) -> Result<bool> {
        let owner = self.repository.find_ownership(Resource::one(JOB, job_id))?.and_then(|job| job.owner);
        self.acts_for(owner.as_deref(), caller)
    }
}
