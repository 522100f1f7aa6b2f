//! Parquet as Hive 2 and 3 read it: timestamps in 96 bits, and decimals as bytes. Arrow's writer has neither.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, Float32Type, Float64Type, Int32Type, Int64Type, TimestampMicrosecondType};
use arrow_array::{Array, ArrayRef};
use arrow_cast::cast;
use arrow_schema::DataType;
use bytes::Bytes;
use parquet::basic::{ConvertedType, Repetition, Type as Physical};
use parquet::column::writer::{ColumnWriter, ColumnWriterImpl};
use parquet::data_type::{ByteArray, DataType as Stored, Int96};
use parquet::errors::ParquetError;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::{ColumnPath, Type};

use super::{HiveType, writer_notes};
use crate::formats::parquet::{failed, properties};
use crate::formats::values::calendar::DAY;
use crate::formats::{Encoder, Encoding, checksum, write_failed};
use crate::model::batch::Batch;
use crate::model::compression::Compression;
use crate::model::error::Result;
use crate::model::manifest::Checksum;
use crate::model::schema::ColumnType;
use crate::storage::OutputFile;

/// Of values as they wait in memory.
const ROW_GROUP_BYTES: usize = 32 << 20;
const JULIAN_DAY_OF_1970: i64 = 2_440_588;
/// Hive 3 shows the timestamps of any other writer in UTC.
const CREATED_BY: &str = concat!("parquet-mr-ladle version ", env!("CARGO_PKG_VERSION"));

pub struct HiveParquet {
    schema: Arc<Type>,
    properties: Arc<WriterProperties>,
}

fn field(name: &str, kind: HiveType) -> Result<Arc<Type>, ParquetError> {
    let of = |physical| Type::primitive_type_builder(name, physical).with_repetition(Repetition::OPTIONAL);
    let field = match kind.kind() {
        ColumnType::Boolean => of(Physical::BOOLEAN),
        ColumnType::Int16 if kind == HiveType::TinyInt => of(Physical::INT32).with_converted_type(ConvertedType::INT_8),
        ColumnType::Int16 => of(Physical::INT32).with_converted_type(ConvertedType::INT_16),
        ColumnType::Int32 => of(Physical::INT32),
        ColumnType::Date => of(Physical::INT32).with_converted_type(ConvertedType::DATE),
        ColumnType::Int64 => of(Physical::INT64),
        ColumnType::Float32 => of(Physical::FLOAT),
        ColumnType::Float64 => of(Physical::DOUBLE),
        ColumnType::Timestamp => of(Physical::INT96),
        ColumnType::Decimal { precision, scale } => of(Physical::FIXED_LEN_BYTE_ARRAY)
            .with_converted_type(ConvertedType::DECIMAL)
            .with_precision(precision.into())
            .with_scale(scale.into())
            .with_length(decimal_bytes(precision) as i32),
        ColumnType::Binary => of(Physical::BYTE_ARRAY),
        _ => of(Physical::BYTE_ARRAY).with_converted_type(ConvertedType::UTF8),
    };
    field.build().map(Arc::new)
}

fn decimal_bytes(precision: u8) -> usize {
    ((10_u128.pow(precision.into()) - 1).ilog2() as usize + 2).div_ceil(8)
}

impl HiveParquet {
    pub fn new(columns: &[(usize, String, HiveType)], compression: Option<Compression>, zone: &str) -> Result<Self> {
        let fields = columns.iter().map(|(_, name, kind)| field(name, *kind)).collect::<Result<_, _>>();
        let schema = Type::group_type_builder("hive_schema").with_fields(fields.map_err(failed)?).build();
        let notes = writer_notes(zone).map(|(key, value)| KeyValue::new(key.to_owned(), value.to_owned()));
        let mut builder =
            properties(compression)?.set_created_by(CREATED_BY.to_owned()).set_key_value_metadata(Some(notes.into()));
        // Readers do not agree on the order of 96 bits.
        for (_, name, _) in columns.iter().filter(|(.., kind)| kind.kind() == ColumnType::Timestamp) {
            builder = builder.set_column_statistics_enabled(ColumnPath::from(name.as_str()), EnabledStatistics::None);
        }
        Ok(Self { schema: schema.map_err(failed)?.into(), properties: builder.build().into() })
    }
}

impl Encoding for HiveParquet {
    fn start(&self, file: Box<dyn OutputFile>) -> Result<Box<dyn Encoder + '_>> {
        let writer = SerializedFileWriter::new(file, Arc::clone(&self.schema), Arc::clone(&self.properties));
        Ok(Box::new(RowGroups { writer: writer.map_err(failed)?, waiting: Vec::new(), bytes: 0 }))
    }

    fn extension(&self) -> String {
        ".parquet".to_owned()
    }
}

struct RowGroups {
    writer: SerializedFileWriter<Box<dyn OutputFile>>,
    waiting: Vec<Vec<ArrayRef>>,
    bytes: usize,
}

impl RowGroups {
    fn flush(&mut self) -> Result<(), ParquetError> {
        let (batches, _) = (std::mem::take(&mut self.waiting), std::mem::take(&mut self.bytes));
        let Some(first) = batches.first() else { return Ok(()) };
        let mut group = self.writer.next_row_group()?;
        for index in 0..first.len() {
            let Some(mut column) = group.next_column()? else { break };
            batches.iter().try_for_each(|arrays| write_values(column.untyped(), &arrays[index]))?;
            column.close()?;
        }
        group.close().map(drop)
    }
}

fn write_values(column: &mut ColumnWriter, array: &ArrayRef) -> Result<(), ParquetError> {
    fn write<T: Stored>(
        column: &mut ColumnWriterImpl<T>,
        array: &ArrayRef,
        present: impl Iterator<Item = T::T>,
    ) -> Result<(), ParquetError> {
        let levels: Vec<_> = (0..array.len()).map(|row| i16::from(array.is_valid(row))).collect();
        column.write_batch(&present.collect::<Vec<_>>(), Some(&levels), None).map(drop)
    }
    match column {
        ColumnWriter::BoolColumnWriter(column) => write(column, array, array.as_boolean().iter().flatten()),
        ColumnWriter::Int32ColumnWriter(column) => {
            write(column, array, cast(array, &DataType::Int32)?.as_primitive::<Int32Type>().iter().flatten())
        }
        ColumnWriter::Int64ColumnWriter(column) => {
            write(column, array, array.as_primitive::<Int64Type>().iter().flatten())
        }
        ColumnWriter::FloatColumnWriter(column) => {
            write(column, array, array.as_primitive::<Float32Type>().iter().flatten())
        }
        ColumnWriter::DoubleColumnWriter(column) => {
            write(column, array, array.as_primitive::<Float64Type>().iter().flatten())
        }
        ColumnWriter::Int96ColumnWriter(column) => {
            write(column, array, array.as_primitive::<TimestampMicrosecondType>().iter().flatten().map(int96))
        }
        ColumnWriter::ByteArrayColumnWriter(column) => {
            let values = cast(array, &DataType::Binary)?;
            let values = values.as_binary::<i32>();
            let all = Bytes::copy_from_slice(values.value_data());
            let value = |row: usize| {
                ByteArray::from(
                    all.slice(values.value_offsets()[row] as usize..values.value_offsets()[row + 1] as usize),
                )
            };
            write(column, array, (0..values.len()).filter(|row| values.is_valid(*row)).map(value))
        }
        ColumnWriter::FixedLenByteArrayColumnWriter(column) => {
            let numbers = array.as_primitive::<Decimal128Type>();
            let (all, width) = (
                numbers.iter().flatten().flat_map(i128::to_be_bytes).collect::<Bytes>(),
                decimal_bytes(numbers.precision()),
            );
            write(
                column,
                array,
                (16..=all.len()).step_by(16).map(|end| ByteArray::from(all.slice(end - width..end)).into()),
            )
        }
    }
}

fn int96(micros: i64) -> Int96 {
    let (mut value, nanos) = (Int96::new(), micros.rem_euclid(DAY) * 1000);
    value.set_data(nanos as u32, (nanos >> 32) as u32, (micros.div_euclid(DAY) + JULIAN_DAY_OF_1970) as u32);
    value
}

impl Encoder for RowGroups {
    fn write(&mut self, batch: &Batch, sum: &mut Checksum) -> Result<()> {
        sum.add(checksum::of_rows(&batch.arrays, batch.rows));
        self.bytes += batch.arrays.iter().map(Array::get_array_memory_size).sum::<usize>();
        self.waiting.push(batch.arrays.clone());
        if self.bytes < ROW_GROUP_BYTES { Ok(()) } else { self.flush().map_err(failed) }
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        self.flush().and_then(|()| self.writer.into_inner()).map_err(failed)?.close().map_err(write_failed)
    }
}
