//! The daemon as a process: whose it is, and how it ends.

use std::time::Duration;

use super::table::Table;
use crate::data::error::{Result, quoted};

#[derive(Debug, Clone, PartialEq)]
pub struct ProcessSettings {
    pub umask: u32,
    /// How long runs may go on after SIGTERM.
    pub grace: Duration,
    pub metrics_need_login: bool,
}

impl ProcessSettings {
    pub(super) fn read(table: &mut Table) -> Result<Self> {
        let umask = table.take("ladle.umask", |text| {
            let mask = u32::from_str_radix(text, 8).ok().filter(|mask| *mask <= 0o077);
            mask.ok_or(format!("{} is no umask from 000 to 077", quoted(text)))
        })?;
        let grace = table.take("ladle.shutdown.grace.seconds", |text| {
            text.parse::<u32>().map_err(|_| format!("{} is no number of seconds", quoted(text)))
        })?;
        Ok(Self {
            umask: umask.unwrap_or(0o027),
            grace: Duration::from_secs(grace.unwrap_or(60).into()),
            metrics_need_login: table.flag("ladle.metrics.anonymous")? != Some(true),
        })
    }
}
