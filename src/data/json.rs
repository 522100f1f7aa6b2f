//! Reads typed values from JSON that a user has written.

use serde_json::Value;

use super::fault::{Code, Fault};

/// The error gives the path of the field that is wrong, and never its value, which may be a password.
pub fn typed<T: serde::de::DeserializeOwned>(tree: Value) -> std::result::Result<T, String> {
    serde_path_to_error::deserialize(tree).map_err(|error| {
        let cause = error.inner().to_string();
        match cause.rsplit_once(", expected ").filter(|_| cause.starts_with("invalid ")) {
            Some((_, expected)) => format!("at {}, a value is not {expected}", error.path()),
            None => format!("at {}, {cause}", error.path()),
        }
    })
}

/// Parses the body of a request. `advice` ends the error for one that is not UTF-8.
pub fn parse_body(body: &[u8], advice: &str) -> Result<Value, Fault> {
    let text = str::from_utf8(body).map_err(|error| {
        Code::BadRequest.because(format_args!("the body is not UTF-8 at byte {}. {advice}", error.valid_up_to() + 1))
    })?;
    // A syntax error tells a place and quotes nothing, so it cannot show a password.
    serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|error| Code::NotJson.because(format_args!("the body is not valid JSON: {error}")))
}
