//! Reads delimited text as batches.

use std::sync::Arc;

use super::header::{self, Opened};
use super::odd_rows::OddRows;
use super::tokenizer::{Field, Tokenizer};
use super::{Dialect, Style, respell_nulls};
use crate::data::batch::{Deliver, Origin};
use crate::data::error::{Error, Result, quoted};
use crate::data::hint::Hint;
use crate::data::losses::{Loss, LossKind};
use crate::data::rejects::kept;
use crate::data::schema::{Column, ColumnType, find_name, list};
use crate::data::target::Target;
use crate::formats::input::Packing;
use crate::formats::lobs::Reference;
use crate::formats::options::SQOOP2_NULL;
use crate::formats::spellings::Speller;
use crate::formats::values::cells::{Cells, Span, into_text};
use crate::formats::values::fields::ByteSet;
use crate::formats::values::{Spelling, Undecoded, parse_hex};
use crate::formats::{Decoding, Input};

const HIVES_NULL: &[u8] = br"\N";
const NULL_OF_ANOTHER_WRITER: Loss =
    Loss::new(LossKind::Null, r"\N is the NULL of Hive and MySQL, but would be loaded as text")
        .hint(r"Give {source.format.null_string=\N}");
const NULL_OF_ANOTHER_WRITER_IN_CSV: Loss = NULL_OF_ANOTHER_WRITER.hint(r"Give {source.text.null_string=\N}");
const UNNAMED_COLUMN: Loss =
    Loss::new(LossKind::DroppedColumn, "the header has no name for this field, so its value is left out")
        .hint("Name it, or choose the others with {columns}");
const SPARE_FIELDS: Loss = Loss::new(LossKind::SpareFields, "the fields past the last column are left out");

/// The columns of text without a header: the target's, or with no target whole lines.
pub fn columns_by_position(target: Option<&Target>) -> Vec<Column> {
    match target {
        Some(target) => target.columns.iter().map(|column| target.without_zone(column)).collect(),
        None => vec![Column::new("line", ColumnType::Line)],
    }
}

/// `None` for a file that tells nothing. Without a header, the count of its fields shows whether it has those `in_path`.
pub fn describe(
    input: &Input,
    packing: Packing,
    dialect: &Dialect,
    decoding: &Decoding,
    target: Option<&Target>,
    in_path: &[String],
) -> Result<Option<Vec<Column>>> {
    if !dialect.has_header() && in_path.is_empty() {
        return Ok(Some(columns_by_position(target)));
    }
    let Some(Opened { mut text, header }) = header::open(input, packing, dialect, decoding)? else { return Ok(None) };
    let Some(names) = header else {
        let mut columns = columns_by_position(target);
        if first_width(&mut text)?.is_none_or(|width| width < columns.len()) {
            columns.retain(|column| !in_path.contains(&column.name));
        }
        return Ok(Some(columns));
    };
    let column = |name: String| match target.and_then(|target| target.find(&name)) {
        Some(found) => Some(Column::new(&found.name, found.kind)),
        None if name.is_empty() || target.is_some_and(|target| target.chosen) => None,
        None => Some(Column::new(name, ColumnType::Text)),
    };
    Ok(Some(names.into_iter().filter_map(column).collect()))
}

fn first_width(text: &mut Tokenizer) -> Result<Option<usize>> {
    while text.refill()? {
        while text.next_record()?.is_some() {
            if !matches!(&text.fields[..], [only] if text.is_blank(only)) {
                return Ok(Some(text.fields.len()));
            }
        }
    }
    Ok(None)
}

pub fn read(input: &Input, packing: Packing, dialect: &Dialect, decoding: &Decoding, deliver: Deliver) -> Result<()> {
    let columns = &decoding.columns;
    let mut marks = dialect.clone();
    if columns.iter().any(|column| column.kind == ColumnType::Line) {
        marks.field.clear();
        marks.encloser.clear();
        marks.escape.clear();
    }
    let Some(Opened { text, header }) = header::open(input, packing, &marks, decoding)? else { return Ok(()) };
    let mut odd_rows = OddRows::new(decoding, header.as_deref());
    let (width, positions) = match &header {
        Some(names) => {
            (names.len(), decoding.align(input, names, |name| find_name(names.iter().map(String::as_str), name))?)
        }
        None => (columns.len(), (0..columns.len()).map(Some).collect()),
    };
    let least_width = if header.is_some() { width } else { decoding.least_width() };
    let is_dropped = |field: &usize| header.as_ref().is_some_and(|names| names[*field].is_empty());
    let unnamed = if decoding.ignores_other_columns { Vec::new() } else { (0..width).filter(is_dropped).collect() };
    let tokens = |column: &Column| [Some(dialect.null_token(column.kind)), dialect.second_null_token(column.kind)];
    let tokens = columns.iter().flat_map(tokens).filter_map(|token| token?.first().copied());
    let may_start_null = ByteSet::new(tokens.chain(*b"\\ \t\n\r\x0c"));
    let mut speller = Speller::new(input, decoding);
    // Spreadsheets separate by semicolons where numbers have a decimal comma.
    speller.doubts_points = header.is_some() && text.dialect.field == b";" && !decoding.is_own_file;
    let mut rows = Rows {
        text,
        dialect,
        decoding,
        width,
        least_width,
        positions,
        may_start_null,
        unnamed,
        long_records: 0,
        speller,
        spans: Vec::new(),
        lines: Vec::new(),
    };
    loop {
        rows.spans.clear();
        rows.lines.clear();
        let may_be_garbled = decoding.failed_encoding(&rows.text.buffer).is_some();
        while let Some(line) = rows.text.next_record()? {
            if let Some(odd_rows) = &mut odd_rows
                && odd_rows.skips(&rows.text, line)?
            {
                continue;
            }
            let added = if may_be_garbled { rows.add_if_decoded(line) } else { rows.add(line) };
            added.or_else(|error| rows.set_aside(format!("{}, line {line}", input.url), error))?;
        }
        if !rows.lines.is_empty() {
            rows.hand_on(&Origin::lines(&input.url, &rows.lines), deliver)?;
        }
        if !rows.text.refill()? {
            break;
        }
    }
    if let Some(odd_rows) = odd_rows {
        odd_rows.report(&input.url);
    }
    if decoding.is_survey {
        return Ok(());
    }
    decoding.codec_context.losses.note_rows("The input", rows.long_records, SPARE_FIELDS)
}

/// The records of one buffer.
struct Rows<'a> {
    text: Tokenizer<'a>,
    dialect: &'a Dialect,
    decoding: &'a Decoding,
    /// How many fields a record has.
    width: usize,
    /// Records from before columns were added have fewer.
    least_width: usize,
    /// The field of each column.
    positions: Vec<Option<usize>>,
    /// A field that starts with any other byte is a value.
    may_start_null: ByteSet,
    /// The fields that have no name in the header, and so must be empty.
    unnamed: Vec<usize>,
    /// How many records have had a value past their last field.
    long_records: u64,
    speller: Speller<'a>,
    spans: Vec<Span>,
    lines: Vec<u64>,
}

impl Rows<'_> {
    #[cold]
    fn add_if_decoded(&mut self, line: u64) -> Result<()> {
        let record = self.text.record();
        match self.decoding.failed_encoding(record) {
            Some(encoding) => Err(Error::in_row(0, format_args!("{} is not {encoding}", quoted(record)))
                .hint("Check {source.text.encoding}")),
            None => self.add(line),
        }
    }

    fn add(&mut self, line: u64) -> Result<()> {
        if self.text.fields.len() > self.width && self.dialect.style == Style::Sqoop {
            self.rejoin_references();
        }
        let columns = &self.decoding.columns;
        let fields = &self.text.fields;
        // With one column, an empty line can be a value.
        let can_be_empty = || self.width == 1 && columns.iter().all(|column| self.has_empty_values(column.kind));
        if fields.len() == 1 && self.text.is_blank(&fields[0]) && !can_be_empty() && !self.dialect.keeps_line_ends {
            return Ok(());
        }
        if fields.len() < self.least_width {
            return Err(self.wrong_width());
        }
        if !fields.iter().skip(self.width).all(|field| self.text.is_blank(field)) {
            if !self.decoding.codec_context.losses.accepts(SPARE_FIELDS.kind, None) {
                return Err(self.wrong_width());
            }
            self.long_records += 1;
        }
        for field in self.unnamed.iter().filter(|field| !fields[**field].range.is_empty()) {
            self.decoding.codec_context.losses.tally(&format!("field-{}", field + 1)).note(0, UNNAMED_COLUMN)?;
        }
        for (index, column) in columns.iter().enumerate() {
            let span = match self.positions[index].and_then(|position| self.text.fields.get(position)) {
                Some(Field { range, is_escaped: false, .. })
                    if !range.is_empty() && !self.may_start_null.has(self.text.buffer[range.start]) =>
                {
                    Span::new(range.start, range.len())
                }
                Some(field) => self.span(&field.clone(), column)?,
                None => Span::NULL,
            };
            self.spans.push(span);
        }
        self.lines.push(line);
        Ok(())
    }

    #[cold]
    fn set_aside(&mut self, place: String, error: Error) -> Result<()> {
        if !self.decoding.codec_context.rejects.are_allowed() {
            return Err(without_row(error).within(place));
        }
        self.spans.truncate(self.lines.len() * self.decoding.columns.len());
        let fields =
            || self.text.fields.iter().map(|field| Some(kept(&self.text.buffer[field.range.clone()]))).collect();
        self.decoding.codec_context.rejects.add(place, error, fields)
    }

    /// Sqoop leaves the three commas in a reference to a large object bare.
    #[cold]
    fn rejoin_references(&mut self) {
        let mut index = 0;
        let text = &mut self.text;
        while let Some([first, _, _, last]) = text.fields.get(index..index + 4) {
            let range = first.range.start..last.range.end;
            if Reference::parse(&text.buffer[range.clone()]).is_some() {
                text.fields.splice(index..index + 4, [Field { range, is_enclosed: false, is_escaped: false }]);
            }
            index += 1;
        }
    }

    fn has_empty_values(&self, kind: ColumnType) -> bool {
        let is_sqoop = self.dialect.spelling == Spelling::Sqoop;
        kind == ColumnType::Line
            || self.dialect.null_token(kind).is_empty()
            || (is_sqoop && (kind.is_string() || kind == ColumnType::Binary))
    }

    #[cold]
    fn wrong_width(&self) -> Error {
        let record = quoted(self.text.record());
        let found = self.text.fields.len();
        let width = self.width;
        let delimiter = quoted(&self.text.dialect.field);
        let expected = match self.dialect.style {
            Style::Csv => "the header has".to_owned(),
            _ => format!("the columns ({}) need", list(&self.decoding.columns)),
        };
        let reason = format!("{expected} {width} fields, but {record} has {found} when cut at {delimiter}");
        let advice = match self.dialect.style {
            Style::Csv => "Check the delimiter ({source.format.delimiter}), the quoting and the list of columns",
            _ => "Check the delimiter ({source.format.field_delimiter}), the quoting and the list of columns",
        };
        if found < width {
            return Error::in_row(0, reason).hint(advice);
        }
        let way_out = Hint::new("To leave out the fields past the last column, give {accept=spare-fields}");
        Error::in_row(0, reason).with_hint(way_out.after(advice))
    }

    fn span(&mut self, field: &Field, column: &Column) -> Result<Span> {
        let kind = column.kind;
        let is_sqoop = self.dialect.spelling == Spelling::Sqoop;
        let token = self.dialect.null_token(kind);
        // Only Sqoop 1 encloses and escapes its NULLs. LOAD DATA has a second spelling, which its dumps use.
        let is_mysql = self.dialect.style == Style::Mysql;
        let is_token = |bytes: &[u8]| {
            let bytes = if kind.is_string() { bytes } else { bytes.trim_ascii() };
            ((bytes.first() == token.first() && bytes == token)
                || self.dialect.second_null_token(kind) == Some(bytes)
                || (is_mysql && bytes == HIVES_NULL))
                && (is_sqoop || !field.is_enclosed || (is_mysql && self.dialect.options.always_enclose))
                && kind != ColumnType::Line
        };
        if is_token(&self.text.buffer[field.range.clone()]) {
            return Ok(Span::NULL);
        }
        let is_foreign = self.decoding.table.is_some() && !self.decoding.is_own_file;
        if is_foreign && kind.is_string() && !field.is_enclosed && self.text.buffer[field.range.clone()] == *HIVES_NULL
        {
            let loss =
                if self.dialect.style == Style::Csv { NULL_OF_ANOTHER_WRITER_IN_CSV } else { NULL_OF_ANOTHER_WRITER };
            self.decoding.codec_context.losses.tally(&column.name).note(0, loss)?;
        }
        let range = if field.is_escaped { self.text.unescape(field) } else { field.range.clone() };
        let bytes = &self.text.buffer[range.clone()];
        let is_null = if kind.is_string() || !bytes.trim_ascii().is_empty() {
            field.is_escaped && is_sqoop && is_token(bytes)
        } else if kind == ColumnType::Binary && is_sqoop {
            self.decoding.codec_context.losses.tally(&column.name).note(0, Loss::EMPTY_BYTES)?;
            true
        } else {
            kind != ColumnType::Binary
        };
        Ok(if is_null { Span::NULL } else { Span::new(range.start, range.len()) })
    }

    fn hand_on(&self, origin: &Origin, deliver: Deliver) -> Result<()> {
        let Decoding { columns, codec_context, .. } = self.decoding;
        let decode = |index: usize, cells: Cells| -> Result<arrow_array::ArrayRef> {
            let column = &columns[index];
            match (column.kind, self.dialect.style) {
                (ColumnType::Binary, Style::Mysql) => return Ok(Arc::new(cells.bytes()) as _),
                (ColumnType::Binary, Style::Sqoop)
                    if cells.iter().flatten().any(|text| Reference::parse(text).is_some()) =>
                {
                    return Ok(Arc::new(with_references(cells, column)?));
                }
                _ => {}
            }
            if column.kind != ColumnType::Line {
                return self.speller.parse(cells, column, self.dialect.spelling);
            }
            let lines = cells.rewritten(|_, line, out| {
                respell_nulls(line, self.dialect.null_token(column.kind), SQOOP2_NULL.as_bytes(), out);
                Ok(())
            });
            into_text(lines?, &codec_context.losses.tally(&column.name))
        };
        Undecoded { buffer: &self.text.buffer, spans: &self.spans, columns }.deliver(
            origin,
            codec_context,
            &decode,
            deliver,
        )
    }
}

/// The caller names the line, so no batch must put another in front.
fn without_row(mut error: Error) -> Error {
    error.take_row();
    error
}

/// Bytes, among which a reference to a large object stays as it is spelled.
fn with_references(cells: Cells, column: &Column) -> Result<arrow_array::BinaryArray> {
    cells.rewritten(|row, text, out| {
        if Reference::parse(text).is_some() {
            out.extend_from_slice(text);
            return Ok(());
        }
        parse_hex(text, out)
            .ok_or_else(|| Error::in_value(row, &column.name, format_args!("{} is not hexadecimal", quoted(text))))
    })
}
