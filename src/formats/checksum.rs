//! A hash for each record of a file. Manifests hold their sums, so none of this may ever change.
//!
//! A record is a line of text, the bytes of a SequenceFile's value, or else a row's values as the file has them.

use std::io::BufReader;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, ListArray};
use arrow_buffer::ArrowNativeType;
use arrow_schema::DataType;
use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

use super::input::{Content, Packing};
use super::options::FileFormat;
use super::sequence::SequenceReader;
use super::values::{CodecContext, lists, shown_row};
use super::{Decoding, Input, verbatim};
use crate::data::error::Result;
use crate::data::memory::Hold;
use crate::data::schema::Column;
use crate::data::target::Target;
use crate::formats::counted::read_line;

/// In hexadecimal, since many readers of JSON would round the number.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Checksum(pub u64);

impl Checksum {
    pub fn add(&mut self, hashes: impl IntoIterator<Item = u64>) {
        self.0 = hashes.into_iter().fold(self.0, u64::wrapping_add);
    }
}

impl From<Checksum> for String {
    fn from(checksum: Checksum) -> Self {
        format!("{:016x}", checksum.0)
    }
}

impl TryFrom<String> for Checksum {
    type Error = std::num::ParseIntError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        u64::from_str_radix(&text, 16).map(Self)
    }
}

const NULL: u64 = 0x9ae1_6a3b_2f90_404f;

pub fn of_bytes(record: &[u8]) -> u64 {
    XxHash3_64::oneshot(record)
}

/// `text` is whole lines.
pub fn of_lines(text: &[u8], end: u8) -> impl Iterator<Item = u64> {
    memchr::memchr_iter(end, text).scan(0, |start, at| Some(of_bytes(&text[std::mem::replace(start, at + 1)..=at])))
}

/// Each step can be undone, so a row that differs in one value has another hash.
#[inline]
fn mix(hash: u64, value: u64) -> u64 {
    let spread = (hash ^ value).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    spread ^ (spread >> 29)
}

pub fn of_rows(arrays: &[ArrayRef], rows: usize) -> impl Iterator<Item = u64> + use<> {
    let mut hashes = vec![1; rows];
    for array in arrays {
        match (array.data_type(), array.data_type().primitive_width()) {
            (DataType::Boolean, _) => add(&mut hashes, array, array.as_boolean().values().iter().map(u64::from)),
            (DataType::Utf8, _) => {
                add(&mut hashes, array, (0..rows).map(|row| of_bytes(array.as_string::<i32>().value(row).as_bytes())))
            }
            (DataType::Binary, _) => {
                add(&mut hashes, array, (0..rows).map(|row| of_bytes(array.as_binary::<i32>().value(row))))
            }
            (DataType::List(_), _) => add(&mut hashes, array, of_lists(array.as_list()).into_iter()),
            (_, Some(2)) => add_numbers(&mut hashes, array, |number: i16| i64::from(number).cast_unsigned()),
            (_, Some(4)) => add_numbers(&mut hashes, array, |number: i32| i64::from(number).cast_unsigned()),
            (_, Some(8)) => add_numbers(&mut hashes, array, |number: u64| number),
            _ => add_numbers(&mut hashes, array, |number: i128| mix((number >> 64) as u64, 0) ^ number as u64),
        }
    }
    hashes.into_iter().map(|hash| mix(mix(hash, 0), 0))
}

fn of_lists(array: &ListArray) -> Vec<u64> {
    let items = lists::items_of(array);
    let hashes: Vec<_> = of_rows(std::slice::from_ref(&items), items.len()).collect();
    lists::ranges_of(array).map(|range| hashes[range.unwrap_or_default()].iter().copied().fold(1, mix)).collect()
}

#[inline]
fn add_numbers<T: ArrowNativeType>(hashes: &mut [u64], array: &ArrayRef, widen: impl Fn(T) -> u64) {
    add(hashes, array, array.to_data().buffer::<T>(0).iter().copied().map(widen));
}

#[inline]
fn add(hashes: &mut [u64], array: &ArrayRef, values: impl Iterator<Item = u64>) {
    let pairs = hashes.iter_mut().zip(values);
    match array.nulls() {
        None => {
            for (hash, value) in pairs {
                *hash = mix(*hash, value);
            }
        }
        Some(nulls) => {
            for ((hash, value), is_set) in pairs.zip(nulls) {
                *hash = mix(*hash, if is_set { value } else { NULL });
            }
        }
    }
}

/// Gets a record's hash, and a way to show it.
pub type EachRecord<'a> = &'a mut dyn FnMut(u64, &dyn Fn() -> String);

/// With `columns`, a SequenceFile's records are hashed by their values, which can then be shown.
pub fn each_record(
    input: &Input,
    format: &FileFormat,
    columns: Option<&[Column]>,
    codec_context: &CodecContext,
    each: EachRecord,
) -> Result<()> {
    let mut decoding = Decoding::new(format, codec_context)?;
    let target = match (input.content()?, columns) {
        (Content::Empty, _) => return Ok(()),
        (Content::Text(packing), _) => return each_line(input, packing, &decoding, each),
        (Content::Rows { .. }, None) => return each_value(input, each),
        (Content::Rows { .. }, Some(columns)) => {
            verbatim::view(format, columns).1.map(|columns| Target { columns, ..Target::default() })
        }
        (Content::Records(_), _) => None,
    };
    let columns = decoding.describe([Ok(input.clone())].into_iter(), target.as_ref())?.to_vec();
    decoding.read(input, &mut |batch| {
        let show = |row| serde_json::json!(shown_row(&batch.arrays, &columns, row, codec_context)).to_string();
        let stored =
            batch.arrays.iter().zip(&columns).map(|(array, column)| lists::parse(array, column, codec_context));
        for (row, hash) in of_rows(&stored.collect::<Result<Vec<_>>>()?, batch.rows).enumerate() {
            each(hash, &|| show(row));
        }
        Ok(())
    })
}

fn each_line(input: &Input, packing: Packing, decoding: &Decoding, each: EachRecord) -> Result<()> {
    let end = decoding.dialect.as_ref().map_or(b'\n', |dialect| dialect.last_byte());
    let mut skips = decoding.dialect.as_ref().is_some_and(|dialect| dialect.has_header());
    let mut text = BufReader::with_capacity(64 << 10, input.unpacked(packing)?);
    let mut hold = Hold::for_row(2);
    let mut line = Vec::new();
    loop {
        let read = read_line(&mut text, end, &mut line, &mut hold);
        if read.map_err(|error| input.unpacking_failed(packing, error))? == 0 {
            return Ok(());
        }
        if !std::mem::take(&mut skips) {
            each(of_bytes(&line), &|| crate::data::rejects::kept(line.strip_suffix(&[end]).unwrap_or(&line)));
        }
    }
}

fn each_value(input: &Input, each: EachRecord) -> Result<()> {
    let mut read = || {
        let mut file = SequenceReader::open(input.stream(0, input.file.best_read_bytes()))?;
        let mut take = |_: &[u8], value: &[u8]| {
            each(of_bytes(value), &|| value.escape_ascii().to_string());
            Ok(())
        };
        while file.advance(&mut take)? {}
        Ok(())
    };
    read().map_err(|error| input.unpacking_failed(Packing::Sequence, error))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow_array::{Decimal128Array, Int32Array, StringArray};

    use super::*;

    #[test]
    fn a_hash_is_the_one_that_manifests_hold_and_depends_on_which_values_share_a_row() {
        let sum = |numbers: [Option<i32>; 2], texts: [&str; 2]| {
            let arrays: [ArrayRef; 3] = [
                Arc::new(Int32Array::from(numbers.to_vec())),
                Arc::new(StringArray::from(texts.to_vec())),
                Arc::new(Decimal128Array::from(vec![-1, -1])),
            ];
            of_rows(&arrays, 2).fold(0, u64::wrapping_add)
        };
        assert_eq!([sum([Some(1), None], ["a", ""]), sum([None, Some(1)], ["", "a"])], [17_095_381_746_435_354_079; 2]);
        assert_ne!(sum([Some(1), None], ["a", ""]), sum([Some(1), None], ["", "a"]));
        assert_ne!(sum([Some(1), None], ["a", ""]), sum([Some(1), Some(0)], ["a", ""]));
    }
}
