//! The columns of a file, and which columns of a table they fill.

use super::{Field, Meaning};
use crate::data::compression::Compression;
use crate::data::error::{Result, quoted};
use crate::data::java::field_name;
use crate::data::schema::{Column, ColumnType, List, Typing, find_name, list};
use crate::data::target::Target;
use crate::formats::Input;
use crate::formats::avro::schema::Annotations;
use crate::formats::decimals::Decimals;
use crate::formats::options::FileFormat;

pub struct Layout {
    pub names: Vec<String>,
    /// A type that no table has is given by its name.
    pub fields: Vec<Result<Field, &'static str>>,
    /// Whether Sqoop may have written it, with its own names and with times as plain numbers.
    pub has_millis: bool,
    pub annotations: Annotations,
    /// How to write more such files.
    pub format: FileFormat,
    pub compression: Compression,
}

impl Layout {
    pub fn new(
        columns: Vec<(String, Result<Field, &'static str>)>,
        format: FileFormat,
        compression: Compression,
    ) -> Self {
        let (names, fields) = columns.into_iter().unzip();
        Self {
            names,
            fields,
            has_millis: false,
            annotations: Annotations(serde_json::Value::Null),
            format,
            compression,
        }
    }

    /// The types of the columns that are not nested.
    pub fn kinds(&self) -> impl Iterator<Item = ColumnType> {
        let meanings = self.fields.iter().flatten().map(|field| &field.meaning);
        meanings.filter(|meaning| !matches!(meaning, Meaning::Nested { .. })).map(Meaning::kind)
    }

    /// The settings with which Sqoop has written these columns.
    pub fn sqoops_decimals(&self) -> Decimals {
        let are_logical = self.kinds().any(|kind| matches!(kind, ColumnType::Decimal { .. }));
        Decimals { are_logical, default_size: None }
    }

    pub fn find(&self, column: &str) -> Option<usize> {
        let find = |name: &str| find_name(self.names.iter().map(String::as_str), name);
        let by_its_own_name =
            || self.annotations.0["fields"].as_array()?.iter().position(|field| field["columnName"] == column);
        let by_its_own_name = by_its_own_name().filter(|index| *index < self.names.len());
        by_its_own_name
            .or_else(|| find(column))
            .or_else(|| if self.has_millis { find(&field_name(column)) } else { None })
    }

    /// Hive 1 called the columns of ORC `_col0`, `_col1` and so on, and every Hive reads such a file by position.
    pub fn is_nameless(&self) -> bool {
        let is_numbered = |(index, name): (usize, &String)| *name == format!("_col{index}");
        !self.names.is_empty() && self.names.iter().enumerate().all(is_numbered)
    }

    /// The names that a nameless file takes from the columns that it fills. `None` for a file that goes by its own.
    pub(super) fn names_for(&self, input: &Input, columns: &[Column]) -> Result<Option<Vec<String>>> {
        if !self.is_nameless() || columns.iter().any(|column| self.find(&column.name).is_some()) {
            return Ok(None);
        }
        if self.names.len() != columns.len() {
            return Err(input
                .failed(format_args!(
                    "its {} columns have no names, so they cannot fill {}",
                    self.names.len(),
                    list(columns)
                ))
                .hint("Give {columns}, with one for each in the file's order"));
        }
        Ok(Some(columns.iter().map(|column| column.name.clone()).collect()))
    }

    pub(super) fn list(&self, index: usize) -> Option<List> {
        self.fields[index].as_ref().ok()?.meaning.list()
    }

    pub(super) fn field(&self, index: usize, input: &Input, takes_json: bool) -> Result<&Field> {
        let (found, fitting) = match &self.fields[index] {
            Ok(Field { meaning: Meaning::Nested { name, .. }, .. }) if !takes_json => {
                (name, "only a table's column of JSON, text or arrays")
            }
            Ok(field) => return Ok(field),
            Err(found) => (found, "no table's column"),
        };
        let name = quoted(&self.names[index]);
        Err(input
            .failed(format_args!("its column {name} is a {found}, which fits {fitting}"))
            .hint("Leave it out with {columns}"))
    }

    /// For each of the file's columns, the target's that it fills.
    fn filled<'a>(&self, input: &Input, target: &'a Target) -> Result<Vec<Option<&'a Column>>> {
        if self.names_for(input, &target.columns)?.is_some() {
            return Ok(target.columns.iter().map(Some).collect());
        }
        let mut filled = vec![None; self.names.len()];
        for column in &target.columns {
            if let Some(index) = self.find(&column.name)
                && (filled[index].is_none() || self.names[index] == column.name)
            {
                filled[index] = Some(column);
            }
        }
        Ok(filled)
    }

    pub fn own_column(&self, index: usize, input: &Input, takes_json: bool) -> Result<Column> {
        // A merge would write the file again in Sqoop's types, which have no list.
        if let Some(list) = self.list(index).filter(|_| self.format.typing() == Typing::Exact) {
            return Ok(self
                .annotations
                .original(index, Column::in_lists(&self.names[index], list.item, list.dimensions)));
        }
        let kind = self.field(index, input, takes_json)?.meaning.kind();
        Ok(self.annotations.original(index, Column::new(&self.names[index], kind)))
    }

    pub fn describe(&self, input: &Input, target: Option<&Target>) -> Result<Vec<Column>> {
        let Some(target) = target else {
            return (0..self.names.len()).map(|index| self.own_column(index, input, false)).collect();
        };
        let mut columns = Vec::new();
        for (index, wanted) in self.filled(input, target)?.into_iter().enumerate() {
            let Some(wanted) = wanted else {
                if !target.chosen {
                    columns.push(self.own_column(index, input, true)?);
                }
                continue;
            };
            let takes_json = wanted.kind.is_string() || target.is_loosely_typed;
            let meaning = self.field(index, input, takes_json)?.meaning_for(wanted.kind);
            let keeps_nanos = meaning.has_nanos() && wanted.kind.is_string();
            columns.push(if target.is_loosely_typed && !self.has_millis && !keeps_nanos {
                Column::new(&wanted.name, meaning.kind())
            } else if meaning.has_instants() {
                Column::new(&wanted.name, wanted.kind)
            } else {
                target.without_zone(wanted)
            });
        }
        Ok(columns)
    }
}
