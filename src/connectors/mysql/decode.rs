//! From the rows of MySQL's binary protocol to columns.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::types::{
    Date32Type, DurationMicrosecondType, Float32Type, Float64Type, Int16Type, Int32Type, Int64Type,
    TimestampMicrosecondType, UInt64Type,
};
use arrow_array::{ArrayRef, ArrowPrimitiveType};

use super::login::ZeroDates;
use super::packets::length_encoded;
use super::types::Layout;
use crate::data::error::Result;
use crate::data::losses::{CountedLoss, Loss, LossKind, Subject, Tally};
use crate::data::schema::{Column, ColumnType};
use crate::formats::values::calendar::{DAY, Day, SECOND};
use crate::formats::values::cells::{Cells, Span};
use crate::formats::values::{CodecContext, Spelling, parse, push_float};

/// The first bits of a row's map of NULLs are unused.
const UNUSED_BITS: usize = 2;
const DUMPED_FLOAT: Loss = Loss::new(LossKind::Rounding, "a float is cut to six digits, as by mysqldump")
    .hint("Leave out {target.format=mysql_text}");
const ROUNDED_ZERO_DATE: Loss = Loss::new(LossKind::ZeroDate, "a zero date becomes 0001-01-01, as the URL asks")
    .hint("To keep it, cast it to CHAR in a {query}");

/// The width of a value, or zero for one that has its length in front.
pub fn width(layout: Layout) -> u8 {
    match layout {
        Layout::Signed(bytes) | Layout::Unsigned(bytes) | Layout::Float(bytes) => bytes,
        Layout::Bits | Layout::Counted => 0,
    }
}

/// Adds the spans of the row that fills `range`. `None` if it is no row of these widths.
#[inline]
pub fn scan_row(buffer: &[u8], range: Range<usize>, widths: &[u8], spans: &mut Vec<Span>) -> Option<()> {
    let buffer = buffer.get(..range.end)?;
    let mut at = range.start + 1 + (widths.len() + UNUSED_BITS).div_ceil(8);
    let nulls = buffer.get(range.start + 1..at)?;
    for (bit, width) in (UNUSED_BITS..).zip(widths) {
        if nulls[bit / 8] >> (bit % 8) & 1 == 1 {
            spans.push(Span::NULL);
            continue;
        }
        let (length, skip) = if *width == 0 { length_encoded(buffer.get(at..)?)? } else { (usize::from(*width), 0) };
        spans.push(Span::new(at + skip, length));
        at = (at + skip).checked_add(length)?;
    }
    if at == range.end { Some(()) } else { None }
}

pub struct Decoder<'a> {
    pub zero_dates: ZeroDates,
    pub codec_context: &'a CodecContext,
}

impl Decoder<'_> {
    pub fn decode(&self, cells: Cells, column: &Column, layout: Layout) -> Result<ArrayRef> {
        let kind = column.kind;
        let tally = &mut self.codec_context.losses.tally(&column.name);
        match kind {
            ColumnType::Boolean => cells.booleans(|row, bytes| match bytes {
                [0] => Ok(false),
                [1] => Ok(true),
                _ => tally.note(row, Loss::NUMBER_AS_BOOLEAN).map(|()| true),
            }),
            ColumnType::Int16 => integers::<Int16Type>(cells, kind, layout, |number| number as i16),
            ColumnType::Int32 => integers::<Int32Type>(cells, kind, layout, |number| number as i32),
            ColumnType::Int64 => integers::<Int64Type>(cells, kind, layout, |number| number),
            ColumnType::UInt64 => integers::<UInt64Type>(cells, kind, layout, i64::cast_unsigned),
            ColumnType::Float32 => {
                cells.primitives::<Float32Type>(kind, |_, bytes| Ok(Some(f32::from_le_bytes(padded(bytes)))))
            }
            ColumnType::Float64 => {
                cells.primitives::<Float64Type>(kind, |_, bytes| Ok(Some(f64::from_le_bytes(padded(bytes)))))
            }
            ColumnType::Date => cells.primitives::<Date32Type>(kind, |row, bytes| {
                Ok(self.days(row, bytes, column, tally)?.map(|days| days as i32))
            }),
            ColumnType::Timestamp => cells.primitives::<TimestampMicrosecondType>(kind, |row, bytes| {
                Ok(self
                    .days(row, bytes, column, tally)?
                    .map(|days| days * DAY + clock(bytes.get(4..).unwrap_or_default())))
            }),
            // The source selects an instant as microseconds.
            ColumnType::TimestampTz => cells.primitives::<TimestampMicrosecondType>(kind, |row, bytes| {
                match i64::from_le_bytes(padded(bytes)) {
                    0 => Ok(self.days(row, b"", column, tally)?.map(|days| days * DAY)),
                    micros => Ok(Some(micros)),
                }
            }),
            ColumnType::Duration => cells.primitives::<DurationMicrosecondType>(kind, |_, bytes| {
                let [is_negative, days @ ..] = padded::<5>(bytes);
                let size = i64::from(u32::from_le_bytes(days))
                    .saturating_mul(DAY)
                    .saturating_add(clock(bytes.get(5..).unwrap_or_default()));
                Ok(Some(if is_negative == 1 { -size } else { size }))
            }),
            ColumnType::Binary => Ok(Arc::new(cells.bytes())),
            ColumnType::BigDecimal => {
                let numbers = cells.rewritten(|row, text, out| self.push_number(row, text, column, tally, out))?;
                Cells::of_array(&numbers, |cells| parse(cells, column, Spelling::Exact, self.codec_context))
            }
            _ => parse(cells, column, Spelling::Exact, self.codec_context),
        }
    }

    /// A dumped float comes as the dump prints it, and after a space in full. The first will do if it is the same float.
    fn push_number(
        &self,
        row: usize,
        text: &[u8],
        column: &Column,
        tally: &mut Tally,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let Some(space) = memchr::memchr(b' ', text) else {
            out.extend_from_slice(text);
            return Ok(());
        };
        let float = |text| str::from_utf8(text).ok().and_then(|text| text.parse::<f32>().ok());
        let dumped = &text[..space];
        let losses = &self.codec_context.losses;
        match float(&text[space + 1..]) {
            Some(whole) if float(dumped) != Some(whole) => {
                if losses.is_scan() || !losses.accepts(LossKind::Rounding, Some(&column.name)) {
                    push_float(out, whole, false);
                    return Ok(());
                }
                tally.note(row, DUMPED_FLOAT)?;
            }
            _ => {}
        }
        out.extend_from_slice(dumped);
        Ok(())
    }

    #[inline]
    fn days(&self, row: usize, bytes: &[u8], column: &Column, tally: &mut Tally) -> Result<Option<i64>> {
        let [low, high, month, day] = padded(bytes);
        let date = Day { year: u16::from_le_bytes([low, high]).into(), month: month.into(), day: day.into() };
        match date.to_days() {
            Some(days) => Ok(Some(days)),
            None => self.no_such_day(row, date, column, tally),
        }
    }

    #[cold]
    fn no_such_day(
        &self,
        row: usize,
        Day { year, month, day }: Day,
        column: &Column,
        tally: &mut Tally,
    ) -> Result<Option<i64>> {
        match self.zero_dates {
            ZeroDates::NullIfAccepted => tally.note(row, Loss::ZERO_DATE).map(|()| None),
            ZeroDates::Null => {
                self.count_as_named(column, Loss::ZERO_DATE);
                Ok(None)
            }
            ZeroDates::Round if (year, month, day) == (0, 0, 0) => {
                self.count_as_named(column, ROUNDED_ZERO_DATE);
                Ok(Day { year: 1, month: 1, day: 1 }.to_days())
            }
            _ => Err(tally.refuse(
                row,
                format_args!("{year:04}-{month:02}-{day:02} is no day of the calendar. Set zeroDateTimeBehavior=convertToNull in the URL"),
            )),
        }
    }

    /// The URL's `zeroDateTimeBehavior` names this loss, so no run stops at it and no scan asks to accept it.
    fn count_as_named(&self, column: &Column, loss: Loss) {
        let losses = &self.codec_context.losses;
        if !losses.is_scan() {
            let subject = Subject::Column(column.name.clone());
            losses.add([CountedLoss::new(subject, loss, 1)]);
        }
    }
}

/// The first bytes of a value. The server leaves off those that are zero.
#[inline]
fn padded<const N: usize>(bytes: &[u8]) -> [u8; N] {
    bytes.first_chunk().copied().unwrap_or_else(|| std::array::from_fn(|index| bytes.get(index).copied().unwrap_or(0)))
}

fn clock(bytes: &[u8]) -> i64 {
    let [hours, minutes, seconds, micros @ ..] = padded::<7>(bytes);
    ((i64::from(hours) * 60 + i64::from(minutes)) * 60 + i64::from(seconds)) * SECOND
        + i64::from(u32::from_le_bytes(micros))
}

fn integers<T: ArrowPrimitiveType>(
    cells: Cells,
    kind: ColumnType,
    layout: Layout,
    narrow: impl Fn(i64) -> T::Native,
) -> Result<ArrayRef> {
    macro_rules! read {
        ($wire:ty) => {
            cells.primitives::<T>(kind, |_, bytes| Ok(Some(narrow(<$wire>::from_le_bytes(padded(bytes)).into()))))
        };
    }
    match layout {
        Layout::Signed(1) => read!(i8),
        Layout::Unsigned(1) => read!(u8),
        Layout::Signed(2) => read!(i16),
        Layout::Unsigned(2) => read!(u16),
        Layout::Signed(4) => read!(i32),
        Layout::Unsigned(4) => read!(u32),
        Layout::Bits => cells.primitives::<T>(kind, |_, bytes| {
            Ok(Some(narrow(bytes.iter().fold(0, |number, byte| number << 8 | i64::from(*byte)))))
        }),
        _ => read!(i64),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::losses::Losses;

    #[test]
    fn survives_fuzzing() {
        let decoder = Decoder {
            zero_dates: ZeroDates::Null,
            codec_context: &CodecContext::new("UTC", Losses::scanning()).unwrap(),
        };
        for (kind, layout, value) in [
            (ColumnType::Int64, Layout::Signed(4), &[1; 4][..]),
            (ColumnType::UInt64, Layout::Bits, &[2, 1, 1]),
            (ColumnType::Date, Layout::Counted, &[4, 200, 7, 2, 28]),
            (ColumnType::TimestampTz, Layout::Counted, &[11, 200, 7, 2, 28, 23, 59, 59, 1, 1, 1, 0]),
            (ColumnType::Duration, Layout::Counted, &[12, 1, 3, 0, 0, 0, 23, 59, 59, 1, 1, 1, 0]),
            (ColumnType::Text, Layout::Counted, b"\xfc\x02\0ab"),
        ] {
            crate::fuzz::bytes(&[[&[0, 0], value].concat()], |row| {
                let mut spans = Vec::new();
                scan_row(row, 0..row.len(), &[width(layout)], &mut spans).is_some()
                    && decoder.decode(Cells::column(row, &spans, 1, 0), &Column::new("c", kind), layout).is_ok()
            });
        }
    }
}
