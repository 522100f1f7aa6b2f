//! Reads Parquet as Arrow's own arrays, so that structs and maps can be written again as they are.
//!
//! The crate decodes pages that Ladle has fetched, checked and unpacked.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex};

use arrow_schema::{DataType, FieldRef, Fields, TimeUnit};
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, RowGroups};
use parquet::arrow::{ProjectionMask, parquet_to_arrow_field_levels, parquet_to_arrow_schema};
use parquet::basic::Type as Physical;
use parquet::column::page::{self, Page, PageIterator, PageMetadata};
use parquet::errors::ParquetError;
use parquet::file::metadata::{FileMetaData, ParquetMetaData, RowGroupMetaData};

use super::footer::{Footer, RowGroup};
use super::guard::guarded;
use super::page_reader::PageReader;
use super::read_ahead;
use crate::data::batch::BATCH_BYTES;
use crate::data::control::lock;
use crate::data::error::{Error, Result};
use crate::data::memory::Hold;
use crate::formats::Input;
use crate::formats::codecs::damaged;
use crate::formats::records::{EachBatch, MAX_BATCH_ROWS};

pub struct ArrowFile {
    input: Input,
    footer: Footer,
    /// Each has its id in its metadata, if the file gives one.
    pub fields: Fields,
}

/// The crate keeps only the text of an error, and a run needs to know whether it is transient.
type Failure = Arc<Mutex<Option<io::Error>>>;

fn failed(input: &Input, error: io::Error) -> Error {
    input.read_failed_in("as Parquet", error)
}

/// As nanoseconds, an INT96 from before 1677 or after 2262 would wrap around.
fn in_microseconds(field: &FieldRef) -> FieldRef {
    let kind = match field.data_type() {
        DataType::Timestamp(TimeUnit::Nanosecond, None) => DataType::Timestamp(TimeUnit::Microsecond, None),
        DataType::List(item) => DataType::List(in_microseconds(item)),
        DataType::Map(entry, is_sorted) => DataType::Map(in_microseconds(entry), *is_sorted),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(in_microseconds).collect()),
        other => other.clone(),
    };
    Arc::new(field.as_ref().clone().with_data_type(kind))
}

impl ArrowFile {
    pub fn open(input: &Input) -> Result<Self> {
        let footer = Footer::read(input).map_err(|error| failed(input, error))?;
        let schema = guarded(|| parquet_to_arrow_schema(&footer.schema, None)).map_err(|error| failed(input, error))?;
        let mut fields = schema.fields;
        if footer.schema.columns().iter().any(|column| column.physical_type() == Physical::INT96) {
            fields = fields.iter().map(in_microseconds).collect();
        }
        Ok(Self { input: input.clone(), footer, fields })
    }

    pub fn rows(&self) -> u64 {
        self.footer.rows()
    }

    /// Hands on all rows in order. `fields` are ascending, and at least one.
    pub fn read(&self, fields: &[usize], each: EachBatch) -> Result<()> {
        let schema = &self.footer.schema;
        let failed = |error| failed(&self.input, error);
        let mask = ProjectionMask::roots(schema, fields.iter().copied());
        let leaves = Vec::from_iter((0..schema.num_columns()).filter(|leaf| mask.leaf_included(*leaf)));
        let levels = guarded(|| parquet_to_arrow_field_levels(schema, mask, Some(&self.fields))).map_err(failed)?;
        for group in self.footer.groups.iter().filter(|group| group.rows > 0) {
            let mut hold = Hold::for_block(1);
            let columns = self.open_group(group, &leaves, &mut hold).map_err(failed)?;
            let batch_rows = (BATCH_BYTES / columns.row_bytes.max(1)).clamp(1, MAX_BATCH_ROWS);
            let mut batch_hold = Hold::for_row(2);
            batch_hold.resize(columns.row_bytes)?;
            let open = || ParquetRecordBatchReader::try_new_with_row_groups(&levels, &columns, batch_rows, None);
            let mut reader = guarded(open).map_err(failed)?;
            let mut rows = 0;
            let mut next = || guarded(|| Ok(reader.next().transpose()?));
            while let Some(batch) = next().map_err(|error| failed(lock(&columns.failure).take().unwrap_or(error)))? {
                let (_, arrays, count) = batch.into_parts();
                rows += count as u64;
                if rows > group.rows {
                    break;
                }
                each(arrays, count)?;
            }
            if rows != group.rows {
                return Err(failed(damaged(format_args!("a row group does not have its {} rows", group.rows))));
            }
        }
        Ok(())
    }

    fn open_group(&self, group: &RowGroup, leaves: &[usize], hold: &mut Hold) -> io::Result<Columns> {
        let places = Vec::from_iter(leaves.iter().map(|leaf| group.chunks[*leaf]));
        let failure = Failure::default();
        let mut pages = HashMap::new();
        let mut bytes = 0_u64;
        for ((leaf, place), fetched) in leaves.iter().zip(&places).zip(read_ahead::open(&self.input, &places, hold)?) {
            let mut reader = PageReader::new(fetched, *place);
            let first = reader.next(&mut |_| Ok(()))?;
            let mut value_bytes = size_of::<u64>() as u64;
            if let Some(Page::DictionaryPage { buf, num_values, .. }) = &first {
                value_bytes = buf.len() as u64 / u64::from(*num_values).max(1);
            }
            bytes = bytes.saturating_add(place.plain_length.max(place.values.saturating_mul(value_bytes)));
            pages.insert(*leaf, Pages { reader, first, failure: Arc::clone(&failure) });
        }
        let facts = FileMetaData::new(1, 0, None, None, Arc::clone(&self.footer.schema), None);
        Ok(Columns {
            pages: RefCell::new(pages),
            rows: group.rows as usize,
            row_bytes: (bytes / group.rows) as usize,
            metadata: ParquetMetaData::new(facts, Vec::new()),
            failure,
        })
    }
}

/// Those of one row group.
struct Columns {
    /// By the number of the leaf.
    pages: RefCell<HashMap<usize, Pages>>,
    rows: usize,
    /// An estimate, from the footer and the dictionaries.
    row_bytes: usize,
    /// The crate needs only its schema.
    metadata: ParquetMetaData,
    failure: Failure,
}

impl RowGroups for Columns {
    fn num_rows(&self) -> usize {
        self.rows
    }

    fn column_chunks(&self, leaf: usize) -> Result<Box<dyn PageIterator>, ParquetError> {
        Ok(Box::new(OneChunk(self.pages.borrow_mut().remove(&leaf))))
    }

    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(self.metadata.row_groups().iter())
    }

    fn metadata(&self) -> &ParquetMetaData {
        &self.metadata
    }
}

struct OneChunk(Option<Pages>);

impl Iterator for OneChunk {
    type Item = Result<Box<dyn page::PageReader>, ParquetError>;

    fn next(&mut self) -> Option<Self::Item> {
        Some(Ok(Box::new(self.0.take()?)))
    }
}

impl PageIterator for OneChunk {}

struct Pages {
    reader: PageReader,
    /// It was read to size the batches.
    first: Option<Page>,
    failure: Failure,
}

impl Iterator for Pages {
    type Item = Result<Page, ParquetError>;

    fn next(&mut self) -> Option<Self::Item> {
        page::PageReader::get_next_page(self).transpose()
    }
}

impl page::PageReader for Pages {
    fn get_next_page(&mut self) -> Result<Option<Page>, ParquetError> {
        if self.first.is_some() {
            return Ok(self.first.take());
        }
        self.reader.next(&mut |_| Ok(())).map_err(|error| {
            *lock(&self.failure) = Some(error);
            ParquetError::EOF("a page cannot be read".to_owned())
        })
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>, ParquetError> {
        Err(ParquetError::NYI("skipping rows".to_owned()))
    }

    fn skip_next_page(&mut self) -> Result<(), ParquetError> {
        Err(ParquetError::NYI("skipping rows".to_owned()))
    }

    fn at_record_boundary(&mut self) -> Result<bool, ParquetError> {
        Ok(!self.reader.has_values_left())
    }
}
