//! The types of a file that is written, and what its footer tells other readers about them.

use std::sync::Arc;

use arrow_schema::Schema;
use parquet::arrow::ArrowSchemaConverter;
use parquet::basic::{ConvertedType, LogicalType, Type as Physical};
use parquet::errors::Result;
use parquet::file::metadata::KeyValue;
use parquet::schema::types::{Type, TypePtr};
use serde_json::json;

use crate::data::schema::{Column, ColumnType, Typing};
use crate::formats::records::{GREGORIAN_NOTES, SPARK_SCHEMA};

/// The most digits that always fit 32 bits.
const INT32_DIGITS: i32 = 9;

/// The types that Arrow would choose, except for decimals, and for the fields with the ids in `uuids`.
pub fn stored_schema(schema: &Schema, typing: Typing, uuids: &[i32]) -> Result<TypePtr> {
    let arrows = ArrowSchemaConverter::new().convert(schema)?;
    let fields = arrows.root_schema().get_fields().iter().map(|field| stored_field(field, typing, uuids));
    Type::group_type_builder(arrows.name()).with_fields(fields.collect::<Result<_>>()?).build().map(Arc::new)
}

fn stored_field(field: &TypePtr, typing: Typing, uuids: &[i32]) -> Result<TypePtr> {
    let facts = field.get_basic_info();
    if field.is_group() {
        let fields =
            field.get_fields().iter().map(|inner| stored_field(inner, typing, uuids)).collect::<Result<_>>()?;
        return Ok(Arc::new(Type::GroupType { basic_info: facts.clone(), fields }));
    }
    let id = if facts.has_id() { Some(facts.id()) } else { None };
    let of =
        |physical| Type::primitive_type_builder(field.name(), physical).with_repetition(facts.repetition()).with_id(id);
    if id.is_some_and(|id| uuids.contains(&id)) {
        let bytes = of(Physical::FIXED_LEN_BYTE_ARRAY).with_length(16);
        return bytes.with_logical_type(Some(LogicalType::Uuid)).build().map(Arc::new);
    }
    if facts.converted_type() != ConvertedType::DECIMAL {
        return Ok(Arc::clone(field));
    }
    let stored = if typing == Typing::Sqoop {
        // The Avro schema in the footer promises bytes, and Spark reads a short decimal only from a fixed count.
        of(Physical::FIXED_LEN_BYTE_ARRAY).with_length(decimal_bytes(field.get_precision().cast_unsigned()))
    } else if field.get_precision() <= INT32_DIGITS {
        // Arrow gives a single digit 64 bits, which Impala refuses.
        of(Physical::INT32)
    } else {
        return Ok(Arc::clone(field));
    };
    stored
        .with_logical_type(facts.logical_type_ref().cloned())
        .with_precision(field.get_precision())
        .with_scale(field.get_scale())
        .build()
        .map(Arc::new)
}

/// The fewest bytes that hold every decimal of a precision, with its sign.
pub fn decimal_bytes(precision: u32) -> i32 {
    ((10_u128.pow(precision) - 1).ilog2() + 2).div_ceil(8).cast_signed()
}

/// For a file with the database's types.
pub fn notes_for_readers(columns: &[Column]) -> Vec<KeyValue> {
    let mut notes = GREGORIAN_NOTES.map(|(key, value)| KeyValue::new(key.to_owned(), value.to_owned())).to_vec();
    // Spark 3 refuses a file with Parquet's time of day, unless it finds a schema of its own to use instead.
    if columns.iter().any(|column| column.item().kind == ColumnType::Time) {
        let field = |column: &Column| {
            let list_of = |inner, _| json!({"type": "array", "elementType": inner, "containsNull": true});
            let kind = (0..column.dimensions()).fold(json!(spark_type(column.item().kind)), list_of);
            json!({"name": column.name, "type": kind, "nullable": true, "metadata": {}})
        };
        let schema = json!({"type": "struct", "fields": columns.iter().map(field).collect::<Vec<_>>()});
        notes.push(KeyValue::new(SPARK_SCHEMA.to_owned(), schema.to_string()));
    }
    notes
}

fn spark_type(kind: ColumnType) -> String {
    let name = match kind {
        ColumnType::Boolean => "boolean",
        ColumnType::Int16 => "short",
        ColumnType::Int32 => "integer",
        ColumnType::Int64 | ColumnType::Time | ColumnType::Duration => "long",
        ColumnType::UInt64 => "decimal(20,0)",
        ColumnType::Float32 => "float",
        ColumnType::Float64 => "double",
        ColumnType::Decimal { precision, scale } => return format!("decimal({precision},{scale})"),
        ColumnType::BigDecimal | ColumnType::Text | ColumnType::Other | ColumnType::Line => "string",
        ColumnType::Binary => "binary",
        ColumnType::Date => "date",
        ColumnType::Timestamp => "timestamp_ntz",
        ColumnType::TimestampTz => "timestamp",
    };
    name.to_owned()
}
