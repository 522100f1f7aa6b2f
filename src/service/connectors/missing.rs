//! `missing-connector` keeps a moved-in link or job whose own connector Ladle lacks, so that nothing of it is lost.

use super::{Connector, End};
use crate::connectors::{SinkSpec, SourceSpec};
use crate::data::caller::Caller;
use crate::data::catalogue::{Config, Configurable, ConfigurableKind, Input, InputKind, Section};
use crate::data::findings::Findings;
use crate::data::inputs::Inputs;
use crate::service::site::Site;

pub const ORIGINAL: Input = Input {
    id: 101,
    name: "linkConfig.connector",
    kind: InputKind::Text { size: 255 },
    label: "Connector",
    help: "The connector that this link had in Sqoop",
};
pub const SECRETS: Input = Input {
    id: 102,
    name: "linkConfig.secrets",
    kind: InputKind::Password { size: -1 },
    label: "Secrets",
    help: "Its inputs that may hold a password, as JSON. Only a dump with --include-sensitive shows them",
};
pub const LINK_INPUTS: Input = kept_inputs(103, "linkConfig.inputs");
pub const FROM_INPUTS: Input = kept_inputs(104, "fromJobConfig.inputs");
pub const TO_INPUTS: Input = kept_inputs(105, "toJobConfig.inputs");

const fn kept_inputs(id: i64, name: &'static str) -> Input {
    Input { id, name, kind: InputKind::Map, label: "Inputs", help: "The values that it had in Sqoop" }
}

const fn config(id: i64, section: Section, name: &'static str, inputs: &'static [Input]) -> Config {
    Config { id, section, name, label: "As it was in Sqoop", help: "Ladle lacks this connector", inputs }
}

pub static CATALOGUE: Configurable = Configurable {
    id: 100,
    kind: ConfigurableKind::Connector,
    name: "missing-connector",
    class: "ladle.MissingConnector",
    version: 1,
    configs: &[
        config(101, Section::Link, "linkConfig", &[ORIGINAL, SECRETS, LINK_INPUTS]),
        config(102, Section::From, "fromJobConfig", &[FROM_INPUTS]),
        config(103, Section::To, "toJobConfig", &[TO_INPUTS]),
    ],
};

pub struct Missing;

fn refuse(link: &Inputs, subject: &'static str, findings: &mut Findings) {
    let name = link.text(&ORIGINAL).unwrap_or("this connector").escape_debug();
    findings.error(subject, format_args!("Ladle lacks {name}. Use a link of another connector"));
}

impl Connector for Missing {
    fn catalogue(&self) -> &'static Configurable {
        &CATALOGUE
    }

    fn check_link(&self, link: &Inputs, _: &Site, _: &Caller, findings: &mut Findings) {
        refuse(link, "linkConfig", findings);
    }

    fn source(&self, end: End) -> Option<SourceSpec> {
        refuse(end.link, "fromJobConfig", end.findings);
        None
    }

    fn sink(&self, end: End) -> Option<SinkSpec> {
        refuse(end.link, "toJobConfig", end.findings);
        None
    }

    fn left_to_do(&self, link: &Inputs) -> Option<String> {
        Some(format!("is disabled, since Ladle lacks {}", link.text(&ORIGINAL)?))
    }

    fn conceal(&self, link: &mut Inputs) {
        link.remove(&SECRETS);
    }
}
