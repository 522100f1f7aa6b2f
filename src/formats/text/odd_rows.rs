//! Records of another writer's file that may be no rows: those of only separators, and headers further down.

use std::collections::HashSet;

use tracing::info;

use super::header::unquoted;
use super::tokenizer::Tokenizer;
use crate::data::error::{Result, quoted};
use crate::data::target::Target;
use crate::formats::Decoding;
use crate::formats::options::RowChoice;
use crate::formats::spellings::could_be;

pub struct OddRows<'a> {
    decoding: &'a Decoding,
    table: &'a Target,
    /// Of each field, as the header or else the table has them.
    names: Vec<String>,
    has_header: bool,
    /// With a bit for the length of each name, so that most records are passed after one look.
    name_lengths: u64,
    empty_rows: u64,
    headers: u64,
}

fn length_bit(length: usize) -> u64 {
    1 << (length % 64)
}

impl<'a> OddRows<'a> {
    /// `None` where every record is a row.
    pub fn new(decoding: &'a Decoding, header: Option<&[String]>) -> Option<Self> {
        if decoding.is_own_file {
            return None;
        }
        let of_columns = || decoding.columns.iter().map(|column| column.name.trim().to_owned()).collect();
        let names = header.map_or_else(of_columns, <[_]>::to_vec);
        let name_lengths = names.iter().fold(0, |bits, name| bits | length_bit(name.len()));
        let table = decoding.table.as_deref()?;
        Some(Self { decoding, table, names, has_header: header.is_some(), name_lengths, empty_rows: 0, headers: 0 })
    }

    /// Whether the record last found is to be passed over. An error asks the user, where it could be a row.
    #[inline]
    pub fn skips(&mut self, text: &Tokenizer, line: u64) -> Result<bool> {
        let minds_empty_rows = self.has_header || self.decoding.reading.empty_rows.is_some();
        if minds_empty_rows && text.fields.iter().all(|field| text.is_blank(field)) {
            return self.skips_empty_row(text, line);
        }
        // Not the first field, since a file that was appended to another brings its byte order mark along.
        let last = self.names.len().saturating_sub(1);
        let may_be_header = text.fields.get(last).is_some_and(|field| {
            let value = &text.buffer[field.range.clone()];
            self.name_lengths & length_bit(value.len()) != 0
                && self.names.iter().any(|name| value.eq_ignore_ascii_case(name.as_bytes()))
        });
        if may_be_header { self.skips_header(text, line) } else { Ok(false) }
    }

    #[cold]
    fn skips_empty_row(&mut self, text: &Tokenizer, line: u64) -> Result<bool> {
        if text.fields.len() == 1 && self.names.len() > 1 {
            return Ok(true);
        }
        let is_required =
            |name: &String| self.table.find(name).is_some_and(|it| self.table.required.contains(&it.name));
        let could_be_a_row = text.fields.len() >= self.names.len() && !self.names.iter().any(is_required);
        match self.decoding.reading.empty_rows {
            Some(RowChoice::Load) if text.fields.len() >= self.names.len() => return Ok(false),
            None if could_be_a_row => {
                let error = text.error_in_line(line, "it is empty, but could be a row of NULLs");
                return Err(error.hint("Give {source.text.empty_rows=skip} or {source.text.empty_rows=load}"));
            }
            _ => self.empty_rows += 1,
        }
        Ok(true)
    }

    #[cold]
    fn skips_header(&mut self, text: &Tokenizer, line: u64) -> Result<bool> {
        let plain = |name: &str| name.trim().to_lowercase();
        let values = text.fields.iter().map(|field| plain(&unquoted(&text.buffer[field.range.clone()])));
        let values: Vec<_> = values.take(self.names.len()).collect();
        let names: Vec<_> = self.names.iter().map(|name| plain(name)).collect();
        let is_header = values.iter().collect::<HashSet<_>>() == names.iter().collect();
        // Without a header, one value is too little to go by.
        if !is_header || (!self.has_header && names.len() == 1) {
            return Ok(false);
        }
        if values != names && self.decoding.reading.header_rows != Some(RowChoice::Load) {
            let record = quoted(text.record());
            let error = text.error_in_line(line, format_args!("{record} looks like a header with another order"));
            return Err(error.hint("Put the rows below it into a file of their own, or if it is a row, give {source.text.header_rows=load}"));
        }
        let fits = |name: &String| self.table.find(name).is_none_or(|it| could_be(name.as_bytes(), it, self.decoding));
        match self.decoding.reading.header_rows {
            Some(RowChoice::Load) => return Ok(false),
            None if !self.has_header || self.names.iter().all(fits) => {
                let record = quoted(text.record());
                let error = text.error_in_line(line, format_args!("{record} looks like a header, but could be a row"));
                return Err(error.hint("Give {source.text.header_rows=skip} or {source.text.header_rows=load}"));
            }
            _ => self.headers += 1,
        }
        Ok(true)
    }

    pub fn report(&self, url: &str) {
        if self.decoding.is_survey {
            return;
        }
        if self.empty_rows > 0 {
            info!("Empty rows that were skipped in {url}: {}", self.empty_rows);
        }
        if self.headers > 0 {
            info!("Repeated headers that were skipped in {url}: {}", self.headers);
        }
    }
}
