//! The fields that only a job file has, and what its one commit for all tables rules out.

use std::sync::LazyLock;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Job, Mode, PasswordSource, Table};
use crate::data::error::{Error, Result, quoted};
use crate::data::yarn::Executor;

/// `{date}`, or `{date:FORMAT}`.
static DATE: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"\{date(?::([^}]*))?\}").ok());

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum OnError {
    /// Publish no table.
    #[default]
    Stop,
    /// Publish the other tables, list those that have failed, and exit with 1.
    PublishOthers,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Unlisted {
    Skip,
    Fail,
}

impl Job {
    /// The first field that a server would not honour.
    pub fn field_of_files(&self) -> Option<&'static str> {
        let is_not_a_file = |source: &Option<PasswordSource>| source.as_ref().is_some_and(|it| it.file().is_err());
        let any = |has: fn(&Table) -> bool| self.tables.iter().any(has);
        let fields = [
            ("source.password", is_not_a_file(&self.source.password)),
            ("target.password", is_not_a_file(&self.target.password)),
            ("mask_key", self.mask_key.is_some()),
            ("on_error", self.on_error.is_some()),
            ("unlisted_tables", self.unlisted_tables.is_some()),
            ("skip", any(|table| table.skip)),
            ("mask", any(|table| !table.mask.is_empty())),
            ("partition_by", any(|table| !table.partition_by.is_empty())),
            ("types", any(|table| !table.types.is_empty())),
            ("min_rows", any(|table| table.min_rows.is_some())),
            ("max_shrink_percent", any(|table| table.max_shrink_percent.is_some())),
            ("start_after", any(|table| table.start_after.is_some())),
            ("foreign_keys", any(|table| table.foreign_keys.is_some())),
        ];
        fields.into_iter().find(|(_, is_given)| *is_given).map(|(name, _)| name)
    }

    pub fn check_for_one_commit(&self) -> Result<()> {
        let safeguards = &self.safeguards;
        let obstacles = [
            (self.executor == Some(Executor::Yarn), "Leave out {executor}"),
            (safeguards.resume, "Leave out {safeguards.resume}"),
            (safeguards.writers.get() > 1, "Leave out {safeguards.writers}"),
            (safeguards.two_phase_commit, "Leave out {safeguards.two_phase_commit}"),
            (safeguards.manifest_root.is_some(), "Leave out {safeguards.manifest_root}"),
        ];
        match obstacles.into_iter().find(|(is_given, _)| *is_given) {
            Some((_, hint)) => {
                Err(Error::invalid("a job file runs on this machine, and commits all its tables at once").hint(hint))
            }
            None => Ok(()),
        }
    }

    /// Puts the date into the target's paths, as it is in the job's time zone.
    pub fn fill_in_date(&mut self, now: Timestamp) -> Result<()> {
        let Some(pattern) = DATE.as_ref() else { return Ok(()) };
        let zone = self.time_zone.as_deref().unwrap_or("UTC");
        let paths = self.tables.iter_mut().map(|table| &mut table.to).chain([&mut self.target.url]).flatten();
        for path in paths {
            let mut filled = String::new();
            let mut end = 0;
            for found in pattern.captures_iter(path) {
                let zone = TimeZone::get(zone).or_else(|_| TimeZone::posix(zone)).map_err(Error::invalid)?;
                let format = found.get(1).map_or("%Y-%m-%d", |format| format.as_str());
                let date = jiff::fmt::strtime::format(format, &now.to_zoned_datetime(zone));
                filled += &path[end..found.get_match().start()];
                filled += &date
                    .map_err(|cause| Error::invalid(format!("{} is no format of a date: {cause}", quoted(format))))?;
                end = found.get_match().end();
            }
            *path = filled + &path[end..];
            if path.contains('{') && !path.starts_with("jdbc:") {
                return Err(Error::invalid(format!("{} has a placeholder other than the date", quoted(path))));
            }
        }
        Ok(())
    }
}

impl Table {
    /// `mode` is the one that it runs in.
    pub fn check_guards(&self, mode: Mode, job: &Job) -> Result<()> {
        if self.max_shrink_percent.is_some_and(|percent| percent > 100 || !mode.mirrors_the_source()) {
            return Err(Error::invalid("only a table that is replaced or merged can shrink, and by at most 100%")
                .hint("Change {max_shrink_percent}"));
        }
        if self.watermark.is_none() && self.start_after.is_some() {
            return Err(Error::invalid("a value to start after needs its column").hint("Give {watermark}"));
        }
        if mode == Mode::Merge && (self.start_after.is_some() || self.onto.is_some()) {
            return Err(Error::invalid("a merge leaves all rows of the source in the target, and no others")
                .hint("Leave out {start_after} and {onto}, or give {mode=upsert}"));
        }
        if self.watermark.is_some() && (job.safeguards.lookback_seconds == 0 || !job.safeguards.manifest) {
            return Err(Error::invalid(
                "a watermark needs its lookback window, to find rows that commit after the snapshot",
            )
            .hint("Leave out {safeguards.lookback_seconds} and {safeguards.manifest}"));
        }
        Ok(())
    }
}
