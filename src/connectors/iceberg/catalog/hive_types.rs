//! The Metastore's copy of a table's columns, which only shows in DESCRIBE and in other catalogues.

use iceberg::spec::{NestedFieldRef, PrimitiveType, Schema, Type};

use crate::formats::hive::HiveColumn;

fn declared(kind: &Type) -> String {
    match kind {
        Type::Primitive(PrimitiveType::Long) => "bigint".to_owned(),
        Type::Primitive(PrimitiveType::Decimal { precision, scale }) => format!("decimal({precision},{scale})"),
        Type::Primitive(PrimitiveType::Timestamptz) => "timestamp".to_owned(),
        Type::Primitive(PrimitiveType::Time | PrimitiveType::Uuid) | Type::Variant(_) => "string".to_owned(),
        Type::Primitive(PrimitiveType::Fixed(_)) => "binary".to_owned(),
        Type::Primitive(same) => same.to_string(),
        Type::List(list) => format!("array<{}>", declared(&list.element_field.field_type)),
        Type::Map(map) => {
            format!("map<{},{}>", declared(&map.key_field.field_type), declared(&map.value_field.field_type))
        }
        Type::Struct(fields) => {
            let member = |field: &NestedFieldRef| format!("{}:{}", field.name, declared(&field.field_type));
            format!("struct<{}>", fields.fields().iter().map(member).collect::<Vec<_>>().join(","))
        }
    }
}

pub fn columns(schema: &Schema) -> Vec<HiveColumn> {
    let column = |field: &NestedFieldRef| HiveColumn::new(field.name.to_lowercase(), declared(&field.field_type));
    schema.as_struct().fields().iter().map(column).collect()
}
