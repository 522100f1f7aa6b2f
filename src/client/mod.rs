//! Calls a server over HTTP, as whoever runs this process.

mod login;

use std::io::BufReader;
use std::path::Path;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::Value;
use ureq::Body;
use ureq::http::{Request, Response, StatusCode, Uri};

pub use self::login::Credentials;
use crate::data::error::{Error, Result, quoted};
use crate::security::keys::{self, Passwords};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
/// A start connects to both ends of its job before it answers.
const REPLY_TIMEOUT: Duration = Duration::from_secs(600);
const MAX_REPLY_BYTES: u64 = 1 << 30;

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

pub struct Client {
    agent: ureq::Agent,
    base: ServerUrl,
    credentials: Credentials,
}

impl Client {
    /// Without a file of authorities, it trusts those of `LADLE_TRUSTSTORE`, or else the system's.
    pub fn new(base: ServerUrl, credentials: Credentials, truststore: Option<(&Path, &Passwords)>) -> Result<Self> {
        let from_environment = std::env::var_os("LADLE_TRUSTSTORE").filter(|file| !file.is_empty());
        let trusted = match truststore {
            _ if !base.is_encrypted => Vec::new(),
            Some((file, passwords)) => keys::Store::read(file, passwords)?.certificates,
            None => keys::trusted_certificates(from_environment.as_deref().map(Path::new))?,
        };
        let config = ureq::Agent::config_builder()
            .tls_config(keys::trusting(&trusted))
            .timeout_connect(Some(CONNECT_TIMEOUT))
            .timeout_global(Some(REPLY_TIMEOUT))
            .http_status_as_error(false)
            .max_redirects(0)
            // An edge node's `http_proxy` leads to the internet, and Sqoop's clients never followed it.
            .proxy(None);
        Ok(Self { agent: config.build().new_agent(), base, credentials })
    }

    pub fn get<T: DeserializeOwned>(&mut self, path: &str) -> Result<T> {
        self.call("GET", path, None)
    }

    /// Shows a ticket, not the cookie, so that the server gets the caller's tickets where the KDC trusts it with them.
    pub fn call_with_ticket<T: DeserializeOwned>(
        &mut self,
        method: &str,
        path: &str,
        body: Option<&Value>,
    ) -> Result<T> {
        self.credentials.forget_cookie();
        self.call(method, path, body)
    }

    /// The error is of the kind `Connection` only where the server has not answered.
    pub fn call<T: DeserializeOwned>(&mut self, method: &str, path: &str, body: Option<&Value>) -> Result<T> {
        let mut reply = self.send(method, path, body, None)?;
        if reply.status() == StatusCode::UNAUTHORIZED && login::asks_for_a_ticket(&reply) {
            let (conversation, token) = self.credentials.negotiate(&self.base)?;
            reply = self.send(method, path, body, Some(token))?;
            self.credentials.accept(conversation, &reply)?;
        }
        let status = reply.status();
        let base = &self.base;
        let reader = BufReader::new(reply.body_mut().with_config().limit(MAX_REPLY_BYTES).reader());
        if status.is_success() {
            return serde_json::from_reader(reader).map_err(|cause| match cause.is_io() {
                true => Error::connection(format!("the reply of {base} was cut off: {cause}")),
                false => {
                    Error::invalid(format!("the reply of {base} cannot be read. Is it the right server and path?"))
                }
            });
        }
        let problem: Value = serde_json::from_reader(reader).unwrap_or_default();
        Err(Error::invalid(match (problem["error-code-message"].as_str(), problem["message"].as_str()) {
            (Some(_), Some(message)) => format!("{}: {message}", problem["error-code"].as_str().unwrap_or_default()),
            (_, Some(message)) => message.to_owned(),
            (_, None) => format!("{base} answers {status} at {}. Check the URL", quoted(path)),
        }))
    }

    fn send(&self, method: &str, path: &str, body: Option<&Value>, token: Option<String>) -> Result<Response<Body>> {
        let separator = if path.contains('?') { '&' } else { '?' };
        let url = format!("{}/{path}{separator}{}", self.base, self.credentials.query());
        let mut request = Request::builder().method(method).uri(url).header("Content-Type", "application/json");
        for (name, value) in self.credentials.headers(&self.base, token)? {
            request = request.header(name, value);
        }
        let sent = match method {
            "GET" | "DELETE" => request.body(()).map(|request| self.agent.run(request)),
            _ => request.body(body.map(Value::to_string).unwrap_or_default()).map(|request| self.agent.run(request)),
        };
        sent.map_err(Error::invalid)?.map_err(|cause| {
            let error = Error::connection(format!("cannot reach {}: {cause}", self.base));
            if cause.to_string().contains("UnknownIssuer") {
                error.and("Set LADLE_TRUSTSTORE to its authority's file")
            } else {
                error
            }
        })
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
