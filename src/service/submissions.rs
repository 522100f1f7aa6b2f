//! Starting, watching and stopping the runs of jobs.

use std::sync::Arc;
use std::time::Duration;

use super::audit::Event;
use super::connectors::driver;
use super::execution::{Launch, run_span};
use super::jobs::Translation;
use super::queue::{Demand, LinkUse};
use super::rights::Operation;
use super::runs::{RunKey, StopRequest};
use super::scheduler::Turn;
use super::{Result, Service, find_connector};
use crate::connectors::SinkSpec;
use crate::data::access::{Action, Resource, ResourceKind};
use crate::data::caller::Caller;
use crate::data::fault::Code;
use crate::data::findings::describe_errors;
use crate::data::link::Link;
use crate::data::schema::Column;
use crate::data::stamp::Stamp;
use crate::data::stored_job::Job;
use crate::data::submission::Submission;
use crate::engine::{self, Plan, TransferSpec};

/// How long a request to stop waits, so that its answer can tell the outcome.
const STOP_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Started {
    pub submission: Submission,
    pub spec: TransferSpec,
    /// Those of the source and of the target. A run that waits its turn does not know them yet.
    pub columns: Option<[Vec<Column>; 2]>,
}

impl Service {
    /// Plans the run, which connects to both ends, and leaves it running. A failed plan leaves no submission.
    /// A run that must wait connects only when its turn has come.
    pub fn start_job(self: &Arc<Self>, id: i64, caller: &Caller) -> Result<Started> {
        let event = self.authorize(caller, Operation::Submit, ResourceKind::Job, id)?;
        self.start(id, caller, &event, None).inspect_err(|fault| {
            if fault.code != Code::AccessDenied {
                self.audit.failed(caller, &event, fault);
            }
        })
    }

    /// A schedule's run connects on its own thread, so that no database holds up the other schedules.
    pub(super) fn start(
        self: &Arc<Self>,
        id: i64,
        caller: &Caller,
        event: &Event,
        turn: Option<&Turn>,
    ) -> Result<Started> {
        let _turn = self.turns.take(caller)?;
        let slot = self.runs.claim(RunKey::Job(id), Code::AlreadyRunning)?;
        slot.run.starter.get_or_init(|| caller.clone());
        self.settle_before_next_run(id, &slot)?;

        // Only now, since settling may have moved its mark or disabled it.
        let job = self.stored_job(id)?;
        let author = Caller { user: job.updated.user.clone(), ..Caller::default() };
        let links = self.usable_links(&job, [caller, if turn.is_some() { caller } else { &author }], event)?;
        let Translation { spec, secrets, findings } = self.translate(&job.from, &job.to, &job.driver, caller)?;
        let mut spec = spec.ok_or_else(|| Code::BadArgument.because(describe_errors(&findings)))?;
        spec.accept_as_the_site_does(&self.site.accept);
        self.site.choose_executor(&mut spec, caller, links.each_ref().map(|link| link.created.user != caller.user))?;
        let links = limit_connections(&mut spec, &links)?;
        let place =
            self.queue.join(Demand { user: caller.user.clone(), memory_mib: self.queue.fit(&mut spec)?, links })?;
        let span = run_span(Some(id), &slot);
        let context = self.site.context(caller, secrets, Arc::clone(&slot.run.control));
        let plan = (place.is_admitted() && turn.is_none())
            .then(|| span.in_scope(|| engine::plan(&spec, &context).map_err(driver::with_advice_for_a_job)))
            .transpose()?;
        let columns = plan.as_ref().map(|plan: &Plan| [plan.source_columns().to_vec(), plan.target_columns().to_vec()]);

        let new = Submission {
            tick: turn.map(|turn| turn.tick),
            ..Submission::booting(Some(id), &Stamp::now(caller.name()))
        };
        let submission = self.repository.create_submission(new, Some(&spec), None, turn.map(|turn| &turn.schedule))?;
        let submission =
            self.launch(Launch { spec: spec.clone(), context, plan, place, slot, span }, submission, event)?;
        Ok(Started { submission, spec, columns })
    }

    /// Gives the job's last submission, as `job_status` does.
    pub fn stop_job(&self, id: i64, caller: &Caller) -> Result<Option<Submission>> {
        let event = self.authorize(caller, Operation::Stop, ResourceKind::Job, id)?;
        self.stop(RunKey::Job(id), caller, &event)?;
        self.last_submission(id)
    }

    pub(super) fn stop(&self, key: RunKey, caller: &Caller, event: &Event) -> Result<()> {
        let run = self.runs.find(key).ok_or_else(|| Code::NotRunning.because(format_args!("{key} is not running")))?;
        self.audit.done(caller, event, "");
        run.stop(StopRequest::Caller(caller.user.clone()));
        self.runs.wait_for(&[run], STOP_TIMEOUT);
        Ok(())
    }

    /// The job's last submission, if it has one.
    pub fn job_status(&self, id: i64, caller: &Caller) -> Result<Option<Submission>> {
        self.authorize(caller, Operation::Status, ResourceKind::Job, id).and_then(|_| self.last_submission(id))
    }

    fn last_submission(&self, job_id: i64) -> Result<Option<Submission>> {
        Ok(self.repository.find_last_submission_for_job(job_id)?.map(|submission| self.with_progress(submission)))
    }

    /// Those of jobs. The latest update comes first.
    pub fn submissions(&self, job_id: Option<i64>, caller: &Caller) -> Result<Vec<Submission>> {
        let is_visible = self.visibility(job_id, caller)?;
        let found = self.repository.find_submissions(job_id)?.into_iter();
        Ok(found.filter(is_visible).map(|submission| self.with_progress(submission)).collect())
    }

    /// Tells which submissions the caller may see: of one job, which they must be allowed to watch, or of any.
    pub(super) fn visibility(
        &self,
        job_id: Option<i64>,
        caller: &Caller,
    ) -> Result<impl Fn(&Submission) -> bool + use<>> {
        job_id.map(|id| self.authorize(caller, Operation::Status, ResourceKind::Job, id)).transpose()?;
        let rights = self.rights(caller)?;
        let needs_owners = job_id.is_none() && !rights.is_administrator;
        let owners = needs_owners.then(|| self.repository.find_ownerships(ResourceKind::Job)).transpose()?;
        Ok(move |submission: &Submission| {
            let Some(owners) = &owners else { return true };
            let owner = match submission.job_id {
                Some(id) => owners.get(&id).and_then(|job| job.owner.as_deref()),
                None => submission.created.user.as_deref(),
            };
            rights.allow(Action::Read, Resource { kind: ResourceKind::Job, id: submission.job_id }, owner)
        })
    }

    /// A link that was revoked stops the jobs that were made with it. Sharing a job does not take sharing its links.
    fn usable_links(&self, job: &Job, [caller, author]: [&Caller; 2], event: &Event) -> Result<[Link; 2]> {
        if !job.enabled {
            return Err(Code::JobDisabled.because(format_args!("job {} is disabled. Enable it first", job.id)));
        }
        let rights = [self.rights(caller)?, self.rights(author)?];
        let usable = |id| {
            let link = self.link_with_secrets(id)?;
            let resource = Resource::one(ResourceKind::Link, id);
            if !rights.iter().any(|rights| rights.allow(Action::Read, resource, link.created.user.as_deref())) {
                return Err(self.lacks(caller, event, Action::Read, format_args!("link {id}")));
            }
            if !link.enabled {
                return Err(Code::LinkDisabled.because(format_args!("link {id} is disabled. Enable it first")));
            }
            Ok(link)
        };
        Ok([usable(job.from.link_id)?, usable(job.to.link_id)?])
    }

    pub(super) fn with_progress(&self, mut submission: Submission) -> Submission {
        if let Some(run) = submission.status.is_running().then(|| self.runs.find(RunKey::of(&submission))).flatten() {
            submission.progress = run.control.fraction_done();
            submission.totals = Some(run.control.totals());
            submission.application = run.control.yarn_trace().and_then(|trace| trace.application);
        }
        submission
    }
}

/// Keeps a spec within its links' limits, and says what it takes of them.
fn limit_connections(spec: &mut TransferSpec, [from, to]: &[Link; 2]) -> Result<Vec<LinkUse>> {
    let limit_of =
        |link: &Link| find_connector(link.connector_id).map(|connector| connector.max_connections(&link.inputs));
    // Several writers come with the one that commits and one that tends their table.
    let room = limit_of(to)?.map_or(u16::MAX, |limit| limit.saturating_sub(2 + u16::from(from.id == to.id)));
    let writers = &mut spec.safeguards.writers;
    *writers = room.try_into().map_or(std::num::NonZeroU16::MIN, |room| (*writers).min(room));
    let mut writers = writers.get();
    if spec.is_on_yarn() && matches!(spec.sink, SinkSpec::Database(_)) {
        // Each task has one that looks at the table, and one that loads.
        let tasks = &mut spec.parallelism.connections;
        *tasks = (room / 2).try_into().map_or(std::num::NonZeroU16::MIN, |room| (*tasks).min(room));
        writers = tasks.get() * 2;
    }
    let of_target = if writers > 1 { writers + 2 } else { 1 };
    let mut uses = Vec::new();
    if let Some(limit) = limit_of(from)? {
        // The coordinator of a run on YARN holds its snapshot on one.
        let for_target = if from.id == to.id { of_target } else { 0 } + u16::from(spec.is_on_yarn());
        let allowed = limit.saturating_sub(for_target).try_into().map_err(|_| {
            Code::BadArgument.because(format_args!("link {} allows one connection, and this job needs two", from.id))
        })?;
        spec.parallelism.connections = spec.parallelism.connections.min(allowed);
        uses.push(LinkUse { id: from.id, connections: spec.parallelism.connections.get() + for_target, limit });
    }
    uses.extend(limit_of(to)?.filter(|_| from.id != to.id).map(|limit| LinkUse {
        id: to.id,
        connections: of_target,
        limit,
    }));
    Ok(uses)
}
