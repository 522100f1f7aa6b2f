//! A column as text, before any quoting.

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Date32Type, Decimal128Type, DurationMicrosecondType, Float32Type, Float64Type, Int16Type, Int32Type, Int64Type,
    Time64MicrosecondType, TimestampMicrosecondType, UInt64Type,
};
use arrow_array::{ArrayRef, ArrowPrimitiveType, BinaryArray};

use super::calendar::SECOND;
use super::cells::Cells;
use super::fields::encode_each;
use super::numbers::{push_as_big_decimal, push_decimal, push_float, push_integer};
use super::times::{Fraction, push_date, push_time, push_timestamp};
use super::{CodecContext, Spelling};
use crate::data::error::Result;
use crate::data::java::JavaType;
use crate::data::losses::{Loss, Tally};
use crate::data::schema::{Column, ColumnType, DECIMAL_NAN};
use crate::formats::lobs::Reference;

/// NULLs stay NULL.
pub fn render(
    array: &ArrayRef,
    column: &Column,
    spelling: Spelling,
    codec_context: &CodecContext,
) -> Result<BinaryArray> {
    let tally = &mut codec_context.losses.tally(&column.name);
    let as_java = spelling != Spelling::Exact;
    match column.kind {
        ColumnType::Boolean => {
            Ok(array.as_boolean().iter().map(|value| value.map(|value| if value { "true" } else { "false" })).collect())
        }
        ColumnType::Int16 => each::<Int16Type>(array, |out, number| push_integer(out, number.into())),
        ColumnType::Int32 => each::<Int32Type>(array, |out, number| push_integer(out, number.into())),
        ColumnType::Int64 => each::<Int64Type>(array, push_integer),
        ColumnType::UInt64 => each::<UInt64Type>(array, |out, number| push_decimal(out, number.into(), 0)),
        ColumnType::Float32 => each::<Float32Type>(array, |out, number| push_float(out, number, as_java)),
        ColumnType::Float64 => each::<Float64Type>(array, |out, number| push_float(out, number, as_java)),
        ColumnType::Decimal { scale: 7.., .. } | ColumnType::BigDecimal if spelling == Spelling::Sqoop2 => {
            Cells::of_array(&render(array, column, Spelling::Sqoop, codec_context)?, |cells| {
                cells.rewritten(|_, plain, out| {
                    push_as_big_decimal(out, plain);
                    Ok(())
                })
            })
        }
        ColumnType::Decimal { scale, .. } => each::<Decimal128Type>(array, |out, number| match number {
            DECIMAL_NAN => out.extend(b"NaN"),
            number => push_decimal(out, number, scale),
        }),
        ColumnType::BigDecimal | ColumnType::Text | ColumnType::Other | ColumnType::Line => {
            Ok(array.as_string::<i32>().clone().into())
        }
        ColumnType::Binary => Cells::of_array(array.as_binary(), |cells| {
            let may_refer = spelling == Spelling::Sqoop && column.jdbc().class == JavaType::Blob;
            cells.rewritten(|_, bytes, out| {
                if may_refer && Reference::parse(bytes).is_some() {
                    out.extend_from_slice(bytes)
                } else {
                    push_bytes(out, bytes, spelling)
                }
                Ok(())
            })
        }),
        ColumnType::Date => each::<Date32Type>(array, |out, days| match days {
            i32::MAX => out.extend(b"infinity"),
            i32::MIN => out.extend(b"-infinity"),
            days => {
                let era = push_date(out, days.into());
                out.extend(era);
            }
        }),
        ColumnType::Time => times::<Time64MicrosecondType>(array, spelling, tally),
        ColumnType::Duration => times::<DurationMicrosecondType>(array, spelling, tally),
        ColumnType::Timestamp | ColumnType::TimestampTz => timestamps(array, column, spelling, codec_context, tally),
    }
}

#[inline]
fn each<T: ArrowPrimitiveType>(array: &ArrayRef, push: impl Fn(&mut Vec<u8>, T::Native)) -> Result<BinaryArray> {
    encode_each(array.as_primitive::<T>(), b"", |_, value, out| {
        push(out, value);
        Ok(())
    })
}

fn push_bytes(out: &mut Vec<u8>, bytes: &[u8], spelling: Spelling) {
    let hex = |byte: &u8| [byte >> 4, byte & 15].map(|half| b"0123456789abcdef"[usize::from(half)]);
    match spelling {
        Spelling::Sqoop => out.extend(bytes.iter().map(hex).flat_map(|[high, low]| [b' ', high, low]).skip(1)),
        Spelling::Sqoop2 => out.extend_from_slice(encoding_rs::mem::decode_latin1(bytes).as_bytes()),
        Spelling::Exact => out.extend(b"\\x".iter().copied().chain(bytes.iter().flat_map(hex))),
    }
}

fn times<T: ArrowPrimitiveType<Native = i64>>(
    array: &ArrayRef,
    spelling: Spelling,
    tally: &mut Tally,
) -> Result<BinaryArray> {
    let (fraction, unit, loss) = match spelling {
        Spelling::Sqoop => (Fraction::None, SECOND, Loss::TIME_FRACTION),
        Spelling::Sqoop2 => (Fraction::Milliseconds, 1000, Loss::MICROSECONDS),
        Spelling::Exact => (Fraction::AtLeast(0), 1, Loss::MICROSECONDS),
    };
    encode_each(array.as_primitive::<T>(), b"", |row, micros, out| {
        push_time(out, micros, fraction);
        if micros % unit == 0 { Ok(()) } else { tally.note(row, loss) }
    })
}

fn timestamps(
    array: &ArrayRef,
    column: &Column,
    spelling: Spelling,
    codec_context: &CodecContext,
    tally: &mut Tally,
) -> Result<BinaryArray> {
    let fraction = match spelling {
        Spelling::Sqoop => Fraction::AtLeast(1),
        Spelling::Sqoop2 => Fraction::Milliseconds,
        Spelling::Exact => Fraction::AtLeast(0),
    };
    let (zone, offset): (_, &[u8]) = match (column.kind, spelling) {
        (ColumnType::TimestampTz, Spelling::Exact) => (None, b"+00:00"),
        (ColumnType::TimestampTz, _) => (Some(&codec_context.zone), b""),
        _ => (None, b""),
    };
    encode_each(array.as_primitive::<TimestampMicrosecondType>(), b"", |row, micros, out| {
        match micros {
            i64::MAX => out.extend(b"infinity"),
            i64::MIN => out.extend(b"-infinity"),
            _ => {
                let shown = zone.map_or(micros, |zone| zone.wall_clock(micros));
                push_timestamp(out, shown, fraction, offset);
                if zone.is_some_and(|zone| zone.instant(shown).0 != micros) {
                    tally.note(row, Loss::REPEATED_HOUR)?;
                }
                if spelling == Spelling::Sqoop2 && micros % 1000 != 0 {
                    tally.note(row, Loss::MICROSECONDS)?;
                }
            }
        }
        Ok(())
    })
}
