//! What only administrators see: the audit log and the server's health.

use std::collections::BTreeMap;
use std::time::Duration;

use super::audit::Event;
use super::overview::has_words;
use super::queue::Load;
use super::{Result, Service};
use crate::data::caller::Caller;
use crate::data::fault::Code;

pub struct Health {
    /// Why the server cannot accept work, if it cannot.
    pub obstacle: Option<&'static str>,
    pub load: Load,
    /// The server's own principal, and the time until its ticket ends.
    pub ticket: Option<(String, Duration)>,
}

impl Service {
    pub fn is_administrator(&self, caller: &Caller) -> Result<bool> {
        Ok(self.rights(caller)?.is_administrator)
    }

    pub fn time_zone(&self) -> &str {
        &self.site.time_zone
    }

    pub fn health(&self, caller: &Caller) -> Result<Health> {
        self.expect_administrator(caller, &Event::new("get", "server", ""), "see the server's state")?;
        let ticket = self.site.principal().zip(self.site.ticket_time_left());
        Ok(Health { obstacle: self.obstacle(), load: self.load(), ticket })
    }

    /// Audit log lines, newest first. Each is a map of its `time` and its fields.
    pub fn audit_lines(
        &self,
        search: &str,
        (skip, limit): (usize, usize),
        caller: &Caller,
    ) -> Result<Vec<BTreeMap<String, String>>> {
        self.expect_administrator(caller, &Event::new("get", "audit", ""), "read the audit log")?;
        let unreadable = |cause| Code::Unexpected.because(format_args!("cannot read the audit log: {cause}"));
        let is_wanted = |line: &std::io::Result<String>| {
            line.as_ref().map_or(true, |line| !line.is_empty() && has_words(search, [&Some(line.clone())]))
        };
        let fields = |line: String| {
            let pairs = line.split('\t').map(|field| field.split_once('=').unwrap_or(("time", field)));
            pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
        };
        let lines = self.audit.newest_first().filter(is_wanted).skip(skip).take(limit);
        lines.map(|line| line.map(fields).map_err(unreadable)).collect()
    }
}
