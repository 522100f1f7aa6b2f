//! Starting, watching and stopping the runs of jobs.

use std::sync::Arc;
use std::time::Duration;

use super::audit::Event;
use super::binding::Authority;
use super::execution::{Launch, Work, run_span};
use super::jobs::{expect_no_obstacle, link_ids};
use super::link_kinds::link_kind;
use super::queue::{Demand, LinkUse};
use super::rights::Operation;
use super::run_store::JobStore;
use super::runs::{Run, RunKey, StopRequest};
use super::scheduler::Turn;
use super::{Result, Service, disclosure};
use crate::data::access::{Action, Resource, ResourceKind};
use crate::data::caller::Caller;
use crate::data::fault::{Code, Fault};
use crate::data::link::Link;
use crate::data::report::{Report, ReportedError};
use crate::data::schema::Column;
use crate::data::stamp::Stamp;
use crate::data::submission::{Status, Submission};
use crate::engine::{self, TransferSpec};
use crate::repository::StoredJob;
use crate::runner::{self, job_members};
use std::num::NonZeroU16;

/// How long a request to stop waits, so that its answer can tell the outcome.
const STOP_TIMEOUT: Duration = Duration::from_secs(10);

/// What only a job in the mode changes can be asked.
#[derive(Clone, Copy, Default)]
pub struct StartRequest {
    /// Whether to go on at the log's end. Left out, it does if it has no schedule and all its tables are in that mode.
    pub follow: Option<bool>,
    pub resync: bool,
    /// Whether it takes up a run that the server's end has cut off.
    pub is_resumed: bool,
}

pub struct Started {
    pub submission: Submission,
    pub spec: TransferSpec,
    /// The source's columns and the target's columns. `None` for a queued run, which has not connected yet.
    pub columns: Option<[Vec<Column>; 2]>,
}

impl Service {
    /// Plans the run, which connects to both ends, and leaves it running. A run that must wait connects only when its
    /// turn has come.
    pub fn start_job(self: &Arc<Self>, id: i64, request: StartRequest, caller: &Caller) -> Result<Started> {
        let event = self.authorize(caller, Operation::Submit, ResourceKind::Job, id)?;
        if request.resync {
            self.authorize(caller, Operation::Update, ResourceKind::Job, id)?;
        }
        let fault = match self.start(id, caller, &event, None, request) {
            Ok(started) => return Ok(started),
            Err(fault) => disclosure::with_names_of(&self.stored_job(id)?.content.job, fault),
        };
        // A record of this start would pass for the last run of a job that is still running, or has yet to.
        if matches!(fault.code, Code::AlreadyRunning | Code::Busy) {
            self.audit.failed(caller, &event, &fault);
        } else {
            self.record_refusal(Some(id), None, caller, &event, &fault)?;
        }
        let may_see_rows = self.acts_for(self.stored_job(id)?.created.user.as_deref(), caller)?;
        Err(if may_see_rows { fault } else { fault.code.because(fault.for_everyone()) })
    }

    /// A start that fails its checks is a run on record too.
    pub(super) fn record_refusal(
        &self,
        job_id: Option<i64>,
        turn: Option<&Turn>,
        starter: &Caller,
        event: &Event,
        fault: &Fault,
    ) -> Result<()> {
        self.audit.failed(starter, event, fault.for_everyone());
        // Another start may have taken the job meanwhile, and its run must stay the last.
        let Ok(_slot) = job_id.map(|id| self.runs.claim(RunKey::Job(id), Code::AlreadyRunning)).transpose() else {
            return Ok(());
        };
        let mut run =
            Submission { tick: turn.map(|turn| turn.tick), ..Submission::booting(job_id, &Stamp::now(starter.name())) };
        run.finish(Status::FailureOnSubmit, Some(fault.for_everyone().to_owned()));
        let run = self.repository.create_submission(run, None, None, turn.map(|turn| &turn.schedule))?;
        self.counts.add(&run);
        let error = ReportedError { message: fault.detail.clone(), is_transient: false, hint: None };
        self.repository.put_report(run.id, &Report { error: Some(error), ..Report::default() })
    }

    /// A schedule's run connects on its own thread, so that no database holds up the other schedules.
    pub(super) fn start(
        self: &Arc<Self>,
        id: i64,
        starter: &Caller,
        event: &Event,
        turn: Option<&Turn>,
        request: StartRequest,
    ) -> Result<Started> {
        self.audit.expect_room()?;
        let _turn = self.turns.take(starter)?;
        let slot = self.runs.claim(RunKey::Job(id), Code::AlreadyRunning)?;
        slot.run.starter.get_or_init(|| starter.clone());
        let stored = self.stored_job(id)?;
        let owner = &self.owner_of(&stored, starter);
        self.expect_usable(&stored, owner, event)?;
        if (request.resync || request.follow == Some(true)) && !stored.content.job.reads_a_log() {
            return Err(Code::BadArgument.because("only a job in the mode changes takes follow and resync"));
        }
        self.take_over_saved_job(id)?;

        let mut bound = self.bind(&stored.content.job, Authority { caller: owner, event, is_stored: true })?;
        bound.expect_no_errors()?;
        self.read_password_files(&mut bound, owner)?;
        bound.job.accept_as_the_site_does(&self.site.accept);
        let store = JobStore { service: self, job_id: id, slot: &slot, next: None };
        let site = self.site_for(&bound, owner);
        let mut spec = if bound.job.one_commit {
            job_members::check(&bound.job, &site)?
        } else {
            runner::prepare(&bound.job, bound.table(), &store, &site)?
        };
        // Settling the last run may have disabled the job, and a link may have changed before it was read.
        expect_runnable(&self.stored_job(id)?)?;

        let links = limit_connections(&mut spec, &bound.links)?;
        let memory_mib = self.queue.fit(&mut spec)?;
        let place = self.queue.join(Demand { user: owner.user.clone(), memory_mib, links })?;
        slot.run.control.limit_memory(place.memory());
        let span = run_span(Some(id), &slot);
        let context = self.context_of(&bound, owner, Arc::clone(&slot.run.control))?;
        let mut columns = None;
        let work = if bound.job.one_commit {
            bound.job.parallelism = spec.parallelism;
            bound.job.executor = spec.executor;
            Work::Tables(Box::new(self.joint_run(id, bound, owner, request)?))
        } else if place.is_admitted() && turn.is_none() {
            let plan = span.in_scope(|| engine::plan(&spec, &context))?;
            columns = Some([plan.source_columns().to_vec(), plan.target_columns().to_vec()]);
            Work::Planned(Box::new(plan))
        } else {
            Work::Table
        };
        let new = Submission {
            tick: turn.map(|turn| turn.tick),
            ..Submission::booting(Some(id), &Stamp::now(starter.name()))
        };
        let submission = self.repository.create_submission(new, Some(&spec), None, turn.map(|turn| &turn.schedule))?;
        let submission =
            self.launch(Launch { spec: spec.clone(), context, work, place, slot, span }, submission, event)?;
        Ok(Started { submission, spec, columns })
    }

    /// Gives the job's last submission, as `job_status` does.
    pub fn stop_job(&self, id: i64, caller: &Caller) -> Result<Option<Submission>> {
        let event = self.authorize(caller, Operation::Stop, ResourceKind::Job, id)?;
        self.stop(RunKey::Job(id), caller, &event)?;
        self.last_submission(id, caller)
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
        self.authorize(caller, Operation::Status, ResourceKind::Job, id)?;
        self.last_submission(id, caller)
    }

    fn last_submission(&self, job_id: i64, caller: &Caller) -> Result<Option<Submission>> {
        self.repository.find_last_submission_for_job(job_id)?.map(|last| self.shown_to(caller, last)).transpose()
    }

    /// The submissions of one job or of all jobs, most recently updated first.
    pub fn submissions(&self, job_id: Option<i64>, caller: &Caller) -> Result<Vec<Submission>> {
        let is_visible = self.visibility(job_id, caller)?;
        let found = self.repository.find_submissions(job_id)?.into_iter();
        let rights = self.rights(caller)?;
        found.filter(is_visible).map(|submission| self.shown(submission, &rights)).collect()
    }

    /// Tells which submissions the caller may see: of one job, which they must be allowed to watch, or of any.
    pub(super) fn visibility(
        &self,
        job_id: Option<i64>,
        caller: &Caller,
    ) -> Result<impl Fn(&Submission) -> bool + use<>> {
        if let Some(id) = job_id {
            self.authorize(caller, Operation::Status, ResourceKind::Job, id)?;
        }
        let rights = self.rights(caller)?;
        let needs_owners = job_id.is_none() && !rights.is_administrator;
        let owners = if needs_owners { Some(self.repository.find_ownerships(ResourceKind::Job)?) } else { None };
        Ok(move |submission: &Submission| {
            let Some(owners) = &owners else { return true };
            let owner = match submission.job_id {
                Some(id) => owners.get(&id).and_then(|job| job.owner.as_deref()),
                None => submission.created.user.as_deref(),
            };
            let job = Resource { kind: ResourceKind::Job, id: submission.job_id };
            rights.allow(Action::See, job, owner) || rights.allow(Action::Run, job, owner)
        })
    }

    /// A link that was revoked stops the jobs that were made with it. The starter needs no right on the links.
    fn expect_usable(&self, stored: &StoredJob, owner: &Caller, event: &Event) -> Result<()> {
        expect_runnable(stored)?;
        if owner.user.is_none() && !self.rights(owner)?.is_administrator {
            let advice = "an anonymous caller has saved this job, so it has nobody to run as. An administrator can set its owner";
            return Err(Code::AccessDenied.because(advice));
        }
        self.expect_enabled(owner, event)?;
        self.expect_no_others_root(stored)?;
        self.authorize_links(&stored.content.job, owner)?;
        link_ids(&stored.content.job).try_for_each(|id| self.enabled_link(id).map(drop))
    }

    /// The live state of a submission that is still running.
    pub(super) fn run_in_progress(&self, submission: &Submission) -> Option<Arc<Run>> {
        if submission.status.is_running() { self.runs.find(RunKey::of(submission)) } else { None }
    }
}

fn expect_runnable(job: &StoredJob) -> Result<()> {
    if !job.enabled {
        return Err(Code::JobDisabled.because(format_args!("job {} is disabled. Enable it first", job.id)));
    }
    expect_no_obstacle(&job.content)
}

/// The id of a link that limits its connections, and that limit.
fn limit_of(link: Option<&Link>) -> Result<Option<(i64, u16)>> {
    let Some(link) = link else { return Ok(None) };
    Ok(link_kind(link.connector_id)?.max_connections(&link.inputs).map(|limit| (link.id, limit)))
}

/// Keeps a spec within its links' limits, and says how many connections it takes of each.
fn limit_connections(spec: &mut TransferSpec, [from, to]: &[Option<Link>; 2]) -> Result<Vec<LinkUse>> {
    let source_limit = limit_of(from.as_ref())?;
    let target_limit = limit_of(to.as_ref())?;
    let is_one_link = source_limit.is_some() && source_limit == target_limit;
    let mut uses = Vec::new();

    let mut to_target = 0;
    if let Some((id, limit)) = target_limit {
        to_target = limit_writers(spec, limit.saturating_sub(u16::from(is_one_link)));
        if !is_one_link {
            uses.push(LinkUse { id, connections: to_target, limit });
        }
    }
    if let Some((id, limit)) = source_limit {
        // The coordinator of a run on YARN holds its snapshot on a connection of its own.
        let others = if is_one_link { to_target } else { 0 } + u16::from(spec.is_on_yarn());
        let Some(readers) = NonZeroU16::new(limit.saturating_sub(others)) else {
            return Err(
                Code::BadArgument.because(format_args!("link {id} allows one connection, and this job needs two"))
            );
        };
        spec.parallelism.connections = spec.parallelism.connections.min(readers);
        uses.push(LinkUse { id, connections: spec.parallelism.connections.get() + others, limit });
    }
    Ok(uses)
}

/// Lowers the writers until they fit, and gives the connections that the target then gets.
fn limit_writers(spec: &mut TransferSpec, limit: u16) -> u16 {
    // Several writers come with one connection that commits and one that tends their staging table.
    const BESIDE_WRITERS: u16 = 2;
    let room = limit.saturating_sub(BESIDE_WRITERS);
    let at_least_one = |count| NonZeroU16::new(count).unwrap_or(NonZeroU16::MIN);
    spec.safeguards.writers = spec.safeguards.writers.min(at_least_one(room));
    let mut writers = spec.safeguards.writers.get();
    if spec.is_on_yarn() {
        // Each task has one connection that looks at the table, and one that loads.
        spec.parallelism.connections = spec.parallelism.connections.min(at_least_one(room / 2));
        writers = spec.parallelism.connections.get() * 2;
    }
    if writers > 1 { writers + BESIDE_WRITERS } else { 1 }
}
