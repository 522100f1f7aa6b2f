//! What `ladle apply` sends and gets. The comments are the descriptions in the OpenAPI document.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::link_bodies::plain_name;
use crate::job::Job;
use crate::job::schedule::Schedule;
use crate::server::call::{Call, Result};
use crate::server::reply::Answer;
pub use crate::service::Applied;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Application {
    /// It takes the place of the job that has its name.
    pub job: Job,
    /// Without one, the job loses its schedule.
    pub schedule: Option<Schedule>,
    /// Check and compare, and change nothing.
    #[serde(default)]
    pub dry_run: bool,
}

pub fn apply(call: &Call) -> Result<Answer> {
    let Application { job, schedule, dry_run } = call.body_as("job to apply")?;
    let job = Job { name: plain_name(job.name), one_commit: true, ..job };
    Answer::of(&call.service.apply(job, schedule, dry_run, &call.caller)?)
}
