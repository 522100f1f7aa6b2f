//! Where and how to log in, from the URL and properties of MySQL's and MariaDB's JDBC drivers.

use std::time::Duration;

use crate::connectors::RunContext;
use crate::connectors::shared::login::DatabaseSpec;
use crate::connectors::shared::net::socket::{DEFAULT_CONNECT_TIMEOUT, DEFAULT_SILENCE};
use crate::connectors::shared::net::tls::{KeyFile, Tls, TlsFiles, TlsMode};
use crate::connectors::shared::net::url::{Host, Properties, hosts_and_database};
use crate::data::context::LocalAccess;
use crate::data::error::Result;
use crate::data::sql_text;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ZeroDates {
    NullIfAccepted,
    Null,
    Refuse,
    /// The first day of year 1.
    Round,
}

#[derive(Clone)]
pub struct Login {
    pub hosts: Vec<Host>,
    /// Otherwise all hosts but the first are secondaries, which are only read.
    pub writes_to_any_host: bool,
    pub database: String,
    pub user: String,
    pub password: String,
    pub tls: Option<Tls>,
    pub connect_timeout: Duration,
    pub socket_timeout: Option<Duration>,
    pub silence_timeout: Duration,
    /// Assignments for `SET`.
    pub session_variables: Option<String>,
    /// The zone that Connector/J takes the server's times to be in.
    pub time_zone: Option<String>,
    pub tinyint_is_boolean: bool,
    pub zero_dates: ZeroDates,
    pub allows_load_data: bool,
    /// Whether a password may be encrypted with a key that an unverified server sends.
    pub allows_key_retrieval: bool,
    pub allows_several_statements: bool,
    /// Whether the connection is for the user's own statements, and moves no table.
    pub is_for_statements: bool,
}

impl Login {
    pub fn new(spec: &DatabaseSpec, context: &RunContext) -> Result<Self> {
        let (hosts, database) = hosts_and_database(&spec.url, 3306)?;
        let mut properties = Properties::of(spec, context)?;
        let is_mariadb_url = spec.url.to_ascii_lowercase().starts_with("jdbc:mariadb");
        // MariaDB's driver shifts no time by these.
        let mut time_zone = None;
        if !is_mariadb_url && properties.flag(&["preserveInstants"])? != Some(false) {
            time_zone = properties.take(&["connectionTimeZone", "serverTimezone"]);
        }
        let millisecond = Duration::from_millis(1);
        let zero_dates =
            [("convertToNull", ZeroDates::Null), ("exception", ZeroDates::Refuse), ("round", ZeroDates::Round)];
        let login = Self {
            hosts,
            writes_to_any_host: properties.flag(&["failOverReadOnly"])? == Some(false) || lists_primaries(&spec.url),
            database,
            user: properties.take(&["user"]).unwrap_or_default(),
            password: properties.take(&["password"]).unwrap_or_default(),
            tls: tls(&mut properties, is_mariadb_url, &context.local_access)?,
            connect_timeout: properties.timeout("connectTimeout", millisecond)?.unwrap_or(DEFAULT_CONNECT_TIMEOUT),
            silence_timeout: properties.timeout("silenceTimeout", Duration::from_secs(1))?.unwrap_or(DEFAULT_SILENCE),
            socket_timeout: properties.timeout("socketTimeout", millisecond)?,
            session_variables: properties.take(&["sessionVariables"]).and_then(|list| assignments(&list)),
            time_zone,
            tinyint_is_boolean: properties.flag(&["tinyInt1isBit"])?.unwrap_or(true),
            zero_dates: properties.choice(&["zeroDateTimeBehavior"], &zero_dates)?.unwrap_or(ZeroDates::NullIfAccepted),
            allows_load_data: properties.flag(&["allowLoadLocalInfile", "allowLocalInfile"])?.unwrap_or(true),
            allows_key_retrieval: properties.flag(&["allowPublicKeyRetrieval"])?.unwrap_or(false),
            allows_several_statements: properties.flag(&["allowMultiQueries"])?.unwrap_or(false),
            is_for_statements: false,
        };
        properties.report_unused();
        Ok(login)
    }
}

/// Both drivers take a semicolon between two assignments, where `SET` needs a comma. `None` if there are none.
fn assignments(list: &str) -> Option<String> {
    let all = sql_text::statements(list);
    if all.is_empty() { None } else { Some(all.join(", ")) }
}

/// Whether the URL has a mode in which the drivers take every host for a primary.
fn lists_primaries(url: &str) -> bool {
    let mode = url.split(':').nth(2).unwrap_or_default().to_ascii_lowercase();
    ["loadbalance", "load-balance", "sequential", "failover"].contains(&mode.as_str())
}

fn tls(properties: &mut Properties, is_mariadb_url: bool, access: &LocalAccess) -> Result<Option<Tls>> {
    let modes = [
        ("DISABLED", TlsMode::Disable),
        ("PREFERRED", TlsMode::Prefer),
        ("REQUIRED", TlsMode::Require),
        ("VERIFY_CA", TlsMode::VerifyCa),
        ("VERIFY_IDENTITY", TlsMode::VerifyFull),
        ("disable", TlsMode::Disable),
        ("trust", TlsMode::Require),
        ("verify-full", TlsMode::VerifyFull),
    ];
    let mut file = |names: &[&str], password_names: &[&str]| {
        let password = properties.take(password_names);
        properties.take(names).map(|location| KeyFile { location, password })
    };
    let trusted = file(
        &["serverSslCert", "trustCertificateKeyStoreUrl", "trustStore"],
        &["trustCertificateKeyStorePassword", "trustStorePassword"],
    );
    let identity =
        file(&["clientCertificateKeyStoreUrl", "keyStore"], &["clientCertificateKeyStorePassword", "keyStorePassword"]);
    // A store's type shows in its content.
    properties.take(&[
        "trustCertificateKeyStoreType",
        "clientCertificateKeyStoreType",
        "trustStoreType",
        "keyStoreType",
    ]);
    let verifies = properties
        .flag(&["verifyServerCertificate"])?
        .or(properties.flag(&["trustServerCertificate"])?.map(|trusts| !trusts));
    let checks_name = is_mariadb_url && properties.flag(&["disableSslHostnameVerification"])? != Some(true);
    let is_required = properties.flag(&["requireSSL"])? == Some(true);
    let verified = if checks_name { TlsMode::VerifyFull } else { TlsMode::VerifyCa };
    let by_flags = match (properties.flag(&["useSSL"])?, verifies) {
        (Some(false), _) => TlsMode::Disable,
        (_, Some(true)) => verified,
        (Some(true), None) if is_mariadb_url || trusted.is_some() => verified,
        (Some(true), _) => TlsMode::Require,
        (None, _) if is_required => TlsMode::Require,
        (None, _) if is_mariadb_url => TlsMode::Disable,
        (None, _) => TlsMode::Prefer,
    };
    let mode = properties.choice(&["sslMode"], &modes)?.unwrap_or(by_flags);
    Tls::new(mode, &TlsFiles { trusted, identity: identity.into_iter().collect() }, access)
}
