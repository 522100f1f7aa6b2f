//! LDAP: a name and a password in `Authorization: Basic`, checked by binding as that user.

use std::sync::Arc;
use std::time::Duration;

use base64::prelude::*;
use ldap3::{LdapConn, LdapConnSettings, LdapError, Scope, SearchEntry, ldap_escape};
use rustls::crypto::aws_lc_rs;
use rustls::{ClientConfig, RootCertStore};
use tracing::{error, info, warn};

use super::{AuthenticationHandler, Identity, Refusal, Request};
use crate::data::error::{Error, Result, quoted};
use crate::security::keys::{is_loopback_url, trusted_certificates};
use crate::settings::LdapSettings;

const CHALLENGE: &str = "Basic realm=\"Ladle\", charset=\"UTF-8\"";
const TIMEOUT: Duration = Duration::from_secs(10);
const INVALID_CREDENTIALS: u32 = 49;

pub struct LdapHandler {
    settings: LdapSettings,
    starts_tls: bool,
    tls: Arc<ClientConfig>,
}

impl LdapHandler {
    pub fn new(settings: &LdapSettings) -> Result<Self> {
        let url = &settings.url;
        let is_plain = settings.url.starts_with("ldap://");
        if !is_plain && !url.starts_with("ldaps://") {
            return Err(Error::invalid("ladle.authentication.ldap.url must start with ldaps:// or ldap://"));
        }
        let starts_tls = is_plain && settings.start_tls.unwrap_or(!is_loopback_url(url));
        if is_plain && !starts_tls && !is_loopback_url(url) {
            warn!("Passwords go to {url} unencrypted. Use ldaps://, or remove ladle.authentication.ldap.starttls");
        }
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(trusted_certificates(settings.authorities.as_deref())?);
        let tls = ClientConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()));
        let tls = tls.with_safe_default_protocol_versions().map_err(Error::internal)?;
        info!("Using LDAP authentication, by a bind to {url}");
        Ok(Self {
            settings: settings.clone(),
            starts_tls,
            tls: Arc::new(tls.with_root_certificates(roots).with_no_client_auth()),
        })
    }

    /// The user's groups, or `None` for a wrong name or password.
    fn bind(&self, user: &str, password: &str) -> Result<Option<Vec<String>>, LdapError> {
        let options = LdapConnSettings::new().set_conn_timeout(TIMEOUT).set_starttls(self.starts_tls);
        let mut directory = LdapConn::with_settings(options.set_config(Arc::clone(&self.tls)), &self.settings.url)?;
        let dn = self.settings.user_dn.replace("{user}", user);
        let bound = directory.with_timeout(TIMEOUT).simple_bind(&dn, password)?;
        if bound.rc == INVALID_CREDENTIALS {
            return Ok(None);
        }
        bound.success()?;
        let mut groups = Vec::new();
        if let Some(base) = &self.settings.group_base {
            let filter = self.settings.group_filter.replace("{user}", user).replace("{dn}", &ldap_escape(&dn));
            let (found, _) =
                directory.with_timeout(TIMEOUT).search(base, Scope::Subtree, &filter, ["cn"])?.success()?;
            let entries = found.into_iter().filter(|entry| !entry.is_ref()).map(SearchEntry::construct);
            groups.extend(entries.flat_map(|entry| entry.attrs.into_values().flatten()));
        }
        let _ = directory.with_timeout(TIMEOUT).unbind();
        Ok(Some(groups))
    }
}

impl AuthenticationHandler for LdapHandler {
    fn authenticate(&self, request: &Request) -> Result<Identity, Refusal> {
        let again = |reason: String| Refusal::challenge(CHALLENGE, reason);
        let decoded =
            request.credentials("Basic").and_then(|text| String::from_utf8(BASE64_STANDARD.decode(text).ok()?).ok());
        let login = decoded.as_deref().and_then(|login| login.split_once(':'));
        let (user, password) = login.ok_or_else(|| again("there is no LDAP name and password".to_owned()))?;
        // A directory takes many spellings for one name, and Ladle would take them for as many users.
        let user = user.to_ascii_lowercase();
        let is_plain = user.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte));
        // With no password, a bind is anonymous and succeeds.
        let bound =
            if is_plain && !user.is_empty() && !password.is_empty() { self.bind(&user, password) } else { Ok(None) };
        match bound {
            Ok(Some(groups)) => Ok(Identity::user(user)?.with_groups(groups)),
            Ok(None) => Err(again(format!("the LDAP name {} or its password is wrong", quoted(user)))),
            Err(cause) => {
                error!("Cannot check a login with {}: {cause}", self.settings.url);
                Err(again("the LDAP server could not check the login. Ladle's log says why".to_owned()))
            }
        }
    }
}
