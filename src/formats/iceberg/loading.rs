//! From stored arrays to the columns of a batch.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, BinaryArray, StringArray};
use iceberg::spec::{NestedField, PrimitiveType};
use uuid::Uuid;

use super::{json, types};
use crate::data::error::Result;
use crate::data::schema::Column;
use crate::formats::values::cells::into_text;
use crate::formats::values::{CodecContext, lists};

/// Gives the values of [`types::plain_column`].
pub(super) fn plain(array: &ArrayRef, kind: &PrimitiveType) -> ArrayRef {
    let Some(values) = array.as_fixed_size_binary_opt() else { return Arc::clone(array) };
    if *kind != PrimitiveType::Uuid {
        return Arc::new(values.iter().collect::<BinaryArray>());
    }
    Arc::new(values.iter().map(|bytes| Some(Uuid::from_slice(bytes?).ok()?.to_string())).collect::<StringArray>())
}

/// `column` is the field's own, or for a list may also be a [`types::json_column`].
pub fn as_column(
    array: &ArrayRef,
    field: &NestedField,
    column: &Column,
    codec_context: &CodecContext,
) -> Result<ArrayRef> {
    let texts = match types::in_lists(&field.field_type) {
        Some((kind, 0)) => return Ok(plain(array, kind)),
        Some((kind, _)) if column.dimensions() > 0 => {
            let spell = |items: &ArrayRef| lists::spell_items(&plain(items, kind), &column.item(), codec_context);
            lists::join(array, &lists::Marks::OF_ARRAYS, &spell)?
        }
        _ => json::Json { column: &field.name, codec_context }.spell(array, &field.field_type)?,
    };
    into_text(texts, &codec_context.losses.tally(&field.name))
}
