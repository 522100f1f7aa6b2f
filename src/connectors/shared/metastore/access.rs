//! What `hive-site.xml` says, and as whom a run may speak to Hive.

use std::sync::Arc;

use crate::connectors::RunContext;
use crate::data::error::{Error, Result, quoted};
use crate::data::hadoop::HadoopSpec;
use crate::data::tickets::{Conversation, HdfsLogin, Tickets};
use crate::storage::{self, FileSystem, HadoopSettings};

#[derive(Clone)]
pub struct Access {
    pub settings: Arc<HadoopSettings>,
    pub hadoop: HadoopSpec,
    pub context: RunContext,
}

impl Access {
    /// A server lends its keys for some places of a bucket only, and a table's owner can put a partition anywhere.
    pub fn must_check_each_place(&self, files: &dyn FileSystem) -> bool {
        self.context.is_for_a_caller() && !files.has_renames()
    }

    pub fn new(hadoop: &HadoopSpec, context: &RunContext) -> Result<Self> {
        let conf_files = hadoop.hive_site.iter().chain(&hadoop.conf_files).cloned().collect();
        let settings = HadoopSettings::load(&HadoopSpec { conf_files, ..hadoop.clone() })?.into();
        Ok(Self { settings, hadoop: hadoop.clone(), context: context.clone() })
    }

    /// A copy that ignores a stop request, for work that must finish even after a stop.
    pub fn unstoppable(&self) -> Self {
        Self { context: self.context.with_new_control(), ..self.clone() }
    }

    /// A Metastore location, spelled like a run's other URLs. A location that Ladle cannot reach is left unchanged.
    pub fn full_url(&self, location: &str) -> String {
        storage::resolve(location, &self.hadoop, &self.context.local_access).unwrap_or_else(|_| location.to_owned())
    }

    /// The value of a setting that has several names. Since Hive 3, each Metastore key has a second name.
    pub fn setting(&self, keys: &[&str]) -> Option<String> {
        keys.iter().filter_map(|key| self.settings.get(key)).find(|value| !value.is_empty())
    }

    pub fn is_on(&self, keys: &[&str]) -> bool {
        self.setting(keys).is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    /// Whether the Kerberos ticket belongs to someone other than the run's user, who must then be impersonated.
    pub fn is_proxy(&self) -> bool {
        match &self.context.hdfs_login {
            HdfsLogin::Keytab { user, .. } => *user != self.hadoop.user,
            _ => std::env::var_os("HADOOP_PROXY_USER").is_some_and(|user| !user.is_empty()),
        }
    }

    /// `principal` is such as `hive/_HOST@EXAMPLE.ORG`.
    pub fn greet(&self, principal: &str, host: &str) -> Result<Box<dyn Conversation>> {
        let context = &self.context;
        let tickets: &Option<Arc<dyn Tickets>> =
            if context.is_for_a_caller() { &context.servers_tickets } else { &context.users_tickets };
        let tickets =
            tickets.as_ref().ok_or_else(|| Error::invalid("Hive wants Kerberos, and this server has no keytab"))?;
        let parts = principal.split('@').next().and_then(|name| name.split_once('/'));
        let (service, named) = parts.ok_or_else(|| {
            Error::invalid(format!("Hive's principal {} is not SERVICE/HOST@REALM", quoted(principal)))
        })?;
        tickets.greet(service, if named == "_HOST" { host } else { named })
    }
}
