//! A job: what to read through one link and where to write it through another.

use super::inputs::Inputs;
use super::stamp::Stamp;

#[derive(Debug, Clone, PartialEq)]
pub struct Job {
    pub id: i64,
    pub name: Option<String>,
    pub enabled: bool,
    pub from: JobEnd,
    pub to: JobEnd,
    pub driver: Inputs,
    pub created: Stamp,
    pub updated: Stamp,
}

/// The FROM or the TO of a job.
#[derive(Debug, Clone, PartialEq)]
pub struct JobEnd {
    pub link_id: i64,
    /// Always that of the link.
    pub connector_id: i64,
    pub inputs: Inputs,
}

/// A job as a caller asks for it.
#[derive(Debug, Clone)]
pub struct JobDraft {
    pub name: Option<String>,
    /// Counts only for a new job.
    pub enabled: bool,
    pub from: JobEnd,
    pub to: JobEnd,
    pub driver: Inputs,
    /// For an update, the date of the last update that its sender has seen.
    pub read_at: Option<i64>,
}

impl From<Job> for JobDraft {
    fn from(Job { name, enabled, from, to, driver, .. }: Job) -> Self {
        Self { name, enabled, from, to, driver, read_at: None }
    }
}
