//! One column of a stripe, in ORC's direct encoding with its first run-length form.

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, Float32Type, Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef};
use arrow_cast::cast;
use arrow_schema::DataType;
use orc_rust::proto::Type;
use orc_rust::proto::stream::Kind as StreamKind;
use orc_rust::proto::r#type::Kind;

use super::EPOCH_SECONDS;
use super::run_writer::{BitWriter, RunWriter, Stream, zigzag};
use super::statistics::Statistics;
use crate::data::error::{Error, Result};
use crate::formats::values::calendar::SECOND;
use crate::formats::values::fields::push_varint;
use crate::formats::values::lists;

#[derive(Default)]
pub struct Streams {
    present: BitWriter,
    booleans: BitWriter,
    /// Floats, bytes or the digits of decimals.
    plain: Vec<u8>,
    integers: RunWriter,
    /// Lengths, scales or nanoseconds.
    second: RunWriter,
    has_null: bool,
    /// The row groups before the open one.
    groups: Vec<RowGroup>,
    open: RowGroup,
}

/// How long each stream was when the group began. No run goes on from one group into the next.
#[derive(Default)]
struct RowGroup {
    present_bits: usize,
    boolean_bits: usize,
    plain_bytes: usize,
    integer_bytes: usize,
    second_bytes: usize,
    statistics: Statistics,
}

impl Streams {
    pub fn size(&self) -> usize {
        self.plain.len() + self.integers.size() + self.second.size() + (self.present.count + self.booleans.count) / 8
    }

    /// For the struct that is the whole row.
    pub fn add_rows(&mut self, rows: usize) {
        self.open.statistics.count(rows, 0);
    }

    pub fn add_nulls(&mut self, rows: usize) {
        for _ in 0..rows {
            self.present.push(false);
        }
        self.has_null = true;
        self.open.statistics.count(0, rows);
    }

    pub fn add(&mut self, array: &ArrayRef, column: &Type) -> Result<()> {
        for row in 0..array.len() {
            self.present.push(array.is_valid(row));
        }
        self.has_null |= array.null_count() > 0;
        let statistics = &mut self.open.statistics;
        statistics.count(array.len() - array.null_count(), array.null_count());
        let cast = |to| cast(array, &to).map_err(Error::internal);
        match column.kind() {
            Kind::Boolean => {
                for value in array.as_boolean().iter().flatten() {
                    self.booleans.push(value);
                }
                statistics.add_to_total(array.as_boolean().true_count());
            }
            Kind::Float => {
                for number in array.as_primitive::<Float32Type>().iter().flatten() {
                    self.plain.extend(number.to_le_bytes());
                    statistics.add_float(number.into());
                }
            }
            Kind::Double => {
                for number in array.as_primitive::<Float64Type>().iter().flatten() {
                    self.plain.extend(number.to_le_bytes());
                    statistics.add_float(number);
                }
            }
            Kind::Decimal => {
                let decimals: Vec<_> = array.as_primitive::<Decimal128Type>().iter().flatten().collect();
                for number in &decimals {
                    push_varint(&mut self.plain, zigzag(*number));
                }
                self.second.push_integers(&vec![column.scale().into(); decimals.len()], true);
                statistics.add_numbers(&decimals);
            }
            Kind::List => {
                let ranges = lists::ranges_of(array.as_list()).flatten();
                self.second.push_integers(&ranges.map(|range| range.len() as i64).collect::<Vec<_>>(), false);
            }
            Kind::String | Kind::Binary => {
                let bytes = cast(DataType::Binary)?;
                let mut lengths = Vec::new();
                for value in bytes.as_binary::<i32>().iter().flatten() {
                    self.plain.extend_from_slice(value);
                    lengths.push(value.len() as i64);
                    statistics.add_to_total(value.len());
                }
                self.second.push_integers(&lengths, false);
                if let Some(texts) = array.as_string_opt::<i32>() {
                    statistics.add_texts(texts.iter().flatten());
                }
            }
            kind => {
                let numbers: Vec<_> = cast(DataType::Int64)?.as_primitive::<Int64Type>().iter().flatten().collect();
                statistics.add_numbers(&numbers);
                self.add_integers(&numbers, kind);
            }
        }
        Ok(())
    }

    fn add_integers(&mut self, numbers: &[i64], kind: Kind) {
        match kind {
            Kind::Timestamp | Kind::TimestampInstant => {
                let (seconds, nanos): (Vec<_>, Vec<_>) = numbers.iter().copied().map(split_time).unzip();
                self.integers.push_integers(&seconds, true);
                self.second.push_integers(&nanos, false);
            }
            Kind::Byte => self.integers.push_bytes(&numbers.iter().map(|number| *number as u8).collect::<Vec<_>>()),
            _ => self.integers.push_integers(numbers, true),
        }
    }

    pub fn end_row_group(&mut self) {
        let next = RowGroup {
            present_bits: self.present.count,
            boolean_bits: self.booleans.count,
            plain_bytes: self.plain.len(),
            integer_bytes: self.integers.size(),
            second_bytes: self.second.size(),
            statistics: Statistics::default(),
        };
        self.groups.push(std::mem::replace(&mut self.open, next));
    }

    /// Gives the streams in the order of an index entry's positions, and the statistics of each row group that has
    /// ended. Readers want a type's streams even where it has no values.
    pub fn finish(self, column: &Type) -> (Vec<Stream>, Vec<Statistics>) {
        let starts = |start: fn(&RowGroup) -> usize| self.groups.iter().map(start);
        let plain = || Stream::of_plain(self.plain, starts(|group| group.plain_bytes));
        let integers = || self.integers.finish(StreamKind::Data, starts(|group| group.integer_bytes));
        let second = |kind| self.second.finish(kind, starts(|group| group.second_bytes));
        let mut streams = Vec::new();
        if self.has_null {
            streams.push(self.present.finish(StreamKind::Present, starts(|group| group.present_bits)));
        }
        streams.extend(match column.kind() {
            Kind::Struct => Vec::new(),
            Kind::List | Kind::Map => vec![second(StreamKind::Length)],
            Kind::Boolean => vec![self.booleans.finish(StreamKind::Data, starts(|group| group.boolean_bits))],
            Kind::Float | Kind::Double => vec![plain()],
            Kind::String | Kind::Binary => vec![plain(), second(StreamKind::Length)],
            Kind::Decimal => vec![plain(), second(StreamKind::Secondary)],
            Kind::Timestamp | Kind::TimestampInstant => vec![integers(), second(StreamKind::Secondary)],
            _ => vec![integers()],
        });
        (streams, self.groups.into_iter().map(|group| group.statistics).collect())
    }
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
