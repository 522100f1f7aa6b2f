//! The YARN executor: a map-only Hadoop Streaming job whose mapper is Ladle.
//!
//! The coordinator plans, holds the snapshot and commits. Each attempt of a task stages its rows under a number of its
//! own, and prints a report. Hadoop keeps one report for each task, and only what those name is taken in.

mod client;
mod coordinator;
mod job_folder;
mod messages;
mod package;
mod task;

pub use coordinator::{Coordinator, end_job};
pub use task::run as run_task;
