//! Runs of a spec that a caller sends, with no job; and any run by its own id.

use std::sync::Arc;

use super::audit::Event;
use super::connectors::{HDFS, JDBC, cells, hive};
use super::execution::{Launch, event_of, run_span};
use super::queue::Demand;
use super::rights::Operation;
use super::runs::RunKey;
use super::{Result, Service};
use crate::connectors::cells::config::{CellSinkSpec, Store};
use crate::connectors::shared::login::DatabaseSpec;
use crate::connectors::{SinkSpec, SourceSpec};
use crate::data::access::{Action, Resource, ResourceKind};
use crate::data::caller::Caller;
use crate::data::error::quoted;
use crate::data::fault::Code;
use crate::data::report::Report;
use crate::data::secret::Secrets;
use crate::data::stamp::Stamp;
use crate::data::submission::{LogLine, Submission};
use crate::engine::TransferSpec;
use crate::{engine, storage};

pub const MAX_PAGE: usize = 1000;

impl Service {
    /// The run connects on its own thread, so a database that refuses it shows in its status.
    pub fn start_spec(self: &Arc<Self>, mut spec: TransferSpec, caller: &Caller) -> Result<Submission> {
        let event = Event::new("submit", "run", "");
        let secrets = self.confine(&mut spec, caller, &event).inspect_err(|fault| {
            if fault.code != Code::AccessDenied {
                self.audit.refused(caller, &event, fault);
            }
        })?;
        self.runs.expect_open()?;
        let place = self.queue.join(Demand {
            user: caller.user.clone(),
            memory_mib: self.queue.fit(&mut spec)?,
            links: Vec::new(),
        })?;
        let new = Submission::booting(None, &Stamp::now(caller.name()));
        let (slot, submission) =
            self.runs.claim_new(|| self.repository.create_submission(new, Some(&spec), Some(&secrets), None))?;
        slot.run.starter.get_or_init(|| caller.clone());
        let span = run_span(None, &slot);
        let context = self.site.context(caller, secrets, Arc::clone(&slot.run.control));
        let event = event_of("submit", &submission);
        self.launch(Launch { spec, context, plan: None, place, slot, span }, submission, &event)
    }

    /// Leaves the spec no more than a link and a job of the caller's could have, and takes its secrets out.
    fn confine(&self, spec: &mut TransferSpec, caller: &Caller, event: &Event) -> Result<Secrets> {
        let mut hadoop = self.site.hadoop(caller);
        let mut secrets = Secrets::default();
        let asked = &spec.hadoop;
        if asked.conf_dir.is_some()
            || !(asked.conf_files.is_empty() && asked.secret_overrides.is_empty())
            || !["", &hadoop.user].contains(&asked.user.as_str())
        {
            return Err(
                Code::BadArgument.because("the server chooses Hadoop's files and user. Give only hadoop.overrides")
            );
        }
        if let Some(key) = self.site.apply_overrides(&asked.overrides, &mut hadoop, &mut secrets).first() {
            return Err(
                Code::BadArgument.because(format_args!("a caller may not set Hadoop's {}. Leave it out", quoted(key)))
            );
        }
        let rights = self.rights(caller)?;
        let source = match &mut spec.source {
            #[cfg(test)]
            SourceSpec::Memory(_) => unreachable!("Sqoop has no such connector"),
            SourceSpec::Database(source) => (JDBC, Some((&mut source.database, "source"))),
            SourceSpec::Files(_) => (HDFS, None),
            SourceSpec::Hive(_) => (&hive::CATALOGUE, None),
        };
        let (connector, role) = match &spec.sink {
            #[cfg(test)]
            SinkSpec::Memory(_) => unreachable!("Sqoop has no such connector"),
            SinkSpec::Database(_) => (JDBC, "target"),
            SinkSpec::Files(_) => (HDFS, ""),
            SinkSpec::Cells(CellSinkSpec { store: Store::Hbase { .. }, .. }) => (&cells::HBASE, ""),
            SinkSpec::Cells(_) => (&cells::ACCUMULO, "accumulo"),
            SinkSpec::Hive(_) => (&hive::CATALOGUE, "hive"),
        };
        for (connector, database) in [source, (connector, spec.sink.login_mut().zip(Some(role)))] {
            if !rights.allow(Action::Read, Resource::one(ResourceKind::Connector, connector.id), None) {
                return Err(self.lacks(caller, event, Action::Read, connector.name));
            }
            if let Some((database, role)) = database {
                if !database.secret_properties.is_empty() {
                    return Err(
                        Code::BadArgument.because("give a password among the properties, and no secret_properties")
                    );
                }
                let read = if connector.id == JDBC.id { DatabaseSpec::new } else { DatabaseSpec::parsed };
                *database = read(&database.url, database.properties.clone(), role, &mut secrets);
                if connector.id == JDBC.id {
                    engine::check_url(database)?;
                } else {
                    engine::hosts_of(database)?;
                }
                if database.names_kerberos_identity() {
                    self.expect_lender(caller, event)?;
                }
            }
        }
        for url in spec.urls() {
            *url = storage::resolve(url, &hadoop, &self.site.local_access(caller))?;
        }
        spec.hadoop = hadoop;
        if spec.time_zone.is_empty() {
            spec.time_zone.clone_from(&self.site.time_zone);
        }
        spec.accept_as_the_site_does(&self.site.accept);
        self.site.choose_executor(spec, caller, [false; 2])?;
        Ok(engine::check_spec(spec).map(|()| secrets)?)
    }

    pub fn run(&self, id: i64, caller: &Caller) -> Result<Submission> {
        Ok(self.with_progress(self.authorize_run(id, Operation::Status, caller)?.0))
    }

    /// `None` for a run that was loaded from a dump.
    pub fn spec_of_run(&self, id: i64, caller: &Caller) -> Result<Option<TransferSpec>> {
        let (submission, _) = self.authorize_run(id, Operation::Status, caller)?;
        // A job's spec shows its links, which need not be shared with it.
        Ok(self.repository.find_stored_run(id)?.spec.filter(|_| submission.job_id.is_none()))
    }

    pub fn log_of_run(&self, id: i64, caller: &Caller) -> Result<Vec<LogLine>> {
        let (submission, _) = self.authorize_run(id, Operation::Status, caller)?;
        match self.runs.find(RunKey::of(&submission)).filter(|_| submission.status.is_running()) {
            Some(run) => Ok(run.log.lines()),
            None => self.repository.find_log(id),
        }
    }

    /// Only its starter and administrators see the values of rejected rows: sharing a job does not share its data.
    pub fn report_of_run(&self, id: i64, caller: &Caller) -> Result<Report> {
        let (submission, _) = self.authorize_run(id, Operation::Status, caller)?;
        let mut report = match self.runs.find(RunKey::of(&submission)).filter(|_| submission.status.is_running()) {
            Some(run) => run.control.recorder.report(),
            None => self.repository.find_report(id)?,
        };
        if submission.created.user != caller.user && !self.is_administrator(caller)? {
            report.rejects.clear();
        }
        Ok(report)
    }

    pub fn stop_run(&self, id: i64, caller: &Caller) -> Result<Submission> {
        let (submission, event) = self.authorize_run(id, Operation::Stop, caller)?;
        if !submission.status.is_running() {
            return Err(Code::NotRunning.because(format_args!("run {id} is not running")));
        }
        self.stop(RunKey::of(&submission), caller, &event)?;
        Ok(self.with_progress(self.repository.find_submission(id)?.unwrap_or(submission)))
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
        Ok(page.into_iter().map(|submission| self.with_progress(submission)).collect())
    }

    /// A run without a job belongs to its starter, and falls under the privileges on all jobs.
    fn authorize_run(&self, id: i64, operation: Operation, caller: &Caller) -> Result<(Submission, Event)> {
        let found = self.repository.find_submission(id)?;
        let submission = found.ok_or_else(|| Code::UnknownName.because(format_args!("there is no run {id}")))?;
        if let Some(job) = submission.job_id {
            return self.authorize(caller, operation, ResourceKind::Job, job).map(|event| (submission, event));
        }
        let event = event_of(operation.name(), &submission);
        let all_jobs = Resource { kind: ResourceKind::Job, id: None };
        if !self.rights(caller)?.allow(operation.action(), all_jobs, submission.created.user.as_deref()) {
            return Err(self.lacks(caller, &event, operation.action(), format_args!("run {id}")));
        }
        Ok((submission, event))
    }
}
