//! Reads delimited text as batches.

use std::sync::Arc;

use super::tokenizer::{Field, Tokenizer};
use super::{Dialect, Style, respell_nulls};
use crate::formats::input::Packing;
use crate::formats::lobs::Reference;
use crate::formats::values::cells::{Cells, Span, into_text};
use crate::formats::values::fields::ByteSet;
use crate::formats::values::{Spelling, Undecoded, parse, parse_hex};
use crate::formats::{Decoding, Input, check_distinct};
use crate::model::batch::{Deliver, Origin};
use crate::model::error::{Error, Result, quoted};
use crate::model::losses::Loss;
use crate::model::rejects::kept;
use crate::model::schema::{Column, ColumnType, find_name, list};
use crate::model::spec::SQOOP2_NULL;
use crate::model::target::Target;

const CHECK_DELIMITER: &str = "Check the delimiter (--fields-terminated-by)";

/// The columns of text without a header: the target's, or with no target whole lines.
pub fn columns_by_position(target: Option<&Target>) -> Vec<Column> {
    match target {
        Some(target) => target.columns.iter().map(|column| target.without_zone(column)).collect(),
        None => vec![Column::new("line", ColumnType::Line)],
    }
}

/// `None` for a file that lacks even its header.
pub fn describe(
    input: &Input,
    packing: Packing,
    dialect: &Dialect,
    target: Option<&Target>,
) -> Result<Option<Vec<Column>>> {
    if !dialect.has_header() {
        return Ok(Some(columns_by_position(target)));
    }
    let column = |name: String| match target.and_then(|target| target.find(&name)) {
        Some(found) => Some(Column::new(name, found.kind)),
        None => (!target.is_some_and(|target| target.chosen)).then(|| Column::new(name, ColumnType::Text)),
    };
    let header = read_header(&mut Tokenizer::new(input, packing, dialect)?)?;
    if let Some(([name], target)) = header.as_deref().zip(target)
        && target.find(name).is_none()
        && name.contains([',', ';', '\t', '|'])
    {
        let (name, delimiter) = (quoted(name), quoted(&dialect.field));
        return Err(input.failed(format_args!("its header {name} has no {delimiter}. {CHECK_DELIMITER}")));
    }
    Ok(header.map(|names| names.into_iter().filter_map(column).collect()))
}

fn is_blank(text: &Tokenizer, field: &Field) -> bool {
    !field.is_enclosed && text.buffer[field.range.clone()].trim_ascii().is_empty()
}

fn read_header(text: &mut Tokenizer) -> Result<Option<Vec<String>>> {
    while text.refill()? {
        while let Some(line) = text.next_record()? {
            let mut fields = text.fields.clone();
            while fields.pop_if(|field| is_blank(text, field)).is_some() {}
            if fields.is_empty() {
                continue;
            }
            let name = |field: &Field| {
                let range = text.unescape(field);
                String::from_utf8_lossy(&text.buffer[range]).into_owned()
            };
            let names: Vec<_> = fields.iter().map(name).collect();
            check_distinct(names.iter().map(String::as_str)).map_err(|error| text.fault(line, error))?;
            return Ok(Some(names));
        }
    }
    Ok(None)
}

pub fn read(input: &Input, packing: Packing, dialect: &Dialect, decoding: &Decoding, deliver: Deliver) -> Result<()> {
    let columns = &decoding.columns;
    let mut marks = dialect.clone();
    if columns.iter().any(|column| column.kind == ColumnType::Line) {
        (marks.field, marks.encloser, marks.escape) = Default::default();
    }
    let mut text = Tokenizer::new(input, packing, &marks)?;
    let (width, positions) = if dialect.has_header() {
        let Some(names) = read_header(&mut text)? else { return Ok(()) };
        (names.len(), decoding.align(input, &names, |name| find_name(names.iter().map(String::as_str), name))?)
    } else {
        (columns.len(), (0..columns.len()).map(Some).collect())
    };
    let least_width = if dialect.has_header() { width } else { decoding.least_width() };
    let tokens = columns.iter().filter_map(|column| dialect.null_token(column.kind).first().copied());
    let may_start_null = ByteSet::new(tokens.chain(*b"\\ \t\n\r\x0c"));
    let mut rows = Rows {
        text,
        dialect,
        decoding,
        width,
        least_width,
        positions,
        may_start_null,
        spans: Vec::new(),
        lines: Vec::new(),
    };
    while rows.text.refill()? {
        rows.spans.clear();
        rows.lines.clear();
        while let Some(line) = rows.text.next_record()? {
            rows.add(line).or_else(|error| rows.set_aside(format!("{}, line {line}", input.url), error))?;
        }
        if !rows.lines.is_empty() {
            rows.hand_on(&Origin::lines(&input.url, &rows.lines), deliver)?;
        }
    }
    Ok(())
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
    spans: Vec<Span>,
    lines: Vec<u64>,
}

impl Rows<'_> {
    fn add(&mut self, line: u64) -> Result<()> {
        if self.text.fields.len() > self.width && self.dialect.style == Style::Sqoop {
            self.rejoin_references();
        }
        let (columns, fields) = (&self.decoding.columns, &self.text.fields);
        // With one column, an empty line can be a value.
        let can_be_empty = || self.width == 1 && columns.iter().all(|column| self.has_empty_values(column.kind));
        if fields.len() == 1 && is_blank(&self.text, &fields[0]) && !can_be_empty() && !self.dialect.keeps_line_ends {
            return Ok(());
        }
        if fields.len() < self.least_width || !fields.iter().skip(self.width).all(|field| is_blank(&self.text, field)) {
            return Err(self.wrong_width());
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
        self.spans.truncate(self.lines.len() * self.decoding.columns.len());
        let fields =
            || self.text.fields.iter().map(|field| Some(kept(&self.text.buffer[field.range.clone()]))).collect();
        self.decoding.conventions.rejects.add(place, error, fields)
    }

    /// Sqoop leaves the three commas in a reference to a large object bare.
    #[cold]
    fn rejoin_references(&mut self) {
        let (mut index, text) = (0, &mut self.text);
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
        let fields = &self.text.fields;
        let record = quoted(&self.text.buffer[fields[0].range.start..fields[fields.len() - 1].range.end]);
        let (found, width, delimiter) = (fields.len(), self.width, quoted(&self.dialect.field));
        let expected = match self.dialect.style {
            Style::Csv => "the header has".to_owned(),
            _ => format!("the columns ({}) need", list(&self.decoding.columns)),
        };
        let reason = format!("{expected} {width} fields, but {record} has {found} when cut at {delimiter}");
        Error::in_row(0, format_args!("{reason}. {CHECK_DELIMITER}, the quoting and the list of columns"))
    }

    fn span(&mut self, field: &Field, column: &Column) -> Result<Span> {
        let (kind, is_sqoop) = (column.kind, self.dialect.spelling == Spelling::Sqoop);
        let token = self.dialect.null_token(kind);
        // Only Sqoop 1 encloses and escapes its NULLs. LOAD DATA has a second spelling, which its dumps use.
        let is_mysql = self.dialect.style == Style::Mysql;
        let is_token = |bytes: &[u8]| {
            let bytes = if kind.is_string() { bytes } else { bytes.trim_ascii() };
            ((bytes.first() == token.first() && bytes == token) || (is_mysql && bytes == br"\N"))
                && (is_sqoop || !field.is_enclosed || (is_mysql && self.dialect.options.always_enclose))
                && kind != ColumnType::Line
        };
        if is_token(&self.text.buffer[field.range.clone()]) {
            return Ok(Span::NULL);
        }
        let range = if field.is_escaped { self.text.unescape(field) } else { field.range.clone() };
        let bytes = &self.text.buffer[range.clone()];
        let is_null = if kind.is_string() || !bytes.trim_ascii().is_empty() {
            field.is_escaped && is_sqoop && is_token(bytes)
        } else if kind == ColumnType::Binary && is_sqoop {
            self.decoding.conventions.losses.tally(&column.name).note(0, Loss::EMPTY_BYTES)?;
            true
        } else {
            kind != ColumnType::Binary
        };
        Ok(if is_null { Span::NULL } else { Span::new(range.start, range.len()) })
    }

    fn hand_on(&self, origin: &Origin, deliver: Deliver) -> Result<()> {
        let Decoding { columns, conventions, .. } = self.decoding;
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
                return parse(cells, column, self.dialect.spelling, conventions);
            }
            let lines = cells.rewritten(|_, line, out| {
                respell_nulls(line, self.dialect.null_token(column.kind), SQOOP2_NULL.as_bytes(), out);
                Ok(())
            });
            into_text(lines?, &conventions.losses.tally(&column.name))
        };
        Undecoded { buffer: &self.text.buffer, spans: &self.spans, columns }.deliver(
            origin,
            conventions,
            &decode,
            deliver,
        )
    }
}

/// Bytes, among which a reference to a large object stays as it is spelled.
fn with_references(cells: Cells, column: &Column) -> Result<arrow_array::BinaryArray> {
    cells.rewritten(|row, text, out| {
        let kept = Reference::parse(text).map(|_| out.extend_from_slice(text));
        let misfit = || Error::in_value(row, &column.name, format_args!("{} is not hexadecimal", quoted(text)));
        kept.or_else(|| parse_hex(text, out)).ok_or_else(misfit)
    })
}
