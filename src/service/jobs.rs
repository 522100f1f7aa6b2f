//! Jobs, and their translation into a spec.

use super::audit::Event;
use super::connectors::{End, driver};
use super::rights::Operation;
use super::runs::RunKey;
use super::{Result, Service, find_connector, names};
use crate::data::access::{Action, Resource, ResourceKind};
use crate::data::caller::Caller;
use crate::data::control::lock;
use crate::data::error;
use crate::data::fault::Code;
use crate::data::findings::{Findings, Verdict, describe_errors};
use crate::data::inputs::Inputs;
use crate::data::secret::Secrets;
use crate::data::stamp::Stamp;
use crate::data::stored_job::{Job, JobDraft, JobEnd};
use crate::engine::TransferSpec;
use crate::sqoop::v2::spec_patch::{self, Patch};
use crate::{engine, storage};

const JOB: ResourceKind = ResourceKind::Job;

pub(super) struct Translation {
    /// `None` if there is an error among the findings.
    pub spec: Option<TransferSpec>,
    pub secrets: Secrets,
    /// From, to and driver.
    pub findings: [Findings; 3],
}

impl Service {
    /// From a name or an id. The job need not exist.
    pub fn job_id(&self, key: &str) -> Result<i64> {
        names::id_of("job", key, |name| self.repository.find_job_id(name))
    }

    pub fn job(&self, id: i64, caller: &Caller) -> Result<Job> {
        self.authorize(caller, Operation::Get, JOB, id).and_then(|_| self.stored_job(id))
    }

    /// For a dialect to complete an update with. It takes WRITE and not READ, so it must not be shown.
    pub fn job_to_update(&self, id: i64, caller: &Caller) -> Result<Job> {
        self.authorize(caller, Operation::Update, JOB, id).and_then(|_| self.stored_job(id))
    }

    pub fn jobs(&self, connector_id: Option<i64>, caller: &Caller) -> Result<Vec<Job>> {
        let (rights, mut jobs) = match connector_id {
            Some(id) => (self.rights(caller)?, self.repository.find_jobs_for_connector(id)?),
            None => (self.rights(caller)?, self.repository.find_jobs()?),
        };
        jobs.retain(|job| rights.allow(Action::Read, Resource::one(JOB, job.id), job.created.user.as_deref()));
        Ok(jobs)
    }

    pub fn create_job(&self, draft: &JobDraft, caller: &Caller) -> Result<Verdict> {
        let translation = self.check_job(draft, caller, &Event::new("create", "job", ""))?;
        let mut created = None;
        if translation.spec.is_some() {
            let id = self.repository.create_job(draft, &Stamp::now(caller.name()))?;
            self.audit.done(caller, &Event::new("create", "job", id), draft.name.as_deref().unwrap_or_default());
            created = Some(id);
        }
        Ok(Verdict { created, sections: translation.findings.into() })
    }

    /// A run that is under way goes on as it began.
    pub fn update_job(&self, id: i64, draft: &JobDraft, caller: &Caller) -> Result<Verdict> {
        let event = self.authorize(caller, Operation::Update, JOB, id)?;
        let translation = self.check_job(draft, caller, &event)?;
        if translation.spec.is_some() {
            let _scheduling = lock(&self.scheduling);
            self.repository.find_schedule(id)?.map(|_| self.expect_owner(id, caller, &event)).transpose()?;
            self.runs.while_none_starts_or_ends(|| {
                self.guard_mark(id, draft)?;
                self.repository.update_job(id, draft, &Stamp::now(caller.name()))
            })?;
            self.audit.done(caller, &event, draft.name.as_deref().unwrap_or_default());
        }
        Ok(Verdict { created: None, sections: translation.findings.into() })
    }

    pub fn enable_job(&self, id: i64, enabled: bool, caller: &Caller) -> Result<()> {
        let event = self.authorize(caller, if enabled { Operation::Enable } else { Operation::Disable }, JOB, id)?;
        self.repository.enable_job(id, enabled).inspect(|()| self.audit.done(caller, &event, ""))
    }

    pub fn delete_job(&self, id: i64, caller: &Caller) -> Result<()> {
        let event = self.authorize(caller, Operation::Delete, JOB, id)?;
        let _slot = self.runs.claim(RunKey::Job(id), Code::JobInUse)?;
        self.repository.delete_job(id).inspect(|()| self.audit.done(caller, &event, ""))
    }

    pub(super) fn stored_job(&self, id: i64) -> Result<Job> {
        self.repository.find_job(id)?.ok_or_else(|| Code::JobNotFound.because(format_args!("there is no job {id}")))
    }

    fn check_job(&self, draft: &JobDraft, caller: &Caller, event: &Event) -> Result<Translation> {
        for end in [&draft.from, &draft.to] {
            self.authorize(caller, Operation::Get, ResourceKind::Link, end.link_id)?;
        }
        names::check(draft.name.as_deref(), !self.access.is_enforced)?;
        let translation = self.translate(&draft.from, &draft.to, &draft.driver, caller)?;
        if translation.spec.is_none() {
            self.audit.refused(caller, event, describe_errors(&translation.findings));
        }
        Ok(translation)
    }

    pub(super) fn translate(
        &self,
        from: &JobEnd,
        to: &JobEnd,
        driver: &Inputs,
        caller: &Caller,
    ) -> Result<Translation> {
        let site = &self.site;
        let mut hadoop = site.hadoop(caller);
        let mut secrets = Secrets::default();
        let mut findings: [Findings; 3] = Default::default();
        let [from_findings, to_findings, driver_findings] = &mut findings;

        let parallelism = driver::parallelism(driver, driver_findings);
        let is_one_piece = parallelism.splits.get() == 1;

        let link = self.link_with_secrets(from.link_id)?;
        let end = End {
            link: &link.inputs,
            job: &from.inputs,
            site,
            caller,
            is_one_piece,
            hadoop: &mut hadoop,
            secrets: &mut secrets,
            findings: from_findings,
        };
        let source = find_connector(link.connector_id)?.source(end);

        let link = self.link_with_secrets(to.link_id)?;
        let end = End {
            link: &link.inputs,
            job: &to.inputs,
            site,
            caller,
            is_one_piece,
            hadoop: &mut hadoop,
            secrets: &mut secrets,
            findings: to_findings,
        };
        let sink = find_connector(link.connector_id)?.sink(end);

        let driver::RunOptions { mut safeguards, executor, accept } = driver::run_options(driver, driver_findings);
        for url in safeguards.folders_mut() {
            match storage::resolve(url, &hadoop, &site.local_access(caller)) {
                Ok(resolved) => *url = resolved,
                Err(error) => driver_findings.error(driver::SAFEGUARDS.name, error),
            }
        }
        let spec = source.zip(sink).map(|(source, sink)| TransferSpec {
            parallelism,
            safeguards,
            executor,
            accept,
            ..TransferSpec::new(source, sink, site.time_zone.clone(), hadoop)
        });
        if let Some(Err(error)) = spec.as_ref().map(engine::check_safeguards) {
            driver_findings.error(driver::SAFEGUARDS.name, error);
        }
        let spec = match spec.as_ref().zip(driver.map(&driver::SPEC_PATCH)) {
            Some((plain, patch)) => self
                .patched(plain, patch, caller)
                .map_err(|error| driver_findings.error(driver::SPEC_PATCH.name, error))
                .ok(),
            None => spec,
        };
        let spec = spec.filter(|_| !findings.iter().any(Findings::has_errors));
        Ok(Translation { spec, secrets, findings })
    }

    /// The folders that a patch names are held to the same rules as those of the inputs.
    fn patched(&self, plain: &TransferSpec, patch: &Patch, caller: &Caller) -> error::Result<TransferSpec> {
        let mut spec = spec_patch::apply(plain, patch)?;
        for url in spec.urls() {
            *url = storage::resolve(url, &plain.hadoop, &self.site.local_access(caller))?;
        }
        engine::check_spec(&spec).map(|()| spec)
    }
}
