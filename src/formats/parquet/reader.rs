//! Reads Parquet, whoever wrote it.

use std::io;
use std::sync::Arc;

use arrow_array::builder::BinaryBuilder;
use arrow_array::types::{Decimal128Type, Float16Type, Float32Type, Float64Type, Int32Type, Int64Type, UInt64Type};
use arrow_array::{ArrayRef, ArrowPrimitiveType, BooleanArray, PrimitiveArray};
use arrow_buffer::NullBuffer;
use parquet::basic::{ConvertedType, LogicalType, Type as Physical};
use parquet::data_type::{self as stored, AsBytes, ByteArray, DataType, Int96};
use parquet::schema::types::ColumnDescPtr;

use super::columns::{Assemble, LargePages, ParquetColumn};
use super::footer::{ChunkPlace, Footer, RowGroup};
use super::meanings::Writer;
use super::nested::{Builder, Leaf, Levels, Tree};
use super::page_reader::{PageReader, codec_to_imitate};
use super::range_index::RangeIndex;
use super::read_ahead::{self, ChunkBytes};
use super::{JULIAN_DAY_OF_1970, SCHEMA_KEYS};
use crate::data::compression::Compression;
use crate::data::error::{Error, Result};
use crate::data::memory::Hold;
use crate::data::schema::ColumnType;
use crate::formats::Input;
use crate::formats::avro::schema::Annotations;
use crate::formats::codecs::damaged;
use crate::formats::options::FileFormat;
use crate::formats::records::{
    ColumnReader, EachBatch, Field, Layout, Meaning, NestedColumn, RecordFile, Unit, read_batches,
};
use crate::formats::stored::sqoop_type;
use crate::formats::values::Zone;
use crate::formats::values::calendar::DAY;

pub struct ParquetFile {
    input: Input,
    footer: Footer,
    layout: Layout,
    /// The layout's last column, where pandas has noted one.
    range_index: Option<RangeIndex>,
}

fn failed(input: &Input, error: io::Error) -> Error {
    input.read_failed_in("as Parquet", error)
}

impl ParquetFile {
    pub fn open(input: &Input) -> Result<Self> {
        let footer = Footer::read(input).map_err(|error| failed(input, error))?;
        let writer = Writer::of(&footer).map_err(|error| failed(input, error))?;
        let roots = footer.schema.root_schema().get_fields();
        let mut columns: Vec<_> = roots.iter().map(|root| (root.name().to_owned(), writer.field(root))).collect();
        let named_index = RangeIndex::noted(&footer).filter(|(name, _)| roots.iter().all(|root| root.name() != name));
        let mut range_index = None;
        if let Some((name, index)) = named_index {
            columns.push((name, Ok(ColumnType::Int64.into())));
            range_index = Some(index);
        }
        let first_chunk = footer.groups.first().and_then(|group| group.chunks.first());
        let compression = first_chunk.map_or(Compression::Snappy, |chunk| codec_to_imitate(chunk.codec));
        let mut layout = Layout::new(columns, FileFormat::Parquet, compression);
        if let Some(schema) = SCHEMA_KEYS.iter().find_map(|key| footer.notes.get(key)) {
            layout.annotations = Annotations(serde_json::from_str(schema).unwrap_or_default());
            layout.has_millis = true;
            if layout.kinds().all(|kind| sqoop_type(kind) == kind || matches!(kind, ColumnType::Decimal { .. })) {
                layout.format = FileFormat::sqoop_parquet(layout.sqoops_decimals());
            }
        }
        Ok(Self { input: input.clone(), footer, layout, range_index })
    }

    /// `leaves` are the field's, each with its bytes.
    fn column(
        &self,
        group: &RowGroup,
        field: usize,
        leaves: impl Iterator<Item = (usize, ChunkBytes)>,
        large: &LargePages,
    ) -> io::Result<Box<dyn ColumnReader>> {
        let own = self.layout.fields[field].as_ref().map_err(|name| io::Error::other(*name))?;
        let fields = if let Meaning::Nested { leaves, .. } = &own.meaning { leaves } else { std::slice::from_ref(own) };
        let mut readers = Vec::new();
        for ((leaf, fetched), field) in leaves.zip(fields) {
            let chunk = group.chunks[leaf];
            let column = self.footer.schema.column(leaf);
            if chunk.values != group.rows && column.max_rep_level() == 0 {
                let (rows, values) = (group.rows, chunk.values);
                return Err(damaged(format_args!("a row group declares {rows} rows, and a column of it {values}")));
            }
            let pages = PageReader::new(fetched, chunk);
            readers.push(self.leaf(Opener { column, chunk, pages, large: large.clone() }, field));
        }
        if !matches!(own.meaning, Meaning::Nested { .. }) {
            return Ok(readers.pop().ok_or_else(|| damaged("a column has no values"))?);
        }
        let kind = &self.footer.schema.root_schema().get_fields()[field];
        let root = Builder::default().field(kind, Levels::default()).map_err(io::Error::other)?;
        Ok(NestedColumn::boxed(Tree { root, leaves: readers }, fields.len()))
    }

    fn leaf(&self, opener: Opener, field: &Field) -> Box<dyn Leaf> {
        let column = Arc::clone(&opener.column);
        // DuckDB's minus infinity is one more than the lowest number, in every unit.
        let is_by_duckdb = self.footer.created_by.starts_with("DuckDB");
        let is_by_spark = self.footer.notes.is_sparks();
        match (column.physical_type(), column.converted_type(), &field.meaning) {
            (Physical::BOOLEAN, ..) => {
                let assemble = |values: &[bool], nulls: Option<NullBuffer>| {
                    Arc::new(BooleanArray::new(spread(values, nulls.as_ref(), |value| *value).into(), nulls)) as _
                };
                opener.open::<stored::BoolType>(Box::new(assemble), None)
            }
            (Physical::INT32, ConvertedType::UINT_32, _) => {
                opener.numbers::<stored::Int32Type, Int64Type>(|number| number.cast_unsigned().into())
            }
            (Physical::INT32, _, Meaning::Date(_)) if is_by_duckdb => {
                opener.numbers::<stored::Int32Type, Int32Type>(|days| if *days == -i32::MAX { i32::MIN } else { *days })
            }
            (Physical::INT32, ..) => opener.numbers::<stored::Int32Type, Int32Type>(|number| *number),
            (Physical::INT64, ConvertedType::UINT_64, _) => {
                opener.numbers::<stored::Int64Type, UInt64Type>(|number| number.cast_unsigned())
            }
            (Physical::INT64, _, &Meaning::Timestamp(unit, _)) if is_by_duckdb => {
                opener.numbers::<stored::Int64Type, Decimal128Type>(move |time| duckdbs_nanos(*time, unit))
            }
            (Physical::INT64, ..) => opener.numbers::<stored::Int64Type, Int64Type>(|number| *number),
            (Physical::INT96, ..) => {
                opener.numbers::<stored::Int96Type, Decimal128Type>(move |time| int96_nanos(time, is_by_spark))
            }
            (Physical::FLOAT, ..) => opener.numbers::<stored::FloatType, Float32Type>(|number| *number),
            (Physical::DOUBLE, ..) => opener.numbers::<stored::DoubleType, Float64Type>(|number| *number),
            (Physical::FIXED_LEN_BYTE_ARRAY, ..) if column.logical_type_ref() == Some(&LogicalType::Float16) => {
                type Half = <Float16Type as ArrowPrimitiveType>::Native;
                opener.numbers::<stored::FixedLenByteArrayType, Float32Type>(|bytes| {
                    Half::from_le_bytes(bytes.data().try_into().unwrap_or_default()).to_f32()
                })
            }
            (Physical::FIXED_LEN_BYTE_ARRAY, ..) => {
                opener.open::<stored::FixedLenByteArrayType>(Box::new(bytes), Some(|value| value.len()))
            }
            (Physical::BYTE_ARRAY, ..) => opener.open::<stored::ByteArrayType>(Box::new(bytes), Some(ByteArray::len)),
        }
    }
}

impl RecordFile for ParquetFile {
    fn layout(&self) -> &Layout {
        &self.layout
    }

    fn read(&self, fields: &[usize], _zone: &Zone, each: EachBatch) -> Result<()> {
        let schema = &self.footer.schema;
        let mut leaves = vec![Vec::new(); self.layout.names.len()];
        for leaf in 0..schema.num_columns() {
            leaves[schema.get_column_root_idx(leaf)].push(leaf);
        }
        let mut rows_before = 0;
        for group in &self.footer.groups {
            let failed = |error| failed(&self.input, error);
            let places: Vec<_> =
                fields.iter().flat_map(|field| &leaves[*field]).map(|leaf| group.chunks[*leaf]).collect();
            let mut hold = Hold::for_block(1);
            let mut chunks = read_ahead::open(&self.input, &places, &mut hold).map_err(failed)?.into_iter();
            let large = LargePages::default();
            let mut columns = Vec::new();
            for field in fields {
                let stored = leaves[*field].iter().copied().zip(chunks.by_ref());
                let column = match self.range_index.filter(|_| leaves[*field].is_empty()) {
                    Some(index) => Box::new(index.after(rows_before)),
                    None => self.column(group, *field, stored, &large).map_err(failed)?,
                };
                columns.push((self.layout.names[*field].as_str(), column));
            }
            read_batches(&self.input, "Parquet", columns, group.rows, each)?;
            rows_before += group.rows;
        }
        Ok(())
    }
}

struct Opener {
    column: ColumnDescPtr,
    chunk: ChunkPlace,
    pages: PageReader,
    large: LargePages,
}

impl Opener {
    fn open<T: DataType>(self, assemble: Assemble<T::T>, length_of: Option<fn(&T::T) -> usize>) -> Box<dyn Leaf> {
        Box::new(ParquetColumn::<T>::new(self.column, self.pages, self.chunk.values, self.large, assemble, length_of))
    }

    fn numbers<T: DataType, A: ArrowPrimitiveType>(
        self,
        convert: impl Fn(&T::T) -> A::Native + 'static,
    ) -> Box<dyn Leaf> {
        let assemble = move |values: &[T::T], nulls: Option<NullBuffer>| {
            Arc::new(PrimitiveArray::<A>::new(spread(values, nulls.as_ref(), &convert).into(), nulls)) as _
        };
        self.open::<T>(Box::new(assemble), None)
    }
}

/// Leaves a place for each NULL.
fn spread<T, V: Default + Clone>(values: &[T], nulls: Option<&NullBuffer>, convert: impl Fn(&T) -> V) -> Vec<V> {
    let Some(nulls) = nulls else { return values.iter().map(convert).collect() };
    let mut spread = vec![V::default(); nulls.len()];
    for (row, value) in nulls.valid_indices().zip(values) {
        spread[row] = convert(value);
    }
    spread
}

fn bytes<T: AsBytes>(values: &[T], nulls: Option<NullBuffer>) -> ArrayRef {
    let rows = nulls.as_ref().map_or(values.len(), NullBuffer::len);
    let mut array = BinaryBuilder::with_capacity(rows, values.iter().map(|value| value.as_bytes().len()).sum());
    let mut values = values.iter();
    for row in 0..rows {
        let is_valid = nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row));
        array.append_option(if is_valid { values.next().map(T::as_bytes) } else { None });
    }
    Arc::new(array.finish())
}

fn duckdbs_nanos(time: i64, unit: Unit) -> i128 {
    match time {
        i64::MAX => i128::from(i64::MAX) * 1000,
        _ if time == -i64::MAX => i128::from(i64::MIN) * 1000,
        _ => i128::from(time) * i128::from(unit.nanos()),
    }
}

/// The nanoseconds of the day, and then the day.
fn int96_nanos(time: &Int96, is_by_spark: bool) -> i128 {
    let word = |index: usize| time.data()[index];
    let in_day = (u64::from(word(1)) << 32 | u64::from(word(0))).cast_signed();
    let days = i64::from(word(2).cast_signed()) - JULIAN_DAY_OF_1970;
    let nanos = i128::from(days) * i128::from(DAY) * 1000 + i128::from(in_day);
    // Past the year 287,000 Spark's microseconds wrap around when it writes them, and back when it reads them.
    if is_by_spark { i128::from(nanos.div_euclid(1000) as i64) * 1000 + nanos.rem_euclid(1000) } else { nanos }
}
