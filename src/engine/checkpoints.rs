//! Where an incremental run starts, given what its job and its target each remember, and the checkpoint that it leaves.

use std::sync::{Arc, LazyLock};

use regex::Regex;
use serde_json::{Value, json};
use tracing::warn;

use super::TransferSpec;
use crate::connectors::config::IncrementalRows;
use crate::connectors::{OpenWindow, RunContext};
use crate::data::error::{Error, Result, on_one_line};
use crate::data::lookback::Keys;
use crate::data::stamp::Stamp;
use crate::data::table_checkpoint::{CHECKPOINT_VERSION, PackedWindow, Start, Stream, TableCheckpoint};
use crate::formats::checksum;
use crate::formats::values::parse_decimal;
use crate::formats::values::times::{is_later, parse_moment};

/// A date, with any time after it: `2026-12-31`, `31.12.2026`, `31Dec`, `year=2026/month=12`, or epoch seconds.
static DATE: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let month = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)";
    let start = format!("[0-9]{{1,4}}[-_]?{month}|{month}[-_]?[0-9]|([0-9]{{2}}[-_.]){{0,2}}20[0-9]{{2}}|1[0-9]{{9}}");
    let separator = "[-_./T :]|/(?i:month|day|hour|minute|mm?|dd?|hh?|hr|min)=";
    Regex::new(&format!("({start})[0-9]*(({separator})[0-9]{{1,6}})*")).ok()
});

impl TransferSpec {
    /// `None` unless it reads incrementally. Checkpoints store these hashes, so their parts must stay as they are.
    pub fn stream(&self) -> Option<Stream> {
        let dates = DATE.as_ref()?;
        let hash = |parts: &Value| checksum::of_bytes(parts.to_string().as_bytes());
        let hash_without_dates =
            |parts: &Value| checksum::of_bytes(dates.replace_all(&parts.to_string(), "").as_bytes());
        let IncrementalRows { rows, filter } = self.source.incremental_rows()?;
        let source = json!([rows, filter, self.source.location()]);
        let target = json!(self.sink.location());
        Some(Stream {
            rows: hash_without_dates(&rows),
            source: hash(&source),
            target: hash(&json!([source, target])),
            family: hash_without_dates(&json!([source, target])),
        })
    }
}

/// Equal for two spellings of one watermark. An offset does not count, since Sqoop's log lines have none.
pub fn watermark_key(watermark: Option<&str>) -> u64 {
    let Some(watermark) = watermark.map(|text| text.trim().as_bytes()) else { return 0 };
    if let Some((number, false)) = parse_decimal(watermark, 9) {
        return checksum::of_bytes(&number.to_le_bytes());
    }
    match parse_moment(watermark) {
        Some(moment) => checksum::of_bytes(format!("{} {}", moment.days, moment.clock.micros).as_bytes()),
        None => checksum::of_bytes(watermark),
    }
}

/// Whether a checkpoint's run has ended at `watermark`, however that is spelled.
pub fn ends_at(checkpoint: &TableCheckpoint, watermark: Option<&str>) -> bool {
    watermark_key(checkpoint.watermark.as_deref()) == watermark_key(watermark)
}

/// `false` unless both are numbers or both are times.
pub fn is_behind(watermark: &str, other: &str) -> bool {
    let number = |text: &str| parse_decimal(text.as_bytes(), 9).map(|(number, _)| number);
    number(watermark)
        .zip(number(other))
        .map_or_else(|| is_later(other, watermark), |(watermark, other)| watermark < other)
}

/// Moves the watermark of `spec` to the target's, if a job's own state is older than that.
pub(super) fn start_of(spec: &mut TransferSpec, context: &RunContext) -> Result<Option<Start>> {
    let Some(stream) = spec.stream() else { return Ok(None) };
    let in_target = spec.sink.checkpoint(&stream, &spec.options(), context)?.map(Arc::new);
    start_with(spec, stream, in_target).map(Some)
}

/// For a job whose only checkpoint is the target's. The watermark of `spec` counts until there is one.
pub(super) fn start_from_target(spec: &mut TransferSpec, in_target: Option<TableCheckpoint>) -> Result<Option<Start>> {
    let Some(stream) = spec.stream() else { return Ok(None) };
    if let Some(watermark) = in_target.as_ref().and_then(|checkpoint| checkpoint.watermark.as_ref()) {
        spec.source.set_watermark(watermark)?;
    }
    spec.history.is_a_jobs = true;
    start_with(spec, stream, in_target.map(Arc::new)).map(Some)
}

/// For a table whose position in a log is in its target's checkpoint.
pub(super) fn start_in_log(stream: Stream, in_target: Option<&TableCheckpoint>) -> Result<Start> {
    refuse_newer(in_target)?;
    let targets_time_ms = in_target.map(|checkpoint| checkpoint.time_ms);
    Ok(Start {
        stream,
        series: 0,
        watermark: None,
        is_from_target: false,
        window: None,
        is_at_the_last: false,
        is_a_jobs: true,
        targets_time_ms,
        last_time_ms: targets_time_ms.unwrap_or_default(),
        first_start: None,
    })
}

fn refuse_newer<'a>(checkpoints: impl IntoIterator<Item = &'a TableCheckpoint>) -> Result<()> {
    if checkpoints.into_iter().any(|checkpoint| checkpoint.version > CHECKPOINT_VERSION) {
        return Err(Error::invalid("the last checkpoint was written by a newer Ladle. Upgrade to go on from it"));
    }
    Ok(())
}

fn start_with(spec: &mut TransferSpec, stream: Stream, in_target: Option<Arc<TableCheckpoint>>) -> Result<Start> {
    let own = spec.history.last.clone();
    refuse_newer(own.iter().chain(&spec.history.shelved).chain(&in_target).map(Arc::as_ref))?;
    let mut is_from_target = false;
    if let Some(checkpoint) = &in_target
        && let Some(watermark) = &checkpoint.watermark
        && is_out_of_date(spec, checkpoint)
    {
        warn!(
            "Going on from the last value {}, which an earlier run has committed to the target. \
             To start from another, give this run its last value, or set the job's checkpoint.",
            on_one_line(watermark)
        );
        spec.source.set_watermark(watermark)?;
        is_from_target = true;
    }
    let watermark = spec.source.watermark();
    // A run with overrides may have read other rows. A target has a checkpoint for each selection.
    let of_these_rows =
        own.iter().chain(&spec.history.shelved).filter(|it| it.stream.rows == stream.rows).chain(&in_target);
    // Of two copies of one checkpoint, only one may have its window.
    let age = |it: &&Arc<TableCheckpoint>| (it.time_ms, it.window.is_some());
    let mut latest = of_these_rows.clone().filter(|it| ends_at(it, watermark.as_deref())).max_by_key(age);
    let is_at_the_last = latest.is_some();
    if !is_at_the_last && !spec.history.is_a_jobs {
        // Many scripts start from the highest value in their data, which may be a little before the last run's end.
        let ends_later = |it: &&Arc<TableCheckpoint>| {
            it.watermark.as_ref().zip(watermark.as_ref()).is_some_and(|(end, start)| is_behind(start, end))
        };
        latest = of_these_rows.max_by_key(age).filter(ends_later);
    }
    let packed = latest.and_then(|it| it.window.as_ref()).filter(|_| spec.safeguards.lookback_seconds > 0);
    Ok(Start {
        stream,
        series: latest
            .filter(|it| it.window.is_some())
            .map_or_else(|| uuid::Uuid::new_v4().as_u64_pair().1, |checkpoint| checkpoint.series),
        window: packed.map(PackedWindow::unpack).transpose()?.map(Arc::new),
        is_from_target,
        is_at_the_last,
        is_a_jobs: spec.history.is_a_jobs,
        targets_time_ms: in_target.as_ref().map(|checkpoint| checkpoint.time_ms),
        last_time_ms: own.iter().chain(&in_target).map(|checkpoint| checkpoint.time_ms).max().unwrap_or_default(),
        first_start: None,
        watermark,
    })
}

/// Whether going on from the job's watermark would repeat rows, and no user has asked for that.
fn is_out_of_date(spec: &TransferSpec, in_target: &TableCheckpoint) -> bool {
    if !spec.history.is_a_jobs || !spec.sink.capabilities().duplicates_repeated_rows {
        return false;
    }
    let watermark = spec.source.watermark();
    if let Some(own) = &spec.history.last {
        let is_set_by_hand = !ends_at(own, watermark.as_deref());
        if is_set_by_hand || own.time_ms >= in_target.time_ms {
            return false;
        }
    }
    watermark.is_none_or(|own| in_target.watermark.as_ref().is_some_and(|targets| is_behind(&own, targets)))
}

/// The checkpoint of a run that commits nothing. It must not count as later than one that another run is committing.
pub(super) fn without_rows(start: &Start, window: Option<OpenWindow>) -> Result<Arc<TableCheckpoint>> {
    Ok(Arc::new(TableCheckpoint { window: pack(window)?, ..next_after(start) }))
}

/// The checkpoint of a run that has read up to `watermark`, and has delivered the rows with these keys.
pub(super) fn after_run(
    start: &Start,
    watermark: Option<String>,
    mut window: Option<OpenWindow>,
    delivered: Option<Keys>,
) -> Result<TableCheckpoint> {
    let now_ms = Stamp::now(None).epoch_ms;
    if let Some((OpenWindow { window, writers }, delivered)) = window.as_mut().zip(delivered) {
        window.add(delivered, now_ms, std::mem::take(writers), watermark.as_deref());
    }
    let next = next_after(start);
    Ok(TableCheckpoint {
        time_ms: next.time_ms.max(now_ms),
        watermark: watermark.or(next.watermark),
        window: pack(window)?,
        ..next
    })
}

fn pack(window: Option<OpenWindow>) -> Result<Option<PackedWindow>> {
    window.map(|open| PackedWindow::of(&open.window)).transpose()
}

fn next_after(start: &Start) -> TableCheckpoint {
    // It is later than the last, even if the machines' clocks differ.
    let bare = TableCheckpoint::bare(start.watermark.clone(), start.last_time_ms.saturating_add(1));
    TableCheckpoint { stream: start.stream, series: start.series, first_start: start.first_start, ..bare }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_dates_are_left_out_of_a_family() {
        for (path, wanted) in [
            ("/eu1/dt=2026-12-31/shard=2", "/eu1/dt=/shard=2"),
            ("/t/year=2026/month=12/day=1/hour=03", "/t/year="),
            ("/t/31.12.2026", "/t/"),
            ("/market/31Dec", "/market/"),
            ("d > '2026-12-31 02:00:00'", "d > ''"),
            ("/t_20261231_0230/v2", "/t_/v2"),
            ("/t/1798754049", "/t/"),
            ("hdfs://nn1:8020/copy2", "hdfs://nn1:8020/copy2"),
        ] {
            assert_eq!(DATE.as_ref().unwrap().replace_all(path, ""), wanted);
        }
    }
}
