//! Makes a server job from a pasted command line. The command's logins and file system become links.

use std::collections::BTreeMap;

use super::flag_names::FlagNames;
use super::pasted::{self, Pasted};
use crate::connectors::cells::config::Store;
use crate::connectors::hive::config::SITES_HIVE;
use crate::connectors::shared::login::{DatabaseSpec, for_bridge};
use crate::connectors::{SinkSpec, SourceSpec};
use crate::data::caller::Caller;
use crate::data::catalogue::{Input, LinkForm};
use crate::data::error::Error;
use crate::data::fault::{Code, Fault};
use crate::data::findings::describe_errors;
use crate::data::hadoop::HadoopSpec;
use crate::data::inputs::{InputValue, Inputs};
use crate::data::link::LinkDraft;
use crate::data::yarn::is_job_setting;
use crate::job::{Mode, Side};
use crate::repository::JobContent;
use crate::service::link_kinds::{cells, hdfs, hive, jdbc, link_kind};
use crate::service::{self, Service, logged_by};

const MAX_TITLE_CHARS: usize = 60;

/// Creates the links that the caller lacks for the job, unless the job is refused. Gives the job's id, and what its user should know.
pub fn create_job(
    service: &Service,
    line: &str,
    name: Option<String>,
    password: Option<String>,
    caller: &Caller,
) -> Result<(i64, Vec<String>), Fault> {
    service::check_name(name.as_deref())?;
    let (pasted, mut notes) = logged_by(|| pasted::read(line));
    let mut pasted = pasted.map_err(|error| Error::invalid(FlagNames::Import.explain(&error)))?;
    if pasted.value_of("catalog").is_some_and(|url| url != SITES_HIVE) {
        let advice =
            "a line with --catalog has no link. Give --catalog hive: for this server's Metastore, or apply a job file";
        return Err(Code::BadArgument.because(advice));
    }
    let (mut job, checkpoint) = pasted.spec.to_job()?;
    job.name = name;
    let overrides = pasted.settings.extract_if(.., |key, _| is_job_setting(key)).collect();
    job.hadoop = HadoopSpec { overrides, ..HadoopSpec::default() };
    if job.tables[0].mode == Some(Mode::Create) {
        notes.push("As in Sqoop, a run fails once the folder exists. Add --delete-target-dir to repeat it.".into());
    }

    let wanted = [source_link(&pasted, password.as_deref()), target_link(&pasted, password.as_deref())];
    if !wanted.iter().any(|link| link.form.id == hdfs::inputs::FORM.id) {
        for key in pasted.settings.keys() {
            notes.push(format!("-D {key} is left out: only a link to files has settings."));
        }
    }
    let mut new_links = Vec::new();
    let save = || {
        for (side, link) in Side::BOTH.into_iter().zip(wanted) {
            let id = link.find_or_create(service, pasted.has_password_elsewhere, caller, &mut notes, &mut new_links)?;
            job.endpoint_mut(side).use_link(id);
        }
        let verdict = service.create_job(&JobContent { job, checkpoint, ..JobContent::default() }, true, caller)?;
        verdict.created.ok_or_else(|| Code::BadArgument.because(describe_errors([&verdict.findings])))
    };
    let saved = save();
    if saved.is_err() {
        for id in new_links {
            service.delete_link(id, caller)?;
        }
    }
    Ok((saved?, notes))
}

struct WantedLink {
    form: &'static LinkForm,
    /// The name that a new link gets.
    title: String,
    inputs: Inputs,
}

impl WantedLink {
    fn new(form: &'static LinkForm, title: &str) -> Self {
        let title = title.chars().filter(|letter| !letter.is_control()).take(MAX_TITLE_CHARS).collect();
        Self { form, title, inputs: Inputs::default() }
    }

    /// Each input gets the value of its flag.
    fn with_flags(mut self, pasted: &Pasted, pairs: &[(&Input, &str)]) -> Self {
        for (input, flag) in pairs {
            self.inputs.set_text(input, pasted.value_of(flag));
        }
        self
    }

    fn with_map(mut self, input: &Input, entries: BTreeMap<String, String>) -> Self {
        if !entries.is_empty() {
            self.inputs.set(input, InputValue::Map(entries));
        }
        self
    }

    fn find_or_create(
        self,
        service: &Service,
        has_password_elsewhere: bool,
        caller: &Caller,
        notes: &mut Vec<String>,
        new_links: &mut Vec<i64>,
    ) -> Result<i64, Fault> {
        let mut draft = LinkDraft { name: None, enabled: true, connector_id: self.form.id, inputs: self.inputs };
        if let Some(id) = service.find_link_like(&draft, caller)? {
            return Ok(id);
        }
        let mut shown = draft.inputs.clone();
        link_kind(self.form.id)?.conceal(&mut shown);
        let lacks_password = shown == draft.inputs;
        if has_password_elsewhere && lacks_password && self.form.id == jdbc::inputs::FORM.id {
            let advice = "the server cannot read the line's password, and you have no link with this login. Enter it";
            return Err(Code::BadArgument.because(advice));
        }
        let name = service.free_link_name(&self.title)?;
        draft.name = Some(name.clone());
        let verdict = service.create_link(&draft, caller)?;
        let id = verdict.created.ok_or_else(|| Code::BadArgument.because(describe_errors([&verdict.findings])))?;
        new_links.push(id);
        notes.push(format!("The link {name} is new."));
        notes.extend(verdict.findings.iter().map(|finding| format!("{name}: {}", finding.message)));
        Ok(id)
    }
}

fn source_link(pasted: &Pasted, password: Option<&str>) -> WantedLink {
    match &pasted.spec.source {
        SourceSpec::Database(source) => database_link(&source.database, pasted, password),
        SourceSpec::Hive(_) => hive_link(pasted),
        SourceSpec::Iceberg(source) if source.table.catalog.is_some() => hive_link(pasted),
        _ => files_link(pasted),
    }
}

fn target_link(pasted: &Pasted, password: Option<&str>) -> WantedLink {
    match &pasted.spec.sink {
        SinkSpec::Database(sink) => database_link(&sink.database, pasted, password),
        SinkSpec::Hive(_) => hive_link(pasted),
        SinkSpec::Iceberg(sink) if sink.table.catalog.is_some() => hive_link(pasted),
        SinkSpec::Cells(sink) => cells_link(&sink.store, pasted),
        _ => files_link(pasted),
    }
}

fn database_link(database: &DatabaseSpec, pasted: &Pasted, password: Option<&str>) -> WantedLink {
    use jdbc::inputs::{FORM, PASSWORD, PROPERTIES, URL, USER};

    // The host and the database's name.
    let mut place: Vec<_> = database.url.rsplit(['/', '@']).take(2).filter(|part| !part.is_empty()).collect();
    place.reverse();
    let mut properties = database.properties.clone();
    properties.retain(|name, _| name.starts_with(for_bridge::PREFIX));
    for flag in pasted.flags.iter().filter(|flag| flag.name == "connection-param") {
        if let Some((name, value)) = flag.value.as_ref().and_then(|setting| setting.split_once('=')) {
            properties.insert(name.trim().to_owned(), value.to_owned());
        }
    }
    let mut link = WantedLink::new(&FORM, &place.join(" "))
        .with_flags(pasted, &[(&URL, "connect"), (&USER, "username"), (&PASSWORD, "password")])
        .with_map(&PROPERTIES, properties);
    link.inputs.set_text(&PASSWORD, password);
    link
}

fn files_link(pasted: &Pasted) -> WantedLink {
    use hdfs::inputs::{FORM, OVERRIDES, URI};

    let mut settings = pasted.settings.clone();
    let file_system = settings.remove("fs.defaultFS");
    let mut link = WantedLink::new(&FORM, "Files").with_map(&OVERRIDES, settings);
    link.inputs.set_text(&URI, file_system);
    link
}

fn hive_link(pasted: &Pasted) -> WantedLink {
    let login = [(&hive::SERVER, "hs2-url"), (&hive::USER, "hs2-user"), (&hive::PASSWORD, "hs2-password")];
    WantedLink::new(&hive::FORM, "Hive").with_flags(pasted, &login)
}

fn cells_link(store: &Store, pasted: &Pasted) -> WantedLink {
    let login = [
        (&cells::ZOOKEEPERS, "accumulo-zookeepers"),
        (&cells::INSTANCE, "accumulo-instance"),
        (&cells::USER, "accumulo-user"),
        (&cells::PASSWORD, "accumulo-password"),
    ];
    match store {
        Store::Hbase { .. } => WantedLink::new(&cells::HBASE, "HBase"),
        Store::Accumulo { .. } => WantedLink::new(&cells::ACCUMULO, "Accumulo").with_flags(pasted, &login),
    }
}
