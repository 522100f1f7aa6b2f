//! The types that a folder keeps when rows are added to it, since readers take one type for each of its columns.

use super::sink::FileSink;
use crate::connectors::shared::folders::open;
use crate::data::error::Result;
use crate::data::schema::{Column, ColumnType, Notation, column_position};
use crate::formats::own_columns;
use crate::storage::join;

/// The names of the columns that are to be written without their notation.
pub(super) fn plain_columns(sink: &FileSink, columns: &[Column]) -> Result<Vec<String>> {
    let manifests = sink.manifest_folder()?;
    if manifests.latest()?.is_some() {
        return manifests.plain_columns();
    }
    let stored = columns_of_a_file(sink)?;
    let is_plain = |column: &&Column| {
        let Some(position) = column_position(&stored, &column.name) else { return false };
        match column.notation {
            Notation::List(_) => stored[position].dimensions() == 0,
            Notation::Bit => stored[position].kind != ColumnType::Boolean,
            Notation::Clock => !stored[position].kind.is_string(),
            _ => false,
        }
    };
    Ok(columns.iter().filter(is_plain).map(|column| column.name.clone()).collect())
}

/// Those of the folder's newest file. There are none if it does not tell its types.
fn columns_of_a_file(sink: &FileSink) -> Result<Vec<Column>> {
    let entries = sink.files.list(&sink.path)?;
    let data_files = entries.iter().filter(|entry| !entry.is_hidden() && !entry.is_folder && entry.length > 0);
    let Some(newest) = data_files.max_by_key(|entry| entry.changed_ms) else { return Ok(Vec::new()) };
    own_columns(&open(sink.files.as_ref(), &join(&sink.path, &newest.name), None)?)
}
