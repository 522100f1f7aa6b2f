//! What each connector asks for: the inputs of its links, and the settings of a job's source and target.

use std::collections::BTreeMap;

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema};
use serde::Serialize;

use super::link_bodies::kind_name;
use crate::connectors::{SinkSpec, SourceSpec};
use crate::data::catalogue::{Config, Input, InputKind};
use crate::job::Mode;
use crate::server::call::{Call, Result};
use crate::server::reply::Answer;
use crate::service::link_kinds::link_kind;
use crate::sqoop::v2::inputs::{CONNECTORS, driver};

#[derive(Serialize, JsonSchema)]
pub struct Catalogue {
    connectors: Vec<ConnectorForms>,
    /// The inputs that every job has in Sqoop 2's APIs.
    driver: Vec<Form>,
    /// By kind: the JSON Schema of the settings that a job's source can have.
    sources: BTreeMap<&'static str, Schema>,
    /// By kind: the JSON Schema of the settings that a job's target can have.
    targets: BTreeMap<&'static str, Schema>,
    /// By kind: the modes that a job's target has.
    modes: BTreeMap<&'static str, Vec<TargetMode>>,
}

#[derive(Serialize, JsonSchema)]
struct TargetMode {
    name: Mode,
    /// Whether a table in this mode must give `key`.
    needs_key: bool,
}

#[derive(Serialize, JsonSchema)]
struct ConnectorForms {
    name: &'static str,
    /// The kind of source or target that its links lead to.
    kind: &'static str,
    link: Vec<Form>,
    /// The inputs of a job's source in Sqoop 2's APIs. Empty for a connector that only writes.
    from: Vec<Form>,
    /// The inputs of a job's target in Sqoop 2's APIs.
    to: Vec<Form>,
}

#[derive(Serialize, JsonSchema)]
struct Form {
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

pub fn get(_: &Call) -> Result<Answer> {
    let mut connectors = Vec::new();
    for connector in CONNECTORS {
        connectors.push(ConnectorForms {
            name: connector.name(),
            kind: link_kind(connector.id())?.connector(),
            link: forms(connector.link.configs),
            from: forms(connector.from.configs),
            to: forms(connector.to.configs),
        });
    }
    let mut generator =
        SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true).into_generator();
    Answer::of(&Catalogue {
        connectors,
        driver: forms(driver::PART.configs),
        sources: SourceSpec::settings_schemas(&mut generator).into_iter().collect(),
        targets: SinkSpec::settings_schemas(&mut generator).into_iter().collect(),
        modes: SinkSpec::modes_by_kind().into_iter().map(|(kind, modes)| (kind, target_modes(modes))).collect(),
    })
}

fn target_modes(modes: &[Mode]) -> Vec<TargetMode> {
    modes.iter().map(|&mode| TargetMode { name: mode, needs_key: mode.needs_key() }).collect()
}

fn forms(configs: &[Config]) -> Vec<Form> {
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
    configs.iter().map(form).collect()
}
