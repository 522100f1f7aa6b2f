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

/// A column that is retyped goes on under another name, so that no value changes: `x`, `x__2`, `x__3`.
fn version_name(name: &str, version: usize) -> String {
    if version == 1 { name.to_owned() } else { format!("{name}__{version}") }
}

fn versions(history: &[Column], name: &str) -> Vec<usize> {
    (1..).map_while(|version| column_position(history, &version_name(name, version))).collect()
}

/// Whether `wide` is `narrow`, or that with more digits.
fn holds(wide: ColumnType, narrow: ColumnType) -> bool {
    use ColumnType::{Decimal, Int16, Int32, Int64};
    match (wide, narrow) {
        (Int32 | Int64, Int16) | (Int64, Int32) => true,
        (Decimal { precision, scale }, Decimal { precision: digits, scale: places }) => {
            scale == places && precision >= digits
        }
        _ => wide == narrow,
    }
}

/// Which of a history's columns takes the values of a source's column.
pub fn position(history: &[Column], column: &Column) -> Option<usize> {
    let fitting = versions(history, &column.name).into_iter().filter(|it| holds(history[*it].kind, column.kind));
    fitting.min_by_key(|it| history[*it].notation != column.notation)
}

/// The same columns, under the names that they have in a history.
pub fn renamed(columns: &[Column], history: &[Column]) -> Vec<Column> {
    let rename = |column: &Column| {
        let name = position(history, column).map_or(&column.name, |position| &history[position].name);
        Column { name: name.clone(), ..column.clone() }
    };
    columns.iter().map(rename).collect()
}

/// Gives the position of the history's column that now takes all values of `column`.
fn make_room(history: &mut Vec<Column>, column: &Column) -> usize {
    let versions = versions(history, &column.name);
    let is_alike = |position: &usize| history[*position].notation == column.notation;
    let fitting = position(history, column).filter(is_alike);
    let narrower = versions.iter().copied().filter(is_alike).find(|it| holds(column.kind, history[*it].kind));
    let Some(position) = fitting.or(narrower) else {
        history.push(Column { name: version_name(&column.name, versions.len() + 1), ..column.clone() });
        return history.len() - 1;
    };
    if holds(column.kind, history[position].kind) {
        history[position] = Column { name: history[position].name.clone(), ..column.clone() };
    }
    position
}

/// It keeps each column that it has ever had, in that order. `logged` are those that the batch's changes have.
pub fn describe(source: &Description, earlier: &[Column], logged: &[Column]) -> Result<Description> {
    let added = added_columns();
    let mut columns = earlier.to_vec();
    let positions = Vec::from_iter(source.columns.iter().map(|column| make_room(&mut columns, column)));
    let is_taken = |(index, column): &(usize, &Column)| {
        column_position(&added, &column.name).is_some() || positions[..*index].contains(&positions[*index])
    };
    if let Some((_, taken)) = source.columns.iter().enumerate().find(is_taken) {
        return Err(Error::invalid(format!("its history needs the name of its column {}", quoted(&taken.name)))
            .hint("Leave that out of {columns}"));
    }
    for column in logged.iter().chain(&added) {
        // The log does not tell a notation.
        if position(&columns, column).is_none() {
            make_room(&mut columns, column);
        }
    }
    let mut definition = source.definition.clone();
    if let Some(definition) = &mut definition {
        definition.primary_key.clear();
        definition.indexes.clear();
        for declared in &mut definition.columns {
            declared.is_required = false;
            declared.is_numbered = false;
            let Some(index) = column_position(&source.columns, &declared.name) else { continue };
            let kept = &columns[positions[index]];
            declared.name.clone_from(&kept.name);
            if kept.kind != source.columns[index].kind {
                declared.declared = None;
            }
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
