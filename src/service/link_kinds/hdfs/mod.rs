//! `hdfs-connector`: a link to files in HDFS, in S3 or under the server's local roots.

pub mod inputs;
mod link;

use self::inputs::*;
use self::link::split_uri;
use super::{Binding, LinkKind};
use crate::connectors::SinkSpec;
use crate::data::caller::Caller;
use crate::data::catalogue::LinkForm;
use crate::data::context::LocalAccess;
use crate::data::error::Result;
use crate::data::error::{Error, quoted};
use crate::data::findings::Findings;
use crate::data::hadoop::HadoopSpec;
use crate::data::inputs::Inputs;
use crate::data::secret::Secrets;
use crate::job::{Job, Side};
use crate::service::site::Site;
use crate::storage;

pub struct Hdfs;

impl LinkKind for Hdfs {
    fn form(&self) -> &'static LinkForm {
        &FORM
    }

    fn connector(&self) -> &'static str {
        "files"
    }

    fn check(&self, link: &Inputs, site: &Site, caller: &Caller, findings: &mut Findings) {
        link::configure(link, site, (&mut site.hadoop(caller), &mut Secrets::default()), None, findings);
        if link.text(&URI).is_some_and(|uri| split_uri(uri).is_none()) {
            // Clients look for this finding under the name of the group.
            findings.error(
                "linkConfig",
                "the URI must be hdfs://HOST:PORT, hdfs://NAMESERVICE, s3a://BUCKET or file:///, or unset",
            );
        }
    }

    fn reach(&self, link: &Inputs, site: &Site, caller: &Caller, findings: &mut Findings) -> bool {
        let mut hadoop = site.hadoop(caller);
        let mut secrets = Secrets::default();
        link::configure(link, site, (&mut hadoop, &mut secrets), None, &mut Findings::default());
        // A caller has no right to the root of the local disk, nor always to that of a bucket.
        let root = storage::resolve("/", &hadoop, &LocalAccess::Anywhere);
        if root.as_ref().is_ok_and(|root| root.starts_with("file:") || storage::bucket_of(root).is_some()) {
            return root.is_ok_and(|root| root.starts_with("file:"));
        }
        let context = site.context(caller, secrets, std::sync::Arc::default());
        let status = storage::connect("/", &hadoop, &context).and_then(|(files, root)| files.status(&root));
        if let Err(error) = status {
            findings.warn("linkConfig", error);
        }
        true
    }

    /// Each table's folder becomes a full URL on the link's file system, since the other end may be on another.
    fn bind(&self, link: &Inputs, end: Binding) -> Result<()> {
        let Binding { job, side, site, caller, secrets, findings } = end;
        let subject = if side == Side::Source { "from" } else { "to" };
        let servers_own = site.hadoop(caller);
        let mut hadoop = servers_own.clone();
        link::configure(link, site, (&mut hadoop, secrets), Some(subject), findings);
        let uri_has_path = link.text(&URI).and_then(split_uri).is_some_and(|(_, path)| !path.is_empty());
        let endpoint = job.endpoint(side).clone();
        if job.one_commit {
            // Most of its tables are not known yet.
            let any = site.locate(&endpoint.folder(&Job::any_table().name), &hadoop, caller)?;
            add_settings(&hadoop, &servers_own, storage::bucket_of(&any), &mut job.hadoop)?;
            job.endpoint_mut(side).url = any.rsplit_once('/').map(|(parent, _)| format!("{parent}/"));
        }
        for table in &mut job.tables {
            if job.one_commit && table.name_at(side) == table.name {
                continue;
            }
            let Some(folder) = table.folder_at(side, &endpoint) else { continue };
            let url = match site.locate(&folder, &hadoop, caller) {
                Ok(url) => url,
                Err(error) => {
                    findings.error(subject, error);
                    continue;
                }
            };
            if uri_has_path && !folder.starts_with('/') && !folder.contains(":/") {
                let meaning = format_args!("this means {}: the path in the link's URI does not count", quoted(&url));
                findings.warn(subject, meaning);
            }
            add_settings(&hadoop, &servers_own, storage::bucket_of(&url), &mut job.hadoop)?;
            table.set_name_at(side, Some(url));
        }
        Ok(())
    }

    fn conceal(&self, link: &mut Inputs) {
        link::rewrite_sensitive(link, |_, _| String::new());
    }

    fn restore(&self, stored: &Inputs, update: &mut Inputs, findings: &mut Findings) {
        let is_moved = link::endpoints(&link::overrides(stored)).ne(link::endpoints(&link::overrides(update)));
        if is_moved && update.map(&OVERRIDES).is_some_and(|settings| settings.values().any(String::is_empty)) {
            return findings
                .warn(OVERRIDES.name, "the endpoint has changed, so the stored keys are dropped. Give them again");
        }
        let kept = |key: &str| stored.map(&OVERRIDES)?.get(key).cloned();
        link::rewrite_sensitive(update, |key, value| {
            if value.is_empty() { kept(key).unwrap_or_default() } else { value.to_owned() }
        });
    }

    fn secrets_for(&self, link: &Inputs, _sink: &SinkSpec) -> Secrets {
        let mut secrets = Secrets::default();
        for (key, value) in &link::overrides(link) {
            HadoopSpec::default().set(key, value, &mut secrets);
        }
        secrets
    }
}

/// Adds a link's Hadoop settings to those of a job, which may have its other link's already.
fn add_settings(
    of_link: &HadoopSpec,
    servers_own: &HadoopSpec,
    bucket: Option<&str>,
    job: &mut HadoopSpec,
) -> Result<()> {
    let mut overrides = of_link.overrides.clone();
    overrides.remove("fs.defaultFS");
    if bucket.is_none() {
        overrides.retain(|key, _| !key.starts_with(storage::S3_PREFIX));
    }
    let own_prefix = storage::for_bucket(bucket.unwrap_or_default(), "");
    let is_elsewhere = |(key, url): (&String, &String)| key.starts_with(&own_prefix) && overrides.get(key) != Some(url);
    if link::endpoints(&job.overrides).any(is_elsewhere) {
        return Err(Error::invalid("two buckets of one name cannot be at different endpoints in one job"));
    }
    job.overrides.extend(overrides);
    job.secret_overrides.extend(of_link.secret_overrides.clone());
    if of_link.conf_dir != servers_own.conf_dir {
        if job.conf_dir != servers_own.conf_dir && job.conf_dir != of_link.conf_dir {
            return Err(Error::invalid("both links of a job must have the same confDir, or only one may have any"));
        }
        job.conf_dir.clone_from(&of_link.conf_dir);
    }
    Ok(())
}
