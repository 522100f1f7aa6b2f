//! The values of one column of a row group. The `parquet` crate decodes the pages, as far as it is told to.

use std::cell::Cell;
use std::collections::VecDeque;
use std::io;
use std::rc::Rc;
use std::sync::mpsc::{self, Receiver, Sender};

use arrow_array::ArrayRef;
use arrow_buffer::NullBuffer;
use parquet::basic::{Encoding, Type as Physical};
use parquet::column::page::{Page, PageMetadata};
use parquet::column::reader::ColumnReaderImpl;
use parquet::data_type::DataType;
use parquet::errors::ParquetError;
use parquet::schema::types::{ColumnDescPtr, ColumnDescriptor};

use super::guard::guarded;
use super::nested::{Leaf, Levels};
use super::page_reader::{MAX_PAGE_BYTES, PageReader};
use super::repetitions::Repetitions;
use crate::data::batch::{BATCH_BYTES, MAX_ROW_BYTES};
use crate::formats::codecs::{damaged, read_byte, read_varint};
use crate::formats::records::{ColumnReader, MAX_BATCH_ROWS};

/// The most that one call to the crate may make, and that the values which wait may keep of earlier pages.
const STEP_BYTES: usize = 16 << 20;

/// The large pages that all columns of a row group hold. Usual ones are not counted, so any width of table is read.
#[derive(Clone, Default)]
pub struct LargePages(Rc<Cell<usize>>);

impl LargePages {
    fn change(&self, old_bytes: usize, new_bytes: usize) -> io::Result<()> {
        let counted = |bytes: usize| if bytes > STEP_BYTES { bytes } else { 0 };
        self.0.set(self.0.get() - counted(old_bytes) + counted(new_bytes));
        if self.0.get() <= 2 * MAX_ROW_BYTES {
            return Ok(());
        }
        Err(io::Error::other(format!(
            "the pages of one row are larger than {} MiB together, which is the most that Ladle reads. \
             Unless the row is that large, write the file with fewer rows in a page",
            (2 * MAX_ROW_BYTES) >> 20
        )))
    }
}

/// Hands the crate the pages that have been checked.
struct Feed(Receiver<Page>);

impl Iterator for Feed {
    type Item = Result<Page, ParquetError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.try_recv().ok().map(Ok)
    }
}

impl parquet::column::page::PageReader for Feed {
    fn get_next_page(&mut self) -> Result<Option<Page>, ParquetError> {
        self.next().transpose()
    }

    /// The crate only looks ahead in a column with repetition levels.
    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>, ParquetError> {
        Err(ParquetError::NYI("a nested column".to_owned()))
    }

    fn skip_next_page(&mut self) -> Result<(), ParquetError> {
        self.get_next_page()?;
        Ok(())
    }
}

/// Makes an array of the values that are not NULL, and the marks of those that are.
pub type Assemble<T> = Box<dyn Fn(&[T], Option<NullBuffer>) -> ArrayRef>;

pub struct ParquetColumn<T: DataType> {
    column: ColumnDescPtr,
    pages: PageReader,
    feed: Sender<Page>,
    decoder: ColumnReaderImpl<T>,
    assemble: Assemble<T::T>,
    /// For a type whose values differ in size, or may be wide.
    length_of: Option<fn(&T::T) -> usize>,
    large_pages: LargePages,
    page_bytes: usize,
    left_in_page: usize,
    /// How many rows of this page may be decoded at once.
    step: usize,
    /// The rows that wait. An optional column has a level for each, which is its highest for a value.
    rows: usize,
    levels: Vec<i16>,
    values: Vec<T::T>,
    value_bytes: usize,
    /// The size of the pages that `values` may point into.
    held_bytes: usize,
    /// What only a leaf of a nested column has. Its entries count as rows.
    entries: Entries,
}

#[derive(Default)]
struct Entries {
    /// Those that are not decoded yet.
    left: u64,
    of_page: Repetitions,
    /// The levels of those that wait, which the column's own list then lacks.
    waiting: VecDeque<Levels>,
    /// How many of the column's values belong to passed ones.
    passed_values: usize,
}

impl<T: DataType> ParquetColumn<T> {
    pub fn new(
        column: ColumnDescPtr,
        pages: PageReader,
        entries: u64,
        large_pages: LargePages,
        assemble: Assemble<T::T>,
        length_of: Option<fn(&T::T) -> usize>,
    ) -> Self {
        let (feed, receiver) = mpsc::channel();
        let unrepeated =
            ColumnDescriptor::new(column.self_type_ptr(), column.max_def_level(), 0, column.path().clone());
        Self {
            decoder: ColumnReaderImpl::new(unrepeated.into(), Box::new(Feed(receiver))),
            column,
            pages,
            feed,
            assemble,
            length_of,
            large_pages,
            page_bytes: 0,
            left_in_page: 0,
            step: 0,
            rows: 0,
            levels: Vec::new(),
            values: Vec::new(),
            value_bytes: 0,
            held_bytes: 0,
            entries: Entries { left: entries, ..Entries::default() },
        }
    }

    fn is_optional(&self) -> bool {
        self.column.max_def_level() > 0
    }

    fn next_page(&mut self) -> io::Result<Option<Page>> {
        let Self { pages, large_pages, page_bytes, .. } = self;
        pages.next(&mut |bytes| large_pages.change(std::mem::replace(page_bytes, bytes), bytes))
    }

    /// The crate reserves memory for the counts that a page declares, so they are checked first.
    fn turn_page(&mut self) -> io::Result<()> {
        let fixed_length = self.column.type_length().max(0) as usize;
        let least_bits = match self.column.physical_type() {
            Physical::BOOLEAN => 1,
            Physical::FIXED_LEN_BYTE_ARRAY if fixed_length > MAX_PAGE_BYTES => {
                return Err(damaged("its type is too long"));
            }
            Physical::FIXED_LEN_BYTE_ARRAY => 8 * fixed_length.max(1),
            _ => 32,
        };
        let mut has_dictionary = false;
        while self.left_in_page == 0 {
            let mut page = self.next_page()?.ok_or_else(|| damaged("its pages hold fewer rows than it declares"))?;
            let count = page.num_values() as usize;
            if page.is_dictionary_page() {
                let fits = count <= 8 * page.buffer().len() / least_bits && count * size_of::<T::T>() <= MAX_PAGE_BYTES;
                if !fits || std::mem::replace(&mut has_dictionary, true) {
                    return Err(damaged("its dictionary is not what it declares"));
                }
                // It stays counted to the end of the row group.
                self.page_bytes = 0;
            } else {
                if self.column.max_rep_level() > 0 {
                    self.entries.of_page = Repetitions::cut_from(&mut page, self.column.max_rep_level())?;
                }
                check_lengths(&page, self.is_optional())?;
                // Each value of this encoding is built anew, and may be as long as the whole page.
                let is_rebuilt = page.encoding() == Encoding::DELTA_BYTE_ARRAY;
                let longest = if is_rebuilt { page.buffer().len() } else { least_bits / 8 };
                self.step = (STEP_BYTES / longest.max(1)).max(1);
                self.left_in_page = count;
                self.held_bytes += page.buffer().len();
            }
            self.feed.send(page).map_err(io::Error::other)?;
        }
        Ok(())
    }

    /// Decodes at most so many rows of the present page, and tells how many.
    fn decode(&mut self, most: usize) -> io::Result<usize> {
        let count = most.min(self.left_in_page).min(self.step);
        let before = self.values.len();
        let (read, ..) = guarded(|| self.decoder.read_records(count, Some(&mut self.levels), None, &mut self.values))?;
        let known = 0..=self.column.max_def_level();
        if read != count || self.levels[self.levels.len().saturating_sub(count)..].iter().any(|it| !known.contains(it))
        {
            return Err(damaged("a page does not hold the rows that it declares"));
        }
        self.value_bytes += self.bytes_of(&self.values[before..]);
        self.left_in_page -= count;
        Ok(count)
    }

    fn bytes_of(&self, values: &[T::T]) -> usize {
        self.length_of.map_or(0, |length_of| values.iter().map(length_of).sum())
    }
}

impl<T: DataType> ColumnReader for ParquetColumn<T> {
    fn look_ahead(&mut self, rows: usize) -> io::Result<usize> {
        if self.rows == 0 {
            self.held_bytes = if self.left_in_page > 0 { self.page_bytes } else { 0 };
        }
        while self.rows < rows && self.value_bytes < BATCH_BYTES {
            if self.left_in_page == 0 {
                if self.rows > 0 && self.held_bytes > STEP_BYTES {
                    break;
                }
                self.turn_page()?;
            }
            self.rows += self.decode(rows - self.rows)?;
        }
        Ok(self.rows)
    }

    fn add_lengths(&self, row_bytes: &mut [usize]) {
        let Some(length_of) = self.length_of else { return };
        let with_values = row_bytes.iter_mut().enumerate().filter(|(row, _)| self.levels.get(*row) != Some(&0));
        for ((_, bytes), value) in with_values.zip(&self.values) {
            *bytes += length_of(value);
        }
    }

    fn take(&mut self, rows: usize) -> io::Result<ArrayRef> {
        let mut nulls = None;
        if self.is_optional() {
            let marks: NullBuffer = self.levels.drain(..rows).map(|level| level == 1).collect();
            nulls = Some(marks).filter(|marks| marks.null_count() > 0);
        }
        let count = rows - nulls.as_ref().map_or(0, NullBuffer::null_count);
        let array = (self.assemble)(&self.values[..count], nulls);
        self.value_bytes -= self.bytes_of(&self.values[..count]);
        self.values.drain(..count);
        self.rows -= rows;
        Ok(array)
    }

    fn finish(&mut self) -> io::Result<()> {
        // A column without rows may still have an empty dictionary.
        let is_empty = |page: Page| page.num_values() == 0;
        if self.rows + self.left_in_page + self.entries.waiting.len() == 0 && self.next_page()?.is_none_or(is_empty) {
            Ok(())
        } else {
            Err(damaged("its pages hold more rows than it declares"))
        }
    }
}

impl<T: DataType> Leaf for ParquetColumn<T> {
    fn peek(&mut self) -> io::Result<Option<Levels>> {
        if self.entries.waiting.is_empty() && self.entries.left > 0 {
            if self.left_in_page == 0 {
                self.turn_page()?;
            }
            let count = self.decode(self.entries.left.min(MAX_BATCH_ROWS as u64) as usize)?;
            self.entries.left -= count as u64;
            for entry in 0..count {
                let repetition = if self.column.max_rep_level() > 0 { self.entries.of_page.next()? } else { 0 };
                let definition = self.levels.get(entry).copied().unwrap_or_default();
                self.entries.waiting.push_back(Levels { definition, repetition });
            }
            self.levels.clear();
        }
        Ok(self.entries.waiting.front().copied())
    }

    fn pass(&mut self) -> Option<usize> {
        self.entries.waiting.pop_front().filter(|levels| levels.definition == self.column.max_def_level())?;
        let value = self.values.get(self.entries.passed_values)?;
        self.entries.passed_values += 1;
        Some(self.length_of.map_or(0, |length_of| length_of(value)))
    }

    fn take_passed(&mut self) -> ArrayRef {
        let count = std::mem::take(&mut self.entries.passed_values);
        let array = (self.assemble)(&self.values[..count], None);
        self.values.drain(..count);
        array
    }
}

/// The two encodings of bytes that start with lists of all their lengths must declare no more than the page has.
fn check_lengths(page: &Page, is_optional: bool) -> io::Result<()> {
    let lists = match page.encoding() {
        Encoding::DELTA_LENGTH_BYTE_ARRAY => 1,
        Encoding::DELTA_BYTE_ARRAY => 2,
        _ => return Ok(()),
    };
    let level_bytes = match page {
        Page::DataPageV2 { def_levels_byte_len, rep_levels_byte_len, .. } => {
            Some(*def_levels_byte_len as usize + *rep_levels_byte_len as usize)
        }
        _ if !is_optional => Some(0),
        Page::DataPage { def_level_encoding: Encoding::RLE, buf, .. } => {
            buf.first_chunk().map(|length| 4 + u32::from_le_bytes(*length) as usize)
        }
        _ => Some(page.num_values().div_ceil(8) as usize),
    };
    let wrong = || damaged("the lengths in a page do not fit it");
    let mut rest = level_bytes.and_then(|start| page.buffer().get(start..)).ok_or_else(wrong)?;
    let most = u64::from(page.num_values()).min((MAX_PAGE_BYTES / size_of::<i32>()) as u64);
    for _ in 0..lists {
        if !rest.is_empty() {
            skip_lengths(&mut rest, most).ok_or_else(wrong)?;
        }
    }
    Ok(())
}

/// Passes over a list of at most `most` integers in the encoding `DELTA_BINARY_PACKED`.
fn skip_lengths(rest: &mut &[u8], most: u64) -> Option<()> {
    let number = |rest: &mut &[u8]| read_varint(|| read_byte(rest)).ok();
    let block = number(rest)?;
    let parts = number(rest)?;
    let count = number(rest).filter(|count| *count <= most)?;
    let _first = number(rest)?;
    let in_part = block.checked_div(parts).filter(|values| *values > 0)?;
    let mut left = count.saturating_sub(1);
    while left > 0 {
        let _least_step = number(rest)?;
        for width in rest.split_off(..parts as usize)? {
            if left > 0 {
                let length = in_part.checked_mul((*width).into())? / 8;
                *rest = rest.get(length as usize..).unwrap_or_default();
                left = left.saturating_sub(in_part);
            }
        }
    }
    Some(())
}
