//! A history table: the source's columns, and what has happened to the row, when, and in which order.

use std::sync::Arc;

use arrow_array::types::{Int64Type, TimestampMicrosecondType};
use arrow_array::{ArrayRef, Int64Array, StringArray, TimestampMicrosecondArray};

use crate::connectors::{Description, Reader};
use crate::data::batch::{Batch, Deliver};
use crate::data::error::{Error, Result, quoted};
use crate::data::schema::{Column, ColumnType, column_position};
use crate::formats::values::cells::Cells;
use crate::formats::values::{CodecContext, Converter, Spelling, parse};

pub const COLUMNS: usize = 3;
const OPERATION: &str = "_operation";
const CHANGED_AT: &str = "_changed_at";
const SEQUENCE: &str = "_sequence";

pub fn added_columns() -> [Column; COLUMNS] {
    [
        Column::new(OPERATION, ColumnType::Text),
        Column::new(CHANGED_AT, ColumnType::TimestampTz),
        Column::new(SEQUENCE, ColumnType::Int64),
    ]
}

/// One of the added columns, from the records of a spool.
pub fn decode(column: &Column, cells: Cells, codec_context: &CodecContext) -> Result<ArrayRef> {
    let number = |_, bytes: &[u8]| Ok(bytes.first_chunk().copied().map(i64::from_le_bytes));
    match column.kind {
        ColumnType::TimestampTz => cells.primitives::<TimestampMicrosecondType>(column.kind, number),
        ColumnType::Int64 => cells.primitives::<Int64Type>(column.kind, number),
        _ => parse(cells, column, Spelling::Exact, codec_context),
    }
}

/// It keeps each column that it has ever had, in that order. `logged` are those that the batch's changes have.
pub fn describe(source: &Description, earlier: &[Column], logged: &[Column]) -> Result<Description> {
    let added = added_columns();
    if let Some(taken) = source.columns.iter().find(|column| column_position(&added, &column.name).is_some()) {
        return Err(Error::invalid(format!("its history needs the name of its column {}", quoted(&taken.name)))
            .hint("Leave that out of {columns}"));
    }
    let mut columns: Vec<Column> = Vec::new();
    for column in earlier.iter().chain(&source.columns).chain(logged).chain(&added) {
        if column_position(&columns, &column.name).is_none() {
            let present = column_position(&source.columns, &column.name);
            columns.push(present.map_or(column, |position| &source.columns[position]).clone());
        }
    }
    let mut definition = source.definition.clone();
    if let Some(definition) = &mut definition {
        definition.primary_key.clear();
        definition.indexes.clear();
        for column in &mut definition.columns {
            column.is_required = false;
            column.is_numbered = false;
        }
    }
    Ok(Description { columns, definition, ..Description::default() })
}

/// Puts the values of some columns into those of the same names, and NULL into the others.
pub struct Widener {
    columns: Vec<(Column, Option<(usize, Converter)>)>,
}

impl Widener {
    pub fn new(from: &[Column], to: &[Column], codec_context: &CodecContext) -> Self {
        let step = |to: &Column| {
            let position = column_position(from, &to.name);
            (to.clone(), position.map(|position| (position, Converter::new(&from[position], to, codec_context))))
        };
        Self { columns: to.iter().map(step).collect() }
    }

    pub fn apply(&self, batch: Batch) -> Result<Batch> {
        let array = |(column, step): &(Column, Option<(usize, Converter)>)| match step {
            Some((position, converter)) => converter.apply(&batch.arrays[*position]),
            None => Ok(arrow_array::new_null_array(&column.kind.arrow(), batch.rows)),
        };
        Ok(Batch { arrays: self.columns.iter().map(array).collect::<Result<_>>()?, ..batch })
    }
}

/// Gives the rows of a snapshot as those of a history table.
pub struct CopyReader {
    pub reader: Box<dyn Reader>,
    /// From the snapshot's columns and the added ones.
    pub widener: Widener,
    /// In epoch microseconds.
    pub time: i64,
    pub sequence: i64,
}

impl Reader for CopyReader {
    fn read(&mut self, split: usize, deliver: Deliver) -> Result<()> {
        self.reader.read(split, &mut |mut batch| {
            let times = TimestampMicrosecondArray::from_value(self.time, batch.rows);
            batch.arrays.push(Arc::new(StringArray::new_repeated("copy", batch.rows)));
            batch.arrays.push(Arc::new(times.with_data_type(ColumnType::TimestampTz.arrow())));
            batch.arrays.push(Arc::new(Int64Array::from_value(self.sequence, batch.rows)));
            deliver(self.widener.apply(batch)?)
        })
    }

    fn rejoin(&mut self) -> bool {
        self.reader.rejoin()
    }

    fn confirm_snapshot(&mut self) -> Result<()> {
        self.reader.confirm_snapshot()
    }
}
