//! Runs statements on a HiveServer2. The numbers are the fields of its `TCLIService.thrift`.

use std::collections::BTreeMap;
use std::time::Duration;

use tracing::info;

use super::access::Access;
use super::channel::Channel;
use super::sasl::{Allowed, Gssapi, Mechanism, Plain};
use super::thrift::Struct;
use crate::connectors::shared::login::DatabaseSpec;
use crate::connectors::shared::net::socket::first_available;
use crate::connectors::shared::net::tls::{KeyFile, Tls, TlsFiles, TlsMode};
use crate::connectors::shared::net::url::{Properties, hosts_and_database};
use crate::data::error::{Error, ErrorKind, Result, on_one_line, quoted};
use crate::data::secret::Secrets;

/// In `hive-site.xml`: the HiveServer2 for a table that needs one, where the run names none.
pub const USUAL_URL: &str = "ladle.hs2.url";
const PORT: u16 = 10_000;
const TIMEOUT: Duration = Duration::from_secs(600);
/// Version 8 of the HiveServer2 protocol, counted from 0. Every Hive since 1.2 supports it.
const PROTOCOL: i32 = 7;
const SETTING: &str = "set:hiveconf:";
const PROXY_USER: &str = "hive.server2.proxy.user";

/// Takes `jdbc:hive2://HOST:PORT/DATABASE;NAME=VALUE?SETTING=VALUE;SETTING=VALUE`.
pub fn server_spec(
    url: &str,
    login: impl IntoIterator<Item = (String, String)>,
    secrets: &mut Secrets,
) -> DatabaseSpec {
    let url = url.trim().split('#').next().unwrap_or_default();
    let (session, settings) = url.split_once('?').unwrap_or((url, ""));
    let (address, session) = session.split_once(';').unwrap_or((session, ""));
    let pairs = |text: &str, prefix: &str| -> Vec<_> {
        text.split(';')
            .filter_map(|pair| pair.split_once('='))
            .map(|(name, value)| (format!("{prefix}{}", name.trim()), value.to_owned()))
            .collect()
    };
    DatabaseSpec::parsed(
        address,
        login.into_iter().chain(pairs(session, "")).chain(pairs(settings, SETTING)),
        "hive",
        secrets,
    )
}

pub struct Session {
    channel: Channel,
    handle: Struct,
}

impl Session {
    pub fn open(spec: &DatabaseSpec, access: &Access) -> Result<Self> {
        if !spec.url.to_ascii_lowercase().starts_with("jdbc:hive2://") {
            return Err(Error::invalid("a HiveServer2's URL starts with jdbc:hive2://"));
        }
        let mut spec = spec.clone();
        let mut settings: BTreeMap<_, _> =
            spec.properties.extract_if(.., |name, _| name.starts_with(SETTING)).collect();
        let mut properties = Properties::of(&spec, &access.context)?;
        for (name, usual) in [("transportMode", "binary"), ("serviceDiscoveryMode", "none")] {
            if let Some(mode) = properties.take(&[name]).filter(|mode| !mode.eq_ignore_ascii_case(usual)) {
                return Err(Error::invalid(format!(
                    "Ladle lacks {name}={}. Name the server's own binary port",
                    quoted(mode)
                )));
            }
        }
        let principal = properties.take(&["principal"]);
        let has_sasl = properties.choice(&["auth"], &[("noSasl", ())])?.is_none();
        let user = properties.take(&["user"]);
        let password = properties.take(&["password"]);
        let mut proxied = properties.take(&[PROXY_USER]);
        if principal.is_some() && access.context.is_for_a_caller() {
            // The server's ticket can act for anyone, so a caller chooses neither who sees it nor who is acted for.
            let usual = access.setting(&[USUAL_URL]).map(|url| server_spec(&url, [], &mut Secrets::default()));
            if !usual
                .is_some_and(|usual| usual.url == spec.url && usual.properties.get("principal") == principal.as_ref())
                || proxied.is_some()
            {
                return Err(Error::invalid(format!(
                    "the server shows its ticket only to the HiveServer2 of {USUAL_URL} in its hive-site.xml"
                )));
            }
        }
        if proxied.is_none() && principal.is_some() && access.is_proxy() {
            proxied = Some(access.hadoop.user.clone());
        }
        if let Some(user) = proxied {
            settings.insert(PROXY_USER.to_owned(), user);
        }
        settings.insert(format!("{SETTING}hive.exec.dynamic.partition.mode"), "nonstrict".to_owned());
        let allowed = Allowed::by("saslQop", properties.take(&["saslQop", "sasl.qop"]).as_deref())?;
        let trusted = properties
            .take(&["sslTrustStore"])
            .map(|location| KeyFile { location, password: properties.take(&["trustStorePassword"]) });
        let mode = if properties.flag(&["ssl"])? == Some(true) { TlsMode::VerifyFull } else { TlsMode::Disable };
        let tls = Tls::new(mode, &TlsFiles { trusted, identity: Vec::new() }, &access.context.local_access)?;
        properties.report_unused();

        let user = user.unwrap_or_else(|| access.hadoop.user.clone());
        let mut channel = first_available(&hosts_and_database(&spec.url, PORT)?.0, |host| {
            let sasl: Box<dyn Mechanism> = match &principal {
                Some(principal) => Box::new(Gssapi::new(access.greet(principal, &host.name)?, allowed.clone())),
                None => Box::new(Plain {
                    user: user.clone(),
                    password: password.clone().unwrap_or_else(|| "anonymous".to_owned()),
                }),
            };
            Channel::open(
                host,
                tls.as_ref(),
                if has_sasl { Some(sasl) } else { None },
                TIMEOUT,
                &access.context.control,
            )
        })?;
        let handle =
            call(&mut channel, "OpenSession", Struct::new().with(1, PROTOCOL).with(2, &user).with(4, &settings))?
                .part(3)
                .clone();
        Ok(Self { channel, handle })
    }

    /// An error of the kind `Database` is the server's word that the statement has failed.
    pub fn execute(&mut self, statement: &str) -> Result<()> {
        const FINISHED: i64 = 2;
        info!("HiveServer2: {}", on_one_line(statement));
        let request = Struct::new().with(1, self.handle.clone()).with(2, statement).with(4, true);
        let operation = Struct::new().with(1, call(&mut self.channel, "ExecuteStatement", request)?.part(2).clone());
        loop {
            let status = call(&mut self.channel, "GetOperationStatus", operation.clone());
            let status = status.map_err(|error| error.with_kind(ErrorKind::Connection))?;
            match status.number(2) {
                FINISHED => return Ok(()),
                // It is new, running or pending.
                0 | 1 | 7 => std::thread::sleep(Duration::from_millis(100)),
                _ => return Err(Error::database(format!("HiveServer2 says: {}", on_one_line(status.text(5))))),
            }
        }
    }

    pub fn ignore_stop(&mut self) {
        self.channel.ignore_stop();
    }
}

fn call(channel: &mut Channel, method: &str, request: Struct) -> Result<Struct> {
    let reply = channel
        .call(method, &Struct::new().with(1, request))?
        .ok_or_else(|| Error::invalid("the URL's port is no HiveServer2's"))?;
    match reply.part(0).part(1) {
        status if status.number(1) <= 2 => Ok(reply.part(0).clone()),
        status => Err(Error::database(format!("HiveServer2 says: {}", on_one_line(status.text(5))))),
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // The server also ends a session whose connection closes.
        let _ = call(&mut self.channel, "CloseSession", Struct::new().with(1, self.handle.clone()));
    }
}
