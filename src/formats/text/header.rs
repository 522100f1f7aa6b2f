//! Finds where the rows of a text file begin, and what separates their fields. The table's column names show both.

use std::collections::HashSet;

use tracing::info;

use super::Dialect;
use super::tokenizer::Tokenizer;
use crate::data::error::{Result, quoted};
use crate::data::hint::Hint;
use crate::data::target::Target;
use crate::formats::input::Packing;
use crate::formats::options::RowChoice;
use crate::formats::spellings::could_be;
use crate::formats::{Decoding, Input, check_distinct};

/// How far down a header is looked for.
const MAX_TITLE_LINES: usize = 50;
const USUAL_DELIMITERS: [&[u8]; 4] = [b",", b";", b"\t", b"|"];

/// A file's text from its first row on, and the names in its header if the format has one.
pub struct Opened<'a> {
    pub text: Tokenizer<'a>,
    pub header: Option<Vec<String>>,
}

/// `None` for CSV that lacks even its header.
pub fn open<'a>(
    input: &'a Input,
    packing: Packing,
    dialect: &Dialect,
    decoding: &Decoding,
) -> Result<Option<Opened<'a>>> {
    let mut text = Tokenizer::new(input, packing, dialect, decoding)?;
    text.skip_lines(decoding.reading.skip_lines.unwrap_or(0) as usize)?;
    let table = if decoding.is_own_file { None } else { decoding.table.as_deref() };
    if !dialect.has_header() {
        if let Some(table) = table {
            refuse_a_header(&mut text, table, decoding)?;
        }
        return Ok(Some(Opened { text, header: None }));
    }
    if !decoding.is_own_file {
        take_separator_line(&mut text)?;
    }
    if let Some(table) = table
        && let Some(found) = find_names(&text, table)
    {
        skip_title(&mut text, &found, table, decoding)?;
        text.set_delimiter(&found.delimiter, found.has_spaces)?;
    }
    let Some((line, names)) = read_names(&mut text)? else { return Ok(None) };
    if let Some(table) = decoding.table.as_deref()
        && names.iter().all(|name| table.find(name).is_none())
    {
        let columns = crate::data::schema::list(&table.columns);
        let reason = format!(
            "{} is not a header with the columns of {} ({columns}), and neither is a line below it",
            quoted(names.join(&String::from_utf8_lossy(&text.dialect.field))),
            table.name
        );
        let hint = "Check the delimiter ({source.format.delimiter}), or for text without a header leave out {source.format=csv}";
        return Err(text.error_in_line(line, reason).hint(hint));
    }
    Ok(Some(Opened { text, header: Some(names) }))
}

/// Excel's `sep=;`.
fn take_separator_line(text: &mut Tokenizer) -> Result<()> {
    let first = String::from_utf8_lossy(text.lines_ahead().next().unwrap_or_default()).into_owned();
    let mut letters = first.trim_matches(['"', ' ']).chars();
    if !letters.by_ref().take(4).map(|letter| letter.to_ascii_lowercase()).eq("sep=".chars()) {
        return Ok(());
    }
    // A spreadsheet pads the line with the delimiter.
    let Some(delimiter) = letters.next().filter(|delimiter| letters.all(|other| other == *delimiter)) else {
        return Ok(());
    };
    text.set_delimiter(delimiter.to_string().as_bytes(), false)?;
    text.skip_lines(1)
}

/// A line that has names of the table's columns.
struct NameLine {
    /// How many lines lie above it.
    index: usize,
    delimiter: Vec<u8>,
    has_spaces: bool,
    names: Vec<String>,
    known_names: usize,
}

impl NameLine {
    fn filled_names(&self) -> usize {
        self.names.iter().filter(|name| !name.is_empty()).count()
    }
}

/// `First Name` is as good a sign of a header as `first_name`.
fn plain_name(name: &str) -> String {
    let plain: String = name.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).collect();
    if plain.is_empty() { name.trim().to_owned() } else { plain }
}

/// The first line that is mostly names of columns, or else the first of those that have most.
fn find_names(text: &Tokenizer, table: &Target) -> Option<NameLine> {
    let columns: HashSet<_> = table.columns.iter().map(|column| plain_name(&column.name)).collect();
    let mut best: Option<NameLine> = None;
    for (index, line) in text.lines_ahead().take(MAX_TITLE_LINES).enumerate() {
        for delimiter in [&text.dialect.field[..]].into_iter().chain(USUAL_DELIMITERS) {
            let fields = split(line, delimiter);
            let names: Vec<_> = fields.iter().map(|field| unquoted(field)).collect();
            // Otherwise the line `a,b` would name a column `ab` when it is cut at `;`.
            let is_whole = |name: &&String| !name.contains([',', ';', '\t', '|']) || table.find(name).is_some();
            let known: HashSet<_> = names.iter().filter(is_whole).map(|name| plain_name(name)).collect();
            let known_names = known.intersection(&columns).count();
            if known_names > best.as_ref().map_or(0, |best| best.known_names) {
                let has_spaces = fields.len() > 1 && fields[1..].iter().all(|field| field.starts_with(b" "));
                best = Some(NameLine { index, delimiter: delimiter.to_vec(), has_spaces, names, known_names });
            }
        }
        let is_certain = |best: &NameLine| {
            best.known_names == columns.len() || (best.known_names > 1 && best.known_names * 2 > best.filled_names())
        };
        if best.as_ref().is_some_and(is_certain) {
            break;
        }
    }
    best
}

/// More lenient than the tokenizer, since a title follows no rules.
fn split<'a>(line: &'a [u8], delimiter: &[u8]) -> Vec<&'a [u8]> {
    let mut fields = Vec::new();
    let mut start = 0;
    let mut is_quoted = false;
    for (at, byte) in line.iter().enumerate() {
        is_quoted ^= *byte == b'"';
        if !is_quoted && at >= start && super::starts_with_mark(&line[at..], delimiter) {
            fields.push(&line[start..at]);
            start = at + delimiter.len();
        }
    }
    fields.push(&line[start..]);
    fields
}

pub fn unquoted(field: &[u8]) -> String {
    let text = String::from_utf8_lossy(field);
    let text = text.trim_start_matches('\u{feff}').trim();
    let inside = |quote| text.strip_prefix(quote)?.strip_suffix(quote);
    inside('"').or(inside('\'')).unwrap_or(text).replace("\"\"", "\"").trim().to_owned()
}

/// Passes over the lines above the header, unless one of them could be a row.
fn skip_title(text: &mut Tokenizer, header: &NameLine, table: &Target, decoding: &Decoding) -> Result<()> {
    let values_of = |line| split(line, &header.delimiter).into_iter().map(unquoted).collect::<Vec<_>>();
    let title: Vec<_> = text.lines_ahead().take(header.index).map(values_of).collect();
    let is_empty = |values: &Vec<String>| values.iter().all(String::is_empty);
    let stands_apart = title.last().is_some_and(is_empty);
    for (index, values) in title.iter().enumerate() {
        if could_be_a_row(values, header, stands_apart, table, decoding) {
            let above = text.next_line() - 1 + header.index as u64;
            let reason = format!("it lies above the header in line {}, but could be a row", above + 1);
            let hint = Hint::with_value("If it is a title, give {source.text.skip_lines=}", above);
            return Err(text.error_in_line(text.next_line() + index as u64, reason).with_hint(hint));
        }
    }
    if !title.iter().all(is_empty) && decoding.is_reported() {
        let line = text.next_line() + header.index as u64;
        info!("The header of {} is in line {line}, and the lines above it are skipped", text.input.url);
    }
    text.skip_lines(header.index)
}

/// `stands_apart` tells whether an empty line lies between it and the header.
fn could_be_a_row(
    values: &[String],
    header: &NameLine,
    stands_apart: bool,
    table: &Target,
    decoding: &Decoding,
) -> bool {
    let is_null = |value: &String| {
        value.is_empty()
            || [&decoding.reading.null_string, &decoding.reading.null_non_string].contains(&&Some(value.clone()))
    };
    let filled: Vec<_> = header.names.iter().zip(values).filter(|(_, value)| !is_null(value)).collect();
    if filled.is_empty() || values.len() < header.names.len().min(2) {
        return false;
    }
    let mut known = filled.iter().filter_map(|(name, value)| Some((table.find(name)?, value)));
    if let Some((column, value)) = known.find(|(column, _)| !column.kind.is_string()) {
        return could_be(value.as_bytes(), column, decoding);
    }
    // Any words fit a column of text, so only the shape of the line can tell.
    filled.len() >= header.filled_names() || (filled.len() > 1 && !stands_apart)
}

/// In a format that has no header, a line of the columns' names is most likely that of CSV.
fn refuse_a_header(text: &mut Tokenizer, table: &Target, decoding: &Decoding) -> Result<()> {
    let is_header = |found: &NameLine| match found.index {
        0 => found.known_names * 2 >= found.filled_names(),
        _ => found.known_names == found.filled_names() && found.known_names > 1,
    };
    let Some(found) = find_names(text, table).filter(is_header) else {
        if decoding.reading.header_rows == Some(RowChoice::Skip) && decoding.is_reported() {
            info!("No line of {} names the table's columns, so no line is skipped as a header", text.input.url);
        }
        return Ok(());
    };
    let line = text.next_line() + found.index as u64;
    let shown = quoted(text.lines_ahead().nth(found.index).unwrap_or_default());
    let place_of = |name: &String| table.columns.iter().position(|it| plain_name(&it.name) == plain_name(name));
    let is_in_order = found.names.iter().enumerate().all(|(field, name)| place_of(name).is_none_or(|at| at == field));
    match decoding.reading.header_rows {
        Some(RowChoice::Load) => Ok(()),
        Some(RowChoice::Skip) if !is_in_order => {
            let error = text.error_in_line(line, format_args!("the header {shown} has another order than the table"));
            Err(error.hint("Give {source.format=csv}, which goes by the names, or {columns} in the file's order"))
        }
        Some(RowChoice::Skip) if found.index == 0 => text.skip_lines(1),
        // Those further down are met as rows.
        Some(RowChoice::Skip) => Ok(()),
        None => {
            let error =
                text.error_in_line(line, format_args!("{shown} looks like a header, which this format does not have"));
            Err(error.hint(
                "For CSV give {source.format=csv}. Otherwise give {source.text.header_rows=skip} \
                 or {source.text.header_rows=load}",
            ))
        }
    }
}

/// The first record that is not empty, and its line. A column without a name has an empty one.
fn read_names(text: &mut Tokenizer) -> Result<Option<(u64, Vec<String>)>> {
    loop {
        let Some(line) = text.next_record()? else {
            if text.refill()? {
                continue;
            }
            return Ok(None);
        };
        let mut fields = text.fields.clone();
        while fields.pop_if(|field| text.is_blank(field)).is_some() {}
        if fields.is_empty() {
            continue;
        }
        let mut names = Vec::new();
        for field in &fields {
            let range = if text.is_blank(field) { 0..0 } else { text.unescape(field) };
            let Ok(name) = str::from_utf8(&text.buffer[range.clone()]) else {
                let name = quoted(&text.buffer[range]);
                let error = text.error_in_line(line, format_args!("{name} is not UTF-8"));
                return Err(error.hint("Name the encoding with {source.text.encoding}"));
            };
            names.push(name.to_owned());
        }
        let named = names.iter().map(String::as_str).filter(|name| !name.is_empty());
        check_distinct(named).map_err(|error| text.error_in_line(line, error))?;
        return Ok(Some((line, names)));
    }
}
