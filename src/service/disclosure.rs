//! Values from rows, in a run's error or among its rejects, reach only those who may act as the run does.

use super::rights::Rights;
use super::{Result, Service};
use crate::data::access::ResourceKind;
use crate::data::caller::Caller;
use crate::data::error::Error;
use crate::data::fault::Fault;
use crate::data::hint::Field;
use crate::data::json::texts_in;
use crate::data::row_values::WITHHELD;
use crate::data::submission::Submission;
use crate::engine;
use crate::job::Job;

/// How the advice in a run's messages names a field.
pub(super) fn wording_for(submission: &Submission) -> impl Fn(Field) -> String + use<> {
    let has_job = submission.job_id.is_some();
    move |field| if has_job { field.to_string() } else { engine::spec_field(field) }
}

/// The text of an error that anyone who can see the run may read. The texts in `names` stay in it.
pub(super) fn for_everyone(error: &Error, submission: &Submission, names: &serde_json::Value) -> String {
    let text = error.worded(&wording_for(submission));
    let names = texts_in(names);
    error.without_row_values(&text, |quoted| names.contains(&quoted)).unwrap_or(text)
}

/// What a job's own definition names is no secret to those who may see or start it.
pub(super) fn with_names_of(job: &Job, fault: Fault) -> Fault {
    let definition = serde_json::json!(job);
    let mut names = texts_in(&definition);
    names.extend(job.tables.iter().map(|table| table.name.as_str()));
    fault.showing(&names)
}

impl Service {
    pub(super) fn may_see_rows_of(&self, submission: &Submission, rights: &Rights) -> Result<bool> {
        let owner = match submission.job_id {
            Some(id) => self.owner(ResourceKind::Job, id)?,
            None => submission.created.user.clone(),
        };
        Ok(rights.stand_for(owner.as_deref()))
    }

    /// Clients poll a status, so the rights are looked up only for an error that depends on them.
    pub(super) fn shown_to(&self, caller: &Caller, submission: Submission) -> Result<Submission> {
        let rights = if submission.error.is_some() { self.rights(caller)? } else { Rights::default() };
        self.shown(submission, &rights)
    }

    /// A submission as one caller gets it: with its progress, and with its whole error if they may see that.
    pub(super) fn shown(&self, mut submission: Submission, rights: &Rights) -> Result<Submission> {
        if let Some(run) = self.run_in_progress(&submission) {
            submission.progress = run.control.fraction_done();
            submission.totals = Some(run.control.totals());
            submission.application = run.control.yarn_trace().and_then(|trace| trace.application);
        }
        if let Some((_, rest)) = submission.error.as_ref().and_then(|error| error.split_once(WITHHELD))
            && self.may_see_rows_of(&submission, rights)?
            && let Some(whole) = self.repository.find_report(submission.id)?.error
        {
            submission.error = Some(Error::from(whole).worded(&wording_for(&submission)) + rest);
        }
        Ok(submission)
    }
}
