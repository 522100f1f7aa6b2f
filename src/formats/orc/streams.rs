//! One column of a stripe, in ORC's direct encoding with its first run-length form.

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, Float32Type, Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef};
use arrow_cast::cast;
use arrow_schema::DataType;
use orc_rust::proto::stream::Kind;

use super::EPOCH_SECONDS;
use crate::data::error::{Error, Result};
use crate::data::schema::ColumnType;
use crate::formats::values::calendar::SECOND;
use crate::formats::values::fields::push_varint;

const LONGEST_RUN: usize = 130;
const LONGEST_LIST: usize = 128;

#[derive(Default)]
pub struct Streams {
    present: Bits,
    booleans: Bits,
    data: Vec<u8>,
    /// Lengths, scales or nanoseconds.
    second: Vec<u8>,
    pub values: u64,
    pub has_null: bool,
}

impl Streams {
    pub fn size(&self) -> usize {
        self.data.len() + self.second.len() + self.present.bytes.len() + self.booleans.bytes.len()
    }

    pub fn add(&mut self, array: &ArrayRef, kind: ColumnType) -> Result<()> {
        for row in 0..array.len() {
            self.present.push(array.is_valid(row));
        }
        self.values += (array.len() - array.null_count()) as u64;
        self.has_null |= array.null_count() > 0;
        let cast = |to| cast(array, &to).map_err(Error::internal);
        let numbers =
            || Ok::<Vec<_>, Error>(cast(DataType::Int64)?.as_primitive::<Int64Type>().iter().flatten().collect());
        match kind {
            ColumnType::Boolean => {
                for value in array.as_boolean().iter().flatten() {
                    self.booleans.push(value);
                }
            }
            ColumnType::Float32 => {
                self.data.extend(array.as_primitive::<Float32Type>().iter().flatten().flat_map(f32::to_le_bytes))
            }
            ColumnType::Float64 => {
                self.data.extend(array.as_primitive::<Float64Type>().iter().flatten().flat_map(f64::to_le_bytes))
            }
            ColumnType::Decimal { scale, .. } => {
                let decimals = array.as_primitive::<Decimal128Type>().iter().flatten();
                for number in decimals {
                    push_varint(&mut self.data, zigzag(number));
                }
                push_integers(&mut self.second, &vec![scale.into(); array.len() - array.null_count()], true);
            }
            ColumnType::Timestamp | ColumnType::TimestampTz => {
                let (seconds, nanos): (Vec<_>, Vec<_>) = numbers()?.into_iter().map(split_time).unzip();
                push_integers(&mut self.data, &seconds, true);
                push_integers(&mut self.second, &nanos, false);
            }
            kind if kind.is_string() || kind == ColumnType::Binary => {
                let bytes = cast(DataType::Binary)?;
                let mut lengths = Vec::new();
                for value in bytes.as_binary::<i32>().iter().flatten() {
                    self.data.extend_from_slice(value);
                    lengths.push(value.len() as i64);
                }
                push_integers(&mut self.second, &lengths, false);
            }
            _ => push_integers(&mut self.data, &numbers()?, true),
        }
        Ok(())
    }

    pub fn finish(self, kind: ColumnType) -> Vec<(Kind, Vec<u8>)> {
        let mut streams = Vec::new();
        if self.has_null {
            streams.push((Kind::Present, self.present.finish()));
        }
        streams.push((Kind::Data, if kind == ColumnType::Boolean { self.booleans.finish() } else { self.data }));
        if matches!(kind, ColumnType::Decimal { .. } | ColumnType::Timestamp | ColumnType::TimestampTz) {
            streams.push((Kind::Secondary, self.second));
        } else if kind.is_string() || kind == ColumnType::Binary {
            streams.push((Kind::Length, self.second));
        }
        streams
    }
}

/// The stream that marks each of these rows as NULL.
pub fn all_null(rows: u64) -> Vec<u8> {
    Bits { bytes: vec![0; rows.div_ceil(8) as usize], count: rows as usize }.finish()
}

/// Readers take a second off a time before 1970 that has milliseconds.
fn split_time(micros: i64) -> (i64, i64) {
    let (seconds, micros) = match (micros.div_euclid(SECOND), micros.rem_euclid(SECOND)) {
        (seconds @ ..0, micros @ 1000..) => (seconds + 1, micros),
        parts => parts,
    };
    // The last three bits say that three zeros follow.
    (seconds - EPOCH_SECONDS, if micros == 0 { 0 } else { micros << 3 | 2 })
}

fn zigzag(number: i128) -> u128 {
    ((number << 1) ^ (number >> 127)).cast_unsigned()
}

/// Runs of three or more with one small step between them, and lists of the rest.
fn push_runs<T: Copy>(
    out: &mut Vec<u8>,
    mut values: &[T],
    step: impl Fn(T, T) -> Option<i8>,
    push: impl Fn(&mut Vec<u8>, Option<i8>, T),
) {
    let step_of = |three: &[T]| step(three[0], three[1]).filter(|first| step(three[1], three[2]) == Some(*first));
    while !values.is_empty() {
        let length = if let Some(size) = values.get(..3).and_then(step_of) {
            let steps = values.windows(2).take(LONGEST_RUN - 1).take_while(|pair| step(pair[0], pair[1]) == Some(size));
            let length = steps.count() + 1;
            out.push((length - 3) as u8);
            push(out, Some(size), values[0]);
            length
        } else {
            let next_run = values.windows(3).take(LONGEST_LIST).position(|three| step_of(three).is_some());
            let length = next_run.unwrap_or(values.len().min(LONGEST_LIST));
            out.push((length as u8).wrapping_neg());
            for value in &values[..length] {
                push(out, None, *value);
            }
            length
        };
        values = &values[length..];
    }
}

fn push_integers(out: &mut Vec<u8>, numbers: &[i64], is_signed: bool) {
    let step = |one: i64, next: i64| next.checked_sub(one)?.try_into().ok();
    push_runs(out, numbers, step, |out, step, number| {
        if let Some(step) = step {
            out.push(step.cast_unsigned());
        }
        push_varint(out, if is_signed { zigzag(number.into()) } else { number as u128 });
    });
}

#[derive(Default)]
struct Bits {
    bytes: Vec<u8>,
    count: usize,
}

impl Bits {
    fn push(&mut self, bit: bool) {
        if self.count.is_multiple_of(8) {
            self.bytes.push(0);
        }
        self.bytes[self.count / 8] |= u8::from(bit) << (7 - self.count % 8);
        self.count += 1;
    }

    fn finish(self) -> Vec<u8> {
        let mut out = Vec::new();
        push_runs(
            &mut out,
            &self.bytes,
            |one, next| if one == next { Some(0) } else { None },
            |out, _, byte| out.push(byte),
        );
        out
    }
}
