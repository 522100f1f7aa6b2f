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
    /// The id of the run's job. Null for a run that was started from a spec.
    pub job: Option<i64>,
    pub status: Status,
    /// The fraction done, from 0 to 1. Set only during the run, and only if the size of the source is known.
    pub progress: Option<f64>,
    /// The rows transferred so far, or in total once the run has succeeded.
    pub rows: u64,
    /// The bytes that were handed to the target.
    pub bytes: u64,
    /// Why the run failed.
    pub error: Option<String>,
    /// One warning for each column that lost information.
    pub warnings: Vec<String>,
    /// The watermark that an incremental run reached. The next run starts after this value.
    #[serde(rename = "mark")]
    pub watermark: Option<String>,
    /// The YARN application of a run on YARN, once the application is submitted.
    pub application: Option<Application>,
    /// The scheduled time of a run that a schedule started, in RFC 3339.
    pub tick: Option<String>,
    /// The user who started the run.
    pub user: Option<String>,
    /// When the run started, in RFC 3339.
    pub started: String,
    /// When the run ended, in RFC 3339. Null until then.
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
        let ended = if status.is_running() { None } else { Some(time(&updated)) };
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
    /// The runs, newest first.
    pub runs: Vec<Run>,
    /// Pass this as `before` to get the next page. Null on the last page.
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
