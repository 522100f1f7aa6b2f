//! The HiveServer2s that have registered in ZooKeeper.

use std::collections::HashMap;
use std::sync::Arc;

use uuid::Uuid;

use super::url::{HTTP_PATH, Server, ServerUrl, TRANSPORT_MODE};
use super::zookeeper::ZooKeeper;
use crate::connectors::shared::net::socket::first_available;
use crate::connectors::shared::net::tls::Tls;
use crate::connectors::shared::net::url::{Host, hosts_and_database};
use crate::data::control::Control;
use crate::data::error::{Error, Result, quoted};

/// Starts the name of a server's node, before `HOST:PORT;version=`. Hive keeps other nodes beside those.
const SERVER_NODE: &str = "serverUri=";

/// In a random order, which spreads runs over the servers.
pub fn discover(url: &ServerUrl, namespace: &str, tls: Option<&Tls>, control: &Arc<Control>) -> Result<Vec<Server>> {
    let nodes = first_available(&url.route.hosts, |host| {
        let mut zookeeper = ZooKeeper::connect(host, tls, control)?;
        let mut nodes = Vec::new();
        for name in zookeeper.children(namespace)?.unwrap_or_default() {
            // A server that has just left has no data.
            if name.starts_with(SERVER_NODE)
                && let Some(data) = zookeeper.data(&format!("{namespace}/{name}"))?
            {
                nodes.push((name, data));
            }
        }
        zookeeper.close();
        Ok(nodes)
    });
    let nodes = nodes.map_err(|error| error.within("cannot ask ZooKeeper for a HiveServer2"))?;
    let mut servers: Vec<_> = nodes.iter().filter_map(|(name, data)| registered(url, name, data)).collect();
    if nodes.is_empty() {
        return Err(Error::connection(format!(
            "no HiveServer2 has registered under {} in ZooKeeper. Check zooKeeperNamespace, and that a server is up",
            quoted(namespace)
        )));
    }
    if servers.is_empty() {
        return Err(Error::invalid(format!(
            "no HiveServer2 under {} in ZooKeeper has a port for the URL's transportMode. Leave that out",
            quoted(namespace)
        )));
    }
    servers.sort_by_cached_key(|_| Uuid::new_v4());
    Ok(servers)
}

/// What the URL says counts before what a server has published. `None` if it has no port for the transport.
fn registered(url: &ServerUrl, node: &str, data: &str) -> Option<Server> {
    let address = node.strip_prefix(SERVER_NODE)?.split(';').next()?;
    let named = hosts_and_database(&format!("//{address}"), 0).ok()?.0.pop()?;
    let published: HashMap<_, _> = data.split(';').filter_map(|pair| pair.split_once('=')).collect();
    // A server with hive.server2.zookeeper.publish.configs=false gives only its address.
    if published.is_empty() {
        return Some(url.server(named));
    }
    let get = |key: &str| published.get(key).map(|value| value.trim()).filter(|value| !value.is_empty());
    let is = |key: &str, word: &str| get(key).is_some_and(|value| value.eq_ignore_ascii_case(word));
    let owned = |key: &str| get(key).map(str::to_owned);

    let is_http = url.route.is_http.unwrap_or_else(|| is(TRANSPORT_MODE, "http"));
    let port = get(if is_http { "hive.server2.thrift.http.port" } else { "hive.server2.thrift.port" })?.parse().ok()?;
    let bound = get("hive.server2.thrift.bind.host").filter(|name| !["0.0.0.0", "::"].contains(name));
    let name = bound.map_or(named.name, |name| name.escape_debug().to_string());
    let http_path = url.route.http_path.clone().or_else(|| owned(HTTP_PATH)).unwrap_or_default();
    Some(Server {
        host: Host { name, port },
        http_path: if is_http { Some(http_path) } else { None },
        principal: url.route.principal.clone().or_else(|| owned("hive.server2.authentication.kerberos.principal")),
        has_sasl: url.has_sasl && !is("hive.server2.authentication", "NOSASL"),
        has_tls: url.has_tls.unwrap_or_else(|| is("hive.server2.use.SSL", "true")),
    })
}
