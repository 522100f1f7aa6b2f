//! `hive-connector`: a link to the Hive that the server's `hive-site.xml` names.

use std::sync::Arc;

use super::{Binding, LinkKind};
use crate::connectors::SinkSpec;
use crate::connectors::hive::config::SITES_HIVE;
use crate::connectors::shared::login::{DatabaseSpec, login_properties};
use crate::data::caller::Caller;
use crate::data::catalogue::{Config, Input, InputKind, LinkForm};
use crate::data::error::ErrorKind;
use crate::data::error::Result;
use crate::data::findings::Findings;
use crate::data::inputs::Inputs;
use crate::data::secret::{Secrets, is_secret_name};
use crate::engine;
use crate::job::Side;
use crate::service::site::Site;

const fn text(id: i64, name: &'static str, label: &'static str, help: &'static str) -> Input {
    Input { id, name, kind: InputKind::Text { size: 2000 }, label, help }
}

pub const SERVER: Input =
    text(110, "linkConfig.server", "HiveServer2", "A jdbc:hive2:// URL, if that server is to insert the rows");
pub const USER: Input =
    text(111, "linkConfig.username", "Username", "The HiveServer2 user. The default is whoever starts the job");
pub const PASSWORD: Input = Input {
    kind: InputKind::Password { size: 255 },
    ..text(112, "linkConfig.password", "Password", "The HiveServer2 password")
};

pub static FORM: LinkForm = LinkForm {
    id: 10,
    name: "hive-connector",
    version: 1,
    configs: &[Config {
        id: 110,
        name: "linkConfig",
        label: "Hive",
        help: "The Metastore is the server's own",
        inputs: &[SERVER, USER, PASSWORD],
    }],
};

pub struct Hive;

fn server(link: &Inputs, secrets: &mut Secrets) -> Option<DatabaseSpec> {
    let login = login_properties(link.text(&USER), link.exact_text(&PASSWORD).filter(|text| !text.is_empty()));
    link.text(&SERVER).map(|url| engine::hive_server(url, login, secrets))
}

impl LinkKind for Hive {
    fn form(&self) -> &'static LinkForm {
        &FORM
    }

    fn connector(&self) -> &'static str {
        "hive"
    }

    fn check(&self, link: &Inputs, site: &Site, caller: &Caller, findings: &mut Findings) {
        if link.text(&SERVER).is_some_and(|url| {
            is_secret_name(url) || url.split(';').next().is_some_and(|address| address.contains('@'))
        }) {
            return findings.error(SERVER.name, "others can read the URL, so give a password in its own input");
        }
        let mut secrets = Secrets::default();
        let server = server(link, &mut secrets);
        let context = site.context(caller, secrets, Arc::default());
        let login = || engine::check_hive_login(server.as_ref(), &site.hadoop(caller), &context);
        match engine::with_deadline(&context.control, super::LOGIN_TIMEOUT, login) {
            Err(error) if error.kind == ErrorKind::Invalid => findings.error("linkConfig", error),
            // Hive may be up by the time a job runs.
            Err(error) => findings.warn("linkConfig", error),
            Ok(()) => {}
        }
    }

    fn reach(&self, _: &Inputs, _: &Site, _: &Caller, _: &mut Findings) -> bool {
        true
    }

    /// Only a load goes through the link's HiveServer2.
    fn bind(&self, link: &Inputs, end: Binding) -> Result<()> {
        let server = if end.side == Side::Target { server(link, end.secrets) } else { None };
        end.log_in(server.unwrap_or_else(|| super::without_login(SITES_HIVE)))
    }

    fn conceal(&self, link: &mut Inputs) {
        link.remove(&PASSWORD);
    }

    fn restore(&self, stored: &Inputs, update: &mut Inputs, _: &mut Findings) {
        super::keep_password(stored, update, &PASSWORD, &[SERVER]);
    }

    fn secrets_for(&self, link: &Inputs, sink: &SinkSpec) -> Secrets {
        let mut secrets = Secrets::default();
        let now = server(link, &mut secrets);
        if matches!(sink, SinkSpec::Hive(then) if then.server == now) { secrets } else { Secrets::default() }
    }
}
