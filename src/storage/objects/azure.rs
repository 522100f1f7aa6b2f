//! A client for a container of Azure Storage, from Hadoop's `fs.azure.*`. It speaks to the account's Blob endpoint.

use std::sync::Arc;

use object_store::azure::{AzureConfigKey as Key, MicrosoftAzureBuilder};

use super::errors::translate;
use super::requests::{Requests, Signature};
use super::settings::{Lookup, client_options, is_name, is_url, retries};
use super::throttling::Patience;
use super::{Bucket, Kind};
use crate::data::error::{Error, Result, quoted};

pub const PREFIX: &str = "fs.azure.";
const ACCOUNT_KEY: &str = "account.key";
const SAS_TOKEN: &str = "sas.fixed.token";
const CLIENT_ID: &str = "account.oauth2.client.id";
const CLIENT_SECRET: &str = "account.oauth2.client.secret";
const TOKEN_ENDPOINT: &str = "account.oauth2.client.endpoint";
const TENANT: &str = "account.oauth2.msi.tenant";
/// What Hadoop looks for in its credential stores too.
const STORED: [&str; 6] = [ACCOUNT_KEY, SAS_TOKEN, CLIENT_ID, CLIENT_SECRET, TOKEN_ENDPOINT, TENANT];

struct Container<'a> {
    name: &'a str,
    /// `ACCOUNT.dfs.core.windows.net`
    host: &'a str,
    lookup: Lookup<'a>,
}

impl<'a> Container<'a> {
    fn new(authority: &'a str, lookup: Lookup<'a>) -> Self {
        let (name, host) = authority.split_once('@').unwrap_or_default();
        Self { name, host, lookup }
    }

    fn account(&self) -> &str {
        self.host.split('.').next().unwrap_or_default()
    }

    fn spellings(&self, name: &str) -> [String; 3] {
        let Self { name: container, host, .. } = self;
        [format!("{PREFIX}{name}.{container}.{host}"), format!("{PREFIX}{name}.{host}"), format!("{PREFIX}{name}")]
    }

    fn get(&self, name: &str) -> Option<String> {
        self.lookup.get(&self.spellings(name))
    }

    fn secret(&self, name: &str) -> Result<Option<String>> {
        self.lookup.secret(&self.spellings(name))
    }

    fn required(&self, name: &str) -> Result<String> {
        let missing = || Error::invalid(format!("{PREFIX}{name}.{} is not set", self.host));
        self.secret(name)?.ok_or_else(missing)
    }

    fn endpoint(&self, wants_tls: bool) -> Result<String> {
        let may_be_plain = self.get("always.use.https").is_some_and(|value| value.eq_ignore_ascii_case("false"));
        let scheme = if may_be_plain && !wants_tls { "http" } else { "https" };
        let endpoint = match self.get("abfs.endpoint").filter(|address| address.contains(':')) {
            Some(address) => format!("{scheme}://{address}/{}", self.account()),
            None => format!("{scheme}://{}", self.host.replacen(".dfs.", ".blob.", 1)),
        };
        if !is_url(&endpoint) || endpoint.matches("://").count() > 1 {
            return Err(Error::invalid("fs.azure.abfs.endpoint is not HOST:PORT"));
        }
        Ok(endpoint)
    }

    fn refuse_what_needs_java(&self) -> Result<()> {
        let is_custom = |class: String| !class.ends_with(".SimpleKeyProvider");
        let provider = self.lookup.given(&self.spellings("account.keyprovider"))?.or(self.get("account.keyprovider"));
        if provider.is_some_and(is_custom) {
            return Err(Error::invalid(
                "Ladle cannot run the class in fs.azure.account.keyprovider. Give the key itself",
            ));
        }
        for name in ["encryption.encoded.client-provided-key", "encryption.context.provider.type"] {
            if self.secret(name)?.is_some() {
                return Err(Error::invalid(format!(
                    "Ladle lacks the encryption of {PREFIX}{name}. Use the account's or the container's own"
                )));
            }
        }
        Ok(())
    }

    /// Names the one way to log in, so that the library tries no other.
    fn signed(&self) -> Result<MicrosoftAzureBuilder> {
        let builder = MicrosoftAzureBuilder::new();
        match self.get("account.auth.type").as_deref().unwrap_or("SharedKey") {
            "SharedKey" => Ok(builder.with_credential_type("access_key").with_access_key(self.required(ACCOUNT_KEY)?)),
            "SAS" if self.get("sas.token.provider.type").is_none() => {
                Ok(builder.with_credential_type("sas_token").with_config(Key::SasKey, self.required(SAS_TOKEN)?))
            }
            "SAS" => Err(Error::invalid(
                "Ladle cannot run the class in fs.azure.sas.token.provider.type. Set fs.azure.sas.fixed.token in its place",
            )),
            "OAuth" => self.with_oauth(builder),
            other => Err(Error::invalid(format!(
                "fs.azure.account.auth.type cannot be {}. Give SharedKey, SAS or OAuth",
                quoted(other)
            ))),
        }
    }

    fn with_oauth(&self, mut builder: MicrosoftAzureBuilder) -> Result<MicrosoftAzureBuilder> {
        let class = self.get("account.oauth.provider.type").unwrap_or_default();
        match class.rsplit('.').next().unwrap_or_default() {
            "ClientCredsTokenProvider" => {
                let endpoint = self.required(TOKEN_ENDPOINT)?;
                let tenants_url = endpoint.split_once("/oauth2/").filter(|_| is_url(&endpoint));
                let Some((authority, tenant)) = tenants_url.and_then(|(url, _)| url.rsplit_once('/')) else {
                    return Err(Error::invalid(format!(
                        "{PREFIX}{TOKEN_ENDPOINT} is not https://HOST/TENANT/oauth2/token"
                    )));
                };
                Ok(builder
                    .with_credential_type("client_secret")
                    .with_authority_host(authority)
                    .with_client_secret_authorization(self.required(CLIENT_ID)?, self.required(CLIENT_SECRET)?, tenant))
            }
            "MsiTokenProvider" => {
                if let Some(id) = self.secret(CLIENT_ID)? {
                    builder = builder.with_client_id(id);
                }
                if let Some(endpoint) = self.get("account.oauth2.msi.endpoint") {
                    if !is_url(&endpoint) {
                        return Err(Error::invalid("fs.azure.account.oauth2.msi.endpoint is no URL"));
                    }
                    builder = builder.with_msi_endpoint(endpoint);
                }
                Ok(builder.with_credential_type("managed_identity"))
            }
            _ => Err(Error::invalid(format!(
                "fs.azure.account.oauth.provider.type cannot be {}. Give Hadoop's ClientCredsTokenProvider or MsiTokenProvider",
                quoted(&class)
            ))),
        }
    }
}

/// What Hadoop's credential stores hold for this container, as settings, but for any that the run has set itself.
pub fn stored_keys(authority: &str, lookup: Lookup) -> Result<Vec<(String, String)>> {
    let container = Container::new(authority, lookup);
    let mut found = Vec::new();
    for key in STORED.iter().flat_map(|name| container.spellings(name)).map(|key| [key]) {
        if lookup.given(&key)?.is_none()
            && let Some(value) = lookup.stored(&key)?
        {
            found.push((key[0].clone(), value));
        }
    }
    Ok(found)
}

/// `url` is the one that the run has named.
pub fn connect(authority: &str, url: &str, lookup: Lookup) -> Result<Bucket> {
    let container = Container::new(authority, lookup);
    if !is_name(container.name) || !is_name(container.host) {
        return Err(Error::invalid(
            "the names of a container and its account have only letters, digits, dots and dashes",
        ));
    }
    lookup.expect_own_or_lent(url)?;
    container.refuse_what_needs_java()?;
    let endpoint = container.endpoint(url.starts_with("abfss:"))?;
    let options = client_options(&endpoint);
    let builder = container
        .signed()?
        .with_account(container.account())
        .with_container_name(container.name)
        .with_endpoint(endpoint.clone())
        .with_client_options(options.clone())
        .with_retry(retries())
        .with_http_connector(Patience::default());
    let store = builder.build().map_err(|error| {
        Error::invalid(format!("the key or the token is malformed: {}", translate(Kind::Azure, error)))
    })?;
    let signature = Signature::Azure { keys: Arc::clone(store.credentials()), account: container.account().to_owned() };
    let requests = Requests::new(format!("{endpoint}/{}", container.name), signature, options, Patience::default());
    Ok(Bucket::new(Kind::Azure, Arc::new(store), requests))
}
