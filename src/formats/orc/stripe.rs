//! A stripe that is being written: its rows in groups, and the index by which a reader finds and skips those.

use std::io;

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use orc_rust::proto::stream::Kind;
use orc_rust::proto::{self, Type};
use prost::Message;

use super::packer::Packer;
use super::statistics::Statistics;
use super::streams::Streams;
use crate::data::error::Result;
use crate::formats::values::lists;

/// The rows for each entry of the index.
pub const GROUP_ROWS: usize = 10_000;

pub struct OpenStripe<'a> {
    types: &'a [Type],
    /// One for each type.
    columns: Vec<Streams>,
    pub rows: usize,
}

pub struct PackedStripe {
    /// The streams of the index, those of the data, and the footer.
    pub pieces: Vec<Vec<u8>>,
    /// It lacks the offset.
    pub information: proto::StripeInformation,
    /// One for each type.
    pub statistics: Vec<Statistics>,
}

impl<'a> OpenStripe<'a> {
    pub fn new(types: &'a [Type]) -> Self {
        Self { types, columns: types.iter().map(|_| Streams::default()).collect(), rows: 0 }
    }

    pub fn size(&self) -> usize {
        self.columns.iter().map(Streams::size).sum()
    }

    /// `fields` are all of the row's. One without an array is NULL.
    pub fn add(&mut self, fields: &[Option<ArrayRef>], rows: usize) -> Result<()> {
        let mut start = 0;
        while start < rows {
            let count = (rows - start).min(GROUP_ROWS - self.rows % GROUP_ROWS);
            self.columns[0].add_rows(count);
            for (field, id) in fields.iter().zip(&self.types[0].subtypes) {
                match field {
                    Some(array) => self.add_values(*id as usize, &array.slice(start, count))?,
                    None => self.columns[*id as usize].add_nulls(count),
                }
            }
            start += count;
            self.rows += count;
            if self.rows.is_multiple_of(GROUP_ROWS) {
                self.columns.iter_mut().for_each(Streams::end_row_group);
            }
        }
        Ok(())
    }

    fn add_values(&mut self, id: usize, array: &ArrayRef) -> Result<()> {
        let kind = &self.types[id];
        self.columns[id].add(array, kind)?;
        match array.as_list_opt() {
            Some(outer) => self.add_values(kind.subtypes[0] as usize, &lists::items_of(outer)),
            None => Ok(()),
        }
    }

    pub fn pack(mut self, packer: Packer) -> io::Result<PackedStripe> {
        if !self.rows.is_multiple_of(GROUP_ROWS) {
            self.columns.iter_mut().for_each(Streams::end_row_group);
        }
        let mut index = Section::default();
        let mut data = Section::default();
        let mut statistics = Vec::new();
        for (id, (column, kind)) in self.columns.into_iter().zip(self.types).enumerate() {
            let (streams, groups) = column.finish(kind);
            let mut total = Statistics::default();
            let mut entries = Vec::new();
            for group in &groups {
                total.merge(group);
                entries.push(proto::RowIndexEntry { positions: Vec::new(), statistics: Some(group.of_part(kind)) });
            }
            for stream in streams {
                let packed = packer.pack(stream.bytes)?;
                for (entry, start) in entries.iter_mut().zip(stream.starts) {
                    entry.positions.extend(packed.locate(start.offset));
                    entry.positions.extend(start.skips);
                }
                data.add(id, stream.kind, packed.bytes);
            }
            index.add(id, Kind::RowIndex, packer.pack(proto::RowIndex { entry: entries }.encode_to_vec())?.bytes);
            statistics.push(total);
        }

        let direct =
            proto::ColumnEncoding { kind: Some(proto::column_encoding::Kind::Direct.into()), ..Default::default() };
        let footer = proto::StripeFooter {
            streams: [&index.streams[..], &data.streams].concat(),
            columns: vec![direct; self.types.len()],
            writer_timezone: Some("GMT".into()),
            ..Default::default()
        };
        let footer = packer.pack(footer.encode_to_vec())?.bytes;
        let information = proto::StripeInformation {
            index_length: Some(index.length()),
            data_length: Some(data.length()),
            footer_length: Some(footer.len() as u64),
            number_of_rows: Some(self.rows as u64),
            ..Default::default()
        };
        let pieces = index.pieces.into_iter().chain(data.pieces).chain([footer]).collect();
        Ok(PackedStripe { pieces, information, statistics })
    }
}

/// The index or the data of a stripe.
#[derive(Default)]
struct Section {
    streams: Vec<proto::Stream>,
    pieces: Vec<Vec<u8>>,
}

impl Section {
    fn add(&mut self, column: usize, kind: Kind, bytes: Vec<u8>) {
        let length = Some(bytes.len() as u64);
        self.streams.push(proto::Stream { kind: Some(kind.into()), column: Some(column as u32), length });
        self.pieces.push(bytes);
    }

    fn length(&self) -> u64 {
        self.streams.iter().map(proto::Stream::length).sum()
    }
}
