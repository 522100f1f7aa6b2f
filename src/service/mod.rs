//! Links, jobs and submissions: the rules, whichever API asks.
//!
//! Every method may block. One that takes a `caller` checks their rights, and audits what it changes.

mod accounts;
mod administration;
mod applying;
mod audit;
mod binding;
mod browsing;
mod changes;
mod checkpoints;
mod disclosure;
mod execution;
mod followers;
mod grants;
mod groups;
mod impersonation;
mod jobs;
mod joint_runs;
pub mod link_kinds;
mod links;
mod log_file;
mod metrics;
mod names;
mod overview;
mod owners;
mod queue;
mod recovery;
mod rights;
mod run_log;
mod run_store;
mod runs;
mod saved_jobs;
pub mod schedule_state;
mod scheduler;
mod schedules;
mod shelf;
mod shutdown;
mod site;
mod spec_runs;
mod staleness;
mod store;
mod submissions;
mod tokens;
mod turns;
mod upkeep;
mod webhooks;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

pub use self::administration::Health;
pub use self::applying::Applied;
pub use self::audit::{AuditLog, Event};
use self::groups::Groups;
pub use self::jobs::JobUpdate;
use self::link_kinds::link_kind;
pub use self::log_file::LogFile;
pub use self::names::check as check_name;
pub use self::overview::{Entry, Overview, Page, has_words};
pub use self::owners::APPROVAL;
use self::queue::Queue;
pub use self::run_log::RunLogLayer;
pub use self::run_log::logged_by;
use self::runs::Runs;
pub use self::site::Site;
pub use self::spec_runs::MAX_PAGE;
pub use self::staleness::ReadAt;
pub use self::store::{check_repository, open_repository, open_repository_to_read, prepare_repository};
pub use self::submissions::{StartRequest, Started};
use crate::data::access::{Resource, ResourceKind};
use crate::data::control::lock;
use crate::data::fault::Fault;
use crate::repository::{Accounts, Ownership, Repository};
use crate::security::auth::local_administrators;
use crate::settings::{AccessSettings, AllowedWebhooks, Settings};

type Result<T> = std::result::Result<T, Fault>;

pub struct Service {
    repository: Repository,
    site: Site,
    runs: Arc<Runs>,
    queue: Arc<Queue>,
    /// A reload replaces its administrators and its proxyuser rules.
    access: Mutex<Arc<AccessSettings>>,
    /// Under LOCAL: root and the server's own account.
    own_administrators: Vec<String>,
    /// Whether a job that an anonymous caller has saved may run. It then acts as the server, which has no keytab.
    trusts_ownerless_jobs: bool,
    counts: metrics::Counts,
    groups: Groups,
    /// Whether callers are authenticated. False under SIMPLE authentication.
    callers_are_proved: bool,
    audit: AuditLog,
    turns: turns::Turns,
    /// Held from the reading of a schedule to its writing.
    scheduling: Mutex<()>,
    /// The accounts as they were last read, so that monitoring can log in while the repository is down.
    last_accounts: Mutex<Option<Arc<Accounts>>>,
    webhooks: AllowedWebhooks,
}

impl Service {
    pub fn open(settings: &Settings, site: Site, repository: Repository) -> Result<Arc<Self>> {
        let is_local = settings.authentication.is_local();
        let service = Self {
            repository,
            trusts_ownerless_jobs: is_local && !site.has_kerberos_login(),
            queue: Queue::new(settings.limits),
            groups: Groups::new(&site.hadoop_settings, settings.authentication.directory.as_ref())?,
            site,
            runs: Arc::default(),
            access: Arc::new(settings.access.clone()).into(),
            own_administrators: if is_local { local_administrators().into() } else { Vec::new() },
            counts: metrics::Counts::new(),
            callers_are_proved: !settings.authentication.is_simple(),
            turns: turns::Turns::default(),
            scheduling: Mutex::default(),
            last_accounts: Mutex::default(),
            webhooks: settings.webhooks.clone(),
            audit: AuditLog::open(&settings.log.audit)?,
        };
        service.fix_shared_homes()?;
        Ok(Arc::new(service))
    }

    fn access(&self) -> Arc<AccessSettings> {
        Arc::clone(&lock(&self.access))
    }

    pub fn reload_access(&self, new: &AccessSettings) {
        let AccessSettings { administrators, administrator_groups, proxy_rules, .. } = new.clone();
        let mut access = lock(&self.access);
        *access = Arc::new(AccessSettings { administrators, administrator_groups, proxy_rules, ..(**access).clone() });
    }

    pub fn allows_plain_http(&self) -> bool {
        self.access().allows_plain_http
    }

    /// Call it before a change.
    pub fn expect_room_in_audit_log(&self) -> Result<()> {
        self.audit.expect_room()
    }

    /// The name of each link, or else of each job, that has one. It is for showing what the caller may see.
    pub fn names(&self, kind: ResourceKind) -> Result<HashMap<i64, String>> {
        let named = |(id, found): (i64, Ownership)| Some((id, found.name?));
        Ok(self.repository.find_ownerships(kind)?.into_iter().filter_map(named).collect())
    }

    pub fn name(&self, kind: ResourceKind, id: i64) -> Result<Option<String>> {
        Ok(self.repository.find_ownership(Resource::one(kind, id))?.and_then(|found| found.name))
    }
}

/// A caller, for a log line or a message.
fn who(caller: Option<&str>) -> &str {
    caller.unwrap_or("an anonymous caller")
}
