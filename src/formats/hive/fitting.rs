//! From a source's column to what a table's files hold of it. All that can be wrong with a value shows here.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Decimal128Type, Int16Type, Int64Type, TimestampMicrosecondType};
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, Int64Array, StringArray};
use arrow_cast::cast;
use arrow_schema::DataType;

use super::lazy_text::LazyText;
use super::timestamp_formats::TimestampFormats;
use super::{Container, HiveType, Storage, lazy_binary};
use crate::data::error::{Error, Result};
use crate::data::losses::{Loss, LossKind, Tally};
use crate::data::schema::{Column, ColumnType, DECIMAL_NAN, Typing};
use crate::formats::records::Unit;
use crate::formats::values::calendar::DAY;
use crate::formats::values::millis::{to_julian, to_millis};
use crate::formats::values::{CodecContext, Converter, lists};

/// The years 1 to 9999, as days.
const HIVES_DAYS: std::ops::RangeInclusive<i64> = -719_162..=2_932_896;

const NULL_AS_TRUE: Loss = Loss::new(LossKind::Null, "in a boolean partition key, Hive reads NULL as true")
    .hint("Choose another key, or replace the value in a {query}");

/// Gives a column one of Hive's types. Hive itself would read a value that does not fit as NULL, or cut it.
pub struct Fitter {
    /// For an array, this and `to` are the types of its items.
    from: Column,
    to: HiveType,
    /// The source's column, where it fills an array.
    lists: Option<Column>,
    converter: Converter,
    line_break_replacement: Option<String>,
    is_partition_key: bool,
    codec_context: CodecContext,
}

impl Fitter {
    pub fn new(from: &Column, to: HiveType, typing: Typing, codec_context: &CodecContext) -> Self {
        let kind = match to {
            HiveType::Count { kind, .. } if from.kind.is_temporal() => kind,
            _ => to.kind(),
        };
        let converter = Converter::new(from, &Column::new(&from.name, kind), codec_context);
        let converter =
            if typing == Typing::Sqoop && to.kind().is_string() { converter.like_jdbc() } else { converter };
        let codec_context = codec_context.clone();
        Self {
            from: from.clone(),
            to,
            lists: None,
            converter,
            line_break_replacement: None,
            is_partition_key: false,
            codec_context,
        }
    }

    /// For a column of lists that fills an array of `item`.
    pub fn of_lists(from: &Column, (item, dimensions): (HiveType, u8), codec_context: &CodecContext) -> Self {
        let lists = Column::in_lists(&from.name, from.item().kind, dimensions);
        Self { lists: Some(lists), ..Self::new(&from.item(), item, Typing::Exact, codec_context) }
    }

    pub fn replacing_line_breaks(self, replacement: Option<&str>) -> Self {
        if !self.to.kind().is_string() {
            return self;
        }
        Self { line_break_replacement: replacement.map(str::to_owned), ..self }
    }

    pub fn for_partition_key(self) -> Self {
        Self { is_partition_key: true, ..self }
    }

    /// Whether no value can fail or lose anything.
    pub fn is_needless(&self) -> bool {
        match (self.from.kind, self.to) {
            (_, HiveType::STRING) | (ColumnType::Int16, HiveType::Plain(ColumnType::Int32)) => true,
            (ColumnType::Decimal { precision: ..=15, .. }, HiveType::Plain(ColumnType::Float64)) => true,
            (from, to) => {
                HiveType::Plain(from) == to && !from.is_temporal() && !matches!(from, ColumnType::Decimal { .. })
            }
        }
    }

    pub fn column(&self) -> Column {
        Column::new(&self.from.name, self.to.kind())
    }

    pub fn apply(&self, array: &ArrayRef) -> Result<ArrayRef> {
        match &self.lists {
            Some(column) => {
                lists::map_items(&lists::parse(array, column, &self.codec_context)?, &|items| self.fit(items))
            }
            None => self.fit(array),
        }
    }

    fn fit(&self, array: &ArrayRef) -> Result<ArrayRef> {
        fn find<T: ArrowPrimitiveType>(array: &ArrayRef, fits: impl Fn(T::Native) -> bool) -> Option<usize> {
            array.as_primitive::<T>().iter().position(|value| value.is_some_and(|value| !fits(value)))
        }
        if let HiveType::Count { unit, .. } = self.to
            && self.from.kind.is_temporal()
        {
            return self.counted(&self.converter.apply(array)?, unit);
        }
        if self.from.kind.is_temporal() && self.to.kind() == ColumnType::Int64 {
            return to_millis(array, &self.from, &self.codec_context);
        }
        let mut array = self.converter.apply(array)?;
        if let Some(replacement) = &self.line_break_replacement {
            let replaced = |text: Option<&str>| Some(text?.replace(['\n', '\r', '\u{1}'], replacement));
            array = Arc::new(array.as_string::<i32>().iter().map(replaced).collect::<StringArray>());
        }
        if self.is_partition_key && self.to.kind() == ColumnType::Boolean {
            let mut tally = self.codec_context.losses.tally(&self.from.name);
            for row in (0..array.len()).filter(|row| array.is_null(*row)) {
                tally.note(row, NULL_AS_TRUE)?;
            }
        }
        let misfit = match self.to {
            HiveType::TinyInt => find::<Int16Type>(&array, |number| i8::try_from(number).is_ok()),
            HiveType::Varchar(most) | HiveType::Char(most) => {
                let is_too_long =
                    |text: &str| text.len() > usize::from(most) && text.chars().count() > usize::from(most);
                array.as_string::<i32>().iter().position(|text| text.is_some_and(is_too_long))
            }
            HiveType::Plain(ColumnType::Decimal { .. }) => {
                find::<Decimal128Type>(&array, |number| number != DECIMAL_NAN)
            }
            HiveType::Plain(ColumnType::Date) => find::<Date32Type>(&array, |days| HIVES_DAYS.contains(&days.into())),
            HiveType::Plain(ColumnType::Timestamp) => {
                find::<TimestampMicrosecondType>(&array, |micros| HIVES_DAYS.contains(&micros.div_euclid(DAY)))
            }
            HiveType::Plain(_) | HiveType::Count { .. } => None,
        };
        let refusal = |row| {
            let reason = format!("the value does not fit Hive's {}", self.to);
            Err(Error::in_value(row, &self.from.name, reason)
                .hint("Give the column another type, or change it in a {query}"))
        };
        misfit.map_or(Ok(array), refusal)
    }

    fn counted(&self, times: &ArrayRef, unit: Unit) -> Result<ArrayRef> {
        let mut tally = self.codec_context.losses.tally(&self.from.name);
        let micros = cast(times, &DataType::Int64).map_err(Error::internal)?;
        let count = |(row, micros): (usize, Option<i64>)| {
            let Some(micros) = micros else { return Ok(None) };
            let nanos = i128::from(micros) * 1000;
            if nanos % i128::from(unit.nanos()) != 0 {
                tally.note(row, Loss::HIVE_MILLISECONDS)?;
            }
            match i64::try_from(nanos.div_euclid(unit.nanos().into())) {
                Ok(count) if micros != i64::MIN && micros != i64::MAX => Ok(Some(count)),
                _ => Err(tally.refuse(row, "the time does not fit the type of the table's Avro schema")),
            }
        };
        let counts =
            micros.as_primitive::<Int64Type>().iter().enumerate().map(count).collect::<Result<Int64Array>>()?;
        cast(&counts, &self.to.kind().arrow()).map_err(Error::internal)
    }
}

/// From Hive's types to the arrays that a container's encoder takes.
pub struct Storer {
    container: Container,
    text: Option<LazyText>,
    timestamp_formats: Option<TimestampFormats>,
    codec_context: CodecContext,
}

impl Storer {
    pub fn new(storage: &Storage, codec_context: &CodecContext) -> Result<Self> {
        Ok(Self {
            container: storage.container()?,
            text: storage.text_of_values()?,
            timestamp_formats: storage.timestamp_formats()?,
            codec_context: codec_context.clone(),
        })
    }

    pub fn stored_kind(&self, kind: HiveType) -> ColumnType {
        match (self.container, kind.kind()) {
            (Container::Avro, ColumnType::Timestamp) => ColumnType::Int64,
            (Container::Parquet, ColumnType::Timestamp) => ColumnType::TimestampTz,
            (Container::Avro | Container::Parquet | Container::Orc, kind) => kind,
            _ => ColumnType::Binary,
        }
    }

    pub fn apply(&self, array: ArrayRef, name: &str, kind: HiveType) -> Result<ArrayRef> {
        let mut tally = self.codec_context.losses.tally(name);
        match (&self.text, self.container) {
            (Some(text), _) => {
                let column = Column::new(name, kind.kind());
                let formats = self.timestamp_formats.as_ref();
                Ok(Arc::new(text.encode(&array, &column, formats, self.container, &self.codec_context)?))
            }
            (_, Container::RcBinary) => Ok(Arc::new(lazy_binary::encode(&array, kind, &mut tally)?)),
            (_, Container::Avro | Container::Parquet) if kind.kind() == ColumnType::Timestamp => {
                let times = array.as_primitive::<TimestampMicrosecondType>().iter().enumerate();
                let instants =
                    times.map(|(row, shown)| shown.map(|shown| self.instant(row, shown, &mut tally)).transpose());
                cast(&instants.collect::<Result<Int64Array>>()?, &self.stored_kind(kind).arrow())
                    .map_err(Error::internal)
            }
            _ => Ok(array),
        }
    }

    /// Avro and Parquet hold the instant at which the writer's clock showed the time.
    fn instant(&self, row: usize, shown: i64, tally: &mut Tally) -> Result<i64> {
        let (instant, loss) = self.codec_context.zone.instant(shown);
        if loss == Some(Loss::SKIPPED_HOUR) {
            tally.note(row, Loss::HIVE_SKIPPED_HOUR)?;
        }
        if self.container == Container::Parquet {
            // Hive counts the days of INT96 by the Julian calendar, whichever one the file names.
            return to_julian(instant, row, tally);
        }
        if shown % 1000 != 0 {
            tally.note(row, Loss::HIVE_MILLISECONDS)?;
        }
        Ok(instant.div_euclid(1000))
    }
}
