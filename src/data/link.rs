//! A link: how to reach one database or file system.

use super::inputs::Inputs;
use super::stamp::Stamp;

#[derive(Debug, Clone, PartialEq)]
pub struct Link {
    pub id: i64,
    pub name: Option<String>,
    pub enabled: bool,
    pub connector_id: i64,
    pub inputs: Inputs,
    pub created: Stamp,
    pub updated: Stamp,
}

/// A link as a caller asks for it.
#[derive(Debug, Clone)]
pub struct LinkDraft {
    pub name: Option<String>,
    /// Counts only for a new link.
    pub enabled: bool,
    pub connector_id: i64,
    pub inputs: Inputs,
}
