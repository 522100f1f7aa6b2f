//! From a column of a batch to the stored array of the table's field that it fills.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, StringArray};
use arrow_schema::FieldRef;
use iceberg::spec::{NestedFieldRef, PrimitiveType};

use super::conform::{Conformer, NameMapping};
use super::json::Json;
use super::{cells, types};
use crate::data::batch::{Batch, Origin};
use crate::data::error::{Error, Result, quoted};
use crate::data::schema::{Column, ColumnType};
use crate::formats::stored::Storing;
use crate::formats::values::CodecContext;

pub struct FieldStoring {
    field: NestedFieldRef,
    stored: FieldRef,
    /// `None` where JSON fills a struct, a map or a list.
    plain: Option<Storing>,
    codec_context: CodecContext,
}

impl FieldStoring {
    pub fn new(given: &Column, field: &NestedFieldRef, codec_context: &CodecContext) -> Result<Self> {
        let stored = types::arrow_field(field)?;
        let own = types::column(field)?;
        let plain = match types::in_lists(&field.field_type) {
            Some((kind, dimensions)) if dimensions == 0 || given.dimensions() > 0 => {
                let takes_bytes = *kind == PrimitiveType::Uuid && given.item().kind == ColumnType::Binary;
                let item = if takes_bytes { ColumnType::Binary } else { own.item().kind };
                // PostgreSQL does not hold an array to the dimensions that its column declares.
                let given = match dimensions {
                    0 => given.clone(),
                    _ => Column::in_lists(&given.name, given.item().kind, dimensions),
                };
                let columns = vec![Column::in_lists(&given.name, item, dimensions)];
                Some(Storing::new("Iceberg", &[given], columns, codec_context)?)
            }
            _ if given.kind.is_string() && given.dimensions() == 0 => None,
            _ => {
                let (name, kind) = (quoted(&given.name), given.type_name());
                return Err(Error::invalid(format!("column {name} is a {kind}, and the table's {}", field.field_type))
                    .hint("Turn it into JSON in a {query}"));
            }
        };
        Ok(Self { field: field.clone(), stored, plain, codec_context: codec_context.clone() })
    }

    /// A partition's value as a user has typed it, in the bytes of [`cells`].
    pub fn cell_of(text: &str, field: &NestedFieldRef, codec_context: &CodecContext) -> Result<Vec<u8>> {
        let storing = Self::new(&Column::new(&field.name, ColumnType::Text), field, codec_context)?;
        let array: ArrayRef = Arc::new(StringArray::from(vec![text]));
        let stored = storing.apply(&Batch { arrays: vec![array], rows: 1, origin: Origin::rows(&"".into(), 0) });
        let stored = stored.map_err(|error| error.without_row().within("the partition's value"))?;
        Ok(cells::of_array(&stored)?.value(0).to_vec())
    }

    /// Also refuses NULL.
    pub fn required(self) -> Self {
        Self { stored: self.stored.as_ref().clone().with_nullable(false).into(), ..self }
    }

    /// `batch` has this one column.
    pub fn apply(&self, batch: &Batch) -> Result<ArrayRef> {
        let column = &self.field.name;
        let values = match &self.plain {
            Some(storing) => storing.apply(batch)?.remove(0),
            None => {
                let pieces = Vec::from_iter(batch.arrays[0].as_string::<i32>());
                Json { column, codec_context: &self.codec_context }.parse(&pieces, &self.field.field_type)?
            }
        };
        Conformer { column, names: &NameMapping::default() }.apply(&values, &self.stored)
    }
}
