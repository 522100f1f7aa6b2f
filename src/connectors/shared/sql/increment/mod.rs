//! An incremental read: the rows whose watermark column lies between the checkpoint and a bound, which is the next
//! checkpoint, and the rows below the checkpoint that have come late.

mod column;
mod late_rows;
mod lead;
mod lookback;
mod scale;
mod tracking;
pub mod writers;

use std::time::Duration;

use jiff::Timestamp;
use tracing::info;

pub use self::column::TextOf;
use self::column::WatermarkColumn;
pub use self::late_rows::Rereader;
pub use self::lookback::Lookback;
pub use self::tracking::{Identity, LateRead, Tracking, with_watermark_column};
use super::Session;
use super::config::{Boundary, Increment};
use super::selection::{NO_ROWS, Selection};
use crate::connectors::{Environment, RowOrder, TableLoading, Wanted};
use crate::data::error::{Error, Result, on_one_line, quoted};
use crate::data::losses::{Loss, LossKind, Losses};
use crate::data::schema::{Column, ColumnType};
use crate::formats::values::calendar::{DAY, SECOND};
use crate::formats::values::times::{Fraction, parse_moment, push_timestamp};
use crate::job::IncrementMode;

const GONE_BACKWARDS: Loss = Loss::new(
    LossKind::UnreadRows,
    "the watermark has gone backwards, as after a reset of its sequence, so new rows up to the last value are not read. \
     Import everything again, or lower the last value to just below the first new row",
);

/// Where an incremental read starts and ends.
pub struct Bounds {
    increment: Increment,
    column: WatermarkColumn,
    /// The last value, less any overlap. `None` for the first load.
    lower: Option<String>,
    /// The checkpoint for the next run. `None` if no row is past the last value.
    pub upper: Option<String>,
    /// 0 where no window is kept.
    lookback_seconds: u32,
    /// Whether the target keeps one row for each key, so that a row may be delivered twice.
    may_repeat: bool,
    /// A merge may read a day twice, so it need not wait for the day to end.
    repeats_the_day: bool,
}

impl Bounds {
    /// `settled` is the bound that a resumed run or a coordinator has chosen already. A bound in time is after `since`.
    pub fn find(
        session: &mut dyn Session,
        increment: &Increment,
        (selection, columns): (&Selection, &[Column]),
        (settled, since): (Option<String>, Timestamp),
        wanted: &Wanted,
        environment: &Environment,
    ) -> Result<Self> {
        let Increment { column: name, after, mode, refuses_text } = increment;
        let column = WatermarkColumn::find(session, selection, columns, name)?;
        let mut lower = None;
        let mut new_rows = selection.clone();
        if let Some(after) = after {
            column.check(after)?;
            lower = Some(earlier(after, environment.options.safeguards.overlap_seconds)?);
        }
        let mut bounds = Self {
            increment: increment.clone(),
            repeats_the_day: wanted.order == RowOrder::NewestFirst && column.kind == ColumnType::Date,
            may_repeat: wanted.order != RowOrder::Any && wanted.table != Some(TableLoading::Calls),
            lookback_seconds: environment.options.safeguards.lookback_seconds,
            upper: None,
            column,
            lower,
        };
        if let Some(lower) = &bounds.lower {
            info!("Lower bound value: {}", on_one_line(&bounds.column.literal(session, lower)));
            new_rows.narrow(&bounds.is_past(session, lower));
        }
        let column = &bounds.column;
        let upper = match (settled, mode) {
            (Some(settled), _) => Some(settled),
            (None, IncrementMode::Append) => column.highest_value(session, &new_rows)?,
            (None, IncrementMode::LastModified) => column.present_time(session, after.as_deref(), since)?,
        };
        if let Some(upper) = &upper {
            let is_time = column.kind.is_temporal() || parse_moment(upper.as_bytes()).is_some();
            if *refuses_text && !column.is_numeric() && !is_time {
                let advice = "in whose order 10 comes before 9. Check a number or a time";
                return Err(Error::invalid(format!("the check column {} holds text, {advice}", quoted(name))));
            }
            info!("Upper bound value: {}", on_one_line(&column.literal(session, upper)));
        } else if let Some(after) = after
            && let Some(reached) = column.reached_below(session, selection.clone(), columns, after)?
        {
            let title = selection.title();
            let is_from_target = environment.options.start.as_ref().is_some_and(|start| start.is_from_target);
            let whose = if is_from_target { "the target's" } else { "the" };
            let finding = format!(
                "{title} has reached {reached} in {}, but {whose} last value is {}",
                quoted(name),
                on_one_line(after)
            );
            environment.codec_context.losses.note_table(finding, GONE_BACKWARDS)?;
        }
        bounds.upper = upper;
        Ok(bounds)
    }

    /// The condition that a row is new to a run which starts from `watermark`.
    fn is_past(&self, session: &dyn Session, watermark: &str) -> String {
        let operator = if self.increment.mode == IncrementMode::Append { ">" } else { ">=" };
        self.column.is(session, operator, watermark)
    }

    /// The condition that earlier runs have passed a row.
    fn is_passed(&self, session: &dyn Session) -> String {
        let operator = if self.increment.mode == IncrementMode::Append { "<=" } else { "<" };
        self.lower.as_ref().map_or_else(|| NO_ROWS.to_owned(), |lower| self.column.is(session, operator, lower))
    }

    /// The condition that a row is left to a later run. `None` if no row of the snapshot is.
    pub fn is_ahead(&self, session: &dyn Session) -> Option<String> {
        if self.increment.mode == IncrementMode::Append {
            return None;
        }
        match &self.upper {
            Some(upper) => Some(self.column.is(session, if self.repeats_the_day { ">" } else { ">=" }, upper)),
            None => self.lower.as_ref().map(|lower| self.is_past(session, lower)),
        }
    }

    /// Keeps `selection` to the rows between the bounds, and on request those with NULL.
    pub fn narrow(&self, session: &dyn Session, selection: &mut Selection, with_nulls: bool) {
        let mut condition = NO_ROWS.to_owned();
        if let Some(upper) = &self.upper {
            let is_included = self.increment.mode == IncrementMode::Append || self.repeats_the_day;
            condition = self.column.is(session, if is_included { "<=" } else { "<" }, upper);
            if let Some(lower) = &self.lower {
                condition = format!("{} AND {condition}", self.is_past(session, lower));
            }
        }
        if with_nulls {
            condition = format!("({condition}) OR {}", self.column.is_null());
        }
        selection.narrow(&condition);
    }

    /// Sqoop 2 binds the last value and the new one to the two `?` of a boundary query.
    pub fn bind(&mut self, session: &dyn Session, boundary: &mut Boundary, losses: &Losses) {
        // The rows that the user has chosen to leave out would all come back as late ones.
        if losses.accepts(LossKind::UnreadRows, None) {
            self.lookback_seconds = 0;
        }
        let Some(after) = &self.increment.after else { return };
        if let [start, middle, end] = boundary.query.split('?').collect::<Vec<_>>()[..] {
            let low = self.column.literal(session, after);
            let high = self.column.literal(session, self.upper.as_ref().unwrap_or(after));
            boundary.query = format!("{start}{low}{middle}{high}{end}");
        }
    }
}

fn earlier(time: &str, seconds: u32) -> Result<String> {
    if seconds == 0 {
        return Ok(time.to_owned());
    }
    let moment = parse_moment(time.as_bytes())
        .ok_or_else(|| Error::invalid(format!("the last value {} is no time", quoted(time))))?;
    let offset = moment.clock.offset.map(|offset| {
        format!(
            "{}{:02}:{:02}",
            if offset < 0 { '-' } else { '+' },
            offset.abs() / (3600 * SECOND),
            offset.abs() / (60 * SECOND) % 60
        )
    });
    let mut text = Vec::new();
    let micros = moment.days.saturating_mul(DAY).saturating_add(moment.clock.micros);
    push_timestamp(
        &mut text,
        micros.saturating_sub(i64::from(seconds) * SECOND),
        Fraction::AtLeast(0),
        offset.unwrap_or_default().as_bytes(),
    );
    Ok(text.escape_ascii().to_string())
}

/// A bound in whole seconds leaves out the second that is running, and with it the rows that were just written.
pub fn await_second_after(since: Timestamp) {
    let left = (since.as_second() + 1) * 1000 + 5 - Timestamp::now().as_millisecond();
    std::thread::sleep(Duration::from_millis(left.clamp(0, 1005).unsigned_abs()));
}
