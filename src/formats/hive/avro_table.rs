//! The schema that an Avro table names. Hive takes the table's columns from it, and not from the Metastore.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::writer::Filled;
use super::{HiveColumn, HiveType};
use crate::data::error::{Error, Result, quoted};
use crate::data::schema::ColumnType;
use crate::formats::avro::field_of;
use crate::formats::avro::schema::{avro_type, in_lists, is_legal_name};
use crate::formats::avro::types::{RecordField, Schema, Shape};
use crate::formats::records::{Calendar, Holds, Meaning, Notes};

#[derive(Debug, Clone)]
pub struct AvroTable {
    pub(super) schema: Schema,
    name: Value,
    namespace: Value,
}

/// What a field takes beyond Hive's type for it.
#[derive(Default, Clone)]
pub struct FieldRules {
    pub is_required: bool,
    pub symbols: Option<Vec<String>>,
    pub fixed_size: Option<usize>,
    pub is_uuid: bool,
}

impl AvroTable {
    pub fn new(json: &Value) -> Result<Self> {
        let schema =
            Schema::parse(json).map_err(|error| Error::invalid(format!("its Avro schema cannot be used: {error}")))?;
        Ok(Self { schema, name: json["name"].clone(), namespace: json["namespace"].clone() })
    }

    pub fn columns(&self) -> Vec<HiveColumn> {
        self.schema.fields.iter().map(|field| self.column(field)).collect()
    }

    fn column(&self, field: &RecordField) -> HiveColumn {
        let name = field.name.to_lowercase();
        let kind = match self.schema.flat(field.id) {
            Ok(flat) => &self.schema.types[flat.id],
            Err(nested) => return HiveColumn::new(name, nested),
        };
        let logical = kind.properties["logicalType"].as_str().unwrap_or_default();
        let meant = field_of(kind, &Notes::default(), Calendar::Gregorian);
        let bare = HiveType::Plain(meant.bare.unwrap_or(ColumnType::Text));
        let count = |kind, unit| HiveType::Count { kind, unit, is_long: meant.bare == Some(ColumnType::Int64) };
        let hive_type = match meant.meaning {
            _ if kind.shape == Shape::Null => return HiveColumn::new(name, "void"),
            Meaning::Plain(ColumnType::Text) => {
                let bounded = HiveType::parse(&format!("{logical}({})", kind.properties["maxLength"]));
                bounded.filter(|bounded| bounded.kind().is_string()).unwrap_or(HiveType::STRING)
            }
            Meaning::Plain(kind) => HiveType::Plain(kind),
            Meaning::Date(_) if logical == "date" => HiveType::Plain(ColumnType::Date),
            Meaning::Timestamp(..) if logical == "timestamp-millis" => HiveType::Plain(ColumnType::Timestamp),
            Meaning::Timestamp(unit, ref clock) if clock.holds == Holds::WallClocks => {
                count(ColumnType::Timestamp, unit)
            }
            Meaning::Timestamp(unit, _) => count(ColumnType::TimestampTz, unit),
            Meaning::Time(unit) => count(ColumnType::Time, unit),
            Meaning::Decimal { .. } if meant.meaning.kind() == ColumnType::BigDecimal => {
                return HiveColumn::new(name, "decimal of over 38 digits");
            }
            Meaning::Decimal { .. } => HiveType::Plain(meant.meaning.kind()),
            Meaning::Uuid => HiveType::STRING,
            _ => bare,
        };
        HiveColumn::of_type(name, hive_type)
    }

    /// The Metastore has lost the letter case, in which Avro matches fields.
    fn field(&self, column: &str) -> Option<&RecordField> {
        self.schema.fields.iter().find(|field| field.name.eq_ignore_ascii_case(column))
    }

    pub(super) fn rules(&self, column: &str) -> FieldRules {
        let Some(flat) = self.field(column).and_then(|field| self.schema.flat(field.id).ok()) else {
            return FieldRules::default();
        };
        let kind = &self.schema.types[flat.id];
        let is_uuid = kind.properties["logicalType"] == "uuid";
        let mut rules = FieldRules { is_required: flat.null_branch.is_none(), is_uuid, ..FieldRules::default() };
        match &kind.shape {
            Shape::Enum(symbols) => rules.symbols = Some(symbols.clone()),
            Shape::Fixed(size) => rules.fixed_size = Some(*size),
            _ => {}
        }
        rules
    }

    /// The field's type beside `null`. A named type is spelled out only where it is first used.
    fn spelled(&self, field: &RecordField, defined: &mut HashSet<usize>) -> Option<Value> {
        let id = self.schema.flat(field.id).ok()?.id;
        let mut json = self.schema.types[id].properties.clone();
        json["type"] = match self.schema.types[id].shape {
            Shape::Enum(_) | Shape::Fixed(_) if !defined.insert(id) => return Some(json["name"].take()),
            Shape::Enum(_) => "enum",
            Shape::Fixed(_) => "fixed",
            Shape::Boolean => "boolean",
            Shape::Int => "int",
            Shape::Long => "long",
            Shape::Float => "float",
            Shape::Double => "double",
            Shape::Bytes => "bytes",
            _ => "string",
        }
        .into();
        Some(json)
    }
}

/// The schema of new files, with the table's own types where it has a schema. They leave the nested fields out.
pub(super) fn record_of(columns: &[Filled], table: Option<&AvroTable>) -> Result<Value> {
    let mut defined = HashSet::new();
    let mut fields = Vec::new();
    for Filled { name, kind, dimensions, .. } in columns {
        let own = table.and_then(|table| Some((table, table.field(name)?)));
        let name = own.map_or(name, |(_, field)| &field.name);
        if !is_legal_name(name) {
            return Err(
                Error::invalid(format!("Avro cannot have a column {}", quoted(name))).hint("Rename it in a {query}")
            );
        }
        let kind =
            own.and_then(|(table, field)| table.spelled(field, &mut defined)).unwrap_or_else(|| usual_type(*kind));
        fields.push(json!({"name": name, "type": ["null", in_lists(kind, *dimensions)], "default": null}));
    }
    let Some(table) = table else { return Ok(json!({"type": "record", "name": "baseRecord", "fields": fields})) };
    let is_written = |field: &RecordField| fields.iter().any(|written| written["name"] == field.name);
    if let Some(field) =
        table.schema.fields.iter().find(|field| !is_written(field) && field.json.get("default").is_none())
    {
        return Err(Error::invalid(format!(
            "Ladle cannot fill the field {} of its Avro schema, and Hive cannot read a file without it. Give it a default",
            quoted(&field.name)
        )));
    }
    let mut record = json!({"type": "record", "name": table.name, "fields": fields});
    if table.namespace.is_string() {
        record["namespace"] = table.namespace.clone();
    }
    Ok(record)
}

fn usual_type(kind: HiveType) -> Value {
    let bounded = |kind, length| json!({"type": "string", "logicalType": kind, "maxLength": length});
    match (kind, kind.kind()) {
        (HiveType::Varchar(length), _) => bounded("varchar", length),
        (HiveType::Char(length), _) => bounded("char", length),
        (_, ColumnType::Int16) => avro_type(ColumnType::Int32),
        (_, ColumnType::Timestamp) => json!({"type": "long", "logicalType": "timestamp-millis"}),
        (_, kind) => avro_type(kind),
    }
}
