//! Dates and times as Sqoop's binary formats hold them: Java's milliseconds since 1970, in the run's zone.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Int64Type};
use arrow_array::{ArrayRef, Int64Array};
use arrow_cast::cast;
use arrow_schema::DataType;

use super::CodecContext;
use super::calendar::{DAY, Day};
use crate::data::error::{Error, Result};
use crate::data::losses::{Loss, LossKind, Tally};
use crate::data::schema::{Column, ColumnType};

/// 15 October 1582, before which Java counts days by the Julian calendar.
pub const FIRST_GREGORIAN_DAY: i64 = -141_427;
/// The numbers by which PostgreSQL's JDBC driver stands in for infinity.
const INFINITY: i64 = 9_223_372_036_825_200_000;
const MINUS_INFINITY: i64 = -9_223_372_036_832_400_000;

const SKIPPED_DAY: Loss =
    Loss::new(LossKind::TimePrecision, "Java's calendar lacks 5 to 14 October 1582, so the day moves ten days on")
        .hint("Use {target.format=orc}");

#[cold]
fn too_far_off(row: usize, tally: &Tally) -> Error {
    tally.refuse(row, "the date is out of the range of Sqoop's types").hint("Use {target.format}")
}

/// What [`to_millis`] could lose of a column of this type.
pub fn losses_as_millis(kind: ColumnType) -> Vec<Loss> {
    match kind {
        ColumnType::Timestamp => vec![Loss::MICROSECONDS, Loss::SKIPPED_HOUR],
        ColumnType::TimestampTz | ColumnType::Time | ColumnType::Duration => vec![Loss::MICROSECONDS],
        _ => Vec::new(),
    }
}

/// From days counted by the Julian calendar. `None` for a leap day that only that calendar has.
pub fn from_julian(micros: i64) -> Option<i64> {
    recount(micros, day_from_julian)
}

pub fn day_from_julian(days: i64) -> Option<i64> {
    if days >= FIRST_GREGORIAN_DAY { Some(days) } else { Day::from_julian_days(days).to_days() }
}

/// To days counted by the Julian calendar, in which the ten days before the first Gregorian one do not exist.
pub fn to_julian(micros: i64, row: usize, tally: &mut Tally) -> Result<i64> {
    if (FIRST_GREGORIAN_DAY - 10..FIRST_GREGORIAN_DAY).contains(&micros.div_euclid(DAY)) {
        tally.note(row, SKIPPED_DAY)?;
    }
    recount(micros, |days| Day::from_days(days).to_julian_days()).ok_or_else(|| too_far_off(row, tally))
}

fn recount(micros: i64, days: impl Fn(i64) -> Option<i64>) -> Option<i64> {
    let day = micros.div_euclid(DAY);
    if day >= FIRST_GREGORIAN_DAY {
        Some(micros)
    } else {
        days(day)?.checked_mul(DAY)?.checked_add(micros.rem_euclid(DAY))
    }
}

fn map(array: &Int64Array, mut convert: impl FnMut(usize, i64) -> Result<i64>) -> Result<Int64Array> {
    array.iter().enumerate().map(|(row, value)| value.map(|value| convert(row, value)).transpose()).collect()
}

pub fn to_millis(array: &ArrayRef, column: &Column, codec_context: &CodecContext) -> Result<ArrayRef> {
    let micros = match array.as_primitive_opt::<Date32Type>() {
        Some(dates) => dates.unary(|days| match days {
            i32::MAX => i64::MAX,
            i32::MIN => i64::MIN,
            // Dates past the year 294,000 stop short of infinity, and are refused below.
            days => i64::from(days).saturating_mul(DAY).clamp(i64::MIN + 1, i64::MAX - 1),
        }),
        None => cast(array, &DataType::Int64).map_err(Error::internal)?.as_primitive::<Int64Type>().clone(),
    };
    let mut tally = codec_context.losses.tally(&column.name);
    let millis = map(&micros, |row, micros| {
        match micros {
            i64::MAX => return Ok(INFINITY),
            i64::MIN => return Ok(MINUS_INFINITY),
            _ if micros == i64::MAX - 1 || micros == i64::MIN + 1 => return Err(too_far_off(row, &tally)),
            _ => {}
        }
        let counted = to_julian(micros, row, &mut tally)?;
        let (instant, loss) = match column.kind {
            ColumnType::TimestampTz => (counted, None),
            _ => codec_context.zone.old_instant(counted),
        };
        if loss == Some(Loss::SKIPPED_HOUR) && column.kind != ColumnType::Date {
            tally.note(row, Loss::SKIPPED_HOUR)?;
        }
        if micros % 1000 != 0 {
            tally.note(row, Loss::MICROSECONDS)?;
        }
        Ok(instant.div_euclid(1000))
    });
    Ok(Arc::new(millis?))
}

/// Reads 64-bit integers as the dates or times of `column`.
pub fn from_millis(array: &ArrayRef, column: &Column, codec_context: &CodecContext) -> Result<ArrayRef> {
    let tally = codec_context.losses.tally(&column.name);
    let micros = map(array.as_primitive::<Int64Type>(), |row, millis| {
        let instant = match millis {
            INFINITY => return Ok(i64::MAX),
            MINUS_INFINITY => return Ok(i64::MIN),
            _ => millis.checked_mul(1000),
        };
        let is_time = column.kind == ColumnType::Time;
        let shown = instant.and_then(|instant| match column.kind {
            ColumnType::TimestampTz => from_julian(instant),
            _ => from_julian(codec_context.zone.old_wall_clock(instant)),
        });
        shown.filter(|shown| !is_time || (0..=DAY).contains(shown)).ok_or_else(|| {
            tally
                .refuse(row, format_args!("{millis} milliseconds is not a valid {}", column.kind))
                .hint("Set {time_zone} as it was for the import")
        })
    })?;
    if column.kind != ColumnType::Date {
        return cast(&micros, &column.kind.arrow()).map_err(Error::internal);
    }
    let mut tally = tally;
    for (row, micros) in micros.iter().enumerate() {
        // Midnight itself may have been skipped, and a file from another zone may be a day off.
        let is_midnight = |micros: i64| {
            micros % DAY == 0
                || codec_context.zone.instant(micros - micros.rem_euclid(DAY)).1 == Some(Loss::SKIPPED_HOUR)
        };
        if micros.is_some_and(|micros| micros != i64::MAX && micros != i64::MIN && !is_midnight(micros)) {
            tally.note(row, Loss::TIME_OF_DAY)?;
        }
    }
    Ok(Arc::new(micros.unary::<_, Date32Type>(|micros| match micros {
        i64::MAX => i32::MAX,
        i64::MIN => i32::MIN,
        micros => micros.div_euclid(DAY) as i32,
    })))
}
