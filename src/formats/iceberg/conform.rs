//! Gives an array exactly the type of a table's field: after the schema has changed, or before it is written.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Time64MicrosecondType;
use arrow_array::{
    Array, ArrayRef, FixedSizeBinaryArray, ListArray, MapArray, StructArray, make_array, new_null_array,
};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{DataType, Field, FieldRef, Fields, TimeUnit};
use uuid::Uuid;

use super::types::id_of;
use crate::data::error::{Error, Result, quoted};
use crate::formats::values::calendar::DAY;
use crate::formats::values::lists;

/// By field id, the names under which files without ids have that field.
#[derive(Default)]
pub struct NameMapping(pub HashMap<i32, Vec<String>>);

impl NameMapping {
    /// The place of `wanted` among a file's or a struct's fields.
    pub fn position(&self, fields: &Fields, wanted: &Field) -> Option<usize> {
        let id = id_of(wanted)?;
        let is_wanted = |field: &FieldRef| match id_of(field) {
            Some(own) => own == id,
            None => self.0.get(&id).is_some_and(|names| names.contains(field.name())),
        };
        fields.iter().position(is_wanted)
    }
}

pub struct Conformer<'a> {
    /// The table's column that the values are of, or are inside.
    pub column: &'a str,
    pub names: &'a NameMapping,
}

impl Conformer<'_> {
    pub fn apply(&self, array: &ArrayRef, field: &Field) -> Result<ArrayRef> {
        self.within(None, array, field)
    }

    /// `parent` marks the structs that are NULL, in which a required field has no value either.
    fn within(&self, parent: Option<&NullBuffer>, array: &ArrayRef, field: &Field) -> Result<ArrayRef> {
        if !field.is_nullable() && array.null_count() > 0 {
            let is_missing = |row: &usize| array.is_null(*row) && parent.is_none_or(|parent| parent.is_valid(*row));
            if let Some(row) = (0..array.len()).find(is_missing) {
                let what = if field.name() == self.column { "it".to_owned() } else { quoted(field.name()) };
                return Err(Error::in_value(row, self.column, format_args!("{what} is required, and cannot be NULL")));
            }
        }
        match (array.data_type(), field.data_type()) {
            (DataType::Null, wanted) => Ok(new_null_array(wanted, array.len())),
            (DataType::List(_), DataType::List(item)) => {
                let lists = array.as_list::<i32>();
                let items = self.apply(&lists::items_of(lists), item).map_err(|it| lists::in_its_list(it, lists))?;
                let lists = ListArray::try_new(Arc::clone(item), offsets_of(lists), items, lists.nulls().cloned());
                Ok(Arc::new(lists.map_err(Error::internal)?))
            }
            (DataType::Map(..), DataType::Map(entry, _)) => self.map(&array.as_map().clone().into(), entry),
            (DataType::Struct(_), DataType::Struct(fields)) => self.structs(array.as_struct(), fields),
            (_, wanted) => self.plain(array, wanted),
        }
    }

    fn map(&self, maps: &ListArray, entry: &FieldRef) -> Result<ArrayRef> {
        let DataType::Struct(fields) = entry.data_type() else { return Err(Error::internal("a map without entries")) };
        let entries = lists::items_of(maps);
        let parts = entries.as_struct().columns().iter().zip(fields).map(|(part, field)| self.apply(part, field));
        let parts = parts.collect::<Result<_>>().map_err(|error| lists::in_its_list(error, maps))?;
        let entries = StructArray::try_new(fields.clone(), parts, None).map_err(Error::internal)?;
        let maps = MapArray::try_new(Arc::clone(entry), offsets_of(maps), entries, maps.nulls().cloned(), false);
        Ok(Arc::new(maps.map_err(Error::internal)?))
    }

    fn structs(&self, structs: &StructArray, fields: &Fields) -> Result<ArrayRef> {
        let part = |field: &FieldRef| {
            let found = self.names.position(structs.fields(), field).map(|position| structs.column(position));
            let values = found.cloned().unwrap_or_else(|| new_null_array(field.data_type(), structs.len()));
            self.within(structs.nulls(), &values, field)
        };
        let parts = fields.iter().map(part).collect::<Result<_>>()?;
        let structs = StructArray::try_new_with_length(fields.clone(), parts, structs.nulls().cloned(), structs.len());
        Ok(Arc::new(structs.map_err(Error::internal)?))
    }

    fn plain(&self, array: &ArrayRef, wanted: &DataType) -> Result<ArrayRef> {
        use DataType::{Binary, Decimal128, FixedSizeBinary, Float32, Float64, Time32, Time64, Timestamp, Utf8};
        match (array.data_type(), wanted) {
            (Time64(TimeUnit::Microsecond), Time64(_)) => self.times_of_day(array),
            (found, _) if found == wanted => Ok(Arc::clone(array)),
            (Utf8 | Binary, FixedSizeBinary(length)) => self.fixed(array, *length),
            // The table says whether they are instants, whatever a file says.
            (Timestamp(_, zone), Timestamp(unit, _)) => {
                let counted = self.cast(array, &Timestamp(*unit, zone.clone()))?.to_data();
                Ok(make_array(counted.into_builder().data_type(wanted.clone()).build().map_err(Error::internal)?))
            }
            (Decimal128(_, scale), Decimal128(_, places)) if scale == places => self.cast(array, wanted),
            (Float32, Float64) | (Time32(_), Time64(_)) | (Binary, Utf8) | (Utf8 | FixedSizeBinary(_), Binary) => {
                self.cast(array, wanted)
            }
            (found, _) if found.is_integer() && wanted.is_integer() => self.cast(array, wanted),
            (found, _) => {
                Err(Error::invalid(format!("column {} holds {found}, and the table has {wanted}", quoted(self.column))))
            }
        }
    }

    fn cast(&self, array: &ArrayRef, wanted: &DataType) -> Result<ArrayRef> {
        cast_with_options(array, wanted, &CastOptions { safe: false, ..CastOptions::default() })
            .map_err(|cause| Error::invalid(format!("column {} cannot be {wanted}: {cause}", quoted(self.column))))
    }

    fn times_of_day(&self, array: &ArrayRef) -> Result<ArrayRef> {
        let is_outside = |time: Option<i64>| time.is_some_and(|time| !(0..DAY).contains(&time));
        match array.as_primitive::<Time64MicrosecondType>().iter().position(is_outside) {
            Some(row) => {
                Err(Error::in_value(row, self.column, "Iceberg's time ends before 24:00. Use a string column"))
            }
            None => Ok(Arc::clone(array)),
        }
    }

    /// Text stands for a UUID.
    fn fixed(&self, array: &ArrayRef, length: i32) -> Result<ArrayRef> {
        let value = |row: usize| {
            if array.is_null(row) {
                return Ok(None);
            }
            let bytes = match array.as_string_opt::<i32>().map(|texts| texts.value(row)) {
                Some(text) => Uuid::try_parse(text.trim())
                    .map(Vec::from)
                    .map_err(|_| Error::in_value(row, self.column, format_args!("{} is not a UUID", quoted(text))))?,
                None => array.as_binary::<i32>().value(row).to_vec(),
            };
            if bytes.len() != length as usize {
                let reason = format!("it has {} bytes, and the table takes exactly {length}", bytes.len());
                return Err(Error::in_value(row, self.column, reason));
            }
            Ok(Some(bytes))
        };
        let values = (0..array.len()).map(value).collect::<Result<Vec<_>>>()?;
        Ok(Arc::new(
            FixedSizeBinaryArray::try_from_sparse_iter_with_size(values.into_iter(), length)
                .map_err(Error::internal)?,
        ))
    }
}

/// Those into [`lists::items_of`].
fn offsets_of(lists: &ListArray) -> OffsetBuffer<i32> {
    OffsetBuffer::from_lengths(lists.offsets().lengths())
}
