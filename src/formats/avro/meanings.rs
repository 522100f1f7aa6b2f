//! What a type's values stand for: by Avro's logical types, and by the properties of Spark, Kafka Connect and Debezium.

use super::types::{Shape, Type};
use crate::data::schema::ColumnType;
use crate::formats::records::{Calendar, Clock, Field, Holds, Meaning, Notes, SPARK_TYPE, Unit};

/// For a type that is not nested. `unnoted` is the calendar of a file without notes.
pub fn field_of(kind: &Type, notes: &Notes, unnoted: Calendar) -> Field {
    let property = |name: &str| kind.properties[name].as_str().unwrap_or_default();
    let logical = property("logicalType");
    let plain = match kind.shape {
        Shape::Boolean => ColumnType::Boolean,
        Shape::Int => ColumnType::Int32,
        Shape::Long => ColumnType::Int64,
        Shape::Float => ColumnType::Float32,
        Shape::Double => ColumnType::Float64,
        Shape::Bytes | Shape::Fixed(_) => ColumnType::Binary,
        _ => ColumnType::Text,
    };
    let meaning = match (&kind.shape, logical) {
        (Shape::Bytes | Shape::Fixed(_), "decimal") => {
            let number = |name: &str| {
                let value = &kind.properties[name];
                value.as_u64().or_else(|| value.as_str()?.parse().ok()).map(|number| number.min(u32::MAX.into()) as u32)
            };
            let scale = if kind.properties["scale"].is_null() { Some(0) } else { number("scale") };
            scale.map(|scale| Meaning::Decimal { precision: number("precision").unwrap_or(0), scale })
        }
        (Shape::String | Shape::Fixed(16), "uuid") => Some(Meaning::Uuid),
        (Shape::Fixed(12), "duration") => Some(Meaning::Interval),
        (Shape::Int | Shape::Long, _) => of_logical_integer(logical, notes, unnoted)
            .or_else(|| Meaning::of_spark(property(SPARK_TYPE)))
            .or_else(|| of_connect(property("connect.name"))),
        _ => None,
    };
    match meaning {
        Some(meaning @ (Meaning::Decimal { .. } | Meaning::Uuid)) => meaning.into(),
        Some(meaning) => Field::over(plain, meaning),
        None => plain.into(),
    }
}

fn of_logical_integer(logical: &str, notes: &Notes, unnoted: Calendar) -> Option<Meaning> {
    if logical == "date" {
        return Some(Meaning::Date(notes.calendar(unnoted)));
    }
    let (name, unit) = logical.rsplit_once('-')?;
    let unit = match unit {
        "millis" => Unit::Millis,
        "micros" => Unit::Micros,
        "nanos" => Unit::Nanos,
        _ => return None,
    };
    match name {
        "time" => Some(Meaning::Time(unit)),
        "local-timestamp" => Some(Meaning::Timestamp(unit, Clock::new(Holds::WallClocks))),
        // Hive knows only milliseconds as a timestamp. It passes the others on as numbers, so its notes are not about them.
        "timestamp" if unit == Unit::Millis || notes.is_sparks() => {
            Some(Meaning::Timestamp(unit, notes.clock(unnoted)))
        }
        "timestamp" => Some(Meaning::Timestamp(unit, Clock::new(Holds::Instants))),
        _ => None,
    }
}

fn of_connect(name: &str) -> Option<Meaning> {
    let wall_clock = |unit| Meaning::Timestamp(unit, Clock::new(Holds::WallClocks));
    Some(match name {
        "io.debezium.time.Date" | "org.apache.kafka.connect.data.Date" => Meaning::Date(Calendar::Gregorian),
        "io.debezium.time.Time" | "org.apache.kafka.connect.data.Time" => Meaning::Time(Unit::Millis),
        "io.debezium.time.MicroTime" => Meaning::Duration(Unit::Micros),
        "io.debezium.time.NanoTime" => Meaning::Duration(Unit::Nanos),
        "io.debezium.time.Timestamp" => wall_clock(Unit::Millis),
        "io.debezium.time.MicroTimestamp" => wall_clock(Unit::Micros),
        "io.debezium.time.NanoTimestamp" => wall_clock(Unit::Nanos),
        "org.apache.kafka.connect.data.Timestamp" => Meaning::Timestamp(Unit::Millis, Clock::new(Holds::Instants)),
        _ => return None,
    })
}
