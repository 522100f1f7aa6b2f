//! Builds an HDFS client that logs in as the run may.

use std::env;
use std::sync::Arc;

use hdfs_native::{Client, ClientBuilder, HdfsError};

use super::calls::{Calls, TIMEOUT};
use super::config::{
    Config, KEY_PROVIDER, MAX_FAILOVERS, NO_FOLDER, ask_silent_name_nodes_last, client_config, name_node_addresses,
    setting,
};
use super::errors::{is_hang_up, translate};
use super::kms::{KmsRelay, Proof};
use super::mounts;
use crate::data::context::UserContext;
use crate::data::error::{Error, Result};
use crate::data::tickets::{HdfsLogin, KeytabLogin};
use crate::security::kerberos::TicketCache;
use crate::storage::hadoop::HadoopSettings;
use crate::storage::{TokenFile, from_io};

/// With neither, it is whoever this process' tickets or tokens are for.
#[derive(Clone, Default)]
pub struct Identity {
    pub keytab: Option<KeytabLogin>,
    /// Under Kerberos, the user that the login acts for.
    pub user: Option<String>,
}

pub struct Session {
    pub client: Client,
    pub config: Config,
    pub identity: Identity,
    pub calls: Arc<Calls>,
    _relay: Option<KmsRelay>,
}

pub struct Cluster<'a> {
    /// The scheme and the authority.
    root: &'a str,
    settings: &'a HadoopSettings,
    config: Config,
    /// How many NameNodes the run's path has beside the first.
    standbys: usize,
    calls: Calls,
}

impl<'a> Cluster<'a> {
    /// `path` is one that the run is about to use.
    pub fn new(root: &'a str, path: &str, settings: &'a HadoopSettings) -> Result<Self> {
        let authority = root.rsplit('/').next().unwrap_or_default();
        let host = authority.split(':').next().unwrap_or_default();
        let mut config = client_config(settings, host)?;
        if let Some(table) = root.strip_prefix("viewfs://") {
            mounts::fit(&mut config, table, path)?;
        }
        let service = mounts::resolve(&config, root, path).authority;
        let standbys = name_node_addresses(&config, &service).len().saturating_sub(1);
        // With no standby to fail over to, the default would spend minutes on a name node that is down.
        if service.contains(':') {
            config.entry(MAX_FAILOVERS.to_owned()).or_insert_with(|| "2".to_owned());
        }
        let calls = Calls::new(setting(settings, TIMEOUT, |text| text.parse().ok())?, standbys).map_err(from_io)?;
        let ordered = calls.wait_for(async move { Ok(ask_silent_name_nodes_last(config, service).await) });
        Ok(Self { root, settings, config: ordered.map_err(translate)?, standbys, calls })
    }

    pub fn log_in(mut self, context: &UserContext, user: &str, path: &str) -> Result<Session> {
        let (identity, proof) = self.identity(context, user, path)?;
        let mut relay = None;
        if let Some(kms) = self.config.get(KEY_PROVIDER)
            && !kms.is_empty()
            && let Some(proof) = proof
        {
            let started = KmsRelay::start(kms, proof)?;
            self.config.insert(KEY_PROVIDER.to_owned(), started.provider());
            relay = Some(started);
        }
        let client = self.client(self.config.clone(), &identity)?;
        Ok(Session { client, config: self.config, identity, calls: Arc::new(self.calls), _relay: relay })
    }

    /// Also what the KMS is to be shown, where the client cannot log in there by itself.
    fn identity(&self, context: &UserContext, user: &str, path: &str) -> Result<(Identity, Option<Proof>)> {
        let as_user = Identity { keytab: None, user: Some(user.to_owned()) };
        if !self.settings.wants_kerberos() {
            return Ok((as_user, None));
        }
        let as_proxy = |tickets: &Option<_>| tickets.clone().map(|tickets| Proof::Proxy(tickets, user.to_owned()));
        match (&context.hdfs_login, TokenFile::own()?) {
            (HdfsLogin::Withheld, _) => Err(Error::invalid(format!(
                "{} wants Kerberos, and this server has no keytab. Its administrator can set \
                 org.apache.sqoop.security.authentication.kerberos.principal and .keytab",
                self.root
            ))),
            // A delegation token, such as Oozie gives its actions, takes the place of a ticket.
            (HdfsLogin::TicketCache, Some(tokens)) => {
                Ok((Identity::default(), Some(Proof::Tokens(tokens.for_http("kms-dt")))))
            }
            (HdfsLogin::TicketCache, None) => {
                let principal = TicketCache::principal().map_err(|error| self.failed(Error::storage(error)))?;
                if env::var_os("HADOOP_PROXY_USER").is_none() {
                    return Ok((Identity::default(), None));
                }
                self.check_proxy(&principal, user, path, &as_user)?;
                Ok((Identity::default(), as_proxy(&context.users_tickets)))
            }
            (HdfsLogin::Keytab { login, user: own_user, name_nodes }, _) => {
                if let Some(listed) = name_nodes {
                    self.check_known(listed)?;
                }
                let keytab = Some(KeytabLogin::clone(login));
                // Naming oneself would count as impersonation too.
                if user == own_user {
                    return Ok((Identity { keytab, user: None }, None));
                }
                let identity = Identity { keytab, ..as_user };
                self.check_proxy(&login.principal, user, path, &identity)?;
                let tickets = if context.is_for_a_caller() { &context.servers_tickets } else { &context.users_tickets };
                Ok((identity, as_proxy(tickets)))
            }
        }
    }

    fn authority(&self) -> &str {
        self.root.rsplit('/').next().unwrap_or_default()
    }

    fn client(&self, config: Config, identity: &Identity) -> Result<Client> {
        let mut builder = ClientBuilder::new()
            .with_url(self.root)
            .with_config_dir(NO_FOLDER)
            .with_config(config)
            .with_io_runtime(self.calls.handle.clone());
        if let Some(login) = &identity.keytab {
            builder = builder
                .with_kerberos_principal(&login.principal)
                .with_kerberos_keytab(&login.keytab)
                .with_kerberos_cache(&login.cache);
        }
        if let Some(user) = &identity.user {
            builder = builder.with_user(user);
        }
        builder.build().map_err(|error| self.failed(translate(error)))
    }

    fn failed(&self, cause: Error) -> Error {
        cause.within(format_args!("cannot connect to {}", self.root))
    }

    /// A name node chooses whose ticket it is sent, so one that a caller runs could pass the ticket on.
    fn check_known(&self, listed: &[String]) -> Result<()> {
        let authority = self.authority();
        let is_it = |address: &str| {
            let address = address.trim_start_matches("hdfs://").trim_end_matches('/');
            [address.to_owned(), format!("{address}:8020")].iter().any(|known| known.eq_ignore_ascii_case(authority))
        };
        let settings = self.settings.all();
        let mut configured = settings.iter().filter(|(key, _)| key.starts_with("dfs.namenode.rpc-address"));
        let is_known = self.root.starts_with("viewfs:")
            || self.settings.is_name_service(authority)
            || is_it(&self.settings.default_file_system())
            || configured.any(|(_, address)| is_it(address))
            || listed.iter().any(|address| is_it(address));
        if is_known {
            return Ok(());
        }
        Err(Error::invalid(format!(
            "the server shows its Kerberos identity only to the name nodes of Hadoop's files, and {} is none \
                 of them. Its administrator can add it to ladle.hdfs.namenodes",
            self.root
        )))
    }

    /// A name node that refuses a proxy user hangs up. If its reason is lost, the client would retry as after a
    /// network error.
    fn check_proxy(&self, principal: &str, user: &str, path: &str, identity: &Identity) -> Result<()> {
        let mut asking_each_once = self.config.clone();
        asking_each_once.insert(MAX_FAILOVERS.to_owned(), self.standbys.to_string());
        let client = self.client(asking_each_once, identity)?;
        let path = path.to_owned();
        match self.calls.wait_for(async move { client.get_file_info(&path).await }) {
            Err(error) if is_hang_up(&error) || is_refused_user(&error) => Err(self.failed(Error::storage(format_args!(
                "the NameNode accepted {principal}, and then refused it as a proxy user for {user}. Allow that with \
                 hadoop.proxyuser.NAME.users and .hosts in the NameNode's core-site.xml. Its log has the reason"
            )))),
            _ => Ok(()),
        }
    }
}

fn is_refused_user(error: &HdfsError) -> bool {
    matches!(error, HdfsError::FatalRPCError(class, _) if class.ends_with(".AuthorizationException"))
}
