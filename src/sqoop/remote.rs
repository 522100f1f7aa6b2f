//! A server as Sqoop's shell, its metastore client and the copy of a repository reach it. `client` does the HTTP.

use std::path::Path;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::Value;
use ureq::http::Uri;

use crate::data::error::{Error, Result};
use crate::data::tickets::Tickets;
use crate::security::keys::{self, Passwords};

pub trait Connect {
    /// It sends nothing yet. Without `tickets` it uses the process's own, and without a truststore the default one.
    fn connect(
        &self,
        base: ServerUrl,
        tickets: Option<Arc<dyn Tickets>>,
        truststore: Option<(&Path, &Passwords)>,
    ) -> Result<Box<dyn Remote>>;
}

/// One API of one server.
pub trait Remote: Send {
    fn base(&self) -> &ServerUrl;

    /// Gives the body of a successful reply. An error is of the kind `Connection` only if the server has not answered.
    fn request(&mut self, method: &str, path: &str, body: Option<&Value>) -> Result<Vec<u8>>;

    /// Makes the next request show a Kerberos ticket in place of the session's cookie.
    fn forget_cookie(&mut self);
}

impl dyn Remote {
    pub fn get<T: DeserializeOwned>(&mut self, path: &str) -> Result<T> {
        self.call("GET", path, None)
    }

    pub fn call<T: DeserializeOwned>(&mut self, method: &str, path: &str, body: Option<&Value>) -> Result<T> {
        let reply = self.request(method, path, body)?;
        serde_json::from_slice(&reply).map_err(|cause| {
            Error::invalid(format!("the reply of {} cannot be read. Is it the right server and path?", self.base()))
                .with_source(cause)
        })
    }

    /// Shows a ticket, not the cookie, so that the server gets the caller's tickets where the KDC trusts it with them.
    pub fn call_with_ticket<T: DeserializeOwned>(
        &mut self,
        method: &str,
        path: &str,
        body: Option<&Value>,
    ) -> Result<T> {
        self.forget_cookie();
        self.call(method, path, body)
    }
}

/// A URL of `http` or `https`, with no slash at its end.
#[derive(Debug, Clone)]
pub struct ServerUrl {
    pub is_encrypted: bool,
    pub host: String,
    pub port: u16,
    pub path: String,
}

impl std::str::FromStr for ServerUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, &'static str> {
        const ADVICE: &str =
            "a server's URL is like http://HOST:12000 or https://HOST:12000/sqoop, with no login or query";
        let url: Uri = text.trim().parse().map_err(|_| ADVICE)?;
        let authority = url.authority().filter(|authority| !authority.as_str().contains('@') && url.query().is_none());
        let (is_encrypted, default_port) = match url.scheme_str() {
            Some("http") => (false, 80),
            Some("https") => (true, 443),
            _ => return Err(ADVICE),
        };
        let authority =
            authority.filter(|given| given.port().is_some() || given.as_str() == given.host()).ok_or(ADVICE)?;
        let host = authority.host().to_owned();
        let port = authority.port_u16().unwrap_or(default_port);
        Ok(Self { is_encrypted, host, port, path: url.path().trim_end_matches('/').to_owned() })
    }
}

impl std::fmt::Display for ServerUrl {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}://{}:{}{}", if self.is_encrypted { "https" } else { "http" }, self.host, self.port, self.path)
    }
}

impl ServerUrl {
    /// Another API of the same Ladle. What stands before `/sqoop` or `/api/v1` is a proxy's prefix, and stays.
    pub fn with_api(&self, base: &str) -> Self {
        let before_sqoop =
            self.path.rsplit_once('/').filter(|(_, last)| last.starts_with("sqoop")).map(|(root, _)| root);
        let root = before_sqoop.or(self.path.strip_suffix("/api/v1")).unwrap_or(&self.path);
        Self { path: format!("{root}{base}"), ..self.clone() }
    }

    /// Whether nobody on the way can read what is sent.
    pub fn is_private(&self) -> bool {
        self.is_encrypted || keys::is_loopback_url(&self.to_string())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_api_of_a_server_leads_to_any_other() {
        let api = |url: &str| url.parse::<ServerUrl>().map(|url| url.with_api("/api/v1").to_string());
        for url in ["http://h:1", "http://h:1/", "http://h:1/sqoop/", "http://h:1/sqoop-1.99.3", " http://h:1/api/v1"] {
            assert_eq!(api(url).unwrap(), "http://h:1/api/v1");
        }
        assert_eq!(api("https://[::1]/gateway/sqoop").unwrap(), "https://[::1]:443/gateway/api/v1");
        for url in ["h:1", "ftp://h", "http://u:p@h", "http://h:99999", "http://h/?a=b", ""] {
            assert!(api(url).is_err(), "{url}");
        }
    }
}
