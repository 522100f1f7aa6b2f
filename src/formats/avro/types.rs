//! The types of an Avro schema, with their names resolved.

use std::collections::HashMap;

use serde_json::{Map, Value};

use super::push_bytes;
use crate::data::error::quoted;
use crate::formats::values::fields::push_zigzag;

/// A type's place in its schema. Named types may be used again, also inside themselves.
pub type TypeId = usize;

#[derive(Debug, Clone, PartialEq)]
pub enum Shape {
    Null,
    Boolean,
    Int,
    Long,
    Float,
    Double,
    Bytes,
    String,
    Fixed(usize),
    Enum(Vec<String>),
    Array(TypeId),
    Map(TypeId),
    Union(Vec<TypeId>),
    /// The fields that take any bytes.
    Record(Vec<TypeId>),
}

#[derive(Debug, Clone)]
pub struct Type {
    pub shape: Shape,
    /// Its attributes, such as `logicalType`. A `name` has its namespace in it.
    pub properties: Value,
    /// All fields of a record.
    pub members: Vec<(String, TypeId)>,
}

#[derive(Debug, Clone)]
pub struct RecordField {
    pub name: String,
    pub id: TypeId,
    /// As the schema has it, with `aliases` and `default`.
    pub json: Value,
}

/// A field's one type beside `null`, and the branches of its union if it has one.
#[derive(Debug, Clone, Copy)]
pub struct Flat {
    pub id: TypeId,
    pub is_union: bool,
    pub value_branch: Option<usize>,
    pub null_branch: Option<usize>,
}

impl Flat {
    pub fn plain(id: TypeId) -> Self {
        Self { id, is_union: false, value_branch: None, null_branch: None }
    }
}

/// The schema of a record.
#[derive(Debug, Clone, Default)]
pub struct Schema {
    pub types: Vec<Type>,
    pub fields: Vec<RecordField>,
    named: HashMap<String, TypeId>,
}

impl Schema {
    pub fn parse(json: &Value) -> Result<Self, String> {
        let Some(fields) = json["fields"].as_array() else {
            return Err("its rows are not records, so they have no columns".to_owned());
        };
        let mut schema = Self::default();
        let (id, namespace) = schema.declare(json, "")?;
        for field in fields {
            let name = field["name"].as_str().ok_or("a field of its schema has no name")?.to_owned();
            let id = schema.add(&field["type"], &namespace)?;
            schema.fields.push(RecordField { name, id, json: field.clone() });
        }
        let members = schema.fields.iter().map(|field| (field.name.clone(), field.id)).collect();
        schema.types[id].shape = schema.record(id, members);
        Ok(schema)
    }

    fn push(&mut self, shape: Shape, json: &Value) -> TypeId {
        let is_inner = |key: &str| ["type", "fields", "items", "values"].contains(&key);
        let properties = json.as_object().into_iter().flatten().filter(|(key, _)| !is_inner(key));
        let properties: Map<_, _> = properties.map(|(key, value)| (key.clone(), value.clone())).collect();
        self.types.push(Type { shape, properties: properties.into(), members: Vec::new() });
        self.types.len() - 1
    }

    /// Makes a named type known before its parts are read. Gives the namespace of those parts too.
    fn declare(&mut self, json: &Value, outer_namespace: &str) -> Result<(TypeId, String), String> {
        let name = json["name"].as_str().ok_or("a type of its schema has no name")?;
        let name = full_name(name, json["namespace"].as_str().unwrap_or(outer_namespace));
        let id = self.push(Shape::Union(Vec::new()), json);
        self.types[id].properties["name"] = name.as_str().into();
        self.named.insert(name.clone(), id);
        Ok((id, name.rsplit_once('.').unwrap_or_default().0.to_owned()))
    }

    /// Records that hold only `null` can be nested to any size in no bytes, so they are left out.
    fn record(&mut self, id: TypeId, members: Vec<(String, TypeId)>) -> Shape {
        let fields = members.iter().map(|(_, id)| *id).filter(|id| !self.takes_no_bytes(*id)).collect();
        self.types[id].members = members;
        Shape::Record(fields)
    }

    pub fn takes_no_bytes(&self, id: TypeId) -> bool {
        match &self.types[id].shape {
            Shape::Null | Shape::Fixed(0) => true,
            Shape::Record(fields) => fields.is_empty(),
            _ => false,
        }
    }

    fn add(&mut self, json: &Value, namespace: &str) -> Result<TypeId, String> {
        if let Some(branches) = json.as_array() {
            let branches = branches.iter().map(|branch| self.add(branch, namespace)).collect::<Result<_, _>>()?;
            return Ok(self.push(Shape::Union(branches), &Value::Null));
        }
        let Some(name) = json.as_str().or(json["type"].as_str()) else {
            return match &json["type"] {
                Value::Null => Err("a part of its schema has no type".to_owned()),
                inner => self.add(inner, namespace),
            };
        };
        let shape = match name {
            "null" => Shape::Null,
            "boolean" => Shape::Boolean,
            "int" => Shape::Int,
            "long" => Shape::Long,
            "float" => Shape::Float,
            "double" => Shape::Double,
            "bytes" => Shape::Bytes,
            "string" => Shape::String,
            "array" if json.is_object() => Shape::Array(self.add(&json["items"], namespace)?),
            "map" if json.is_object() => Shape::Map(self.add(&json["values"], namespace)?),
            "record" | "error" | "enum" | "fixed" if json.is_object() => return self.add_named(name, json, namespace),
            _ => {
                let known = self.named.get(&full_name(name, namespace)).or(self.named.get(name));
                return known.copied().ok_or_else(|| format!("its schema has the unknown type {}", quoted(name)));
            }
        };
        Ok(self.push(shape, json))
    }

    fn add_named(&mut self, kind: &str, json: &Value, namespace: &str) -> Result<TypeId, String> {
        let (id, namespace) = self.declare(json, namespace)?;
        let lacks = |what: &str| format!("a type of its schema lacks its {what}");
        self.types[id].shape = match kind {
            "fixed" => Shape::Fixed(json["size"].as_u64().ok_or_else(|| lacks("size"))? as usize),
            "enum" => Shape::Enum(serde_json::from_value(json["symbols"].clone()).map_err(|_| lacks("symbols"))?),
            _ => {
                let fields = json["fields"].as_array().ok_or_else(|| lacks("fields"))?;
                let mut members = Vec::new();
                for field in fields {
                    let name = field["name"].as_str().unwrap_or_default().to_owned();
                    members.push((name, self.add(&field["type"], &namespace)?));
                }
                self.record(id, members)
            }
        };
        Ok(id)
    }

    /// The error is the name of a nested type.
    pub fn flat(&self, id: TypeId) -> Result<Flat, &'static str> {
        let mut flat = Flat::plain(id);
        if let Shape::Union(branches) = &self.types[id].shape {
            flat.is_union = true;
            for (index, branch) in branches.iter().enumerate() {
                if self.types[*branch].shape == Shape::Null {
                    flat.null_branch = Some(index);
                } else if flat.value_branch.replace(index).is_some() {
                    return Err("union");
                }
            }
            flat.id = branches[flat.value_branch.or(flat.null_branch).ok_or("union")?];
        }
        match self.types[flat.id].shape {
            Shape::Array(_) => Err("list"),
            Shape::Map(_) => Err("map"),
            Shape::Record(_) => Err("struct"),
            Shape::Union(_) => Err("union"),
            _ => Ok(flat),
        }
    }

    /// A field's default as a row would hold it. `None` if it is no value of that type.
    pub fn encode_default(&self, flat: Flat, default: &Value) -> Option<Vec<u8>> {
        let mut out = Vec::new();
        if flat.is_union {
            let branch = if default.is_null() { flat.null_branch } else { flat.value_branch };
            push_zigzag(&mut out, branch? as i64);
            if default.is_null() {
                return Some(out);
            }
        }
        // In JSON, each character stands for one byte.
        let bytes = || default.as_str()?.chars().map(|letter| u8::try_from(letter).ok()).collect::<Option<Vec<_>>>();
        let float = || default.as_f64().or_else(|| default.as_str()?.parse().ok());
        match &self.types[flat.id].shape {
            Shape::Null => default.as_null()?,
            Shape::Boolean => out.push(default.as_bool()?.into()),
            Shape::Int | Shape::Long => push_zigzag(&mut out, default.as_i64()?),
            Shape::Float => out.extend((float()? as f32).to_le_bytes()),
            Shape::Double => out.extend(float()?.to_le_bytes()),
            Shape::Bytes => push_bytes(&mut out, &bytes()?),
            Shape::String => push_bytes(&mut out, default.as_str()?.as_bytes()),
            Shape::Fixed(size) => out.extend(bytes().filter(|bytes| bytes.len() == *size)?),
            Shape::Enum(symbols) => push_zigzag(&mut out, symbols.iter().position(|symbol| default == symbol)? as i64),
            _ => return None,
        }
        Some(out)
    }
}

fn full_name(name: &str, namespace: &str) -> String {
    if name.contains('.') || namespace.is_empty() { name.to_owned() } else { format!("{namespace}.{name}") }
}
