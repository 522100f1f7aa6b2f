//! Reads the files that name and type their own columns: Parquet, Avro and ORC.
//!
//! A format hands on its values as they are stored, with a [`Meaning`] for each column. The same code then makes a
//! table's values of them, for a folder and for a Hive table.

mod batches;
mod clock;
mod decimals;
mod decoder;
mod layout;
mod meaning;
mod nanos;
mod nested;
mod notes;

use std::ops::Range;

use arrow_array::{ArrayRef, new_null_array};
use arrow_cast::display::array_value_to_string;

pub use self::batches::{ColumnReader, MAX_BATCH_ROWS, read_batches, row_too_large};
pub use self::clock::{Calendar, Clock, Holds};
use self::decoder::ColumnDecoder;
pub use self::layout::Layout;
pub use self::meaning::{Field, Meaning, Unit};
pub use self::nanos::Times;
pub use self::nested::{MAX_NESTING, NestedColumn, Outline, Walk};
pub use self::notes::{GREGORIAN_NOTES, Notes, SPARK_SCHEMA, SPARK_TYPE, hives_notes};
use super::values::{CodecContext, Zone, shown_row};
use super::{Decoding, Input};
use crate::data::batch::{Batch, Deliver, Origin};
use crate::data::error::Result;
use crate::data::losses::Losses;
use crate::data::rejects::kept;
use crate::data::schema::{Column, ColumnType};

/// Gets an array for each field that was asked for, and the count of rows.
pub type EachBatch<'a> = &'a mut dyn FnMut(Vec<ArrayRef>, usize) -> Result<()>;

pub trait RecordFile {
    /// The file's columns, which are known without reading a row.
    fn layout(&self) -> &Layout;
    /// Hands on all rows in order, in batches of bounded size. `fields` are ascending.
    /// `zone` is the run's, for a file that should name one and does not.
    fn read(&self, fields: &[usize], zone: &Zone, each: EachBatch) -> Result<()>;
}

/// One column to deliver.
pub struct Wanted {
    pub column: Column,
    /// Among the file's fields. Without one, the column is NULL.
    pub position: Option<usize>,
    /// Whether a plain 64-bit integer is Sqoop's milliseconds, where the column is a date or a time.
    pub has_millis: bool,
    /// Whether it may get a nested value, as JSON. Files that are written again would change their type.
    pub takes_json: bool,
}

/// What a Hive table adds to what its files say.
#[derive(Clone, Copy)]
pub struct TableRules {
    /// For a file that names no calendar, and whose writer is not known by one.
    pub is_julian_by_default: bool,
}

pub fn read(input: &Input, file: &dyn RecordFile, decoding: &Decoding, deliver: Deliver) -> Result<()> {
    let layout = file.layout();
    let names = layout.names_for(input, &decoding.columns)?;
    let positions = match &names {
        Some(names) => decoding.align(input, names, |column| names.iter().position(|name| name == column))?,
        None => decoding.align(input, &layout.names, |column| layout.find(column))?,
    };
    let wanted = |(position, column): (Option<usize>, &Column)| Wanted {
        column: column.clone(),
        position,
        has_millis: layout.has_millis,
        takes_json: decoding.table.is_some() && column.kind.is_string(),
    };
    let wanted: Vec<_> = positions.into_iter().zip(&decoding.columns).map(wanted).collect();
    read_columns(input, file, &wanted, None, &decoding.codec_context, deliver)
}

pub fn read_columns(
    input: &Input,
    file: &dyn RecordFile,
    wanted: &[Wanted],
    table: Option<TableRules>,
    codec_context: &CodecContext,
    deliver: Deliver,
) -> Result<()> {
    let layout = file.layout();
    let mut projected: Vec<_> = wanted.iter().filter_map(|wanted| wanted.position).collect();
    projected.sort_unstable();
    projected.dedup();
    let mut decoders = Vec::new();
    for Wanted { column, position, has_millis, takes_json } in wanted {
        let Some(position) = *position else {
            decoders.push(None);
            continue;
        };
        let is_a_list_in_both = column.dimensions() > 0 && layout.list(position).is_some();
        let field = layout.field(position, input, *takes_json || is_a_list_in_both)?;
        let decoder = ColumnDecoder::new(field, column, *has_millis, table, codec_context);
        let place = projected.partition_point(|other| *other < position);
        decoders.push(Some((place, decoder.map_err(|error| input.read_failed(error))?)));
    }
    let mut rows_before = 0;
    file.read(&projected, &codec_context.zone, &mut |stored, rows| {
        let origin = Origin::rows(&input.url, rows_before);
        rows_before += rows as u64;
        let mut attempt = |rows: Range<usize>, origin| {
            let array = |(decoder, wanted): (&Option<(usize, ColumnDecoder)>, &Wanted)| match decoder {
                Some((place, decoder)) => decoder.apply(&stored[*place].slice(rows.start, rows.len())),
                None => Ok(new_null_array(&wanted.column.kind.arrow(), rows.len())),
            };
            let arrays = decoders.iter().zip(wanted).map(array).collect::<Result<_>>()?;
            deliver(Batch { arrays, rows: rows.len(), origin })
        };
        let values = |row| {
            let value = |(position, array): (&usize, &ArrayRef)| {
                shown(layout.field(*position, input, true).ok()?, &array.slice(row, 1), table, codec_context)
            };
            projected.iter().zip(&stored).map(value).collect()
        };
        codec_context.rejects.sift(0..rows, &origin, &mut attempt, &values)
    })
}

/// One value of a row that is set aside: as it is meant, or else as it is stored.
fn shown(field: &Field, value: &ArrayRef, table: Option<TableRules>, codec_context: &CodecContext) -> Option<String> {
    if value.is_null(0) {
        return None;
    }
    let uncounted = CodecContext { losses: Losses::scanning(), ..codec_context.clone() };
    let is_binary = field.meaning.kind() == ColumnType::Binary;
    let column = Column::new("", if is_binary { ColumnType::Binary } else { ColumnType::Text });
    let meant = ColumnDecoder::new(field, &column, false, table, &uncounted).ok()?.apply(value);
    match meant {
        Ok(array) => shown_row(&[array], &[column], 0, codec_context).pop().flatten(),
        Err(_) => array_value_to_string(value, 0).ok().map(|text| kept(text.as_bytes())),
    }
}
