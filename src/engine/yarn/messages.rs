//! What the coordinator and its tasks tell each other. Both are the same release.

use serde::{Deserialize, Serialize};

use crate::connectors::{Attempt, Joining};
use crate::data::control::Totals;
use crate::data::error::{Error, ErrorKind};
use crate::data::hint::Hint;
use crate::data::lookback::Keys;
use crate::data::losses::CountedLoss;
use crate::data::rejects::Reject;
use crate::data::schema::Column;
use crate::engine::TransferSpec;
use crate::engine::joint::Shaping;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");
/// The name of the order in a task's folder, and of the run's secrets among the job's credentials.
pub const ORDER: &str = "order.json";
pub const SECRETS: &str = "ladle.secrets";

#[derive(Serialize, Deserialize)]
pub struct Order {
    pub version: String,
    pub spec: TransferSpec,
    pub watermark: Option<String>,
    /// The columns as the target gets them.
    pub columns: Vec<Column>,
    pub shaping: Option<Shaping>,
    pub snapshot: Joining,
    /// For each task, each of its splits: the split's number, and the source's text for it.
    pub tasks: Vec<Vec<(usize, String)>>,
    /// The details of the source's `SharedSplits`.
    pub source: serde_json::Value,
    pub tracking: serde_json::Value,
    /// From `DistributedLoad::share`.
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
    pub keys: Option<Keys>,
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
    hint: Option<Box<Hint>>,
    /// Whether another attempt may succeed.
    pub is_transient: bool,
}

impl Failure {
    pub fn new(error: &Error) -> Self {
        Self {
            // The cause does not travel, and the coordinator must know that the message can hold values.
            kind: if error.is_about_rows() { ErrorKind::Value } else { error.kind },
            message: error.message().to_owned(),
            hint: error.hint.clone(),
            is_transient: error.is_transient,
        }
    }

    /// The error is never transient: YARN has retried the task already, so the run does not start again.
    pub fn error(&self) -> Error {
        let mut error = Error::new(self.kind, &self.message);
        error.hint.clone_from(&self.hint);
        error
    }
}

/// A task tells it by the name of an empty file, so that one listing shows all tasks.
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tasks_error_keeps_its_hint_and_does_not_restart_the_run() {
        let error = Error::storage("it is down").transient().with_hint(Hint::with_value("Give {accept=}", "null"));
        let failure: Failure = serde_json::from_value(serde_json::json!(Failure::new(&error))).unwrap();
        assert!(failure.is_transient && !failure.error().is_transient);
        assert_eq!(failure.error().worded(&|field| format!("--{}", field.path)), "it is down. Give --accept");
    }
}
