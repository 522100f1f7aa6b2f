//! Sqoop 1's flags, on a command line and in a saved job.

use std::collections::BTreeMap;

use super::jobs::valid_jobs;
use super::*;
use crate::data::error::Error;
use crate::job::Side;
use crate::sqoop::v1::command_line::{flags_of, write};
use crate::sqoop::v1::metastore::{as_job, with_flags_of};
use crate::sqoop::v1::pasted;
use crate::sqoop::v1::saved_job::SavedJob;

const JOBS: usize = 100;

/// The fields in which two specs differ, apart from those that change no row.
fn changes(spec: &TransferSpec, back: &TransferSpec) -> BTreeSet<String> {
    let [mut spec, mut back] = [json!(spec), json!(back)];
    for tree in [&mut spec, &mut back] {
        tree["accept"] = json!(typed::<Option<BTreeSet<String>>>(tree["accept"].take()).unwrap());
    }
    let mut changes = differences(&spec, &back);
    for harmless in ["sink.naming", "sink.record.table", "source.increment.refuses_text"] {
        changes.remove(harmless);
    }
    // Flags spell these defaults out.
    if spec["sink"]["inline_lob_limit"].is_null() {
        changes.remove("sink.inline_lob_limit");
    }
    if spec["sink"]["new_table"]["stanza"].is_null() && back["sink"]["new_table"]["stanza"] == "STORED AS PARQUET" {
        changes.remove("sink.new_table.stanza");
    }
    changes
}

/// Whether it names a flag, or a field that `job` has or could have.
fn names_a_field(error: &Error, job: &Job) -> bool {
    let message = error.message();
    let Some(field) = message.strip_prefix("its flags cannot say this ") else {
        return ["--", "source", "target", "time_zone"].iter().any(|name| message.contains(name));
    };
    let name = field.split('.').next().unwrap();
    let is_always_there = ["from", "to", "mode", "incremental", "checkpoint"].contains(&name);
    is_always_there || json!(job).get(name).or(json!(job.tables[0]).get(name)).is_some()
}

/// Counts the jobs that flags can say, by the kinds of their ends.
#[derive(Default)]
struct Survivors(BTreeMap<[&'static str; 2], usize>);

impl Survivors {
    fn add(&mut self, spec: &TransferSpec) {
        *self.0.entry([spec.source.kind(), spec.sink.kind()]).or_default() += 1;
    }

    #[track_caller]
    fn expect_percent(&self, percent: usize) {
        assert_eq!(self.0.len(), 5, "Sqoop 1 has three kinds of import and two of export: {:?}", self.0);
        assert!(self.0.values().sum::<usize>() * 100 >= JOBS * percent, "too many are refused: {:?}", self.0);
    }
}

/// `None` for a line of Sqoop's flags.
fn spec_in(line: &str) -> Option<TransferSpec> {
    let text = line.strip_prefix("ladle run - <<'SPEC'\n")?.strip_suffix("\nSPEC").unwrap();
    Some(typed(serde_json::from_str(text).unwrap()).unwrap())
}

#[test]
fn a_jobs_command_line_does_what_the_job_does() {
    let mut faults = Vec::new();
    let mut survivors = Survivors::default();
    for content in valid_jobs(4, JOBS) {
        let job = &content.job;
        let spec = resolve(&content).unwrap();
        let line = write(&spec, job);
        let has_password = Side::BOTH.map(|side| job.endpoint(side).password.is_some());
        if let Some(mut back) = spec_in(&line) {
            let logins = [back.source.login_mut(), back.sink.login_mut()];
            let asks =
                logins.map(|login| login.is_some_and(|login| login.secret_properties.remove("password").is_some()));
            assert_eq!(asks, has_password, "{line}");
            assert_eq!(back, spec);
            let error = flags_of(&spec, job).unwrap_err();
            if !names_a_field(&error, job) {
                faults.push(format!("{error}: {}", json!(job)));
            }
            continue;
        }
        survivors.add(&spec);
        match pasted::read(&line) {
            Ok(pasted) => {
                assert_eq!(usize::from(pasted.has_password_elsewhere), has_password.iter().filter(|has| **has).count());
                let changes = changes(&spec, &pasted.spec);
                if !changes.is_empty() {
                    faults.push(format!("{changes:?} of {line}"));
                }
            }
            Err(error) => faults.push(format!("{error}: {line}")),
        }
    }
    expect_none(&faults);
    survivors.expect_percent(30);
}

#[test]
fn a_saved_job_does_what_its_job_does() {
    let mut faults = Vec::new();
    let mut survivors = Survivors::default();
    for content in valid_jobs(5, JOBS) {
        // An update brings no checkpoint: the saved job keeps its own.
        let content = JobContent { checkpoint: Checkpoint::default(), ..content };
        let job = &content.job;
        let saved = match with_flags_of(&SavedJob::default(), job) {
            Ok(saved) => saved,
            Err(error) if names_a_field(&error, job) => continue,
            Err(error) => {
                faults.push(format!("{error}: {}", json!(job)));
                continue;
            }
        };
        let Some(back) = as_job(&typed(json!(saved)).unwrap()) else {
            faults.push(format!("it cannot be read back: {}", json!(saved)));
            continue;
        };
        assert_eq!(back.obstacle, None);
        for side in Side::BOTH {
            assert_eq!(back.job.endpoint(side).password, job.endpoint(side).password);
        }
        let spec = resolve(&content).unwrap();
        survivors.add(&spec);
        let changes = changes(&spec, &resolve(&back).unwrap());
        if !changes.is_empty() {
            faults.push(format!("{changes:?} of {} as {}", json!(job), json!(saved)));
        }
    }
    expect_none(&faults);
    survivors.expect_percent(25);
}

#[test]
fn no_flags_let_an_incremental_run_replace_a_folder() {
    let JobContent { job, checkpoint, .. } = incremental_replacement();
    let line = write(&TransferSpec::of(&job, &job.tables[0], &checkpoint).unwrap(), &job);
    expect_refused_replacement(&content_of(spec_in(&line).unwrap().to_job().unwrap()));

    // The flags exclude each other, so they never become a job.
    let line = "sqoop import --connect jdbc:mysql://db/a --table t --incremental append --check-column id";
    let typed_in = pasted::read(&format!("{line} --delete-target-dir")).err().unwrap();
    for error in [typed_in, with_flags_of(&SavedJob::default(), &job).unwrap_err()] {
        assert!(["--incremental", "--delete-target-dir"].iter().all(|flag| error.message().contains(flag)), "{error}");
    }

    let (appending, _) = pasted::read(line).unwrap().spec.to_job().unwrap();
    let mut saved = with_flags_of(&SavedJob::default(), &appending).unwrap();
    saved.properties.remove("hdfs.append.dir");
    assert!(as_job(&saved).is_some());
    saved.properties.insert("hdfs.delete-target.dir".to_owned(), "true".to_owned());
    assert_eq!(as_job(&saved), None);
}
