//! The run of a job that commits all its tables at once. It finds them only when its turn has come.

use serde_json::json;

use super::binding::BoundJob;
use super::disclosure::wording_for;
use super::execution::Execution;
use super::queue::Place;
use super::run_store::JobStore;
use super::{Result, Service};
use crate::data::caller::Caller;
use crate::data::control::lock;
use crate::data::error::{self, Error};
use crate::data::mask;
use crate::engine::TransferSpec;
use crate::engine::joint::{JointJob, Running};
use crate::runner::job_members;
use crate::runner::job_run::{self, JobOutcome};

pub(super) struct JointRun {
    job_id: i64,
    pub bound: BoundJob,
    owner: Caller,
    mask_key: Option<String>,
}

impl Service {
    pub(super) fn joint_run(&self, job_id: i64, bound: BoundJob, owner: &Caller) -> Result<JointRun> {
        let mask_key = bound.job.mask_key.as_ref().map(|source| mask::checked_key(self.read_secret(source, owner)));
        Ok(JointRun { job_id, mask_key: mask_key.transpose()?, bound, owner: owner.clone() })
    }
}

impl Execution<'_> {
    pub fn run_tables(&self, run: &JointRun, place: Place) {
        let job = &run.bound.job;
        let context = self.context;
        let members = match job_members::find(job, &self.service.site_for(&run.bound, &run.owner), context) {
            Ok(members) => members,
            Err(error) => return self.run_table(Err(context.control.explain(error)), place),
        };
        let name = job.name.as_deref().unwrap_or_default();
        let joint = JointJob { name, members: &members, mask_key: run.mask_key.as_deref(), context };
        let whole = match self.prepare(run.job_id, &joint) {
            Ok(whole) => whole,
            Err(error) => return self.run_table(Err(error), place),
        };
        self.note_start();
        let on_error = job.on_error.unwrap_or_default();
        job_run::run(joint, &whole, on_error, Some(self.record), &Running::default(), |result| {
            let names = json!([job, Vec::from_iter(members.iter().map(|member| &member.name))]);
            self.report(result.as_ref().map(|outcome| self.note_tables(outcome)), &names);
            drop(place);
        });
    }

    fn prepare(&self, job_id: i64, joint: &JointJob) -> error::Result<TransferSpec> {
        let id = lock(&self.record.submission).id;
        let store = JobStore { service: self.service, job_id, slot: self.slot, next: Some(id) };
        let whole = job_run::prepare(joint, &store)?;
        self.service.repository.put_spec(id, &whole).map_err(Error::storage)?;
        Ok(whole)
    }

    /// Puts the tables into the run's report, and gives their warnings.
    fn note_tables(&self, outcome: &JobOutcome) -> Vec<String> {
        let submission = lock(&self.record.submission);
        let tables = outcome.reports(&wording_for(&submission));
        let mut warnings = Vec::new();
        for table in &tables {
            warnings.extend(table.warnings.iter().map(|warning| format!("Table {}: {warning}", table.name)));
        }
        self.context.control.recorder.change(|report| report.tables = tables);
        warnings
    }
}
