//! Iceberg's types as Ladle's columns and as Arrow's fields, and the reverse.

use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef};
use iceberg::spec::{ListType, NestedField, PrimitiveType, Type};
use parquet::arrow::PARQUET_FIELD_ID_META_KEY;

use crate::data::error::{Error, Result, quoted};
use crate::data::schema::{Column, ColumnType, MAX_DIMENSIONS, Notation};
use crate::formats::stored::{exact_column, signed_type};

/// The type of a new column. `next_id` numbers the elements of its lists.
///
/// Spark 3 reads no table that has a `time`, and engines differ on the order of a `uuid`, so both are strings.
pub fn of_column(column: &Column, next_id: &mut dyn FnMut() -> i32) -> Type {
    let stored = exact_column(column, signed_type);
    let item = match stored.item().kind {
        ColumnType::Boolean => PrimitiveType::Boolean,
        ColumnType::Int16 | ColumnType::Int32 => PrimitiveType::Int,
        ColumnType::Int64 => PrimitiveType::Long,
        ColumnType::Float32 => PrimitiveType::Float,
        ColumnType::Float64 => PrimitiveType::Double,
        ColumnType::Decimal { precision, scale } => {
            PrimitiveType::Decimal { precision: precision.into(), scale: scale.into() }
        }
        ColumnType::Binary => PrimitiveType::Binary,
        ColumnType::Date => PrimitiveType::Date,
        ColumnType::Timestamp => PrimitiveType::Timestamp,
        ColumnType::TimestampTz => PrimitiveType::Timestamptz,
        _ => PrimitiveType::String,
    };
    let list_of = |item, _| Type::List(ListType::new(NestedField::list_element(next_id(), item, false).into()));
    (0..stored.dimensions()).fold(Type::Primitive(item), list_of)
}

fn unsupported(name: &str, kind: &dyn std::fmt::Display) -> Error {
    Error::invalid(format!("column {} has the type {kind}, which Ladle does not support", quoted(name)))
}

pub fn plain_column(name: &str, kind: &PrimitiveType) -> Result<Column> {
    let own = match kind {
        PrimitiveType::Boolean => ColumnType::Boolean,
        PrimitiveType::Int => ColumnType::Int32,
        PrimitiveType::Long => ColumnType::Int64,
        PrimitiveType::Float => ColumnType::Float32,
        PrimitiveType::Double => ColumnType::Float64,
        PrimitiveType::Decimal { precision, scale } => ColumnType::decimal((*precision).into(), (*scale).into()),
        PrimitiveType::Date => ColumnType::Date,
        PrimitiveType::Time => ColumnType::Time,
        PrimitiveType::Timestamp => ColumnType::Timestamp,
        PrimitiveType::Timestamptz => ColumnType::TimestampTz,
        PrimitiveType::String => ColumnType::Text,
        PrimitiveType::Uuid => return Ok(Column::new(name, ColumnType::Other).with_notation(Notation::Uuid)),
        PrimitiveType::Fixed(_) | PrimitiveType::Binary => ColumnType::Binary,
        PrimitiveType::TimestampNs | PrimitiveType::TimestamptzNs => return Err(unsupported(name, kind)),
    };
    if own == ColumnType::BigDecimal {
        return Err(unsupported(name, kind));
    }
    Ok(Column::new(name, own))
}

/// The plain type inside any lists, and the number of those. `None` where there is a struct or a map.
pub fn in_lists(kind: &Type) -> Option<(&PrimitiveType, u8)> {
    match kind {
        Type::Primitive(plain) => Some((plain, 0)),
        Type::List(list) => {
            let (plain, dimensions) = in_lists(&list.element_field.field_type)?;
            if dimensions < MAX_DIMENSIONS { Some((plain, dimensions + 1)) } else { None }
        }
        _ => None,
    }
}

pub fn json_column(name: &str) -> Column {
    Column::new(name, ColumnType::Other).with_notation(Notation::Json)
}

/// A struct or a map travels as JSON.
pub fn column(field: &NestedField) -> Result<Column> {
    match in_lists(&field.field_type) {
        Some((plain, 0)) => plain_column(&field.name, plain),
        Some((plain, dimensions)) => {
            Ok(Column::in_lists(&field.name, plain_column(&field.name, plain)?.kind, dimensions))
        }
        None => Ok(json_column(&field.name)),
    }
}

pub fn with_id(field: Field, id: i32) -> FieldRef {
    Arc::new(field.with_metadata([(PARQUET_FIELD_ID_META_KEY.to_owned(), id.to_string())].into()))
}

pub fn id_of(field: &Field) -> Option<i32> {
    field.metadata().get(PARQUET_FIELD_ID_META_KEY)?.parse().ok()
}

pub fn arrow_field(field: &NestedField) -> Result<FieldRef> {
    let kind = match field.field_type.as_ref() {
        Type::Primitive(PrimitiveType::Uuid) => DataType::FixedSizeBinary(16),
        Type::Primitive(kind @ PrimitiveType::Fixed(length)) => {
            DataType::FixedSizeBinary(i32::try_from(*length).map_err(|_| unsupported(&field.name, kind))?)
        }
        Type::Primitive(plain) => plain_column(&field.name, plain)?.kind.arrow(),
        Type::List(list) => DataType::List(arrow_field(&list.element_field)?),
        Type::Struct(fields) => {
            DataType::Struct(fields.fields().iter().map(|it| arrow_field(it)).collect::<Result<_>>()?)
        }
        Type::Map(map) => {
            let entry = vec![arrow_field(&map.key_field)?, arrow_field(&map.value_field)?];
            DataType::Map(Field::new_struct("key_value", entry, false).into(), false)
        }
        other @ Type::Variant(_) => return Err(unsupported(&field.name, other)),
    };
    Ok(with_id(Field::new(&field.name, kind, !field.required), field.id))
}

/// Whether Iceberg lets a column change from one type to the other without a file being written again.
pub fn is_promotion(from: &PrimitiveType, to: &PrimitiveType) -> bool {
    use PrimitiveType::{Decimal, Double, Float, Int, Long};
    match (from, to) {
        (Decimal { precision, scale }, Decimal { precision: wider, scale: same }) => scale == same && precision < wider,
        pair => matches!(pair, (Int, Long) | (Float, Double)),
    }
}
