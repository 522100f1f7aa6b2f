//! The types that a folder keeps from run to run, since readers take one type for each of its columns.

use std::sync::Arc;

use super::sink::FileSink;
use crate::connectors::shared::folders::manifests::ManifestFolder;
use crate::connectors::shared::folders::open;
use crate::data::error::Result;
use crate::data::schema::{Column, ColumnType, Notation, column_position};
use crate::formats::options::FileFormat;
use crate::formats::own_columns;
use crate::storage::{self, FileSystem, join};

/// The names of the columns that are to be written without their notation.
pub(super) fn plain_columns(sink: &FileSink, columns: &[Column]) -> Result<Vec<String>> {
    let manifests = sink.manifest_folder()?;
    if manifests.latest()?.is_some() {
        return manifests.plain_columns();
    }
    let stored = columns_of_a_file(sink.files.as_ref(), &sink.path)?;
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

/// As [`Sink::sized_types`](crate::connectors::Sink::sized_types).
pub(super) fn sized_types(sink: &FileSink) -> Result<Option<Vec<Column>>> {
    let FileSink { spec, environment, .. } = sink;
    let format = &spec.options.format;
    if !matches!(format, FileFormat::Parquet | FileFormat::Avro | FileFormat::Orc) {
        return Ok(None);
    }
    let (files, path) = match &spec.compared_with {
        Some(url) => storage::connect(url, &environment.options.hadoop, &environment.context)?,
        None => (Arc::clone(&sink.files), sink.path.clone()),
    };
    if let Some(last) = ManifestFolder::of_run(&files, &path, environment)?.latest()? {
        let is_alike = last.format.as_ref() == Some(format);
        return Ok(Some(if is_alike { last.typed_columns() } else { Vec::new() }));
    }
    // Files that are to be replaced may be anyone's, or damaged.
    if !files.exists(&path)? || !(spec.keeps_old_rows() || spec.compared_with.is_some()) {
        return Ok(Some(Vec::new()));
    }
    let mut columns = columns_of_a_file(files.as_ref(), &path)?;
    for column in columns.iter_mut().filter(|column| column.kind == ColumnType::Text) {
        // That is how a file holds a number without a size.
        column.kind = ColumnType::BigDecimal;
    }
    Ok(Some(columns))
}

/// Those of a folder's newest file. There are none if it does not tell its types.
fn columns_of_a_file(files: &dyn FileSystem, folder: &str) -> Result<Vec<Column>> {
    let entries = files.list(folder)?;
    let data_files = entries.iter().filter(|entry| !entry.is_hidden() && !entry.is_folder && entry.length > 0);
    let Some(newest) = data_files.max_by_key(|entry| entry.changed_ms) else { return Ok(Vec::new()) };
    own_columns(&open(files, &join(folder, &newest.name), None)?)
}
