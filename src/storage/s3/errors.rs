//! The errors of `object_store` as storage errors.
//!
//! The crate does not export the type that holds a reply's status and body, so those are read from its text.

use std::error::Error as StdError;
use std::io;

use object_store::client::HttpError;

use crate::data::error::{Error, on_one_line};
use crate::storage::into_io;

/// Gives the server's own words where it has sent some, and says whether to retry.
pub fn translate(error: object_store::Error) -> Error {
    explain(&error).with_source(error)
}

pub fn io_error(error: object_store::Error) -> io::Error {
    into_io(translate(error))
}

/// S3's name for the error, such as `NoSuchUpload`.
pub fn code(error: &object_store::Error) -> Option<String> {
    reply_element(error, "Code")
}

fn explain(error: &object_store::Error) -> Error {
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
    let is_network_error = causes(error).any(|cause| cause.is::<HttpError>());
    let is_server_unavailable = text.contains("status code: 5") || text.contains("status code: 429");
    if is_network_error || is_server_unavailable {
        return Error::storage(reason).transient().and("Check that S3 is up at this address");
    }
    Error::storage(reason)
}

fn reason(error: &object_store::Error) -> String {
    match code(error) {
        Some(code) => format!("{code}: {}", reply_element(error, "Message").unwrap_or_default()),
        None => causes(error).last().map(ToString::to_string).unwrap_or_default(),
    }
}

/// The error itself, and then each error behind it.
fn causes(error: &object_store::Error) -> impl Iterator<Item = &(dyn StdError + 'static)> {
    std::iter::successors(Some(error as &(dyn StdError + 'static)), |cause| (*cause).source())
}

/// An element of the XML in which S3 describes an error.
fn reply_element(error: &object_store::Error, name: &str) -> Option<String> {
    let text = error.to_string();
    let (_, rest) = text.split_once(&format!("<{name}>"))?;
    rest.split('<').next().map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use object_store::client::HttpErrorKind;

    use super::*;

    #[test]
    fn a_network_error_is_transient_and_a_missing_object_is_not() {
        let refused = HttpError::new(HttpErrorKind::Connect, io::Error::from(io::ErrorKind::ConnectionRefused));
        assert!(translate(object_store::Error::Generic { store: "S3", source: refused.into() }).is_transient);

        let source = "<Code>NoSuchKey</Code><Message>No such key</Message>".into();
        let missing = translate(object_store::Error::NotFound { path: "HTTP error".to_owned(), source });
        assert!(!missing.is_transient);
        assert_eq!(missing.to_string(), "NoSuchKey: No such key");
    }
}
