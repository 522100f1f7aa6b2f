//! The run of a job that commits all its tables at once. It finds them only when its turn has come.

use std::cell::Cell;

use serde_json::json;
use tracing::warn;

use super::binding::BoundJob;
use super::disclosure::wording_for;
use super::execution::Execution;
use super::queue::Place;
use super::run_store::JobStore;
use super::submissions::StartRequest;
use super::{Result, Service};
use crate::data::caller::Caller;
use crate::data::control::lock;
use crate::data::error::{self, Error};
use crate::data::mask;
use crate::engine::TransferSpec;
use crate::engine::joint::{JointJob, Running};
use crate::job::Mode;
use crate::runner::job_log::{self, Asked};
use crate::runner::job_run::{self, JobOutcome, JobRun};
use crate::runner::{job_batches, job_members};

pub(super) struct JointRun {
    job_id: i64,
    pub bound: BoundJob,
    owner: Caller,
    mask_key: Option<String>,
    request: StartRequest,
    has_schedule: bool,
}

impl Service {
    pub(super) fn joint_run(
        &self,
        job_id: i64,
        bound: BoundJob,
        owner: &Caller,
        request: StartRequest,
    ) -> Result<JointRun> {
        let mask_key = bound.job.mask_key.as_ref().map(|source| mask::checked_key(self.read_secret(source, owner)));
        let has_schedule = self.repository.find_schedule(job_id)?.is_some();
        Ok(JointRun { job_id, mask_key: mask_key.transpose()?, bound, owner: owner.clone(), request, has_schedule })
    }
}

impl Execution<'_> {
    pub fn run_tables(&self, run: &JointRun, place: Place) {
        let job = &run.bound.job;
        let context = self.context;
        if run.request.is_resumed {
            self.note_that_it_goes_on();
        }
        let site = self.service.site_for(&run.bound, &run.owner);
        let find_members = || job_members::find(job, &site, context).map_err(|error| context.control.explain(error));
        let found = job_batches::outwait(run.request.is_resumed, &context.control, find_members).and_then(|members| {
            let can_follow = members.iter().all(|member| member.mode == Mode::Changes);
            let follow = run.request.follow.unwrap_or(can_follow && !run.has_schedule);
            let asked = Asked { follow, resync: run.request.resync };
            Ok((job_log::following(job, &members, asked, &site, context)?, members))
        });
        let (following, members) = match found {
            Ok(found) => found,
            Err(error) => return self.run_table(Err(error), place),
        };
        let joint = JointJob {
            name: job.name.as_deref().unwrap_or_default(),
            members: &members,
            mask_key: run.mask_key.as_deref(),
            context,
            following: following.as_ref(),
            has_left_tables_out: false,
        };
        let whole = match self.prepare(run.job_id, &joint) {
            Ok(whole) => whole,
            Err(error) => return self.run_table(Err(error), place),
        };
        self.note_start();
        let goes_on = following.as_ref().is_some_and(|following| following.goes_on);
        if goes_on {
            self.note_that_it_goes_on();
        }
        let place = Cell::new(Some(place));
        let on_batch = |_: &JobOutcome, all: &JobOutcome| {
            self.note_tables(run.job_id, all);
            // A few jobs that never end would otherwise keep all others waiting.
            if goes_on {
                place.take();
            }
        };
        let submission = lock(&self.record.submission).clone();
        let job_run = JobRun {
            job: joint,
            whole: &whole,
            on_error: job.on_error.unwrap_or_default(),
            record: Some(self.record),
            running: &Running::default(),
            wording: &wording_for(&submission),
            find_members: &find_members,
            on_batch: &on_batch,
        };
        job_batches::run(&job_run, |outcome, error| {
            let names = json!([job, Vec::from_iter(members.iter().map(|member| &member.name))]);
            self.report(error.as_ref().map_or_else(|| Ok(warnings_of(&outcome.unwrap_or_default())), Err), &names);
            place.take();
        });
    }

    /// It is stored at once, so that it outlasts a crash.
    fn note_that_it_goes_on(&self) {
        let recorder = &self.context.control.recorder;
        recorder.change(|report| report.goes_on = true);
        let id = lock(&self.record.submission).id;
        if let Err(fault) = self.service.repository.put_report(id, &recorder.report()) {
            warn!("After a crash of the server, this job would not go on by itself: {fault}");
        }
    }

    fn prepare(&self, job_id: i64, joint: &JointJob) -> error::Result<TransferSpec> {
        let id = lock(&self.record.submission).id;
        let store = JobStore { service: self.service, job_id, slot: self.slot, next: Some(id) };
        let whole = job_run::prepare(joint, &store)?;
        self.service.repository.put_spec(id, &whole).map_err(Error::storage)?;
        Ok(whole)
    }

    /// Puts what has been committed so far into the run's report.
    fn note_tables(&self, job_id: i64, outcome: &JobOutcome) {
        self.context.control.recorder.change(|report| {
            report.tables.clone_from(&outcome.tables);
            report.log = outcome.log;
        });
        lock(&self.service.counts.logs).extend(outcome.log.map(|log| (job_id, log)));
    }
}

fn warnings_of(outcome: &JobOutcome) -> Vec<String> {
    let mut warnings = Vec::new();
    for table in &outcome.tables {
        warnings.extend(table.warnings.iter().map(|warning| format!("Table {}: {warning}", table.name)));
    }
    warnings
}
