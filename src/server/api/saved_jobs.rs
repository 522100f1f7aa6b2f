//! The routes of `job --meta-connect`.

use crate::server::call::{Call, Result};
use crate::server::reply::Answer;
use crate::sqoop::v1::metastore;

pub fn list(call: &Call) -> Result<Answer> {
    Answer::of(&call.service.saved_job_names(&call.caller)?)
}

pub fn get(call: &Call) -> Result<Answer> {
    Answer::of(&metastore::saved_job_of(call.service.saved_job(&call.key, &call.caller)?)?)
}

pub fn create(call: &Call) -> Result<Answer> {
    let job = call.body_as("saved job")?;
    metastore::create(&call.service, &call.key, &job, &call.caller)?;
    Answer::of(&job)
}

pub fn delete(call: &Call) -> Result<Answer> {
    Answer::of(&metastore::saved_job_of(call.service.delete_saved_job(&call.key, &call.caller)?)?)
}

pub fn hold(call: &Call) -> Result<Answer> {
    Answer::of(&metastore::hold(&call.service, &call.key, &call.body_as("hold")?, &call.caller)?)
}
