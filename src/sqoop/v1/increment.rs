//! `--incremental`: its flags, and the lines that tell the next run where to start.

use clap::{Args, ValueEnum};
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use tracing::{info, warn};

use super::options::{ColumnList, column_list, no_effect, not_blank};
use crate::connectors::files::config::{ExistingTarget, FileSinkSpec, Merge};
use crate::connectors::shared::sql::config::Increment;
use crate::data::error::{Error, Result};
use crate::formats::values::Zone;
use crate::job::{IncrementMode, Job};

#[derive(Args)]
#[command(next_help_heading = "New rows only")]
pub struct IncrementOptions {
    /// Import only the rows that were added (append) or changed (lastmodified) since the last run
    #[arg(
        long,
        value_name = "MODE",
        ignore_case = true,
        requires = "check_column",
        conflicts_with = "delete_target_dir"
    )]
    incremental: Option<Mode>,
    /// The watermark column, which shows the new rows: a rising number, or a time
    #[arg(long, value_name = "COLUMN", value_parser = not_blank, requires = "incremental")]
    check_column: Option<String>,
    /// The watermark to start from, as the previous incremental import logged it
    #[arg(long, value_name = "VALUE", value_parser = not_blank)]
    last_value: Option<String>,
    /// With --incremental lastmodified, a changed row replaces the row in the target folder that has the same values in these columns. With --format iceberg, it does so in any import
    #[arg(long, value_name = "A,B", value_parser = column_list)]
    merge_key: Option<ColumnList>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Mode {
    Append,
    Lastmodified,
}

impl IncrementOptions {
    /// Also has `sink` append or merge.
    pub fn apply(&self, sink: &mut FileSinkSpec) -> Option<Increment> {
        if self.incremental == Some(Mode::Append) {
            sink.existing = ExistingTarget::Append;
        }
        let follows_changes = self.incremental == Some(Mode::Lastmodified);
        let merges = follows_changes && sink.existing != ExistingTarget::Append;
        if merges && let Some(key) = &self.merge_key {
            sink.merge = Some(Merge { key: key.0.clone(), onto: None });
        }
        no_effect(
            &[("--merge-key", self.merge_key.is_some() && !merges)],
            "unless with --incremental lastmodified and without --append",
        );
        if follows_changes && !merges {
            warn!(
                "With --append, a row that has changed stays in the folder in its old form too. --merge-key replaces it."
            );
        }
        self.spec()
    }

    /// No script of Sqoop's relies on a key that is ignored beside an Iceberg table, so there it always counts.
    pub fn apply_to_iceberg(&self, sink: &mut FileSinkSpec) -> Result<Option<Increment>> {
        let Some(key) = &self.merge_key else { return Ok(self.apply(sink)) };
        if sink.existing == ExistingTarget::Replace {
            return Err(Error::invalid(
                "--merge-key keeps the other rows, and --delete-target-dir none. Give one of them",
            ));
        }
        sink.merge = Some(Merge { key: key.0.clone(), onto: None });
        Ok(self.spec())
    }

    pub fn spec(&self) -> Option<Increment> {
        no_effect(
            &[("--last-value", self.last_value.is_some() && self.incremental.is_none())],
            "without --incremental",
        );
        let follows_changes = self.incremental == Some(Mode::Lastmodified);
        let mode = if follows_changes { IncrementMode::LastModified } else { IncrementMode::Append };
        let after = self.last_value.as_deref().map(unquoted);
        self.check_column.clone().map(|column| Increment { column, after, mode, refuses_text: true })
    }
}

/// Sqoop takes a last value with or without SQL's quotes.
pub fn unquoted(last_value: &str) -> String {
    last_value.trim().trim_matches('\'').to_owned()
}

/// SQLite compares times as text, so its watermarks must keep their spelling.
pub fn may_respell(job: &Job) -> bool {
    job.source.url.as_ref().is_some_and(|url| !url.to_ascii_lowercase().starts_with("jdbc:sqlite:"))
}

/// A timestamp as Java spells it, and its offset.
fn as_timestamp(watermark: &str) -> Option<(String, DateTime, &str)> {
    let (time, offset) =
        watermark.split_at(watermark.get(11..)?.find(['+', '-']).map_or(watermark.len(), |at| at + 11));
    if !time.contains(':') {
        return None;
    }
    let parsed = time.parse().ok()?;
    Some((if time.contains('.') { time.to_owned() } else { format!("{time}.0") }, parsed, offset))
}

/// A watermark as a saved job stores it. The UTC offset is kept, so that the value holds in any time zone.
pub fn stored_form(watermark: &str) -> String {
    as_timestamp(watermark).map_or_else(|| watermark.to_owned(), |(time, _, offset)| time + offset)
}

/// Sqoop logs no offset, so one is shown only in the hour that the clocks repeat.
fn logged_form(watermark: &str, zone: &TimeZone) -> String {
    let shown = |(time, parsed, offset): (String, _, &str)| {
        if zone.to_ambiguous_timestamp(parsed).is_ambiguous() { time + offset } else { time }
    };
    as_timestamp(watermark).map_or_else(|| watermark.to_owned(), shown)
}

pub fn report(increment: &Increment, watermark: &str, may_respell: bool, time_zone: &str, job: Option<&str>) {
    if let Some(job) = job {
        return info!(target: "tool.ImportTool", "Updated data for job: {job}");
    }
    let mode = if increment.mode == IncrementMode::Append { "append" } else { "lastmodified" };
    info!(target: "tool.ImportTool", "The next incremental import needs these arguments, which `job --create` would keep:");
    info!(target: "tool.ImportTool", " --incremental {mode}");
    info!(target: "tool.ImportTool", "  --check-column {}", increment.column);
    let shown = match Zone::named(time_zone) {
        Ok(zone) if may_respell => logged_form(watermark, zone.rules()),
        _ => watermark.to_owned(),
    };
    info!(target: "tool.ImportTool", "  --last-value {shown}");
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_watermark_is_logged_as_java_spells_it_unless_that_is_ambiguous() {
        let zone = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        let watermarks =
            ["-7", "2020-01-02", "2020-01-02 03:04:05", "2020-01-02 03:04:05.25+01", "2020-10-25 02:30:00+02"];
        let wanted =
            ["-7", "2020-01-02", "2020-01-02 03:04:05.0", "2020-01-02 03:04:05.25", "2020-10-25 02:30:00.0+02"];
        assert_eq!(watermarks.map(|watermark| logged_form(watermark, &zone)), wanted);
    }
}
