//! What a `jdbc:hive2:` URL says, with the names and the defaults of Hive's JDBC driver.

use std::collections::BTreeMap;

use crate::connectors::RunContext;
use crate::connectors::shared::login::DatabaseSpec;
use crate::connectors::shared::metastore::sasl::Allowed;
use crate::connectors::shared::net::tls::{KeyFile, TlsFiles};
use crate::connectors::shared::net::url::{Host, Properties, hosts_and_database};
use crate::data::error::{Error, Result};
use crate::data::secret::Secrets;

/// Starts the name of one of Hive's settings among those of a session.
pub const SETTING: &str = "set:hiveconf:";
pub const PROXY_USER: &str = "hive.server2.proxy.user";
pub const TRANSPORT_MODE: &str = "hive.server2.transport.mode";
pub const HTTP_PATH: &str = "hive.server2.thrift.http.path";
const SERVER_PORT: u16 = 10_000;
const ZOOKEEPER_PORT: u16 = 2181;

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

/// All that decides who is shown a login. ZooKeeper may fill in what is `None`.
#[derive(PartialEq)]
pub struct Route {
    /// HiveServer2s, or with a `namespace` the servers of a ZooKeeper.
    pub hosts: Vec<Host>,
    /// The node under which HiveServer2s register.
    pub namespace: Option<String>,
    pub is_http: Option<bool>,
    pub http_path: Option<String>,
    pub principal: Option<String>,
}

/// One HiveServer2, and how it is spoken to.
pub struct Server {
    pub host: Host,
    /// `None` for the binary transport.
    pub http_path: Option<String>,
    pub principal: Option<String>,
    pub has_sasl: bool,
    pub has_tls: bool,
}

pub struct ServerUrl {
    pub route: Route,
    pub has_sasl: bool,
    pub has_tls: Option<bool>,
    pub tls_files: TlsFiles,
    /// `None` for a ZooKeeper without TLS.
    pub zookeeper_tls_files: Option<TlsFiles>,
    pub allowed: Allowed,
    pub user: Option<String>,
    pub password: Option<String>,
    pub proxied: Option<String>,
    /// By their names in a session.
    pub settings: BTreeMap<String, String>,
    pub unused: Properties,
}

fn key_file(properties: &mut Properties, location: &str, password: &str) -> Option<KeyFile> {
    let location = properties.take(&[location])?;
    Some(KeyFile { location, password: properties.take(&[password]) })
}

impl ServerUrl {
    pub fn of(spec: &DatabaseSpec, context: &RunContext) -> Result<Self> {
        if !spec.url.to_ascii_lowercase().starts_with("jdbc:hive2://") {
            return Err(Error::invalid("a HiveServer2's URL starts with jdbc:hive2://"));
        }
        // Old URLs give these two among Hive's settings.
        let [old_mode, old_path] = [TRANSPORT_MODE, HTTP_PATH].map(|name| format!("{SETTING}{name}"));
        let is_setting = |name: &String| name.starts_with(SETTING) && *name != old_mode && *name != old_path;
        let mut spec = spec.clone();
        let settings = spec.properties.extract_if(.., |name, _| is_setting(name)).collect();
        let mut properties = Properties::of(&spec, context)?;

        let discovers = properties.choice(&["serviceDiscoveryMode"], &[("zooKeeper", true), ("none", false)])?;
        let mut namespace = None;
        let mut port = SERVER_PORT;
        if discovers == Some(true) {
            let named = properties.take(&["zooKeeperNamespace"]).filter(|name| !name.is_empty());
            namespace = Some(format!("/{}", named.as_deref().unwrap_or("hiveserver2").trim_matches('/')));
            port = ZOOKEEPER_PORT;
        }
        let route = Route {
            hosts: hosts_and_database(&spec.url, port)?.0,
            namespace,
            is_http: properties.choice(&["transportMode", &old_mode], &[("binary", false), ("http", true)])?,
            http_path: properties.take(&["httpPath", &old_path]),
            principal: properties.take(&["principal"]),
        };
        let mut tls_files = TlsFiles {
            trusted: key_file(&mut properties, "sslTrustStore", "trustStorePassword"),
            identity: Vec::new(),
        };
        if properties.flag(&["twoWay"])? == Some(true) {
            tls_files.identity.extend(key_file(&mut properties, "sslKeyStore", "keyStorePassword"));
        }
        let mut zookeeper_tls_files = None;
        if properties.flag(&["zooKeeperSSLEnable"])? == Some(true) {
            let trusted = key_file(&mut properties, "zooKeeperTruststoreLocation", "zooKeeperTruststorePassword");
            let identity = key_file(&mut properties, "zooKeeperKeystoreLocation", "zooKeeperKeystorePassword");
            zookeeper_tls_files = Some(TlsFiles { trusted, identity: Vec::from_iter(identity) });
        }
        // A store's first bytes tell its type.
        properties.take(&["trustStoreType", "keyStoreType", "zooKeeperTruststoreType", "zooKeeperKeystoreType"]);
        Ok(Self {
            route,
            has_sasl: properties.choice(&["auth"], &[("noSasl", ())])?.is_none(),
            has_tls: properties.flag(&["ssl"])?,
            tls_files,
            zookeeper_tls_files,
            allowed: Allowed::by("saslQop", properties.take(&["saslQop", "sasl.qop"]).as_deref())?,
            user: properties.take(&["user"]),
            password: properties.take(&["password"]),
            proxied: properties.take(&[PROXY_USER]),
            settings,
            unused: properties,
        })
    }

    /// The server at `host`, as the URL alone describes it.
    pub fn server(&self, host: Host) -> Server {
        let Route { is_http, http_path, principal, .. } = &self.route;
        let http_path = if *is_http == Some(true) { Some(http_path.clone().unwrap_or_default()) } else { None };
        let has_tls = self.has_tls == Some(true);
        Server { host, http_path, principal: principal.clone(), has_sasl: self.has_sasl, has_tls }
    }
}
