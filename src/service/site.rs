//! What every run on this server has in common, and how much of the server's own identity it gets.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tracing::{info, warn};

use crate::connectors::config::Location;
use crate::connectors::shared::login::DatabaseSpec;
use crate::data::caller::Caller;
use crate::data::context::{LocalAccess, UserContext};
use crate::data::control::Control;
use crate::data::error::{Error, Result};
use crate::data::hadoop::HadoopSpec;
use crate::data::home::Home;
use crate::data::losses::Acceptance;
use crate::data::secret::Secrets;
use crate::data::tickets::HdfsLogin;
use crate::data::yarn::{CALLERS_SETTINGS, Executor, is_job_setting};
use crate::engine::TransferSpec;
use crate::engine::{Java, RunContext};
use crate::security::kerberos::{Login, NameRules};
use crate::settings::{Settings, USER_FOLDER};
use crate::storage::HadoopSettings;
use crate::{engine, storage};

pub struct Site {
    pub time_zone: String,
    /// The losses that every run may cause, unless it is strict.
    pub accept: Vec<Acceptance>,
    executor: Executor,
    may_share_passwords: bool,
    /// The Hadoop settings at start-up. Each run reads them again.
    pub hadoop_settings: HadoopSettings,
    local_roots: Vec<PathBuf>,
    pub has_default_roots: bool,
    hadoop_conf_dir: Option<PathBuf>,
    other_conf_dirs: Vec<PathBuf>,
    driver_jars: Vec<PathBuf>,
    lent_buckets: Vec<String>,
    login: Option<Arc<Login>>,
    hdfs_login: HdfsLogin,
    /// Who the server is to HDFS.
    own_user: String,
    jobs_run_as_caller: bool,
}

impl Site {
    /// Logs in from the keytab, if there is one.
    pub fn open(settings: &Settings) -> Result<Self> {
        let hadoop_conf_dir = storage::find_hadoop_conf_dir(settings.hadoop_conf_dir.as_deref());
        let hadoop = HadoopSpec { conf_dir: hadoop_conf_dir.clone(), ..HadoopSpec::default() };
        let mut site = Self {
            time_zone: engine::system_time_zone(),
            hadoop_settings: HadoopSettings::load(&hadoop)?,
            local_roots: settings.local_roots.clone(),
            has_default_roots: settings.has_default_roots,
            hadoop_conf_dir,
            other_conf_dirs: settings.other_conf_dirs.clone(),
            driver_jars: settings.driver_jars.clone(),
            lent_buckets: settings.lent_buckets.clone(),
            accept: settings.accept.clone(),
            executor: settings.executor,
            may_share_passwords: settings.may_share_passwords,
            login: None,
            hdfs_login: HdfsLogin::Withheld,
            own_user: storage::login_user(),
            jobs_run_as_caller: settings.authentication.jobs_run_as_caller,
        };
        if let Some(given) = &settings.authentication.login {
            let login = Login::start(&given.principal, &given.keytab)?;
            info!("Using Kerberos authentication, principal [{}] keytab [{}]", given.principal, given.keytab.display());
            site.own_user = site.name_rules()?.user_of(&login.names.principal).map_err(Error::invalid)?;
            let name_nodes = Some(settings.access.name_nodes.clone());
            site.hdfs_login = HdfsLogin::Keytab { login: login.names.clone(), user: site.own_user.clone(), name_nodes };
            site.login = Some(login);
        }
        if !site.jobs_run_as_caller {
            info!("Since proxyuser is off, every job reaches HDFS as {}", site.own_user);
        }
        Ok(site)
    }

    pub fn name_rules(&self) -> Result<NameRules> {
        self.hadoop_settings.name_rules()
    }

    pub fn ticket_time_left(&self) -> Option<std::time::Duration> {
        self.login.as_ref().map(|login| login.time_left())
    }

    pub fn principal(&self) -> Option<String> {
        self.login.as_ref().map(|login| login.names.principal.clone())
    }

    pub fn has_kerberos_login(&self) -> bool {
        self.login.is_some()
    }

    /// A run acts in HDFS as its caller. An anonymous one, and any where proxyuser is off, acts as the server.
    pub fn hadoop(&self, caller: &Caller) -> HadoopSpec {
        let user = match caller.name() {
            Some(name) if self.jobs_run_as_caller => name.to_owned(),
            _ => self.own_user.clone(),
        };
        let hive_site = storage::find_hive_site(None, self.hadoop_conf_dir.as_deref());
        HadoopSpec { conf_dir: self.hadoop_conf_dir.clone(), hive_site, user, ..HadoopSpec::default() }
    }

    /// A folder of Hadoop's files decides where the server's ticket goes, so only its administrator can offer one.
    pub fn permitted_conf_dir(&self, asked: &Path) -> Option<PathBuf> {
        self.hadoop_conf_dir.iter().chain(&self.other_conf_dirs).find(|folder| *folder == asked).cloned()
    }

    /// Adds the settings that a caller may choose, and gives the keys of those that only the server may.
    /// What no file system reads is left out, and logged.
    pub fn apply_overrides(
        &self,
        asked: &BTreeMap<String, String>,
        hadoop: &mut HadoopSpec,
        secrets: &mut Secrets,
    ) -> Vec<String> {
        const HARMLESS: [&str; 6] = [
            "dfs.replication",
            "dfs.blocksize",
            "dfs.block.size",
            "dfs.umaskmode",
            "fs.permissions.umask-mode",
            "dfs.client.use.datanode.hostname",
        ];
        const OF_CLUSTERS: [&str; 5] =
            ["fs.defaultFS", "dfs.nameservices", "dfs.ha.", "dfs.namenode.rpc-address", "dfs.client.failover."];
        let mut refused = Vec::new();
        for (key, value) in asked {
            let names_a_cluster = OF_CLUSTERS.iter().any(|prefix| key.starts_with(prefix));
            let of_s3 = key.strip_prefix(storage::S3_PREFIX).is_some_and(|name| {
                storage::CALLERS_S3_KEYS
                    .iter()
                    .any(|own| name == *own || (name.starts_with("bucket.") && name.ends_with(&format!(".{own}"))))
            });
            let is_harmless = HARMLESS.contains(&key.as_str()) || CALLERS_SETTINGS.contains(&key.as_str()) || of_s3;
            // A `${...}` could bring the server's environment into a message.
            if (is_harmless || (names_a_cluster && self.login.is_none())) && !value.contains("${") {
                hadoop.set(key, value, secrets);
            } else if is_job_setting(key) {
                warn!("The setting {} is left out: a caller may not set it.", key.escape_debug());
            } else if storage::is_file_system_setting(key) {
                refused.push(key.clone());
            } else {
                info!("Hadoop's setting {} means nothing to a file system", key.escape_debug());
            }
        }
        refused
    }

    /// The user's own local roots. An anonymous user has only those that all share.
    fn roots_of(&self, user: Option<&str>) -> Vec<PathBuf> {
        let for_user = |root: &PathBuf| {
            if !root.iter().any(|name| name == USER_FOLDER) {
                return Some(root.clone());
            }
            let user = user?;
            let own: PathBuf = root.iter().map(|name| if name == USER_FOLDER { user.as_ref() } else { name }).collect();
            fs::create_dir_all(&own).ok()?;
            Some(own)
        };
        self.local_roots.iter().filter_map(for_user).collect()
    }

    /// Each local root up to the name of its user.
    fn shared_roots(&self) -> Vec<PathBuf> {
        self.local_roots.iter().map(|root| root.iter().take_while(|name| *name != USER_FOLDER).collect()).collect()
    }

    pub fn home_of_a_new_job(&self) -> Home {
        if self.has_default_roots && self.shared_roots() == self.local_roots { Home::Shared } else { Home::Owners }
    }

    pub fn local_access(&self, caller: &Caller) -> LocalAccess {
        let mut roots = self.roots_of(caller.name());
        let Some(home) = &caller.home else { return LocalAccess::under(roots) };
        let former = if home.is_shared { self.shared_roots() } else { self.roots_of(home.user.as_deref()) };
        let Some(start) = former.into_iter().next() else { return LocalAccess::under(roots) };
        roots.extend(home.local_paths.iter().map(|path| start.join(path)));
        LocalAccess::Under { start, roots }
    }

    /// Recovery follows a spec that was checked when its run began, perhaps under other roots.
    pub fn context_for_recovery(&self, caller: &Caller, secrets: Secrets, control: Arc<Control>) -> RunContext {
        let mut context = self.context(caller, secrets, control);
        if let LocalAccess::Under { roots, .. } = &mut context.user.local_access {
            roots.extend(self.shared_roots());
        }
        context
    }

    /// The full URL of a path that a job of this caller names.
    pub fn locate(&self, path: &str, hadoop: &HadoopSpec, caller: &Caller) -> Result<String> {
        let mut hadoop = hadoop.clone();
        if let Some(home) = &caller.home {
            hadoop.user = self.hadoop(&Caller { user: home.user.clone(), ..Caller::default() }).user;
        }
        storage::resolve(path, &hadoop, &self.local_access(caller))
    }

    pub fn context(&self, caller: &Caller, secrets: Secrets, control: Arc<Control>) -> RunContext {
        let on_class_path = |path: &PathBuf| if path.is_dir() { path.join("*") } else { path.clone() };
        let for_caller = |url: &String| {
            if url.contains(USER_FOLDER) {
                caller.name().map(|user| url.replace(USER_FOLDER, user))
            } else {
                Some(url.clone())
            }
        };
        let user = UserContext {
            lent_buckets: self.lent_buckets.iter().filter_map(for_caller).collect(),
            secrets,
            local_access: self.local_access(caller),
            hdfs_login: self.hdfs_login.clone(),
            may_only_query: false,
            users_tickets: caller.tickets.clone(),
            servers_tickets: self.login.clone().map(|login| login as _),
        };
        let java = Java::new(self.driver_jars.iter().map(on_class_path).collect());
        RunContext { control, java, ..RunContext::new(user) }
    }
}

/// The server, as the place where one caller's job runs.
pub(super) struct CallersSite<'a> {
    pub site: &'a Site,
    pub caller: &'a Caller,
    /// The job's Hadoop settings, which decide what a relative path means.
    pub hadoop: HadoopSpec,
    /// For the source and the target: whether its password or keys belong to another user.
    pub is_borrowed: [bool; 2],
    /// False while a job is only checked: where it runs depends on the settings at its start.
    pub chooses_executor: bool,
}

impl engine::Site for CallersSite<'_> {
    fn locate(&self, path: &str) -> Result<String> {
        self.site.locate(path, &self.hadoop, self.caller)
    }

    fn default_executor(&self) -> Executor {
        if self.chooses_executor { self.site.executor } else { Executor::Local }
    }

    /// Whoever owns a job on YARN can read its credentials.
    fn yarn_objection(&self, spec: &TransferSpec) -> Option<&'static str> {
        if !self.chooses_executor {
            return None;
        }
        let is_on_s3 = |location| matches!(location, Location::Folder { url } if storage::bucket_of(&url).is_some());
        let are_on_s3 = [spec.source.location(), spec.sink.location()].map(is_on_s3);
        if are_on_s3.contains(&true) && spec.hadoop.secret_overrides.is_empty() {
            return Some("the server's keys for S3 stay on the server");
        }
        let has_password = |login: Option<&DatabaseSpec>| login.is_some_and(|it| !it.secret_properties.is_empty());
        let have_passwords = [spec.source.login(), spec.sink.login()].map(has_password);
        let shows_anothers_secret = (0..2).any(|end| self.is_borrowed[end] && (have_passwords[end] || are_on_s3[end]));
        let is_the_callers_job = self.caller.name() == Some(&spec.hadoop.user);
        if shows_anothers_secret && is_the_callers_job && !self.site.may_share_passwords {
            return Some(
                "you could read the password of another user's link in your job, and ladle.yarn.share.passwords is off",
            );
        }
        None
    }
}
