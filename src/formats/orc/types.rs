//! The types of a file that is written. Each has a number, in the order of a walk from the root.

use orc_rust::proto::r#type::Kind;
use orc_rust::proto::{StringPair, Type};

use crate::data::schema::ColumnType;
use crate::formats::hive::{HiveType, Shape};
use crate::formats::records::SPARK_TYPE;

fn of_kind(kind: Kind) -> Type {
    Type { kind: Some(kind.into()), ..Type::default() }
}

fn flat(kind: ColumnType) -> Type {
    of_kind(match kind {
        ColumnType::Boolean => Kind::Boolean,
        ColumnType::Int16 => Kind::Short,
        ColumnType::Int32 => Kind::Int,
        ColumnType::Int64 => Kind::Long,
        ColumnType::Float32 => Kind::Float,
        ColumnType::Float64 => Kind::Double,
        ColumnType::Decimal { precision, scale } => {
            return Type { precision: Some(precision.into()), scale: Some(scale.into()), ..of_kind(Kind::Decimal) };
        }
        ColumnType::Binary => Kind::Binary,
        ColumnType::Date => Kind::Date,
        ColumnType::Timestamp => Kind::Timestamp,
        ColumnType::TimestampTz => {
            // Spark cannot parse the name of this type, and takes the one in the attribute in its place.
            let for_spark = StringPair { key: Some(SPARK_TYPE.to_owned()), value: Some("timestamp".to_owned()) };
            return Type { attributes: vec![for_spark], ..of_kind(Kind::TimestampInstant) };
        }
        _ => Kind::String,
    })
}

/// Adds a type and all inside it, and gives its number.
pub fn add(types: &mut Vec<Type>, shape: &Shape) -> u32 {
    let id = types.len();
    let (own, parts): (_, Vec<&Shape>) = match shape {
        Shape::Flat(HiveType::TinyInt) => (of_kind(Kind::Byte), Vec::new()),
        Shape::Flat(kind) => (flat(kind.kind()), Vec::new()),
        Shape::Instant => (flat(ColumnType::TimestampTz), Vec::new()),
        Shape::List(item) => (of_kind(Kind::List), vec![item]),
        Shape::Map(key, value) => (of_kind(Kind::Map), vec![key, value]),
        Shape::Union(kinds) => (of_kind(Kind::Union), kinds.iter().collect()),
        Shape::Struct(fields) => {
            let field_names = fields.iter().map(|(name, _)| name.clone()).collect();
            (Type { field_names, ..of_kind(Kind::Struct) }, fields.iter().map(|(_, part)| part).collect())
        }
    };
    types.push(own);
    types[id].subtypes = parts.into_iter().map(|part| add(types, part)).collect();
    id as u32
}
