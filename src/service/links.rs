//! Reading, saving and deleting links. No link is returned with its password.

use super::audit::Event;
use super::link_kinds::hdfs::inputs::FORM as HDFS;
use super::rights::Operation;
use super::{Result, Service, link_kind, names};
use crate::data::access::{Action, Resource, ResourceKind};
use crate::data::caller::Caller;
use crate::data::fault::Code;
use crate::data::findings::{Findings, Verdict, describe_errors};
use crate::data::inputs::Inputs;
use crate::data::link::{Link, LinkDraft};
use crate::data::stamp::Stamp;

const LINK: ResourceKind = ResourceKind::Link;

impl Service {
    /// Resolves a link's name or id to its id. The link need not exist.
    pub fn link_id(&self, key: &str) -> Result<i64> {
        names::id_of("link", key, |name| self.repository.find_link_id(name))
    }

    pub fn link(&self, id: i64, caller: &Caller) -> Result<Link> {
        self.authorize(caller, Operation::Get, LINK, id)?;
        concealed(self.link_with_secrets(id)?)
    }

    /// The stored link, to fill in a partial update. Needs WRITE but not READ, so never show it to the caller.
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
        links.retain(|link| rights.allow(Action::Read, Resource::one(LINK, link.id), link.created.user.as_deref()));
        links.into_iter().map(concealed).collect()
    }

    pub fn create_link(&self, draft: &LinkDraft, caller: &Caller) -> Result<Verdict> {
        let mut findings = Findings::default();
        self.check_draft(draft, caller, &Event::new("create", "link", ""), &mut findings)?;
        let mut created = None;
        if !findings.has_errors() {
            let id = self.repository.create_link(draft, &Stamp::now(caller.name()))?;
            self.audit.done(caller, &Event::new("create", "link", id), draft.name.as_deref().unwrap_or_default());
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

    /// An enabled link that the caller may use, and that has these inputs.
    pub fn find_link_like(&self, draft: &LinkDraft, caller: &Caller) -> Result<Option<i64>> {
        let mut shown = draft.inputs.clone();
        link_kind(draft.connector_id)?.conceal(&mut shown);
        for known in self.links(Some(draft.connector_id), caller)? {
            if !known.enabled || known.inputs != shown {
                continue;
            }
            // Inputs with their own password must not tell whether another user's link has the same.
            let is_own = known.created.user == caller.user;
            if shown == draft.inputs || (is_own && self.link_with_secrets(known.id)?.inputs == draft.inputs) {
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

    pub fn check_name(&self, name: Option<&str>) -> Result<()> {
        names::check(name, !self.access.is_enforced)
    }

    /// Replaces all inputs, except for the passwords that the caller was never shown.
    pub fn update_link(&self, id: i64, mut draft: LinkDraft, caller: &Caller) -> Result<Verdict> {
        let mut findings = Findings::default();
        let event = self.complete_update(id, &mut draft, caller, &mut findings)?;
        self.check_draft(&draft, caller, &event, &mut findings)?;
        if !findings.has_errors() {
            self.repository.update_link(id, &draft, &Stamp::now(caller.name()))?;
            self.audit.done(caller, &event, draft.name.unwrap_or_default());
        }
        Ok(Verdict { created: None, findings })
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
        names::check(draft.name.as_deref(), !self.access.is_enforced)?;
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
