//! Thrift over HTTP: each call is a POST with its own login.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rustls::pki_types::ServerName;
use ureq::Agent;
use ureq::http::{StatusCode, Uri};
use ureq::unversioned::resolver::DefaultResolver;
use ureq::unversioned::transport::{Connector, TcpConnector};

use super::https::TlsConnector;
use crate::connectors::shared::metastore::access::Access;
use crate::connectors::shared::metastore::channel::{MAX_REPLY_BYTES, result_of};
use crate::connectors::shared::metastore::thrift::{self, Struct};
use crate::connectors::shared::net::socket::DEFAULT_CONNECT_TIMEOUT;
use crate::connectors::shared::net::tls::Tls;
use crate::connectors::shared::net::url::Host;
use crate::data::control::StopGuard;
use crate::data::error::{Error, Result, quoted};

pub enum Login {
    Password { user: String, password: String },
    Kerberos { principal: String },
}

pub struct HttpChannel {
    agent: Agent,
    host: Host,
    uri: Uri,
    login: Login,
    /// HiveServer2 checks no login while its cookie is valid, and a load balancer's keeps a session on one server.
    cookies: BTreeMap<String, String>,
    access: Access,
    stop_guard: Option<StopGuard>,
}

impl HttpChannel {
    pub fn new(
        host: &Host,
        path: &str,
        tls: Option<&Tls>,
        login: Login,
        timeout: Duration,
        access: &Access,
    ) -> Result<Self> {
        let scheme = if tls.is_some() { "https" } else { "http" };
        let url = format!("{scheme}://{host}/{}", path.trim_start_matches('/'));
        let invalid = || Error::invalid(format!("{} is no URL. Check the host and httpPath", quoted(&url)));
        let uri = url.parse().map_err(|_| invalid())?;
        // A proxy or a redirect would show the login to a host that the URL does not name.
        let config = Agent::config_builder()
            .proxy(None)
            .max_redirects(0)
            .http_status_as_error(false)
            .timeout_connect(Some(DEFAULT_CONNECT_TIMEOUT))
            .timeout_global(Some(timeout))
            .build();
        let tcp = ().chain(TcpConnector::default());
        let agent = match tls {
            Some(tls) => {
                let name = ServerName::try_from(host.name.clone()).map_err(|_| invalid())?;
                let connector = tcp.chain(TlsConnector { config: Arc::clone(&tls.config), name });
                Agent::with_parts(config, connector, DefaultResolver::default())
            }
            None => Agent::with_parts(config, tcp, DefaultResolver::default()),
        };
        let to_interrupt = agent.clone();
        let stop_guard = Some(access.context.control.on_stop(move || to_interrupt.shutdown())?);
        let cookies = BTreeMap::new();
        Ok(Self { agent, host: host.clone(), uri, login, cookies, access: access.clone(), stop_guard })
    }

    pub fn ignore_stop(&mut self) {
        self.stop_guard = None;
    }

    fn authorization(&self) -> Result<String> {
        Ok(match &self.login {
            Login::Password { user, password } => format!("Basic {}", STANDARD.encode(format!("{user}:{password}"))),
            // A server refuses a token that it has seen, so each call has a new one.
            Login::Kerberos { principal } => {
                let token = self.access.greet(principal, &self.host.name)?.step(None)?;
                format!("Negotiate {}", STANDARD.encode(token.unwrap_or_default()))
            }
        })
    }

    fn failed(&self, error: ureq::Error) -> Error {
        let host = &self.host;
        let failure = match &error {
            ureq::Error::Io(cause) if cause.kind() == ErrorKind::InvalidData => {
                Error::connection(format!("TLS with {host} failed: {cause}. Check the URL's ssl and sslTrustStore"))
            }
            _ => Error::connection(format!(
                "no answer from {}: {error}. Check the URL's port, transportMode and ssl, and that HiveServer2 is up",
                self.uri
            ))
            .of_the_network(),
        };
        failure.with_source(error)
    }

    fn refusal(&self, status: StatusCode) -> Error {
        let advice = match (status, &self.login) {
            (StatusCode::UNAUTHORIZED, Login::Kerberos { .. }) => {
                "It has refused the ticket. Check the URL's principal"
            }
            (StatusCode::UNAUTHORIZED, Login::Password { .. }) => {
                "Check the user and the password. If it wants Kerberos, give its principal in the URL"
            }
            (StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED, _) => {
                "Check the URL's httpPath, which is usually cliservice"
            }
            _ => "The log of HiveServer2, or of the gateway before it, may say why",
        };
        let error = Error::connection(format!("{} answers {status}. {advice}", self.uri));
        if status.is_server_error() { error.of_the_network() } else { error }
    }

    /// As the binary channel's `call`.
    pub fn call(&mut self, method: &str, arguments: &Struct) -> Result<Option<Struct>> {
        let mut request = self
            .agent
            .post(&self.uri)
            .content_type("application/x-thrift")
            .header("Accept", "application/x-thrift")
            .header("Authorization", self.authorization()?)
            // HiveServer2's filters against forged requests want these.
            .header("X-XSRF-HEADER", "true")
            .header("X-CSRF-TOKEN", "true");
        if !self.cookies.is_empty() {
            let pairs: Vec<_> = self.cookies.iter().map(|(name, value)| format!("{name}={value}")).collect();
            request = request.header("Cookie", pairs.join("; "));
        }
        let mut response = request.send(thrift::call(method, arguments)).map_err(|error| self.failed(error))?;
        if response.status() != StatusCode::OK {
            return Err(self.refusal(response.status()));
        }
        for header in response.headers().get_all("Set-Cookie") {
            let pair = header.to_str().unwrap_or_default().split(';').next().unwrap_or_default();
            if let Some((name, value)) = pair.split_once('=') {
                self.cookies.insert(name.trim().to_owned(), value.trim().to_owned());
            }
        }
        let body = response.body_mut().with_config().limit(MAX_REPLY_BYTES as u64).read_to_vec();
        let body = body.map_err(|error| self.failed(error))?;
        let mut unread = body.as_slice();
        let reply = thrift::reply(&mut |count| unread.split_off(..count).map(<[u8]>::to_vec));
        result_of(reply.ok_or_else(|| {
            Error::connection(format!("{} sent what is no reply of Thrift's. Check the port and httpPath", self.uri))
        })?)
    }
}
