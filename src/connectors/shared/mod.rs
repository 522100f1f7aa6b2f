//! What several connectors use.

pub mod folders;
pub mod login;
pub mod manifest;
pub mod net;
pub mod rehearsal;
pub mod seen_keys;
pub mod sql;
pub mod wait;
