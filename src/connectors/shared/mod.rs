//! What several connectors use.

pub mod folders;
pub mod key_sink;
pub mod login;
pub mod manifest;
pub mod metastore;
pub mod net;
pub mod rehearsal;
pub mod replaced_rows;
pub mod seen_keys;
pub mod sql;
pub mod wait;
