//! Avro in the registry of formats.

use super::schema::{as_stored, possible_losses};
use super::{AvroEncoding, AvroFile, MAGIC};
use crate::data::compression::Compression;
use crate::data::error::Result;
use crate::data::losses::Loss;
use crate::data::schema::{Column, Typing};
use crate::formats::format::Format;
use crate::formats::input::Content;
use crate::formats::options::{FileFormat, WriteOptions};
use crate::formats::values::CodecContext;
use crate::formats::{Encoding, Input};

pub struct Avro;

impl Format for Avro {
    fn name(&self) -> &'static str {
        "avro"
    }

    fn title(&self) -> &'static str {
        "Avro"
    }

    fn typing(&self) -> Typing {
        Typing::Exact
    }

    fn names_its_columns(&self) -> bool {
        true
    }

    fn codecs(&self) -> &'static [Compression] {
        &[Compression::Snappy, Compression::Deflate, Compression::Gzip, Compression::Bzip2, Compression::Zstd]
    }

    fn stored_column(&self, settings: &FileFormat, column: &Column) -> Option<Column> {
        Some(as_stored(column, settings))
    }

    fn encoding(
        &self,
        options: &WriteOptions,
        columns: &[Column],
        codec_context: &CodecContext,
    ) -> Result<Box<dyn Encoding>> {
        Ok(Box::new(AvroEncoding::new(options, columns, codec_context)?))
    }

    fn recognise(&self, input: &Input, start: &[u8]) -> Result<Option<Content>> {
        if !start.starts_with(MAGIC) {
            return Ok(None);
        }
        Ok(Some(Content::Records(Box::new(AvroFile::open(input)?))))
    }

    fn reserved_extension(&self) -> Option<&'static str> {
        Some(".avro")
    }
}

pub struct SqoopAvro;

impl Format for SqoopAvro {
    fn name(&self) -> &'static str {
        "sqoop_avro"
    }

    fn title(&self) -> &'static str {
        "Avro"
    }

    fn typing(&self) -> Typing {
        Typing::Sqoop
    }

    fn names_its_columns(&self) -> bool {
        true
    }

    fn has_lob_references(&self) -> bool {
        true
    }

    fn codecs(&self) -> &'static [Compression] {
        Avro.codecs()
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
        Ok(Box::new(AvroEncoding::new(options, columns, codec_context)?))
    }
}
