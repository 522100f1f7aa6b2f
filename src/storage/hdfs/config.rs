//! Fits Hadoop's settings to the HDFS client, where it would read them differently from Hadoop's own.

use std::collections::HashMap;
use std::time::Duration;

use futures_util::future::join_all;

use super::placement::answers;
use crate::data::error::{Error, Result, quoted};
use crate::storage::hadoop::{HadoopSettings, parse_size};

pub const KEY_PROVIDER: &str = "hadoop.security.key.provider.path";
pub const FALLBACK_TO_SIMPLE: &str = "ipc.client.fallback-to-simple-auth-allowed";
pub const MAX_FAILOVERS: &str = "dfs.client.failover.max.attempts";
pub const PRINCIPAL: &str = "dfs.namenode.kerberos.principal";
pub const PRINCIPAL_PATTERN: &str = "dfs.namenode.kerberos.principal.pattern";
/// Followed by a name service.
pub const NAME_NODES: &str = "dfs.ha.namenodes.";
/// The settings are complete, so the client is kept from reading a folder of its own choice.
pub const NO_FOLDER: &str = "/nonexistent";
const RPC_PROTECTION: &str = "hadoop.rpc.protection";
const UMASK: &str = "fs.permissions.umask-mode";
/// A NameNode that is slower than this is only asked last.
const PROMPT_ANSWER: Duration = Duration::from_secs(1);

pub type Config = HashMap<String, String>;

/// `host` is the NameNode or the name service that the run's URL names.
pub fn client_config(settings: &HadoopSettings, host: &str) -> Result<Config> {
    let mut config = settings.all();
    config.insert(UMASK.to_owned(), format!("{:03o}", umask(settings)?));
    // The client would refuse these too, but in words of its own.
    setting(settings, "dfs.blocksize", parse_size)?;
    setting(settings, "dfs.replication", |text| text.parse::<u32>().ok())?;
    trim_lists_of_name_nodes(&mut config);
    fit_key_provider(&mut config);
    fit_protection(&mut config, settings.wants_kerberos());
    fit_principal(&mut config, host);
    Ok(config)
}

pub fn umask(settings: &HadoopSettings) -> Result<u32> {
    Ok(setting(settings, UMASK, parse_umask)?.unwrap_or(0o022) & 0o777)
}

pub fn setting<T>(settings: &HadoopSettings, key: &str, parse: impl Fn(&str) -> Option<T>) -> Result<Option<T>> {
    let invalid = |text: &str| Error::invalid(format!("Hadoop's setting {key} cannot be {}", quoted(text)));
    settings.get(key).map(|text| parse(&text).ok_or_else(|| invalid(&text))).transpose()
}

/// `027` or `u=rwx,g=rx,o=`.
fn parse_umask(text: &str) -> Option<u32> {
    u32::from_str_radix(text, 8).ok().or_else(|| {
        text.split(',').try_fold(0o777, |umask, clause| {
            let (classes, rights) = clause.split_once('=')?;
            let bits = |text: &str, letters: [(char, u32); 3]| -> u32 {
                letters.iter().filter(|(letter, _)| text.contains([*letter, 'a'])).map(|(_, bit)| bit).sum()
            };
            let allowed =
                bits(rights, [('r', 4), ('w', 2), ('x', 1)]) * bits(classes, [('u', 0o100), ('g', 0o10), ('o', 1)]);
            Some(umask & !allowed)
        })
    })
}

/// The client would take a space for a part of the ID.
fn trim_lists_of_name_nodes(config: &mut Config) {
    for (_, list) in config.iter_mut().filter(|(key, _)| key.starts_with(NAME_NODES)) {
        *list = list.split([',', '\n']).map(str::trim).filter(|id| !id.is_empty()).collect::<Vec<_>>().join(",");
    }
}

/// The ID and the address of each NameNode of a name service.
pub fn name_node_addresses(config: &Config, service: &str) -> Vec<(String, String)> {
    let Some(ids) = config.get(&format!("{NAME_NODES}{service}")) else { return Vec::new() };
    let with_address =
        |id: &str| Some((id.to_owned(), config.get(&format!("dfs.namenode.rpc-address.{service}.{id}"))?.clone()));
    ids.split(',').filter_map(with_address).collect()
}

/// A run makes several connections, and each would wait `ipc.client.connect.timeout` for a host that is off.
pub async fn ask_silent_name_nodes_last(mut config: Config, service: String) -> Config {
    let name_nodes = name_node_addresses(&config, &service);
    if name_nodes.len() < 2 {
        return config;
    }
    let answered = join_all(name_nodes.iter().map(|(_, address)| answers(address, PROMPT_ANSWER))).await;
    let mut ids: Vec<_> = name_nodes.into_iter().map(|(id, _)| id).zip(answered).collect();
    ids.sort_by_key(|(_, has_answered)| !has_answered);
    let ids: Vec<_> = ids.into_iter().map(|(id, _)| id).collect();
    config.insert(format!("{NAME_NODES}{service}"), ids.join(","));
    config
}

/// The client refuses any provider but a KMS, even where nothing is encrypted. With the key missing, it would call the
/// KMS that the NameNode names, as the server and not as the run's user. An empty value means that there is none.
fn fit_key_provider(config: &mut Config) {
    let provider = config.get(KEY_PROVIDER).or(config.get("dfs.encryption.key.provider.uri"));
    let kms = provider.filter(|provider| provider.starts_with("kms://")).cloned();
    config.insert(KEY_PROVIDER.to_owned(), kms.unwrap_or_default());
}

/// To Hadoop the level concerns only SASL. The client would refuse SIMPLE under `integrity` or `privacy`.
fn fit_protection(config: &mut Config, wants_kerberos: bool) {
    let may_fall_back = config.get(FALLBACK_TO_SIMPLE).is_some_and(|value| value.eq_ignore_ascii_case("true"));
    if let Some(levels) = config.get_mut(RPC_PROTECTION)
        && (may_fall_back || !wants_kerberos)
    {
        levels.push_str(",authentication");
    }
}

/// Hadoop takes the principal that a NameNode offers if it matches the pattern, which is `*` by default. So one set of
/// files reaches several clusters. The client would insist on the configured principal.
fn fit_principal(config: &mut Config, host: &str) {
    let names_this_host = |principal: &String| principal.split(['/', '@']).nth(1) == Some(host);
    let is_required = match config.get(PRINCIPAL_PATTERN).map(String::as_str) {
        Some("") => true,
        // The Kerberos library would add a domain to a short name that the NameNode offers.
        None | Some("*") => config.get(PRINCIPAL).is_some_and(names_this_host),
        Some(_) => false,
    };
    if !is_required {
        config.remove(PRINCIPAL);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_and_umasks_are_read_in_both_of_hadoops_spellings() {
        assert_eq!([parse_size("128M"), parse_size("512"), parse_size("big")], [Some(128 << 20), Some(512), None]);
        assert_eq!(
            [parse_umask("027"), parse_umask("u=rwx,g=rx,o="), parse_umask("9")],
            [Some(0o27), Some(0o27), None]
        );
    }
}
