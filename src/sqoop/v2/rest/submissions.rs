//! The routes that start, stop and watch runs.

use super::call::Answer;
use super::call::{Call, Result};
use super::jobs;
use crate::data::access::ResourceKind;
use crate::data::submission::Submission;
use crate::sqoop::v2::wire::submissions;

pub fn start(call: &Call) -> Result<Answer> {
    let id = jobs::id(call)?;
    let started = call.service.start_job(id, Default::default(), &call.caller)?;
    call.one("submission", submissions::started(call.dialect, &started, &call.names(ResourceKind::Job, Some(&[id]))?))
}

pub fn stop(call: &Call) -> Result<Answer> {
    let id = jobs::id(call)?;
    last_of(call, id, call.service.stop_job(id, &call.caller)?)
}

pub fn status(call: &Call) -> Result<Answer> {
    let id = jobs::id(call)?;
    last_of(call, id, call.service.job_status(id, &call.caller)?)
}

pub fn list(call: &Call) -> Result<Answer> {
    let job = call.parameter("jname").or(Some(call.key.as_str()).filter(|key| !key.is_empty()));
    let job_id = job.map(|key| call.service.job_id(key)).transpose()?;
    let found = call.service.submissions(job_id, &call.caller)?;
    let jobs = call.names(ResourceKind::Job, job_id.as_ref().map(std::slice::from_ref))?;
    call.list("submission", found.iter().map(|submission| Ok(submissions::write(call.dialect, submission, &jobs))))
}

fn last_of(call: &Call, job_id: i64, submission: Option<Submission>) -> Result<Answer> {
    let jobs = call.names(ResourceKind::Job, Some(&[job_id]))?;
    let object = match submission {
        Some(submission) => submissions::write(call.dialect, &submission, &jobs),
        None => submissions::never_executed(call.dialect, job_id, &jobs),
    };
    call.one("submission", object)
}
