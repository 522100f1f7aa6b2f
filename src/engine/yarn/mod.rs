//! The YARN executor: a map-only Hadoop Streaming job whose mapper is Ladle.
//!
//! The coordinator plans, holds the snapshot and commits. Each attempt of a task writes aside under a number of its
//! own, and prints a report. Hadoop keeps one report for each task, and only what those name is taken in.

mod client;
mod coordinator;
mod job_folder;
mod messages;
mod package;
mod task;

pub use coordinator::{end_job, transfer};
pub use task::run as run_task;

use super::TransferSpec;
use crate::connectors::shared::login::{DatabaseSpec, kind_of_url};
use crate::connectors::shared::sql::config::LoadMode;
use crate::connectors::{SinkSpec, SourceSpec};

/// Why a spec cannot run on YARN.
pub fn obstacle(spec: &TransferSpec) -> Option<&'static str> {
    let is_a_file = |database: &DatabaseSpec| kind_of_url(&database.url).is_some_and(|kind| kind == "sqlite");
    let local = "tasks cannot reach this machine's files";
    match &spec.source {
        SourceSpec::Files(files) if files.url.starts_with("file:") => return Some(local),
        SourceSpec::Database(source) if is_a_file(&source.database) => return Some(local),
        SourceSpec::Hive(_) => return Some("tasks do not read Hive's tables"),
        _ => {}
    }
    match &spec.sink {
        _ if spec.safeguards.resume => Some("it tries failed tasks again by itself, and resumes no run"),
        SinkSpec::Files(files) if files.url.starts_with("file:") => Some(local),
        SinkSpec::Files(files) if files.options.max_file_bytes.is_some() => {
            Some("each split gives one file, of any size")
        }
        SinkSpec::Database(sink) if is_a_file(&sink.database) => Some(local),
        SinkSpec::Database(sink) if sink.database.is_bridged() => Some("a JDBC driver loads over one connection"),
        SinkSpec::Database(sink)
            if sink.mode != LoadMode::Insert || spec.validate || spec.safeguards.rejects.is_some() =>
        {
            Some("tasks only insert, with no updates, calls, validation or rejects")
        }
        SinkSpec::Cells(_) => Some("tasks do not write to HBase or Accumulo"),
        _ => None,
    }
}
