//! Writes batches as Avro, a block each.

use std::io::{self, Write};

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, Float32Type, Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, BinaryArray, ListArray};
use arrow_cast::cast;
use arrow_schema::DataType;
use serde_json::Value;

use super::types::{Schema, Shape};
use super::{header, push_bytes, schema};
use crate::data::batch::Batch;
use crate::data::compression::Compression;
use crate::data::error::{Error, Result};
use crate::data::schema::{Column, ColumnType};
use crate::formats::checksum::Checksum;
use crate::formats::codecs::{pack, raw_deflate};
use crate::formats::format::unsupported_codec;
use crate::formats::options::{FileFormat, WriteOptions};
use crate::formats::records::GREGORIAN_NOTES;
use crate::formats::stored::Storing;
use crate::formats::values::fields::{FieldsBuilder, Punctuation, encode_each, interleave, push_zigzag, rewrite};
use crate::formats::values::{CodecContext, lists};
use crate::formats::{Encoder, Encoding, checksum, write_failed};
use crate::storage::OutputFile;

/// The two branches of `["null", X]`.
const NULL: u8 = 0;
const PRESENT: u8 = 2;

pub struct AvroEncoding {
    storing: Storing,
    codec: Compression,
    /// The file's header, up to the sync marker.
    header: Vec<u8>,
    /// For each field, whether its bytes go without a length.
    is_fixed: Vec<bool>,
}

impl AvroEncoding {
    pub fn new(spec: &WriteOptions, columns: &[Column], codec_context: &CodecContext) -> Result<Self> {
        let is_exact = spec.format == FileFormat::Avro;
        let usual = if is_exact { Compression::Snappy } else { Compression::None };
        let notes: &[_] = if is_exact { &GREGORIAN_NOTES } else { &[] };
        let storing = Storing::new("Avro", columns, schema::all_as_stored(columns, &spec.format), codec_context)?;
        Self::with(
            storing,
            &schema::schema(columns, &spec.format, &spec.record),
            notes,
            spec.compression.unwrap_or(usual),
        )
    }

    /// For columns that are as `schema` stores them. `notes` go into the header.
    pub fn of_schema(
        schema: &Value,
        notes: &[(&str, &str)],
        codec: Compression,
        columns: &[Column],
        codec_context: &CodecContext,
    ) -> Result<Self> {
        Self::with(Storing::new("Avro", columns, columns.to_vec(), codec_context)?, schema, notes, codec)
    }

    fn with(storing: Storing, schema: &Value, notes: &[(&str, &str)], codec: Compression) -> Result<Self> {
        let (codec, name) = match codec {
            Compression::None => (Compression::None, "null"),
            Compression::Gzip | Compression::Deflate => (Compression::Deflate, "deflate"),
            Compression::Zstd => (Compression::Zstd, "zstandard"),
            codec @ (Compression::Snappy | Compression::Bzip2) => (codec, codec.name()),
            other => return Err(unsupported_codec(&super::Avro, other)),
        };
        let types = Schema::parse(schema).map_err(Error::internal)?;
        let is_fixed = |id| types.flat(id).is_ok_and(|flat| matches!(types.types[flat.id].shape, Shape::Fixed(_)));
        let is_fixed = types.fields.iter().map(|field| is_fixed(field.id)).collect();
        Ok(Self { storing, codec, header: header(schema.to_string().as_bytes(), name, notes), is_fixed })
    }

    fn compress(&self, rows: Vec<u8>) -> io::Result<Vec<u8>> {
        match self.codec {
            Compression::None => Ok(rows),
            Compression::Deflate => raw_deflate(&rows),
            Compression::Snappy => {
                let packed = snap::raw::Encoder::new().compress_vec(&rows)?;
                Ok([packed, crc32fast::hash(&rows).to_be_bytes().into()].concat())
            }
            codec => pack(codec, &rows),
        }
    }
}

fn each<T: ArrowPrimitiveType>(array: &ArrayRef, push: impl Fn(&mut Vec<u8>, T::Native)) -> Result<BinaryArray> {
    encode_each(array.as_primitive::<T>(), &[NULL], |_, value, out| {
        out.push(PRESENT);
        push(out, value);
        Ok(())
    })
}

/// A list is one block of items, unless it has none, and then an empty block.
fn encode_lists(array: &ListArray, item: ColumnType) -> Result<BinaryArray> {
    let items = encode(&lists::items_of(array), item, false)?;
    let offsets = items.value_offsets();
    let mut fields = FieldsBuilder::new(array.len(), items.value_data().len());
    for range in lists::ranges_of(array) {
        let out = &mut fields.bytes;
        match range {
            None => out.push(NULL),
            Some(range) if range.is_empty() => out.extend([PRESENT, 0]),
            Some(range) => {
                out.push(PRESENT);
                push_zigzag(out, range.len() as i64);
                out.extend_from_slice(&items.value_data()[offsets[range.start] as usize..offsets[range.end] as usize]);
                out.push(0);
            }
        }
        fields.end();
    }
    Ok(fields.finish())
}

/// For lists, `kind` is that of their items.
fn encode(array: &ArrayRef, kind: ColumnType, is_fixed: bool) -> Result<BinaryArray> {
    if let Some(lists) = array.as_list_opt() {
        return encode_lists(lists, kind);
    }
    let cast = |to| cast(array, &to).map_err(Error::internal);
    match kind {
        ColumnType::Boolean => {
            let bytes =
                |value: Option<bool>| value.map_or(&[NULL][..], |it| if it { &[PRESENT, 1] } else { &[PRESENT, 0] });
            Ok(BinaryArray::from_iter_values(array.as_boolean().iter().map(bytes)))
        }
        ColumnType::Float32 => each::<Float32Type>(array, |out, number| out.extend(number.to_le_bytes())),
        ColumnType::Float64 => each::<Float64Type>(array, |out, number| out.extend(number.to_le_bytes())),
        ColumnType::Decimal { .. } => each::<Decimal128Type>(array, |out, number| {
            let repeats_of_the_sign = (number ^ (number >> 127)).leading_zeros() as usize - 1;
            push_bytes(out, &number.to_be_bytes()[repeats_of_the_sign / 8..]);
        }),
        kind if kind.is_string() || kind == ColumnType::Binary => {
            rewrite(cast(DataType::Binary)?.as_binary(), |_, value, out| {
                out.push(if value.is_some() { PRESENT } else { NULL });
                match value {
                    Some(bytes) if is_fixed => out.extend_from_slice(bytes),
                    Some(bytes) => push_bytes(out, bytes),
                    None => {}
                }
                Ok(())
            })
        }
        _ => each::<Int64Type>(&cast(DataType::Int64)?, push_zigzag),
    }
}

impl Encoding for AvroEncoding {
    fn start(&self, mut file: Box<dyn OutputFile>) -> Result<Box<dyn Encoder + '_>> {
        let marker = uuid::Uuid::new_v4().into_bytes();
        file.write_all(&[&self.header[..], &marker].concat()).map_err(write_failed)?;
        Ok(Box::new(AvroEncoder { encoding: self, file, marker }))
    }

    fn extension(&self) -> String {
        ".avro".to_owned()
    }
}

struct AvroEncoder<'a> {
    encoding: &'a AvroEncoding,
    file: Box<dyn OutputFile>,
    marker: [u8; 16],
}

impl Encoder for AvroEncoder<'_> {
    fn write(&mut self, batch: &Batch, sum: &mut Checksum) -> Result<()> {
        let storing = &self.encoding.storing;
        let mut rows = Vec::new();
        let mut block = Vec::new();
        let arrays = storing.apply(batch)?;
        let columns = storing.columns.iter().zip(&self.encoding.is_fixed);
        let fields =
            arrays.iter().zip(columns).map(|(array, (column, is_fixed))| encode(array, column.item().kind, *is_fixed));
        interleave(&fields.collect::<Result<Vec<_>>>()?, Punctuation::NONE, &mut rows);
        sum.add(checksum::of_rows(&arrays, batch.rows));
        push_zigzag(&mut block, batch.rows as i64);
        push_bytes(&mut block, &self.encoding.compress(rows).map_err(write_failed)?);
        block.extend(self.marker);
        self.file.write_all(&block).map_err(write_failed)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.file.close().map_err(write_failed)
    }
}
