//! The one path of every job: spec, plan, splits, batches, receipts, one commit.

mod mapping;
mod preview;
mod resolve;
mod retry;
mod run;
mod scan;
mod stopwatch;
mod throttle;
mod verify;
mod workers;
mod yarn;

use std::sync::Arc;

use jiff::tz::TimeZone;
use tracing::info;

pub use crate::bridge::Java;
pub use crate::connectors::RunContext;
use crate::connectors::shared::manifest::Manifest;
use crate::connectors::shared::sql::config::LoadMode;
pub use crate::connectors::shared::wait::with_deadline;
use crate::connectors::spec::SPEC_VERSION;
pub use crate::connectors::spec::TransferSpec;
use crate::connectors::{self, Environment, Sink, SinkSpec, Source, SourceSpec, UnfinishedLoad};
pub use crate::connectors::{
    Answer, Console, Descendant, Heading, ListedTable, Recovered, check_hive_login, check_login, check_url, console,
    create_hive_table, hive_server, hosts_of, imitate,
};
use crate::data::control::Totals;
use crate::data::error::{Error, Result};
use crate::data::journal::{JOURNAL_VERSION, JournalEntry};
use crate::data::losses::Losses;
use crate::data::rejects::{MAX_REJECTS, Rejects};
use crate::data::schema::Column;
use crate::data::yarn::{Executor, MAX_TASKS};
use crate::formats::values::{Conventions, Zone};
use crate::job::{IncrementMode, MAX_PARALLELISM};
use mapping::Mapping;
pub use preview::{PlannedColumn, Preview, preview};
pub use scan::{Scan, scan};
pub use verify::{verify_by_manifests, verify_by_source};
pub use yarn::run_task;

/// Where a run writes down how far it has come, so that [`recover`] can settle it after a crash.
pub trait Journal: Sync {
    /// Replaces the last entry, and returns once the new one is durable.
    fn record(&self, entry: &JournalEntry) -> Result<()>;
}

pub struct Summary {
    pub totals: Totals,
    pub warnings: Vec<String>,
    /// Where the next incremental read starts, if that has moved.
    pub mark: Option<String>,
    /// Of a load into a table, which has no place for it.
    pub manifest: Option<Manifest>,
    /// Whether it has left something that recovery must remove.
    pub needs_recovery: bool,
}

/// A run whose source and target are known to exist and to fit each other.
pub struct Plan {
    environment: Environment,
    source: Box<dyn Source>,
    sink: Box<dyn Sink>,
    mapping: Mapping,
}

/// This machine's time zone, as a spec holds it.
pub fn system_time_zone() -> String {
    let variable = || std::env::var("TZ").ok().filter(|rule| !rule.is_empty());
    let name = TimeZone::try_system().ok().and_then(|zone| zone.iana_name().map(str::to_owned));
    name.or_else(variable).unwrap_or_else(|| "UTC".to_owned())
}

pub fn plan(spec: &TransferSpec, context: &RunContext) -> Result<Plan> {
    workers::guarded(&context.control, || Plan::of(environment(spec, context)?))
}

/// Settles that for a spec which leaves it open. `objection` is a reason against YARN that the spec does not show.
pub fn choose_executor(spec: &mut TransferSpec, usual: Executor, objection: Option<&str>) -> Result<()> {
    match (spec.executor, yarn::obstacle(spec).or(objection)) {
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

/// The columns that a run would write to files. The target is not looked at.
pub fn columns(spec: &TransferSpec, context: &RunContext) -> Result<Vec<Column>> {
    workers::guarded(&context.control, || {
        // No row is read, so nothing can be lost.
        let environment = environment_with(Losses::scanning(), spec, context)?;
        let columns = connectors::source(&environment)?.describe(None)?;
        Ok(Mapping::new(columns, None, &environment)?.target_columns().to_vec())
    })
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
    if let Some(obstacle) = yarn::obstacle(spec).filter(|_| spec.is_on_yarn()) {
        return Err(not_for_yarn(obstacle));
    }
    let fault = match &safeguards.rejects {
        _ if safeguards.writers.get() > MAX_PARALLELISM => format!("a run has at most {MAX_PARALLELISM} writers"),
        _ if safeguards.two_phase_commit && (!spec.is_a_plain_insert() || has_staging_table || spec.is_on_yarn()) => {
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

fn environment(spec: &TransferSpec, context: &RunContext) -> Result<Environment> {
    environment_with(Losses::accepting(&spec.accepted()), spec, context)
}

fn environment_with(losses: Arc<Losses>, spec: &TransferSpec, context: &RunContext) -> Result<Environment> {
    check_spec(spec)?;
    let rejects = Rejects::up_to(spec.safeguards.rejects.as_ref().map(|rejects| rejects.limit)).into();
    let conventions = Conventions { rejects, ..Conventions::new(&spec.time_zone, losses)? };
    Ok(Environment {
        spec: Arc::new(spec.clone()),
        context: context.clone(),
        conventions,
        findings: Arc::default(),
        share: None,
    })
}

impl Plan {
    fn of(environment: Environment) -> Result<Self> {
        let mut source = connectors::source(&environment)?;
        let mut sink = connectors::sink(&environment)?;
        let columns = source.describe(sink.target())?;
        let mapping = Mapping::new(columns, sink.target(), &environment)?;
        sink.check(mapping.target_columns())?;
        // Only now, since a URL that no connector understands may hold a password anywhere.
        info!("Writing to {}", environment.spec.sink.title().escape_debug());
        Ok(Self { environment, source, sink, mapping })
    }

    pub fn source_columns(&self) -> &[Column] {
        self.mapping.source_columns()
    }

    pub fn target_columns(&self) -> &[Column] {
        self.mapping.target_columns()
    }

    /// After a fault that may pass and has left nothing behind, it plans and runs again.
    pub fn run(self, journal: Option<&dyn Journal>) -> Result<Summary> {
        let Environment { spec, context, .. } = self.environment.clone();
        let mut first = Some(self);
        retry::patiently(&spec, &context.control, "Starting", |is_again| {
            if is_again {
                context.control.start_over();
            }
            run::attempt(first.take().map_or_else(|| plan(&spec, &context), Ok)?, journal)
        })
    }
}

/// Settles a run that ended without a word, from its last entry: it has all of its effect, or none.
pub fn recover(
    spec: &TransferSpec,
    context: &RunContext,
    entry: &JournalEntry,
    journal: &dyn Journal,
) -> Result<Recovered> {
    if entry.version > JOURNAL_VERSION {
        return Err(Error::invalid("the run's journal was written by a newer Ladle. Upgrade to settle it"));
    }
    let settle = |phase| journal.record(&JournalEntry { phase, ..entry.clone() });
    let remains =
        UnfinishedLoad { phase: entry.phase, totals: entry.totals, footprint: &entry.footprint, settle: &settle };
    workers::guarded(&context.control, || {
        entry.yarn.as_ref().map(|trace| yarn::end_job(trace, &spec.hadoop, context)).transpose()?;
        connectors::recover(spec, context, &remains)
    })
}
