//! What the settings of all object stores have in common: where a value comes from, and whose keys a run may use.

use std::time::Duration;

use object_store::{ClientOptions, RetryConfig};
use ureq::http::Uri;

use super::Kind;
use crate::data::context::UserContext;
use crate::data::error::{Error, Result, quoted};
use crate::data::hadoop::HadoopSpec;
use crate::storage::hadoop::HadoopSettings;
use crate::storage::stored_secret;

/// Each `keys` below is one setting's spellings, the most specific first.
#[derive(Clone, Copy)]
pub struct Lookup<'a> {
    pub settings: &'a HadoopSettings,
    pub hadoop: &'a HadoopSpec,
    pub context: &'a UserContext,
}

impl Lookup<'_> {
    pub fn get(&self, keys: &[String]) -> Option<String> {
        keys.iter().filter_map(|key| self.settings.get(key)).find(|value| !value.is_empty())
    }

    /// What the run itself has set, and not Hadoop's files.
    pub fn given(&self, keys: &[String]) -> Result<Option<String>> {
        for key in keys {
            if let Some(secret) = self.hadoop.secret_overrides.get(key) {
                return self.context.secrets.reveal(secret).map(|secret| Some(secret.to_owned()));
            } else if let Some(value) = self.hadoop.overrides.get(key) {
                return Ok(Some(value.clone()));
            }
        }
        Ok(None)
    }

    pub fn stored(&self, keys: &[String]) -> Result<Option<String>> {
        stored_secret(keys, self.settings, self.hadoop, self.context)
    }

    /// For each spelling in turn, as Hadoop does: the run's own value, then a credential store's, then a file's.
    pub fn secret(&self, keys: &[String]) -> Result<Option<String>> {
        for key in keys.chunks(1) {
            let value = match self.given(key)? {
                Some(given) => Some(given),
                None => self.stored(key)?.or_else(|| self.get(key)),
            };
            if value.as_ref().is_some_and(|value| !value.is_empty()) {
                return Ok(value);
            }
        }
        Ok(None)
    }

    /// Whether a server lets its callers use its own keys at this URL.
    pub fn is_lent(&self, url: &str) -> bool {
        let place = |url: &str| format!("{}/", url.split_once("://").unwrap_or_default().1.trim_end_matches('/'));
        let covers = |lent: &String| Kind::of_url(lent) == Kind::of_url(url) && place(url).starts_with(&place(lent));
        self.context.lent_buckets.iter().any(covers)
    }

    /// For a store whose keys a server's caller cannot give.
    pub fn expect_own_or_lent(&self, url: &str) -> Result<()> {
        if !self.context.is_for_a_caller() || self.is_lent(url) {
            return Ok(());
        }
        Err(not_lent(url).and("Have its administrator add the place to ladle.s3.lend"))
    }
}

pub fn not_lent(url: &str) -> Error {
    Error::invalid(format!("the server does not lend its own keys for {}", quoted(url)))
}

// The library panics on what cannot stand in a URL or a header, so all such text is checked first.

pub fn is_name(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte))
}

pub fn is_url(text: &str) -> bool {
    text.is_ascii() && text.parse::<Uri>().is_ok_and(|url| url.host().is_some_and(|host| !host.is_empty()))
}

pub fn client_options(url: &str) -> ClientOptions {
    ClientOptions::new().with_timeout(Duration::from_secs(300)).with_allow_http(url.starts_with("http:"))
}

/// Few, since a run tries again by itself, and can be stopped while it waits.
pub fn retries() -> RetryConfig {
    RetryConfig { max_retries: 4, retry_timeout: Duration::from_secs(60), ..RetryConfig::default() }
}

/// A proxy's URL with its login, if it has one.
pub fn proxy_url(scheme: &str, address: &str, user: Option<String>, password: Option<String>) -> Result<String> {
    let escaped =
        |text: &str| percent_encoding::utf8_percent_encode(text, percent_encoding::NON_ALPHANUMERIC).to_string();
    if !is_url(&format!("{scheme}://{address}")) {
        return Err(Error::invalid(format!("the proxy {} is not HOST:PORT", quoted(address))));
    }
    match (user, password) {
        (Some(user), Some(password)) => Ok(format!("{scheme}://{}:{}@{address}", escaped(&user), escaped(&password))),
        (None, None) => Ok(format!("{scheme}://{address}")),
        _ => Err(Error::invalid("a proxy's login needs both proxy.username and proxy.password")),
    }
}
