//! Reading, saving and deleting links. No link is returned with its password.

use serde_json::{Value, json};

use super::audit::Event;
use super::link_kinds::hdfs::inputs::FORM as HDFS;
use super::rights::Operation;
use super::{ReadAt, Result, Service, changes, link_kind, names};
use crate::data::access::{Action, Resource, ResourceKind};
use crate::data::caller::Caller;
use crate::data::control::lock;
use crate::data::fault::Code;
use crate::data::findings::{Findings, Verdict, describe_errors};
use crate::data::inputs::Inputs;
use crate::data::link::{Link, LinkDraft};
use crate::data::stamp::Stamp;

const LINK: ResourceKind = ResourceKind::Link;

impl Service {
    /// Resolves a link's name or id to its id. The link need not exist.
    pub fn link_id(&self, key: &str) -> Result<i64> {
        self.id_of(LINK, key, |name| self.repository.find_link_id(name))
    }

    pub fn link(&self, id: i64, caller: &Caller) -> Result<Link> {
        self.authorize(caller, Operation::Get, LINK, id)?;
        concealed(self.link_with_secrets(id)?)
    }

    /// The stored link, to fill in a partial update. Needs EDIT but not SEE, so never show it to the caller.
    pub fn link_to_update(&self, id: i64, caller: &Caller) -> Result<Link> {
        self.authorize(caller, Operation::Update, LINK, id)?;
        concealed(self.link_with_secrets(id)?)
    }

    pub fn links(&self, connector_id: Option<i64>, caller: &Caller) -> Result<Vec<Link>> {
        let rights = self.rights(caller)?;
        let mut links = match connector_id {
            Some(id) => self.repository.find_links_for_connector(id)?,
            None => self.repository.find_links()?,
        };
        links.retain(|link| rights.allow(Action::See, Resource::one(LINK, link.id), link.created.user.as_deref()));
        links.into_iter().map(concealed).collect()
    }

    pub fn create_link(&self, draft: &LinkDraft, caller: &Caller) -> Result<Verdict> {
        let mut findings = Findings::default();
        let event = Event::new("create", "link", "").named(draft.name.as_deref());
        self.check_draft(draft, caller, &event, &mut findings)?;
        let mut created = None;
        if !findings.has_errors() {
            let id = self.repository.create_link(draft, &Stamp::now(caller.name()))?;
            self.audit.done(
                caller,
                &Event { id: id.to_string(), ..event },
                shown_inputs(draft.connector_id, &draft.inputs)?,
            );
            created = Some(id);
        }
        Ok(Verdict { created, findings })
    }

    /// The caller's own link to Hadoop's default file system, which is created if they have none.
    pub fn default_files_link(&self, caller: &Caller) -> Result<i64> {
        let is_default = |link: &Link| {
            link.name.is_none() && link.enabled && link.inputs == Inputs::default() && link.created.user == caller.user
        };
        if let Some(link) = self.repository.find_links_for_connector(HDFS.id)?.into_iter().find(is_default) {
            return Ok(link.id);
        }
        let draft = LinkDraft { name: None, enabled: true, connector_id: HDFS.id, inputs: Inputs::default() };
        self.create_link(&draft, caller)?
            .created
            .ok_or_else(|| Code::LinkNotSaved.because("HDFS's default link was refused"))
    }

    /// An enabled link of the caller's own that has these inputs. Another user could point theirs elsewhere at any time.
    pub fn find_link_like(&self, draft: &LinkDraft, caller: &Caller) -> Result<Option<i64>> {
        let mut shown = draft.inputs.clone();
        link_kind(draft.connector_id)?.conceal(&mut shown);
        for known in self.links(Some(draft.connector_id), caller)? {
            if !known.enabled || known.inputs != shown || known.created.user != caller.user {
                continue;
            }
            if shown == draft.inputs || self.link_with_secrets(known.id)?.inputs == draft.inputs {
                return Ok(Some(known.id));
            }
        }
        Ok(None)
    }

    /// `title`, with a number if a link has that name.
    pub fn free_link_name(&self, title: &str) -> Result<String> {
        let mut name = title.to_owned();
        let mut count = 1;
        while self.repository.find_link_id(&name)?.is_some() {
            count += 1;
            name = format!("{title} {count}");
        }
        Ok(name)
    }

    /// Replaces all inputs, except for the passwords that the caller was never shown.
    pub fn update_link(&self, id: i64, mut draft: LinkDraft, read_at: ReadAt, caller: &Caller) -> Result<Verdict> {
        let mut findings = Findings::default();
        let event = self.complete_update(id, &mut draft, caller, &mut findings)?;
        self.check_draft(&draft, caller, &event, &mut findings)?;
        if findings.has_errors() {
            return Ok(Verdict { created: None, findings });
        }
        // It also keeps a job's update from clearing an obstacle that it has not seen.
        let scheduling = lock(&self.scheduling);
        let jobs = self.repository.find_jobs_of_link(id)?;
        let subscriptions =
            Vec::from_iter(jobs.iter().filter_map(|job| self.subscription_of(job, caller, &event).ok()?));
        let stored = self.link_with_secrets(id)?;
        read_at.expect_fresh("link", &stored.created, &stored.updated, caller)?;
        let old = shown_inputs(stored.connector_id, &stored.inputs)?;
        let new = shown_inputs(stored.connector_id, &draft.inputs)?;
        let obstacles = if old == new { Vec::new() } else { self.approvals_for_link(&stored, caller)? };
        self.repository.update_link(id, &draft, &obstacles, &Stamp::now(caller.name()))?;
        drop(scheduling);
        for subscription in subscriptions {
            self.drop_if_left(subscription, caller, &event, &mut findings);
        }
        if !obstacles.is_empty() {
            let count = obstacles.len();
            findings.warn(
                "linkConfig",
                format_args!("jobs of other users that now wait for their owner to save them: {count}"),
            );
        }
        let password = if old == new && stored.inputs != draft.inputs { "changed" } else { "kept" };
        let old = json!({ "name": stored.name, "inputs": old, "password": "kept" });
        let new = json!({ "name": draft.name, "inputs": new, "password": password });
        self.audit.done(caller, &event, changes::describe(&old, &new));
        Ok(Verdict { created: None, findings })
    }

    /// A link that leads elsewhere would send a job's rows there, or feed it other rows, as the job's owner.
    fn approvals_for_link(&self, link: &Link, caller: &Caller) -> Result<Vec<(i64, String)>> {
        let rights = self.rights(caller)?;
        let obstacle = Self::needs_approval(caller.name(), &format!("link {} of this job", link.id));
        let jobs = self.repository.find_jobs_of_link(link.id)?.into_iter();
        Ok(jobs
            .filter(|job| !rights.stand_for(job.created.user.as_deref()))
            .map(|job| (job.id, obstacle.clone()))
            .collect())
    }

    pub(super) fn complete_update(
        &self,
        id: i64,
        draft: &mut LinkDraft,
        caller: &Caller,
        findings: &mut Findings,
    ) -> Result<Event> {
        let event = self.authorize(caller, Operation::Update, LINK, id)?;
        let stored = self.link_with_secrets(id)?;
        if draft.connector_id != stored.connector_id {
            return Err(Code::BadArgument.because("a link cannot change its connector. Create another link"));
        }
        link_kind(stored.connector_id)?.restore(&stored.inputs, &mut draft.inputs, findings);
        Ok(event)
    }

    pub fn enable_link(&self, id: i64, enabled: bool, caller: &Caller) -> Result<()> {
        let event = self.authorize(caller, if enabled { Operation::Enable } else { Operation::Disable }, LINK, id)?;
        self.repository.enable_link(id, enabled)?;
        self.audit.done(caller, &event, "");
        Ok(())
    }

    pub fn delete_link(&self, id: i64, caller: &Caller) -> Result<()> {
        let event = self.authorize(caller, Operation::Delete, LINK, id)?;
        self.repository.delete_link(id)?;
        self.audit.done(caller, &event, "");
        Ok(())
    }

    /// Rights come first, since the check of the inputs connects to wherever they point.
    pub(super) fn check_draft(
        &self,
        draft: &LinkDraft,
        caller: &Caller,
        event: &Event,
        findings: &mut Findings,
    ) -> Result<()> {
        let connector = link_kind(draft.connector_id)?;
        if !self.rights(caller)?.allow(Action::Read, Resource::one(ResourceKind::Connector, draft.connector_id), None) {
            return Err(self.lacks(caller, event, Action::Read, connector.form().name));
        }
        if connector.borrows_servers_identity(&draft.inputs) {
            self.expect_lender(caller, event)?;
        }
        names::check(draft.name.as_deref())?;
        let _turn = self.turns.take(caller)?;
        connector.check(&draft.inputs, &self.site, caller, findings);
        if findings.has_errors() {
            self.audit.refused(caller, event, describe_errors([&*findings]));
        }
        Ok(())
    }

    pub(super) fn link_with_secrets(&self, id: i64) -> Result<Link> {
        self.repository.find_link(id)?.ok_or_else(|| Code::LinkNotFound.because(format_args!("there is no link {id}")))
    }
}

fn concealed(mut link: Link) -> Result<Link> {
    link_kind(link.connector_id)?.conceal(&mut link.inputs);
    Ok(link)
}

/// A link's inputs without its passwords.
fn shown_inputs(connector_id: i64, inputs: &Inputs) -> Result<Value> {
    let mut shown = inputs.clone();
    link_kind(connector_id)?.conceal(&mut shown);
    Ok(Value::Object(shown.iter().map(|(name, value)| (name.to_owned(), json!(value))).collect()))
}
