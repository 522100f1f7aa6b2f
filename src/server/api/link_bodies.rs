//! Connectors, links and jobs in `/api/v1`. The comments are the descriptions in its OpenAPI document.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::data::catalogue::{Config, Configurable, Input, InputKind, Section};
use crate::data::error::quoted;
use crate::data::fault::Code;
use crate::data::findings::{Findings, Severity, Verdict, describe_errors};
use crate::data::inputs::{InputValue, Inputs};
use crate::data::link::{Link, LinkDraft};
use crate::data::stored_job::{Job, JobEnd};
use crate::service::connectors::{catalogue_of, find_catalogue};
use crate::sqoop::v2::wire::Result;

/// By the full name of each input.
pub type Values = BTreeMap<String, InputValue>;

#[derive(Serialize, JsonSchema)]
pub struct Catalogue {
    pub connectors: Vec<ConnectorForms>,
    /// What every job has.
    pub driver: Vec<Form>,
}

#[derive(Serialize, JsonSchema)]
pub struct ConnectorForms {
    name: &'static str,
    link: Vec<Form>,
    /// Empty where it cannot be read.
    from: Vec<Form>,
    to: Vec<Form>,
}

#[derive(Serialize, JsonSchema)]
pub struct Form {
    name: &'static str,
    label: &'static str,
    help: &'static str,
    inputs: Vec<FormInput>,
}

#[derive(Serialize, JsonSchema)]
struct FormInput {
    name: &'static str,
    /// text, password, list (text with commas), choice, integer, time (epoch milliseconds), boolean or map.
    kind: &'static str,
    choices: &'static [&'static str],
    label: &'static str,
    help: &'static str,
}

impl From<&Configurable> for ConnectorForms {
    fn from(connector: &Configurable) -> Self {
        let [link, from, to] = [Section::Link, Section::From, Section::To].map(|section| forms(connector, section));
        Self { name: connector.name, link, from, to }
    }
}

fn kind_name(kind: InputKind) -> &'static str {
    match kind {
        InputKind::Text { .. } => "text",
        InputKind::Password { .. } => "password",
        InputKind::Integer => "integer",
        InputKind::Boolean => "boolean",
        InputKind::Choice(_) => "choice",
        InputKind::Map => "map",
        InputKind::List => "list",
        InputKind::DateTime => "time",
    }
}

pub fn forms(owner: &Configurable, section: Section) -> Vec<Form> {
    let input = |&Input { name, kind, label, help, .. }: &Input| {
        let choices = if let InputKind::Choice(choices) = kind { choices } else { &[] };
        FormInput { name, kind: kind_name(kind), choices, label, help }
    };
    let form = |&Config { name, label, help, inputs, .. }: &Config| Form {
        name,
        label,
        help,
        inputs: inputs.iter().map(input).collect(),
    };
    owner.configs_of(section).map(form).collect()
}

pub fn read_values(values: Values, owner: &Configurable, section: Section) -> Result<Inputs> {
    let mut inputs = Inputs::default();
    for (name, value) in values {
        let unknown = || Code::BadArgument.because(format_args!("{} has no input {} here", owner.name, quoted(&name)));
        let input = owner.inputs_of(section).find(|input| input.name == name).ok_or_else(unknown)?;
        match (input.kind, &value) {
            (InputKind::Choice(choices), InputValue::Text(text)) if !choices.contains(&text.as_str()) => {
                return Err(Code::NotAChoice.because(format_args!("{name} must be one of {}", choices.join(", "))));
            }
            (InputKind::Choice(_) | InputKind::List, InputValue::Text(_))
            | (InputKind::Text { .. } | InputKind::Password { .. }, InputValue::Text(_))
            | (InputKind::Integer | InputKind::DateTime, InputValue::Integer(_))
            | (InputKind::Boolean, InputValue::Boolean(_))
            | (InputKind::Map, InputValue::Map(_)) => inputs.set(input, value),
            (kind, _) => return Err(Code::BadRequest.because(format_args!("{name} must be a {}", kind_name(kind)))),
        }
    }
    Ok(inputs)
}

fn values(inputs: &Inputs) -> Values {
    inputs.iter().map(|(name, value)| (name.to_owned(), value.clone())).collect()
}

pub fn plain_name(name: Option<String>) -> Option<String> {
    name.map(|name| name.trim().to_owned()).filter(|name| !name.is_empty())
}

/// What a reply has can be sent back as it is.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LinkBody {
    /// The server chooses it. A test takes the stored password of the link with this id.
    pub id: Option<i64>,
    pub name: Option<String>,
    /// The connector's name.
    pub connector: String,
    /// Left out, a new link is enabled and an old one stays as it is.
    pub enabled: Option<bool>,
    /// No reply has a password. An update without one keeps it, unless the host changes.
    #[serde(default)]
    pub inputs: Values,
    /// Only a reply's counts.
    pub owner: Option<String>,
}

impl LinkBody {
    pub fn of(link: Link) -> Result<Self> {
        Ok(Self {
            id: Some(link.id),
            name: link.name,
            connector: catalogue_of(link.connector_id)?.name.to_owned(),
            enabled: Some(link.enabled),
            inputs: values(&link.inputs),
            owner: link.created.user,
        })
    }

    pub fn into_draft(self) -> Result<LinkDraft> {
        let connector = find_catalogue(&self.connector)?;
        let inputs = read_values(self.inputs, connector, Section::Link)?;
        let name = plain_name(self.name);
        let enabled = self.enabled != Some(false);
        Ok(LinkDraft { name, enabled, connector_id: connector.id, inputs })
    }
}

/// What a reply has can be sent back as it is.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct JobBody {
    /// Only a reply's counts.
    pub id: Option<i64>,
    pub name: Option<String>,
    /// Left out, a new job is enabled and an old one stays as it is.
    pub enabled: Option<bool>,
    pub from: EndBody,
    pub to: EndBody,
    #[serde(default)]
    pub driver: Values,
    /// Only a reply's counts.
    pub owner: Option<String>,
    /// Epoch milliseconds. Sent back, it keeps an update from undoing a mark that a run has moved since.
    pub updated: Option<i64>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EndBody {
    /// The link's id.
    pub link: i64,
    /// Only a reply's counts.
    pub connector: Option<String>,
    #[serde(default)]
    pub inputs: Values,
}

impl JobBody {
    pub fn of(job: Job) -> Result<Self> {
        let end = |end: &JobEnd| -> Result<_> {
            let connector = Some(catalogue_of(end.connector_id)?.name.to_owned());
            Ok(EndBody { link: end.link_id, connector, inputs: values(&end.inputs) })
        };
        Ok(Self {
            id: Some(job.id),
            name: job.name,
            enabled: Some(job.enabled),
            from: end(&job.from)?,
            to: end(&job.to)?,
            driver: values(&job.driver),
            owner: job.created.user,
            updated: Some(job.updated.epoch_ms),
        })
    }
}

/// The answer to saving or testing. With an error among its findings, nothing is saved and the status is 422.
#[derive(Serialize, JsonSchema)]
pub struct Checked {
    /// Of what was saved.
    pub id: Option<i64>,
    pub findings: Vec<Finding>,
    /// The errors, on one line.
    pub message: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Finding {
    /// link, from, to or driver.
    section: &'static str,
    /// The name of an input, or of a form.
    subject: &'static str,
    is_error: bool,
    message: String,
}

impl Checked {
    pub fn new(id: Option<i64>, sections: &[Findings]) -> Self {
        let names: &[_] = if sections.len() == 1 { &["link"] } else { &["from", "to", "driver"] };
        let findings = names.iter().zip(sections).flat_map(|(section, findings)| {
            findings.iter().map(|finding| Finding {
                section,
                subject: finding.subject,
                is_error: finding.severity == Severity::Error,
                message: finding.message.clone(),
            })
        });
        let message = Some(describe_errors(sections)).filter(|errors| !errors.is_empty());
        Self { id: id.filter(|_| message.is_none()), findings: findings.collect(), message }
    }
}

impl From<Verdict> for Checked {
    fn from(verdict: Verdict) -> Self {
        Self::new(verdict.created, &verdict.sections)
    }
}
