//! Which of this machine's Hadoop settings may go to another.

use super::credentials::{PROVIDERS, S3_PROVIDERS};
use super::objects::own_s3_keys;
use super::{HadoopSettings, Kind, Lookup, S3_PREFIX, is_file_system_setting};
use crate::data::context::UserContext;
use crate::data::error::{Error, Result};
use crate::data::hadoop::HadoopSpec;
use crate::data::secret::{Secrets, is_secret_name};

fn holds_a_secret(key: &str, value: &str) -> bool {
    // The id of a key in AWS's KMS is no secret. A customer's own key is, and is padded Base64.
    let is_a_kms_id = key.starts_with(S3_PREFIX) && key.ends_with("encryption.key") && !value.ends_with('=');
    let is_of_a_cloud = key.starts_with("fs.") && (key.contains(".key") || key.contains(".sas.")) && !is_a_kms_id;
    let names_a_file = key.ends_with("file");
    (is_secret_name(key) || is_of_a_cloud || key.ends_with("zk.auth")) && !names_a_file
}

/// The keys whose values the caller of a server must not see.
pub fn secret_settings(settings: &HadoopSettings) -> impl Iterator<Item = String> {
    settings.all().into_iter().filter(|(key, value)| holds_a_secret(key, value)).map(|(key, _)| key)
}

/// Settings that need no file. Of this machine's secrets, only a user's own keys for the stores of `urls` go along.
pub fn portable(
    hadoop: &HadoopSpec,
    urls: &[String],
    context: &UserContext,
    secrets: &mut Secrets,
) -> Result<HadoopSpec> {
    let settings = HadoopSettings::load(hadoop)?;
    let mut stores: Vec<_> = urls.iter().filter_map(|url| Some((Kind::of_url(url)?, url))).collect();
    if context.is_for_a_caller() {
        // Only for S3 can a caller bring keys.
        if let Some((kind, _)) = stores.iter().find(|(kind, _)| *kind != Kind::S3) {
            return Err(Error::invalid(format!(
                "the server's keys for {} stay on the server, so this job cannot run on YARN",
                kind.name()
            )));
        }
        stores.clear();
    }
    // Later settings win.
    let mut all = if stores.iter().any(|(kind, _)| *kind == Kind::S3) { own_s3_keys() } else { Vec::new() };
    all.extend(settings.all());
    for (kind, url) in &stores {
        all.extend(kind.stored_keys(url, Lookup { settings: &settings, hadoop, context })?);
    }
    let is_a_needed_key =
        |key: &str| is_secret_name(key) && stores.iter().any(|(kind, _)| key.starts_with(kind.prefix()));
    let mut portable = HadoopSpec { conf_dir: None, conf_files: Vec::new(), hive_site: None, ..hadoop.clone() };
    for (key, value) in
        all.iter().filter(|(key, _)| is_file_system_setting(key) && !hadoop.secret_overrides.contains_key(key))
    {
        if !holds_a_secret(key, value) || is_a_needed_key(key) {
            portable.set(key, value, secrets);
        }
    }
    portable.overrides.retain(|key, _| ![PROVIDERS, S3_PROVIDERS].contains(&key.as_str()));
    Ok(portable)
}
