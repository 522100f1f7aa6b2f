//! Calls a server over HTTP, as whoever runs this process.

mod login;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use ureq::Body;
use ureq::http::{Request, Response, StatusCode};

use self::login::Credentials;
use crate::data::error::{Error, Result, quoted};
use crate::data::tickets::Tickets;
use crate::security::keys::{self, Passwords};
use crate::sqoop::remote::{Connect, Remote, ServerUrl};
use crate::sqoop::v2::errors;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
/// A start connects to both ends of its job before it answers.
const REPLY_TIMEOUT: Duration = Duration::from_secs(600);
const MAX_REPLY_BYTES: u64 = 1 << 30;

struct Client {
    agent: ureq::Agent,
    base: ServerUrl,
    credentials: Credentials,
}

impl Client {
    /// Without a file of authorities, it trusts those of `LADLE_TRUSTSTORE`, or else the system's.
    fn new(base: ServerUrl, credentials: Credentials, truststore: Option<(&Path, &Passwords)>) -> Result<Self> {
        let from_environment = std::env::var_os("LADLE_TRUSTSTORE").filter(|file| !file.is_empty());
        let trusted = if !base.is_encrypted {
            Vec::new()
        } else if let Some((file, passwords)) = truststore {
            keys::Store::read(file, passwords)?.certificates
        } else {
            keys::trusted_certificates(from_environment.as_deref().map(Path::new))?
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
            let mut error = Error::connection(format!("cannot reach {}: {cause}", self.base));
            if has_unknown_issuer(&cause) {
                error = error.and("Set LADLE_TRUSTSTORE to its authority's file");
            }
            error.with_source(cause)
        })
    }
}

impl Remote for Client {
    fn base(&self) -> &ServerUrl {
        &self.base
    }

    fn request(&mut self, method: &str, path: &str, body: Option<&Value>) -> Result<Vec<u8>> {
        let mut reply = self.send(method, path, body, None)?;
        if reply.status() == StatusCode::UNAUTHORIZED && login::asks_for_a_ticket(&reply) {
            let (conversation, token) = self.credentials.negotiate(&self.base)?;
            reply = self.send(method, path, body, Some(token))?;
            self.credentials.accept(conversation, &reply)?;
        }
        let status = reply.status();
        let base = &self.base;
        let bytes = reply.body_mut().with_config().limit(MAX_REPLY_BYTES).read_to_vec();
        if status.is_success() {
            return bytes.map_err(|cause| {
                Error::connection(format!("the reply of {base} was cut off: {cause}")).with_source(cause)
            });
        }
        let problem = serde_json::from_slice(&bytes.unwrap_or_default()).unwrap_or_default();
        let unexplained = || Error::invalid(format!("{base} answers {status} at {}. Check the URL", quoted(path)));
        Err(errors::read(&problem).unwrap_or_else(unexplained))
    }

    fn forget_cookie(&mut self) {
        self.credentials.forget_cookie();
    }
}

/// Connects over HTTP or HTTPS.
pub struct Http;

impl Connect for Http {
    fn connect(
        &self,
        base: ServerUrl,
        tickets: Option<Arc<dyn Tickets>>,
        truststore: Option<(&Path, &Passwords)>,
    ) -> Result<Box<dyn Remote>> {
        Ok(Box::new(Client::new(base, Credentials::new(tickets), truststore)?))
    }
}

fn has_unknown_issuer(error: &ureq::Error) -> bool {
    let tls_error = match error {
        ureq::Error::Rustls(error) => Some(error),
        ureq::Error::Io(error) => error.get_ref().and_then(|inner| inner.downcast_ref()),
        _ => None,
    };
    tls_error == Some(&rustls::Error::InvalidCertificate(rustls::CertificateError::UnknownIssuer))
}
