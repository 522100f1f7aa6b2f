//! KERBEROS: a ticket in `Authorization: Negotiate`, and then a cookie.

use std::path::Path;

use base64::prelude::*;
use tracing::info;

use super::cookie::Cookies;
use super::{AuthenticationHandler, Identity, Refusal, Request};
use crate::data::error::Result;
use crate::security::kerberos::{Acceptor, NameRules, Rejection};
use crate::settings::KerberosSettings;

pub const SCHEME: &str = "Negotiate";

pub struct KerberosHandler {
    acceptor: Acceptor,
    rules: NameRules,
    cookies: Cookies,
}

impl KerberosHandler {
    pub fn new(settings: &KerberosSettings, rules: NameRules, keys_dir: &Path) -> Result<Self> {
        let cookies = Cookies::new(&keys_dir.join("cookie.keys"), settings.cookie_lifetime)?;
        let acceptor = Acceptor::new(&settings.principals, &settings.keytab, &keys_dir.join("replay.cache"))?;
        info!("Accepting Kerberos tickets for {}", acceptor.principals.join(", "));
        Ok(Self { acceptor, rules, cookies })
    }

    fn identity(&self, principal: String) -> Result<Identity, Refusal> {
        let mut identity = Identity::user(self.rules.user_of(&principal).map_err(Refusal::forbidden)?)?;
        identity.principal = Some(principal);
        Ok(identity)
    }
}

impl AuthenticationHandler for KerberosHandler {
    fn authenticate(&self, request: &Request) -> Result<Identity, Refusal> {
        let Some(token) = request.credentials(SCHEME) else {
            let advice = "Run kinit, then use curl --negotiate -u : and the server's host name";
            let challenge = |reason| Refusal::challenge(SCHEME, format!("{reason}. {advice}"));
            return self.identity(self.cookies.principal(request).map_err(challenge)?);
        };
        let token =
            BASE64_STANDARD.decode(token).map_err(|_| Refusal::forbidden("the Negotiate token is not Base64"))?;
        let accepted = self.acceptor.accept(&token).map_err(|rejection| match rejection {
            Rejection::Replay => {
                Refusal::challenge(SCHEME, "the Negotiate token is a replay. Each is good for one request")
            }
            Rejection::Other(cause) => Refusal::forbidden(format!("Kerberos refused the token: {cause}")),
        })?;
        let mut identity = self.identity(accepted.principal.clone())?;
        let cookie =
            self.cookies.issue(identity.name().unwrap_or_default(), &accepted.principal, request.is_encrypted());
        identity.tickets = accepted.tickets;
        if let Some(reply) = accepted.reply {
            identity =
                identity.with_reply_header("WWW-Authenticate", format!("{SCHEME} {}", BASE64_STANDARD.encode(reply)));
        }
        Ok(identity.with_reply_header("Set-Cookie", cookie))
    }
}
