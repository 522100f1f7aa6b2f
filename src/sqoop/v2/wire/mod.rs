//! The JSON of each REST API, for the server that sends it and for the tools and clients that read it.

pub mod configs;
pub mod fields;
pub mod forms;
pub mod objects;
pub mod submissions;
pub mod v1_99_3;
pub mod verdicts;

pub type Result<T> = std::result::Result<T, crate::data::fault::Fault>;

const VERSION: &str = env!("CARGO_PKG_VERSION");
