//! Values as `LazyBinaryColumnarSerDe` has them. NULL is a value without bytes.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Date32Type, Decimal128Type, Float32Type, Float64Type, Int16Type, Int32Type, Int64Type, TimestampMicrosecondType,
};
use arrow_array::{ArrayRef, ArrowPrimitiveType, BinaryArray, BooleanArray};

use super::HiveType;
use crate::data::error::Result;
use crate::data::losses::{Loss, Tally};
use crate::data::schema::ColumnType;
use crate::data::writable::{push_field, push_signed, take_field, take_signed};
use crate::formats::records::Times;
use crate::formats::values::calendar::SECOND;
use crate::formats::values::cells::{Cells, into_text};
use crate::formats::values::fields::{encode_each, rewrite};

/// Only a STRING has this way to be empty.
const EMPTY_STRING: &[u8] = b"\xbf";
/// In a timestamp's first four bytes: more follows.
const HAS_MORE: u32 = 1 << 31;

/// The nine digits of a fraction of a second, last first.
fn reversed(nanos: i64) -> i64 {
    (0..9).fold((0, nanos), |(reversed, rest), _| (reversed * 10 + rest % 10, rest / 10)).0
}

fn push_timestamp(out: &mut Vec<u8>, micros: i64) {
    let seconds = micros.div_euclid(SECOND);
    let digits = reversed(micros.rem_euclid(SECOND) * 1000);
    let high = seconds >> 31;
    out.extend((seconds as u32 & !HAS_MORE | if high != 0 || digits != 0 { HAS_MORE } else { 0 }).to_be_bytes());
    match (high, digits) {
        (0, 0) => {}
        (0, _) => push_signed(out, digits),
        _ => {
            push_signed(out, !digits);
            push_signed(out, high);
        }
    }
}

/// Also gives the nanoseconds that are left over.
fn take_timestamp(bytes: &[u8]) -> Option<(i64, i64)> {
    let (first, mut rest) = bytes.split_first_chunk()?;
    let first = u32::from_be_bytes(*first);
    let digits = if first & HAS_MORE == 0 { 0 } else { take_signed(&mut rest)? };
    let (digits, high) = if digits < 0 { (!digits, take_signed(&mut rest)?) } else { (digits, 0) };
    let seconds = high.checked_mul(1 << 31)? | i64::from(first & !HAS_MORE);
    let nanos = reversed(digits);
    Some((seconds.checked_mul(SECOND)?.checked_add(nanos / 1000)?, nanos % 1000))
}

fn take_decimal(mut bytes: &[u8], scale: u8) -> Option<i128> {
    let own_scale = take_signed(&mut bytes)?;
    let digits = take_field(&mut bytes).filter(|digits| digits.len() <= 16)?;
    let sign = i128::from(digits.first()?.cast_signed() >> 7);
    let number = digits.iter().fold(sign, |number, byte| number << 8 | i128::from(*byte));
    number.checked_mul(10_i128.checked_pow(i64::from(scale).checked_sub(own_scale)?.try_into().ok()?)?)
}

pub fn encode(array: &ArrayRef, kind: HiveType, tally: &mut Tally) -> Result<BinaryArray> {
    fn each<T: ArrowPrimitiveType>(array: &ArrayRef, push: impl Fn(&mut Vec<u8>, T::Native)) -> Result<BinaryArray> {
        encode_each(array.as_primitive::<T>(), b"", |_, value, out| {
            push(out, value);
            Ok(())
        })
    }
    match kind.kind() {
        ColumnType::Boolean => {
            Ok(array.as_boolean().iter().map(|value| value.map(|value| [u8::from(value)])).collect())
        }
        ColumnType::Int16 if kind == HiveType::TinyInt => {
            each::<Int16Type>(array, |out, number| out.push(number as u8))
        }
        ColumnType::Int16 => each::<Int16Type>(array, |out, number| out.extend(number.to_be_bytes())),
        ColumnType::Int32 => each::<Int32Type>(array, |out, number| push_signed(out, number.into())),
        ColumnType::Int64 => each::<Int64Type>(array, push_signed),
        ColumnType::Float32 => each::<Float32Type>(array, |out, number| out.extend(number.to_be_bytes())),
        ColumnType::Float64 => each::<Float64Type>(array, |out, number| out.extend(number.to_be_bytes())),
        ColumnType::Date => each::<Date32Type>(array, |out, days| push_signed(out, days.into())),
        ColumnType::Timestamp => each::<TimestampMicrosecondType>(array, push_timestamp),
        ColumnType::Decimal { scale, .. } => each::<Decimal128Type>(array, |out, number| {
            let repeats_of_the_sign = (number ^ (number >> 127)).leading_zeros() as usize - 1;
            out.push(scale);
            push_field(out, &number.to_be_bytes()[repeats_of_the_sign / 8..]);
        }),
        _ => {
            let bytes = array.as_binary_opt().cloned().unwrap_or_else(|| array.as_string::<i32>().clone().into());
            rewrite(&bytes, |row, value, out| {
                match value {
                    Some([]) if kind == HiveType::STRING => out.extend(EMPTY_STRING),
                    Some([]) => tally.note(row, Loss::HIVE_NULL)?,
                    value => out.extend_from_slice(value.unwrap_or_default()),
                }
                Ok(())
            })
        }
    }
}

pub fn decode_times(cells: Cells, tally: &Tally) -> Result<Times> {
    let micros = decode(cells, HiveType::Plain(ColumnType::Timestamp), tally)?;
    let nanos = cells.iter().map(|cell| cell.and_then(take_timestamp).map_or(0, |(_, nanos)| nanos as u16));
    let finer = nanos.enumerate().filter(|(_, nanos)| *nanos > 0).collect();
    Ok(Times { micros: micros.as_primitive::<TimestampMicrosecondType>().reinterpret_cast(), finer })
}

/// A timestamp has only its microseconds here.
pub fn decode(cells: Cells, kind: HiveType, tally: &Tally) -> Result<ArrayRef> {
    fn each<T: ArrowPrimitiveType>(
        cells: Cells,
        kind: HiveType,
        tally: &Tally,
        take: impl Fn(&[u8]) -> Option<T::Native>,
    ) -> Result<ArrayRef> {
        let misfit =
            |row| tally.refuse(row, format_args!("the file holds no {kind} here. Has the column's type been changed?"));
        cells.primitives::<T>(kind.kind(), |row, bytes| {
            if bytes.is_empty() {
                return Ok(None);
            }
            take(bytes).map(Some).ok_or_else(|| misfit(row))
        })
    }
    let whole = |mut bytes: &[u8]| {
        let number = take_signed(&mut bytes)?;
        if bytes.is_empty() { Some(number) } else { None }
    };
    let present = || cells.iter().map(|cell| cell.filter(|bytes| !bytes.is_empty()));
    match kind.kind() {
        ColumnType::Boolean => {
            Ok(Arc::new(present().map(|cell| cell.map(|bytes| bytes != [0])).collect::<BooleanArray>()))
        }
        ColumnType::Int16 if kind == HiveType::TinyInt => {
            each::<Int16Type>(cells, kind, tally, |bytes| Some(i8::from_be_bytes(bytes.try_into().ok()?).into()))
        }
        ColumnType::Int16 => {
            each::<Int16Type>(cells, kind, tally, |bytes| bytes.try_into().ok().map(i16::from_be_bytes))
        }
        ColumnType::Int32 => each::<Int32Type>(cells, kind, tally, |bytes| whole(bytes)?.try_into().ok()),
        ColumnType::Int64 => each::<Int64Type>(cells, kind, tally, whole),
        ColumnType::Float32 => {
            each::<Float32Type>(cells, kind, tally, |bytes| bytes.try_into().ok().map(f32::from_be_bytes))
        }
        ColumnType::Float64 => {
            each::<Float64Type>(cells, kind, tally, |bytes| bytes.try_into().ok().map(f64::from_be_bytes))
        }
        ColumnType::Date => each::<Date32Type>(cells, kind, tally, |bytes| whole(bytes)?.try_into().ok()),
        ColumnType::Decimal { scale, .. } => {
            each::<Decimal128Type>(cells, kind, tally, |bytes| take_decimal(bytes, scale))
        }
        ColumnType::Timestamp => {
            each::<TimestampMicrosecondType>(cells, kind, tally, |bytes| Some(take_timestamp(bytes)?.0))
        }
        ColumnType::Binary => Ok(Arc::new(present().collect::<BinaryArray>())),
        _ => into_text(
            present().map(|cell| cell.map(|text| if text == EMPTY_STRING { b"" } else { text })).collect(),
            tally,
        ),
    }
}
