//! How a file is read as batches of given columns, whatever its format.

use std::io::Read;
use std::sync::Arc;

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::format::TextDecoder;
use super::input::{Content, Packing};
use super::options::{FileFormat, TextReading};
use super::values::{CodecContext, DatePattern};
use super::{Input, records, sequence, text};
use crate::data::batch::Deliver;
use crate::data::error::{Error, Result, quoted};
use crate::data::losses::{Loss, LossKind};
use crate::data::schema::{Column, Notation, find_name};
use crate::data::target::Target;

pub(super) const DROPPED_COLUMN: Loss =
    Loss::new(LossKind::DroppedColumn, "the table lacks this column, so its values are left out")
        .hint("Add it, or choose the others with {columns}");
pub(super) const ABSENT_AS_NULL: Loss = Loss::new(
    LossKind::Null,
    "the input has this column for some rows only, and the others would get NULL in place of the table's default or of \
     the value that they have. Export those rows by themselves",
);

#[derive(Clone)]
pub struct Decoding {
    pub(super) dialect: Option<text::Dialect>,
    /// `None` where the job names a format that is not text.
    text_decoder: Option<&'static dyn TextDecoder>,
    /// The columns of every batch.
    pub(super) columns: Vec<Column>,
    /// Whether a file may hold other columns too.
    pub(super) ignores_other_columns: bool,
    /// The columns that a file may lack, because it is older than they are.
    pub added_columns: Vec<String>,
    /// Whether a file may lack any column that another file has.
    pub(super) takes_a_union: bool,
    pub(super) codec_context: CodecContext,
    pub(super) reading: TextReading,
    pub(super) date_pattern: Option<DatePattern>,
    encoding: Option<&'static Encoding>,
    /// The table that the rows are for, which shows what is a header and what could be a row.
    pub(super) table: Option<Arc<Target>>,
    /// The table's columns in which NULL is not the same as no value: it would replace a default or what a row has.
    pub(super) guarded_columns: Vec<String>,
    /// Whether Ladle has written the file, so that every line is a row and every value means what it says.
    pub(super) is_own_file: bool,
    /// Of a file in a manifest: the columns that were written as JSON. In any other, a string is only text.
    pub json_columns: Option<Vec<String>>,
    /// Whether dates and numbers are read as text, for `spellings` to look at.
    pub(super) is_survey: bool,
}

/// Checks the settings for text, as far as that needs no file.
pub fn check_text_reading(reading: &TextReading) -> Result<()> {
    if reading.decimal_separator.is_some_and(|separator| !['.', ','].contains(&separator)) {
        return Err(Error::invalid("the decimal separator must be a point or a comma"));
    }
    if let Some(pattern) = &reading.date_format {
        DatePattern::new(pattern)?;
    }
    if let Some(name) = &reading.encoding {
        find_encoding(name)?;
    }
    Ok(())
}

fn find_encoding(name: &str) -> Result<&'static Encoding> {
    Encoding::for_label_no_replacement(name.as_bytes()).ok_or_else(|| {
        Error::invalid(format!(
            "the encoding {} is unknown. Use a name such as windows-1252, iso-8859-2, shift_jis, gbk or utf-16le",
            quoted(name)
        ))
    })
}

impl Decoding {
    pub fn new(format: &FileFormat, codec_context: &CodecContext) -> Result<Self> {
        Ok(Self {
            dialect: format.implementation().dialect(format)?,
            text_decoder: format.implementation().text_decoder(),
            columns: Vec::new(),
            ignores_other_columns: false,
            added_columns: Vec::new(),
            takes_a_union: false,
            codec_context: codec_context.clone(),
            reading: TextReading::default(),
            date_pattern: None,
            encoding: None,
            table: None,
            guarded_columns: Vec::new(),
            is_own_file: false,
            json_columns: None,
            is_survey: false,
        })
    }

    /// Text is then cut only at its own delimiter, so that each value can be written again as it was.
    pub fn keeping_line_ends(mut self) -> Self {
        if let Some(dialect) = &mut self.dialect {
            dialect.keep_line_ends();
        }
        self
    }

    /// Takes what the user has said about the text, and whether a manifest vouches for it.
    pub fn of_text(mut self, reading: &TextReading, is_own_file: bool) -> Result<Self> {
        self.date_pattern = reading.date_format.as_deref().map(DatePattern::new).transpose()?;
        if !is_own_file {
            self.encoding = reading.encoding.as_deref().map(find_encoding).transpose()?;
        }
        if let Some(dialect) = &mut self.dialect {
            if is_own_file {
                dialect.take_more_nulls(reading);
            } else {
                dialect.take_marks(reading)?;
            }
        }
        Ok(Self { reading: reading.clone(), is_own_file, ..self })
    }

    pub fn for_table(self, table: Arc<Target>, guarded_columns: Vec<String>) -> Self {
        Self { ignores_other_columns: table.chosen, table: Some(table), guarded_columns, ..self }
    }

    /// Settles the columns as those of all files together.
    pub fn with_union(self, columns: Vec<Column>) -> Self {
        Self { columns, takes_a_union: true, ..self }
    }

    /// Reads only these columns, of a file that names its own.
    pub fn with_only(self, columns: Vec<Column>) -> Self {
        Self { columns, ignores_other_columns: true, ..self }
    }

    /// Settles the columns: the names are those of the first file that has any, and the types the target's.
    pub fn describe(
        &mut self,
        inputs: impl Iterator<Item = Result<Input>>,
        target: Option<&Target>,
    ) -> Result<&[Column]> {
        self.ignores_other_columns = target.is_some_and(|target| target.chosen);
        for input in inputs {
            if let Some(columns) = self.columns_of(&input?, target, &[])? {
                self.columns = columns;
                return Ok(&self.columns);
            }
        }
        self.columns = Self::columns_of_no_file(target);
        Ok(&self.columns)
    }

    pub fn columns_of_no_file(target: Option<&Target>) -> Vec<Column> {
        text::columns_by_position(target)
    }

    /// `None` for a file that tells nothing. `in_path` are the target's columns that the file need not have, since the
    /// names of its folders give their values.
    pub fn columns_of(
        &self,
        input: &Input,
        target: Option<&Target>,
        in_path: &[String],
    ) -> Result<Option<Vec<Column>>> {
        match input.content()? {
            Content::Empty => Ok(None),
            Content::Records(file) => match target {
                // Hive leaves a partition's columns out of its files, and these go by their place.
                Some(target) if file.layout().is_nameless() && file.layout().names.len() < target.columns.len() => {
                    let mut stored = target.clone();
                    stored.columns.retain(|column| !in_path.contains(&column.name));
                    file.layout().describe(input, Some(&stored)).map(Some)
                }
                _ => file.layout().describe(input, target).map(Some),
            },
            Content::Rows { .. } if target.is_none() => Err(input.failed("its records do not name their fields")),
            Content::Rows { .. } => Ok(Some(text::columns_by_position(target))),
            Content::Text(packing) => self.text_decoder(input)?.describe(input, packing, self, target, in_path),
        }
    }

    /// The guarded ones among `columns` that some of a file's rows leave out. `None` if its format cannot tell that.
    pub fn left_out(&self, input: &Input, columns: &[Column]) -> Result<Option<Vec<String>>> {
        match (input.content()?, self.text_decoder) {
            (Content::Empty, _) => Ok(Some(Vec::new())),
            (Content::Text(packing), Some(decoder)) => decoder.left_out(input, packing, self, columns),
            _ => Ok(None),
        }
    }

    pub(super) fn holds_json(&self, column: &Column) -> bool {
        match &self.json_columns {
            Some(names) => names.iter().any(|name| name.eq_ignore_ascii_case(&column.name)),
            None => column.notation == Notation::Json,
        }
    }

    pub fn is_text(input: &Input) -> Result<bool> {
        Ok(matches!(input.content()?, Content::Text(_) | Content::Empty))
    }

    fn text_decoder(&self, input: &Input) -> Result<&dyn TextDecoder> {
        self.text_decoder.ok_or_else(|| input.failed("it is text. Check the format, or move it away"))
    }

    pub fn read(&self, input: &Input, deliver: Deliver) -> Result<()> {
        match input.content()? {
            Content::Empty => Ok(()),
            Content::Records(file) => records::read(input, file.as_ref(), self, deliver),
            Content::Rows { .. } => sequence::read_rows(input, self, deliver),
            Content::Text(packing) => self.text_decoder(input)?.read(input, packing, self, deliver),
        }
    }

    /// The file's text as UTF-8.
    pub(super) fn text(&self, input: &Input, packing: Packing) -> Result<Box<dyn Read>> {
        if self.is_own_file {
            // Ladle writes no byte order mark, so one at the start belongs to the first value.
            return input.unpacked(packing);
        }
        let mut decoder = DecodeReaderBytesBuilder::new();
        decoder.encoding(self.legacy_encoding()).bom_override(true).utf8_passthru(true).strip_bom(true);
        Ok(Box::new(decoder.build(input.unpacked(packing)?)))
    }

    fn legacy_encoding(&self) -> Option<&'static Encoding> {
        self.encoding.filter(|encoding| *encoding != encoding_rs::UTF_8)
    }

    /// The encoding that has put U+FFFD in the place of some bytes, if `text` has one and that encoding cannot hold it.
    pub(super) fn failed_encoding(&self, text: &[u8]) -> Option<&'static str> {
        let encoding = self.legacy_encoding()?;
        let is_unicode = [encoding_rs::UTF_16LE, encoding_rs::UTF_16BE].contains(&encoding);
        if is_unicode || memchr::memmem::find(text, "\u{fffd}".as_bytes()).is_none() {
            return None;
        }
        Some(encoding.name())
    }

    /// Whether this is the pass that delivers the rows, and so the one to log what it finds.
    pub(super) fn is_reported(&self) -> bool {
        !self.columns.is_empty() && !self.is_survey
    }

    fn is_added(&self, column: &Column) -> bool {
        find_name(self.added_columns.iter().map(String::as_str), &column.name).is_some()
    }

    pub(super) fn is_guarded(&self, column: &Column) -> bool {
        self.guarded_columns.contains(&column.name)
    }

    /// How many fields every record has, where they go by their place.
    pub(super) fn least_width(&self) -> usize {
        self.columns.len() - self.columns.iter().rev().take_while(|column| self.is_added(column)).count()
    }

    /// For each column, its position among the named fields of a file, unless the file lacks it.
    pub(super) fn align(
        &self,
        input: &Input,
        names: &[String],
        find: impl Fn(&str) -> Option<usize>,
    ) -> Result<Vec<Option<usize>>> {
        let losses = &self.codec_context.losses;
        let in_file = |error: Error| error.within(&input.url);
        let positions: Vec<_> = self.columns.iter().map(|column| find(&column.name)).collect();
        let shares_a_column = positions.iter().any(Option::is_some);
        for (column, position) in self.columns.iter().zip(&positions) {
            if position.is_some() || self.is_added(column) {
                continue;
            }
            if !self.takes_a_union || !shares_a_column {
                return Err(
                    input.failed(format_args!("it lacks the column {} of the other files", quoted(&column.name)))
                );
            }
            if self.is_guarded(column) {
                losses.note_column(&column.name, ABSENT_AS_NULL).map_err(in_file)?;
            }
        }
        if self.ignores_other_columns {
            return Ok(positions);
        }
        for (field, name) in names.iter().enumerate() {
            if positions.contains(&Some(field)) || name.is_empty() {
                continue;
            }
            if self.table.is_none() {
                return Err(input
                    .failed(format_args!("the other files lack its column {}", quoted(name)))
                    .and("Write the folder again with one set of columns"));
            }
            losses.note_column(name, DROPPED_COLUMN).map_err(in_file)?;
        }
        Ok(positions)
    }
}
