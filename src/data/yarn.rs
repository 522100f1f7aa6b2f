//! Runs whose splits are tasks on YARN.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The most splits that a run on YARN can have.
pub const MAX_TASKS: u16 = 10_000;
pub const JOB_NAME: &str = "mapreduce.job.name";
/// A URL of Ladle's program that YARN can fetch, in place of a copy for each job.
pub const PROGRAM: &str = "ladle.yarn.program";

/// All that the caller of a server may set. Others could have the client, which holds the server's ticket, read its
/// files or run code.
pub const CALLERS_SETTINGS: [&str; 12] = [
    JOB_NAME,
    "mapreduce.job.queuename",
    "mapred.job.queue.name",
    "mapreduce.job.priority",
    "mapreduce.job.tags",
    "mapreduce.job.node-label-expression",
    "mapreduce.job.running.map.limit",
    "mapreduce.map.memory.mb",
    "mapreduce.map.cpu.vcores",
    "mapreduce.map.maxattempts",
    "mapreduce.task.timeout",
    "yarn.app.mapreduce.am.resource.mb",
];

pub fn is_job_setting(key: &str) -> bool {
    ["mapreduce.", "mapred.", "yarn.", "ladle.yarn."].iter().any(|prefix| key.starts_with(prefix))
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Executor {
    /// Threads of the process that runs the job.
    Local,
    /// Tasks of a job on YARN.
    Yarn,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Application {
    pub id: String,
    /// The application's page at the ResourceManager.
    pub link: Option<String>,
}

/// What a run has on the cluster.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct YarnTrace {
    /// The URL of the job's own files. `None` once the job has ended and they are gone.
    pub folder: Option<String>,
    pub application: Option<Application>,
}
