//! Lists of jobs with their last runs.

use schemars::JsonSchema;
use serde::Serialize;

use super::Listing;
use super::run_bodies::Run;
use crate::data::fault::Code;
use crate::data::stamp::rfc_3339;
use crate::server::call::{Call, Result};
use crate::server::reply::Answer;
use crate::service::{self, Page};

#[derive(Serialize, JsonSchema)]
pub struct Entry {
    /// The job. Null for a run that was started from a spec.
    job: Option<JobLine>,
    /// The latest run. Null for a job that has never run.
    run: Option<Run>,
}

#[derive(Serialize, JsonSchema)]
struct JobLine {
    id: i64,
    name: Option<String>,
    owner: Option<String>,
    enabled: bool,
    /// The source table or folder. Null for a query.
    source: Option<String>,
    target: Option<String>,
    /// The time of the next scheduled run, in RFC 3339.
    next: Option<String>,
}

/// Jobs and runs by state. Each list holds at most 20 entries.
#[derive(Serialize, JsonSchema)]
pub struct Overview {
    /// The number of jobs that the caller may see.
    jobs: usize,
    /// Failures. A job is listed until it runs again, and a run without a job for one day.
    failed: Listing<Entry>,
    running: Listing<Entry>,
    /// The runs that succeeded within the last day.
    succeeded: Listing<Entry>,
    /// Scheduled jobs, sorted by the time of their next run.
    upcoming: Listing<Entry>,
}

fn listing(Page { total, items }: Page<service::Entry>) -> Listing<Entry> {
    let entry = |service::Entry { job, run }| Entry {
        job: job.map(|job| JobLine {
            id: job.id,
            name: job.name,
            owner: job.owner,
            enabled: job.enabled,
            source: job.source,
            target: job.target,
            next: job.next_tick.map(rfc_3339),
        }),
        run: run.map(Run::from),
    };
    Listing { total, items: items.into_iter().map(entry).collect() }
}

pub fn jobs(call: &Call) -> Result<Answer> {
    let state = call.parameter("state").map(|state| serde_json::from_value(state.into())).transpose();
    let state = state.map_err(|_| Code::NotAChoice.because("state must be failed, running, succeeded or never_run"))?;
    let search = call.parameter("search").unwrap_or_default();
    Answer::of(&listing(call.service.search_jobs(search, state, call.paging()?, &call.caller)?))
}

pub fn get(call: &Call) -> Result<Answer> {
    let service::Overview { jobs, failed, running, succeeded, upcoming } = call.service.overview(&call.caller)?;
    let [failed, running, succeeded, upcoming] = [failed, running, succeeded, upcoming].map(listing);
    Answer::of(&Overview { jobs, failed, running, succeeded, upcoming })
}
