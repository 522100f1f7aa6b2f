//! The kinds of value that several sections have. Each says in its error what a value may be.

use std::fmt;
use std::time::Duration;

use serde::Deserialize;

use crate::data::error::{Error, Result, quoted};
use crate::data::losses::Acceptance;
use crate::data::yarn::Executor;

/// `true` or `false`, in any letter case.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct Flag(pub bool);

impl TryFrom<String> for Flag {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.to_ascii_lowercase().parse().map(Self).map_err(|_| format!("{} is neither true nor false", quoted(text)))
    }
}

/// Items with commas between them.
#[derive(Default, PartialEq, Deserialize)]
#[serde(from = "String")]
pub struct List(pub Vec<String>);

impl From<String> for List {
    fn from(text: String) -> Self {
        Self(text.split(',').map(str::trim).filter(|item| !item.is_empty()).map(str::to_owned).collect())
    }
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct Number<const MIN: u64, const MAX: u64 = { u64::MAX }>(pub u64);

impl<const MIN: u64, const MAX: u64> TryFrom<String> for Number<MIN, MAX> {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text.trim().parse() {
            Ok(number) if (MIN..=MAX).contains(&number) => Ok(Self(number)),
            _ if MAX == u64::MAX => Err(format!("{} is not a whole number of at least {MIN}", quoted(text))),
            _ => Err(format!("{} is not a whole number from {MIN} to {MAX}", quoted(text))),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct Seconds<const MIN: u32>(pub Duration);

impl<const MIN: u32> Seconds<MIN> {
    pub const fn new(seconds: u64) -> Self {
        Self(Duration::from_secs(seconds))
    }
}

impl<const MIN: u32> TryFrom<String> for Seconds<MIN> {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text.parse::<u32>() {
            Ok(seconds) if seconds >= MIN => Ok(Self::new(seconds.into())),
            _ => Err(format!("{} is not a whole number of seconds, of at least {MIN}", quoted(text))),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct Port(pub u16);

impl TryFrom<String> for Port {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.trim()
            .parse()
            .map(Self)
            .map_err(|_| format!("{} is not a port. Use a number from 0 to 65535", quoted(text)))
    }
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct ExecutorName(pub Executor);

impl TryFrom<String> for ExecutorName {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text.trim().to_ascii_lowercase().as_str() {
            "local" => Ok(Self(Executor::Local)),
            "yarn" => Ok(Self(Executor::Yarn)),
            _ => Err(format!("{} is not an executor. Use local or yarn", quoted(text))),
        }
    }
}

/// `KIND[:COLUMN],...`.
#[derive(Default, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct AcceptedLosses(pub Vec<Acceptance>);

impl TryFrom<String> for AcceptedLosses {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Acceptance::list(&text).map(Self)
    }
}

/// A password that the file holds, or a command that prints it.
#[derive(Clone, PartialEq)]
pub struct Password {
    /// The key that gave it.
    pub key: String,
    pub text: String,
    pub is_command: bool,
}

impl Password {
    /// From the values of `key` and of `key_generator`, of which at most one may be set.
    pub(super) fn of(key: &str, text: Option<String>, command: Option<String>) -> Result<Option<Self>> {
        let generator = format!("{key}_generator");
        match (text, command) {
            (Some(_), Some(_)) => Err(Error::invalid(format!("{key} and {generator} are both set. Remove one"))),
            (Some(text), None) => Ok(Some(Self { key: key.to_owned(), text, is_command: false })),
            (None, Some(text)) => Ok(Some(Self { key: generator, text, is_command: true })),
            (None, None) => Ok(None),
        }
    }
}

impl fmt::Debug for Password {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.key)
    }
}
