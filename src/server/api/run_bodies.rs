//! The bodies of `/api/v1`. Their comments are the descriptions in its OpenAPI document.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::data::stamp::{Stamp, rfc_3339};
use crate::data::submission::{LogLine, Status, Submission};
use crate::data::yarn::Application;

/// One run, of a job or of a spec.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Run {
    pub id: i64,
    /// The id of its job, if it has one.
    pub job: Option<i64>,
    pub status: Status,
    /// From 0 to 1 while it runs, where the size of the source is known.
    pub progress: Option<f64>,
    /// So far while it runs, and in all once it has succeeded.
    pub rows: u64,
    /// The bytes that were handed to the target.
    pub bytes: u64,
    /// Why it failed.
    pub error: Option<String>,
    /// One for each column that lost information.
    pub warnings: Vec<String>,
    /// Where an incremental read ended. The next one starts after it.
    #[serde(rename = "mark")]
    pub watermark: Option<String>,
    /// Of a run on YARN, once it is submitted.
    pub application: Option<Application>,
    /// Of a run that a schedule has started, in RFC 3339.
    pub tick: Option<String>,
    /// Who started it.
    pub user: Option<String>,
    /// RFC 3339.
    pub started: String,
    /// RFC 3339. It is null until the run has ended.
    pub ended: Option<String>,
}

impl From<Submission> for Run {
    fn from(submission: Submission) -> Self {
        let Submission {
            id,
            job_id,
            status,
            progress,
            totals,
            error,
            warnings,
            watermark,
            application,
            tick,
            created,
            updated,
            ..
        } = submission;
        let time = |stamp: &Stamp| rfc_3339(stamp.epoch_ms);
        let totals = totals.unwrap_or_default();
        let started = time(&created);
        let ended = (!status.is_running()).then(|| time(&updated));
        let rows = totals.rows;
        let bytes = totals.bytes;
        let user = created.user;
        Self {
            id,
            job: job_id,
            status,
            progress,
            rows,
            bytes,
            error,
            warnings,
            watermark,
            application,
            tick: tick.map(rfc_3339),
            user,
            started,
            ended,
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct RunPage {
    /// The newest comes first.
    pub runs: Vec<Run>,
    /// The `before` of the next page. It is null on the last one.
    pub next: Option<i64>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct RunLog {
    pub lines: Vec<LogLine>,
}

/// The body of every reply whose status is 400 or above.
#[derive(Serialize, JsonSchema)]
pub struct Problem {
    /// The cause, and what to do.
    pub message: String,
}
