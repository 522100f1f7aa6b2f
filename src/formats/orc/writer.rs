//! Writes batches as ORC.

use std::io::{self, Write};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::TimestampMicrosecondType;
use arrow_array::{Array, ArrayRef};
use orc_rust::proto::{self, CalendarKind, Type};
use prost::Message;

use super::packer::{CHUNK_BYTES, Packer};
use super::statistics::Statistics;
use super::stripe::{GROUP_ROWS, OpenStripe};
use super::{MAGIC, types};
use crate::data::batch::Batch;
use crate::data::compression::Compression;
use crate::data::error::Result;
use crate::data::losses::{Loss, Losses};
use crate::data::schema::{Column, ColumnType};
use crate::formats::checksum::Checksum;
use crate::formats::hive::{HiveType, Shape};
use crate::formats::stored::{Storing, exact_column, signed_type};
use crate::formats::values::calendar::SECOND;
use crate::formats::values::{CodecContext, lists};
use crate::formats::{Encoder, Encoding, checksum, write_failed};
use crate::storage::OutputFile;

/// A stripe is built in memory, so this bounds what each open file takes.
const STRIPE_BYTES: usize = 32 << 20;
/// Tells readers that names, timestamps and the bounds of decimals are free of the bugs of Java's early writers.
const WRITER_VERSION: u32 = 7;

/// ORC has no type for a time of day.
pub fn as_stored(column: &Column) -> Column {
    exact_column(column, |kind| if kind == ColumnType::Time { ColumnType::Text } else { signed_type(kind) })
}

pub struct OrcEncoding {
    storing: Storing,
    losses: Arc<Losses>,
    packer: Packer,
    /// For each column of the file, whether a batch has it. The others are NULL.
    is_filled: Vec<bool>,
    types: Vec<Type>,
}

impl OrcEncoding {
    pub fn new(compression: Option<Compression>, columns: &[Column], codec_context: &CodecContext) -> Result<Self> {
        let packer = Packer::new(compression.unwrap_or(Compression::Snappy))?;
        let storing = Storing::new("ORC", columns, columns.iter().map(as_stored).collect(), codec_context)?;
        let shaped = |column: &Column| {
            (column.name.clone(), Shape::in_lists(HiveType::Plain(column.item().kind), column.dimensions()))
        };
        let types = types_of(storing.columns.iter().map(shaped).collect());
        let is_filled = vec![true; columns.len()];
        Ok(Self { storing, losses: Arc::clone(&codec_context.losses), packer, is_filled, types })
    }

    /// Puts its columns, by their names, among all those of a table.
    pub fn among(self, columns: Vec<(String, Shape)>) -> Self {
        let is_own = |(name, _): &(String, Shape)| self.storing.columns.iter().any(|own| own.name == *name);
        Self { is_filled: columns.iter().map(is_own).collect(), types: types_of(columns), ..self }
    }

    /// The columns as they will be read back.
    fn stored(&self, batch: &Batch) -> Result<Vec<ArrayRef>> {
        let mut arrays = self.storing.apply(batch)?;
        for (array, column) in arrays.iter_mut().zip(&self.storing.columns) {
            *array = lists::map_items(array, &|items| self.without_last_second(items, column))?;
        }
        Ok(arrays)
    }

    /// ORC spells the last second of 1969 as it does the first of 1970.
    fn without_last_second(&self, array: &ArrayRef, column: &Column) -> Result<ArrayRef> {
        let is_lost = |micros: &i64| (1000 - SECOND..0).contains(micros);
        let times = array.as_primitive_opt::<TimestampMicrosecondType>();
        let Some(times) = times.filter(|times| times.values().iter().any(is_lost)) else {
            return Ok(Arc::clone(array));
        };
        let mut tally = self.losses.tally(&column.name);
        for (row, _) in times.iter().enumerate().filter(|(_, time)| time.as_ref().is_some_and(is_lost)) {
            tally.note(row, Loss::ORC_LAST_SECOND)?;
        }
        let moved = times.unary::<_, TimestampMicrosecondType>(|time| time + SECOND * i64::from(is_lost(&time)));
        Ok(Arc::new(moved.with_data_type(times.data_type().clone())))
    }
}

fn types_of(columns: Vec<(String, Shape)>) -> Vec<Type> {
    let mut all = Vec::new();
    types::add(&mut all, &Shape::Struct(columns));
    all
}

impl Encoding for OrcEncoding {
    fn start(&self, mut file: Box<dyn OutputFile>) -> Result<Box<dyn Encoder + '_>> {
        file.write_all(MAGIC).map_err(write_failed)?;
        Ok(Box::new(OrcEncoder {
            encoding: self,
            file,
            written: MAGIC.len() as u64,
            stripe: OpenStripe::new(&self.types),
            stripes: Vec::new(),
            metadata: proto::Metadata::default(),
            statistics: vec![Statistics::default(); self.types.len()],
        }))
    }

    fn extension(&self) -> String {
        ".orc".to_owned()
    }
}

struct OrcEncoder<'a> {
    encoding: &'a OrcEncoding,
    file: Box<dyn OutputFile>,
    written: u64,
    stripe: OpenStripe<'a>,
    stripes: Vec<proto::StripeInformation>,
    /// The statistics of each stripe.
    metadata: proto::Metadata,
    /// Those of the whole file, for each type.
    statistics: Vec<Statistics>,
}

impl OrcEncoder<'_> {
    /// Gives the length on disk.
    fn put(&mut self, message: &impl Message) -> io::Result<u64> {
        let packed = self.encoding.packer.pack(message.encode_to_vec())?.bytes;
        self.file.write_all(&packed).map(|()| packed.len() as u64)
    }

    fn end_stripe(&mut self) -> io::Result<()> {
        if self.stripe.rows == 0 {
            return Ok(());
        }
        let types = &self.encoding.types;
        let stripe = std::mem::replace(&mut self.stripe, OpenStripe::new(types)).pack(self.encoding.packer)?;
        self.stripes.push(proto::StripeInformation { offset: Some(self.written), ..stripe.information });
        for piece in stripe.pieces {
            self.file.write_all(&piece)?;
            self.written += piece.len() as u64;
        }
        let col_stats = stripe.statistics.iter().zip(types).map(|(column, kind)| column.of_part(kind)).collect();
        self.metadata.stripe_stats.push(proto::StripeStatistics { col_stats });
        for (total, column) in self.statistics.iter_mut().zip(&stripe.statistics) {
            total.merge(column);
        }
        Ok(())
    }

    fn end(mut self) -> io::Result<()> {
        self.end_stripe()?;
        let types = &self.encoding.types;
        let footer = proto::Footer {
            header_length: Some(MAGIC.len() as u64),
            content_length: Some(self.written),
            number_of_rows: Some(self.stripes.iter().map(proto::StripeInformation::number_of_rows).sum()),
            stripes: std::mem::take(&mut self.stripes),
            types: types.clone(),
            statistics: self.statistics.iter().zip(types).map(|(column, kind)| column.of_file(kind)).collect(),
            row_index_stride: Some(GROUP_ROWS as u32),
            calendar: Some(CalendarKind::ProlepticGregorian.into()),
            ..Default::default()
        };
        let metadata = std::mem::take(&mut self.metadata);
        let metadata_length = self.put(&metadata)?;
        let footer_length = self.put(&footer)?;
        let mut postscript = proto::PostScript {
            footer_length: Some(footer_length),
            compression: Some(self.encoding.packer.codec.into()),
            compression_block_size: Some(CHUNK_BYTES as u64),
            version: vec![0, 12],
            metadata_length: Some(metadata_length),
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
        let arrays = self.encoding.stored(batch)?;
        sum.add(checksum::of_rows(&arrays, batch.rows));
        let mut arrays = arrays.into_iter();
        let field = |is_filled: &bool| if *is_filled { arrays.next() } else { None };
        let fields: Vec<_> = self.encoding.is_filled.iter().map(field).collect();
        self.stripe.add(&fields, batch.rows)?;
        if self.stripe.size() >= STRIPE_BYTES {
            self.end_stripe().map_err(write_failed)?;
        }
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.end().map_err(write_failed)
    }
}
