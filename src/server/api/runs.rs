//! Starting, following and stopping runs.

use super::BASE;
use super::run_bodies::{Run, RunLog, RunPage};
use crate::data::error::quoted;
use crate::data::fault::Code;
use crate::data::submission::Submission;
use crate::server::call::{Call, Result};
use crate::server::reply::Answer;
use crate::service::StartRequest;

pub fn start(call: &Call) -> Result<Answer> {
    accepted(call.service.start_spec(&call.body_as("spec")?, &call.caller)?)
}

pub fn start_job(call: &Call) -> Result<Answer> {
    let resync = call.truth("resync")?.unwrap_or_default();
    let request = StartRequest { follow: call.truth("follow")?, resync, is_resumed: false };
    accepted(call.service.start_job(call.service.job_id(&call.key)?, request, &call.caller)?.submission)
}

fn accepted(submission: Submission) -> Result<Answer> {
    let location = format!("{BASE}/runs/{}", submission.id);
    Ok(Answer::of(&Run::from(submission))?.accepted_at(location))
}

pub fn list(call: &Call) -> Result<Answer> {
    let limit = call.paging()?.1;
    let before = call.number("before", 0..=i64::MAX)?.unwrap_or(i64::MAX);
    let job_id = call.parameter("job").map(|key| call.service.job_id(key)).transpose()?;
    let mut found = call.service.runs_before(before, limit + 1, job_id, &call.caller)?;
    let has_more = found.len() > limit;
    found.truncate(limit);
    let next = if has_more { found.last().map(|oldest| oldest.id) } else { None };
    Answer::of(&RunPage { runs: found.into_iter().map(Run::from).collect(), next })
}

pub fn get(call: &Call) -> Result<Answer> {
    Answer::of(&Run::from(call.service.run(id(call)?, &call.caller)?))
}

pub fn log(call: &Call) -> Result<Answer> {
    let skip = call.number("skip", 0..=i64::MAX)?.unwrap_or(0) as usize;
    Answer::of(&RunLog { lines: call.service.log_of_run(id(call)?, &call.caller)?.into_iter().skip(skip).collect() })
}

pub fn report(call: &Call) -> Result<Answer> {
    Answer::of(&call.service.report_of_run(id(call)?, &call.caller)?)
}

pub fn spec(call: &Call) -> Result<Answer> {
    let spec = call.service.spec_of_run(id(call)?, &call.caller)?;
    Answer::of(&spec.ok_or_else(|| Code::UnknownName.because("this run is of a job. Read the job and its links"))?)
}

pub fn stop(call: &Call) -> Result<Answer> {
    Answer::of(&Run::from(call.service.stop_run(id(call)?, &call.caller)?))
}

fn id(call: &Call) -> Result<i64> {
    call.key.parse().map_err(|_| Code::UnknownName.because(format_args!("there is no run {}", quoted(&call.key))))
}
