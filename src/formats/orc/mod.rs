//! ORC, with the database's types.
//!
//! Only the messages of its footers come from `orc-rust`. That crate's writer has no decimals, and its reader can
//! neither bound a batch in bytes nor follow Java's time zones.

mod chunks;
mod columns;
mod format;
mod nested;
mod packer;
mod reader;
mod run_writer;
mod runs;
mod statistics;
mod streams;
mod stripe;
mod tail;
mod types;
mod writer;

pub use format::Orc;
pub use writer::OrcEncoding;

pub const MAGIC: &[u8] = b"ORC";
/// Timestamps count from 2015.
const EPOCH_SECONDS: i64 = 1_420_070_400;
