//! The rules of a spec, for the front ends that do not yet go through `Job::validate`.

use tracing::info;

use super::{SPEC_VERSION, TransferSpec};
use crate::connectors::shared::login::DatabaseSpec;
use crate::connectors::shared::sql::config::LoadMode;
use crate::connectors::{SinkSpec, SourceSpec};
use crate::data::error::{Error, Result};
use crate::data::rejects::MAX_REJECTS;
use crate::data::yarn::{Executor, MAX_TASKS};
use crate::formats::values::Zone;
use crate::job::{IncrementMode, MAX_PARALLELISM};

/// Settles that for a spec which leaves it open. `objection` is a reason against YARN that the spec does not show.
pub fn choose_executor(spec: &mut TransferSpec, usual: Executor, objection: Option<&str>) -> Result<()> {
    match (spec.executor, obstacle(spec).or(objection)) {
        (Some(Executor::Yarn), Some(obstacle)) => return Err(not_for_yarn(obstacle)),
        (None, Some(obstacle)) if usual == Executor::Yarn => info!("This run is not for YARN: {obstacle}"),
        (None, None) if usual == Executor::Yarn => spec.executor = Some(usual),
        _ => {}
    }
    Ok(())
}

fn not_for_yarn(obstacle: &str) -> Error {
    Error::invalid(format!("this run cannot be on YARN: {obstacle}. Use the executor local"))
}

/// What can be checked without connecting.
pub fn check_spec(spec: &TransferSpec) -> Result<()> {
    if spec.version > SPEC_VERSION {
        return Err(Error::invalid("the spec's version is that of a newer Ladle. Upgrade to run it"));
    }
    let counts = [Some(spec.parallelism.splits), Some(spec.parallelism.connections), spec.parallelism.files];
    if counts
        .into_iter()
        .flatten()
        .any(|count| count.get() > if spec.is_on_yarn() { MAX_TASKS } else { MAX_PARALLELISM })
    {
        return Err(Error::invalid(format!(
            "a run has at most {MAX_PARALLELISM} splits, connections and files, or {MAX_TASKS} on YARN"
        )));
    }
    if spec.validate && matches!(&spec.sink, SinkSpec::Database(sink) if sink.mode == LoadMode::Call) {
        return Err(Error::invalid("the calls of a procedure cannot be validated, since it has no rows to count"));
    }
    check_safeguards(spec)?;
    if let SourceSpec::Files(files) = &spec.source {
        crate::formats::check_text_reading(&files.options.text)?;
    }
    Zone::named(&spec.time_zone).map(drop)
}

pub fn check_safeguards(spec: &TransferSpec) -> Result<()> {
    let import = if let (SourceSpec::Database(source), SinkSpec::Files(sink)) = (&spec.source, &spec.sink) {
        Some((source, sink))
    } else {
        None
    };
    let safeguards = &spec.safeguards;
    let has_plain_parts =
        import.is_some_and(|(_, sink)| sink.options.max_file_bytes.is_none()) && spec.parallelism.files.is_none();
    let merges_changes = import.is_some_and(|(source, sink)| {
        sink.merge.is_some() && source.increment.as_ref().is_some_and(|it| it.mode == IncrementMode::LastModified)
    });
    let has_staging_table = matches!(&spec.sink, SinkSpec::Database(sink) if sink.options.stage.is_some());
    let is_among_data = |url: &str| {
        [spec.source.title(), spec.sink.title()].iter().any(|data| format!("{url}/").starts_with(&format!("{data}/")))
    };
    if let Some(obstacle) = obstacle(spec).filter(|_| spec.is_on_yarn()) {
        return Err(not_for_yarn(obstacle));
    }
    let fault = match &safeguards.rejects {
        _ if safeguards.writers.get() > MAX_PARALLELISM => format!("a run has at most {MAX_PARALLELISM} writers"),
        _ if safeguards.two_phase_commit && (!spec.sink.capabilities().has_two_phase_commit || spec.validate || safeguards.rejects.is_some() || has_staging_table || spec.is_on_yarn()) => {
            "two-phase commit is for plain inserts from this machine: not with updates, calls, a staging table, validation, \
             rejects or YARN"
                .to_owned()
        }
        Some(rejects) if rejects.limit > MAX_REJECTS => format!("at most {MAX_REJECTS} rows can be set aside"),
        _ if safeguards.clone().folders_mut().any(|url| is_among_data(url)) => {
            "bad rows and manifests cannot be kept inside the target or the source. Name another folder".to_owned()
        }
        rejects if safeguards.resume && (!has_plain_parts || rejects.is_some() || spec.validate) => {
            "only an import with one file for each split, and without rejects or validation, can be resumed".to_owned()
        }
        _ if safeguards.overlap_seconds > 0 && !merges_changes => {
            "an overlap would repeat rows, unless they are merged: use lastmodified with a merge key".to_owned()
        }
        _ => return Ok(()),
    };
    Err(Error::invalid(fault))
}

/// Why a spec cannot run on YARN.
fn obstacle(spec: &TransferSpec) -> Option<&'static str> {
    let is_a_file = |database: &DatabaseSpec| database.is_a_local_file();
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
