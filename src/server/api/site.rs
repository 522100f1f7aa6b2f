//! Who is calling, and what administrators ask about the server.

use schemars::JsonSchema;
use serde::Serialize;

use crate::server::call::{Call, Result};
use crate::server::reply::Answer;
use crate::service::Health;

#[derive(Serialize, JsonSchema)]
pub struct Session {
    /// The caller's user name. Null for an anonymous caller.
    user: Option<String>,
    is_administrator: bool,
    /// The server's time zone.
    time_zone: String,
    version: &'static str,
}

#[derive(Serialize, JsonSchema)]
pub struct ServerState {
    /// Why the server cannot accept work. Null if the server is ready.
    obstacle: Option<&'static str>,
    running: usize,
    waiting: usize,
    /// The server's Kerberos principal. Null if the server has no keytab.
    principal: Option<String>,
    ticket_seconds_left: Option<u64>,
    /// Seconds until the TLS certificate expires. Negative once it has expired, and null without TLS.
    certificate_seconds_left: Option<i64>,
}

pub fn session(call: &Call) -> Result<Answer> {
    Answer::of(&Session {
        user: call.caller.user.clone(),
        is_administrator: call.service.is_administrator(&call.caller)?,
        time_zone: call.service.time_zone().to_owned(),
        version: env!("CARGO_PKG_VERSION"),
    })
}

pub fn server(call: &Call) -> Result<Answer> {
    let Health { obstacle, load, ticket } = call.service.health(&call.caller)?;
    let (principal, ticket_seconds_left) = ticket.map(|(principal, left)| (principal, left.as_secs())).unzip();
    let certificate_seconds_left = call.tls.as_ref().and_then(|tls| tls.seconds_left());
    let running = load.running;
    let waiting = load.waiting;
    Answer::of(&ServerState { obstacle, running, waiting, principal, ticket_seconds_left, certificate_seconds_left })
}

pub fn audit(call: &Call) -> Result<Answer> {
    Answer::of(&call.service.audit_lines(call.parameter("search").unwrap_or_default(), call.paging()?, &call.caller)?)
}
