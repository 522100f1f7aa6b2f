//! Where and how to log in, from the URL and properties of PostgreSQL's JDBC driver.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::password_file;
use crate::connectors::RunContext;
use crate::connectors::shared::login::{DatabaseSpec, KERBEROS_IDENTITY};
use crate::connectors::shared::net::socket::{DEFAULT_CONNECT_TIMEOUT, DEFAULT_SILENCE};
use crate::connectors::shared::net::tls::{KeyFile, Tls, TlsFiles, TlsMode};
use crate::connectors::shared::net::url::{Host, Properties, hosts_and_database};
use crate::data::context::LocalAccess;
use crate::data::error::{Error, Result};
use crate::data::tickets::{Conversation, Tickets};

const SERVICE: &str = "postgres";
const POOL_WAIT: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub struct Login {
    pub hosts: Vec<Host>,
    pub user: String,
    pub password: Option<String>,
    /// The file is the process's own, so a job sent to the server gets nothing from it.
    pub reads_password_file: bool,
    pub channel_binding: ChannelBinding,
    /// The parameters of PostgreSQL's startup message.
    pub parameters: Vec<(&'static str, String)>,
    pub tls: Option<Tls>,
    pub kerberos: Kerberos,
    pub connect_timeout: Duration,
    pub socket_timeout: Option<Duration>,
    pub silence_timeout: Duration,
    /// Whether only a primary, or only a standby, will do.
    pub wants_standby: Option<bool>,
}

impl Login {
    pub fn new(spec: &DatabaseSpec, context: &RunContext) -> Result<Self> {
        let (hosts, database) = hosts_and_database(&spec.url, 5432)?;
        let mut properties = Properties::of(spec, context)?;
        let user = properties.take(&["user"]).filter(|user| !user.is_empty());
        let user = user.ok_or_else(|| {
            Error::invalid("PostgreSQL needs a user name").hint("Give {properties.user}, or user= in the URL")
        })?;
        let parameters = [
            ("user", Some(user.clone())),
            ("database", Some(database).filter(|name| !name.is_empty())),
            ("client_encoding", Some("UTF8".to_owned())),
            ("DateStyle", Some("ISO".to_owned())),
            ("application_name", properties.take(&["ApplicationName"]).or_else(|| Some("ladle".to_owned()))),
            ("search_path", properties.take(&["currentSchema"])),
            ("options", properties.take(&["options"])),
        ];
        let roles = [
            ("any", None),
            ("primary", Some(false)),
            ("master", Some(false)),
            ("secondary", Some(true)),
            ("slave", Some(true)),
            ("preferPrimary", None),
            ("preferSecondary", None),
            ("preferSlave", None),
        ];
        let bindings = [
            ("disable", ChannelBinding::Disable),
            ("prefer", ChannelBinding::Prefer),
            ("require", ChannelBinding::Require),
        ];
        let second = Duration::from_secs(1);
        let login = Self {
            hosts,
            user,
            password: properties.take(&["password"]),
            reads_password_file: matches!(context.local_access, LocalAccess::Anywhere) && !context.is_for_a_caller(),
            channel_binding: properties.choice(&["channelBinding"], &bindings)?.unwrap_or(ChannelBinding::Disable),
            parameters: parameters.into_iter().filter_map(|(name, value)| Some((name, value?))).collect(),
            tls: tls(&mut properties, &context.local_access)?,
            kerberos: Kerberos::new(&mut properties, context)?,
            connect_timeout: properties.timeout("connectTimeout", second)?.unwrap_or(DEFAULT_CONNECT_TIMEOUT),
            silence_timeout: properties.timeout("silenceTimeout", Duration::from_secs(1))?.unwrap_or(DEFAULT_SILENCE),
            socket_timeout: properties.timeout("socketTimeout", second)?,
            wants_standby: properties.choice(&["targetServerType"], &roles)?.flatten(),
        };
        properties.report_unused();
        Ok(login)
    }

    /// Of several hosts, a load takes the first that is a primary.
    pub fn for_load(spec: &DatabaseSpec, context: &RunContext) -> Result<Self> {
        let mut login = Self::new(spec, context)?;
        if login.hosts.len() > 1 {
            login.wants_standby.get_or_insert(false);
        }
        Ok(login)
    }

    /// For a connection that the run can do without. Its others may hold a pooler's whole pool until it ends.
    pub fn for_spare(&self, is_pooled: bool) -> Self {
        if is_pooled { Self { socket_timeout: Some(POOL_WAIT), ..self.clone() } } else { self.clone() }
    }

    fn parameter(&self, wanted: &str) -> Option<&str> {
        self.parameters.iter().find(|(name, _)| *name == wanted).map(|(_, value)| value.as_str())
    }

    /// Whether the URL's `options` name this setting.
    pub fn sets(&self, setting: &str) -> bool {
        self.parameter("options").is_some_and(|options| options.replace('-', "_").to_lowercase().contains(setting))
    }

    pub fn may_go_without_tls(&self) -> bool {
        self.tls.as_ref().is_none_or(|tls| !tls.is_required) && self.channel_binding != ChannelBinding::Require
    }

    /// `None` also for a login that has its own.
    pub fn stored_password(&self, host: &Host) -> Result<Option<String>> {
        if self.password.is_some() || !self.reads_password_file {
            return Ok(None);
        }
        let database = self.parameter("database").unwrap_or(&self.user);
        password_file::look_up([&host.name, &host.port.to_string(), database, &self.user])
    }

    pub fn password_for(&self, host: &Host) -> Result<String> {
        let password = self.stored_password(host)?.or_else(|| self.password.clone());
        password.ok_or_else(|| Error::database("it wants a password, and none was given"))
    }
}

/// Whether SCRAM also proves that both sides see the same TLS certificate.
#[derive(Clone, Copy, PartialEq)]
pub enum ChannelBinding {
    Disable,
    Prefer,
    Require,
}

#[derive(Clone, Copy, PartialEq)]
pub enum GssEncryption {
    Disable,
    /// Where there is a ticket for the server, and it agrees.
    Prefer,
    Require,
}

#[derive(Clone)]
pub struct Kerberos {
    tickets: Option<Arc<dyn Tickets>>,
    service: String,
    pub encryption: GssEncryption,
}

impl Kerberos {
    fn new(properties: &mut Properties, context: &RunContext) -> Result<Self> {
        let modes = [
            ("disable", GssEncryption::Disable),
            ("allow", GssEncryption::Disable),
            ("prefer", GssEncryption::Prefer),
            ("require", GssEncryption::Require),
        ];
        let is_servers = properties.choice(&[KERBEROS_IDENTITY], &[("user", false), ("server", true)])? == Some(true);
        let service = properties.take(&["kerberosServerName"]).unwrap_or_else(|| SERVICE.to_owned());
        // The author of a shared link could otherwise catch a starter's ticket for another service, and use it there.
        if !is_servers && context.is_for_a_caller() && !service.eq_ignore_ascii_case(SERVICE) {
            return Err(Error::invalid(format!(
                "a caller's ticket is shown only to the service {SERVICE}. Remove kerberosServerName"
            )));
        }
        Ok(Self {
            tickets: if is_servers { &context.servers_tickets } else { &context.users_tickets }.clone(),
            service,
            encryption: properties.choice(&["gssEncMode"], &modes)?.unwrap_or(GssEncryption::Disable),
        })
    }

    /// The conversation with a host, and its first token.
    pub fn greet(&self, host: &Host) -> Result<(Box<dyn Conversation>, Vec<u8>)> {
        let tickets = self.tickets.as_ref().ok_or_else(|| {
            Error::connection(format!(
                "{host} needs a Kerberos ticket, and the server lends out none. Forward yours with the request \
                 (curl --delegation always), or have an administrator give the link {KERBEROS_IDENTITY}=server"
            ))
        })?;
        let mut conversation = tickets.greet(&self.service, &host.name)?;
        let token = conversation.step(None)?.unwrap_or_default();
        Ok((conversation, token))
    }
}

fn tls(properties: &mut Properties, access: &LocalAccess) -> Result<Option<Tls>> {
    let modes = [
        ("disable", TlsMode::Disable),
        ("allow", TlsMode::Prefer),
        ("prefer", TlsMode::Prefer),
        ("require", TlsMode::Require),
        ("verify-ca", TlsMode::VerifyCa),
        ("verify-full", TlsMode::VerifyFull),
    ];
    let by_flag = if properties.flag(&["ssl"])? == Some(true) { TlsMode::VerifyFull } else { TlsMode::Prefer };
    let mut mode = properties.choice(&["sslmode"], &modes)?.unwrap_or(by_flag);
    if properties.take(&["sslfactory"]).is_some_and(|class| class.ends_with("NonValidatingFactory")) {
        mode = mode.min(TlsMode::Require);
    }
    let password = properties.take(&["sslpassword"]);
    // The driver's default files are the user's own, so a job sent to the server gets none.
    let home = if matches!(access, LocalAccess::Anywhere) { std::env::home_dir() } else { None };
    let default =
        |name: &str| home.as_ref().map(|home| home.join(".postgresql").join(name)).filter(|path| path.is_file());
    let has_default_identity = default("postgresql.crt").and(default("postgresql.pk8")).is_some();
    let mut file = |property: &str, default: Option<PathBuf>| {
        let location = properties.take(&[property]).or_else(|| default?.into_os_string().into_string().ok());
        location
            .filter(|path| !path.is_empty() && path != "system")
            .map(|location| KeyFile { location, password: password.clone() })
    };
    let trusted = file("sslrootcert", default("root.crt"));
    let identity = [("sslcert", "postgresql.crt"), ("sslkey", "postgresql.pk8")]
        .map(|(property, name)| file(property, if has_default_identity { default(name) } else { None }));
    Tls::new(mode, &TlsFiles { trusted, identity: identity.into_iter().flatten().collect() }, access)
}
