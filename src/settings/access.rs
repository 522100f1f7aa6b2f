//! Who may do what, and who may act for whom.

use std::collections::BTreeMap;

use super::table::Table;
use crate::data::error::{Error, Result, quoted};

const AUTHORIZATION: &str = "org.apache.sqoop.security.authorization.";
const PROXY_USER: &str = "org.apache.sqoop.security.authentication.proxyuser.";

#[derive(Debug, Clone, PartialEq)]
pub struct AccessSettings {
    /// Whether owners and privileges count. Without that, every caller may do everything.
    pub is_enforced: bool,
    pub administrators: Vec<String>,
    pub administrator_groups: Vec<String>,
    /// What a privilege on the server calls it.
    pub server_name: String,
    pub proxy_rules: ProxyRules,
    /// Beside those of Hadoop's own files, the `HOST:PORT`s to which the server may show its Kerberos identity.
    pub name_nodes: Vec<String>,
}

/// By the name of the user who may send `doAs`.
pub type ProxyRules = BTreeMap<String, ProxyRule>;

/// `*` in a list stands for all.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ProxyRule {
    pub users: Vec<String>,
    pub groups: Vec<String>,
    pub hosts: Vec<String>,
}

impl AccessSettings {
    pub(super) fn read(table: &mut Table, is_simple: bool) -> Result<Self> {
        for name in ["handler", "access_controller", "validator", "authentication_provider"] {
            table.take(&format!("{AUTHORIZATION}{name}"), sqoops_own_class)?;
        }
        let mut proxy_rules = proxy_rules(table)?;
        if table.flag("org.apache.sqoop.security.authentication.enable.doAs")? == Some(false) {
            proxy_rules.clear();
        }
        Ok(Self {
            is_enforced: table.flag("ladle.authorization.enabled")?.unwrap_or(!is_simple),
            administrators: table.list("ladle.administrators.users")?,
            administrator_groups: table.list("ladle.administrators.groups")?,
            server_name: table.text(&format!("{AUTHORIZATION}server_name"))?.unwrap_or_else(|| "SqoopServer1".into()),
            proxy_rules,
            name_nodes: table.list("ladle.hdfs.namenodes")?,
        })
    }
}

/// Any other class held rules, and Ladle cannot follow them.
fn sqoops_own_class(class: &str) -> Result<(), String> {
    let lower = class.to_ascii_lowercase();
    if lower.starts_with("org.apache.sqoop.security.")
        && lower.rsplit('.').next().is_some_and(|name| name.starts_with("default"))
    {
        return Ok(());
    }
    Err(format!("Ladle cannot load {}. Remove the key, and grant the same rights as Ladle's roles", quoted(class)))
}

fn proxy_rules(table: &mut Table) -> Result<ProxyRules> {
    let names = table.names_under(PROXY_USER);
    let mut rules = BTreeMap::new();
    for (user, _) in names.iter().filter_map(|name| name.rsplit_once('.')) {
        if !rules.contains_key(user) {
            let mut list = |name: &str| table.list(&format!("{PROXY_USER}{user}.{name}"));
            rules.insert(
                user.to_owned(),
                ProxyRule { users: list("users")?, groups: list("groups")?, hosts: list("hosts")? },
            );
        }
    }
    let is_idle = |rule: &ProxyRule| rule.hosts.is_empty() || (rule.users.is_empty() && rule.groups.is_empty());
    match rules.iter().find(|(_, rule)| is_idle(rule)) {
        Some((user, _)) => Err(Error::invalid(format!(
            "{PROXY_USER}{} allows nothing. It needs .hosts, and .users or .groups",
            user.escape_debug()
        ))),
        None => Ok(rules),
    }
}
