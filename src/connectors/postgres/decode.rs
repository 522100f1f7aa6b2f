//! From a query's rows to columns. Nothing here knows how the bytes arrive.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::types::{
    Date32Type, Float32Type, Float64Type, Int16Type, Int32Type, Int64Type, Time64MicrosecondType,
    TimestampMicrosecondType,
};
use arrow_array::{ArrayRef, ArrowPrimitiveType};

use super::types::{EPOCH_DAYS, EPOCH_MICROS, TIMETZ};
use crate::data::error::Result;
use crate::data::losses::{Loss, Tally};
use crate::data::schema::{Column, ColumnType};
use crate::formats::values::calendar::{DAY, SECOND};
use crate::formats::values::cells::{Cells, Span};
use crate::formats::values::{CodecContext, Spelling, parse};

/// The server allocates 1 KiB for each value in binary, so these cost it less as text. COPY has no way to mix the two.
pub fn comes_as_text(kind: ColumnType) -> bool {
    use ColumnType::{BigDecimal, Decimal, Line, Other, Text};
    matches!(kind, Decimal { .. } | BigDecimal | Text | Other | Line)
}

/// Adds the spans of the row that fills `range`. `None` if it is no row of this width.
#[inline]
pub fn scan_row(buffer: &[u8], range: Range<usize>, width: usize, spans: &mut Vec<Span>) -> Option<()> {
    let buffer = buffer.get(..range.end)?;
    let mut at = range.start + 2;
    let count = buffer.get(range.start..)?.first_chunk::<2>()?;
    if usize::from(u16::from_be_bytes(*count)) != width {
        return None;
    }
    for _ in 0..width {
        let length = i32::from_be_bytes(*buffer.get(at..)?.first_chunk()?);
        spans.push(if length < 0 { Span::NULL } else { Span::new(at + 4, length as usize) });
        at += 4 + length.max(0) as usize;
    }
    if at == range.end { Some(()) } else { None }
}

pub fn decode(cells: Cells, column: &Column, type_id: u32, codec_context: &CodecContext) -> Result<ArrayRef> {
    let mut tally = codec_context.losses.tally(&column.name);
    let kind = column.kind;
    match kind {
        ColumnType::Boolean => cells.booleans(|_, bytes| Ok(bytes == [1])),
        ColumnType::Int16 => fixed::<Int16Type, 2>(cells, kind, &tally, |bytes| Some(i16::from_be_bytes(bytes))),
        ColumnType::Int32 => fixed::<Int32Type, 4>(cells, kind, &tally, |bytes| Some(i32::from_be_bytes(bytes))),
        ColumnType::Int64 => fixed::<Int64Type, 8>(cells, kind, &tally, |bytes| Some(i64::from_be_bytes(bytes))),
        ColumnType::Float32 => fixed::<Float32Type, 4>(cells, kind, &tally, |bytes| Some(f32::from_be_bytes(bytes))),
        ColumnType::Float64 => fixed::<Float64Type, 8>(cells, kind, &tally, |bytes| Some(f64::from_be_bytes(bytes))),
        ColumnType::Date => fixed::<Date32Type, 4>(cells, kind, &tally, |bytes| match i32::from_be_bytes(bytes) {
            days @ (i32::MIN | i32::MAX) => Some(days),
            days => days.checked_add(EPOCH_DAYS),
        }),
        ColumnType::Time if type_id == TIMETZ => zoned_times(cells, codec_context, &mut tally),
        ColumnType::Time => {
            fixed::<Time64MicrosecondType, 8>(cells, kind, &tally, |bytes| Some(i64::from_be_bytes(bytes)))
        }
        ColumnType::Timestamp | ColumnType::TimestampTz => {
            fixed::<TimestampMicrosecondType, 8>(cells, kind, &tally, |bytes| match i64::from_be_bytes(bytes) {
                micros @ (i64::MIN | i64::MAX) => Some(micros),
                micros => micros.checked_add(EPOCH_MICROS),
            })
        }
        ColumnType::Binary => Ok(Arc::new(cells.bytes())),
        _ => parse(cells, column, Spelling::Exact, codec_context),
    }
}

#[inline]
fn fixed<T: ArrowPrimitiveType, const BYTES: usize>(
    cells: Cells,
    kind: ColumnType,
    tally: &Tally,
    read: impl Fn([u8; BYTES]) -> Option<T::Native>,
) -> Result<ArrayRef> {
    cells.primitives::<T>(kind, |row, bytes| {
        let value = bytes.try_into().ok().and_then(&read);
        value
            .map(Some)
            .ok_or_else(|| tally.refuse(row, "the value is out of Ladle's range").hint("Cast it to text in a {query}"))
    })
}

/// `time with time zone` as the JDBC driver shows it: on the run's own clock.
fn zoned_times(cells: Cells, codec_context: &CodecContext, tally: &mut Tally) -> Result<ArrayRef> {
    cells.primitives::<Time64MicrosecondType>(ColumnType::Time, |row, bytes| {
        let is_a_time = |micros: &&[u8; 8]| (0..=DAY).contains(&i64::from_be_bytes(**micros));
        let parts = bytes.first_chunk().filter(is_a_time).zip(bytes.last_chunk());
        let (micros, west) = parts.ok_or_else(|| tally.refuse(row, "the value is no time"))?;
        let shown = i64::from_be_bytes(*micros);
        let local = codec_context.zone.wall_clock(shown + i64::from(i32::from_be_bytes(*west)) * SECOND);
        if local == shown {
            return Ok(Some(shown));
        }
        tally.note(row, Loss::DROPPED_OFFSET).map(|()| Some(local.rem_euclid(DAY)))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::losses::Losses;

    #[test]
    fn survives_fuzzing() {
        let codec_context = CodecContext::new("America/Denver", Losses::scanning()).unwrap();
        let decimal = ColumnType::Decimal { precision: 38, scale: 4 };
        for (kind, type_id, value) in [
            (decimal, 0, &b"-10002.0003"[..]),
            (ColumnType::Date, 0, &[1; 4]),
            (ColumnType::Timestamp, 0, &[1; 8]),
            (ColumnType::Time, TIMETZ, &[0; 12]),
            (ColumnType::Text, 0, "é".as_bytes()),
        ] {
            let row = [b"\0\x02\xff\xff\xff\xff", &(value.len() as u32).to_be_bytes()[..], value].concat();
            crate::fuzz::bytes(&[row], |row| {
                let mut spans = Vec::new();
                scan_row(row, 0..row.len(), 2, &mut spans).is_some()
                    && decode(Cells::column(row, &spans, 2, 1), &Column::new("c", kind), type_id, &codec_context)
                        .is_ok()
            });
        }
    }
}
