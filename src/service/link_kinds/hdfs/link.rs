//! What an `hdfs-connector` link says: the file system, and Hadoop's settings.

use std::collections::BTreeMap;
use std::path::Path;

use super::inputs::{CONF_DIR, OVERRIDES, URI};
use crate::data::error::quoted;
use crate::data::findings::Findings;
use crate::data::hadoop::HadoopSpec;
use crate::data::inputs::{InputValue, Inputs};
use crate::data::secret::{Secrets, is_secret_name};
use crate::service::site::Site;
use crate::storage;

/// The file system that a link's URI names, and the path after it.
pub fn split_uri(uri: &str) -> Option<(String, &str)> {
    let (scheme, rest) = uri.split_once(':')?;
    let (authority, path) = match rest.strip_prefix("//") {
        Some(rest) => rest.split_once('/').unwrap_or((rest, "")),
        None => ("", rest.strip_prefix('/')?),
    };
    let is_address = authority.chars().all(|c| c.is_ascii_alphanumeric() || "-._:[]".contains(c));
    match scheme.to_ascii_lowercase().as_str() {
        "file" if matches!(authority, "" | "localhost") => Some(("file:///".to_owned(), path)),
        scheme @ ("hdfs" | "viewfs" | "s3a" | "s3") if is_address => Some((format!("{scheme}://{authority}"), path)),
        _ => None,
    }
}

/// The link's Hadoop settings. S3 settings are scoped to its bucket, since the job's other link may have its own.
pub fn overrides(link: &Inputs) -> BTreeMap<String, String> {
    let uri = link.text(&URI).and_then(split_uri).map(|(name, _)| name).unwrap_or_default();
    let scoped = |(key, value): (&String, &String)| {
        let name = key.strip_prefix(storage::S3_PREFIX).filter(|name| !name.starts_with("bucket."));
        let own = storage::bucket_of(&uri).zip(name).map(|(bucket, name)| storage::for_bucket(bucket, name));
        (own.unwrap_or_else(|| key.clone()), value.clone())
    };
    link.map(&OVERRIDES).into_iter().flatten().map(scoped).collect()
}

/// The settings that say where S3 is.
pub fn endpoints(settings: &BTreeMap<String, String>) -> impl Iterator<Item = (&String, &String)> {
    settings.iter().filter(|(key, _)| key.starts_with(storage::S3_PREFIX) && key.ends_with(".endpoint"))
}

/// Adds the link's settings to a run's. Findings go under `subject`, or else under the link's own inputs.
pub fn configure(
    link: &Inputs,
    site: &Site,
    (hadoop, secrets): (&mut HadoopSpec, &mut Secrets),
    subject: Option<&'static str>,
    findings: &mut Findings,
) {
    // `hdfs:///` leaves the choice of the cluster to Hadoop's files.
    let file_system = link.text(&URI).and_then(split_uri).map(|(name, _)| name).filter(|name| !name.ends_with("://"));
    let is_local_disk = file_system.as_deref() == Some("file:///");
    if !is_local_disk && let Some(folder) = link.text(&CONF_DIR) {
        let subject = subject.unwrap_or(CONF_DIR.name);
        let unlisted = format!("{} is not in ladle.hdfs.conf.dirs, which the administrator sets", quoted(folder));
        match site.permitted_conf_dir(Path::new(folder)) {
            Some(folder) => hadoop.conf_dir = Some(folder),
            None if file_system.is_some() => {
                findings.warn(subject, format_args!("{unlisted}. The server's own is used"))
            }
            // The server's own configuration folder could name another cluster.
            None => findings.error(subject, format_args!("{unlisted}. Unset it, or give the link a URI")),
        }
    }
    for key in site.apply_overrides(&overrides(link), hadoop, secrets) {
        findings.warn(
            subject.unwrap_or(OVERRIDES.name),
            format_args!("{} has no effect: only the server may set it", quoted(key)),
        );
    }
    if let Some(name) = file_system {
        hadoop.overrides.insert("fs.defaultFS".to_owned(), name);
    }
}

/// Sqoop's rule for a setting whose value is never shown.
fn is_sensitive(key: &str) -> bool {
    is_secret_name(key) || key.to_ascii_lowercase().contains("key")
}

/// Replaces the value of each sensitive setting.
pub fn rewrite_sensitive(link: &mut Inputs, rewrite: impl Fn(&str, &str) -> String) {
    if let Some(mut settings) = link.map(&OVERRIDES).cloned() {
        for (key, value) in &mut settings {
            if is_sensitive(key) {
                *value = rewrite(key, value);
            }
        }
        link.set(&OVERRIDES, InputValue::Map(settings));
    }
}
