//! From columns to COPY's input. Nothing here knows how the bytes are sent.

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Date32Type, Decimal128Type, Float32Type, Float64Type, Int16Type, Int32Type, Int64Type, Time64MicrosecondType,
    TimestampMicrosecondType,
};
use arrow_array::{ArrayRef, ArrowPrimitiveType, BinaryArray};

use super::types::{EPOCH_DAYS, EPOCH_MICROS, NUMERIC_NAN, NUMERIC_NEGATIVE};
use crate::connectors::shared::sql::load::RowEncoder;
use crate::data::batch::Batch;
use crate::data::error::{Error, Result};
use crate::data::schema::{Column, ColumnType, DECIMAL_NAN};
use crate::formats::values::fields::{Backslashes, Punctuation, encode_each, interleave, rewrite, used_bytes};
use crate::formats::values::{CodecContext, Spelling, power_of_ten, render};

const NULL: &[u8] = &(-1_i32).to_be_bytes();

pub struct CopyEncoder {
    columns: Vec<Column>,
    /// Set for the text form, which a table needs if it has a type that only the server can parse.
    escapes: Option<Backslashes>,
    codec_context: CodecContext,
}

impl CopyEncoder {
    pub fn new(columns: &[Column], is_binary: bool, codec_context: &CodecContext) -> Self {
        let escapes = Backslashes::new(&[(b'\\', b'\\'), (b'\t', b't'), (b'\n', b'n'), (b'\r', b'r')]);
        Self {
            columns: columns.to_vec(),
            escapes: if !is_binary { Some(escapes) } else { None },
            codec_context: codec_context.clone(),
        }
    }

    fn fields(&self, array: &ArrayRef, column: &Column) -> Result<BinaryArray> {
        if column.kind.is_string() {
            refuse_nul(&array.as_string::<i32>().clone().into(), column)?;
        }
        match &self.escapes {
            Some(escapes) => escapes.apply(&render(array, column, Spelling::Exact, &self.codec_context)?, b"", b"\\N"),
            None => binary(array, column),
        }
    }
}

impl RowEncoder for CopyEncoder {
    type Encoded = Vec<u8>;

    fn encode(&self, batch: &Batch, out: &mut Vec<u8>) -> Result<usize> {
        let fields = batch.arrays.iter().zip(&self.columns).map(|(array, column)| self.fields(array, column));
        let width = (self.columns.len() as u16).to_be_bytes();
        let punctuation = match self.escapes {
            Some(_) => Punctuation { start: b"", separator: b"\t", end: b"\n" },
            None => Punctuation { start: &width, separator: b"", end: b"" },
        };
        out.clear();
        interleave(&fields.collect::<Result<Vec<_>>>()?, punctuation, out);
        Ok(out.len())
    }
}

fn refuse_nul(text: &BinaryArray, column: &Column) -> Result<()> {
    let has_nul = |bytes: &[u8]| memchr::memchr(0, bytes).is_some();
    if !has_nul(used_bytes(text)) {
        return Ok(());
    }
    match text.iter().position(|value| value.is_some_and(has_nul)) {
        Some(row) => Err(Error::in_value(
            row,
            &column.name,
            "PostgreSQL's text cannot hold a NUL character. Remove it, or use bytea",
        )),
        None => Ok(()),
    }
}

/// Encodes a column in PostgreSQL's binary format, each value with its length in front.
fn binary(array: &ArrayRef, column: &Column) -> Result<BinaryArray> {
    let with_lengths = |values: &BinaryArray| {
        rewrite(values, |_, value, out| {
            out.extend(value.map_or(-1, |value| value.len() as i32).to_be_bytes());
            out.extend_from_slice(value.unwrap_or_default());
            Ok(())
        })
    };
    match column.kind {
        ColumnType::Boolean => {
            with_lengths(&array.as_boolean().iter().map(|value| value.map(|value| [u8::from(value)])).collect())
        }
        ColumnType::Int16 => fixed::<Int16Type, 2>(array, i16::to_be_bytes),
        ColumnType::Int32 => fixed::<Int32Type, 4>(array, i32::to_be_bytes),
        ColumnType::Int64 => fixed::<Int64Type, 8>(array, i64::to_be_bytes),
        ColumnType::Float32 => fixed::<Float32Type, 4>(array, f32::to_be_bytes),
        ColumnType::Float64 => fixed::<Float64Type, 8>(array, f64::to_be_bytes),
        ColumnType::Decimal { scale, .. } => {
            encode_each(array.as_primitive::<Decimal128Type>(), NULL, |_, number, out| {
                push_numeric(out, number, scale);
                Ok(())
            })
        }
        // A value that is too low stays just above minus infinity, and the server refuses it.
        ColumnType::Date => fixed::<Date32Type, 4>(array, |days| match days {
            i32::MIN | i32::MAX => days.to_be_bytes(),
            _ => days.saturating_sub(EPOCH_DAYS).max(i32::MIN + 1).to_be_bytes(),
        }),
        ColumnType::Time => fixed::<Time64MicrosecondType, 8>(array, i64::to_be_bytes),
        ColumnType::Timestamp | ColumnType::TimestampTz => {
            fixed::<TimestampMicrosecondType, 8>(array, |micros| match micros {
                i64::MIN | i64::MAX => micros.to_be_bytes(),
                _ => micros.saturating_sub(EPOCH_MICROS).max(i64::MIN + 1).to_be_bytes(),
            })
        }
        ColumnType::Binary => with_lengths(array.as_binary()),
        ColumnType::Text | ColumnType::Other => with_lengths(&array.as_string::<i32>().clone().into()),
        other => Err(Error::internal(format_args!("{other} has no binary form"))),
    }
}

#[inline]
fn fixed<T: ArrowPrimitiveType, const BYTES: usize>(
    array: &ArrayRef,
    bytes: impl Fn(T::Native) -> [u8; BYTES],
) -> Result<BinaryArray> {
    encode_each(array.as_primitive::<T>(), NULL, |_, value, out| {
        out.extend_from_slice(&(BYTES as u32).to_be_bytes());
        out.extend_from_slice(&bytes(value));
        Ok(())
    })
}

/// Digits to base 10,000, lined up so that the decimal point falls between two of them.
#[inline]
fn push_numeric(out: &mut Vec<u8>, number: i128, scale: u8) {
    let sign = match number {
        DECIMAL_NAN => NUMERIC_NAN,
        ..0 => NUMERIC_NEGATIVE,
        _ => 0,
    };
    let mut digits = [0_u16; 11];
    let mut count = 0;
    let mut add = |digit: u16| {
        digits[count] = digit;
        count += 1;
    };
    let padding = power_of_ten(scale.next_multiple_of(4) - scale) as u64;
    let size = if number == DECIMAL_NAN { 0 } else { number.unsigned_abs() };
    // Dividing 128 bits is slow, and seldom needed.
    let mut short = u64::try_from(size).ok().and_then(|size| size.checked_mul(padding)).unwrap_or_else(|| {
        let last_base = u128::from(10_000 / padding);
        add((size % last_base) as u16 * padding as u16);
        let mut long = size / last_base;
        while long > u64::MAX.into() {
            add((long % 10_000) as u16);
            long /= 10_000;
        }
        long as u64
    });
    while short > 0 {
        add((short % 10_000) as u16);
        short /= 10_000;
    }
    // PostgreSQL 10 and 12 cut a number whose weight lies below its scale to zero, even a NaN.
    let weight = if count == 0 { 0 } else { count as i16 - 1 - i16::from(scale.div_ceil(4)) };
    let mut words = [[0; 2]; 17];
    words[1..6].copy_from_slice(
        &[8 + 2 * count as u16, count as u16, weight as u16, sign, scale.into()].map(u16::to_be_bytes),
    );
    for (word, digit) in words[6..].iter_mut().zip(digits[..count].iter().rev()) {
        *word = digit.to_be_bytes();
    }
    out.extend_from_slice(words[..6 + count].as_flattened());
}
