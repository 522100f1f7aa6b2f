//! Columns from and to the forms of [`Wire`].
//!
//! A number is 8 bytes. Java sends a time as 8 bytes of seconds and 4 of nanoseconds, and gets one as microseconds.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Date32Type, Float32Type, Float64Type, Int16Type, Int32Type, Int64Type, Time64MicrosecondType,
    TimestampMicrosecondType,
};
use arrow_array::{ArrayRef, ArrowPrimitiveType, BinaryArray};
use arrow_cast::cast;
use arrow_schema::DataType;

use super::literals;
use super::types::Wire;
use crate::bridge::fixed_width;
use crate::data::error::{Error, Result};
use crate::data::losses::{Loss, Tally};
use crate::data::schema::{Column, ColumnType};
use crate::formats::values::calendar::{DAY, SECOND};
use crate::formats::values::cells::Cells;
use crate::formats::values::{CodecContext, Spelling, Zone, parse, render};

const DAY_SECONDS: i64 = DAY / SECOND;
/// A driver gives an infinity as Java's first or last year, which lie past this.
const ENDLESS_SECONDS: u64 = 999_999_000 * 365 * DAY_SECONDS as u64;
/// In place of the nanoseconds, this value stands for MySQL's `0000-00-00`.
const ZERO_DATE: u32 = u32::MAX;

pub fn is_zero_date(cell: &[u8], wire: Wire) -> bool {
    wire.is_dated() && nanos(cell) == ZERO_DATE
}

#[inline]
pub fn number(cell: &[u8]) -> i64 {
    cell.first_chunk().map_or(0, |bytes| i64::from_le_bytes(*bytes))
}

#[inline]
fn nanos(cell: &[u8]) -> u32 {
    cell.last_chunk().map_or(0, |bytes| u32::from_le_bytes(*bytes))
}

fn float(cell: &[u8]) -> f64 {
    f64::from_bits(number(cell).cast_unsigned())
}

fn too_large(tally: &Tally, row: usize, kind: ColumnType) -> Error {
    tally.refuse(row, format_args!("the value is too large for its type, {kind}")).hint("CAST it in a {query}")
}

fn integers<T: ArrowPrimitiveType<Native: TryFrom<i64>>>(
    cells: Cells,
    kind: ColumnType,
    tally: &Tally,
) -> Result<ArrayRef> {
    cells.primitives::<T>(kind, |row, cell| number(cell).try_into().map(Some).map_err(|_| too_large(tally, row, kind)))
}

fn times<T: ArrowPrimitiveType<Native = i64>>(cells: Cells, kind: ColumnType, tally: &mut Tally) -> Result<ArrayRef> {
    cells.primitives::<T>(kind, |row, cell| {
        let seconds = number(cell);
        let nanos = nanos(cell);
        if nanos == ZERO_DATE {
            return tally.note(row, Loss::ZERO_DATE).map(|()| None);
        } else if seconds.unsigned_abs() > ENDLESS_SECONDS {
            return Ok(Some(seconds.saturating_mul(SECOND)));
        } else if !nanos.is_multiple_of(1000) {
            tally.note(row, Loss::NANOSECONDS)?;
        }
        let micros = seconds.checked_mul(SECOND).and_then(|micros| micros.checked_add((nanos / 1000).into()));
        micros.map(Some).ok_or_else(|| too_large(tally, row, kind))
    })
}

pub fn decode(cells: Cells, column: &Column, wire: Wire, codec_context: &CodecContext) -> Result<ArrayRef> {
    let kind = column.kind;
    let tally = &mut codec_context.losses.tally(&column.name);
    match (wire, kind) {
        (Wire::Boolean | Wire::Long, ColumnType::Boolean) => cells.booleans(|row, cell| match number(cell) {
            flag @ (0 | 1) => Ok(flag == 1),
            _ => tally.note(row, Loss::NUMBER_AS_BOOLEAN).map(|()| true),
        }),
        (Wire::Long, ColumnType::Int16) => integers::<Int16Type>(cells, kind, tally),
        (Wire::Long, ColumnType::Int32) => integers::<Int32Type>(cells, kind, tally),
        (Wire::Long, _) => integers::<Int64Type>(cells, kind, tally),
        (Wire::Float, _) => cells.primitives::<Float32Type>(kind, |_, cell| Ok(Some(float(cell) as f32))),
        (Wire::Double, _) => cells.primitives::<Float64Type>(kind, |_, cell| Ok(Some(float(cell)))),
        (Wire::Bytes, _) => Ok(Arc::new(cells.bytes())),
        (Wire::Date, _) => cells.primitives::<Date32Type>(kind, |row, cell| match number(cell) {
            _ if is_zero_date(cell, wire) => tally.note(row, Loss::ZERO_DATE).map(|()| None),
            seconds if seconds.unsigned_abs() > ENDLESS_SECONDS => {
                Ok(Some(if seconds < 0 { i32::MIN } else { i32::MAX }))
            }
            seconds => seconds.div_euclid(DAY_SECONDS).try_into().map(Some).map_err(|_| too_large(tally, row, kind)),
        }),
        (Wire::Time, _) => times::<Time64MicrosecondType>(cells, kind, tally),
        (Wire::Timestamp | Wire::Instant, _) => times::<TimestampMicrosecondType>(cells, kind, tally),
        _ => parse(cells, column, Spelling::Exact, codec_context),
    }
}

/// A value of a small result. A time keeps every digit, since it may become the next run's last value.
pub fn text(cell: &[u8], wire: Wire, zone: &Zone) -> String {
    let micros = || number(cell).saturating_mul(SECOND).saturating_add((nanos(cell) / 1000).into());
    let finer = || format!("{:03}", nanos(cell) % 1000);
    match wire {
        _ if wire.is_dated() && number(cell).unsigned_abs() > ENDLESS_SECONDS => {
            format!("{}infinity", if number(cell) < 0 { "-" } else { "" })
        }
        Wire::Date => literals::date(number(cell).div_euclid(DAY_SECONDS)),
        Wire::Timestamp => literals::wall_clock(micros(), &finer()),
        Wire::Instant => {
            // An offset is written in whole minutes.
            let east = zone.wall_clock(micros()).saturating_sub(micros()) / (60 * SECOND) * (60 * SECOND);
            literals::wall_clock(micros().saturating_add(east), &finer()) + &literals::offset(east)
        }
        _ => String::from_utf8_lossy(cell).into_owned(),
    }
}

pub fn encode(array: &ArrayRef, column: &Column, wire: Wire, codec_context: &CodecContext) -> Result<BinaryArray> {
    let cast = |to| cast(array, &to).map_err(Error::internal);
    let numbers = || cast(DataType::Int64).map(|array| array.as_primitive::<Int64Type>().clone());
    Ok(match wire {
        Wire::Boolean | Wire::Long => fixed_width(numbers()?),
        Wire::Float | Wire::Double => fixed_width(
            cast(DataType::Float64)?.as_primitive::<Float64Type>().unary(|float| float.to_bits().cast_signed()),
        ),
        Wire::Bytes => array.as_binary().clone(),
        Wire::Date | Wire::Time | Wire::Timestamp | Wire::Instant => {
            let unit = if wire == Wire::Date { DAY } else { 1 };
            let micros = numbers()?.unary::<_, Int64Type>(|count| count.saturating_mul(unit));
            if let Some(row) = micros.iter().position(|micros| matches!(micros, Some(i64::MIN | i64::MAX))) {
                return Err(Error::in_value(row, &column.name, "this database has no infinite time. Replace it"));
            }
            fixed_width(micros)
        }
        _ => render(array, column, Spelling::Exact, codec_context)?,
    })
}
