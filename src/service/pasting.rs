//! A job from one of Sqoop's command lines, and a command line from a job.

use tracing_subscriber::layer::SubscriberExt;

use super::connectors::driver::{self, SPEC_PATCH};
use super::connectors::from_spec::{self, Sketch};
use super::jobs::Translation;
use super::rights::Operation;
use super::run_log::{RunLog, RunLogLayer};
use super::{Result, Service, find_connector};
use crate::data::access::ResourceKind;
use crate::data::caller::Caller;
use crate::data::command_line::Pasted;
use crate::data::fault::{Code, Fault};
use crate::data::findings::{Findings, describe_errors};
use crate::data::inputs::{InputValue, Inputs};
use crate::data::link::{Link, LinkDraft};
use crate::data::stored_job::{JobDraft, JobEnd};
use crate::engine::TransferSpec;
use crate::sqoop::v2::spec_patch;

fn unfit<'a>(findings: impl IntoIterator<Item = &'a Findings>) -> Fault {
    Code::BadArgument.because(describe_errors(findings))
}

impl Service {
    /// Creates the links that the caller lacks for it. Gives the job's id, and what the user should know.
    pub fn paste_job(
        &self,
        line: &str,
        name: Option<String>,
        password: Option<String>,
        caller: &Caller,
    ) -> Result<(i64, Vec<String>)> {
        super::names::check(name.as_deref(), !self.access.is_enforced)?;
        let (mut pasted, mut notes) = self.read_line(line)?;
        pasted.flags.extend(password.map(|password| ("password".to_owned(), password)));
        let [from, to] =
            from_spec::sketches(&pasted, &mut notes).map(|it| self.end_for(it, &pasted, caller, &mut notes));
        let mut draft =
            JobDraft { name, enabled: true, from: from?, to: to?, driver: Inputs::default(), read_at: None };
        draft.driver.set(&driver::EXTRACTORS, InputValue::Integer(pasted.spec.parallelism.splits.get().into()));
        let patch = spec_patch::between(&self.spec_of(&draft, caller)?, &pasted.spec);
        if !patch.is_empty() {
            draft.driver.set(&SPEC_PATCH, InputValue::Map(patch));
        }
        let verdict = self.create_job(&draft, caller)?;
        Ok((verdict.created.ok_or_else(|| unfit(&verdict.sections))?, notes))
    }

    /// It shows the job's links, which need not be shared with the job.
    pub fn command_line_of(&self, job_id: i64, caller: &Caller) -> Result<String> {
        let job = self.job(job_id, caller)?;
        for end in [&job.from, &job.to] {
            self.authorize(caller, Operation::Get, ResourceKind::Link, end.link_id)?;
        }
        Ok((self.command_lines.write)(&self.spec_of(&job.into(), caller)?))
    }

    fn spec_of(&self, draft: &JobDraft, caller: &Caller) -> Result<TransferSpec> {
        let Translation { spec, findings, .. } = self.translate(&draft.from, &draft.to, &draft.driver, caller)?;
        spec.ok_or_else(|| unfit(&findings))
    }

    /// With the remarks that the command line would log.
    fn read_line(&self, line: &str) -> Result<(Pasted, Vec<String>)> {
        let log = std::sync::Arc::<RunLog>::default();
        let pasted = tracing::subscriber::with_default(tracing_subscriber::registry().with(RunLogLayer), || {
            let span = tracing::info_span!("paste");
            log.follow(&span);
            span.in_scope(|| (self.command_lines.read)(line))
        })?;
        Ok((pasted, log.lines().into_iter().map(|line| line.message).collect()))
    }

    fn end_for(&self, sketch: Sketch, pasted: &Pasted, caller: &Caller, notes: &mut Vec<String>) -> Result<JobEnd> {
        let Sketch { connector_id, title, link, job } = sketch;
        let connector = find_connector(connector_id)?;
        let mut shown = link.clone();
        connector.conceal(&mut shown);
        let end = |link_id| JobEnd { link_id, connector_id, inputs: job.clone() };
        let is_same = |known: &Link| known.enabled && known.inputs == shown;
        for known in self.links(Some(connector_id), caller)?.into_iter().filter(is_same) {
            // A line that has its own password must not tell whether another's link has the same.
            let is_own = known.created.user == caller.user;
            if shown == link || (is_own && self.link_with_secrets(known.id)?.inputs == link) {
                return Ok(end(known.id));
            }
        }
        if pasted.has_password_elsewhere && connector_id == super::connectors::JDBC.id && shown == link {
            let advice = "the server cannot read the line's password, and you have no link with this login. Enter it";
            return Err(Code::BadArgument.because(advice));
        }
        let mut names = (1..).map(|count| if count == 1 { title.clone() } else { format!("{title} {count}") });
        let is_free = |name: &String| !matches!(self.repository.find_link_id(name), Ok(Some(_)));
        let draft = LinkDraft { name: names.find(is_free), enabled: true, connector_id, inputs: link };
        let verdict = self.create_link(&draft, caller)?;
        let id = verdict.created.ok_or_else(|| unfit(&verdict.sections))?;
        let name = draft.name.unwrap_or_default();
        notes.push(format!("The link {name} is new."));
        notes.extend(verdict.sections.iter().flat_map(Findings::iter).map(|it| format!("{name}: {}", it.message)));
        Ok(end(id))
    }
}
