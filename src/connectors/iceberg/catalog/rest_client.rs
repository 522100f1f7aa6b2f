//! Requests to a REST catalog, with a bearer token or with OAuth2's client credentials.

use std::sync::Mutex;
use std::time::Duration;

use serde_json::Value;
use ureq::http::{Method, Request};

use crate::connectors::RunContext;
use crate::connectors::iceberg::table::MAX_METADATA_BYTES;
use crate::connectors::shared::login::DatabaseSpec;
use crate::data::control::lock;
use crate::data::error::{Error, Result, on_one_line, quoted};
use crate::security::keys::{self, is_loopback_url};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
const TIMEOUT: Duration = Duration::from_secs(300);
/// 419 is Iceberg's own code for a token that has expired.
const UNAUTHORIZED: [u16; 2] = [401, 419];
const LONGEST_MESSAGE: usize = 500;

pub struct Reply {
    pub status: u16,
    pub body: String,
}

struct ClientCredentials {
    url: String,
    form: String,
}

pub struct RestClient {
    url: String,
    agent: ureq::Agent,
    credentials: Option<ClientCredentials>,
    token: Mutex<Option<String>>,
    context: RunContext,
}

fn check_is_private(url: &str) -> Result<()> {
    if url.to_ascii_lowercase().starts_with("https://") || is_loopback_url(url) {
        return Ok(());
    }
    Err(Error::invalid(format!("{} would get the catalog's secret in clear. Use https://", quoted(url))))
}

impl RestClient {
    pub fn new(login: &DatabaseSpec, context: &RunContext) -> Result<Self> {
        let url = login.url.trim().trim_end_matches('/').trim_end_matches("/v1").to_owned();
        let secret =
            login.secret_properties.get("password").map(|secret| context.secrets.reveal(secret)).transpose()?;
        if secret.is_some() {
            check_is_private(&url)?;
        }
        let property = |name: &str| login.properties.get(name).map(String::as_str);
        let credentials = match (property("user"), secret) {
            (Some(id), Some(secret)) => {
                let url = property("oauth2-server-uri").map_or_else(|| format!("{url}/v1/oauth/tokens"), str::to_owned);
                check_is_private(&url)?;
                let scope = property("scope").unwrap_or("catalog");
                let pairs = [
                    ("grant_type", "client_credentials"),
                    ("client_id", id),
                    ("client_secret", secret),
                    ("scope", scope),
                ];
                Some(ClientCredentials {
                    url,
                    form: form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish(),
                })
            }
            (None, _) if property("oauth2-server-uri").or(property("scope")).is_none() => None,
            _ => {
                return Err(Error::invalid("OAuth2 needs the client's id as the user, and its secret as the password"));
            }
        };
        let token = secret.filter(|_| credentials.is_none()).map(|token| token.trim().to_owned());
        let config = ureq::Agent::config_builder().tls_config(keys::trusting(&keys::trusted_certificates(None)?));
        let config = config.timeout_connect(Some(CONNECT_TIMEOUT)).timeout_global(Some(TIMEOUT));
        let agent = config.max_redirects(0).http_status_as_error(false).proxy(None).build().new_agent();
        Ok(Self { url, agent, credentials, token: Mutex::new(token), context: context.clone() })
    }

    fn exchange(&self, request: ureq::http::Result<Request<&[u8]>>) -> Result<Reply> {
        self.context.control.check()?;
        let request =
            request.map_err(|_| Error::invalid("the catalog's URL or its token has a character that HTTP forbids"))?;
        let host = request.uri().authority().map(ToString::to_string).unwrap_or_default();
        let failed = |cause: ureq::Error| {
            let is_of_tls = cause.to_string().contains("certificate");
            let error = Error::connection(format!("cannot reach the catalog at {host}: {cause}"));
            if is_of_tls { error.and("Name its authority's PEM file in SSL_CERT_FILE") } else { error.transient() }
        };
        let mut reply = self.agent.run(request).map_err(failed)?;
        let body = reply.body_mut().with_config().limit(MAX_METADATA_BYTES).lossy_utf8(true).read_to_string();
        Ok(Reply { status: reply.status().as_u16(), body: body.map_err(failed)? })
    }

    fn log_in(&self, ClientCredentials { url, form }: &ClientCredentials) -> Result<String> {
        let request = Request::post(url).header("Content-Type", "application/x-www-form-urlencoded");
        let reply = self.exchange(request.body(form.as_bytes()))?;
        let answer: Value = serde_json::from_str(&reply.body).unwrap_or_default();
        let token = answer["access_token"].as_str().ok_or_else(|| self.refusal(&reply).within("cannot get a token"))?;
        Ok(lock(&self.token).insert(token.to_owned()).clone())
    }

    /// `path` follows `/v1/`. With a body, it is a POST.
    pub fn send(&self, path: &str, body: Option<&Value>) -> Result<Reply> {
        let content = body.map(Value::to_string).unwrap_or_default();
        let send = |token: Option<&str>| {
            let mut request =
                Request::builder().uri(format!("{}/v1/{path}", self.url)).header("Accept", "application/json");
            if body.is_some() {
                request = request.method(Method::POST).header("Content-Type", "application/json");
            }
            if let Some(token) = token {
                request = request.header("Authorization", format!("Bearer {token}"));
            }
            self.exchange(request.body(content.as_bytes()))
        };
        let token = lock(&self.token).clone();
        let Some(credentials) = &self.credentials else { return send(token.as_deref()) };
        if token.is_some() {
            let reply = send(token.as_deref())?;
            if !UNAUTHORIZED.contains(&reply.status) {
                return Ok(reply);
            }
        }
        send(Some(&self.log_in(credentials)?))
    }

    /// The error for a reply that is not the one that was hoped for.
    pub fn refusal(&self, reply: &Reply) -> Error {
        let answer: Value = serde_json::from_str(&reply.body).unwrap_or_default();
        let words = [&answer["error"]["message"], &answer["error_description"], &answer["error"], &answer["message"]];
        let mut reason =
            self.context.secrets.hide_in(words.iter().find_map(|it| it.as_str()).unwrap_or("no reason is given"));
        if let Some(token) = lock(&self.token).as_deref().filter(|token| !token.is_empty()) {
            reason = reason.replace(token, "***");
        }
        let reason = on_one_line(&String::from_iter(reason.chars().take(LONGEST_MESSAGE)));
        let message = format!("the catalog answers {}: {reason}", reply.status);
        match reply.status {
            408 | 429 | 500.. => Error::connection(message).transient(),
            status if UNAUTHORIZED.contains(&status) => {
                Error::connection(message).and("Check its token, or the client's secret")
            }
            _ => Error::invalid(message),
        }
    }
}
