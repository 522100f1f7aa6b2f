//! The columns of all input files together, with those whose values stand in the names of their folders.

use arrow_array::{ArrayRef, UInt32Array};
use arrow_select::take::take;
use serde::{Deserialize, Serialize};

use super::listing::{DataFile, PartitionValue};
use crate::data::batch::Batch;
use crate::data::error::{Error, Result};
use crate::data::losses::{Loss, LossKind};
use crate::data::schema::{Column, ColumnType, column_position};
use crate::data::target::Target;
use crate::formats::values::cells::{Cells, Span};
use crate::formats::values::{CodecContext, Spelling, parse};

const DROPPED_PARTITION: Loss =
    Loss::new(LossKind::DroppedColumn, "the names of the input's folders give this column, which the target lacks")
        .hint("Add it, or choose the others with {target.columns}");
const NULL_OR_TEXT: Loss = Loss::new(
    LossKind::Null,
    "a folder's name gives the value NULL, which would be loaded as that word. \
     For SQL's NULL, put __HIVE_DEFAULT_PARTITION__ in its place",
);

/// A file, with the columns that it takes from its path.
#[derive(Clone, Serialize, Deserialize)]
pub struct PlannedFile {
    pub file: DataFile,
    pub from_path: Vec<PartitionValue>,
}

/// The target's columns for which a file's path has a value.
pub fn in_path(file: &DataFile, target: Option<&Target>) -> Vec<String> {
    let found = file.partition.iter().filter_map(|value| target?.find(&value.column));
    found.map(|column| column.name.clone()).collect()
}

#[derive(Default)]
pub struct Union {
    pub columns: Vec<Column>,
}

impl Union {
    /// Gives the values that the file takes from its path. Where it has such a column itself, its own values count.
    pub fn add(
        &mut self,
        file: &DataFile,
        own: Vec<Column>,
        target: Option<&Target>,
        codec_context: &CodecContext,
    ) -> Result<Vec<PartitionValue>> {
        let mut from_path = Vec::new();
        let mut new: Vec<_> =
            own.iter().filter(|column| column_position(&self.columns, &column.name).is_none()).cloned().collect();
        for value in file.partition.iter().filter(|value| column_position(&own, &value.column).is_none()) {
            let has_names = own.iter().all(|column| column.kind != ColumnType::Line);
            let column = match target {
                Some(target) => target.find(&value.column).map(|column| target.without_zone(column)),
                None if has_names && !value.is_named => Some(Column::new(&value.column, ColumnType::Text)),
                None => None,
            };
            let Some(column) = column else {
                if !value.is_named && !target.is_some_and(|target| target.chosen) {
                    codec_context.losses.note_column(&value.column, DROPPED_PARTITION)?;
                }
                continue;
            };
            // Of two folders with one key, the inner counts.
            from_path.retain(|outer: &PartitionValue| outer.column != column.name);
            from_path.push(PartitionValue { column: column.name.clone(), ..value.clone() });
            if column_position(&self.columns, &column.name).or(column_position(&new, &column.name)).is_none() {
                new.push(column);
            }
        }
        self.columns.extend(new);
        Ok(from_path)
    }

    /// Whether no other file could add a column that the target has.
    pub fn fills(&self, target: &Target) -> bool {
        let is_filled = |column: &Column| column_position(&self.columns, &column.name).is_some();
        let mut all = target.columns.iter().chain(&target.invisible);
        all.all(|column| is_filled(column) || target.generated.contains(&column.name))
    }
}

/// Puts the values of a file's path into its batches.
pub struct PathColumns {
    /// For each column, its one value if that is from the path.
    values: Vec<Option<ArrayRef>>,
}

impl PathColumns {
    pub fn new(columns: &[Column], from_path: &[PartitionValue], codec_context: &CodecContext) -> Result<Self> {
        let value_of = |column: &Column| {
            let found =
                from_path.iter().find(|value| column_position(std::slice::from_ref(column), &value.column).is_some());
            found.map(|found| parse_value(found.value.as_deref(), column, codec_context)).transpose()
        };
        Ok(Self { values: columns.iter().map(value_of).collect::<Result<_>>()? })
    }

    /// The `columns` that are read from the file itself.
    pub fn others(&self, columns: &[Column]) -> Vec<Column> {
        columns
            .iter()
            .zip(&self.values)
            .filter(|(_, value)| value.is_none())
            .map(|(column, _)| column.clone())
            .collect()
    }

    pub fn complete(&self, batch: Batch) -> Result<Batch> {
        if batch.arrays.len() == self.values.len() {
            return Ok(batch);
        }
        let first_row = UInt32Array::from(vec![0; batch.rows]);
        let mut own = batch.arrays.into_iter();
        let array = |value: &Option<ArrayRef>| match value {
            Some(value) => take(value, &first_row, None).map_err(Error::internal),
            None => own.next().ok_or_else(|| Error::internal("a batch lacks a column")),
        };
        Ok(Batch { arrays: self.values.iter().map(array).collect::<Result<_>>()?, ..batch })
    }
}

fn parse_value(value: Option<&str>, column: &Column, codec_context: &CodecContext) -> Result<ArrayRef> {
    // Some writers have this word both for NULL and for the text.
    let is_null_word = value == Some("NULL");
    if is_null_word && column.kind.is_string() {
        codec_context.losses.note_column(&column.name, NULL_OR_TEXT)?;
    }
    let text = value.filter(|text| column.kind.is_string() || !(is_null_word || text.is_empty()));
    let span = text.map_or(Span::NULL, |text| Span::new(0, text.len()));
    let parsed = parse(
        Cells::column(text.unwrap_or_default().as_bytes(), &[span], 1, 0),
        column,
        Spelling::Exact,
        codec_context,
    );
    parsed.map_err(|mut error| {
        error.take_row();
        error.within("the name of a folder above it")
    })
}
