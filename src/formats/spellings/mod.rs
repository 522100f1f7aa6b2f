//! Dates and numbers in text files, as people and spreadsheets spell them. A value with two readings is never guessed.

mod dates;
mod numbers;
mod survey;

use std::cell::OnceCell;

use arrow_array::ArrayRef;

use self::dates::Readings;
use self::survey::Survey;
use super::values::cells::{Cells, Span};
use super::values::times::parse_moment;
use super::values::{CodecContext, Spelling, parse};
use super::{Decoding, Input};
use crate::data::error::{Error, ErrorKind, Result, quoted};
use crate::data::losses::Losses;
use crate::data::schema::{Column, ColumnType};

fn is_dated(kind: ColumnType) -> bool {
    matches!(kind, ColumnType::Date | ColumnType::Timestamp | ColumnType::TimestampTz)
}

/// Offers both orders of day and month, for dates that have `separator` between their numbers.
fn date_order_hint(separator: char) -> &'static str {
    match separator {
        '/' => "Give {source.text.date_format=dd/MM/yyyy} or {source.text.date_format=MM/dd/yyyy}",
        '-' => "Give {source.text.date_format=dd-MM-yyyy} or {source.text.date_format=MM-dd-yyyy}",
        '.' => "Give {source.text.date_format=dd.MM.yyyy} or {source.text.date_format=MM.dd.yyyy}",
        _ => "Give {source.text.date_format=dd MM yyyy} or {source.text.date_format=MM dd yyyy}",
    }
}

/// Whether a value could be one of this column's, in any spelling.
pub fn could_be(text: &[u8], column: &Column, decoding: &Decoding) -> bool {
    let uncounted = CodecContext { losses: Losses::scanning(), ..decoding.codec_context.clone() };
    let spans = [Span::new(0, text.len())];
    if parse(Cells::column(text, &spans, 1, 0), column, Spelling::Exact, &uncounted).is_ok() {
        return true;
    }
    let text = String::from_utf8_lossy(text);
    let text = text.trim();
    if is_dated(column.kind) {
        let in_pattern = decoding.date_pattern.as_ref().and_then(|pattern| dates::in_pattern(pattern, text));
        return in_pattern.is_some() || dates::readings(text).is_some();
    }
    column.kind.is_number() && ['.', ','].iter().any(|separator| numbers::reading(text, *separator).is_some())
}

/// Parses the columns of one file.
pub struct Speller<'a> {
    input: &'a Input,
    decoding: &'a Decoding,
    survey: OnceCell<Result<Survey>>,
    /// Whether 1.234 is a fraction only if other numbers show that.
    pub doubts_points: bool,
}

impl<'a> Speller<'a> {
    pub fn new(input: &'a Input, decoding: &'a Decoding) -> Self {
        Self { input, decoding, survey: OnceCell::new(), doubts_points: false }
    }

    /// Only a column that fails in the usual spelling is looked at again, so a clean file pays nothing.
    pub fn parse(&self, cells: Cells, column: &Column, spelling: Spelling) -> Result<ArrayRef> {
        let Decoding { codec_context, date_pattern, reading, .. } = self.decoding;
        let kind = column.kind;
        let is_told =
            (is_dated(kind) && date_pattern.is_some()) || (kind.is_number() && reading.decimal_separator.is_some());
        if !kind.is_temporal() && !kind.is_number() {
            return parse(cells, column, spelling, codec_context);
        }
        let is_doubted =
            kind.is_number() && self.doubts_points && cells.iter().flatten().any(numbers::has_unclear_point);
        if !is_told && !is_doubted {
            // What a try that fails has lost must not be counted twice.
            let trial = CodecContext { losses: codec_context.losses.on_trial(), ..codec_context.clone() };
            match parse(cells, column, spelling, &trial) {
                Err(error) if error.kind == ErrorKind::Value => {}
                Err(error) => return Err(error),
                Ok(array) => {
                    codec_context.losses.add(trial.losses.counted());
                    return Ok(array);
                }
            }
        }
        let respelled = cells.rewritten(|row, bytes, out| {
            let text = String::from_utf8_lossy(bytes);
            let misfit = |reason: &str| Error::in_value(row, &column.name, format_args!("{} {reason}", quoted(bytes)));
            let usual = if kind.is_number() {
                self.number(text.trim(), misfit)?
            } else if is_dated(kind) {
                self.date(text.trim(), misfit)?
            } else {
                Some(dates::clock(text.trim()))
            };
            out.extend_from_slice(usual.as_ref().map_or(bytes, String::as_bytes));
            Ok(())
        })?;
        Cells::of_array(&respelled, |cells| parse(cells, column, spelling, codec_context))
    }

    fn survey(&self) -> Result<&Survey> {
        self.survey.get_or_init(|| Survey::of(self.input, self.decoding)).as_ref().map_err(Error::clone)
    }

    /// `None` leaves the value to the parser, and to its errors.
    fn date(&self, text: &str, misfit: impl Fn(&str) -> Error) -> Result<Option<String>> {
        let is_iso = || parse_moment(text.as_bytes()).is_some();
        // Infinity and the zero date.
        let is_special = text.starts_with("0000-00-00") || !text.contains(|letter: char| letter.is_ascii_digit());
        if let Some(pattern) = &self.decoding.date_pattern {
            return match dates::in_pattern(pattern, text) {
                None if is_special || (is_iso() && !pattern.starts_like_iso()) => Ok(None),
                None => {
                    Err(misfit("is not a valid date in the pattern that was given")
                        .hint("Check {source.text.date_format}"))
                }
                date => Ok(date),
            };
        }
        if is_special || is_iso() {
            return Ok(None);
        }
        match dates::readings(text) {
            Some(Readings::Plain(date) | Readings::DayFirst(date) | Readings::MonthFirst(date)) => Ok(Some(date)),
            Some(Readings::Either { day_first, month_first }) => {
                match self.survey()?.is_day_first(dates::mark(text)) {
                    Some(true) => Ok(Some(day_first)),
                    Some(false) => Ok(Some(month_first)),
                    None => Err(misfit(&format!("may be {day_first} or {month_first}"))
                        .hint(date_order_hint(dates::mark(text)))),
                }
            }
            None => Err(misfit("is not a valid date")
                .hint("Write a real one as 2020-12-31, or give its pattern as in {source.text.date_format=dd/MM/yy}")),
        }
    }

    fn number(&self, text: &str, misfit: impl Fn(&str) -> Error) -> Result<Option<String>> {
        if let Some(separator) = self.decoding.reading.decimal_separator {
            return match numbers::reading(text, separator) {
                None if text.contains(['.', ',']) => {
                    Err(misfit(&format!("is not a number with the decimal separator '{separator}'"))
                        .hint("Check {source.text.decimal_separator}"))
                }
                number => Ok(number),
            };
        }
        let with_point = numbers::reading(text, '.');
        let with_comma = numbers::reading(text, ',');
        let is_usual = !text.contains(',') && text.matches('.').count() < 2;
        let is_doubted = self.doubts_points && numbers::has_unclear_point(text.as_bytes());
        if (is_usual && !is_doubted) || (with_point.is_none() && with_comma.is_none()) {
            return Ok(with_point);
        }
        match self.survey()?.decimal_separator(self.doubts_points)? {
            ',' => Ok(with_comma.or(with_point)),
            _ => Ok(with_point.or(with_comma)),
        }
    }
}
