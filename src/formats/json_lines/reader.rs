//! Reads JSON Lines as batches. A key that a line lacks is a column left out.

use std::borrow::Cow;
use std::io::{BufReader, Read};
use std::sync::Arc;

use base64::prelude::*;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::data::batch::{BATCH_BYTES, Deliver, MAX_ROW_BYTES, Origin};
use crate::data::error::{Error, ErrorKind, Result, quoted};
use crate::data::memory::{self, Hold};
use crate::data::presence::Presence;
use crate::data::rejects::kept;
use crate::data::schema::{Column, ColumnType, Notation, column_position};
use crate::data::target::Target;
use crate::formats::counted::read_line;
use crate::formats::decoding::{ABSENT_AS_NULL, DROPPED_COLUMN};
use crate::formats::input::Packing;
use crate::formats::spellings::Speller;
use crate::formats::values::cells::{Cells, Span};
use crate::formats::values::{Spelling, Undecoded, arrays_of_json};
use crate::formats::{Decoding, Input};

/// The target's columns, but for those that no line has and that NULL cannot stand in for.
pub fn describe(
    input: &Input,
    packing: Packing,
    decoding: &Decoding,
    target: Option<&Target>,
    in_path: &[String],
) -> Result<Option<Vec<Column>>> {
    let target = target.ok_or_else(|| Error::invalid("JSON has no types, so it can only be loaded into a table"))?;
    let must_be_seen = |column: &&Column| decoding.is_guarded(column) || in_path.contains(&column.name);
    let mut unseen: Vec<_> = target
        .columns
        .iter()
        .filter(must_be_seen)
        .chain(&target.invisible)
        .map(|column| column.name.as_str())
        .collect();
    let mut lines = Lines::open(input, packing, decoding)?;
    let mut has_rows = false;
    while (!has_rows || !unseen.is_empty()) && lines.advance()? {
        has_rows = true;
        // What is wrong with a line is reported when it is read.
        for (Text(key), _) in lines.members().unwrap_or_default() {
            if let Some(column) = target.find(&key) {
                unseen.retain(|name| *name != column.name);
            }
        }
    }
    if !has_rows {
        return Ok(None);
    }
    let columns =
        target.columns.iter().chain(&target.invisible).filter(|column| !unseen.contains(&column.name.as_str()));
    Ok(Some(columns.map(|column| Column::new(&column.name, column.kind).with_notation(column.notation)).collect()))
}

/// The names of the columns that some line lacks.
pub fn lacking_keys(input: &Input, packing: Packing, decoding: &Decoding, columns: &[Column]) -> Result<Vec<String>> {
    let mut counts = vec![0_u64; columns.len()];
    let mut rows = 0;
    let mut lines = Lines::open(input, packing, decoding)?;
    while lines.advance()? {
        // What is wrong with a line is reported when it is read.
        let Ok(members) = lines.members() else { continue };
        rows += 1;
        let mut next = 0;
        for (Text(key), _) in members {
            if let Some(index) = position(columns, &key, next) {
                counts[index] += 1;
                next = index + 1;
            }
        }
    }
    let lacking = columns.iter().zip(counts).filter(|(_, count)| *count < rows);
    Ok(lacking.map(|(column, _)| column.name.clone()).collect())
}

/// Keys mostly come in the order of the columns, so `likely` is tried first.
fn position(columns: &[Column], key: &str, likely: usize) -> Option<usize> {
    if columns.get(likely).is_some_and(|column| column.name == key) {
        return Some(likely);
    }
    column_position(columns, key)
}

pub fn read(input: &Input, packing: Packing, decoding: &Decoding, deliver: Deliver) -> Result<()> {
    let mut lines = Lines::open(input, packing, decoding)?;
    let mut rows = Rows {
        decoding,
        speller: Speller::new(input, decoding),
        is_guarded: decoding.columns.iter().map(|column| decoding.is_guarded(column)).collect(),
        holds_json: decoding.columns.iter().map(|column| decoding.holds_json(column)).collect(),
        presence: decoding.table.as_ref().map(|table| Presence::of(&decoding.columns, table)),
        is_given: Vec::new(),
        bytes: Vec::new(),
        spans: Vec::new(),
        lines: Vec::new(),
    };
    while lines.advance()? {
        match lines.members().and_then(|members| rows.add(members, &lines.line)) {
            Ok(()) => rows.lines.push(lines.number),
            Err(error) => {
                let place = format!("{}, line {}", input.url, lines.number);
                if !decoding.codec_context.rejects.are_allowed() {
                    return Err(error.within(place));
                }
                decoding.codec_context.rejects.add(place, error, || vec![Some(kept(lines.line.trim_ascii()))])?;
                rows.spans.truncate(rows.lines.len() * decoding.columns.len());
            }
        }
        if rows.bytes.len() + rows.spans.len() >= BATCH_BYTES {
            rows.hand_on(input, deliver)?;
        }
    }
    rows.hand_on(input, deliver)
}

/// A string that is borrowed where it has no escapes.
#[derive(serde::Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

type Members<'a> = Vec<(Text<'a>, &'a RawValue)>;

struct Object;

impl<'de> Visitor<'de> for Object {
    type Value = Members<'de>;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("one JSON object on each line")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<Members<'de>, A::Error> {
        std::iter::from_fn(|| object.next_entry().transpose()).collect()
    }
}

struct Lines<'a> {
    input: &'a Input,
    packing: Packing,
    decoding: &'a Decoding,
    text: BufReader<Box<dyn Read>>,
    line: Vec<u8>,
    /// For a long line, its unescaped values, their buffer and the columns.
    hold: Hold,
    number: u64,
}

impl<'a> Lines<'a> {
    fn open(input: &'a Input, packing: Packing, decoding: &'a Decoding) -> Result<Self> {
        let text = BufReader::new(decoding.text(input, packing)?);
        Ok(Self { input, packing, decoding, text, line: Vec::new(), hold: Hold::for_row(4), number: 0 })
    }

    /// Goes to the next line that is not blank. `false` at the end of the file.
    fn advance(&mut self) -> Result<bool> {
        loop {
            self.number += 1;
            let read = read_line(&mut self.text, b'\n', &mut self.line, &mut self.hold);
            if read.map_err(|error| self.input.unpacking_failed(self.packing, error))? == 0 {
                return Ok(false);
            }
            if self.line.len() == MAX_ROW_BYTES {
                let limit = MAX_ROW_BYTES >> 20;
                return Err(self.input.failed(format_args!("line {} is longer than {limit} MiB", self.number)));
            }
            let is_skipped = self.number <= self.decoding.reading.skip_lines.unwrap_or(0).into();
            if !is_skipped && !self.line.trim_ascii().is_empty() {
                return Ok(true);
            }
        }
    }

    fn members(&self) -> Result<Members<'_>> {
        if let Some(encoding) = self.decoding.failed_encoding(&self.line) {
            return Err(
                Error::new(ErrorKind::Value, format_args!("it is not {encoding}")).hint("Check {source.text.encoding}")
            );
        }
        let mut parser = serde_json::Deserializer::from_slice(self.line.trim_ascii_end());
        let members = parser.deserialize_map(Object).and_then(|members| parser.end().map(|()| members));
        members.map_err(|error| {
            let message = error.to_string();
            let reason = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
            let failure = Error::new(
                ErrorKind::Value,
                format_args!("column {}: it is not a JSON object: {reason}", error.column()),
            );
            if str::from_utf8(&self.line).is_err() {
                return failure.hint("Name its encoding with {source.text.encoding}");
            }
            failure
        })
    }
}

struct Rows<'a> {
    decoding: &'a Decoding,
    speller: Speller<'a>,
    /// For each column, whether a missing key must not become NULL.
    is_guarded: Vec<bool>,
    /// For each column, whether it takes a string with its quotes.
    holds_json: Vec<bool>,
    presence: Option<Presence>,
    /// For each column, whether the current line has its key.
    is_given: Vec<bool>,
    bytes: Vec<u8>,
    spans: Vec<Span>,
    lines: Vec<u64>,
}

fn follows_a_space(value: &RawValue, line: &[u8]) -> bool {
    line[..value.get().as_ptr().addr() - line.as_ptr().addr()].ends_with(b" ")
}

impl Rows<'_> {
    fn add(&mut self, members: Members, line: &[u8]) -> Result<()> {
        let Decoding { columns, codec_context, ignores_other_columns, .. } = self.decoding;
        let row = self.spans.len();
        self.spans.resize(row + columns.len(), Span::NULL);
        let all = columns.len();
        let columns = &columns[..self.presence.as_ref().map_or(all, Presence::width)];
        self.is_given.clear();
        self.is_given.resize(columns.len(), false);
        let has_decimal_commas = self.decoding.reading.decimal_separator == Some(',');
        let mut next = 0;
        for (Text(name), value) in members {
            let Some(index) = position(columns, &name, next) else {
                if !ignores_other_columns && value.get() != "null" {
                    codec_context.losses.tally(&name).note(0, DROPPED_COLUMN)?;
                }
                continue;
            };
            if std::mem::replace(&mut self.is_given[index], true) {
                return Err(Error::new(ErrorKind::Value, format_args!("{} is given twice", quoted(&*name))));
            }
            next = index + 1;
            let Text(text) = match value.get() {
                "null" if self.holds_json[index] && self.decoding.is_own_file && follows_a_space(value, line) => {
                    Text("null".into())
                }
                "null" => continue,
                json if self.holds_json[index] => Text(json.into()),
                string if string.starts_with('"') => {
                    serde_json::from_str(string).map_err(|error| Error::in_value(0, &name, error))?
                }
                // JSON's own numbers have a point, whatever its strings have.
                number if has_decimal_commas && columns[index].kind.is_number() => {
                    Text(number.replace('.', ",").into())
                }
                other => Text(other.into()),
            };
            self.spans[row + index] = Span::new(self.bytes.len(), text.len());
            self.bytes.extend_from_slice(text.as_bytes());
        }
        // A flag without a column is that of one which the file's path fills.
        let yes = Span::new(self.bytes.len(), 1);
        let no = Span::new(self.bytes.len() + 1, 1);
        if all > columns.len() {
            self.bytes.extend_from_slice(b"10");
            self.spans[row + columns.len()..].fill(yes);
        }
        for (index, column) in columns.iter().enumerate() {
            if !self.is_guarded[index] || self.is_given[index] || self.decoding.added_columns.contains(&column.name) {
                continue;
            }
            match self.presence.as_ref().and_then(|presence| presence.flag(index)) {
                Some(flag) => self.spans[row + flag] = no,
                None => codec_context.losses.tally(&column.name).note(0, ABSENT_AS_NULL)?,
            }
        }
        Ok(())
    }

    fn hand_on(&mut self, input: &Input, deliver: Deliver) -> Result<()> {
        if self.lines.is_empty() {
            return Ok(());
        }
        let Decoding { columns, codec_context, .. } = self.decoding;
        let decode = |index: usize, cells: Cells| {
            let column = &columns[index];
            if let Notation::List(list) = column.notation {
                return arrays_of_json(
                    &self.speller.parse(cells, column, Spelling::Exact)?,
                    &column.name,
                    list.element(),
                );
            }
            if column.kind != ColumnType::Binary {
                return self.speller.parse(cells, column, Spelling::Exact);
            }
            let misfit = |row, text| Error::in_value(row, &column.name, format_args!("{} is not Base64", quoted(text)));
            let bytes =
                cells.rewritten(|row, text, out| BASE64_STANDARD.decode_vec(text, out).map_err(|_| misfit(row, text)));
            Ok(Arc::new(bytes?))
        };
        let undecoded = Undecoded { buffer: &self.bytes, spans: &self.spans, columns };
        undecoded.deliver(&Origin::lines(&input.url, &self.lines), codec_context, &decode, deliver)?;
        self.lines.clear();
        self.bytes.clear();
        memory::shrink(&mut self.bytes);
        self.spans.clear();
        Ok(())
    }
}
