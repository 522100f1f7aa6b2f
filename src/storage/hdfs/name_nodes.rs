//! The calls to a NameNode that the HDFS client lacks, on a connection of their own with the same login.

use std::collections::HashMap;
use std::net::ToSocketAddrs;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use hadoop_native::config::Configuration;
use hadoop_native::rpc::{RpcConnection, RpcConnectionSettings};
use hadoop_native::security::{ClientAuth, KerberosCredentials, KerberosServerPrincipal};
use hdfs_native::HdfsError;
use prost::Message;
use tokio::runtime::Handle;
use tokio::sync::Mutex;

use super::config::{Config, MAX_FAILOVERS, PRINCIPAL, PRINCIPAL_PATTERN, name_node_addresses};
use super::login::Identity;
use super::messages::{
    Blocks, BlocksReply, BlocksRequest, MakeFolderRequest, Nothing, Permission, Status, StatusReply, StatusRequest,
};

const USUAL_FAILOVERS: usize = 15;
const FIRST_PAUSE: Duration = Duration::from_millis(400);
const LONGEST_PAUSE: Duration = Duration::from_secs(15);

type Outcome<T> = Result<T, HdfsError>;

/// One NameNode, or those of a name service.
pub struct NameNodes {
    /// `HOST:PORT`, or the name service.
    authority: String,
    addresses: Vec<String>,
    /// The index of the address that has answered last.
    active: AtomicUsize,
    connections: Mutex<HashMap<String, Arc<RpcConnection<()>>>>,
    config: Configuration,
    identity: Identity,
}

impl NameNodes {
    pub fn new(authority: &str, config: &Config, identity: &Identity) -> Outcome<Self> {
        Ok(Self {
            authority: authority.to_owned(),
            addresses: addresses(authority, config)?,
            active: 0.into(),
            connections: Mutex::default(),
            config: Configuration::new(Some(super::config::NO_FOLDER.to_owned()), Some(config.clone()))?,
            identity: identity.clone(),
        })
    }

    pub async fn status(&self, path: &str) -> Outcome<Status> {
        let reply: StatusReply = self.call("getFileInfo", &StatusRequest { path: path.to_owned() }).await?;
        reply.status.ok_or_else(|| HdfsError::FileNotFound(path.to_owned()))
    }

    pub async fn blocks(&self, path: &str) -> Outcome<Blocks> {
        let request = BlocksRequest { path: path.to_owned(), offset: 0, length: 1 };
        let reply: BlocksReply = self.call("getBlockLocations", &request).await?;
        reply.blocks.ok_or_else(|| HdfsError::FileNotFound(path.to_owned()))
    }

    /// Makes a folder and its parents with exactly these permissions, whatever the umask is.
    pub async fn make_folder(&self, path: &str, bits: u32) -> Outcome<()> {
        let request = MakeFolderRequest { path: path.to_owned(), permission: Permission { bits }, makes_parents: true };
        self.call::<Nothing>("mkdirs", &request).await.map(drop)
    }

    /// Finds the active NameNode. The call must be one that can be repeated.
    pub async fn call<Reply: Message + Default>(&self, method: &str, request: &impl Message) -> Outcome<Reply> {
        let request = request.encode_length_delimited_to_vec();
        let failovers = self.config.get(MAX_FAILOVERS).and_then(|count| count.parse().ok());
        let mut failovers_left = failovers.unwrap_or(USUAL_FAILOVERS);
        let mut pause = FIRST_PAUSE;
        loop {
            let first = self.active.load(Relaxed);
            for index in (first..self.addresses.len()).chain(0..first) {
                match self.call_at(&self.addresses[index], method, &request).await {
                    Ok(reply) => {
                        self.active.store(index, Relaxed);
                        let damaged = |error| HdfsError::OperationFailed(format!("the reply is damaged: {error}"));
                        return Reply::decode_length_delimited(reply).map_err(damaged);
                    }
                    // The caller's deadline ends these tries.
                    Err(error) if has_class(&error, &["NotReplicatedYet", "Retriable"]) => break,
                    Err(error) if failovers_left > 0 && is_for_another_name_node(&error) => failovers_left -= 1,
                    Err(error) => return Err(error),
                }
            }
            tokio::time::sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    async fn call_at(&self, address: &str, method: &str, request: &[u8]) -> Outcome<bytes::Bytes> {
        let connection = {
            let mut connections = self.connections.lock().await;
            match connections.get(address).filter(|connection| connection.is_alive()) {
                Some(connection) => Arc::clone(connection),
                None => {
                    let connection = Arc::new(self.connect(address).await?);
                    connections.insert(address.to_owned(), Arc::clone(&connection));
                    connection
                }
            }
        };
        let outcome = connection.call(method, request).await.map_err(|error| HdfsError::from(error.into_error()));
        if matches!(outcome, Err(HdfsError::IOError(_))) {
            self.connections.lock().await.remove(address);
        }
        outcome
    }

    async fn connect(&self, address: &str) -> Outcome<RpcConnection<()>> {
        // A delegation token is filed under one of these names.
        let mut services = vec![self.config.token_service(address), address.to_owned()];
        if self.authority != address {
            services.insert(0, format!("ha-hdfs:{}", self.authority));
        }
        let credentials = self.identity.keytab.as_ref().map(|login| KerberosCredentials {
            principal: Some(login.principal.clone()),
            keytab: Some(login.keytab.clone()),
            cache: Some(login.cache.clone()),
        });
        let settings = RpcConnectionSettings {
            protocol: "org.apache.hadoop.hdfs.protocol.ClientProtocol",
            token_kind: "HDFS_DELEGATION_TOKEN",
            token_service: &services[0],
            token_service_aliases: &services[1..],
            token: None,
            effective_user: self.identity.user.clone(),
            auth: credentials.map(ClientAuth::new),
            server_principal: self.server_principal(),
        };
        Ok(RpcConnection::connect(address, settings, None, &self.config, &Handle::current()).await?)
    }

    fn server_principal(&self) -> Option<KerberosServerPrincipal> {
        if let Some(principal) = self.config.get(PRINCIPAL).filter(|principal| !principal.is_empty()) {
            return Some(KerberosServerPrincipal::Configured(principal.to_owned()));
        }
        match self.config.get(PRINCIPAL_PATTERN).unwrap_or("*") {
            "" => None,
            pattern => Some(KerberosServerPrincipal::Pattern(pattern.to_owned())),
        }
    }
}

fn has_class(error: &HdfsError, names: &[&str]) -> bool {
    matches!(error, HdfsError::RPCError(class, _) | HdfsError::FatalRPCError(class, _)
        if names.iter().any(|name| class.contains(name)))
}

fn is_for_another_name_node(error: &HdfsError) -> bool {
    matches!(error, HdfsError::IOError(_)) || has_class(error, &["Standby", "ObserverRetryOnActive"])
}

fn addresses(authority: &str, config: &Config) -> Outcome<Vec<String>> {
    if authority.contains(':') {
        return Ok(vec![authority.to_owned()]);
    }
    let flag = |name: &str| config.get(&format!("dfs.client.failover.{name}.{authority}"));
    let mut addresses: Vec<_> = name_node_addresses(config, authority).into_iter().map(|(_, it)| it).collect();
    // One name in DNS then stands for several NameNodes.
    if flag("resolve-needed").is_some_and(|value| value.eq_ignore_ascii_case("true")) {
        let uses_names = flag("resolver.useFQDN").is_none_or(|value| value.eq_ignore_ascii_case("true"));
        for address in std::mem::take(&mut addresses) {
            for found in address.to_socket_addrs()?.filter(|found| found.is_ipv4()) {
                let host = if uses_names { dns_lookup::lookup_addr(&found.ip())? } else { found.ip().to_string() };
                addresses.push(format!("{host}:{}", found.port()));
            }
        }
    }
    if addresses.is_empty() {
        return Err(HdfsError::OperationFailed(format!("dfs.namenode.rpc-address.{authority}.* names no NameNode")));
    }
    Ok(addresses)
}
