//! What the stored values of a column stand for.

use super::{Calendar, Clock, Holds};
use crate::data::schema::{ColumnType, List, MAX_DIMENSIONS};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unit {
    Seconds,
    Millis,
    Micros,
    Nanos,
}

impl Unit {
    pub fn nanos(self) -> i64 {
        match self {
            Self::Seconds => 1_000_000_000,
            Self::Millis => 1_000_000,
            Self::Micros => 1000,
            Self::Nanos => 1,
        }
    }
}

/// Times are stored as integers. Those of nanoseconds that pass 64 bits come as a `Decimal128Array`.
#[derive(Debug, Clone, PartialEq)]
pub enum Meaning {
    /// The value itself. Text comes as bytes that have not been checked.
    Plain(ColumnType),
    /// The digits as an integer, or as its bytes with the highest first.
    Decimal {
        precision: u32,
        scale: u32,
    },
    /// Days since 1970.
    Date(Calendar),
    Time(Unit),
    Duration(Unit),
    Timestamp(Unit, Clock),
    /// 16 bytes, or its text.
    Uuid,
    /// Months, days and milliseconds, in four bytes each.
    Interval,
    /// An interval of months.
    Months,
    /// An interval of microseconds, which counts 24 hours as a day.
    DayTime,
    /// A list, a map, a struct or a union, with the plain types inside it. It comes as an [`Outline`](super::Outline).
    Nested {
        name: &'static str,
        leaves: Vec<Field>,
        /// Where it is nothing but lists around one plain type, which is the last leaf: how many.
        dimensions: Option<u8>,
    },
}

impl Meaning {
    pub fn kind(&self) -> ColumnType {
        match self {
            Self::Plain(kind) => *kind,
            Self::Decimal { precision, scale } => ColumnType::decimal((*precision).into(), (*scale).into()),
            Self::Date(_) => ColumnType::Date,
            Self::Time(_) => ColumnType::Time,
            Self::Duration(_) => ColumnType::Duration,
            Self::Timestamp(_, clock) if clock.holds == Holds::Instants => ColumnType::TimestampTz,
            Self::Timestamp(..) => ColumnType::Timestamp,
            Self::Uuid | Self::Interval | Self::Months | Self::DayTime | Self::Nested { .. } => ColumnType::Other,
        }
    }

    /// `None` unless an array of PostgreSQL's could have this type.
    pub fn list(&self) -> Option<List> {
        let Self::Nested { leaves, dimensions: Some(dimensions @ 1..=MAX_DIMENSIONS), .. } = self else { return None };
        Some(List { item: leaves.last()?.meaning.kind(), dimensions: *dimensions, is_json: false })
    }

    pub fn has_instants(&self) -> bool {
        matches!(self, Self::Timestamp(_, clock) if clock.holds != Holds::WallClocks)
    }

    pub fn has_nanos(&self) -> bool {
        matches!(self, Self::Time(Unit::Nanos) | Self::Duration(Unit::Nanos) | Self::Timestamp(Unit::Nanos, _))
    }

    /// From the name of one of Spark's types, for the integers that it stores them as.
    pub fn of_spark(name: &str) -> Option<Self> {
        match name.split(' ').collect::<Vec<_>>()[..] {
            ["timestamp_ntz"] => Some(Self::Timestamp(Unit::Micros, Clock::new(Holds::WallClocks))),
            ["interval", "year" | "month", ..] => Some(Self::Months),
            ["interval", "day" | "hour" | "minute" | "second", ..] => Some(Self::DayTime),
            _ => None,
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Field {
    pub meaning: Meaning,
    /// The integer or the bytes that readers show who do not know the meaning. A column of that sort gets them.
    pub bare: Option<ColumnType>,
}

impl Field {
    pub fn over(bare: ColumnType, meaning: Meaning) -> Self {
        Self { meaning, bare: Some(bare) }
    }

    pub fn meaning_for(&self, wanted: ColumnType) -> Meaning {
        match self.bare {
            Some(bare) if bare == wanted || (bare.is_integer() && wanted.is_number()) => Meaning::Plain(bare),
            _ if self.meaning == Meaning::DayTime && wanted.is_temporal() => Meaning::Duration(Unit::Micros),
            _ => self.meaning.clone(),
        }
    }
}

impl From<Meaning> for Field {
    fn from(meaning: Meaning) -> Self {
        Self { meaning, bare: None }
    }
}

impl From<ColumnType> for Field {
    fn from(kind: ColumnType) -> Self {
        Meaning::Plain(kind).into()
    }
}
