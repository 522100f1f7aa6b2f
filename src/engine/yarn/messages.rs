//! What the coordinator and its tasks tell each other. Both are the same release.

use serde::{Deserialize, Serialize};

use crate::connectors::Attempt;
use crate::data::control::Totals;
use crate::data::error::{Error, ErrorKind};
use crate::data::losses::CountedLoss;
use crate::data::rejects::Reject;
use crate::data::schema::Column;
use crate::data::transient::is_transient;
use crate::data::yarn::Joining;
use crate::engine::TransferSpec;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");
/// The name of the order in a task's folder, and of the run's secrets among the job's credentials.
pub const ORDER: &str = "order.json";
pub const SECRETS: &str = "ladle.secrets";

#[derive(Serialize, Deserialize)]
pub struct Order {
    pub version: String,
    pub spec: TransferSpec,
    pub mark: Option<String>,
    /// As the target gets them.
    pub columns: Vec<Column>,
    pub snapshot: Joining,
    /// For each task, the number and the piece of each of its splits.
    pub tasks: Vec<Vec<(usize, String)>>,
    /// From `Findings::for_tasks`.
    pub source: serde_json::Value,
    /// From `Load::share_out`.
    pub load: serde_json::Value,
    /// The URL of the job's folder.
    pub folder: String,
    pub jars: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub enum Report {
    Done(Box<Done>),
    Failed(Failure),
}

#[derive(Serialize, Deserialize)]
pub struct Done {
    pub task: usize,
    pub attempt: Attempt,
    pub totals: Totals,
    pub counted_rows: Option<u64>,
    pub snapshots: Vec<String>,
    pub losses: Vec<CountedLoss>,
    pub rejects: Vec<Reject>,
}

#[derive(Serialize, Deserialize)]
pub struct Failure {
    kind: ErrorKind,
    message: String,
    /// Whether another attempt may succeed.
    pub may_pass: bool,
}

impl Failure {
    pub fn new(error: &Error) -> Self {
        Self { kind: error.kind, message: error.to_string(), may_pass: is_transient(error) }
    }

    /// The job has had its tries, so the run does not start again.
    pub fn error(&self) -> Error {
        let kind = if self.kind == ErrorKind::Storage { ErrorKind::Connection } else { self.kind };
        Error::new(kind, &self.message)
    }
}

/// It is the name of an empty file, so that one listing tells of all tasks.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Progress {
    pub task: u64,
    pub attempt: u64,
    pub totals: Totals,
    pub work: u64,
}

impl Progress {
    pub fn name(&self) -> String {
        format!("{}_{}_{}_{}_{}", self.task, self.attempt, self.totals.rows, self.totals.bytes, self.work)
    }

    pub fn of_name(name: &str) -> Option<Self> {
        let numbers = name.split('_').map(|number| number.parse().ok()).collect::<Option<Vec<_>>>()?;
        let [task, attempt, rows, bytes, work] = numbers.try_into().ok()?;
        Some(Self { task, attempt, totals: Totals { rows, bytes }, work })
    }
}
