//! ORC in the registry of formats.

use super::MAGIC;
use super::reader::OrcFile;
use super::writer::{OrcEncoding, as_stored};
use crate::data::compression::Compression;
use crate::data::error::Result;
use crate::data::schema::{Column, Typing};
use crate::formats::format::Format;
use crate::formats::input::Content;
use crate::formats::options::{FileFormat, WriteOptions};
use crate::formats::values::CodecContext;
use crate::formats::{Encoding, Input};

pub struct Orc;

impl Format for Orc {
    fn name(&self) -> &'static str {
        "orc"
    }

    fn title(&self) -> &'static str {
        "ORC"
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
        &[Compression::Snappy, Compression::Deflate, Compression::Gzip, Compression::Lz4, Compression::Zstd]
    }

    fn stored_column(&self, _settings: &FileFormat, column: &Column) -> Option<Column> {
        Some(as_stored(column))
    }

    fn encoding(
        &self,
        options: &WriteOptions,
        columns: &[Column],
        codec_context: &CodecContext,
    ) -> Result<Box<dyn Encoding>> {
        Ok(Box::new(OrcEncoding::new(options.compression, columns, codec_context)?))
    }

    fn recognise(&self, input: &Input, start: &[u8]) -> Result<Option<Content>> {
        if start.starts_with(MAGIC) && input.confirms_magic(start, ".orc", |end| end.starts_with(b"\x03ORC"))? {
            return Ok(Some(Content::Records(Box::new(OrcFile::open(input)?))));
        }
        Ok(None)
    }

    fn reserved_extension(&self) -> Option<&'static str> {
        Some(".orc")
    }
}
