//! Sqoop 1's SequenceFile in the registry of formats.

use super::rows::{RowEncoding, record_class};
use super::{MAGIC, SequenceReader};
use crate::data::compression::Compression;
use crate::data::error::Result;
use crate::data::java::JavaType;
use crate::data::losses::Loss;
use crate::data::schema::{Column, ColumnType, Typing};
use crate::formats::format::Format;
use crate::formats::input::{Content, Packing};
use crate::formats::options::{FileFormat, WriteOptions};
use crate::formats::values::CodecContext;
use crate::formats::{Encoding, Input};

pub struct SqoopSequence;

impl Format for SqoopSequence {
    fn name(&self) -> &'static str {
        "sqoop_sequence"
    }

    fn title(&self) -> &'static str {
        "A SequenceFile"
    }

    fn typing(&self) -> Typing {
        Typing::Sqoop
    }

    fn names_its_columns(&self) -> bool {
        false
    }

    fn has_lob_references(&self) -> bool {
        true
    }

    fn codecs(&self) -> &'static [Compression] {
        &Compression::BLOCK_CODECS
    }

    fn stored_column(&self, _settings: &FileFormat, column: &Column) -> Option<Column> {
        Some(Column::new(&column.name, column.kind))
    }

    fn possible_losses(&self, _settings: &FileFormat, column: &Column) -> Vec<Loss> {
        match column.kind {
            ColumnType::Time | ColumnType::Duration => vec![Loss::MICROSECONDS],
            ColumnType::Timestamp => vec![Loss::SKIPPED_HOUR],
            _ => Vec::new(),
        }
    }

    fn encoding(
        &self,
        options: &WriteOptions,
        columns: &[Column],
        codec_context: &CodecContext,
    ) -> Result<Box<dyn Encoding>> {
        options.check_codec()?;
        Ok(Box::new(RowEncoding::new(options, columns, codec_context)))
    }

    fn recognise(&self, input: &Input, start: &[u8]) -> Result<Option<Content>> {
        if !start.starts_with(MAGIC) {
            return Ok(None);
        }
        let stream = Input { progress: None, ..input.clone() }.stream(0, 4 << 10);
        let file = SequenceReader::open(stream).map_err(|error| input.unpacking_failed(Packing::Sequence, error))?;
        // Any other SequenceFile is a wrapping of text.
        Ok(Some(match record_class(&file) {
            Some(class) => Content::Rows { class: class.to_owned(), codec: file.codec },
            None => Content::Text(Packing::Sequence),
        }))
    }

    fn verbatim_view(&self, settings: &FileFormat, columns: &[Column]) -> (FileFormat, Option<Vec<Column>>) {
        // An instant and a span of time go to milliseconds and back in any zone.
        let exact = |column: &Column| {
            let kind = match column.jdbc().class {
                JavaType::Timestamp => ColumnType::TimestampTz,
                JavaType::Time => ColumnType::Duration,
                class => class.kind(),
            };
            Column::new(&column.name, kind).with_jdbc(column.jdbc())
        };
        (settings.clone(), Some(columns.iter().map(exact).collect()))
    }
}
