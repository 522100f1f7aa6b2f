//! What a column's values stand for: by Parquet's annotations, and by what Arrow, Spark and Hive have noted.

use std::collections::HashMap;
use std::io;

use arrow_schema::{DataType, Schema, TimeUnit};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use parquet::basic::{ConvertedType, LogicalType, TimeUnit as ParquetUnit, Type as Physical};
use parquet::errors::ParquetError;
use parquet::schema::types::Type;

use super::footer::Footer;
use super::guard::guarded;
use super::nested::{self, Builder, Levels};
use crate::data::schema::ColumnType;
use crate::formats::records::{Calendar, Clock, Field, Holds, Meaning, Notes, Unit};

const ARROW_SCHEMA: &str = "ARROW:schema";

/// What a file tells of the program that wrote it.
pub struct Writer<'a> {
    notes: &'a Notes,
    is_java: bool,
    is_hive: bool,
    arrow_types: HashMap<String, DataType>,
    spark_types: HashMap<String, String>,
}

impl<'a> Writer<'a> {
    pub fn of(footer: &'a Footer) -> io::Result<Self> {
        let arrow_schema = footer.notes.get(ARROW_SCHEMA).map(|text| guarded(|| arrow_schema(text))).transpose()?;
        let fields = arrow_schema.iter().flat_map(Schema::fields);
        Ok(Self {
            notes: &footer.notes,
            is_java: footer.created_by.starts_with("parquet-mr"),
            is_hive: footer.schema.name() == "hive_schema",
            arrow_types: fields.map(|field| (field.name().clone(), field.data_type().clone())).collect(),
            spark_types: footer.notes.spark_types(),
        })
    }

    fn calendar(&self) -> Calendar {
        self.notes.calendar(match (self.is_java, self.is_hive) {
            (true, true) => Calendar::LikelyJulian,
            (true, false) => Calendar::LikelyGregorian,
            (false, _) => Calendar::Gregorian,
        })
    }

    /// The error is the name of a type that no table has.
    pub fn field(&self, column: &Type) -> Result<Field, &'static str> {
        let Some(name) = nested::name_of(column) else {
            let arrow_type = self.arrow_types.get(column.name()).map(|kind| match kind {
                DataType::Dictionary(_, values) => values.as_ref(),
                kind => kind,
            });
            return Ok(self.plain(column, arrow_type, self.spark_types.get(column.name())));
        };
        let mut builder = Builder::default();
        let dimensions = builder.field(column, Levels::default())?.dimensions();
        let leaves = builder.leaves.iter().map(|leaf| self.plain(leaf, None, None)).collect();
        Ok(Meaning::Nested { name, leaves, dimensions }.into())
    }

    fn plain(&self, column: &Type, arrow_type: Option<&DataType>, spark_type: Option<&String>) -> Field {
        if let Some(field) = self.annotated(column, arrow_type) {
            return field;
        }
        let integer = |plain: ColumnType| {
            let sparks = spark_type.and_then(|name| Meaning::of_spark(name));
            let meaning = sparks.or_else(|| of_arrow(arrow_type?));
            meaning.map_or_else(|| plain.into(), |meaning| Field::over(plain, meaning))
        };
        match column.get_physical_type() {
            Physical::BOOLEAN => ColumnType::Boolean.into(),
            Physical::INT32 => integer(ColumnType::Int32),
            Physical::INT64 => integer(ColumnType::Int64),
            Physical::INT96 => Meaning::Timestamp(Unit::Nanos, self.int96_clock(arrow_type)).into(),
            Physical::FLOAT => ColumnType::Float32.into(),
            Physical::DOUBLE => ColumnType::Float64.into(),
            Physical::BYTE_ARRAY if arrow_type.is_some_and(DataType::is_string) => ColumnType::Text.into(),
            Physical::BYTE_ARRAY | Physical::FIXED_LEN_BYTE_ARRAY => ColumnType::Binary.into(),
        }
    }

    /// The crate gives each logical type its older annotation too, where it has one.
    fn annotated(&self, column: &Type, arrow_type: Option<&DataType>) -> Option<Field> {
        let facts = column.get_basic_info();
        let unit = |unit: &ParquetUnit| match unit {
            ParquetUnit::MILLIS => Unit::Millis,
            ParquetUnit::MICROS => Unit::Micros,
            ParquetUnit::NANOS => Unit::Nanos,
        };
        let timestamp = |unit, is_instant: bool| {
            let is_instant = is_instant || matches!(arrow_type, Some(DataType::Timestamp(_, Some(_))));
            let clock = if is_instant { self.notes.clock(Calendar::Gregorian) } else { Clock::new(Holds::WallClocks) };
            Meaning::Timestamp(unit, clock)
        };
        // Before there were logical types, only Arrow's own schema could say that a timestamp has no zone.
        let was_instant = !matches!(arrow_type, Some(DataType::Timestamp(_, None)));
        let meaning = match (facts.logical_type_ref(), facts.converted_type()) {
            (Some(LogicalType::Timestamp(time)), _) => timestamp(unit(&time.unit), time.is_adjusted_to_u_t_c),
            (Some(LogicalType::Time(time)), _) => Meaning::Time(unit(&time.unit)),
            (Some(LogicalType::Uuid), _) => Meaning::Uuid,
            (Some(LogicalType::Float16), _) => Meaning::Plain(ColumnType::Float32),
            (Some(LogicalType::Unknown), _) => Meaning::Plain(ColumnType::Text),
            (_, ConvertedType::TIMESTAMP_MILLIS) => timestamp(Unit::Millis, was_instant),
            (_, ConvertedType::TIMESTAMP_MICROS) => timestamp(Unit::Micros, was_instant),
            (_, ConvertedType::TIME_MILLIS) => Meaning::Time(Unit::Millis),
            (_, ConvertedType::TIME_MICROS) => Meaning::Time(Unit::Micros),
            (_, ConvertedType::DATE) => Meaning::Date(self.calendar()),
            (_, ConvertedType::DECIMAL) => Meaning::Decimal {
                precision: column.get_precision().try_into().ok()?,
                scale: column.get_scale().try_into().ok()?,
            },
            (_, ConvertedType::INTERVAL) => return Some(Field::over(ColumnType::Binary, Meaning::Interval)),
            (_, ConvertedType::UTF8 | ConvertedType::ENUM | ConvertedType::JSON) => Meaning::Plain(ColumnType::Text),
            (_, ConvertedType::INT_8 | ConvertedType::UINT_8 | ConvertedType::INT_16) => {
                Meaning::Plain(ColumnType::Int16)
            }
            (_, ConvertedType::UINT_16) => Meaning::Plain(ColumnType::Int32),
            (_, ConvertedType::UINT_32) => Meaning::Plain(ColumnType::Int64),
            (_, ConvertedType::UINT_64) => Meaning::Plain(ColumnType::UInt64),
            _ => return None,
        };
        Some(meaning.into())
    }

    /// Java's writers store an instant. Impala and the others store the wall clock, unless Arrow has noted a zone.
    fn int96_clock(&self, arrow_type: Option<&DataType>) -> Clock {
        match arrow_type {
            _ if self.notes.is_hives() || self.notes.is_sparks() => self.notes.int96_clock(self.is_hive),
            Some(DataType::Timestamp(_, Some(_))) => Clock::new(Holds::Instants),
            None if self.is_java => self.notes.int96_clock(self.is_hive),
            _ => Clock::new(Holds::WallClocks),
        }
    }
}

/// The types for which Parquet has no annotation.
fn of_arrow(kind: &DataType) -> Option<Meaning> {
    let unit = |unit: &TimeUnit| match unit {
        TimeUnit::Second => Unit::Seconds,
        TimeUnit::Millisecond => Unit::Millis,
        TimeUnit::Microsecond => Unit::Micros,
        TimeUnit::Nanosecond => Unit::Nanos,
    };
    Some(match kind {
        DataType::Duration(counted) => Meaning::Duration(unit(counted)),
        DataType::Time32(counted) | DataType::Time64(counted) => Meaning::Time(unit(counted)),
        DataType::Date64 => Meaning::Timestamp(Unit::Millis, Clock::new(Holds::WallClocks)),
        DataType::Timestamp(counted, None) => Meaning::Timestamp(unit(counted), Clock::new(Holds::WallClocks)),
        DataType::Timestamp(counted, Some(_)) => Meaning::Timestamp(unit(counted), Clock::new(Holds::Instants)),
        _ => return None,
    })
}

/// A message of Arrow's, in Base64. All but the oldest start with a marker and a length.
fn arrow_schema(text: &str) -> Result<Schema, ParquetError> {
    let unreadable = || ParquetError::General("the schema that Arrow has noted cannot be read".to_owned());
    let bytes = STANDARD.decode(text).map_err(|_| unreadable())?;
    let message = bytes.strip_prefix(&[0xff; 4]).and_then(|rest| rest.get(4..)).unwrap_or(&bytes);
    let message = arrow_ipc::root_as_message(message).map_err(|_| unreadable())?;
    message.header_as_schema().map(arrow_ipc::convert::fb_to_schema).ok_or_else(unreadable)
}
