//! Makes a stored job and its schedule equal to those of a job file.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::audit::Event;
use super::jobs::JobUpdate;
use super::{ReadAt, Result, Service, changes};
use crate::data::caller::Caller;
use crate::data::fault::Code;
use crate::data::findings::{Findings, describe_errors};
use crate::job::Job;
use crate::job::schedule::Schedule;
use crate::repository::{JobContent, StoredJob};

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Applied {
    /// Whether the server had no job of that name.
    pub is_new: bool,
    /// Each field of an existing job that differs, with its old and its new value.
    pub changes: Vec<String>,
    pub warnings: Vec<String>,
}

fn warnings_among(findings: &Findings) -> Result<Vec<String>> {
    if findings.has_errors() {
        return Err(Code::BadArgument.because(describe_errors([findings])));
    }
    Ok(findings.iter().map(|finding| format!("{}: {}", finding.subject, finding.message)).collect())
}

impl Service {
    pub fn apply(&self, mut job: Job, schedule: Option<Schedule>, is_dry: bool, caller: &Caller) -> Result<Applied> {
        let name = job.name.clone().ok_or_else(|| Code::BadArgument.because("the job needs a name"))?;
        self.number_links(&mut job)?;
        let schedule = schedule.map(|schedule| self.checked_schedule(schedule)).transpose()?;
        let content = JobContent { job, ..JobContent::default() };
        if let Some(id) = self.repository.find_job_id(&name)? {
            return self.apply_to(&self.job(id, caller)?, content, schedule, is_dry, caller);
        }
        let event = Event::new("create", "job", "").named(Some(&name));
        let warnings = warnings_among(&self.check_job(&content, [caller, caller], &event)?.0)?;
        if !is_dry {
            let verdict = self.create_job(&content, true, caller)?;
            warnings_among(&verdict.findings)?;
            if let Some((id, schedule)) = verdict.created.zip(schedule) {
                self.set_schedule(id, schedule, caller)?;
            }
        }
        Ok(Applied { is_new: true, changes: Vec::new(), warnings })
    }

    fn apply_to(
        &self,
        stored: &StoredJob,
        content: JobContent,
        mut schedule: Option<Schedule>,
        is_dry: bool,
        caller: &Caller,
    ) -> Result<Applied> {
        let id = stored.id;
        let event = self.authorize_scheduling(id, "update", caller)?;
        let old_schedule = self.repository.find_schedule(id)?.map(|found| found.schedule);
        // Someone has paused it for a reason that the file does not know.
        if let Some((new, old)) = schedule.as_mut().zip(old_schedule.as_ref()) {
            new.paused |= old.paused;
        }
        let changes = self.difference((&stored.content.job, &old_schedule), (&content.job, &schedule))?;
        self.checkpoint_after_update(stored, &content.job)?;
        let mut warnings =
            warnings_among(&self.check_job(&content, [caller, &self.owner_of(stored, caller)], &event)?.0)?;
        let states = [
            (!stored.enabled, "the job is disabled"),
            (schedule.as_ref().is_some_and(|schedule| schedule.paused), "its schedule is paused"),
        ];
        warnings.extend(states.into_iter().filter(|(holds, _)| *holds).map(|(_, state)| state.to_owned()));
        if is_dry {
            return Ok(Applied { is_new: false, changes, warnings });
        }

        if content.job != stored.content.job {
            let read_at = ReadAt::Exactly(Some(stored.updated.epoch_ms));
            // The file shows nothing of a link that another user has changed.
            let update = JobUpdate { content, sets_checkpoint: false, read_at, approves: false, saved_flags: None };
            warnings_among(&self.update_job(id, update, caller)?.findings)?;
        }
        match schedule {
            same if same == old_schedule => {}
            Some(schedule) => drop(self.set_schedule(id, schedule, caller)?),
            None => self.delete_schedule(id, caller)?,
        }
        warnings.extend(self.stored_job(id)?.content.obstacle.map(|obstacle| format!("it cannot start: {obstacle}")));
        Ok(Applied { is_new: false, changes, warnings })
    }

    fn difference(&self, old: (&Job, &Option<Schedule>), new: (&Job, &Option<Schedule>)) -> Result<Vec<String>> {
        let as_in_a_file = |(job, schedule): (&Job, &Option<Schedule>)| -> Result<_> {
            let mut job = job.clone();
            self.name_links(&mut job)?;
            let mut tree = json!(job);
            tree["schedule"] = json!(schedule.clone().map(Schedule::without_webhooks));
            Ok(tree)
        };
        let mut changes = changes::list(&as_in_a_file(old)?, &as_in_a_file(new)?);
        let webhooks = |schedule: &Option<Schedule>| {
            schedule.clone().map(|schedule| (schedule.on_success, schedule.on_failure)).unwrap_or_default()
        };
        if webhooks(old.1) != webhooks(new.1) {
            changes.push("schedule: other webhooks".to_owned());
        }
        if changes.is_empty() && old.0 != new.0 {
            changes.push("tables: another order".to_owned());
        }
        Ok(changes)
    }
}
