//! Fits a `viewfs` mount table to the HDFS client, which takes only mounts of HDFS, and insists on a fallback.

use std::collections::HashMap;

use crate::data::error::{Error, Result, quoted};

/// Also refuses a `path` that is in no mount of HDFS.
pub fn fit(settings: &mut HashMap<String, String>, table: &str, path: &str) -> Result<()> {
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
