//! Sqoop 1's SequenceFile: the key is a row's number, and the value is the row as its generated class writes it.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type, Int32Type, Int64Type, TimestampMicrosecondType};
use arrow_array::{ArrayRef, ArrowPrimitiveType, BinaryArray};
use arrow_cast::cast;
use arrow_schema::DataType;

use super::container::{SequenceReader, SequenceWriter};
use crate::data::batch::{BATCH_BYTES, Batch, Deliver, Origin};
use crate::data::compression::Compression;
use crate::data::error::{Error, Result};
use crate::data::java::JavaType;
use crate::data::schema::{Column, ColumnType, list};
use crate::data::writable::{push_field, push_number, read_number, take_field};
use crate::formats::checksum::Checksum;
use crate::formats::input::Packing;
use crate::formats::lobs::Reference;
use crate::formats::options::WriteOptions;
use crate::formats::records::Times;
use crate::formats::values::cells::{Cells, Span, into_text};
use crate::formats::values::fields::{Punctuation, encode_each, interleave, rewrite};
use crate::formats::values::millis::{from_millis, to_millis};
use crate::formats::values::{CodecContext, Converter, Spelling, Undecoded, render};
use crate::formats::{Decoding, Encoder, Encoding, Input, checksum, write_failed};
use crate::storage::{OutputFile, into_io};

const KEY_CLASS: &str = "org.apache.hadoop.io.LongWritable";
const NULL: u8 = 1;
const PRESENT: u8 = 0;
/// Beyond the scales of any database.
const MAX_SCALE: u32 = 200_000;

/// `None` for a file that holds no records. Sqoop's merge writes them as the keys.
pub fn record_class<R>(file: &SequenceReader<R>) -> Option<&str> {
    match file.classes.each_ref().map(String::as_str) {
        [KEY_CLASS, class] => Some(class),
        [class, "org.apache.hadoop.io.NullWritable"] if !class.starts_with("org.apache.hadoop.") => Some(class),
        _ => None,
    }
}

pub struct RowEncoding {
    class: String,
    codec: Compression,
    columns: Vec<Column>,
    codec_context: CodecContext,
}

impl RowEncoding {
    pub fn new(spec: &WriteOptions, columns: &[Column], codec_context: &CodecContext) -> Self {
        let class = spec.record.full_class();
        let codec = spec.compression.unwrap_or(Compression::None);
        Self { class, codec, columns: columns.to_vec(), codec_context: codec_context.clone() }
    }

    fn encode(&self, array: &ArrayRef, column: &Column) -> Result<BinaryArray> {
        let class = column.jdbc().class;
        let codec_context = &self.codec_context;
        let converted = || Converter::new(column, &Column::new(&column.name, class.kind()), codec_context).apply(array);
        let text = || render(array, column, Spelling::Sqoop, codec_context);
        match class {
            JavaType::Boolean => each_of(
                &array.as_boolean().iter().map(|value| value.map(|it| [u8::from(it)])).collect(),
                |out, byte| out.extend(byte),
            ),
            JavaType::Integer => fixed::<Int32Type, 4>(&converted()?, |_, number| number.to_be_bytes()),
            JavaType::Long => fixed::<Int64Type, 8>(&converted()?, |_, number| number.to_be_bytes()),
            JavaType::Float => fixed::<Float32Type, 4>(array, |_, number| number.to_be_bytes()),
            JavaType::Double => fixed::<Float64Type, 8>(array, |_, number| number.to_be_bytes()),
            JavaType::Date | JavaType::Time => {
                fixed::<Int64Type, 8>(&to_millis(array, column, codec_context)?, |_, millis| millis.to_be_bytes())
            }
            JavaType::Timestamp => {
                let micros = cast(array, &DataType::Int64).map_err(Error::internal)?;
                let micros = micros.as_primitive::<Int64Type>();
                let is_infinite = |micros: i64| micros == i64::MAX || micros == i64::MIN;
                let whole =
                    micros.unary::<_, Int64Type>(|it| if is_infinite(it) { it } else { it - it.rem_euclid(1000) });
                fixed::<Int64Type, 12>(&to_millis(&(Arc::new(whole) as _), column, codec_context)?, |row, millis| {
                    let nanos =
                        if is_infinite(micros.value(row)) { 0 } else { micros.value(row).rem_euclid(1_000_000) * 1000 };
                    std::array::from_fn(|at| (i128::from(millis) << 32 | i128::from(nanos)).to_be_bytes()[at + 4])
                })
            }
            JavaType::String => each_of(&text()?, push_field),
            JavaType::BigDecimal => {
                let text = text()?;
                match text
                    .iter()
                    .position(|value| value.is_some_and(|value| !value.last().is_some_and(u8::is_ascii_digit)))
                {
                    Some(row) => {
                        Err(Error::in_value(row, &column.name, "Java's decimals have no NaN or infinity. Use text"))
                    }
                    None => each_of(&text, push_decimal),
                }
            }
            JavaType::Bytes => each_of(array.as_binary(), push_bytes),
            JavaType::Blob => each_of(array.as_binary(), push_blob),
        }
    }
}

fn fixed<T: ArrowPrimitiveType, const BYTES: usize>(
    array: &ArrayRef,
    bytes: impl Fn(usize, T::Native) -> [u8; BYTES],
) -> Result<BinaryArray> {
    encode_each(array.as_primitive::<T>(), &[NULL], |row, value, out| {
        out.push(PRESENT);
        out.extend(bytes(row, value));
        Ok(())
    })
}

fn each_of(values: &BinaryArray, push: impl Fn(&mut Vec<u8>, &[u8])) -> Result<BinaryArray> {
    rewrite(values, |_, value, out| {
        out.push(if value.is_some() { PRESENT } else { NULL });
        if let Some(value) = value {
            push(out, value);
        }
        Ok(())
    })
}

fn push_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    out.extend((bytes.len() as u32).to_be_bytes());
    out.extend_from_slice(bytes);
}

fn push_blob(out: &mut Vec<u8>, bytes: &[u8]) {
    let Some(Reference { file, offset, length }) = Reference::parse(bytes) else {
        out.push(0);
        return push_bytes(out, bytes);
    };
    out.push(1);
    for text in [&b"lf"[..], file.as_bytes()] {
        push_field(out, text);
    }
    out.extend([offset, length].map(u64::to_be_bytes).as_flattened());
}

/// The scale, and then the digits: as a `long` where they fit, and else as text.
fn push_decimal(out: &mut Vec<u8>, plain: &[u8]) {
    let scale = plain.iter().rev().position(|byte| *byte == b'.').unwrap_or(0);
    out.extend((scale as u32).to_be_bytes());
    let (sign, digits) = plain.split_at(usize::from(plain.starts_with(b"-")));
    let digits = || digits.iter().filter(|byte| **byte != b'.').skip_while(|byte| **byte == b'0');
    let size = digits().try_fold(0_i64, |size, digit| size.checked_mul(10)?.checked_add((digit & 15).into()));
    match size.filter(|size| *size < i64::MAX || !sign.is_empty()) {
        Some(size) => out.extend([1].into_iter().chain((if sign.is_empty() { size } else { -size }).to_be_bytes())),
        None => {
            out.push(0);
            push_number(out, (sign.len() + digits().count()) as u64);
            out.extend(sign.iter().chain(digits()));
        }
    }
}

impl Encoding for RowEncoding {
    fn start(&self, file: Box<dyn OutputFile>) -> Result<Box<dyn Encoder + '_>> {
        let file = SequenceWriter::start(file, [KEY_CLASS, &self.class], self.codec).map_err(write_failed)?;
        Ok(Box::new(RowEncoder { encoding: self, file, rows: 0 }))
    }

    fn extension(&self) -> String {
        String::new()
    }
}

struct RowEncoder<'a> {
    encoding: &'a RowEncoding,
    file: SequenceWriter,
    rows: u64,
}

impl Encoder for RowEncoder<'_> {
    fn write(&mut self, batch: &Batch, sum: &mut Checksum) -> Result<()> {
        let fields =
            batch.arrays.iter().zip(&self.encoding.columns).map(|(array, column)| self.encoding.encode(array, column));
        let fields = fields.collect::<Result<Vec<_>>>()?;
        let mut values = Vec::new();
        interleave(&fields, Punctuation::NONE, &mut values);
        let start = |row: usize| fields.iter().map(|field| field.value_offsets()[row] as usize).sum::<usize>();
        for row in 0..batch.rows {
            let value = &values[start(row)..start(row + 1)];
            sum.add([checksum::of_bytes(value)]);
            self.file.add(&self.rows.to_be_bytes(), value);
            self.rows += 1;
        }
        self.file.end_block().map_err(write_failed)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.file.file.close().map_err(write_failed)
    }
}

/// The file does not say what its fields are. They are the columns of `decoding`.
pub fn read_rows(input: &Input, decoding: &Decoding, deliver: Deliver) -> Result<()> {
    let failed = |error| input.unpacking_failed(Packing::Sequence, error);
    let mut file = SequenceReader::open(input.stream(0, input.file.best_read_bytes())).map_err(failed)?;
    let columns = &decoding.columns;
    let mut bytes = Vec::new();
    let mut spans = Vec::new();
    let mut rows_before = 0;
    let classes: Vec<_> = columns.iter().map(|column| column.jdbc().class).collect();
    let is_in_key = file.classes[0] != KEY_CLASS;
    let misfit = || {
        let error = Error::storage(format_args!("a record does not have the fields {} in those types", list(columns)));
        into_io(error.hint("Give the import's {columns} and {java_types}, or its {source.fields}"))
    };
    loop {
        let has_more = file
            .advance(|key, value| {
                scan(if is_in_key { key } else { value }, &classes, decoding.least_width(), &mut bytes, &mut spans)
                    .ok_or_else(misfit)
            })
            .map_err(failed)?;
        if !spans.is_empty() && (!has_more || bytes.len() + spans.len() * size_of::<Span>() >= BATCH_BYTES) {
            let origin = Origin::rows(&input.url, rows_before);
            let rows = spans.len() / columns.len();
            let decode = |index: usize, cells: Cells| decode(cells, &columns[index], &decoding.codec_context);
            Undecoded { buffer: &bytes, spans: &spans, columns }.deliver(
                &origin,
                &decoding.codec_context,
                &decode,
                deliver,
            )?;
            rows_before += rows as u64;
            bytes = Vec::new();
            spans = Vec::new();
        }
        if !has_more {
            return Ok(());
        }
    }
}

fn take<const BYTES: usize>(rest: &mut &[u8]) -> Option<[u8; BYTES]> {
    rest.split_off(..BYTES)?.try_into().ok()
}

/// Copies a record's values to `out`: a decimal or a reference as its text, and others as they are.
fn scan(
    mut record: &[u8],
    classes: &[JavaType],
    least_width: usize,
    out: &mut Vec<u8>,
    spans: &mut Vec<Span>,
) -> Option<()> {
    let rest = &mut record;
    let flag = |rest: &mut &[u8]| {
        read_number(|| rest.split_off_first().copied()).filter(|flag| *flag < 2).map(|flag| flag == 1)
    };
    for (index, class) in classes.iter().enumerate() {
        let start = out.len();
        if (rest.is_empty() && index >= least_width) || flag(rest)? {
            spans.push(Span::NULL);
            continue;
        }
        match class {
            JavaType::Boolean => out.push(flag(rest)?.into()),
            JavaType::Integer | JavaType::Float => out.extend(take::<4>(rest)?),
            JavaType::Long | JavaType::Double | JavaType::Date | JavaType::Time => out.extend(take::<8>(rest)?),
            JavaType::Timestamp => out.extend(take::<12>(rest)?),
            JavaType::String => out.extend_from_slice(take_field(rest)?),
            JavaType::BigDecimal => {
                let scale = i32::from_be_bytes(take(rest)?);
                let mut short = itoa::Buffer::new();
                let digits = if flag(rest)? {
                    short.format(i64::from_be_bytes(take(rest)?)).as_bytes()
                } else {
                    take_field(rest)?
                };
                if scale.unsigned_abs() >= MAX_SCALE {
                    return None;
                }
                push_plain(out, digits, scale);
            }
            JavaType::Blob if flag(rest)? => {
                let _ = take_field(rest)?;
                let file = str::from_utf8(take_field(rest)?).ok()?;
                let [offset, length] = [take(rest)?, take(rest)?].map(u64::from_be_bytes);
                out.extend(Reference { file, offset, length }.to_string().bytes());
            }
            JavaType::Bytes | JavaType::Blob => {
                let length = u32::from_be_bytes(take(rest)?);
                out.extend_from_slice(rest.split_off(..length as usize)?);
            }
        }
        spans.push(Span::new(start, out.len() - start));
    }
    if rest.is_empty() { Some(()) } else { None }
}

fn push_plain(out: &mut Vec<u8>, unscaled: &[u8], scale: i32) {
    let (sign, digits) = unscaled.split_at(usize::from(unscaled.starts_with(b"-")));
    let places = scale.max(0) as usize;
    let zeros = |count| std::iter::repeat_n(&b'0', count);
    let before = zeros((places + 1).saturating_sub(digits.len()));
    let after = zeros(scale.min(0).unsigned_abs() as usize);
    out.extend(sign.iter().chain(before).chain(digits).chain(after));
    if places > 0 {
        out.insert(out.len() - places, b'.');
    }
}

fn decode(cells: Cells, wanted: &Column, codec_context: &CodecContext) -> Result<ArrayRef> {
    fn numbers<T: ArrowPrimitiveType, const BYTES: usize>(
        cells: Cells,
        kind: ColumnType,
        read: fn([u8; BYTES]) -> T::Native,
    ) -> Result<ArrayRef> {
        cells.primitives::<T>(kind, |_, bytes| Ok(bytes.first_chunk().copied().map(read)))
    }
    let class = wanted.jdbc().class;
    let mut stored = Column::new(&wanted.name, class.kind());
    let array = match class {
        JavaType::Boolean => cells.booleans(|_, bytes| Ok(bytes == [1])),
        JavaType::Integer => numbers::<Int32Type, 4>(cells, stored.kind, i32::from_be_bytes),
        JavaType::Long => numbers::<Int64Type, 8>(cells, stored.kind, i64::from_be_bytes),
        JavaType::Float => numbers::<Float32Type, 4>(cells, stored.kind, f32::from_be_bytes),
        JavaType::Double => numbers::<Float64Type, 8>(cells, stored.kind, f64::from_be_bytes),
        JavaType::String | JavaType::BigDecimal => into_text(cells.bytes(), &codec_context.losses.tally(&wanted.name)),
        JavaType::Bytes | JavaType::Blob => Ok(Arc::new(cells.bytes()) as _),
        JavaType::Date | JavaType::Time | JavaType::Timestamp => {
            stored.kind = if JavaType::holding(wanted.kind) == class { wanted.kind } else { stored.kind };
            let times = from_millis(
                &numbers::<Int64Type, 8>(cells, ColumnType::Int64, i64::from_be_bytes)?,
                &stored,
                codec_context,
            )?;
            if class == JavaType::Timestamp {
                return with_nanos(&times, cells).convert(stored.kind, wanted, codec_context);
            }
            Ok(times)
        }
    };
    Converter::new(&stored, wanted, codec_context).apply(&array?)
}

/// A timestamp ends with its nanoseconds, of which `millis` has the first three digits.
fn with_nanos(millis: &ArrayRef, cells: Cells) -> Times {
    let nanos = |cell: Option<&[u8]>| cell?.last_chunk().map(|bytes| u32::from_be_bytes(*bytes) % 1_000_000);
    let times = millis.as_primitive::<TimestampMicrosecondType>().iter().zip(cells.iter());
    let micros = times.map(|(time, cell)| Some(time?.saturating_add((nanos(cell)? / 1000).into()))).collect();
    let rests = cells.iter().map(|cell| (nanos(cell).unwrap_or(0) % 1000) as u16);
    Times { micros, finer: rests.enumerate().filter(|(_, rest)| *rest > 0).collect() }
}
