//! What several connectors use.

pub mod login;
pub mod manifest;
pub mod sql;
pub mod wait;
