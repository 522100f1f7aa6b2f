//! A browser adds tickets, cookies and certificates on its own, to whatever request another site's page makes.

use crate::security::auth::{Refusal, Request};

/// Goes by what a browser says of a request's source, which no page can alter. Other clients say nothing.
pub fn check(request: &Request) -> Result<(), Refusal> {
    let is_own = match (request.header("Sec-Fetch-Site"), request.header("Origin").or(request.header("Referer"))) {
        // `same-site` is not enough: on a cluster, the host next door serves pages that users' jobs have written.
        (Some(site), _) => matches!(site, "same-origin" | "none"),
        (None, Some(source)) => {
            let host = source.split_once("://").and_then(|(_, rest)| rest.split('/').next());
            host.zip(request.header("Host")).is_some_and(|(source, own)| source.eq_ignore_ascii_case(own))
        }
        (None, None) => true,
    };
    if is_own {
        return Ok(());
    }
    Err(Refusal::forbidden("the request comes from another site's page"))
}
