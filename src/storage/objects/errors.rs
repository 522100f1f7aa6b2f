//! The errors of `object_store` as storage errors.
//!
//! The crate does not export the type that holds a reply's status and body, so those are read from its text.

use std::error::Error as StdError;

use object_store::client::HttpError;

use super::Kind;
use crate::data::error::{Error, on_one_line};

/// Gives the server's own words where it has sent some, and says whether to retry.
pub fn translate(kind: Kind, error: object_store::Error) -> Error {
    explain(kind, &error).with_source(error)
}

/// The store's name for the error, such as `NoSuchUpload`.
pub fn code(error: &object_store::Error) -> Option<String> {
    reply_element(error, "Code")
}

fn explain(kind: Kind, error: &object_store::Error) -> Error {
    let reason = on_one_line(&reason(error));
    if matches!(error, object_store::Error::PermissionDenied { .. } | object_store::Error::Unauthenticated { .. }) {
        return Error::storage(reason.trim_end_matches(['.', ' ', ':']))
            .and("Check the keys, and what they may do in this bucket");
    }
    let text = error.to_string();
    let has_asked_for_a_role = text.contains("/latest/api/token");
    if has_asked_for_a_role {
        return Error::storage(
            "no keys are given, and this machine has no role. Set fs.s3a.access.key and fs.s3a.secret.key",
        );
    }
    if kind == Kind::Google && text.contains("/computeMetadata/") {
        return Error::storage(
            "no key is given, and this machine has no service account. Set fs.gs.auth.service.account.json.keyfile",
        );
    }
    let is_network_error = causes(error).any(|cause| cause.is::<HttpError>());
    let is_server_unavailable = text.contains("status code: 5") || text.contains("status code: 429");
    if is_network_error || is_server_unavailable {
        return Error::storage(reason)
            .transient()
            .and(format_args!("Check that {} is up at this address", kind.name()));
    }
    Error::storage(reason)
}

fn reason(error: &object_store::Error) -> String {
    // Azure adds lines with the request's ID and time.
    let message = reply_element(error, "Message").unwrap_or_default();
    match code(error) {
        Some(code) => format!("{code}: {}", message.lines().next().unwrap_or_default()),
        None => causes(error).last().map(ToString::to_string).unwrap_or_default(),
    }
}

/// The error itself, and then each error behind it.
fn causes(error: &object_store::Error) -> impl Iterator<Item = &(dyn StdError + 'static)> {
    std::iter::successors(Some(error as &(dyn StdError + 'static)), |cause| (*cause).source())
}

/// An element of the XML in which a store describes an error.
fn reply_element(error: &object_store::Error, name: &str) -> Option<String> {
    let text = error.to_string();
    let (_, rest) = text.split_once(&format!("<{name}>"))?;
    rest.split('<').next().map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use std::io;

    use object_store::client::HttpErrorKind;

    use super::*;

    #[test]
    fn a_network_error_is_transient_and_a_missing_object_is_not() {
        let refused = HttpError::new(HttpErrorKind::Connect, io::Error::from(io::ErrorKind::ConnectionRefused));
        assert!(translate(Kind::S3, object_store::Error::Generic { store: "S3", source: refused.into() }).is_transient);

        let source = "<Code>NoSuchKey</Code><Message>No such key</Message>".into();
        let missing = translate(Kind::S3, object_store::Error::NotFound { path: "HTTP error".to_owned(), source });
        assert!(!missing.is_transient);
        assert_eq!(missing.to_string(), "NoSuchKey: No such key");
    }
}
