//! From the head of a request to its caller, or to an answer that needs no route. All of it may block.

use std::panic::{AssertUnwindSafe, catch_unwind};

use serde_json::{Value, json};
use tracing::warn;

use super::cross_site;
use crate::data::caller::Caller;
use crate::data::fault::{Code, Fault};
use crate::security::auth::{AuthenticationHandler, Identity, Refusal, Request};
use crate::service::{Event, Service};

const TOKEN_HEADER: &str = "X-Hadoop-Delegation-Token";

pub struct Admission {
    pub outcome: Outcome,
    pub reply_headers: Vec<(String, String)>,
}

pub enum Outcome {
    Route(Caller),
    /// Hadoop's client logs in with OPTIONS on any URL.
    Handshake,
    /// The answer to an operation on a delegation token, which can come on any URL too.
    Answer(Value),
}

pub struct Denial {
    pub fault: Fault,
    /// The values of `WWW-Authenticate`.
    pub challenges: Vec<String>,
}

impl From<Fault> for Denial {
    fn from(fault: Fault) -> Self {
        Self { fault, challenges: Vec::new() }
    }
}

#[derive(PartialEq)]
enum TokenOperation {
    Get,
    Renew,
    Cancel,
}

pub fn decide(request: &Request, handler: &dyn AuthenticationHandler, service: &Service) -> Result<Admission, Denial> {
    let address = request.peer().map(|peer| peer.ip().to_canonical());
    let event = Event::new("authenticate", "request", format_args!("{} {}", request.method(), request.path()));
    let refuse = |refusal: Refusal| {
        // A Negotiate handshake opens with a bare request, which is no news for the main log.
        if refusal.is_final || request.header("Authorization").is_some() {
            service.count_refused_login();
            warn!(
                "Refused {} from {}: {refusal}",
                event.id,
                address.map(|address| address.to_string()).unwrap_or_default()
            );
        }
        let fault = service.deny(&Caller { address, ..Caller::default() }, &event, &refusal);
        Denial { fault, challenges: refusal.challenges }
    };
    cross_site::check(request).map_err(refuse)?;

    let operation = token_operation(request);
    let operand = || request.parameter("token").unwrap_or_default();
    let route = |caller| if request.method() == "OPTIONS" { Outcome::Handshake } else { Outcome::Route(caller) };
    let bare = |outcome| Ok(Admission { outcome, reply_headers: Vec::new() });
    // The one request that needs no login, as in Hadoop: the token itself is its credential.
    if operation == Some(TokenOperation::Cancel) {
        service.cancel_token(operand(), address)?;
        return bare(Outcome::Answer(json!({})));
    }
    // A token gets and renews no token, or it would last for ever.
    if operation.is_none()
        && let Some(token) = request.header(TOKEN_HEADER).or(request.parameter("delegation"))
    {
        return bare(route(service.token_holder(token, address).inspect_err(|_| service.count_refused_login())?));
    }

    let verdict = catch_unwind(AssertUnwindSafe(|| handler.authenticate(request)));
    let identity =
        verdict.unwrap_or_else(|_| Err(Refusal::forbidden("the authentication handler failed"))).map_err(refuse)?;
    let Identity { user, groups, mut principal, tickets, reply_headers } = identity;
    let mut caller = Caller { real_user: user.clone(), user, groups, address, tickets };
    if let Some((_, user)) = request.parameters.iter().find(|(name, _)| name.eq_ignore_ascii_case("doAs")) {
        Identity::user(user).map_err(refuse)?;
        caller = service.impersonate(caller, user)?;
        if caller.user != caller.real_user {
            principal = None;
        }
    }
    let outcome = match operation {
        Some(TokenOperation::Get) => {
            let renewer = request.parameter("renewer").filter(|name| !name.is_empty());
            Outcome::Answer(json!({ "Token": { "urlString": service.issue_token(&caller, renewer)? } }))
        }
        Some(_) => Outcome::Answer(json!({ "long": service.renew_token(operand(), &caller, principal.as_deref())? })),
        None if request.method() != "OPTIONS" && names_token_operation(request) => {
            let advice = "use GET for op=GETDELEGATIONTOKEN, and PUT to renew or cancel a token";
            return Err(Code::WrongMethod.because(advice).into());
        }
        None => route(caller),
    };
    Ok(Admission { outcome, reply_headers })
}

fn token_operation(request: &Request) -> Option<TokenOperation> {
    match (request.method(), request.parameter("op")?.to_ascii_uppercase().as_str()) {
        ("GET", "GETDELEGATIONTOKEN") => Some(TokenOperation::Get),
        ("PUT", "RENEWDELEGATIONTOKEN") => Some(TokenOperation::Renew),
        ("PUT", "CANCELDELEGATIONTOKEN") => Some(TokenOperation::Cancel),
        _ => None,
    }
}

fn names_token_operation(request: &Request) -> bool {
    request.parameter("op").is_some_and(|name| name.to_ascii_uppercase().ends_with("DELEGATIONTOKEN"))
}
