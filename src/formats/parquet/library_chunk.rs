//! One column of a row group, where the `parquet` crate encodes its values. Its pages are packed and
//! labelled like the others.

use std::io::Write;
use std::sync::{Arc, Mutex};

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, Float32Type, Float64Type, Int64Type, TimestampMicrosecondType, UInt64Type};
use arrow_array::{Array, ArrayRef, Int64Array};
use arrow_cast::cast;
use arrow_schema::DataType;
use bytes::Bytes;
use parquet::basic::{Compression, Encoding, PageType};
use parquet::column::page::{CompressedPage, PageWriteSpec, PageWriter};
use parquet::column::writer::{ColumnCloseResult, ColumnWriter, ColumnWriterImpl, get_column_writer};
use parquet::data_type::{ByteArray, DataType as Stored, Int96};
use parquet::errors::ParquetError;
use parquet::file::properties::WriterPropertiesPtr;
use parquet::file::writer::SerializedRowGroupWriter;
use parquet::schema::types::ColumnDescPtr;

use super::JULIAN_DAY_OF_1970;
use super::levels::Entries;
use super::pages::Pages;
use crate::data::control::lock;
use crate::formats::values::calendar::DAY;

pub struct LibraryChunk {
    writer: ColumnWriter<'static>,
    pages: Arc<Mutex<Pages>>,
    /// The size of the values as they came, since the crate does not tell what it holds of them.
    pub bytes: usize,
    has_nan: bool,
}

struct SharedPages(Arc<Mutex<Pages>>);

impl PageWriter for SharedPages {
    fn write_page(&mut self, page: CompressedPage) -> Result<PageWriteSpec, ParquetError> {
        let mut pages = lock(&self.0);
        let count = page.num_values() as usize;
        match (page.page_type(), page.encoding()) {
            (PageType::DICTIONARY_PAGE, _) => pages.add_dictionary(page.data(), count)?,
            (_, Encoding::RLE_DICTIONARY) => pages.add_rows(page.data(), count, Encoding::PLAIN_DICTIONARY)?,
            (_, encoding) => pages.add_rows(page.data(), count, encoding)?,
        }
        // The crate's own account of offsets and sizes is not used.
        Ok(PageWriteSpec { page_type: page.page_type(), ..PageWriteSpec::default() })
    }

    fn close(&mut self) -> Result<(), ParquetError> {
        Ok(())
    }
}

impl LibraryChunk {
    /// `properties` must name no codec.
    pub fn new(column: ColumnDescPtr, properties: &WriterPropertiesPtr, codec: Compression) -> Self {
        let pages = Arc::new(Mutex::new(Pages::new(codec)));
        let writer = get_column_writer(column, Arc::clone(properties), Box::new(SharedPages(Arc::clone(&pages))));
        Self { writer, pages, bytes: 0, has_nan: false }
    }

    pub fn write(&mut self, array: &ArrayRef) -> Result<(), ParquetError> {
        let entries = Entries::of(array);
        self.bytes += entries.values.to_data().get_slice_memory_size()?;
        self.has_nan |= count_nans(&entries.values) > 0;
        write_values(&mut self.writer, &entries)
    }

    pub fn append_to(self, group: &mut SerializedRowGroupWriter<impl Write + Send>) -> Result<(), ParquetError> {
        let ColumnCloseResult { metadata, rows_written, .. } = self.writer.close()?;
        let pages = lock(&self.pages);
        // Bounds leave NaN out, and SQL sorts it above all numbers, so a reader would skip rows that its filter wants.
        let statistics = metadata.statistics().filter(|_| !self.has_nan).cloned();
        let described = pages.describe(metadata.column_descr_ptr(), statistics)?;
        // The pages count entries, of which a list has one for each item.
        group.append_column(&*pages, ColumnCloseResult { rows_written, ..described })
    }
}

/// 0 unless the array is of floats.
pub fn count_nans(array: &ArrayRef) -> usize {
    match array.data_type() {
        DataType::Float32 => array.as_primitive::<Float32Type>().iter().flatten().filter(|it| it.is_nan()).count(),
        DataType::Float64 => array.as_primitive::<Float64Type>().iter().flatten().filter(|it| it.is_nan()).count(),
        _ => 0,
    }
}

fn write_values(column: &mut ColumnWriter, entries: &Entries) -> Result<(), ParquetError> {
    fn write<T: Stored>(
        column: &mut ColumnWriterImpl<T>,
        entries: &Entries,
        present: impl Iterator<Item = T::T>,
    ) -> Result<(), ParquetError> {
        let repetitions =
            if column.get_descriptor().max_rep_level() > 0 { Some(&entries.repetitions[..]) } else { None };
        column.write_batch(&present.collect::<Vec<_>>(), Some(&entries.definitions), repetitions)?;
        Ok(())
    }
    let array = &entries.values;
    match column {
        ColumnWriter::BoolColumnWriter(column) => write(column, entries, array.as_boolean().iter().flatten()),
        ColumnWriter::Int32ColumnWriter(column) => {
            write(column, entries, integers(array)?.iter().flatten().map(|number| number as i32))
        }
        ColumnWriter::Int64ColumnWriter(column) => write(column, entries, integers(array)?.iter().flatten()),
        ColumnWriter::FloatColumnWriter(column) => {
            write(column, entries, array.as_primitive::<Float32Type>().iter().flatten())
        }
        ColumnWriter::DoubleColumnWriter(column) => {
            write(column, entries, array.as_primitive::<Float64Type>().iter().flatten())
        }
        ColumnWriter::Int96ColumnWriter(column) => {
            write(column, entries, array.as_primitive::<TimestampMicrosecondType>().iter().flatten().map(int96))
        }
        ColumnWriter::ByteArrayColumnWriter(column) => {
            let values = cast(array, &DataType::Binary)?;
            let values = values.as_binary::<i32>();
            let all = Bytes::copy_from_slice(values.value_data());
            let value = |row: usize| {
                ByteArray::from(
                    all.slice(values.value_offsets()[row] as usize..values.value_offsets()[row + 1] as usize),
                )
            };
            write(column, entries, (0..values.len()).filter(|row| values.is_valid(*row)).map(value))
        }
        ColumnWriter::FixedLenByteArrayColumnWriter(column) => {
            if let Some(values) = array.as_fixed_size_binary_opt() {
                return write(column, entries, values.iter().flatten().map(|bytes| bytes.to_vec().into()));
            }
            let numbers = array.as_primitive::<Decimal128Type>();
            let all: Bytes = numbers.iter().flatten().flat_map(i128::to_be_bytes).collect();
            let width = column.get_descriptor().type_length() as usize;
            write(
                column,
                entries,
                (16..=all.len()).step_by(16).map(|end| ByteArray::from(all.slice(end - width..end)).into()),
            )
        }
    }
}

/// The bits that Parquet stores. A cast would drop a decimal's places, and refuse the higher unsigned numbers.
fn integers(array: &ArrayRef) -> Result<Int64Array, ParquetError> {
    Ok(match array.data_type() {
        DataType::Decimal128(..) => array.as_primitive::<Decimal128Type>().unary(|digits| digits as i64),
        DataType::UInt64 => array.as_primitive::<UInt64Type>().unary(u64::cast_signed),
        _ => cast(array, &DataType::Int64)?.as_primitive::<Int64Type>().clone(),
    })
}

fn int96(micros: i64) -> Int96 {
    let mut value = Int96::new();
    let nanos = micros.rem_euclid(DAY) * 1000;
    value.set_data(nanos as u32, (nanos >> 32) as u32, (micros.div_euclid(DAY) + JULIAN_DAY_OF_1970) as u32);
    value
}
