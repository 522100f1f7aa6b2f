//! `hbase-connector` and `accumulo-connector`: links to the stores whose clients the server's machine has.

use super::{Binding, LinkKind};
use crate::connectors::cells::config::{SITES_HBASE, accumulo_login};
use crate::connectors::shared::login::DatabaseSpec;
use crate::data::caller::Caller;
use crate::data::catalogue::{Config, Input, InputKind, LinkForm};
use crate::data::error::Result;
use crate::data::findings::Findings;
use crate::data::inputs::Inputs;
use crate::service::site::Site;

const fn input(id: i64, name: &'static str, kind: InputKind, label: &'static str, help: &'static str) -> Input {
    Input { id, name, kind, label, help }
}

const TEXT: InputKind = InputKind::Text { size: 2000 };

pub const ZOOKEEPERS: Input =
    input(147, "linkConfig.zookeepers", TEXT, "ZooKeepers", "The default is the server's own");
pub const INSTANCE: Input = input(148, "linkConfig.instance", TEXT, "Instance", "The default is the server's own");
pub const USER: Input =
    input(149, "linkConfig.username", TEXT, "Username", "Under Kerberos, it is whoever starts the job");
pub const PASSWORD: Input =
    input(150, "linkConfig.password", InputKind::Password { size: 255 }, "Password", "The Accumulo user's password");

pub static HBASE: LinkForm = LinkForm { id: 11, name: "hbase-connector", version: 1, configs: &[] };

pub static ACCUMULO: LinkForm = LinkForm {
    id: 12,
    name: "accumulo-connector",
    version: 1,
    configs: &[Config {
        id: 140,
        name: "linkConfig",
        label: "Link",
        help: "Where Accumulo is, and how to log in",
        inputs: &[ZOOKEEPERS, INSTANCE, USER, PASSWORD],
    }],
};

pub struct Hbase;

impl LinkKind for Hbase {
    fn form(&self) -> &'static LinkForm {
        &HBASE
    }

    fn connector(&self) -> &'static str {
        "cells"
    }

    fn stands_for(&self, kind: &str, login: Option<&DatabaseSpec>) -> bool {
        kind == self.connector() && login.is_none()
    }

    /// An HBase link has no inputs to check.
    fn check(&self, _: &Inputs, _: &Site, _: &Caller, _: &mut Findings) {}

    fn bind(&self, _: &Inputs, end: Binding) -> Result<()> {
        end.log_in(super::without_login(SITES_HBASE))
    }
}

pub struct Accumulo;

impl LinkKind for Accumulo {
    fn form(&self) -> &'static LinkForm {
        &ACCUMULO
    }

    fn connector(&self) -> &'static str {
        "cells"
    }

    fn check(&self, link: &Inputs, _: &Site, _: &Caller, findings: &mut Findings) {
        if link.text(&ZOOKEEPERS).is_some_and(|hosts| hosts.contains(['@', '?'])) {
            findings.error(ZOOKEEPERS.name, "give only HOST:PORT, with commas between");
        }
    }

    fn bind(&self, link: &Inputs, end: Binding) -> Result<()> {
        let password = link.exact_text(&PASSWORD).filter(|text| !text.is_empty());
        let login =
            accumulo_login([link.text(&ZOOKEEPERS), link.text(&INSTANCE), link.text(&USER), password], end.secrets);
        end.log_in(login)
    }

    fn conceal(&self, link: &mut Inputs) {
        link.remove(&PASSWORD);
    }

    fn restore(&self, stored: &Inputs, update: &mut Inputs, _: &mut Findings) {
        super::keep_password(stored, update, &PASSWORD, &[ZOOKEEPERS, INSTANCE]);
    }
}
