//! Which jobs commit all their tables at once, and what that rules out.

use std::sync::LazyLock;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Job, Mode, Table};
use crate::data::error::{Error, Result, quoted};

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
    /// Whether it has anything that a run of one table would not honour.
    pub fn needs_one_commit(&self) -> bool {
        let [table] = &self.tables[..] else { return true };
        let is_a_pattern = table.name.contains('*') && table.from.is_none() && table.to.is_none();
        is_a_pattern
            || self.mode_of(table).is_some_and(Mode::needs_one_commit)
            || self.changes.is_some()
            || table.history
            || self.mask_key.is_some()
            || self.on_error.is_some()
            || self.unlisted_tables.is_some()
            || table.skip
            || !table.mask.is_empty()
            || !table.partition_by.is_empty()
            || !table.types.is_empty()
            || table.min_rows.is_some()
            || table.max_shrink_percent.is_some()
            || table.start_after.is_some()
            || table.foreign_keys.is_some()
    }

    /// Stands for any of its tables, where only the two ends matter.
    pub fn any_table() -> Table {
        Table { name: "any".to_owned(), ..Table::default() }
    }

    pub fn check_for_one_commit(&self) -> Result<()> {
        self.check_for_changes()?;
        let safeguards = &self.safeguards;
        let obstacles = [
            (safeguards.resume, "Leave out {safeguards.resume}"),
            (safeguards.writers.get() > 1, "Leave out {safeguards.writers}"),
            (safeguards.two_phase_commit, "Leave out {safeguards.two_phase_commit}"),
            (safeguards.manifest_root.is_some(), "Leave out {safeguards.manifest_root}"),
        ];
        match obstacles.into_iter().find(|(is_given, _)| *is_given) {
            Some((_, hint)) => Err(Error::invalid("this job commits all its tables at once").hint(hint)),
            None => Ok(()),
        }
    }

    /// Gives it the time zone UTC unless it has one, so that it writes the same on any machine.
    pub fn settle_times(&mut self, now: Timestamp) -> Result<()> {
        self.time_zone.get_or_insert_with(|| "UTC".to_owned());
        self.check_appends_to_one_place()?;
        self.check_for_changes()?;
        self.fill_in_date(now)
    }

    /// The same job, with a target that holds the folders of all its runs.
    pub fn above_its_dates(&self) -> Self {
        let mut job = self.clone();
        let before_date = self.target.url.as_deref().and_then(|url| url.split_once("{date"));
        if let Some((above, _)) = before_date.and_then(|(start, _)| start.rsplit_once('/')) {
            job.target.url = Some(above.to_owned());
        }
        job
    }

    /// Patterns may give a table its mode and its watermark in two entries.
    fn check_appends_to_one_place(&self) -> Result<()> {
        let has_date = |path: &Option<String>| path.as_ref().is_some_and(|path| path.contains("{date"));
        let is_dated = |table: &Table| has_date(&self.target.url) || has_date(&table.to);
        let is_appended = self.tables.iter().any(|table| self.mode_of(table) == Some(Mode::Append));
        if is_appended && self.tables.iter().any(|table| table.watermark.is_some() && is_dated(table)) {
            return Err(Error::invalid(
                "a checkpoint is kept in its target, so each new date would get all rows again",
            )
            .hint("Leave out the date, and give {partition_by} the day() of a column"));
        }
        Ok(())
    }

    /// Puts the date into the target's paths, as it is in the job's time zone.
    fn fill_in_date(&mut self, now: Timestamp) -> Result<()> {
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
        self.check_for_changes(mode)?;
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
