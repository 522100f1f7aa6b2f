//! A second pass over a file, for the values that show what its ambiguous ones mean.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow_array::cast::AsArray;

use super::dates::{self, Readings};
use super::numbers;
use crate::data::error::{Error, ErrorKind, Result, quoted};
use crate::data::losses::Losses;
use crate::data::rejects::{MAX_REJECTS, Rejects};
use crate::data::schema::{Column, ColumnType};
use crate::formats::options::RowChoice;
use crate::formats::values::CodecContext;
use crate::formats::{Decoding, Input};

/// The kinds of value that a file has anywhere.
#[derive(Default)]
pub struct Survey {
    /// The marks between the numbers of such dates. Dates with another mark may come from another hand.
    day_first: BTreeSet<char>,
    month_first: BTreeSet<char>,
    has_decimal_point: bool,
    has_decimal_comma: bool,
    /// The place and the text of the first number such as 1.234, and of the first such as 1,234.
    unclear_point: Option<String>,
    unclear_comma: Option<String>,
}

impl Survey {
    pub fn of(input: &Input, decoding: &Decoding) -> Result<Self> {
        let is_surveyed = |column: &Column| column.kind.is_number() || super::is_dated(column.kind);
        let mut as_text = decoding.clone();
        as_text.is_survey = true;
        for column in as_text.columns.iter_mut().filter(|column| is_surveyed(column)) {
            *column = Column::new(&column.name, ColumnType::Text);
        }
        // The first pass reports what is wrong with a row, and counts what is lost.
        let rejects = Arc::new(Rejects::up_to(Some(MAX_REJECTS)));
        as_text.codec_context = CodecContext { losses: Losses::scanning(), rejects, ..decoding.codec_context.clone() };
        as_text.reading.empty_rows = Some(RowChoice::Skip);
        let mut survey = Self::default();
        as_text.read(&Input { progress: None, ..input.clone() }, &mut |batch| {
            for (array, column) in batch.arrays.iter().zip(&decoding.columns).filter(|(_, column)| is_surveyed(column))
            {
                for (row, text) in array.as_string::<i32>().iter().enumerate() {
                    let Some(text) = text.map(str::trim) else { continue };
                    if column.kind.is_number() {
                        let place = || format!("{}: column {}", batch.origin.describe(row), column.name.escape_debug());
                        survey.add_number(text, place);
                    } else {
                        survey.add_date(text);
                    }
                }
            }
            Ok(())
        })?;
        Ok(survey)
    }

    fn add_date(&mut self, text: &str) {
        match dates::readings(text) {
            Some(Readings::DayFirst(_)) => self.day_first.extend([dates::mark(text)]),
            Some(Readings::MonthFirst(_)) => self.month_first.extend([dates::mark(text)]),
            _ => {}
        }
    }

    fn add_number(&mut self, text: &str, place: impl Fn() -> String) {
        if !text.contains(['.', ',']) {
            return;
        }
        match (numbers::reading(text, '.'), numbers::reading(text, ',')) {
            (Some(_), None) => self.has_decimal_point = true,
            (None, Some(_)) => self.has_decimal_comma = true,
            (Some(_), Some(_)) => {
                let first = if text.contains('.') { &mut self.unclear_point } else { &mut self.unclear_comma };
                first.get_or_insert_with(|| format!("{}: {}", place(), quoted(text)));
            }
            (None, None) => {}
        }
    }

    /// `None` where the file's dates with this mark have neither order, or both.
    pub fn is_day_first(&self, mark: char) -> Option<bool> {
        let is_day_first = self.day_first.contains(&mark);
        if is_day_first == self.month_first.contains(&mark) {
            return None;
        }
        Some(is_day_first)
    }

    /// What to try first. An error is about the whole file, so that no such row is merely set aside.
    ///
    /// Without `doubts_points`, a 1.234 may have been sent on as a fraction before the first comma turned up.
    pub fn decimal_separator(&self, doubts_points: bool) -> Result<char> {
        let (separator, unclear) = match (self.has_decimal_point, self.has_decimal_comma) {
            (true, false) => ('.', None),
            (false, true) if doubts_points => (',', None),
            (false, true) => (',', self.unclear_point.as_ref()),
            _ => ('.', self.unclear_comma.as_ref().or(self.unclear_point.as_ref())),
        };
        let Some(value) = unclear else { return Ok(separator) };
        let error = Error::new(
            ErrorKind::Value,
            format_args!("{value} is ambiguous: its separator may start a fraction or group thousands"),
        );
        Err(error.hint("Give {source.text.decimal_separator=.} or {source.text.decimal_separator=,}"))
    }
}
