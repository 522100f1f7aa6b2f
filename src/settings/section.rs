//! A section is a serde struct whose fields are named like the keys of some settings. `config` deserializes it.

use config::{ConfigError, Map, Value};
use serde::de::{self, DeserializeOwned, Deserializer, Visitor};

use crate::data::error::{Error, Result};

/// One setting as it was given.
#[derive(Clone)]
pub struct Entry {
    /// The field of the section that it fills.
    pub field: String,
    /// The whole key, in the spelling that was used.
    pub key: String,
    pub value: Value,
}

/// Of two entries for one field, the later counts. An error names the key, and its line if it has one.
pub fn deserialize<T: DeserializeOwned>(entries: &[Entry]) -> Result<T> {
    let table: Map<_, _> = entries.iter().map(|entry| (entry.field.clone(), entry.value.clone())).collect();
    Value::from(table).try_deserialize().map_err(|error| explain(error, entries))
}

/// Reads a section from a source that is asked for one key at a time, such as the environment.
pub fn look_up<T: DeserializeOwned>(source: impl Fn(&str) -> Option<String>) -> Result<T> {
    let mut entries = Vec::new();
    for key in fields::<T>() {
        if let Some(value) = source(key) {
            entries.push(Entry { field: (*key).to_owned(), key: (*key).to_owned(), value: value.into() });
        }
    }
    deserialize(&entries)
}

/// Puts the line of a value in front of an error about it.
pub fn at_line_of(value: &Value, error: Error) -> Error {
    match value.origin() {
        Some(line) => error.within(line),
        None => error,
    }
}

fn explain(error: ConfigError, entries: &[Entry]) -> Error {
    let (field, reason) = match &error {
        ConfigError::At { key, error, .. } => (key.as_ref(), error.to_string()),
        ConfigError::Type { key, unexpected, expected, .. } => {
            (key.as_ref(), format!("{unexpected} is not {expected}"))
        }
        other => (None, other.to_string()),
    };
    let mut explained = Error::invalid(reason);
    if let Some(entry) = entries.iter().rfind(|entry| Some(&entry.field) == field) {
        explained = at_line_of(&entry.value, explained.within(entry.key.escape_debug()));
    }
    explained.with_source(error)
}

/// The names that serde has for the fields of a section. A section must not use `flatten`, which hides them.
pub fn fields<T: DeserializeOwned>() -> &'static [&'static str] {
    let mut fields: &[&str] = &[];
    // The attempt always fails, after the struct has named its fields.
    let _ = T::deserialize(FieldRecorder(&mut fields));
    fields
}

struct FieldRecorder<'a>(&'a mut &'static [&'static str]);

impl<'de> Deserializer<'de> for FieldRecorder<'_> {
    type Error = de::value::Error;

    fn deserialize_any<V: Visitor<'de>>(self, _visitor: V) -> Result<V::Value, Self::Error> {
        Err(de::Error::custom("only the names of fields are recorded"))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Self::Error> {
        *self.0 = fields;
        self.deserialize_any(visitor)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct
        newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}
