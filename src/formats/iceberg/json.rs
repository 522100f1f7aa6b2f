//! Structs, maps and the lists of those, to and from JSON. It is spelled as for a nested column of any other file.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BinaryArray, ListArray, MapArray, StringArray, StructArray};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::{Field, FieldRef};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use iceberg::spec::{MapType, NestedField, PrimitiveType, StructType, Type};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{loading, types};
use crate::data::error::{Error, Result, quoted};
use crate::data::schema::{Column, ColumnType, find_name};
use crate::formats::values::{CodecContext, Converter, json, lists};

const OF_LISTS: lists::Marks = lists::Marks { open: b'[', close: b']', null: b"null" };
const OF_MAPS: lists::Marks = lists::Marks { open: b'{', close: b'}', null: b"null" };

/// A piece of JSON, or `None` for NULL.
type Piece<'a> = Option<&'a str>;
type Object<'a> = BTreeMap<String, &'a RawValue>;

pub struct Json<'a> {
    pub column: &'a str,
    pub codec_context: &'a CodecContext,
}

fn value_at(values: &BinaryArray, row: usize) -> &[u8] {
    if values.is_valid(row) { values.value(row) } else { b"null" }
}

fn optional(field: &NestedField, values: &ArrayRef) -> FieldRef {
    types::with_id(Field::new(&field.name, values.data_type().clone(), true), field.id)
}

fn nulls_of<T>(values: &[Option<T>]) -> Option<NullBuffer> {
    Some(values.iter().map(Option::is_some).collect())
}

/// Turns an error about an item into one about the list or the map that has it.
fn in_its_parent(mut error: Error, offsets: &OffsetBuffer<i32>) -> Error {
    let Some(item) = error.take_row() else { return error };
    error.about_row(offsets.partition_point(|start| *start as usize <= item) - 1)
}

impl Json<'_> {
    pub fn spell(&self, array: &ArrayRef, kind: &Type) -> Result<BinaryArray> {
        match kind {
            Type::Primitive(plain) => {
                let column = types::plain_column(self.column, plain)?;
                json::values(&loading::plain(array, plain), &column, column.kind, self.codec_context)
            }
            Type::List(list) => {
                let mut item = list.element_field.field_type.as_ref();
                while let Type::List(inner) = item {
                    item = &inner.element_field.field_type;
                }
                lists::join(array, &OF_LISTS, &|items| self.spell(items, item))
            }
            Type::Map(map) => {
                let maps: ArrayRef = Arc::new(ListArray::from(array.as_map().clone()));
                lists::join(&maps, &OF_MAPS, &|entries| self.spell_entries(entries.as_struct(), map))
            }
            Type::Struct(fields) => self.spell_structs(array.as_struct(), fields),
            Type::Variant(_) => Err(Error::internal("a variant is read")),
        }
    }

    fn spell_entries(&self, entries: &StructArray, map: &MapType) -> Result<BinaryArray> {
        let keys = self.spell(entries.column(0), &map.key_field.field_type)?;
        let values = self.spell(entries.column(1), &map.value_field.field_type)?;
        let entry = |row| {
            let mut key = value_at(&keys, row).to_vec();
            if !key.starts_with(b"\"") {
                key = serde_json::json!(String::from_utf8_lossy(&key)).to_string().into_bytes();
            }
            [&key[..], b":", value_at(&values, row)].concat()
        };
        Ok(BinaryArray::from_iter_values((0..entries.len()).map(entry)))
    }

    fn spell_structs(&self, structs: &StructArray, kind: &StructType) -> Result<BinaryArray> {
        let mut members = Vec::new();
        for (field, values) in kind.fields().iter().zip(structs.columns()) {
            members.push((format!("{}:", serde_json::json!(field.name)), self.spell(values, &field.field_type)?));
        }
        let object = |row| {
            if structs.is_null(row) {
                return None;
            }
            let members = members.iter().map(|(name, values)| [name.as_bytes(), value_at(values, row)].concat());
            Some([b"{", &members.collect::<Vec<_>>().join(&b',')[..], b"}"].concat())
        };
        Ok((0..structs.len()).map(object).collect())
    }

    /// Every part of the result may be NULL, and a UUID is still text.
    pub fn parse(&self, pieces: &[Piece], kind: &Type) -> Result<ArrayRef> {
        match kind {
            Type::Primitive(plain) => self.parse_plain(pieces, plain),
            Type::List(list) => {
                let lists = self.read::<Vec<&RawValue>>(pieces, "an array")?;
                let offsets = OffsetBuffer::from_lengths(lists.iter().map(|list| list.as_ref().map_or(0, Vec::len)));
                let items = Vec::from_iter(lists.iter().flatten().flatten().map(|item| Some(item.get())));
                let items = self.parse(&items, &list.element_field.field_type);
                let items = items.map_err(|error| in_its_parent(error, &offsets))?;
                let lists = ListArray::try_new(optional(&list.element_field, &items), offsets, items, nulls_of(&lists));
                Ok(Arc::new(lists.map_err(Error::internal)?))
            }
            Type::Map(map) => self.parse_maps(&self.read(pieces, "an object")?, map),
            Type::Struct(fields) => self.parse_structs(&self.read(pieces, "an object")?, fields),
            Type::Variant(_) => Err(Error::internal("a variant is written")),
        }
    }

    fn read<'a, T: Deserialize<'a>>(&self, pieces: &[Piece<'a>], wanted: &str) -> Result<Vec<Option<T>>> {
        let read = |(row, piece): (usize, &Piece<'a>)| {
            let text = piece.unwrap_or("null");
            let misfit =
                |_| Error::in_value(row, self.column, format_args!("{} is not {wanted} in JSON", quoted(text)));
            serde_json::from_str(text).map_err(misfit)
        };
        pieces.iter().enumerate().map(read).collect()
    }

    fn parse_maps(&self, maps: &[Option<Object>], kind: &MapType) -> Result<ArrayRef> {
        let offsets = OffsetBuffer::from_lengths(maps.iter().map(|map| map.as_ref().map_or(0, Object::len)));
        let entries = || maps.iter().flatten().flatten();
        let keys = Vec::from_iter(entries().map(|(key, _)| serde_json::json!(key).to_string()));
        let keys = self.parse(&Vec::from_iter(keys.iter().map(|key| Some(key.as_str()))), &kind.key_field.field_type);
        let values = Vec::from_iter(entries().map(|(_, value)| Some(value.get())));
        let values = self.parse(&values, &kind.value_field.field_type);
        let in_its_map = |error| in_its_parent(error, &offsets);
        let [keys, values] = [keys.map_err(in_its_map)?, values.map_err(in_its_map)?];
        let key_field = optional(&kind.key_field, &keys).as_ref().clone().with_nullable(false);
        let fields = vec![key_field.into(), optional(&kind.value_field, &values)];
        let entries = StructArray::try_new(fields.into(), vec![keys, values], None).map_err(Error::internal)?;
        let entry = Field::new("key_value", entries.data_type().clone(), false);
        Ok(Arc::new(MapArray::try_new(entry.into(), offsets, entries, nulls_of(maps), false).map_err(Error::internal)?))
    }

    fn parse_structs(&self, objects: &[Option<Object>], kind: &StructType) -> Result<ArrayRef> {
        let names = kind.fields().iter().map(|field| field.name.as_str());
        let mut members = vec![vec![None; objects.len()]; kind.fields().len()];
        for (row, object) in objects.iter().enumerate() {
            for (name, value) in object.iter().flatten() {
                let position = find_name(names.clone(), name).filter(|position| members[*position][row].is_none());
                let lacking =
                    || Error::in_value(row, self.column, format_args!("its struct has no field {}", quoted(name)));
                members[position.ok_or_else(lacking)?][row] = Some(value.get());
            }
        }
        let parts = kind.fields().iter().zip(&members).map(|(field, pieces)| self.parse(pieces, &field.field_type));
        let parts = parts.collect::<Result<Vec<_>>>()?;
        let fields = kind.fields().iter().zip(&parts).map(|(field, values)| optional(field, values)).collect();
        let structs = StructArray::try_new_with_length(fields, parts, nulls_of(objects), objects.len());
        Ok(Arc::new(structs.map_err(Error::internal)?))
    }

    fn parse_plain(&self, pieces: &[Piece], kind: &PrimitiveType) -> Result<ArrayRef> {
        // A number keeps its digits, and an object in a string field its text.
        let unquoted = |piece: &Piece| {
            let text = piece.filter(|text| *text != "null")?;
            Some(serde_json::from_str::<String>(text).unwrap_or_else(|_| text.to_owned()))
        };
        let texts: StringArray = pieces.iter().map(unquoted).collect();
        let column = types::plain_column(self.column, kind)?;
        if column.kind != ColumnType::Binary {
            let converter = Converter::new(&Column::new(self.column, ColumnType::Text), &column, self.codec_context);
            return converter.apply(&(Arc::new(texts) as ArrayRef));
        }
        let bytes = |(row, text): (usize, Option<&str>)| {
            let decoded = text.map(|text| BASE64_STANDARD.decode(text)).transpose();
            decoded.map_err(|_| Error::in_value(row, self.column, "bytes in JSON must be Base64"))
        };
        Ok(Arc::new(texts.iter().enumerate().map(bytes).collect::<Result<BinaryArray>>()?))
    }
}
