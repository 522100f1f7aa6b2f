//! From the stored values of one column to those of the column that they fill.

use std::io;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, BinaryArray, Date32Array, Int64Array, StringArray};
use arrow_cast::{CastOptions, cast, cast_with_options};
use arrow_schema::DataType;
use uuid::Uuid;

use super::clock::ClockReader;
use super::nested::NestedDecoder;
use super::{Field, Holds, Meaning, TableRules, Times, Unit, decimals};
use crate::data::error::{Error, Result, quoted};
use crate::data::java::sql_type::TIMESTAMP_WITH_TIMEZONE;
use crate::data::losses::Tally;
use crate::data::schema::{Column, ColumnType};
use crate::formats::values::calendar::{DAY, SECOND};
use crate::formats::values::cells::into_text;
use crate::formats::values::millis::{day_from_julian, from_millis};
use crate::formats::values::{CodecContext, Converter};

const JULIAN_LEAP_DAY: &str = "the day is a 29 February that only the Julian calendar has";

enum Step {
    /// Sqoop's milliseconds.
    Millis,
    /// The same, for a column that takes an instant as text, so as to keep an offset where a file has one.
    MillisAsText,
    Plain,
    Decimal {
        scale: u32,
    },
    Date {
        is_julian: bool,
    },
    Time(Unit),
    Timestamp(Unit, Box<ClockReader>),
    Uuid,
    Interval,
    Months,
    DayTime,
    Nested(NestedDecoder),
}

pub struct ColumnDecoder {
    step: Step,
    /// The type that the step gives.
    kind: ColumnType,
    converter: Converter,
    wanted: Column,
    codec_context: CodecContext,
}

impl ColumnDecoder {
    pub fn new(
        field: &Field,
        wanted: &Column,
        has_millis: bool,
        table: Option<TableRules>,
        codec_context: &CodecContext,
    ) -> io::Result<Self> {
        let meaning = field.meaning_for(wanted.kind);
        let mut kind = meaning.kind();
        let step = match meaning {
            Meaning::Plain(ColumnType::Int64) if has_millis && wanted.kind.is_temporal() => Step::Millis,
            Meaning::Plain(ColumnType::Int64) if has_millis && wanted.jdbc().sql_type == TIMESTAMP_WITH_TIMEZONE => {
                kind = ColumnType::TimestampTz;
                Step::MillisAsText
            }
            Meaning::Plain(_) => Step::Plain,
            Meaning::Decimal { scale, .. } => Step::Decimal { scale },
            Meaning::Date(calendar) => Step::Date { is_julian: calendar.is_julian(table) },
            Meaning::Time(unit) | Meaning::Duration(unit) => Step::Time(unit),
            Meaning::Timestamp(unit, clock) => {
                if clock.holds != Holds::WallClocks && wanted.kind == ColumnType::TimestampTz {
                    kind = ColumnType::TimestampTz;
                } else if table.is_some() {
                    // Hive's timestamp is a wall clock, whatever a file holds.
                    kind = ColumnType::Timestamp;
                }
                Step::Timestamp(unit, clock.reader(table, &codec_context.zone)?.into())
            }
            Meaning::Uuid => {
                if wanted.kind == ColumnType::Binary {
                    kind = ColumnType::Binary;
                }
                Step::Uuid
            }
            Meaning::Interval => Step::Interval,
            Meaning::Months => Step::Months,
            Meaning::DayTime => Step::DayTime,
            Meaning::Nested { ref leaves, .. } => {
                Step::Nested(NestedDecoder::new(leaves, meaning.list(), wanted, table, codec_context)?)
            }
        };
        let converter = Converter::new(&Column::new(&wanted.name, kind), wanted, codec_context);
        Ok(Self { step, kind, converter, wanted: wanted.clone(), codec_context: codec_context.clone() })
    }

    pub fn apply(&self, stored: &ArrayRef) -> Result<ArrayRef> {
        let Self { kind, wanted, codec_context, .. } = self;
        let tally = &codec_context.losses.tally(&wanted.name);
        let meant: ArrayRef = match &self.step {
            Step::Millis => return from_millis(stored, wanted, codec_context),
            Step::Time(unit) => return self.times(stored, *unit, tally)?.convert(*kind, wanted, codec_context),
            Step::Timestamp(unit, clock) => {
                return self.timestamps(stored, *unit, clock, tally)?.convert(*kind, wanted, codec_context);
            }
            Step::MillisAsText => from_millis(stored, &Column::new(&wanted.name, *kind), codec_context)?,
            Step::Plain => plain(stored, *kind, tally)?,
            Step::Decimal { scale } => decimals::decode(stored, *kind, *scale, tally)?,
            Step::Date { is_julian } => dates(stored, *is_julian, tally)?,
            Step::Uuid => uuids(stored.as_binary(), *kind, tally)?,
            Step::Interval => {
                let spell = |bytes: &[u8]| {
                    let &[months, days, millis] = bytes.as_chunks().0 else { return None };
                    let [months, days, millis] = [months, days, millis].map(|part| i64::from(u32::from_le_bytes(part)));
                    Some(interval(months, days, millis * 1000))
                };
                Arc::new(stored.as_binary::<i32>().iter().map(|bytes| spell(bytes?)).collect::<StringArray>())
            }
            Step::Nested(decoder) => decoder.apply(stored)?,
            Step::Months => intervals(stored, |months| interval(months, 0, 0))?,
            Step::DayTime => intervals(stored, |micros| interval(0, micros / DAY, micros % DAY))?,
        };
        self.converter.apply(&meant)
    }

    fn times(&self, stored: &ArrayRef, unit: Unit, tally: &Tally) -> Result<Times> {
        let times = Times::counted(stored, unit, tally)?;
        if self.wanted.kind == ColumnType::Time
            && let Some(row) = times.micros.iter().position(|time| time.is_some_and(|time| !(0..=DAY).contains(&time)))
        {
            return Err(tally.refuse(row, "the value is not a time of day. Use an interval or a text column"));
        }
        Ok(times)
    }

    fn timestamps(&self, stored: &ArrayRef, unit: Unit, clock: &ClockReader, tally: &Tally) -> Result<Times> {
        let times = Times::counted(stored, unit, tally)?;
        let meant = |(row, time): (usize, Option<i64>)| {
            let meant = match time {
                None | Some(i64::MIN | i64::MAX) => return Ok(time),
                Some(time) if self.kind == ColumnType::TimestampTz => clock.instant(time),
                Some(time) => clock.wall_clock(time),
            };
            meant.map(Some).ok_or_else(|| tally.refuse(row, JULIAN_LEAP_DAY))
        };
        let micros = times.micros.iter().enumerate().map(meant).collect::<Result<Int64Array>>()?;
        Ok(Times { micros, ..times })
    }
}

fn plain(stored: &ArrayRef, kind: ColumnType, tally: &Tally) -> Result<ArrayRef> {
    let wanted = kind.arrow();
    match stored.as_binary_opt::<i32>() {
        _ if *stored.data_type() == wanted => Ok(Arc::clone(stored)),
        Some(bytes) => into_text(bytes.clone(), tally),
        None => {
            // A lenient cast makes NULL of what does not fit, and so shows the row.
            let fitted = cast(stored, &wanted).map_err(Error::internal)?;
            if fitted.null_count() == stored.null_count() {
                return Ok(fitted);
            }
            let row = (0..stored.len()).position(|row| stored.is_valid(row) && fitted.is_null(row));
            Err(tally.refuse(
                row.unwrap_or(0),
                format_args!("the value is not a valid {kind}, which is its type in the file's schema"),
            ))
        }
    }
}

fn integers(stored: &ArrayRef) -> Result<Int64Array> {
    let exactly = CastOptions { safe: false, ..CastOptions::default() };
    Ok(cast_with_options(stored, &DataType::Int64, &exactly)
        .map_err(Error::internal)?
        .as_primitive::<Int64Type>()
        .clone())
}

fn dates(stored: &ArrayRef, is_julian: bool, tally: &Tally) -> Result<ArrayRef> {
    if !is_julian && *stored.data_type() == DataType::Int32 {
        return cast(stored, &DataType::Date32).map_err(Error::internal);
    }
    let meant = |(row, days): (usize, Option<i64>)| {
        let Some(days) = days else { return Ok(None) };
        let in_range = |days| i32::try_from(days).map_err(|_| tally.refuse(row, "the date is out of range"));
        match in_range(days)? {
            days if !is_julian || days == i32::MIN => Ok(Some(days)),
            _ => in_range(day_from_julian(days).ok_or_else(|| tally.refuse(row, JULIAN_LEAP_DAY))?).map(Some),
        }
    };
    Ok(Arc::new(integers(stored)?.iter().enumerate().map(meant).collect::<Result<Date32Array>>()?))
}

fn uuids(stored: &BinaryArray, kind: ColumnType, tally: &Tally) -> Result<ArrayRef> {
    let parse = |(row, bytes): (usize, Option<&[u8]>)| {
        let Some(bytes) = bytes else { return Ok(None) };
        let uuid = Uuid::from_slice(bytes).or_else(|_| Uuid::try_parse_ascii(bytes));
        uuid.map(Some).map_err(|_| tally.refuse(row, format_args!("{} is not a UUID", quoted(bytes))))
    };
    let uuids = stored.iter().enumerate().map(parse).collect::<Result<Vec<_>>>()?.into_iter();
    if kind == ColumnType::Binary {
        Ok(Arc::new(uuids.map(|uuid| uuid.map(Uuid::into_bytes)).collect::<BinaryArray>()))
    } else {
        Ok(Arc::new(uuids.map(|uuid| uuid.map(|uuid| uuid.to_string())).collect::<StringArray>()))
    }
}

fn intervals(stored: &ArrayRef, spell: impl Fn(i64) -> String) -> Result<ArrayRef> {
    Ok(Arc::new(integers(stored)?.iter().map(|count| count.map(&spell)).collect::<StringArray>()))
}

/// In ISO 8601, which PostgreSQL reads alike under every `IntervalStyle`. Each part has its own sign.
fn interval(months: i64, days: i64, micros: i64) -> String {
    let part = |count: i64, letter: char| if count == 0 { String::new() } else { format!("{count}{letter}") };
    let date = [part(months / 12, 'Y'), part(months % 12, 'M'), part(days, 'D')].concat();
    if micros == 0 && !date.is_empty() {
        return format!("P{date}");
    }
    let minutes = micros / (60 * SECOND);
    let mut time = [part(minutes / 60, 'H'), part(minutes % 60, 'M')].concat();
    let rest = micros % (60 * SECOND);
    if rest != 0 || time.is_empty() {
        let sign = if rest < 0 { "-" } else { "" };
        let seconds = format!("{sign}{}.{:06}", rest.abs() / SECOND, rest.abs() % SECOND);
        time = format!("{time}{}S", seconds.trim_end_matches('0').trim_end_matches('.'));
    }
    format!("P{date}T{time}")
}
