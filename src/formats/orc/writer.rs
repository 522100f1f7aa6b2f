//! Writes batches as ORC.

use std::io::{self, Write};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::TimestampMicrosecondType;
use arrow_array::{Array, ArrayRef};
use orc_rust::proto::stream::Kind;
use orc_rust::proto::{self, CalendarKind, CompressionKind};
use prost::Message;

use super::streams::{Streams, all_null};
use super::{MAGIC, Orc, types};
use crate::data::batch::Batch;
use crate::data::compression::Compression;
use crate::data::error::Result;
use crate::data::losses::{Loss, Losses};
use crate::data::schema::{Column, ColumnType};
use crate::formats::checksum::Checksum;
use crate::formats::codecs::{pack, raw_deflate};
use crate::formats::format::unsupported_codec;
use crate::formats::hive::{HiveType, Shape};
use crate::formats::stored::{Storing, signed_type};
use crate::formats::values::CodecContext;
use crate::formats::values::calendar::SECOND;
use crate::formats::{Encoder, Encoding, checksum, write_failed};
use crate::storage::OutputFile;

/// A stripe is built in memory, so this bounds what each open file takes.
const STRIPE_BYTES: usize = 32 << 20;
const CHUNK_BYTES: usize = 256 << 10;
/// Tells readers that names and timestamps are free of the bugs of Hive's early writers.
const WRITER_VERSION: u32 = 6;

/// ORC has no type for a time of day.
pub fn stored_type(kind: ColumnType) -> ColumnType {
    if kind == ColumnType::Time { ColumnType::Text } else { signed_type(kind) }
}

pub struct OrcEncoding {
    storing: Storing,
    losses: Arc<Losses>,
    codec: CompressionKind,
    /// The columns of the file. A batch has the flat ones, and the others are NULL.
    columns: Vec<(String, Shape)>,
}

impl OrcEncoding {
    pub fn new(compression: Option<Compression>, columns: &[Column], codec_context: &CodecContext) -> Result<Self> {
        let codec = match compression.unwrap_or(Compression::Snappy) {
            Compression::None => CompressionKind::None,
            Compression::Gzip | Compression::Deflate => CompressionKind::Zlib,
            Compression::Snappy => CompressionKind::Snappy,
            Compression::Zstd => CompressionKind::Zstd,
            Compression::Lz4 => CompressionKind::Lz4,
            other => return Err(unsupported_codec(&Orc, other)),
        };
        let as_stored = |column: &Column| Column::new(&column.name, stored_type(column.kind));
        let storing = Storing::new("ORC", columns, columns.iter().map(as_stored).collect(), codec_context)?;
        let flat = |column: &Column| (column.name.clone(), Shape::Flat(HiveType::Plain(column.kind)));
        let columns = storing.columns.iter().map(flat).collect();
        Ok(Self { storing, losses: Arc::clone(&codec_context.losses), codec, columns })
    }

    /// Puts its columns among the nested ones of a table. They are the flat ones of `columns`.
    pub fn among(self, columns: Vec<(String, Shape)>) -> Self {
        Self { columns, ..self }
    }

    /// The columns as they will be read back. ORC spells the last second of 1969 as it does the first of 1970.
    fn stored(&self, batch: &Batch) -> Result<Vec<ArrayRef>> {
        let is_lost = |micros: &i64| (1000 - SECOND..0).contains(micros);
        let mut arrays = self.storing.apply(batch)?;
        for (array, column) in arrays.iter_mut().zip(&self.storing.columns) {
            let times = array.as_primitive_opt::<TimestampMicrosecondType>();
            let Some(times) = times.filter(|times| times.values().iter().any(is_lost)) else { continue };
            let mut tally = self.losses.tally(&column.name);
            for (row, _) in times.iter().enumerate().filter(|(_, time)| time.as_ref().is_some_and(is_lost)) {
                tally.note(row, Loss::ORC_LAST_SECOND)?;
            }
            let moved = times.unary::<_, TimestampMicrosecondType>(|time| time + SECOND * i64::from(is_lost(&time)));
            *array = Arc::new(moved.with_data_type(times.data_type().clone()));
        }
        Ok(arrays)
    }

    /// Each chunk follows its length, and stays as it is where that is shorter.
    fn compress(&self, bytes: Vec<u8>) -> io::Result<Vec<u8>> {
        let mut out = Vec::new();
        for chunk in bytes.chunks(CHUNK_BYTES) {
            let packed = match self.codec {
                CompressionKind::None => return Ok(bytes),
                CompressionKind::Zlib => raw_deflate(chunk)?,
                CompressionKind::Snappy => snap::raw::Encoder::new().compress_vec(chunk)?,
                CompressionKind::Lz4 => lz4_flex::compress(chunk),
                _ => pack(Compression::Zstd, chunk)?,
            };
            let (kept, is_original) = if packed.len() < chunk.len() { (&packed[..], 0) } else { (chunk, 1) };
            out.extend(&(kept.len() << 1 | is_original).to_le_bytes()[..3]);
            out.extend_from_slice(kept);
        }
        Ok(out)
    }
}

impl Encoding for OrcEncoding {
    fn start(&self, mut file: Box<dyn OutputFile>) -> Result<Box<dyn Encoder + '_>> {
        file.write_all(MAGIC).map_err(write_failed)?;
        let mut all_types = Vec::new();
        types::add(&mut all_types, &Shape::Struct(self.columns.clone()));
        let footer = proto::Footer {
            header_length: Some(MAGIC.len() as u64),
            statistics: vec![Default::default(); all_types.len()],
            types: all_types,
            row_index_stride: Some(0),
            calendar: Some(CalendarKind::ProlepticGregorian.into()),
            ..Default::default()
        };
        let columns = self.storing.columns.iter().map(|_| Streams::default()).collect();
        Ok(Box::new(OrcEncoder { encoding: self, file, written: MAGIC.len() as u64, footer, columns, rows: 0 }))
    }

    fn extension(&self) -> String {
        ".orc".to_owned()
    }
}

struct OrcEncoder<'a> {
    encoding: &'a OrcEncoding,
    file: Box<dyn OutputFile>,
    written: u64,
    footer: proto::Footer,
    /// The columns of the open stripe.
    columns: Vec<Streams>,
    rows: u64,
}

impl OrcEncoder<'_> {
    /// Gives the length on disk.
    fn put(&mut self, bytes: Vec<u8>) -> io::Result<u64> {
        let packed = self.encoding.compress(bytes)?;
        self.written += packed.len() as u64;
        self.file.write_all(&packed).map(|()| packed.len() as u64)
    }

    fn count(&mut self, column: usize, values: u64, has_null: bool) {
        let totals = &mut self.footer.statistics[column];
        *totals.number_of_values.get_or_insert_default() += values;
        *totals.has_null.get_or_insert_default() |= has_null;
    }

    fn end_stripe(&mut self) -> io::Result<()> {
        let offset = self.written;
        let rows = std::mem::take(&mut self.rows);
        let mut streams = Vec::new();
        self.count(0, rows, false);
        if rows == 0 {
            return Ok(());
        }
        let mut filled = self.columns.iter_mut().map(std::mem::take).collect::<Vec<_>>().into_iter();
        for id in 1..self.footer.types.len() {
            let place = self.footer.types[0].subtypes.binary_search(&(id as u32)).ok();
            let own = match place.map(|place| &self.encoding.columns[place].1) {
                Some(Shape::Flat(kind)) => {
                    let taken = filled.next().unwrap_or_default();
                    self.count(id, taken.values, taken.has_null);
                    taken.finish(kind.kind())
                }
                nested => {
                    self.count(id, 0, nested.is_some());
                    let present = nested.map(|_| (Kind::Present, all_null(rows)));
                    let empty = types::needed_streams(&self.footer.types[id]).iter().map(|kind| (*kind, Vec::new()));
                    present.into_iter().chain(empty).collect()
                }
            };
            for (kind, bytes) in own {
                let length = Some(self.put(bytes)?);
                streams.push(proto::Stream { kind: Some(kind.into()), column: Some(id as u32), length });
            }
        }
        let direct =
            proto::ColumnEncoding { kind: Some(proto::column_encoding::Kind::Direct.into()), ..Default::default() };
        let columns = vec![direct; self.footer.types.len()];
        let footer =
            proto::StripeFooter { streams, columns, writer_timezone: Some("GMT".into()), ..Default::default() };
        let data_length = Some(self.written - offset);
        let footer_length = Some(self.put(footer.encode_to_vec())?);
        self.footer.stripes.push(proto::StripeInformation {
            offset: Some(offset),
            index_length: Some(0),
            data_length,
            footer_length,
            number_of_rows: Some(rows),
            ..Default::default()
        });
        Ok(())
    }

    fn end(mut self) -> io::Result<()> {
        self.end_stripe()?;
        self.footer.content_length = Some(self.written);
        self.footer.number_of_rows = self.footer.statistics[0].number_of_values;
        let mut postscript = proto::PostScript {
            footer_length: Some(self.put(self.footer.encode_to_vec())?),
            compression: Some(self.encoding.codec.into()),
            compression_block_size: Some(CHUNK_BYTES as u64),
            version: vec![0, 12],
            metadata_length: Some(0),
            writer_version: Some(WRITER_VERSION),
            magic: Some("ORC".to_owned()),
            ..Default::default()
        }
        .encode_to_vec();
        postscript.push(postscript.len() as u8);
        self.file.write_all(&postscript)?;
        self.file.close()
    }
}

impl Encoder for OrcEncoder<'_> {
    fn write(&mut self, batch: &Batch, sum: &mut Checksum) -> Result<()> {
        let storing = &self.encoding.storing;
        let arrays = self.encoding.stored(batch)?;
        sum.add(checksum::of_rows(&arrays, batch.rows));
        for ((array, column), streams) in arrays.iter().zip(&storing.columns).zip(&mut self.columns) {
            streams.add(array, column.kind)?;
        }
        self.rows += batch.rows as u64;
        if self.columns.iter().map(Streams::size).sum::<usize>() >= STRIPE_BYTES {
            self.end_stripe().map_err(write_failed)?;
        }
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.end().map_err(write_failed)
    }
}
