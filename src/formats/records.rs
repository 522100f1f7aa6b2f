//! Reads the files that name and type their own columns: Parquet, Avro and ORC.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, Int64Type};
use arrow_array::{ArrayRef, Int64Array, RecordBatch, StringArray, new_null_array};
use arrow_cast::display::array_value_to_string;
use arrow_cast::{CastOptions, cast, cast_with_options};
use arrow_schema::{DataType, Schema, TimeUnit};
use uuid::Uuid;

use super::avro::schema::Annotations;
use super::hive::{IS_PROLEPTIC, WRITER_ZONE};
use super::values::millis::from_millis;
use super::values::{Conventions, Converter};
use super::{Decoding, Input};
use crate::model::batch::{BATCH_BYTES, Batch, Deliver, Origin};
use crate::model::error::{Error, Result, quoted};
use crate::model::java::field_name;
use crate::model::losses::Loss;
use crate::model::rejects::kept;
use crate::model::schema::{Column, ColumnType, find_name};
use crate::model::spec::{Compression, FileFormat};
use crate::model::target::Target;

pub type EachBatch<'a> = &'a mut dyn FnMut(RecordBatch) -> Result<()>;

pub trait RecordFile {
    fn layout(&self) -> &Layout;
    /// `fields` rise.
    fn read(&self, fields: &[usize], each: EachBatch) -> Result<()>;
}

pub struct Layout {
    pub names: Vec<String>,
    /// A type that no table has is given by its name.
    pub kinds: Vec<Result<ColumnType, String>>,
    /// Whether Sqoop may have written it, with its own names and with times as plain numbers.
    pub has_millis: bool,
    pub annotations: Annotations,
    /// How to write more such files.
    pub format: FileFormat,
    pub compression: Compression,
    pub clock: Clock,
}

/// What Hive has noted in a file about its dates and times.
#[derive(Default)]
pub struct Clock {
    /// Whose wall clock its instants stand for.
    pub zone: Option<String>,
    pub is_julian: bool,
}

impl Clock {
    pub fn of<'a>(note: impl Fn(&str) -> Option<&'a str>) -> Self {
        Self {
            zone: note(WRITER_ZONE).map(str::to_owned),
            is_julian: IS_PROLEPTIC.iter().any(|key| note(key) == Some("false")),
        }
    }
}

/// How many rows of this size make a batch.
pub fn batch_rows(row_bytes: i64) -> usize {
    (BATCH_BYTES as i64 / row_bytes.max(1)).clamp(1, 8192) as usize
}

impl Layout {
    pub fn new(schema: &Schema, format: FileFormat, compression: Compression) -> Self {
        let kind = |data_type| column_type(data_type).ok_or_else(|| data_type.to_string());
        let (names, kinds) =
            schema.fields().iter().map(|field| (field.name().clone(), kind(field.data_type()))).unzip();
        Self {
            names,
            kinds,
            has_millis: false,
            annotations: Annotations(serde_json::Value::Null),
            format,
            compression,
            clock: Clock::default(),
        }
    }

    pub fn find(&self, column: &str) -> Option<usize> {
        let find = |name: &str| find_name(self.names.iter().map(String::as_str), name);
        let by_its_own_name =
            || self.annotations.0["fields"].as_array()?.iter().position(|field| field["columnName"] == column);
        let by_its_own_name = by_its_own_name().filter(|index| *index < self.names.len());
        by_its_own_name.or_else(|| find(column)).or_else(|| find(&field_name(column)).filter(|_| self.has_millis))
    }

    fn column(&self, index: usize, input: &Input) -> Result<Column> {
        let name = &self.names[index];
        let kind = self.kinds[index].clone().map_err(|found| {
            let name = quoted(name);
            input.failed(format_args!(
                "its column {name} is a {found}, which fits no table's column. Leave it out with --columns"
            ))
        })?;
        Ok(self.annotations.original(index, Column::new(name, kind)))
    }

    pub fn describe(&self, input: &Input, target: Option<&Target>) -> Result<Vec<Column>> {
        let mut filled = vec![None; self.names.len()];
        for column in target.into_iter().flat_map(|target| &target.columns) {
            let is_free = |index: &usize| filled[*index].is_none() || self.names[*index] == column.name;
            if let Some(index) = self.find(&column.name).filter(is_free) {
                filled[index] = Some(column);
            }
        }
        let is_needed =
            |(_, wanted): &(usize, Option<&Column>)| wanted.is_some() || !target.is_some_and(|target| target.chosen);
        let column = |(index, wanted): (usize, Option<&Column>)| {
            let stored = self.column(index, input)?;
            Ok(match target.zip(wanted) {
                Some((target, wanted)) if target.is_loosely_typed && !self.has_millis => {
                    Column::new(&wanted.name, stored.kind)
                }
                Some((_, wanted)) if stored.kind == ColumnType::TimestampTz => Column::new(&wanted.name, wanted.kind),
                Some((target, wanted)) => target.without_zone(wanted),
                None => stored,
            })
        };
        filled.into_iter().enumerate().filter(is_needed).map(column).collect()
    }
}

fn column_type(data_type: &DataType) -> Option<ColumnType> {
    use DataType as Arrow;
    Some(match data_type {
        Arrow::Boolean => ColumnType::Boolean,
        Arrow::Int8 | Arrow::UInt8 | Arrow::Int16 => ColumnType::Int16,
        Arrow::UInt16 | Arrow::Int32 => ColumnType::Int32,
        Arrow::UInt32 | Arrow::Int64 => ColumnType::Int64,
        Arrow::UInt64 => ColumnType::UInt64,
        Arrow::Float16 | Arrow::Float32 => ColumnType::Float32,
        Arrow::Float64 => ColumnType::Float64,
        Arrow::Decimal32(precision, scale)
        | Arrow::Decimal64(precision, scale)
        | Arrow::Decimal128(precision, scale)
        | Arrow::Decimal256(precision, scale) => ColumnType::decimal((*precision).into(), (*scale).into()),
        Arrow::Null | Arrow::Utf8 | Arrow::LargeUtf8 | Arrow::Utf8View => ColumnType::Text,
        Arrow::Binary | Arrow::LargeBinary | Arrow::BinaryView | Arrow::FixedSizeBinary(_) => ColumnType::Binary,
        Arrow::Date32 | Arrow::Date64 => ColumnType::Date,
        Arrow::Time32(_) | Arrow::Time64(_) => ColumnType::Time,
        Arrow::Duration(_) => ColumnType::Duration,
        Arrow::Timestamp(_, None) => ColumnType::Timestamp,
        Arrow::Timestamp(_, Some(_)) => ColumnType::TimestampTz,
        Arrow::Dictionary(_, values) => return column_type(values),
        _ => return None,
    })
}

pub fn read(input: &Input, file: &dyn RecordFile, decoding: &Decoding, deliver: Deliver) -> Result<()> {
    let (layout, conventions) = (file.layout(), &decoding.conventions);
    let positions = decoding.align(input, &layout.names, |name| layout.find(name))?;
    let mut projected: Vec<_> = positions.iter().flatten().copied().collect();
    projected.sort_unstable();
    projected.dedup();
    let plan = |(position, wanted): (&Option<usize>, &Column)| {
        let Some(position) = position else { return Ok(None) };
        let stored = layout.column(*position, input)?;
        let is_millis = layout.has_millis && stored.kind == ColumnType::Int64 && wanted.kind.is_temporal();
        let converter = (!is_millis).then(|| Converter::new(&stored, wanted, conventions));
        Ok(Some((projected.partition_point(|other| other < position), stored, converter)))
    };
    let steps = positions.iter().zip(&decoding.columns).map(plan).collect::<Result<Vec<_>>>()?;
    let mut rows_before = 0;
    file.read(&projected, &mut |records| {
        let origin = Origin::rows(&input.url, rows_before);
        let column = |rows: &Range<usize>, index: usize| {
            let wanted = &decoding.columns[index];
            let Some((field, stored, converter)) = &steps[index] else {
                return Ok(new_null_array(&wanted.kind.arrow(), rows.len()));
            };
            let array = normalise(&records.column(*field).slice(rows.start, rows.len()), stored, conventions)?;
            converter
                .as_ref()
                .map_or_else(|| from_millis(&array, wanted, conventions), |converter| converter.apply(&array))
        };
        let mut attempt = |rows: Range<usize>, origin| {
            deliver(Batch {
                arrays: (0..steps.len()).map(|index| column(&rows, index)).collect::<Result<_>>()?,
                rows: rows.len(),
                origin,
            })
        };
        let values = |row| {
            records
                .columns()
                .iter()
                .map(|array| {
                    array_value_to_string(array, row)
                        .ok()
                        .filter(|_| array.is_valid(row))
                        .map(|text| kept(text.as_bytes()))
                })
                .collect()
        };
        rows_before += records.num_rows() as u64;
        conventions.rejects.sift(0..records.num_rows(), &origin, &mut attempt, &values)
    })
}

/// An array in the one Arrow type that its column's type has.
fn normalise(array: &ArrayRef, column: &Column, conventions: &Conventions) -> Result<ArrayRef> {
    let failed = |error| {
        Error::in_value(0, &column.name, format_args!("a value in this row or a later one is out of range: {error}"))
    };
    let exact = |array: &ArrayRef, to: &DataType| {
        cast_with_options(array, to, &CastOptions { safe: false, ..CastOptions::default() }).map_err(failed)
    };
    let wanted = column.kind.arrow();
    let from_nanos = |nanos: &mut dyn Iterator<Item = Option<i128>>| {
        let mut tally = conventions.losses.tally(&column.name);
        let mut micros = |row, nanos: i128| {
            if nanos % 1000 != 0 {
                tally.note(row, Loss::NANOSECONDS)?;
            }
            i64::try_from(nanos.div_euclid(1000)).map_err(|_| tally.refuse(row, "the time is out of range"))
        };
        let micros = nanos.enumerate().map(|(row, nanos)| nanos.map(|nanos| micros(row, nanos)).transpose());
        cast(&micros.collect::<Result<Int64Array>>()?, &wanted).map_err(failed)
    };
    match array.data_type() {
        found if *found == wanted => Ok(Arc::clone(array)),
        DataType::FixedSizeBinary(_) if column.kind == ColumnType::Other => {
            let text = |bytes| Uuid::from_slice(bytes).ok().map(|uuid| uuid.to_string());
            Ok(Arc::new(array.as_fixed_size_binary().iter().map(|bytes| bytes.and_then(text)).collect::<StringArray>()))
        }
        // ORC's nanoseconds, which pass 64 bits.
        DataType::Decimal128(..) if column.kind.is_temporal() => {
            from_nanos(&mut array.as_primitive::<Decimal128Type>().iter())
        }
        DataType::Timestamp(TimeUnit::Nanosecond, _)
        | DataType::Time64(TimeUnit::Nanosecond)
        | DataType::Duration(TimeUnit::Nanosecond) => {
            let nanos = exact(array, &DataType::Int64)?;
            from_nanos(&mut nanos.as_primitive::<Int64Type>().iter().map(|nanos| nanos.map(i128::from)))
        }
        _ => exact(array, &wanted),
    }
}
