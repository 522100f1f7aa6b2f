//! The life of a run, on a thread of its own: it waits its turn, plans, transfers, and records how it ended.

use std::sync::Arc;
use std::thread;

use serde_json::{Value, json};
use tracing::{Span, error, info, info_span, warn};

use super::audit::Event;
use super::disclosure::{for_everyone, wording_for};
use super::joint_runs::JointRun;
use super::queue::Place;
use super::run_store::SubmissionRecord;
use super::runs::{Slot, StopRequest};
use super::{Result, Service, changes, who};
use crate::data::access::ResourceKind;
use crate::data::control::lock;
use crate::data::error::{self, ErrorKind};
use crate::data::report::Report;
use crate::data::report::ReportedError;
use crate::data::stamp::rfc_3339;
use crate::data::submission::{Status, Submission};
use crate::engine::RunContext;
use crate::engine::{self, Plan, TransferSpec};
use crate::runner;

/// Requests are answered first when the cores are busy. Threads that a run starts inherit this.
const RUN_NICENESS: i32 = 10;

pub(super) struct Launch {
    pub spec: TransferSpec,
    pub context: RunContext,
    pub work: Work,
    pub place: Place,
    pub slot: Slot,
    pub span: Span,
}

pub(super) enum Work {
    /// The spec, which has yet to connect.
    Table,
    Planned(Box<Plan>),
    /// A job with `one_commit`. The spec only stands for its two ends.
    Tables(Box<JointRun>),
}

/// The tracing span of a run. Lines logged within the span also go to the run's own log.
pub(super) fn run_span(job: Option<i64>, slot: &Slot) -> Span {
    let span = info_span!("run", job, submission = tracing::field::Empty);
    slot.run.log.follow(&span);
    span
}

impl Service {
    pub(super) fn launch(
        self: &Arc<Self>,
        launch: Launch,
        mut submission: Submission,
        event: &Event,
    ) -> Result<Submission> {
        let starter = launch.slot.run.starter_of(&submission);
        launch.span.record("submission", submission.id);
        let TransferSpec { source, sink, .. } = &launch.spec;
        let [from, to] = [(source.login(), source.title()), (sink.login(), sink.title())].map(|(login, title)| {
            // Its spec names any one of a job's tables.
            login.filter(|_| matches!(launch.work, Work::Tables(_))).map_or(title, |login| login.url.clone())
        });
        let ends = format!("from {from} to {to}");
        let schedule =
            submission.tick.map(|tick| format!("the schedule at {} for ", rfc_3339(tick))).unwrap_or_default();
        launch.span.in_scope(|| info!("Started by {schedule}{}, {ends}", who(starter.name())));
        let rows = match &launch.work {
            Work::Tables(run) => changes::rows_read_by(&run.bound.job),
            _ => launch.spec.to_job().map(|(job, _)| changes::rows_read_by(&job)).unwrap_or_default(),
        };
        self.audit.done(&starter, event, format_args!("submission {}, {ends}, reading {rows}", submission.id));

        let service = Arc::clone(self);
        let running = submission.clone();
        let thread = thread::Builder::new().name(format!("run-{}", submission.id));
        if let Err(cause) = thread.spawn(move || launch.span.clone().in_scope(|| service.execute(launch, running))) {
            submission.finish(Status::FailureOnSubmit, Some(format!("the server cannot start a thread: {cause}")));
            self.repository.update_submission(&submission, None, &[])?;
        }
        Ok(submission)
    }

    fn execute(self: &Arc<Self>, launch: Launch, submission: Submission) {
        let Launch { spec, context, work, place, slot, .. } = launch;
        let _ = rustix::process::nice(RUN_NICENESS);
        let record = SubmissionRecord::new(self, submission, &slot);
        let turn = wait_for_turn(&place, &slot, &context);
        let execution = Execution { service: self, spec: &spec, context: &context, record: &record, slot: &slot };
        match work {
            Work::Table => execution.run_table(turn.and_then(|()| engine::plan(&spec, &context)), place),
            Work::Planned(plan) => execution.run_table(turn.map(|()| *plan), place),
            Work::Tables(run) => match turn {
                Ok(()) => execution.run_tables(&run, place),
                Err(error) => execution.run_table(Err(error), place),
            },
        }
        let ended = lock(&record.submission).clone();
        if !ended.finished
            && let Err(fault) = self.begin_recovery_of(&ended)
        {
            warn!("The run is not recovered yet. Recovery will be retried: {fault}");
        }
    }

    /// An audit event about the submission's job, or about the run itself if it has no job.
    pub(super) fn event_of(&self, operation: &'static str, submission: &Submission) -> Event {
        match submission.job_id {
            Some(id) => self.event_about(operation, ResourceKind::Job, id),
            None => Event::new(operation, "run", submission.id),
        }
    }
}

/// A run on its own thread.
pub(super) struct Execution<'a> {
    pub service: &'a Service,
    pub spec: &'a TransferSpec,
    pub context: &'a RunContext,
    pub record: &'a SubmissionRecord<'a>,
    pub slot: &'a Slot,
}

impl Execution<'_> {
    pub fn run_table(&self, plan: error::Result<Plan>, place: Place) {
        if plan.is_ok() {
            self.note_start();
        }
        // The result is in the submission once the runner has concluded it.
        let _ = runner::run(plan, self.spec, self.context, Some(self.record), |result| {
            let wording = wording_for(&lock(&self.record.submission));
            let warnings = result.as_ref().map(|summary| summary.worded_warnings(&wording));
            self.report(warnings, &json!(self.spec));
            drop(place);
        });
    }

    pub fn note_start(&self) {
        let running = Submission { status: Status::Running, ..lock(&self.record.submission).clone() };
        if let Err(fault) = self.record.store(&running, None) {
            error!("Cannot record that the run has started: {fault}");
        }
    }

    /// Notes what only the run itself knows: its report, its warnings, and why it failed.
    ///
    /// The texts in `names` are no values of rows.
    pub fn report(&self, result: std::result::Result<Vec<String>, &error::Error>, names: &Value) {
        let slot = self.slot;
        let submission = &mut lock(&self.record.submission);
        let control = &slot.run.control;
        let stop_request = slot.run.stop_request.get();
        submission.application = control.yarn_trace().and_then(|trace| trace.application);
        let recorded = control.recorder.report();
        let report = Report {
            goes_on: recorded.goes_on && matches!(stop_request, Some(StopRequest::Shutdown)),
            was_stopped: matches!(stop_request, Some(StopRequest::Caller(_))),
            error: result.as_ref().err().copied().map(ReportedError::from),
            ..recorded
        };
        if let Err(fault) = self.service.repository.put_report(submission.id, &report) {
            warn!("The run has no report: {fault}");
        }
        let error = match result {
            Ok(warnings) => {
                submission.warnings = warnings;
                for warning in &submission.warnings {
                    warn!("{warning}");
                }
                return;
            }
            Err(error) => error,
        };
        submission.error = Some(match (error.kind, stop_request) {
            (ErrorKind::Stopped, Some(StopRequest::Caller(caller))) => {
                submission.updated.user.clone_from(caller);
                submission.status = Status::Stopped;
                format!("{error} by {}", who(caller.as_deref()))
            }
            (ErrorKind::Stopped, Some(StopRequest::Shutdown)) => format!("{error} because the server was shut down"),
            _ => for_everyone(error, submission, names),
        });
    }
}

fn wait_for_turn(place: &Place, slot: &Slot, context: &RunContext) -> error::Result<()> {
    if place.is_admitted() {
        return Ok(());
    }
    info!("Waiting for other runs to end");
    place.wait(&context.control)?;
    if !place.is_admitted() {
        // The queue has closed.
        slot.run.stop(StopRequest::Shutdown);
    }
    context.control.check()
}
