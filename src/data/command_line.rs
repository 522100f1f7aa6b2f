//! How a server gets from Sqoop's command lines to specs and back, without knowing their flags.

use std::collections::BTreeMap;

use super::error::Result;
use crate::engine::TransferSpec;

#[derive(Clone, Copy)]
pub struct CommandLines {
    /// It reads no file, and logs what has no effect.
    pub read: fn(&str) -> Result<Pasted>,
    /// The command asks for each password.
    pub write: fn(&TransferSpec) -> String,
}

pub struct Pasted {
    /// Its paths are as they were typed.
    pub spec: TransferSpec,
    /// The value of each flag as it was typed, for the inputs of links.
    pub flags: BTreeMap<String, String>,
    /// Hadoop's, with the secret ones.
    pub settings: BTreeMap<String, String>,
    /// Whether it takes its password from a file, a store or a prompt.
    pub has_password_elsewhere: bool,
}
