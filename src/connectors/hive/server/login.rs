//! Finds the servers that a URL leads to, and connects to one of them.

use std::collections::BTreeMap;
use std::time::Duration;

use super::discovery::discover;
use super::http::{self, HttpChannel};
use super::url::{PROXY_USER, SETTING, Server, ServerUrl, server_spec};
use crate::connectors::shared::login::DatabaseSpec;
use crate::connectors::shared::metastore::access::Access;
use crate::connectors::shared::metastore::channel::Channel;
use crate::connectors::shared::metastore::sasl::{Gssapi, Mechanism, Plain};
use crate::connectors::shared::metastore::thrift::Struct;
use crate::connectors::shared::net::tls::{Tls, TlsFiles, TlsMode};
use crate::data::context::LocalAccess;
use crate::data::error::{Error, Result};

/// In `hive-site.xml`: the HiveServer2 for a table that needs one, where the run names none.
pub const USUAL_URL: &str = "ladle.hs2.url";
const TIMEOUT: Duration = Duration::from_secs(600);

pub enum Transport {
    Binary(Box<Channel>),
    Http(Box<HttpChannel>),
}

impl Transport {
    pub fn call(&mut self, method: &str, arguments: &Struct) -> Result<Option<Struct>> {
        match self {
            Self::Binary(channel) => channel.call(method, arguments),
            Self::Http(channel) => channel.call(method, arguments),
        }
    }

    pub fn ignore_stop(&mut self) {
        match self {
            Self::Binary(channel) => channel.ignore_stop(),
            Self::Http(channel) => channel.ignore_stop(),
        }
    }
}

pub struct Login<'a> {
    pub url: ServerUrl,
    access: &'a Access,
    /// Whether the URL leads where that of [`USUAL_URL`] does.
    has_usual_route: bool,
    /// Where the URL's key stores may be.
    local_access: LocalAccess,
}

/// With less TLS, or with other trusted certificates, someone else could be listening at the same address.
fn is_same_way(one: &ServerUrl, other: &ServerUrl) -> bool {
    let trusted = |files: &TlsFiles| files.trusted.as_ref().map(|file| file.location.clone());
    let tls = |url: &ServerUrl| (url.has_tls, trusted(&url.tls_files), url.zookeeper_tls_files.as_ref().map(trusted));
    one.route == other.route && tls(one) == tls(other)
}

impl<'a> Login<'a> {
    pub fn new(spec: &DatabaseSpec, access: &'a Access) -> Result<Self> {
        let url = ServerUrl::of(spec, &access.context)?;
        let mut login = Self { url, access, has_usual_route: false, local_access: access.context.local_access.clone() };
        if access.context.is_for_a_caller()
            && let Some(usual) = access.setting(&[USUAL_URL])
        {
            let mut context = access.context.clone();
            let usual = server_spec(&usual, [], &mut context.secrets);
            login.has_usual_route = ServerUrl::of(&usual, &context).is_ok_and(|usual| is_same_way(&usual, &login.url));
            // The administrator has chosen these files.
            if usual.url == spec.url && usual.properties == spec.properties {
                login.local_access = LocalAccess::Anywhere;
            }
        }
        Ok(login)
    }

    fn tls(&self, files: Option<&TlsFiles>) -> Result<Option<Tls>> {
        files.map_or(Ok(None), |files| Tls::new(TlsMode::VerifyFull, files, &self.local_access))
    }

    /// In the order in which to try them.
    pub fn servers(&self) -> Result<Vec<Server>> {
        let url = &self.url;
        let Some(namespace) = &url.route.namespace else {
            return Ok(url.route.hosts.iter().map(|host| url.server(host.clone())).collect());
        };
        discover(url, namespace, self.tls(url.zookeeper_tls_files.as_ref())?.as_ref(), &self.access.context.control)
    }

    pub fn user(&self) -> &str {
        self.url.user.as_ref().unwrap_or(&self.access.hadoop.user)
    }

    /// The user that the session is to act for, if that is not who logs in.
    pub fn proxied(&self, server: &Server) -> Option<&str> {
        if self.url.proxied.is_none() && server.principal.is_some() && self.access.is_proxy() {
            return Some(&self.access.hadoop.user);
        }
        self.url.proxied.as_deref()
    }

    pub fn session_settings(&self, server: &Server) -> BTreeMap<String, String> {
        let mut settings = self.url.settings.clone();
        if let Some(user) = self.proxied(server) {
            settings.insert(PROXY_USER.to_owned(), user.to_owned());
        }
        settings.insert(format!("{SETTING}hive.exec.dynamic.partition.mode"), "nonstrict".to_owned());
        settings
    }

    fn check_may_be_shown(&self, server: &Server) -> Result<()> {
        let url = &self.url;
        if server.principal.is_some() {
            // The server's ticket can act for anyone, so a caller chooses neither who sees it nor who is acted for.
            if self.access.context.is_for_a_caller() && (!self.has_usual_route || url.proxied.is_some()) {
                return Err(Error::invalid(format!(
                    "the server shows its ticket only to the HiveServer2 of {USUAL_URL} in its hive-site.xml"
                )));
            }
            return Ok(());
        }
        // Scripts name a binary port with a password and nothing else, and must keep working.
        let is_named_binary_port = server.http_path.is_none() && url.route.namespace.is_none();
        if url.password.is_some() && !server.has_tls && url.has_tls.is_none() && !is_named_binary_port {
            return Err(Error::invalid(format!(
                "the password would reach {} in clear. Put ssl=true into the URL, or ssl=false to allow that",
                server.host
            )));
        }
        Ok(())
    }

    pub fn connect(&self, server: &Server) -> Result<Transport> {
        self.check_may_be_shown(server)?;
        let Self { url, access, .. } = self;
        let Server { host, principal, .. } = server;
        let tls = self.tls(if server.has_tls { Some(&url.tls_files) } else { None })?;
        let user = self.user().to_owned();
        let password = url.password.clone().unwrap_or_else(|| "anonymous".to_owned());
        if let Some(path) = &server.http_path {
            let login = match principal.clone() {
                Some(principal) => http::Login::Kerberos { principal },
                None => http::Login::Password { user, password },
            };
            return Ok(Transport::Http(HttpChannel::new(host, path, tls.as_ref(), login, TIMEOUT, access)?.into()));
        }
        let sasl: Option<Box<dyn Mechanism>> = match principal {
            _ if !server.has_sasl => None,
            Some(principal) => Some(Box::new(Gssapi::new(access.greet(principal, &host.name)?, url.allowed.clone()))),
            None => Some(Box::new(Plain { user, password })),
        };
        Ok(Transport::Binary(Channel::open(host, tls.as_ref(), sasl, TIMEOUT, &access.context.control)?.into()))
    }
}
