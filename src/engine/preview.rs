//! What a run would do. Nothing here changes the source or the target.

use std::num::NonZeroU16;

use schemars::JsonSchema;
use serde::Serialize;

use super::{Plan, TransferSpec, workers};
use crate::connectors::RunContext;
use crate::data::error::{Error, Result};
use crate::data::losses::Loss;
use crate::data::schema::{Column, find_name};
use crate::formats::options::FileFormat;
use crate::formats::values::shown_row;
use crate::formats::{possible_losses, stored_column};

#[derive(Serialize, JsonSchema)]
pub struct Preview {
    pub source: String,
    /// The target, and what a run does to it.
    pub target: String,
    /// The target's columns.
    pub columns: Vec<PlannedColumn>,
    /// What each split reads: a statement, or a file.
    pub splits: Vec<String>,
    /// The names of the source's columns.
    pub heading: Vec<String>,
    /// The source's first rows. A value is cut at 4096 bytes.
    pub rows: Vec<Vec<Option<String>>>,
}

#[derive(Serialize, JsonSchema)]
pub struct PlannedColumn {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: String,
    /// The format's type, where that is another.
    pub stored_as: Option<String>,
    /// What the format could lose.
    pub risks: Vec<String>,
    /// The same risks, for a front end that words their advice itself.
    #[serde(skip)]
    pub possible_losses: Vec<Loss>,
}

pub fn preview(spec: &TransferSpec, context: &RunContext, wanted_rows: usize) -> Result<Preview> {
    // More connections would take a lock, and a count would read the table.
    let mut spec = TransferSpec { validate: false, ..spec.clone() };
    spec.parallelism.connections = NonZeroU16::MIN;
    let Plan { environment, source, mapping, .. } = super::plan(&spec, context)?;
    let read = mapping.source_columns();
    let mut rows = Vec::new();
    let splits = workers::guarded(&context.control, || {
        let mut reading = source.open()?;
        for split in 0..reading.splits.len() {
            if rows.len() == wanted_rows {
                break;
            }
            let Some(reader) = reading.readers.first_mut() else { break };
            let outcome = reader.read(split, &mut |batch| {
                let shown = (0..batch.rows).map(|row| shown_row(&batch.arrays, read, row, &environment.codec_context));
                rows.extend(shown.take(wanted_rows - rows.len()));
                if rows.len() < wanted_rows { Ok(()) } else { Err(Error::stopped()) }
            });
            // With enough rows, the error is the one above, which only ends the reading.
            if rows.len() < wanted_rows {
                outcome?;
            }
        }
        Ok(reading.splits)
    })?;
    Ok(Preview {
        source: spec.source.title(),
        target: format!("{}: {}", spec.sink.title(), spec.sink.effect()),
        columns: mapping.target_columns().iter().map(|column| planned(column, read, spec.sink.file_format())).collect(),
        splits: splits.iter().map(|split| split.replace("\n)", ")")).collect(),
        heading: read.iter().map(|column| column.name.clone()).collect(),
        rows,
    })
}

fn planned(column: &Column, sources: &[Column], format: Option<&FileFormat>) -> PlannedColumn {
    let name = column.name.clone();
    let Some(format) = format else {
        return PlannedColumn {
            name,
            kind: column.kind.to_string(),
            stored_as: None,
            risks: Vec::new(),
            possible_losses: Vec::new(),
        };
    };
    let source = find_name(sources.iter().map(|source| source.name.as_str()), &name);
    let kind = source.map_or(column.kind, |index| sources[index].kind).to_string();
    let stored_as = stored_column(format, column).map(|stored| stored.type_name()).filter(|stored| *stored != kind);
    let possible_losses = possible_losses(format, column).to_vec();
    let risks = possible_losses.iter().map(|loss| loss.worded(&|field| field.to_string())).collect();
    PlannedColumn { name, kind, stored_as, risks, possible_losses }
}
