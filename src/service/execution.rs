//! The life of a run, on a thread of its own: it waits its turn, plans, transfers, and records how it ended.

use std::sync::Arc;
use std::thread;

use tracing::{Span, error, info, info_span, warn};

use super::audit::Event;
use super::connectors::driver;
use super::queue::Place;
use super::runs::{Slot, StopRequest};
use super::{Result, Service, who};
use crate::data::error::{self, ErrorKind};
use crate::data::report::Report;
use crate::data::stamp::rfc_3339;
use crate::data::submission::{LogLine, Status, Submission};
use crate::engine::RunContext;
use crate::engine::{self, Plan, Summary, TransferSpec};

/// Requests are answered first when the cores are busy. Threads that a run starts inherit this.
const RUN_NICENESS: i32 = 10;

pub(super) struct Launch {
    pub spec: TransferSpec,
    pub context: RunContext,
    /// `None` where the run has yet to connect.
    pub plan: Option<Plan>,
    pub place: Place,
    pub slot: Slot,
    pub span: Span,
}

/// What is logged within it goes to the run's own log too.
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
        let ends = format!("from {} to {}", launch.spec.source.title(), launch.spec.sink.title());
        let schedule = submission.tick.map(|tick| format!("the tick of {} for ", rfc_3339(tick))).unwrap_or_default();
        launch.span.in_scope(|| info!("Started by {schedule}{}, {ends}", who(starter.name())));
        self.audit.done(&starter, event, format_args!("submission {}, {ends}", submission.id));

        let service = Arc::clone(self);
        let running = submission.clone();
        let thread = thread::Builder::new().name(format!("run-{}", submission.id));
        if let Err(cause) = thread.spawn(move || launch.span.clone().in_scope(|| service.execute(launch, running))) {
            submission.finish(Status::FailureOnSubmit, Some(format!("the server cannot start a thread: {cause}")));
            self.repository.update_submission(&submission, None, &[])?;
        }
        Ok(submission)
    }

    fn execute(&self, Launch { spec, context, plan, place, slot, .. }: Launch, mut submission: Submission) {
        let _ = rustix::process::nice(RUN_NICENESS);
        let transfer = || -> error::Result<Summary> {
            if !place.is_admitted() {
                info!("Waiting for other runs to end");
                place.wait(&context.control)?;
                if !place.is_admitted() {
                    slot.run.stop(StopRequest::Shutdown);
                    context.control.check()?;
                }
            }
            let plan = plan.map_or_else(|| engine::plan(&spec, &context), Ok)?;
            self.record(&Submission { status: Status::Running, ..submission.clone() }, &slot);
            plan.run(Some(&self.repository.journal(submission.id)))
        };
        let outcome = transfer();
        submission.application = context.control.yarn_trace().and_then(|trace| trace.application);
        let was_stopped = matches!(slot.run.stop_request.get(), Some(StopRequest::Caller(_)));
        let report = Report { was_stopped, ..context.control.recorder.report() };
        self.repository
            .put_report(submission.id, &report)
            .unwrap_or_else(|fault| warn!("The run has no report: {fault}"));
        match outcome {
            Ok(Summary { totals, warnings, mark, needs_recovery, .. }) => {
                warnings.iter().for_each(|warning| warn!("{warning}"));
                submission = Submission { totals: Some(totals), warnings, mark, ..submission };
                submission.finish(Status::Succeeded, None);
                self.settle_remains(&mut submission, needs_recovery, &slot);
            }
            Err(error) => {
                let reason = match slot.run.stop_request.get().filter(|_| error.kind == ErrorKind::Stopped) {
                    Some(StopRequest::Caller(caller)) => {
                        submission.updated.user.clone_from(caller);
                        format!("{error} by {}", who(caller.as_deref()))
                    }
                    Some(StopRequest::Shutdown) => format!("{error} because the server was shut down"),
                    None if submission.job_id.is_some() => driver::with_advice_for_a_job(error.clone()).to_string(),
                    None if error.kind == ErrorKind::Loss => {
                        format!("{error}. In a spec, add that to the list `accept`")
                    }
                    None => error.to_string(),
                };
                submission.finish(Status::Failed, Some(reason));
                self.settle_remains(&mut submission, error.needs_recovery, &slot);
            }
        }
        drop(place);
        self.conclude(&submission, slot);
    }

    pub(super) fn conclude(&self, submission: &Submission, slot: Slot) {
        self.log_outcome(submission, &slot);
        slot.release_after(|slot| self.record(submission, slot));
    }

    /// If this fails the submission stays unfinished, and recovery settles it from its journal.
    pub(super) fn record(&self, submission: &Submission, slot: &Slot) {
        if let Err(fault) = self.store(submission, &slot.run.log.lines()) {
            error!("Cannot record the status {}: {fault}", submission.status.name());
        }
    }

    /// The job's mark moves in the same transaction, so a run that has committed is never read again.
    pub(super) fn store(&self, submission: &Submission, log: &[LogLine]) -> Result<()> {
        self.repository.update_submission(submission, self.moved_mark(submission)?, log)
    }

    pub(super) fn log_outcome(&self, submission: &Submission, slot: &Slot) {
        if submission.finished {
            self.counts.add(submission);
        }
        let status = submission.status.name();
        let totals = submission.totals.unwrap_or_default();
        let starter = slot.run.starter_of(submission);
        let event = event_of("finish", submission);
        let detail = format!("submission {}, {status}", submission.id);
        match &submission.error {
            Some(reason) => {
                error!("{status}: {reason}");
                self.audit.failed(&starter, &event, detail);
            }
            None => {
                info!("{status}: {} rows, {} bytes", totals.rows, totals.bytes);
                self.audit.done(&starter, &event, format_args!("{detail}, {} rows", totals.rows));
            }
        }
    }
}

/// About the submission's job, or about the run itself where it has none.
pub(super) fn event_of(operation: &'static str, submission: &Submission) -> Event {
    match submission.job_id {
        Some(id) => Event::new(operation, "job", id),
        None => Event::new(operation, "run", submission.id),
    }
}
