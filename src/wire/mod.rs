//! The JSON of each REST API, for the server that sends it and for the tools and clients that read it.

pub mod api;
pub mod configs;
pub mod definitions;
pub mod fields;
pub mod forms;
pub mod objects;
pub mod schedules;
pub mod submissions;
pub mod v1_99_3;
pub mod verdicts;

pub type Result<T> = std::result::Result<T, crate::model::fault::Fault>;

const VERSION: &str = env!("CARGO_PKG_VERSION");
