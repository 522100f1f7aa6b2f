//! The server's settings, from the text of `sqoop.properties` and the environment.

mod access;
mod authentication;
mod encryption;
mod keys;
mod logging;
mod process;
mod properties;
mod repository;
mod table;
#[cfg(test)]
mod tests;
mod webhooks;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use self::access::{AccessSettings, ProxyRules};
pub use self::authentication::{
    AuthenticationSettings, HANDLER as HANDLER_KEY, HandlerSettings, JwtSettings, KerberosSettings, KeySetPlace,
    LdapSettings, ProgramSettings,
};
pub use self::encryption::{SealingSettings, TlsSettings};
use self::keys::Keys;
pub use self::logging::{LogFileSettings, LogSettings};
pub use self::process::ProcessSettings;
pub use self::repository::RepositoryPlace;
pub use self::table::Password;
use self::table::{Table, required};
pub use self::webhooks::AllowedWebhooks;
use crate::data::error::{Error, Result, quoted};
use crate::data::losses::{ACCEPT_SETTING, Acceptance};
use crate::data::yarn::Executor;

const DEFAULT_PORT: u16 = 12000;
/// In a local root, stands for the name of the user who starts a job.
pub const USER_FOLDER: &str = "@USER@";
/// The defaults under `ladle.user`, which are the folders of the systemd unit.
const SERVICE_DATA_DIR: &str = "/var/lib/ladle";
const SERVICE_LOG_DIR: &str = "/var/log/ladle";
const DAY_MS: u64 = 24 * 60 * 60 * 1000;

/// Looks up an environment variable.
pub type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

#[derive(Debug, Clone, PartialEq)]
pub struct Settings {
    /// An address or a host name.
    pub bind: String,
    /// 0 lets the system choose.
    pub port: u16,
    /// What `/sqoop` speaks.
    pub dialect: Dialect,
    pub data_dir: PathBuf,
    pub log_dir: PathBuf,
    /// Holds what the server generates and nobody else may read.
    pub keys_dir: PathBuf,
    pub log: LogSettings,
    /// Who the server is, if root starts it.
    pub user: Option<String>,
    pub process: ProcessSettings,
    /// Never empty. A name in them may be [`USER_FOLDER`].
    pub local_roots: Vec<PathBuf>,
    pub hadoop_conf_dir: Option<PathBuf>,
    /// The other folders of Hadoop's files that a link may name.
    pub other_conf_dirs: Vec<PathBuf>,
    /// The jars of JDBC drivers, and folders of them. No other is loaded.
    pub driver_jars: Vec<PathBuf>,
    pub executor: Executor,
    /// The losses that every run may cause, unless it is strict.
    pub accept: Vec<Acceptance>,
    /// Whether a job on YARN may hold the secrets of a link that its user does not own.
    pub may_share_passwords: bool,
    /// URLs, which may hold [`USER_FOLDER`].
    pub lent_buckets: Vec<String>,
    pub webhooks: AllowedWebhooks,
    pub repository: RepositorySettings,
    pub purge: PurgeSettings,
    pub limits: RunLimits,
    pub authentication: AuthenticationSettings,
    pub access: AccessSettings,
    pub tls: Option<TlsSettings>,
    /// The keys of the file that mean nothing to Ladle.
    pub unused_keys: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    V1_99_3,
    V1_99_5,
    V1_99_7,
}

impl Dialect {
    pub const ALL: [Self; 3] = [Self::V1_99_3, Self::V1_99_5, Self::V1_99_7];

    pub fn version(self) -> &'static str {
        match self {
            Self::V1_99_3 => "1.99.3",
            Self::V1_99_5 => "1.99.5",
            Self::V1_99_7 => "1.99.7",
        }
    }
}

/// For all the runs that go on at once.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct RunLimits {
    pub runs: usize,
    pub memory_mib: u64,
}

#[derive(Debug, Clone, PartialEq)]
pub struct RepositorySettings {
    pub place: RepositoryPlace,
    pub sealing: SealingSettings,
    pub schema_immutable: bool,
    pub upgrade_connectors: bool,
    pub upgrade_driver: bool,
}

impl RepositorySettings {
    /// For a tool whose very job is to bring the repository up to date.
    pub fn with_upgrades(&self) -> Self {
        Self { schema_immutable: false, upgrade_connectors: true, upgrade_driver: true, ..self.clone() }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct PurgeSettings {
    /// How long a finished submission is kept.
    pub keep: Duration,
    pub interval: Duration,
}

impl Settings {
    /// Reads the bytes of a properties file. No bytes give the defaults.
    pub fn parse(file: &[u8], environment: Environment) -> Result<Self> {
        Self::of_keys(read_keys(file, &[])?, environment, &mut BTreeSet::new())
    }

    /// Enough to find a running server, from a file that may have faults elsewhere.
    pub fn parse_place(file: &[u8], environment: Environment) -> Result<Self> {
        Self::of_keys(read_keys(file, &["ladle.data.dir", "ladle.user"])?, environment, &mut BTreeSet::new())
    }

    fn of_keys(mut keys: Keys, environment: Environment, known: &mut BTreeSet<String>) -> Result<Self> {
        let environment = |name: &str| environment(name).filter(|value| !value.is_empty());

        let data_dir = match &keys.data_dir {
            Some(dir) => absolute(dir)?,
            None if keys.user.is_some() => environment("STATE_DIRECTORY").unwrap_or(SERVICE_DATA_DIR.into()).into(),
            None => default_data_dir(&environment)?,
        };
        let with_base = |text: &str| text.replace("@BASEDIR@", &data_dir.to_string_lossy());
        let log_dir = match keys.log_dir.clone().or_else(|| environment("LOGS_DIRECTORY")) {
            Some(dir) => absolute(&with_base(&dir))?,
            None if keys.user.is_some() && keys.data_dir.is_none() => SERVICE_LOG_DIR.into(),
            None => data_dir.join("logs"),
        };
        let path = |text: &str| absolute(&with_base(text).replace("@LOGDIR@", &log_dir.to_string_lossy()));

        let roots = keys.local_roots.iter().flat_map(|list| list.split(',')).map(str::trim);
        let mut local_roots = roots.filter(|root| !root.is_empty()).map(path).collect::<Result<Vec<_>>>()?;
        let is_partial = |name: &std::ffi::OsStr| name != USER_FOLDER && name.to_string_lossy().contains(USER_FOLDER);
        if local_roots.iter().flatten().any(is_partial) {
            return Err(Error::invalid(format!(
                "in ladle.local.roots, {USER_FOLDER} must be the whole name of a folder"
            )));
        }
        if local_roots.is_empty() {
            local_roots.push(data_dir.join("files"));
        }

        let mut table = Table::new(std::mem::take(&mut keys.others), &path, known);
        let authentication = AuthenticationSettings::read(&mut table)?;
        let tls = TlsSettings::read(&mut table)?;
        check_client_certificates(&authentication, tls.as_ref())?;
        let keys_dir = data_dir.join("keys");
        let default_bind = if authentication.is_simple() { "127.0.0.1" } else { "0.0.0.0" };

        Ok(Self {
            bind: keys.bind.clone().unwrap_or_else(|| default_bind.to_owned()),
            log: LogSettings::read(&mut table, &log_dir)?,
            user: keys.user.clone(),
            process: ProcessSettings::read(&mut table)?,
            port: port(&keys, &environment)?,
            dialect: dialect(&keys)?,
            local_roots,
            hadoop_conf_dir: keys.hadoop_conf_dir.as_deref().map(path).transpose()?,
            other_conf_dirs: table
                .list("ladle.hdfs.conf.dirs")?
                .iter()
                .map(|folder| path(folder))
                .collect::<Result<_>>()?,
            executor: executor(&keys)?,
            accept: Acceptance::list(&table.list(ACCEPT_SETTING)?.join(","))
                .map_err(|cause| Error::invalid(cause).within(ACCEPT_SETTING))?,
            may_share_passwords: table.flag("ladle.yarn.share.passwords")?.unwrap_or(false),
            lent_buckets: lent_buckets(&mut table)?,
            webhooks: AllowedWebhooks::read(&mut table)?,
            driver_jars: driver_jars(&mut table)?,
            repository: RepositorySettings {
                place: RepositoryPlace::read(&mut table)?,
                sealing: SealingSettings::read(&mut table, &keys_dir)?,
                schema_immutable: keys.schema_immutable,
                upgrade_connectors: keys.upgrade_connectors,
                upgrade_driver: keys.upgrade_driver,
            },
            purge: purge(&keys)?,
            limits: limits(&keys)?,
            access: AccessSettings::read(&mut table, authentication.is_simple())?,
            authentication,
            tls,
            unused_keys: table.finish()?,
            keys_dir,
            data_dir,
            log_dir,
        })
    }

    /// The files and folders that no job may read or write.
    pub fn private_paths(&self) -> Vec<PathBuf> {
        let mut paths = vec![&self.repository.sealing.key_file, &self.keys_dir, &self.log_dir];
        paths.extend([&self.log.main.path, &self.log.audit.path]);
        if let RepositoryPlace::Sqlite(file) = &self.repository.place {
            paths.push(file);
        }
        paths.extend(self.other_conf_dirs.iter().chain(&self.driver_jars));
        paths.extend(self.authentication.login.iter().map(|login| &login.keytab));
        paths.extend(
            self.tls.iter().flat_map(|tls| tls.files.iter().chain(&tls.client_authorities).chain(&tls.revocations)),
        );
        for handler in &self.authentication.handlers {
            match handler {
                HandlerSettings::Kerberos(kerberos) => paths.push(&kerberos.keytab),
                HandlerSettings::Program(program) => paths.push(&program.program),
                HandlerSettings::Ldap(ldap) => paths.extend(&ldap.authorities),
                HandlerSettings::Jwt(JwtSettings { keys: KeySetPlace::File(file), .. }) => paths.push(file),
                HandlerSettings::Jwt(jwt) => paths.extend(&jwt.authorities),
                HandlerSettings::Simple { .. } | HandlerSettings::Certificate | HandlerSettings::Custom(_) => {}
            }
        }
        paths.into_iter().cloned().collect()
    }

    /// The files of keys and certificates that an administrator provides.
    pub fn key_files(&mut self) -> Vec<&mut PathBuf> {
        let mut files = vec![&mut self.repository.sealing.key_file];
        files.extend(self.authentication.login.iter_mut().map(|login| &mut login.keytab));
        files.extend(self.tls.iter_mut().flat_map(|tls| &mut tls.files));
        for handler in &mut self.authentication.handlers {
            if let HandlerSettings::Kerberos(kerberos) = handler {
                files.push(&mut kerberos.keytab);
            }
        }
        files
    }
}

fn read_keys(file: &[u8], only: &'static [&'static str]) -> Result<Keys> {
    let (text, _, _) = encoding_rs::UTF_8.decode(file);
    let source = config::File::from_str(&text, properties::Properties { only });
    let config = config::Config::builder().add_source(source).build().map_err(Error::invalid)?;
    config.get::<config::Value>(properties::TABLE).and_then(config::Value::try_deserialize).map_err(Error::invalid)
}

/// Sqoop 2's key has colons between its paths.
fn driver_jars(table: &mut Table) -> Result<Vec<PathBuf>> {
    let own = table.list("ladle.jdbc.jars")?;
    let sqoops = table.text("org.apache.sqoop.classpath.extra")?;
    let all = own.iter().map(String::as_str).chain(sqoops.iter().flat_map(|list| list.split(':')).map(str::trim));
    all.filter(|path| !path.is_empty()).map(|path| table.resolve(path.trim_end_matches("/*"))).collect()
}

fn executor(keys: &Keys) -> Result<Executor> {
    match keys.executor.as_deref().map(str::to_ascii_lowercase).as_deref() {
        None | Some("local") => Ok(Executor::Local),
        Some("yarn") => Ok(Executor::Yarn),
        Some(other) => Err(Error::invalid(format!("ladle.executor cannot be {}. Use local or yarn", quoted(other)))),
    }
}

fn lent_buckets(table: &mut Table) -> Result<Vec<String>> {
    let lent = table.list("ladle.s3.lend")?;
    let has_bucket = |url: &&String| {
        url.split_once("://").is_some_and(|(scheme, rest)| ["s3a", "s3"].contains(&scheme) && !rest.is_empty())
    };
    match lent.iter().find(|url| !has_bucket(url)) {
        Some(url) => Err(Error::invalid(format!("in ladle.s3.lend, {} is not s3a://BUCKET/PATH", quoted(url)))),
        None => Ok(lent),
    }
}

fn check_client_certificates(authentication: &AuthenticationSettings, tls: Option<&TlsSettings>) -> Result<()> {
    let authorities = tls.and_then(|tls| tls.client_authorities.as_ref());
    if authentication.handlers.contains(&HandlerSettings::Certificate) {
        required(authorities, &format!("TLS and {}", encryption::CLIENT_AUTHORITIES), "CERTIFICATE")?;
    }
    Ok(())
}

/// The file wins, so that Ladle can run beside a Sqoop whose variables are set.
fn port(keys: &Keys, environment: Environment) -> Result<u16> {
    let (name, text) = match (&keys.port, environment("SQOOP_HTTP_PORT")) {
        (Some(text), _) => ("org.apache.sqoop.jetty.port", text.clone()),
        (None, Some(text)) => ("SQOOP_HTTP_PORT", text),
        (None, None) => return Ok(DEFAULT_PORT),
    };
    let invalid = |_| Error::invalid(format!("{name} is {}, but a port is a number from 0 to 65535", quoted(&text)));
    text.trim().parse().map_err(invalid)
}

fn dialect(keys: &Keys) -> Result<Dialect> {
    let Some(version) = &keys.dialect else { return Ok(Dialect::V1_99_5) };
    Dialect::ALL.into_iter().find(|dialect| dialect.version() == version).ok_or_else(|| {
        Error::invalid(format!(
            "ladle.rest.dialect is {}. Use 1.99.3, 1.99.5 (also for 1.99.6) or 1.99.7",
            quoted(version)
        ))
    })
}

fn default_data_dir(environment: Environment) -> Result<PathBuf> {
    let unit = environment("STATE_DIRECTORY").map(PathBuf::from);
    unit.or_else(|| Some(Path::new(&environment("XDG_STATE_HOME")?).join("ladle")))
        .or_else(|| Some(Path::new(&environment("HOME")?).join(".local/state/ladle")))
        .ok_or_else(|| Error::invalid("there is no home directory to keep the repository in. Set ladle.data.dir"))
}

fn limits(keys: &Keys) -> Result<RunLimits> {
    match (keys.max_runs.unwrap_or(8), keys.run_memory_mib.unwrap_or(4096)) {
        (runs @ 1..=10_000, memory_mib @ 128..) => Ok(RunLimits { runs: runs as usize, memory_mib }),
        _ => Err(Error::invalid("ladle.runs.max must be from 1 to 10000, and ladle.runs.memory.mib at least 128")),
    }
}

fn purge(keys: &Keys) -> Result<PurgeSettings> {
    if keys.purge_sleep_ms == Some(0) {
        return Err(Error::invalid("org.apache.sqoop.submission.purge.sleep must be at least 1 millisecond"));
    }
    Ok(PurgeSettings {
        keep: Duration::from_millis(keys.purge_threshold_ms.unwrap_or(DAY_MS)),
        interval: Duration::from_millis(keys.purge_sleep_ms.unwrap_or(DAY_MS)),
    })
}

fn absolute(path: &str) -> Result<PathBuf> {
    std::path::absolute(path).map_err(|error| Error::invalid(format!("{} is not a path: {error}", quoted(path))))
}
