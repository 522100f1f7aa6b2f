//! SQL Server's dates and times as the text of ISO 8601, which it reads as the column's own type in any language.
//!
//! The setters of its drivers choose a type themselves. They round a `time` as a `datetime`, send the key of a
//! `datetime` as a `datetime2` that does not equal it, and lack ten days of 1582.

use arrow_array::BinaryArray;

use super::{literals, values};
use crate::data::error::{Result, quoted};
use crate::data::losses::{Loss, LossKind, Tally};
use crate::formats::values::Zone;
use crate::formats::values::calendar::{DAY, SECOND};
use crate::formats::values::cells::Cells;
use crate::formats::values::times::{Fraction, parse_moment, push_date, push_time};

const MILLISECOND: i64 = SECOND / 1000;
const MINUTE: i64 = 60 * SECOND;
const MOST_FRACTION_DIGITS: usize = 7;

const ROUNDED_TO_TICKS: Loss = Loss::new(
    LossKind::TimePrecision,
    "a datetime rounds to milliseconds that end in 0, 3 or 7. Use a datetime2 column",
);
const ROUNDED_TO_MINUTES: Loss =
    Loss::new(LossKind::TimePrecision, "a smalldatetime rounds to the minute. Use a datetime2 column");

#[derive(Clone, Copy)]
pub enum TimeType {
    Date,
    Time,
    DateTime2,
    DateTime,
    SmallDateTime,
    /// With the digits of a second that the column keeps.
    DateTimeOffset(usize),
}

impl TimeType {
    pub fn named(type_name: &str, scale: i64) -> Option<Self> {
        Some(match type_name {
            "date" => Self::Date,
            "time" => Self::Time,
            "datetime2" => Self::DateTime2,
            "datetime" => Self::DateTime,
            "smalldatetime" => Self::SmallDateTime,
            "datetimeoffset" => Self::DateTimeOffset(scale.try_into().unwrap_or(MOST_FRACTION_DIGITS)),
            _ => return None,
        })
    }

    /// `times` are microseconds. Those of a `datetimeoffset` are text, which alone has an offset and a seventh digit.
    pub fn spell(self, times: &BinaryArray, zone: &Zone, tally: &mut Tally) -> Result<BinaryArray> {
        Cells::of_array(times, |cells| {
            cells.rewritten(|row, cell, out| {
                let micros = values::number(cell);
                if let Some(loss) = self.rounding_of(micros) {
                    tally.note(row, loss)?;
                }
                match self {
                    Self::Date => push_day(out, micros),
                    Self::Time => push_time(out, micros, Fraction::AtLeast(0)),
                    Self::DateTime2 => push_moment(out, micros, Fraction::AtLeast(0)),
                    // The server refuses text with a fourth digit for these.
                    Self::DateTime | Self::SmallDateTime => {
                        push_moment(out, micros.saturating_add(MILLISECOND / 2), Fraction::Milliseconds);
                    }
                    Self::DateTimeOffset(digits) => push_with_offset(out, (row, cell), digits, zone, tally)?,
                }
                Ok(())
            })
        })
    }

    /// A value with more digits than the column declares has been counted as a loss already.
    fn rounding_of(self, micros: i64) -> Option<Loss> {
        let last_digit = (micros / MILLISECOND).rem_euclid(10);
        match self {
            Self::DateTime if micros % MILLISECOND == 0 && ![0, 3, 7].contains(&last_digit) => Some(ROUNDED_TO_TICKS),
            Self::SmallDateTime if micros % SECOND == 0 && micros % MINUTE != 0 => Some(ROUNDED_TO_MINUTES),
            _ => None,
        }
    }
}

fn push_day(out: &mut Vec<u8>, micros: i64) {
    let era = push_date(out, micros.div_euclid(DAY));
    out.extend(era);
}

fn push_moment(out: &mut Vec<u8>, micros: i64, fraction: Fraction) {
    push_day(out, micros);
    out.push(b'T');
    push_time(out, micros.rem_euclid(DAY), fraction);
}

/// A time without an offset lies in `zone`. The server would take it for UTC.
fn push_with_offset(
    out: &mut Vec<u8>,
    (row, text): (usize, &[u8]),
    digits: usize,
    zone: &Zone,
    tally: &mut Tally,
) -> Result<()> {
    let Some(moment) = parse_moment(text.trim_ascii()).filter(|moment| moment.days.abs() < i64::MAX / DAY / 2) else {
        let reason = format!("{} is not a valid time. Write it as 2020-12-31 23:59:59 +01:00", quoted(text));
        return Err(tally.refuse(row, reason));
    };
    let after_point = text.iter().skip_while(|byte| **byte != b'.').skip(1);
    let fraction: Vec<u8> = after_point.take_while(|byte| byte.is_ascii_digit()).copied().collect();
    if fraction.iter().skip(digits).any(|digit| *digit != b'0') {
        tally.note(row, Loss::TARGET_FRACTION)?;
    }
    let wall_clock = moment.days * DAY + moment.clock.micros;
    let (instant, loss) = match moment.clock.offset {
        Some(east) => (wall_clock - east, None),
        None => zone.instant(wall_clock),
    };
    if let Some(loss) = loss {
        tally.note(row, loss)?;
    }
    // The column has offsets of whole minutes, and the zones of past centuries have not.
    let east = (wall_clock - instant) / MINUTE * MINUTE;
    push_moment(out, instant + east, Fraction::None);
    if !fraction.is_empty() {
        out.push(b'.');
        out.extend(fraction.iter().take(MOST_FRACTION_DIGITS));
    }
    out.extend(literals::offset(east).bytes());
    Ok(())
}
