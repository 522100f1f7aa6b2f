//! The formats of delimited text in the registry of formats.

use super::{Dialect, TextEncoding, reader};
use crate::data::batch::Deliver;
use crate::data::compression::Compression;
use crate::data::error::{Error, Result};
use crate::data::losses::Loss;
use crate::data::schema::{Column, ColumnType, Typing};
use crate::data::target::Target;
use crate::formats::format::{Format, TextDecoder};
use crate::formats::input::Packing;
use crate::formats::options::{FileFormat, WriteOptions};
use crate::formats::values::CodecContext;
use crate::formats::{Decoding, Encoding, Input};

pub struct SqoopText;

impl Format for SqoopText {
    fn name(&self) -> &'static str {
        "sqoop_text"
    }

    fn title(&self) -> &'static str {
        "Text"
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

    fn possible_losses(&self, settings: &FileFormat, column: &Column) -> Vec<Loss> {
        let FileFormat::SqoopText(text) = settings else { return Vec::new() };
        let mut losses = Vec::new();
        if column.kind.is_string() {
            if text.escape.is_none() {
                losses.push(if text.encloser.is_some() { Loss::BARE_ENCLOSER } else { Loss::BARE_DELIMITER });
            }
            losses.push(Loss::LOOKS_LIKE_NULL);
        }
        if matches!(column.kind, ColumnType::Time | ColumnType::Duration) {
            losses.push(Loss::TIME_FRACTION);
        }
        if column.kind == ColumnType::TimestampTz {
            losses.push(Loss::REPEATED_HOUR);
        }
        losses
    }

    fn encoding(
        &self,
        options: &WriteOptions,
        columns: &[Column],
        codec_context: &CodecContext,
    ) -> Result<Box<dyn Encoding>> {
        text_encoding(options, columns, codec_context)
    }

    fn text_decoder(&self) -> Option<&'static dyn TextDecoder> {
        Some(&DelimitedDecoder)
    }

    fn dialect(&self, settings: &FileFormat) -> Result<Option<Dialect>> {
        Dialect::of(settings)
    }

    fn verbatim_view(&self, settings: &FileFormat, columns: &[Column]) -> (FileFormat, Option<Vec<Column>>) {
        let mut settings = settings.clone();
        if let FileFormat::SqoopText(text) = &mut settings {
            text.hive_delimiter_replacement = None;
        }
        (settings, Some(as_text(columns, |_| false)))
    }
}

/// Sqoop 2's text, in a plain file or in a SequenceFile.
pub struct Sqoop2Text {
    name: &'static str,
    title: &'static str,
    codecs: &'static [Compression],
}

pub const SQOOP2_CSV: Sqoop2Text = Sqoop2Text { name: "sqoop2_csv", title: "Text", codecs: &Compression::CODECS };
pub const SQOOP2_SEQUENCE: Sqoop2Text =
    Sqoop2Text { name: "sqoop2_sequence", title: "A SequenceFile", codecs: &Compression::BLOCK_CODECS };

impl Format for Sqoop2Text {
    fn name(&self) -> &'static str {
        self.name
    }

    fn title(&self) -> &'static str {
        self.title
    }

    fn typing(&self) -> Typing {
        Typing::Sqoop
    }

    fn names_its_columns(&self) -> bool {
        false
    }

    fn codecs(&self) -> &'static [Compression] {
        self.codecs
    }

    fn encoding(
        &self,
        options: &WriteOptions,
        columns: &[Column],
        codec_context: &CodecContext,
    ) -> Result<Box<dyn Encoding>> {
        options.check_codec()?;
        text_encoding(options, columns, codec_context)
    }

    fn text_decoder(&self) -> Option<&'static dyn TextDecoder> {
        Some(&DelimitedDecoder)
    }

    fn dialect(&self, settings: &FileFormat) -> Result<Option<Dialect>> {
        Dialect::of(settings)
    }

    fn verbatim_view(&self, settings: &FileFormat, columns: &[Column]) -> (FileFormat, Option<Vec<Column>>) {
        (settings.clone(), Some(columns.to_vec()))
    }
}

pub struct Csv;

impl Format for Csv {
    fn name(&self) -> &'static str {
        "csv"
    }

    fn title(&self) -> &'static str {
        "CSV"
    }

    fn typing(&self) -> Typing {
        Typing::Exact
    }

    fn names_its_columns(&self) -> bool {
        true
    }

    fn encoding(
        &self,
        options: &WriteOptions,
        columns: &[Column],
        codec_context: &CodecContext,
    ) -> Result<Box<dyn Encoding>> {
        text_encoding(options, columns, codec_context)
    }

    fn text_decoder(&self) -> Option<&'static dyn TextDecoder> {
        Some(&DelimitedDecoder)
    }

    fn dialect(&self, settings: &FileFormat) -> Result<Option<Dialect>> {
        Dialect::of(settings)
    }

    fn claims_text_file(&self, url: &str, assumed: &FileFormat) -> bool {
        // Only a part file is known to be Ladle's CSV. Any other may be Sqoop's text under that extension.
        url.ends_with(".csv") && url.contains("/part-") && matches!(assumed, FileFormat::SqoopText(_))
    }

    fn verbatim_view(&self, settings: &FileFormat, columns: &[Column]) -> (FileFormat, Option<Vec<Column>>) {
        (settings.clone(), Some(as_text(columns, |_| false)))
    }
}

pub struct PostgresText;

impl Format for PostgresText {
    fn name(&self) -> &'static str {
        "postgres_text"
    }

    fn title(&self) -> &'static str {
        "Text"
    }

    fn typing(&self) -> Typing {
        Typing::Dumped
    }

    fn names_its_columns(&self) -> bool {
        false
    }

    fn encoding(
        &self,
        options: &WriteOptions,
        columns: &[Column],
        codec_context: &CodecContext,
    ) -> Result<Box<dyn Encoding>> {
        text_encoding(options, columns, codec_context)
    }

    fn text_decoder(&self) -> Option<&'static dyn TextDecoder> {
        Some(&DelimitedDecoder)
    }

    fn dialect(&self, settings: &FileFormat) -> Result<Option<Dialect>> {
        Dialect::of(settings)
    }

    fn verbatim_view(&self, settings: &FileFormat, columns: &[Column]) -> (FileFormat, Option<Vec<Column>>) {
        (settings.clone(), Some(as_text(columns, |_| false)))
    }
}

pub struct MysqlText;

impl Format for MysqlText {
    fn name(&self) -> &'static str {
        "mysql_text"
    }

    fn title(&self) -> &'static str {
        "Text"
    }

    fn typing(&self) -> Typing {
        Typing::Dumped
    }

    fn names_its_columns(&self) -> bool {
        false
    }

    fn possible_losses(&self, settings: &FileFormat, column: &Column) -> Vec<Loss> {
        match settings {
            FileFormat::MysqlText(text) if !column.kind.is_number() && !text.is_like_mysql() => {
                vec![Loss::BARE_DELIMITER]
            }
            _ => Vec::new(),
        }
    }

    fn encoding(
        &self,
        options: &WriteOptions,
        columns: &[Column],
        codec_context: &CodecContext,
    ) -> Result<Box<dyn Encoding>> {
        text_encoding(options, columns, codec_context)
    }

    fn text_decoder(&self) -> Option<&'static dyn TextDecoder> {
        Some(&DelimitedDecoder)
    }

    fn dialect(&self, settings: &FileFormat) -> Result<Option<Dialect>> {
        Dialect::of(settings)
    }

    fn verbatim_view(&self, settings: &FileFormat, columns: &[Column]) -> (FileFormat, Option<Vec<Column>>) {
        (settings.clone(), Some(as_text(columns, |kind| kind.is_number() || kind == ColumnType::Binary)))
    }
}

fn text_encoding(
    options: &WriteOptions,
    columns: &[Column],
    codec_context: &CodecContext,
) -> Result<Box<dyn Encoding>> {
    let dialect = Dialect::of(&options.format)?.ok_or_else(no_dialect)?;
    Ok(Box::new(TextEncoding::new(dialect, &options.format, options.compression, columns, codec_context)?))
}

fn no_dialect() -> Error {
    Error::internal("a format of delimited text has no dialect")
}

/// Makes text columns of all but those whose type is kept.
fn as_text(columns: &[Column], keeps: fn(ColumnType) -> bool) -> Vec<Column> {
    let text =
        |column: &Column| Column::new(&column.name, if keeps(column.kind) { column.kind } else { ColumnType::Text });
    columns.iter().map(text).collect()
}

struct DelimitedDecoder;

impl TextDecoder for DelimitedDecoder {
    fn describe(
        &self,
        input: &Input,
        packing: Packing,
        decoding: &Decoding,
        target: Option<&Target>,
        in_path: &[String],
    ) -> Result<Option<Vec<Column>>> {
        reader::describe(input, packing, decoding.dialect.as_ref().ok_or_else(no_dialect)?, decoding, target, in_path)
    }

    fn read(&self, input: &Input, packing: Packing, decoding: &Decoding, deliver: Deliver) -> Result<()> {
        reader::read(input, packing, decoding.dialect.as_ref().ok_or_else(no_dialect)?, decoding, deliver)
    }
}
