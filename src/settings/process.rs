//! The daemon as a process: its umask, its shutdown and its metrics.

use std::time::Duration;

use serde::Deserialize;

use super::file::PropertiesFile;
use super::values::{Flag, Seconds};
use crate::data::error::{Result, quoted};

#[derive(Debug, Clone, PartialEq)]
pub struct ProcessSettings {
    pub umask: u32,
    /// How long runs may go on after SIGTERM.
    pub grace: Duration,
    pub metrics_need_login: bool,
}

#[derive(PartialEq, Deserialize)]
#[serde(default)]
struct ProcessKeys {
    #[serde(rename = "ladle.umask")]
    umask: Umask,
    #[serde(rename = "ladle.shutdown.grace.seconds")]
    grace: Seconds<0>,
    #[serde(rename = "ladle.metrics.anonymous")]
    anonymous_metrics: Flag,
}

impl Default for ProcessKeys {
    fn default() -> Self {
        Self { umask: Umask(0o027), grace: Seconds::new(60), anonymous_metrics: Flag(false) }
    }
}

#[derive(PartialEq, Deserialize)]
#[serde(try_from = "String")]
struct Umask(u32);

impl TryFrom<String> for Umask {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match u32::from_str_radix(&text, 8) {
            Ok(mask @ ..=0o077) => Ok(Self(mask)),
            _ => Err(format!("{} is not a umask from 000 to 077", quoted(text))),
        }
    }
}

impl ProcessSettings {
    pub(super) fn read(file: &mut PropertiesFile) -> Result<Self> {
        let keys: ProcessKeys = file.section("")?;
        Ok(Self { umask: keys.umask.0, grace: keys.grace.0, metrics_need_login: !keys.anonymous_metrics.0 })
    }
}
