//! Writes batches as Parquet.

use std::sync::Arc;

use arrow_schema::{Field, Schema};
use parquet::arrow::add_encoded_arrow_schema_to_metadata;
use parquet::basic::{Compression as Codec, GzipLevel, ZstdLevel};
use parquet::errors::ParquetError;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterPropertiesBuilder};

use super::file_writer::{FileSchema, FileWriter};
use super::{SCHEMA_KEYS, types};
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

/// A column with more distinct values than fit here gains little from a dictionary, and pays for every lookup.
const DICTIONARY_BYTES: usize = 128 << 10;

/// A column of a file with the database's types.
pub fn as_stored(column: &Column) -> Column {
    exact_column(column, |kind| kind)
}

pub struct ParquetEncoding {
    storing: Storing,
    schema: Arc<FileSchema>,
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
        let stored_schema = types::stored_schema(&schema, format.typing(), &[]).map_err(failed)?;
        let mut properties = properties().set_key_value_metadata(Some(notes)).build();
        add_encoded_arrow_schema_to_metadata(&schema, &mut properties);
        Ok(Self { storing, schema: FileSchema::new(schema, stored_schema, properties, codec(*compression)?).into() })
    }
}

impl Encoding for ParquetEncoding {
    fn start(&self, file: Box<dyn OutputFile>) -> Result<Box<dyn Encoder + '_>> {
        Ok(Box::new(ParquetEncoder { storing: &self.storing, writer: FileWriter::new(&self.schema, file)? }))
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

struct ParquetEncoder<'a> {
    storing: &'a Storing,
    writer: FileWriter,
}

impl Encoder for ParquetEncoder<'_> {
    fn write(&mut self, batch: &Batch, sum: &mut Checksum) -> Result<()> {
        let arrays = self.storing.apply(batch)?;
        sum.add(checksum::of_rows(&arrays, batch.rows));
        self.writer.write(&arrays, batch.rows)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.writer.finish().map(drop)
    }
}
