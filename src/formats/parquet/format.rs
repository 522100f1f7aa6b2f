//! Parquet in the registry of formats.

use super::ENCRYPTED;
use super::reader::ParquetFile;
use super::writer::{self, ParquetEncoding};
use crate::data::compression::Compression;
use crate::data::error::Result;
use crate::data::losses::Loss;
use crate::data::schema::{Column, Typing};
use crate::formats::avro::schema::{as_stored, possible_losses};
use crate::formats::format::Format;
use crate::formats::input::Content;
use crate::formats::options::{FileFormat, WriteOptions};
use crate::formats::values::CodecContext;
use crate::formats::{Encoding, Input};

pub struct Parquet;

impl Format for Parquet {
    fn name(&self) -> &'static str {
        "parquet"
    }

    fn title(&self) -> &'static str {
        "Parquet"
    }

    fn typing(&self) -> Typing {
        Typing::Exact
    }

    fn names_its_columns(&self) -> bool {
        true
    }

    fn is_columnar(&self) -> bool {
        true
    }

    fn codecs(&self) -> &'static [Compression] {
        &[Compression::Snappy, Compression::Gzip, Compression::Zstd, Compression::Lz4]
    }

    fn stored_column(&self, _settings: &FileFormat, column: &Column) -> Option<Column> {
        Some(writer::as_stored(column))
    }

    fn encoding(
        &self,
        options: &WriteOptions,
        columns: &[Column],
        codec_context: &CodecContext,
    ) -> Result<Box<dyn Encoding>> {
        Ok(Box::new(ParquetEncoding::new(options, columns, codec_context)?))
    }

    fn recognise(&self, input: &Input, start: &[u8]) -> Result<Option<Content>> {
        let has_magic = |magic: &[u8]| -> Result<bool> {
            Ok(start.starts_with(magic) && input.confirms_magic(start, ".parquet", |end| end.ends_with(magic))?)
        };
        if has_magic(b"PARE")? {
            return Err(input.failed(ENCRYPTED));
        }
        if has_magic(b"PAR1")? {
            return Ok(Some(Content::Records(Box::new(ParquetFile::open(input)?))));
        }
        Ok(None)
    }

    fn reserved_extension(&self) -> Option<&'static str> {
        Some(".parquet")
    }
}

pub struct SqoopParquet;

impl Format for SqoopParquet {
    fn name(&self) -> &'static str {
        "sqoop_parquet"
    }

    fn title(&self) -> &'static str {
        "Parquet"
    }

    fn typing(&self) -> Typing {
        Typing::Sqoop
    }

    fn names_its_columns(&self) -> bool {
        true
    }

    fn is_columnar(&self) -> bool {
        true
    }

    fn has_lob_references(&self) -> bool {
        true
    }

    fn codecs(&self) -> &'static [Compression] {
        Parquet.codecs()
    }

    fn stored_column(&self, settings: &FileFormat, column: &Column) -> Option<Column> {
        Some(as_stored(column, settings))
    }

    fn possible_losses(&self, settings: &FileFormat, column: &Column) -> Vec<Loss> {
        possible_losses(column, settings)
    }

    fn encoding(
        &self,
        options: &WriteOptions,
        columns: &[Column],
        codec_context: &CodecContext,
    ) -> Result<Box<dyn Encoding>> {
        Ok(Box::new(ParquetEncoding::new(options, columns, codec_context)?))
    }
}
