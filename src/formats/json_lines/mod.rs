//! JSON Lines: an object a row. Numbers keep all their digits, times are ISO 8601, and bytes are Base64.

mod reader;
mod writer;

pub use reader::{describe, lacking_keys, read};
pub use writer::JsonEncoding;
