//! Whose Kerberos identity a run from the command line has.

use std::env;
use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;

use super::options::not_blank;
use crate::data::error::{Error, Result};
use crate::data::hadoop::HadoopSpec;
use crate::data::tickets::HdfsLogin;
use crate::engine::RunContext;
use crate::security::kerberos::{Login, TicketCache};
use crate::storage::HadoopSettings;

#[derive(Args)]
#[command(next_help_heading = "Kerberos")]
pub struct KerberosOptions {
    /// Log in as this Kerberos principal, instead of using the tickets from kinit
    #[arg(long, value_name = "NAME", value_parser = not_blank, requires = "keytab")]
    principal: Option<String>,
    /// The keytab of --principal. The run logs in again before its ticket expires
    #[arg(long, value_name = "FILE", requires = "principal")]
    keytab: Option<PathBuf>,
}

impl KerberosOptions {
    /// Where HDFS wants Kerberos, the principal also decides who the user is, unless `HADOOP_PROXY_USER` does.
    pub fn log_in(&self, hadoop: &mut HadoopSpec) -> Result<RunContext> {
        let login = self.principal.as_ref().zip(self.keytab.as_ref());
        let login = login.map(|(principal, keytab)| Login::start(principal, keytab)).transpose()?;
        let tickets = login.clone().map_or(Arc::new(TicketCache) as _, |login| login as _);
        let mut context = RunContext::of_this_process();
        context.users_tickets = Some(tickets);
        let settings = HadoopSettings::load(hadoop)?;
        if !settings.wants_kerberos() {
            return Ok(context);
        }
        // No ticket is no error yet, since the run may never reach HDFS.
        let principal = login.as_ref().map(|login| login.names.principal.clone());
        if let Some(principal) = principal.or_else(|| TicketCache::principal().ok()) {
            hadoop.user = settings.name_rules()?.user_of(&principal).map_err(Error::invalid)?;
        }
        if let Some(login) = login {
            context.hdfs_login =
                HdfsLogin::Keytab { login: login.names.clone(), user: hadoop.user.clone(), name_nodes: None };
        }
        if let Some(user) = env::var("HADOOP_PROXY_USER").ok().filter(|user| !user.is_empty()) {
            hadoop.user = user;
        }
        Ok(context)
    }
}
