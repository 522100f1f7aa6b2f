//! Connects to both ends of a run, passes on what each needs from the other, and matches their columns.

use std::sync::Arc;

use tracing::info;

use super::mapping::Mapping;
use super::workers::guarded;
use super::{Journal, Summary, TransferSpec, checkpoints, decimals, retry, run};
use crate::connectors::{Environment, RunContext, RunOptions, Sink, Source};
use crate::data::error::Result;
use crate::data::losses::Losses;
use crate::data::rejects::Rejects;
use crate::data::schema::Column;
use crate::formats::values::CodecContext;

/// A run whose source and target are known to exist and to fit each other. Nothing has changed yet.
pub struct Plan {
    pub(super) spec: TransferSpec,
    /// The spec before its watermark was moved to the target's, from which a retry plans again.
    asked: TransferSpec,
    pub(super) environment: Environment,
    pub(super) source: Box<dyn Source>,
    pub(super) sink: Box<dyn Sink>,
    pub(super) mapping: Mapping,
}

/// `spec` must have passed `Job::validate`, as every spec from `resolve` has.
pub fn plan(spec: &TransferSpec, context: &RunContext) -> Result<Plan> {
    guarded(&context.control, || Plan::connect(spec, Losses::accepting(&spec.accepted()), context))
}

/// The columns that a run would write to files. The target is not looked at.
pub fn columns(spec: &TransferSpec, context: &RunContext) -> Result<Vec<Column>> {
    guarded(&context.control, || {
        // No row is read, so nothing can be lost.
        let environment = environment(spec.options(), Losses::scanning(), context)?;
        let mut source = spec.source.connect(&spec.sink.wanted(), None, &environment)?;
        let columns = source.describe(None, None)?.columns;
        Ok(Mapping::new(columns, None, spec, &environment)?.target_columns().to_vec())
    })
}

pub(super) fn environment(options: RunOptions, losses: Arc<Losses>, context: &RunContext) -> Result<Environment> {
    context.control.set_lock_wait_seconds(options.safeguards.wait_for_lock_seconds);
    let rejects = Rejects::up_to(options.safeguards.rejects.as_ref().map(|rejects| rejects.limit));
    let codec_context = CodecContext { rejects: Arc::new(rejects), ..CodecContext::new(&options.time_zone, losses)? };
    Ok(Environment { options: Arc::new(options), context: context.clone(), codec_context })
}

impl Plan {
    pub(super) fn connect(asked: &TransferSpec, losses: Arc<Losses>, context: &RunContext) -> Result<Self> {
        let mut spec = asked.clone();
        let start = checkpoints::start_of(&mut spec, context)?;
        let spec = &spec;
        let environment = environment(RunOptions { start, ..spec.options() }, losses, context)?;
        let source = match &context.shared_snapshot {
            Some((snapshot, table)) => Arc::clone(snapshot).source(*table, &environment),
            None => spec.source.connect(&spec.sink.wanted(), None, &environment)?,
        };
        let sink = spec.sink.connect(&spec.source.profile(), &environment)?;
        let plan = Self { asked: asked.clone(), ..Self::join(spec, source, sink, environment)? };

        // `Job::validate` knows only the folders that the job names. A table's folder shows once it is connected.
        let data_folders = [plan.source.data_folder(), plan.sink.data_folder()];
        spec.safeguards.check_folders_are_outside(data_folders.iter().flatten().map(String::as_str))?;
        // Only now, since a URL that no connector understands may hold a password anywhere.
        info!("Writing to {}", spec.sink.title().escape_debug());
        Ok(plan)
    }

    fn join(
        spec: &TransferSpec,
        mut source: Box<dyn Source>,
        mut sink: Box<dyn Sink>,
        environment: Environment,
    ) -> Result<Self> {
        let description = source.describe(sink.target(), sink.resumed_plan())?;
        let mut mapping = Mapping::new(description.columns.clone(), sink.target(), spec, &environment)?;
        let numbers = mapping.unsized_numbers();
        if !numbers.is_empty()
            && spec.source.profile().is_a_database()
            && let Some(kept) = sink.sized_types()?
        {
            let survey = |columns: &[Column]| decimals::survey_for_run(spec, columns, &environment);
            for (position, kind) in decimals::choose(mapping.target_columns(), &numbers, &kept, survey)? {
                mapping.retype(position, kind, &environment.codec_context);
            }
        }
        sink.check(mapping.target_columns(), &description)?;
        Ok(Self { spec: spec.clone(), asked: spec.clone(), environment, source, sink, mapping })
    }

    pub fn source_columns(&self) -> &[Column] {
        self.mapping.source_columns()
    }

    pub fn target_columns(&self) -> &[Column] {
        self.mapping.target_columns()
    }

    /// Moves the rows and commits them. After a transient error that has left nothing behind, it plans and runs again.
    ///
    /// Unless an error's `needs_recovery` is set, the target is as it was.
    pub fn run(self, journal: Option<&dyn Journal>) -> Result<Summary> {
        let spec = self.asked.clone();
        let context = self.environment.context.clone();
        let mut first_plan = Some(self);
        retry::with_retries(spec.safeguards.retries, &context.control, "Starting", || {
            if let Some(plan) = first_plan.take() {
                return run::attempt(plan, journal);
            }
            context.control.start_over();
            run::attempt(plan(&spec, &context)?, journal)
        })
    }
}
