//! Decimals from the integers and bytes that files store their digits as.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, Int64Type};
use arrow_array::{ArrayRef, Decimal128Array, StringArray};
use arrow_cast::cast;
use arrow_schema::DataType;

use crate::data::error::{Error, Result};
use crate::data::losses::Tally;
use crate::data::schema::ColumnType;
use crate::formats::values::power_of_ten;

/// About 2400 digits. The time to spell a number grows with the square of its length.
const MAX_BYTES: usize = 1000;
const MAX_SCALE: u32 = 16_383;

/// `kind` is the type of a decimal with this scale.
pub fn decode(array: &ArrayRef, kind: ColumnType, scale: u32, tally: &Tally) -> Result<ArrayRef> {
    let too_long = |row| {
        tally.refuse(row, format_args!("the value is not a valid {kind}, which is its type in the file's schema"))
    };
    let ColumnType::Decimal { precision, .. } = kind else {
        let text = |(row, bytes): (usize, Option<Vec<u8>>)| {
            bytes.map(|bytes| spell(bytes, scale).ok_or_else(|| too_long(row))).transpose()
        };
        let numbers: Vec<_> = match array.as_binary_opt::<i32>() {
            Some(bytes) => bytes.iter().map(|bytes| bytes.map(<[u8]>::to_vec)).collect(),
            None => widened(array)?.iter().map(|number| Some(number?.to_be_bytes().into())).collect(),
        };
        return Ok(Arc::new(numbers.into_iter().enumerate().map(text).collect::<Result<StringArray>>()?));
    };
    let numbers = match array.as_binary_opt::<i32>() {
        Some(bytes) => {
            let number = |(row, bytes): (usize, Option<&[u8]>)| {
                bytes.map(|bytes| from_bytes(bytes).ok_or_else(|| too_long(row))).transpose()
            };
            bytes.iter().enumerate().map(number).collect::<Result<Decimal128Array>>()?
        }
        None => widened(array)?,
    };
    let limit = power_of_ten(precision).cast_unsigned();
    match numbers.iter().position(|number| number.is_some_and(|number| number.unsigned_abs() >= limit)) {
        Some(row) => Err(too_long(row)),
        None => Ok(Arc::new(numbers.with_data_type(kind.arrow()))),
    }
}

fn widened(array: &ArrayRef) -> Result<Decimal128Array> {
    if let Some(numbers) = array.as_primitive_opt::<Decimal128Type>() {
        return Ok(numbers.clone());
    }
    let numbers = cast(array, &DataType::Int64).map_err(Error::internal)?;
    Ok(numbers.as_primitive::<Int64Type>().unary(i128::from))
}

fn from_bytes(bytes: &[u8]) -> Option<i128> {
    let (first, rest) = bytes.split_first()?;
    rest.iter()
        .try_fold(i128::from(first.cast_signed()), |number, byte| Some(number.checked_mul(256)? | i128::from(*byte)))
}

/// The plain digits of a two's complement of any length.
fn spell(mut bytes: Vec<u8>, scale: u32) -> Option<String> {
    if bytes.len() > MAX_BYTES || scale > MAX_SCALE {
        return None;
    }
    let is_negative = *bytes.first()? >= 0x80;
    if is_negative {
        let mut carry = true;
        for byte in bytes.iter_mut().rev() {
            let (sum, has_overflowed) = (!*byte).overflowing_add(carry.into());
            *byte = sum;
            carry = has_overflowed;
        }
    }
    let mut backwards = String::new();
    let mut digits = 0;
    while digits <= scale || bytes.iter().any(|byte| *byte != 0) {
        let mut remainder = 0;
        for byte in &mut bytes {
            let dividend = remainder << 8 | u16::from(*byte);
            *byte = (dividend / 10) as u8;
            remainder = dividend % 10;
        }
        backwards.push(char::from(b'0' + remainder as u8));
        digits += 1;
        if digits == scale {
            backwards.push('.');
        }
    }
    if is_negative {
        backwards.push('-');
    }
    Some(backwards.chars().rev().collect())
}
