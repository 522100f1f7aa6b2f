//! Reads typed values from JSON that a user has written.

use serde_json::Value;
use serde_path_to_error::Segment;

use super::fault::{Code, Fault};

/// What is wrong with a field. It never has the field's value, which may be a password.
pub struct Mistake {
    /// The keys that lead to it, up to the first list.
    pub path: Vec<String>,
    whole_path: String,
    pub reason: String,
}

pub fn typed_at<T: serde::de::DeserializeOwned>(tree: Value) -> std::result::Result<T, Mistake> {
    serde_path_to_error::deserialize(tree).map_err(|error| {
        let mut reason = error.inner().to_string();
        if reason.starts_with("invalid ")
            && let Some((_, expected)) = reason.rsplit_once(", expected ")
        {
            reason = format!("a value is not {}", in_plain_words(expected));
        }
        let key = |segment: &Segment| if let Segment::Map { key } = segment { Some(key.clone()) } else { None };
        Mistake { path: error.path().iter().map_while(key).collect(), whole_path: error.path().to_string(), reason }
    })
}

/// The error gives the path of the field that is wrong.
pub fn typed<T: serde::de::DeserializeOwned>(tree: Value) -> std::result::Result<T, String> {
    typed_at(tree).map_err(|mistake| format!("at {}, {}", mistake.whole_path, mistake.reason))
}

/// serde names the numbers by their types in Rust.
fn in_plain_words(expected: &str) -> &str {
    match expected {
        "u8" => "a whole number from 0 to 255",
        "a nonzero u16" => "a whole number from 1 to 65535",
        "u16" | "u32" | "u64" | "usize" => "a whole number of 0 or more",
        "a nonzero u32" | "a nonzero u64" => "a whole number of 1 or more",
        "i32" | "i64" => "a whole number",
        other => other,
    }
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

/// Every string among the values of a tree.
pub fn texts_in(tree: &Value) -> Vec<&str> {
    match tree {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(texts_in).collect(),
        Value::Object(fields) => fields.values().flat_map(texts_in).collect(),
        _ => Vec::new(),
    }
}
