//! Runs of a spec that a caller sends, with no job; and any run by its own id.

use std::sync::Arc;

use super::audit::Event;
use super::binding::Authority;
use super::execution::{Launch, Work, run_span};
use super::queue::Demand;
use super::rights::Operation;
use super::runs::RunKey;
use super::shelf::UsersShelf;
use super::{Result, Service};
use crate::data::access::{Resource, ResourceKind};
use crate::data::caller::Caller;
use crate::data::error::Error;
use crate::data::fault::Code;
use crate::data::report::{Report, ReportedError};
use crate::data::secret::Secrets;
use crate::data::stamp::Stamp;
use crate::data::submission::{LogLine, Submission};
use crate::engine;
use crate::engine::TransferSpec;
use crate::runner::shelf;

pub const MAX_PAGE: usize = 1000;

impl Service {
    /// The run connects on its own thread, so a database that refuses it shows in its status.
    pub fn start_spec(self: &Arc<Self>, spec: &TransferSpec, caller: &Caller) -> Result<Submission> {
        let event = Event::new("submit", "run", "");
        let admitted = self.admit(spec, caller, &event);
        if let Err(fault) = &admitted
            && fault.code != Code::AccessDenied
        {
            self.record_refusal(None, None, caller, &event, fault)?;
        }
        let (mut spec, secrets) = admitted?;
        self.runs.expect_open()?;
        spec.history =
            shelf::history(&UsersShelf { repository: &self.repository, user: caller.user.as_deref() }, &spec)?;
        let place = self.queue.join(Demand {
            user: caller.user.clone(),
            memory_mib: self.queue.fit(&mut spec)?,
            links: Vec::new(),
        })?;
        let new = Submission::booting(None, &Stamp::now(caller.name()));
        let (slot, submission) =
            self.runs.claim_new(|| self.repository.create_submission(new, Some(&spec), Some(&secrets), None))?;
        slot.run.starter.get_or_init(|| caller.clone());
        slot.run.control.limit_memory(place.memory());
        let span = run_span(None, &slot);
        let context = self.site.context(caller, secrets, Arc::clone(&slot.run.control));
        let event = self.event_of("submit", &submission);
        self.launch(Launch { spec, context, work: Work::Table, place, slot, span }, submission, &event)
    }

    /// Takes the spec through the same checks as a job, and gives it back resolved and without its secrets.
    fn admit(&self, spec: &TransferSpec, caller: &Caller, event: &Event) -> Result<(TransferSpec, Secrets)> {
        let (job, checkpoint) = spec.to_job()?;
        let mut bound = self.bind(&job, Authority { caller, event, is_stored: false })?;
        bound.expect_no_errors()?;
        bound.job.accept_as_the_site_does(&self.site.accept);
        let spec = engine::resolve(&bound.job, bound.table(), &checkpoint, &self.site_for(&bound, caller))
            .map_err(|error| Error::new(error.kind, error.worded(&engine::spec_field)))?;
        Ok((spec, bound.secrets))
    }

    pub fn run(&self, id: i64, caller: &Caller) -> Result<Submission> {
        self.shown_to(caller, self.authorize_run(id, Operation::Status, caller)?.0)
    }

    /// `None` for a run that was loaded from a dump.
    pub fn spec_of_run(&self, id: i64, caller: &Caller) -> Result<Option<TransferSpec>> {
        let (submission, _) = self.authorize_run(id, Operation::Status, caller)?;
        // A job's spec shows its links, which need not be shared with it.
        let stored = self.repository.find_stored_run(id)?;
        if submission.job_id.is_some() {
            return Ok(None);
        }
        Ok(stored.spec)
    }

    pub fn log_of_run(&self, id: i64, caller: &Caller) -> Result<Vec<LogLine>> {
        let (submission, _) = self.authorize_run(id, Operation::Status, caller)?;
        match self.run_in_progress(&submission) {
            Some(run) => Ok(run.log.lines()),
            None => self.repository.find_log(id),
        }
    }

    /// Sharing a job does not share its data, so others get no rejected rows, and the error without their values.
    pub fn report_of_run(&self, id: i64, caller: &Caller) -> Result<Report> {
        let (submission, _) = self.authorize_run(id, Operation::Status, caller)?;
        let mut report = match self.run_in_progress(&submission) {
            Some(run) => run.control.recorder.report(),
            None => self.repository.find_report(id)?,
        };
        if !self.may_see_rows_of(&submission, &self.rights(caller)?)? {
            report.rejects.clear();
            report.tables.iter_mut().for_each(|table| table.error = None);
            let shown = |(error, message): (ReportedError, String)| ReportedError { message, hint: None, ..error };
            report.error = report.error.zip(submission.error).map(shown);
        }
        Ok(report)
    }

    pub fn stop_run(&self, id: i64, caller: &Caller) -> Result<Submission> {
        let (submission, event) = self.authorize_run(id, Operation::Stop, caller)?;
        if !submission.status.is_running() {
            return Err(Code::NotRunning.because(format_args!("run {id} is not running")));
        }
        self.stop(RunKey::of(&submission), caller, &event)?;
        self.shown_to(caller, self.repository.find_submission(id)?.unwrap_or(submission))
    }

    /// Up to `count` runs whose ids are below `before`, the newest first.
    pub fn runs_before(
        &self,
        mut before: i64,
        count: usize,
        job_id: Option<i64>,
        caller: &Caller,
    ) -> Result<Vec<Submission>> {
        let is_visible = self.visibility(job_id, caller)?;
        let mut page = Vec::new();
        while page.len() < count {
            let found = self.repository.find_submissions_before(before, MAX_PAGE, job_id)?;
            let Some(oldest) = found.last() else { break };
            before = oldest.id;
            page.extend(found.into_iter().filter(&is_visible).take(count - page.len()));
        }
        let rights = self.rights(caller)?;
        page.into_iter().map(|submission| self.shown(submission, &rights)).collect()
    }

    /// A run without a job belongs to its starter, and falls under the privileges on all jobs.
    fn authorize_run(&self, id: i64, operation: Operation, caller: &Caller) -> Result<(Submission, Event)> {
        let found = self.repository.find_submission(id)?;
        let submission = found.ok_or_else(|| Code::UnknownName.because(format_args!("there is no run {id}")))?;
        if let Some(job) = submission.job_id {
            let event = self.authorize(caller, operation, ResourceKind::Job, job)?;
            return Ok((submission, event));
        }
        let event = self.event_of(operation.name(), &submission);
        let all_jobs = Resource { kind: ResourceKind::Job, id: None };
        if !self.rights(caller)?.allow(operation.action(), all_jobs, submission.created.user.as_deref()) {
            return Err(self.lacks(caller, &event, operation.action(), format_args!("run {id}")));
        }
        Ok((submission, event))
    }
}
