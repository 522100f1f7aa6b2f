//! Fits a `viewfs` mount table to the HDFS client, which takes only mounts of HDFS, and insists on a fallback.

use super::config::Config;
use crate::data::error::{Error, Result, quoted};

/// Also refuses a `path` that is in no mount of HDFS.
pub fn fit(settings: &mut Config, table: &str, path: &str) -> Result<()> {
    let prefix = format!("fs.viewfs.mounttable.{table}.");
    let fallback = format!("{prefix}linkFallback");
    if let Some(whole) = settings.get(&format!("{prefix}linkMergeSlash")) {
        settings.insert(fallback.clone(), whole.clone());
    }
    let mounts = settings.iter().filter_map(|(key, target)| {
        let (kind, rest) = key.strip_prefix(&prefix)?.split_once('.')?;
        Some((format!("{}/", rest[rest.find('/')?..].trim_end_matches('/')), kind, target))
    });
    let own = mounts.filter(|(place, ..)| format!("{path}/").starts_with(place)).max_by_key(|(place, ..)| place.len());
    let target = match (own, settings.get(&fallback)) {
        (Some((_, "link", target)), _) | (None, Some(target)) if target.starts_with("hdfs://") => target.clone(),
        (Some((_, kind, target)), _) => {
            let refusal = format!("{} is mounted by {kind} on {}", quoted(path), quoted(target));
            return Err(
                Error::invalid(refusal).and("Ladle follows only plain links to HDFS, so name the target itself")
            );
        }
        _ => return Err(Error::invalid(format!("{} is in no link of {prefix}*, to HDFS", quoted(path)))),
    };
    settings.retain(|key, target| !key.starts_with(&prefix) || target.starts_with("hdfs://"));
    // No path is in it, since Hadoop reserves this name.
    let cluster = target.split('/').nth(2).unwrap_or_default();
    settings.entry(fallback).or_insert_with(|| format!("hdfs://{cluster}/.reserved/no-mount"));
    Ok(())
}

/// Where a path of a file system really is.
pub struct Place {
    /// With no `/` at its end. It is empty for a fallback, and without a mount table.
    pub mount_point: String,
    /// A NameNode's `HOST:PORT`, or a name service.
    pub authority: String,
    pub path: String,
}

/// Follows a mount table that [`fit`] has seen, if `root` names one.
pub fn resolve(settings: &Config, root: &str, path: &str) -> Place {
    let mut mount = ("", root);
    if let Some(table) = root.strip_prefix("viewfs://") {
        let prefix = format!("fs.viewfs.mounttable.{table}.link");
        let links = settings.iter().filter_map(|(key, target)| {
            let mount_point = match key.strip_prefix(&prefix)? {
                "Fallback" => "",
                link => link.strip_prefix('.')?.trim_end_matches('/'),
            };
            Some((mount_point, target.as_str()))
        });
        let above = links.filter(|(mount_point, _)| format!("{path}/").starts_with(&format!("{mount_point}/")));
        mount = above.max_by_key(|(mount_point, _)| mount_point.len()).unwrap_or(mount);
    }
    let (mount_point, target) = mount;
    let target = target.trim_start_matches("hdfs://").trim_end_matches('/');
    let (authority, folder) = target.split_at(target.find('/').unwrap_or(target.len()));
    Place {
        mount_point: mount_point.to_owned(),
        authority: authority.to_owned(),
        path: format!("{folder}{}", &path[mount_point.len()..]),
    }
}
