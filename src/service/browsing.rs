//! Looks through a link before a job is saved: its login, its tables, and what a run would do.

use std::sync::Arc;

use super::audit::Event;
use super::binding::Authority;
use super::jobs::link_ids;
use super::link_kinds::LOGIN_TIMEOUT;
use super::rights::Operation;
use super::{Result, Service, changes, link_kind};
use crate::connectors::files::config::FileSinkSpec;
use crate::connectors::shared::login::DatabaseSpec;
use crate::connectors::shared::sql::config::{DatabaseSourceSpec, Rows, TableName};
use crate::connectors::{SinkSpec, SourceSpec};
use crate::data::access::{Action, Resource, ResourceKind};
use crate::data::caller::Caller;
use crate::data::error;
use crate::data::fault::Code;
use crate::data::findings::Findings;
use crate::data::link::{Link, LinkDraft};
use crate::data::schema::Column;
use crate::data::secret::Secrets;
use crate::data::yarn::Executor;
use crate::engine::RunContext;
use crate::engine::{self, ListedTable, Preview, TransferSpec};
use crate::formats::options::FileFormat;
use crate::repository::JobContent;

const PREVIEW_ROWS: usize = 20;

impl Service {
    /// Tests a link, and tells whether a connection was tried. With `id`, that link's stored password is used.
    pub fn test_link(&self, id: Option<i64>, mut draft: LinkDraft, caller: &Caller) -> Result<(Findings, bool)> {
        let mut findings = Findings::default();
        if let Some(id) = id {
            self.complete_update(id, &mut draft, caller, &mut findings)?;
        }
        let event =
            Event::new("test", "link", id.map(|id| id.to_string()).unwrap_or_default()).named(draft.name.as_deref());
        self.check_draft(&draft, caller, &event, &mut findings)?;
        let _turn = self.turns.take(caller)?;
        let connector = link_kind(draft.connector_id)?;
        let is_tried = !findings.has_errors() && connector.reach(&draft.inputs, &self.site, caller, &mut findings);
        self.audit.done(caller, &event, "");
        Ok((findings, is_tried))
    }

    pub fn tables(&self, link_id: i64, schema: Option<&str>, caller: &Caller) -> Result<Vec<ListedTable>> {
        let (database, secrets) = self.database_of(link_id, schema.unwrap_or_default(), caller)?;
        let mut tables = self.look(&self.site.context(caller, secrets, Arc::default()), caller, |context| {
            engine::console(&database, context, &self.site.time_zone)?.tables(schema)
        })?;
        tables.sort_by_cached_key(|table| table.name.to_lowercase());
        Ok(tables)
    }

    pub fn columns(&self, link_id: i64, table: TableName, caller: &Caller) -> Result<Vec<Column>> {
        let (database, secrets) = self.database_of(link_id, &table.name, caller)?;
        let source = DatabaseSourceSpec::new(database, Rows::Table { table, columns: Vec::new(), filter: None });
        let sink = SinkSpec::Files(FileSinkSpec::new("/".to_owned(), FileFormat::Parquet));
        let spec = TransferSpec::new(
            SourceSpec::Database(source),
            sink,
            self.site.time_zone.clone(),
            self.site.hadoop(caller),
        );
        self.look(&self.site.context(caller, secrets, Arc::default()), caller, |context| {
            engine::columns(&spec, context)
        })
    }

    /// Previews a job's first rows. The preview is `None` if any finding is an error.
    pub fn preview(&self, content: &JobContent, caller: &Caller) -> Result<(Option<Preview>, Findings)> {
        self.authorize_links(&content.job, caller)?;
        for id in link_ids(&content.job) {
            self.enabled_link(id)?;
        }
        let event = match content.job.source.link_id() {
            Some(id) => self.event_about("preview", ResourceKind::Link, id),
            None => Event::new("preview", "job", "")
                .named(content.job.source.url.as_deref().filter(|url| !url.contains(['?', ';', '@']))),
        };
        let authority = Authority { caller, event: &event, is_stored: true };
        let (mut bound, spec) = self.check(&content.job, &content.checkpoint, authority)?;
        if spec.is_some() && content.job.one_commit {
            bound.findings.error("tables", "a job that commits its tables at once, as any job file does, has no preview. Use `ladle run --dry-run`");
        }
        if bound.findings.has_errors() {
            return Ok((None, bound.findings));
        }
        self.read_password_files(&mut bound, caller)?;
        bound.job.executor = Some(Executor::Local);
        bound.job.accept_as_the_site_does(&self.site.accept);
        let spec = engine::resolve(&bound.job, bound.table(), &content.checkpoint, &self.site_for(&bound, caller))?;
        let preview = self.look(&self.context_of(&bound, caller, Arc::default())?, caller, |context| {
            context.control.limit_memory(self.queue.memory_without_place());
            engine::preview(&spec, context, PREVIEW_ROWS)
        });
        let rows_read = changes::rows_read_by(&content.job);
        match &preview {
            Ok(_) => self.audit.done(caller, &event, rows_read),
            Err(_) => self.audit.failed(caller, &event, rows_read),
        }
        Ok((Some(preview?), bound.findings))
    }

    pub(super) fn enabled_link(&self, id: i64) -> Result<Link> {
        let link = self.link_with_secrets(id)?;
        if !link.enabled {
            return Err(Code::LinkDisabled.because(format_args!("link {id} is disabled. Enable it first")));
        }
        Ok(link)
    }

    /// `what` is the schema or the table that the caller looks at.
    fn database_of(&self, link_id: i64, what: &str, caller: &Caller) -> Result<(DatabaseSpec, Secrets)> {
        // Whoever may load through a link has to choose a table too.
        let resource = Resource::one(ResourceKind::Link, link_id);
        let may_load = self.rights(caller)?.allow(Action::Load, resource, None);
        let event =
            self.authorize(caller, if may_load { Operation::Load } else { Operation::Query }, resource.kind, link_id)?;
        let link = self.enabled_link(link_id)?;
        self.expect_same_file(&link, caller)??;
        self.audit.done(caller, &Event { operation: "browse", ..event }, what);
        let mut secrets = Secrets::default();
        let none = || Code::BadArgument.because(format_args!("link {link_id} is not a database link"));
        let database = link_kind(link.connector_id)?.database(&link.inputs, &mut secrets).ok_or_else(none)?;
        Ok((database?, secrets))
    }

    fn look<T>(
        &self,
        context: &RunContext,
        caller: &Caller,
        look: impl FnOnce(&RunContext) -> error::Result<T>,
    ) -> Result<T> {
        let _turn = self.turns.take(caller)?;
        match engine::with_deadline(&context.control, LOGIN_TIMEOUT, || look(context)) {
            Err(_) if context.control.is_told_to_stop() => {
                Err(Code::NoConnection.because(format_args!("no answer came within {LOGIN_TIMEOUT:?}")))
            }
            outcome => Ok(outcome?),
        }
    }
}
