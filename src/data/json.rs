//! Reads typed values from JSON that a user has written.

use serde_json::Value;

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
