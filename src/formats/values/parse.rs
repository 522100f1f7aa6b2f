//! A column from text, after any unquoting.

use std::str::FromStr;
use std::sync::Arc;

use arrow_array::types::{
    Date32Type, Decimal128Type, DurationMicrosecondType, Float32Type, Float64Type, Int16Type, Int32Type, Int64Type,
    Time64MicrosecondType, TimestampMicrosecondType, UInt64Type,
};
use arrow_array::{ArrayRef, ArrowPrimitiveType};

use super::calendar::DAY;
use super::cells::{Cells, into_text};
use super::numbers::{Number, is_spelling_of, parse_decimal, power_of_ten};
use super::times::{Clock, parse_clock, parse_moment};
use super::{CodecContext, Spelling, Zone};
use crate::data::error::{Error, Result, quoted};
use crate::data::hint::Hint;
use crate::data::losses::{Loss, Tally};
use crate::data::schema::{Column, ColumnType, DECIMAL_NAN};

/// Spaces around anything but text are ignored.
pub fn parse(cells: Cells, column: &Column, spelling: Spelling, codec_context: &CodecContext) -> Result<ArrayRef> {
    let kind = column.kind;
    let mut parser = Parser { kind, zone: &codec_context.zone, tally: codec_context.losses.tally(&column.name) };
    match kind {
        ColumnType::Boolean => cells.booleans(|row, text| parse_boolean(text).ok_or_else(|| parser.misfit(row, text))),
        ColumnType::Int16 => parser.integers::<Int16Type>(cells),
        ColumnType::Int32 => parser.integers::<Int32Type>(cells),
        ColumnType::Int64 => parser.integers::<Int64Type>(cells),
        ColumnType::UInt64 => parser.integers::<UInt64Type>(cells),
        ColumnType::Float32 => parser.floats::<Float32Type>(cells),
        ColumnType::Float64 => parser.floats::<Float64Type>(cells),
        ColumnType::Decimal { precision, scale } => parser.decimals(cells, precision, scale),
        ColumnType::BigDecimal => parser.big_decimals(cells),
        ColumnType::Text | ColumnType::Other | ColumnType::Line => into_text(cells.bytes(), &parser.tally),
        ColumnType::Binary => {
            let decode = if spelling == Spelling::Sqoop2 { parse_latin1 } else { parse_hex };
            Ok(Arc::new(cells.rewritten(|row, text, out| decode(text, out).ok_or_else(|| parser.misfit(row, text)))?))
        }
        ColumnType::Date => cells.primitives::<Date32Type>(kind, |row, text| parser.date(row, text)),
        ColumnType::Time => cells.primitives::<Time64MicrosecondType>(kind, |row, text| parser.time(row, text)),
        ColumnType::Duration => cells.primitives::<DurationMicrosecondType>(kind, |row, text| parser.time(row, text)),
        ColumnType::Timestamp | ColumnType::TimestampTz => {
            cells.primitives::<TimestampMicrosecondType>(kind, |row, text| parser.timestamp(row, text))
        }
    }
}

fn is_one_of(text: &[u8], words: &[&str]) -> bool {
    words.iter().any(|word| text.trim_ascii().eq_ignore_ascii_case(word.as_bytes()))
}

fn parse_boolean(text: &[u8]) -> Option<bool> {
    if is_one_of(text, &["true", "t", "1", "yes", "y", "on"]) {
        return Some(true);
    }
    if is_one_of(text, &["false", "f", "0", "no", "n", "off"]) {
        return Some(false);
    }
    None
}

/// Pairs of digits, with or without spaces between them and `\x` in front.
pub fn parse_hex(text: &[u8], out: &mut Vec<u8>) -> Option<()> {
    let text = text.trim_ascii();
    let digit = |byte: &u8| char::from(*byte).to_digit(16);
    for group in text.strip_prefix(b"\\x").unwrap_or(text).split(|byte| *byte == b' ') {
        for pair in group.chunks(2) {
            out.push((digit(&pair[0])? * 16 + digit(pair.get(1)?)?) as u8);
        }
    }
    Some(())
}

fn parse_latin1(text: &[u8], out: &mut Vec<u8>) -> Option<()> {
    let text = str::from_utf8(text).ok().filter(|text| encoding_rs::mem::is_str_latin1(text))?;
    out.extend_from_slice(&encoding_rs::mem::encode_latin1_lossy(text));
    Some(())
}

struct Parser<'a> {
    kind: ColumnType,
    zone: &'a Zone,
    tally: Tally<'a>,
}

impl Parser<'_> {
    #[cold]
    fn misfit(&self, row: usize, text: &[u8]) -> Error {
        let error = self.tally.refuse(row, format_args!("{} is not a valid {}", quoted(text), self.kind));
        if let Some(null) = [r"\N", "NULL", "null"].into_iter().find(|null| null.as_bytes() == text) {
            let hint =
                Hint::with_value("If that is how the file spells NULL, give {source.format.null_non_string=}", null);
            return error.with_hint(hint);
        }
        let hint = match self.kind {
            ColumnType::Boolean => "Write true or false",
            ColumnType::Binary => "Write bytes in hexadecimal, such as de ad 01",
            ColumnType::Date => "Write a real date as 2020-12-31",
            ColumnType::Time | ColumnType::Duration => "Write it as 23:59:59",
            ColumnType::Timestamp | ColumnType::TimestampTz => "Write a real time as 2020-12-31 23:59:59",
            _ if Number::scan(text.trim_ascii()).is_some() => {
                "Give the column a wider type, as `types` in a job file does, or import it with {target.format}"
            }
            _ => "Check the delimiters, the order of the columns, and how NULL is spelled",
        };
        error.hint(hint)
    }

    fn integers<T: ArrowPrimitiveType<Native: TryFrom<i128>>>(&self, cells: Cells) -> Result<ArrayRef> {
        // Sqoop spells MySQL's tinyint(1) and bit(1) as booleans.
        let takes_booleans = matches!(self.kind, ColumnType::Int16 | ColumnType::UInt64);
        cells.primitives::<T>(self.kind, |row, text| {
            let number = match parse_decimal(text, 0) {
                Some((number, false)) => Some(number),
                _ if takes_booleans && is_one_of(text, &["true", "false"]) => parse_boolean(text).map(i128::from),
                _ => None,
            };
            number.and_then(|number| number.try_into().ok()).map(Some).ok_or_else(|| self.misfit(row, text))
        })
    }

    fn floats<T: ArrowPrimitiveType<Native: FromStr + Into<f64> + zmij::Float>>(
        &mut self,
        cells: Cells,
    ) -> Result<ArrayRef> {
        cells.primitives::<T>(self.kind, |row, text| {
            let text = text.trim_ascii();
            // A number that is out of range would come back as infinity or zero.
            let is_in_range = |number: &T::Native| {
                let wide: f64 = (*number).into();
                (wide.is_finite() && wide != 0.0) || Number::scan(text).is_none_or(|number| number.is_zero())
            };
            let number = str::from_utf8(text).ok().and_then(|text| text.parse().ok()).filter(is_in_range);
            let number = number.ok_or_else(|| self.misfit(row, text))?;
            if !is_spelling_of(text, number) {
                self.tally.note(row, Loss::ROUNDED_FLOAT)?;
            }
            Ok(Some(number))
        })
    }

    fn decimals(&mut self, cells: Cells, precision: u8, scale: u8) -> Result<ArrayRef> {
        let limit = power_of_ten(precision);
        cells.primitives::<Decimal128Type>(self.kind, |row, text| match parse_decimal(text, scale) {
            Some((number, is_rounded)) if number.abs() < limit => {
                if is_rounded {
                    self.tally.note(row, Loss::ROUNDED_DECIMAL)?;
                }
                Ok(Some(number))
            }
            _ if is_one_of(text, &["NaN"]) => Ok(Some(DECIMAL_NAN)),
            _ => Err(self.misfit(row, text)),
        })
    }

    fn big_decimals(&self, cells: Cells) -> Result<ArrayRef> {
        let numbers = cells.rewritten(|row, text, out| {
            let is_number =
                Number::scan(text.trim_ascii()).is_some() || is_one_of(text, &["NaN", "Infinity", "-Infinity"]);
            out.extend_from_slice(text.trim_ascii());
            if is_number { Ok(()) } else { Err(self.misfit(row, text)) }
        });
        into_text(numbers?, &self.tally)
    }

    /// What else a date or a timestamp may be.
    #[cold]
    fn special<T>(&mut self, row: usize, text: &[u8], lowest: T, highest: T) -> Result<Option<T>> {
        if is_one_of(text, &["infinity", "+infinity"]) {
            Ok(Some(highest))
        } else if is_one_of(text, &["-infinity"]) {
            Ok(Some(lowest))
        } else if text.starts_with(b"0000-00-00") {
            self.tally.note(row, Loss::ZERO_DATE).map(|()| None)
        } else {
            Err(self.misfit(row, text))
        }
    }

    #[inline]
    fn date(&mut self, row: usize, text: &[u8]) -> Result<Option<i32>> {
        let Some(moment) = parse_moment(text.trim_ascii()) else {
            return self.special(row, text, i32::MIN, i32::MAX);
        };
        let mut days = moment.days;
        if moment.clock != Clock::default() {
            let micros = self.timestamp(row, text)?.unwrap_or_default();
            days = micros.div_euclid(DAY);
            if micros % DAY != 0 {
                self.tally.note(row, Loss::TIME_OF_DAY)?;
            }
        }
        days.try_into().map(Some).map_err(|_| self.misfit(row, text))
    }

    fn time(&mut self, row: usize, text: &[u8]) -> Result<Option<i64>> {
        let fits = |clock: &Clock| self.kind == ColumnType::Duration || (0..=DAY).contains(&clock.micros);
        let clock = parse_clock(text.trim_ascii()).filter(fits).ok_or_else(|| self.misfit(row, text))?;
        if clock.offset.is_some() {
            self.tally.note(row, Loss::DROPPED_OFFSET)?;
        }
        if clock.is_cut {
            self.tally.note(row, Loss::NANOSECONDS)?;
        }
        Ok(Some(clock.micros))
    }

    fn timestamp(&mut self, row: usize, text: &[u8]) -> Result<Option<i64>> {
        let Some(moment) = parse_moment(text.trim_ascii()) else {
            return self.special(row, text, i64::MIN, i64::MAX);
        };
        let Clock { micros, is_cut, offset } = moment.clock;
        let shown = moment.days.checked_mul(DAY).and_then(|start| start.checked_add(micros - offset.unwrap_or(0)));
        let shown = shown.ok_or_else(|| self.misfit(row, text))?;
        let (micros, loss) = match (self.kind == ColumnType::TimestampTz, offset) {
            (true, None) => self.zone.instant(shown),
            (false, Some(_)) => {
                let wall_clock = self.zone.wall_clock(shown);
                let is_ambiguous = self.zone.instant(wall_clock).0 != shown;
                (wall_clock, if is_ambiguous { Some(Loss::REPEATED_HOUR) } else { None })
            }
            _ => (shown, None),
        };
        if let Some(loss) = loss {
            self.tally.note(row, loss)?;
        }
        if is_cut {
            self.tally.note(row, Loss::NANOSECONDS)?;
        }
        Ok(Some(micros))
    }
}
