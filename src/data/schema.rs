//! Columns and their types, between any source and any sink.

use std::fmt::{self, Display};

use arrow_schema::{DataType, TimeUnit};
use serde::{Deserialize, Serialize};

use super::error::{Error, Result, quoted};
use super::java::{JavaType, Jdbc};

/// The most digits that Arrow's 128-bit decimal holds.
pub const MAX_DECIMAL_DIGITS: u8 = 38;
/// Times are counted in microseconds.
pub const FRACTION_DIGITS: u8 = 6;
/// PostgreSQL's `NaN` in a [`ColumnType::Decimal`]: no 38 digits reach it.
pub const DECIMAL_NAN: i128 = i128::MAX;
/// PostgreSQL's arrays have no more.
pub const MAX_DIMENSIONS: u8 = 6;

/// Each type has one Arrow type, so a codec that knows the column knows the array.
///
/// In dates and timestamps the largest and the smallest number stand for `infinity` and `-infinity`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ColumnType {
    Boolean,
    Int16,
    Int32,
    Int64,
    UInt64,
    Float32,
    Float64,
    Decimal {
        precision: u8,
        scale: u8,
    },
    /// A number of unknown or greater precision, as plain digits.
    BigDecimal,
    Text,
    /// A type that only its database understands (uuid, array, interval), as that database's text.
    Other,
    /// A whole line of Sqoop 2's text, on its way from file to file.
    Line,
    Binary,
    Date,
    /// A time of day.
    Time,
    /// MySQL's TIME, which goes below zero and past 24 hours.
    Duration,
    /// A wall-clock reading, in no zone.
    Timestamp,
    /// An instant.
    TimestampTz,
}

impl ColumnType {
    /// The decimal type for a declared precision and scale.
    pub fn decimal(precision: i64, scale: i64) -> Self {
        match (u8::try_from(precision), u8::try_from(scale)) {
            (Ok(precision @ 1..=MAX_DECIMAL_DIGITS), Ok(scale)) if scale <= precision => {
                Self::Decimal { precision, scale }
            }
            _ => Self::BigDecimal,
        }
    }

    pub fn arrow(self) -> DataType {
        match self {
            Self::Boolean => DataType::Boolean,
            Self::Int16 => DataType::Int16,
            Self::Int32 => DataType::Int32,
            Self::Int64 => DataType::Int64,
            Self::UInt64 => DataType::UInt64,
            Self::Float32 => DataType::Float32,
            Self::Float64 => DataType::Float64,
            Self::Decimal { precision, scale } => DataType::Decimal128(precision, scale.cast_signed()),
            Self::BigDecimal | Self::Text | Self::Other | Self::Line => DataType::Utf8,
            Self::Binary => DataType::Binary,
            Self::Date => DataType::Date32,
            Self::Time => DataType::Time64(TimeUnit::Microsecond),
            Self::Duration => DataType::Duration(TimeUnit::Microsecond),
            Self::Timestamp => DataType::Timestamp(TimeUnit::Microsecond, None),
            Self::TimestampTz => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
        }
    }

    /// Whether Sqoop would hold it in a Java `String`.
    pub fn is_string(self) -> bool {
        matches!(self, Self::Text | Self::Other | Self::Line)
    }

    pub fn is_integer(self) -> bool {
        matches!(self, Self::Int16 | Self::Int32 | Self::Int64 | Self::UInt64)
    }

    pub fn is_number(self) -> bool {
        self.is_integer() || matches!(self, Self::Float32 | Self::Float64 | Self::Decimal { .. } | Self::BigDecimal)
    }

    pub fn is_temporal(self) -> bool {
        matches!(self, Self::Date | Self::Time | Self::Duration | Self::Timestamp | Self::TimestampTz)
    }
}

impl Display for ColumnType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Boolean => "boolean",
            Self::Int16 => "16-bit integer",
            Self::Int32 => "32-bit integer",
            Self::Int64 => "64-bit integer",
            Self::UInt64 => "64-bit unsigned integer",
            Self::Float32 => "32-bit float",
            Self::Float64 => "64-bit float",
            Self::Decimal { precision, scale } => return write!(f, "decimal({precision},{scale})"),
            Self::BigDecimal => "decimal",
            Self::Text | Self::Other | Self::Line => "text",
            Self::Binary => "binary",
            Self::Date => "date",
            Self::Time | Self::Duration => "time",
            Self::Timestamp | Self::TimestampTz => "timestamp",
        })
    }
}

/// What a column's values stand for, where more than its own database must know that.
///
/// A folder that has a column as [`Plain`](Self::Plain) keeps it so, whatever the source's notation.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Notation {
    #[default]
    Plain,
    Json,
    Uuid,
    /// PostgreSQL's text of an array, in a table that is loaded.
    Array(Element),
    /// The same from a source, which a format with types holds as a list.
    List(List),
    /// A number that is 0 or 1, which a format with types holds as a boolean.
    Bit,
    /// A [`ColumnType::Duration`] that files hold as text, such as `-12:30:00`. Parquet has no type for it, and only
    /// Arrow would not show a count of microseconds.
    Clock,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct List {
    pub item: ColumnType,
    /// 1 for a list of items, 2 for a list of such lists, and so on.
    pub dimensions: u8,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_json: bool,
}

impl List {
    pub fn element(self) -> Element {
        match self.item {
            _ if self.is_json => Element::Json,
            ColumnType::Binary => Element::Bytes,
            _ => Element::Other,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Element {
    Json,
    Bytes,
    Uuid,
    Instant,
    Other,
}

impl Notation {
    pub fn is_plain(&self) -> bool {
        *self == Self::Plain
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Column {
    pub name: String,
    pub kind: ColumnType,
    /// How many digits of a second a target column keeps.
    pub fraction_digits: u8,
    /// Set where the type alone does not tell it.
    pub jdbc: Option<Jdbc>,
    #[serde(default, skip_serializing_if = "Notation::is_plain")]
    pub notation: Notation,
}

impl Column {
    pub fn new(name: impl Into<String>, kind: ColumnType) -> Self {
        Self { name: name.into(), kind, fraction_digits: FRACTION_DIGITS, jdbc: None, notation: Notation::Plain }
    }

    pub fn with_notation(self, notation: Notation) -> Self {
        Self { notation, ..self }
    }

    /// Without dimensions, it is a plain column of the items.
    pub fn in_lists(name: impl Into<String>, item: ColumnType, dimensions: u8) -> Self {
        if dimensions == 0 {
            return Self::new(name, item);
        }
        Self::new(name, ColumnType::Other).with_notation(Notation::List(List { item, dimensions, is_json: false }))
    }

    /// 0 unless it holds lists.
    pub fn dimensions(&self) -> u8 {
        if let Notation::List(list) = self.notation { list.dimensions } else { 0 }
    }

    /// The column that the items of its lists would make. Without lists, that is the column itself.
    pub fn item(&self) -> Self {
        let Notation::List(list) = self.notation else { return self.clone() };
        Self::new(&self.name, list.item).with_notation(if list.is_json { Notation::Json } else { Notation::Plain })
    }

    /// For a message.
    pub fn type_name(&self) -> String {
        format!("{}{}", "list of ".repeat(self.dimensions().into()), self.item().kind)
    }

    pub fn with_jdbc(self, jdbc: Jdbc) -> Self {
        Self { jdbc: Some(jdbc), ..self }
    }

    pub fn with_sql_type(self, sql_type: i16) -> Self {
        let class = JavaType::holding(self.kind);
        self.with_jdbc(Jdbc { sql_type, class })
    }

    pub fn jdbc(&self) -> Jdbc {
        self.jdbc.unwrap_or_else(|| Jdbc::usual(JavaType::holding(self.kind)))
    }
}

/// Whose types a run uses where Sqoop's differ from the database's, as for MySQL's `tinyint(1)`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Typing {
    Sqoop,
    Exact,
    /// As text, the way that the JDBC driver shows a value.
    Shown,
    /// The way that the database's own dump prints a value.
    Dumped,
}

/// Finds a name as typed, or else in the one other letter case that fits.
pub fn find_name<'a>(names: impl Iterator<Item = &'a str> + Clone, wanted: &str) -> Option<usize> {
    names.clone().position(|name| name == wanted).or_else(|| {
        let wanted = wanted.trim().to_lowercase();
        let mut fitting = names.enumerate().filter(|(_, name)| name.trim().to_lowercase() == wanted);
        let (index, _) = fitting.next()?;
        if fitting.next().is_some() {
            return None;
        }
        Some(index)
    })
}

/// Finds a column by [`find_name`].
pub fn column_position(columns: &[Column], name: &str) -> Option<usize> {
    find_name(columns.iter().map(|column| column.name.as_str()), name)
}

/// Finds a column by [`find_name`], or says which there are.
pub fn find_column(columns: &[Column], name: &str, table: &str) -> Result<usize> {
    column_position(columns, name).ok_or_else(|| {
        Error::invalid(format!("{table} has no column {}. Its columns are {}", quoted(name), list(columns)))
    })
}

/// Whether it takes a time zone to convert one to the other.
pub fn needs_time_zone(from: &Column, to: &Column) -> bool {
    let kinds = [from.item().kind, to.item().kind];
    kinds.contains(&ColumnType::TimestampTz)
        && kinds.iter().any(|kind| kind.is_temporal() && *kind != ColumnType::TimestampTz)
}

/// The names of columns, for a message.
pub fn list(columns: &[Column]) -> String {
    columns.iter().map(|column| column.name.escape_debug().to_string()).collect::<Vec<_>>().join(", ")
}
