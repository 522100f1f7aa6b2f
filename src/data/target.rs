//! The table that a run loads, as its source needs to know it.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use super::schema::{Column, ColumnType, find_name};

#[derive(Debug, Clone, Default)]
pub struct Target {
    /// How a message names the table.
    pub name: String,
    /// The columns that the user chose, or else all, in the order of a text file's fields.
    pub columns: Vec<Column>,
    /// The columns that `SELECT *` leaves out. Only a source that names its columns fills them.
    pub invisible: Vec<Column>,
    /// The limits of each column, by its name.
    pub limits: BTreeMap<String, Vec<Limit>>,
    /// The names of the columns that the database computes itself.
    pub generated: Vec<String>,
    /// The names of the columns that get something other than NULL when they are left out: a default, or the next number.
    pub defaulted: Vec<String>,
    /// The names of the columns that cannot be NULL, the primary key among them.
    pub required: Vec<String>,
    /// Whether the user chose the columns. Each of them must then be filled, and no other is missed.
    pub chosen: bool,
    /// Whether the database itself places a zoneless time in a zone, as MySQL does for Sqoop.
    pub has_session_zone: bool,
    /// Whether a column holds values of any type, as in SQLite. Its own type then only says how to read text.
    pub is_loosely_typed: bool,
    /// Whether its load knows the flags of [`presence`](super::presence).
    pub takes_partial_rows: bool,
}

impl Target {
    pub fn find(&self, name: &str) -> Option<&Column> {
        let mut all = self.columns.iter().chain(&self.invisible);
        let index = find_name(all.clone().map(|column| column.name.as_str()), name)?;
        all.nth(index)
    }

    /// A column in the type that a source without zones gives it.
    pub fn without_zone(&self, column: &Column) -> Column {
        let is_wall_clock = self.has_session_zone && column.kind == ColumnType::TimestampTz;
        Column::new(&column.name, if is_wall_clock { ColumnType::Timestamp } else { column.kind })
            .with_jdbc(column.jdbc())
            .with_notation(column.notation)
    }
}

/// What a column holds unchanged, beyond what its type says. Its database would change other values without a word.
#[derive(Debug, Clone, PartialEq)]
pub enum Limit {
    /// The database would put a value of its own in the place of NULL.
    NotNull,
    /// The database would store empty text as NULL.
    NotEmpty,
    /// At most this many characters. The database would cut spaces past them.
    Characters(usize),
    /// No spaces past this many characters. Only the database knows what else is too long.
    SpacesPast(usize),
    /// At most this many bytes.
    Bytes(usize),
    /// Text that is filled up with spaces to this many characters, and so cannot tell which were its own.
    PaddedText(usize),
    /// Bytes that are filled up with zeros to this many.
    PaddedBytes(usize),
    /// Decimal places. Below zero, a number is rounded to tens, hundreds and so on.
    Places(i64),
    /// A whole number in one of these ranges.
    Whole(Vec<RangeInclusive<i128>>),
    /// Neither NaN nor an infinity.
    Finite,
    Float32,
    Float64,
    /// One of these labels, letter for letter.
    Label(Vec<String>),
    /// Any of these labels, each once, with commas between them.
    Labels(Vec<String>),
    /// Text that the database reads as a date or a time, and of which it keeps this many digits of a second.
    Time {
        kind: TimeKind,
        digits: u8,
    },
    /// An interval in whole multiples of this.
    Interval(IntervalUnit),
    /// JSON, of which the database keeps only the last of two equal keys.
    UniqueKeys,
    /// JSON, whose numbers the database keeps as 64-bit integers or floats.
    JsonNumbers,
    /// PostgreSQL's text of an array, whose every element has these limits.
    Elements(Vec<Limit>),
    /// PostgreSQL's text of ranges or of a shape, whose every bound or coordinate has these limits.
    Bounds(Vec<Limit>),
    /// PostgreSQL's text of a row, with the limits of each field.
    Fields(Vec<Vec<Limit>>),
}

impl Limit {
    pub const NULL_REFUSAL: &str =
        "it cannot be NULL, and the database would make up a value. Give one, or leave the column out";
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TimeKind {
    Date,
    Time,
    TimeWithZone,
    Timestamp,
    TimestampWithZone,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum IntervalUnit {
    Months(i64),
    Day,
    Microseconds(i64),
}
