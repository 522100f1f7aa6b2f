//! Delimited text: Sqoop 1's, Sqoop 2's, RFC 4180 CSV, and what the databases' own tools write.

mod format;
mod header;
mod odd_rows;
mod quoting;
mod reader;
mod tokenizer;
mod writer;

pub use format::{Csv, MysqlText, PostgresText, SQOOP2_CSV, SQOOP2_SEQUENCE, SqoopText};
pub use reader::columns_by_position;
pub use writer::TextEncoding;

use super::options::{FileFormat, TextOptions, TextReading};
use super::values::Spelling;
use crate::data::error::{Error, Result};
use crate::data::schema::ColumnType;

#[derive(Clone, Copy, PartialEq)]
enum Style {
    Sqoop,
    Sqoop2,
    Csv,
    Postgres,
    Mysql,
}

/// The marks of a kind of text, as UTF-8. An empty one is not in use.
#[derive(Clone)]
pub struct Dialect {
    style: Style,
    spelling: Spelling,
    keeps_line_ends: bool,
    /// Whether a space after each delimiter is no part of the next value.
    has_spaces: bool,
    /// Whether the word for NULL is neither escaped nor enclosed.
    has_bare_nulls: bool,
    field: Vec<u8>,
    record: Vec<u8>,
    encloser: Vec<u8>,
    escape: Vec<u8>,
    options: TextOptions,
    /// What the user has named as NULL beside the writer's own words: in text columns, and in others.
    more_nulls: [Option<String>; 2],
}

impl Dialect {
    /// `None` for a format that is not delimited text.
    pub fn of(format: &FileFormat) -> Result<Option<Self>> {
        let with_null = |token: &str| TextOptions {
            null_string: token.to_owned(),
            null_non_string: token.to_owned(),
            ..TextOptions::default()
        };
        let (style, options) = match format {
            FileFormat::SqoopText(options) => (Style::Sqoop, options.clone()),
            FileFormat::Sqoop2Csv { null_token } | FileFormat::Sqoop2Sequence { null_token } => {
                (Style::Sqoop2, TextOptions { encloser: Some('\''), escape: Some('\\'), ..with_null(null_token) })
            }
            FileFormat::Csv { delimiter } => {
                (Style::Csv, TextOptions { field_delimiter: *delimiter, encloser: Some('"'), ..with_null("") })
            }
            FileFormat::PostgresText { text, .. } => {
                (Style::Postgres, TextOptions { encloser: text.encloser.or(Some('"')), ..text.clone() })
            }
            FileFormat::MysqlText(options) => (Style::Mysql, options.clone()),
            _ => return Ok(None),
        };
        let spelling = match style {
            Style::Sqoop => Spelling::Sqoop,
            Style::Sqoop2 => Spelling::Sqoop2,
            Style::Csv | Style::Postgres | Style::Mysql => Spelling::Exact,
        };
        let bytes = |mark: Option<char>| mark.map(|mark| mark.to_string().into_bytes()).unwrap_or_default();
        let dialect = Self {
            style,
            spelling,
            keeps_line_ends: false,
            has_spaces: false,
            has_bare_nulls: false,
            field: bytes(Some(options.field_delimiter)),
            record: bytes(Some(options.record_delimiter)),
            encloser: bytes(options.encloser),
            escape: bytes(options.escape),
            options,
            more_nulls: [None, None],
        };
        dialect.check_marks()?;
        Ok(Some(dialect))
    }

    fn check_marks(&self) -> Result<()> {
        let delimiters = [&self.field, &self.record];
        if self.field == self.record || delimiters.contains(&&self.encloser) || delimiters.contains(&&self.escape) {
            return Err(Error::invalid(
                "the field delimiter and the record delimiter must differ from each other, and from the quote and escape characters. Choose other delimiters",
            ));
        }
        Ok(())
    }

    /// Takes the marks in which another writer's CSV can differ from Ladle's.
    pub fn take_marks(&mut self, reading: &TextReading) -> Result<()> {
        if self.style != Style::Csv {
            return Ok(());
        }
        self.escape = reading.escape.map(String::from).unwrap_or_default().into_bytes();
        self.options.null_string = reading.null_string.clone().unwrap_or_default();
        self.options.null_non_string = reading.null_non_string.clone().unwrap_or_default();
        self.check_marks()
    }

    /// The words that the writer is known to have used stay NULL.
    pub fn take_more_nulls(&mut self, reading: &TextReading) {
        self.more_nulls = [reading.null_string.clone(), reading.null_non_string.clone()];
    }

    /// Whether its escape counts only inside quotes, and only before a quote or itself.
    fn escapes_only_quotes(&self) -> bool {
        matches!(self.style, Style::Postgres | Style::Csv)
    }

    /// Hive looks for its NULL before it removes escapes, so the `\\N` that Sqoop writes is text to it.
    pub fn with_bare_nulls(self) -> Self {
        Self { has_bare_nulls: true, ..self }
    }

    pub fn keep_line_ends(&mut self) {
        self.keeps_line_ends = self.style == Style::Sqoop;
    }

    pub fn last_byte(&self) -> u8 {
        self.record.last().copied().unwrap_or(b'\n')
    }

    pub fn has_header(&self) -> bool {
        self.style == Style::Csv
    }

    /// Whether records are lines, which LF, CR and CRLF all end, as in Hadoop.
    fn has_lines(&self) -> bool {
        !self.keeps_line_ends && matches!(self.record[..], [b'\n' | b'\r'])
    }

    /// The first byte of everything that has a meaning.
    fn first_bytes(&self) -> impl Iterator<Item = u8> {
        let marks = [&self.field, &self.record, &self.encloser, &self.escape];
        marks.into_iter().filter_map(|mark| mark.first().copied()).chain(*b"\n\r")
    }

    fn second_null_token(&self, kind: ColumnType) -> Option<&[u8]> {
        self.more_nulls[usize::from(!kind.is_string())].as_deref().map(str::as_bytes)
    }

    fn null_token(&self, kind: ColumnType) -> &[u8] {
        if kind.is_string() { self.options.null_string.as_bytes() } else { self.options.null_non_string.as_bytes() }
    }
}

#[inline]
fn starts_with_mark(bytes: &[u8], mark: &[u8]) -> bool {
    match mark {
        [] => false,
        [only] => bytes.first() == Some(only),
        mark => bytes.starts_with(mark),
    }
}

/// Copies a line of Sqoop 2's text with its NULLs spelled anew.
fn respell_nulls(line: &[u8], from: &[u8], to: &[u8], out: &mut Vec<u8>) {
    let mut is_quoted = false;
    let mut is_escaped = false;
    let ends_field = |byte: &u8| {
        is_quoted ^= *byte == b'\'' && !is_escaped;
        is_escaped = is_quoted && *byte == b'\\' && !is_escaped;
        *byte == b',' && !is_quoted
    };
    for field in line.split(ends_field) {
        out.extend_from_slice(if field == from { to } else { field });
        out.push(b',');
    }
    out.pop();
}
