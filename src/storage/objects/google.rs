//! A client for a bucket of Google Cloud Storage, from the `fs.gs.*` of Google's connector for Hadoop.

use std::sync::Arc;

use object_store::gcp::GoogleCloudStorageBuilder;

use super::errors::translate;
use super::requests::{Requests, Signature};
use super::settings::{Lookup, client_options, is_name, is_url, proxy_url, retries};
use super::throttling::Patience;
use super::{Bucket, Kind};
use crate::data::error::{Error, Result, quoted};

pub const PREFIX: &str = "fs.gs.";
const KEY_FILE: &str = "auth.service.account.json.keyfile";

fn spellings(name: &str) -> [String; 2] {
    [format!("{PREFIX}{name}"), format!("google.cloud.{name}")]
}

/// Ignoring one of these would change who the run acts as, or how its files are encrypted.
fn refuse_what_is_lacking(lookup: Lookup) -> Result<()> {
    const LACKING: [&str; 5] = [
        "auth.impersonation.",
        "auth.access.token.provider",
        "auth.service.account.keyfile",
        "auth.service.account.private.key",
        "encryption.key",
    ];
    let in_files = lookup.settings.all().into_iter().filter(|(_, value)| !value.is_empty()).map(|(key, _)| key);
    for key in in_files.chain(lookup.hadoop.secret_overrides.keys().cloned()) {
        if LACKING.iter().flat_map(|name| spellings(name)).any(|start| key.starts_with(&start)) {
            return Err(Error::invalid(format!("Ladle lacks {}. Unset it for this run", key.escape_debug())));
        }
    }
    Ok(())
}

/// `None` for a bucket that is open to all.
fn signed(lookup: Lookup) -> Result<Option<GoogleCloudStorageBuilder>> {
    let key_file = lookup.get(&spellings(KEY_FILE));
    // Before version 3 of the connector, a key file alone said how to log in.
    let builder = GoogleCloudStorageBuilder::new();
    match lookup.get(&spellings("auth.type")).as_deref().unwrap_or("SERVICE_ACCOUNT_JSON_KEYFILE") {
        "SERVICE_ACCOUNT_JSON_KEYFILE" => {
            let file = key_file.ok_or_else(|| {
                Error::invalid(format!(
                    "{PREFIX}{KEY_FILE} is not set. Set it, or choose another login with {PREFIX}auth.type"
                ))
            })?;
            Ok(Some(builder.with_service_account_path(file)))
        }
        "APPLICATION_DEFAULT" => Ok(Some(match std::env::var("GOOGLE_APPLICATION_CREDENTIALS") {
            Ok(file) => builder.with_application_credentials(file),
            Err(_) => builder,
        })),
        "COMPUTE_ENGINE" => Ok(Some(builder)),
        "UNAUTHENTICATED" => Ok(None),
        other => Err(Error::invalid(format!(
            "{PREFIX}auth.type cannot be {}. Give SERVICE_ACCOUNT_JSON_KEYFILE, APPLICATION_DEFAULT, COMPUTE_ENGINE \
             or UNAUTHENTICATED",
            quoted(other)
        ))),
    }
}

/// `url` is the one that the run has named.
pub fn connect(name: &str, url: &str, lookup: Lookup) -> Result<Bucket> {
    if !is_name(name) {
        return Err(Error::invalid("a bucket's name has only letters, digits, dots, dashes and underscores"));
    }
    lookup.expect_own_or_lent(url)?;
    refuse_what_is_lacking(lookup)?;
    let endpoint = lookup.get(&spellings("storage.root.url"));
    let endpoint = endpoint.as_deref().unwrap_or("https://storage.googleapis.com").trim_end_matches('/');
    if !is_url(endpoint) || !endpoint.contains("://") {
        return Err(Error::invalid(format!("{PREFIX}storage.root.url cannot be {}. Give a URL", quoted(endpoint))));
    }
    let mut options = client_options(endpoint);
    if let Some(address) = lookup.get(&spellings("proxy.address")) {
        let user = lookup.secret(&spellings("proxy.username"))?;
        let password = lookup.secret(&spellings("proxy.password"))?;
        options = options.with_proxy_url(proxy_url("http", address.trim_start_matches("http://"), user, password)?);
    }
    let signed = signed(lookup)?;
    let is_signed = signed.is_some();
    let builder = signed
        .unwrap_or_default()
        .with_skip_signature(!is_signed)
        .with_bucket_name(name)
        .with_base_url(endpoint)
        .with_client_options(options.clone())
        .with_retry(retries())
        .with_http_connector(Patience::default());
    let store = builder.build().map_err(|error| {
        Error::invalid(format!("cannot read the key file: {}", translate(Kind::Google, error)))
            .and(format_args!("Check {PREFIX}{KEY_FILE}"))
    })?;
    let signature = if is_signed { Signature::Google(Arc::clone(store.credentials())) } else { Signature::None };
    let requests = Requests::new(format!("{endpoint}/{name}"), signature, options, Patience::default());
    Ok(Bucket::new(Kind::Google, Arc::new(store), requests))
}
