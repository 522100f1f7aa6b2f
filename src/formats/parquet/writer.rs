//! Writes batches as Parquet.

use std::io::BufWriter;
use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_schema::{Field, Schema};
use parquet::arrow::add_encoded_arrow_schema_to_metadata;
use parquet::basic::{Compression as Codec, GzipLevel, ZstdLevel};
use parquet::errors::ParquetError;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterPropertiesBuilder};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::TypePtr;

use super::chunk::Chunk;
use super::{LibraryChunk, SCHEMA_KEYS, types};
use crate::data::batch::Batch;
use crate::data::compression::Compression;
use crate::data::error::{Error, Result};
use crate::data::schema::{Column, Typing};
use crate::formats::avro::schema::{all_as_stored, schema};
use crate::formats::checksum::Checksum;
use crate::formats::format::unsupported_codec;
use crate::formats::options::WriteOptions;
use crate::formats::stored::{Storing, exact_column};
use crate::formats::values::{CodecContext, lists};
use crate::formats::{Encoder, Encoding, checksum, write_failed};
use crate::storage::OutputFile;

/// A row group is built in memory, so this bounds what each open file takes.
const ROW_GROUP_BYTES: usize = 8 << 20;
const ROW_GROUP_ROWS: usize = 1 << 20;
/// The library writes in pieces of 8 KiB.
const WRITE_BYTES: usize = 256 << 10;
/// A column with more distinct values than fit here gains little from a dictionary, and pays for every lookup.
const DICTIONARY_BYTES: usize = 128 << 10;

/// A column of a file with the database's types.
pub fn as_stored(column: &Column) -> Column {
    exact_column(column, |kind| kind)
}

pub struct ParquetEncoding {
    storing: Storing,
    schema: Schema,
    stored_schema: TypePtr,
    properties: Arc<WriterProperties>,
    codec: Codec,
}

impl ParquetEncoding {
    pub fn new(spec: &WriteOptions, columns: &[Column], codec_context: &CodecContext) -> Result<Self> {
        let WriteOptions { format, compression, record, .. } = spec;
        let is_sqoop = format.typing() == Typing::Sqoop;
        let stored = if is_sqoop { all_as_stored(columns, format) } else { columns.iter().map(as_stored).collect() };
        let storing = Storing::new("Parquet", columns, stored, codec_context)?;
        let notes = if is_sqoop {
            // Readers that go through Avro know the file by this.
            vec![KeyValue::new(SCHEMA_KEYS[0].to_owned(), schema(columns, format, record).to_string())]
        } else {
            types::notes_for_readers(&storing.columns)
        };
        let fields: Vec<_> =
            storing.columns.iter().map(|column| Field::new(&column.name, lists::arrow_type(column), true)).collect();
        let schema = Schema::new(fields);
        let stored_schema = types::stored_schema(&schema, format.typing()).map_err(failed)?;
        let mut properties = properties().set_key_value_metadata(Some(notes)).build();
        add_encoded_arrow_schema_to_metadata(&schema, &mut properties);
        Ok(Self { storing, schema, stored_schema, properties: properties.into(), codec: codec(*compression)? })
    }
}

impl Encoding for ParquetEncoding {
    fn start(&self, file: Box<dyn OutputFile>) -> Result<Box<dyn Encoder + '_>> {
        let file = BufWriter::with_capacity(WRITE_BYTES, file);
        let writer = SerializedFileWriter::new(file, Arc::clone(&self.stored_schema), Arc::clone(&self.properties));
        Ok(Box::new(ParquetEncoder { encoding: self, writer: writer.map_err(failed)?, columns: Vec::new(), rows: 0 }))
    }

    fn extension(&self) -> String {
        ".parquet".to_owned()
    }
}

pub fn codec(compression: Option<Compression>) -> Result<Codec> {
    Ok(match compression {
        None | Some(Compression::Snappy) => Codec::SNAPPY,
        Some(Compression::None) => Codec::UNCOMPRESSED,
        Some(Compression::Gzip) => Codec::GZIP(GzipLevel::default()),
        Some(Compression::Zstd) => Codec::ZSTD(ZstdLevel::default()),
        Some(Compression::Lz4) => Codec::LZ4,
        Some(other) => return Err(unsupported_codec(&super::Parquet, other)),
    })
}

/// They name no codec, since the crate packs no page.
pub fn properties() -> WriterPropertiesBuilder {
    WriterProperties::builder()
        .set_offset_index_disabled(true)
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_dictionary_page_size_limit(DICTIONARY_BYTES)
}

pub fn failed(error: ParquetError) -> Error {
    match error {
        ParquetError::External(cause) => write_failed(std::io::Error::other(cause)),
        other => Error::internal(other),
    }
}

enum ColumnWriter {
    Own(Box<Chunk>),
    Library(Box<LibraryChunk>),
}

struct ParquetEncoder<'a> {
    encoding: &'a ParquetEncoding,
    writer: SerializedFileWriter<BufWriter<Box<dyn OutputFile>>>,
    /// The columns of the open row group.
    columns: Vec<ColumnWriter>,
    rows: usize,
}

impl ParquetEncoder<'_> {
    fn start_row_group(&self) -> Vec<ColumnWriter> {
        let ParquetEncoding { properties, codec, .. } = self.encoding;
        let mut writers = Vec::new();
        for (column, field) in self.writer.schema_descr().columns().iter().zip(self.encoding.schema.fields()) {
            writers.push(match Chunk::new(Arc::clone(column), field.data_type(), *codec) {
                Some(chunk) => ColumnWriter::Own(chunk.into()),
                None => ColumnWriter::Library(LibraryChunk::new(Arc::clone(column), properties, *codec).into()),
            });
        }
        writers
    }

    fn add(&mut self, arrays: &[ArrayRef], rows: usize) -> Result<(), ParquetError> {
        if self.rows == 0 {
            self.columns = self.start_row_group();
        }
        let mut bytes = 0;
        for ((column, array), field) in self.columns.iter_mut().zip(arrays).zip(self.encoding.schema.fields()) {
            if array.data_type() != field.data_type() {
                return Err(ParquetError::General(format!(
                    "column {} has come as {}",
                    field.name(),
                    array.data_type()
                )));
            }
            bytes += match column {
                ColumnWriter::Own(chunk) => chunk.write(array).map(|()| chunk.bytes())?,
                ColumnWriter::Library(chunk) => chunk.write(array).map(|()| chunk.bytes)?,
            };
        }
        self.rows += rows;
        if bytes >= ROW_GROUP_BYTES || self.rows >= ROW_GROUP_ROWS { self.end_row_group() } else { Ok(()) }
    }

    fn end_row_group(&mut self) -> Result<(), ParquetError> {
        if std::mem::take(&mut self.rows) == 0 {
            return Ok(());
        }
        let mut group = self.writer.next_row_group()?;
        for column in self.columns.drain(..) {
            match column {
                ColumnWriter::Own(chunk) => chunk.append_to(&mut group)?,
                ColumnWriter::Library(chunk) => chunk.append_to(&mut group)?,
            }
        }
        group.close()?;
        Ok(())
    }
}

impl Encoder for ParquetEncoder<'_> {
    fn write(&mut self, batch: &Batch, sum: &mut Checksum) -> Result<()> {
        let arrays = self.encoding.storing.apply(batch)?;
        sum.add(checksum::of_rows(&arrays, batch.rows));
        self.add(&arrays, batch.rows).map_err(failed)
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        let buffered = self.end_row_group().and_then(|()| self.writer.into_inner()).map_err(failed)?;
        buffered.into_inner().map_err(|error| error.into_error()).and_then(|file| file.close()).map_err(write_failed)
    }
}
