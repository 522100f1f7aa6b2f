//! Random jobs go through each front end and back. Each stays what it was, or is refused with its field's name.

mod documents;
mod flags;
mod inputs;
mod jobs;

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::data::error::Result;
use crate::data::json::typed;
use crate::data::yarn::Executor;
use crate::engine::{self, Site, TransferSpec};
use crate::job::{Checkpoint, Job};
use crate::repository::JobContent;

struct PlainSite;

impl Site for PlainSite {
    fn locate(&self, path: &str) -> Result<String> {
        Ok(path.to_owned())
    }

    fn default_executor(&self) -> Executor {
        Executor::Local
    }
}

/// Validates a job of one table.
fn resolve(content: &JobContent) -> Result<TransferSpec> {
    let job = &content.job;
    let job = Job { time_zone: job.time_zone.clone().or(Some("UTC".to_owned())), ..job.clone() };
    engine::resolve(&job, &job.tables[0], &content.checkpoint, &PlainSite)
}

fn content_of((job, checkpoint): (Job, Checkpoint)) -> JobContent {
    JobContent { job, checkpoint, ..JobContent::default() }
}

/// The dotted paths at which two trees differ.
fn differences(one: &Value, other: &Value) -> BTreeSet<String> {
    let mut paths = BTreeSet::new();
    let names = [one, other].into_iter().filter_map(Value::as_object).flat_map(|object| object.keys());
    for name in names.filter(|name| one[name] != other[name]) {
        if one[name].is_object() && other[name].is_object() {
            paths.extend(differences(&one[name], &other[name]).iter().map(|inner| format!("{name}.{inner}")));
        } else {
            paths.insert(name.clone());
        }
    }
    paths
}

/// Fails with the first few of all faults, since one run then shows several bugs.
#[track_caller]
fn expect_none(faults: &[String]) {
    assert!(faults.is_empty(), "{} faults:\n{}", faults.len(), faults[..faults.len().min(12)].join("\n\n"));
}

/// It would delete the rows of every earlier run.
fn incremental_replacement() -> JobContent {
    let job = json!({
        "source": {"url": "jdbc:postgresql://db/shop"},
        "target": {"url": "hdfs://lake/shop"},
        "tables": {"orders": {"mode": "replace", "watermark": "id"}},
    });
    content_of((typed(job).unwrap(), Checkpoint::default()))
}

#[track_caller]
fn expect_refused_replacement(content: &JobContent) {
    let error = resolve(content).unwrap_err();
    assert!(error.message().starts_with("an incremental run cannot replace a folder"), "{error}");
}
