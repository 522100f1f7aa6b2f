//! Planning, carrying rows, and retrying.

use super::*;
use crate::data::error::ErrorKind;
use crate::data::yarn::Executor;
use crate::engine::resolve::{Site, resolve};
use crate::job::safeguards::RejectSpec;
use crate::job::{Checkpoint, Endpoint, Job, Table};

/// The steps after the plan and before the commit.
const STAGING: [Step; 8] = [
    Step::Open,
    Step::Begin,
    Step::Journal(Phase::Writing),
    Step::Read,
    Step::OpenWriter,
    Step::Write,
    Step::Finish,
    Step::Prepare,
];
const PLANNING: [Step; 4] = [Step::ConnectSource, Step::ConnectSink, Step::Describe, Step::Check];

#[test]
fn every_row_arrives_once_under_any_counts_of_splits_readers_and_files() {
    for [splits, connections, files] in [[1, 1, 0], [3, 2, 0], [8, 8, 3], [2, 2, 5], [20, 4, 1]] {
        let mut scene = Scene::new();
        scene.spec.parallelism.splits = NonZeroU16::new(splits).unwrap();
        scene.spec.parallelism.connections = NonZeroU16::new(connections).unwrap();
        scene.spec.parallelism.files = NonZeroU16::new(files);
        let manifest = scene.succeeds().manifest.unwrap();
        assert_eq!(manifest.files.len(), usize::from(if files > 0 { files } else { splits }));
        assert_eq!(manifest.snapshots, ["a copy"]);
    }
}

#[test]
fn an_empty_source_still_commits_one_empty_part() {
    let mut scene = Scene::new();
    scene.memory = Memory::with_rows(0);
    scene.spec.source = scene.memory.source();
    scene.spec.sink = scene.memory.sink();
    assert_eq!(scene.run().unwrap().totals.rows, 0);
    assert_eq!([Step::Finish, Step::Commit].map(|step| scene.memory.calls_of(step)), [1, 1]);
}

struct Here;

impl Site for Here {
    fn locate(&self, path: &str) -> Result<String> {
        Ok(path.to_owned())
    }

    fn default_executor(&self) -> Executor {
        Executor::Local
    }
}

#[test]
fn an_increment_journals_its_watermark_and_with_nothing_new_leaves_the_target_alone() {
    let mut scene = Scene::new();
    let end = Endpoint { url: Some(scene.memory.url()), ..Endpoint::default() };
    let job = Job { source: end.clone(), target: end, ..Job::default() };
    let table = Table { watermark: Some("id".to_owned()), ..Table::named("rows") };
    let spec_after = |watermark| resolve(&job, &table, &Checkpoint::of("rows", watermark), &Here).unwrap();
    scene.spec = spec_after(None);
    let watermark = scene.succeeds().watermark;
    assert_eq!(watermark.as_deref(), Some("8"));
    assert_eq!(lock(&scene.entry).as_ref().unwrap().watermark, watermark);

    scene.spec = spec_after(watermark);
    scene.context = RunContext::of_this_process();
    assert_eq!(scene.run().unwrap().watermark, None);
    assert_eq!(scene.memory.calls_of(Step::Begin), 1);

    scene.memory.add_to_source([9]);
    assert_eq!(scene.run().unwrap().watermark.as_deref(), Some("9"));
    assert_eq!(scene.memory.target(), Vec::from_iter(1..=9));
}

#[test]
fn a_folder_that_only_connecting_shows_may_not_hold_rejects_or_manifests() {
    let mut scene = Scene::new();
    scene.memory.set_target_folder("hdfs://lake/warehouse/t");
    scene.spec.safeguards.manifest_root = Some("hdfs://lake/warehouse/t/manifests".to_owned());
    assert_eq!(scene.fails_cleanly().hint.unwrap().first_field().unwrap().path, "safeguards.manifest_root");
    scene.spec.safeguards.manifest_root = None;
    scene.spec.safeguards.rejects = Some(RejectSpec { url: "hdfs://lake/warehouse/t/bad".to_owned(), limit: 1 });
    assert_eq!(scene.fails_cleanly().hint.unwrap().first_field().unwrap().path, "safeguards.rejects.url");
    assert_eq!(scene.memory.calls_of(Step::Open), 0);
    scene.spec.safeguards.rejects = Some(RejectSpec { url: "hdfs://lake/warehouse/t_bad".to_owned(), limit: 1 });
    scene.succeeds();
}

#[test]
fn a_lasting_error_or_a_panic_before_the_commit_leaves_nothing_and_is_not_retried() {
    for step in PLANNING.into_iter().chain(STAGING) {
        for (fault, kind) in [(lasting("no"), ErrorKind::Database), (Fault::Panic, ErrorKind::Internal)] {
            let scene = Scene::with([(step, fault)]);
            assert_eq!(scene.fails_cleanly().kind, kind, "{step:?}");
            assert_eq!(scene.memory.calls_of(step), 1, "{step:?}");
        }
    }
}

#[test]
fn after_a_transient_error_before_the_commit_every_row_arrives_once() {
    for step in STAGING {
        Scene::with([(step, transient())]).succeeds();
        Scene::with([(step, lost_reply())]).succeeds();
    }
}

#[test]
fn a_retry_that_cannot_connect_is_retried_too() {
    for step in PLANNING {
        let scene = Scene::with([(Step::Open, transient())]);
        scene.memory.inject_at(step, 2, transient());
        scene.succeeds();
        assert_eq!(scene.memory.calls_of(step), 3);
    }
}

#[test]
fn retries_come_to_an_end() {
    for retries in [0, 2, u8::MAX] {
        let mut scene = Scene::with((0..=retries).map(|_| (Step::Prepare, transient())));
        scene.spec.safeguards.retries = retries;
        assert!(scene.fails_cleanly().is_transient);
        assert_eq!(scene.memory.calls_of(Step::Open), usize::from(retries) + 1);
    }
}

#[test]
fn a_split_is_read_again_alone_in_the_same_snapshot() {
    let scene = Scene::new();
    scene.memory.inject_at(Step::Read, 4, transient());
    scene.succeeds();
    assert_eq!([Step::Open, Step::Discard, Step::Read].map(|step| scene.memory.calls_of(step)), [1, 1, 6]);
}

#[test]
fn the_whole_run_starts_again_if_a_split_cannot() {
    let obstacles: [fn(&mut Scene); 5] = [
        |scene| scene.memory.inject(Step::Rejoin, lasting("the snapshot is gone")),
        |scene| scene.memory.inject(Step::Discard, lasting("the rows are sent")),
        |scene| scene.spec.parallelism.files = Some(NonZeroU16::MIN),
        |scene| scene.spec.safeguards.rejects = Some(RejectSpec { url: "file:///unused".to_owned(), limit: 1 }),
        // The split has had its own retries.
        |scene| {
            scene.memory.inject_at(Step::Read, 3, transient());
            scene.memory.inject_at(Step::Read, 4, transient());
        },
    ];
    for (index, obstruct) in obstacles.into_iter().enumerate() {
        let mut scene = Scene::new();
        scene.memory.inject_at(Step::Read, 2, transient());
        obstruct(&mut scene);
        scene.succeeds();
        assert_eq!(scene.memory.calls_of(Step::Open), 2, "obstacle {index}");
    }
}

#[test]
fn an_error_of_the_target_does_not_have_the_split_read_again() {
    let scene = Scene::with([(Step::Write, transient())]);
    scene.succeeds();
    assert_eq!([Step::Rejoin, Step::Open].map(|step| scene.memory.calls_of(step)), [0, 2]);
}

#[test]
fn the_first_error_of_several_threads_is_the_one_reported() {
    let mut scene = Scene::with([(Step::Write, lasting("the disk is full"))]);
    scene.spec.parallelism.connections = NonZeroU16::new(2).unwrap();
    assert_eq!(scene.fails_cleanly().message(), "the disk is full");
}

#[test]
fn rows_that_go_missing_at_either_end_stop_the_run() {
    assert_eq!(Scene::with([(Step::Write, Fault::DropRows)]).fails_cleanly().kind, ErrorKind::Internal);
    let mut scene = Scene::with([(Step::Read, Fault::DropRows)]);
    scene.spec.validate = true;
    assert_eq!(scene.fails_cleanly().message(), "validation failed: the source counts 8 rows, but 6 were read");
}

#[test]
fn a_rejected_row_is_on_disk_before_the_commit_or_nothing_is_committed() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("file"), "").unwrap();
    let scene_with = |name: &str| {
        // The batch is refused, and then its first row alone.
        let mut scene = Scene::with([0, 1].map(|_| (Step::Write, Fault::Fail(Error::in_row(0, "it is odd")))));
        scene.spec.validate = true;
        scene.spec.safeguards.rejects =
            Some(RejectSpec { url: format!("file://{}/{name}", folder.path().display()), limit: 1 });
        scene
    };
    assert_eq!(scene_with("file/bad").fails_cleanly().kind, ErrorKind::Storage);

    let scene = scene_with("bad");
    assert_eq!(scene.run().unwrap().warnings.len(), 1);
    assert_eq!(scene.memory.target(), ALL_IDS[1..]);
    let file = std::fs::read_dir(folder.path().join("bad")).unwrap().next().unwrap().unwrap();
    let reject: serde_json::Value = serde_json::from_slice(&std::fs::read(file.path()).unwrap()).unwrap();
    assert_eq!(reject, serde_json::json!({"place": "split 1, row 1", "reason": "it is odd", "values": ["1"]}));
}

#[test]
fn a_stop_before_the_commit_undoes_the_run() {
    for step in STAGING {
        let scene = Scene::new();
        scene.memory.inject(step, Fault::Stop(scene.context.control.clone()));
        assert_eq!(scene.fails_cleanly().kind, ErrorKind::Stopped, "{step:?}");
    }
}

#[test]
fn a_run_that_was_stopped_is_not_retried_and_does_not_blame_its_connection() {
    let scene = Scene::with([(Step::Write, transient())]);
    scene.memory.inject(Step::OpenWriter, Fault::Stop(scene.context.control.clone()));
    assert_eq!(scene.fails_cleanly().kind, ErrorKind::Stopped);
    assert_eq!(scene.memory.calls_of(Step::Open), 1);
}
