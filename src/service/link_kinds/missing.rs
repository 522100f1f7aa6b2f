//! `missing-connector` keeps a link migrated from Sqoop whose connector Ladle lacks, so that no input is lost.

use super::{Binding, LinkKind};
use crate::data::caller::Caller;
use crate::data::catalogue::{Config, Input, InputKind, LinkForm};
use crate::data::error::Error;
use crate::data::error::Result;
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
pub const LINK_INPUTS: Input = Input {
    id: 103,
    name: "linkConfig.inputs",
    kind: InputKind::Map,
    label: "Inputs",
    help: "The values that it had in Sqoop",
};

pub static FORM: LinkForm = LinkForm {
    id: 100,
    name: "missing-connector",
    version: 1,
    configs: &[Config {
        id: 101,
        name: "linkConfig",
        label: "As it was in Sqoop",
        help: "Ladle lacks this connector",
        inputs: &[ORIGINAL, SECRETS, LINK_INPUTS],
    }],
};

pub struct Missing;

fn refusal(link: &Inputs) -> Error {
    let name = link.text(&ORIGINAL).unwrap_or("this connector").escape_debug();
    Error::invalid(format!("Ladle lacks {name}. Use a link of another connector"))
}

impl LinkKind for Missing {
    fn form(&self) -> &'static LinkForm {
        &FORM
    }

    fn connector(&self) -> &'static str {
        "missing"
    }

    fn check(&self, link: &Inputs, _: &Site, _: &Caller, findings: &mut Findings) {
        findings.error("linkConfig", refusal(link));
    }

    fn bind(&self, link: &Inputs, _: Binding) -> Result<()> {
        Err(refusal(link))
    }

    fn left_to_do(&self, link: &Inputs) -> Option<String> {
        Some(format!("is disabled, since Ladle lacks {}", link.text(&ORIGINAL)?))
    }

    fn conceal(&self, link: &mut Inputs) {
        link.remove(&SECRETS);
    }
}
