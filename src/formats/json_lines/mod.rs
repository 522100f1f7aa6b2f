//! JSON Lines: an object a row. Numbers keep all their digits, times are ISO 8601, and bytes are Base64.

mod format;
mod reader;
mod writer;

pub use format::JsonLines;
