//! One column of a row group, where its values are integers or bytes.
//!
//! The crate's own writer takes most of an import's time for these. It keeps the other types.

use std::io::Write;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BinaryArray};
use arrow_buffer::{ArrowNativeType, BooleanBufferBuilder};
use arrow_schema::DataType;
use parquet::basic::{Compression, Encoding, Type as Physical};
use parquet::data_type::ByteArray;
use parquet::errors::Result;
use parquet::file::statistics::{Statistics, ValueStatistics};
use parquet::file::writer::SerializedRowGroupWriter;
use parquet::schema::types::ColumnDescPtr;

use super::dictionary::{Dictionary, Value};
use super::hybrid::{push_marks, push_numbers};
use super::pages::Pages;
use crate::data::memory;

const PAGE_ROWS: usize = 32 << 10;
const PAGE_BYTES: usize = 128 << 10;
/// Longer bounds would swell the footer, which every reader loads.
const MAX_BOUND_BYTES: usize = 256;

pub struct Chunk {
    column: ColumnDescPtr,
    values: Values,
    has_value: BooleanBufferBuilder,
    pages: Pages,
    nulls: u64,
    numbers: Option<(i64, i64)>,
    texts: Option<(Vec<u8>, Vec<u8>)>,
}

/// The values of the open page.
struct Values {
    /// `None` once the dictionary is full, or has not made the first page smaller.
    dictionary: Option<Dictionary>,
    entries: Vec<u16>,
    plain: Vec<u8>,
}

impl Values {
    /// Gives the lowest and the highest of the values that may be new to the column.
    #[inline]
    fn add<V: Value>(
        &mut self,
        array: &dyn Array,
        value: impl Fn(usize) -> V,
        is_below: impl Fn(V, V) -> bool,
    ) -> Option<(V, V)> {
        match array.nulls().filter(|nulls| nulls.null_count() > 0) {
            Some(nulls) => self.add_each(nulls.valid_indices().map(value), is_below),
            None => self.add_each((0..array.len()).map(value), is_below),
        }
    }

    #[inline]
    fn add_each<V: Value>(
        &mut self,
        values: impl Iterator<Item = V>,
        is_below: impl Fn(V, V) -> bool,
    ) -> Option<(V, V)> {
        let mut bounds = None;
        let mut widen = |value: V| {
            let (lowest, highest) = bounds.get_or_insert((value, value));
            if is_below(value, *lowest) {
                *lowest = value;
            } else if is_below(*highest, value) {
                *highest = value;
            }
        };
        match &mut self.dictionary {
            Some(dictionary) => self.entries.extend(values.map(|value| dictionary.number_of(value, &mut widen))),
            None => {
                for value in values {
                    widen(value);
                    value.push_plain(&mut self.plain);
                }
            }
        }
        bounds
    }
}

impl Chunk {
    /// `None` for a type that it cannot hold.
    pub fn new(column: ColumnDescPtr, kind: &DataType, codec: Compression) -> Option<Self> {
        let is_usual = matches!(column.physical_type(), Physical::INT32 | Physical::INT64 | Physical::BYTE_ARRAY);
        if !is_usual || kind.is_unsigned_integer() || kind.is_nested() {
            return None;
        }
        Some(Self {
            column,
            values: Values { dictionary: Some(Dictionary::new()), entries: Vec::new(), plain: Vec::new() },
            has_value: BooleanBufferBuilder::new(0),
            pages: Pages::new(codec),
            nulls: 0,
            numbers: None,
            texts: None,
        })
    }

    /// What it holds in memory.
    pub fn bytes(&self) -> usize {
        let Values { dictionary, entries, plain } = &self.values;
        self.pages.bytes + dictionary.as_ref().map_or(0, Dictionary::bytes) + entries.len() * 2 + plain.len()
    }

    pub fn write(&mut self, array: &ArrayRef) -> Result<()> {
        if array.len() > Dictionary::STEP {
            for start in (0..array.len()).step_by(Dictionary::STEP) {
                self.write(&array.slice(start, Dictionary::STEP.min(array.len() - start)))?;
            }
            return Ok(());
        }
        match array.nulls() {
            Some(nulls) => self.has_value.append_buffer(nulls.inner()),
            None => self.has_value.append_n(array.len(), true),
        }
        self.nulls += array.null_count() as u64;
        match (array.data_type().primitive_width(), self.column.physical_type()) {
            (None, _) => self.add_bytes(array),
            (Some(2), _) => self.add_numbers(array, |number: i16| i32::from(number)),
            (Some(4), _) => self.add_numbers(array, |number: i32| number),
            (Some(8), _) => self.add_numbers(array, |number: i64| number),
            // A decimal's precision has chosen its width.
            (_, Physical::INT32) => self.add_numbers(array, |number: i128| number as i32),
            _ => self.add_numbers(array, |number: i128| number as i64),
        }
        if self.values.dictionary.as_ref().is_some_and(Dictionary::is_full) {
            self.end_page()?;
            self.end_dictionary()?;
        }
        if self.has_value.len() >= PAGE_ROWS || self.values.plain.len() >= PAGE_BYTES {
            self.end_page()
        } else {
            Ok(())
        }
    }

    fn add_numbers<T: ArrowNativeType, V: Value + Ord + Into<i64>>(
        &mut self,
        array: &ArrayRef,
        narrow: impl Fn(T) -> V,
    ) {
        let data = array.to_data();
        let numbers = &data.buffer::<T>(0)[..array.len()];
        if let Some((low, high)) = self.values.add(array, |row| narrow(numbers[row]), |one, other| one < other) {
            let (lowest, highest) = self.numbers.unwrap_or((i64::MAX, i64::MIN));
            self.numbers = Some((lowest.min(low.into()), highest.max(high.into())));
        }
    }

    fn add_bytes(&mut self, array: &ArrayRef) {
        let texts =
            array.as_binary_opt().cloned().unwrap_or_else(|| BinaryArray::from(array.as_string::<i32>().clone()));
        // The first byte nearly always decides, and spares a call.
        let is_below = |one: &[u8], other: &[u8]| one.first() <= other.first() && one < other;
        let Some((low, high)) = self.values.add(array, |row| texts.value(row), is_below) else { return };
        let [low, high] = [low, high].map(|bound| &bound[..bound.len().min(MAX_BOUND_BYTES + 1)]);
        let (lowest, highest) = self.texts.get_or_insert_with(|| (low.to_vec(), high.to_vec()));
        if low < &lowest[..] {
            low.clone_into(lowest);
        }
        if high > &highest[..] {
            high.clone_into(highest);
        }
    }

    fn end_page(&mut self) -> Result<()> {
        let has_value = self.has_value.finish();
        let mut content = Vec::new();
        if has_value.is_empty() {
            return Ok(());
        }
        if self.column.max_def_level() > 0 {
            push_marks(&mut content, &has_value);
        }
        let Values { dictionary, entries, plain } = &mut self.values;
        let marks = content.len();
        if let Some(known) = dictionary.as_ref()
            && !entries.is_empty()
        {
            push_numbers(&mut content, entries, known.entries());
            let plain_bytes = || entries.iter().map(|entry| known.plain_of(*entry).len()).sum::<usize>();
            // The first page shows whether the dictionary pays.
            if self.pages.has(Encoding::PLAIN_DICTIONARY) || content.len() - marks + known.plain.len() < plain_bytes() {
                entries.clear();
                return self.pages.add_rows(&content, has_value.len(), Encoding::PLAIN_DICTIONARY);
            }
            content.truncate(marks);
            for entry in entries.drain(..) {
                content.extend_from_slice(known.plain_of(entry));
            }
            *dictionary = None;
        } else if dictionary.is_some() {
            // Only NULLs. Readers take no page of a dictionary after a plain one.
            push_numbers(&mut content, &[], 1);
            return self.pages.add_rows(&content, has_value.len(), Encoding::PLAIN_DICTIONARY);
        }
        content.append(plain);
        memory::shrink(plain);
        self.pages.add_rows(&content, has_value.len(), Encoding::PLAIN)
    }

    fn end_dictionary(&mut self) -> Result<()> {
        if let Some(dictionary) = self.values.dictionary.take()
            && self.pages.has(Encoding::PLAIN_DICTIONARY)
        {
            self.pages.add_dictionary(&dictionary.plain, dictionary.entries())?;
        }
        Ok(())
    }

    fn statistics(&self) -> Statistics {
        fn between<T>(bounds: Option<(T, T)>, nulls: u64, is_signed: bool) -> ValueStatistics<T> {
            let (lowest, highest) = bounds.unzip();
            ValueStatistics::new(lowest, highest, None, Some(nulls), false).with_backwards_compatible_min_max(is_signed)
        }
        match self.column.physical_type() {
            Physical::INT32 => {
                between(self.numbers.map(|(low, high)| (low as i32, high as i32)), self.nulls, true).into()
            }
            Physical::INT64 => between(self.numbers, self.nulls, true).into(),
            _ => {
                let short = self.texts.clone().filter(|(low, high)| low.len().max(high.len()) <= MAX_BOUND_BYTES);
                between(short.map(|(low, high)| (ByteArray::from(low), high.into())), self.nulls, false).into()
            }
        }
    }

    pub fn append_to(mut self, group: &mut SerializedRowGroupWriter<impl Write + Send>) -> Result<()> {
        self.end_page()?;
        self.end_dictionary()?;
        group.append_column(&self.pages, self.pages.describe(self.column.clone(), Some(self.statistics()))?)
    }
}
