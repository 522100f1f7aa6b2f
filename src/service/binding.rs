//! Makes a job runnable on this server: fills in its links, and checks the rest against its user's rights.

use std::path::Path;
use std::sync::Arc;

use super::audit::Event;
use super::link_kinds::{Binding, LINK_KINDS, link_kind};
use super::site::CallersSite;
use super::{Result, Service, who};
use crate::connectors::named_time_zone;
use crate::data::access::{Action, Resource, ResourceKind};
use crate::data::caller::Caller;
use crate::data::control::Control;
use crate::data::error::{self, Error, quoted};
use crate::data::fault::Code;
use crate::data::findings::{Findings, describe_errors};
use crate::data::hadoop::HadoopSpec;
use crate::data::link::Link;
use crate::data::secret::Secrets;
use crate::engine::{self, RunContext, TransferSpec};
use crate::job::{Checkpoint, Endpoint, Job, PasswordSource, Side, Table};
use crate::runner::{job_members, password_file};
use crate::storage;

/// The subject of a finding that is about no single field.
const WHOLE_JOB: &str = "job";

/// A job whose source and target have their addresses and logins filled in.
pub(super) struct BoundJob {
    pub job: Job,
    pub secrets: Secrets,
    /// The source's link and the target's link.
    pub links: [Option<Link>; 2],
    /// The job cannot run if any finding is an error.
    pub findings: Findings,
}

/// On whose authority a job is bound.
#[derive(Clone, Copy)]
pub(super) struct Authority<'a> {
    /// Who the run acts as, and so whose rights and files the job may use.
    pub caller: &'a Caller,
    /// What a refusal is audited as.
    pub event: &'a Event,
    /// Whether the job is stored, and so may hold no secret.
    pub is_stored: bool,
}

impl BoundJob {
    /// Of a job that has no `one_commit`.
    pub fn table(&self) -> &Table {
        &self.job.tables[0]
    }

    /// Only translates, to show what its two ends are.
    pub fn ends(&self) -> error::Result<TransferSpec> {
        let table = if self.job.one_commit { &Job::any_table() } else { self.table() };
        TransferSpec::of(&self.job, table, &Checkpoint::default())
    }

    pub fn expect_no_errors(&self) -> Result<()> {
        if self.findings.has_errors() {
            return Err(Code::BadArgument.because(describe_errors([&self.findings])));
        }
        Ok(())
    }

    fn report(&mut self, error: &Error, subject: &str) {
        let field = error.hint.as_ref().and_then(|hint| hint.first_field());
        self.findings.error(field.map_or(subject, |field| field.path), error);
    }
}

impl Service {
    /// Fills in a job's links. Does not check the rights to those links, and connects to nothing.
    pub(super) fn bind(&self, job: &Job, authority: Authority) -> Result<BoundJob> {
        let mut bound = BoundJob {
            job: job.clone(),
            secrets: Secrets::default(),
            links: [None, None],
            findings: Findings::default(),
        };
        let secrets = [
            ("source.password", &job.source.password),
            ("target.password", &job.target.password),
            ("mask_key", &job.mask_key),
        ];
        for (field, source) in secrets {
            if let Some(Err(error)) = source.as_ref().map(PasswordSource::file) {
                bound.findings.error(field, error);
            }
        }
        if job.tables.is_empty() || (job.tables.len() > 1 && !job.one_commit) {
            bound.findings.error("tables", "name a table, or \"*\" for all");
        } else if job.one_commit
            && let Err(error) = bound.job.settle_times(jiff::Timestamp::now())
        {
            bound.report(&error, "target");
        }
        if bound.findings.has_errors() {
            return Ok(bound);
        }
        if let Err(error) = self.bind_hadoop(&mut bound, authority) {
            bound.report(&error, "hadoop");
        }
        for (index, side) in Side::BOTH.into_iter().enumerate() {
            let outcome = match job.endpoint(side).link_id() {
                Some(id) => {
                    let link = bound.links[index].insert(self.link_with_secrets(id)?).clone();
                    self.bind_link(&link, side, &mut bound, authority.caller)?
                }
                None => own_address(side, &mut bound, authority),
            };
            if let Err(error) = outcome {
                bound.report(&error, side.name());
            }
        }
        if !bound.findings.has_errors() {
            self.authorize_own_addresses(&bound, authority)?;
        }
        let zone_of = |end: &Endpoint| Some(named_time_zone(end.url.as_deref()?, &end.properties)?.to_owned());
        let named = zone_of(&bound.job.source).or_else(|| zone_of(&bound.job.target));
        bound.job.time_zone.get_or_insert_with(|| named.unwrap_or_else(|| self.site.time_zone.clone()));
        Ok(bound)
    }

    /// Binds a job and validates it. The spec is `None` if any finding is an error.
    pub(super) fn check(
        &self,
        job: &Job,
        checkpoint: &Checkpoint,
        authority: Authority,
    ) -> Result<(BoundJob, Option<TransferSpec>)> {
        let mut bound = self.bind(job, authority)?;
        if bound.findings.has_errors() {
            return Ok((bound, None));
        }
        let site = CallersSite { chooses_executor: false, ..self.site_for(&bound, authority.caller) };
        let resolved = if job.one_commit {
            job_members::check(&bound.job, &site)
        } else {
            engine::resolve(&bound.job, bound.table(), checkpoint, &site)
        };
        match resolved {
            Ok(spec) => Ok((bound, Some(spec))),
            Err(error) => {
                bound.report(&error, WHOLE_JOB);
                Ok((bound, None))
            }
        }
    }

    pub(super) fn site_for<'a>(&'a self, bound: &BoundJob, caller: &'a Caller) -> CallersSite<'a> {
        let is_anothers = |link: &Option<Link>| link.as_ref().is_some_and(|link| link.created.user != caller.user);
        let is_borrowed = bound.links.each_ref().map(is_anothers);
        CallersSite { site: &self.site, caller, hadoop: bound.job.hadoop.clone(), is_borrowed, chooses_executor: true }
    }

    /// The context of a bound job's run. A link that its user may only query gets a read-only session.
    pub(super) fn context_of(&self, bound: &BoundJob, caller: &Caller, control: Arc<Control>) -> Result<RunContext> {
        let mut context = self.site.context(caller, bound.secrets.clone(), control);
        if let [Some(link), _] = &bound.links {
            let resource = Resource::one(ResourceKind::Link, link.id);
            context.user.may_only_query =
                !self.rights(caller)?.allow(Action::Load, resource, link.created.user.as_deref());
        }
        Ok(context)
    }

    /// Reads the passwords that the job has in files. They are read as the job's owner, who also chose where they go.
    pub(super) fn read_password_files(&self, bound: &mut BoundJob, owner: &Caller) -> error::Result<()> {
        for side in Side::BOTH {
            self.read_password_file(bound.job.endpoint_mut(side), side, owner, &mut bound.secrets)?;
        }
        Ok(())
    }

    pub(super) fn read_password_file(
        &self,
        endpoint: &mut Endpoint,
        side: Side,
        owner: &Caller,
        secrets: &mut Secrets,
    ) -> error::Result<()> {
        let Some(source) = &endpoint.password else { return Ok(()) };
        let password = self.read_secret(source, owner);
        let password = password.map_err(|error| error.within(format_args!("the password of the {}", side.name())))?;
        let reference = secrets.keep(format!("{}.password", side.name()), password);
        endpoint.secret_properties.insert("password".to_owned(), reference);
        Ok(())
    }

    pub(super) fn read_secret(&self, source: &PasswordSource, owner: &Caller) -> error::Result<String> {
        let context = self.site.context(owner, Secrets::default(), Arc::default());
        let hadoop = self.site.hadoop(owner);
        password_file::read(&self.site.locate(source.file()?, &hadoop, owner)?, &hadoop, &context)
    }

    /// The server chooses Hadoop's files and user. A job may only override some settings.
    fn bind_hadoop(&self, bound: &mut BoundJob, authority: Authority) -> error::Result<()> {
        let asked = std::mem::replace(&mut bound.job.hadoop, self.site.hadoop(authority.caller));
        let HadoopSpec { conf_dir, conf_files, hive_site, secret_overrides, user, overrides } = asked;
        let names_files = conf_dir.is_some() || hive_site.is_some() || !conf_files.is_empty();
        if names_files || !secret_overrides.is_empty() || !(user.is_empty() || user == bound.job.hadoop.user) {
            return Err(
                Error::invalid("the server chooses Hadoop's files and user").hint("Give only {hadoop.overrides}")
            );
        }
        // A job that could choose S3's endpoint would get the keys of its link sent there.
        let has_link = Side::BOTH.iter().any(|side| bound.job.endpoint(*side).link.is_some());
        if has_link && let Some(key) = overrides.keys().find(|key| key.starts_with(storage::S3_PREFIX)) {
            return Err(Error::invalid(format!("a job with a link takes {} from a link to its files", quoted(key))));
        }
        if let Some(key) = self.site.apply_overrides(&overrides, &mut bound.job.hadoop, &mut bound.secrets).first() {
            return Err(Error::invalid(format!("a caller may not set Hadoop's {}. Leave it out", quoted(key))));
        }
        if authority.is_stored
            && let Some(key) = bound.job.hadoop.secret_overrides.keys().next()
        {
            return Err(Error::invalid(format!("others can read a job, so keep {} in a link", quoted(key))));
        }
        Ok(())
    }

    fn bind_link(&self, link: &Link, side: Side, bound: &mut BoundJob, caller: &Caller) -> Result<error::Result<()>> {
        let kind = link_kind(link.connector_id)?;
        if let Err(error) = self.expect_same_file(link, caller)? {
            return Ok(Err(error));
        }
        let endpoint = bound.job.endpoint_mut(side);
        let names_another_kind = endpoint.kind.as_ref().is_some_and(|named| named != kind.connector());
        if names_another_kind || !endpoint.properties.is_empty() || endpoint.password.is_some() {
            return Ok(Err(Error::invalid(
                "beside a link, leave out kind, properties and password: the link has them",
            )));
        }
        endpoint.kind = Some(kind.connector().to_owned());
        let BoundJob { job, secrets, findings, .. } = bound;
        Ok(kind.bind(&link.inputs, Binding { job, side, site: &self.site, caller, secrets, findings }))
    }

    /// A change of a link holds up only the jobs that use it then, so a later job's owner must hear of it too.
    pub(super) fn warn_of_changed_links(&self, bound: &mut BoundJob, owner: &Caller) -> Result<()> {
        for (side, link) in Side::BOTH.into_iter().zip(&bound.links) {
            let Some(link) = link else { continue };
            let editor = Caller { user: link.updated.user.clone(), ..Caller::default() };
            if editor.user != owner.user && !self.acts_for(link.created.user.as_deref(), &editor)? {
                let editor = who(editor.name());
                let warning =
                    format!("{editor}, who does not own link {}, has changed it last. Check where it leads", link.id);
                bound.findings.warn(side.name(), warning);
            }
        }
        Ok(())
    }

    /// A relative path in another user's link would name a file of the caller's own.
    pub(super) fn expect_same_file(&self, link: &Link, caller: &Caller) -> Result<error::Result<()>> {
        let database = link_kind(link.connector_id)?.database(&link.inputs, &mut Secrets::default());
        let Some(Ok(database)) = database else { return Ok(Ok(())) };
        let path = database.url.strip_prefix("jdbc:sqlite:").map(|path| path.trim_start_matches("file:"));
        let Some(path) = path.filter(|_| caller.home.is_none() && link.created.user.is_some()) else {
            return Ok(Ok(()));
        };
        let file_of = |user| storage::permitted_path(Path::new(path), &self.site.local_access(user)).ok();
        let owner = Caller { user: link.created.user.clone(), ..Caller::default() };
        if Path::new(path).is_absolute() || file_of(caller) == file_of(&owner) {
            return Ok(Ok(()));
        }
        Ok(Err(Error::invalid(format!(
            "link {} names a file in its owner's local root. To share a SQLite database, give its full path in one of \
             ladle.local.roots that has no @USER@",
            link.id
        ))))
    }

    /// A source or target without a link needs the same rights as creating such a link would.
    fn authorize_own_addresses(&self, bound: &BoundJob, authority: Authority) -> Result<()> {
        if bound.links.iter().all(Option::is_some) {
            return Ok(());
        }
        // Validation reports a source or target that cannot be parsed.
        let Ok(spec) = bound.ends() else { return Ok(()) };
        let ends = [(spec.source.kind(), spec.source.login()), (spec.sink.kind(), spec.sink.login())];
        let rights = self.rights(authority.caller)?;
        for ((connector, login), link) in ends.into_iter().zip(&bound.links) {
            if link.is_some() {
                continue;
            }
            let form = LINK_KINDS.iter().find(|kind| kind.stands_for(connector, login)).map(|kind| kind.form());
            let resource = Resource { kind: ResourceKind::Connector, id: form.map(|form| form.id) };
            if !rights.allow(Action::Read, resource, None) {
                let name = form.map_or("all connectors", |form| form.name);
                return Err(self.lacks(authority.caller, authority.event, Action::Read, name));
            }
            if login.is_some_and(|login| login.names_kerberos_identity()) {
                self.expect_lender(authority.caller, authority.event)?;
            }
        }
        Ok(())
    }
}

/// Takes the secrets out of a source or target that has its own URL instead of a link.
fn own_address(side: Side, bound: &mut BoundJob, authority: Authority) -> error::Result<()> {
    if !bound.job.endpoint(side).secret_properties.is_empty() {
        return Err(Error::invalid("give a password among the properties, and no secret_properties"));
    }
    engine::extract_secrets(&mut bound.job, side, &mut bound.secrets)?;
    if authority.is_stored && !bound.job.endpoint(side).secret_properties.is_empty() {
        let hint = if side == Side::Source {
            "Use {source.link}, or name a file in {source.password}"
        } else {
            "Use {target.link}, or name a file in {target.password}"
        };
        return Err(Error::invalid("others can read a job, so it cannot hold a password").hint(hint));
    }
    Ok(())
}
