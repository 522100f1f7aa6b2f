//! Parquet as Hive 2 and 3 read it: timestamps in 96 bits, and decimals as bytes. Arrow's writer has neither.

use std::sync::Arc;

use arrow_array::new_null_array;
use parquet::basic::{Compression as Codec, ConvertedType, Repetition, Type as Physical};
use parquet::errors::ParquetError;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::{SchemaDescriptor, Type};

use super::HiveType;
use super::shape::Shape;
use super::writer::Filled;
use crate::data::batch::Batch;
use crate::data::compression::Compression;
use crate::data::error::{Error, Result, quoted};
use crate::data::schema::ColumnType;
use crate::formats::checksum::Checksum;
use crate::formats::parquet::{LibraryChunk, codec, decimal_bytes, failed, properties};
use crate::formats::records::hives_notes;
use crate::formats::{Encoder, Encoding, checksum, write_failed};
use crate::storage::OutputFile;

/// The size of a row group, by its values before they are encoded.
const ROW_GROUP_BYTES: usize = 32 << 20;
/// Hive 3 shows the timestamps of any other writer in UTC.
const CREATED_BY: &str = concat!("parquet-mr-ladle version ", env!("CARGO_PKG_VERSION"));

pub struct HiveParquet {
    schema: Arc<Type>,
    properties: Arc<WriterProperties>,
    codec: Codec,
    /// For each leaf of the schema, the type of its NULLs if it is not one of a batch's columns.
    null_leaves: Vec<Option<ColumnType>>,
}

/// Nested as Hive nests its own. Adds the types of its leaves to `leaves`.
fn field(
    name: &str,
    shape: &Shape,
    repetition: Repetition,
    leaves: &mut Vec<ColumnType>,
) -> Result<Arc<Type>, ParquetError> {
    let group = |name, repetition, annotation, fields| {
        let group = Type::group_type_builder(name).with_repetition(repetition).with_converted_type(annotation);
        group.with_fields(fields).build().map(Arc::new)
    };
    let repeated = |name, fields| group(name, Repetition::REPEATED, ConvertedType::NONE, fields);
    match shape {
        Shape::Flat(kind) => {
            leaves.push(kind.kind());
            flat_field(name, *kind, repetition)
        }
        Shape::Instant => field(name, &Shape::Flat(HiveType::Plain(ColumnType::Timestamp)), repetition, leaves),
        Shape::List(item) => {
            let item = field("array_element", item, Repetition::OPTIONAL, leaves)?;
            group(name, repetition, ConvertedType::LIST, vec![repeated("bag", vec![item])?])
        }
        Shape::Map(key, value) => {
            let key = field("key", key, Repetition::REQUIRED, leaves)?;
            let value = field("value", value, Repetition::OPTIONAL, leaves)?;
            group(name, repetition, ConvertedType::MAP, vec![repeated("key_value", vec![key, value])?])
        }
        Shape::Struct(parts) => {
            let parts = parts.iter().map(|(name, part)| field(name, part, Repetition::OPTIONAL, leaves));
            group(name, repetition, ConvertedType::NONE, parts.collect::<Result<_, _>>()?)
        }
        Shape::Union(_) => Err(ParquetError::General("Parquet has no union".to_owned())),
    }
}

fn flat_field(name: &str, kind: HiveType, repetition: Repetition) -> Result<Arc<Type>, ParquetError> {
    let of = |physical| Type::primitive_type_builder(name, physical).with_repetition(repetition);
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
            .with_length(decimal_bytes(precision.into())),
        ColumnType::Binary => of(Physical::BYTE_ARRAY),
        _ => of(Physical::BYTE_ARRAY).with_converted_type(ConvertedType::UTF8),
    };
    field.build().map(Arc::new)
}

impl HiveParquet {
    /// `columns` are all of the table's. A batch has the `filled` ones, and the others are NULL.
    pub(super) fn new(
        columns: &[(String, Shape)],
        filled: &[Filled],
        compression: Option<Compression>,
        zone: &str,
    ) -> Result<Self> {
        let notes = hives_notes(zone).map(|(key, value)| KeyValue::new(key.to_owned(), value.to_owned()));
        let mut builder = properties().set_created_by(CREATED_BY.to_owned()).set_key_value_metadata(Some(notes.into()));
        let mut fields = Vec::new();
        let mut null_leaves = Vec::new();
        for (name, shape) in columns {
            let mut leaves = Vec::new();
            let unwritable = |error| Error::invalid(format!("its column {} cannot be written: {error}", quoted(name)));
            fields.push(field(name, shape, Repetition::OPTIONAL, &mut leaves).map_err(unwritable)?);
            let is_filled = filled.iter().any(|column| column.name == *name);
            for kind in leaves {
                null_leaves.push(if is_filled { None } else { Some(kind) });
            }
        }
        let schema = Type::group_type_builder("hive_schema").with_fields(fields).build();
        let schema = Arc::new(schema.map_err(failed)?);
        for leaf in SchemaDescriptor::new(Arc::clone(&schema)).columns() {
            // Readers do not agree on the order of 96 bits.
            if leaf.physical_type() == Physical::INT96 {
                builder = builder.set_column_statistics_enabled(leaf.path().clone(), EnabledStatistics::None);
            }
        }
        Ok(Self { schema, properties: builder.build().into(), codec: codec(compression)?, null_leaves })
    }
}

impl Encoding for HiveParquet {
    fn start(&self, file: Box<dyn OutputFile>) -> Result<Box<dyn Encoder + '_>> {
        let writer = SerializedFileWriter::new(file, Arc::clone(&self.schema), Arc::clone(&self.properties));
        Ok(Box::new(RowGroups { encoding: self, writer: writer.map_err(failed)?, chunks: Vec::new() }))
    }

    fn extension(&self) -> String {
        ".parquet".to_owned()
    }
}

struct RowGroups<'a> {
    encoding: &'a HiveParquet,
    writer: SerializedFileWriter<Box<dyn OutputFile>>,
    /// The columns of the open row group.
    chunks: Vec<LibraryChunk>,
}

impl RowGroups<'_> {
    fn add(&mut self, batch: &Batch) -> Result<(), ParquetError> {
        if self.chunks.is_empty() {
            let leaves = self.writer.schema_descr().columns().iter();
            let HiveParquet { properties, codec, .. } = self.encoding;
            self.chunks = leaves.map(|leaf| LibraryChunk::new(Arc::clone(leaf), properties, *codec)).collect();
        }
        let mut arrays = batch.arrays.iter().cloned();
        for (chunk, null_kind) in self.chunks.iter_mut().zip(&self.encoding.null_leaves) {
            let array = null_kind.map(|kind| new_null_array(&kind.arrow(), batch.rows)).or_else(|| arrays.next());
            chunk.write(&array.ok_or_else(|| ParquetError::General("a batch lacks a column".to_owned()))?)?;
        }
        if self.chunks.iter().map(|chunk| chunk.bytes).sum::<usize>() < ROW_GROUP_BYTES { Ok(()) } else { self.flush() }
    }

    fn flush(&mut self) -> Result<(), ParquetError> {
        if self.chunks.is_empty() {
            return Ok(());
        }
        let mut group = self.writer.next_row_group()?;
        for chunk in self.chunks.drain(..) {
            chunk.append_to(&mut group)?;
        }
        group.close()?;
        Ok(())
    }
}

impl Encoder for RowGroups<'_> {
    fn write(&mut self, batch: &Batch, sum: &mut Checksum) -> Result<()> {
        sum.add(checksum::of_rows(&batch.arrays, batch.rows));
        self.add(batch).map_err(failed)
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        self.flush().and_then(|()| self.writer.into_inner()).map_err(failed)?.close().map_err(write_failed)
    }
}
