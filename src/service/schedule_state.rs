//! Schedules in `/api/v1`. The comments are the descriptions in its OpenAPI document.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::data::stamp::rfc_3339;
use crate::job::schedule::{JobSchedule, Schedule};

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ScheduleState {
    /// Null for a job that has none. Only its owner and administrators see its webhooks.
    pub schedule: Option<Schedule>,
    /// The time of the next run, in RFC 3339. Null while the schedule is paused.
    pub next: Option<String>,
    /// The id of the last tick's run, while that goes on or waits to be tried again.
    pub open_run: Option<i64>,
}

impl From<Option<JobSchedule>> for ScheduleState {
    fn from(found: Option<JobSchedule>) -> Self {
        let next = found.as_ref().and_then(|found| found.next_tick);
        let open_run = found.as_ref().and_then(|found| found.open_run);
        Self { schedule: found.map(|found| found.schedule), next: next.map(rfc_3339), open_run }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct ComingTicks {
    /// The expression in English.
    pub meaning: String,
    /// The next five run times, in RFC 3339.
    pub ticks: Vec<String>,
}
