//! JSON, specs and dumps, which must hold every job.

use super::inputs::{linked, stored};
use super::jobs::valid_jobs;
use super::*;
use crate::connectors::{SinkSpec, SourceSpec};
use crate::data::inputs::Inputs;
use crate::data::link::Link;
use crate::data::stamp::Stamp;
use crate::repository::{Archive, StoredJob};
use crate::sqoop::v2::dumps::read::read_dump;
use crate::sqoop::v2::dumps::write::write_json;
use crate::sqoop::v2::inputs::CONNECTORS;

/// The repository reads the text, and the API reads a tree of it.
fn through_json(content: &JobContent) -> JobContent {
    let text = serde_json::to_string(&content.job).unwrap();
    let job: Job = serde_json::from_str(&text).unwrap();
    assert_eq!(typed::<Job>(serde_json::from_str(&text).unwrap()).unwrap(), job);
    content_of((job, typed(json!(content.checkpoint)).unwrap()))
}

fn through_a_spec(content: &JobContent) -> JobContent {
    let spec = TransferSpec::of(&content.job, &content.job.tables[0], &content.checkpoint).unwrap();
    let read: TransferSpec = typed(json!(spec)).unwrap();
    assert_eq!(read, spec);
    content_of(read.to_job().unwrap())
}

fn through_a_dump(jobs: &[StoredJob]) -> Vec<JobContent> {
    let stamp = Stamp { user: None, epoch_ms: 0 };
    let links = CONNECTORS.map(|connector| Link {
        id: connector.id(),
        name: None,
        enabled: true,
        connector_id: connector.id(),
        inputs: Inputs::default(),
        created: stamp.clone(),
        updated: stamp.clone(),
    });
    let jobs = jobs.iter().zip(1..).map(|(job, id)| StoredJob { id, ..job.clone() }).collect();
    let mut dump = Vec::new();
    write_json(&mut dump, &Archive { links: links.into(), jobs, ..Archive::default() }, true).unwrap();
    let loaded = read_dump(&serde_json::from_slice(&dump).unwrap()).unwrap().archive.jobs;
    loaded.into_iter().map(|job| JobContent { spelling: None, ..job.content }).collect()
}

#[test]
fn the_random_jobs_have_every_kind_of_end_and_every_mode() {
    let jobs = valid_jobs(1, 500);
    let specs: Vec<_> = jobs.iter().map(|content| resolve(content).unwrap()).collect();
    for kind in SourceSpec::KINDS.iter().filter(|kind| **kind != "memory") {
        assert!(specs.iter().any(|spec| spec.source.kind() == *kind), "no source is {kind}");
    }
    for kind in SinkSpec::KINDS.iter().filter(|kind| **kind != "memory") {
        assert!(specs.iter().any(|spec| spec.sink.kind() == *kind), "no target is {kind}");
    }
    let modes = jobs.iter().filter_map(|content| content.job.mode_of(&content.job.tables[0]));
    // Only a job file has `merge`.
    let of_sqoop = ["append", "call", "create", "fill", "replace", "update", "upsert"];
    assert_eq!(modes.map(|mode| mode.name()).collect::<BTreeSet<_>>(), of_sqoop.into());
}

#[test]
fn json_holds_every_job() {
    for content in valid_jobs(1, 500) {
        assert_eq!(through_json(&content), content);
    }
}

#[test]
fn a_spec_holds_all_that_a_job_does() {
    let mut faults = Vec::new();
    for content in valid_jobs(2, 500) {
        let back = through_a_spec(&content);
        let changed = match resolve(&back) {
            Ok(spec) => differences(&json!(spec), &json!(resolve(&content).unwrap())),
            Err(error) => BTreeSet::from([error.to_string()]),
        };
        if !changed.is_empty() {
            faults.push(format!("{changed:?} of {}", json!(content.job)));
        } else {
            assert_eq!(through_a_spec(&back), back);
        }
    }
    expect_none(&faults);
}

#[test]
fn a_dump_holds_every_job_with_links_and_without() {
    let jobs: Vec<_> = valid_jobs(3, 100).iter().flat_map(|content| [stored(content), linked(content)]).collect();
    let loaded = through_a_dump(&jobs);
    assert_eq!(loaded.len(), jobs.len());
    for (loaded, job) in loaded.iter().zip(&jobs) {
        assert_eq!(*loaded, job.content);
    }
}

#[test]
fn no_document_lets_an_incremental_run_replace_a_folder() {
    let content = incremental_replacement();
    expect_refused_replacement(&through_json(&content));
    expect_refused_replacement(&through_a_spec(&content));
    expect_refused_replacement(&through_a_dump(&[stored(&content)])[0]);
}
