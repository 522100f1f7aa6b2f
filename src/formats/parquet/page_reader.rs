//! Reads the pages of one column of a row group: checks each against its checksum and its sizes, and unpacks it.

use std::io::{self, Read};

use bytes::Bytes;
use parquet::basic::Encoding;
use parquet::column::page::Page;

use super::footer::ChunkPlace;
use super::read_ahead::ChunkBytes;
use super::thrift::{FALSE, I32, STRUCT, TRUE, Thrift};
use crate::data::batch::MAX_ROW_BYTES;
use crate::data::compression::Compression;
use crate::data::memory::Hold;
use crate::formats::codecs::{Algorithm, BlockReader, damaged, decompressor, read_at_most};
use crate::storage::into_io;

/// The largest row, and room for its length and its levels.
pub const MAX_PAGE_BYTES: usize = MAX_ROW_BYTES + (1 << 20);
/// parquet-mr before 1.2.9 left the header of the dictionary out of a column's length.
const UNCOUNTED_BYTES: u64 = 100;

const DATA_PAGE: u64 = 0;
const INDEX_PAGE: u64 = 1;
const DICTIONARY_PAGE: u64 = 2;
const DATA_PAGE_V2: u64 = 3;

#[derive(Default)]
struct Header {
    kind: u64,
    plain_bytes: usize,
    packed_bytes: u64,
    crc: Option<u32>,
    /// The integers of the struct that belongs to its kind, by their fields' numbers.
    details: [Option<u32>; 7],
    is_left_unpacked: bool,
}

impl Header {
    fn read(thrift: &mut Thrift<impl Read>) -> io::Result<Self> {
        let mut header = Self::default();
        thrift.fields(|thrift, number, kind| {
            match (number, kind) {
                (1, I32) => header.kind = thrift.count()?,
                (2, I32) => header.plain_bytes = thrift.count()? as usize,
                (3, I32) => header.packed_bytes = thrift.count()?,
                (4, I32) => header.crc = Some(thrift.integer()? as u32),
                (5 | 7 | 8, STRUCT) => {
                    thrift.fields(|thrift, number, kind| header.read_detail(thrift, number, kind))?
                }
                (..=8, _) if number != 6 => return Err(damaged("the header of a page has a field of the wrong type")),
                _ => thrift.skip(kind)?,
            }
            Ok(())
        })?;
        Ok(header)
    }

    fn read_detail(&mut self, thrift: &mut Thrift<impl Read>, number: i64, kind: u8) -> io::Result<()> {
        match (number, kind) {
            (1..=6, I32) => self.details[number as usize] = thrift.count()?.try_into().ok(),
            (7, TRUE | FALSE) => self.is_left_unpacked = kind == FALSE,
            _ => thrift.skip(kind)?,
        }
        Ok(())
    }

    fn detail(&self, number: usize) -> io::Result<u32> {
        self.details[number].ok_or_else(|| damaged("the header of a page lacks a field"))
    }

    fn encoding(&self, number: usize) -> io::Result<Encoding> {
        let code = self.detail(number)?;
        let known = Encoding::VARIANTS.iter().find(|encoding| **encoding as u32 == code);
        known
            .copied()
            .ok_or_else(|| io::Error::other(format!("a page has the encoding {code}, which Ladle does not support")))
    }
}

pub struct PageReader {
    bytes: ChunkBytes,
    codec: u64,
    end: u64,
    /// How many values the pages that are still to come must hold.
    values_left: u64,
    /// The dictionary stays to the end of the row group, and a page until the next has been unpacked.
    dictionary_hold: Hold,
    page_hold: Hold,
}

impl PageReader {
    pub fn new(bytes: ChunkBytes, place: ChunkPlace) -> Self {
        Self {
            bytes,
            codec: place.codec,
            end: place.end(),
            values_left: place.values,
            dictionary_hold: Hold::for_block(1),
            page_hold: Hold::for_block(1),
        }
    }

    pub fn has_values_left(&self) -> bool {
        self.values_left > 0
    }

    /// The dictionary, or a page with at least one value. `reserve` is told its size before it is unpacked.
    pub fn next(&mut self, reserve: &mut dyn FnMut(usize) -> io::Result<()>) -> io::Result<Option<Page>> {
        while self.values_left > 0 || self.bytes.position() < self.end {
            let room = (self.end + UNCOUNTED_BYTES).saturating_sub(self.bytes.position());
            let mut thrift = Thrift::new((&mut self.bytes).take(room));
            let header = Header::read(&mut thrift)?;
            if header.packed_bytes > thrift.input.limit() {
                return Err(damaged("a page is longer than its column"));
            }
            if header.kind == INDEX_PAGE {
                io::copy(&mut thrift.input.take(header.packed_bytes), &mut io::sink())?;
                continue;
            }
            if header.plain_bytes.max(header.packed_bytes as usize) > MAX_PAGE_BYTES {
                return Err(io::Error::other(format!(
                    "a page is larger than {} MiB, which is the most that Ladle reads. \
                     Unless one value is that large, write the file with fewer rows in a page",
                    MAX_ROW_BYTES >> 20
                )));
            }
            reserve(header.plain_bytes)?;
            let hold = if header.kind == DICTIONARY_PAGE { &mut self.dictionary_hold } else { &mut self.page_hold };
            let mut unpacking = Hold::for_block(1);
            unpacking.resize(header.plain_bytes.max(header.packed_bytes as usize)).map_err(into_io)?;
            let mut unpacked = Hold::for_block(1);
            unpacked.resize(header.plain_bytes).map_err(into_io)?;
            let _earlier = std::mem::replace(hold, unpacked);
            let packed = self.bytes.next_bytes(header.packed_bytes as usize)?;
            if header.crc.is_some_and(|crc| crc != crc32fast::hash(&packed)) {
                return Err(damaged("a page fails its checksum"));
            }
            let page = self.page(&header, packed)?;
            if page.is_data_page() {
                let left = self.values_left.checked_sub(page.num_values().into());
                self.values_left = left.ok_or_else(|| damaged("its pages hold more rows than it declares"))?;
            }
            if page.is_dictionary_page() || page.num_values() > 0 {
                return Ok(Some(page));
            }
        }
        Ok(None)
    }

    fn page(&self, header: &Header, packed: Bytes) -> io::Result<Page> {
        let num_values = header.detail(1)?;
        match header.kind {
            DATA_PAGE => Ok(Page::DataPage {
                buf: unpack(self.codec, packed, header.plain_bytes)?,
                num_values,
                encoding: header.encoding(2)?,
                def_level_encoding: header.encoding(3)?,
                rep_level_encoding: header.encoding(4)?,
                statistics: None,
            }),
            DICTIONARY_PAGE => {
                let buf = unpack(self.codec, packed, header.plain_bytes)?;
                Ok(Page::DictionaryPage { buf, num_values, encoding: header.encoding(2)?, is_sorted: false })
            }
            DATA_PAGE_V2 => {
                // Its levels come first, and are never packed.
                let levels = header.detail(5)? as usize + header.detail(6)? as usize;
                if levels > packed.len().min(header.plain_bytes) {
                    return Err(damaged("the levels of a page are longer than the page"));
                }
                let codec = if header.is_left_unpacked { 0 } else { self.codec };
                let values = unpack(codec, packed.slice(levels..), header.plain_bytes - levels)?;
                Ok(Page::DataPageV2 {
                    buf: if codec == 0 { packed } else { [&packed[..levels], &values].concat().into() },
                    num_values,
                    num_nulls: header.detail(2)?,
                    num_rows: header.detail(3)?,
                    encoding: header.encoding(4)?,
                    def_levels_byte_len: header.detail(5)?,
                    rep_levels_byte_len: header.detail(6)?,
                    is_compressed: false,
                    statistics: None,
                })
            }
            _ => Err(damaged("a page is of no known kind")),
        }
    }
}

/// How to write more files with the codec of this number.
pub fn codec_to_imitate(codec: u64) -> Compression {
    match codec {
        0 => Compression::None,
        2 => Compression::Gzip,
        6 => Compression::Zstd,
        _ => Compression::Snappy,
    }
}

fn unpack(codec: u64, packed: Bytes, length: usize) -> io::Result<Bytes> {
    let streamed = |codec| read_at_most(decompressor(codec, &packed[..])?, length);
    let raw = |algorithm: Algorithm| algorithm.unpack(&packed, length).map(Some);
    // Hadoop's frame is the usual one, but older writers of these two had others.
    let in_hadoops_frame = |algorithm| {
        let plain = read_at_most(BlockReader::with_chunks_of(length, algorithm, &packed[..]), length);
        plain.ok().flatten().filter(|plain| plain.len() == length).map(Some).ok_or(())
    };
    let plain = match codec {
        0 if packed.len() == length => return Ok(packed),
        0 => Ok(None),
        _ if length == 0 => return Ok(Bytes::new()),
        1 => raw(Algorithm::Snappy),
        2 => streamed(Compression::Gzip),
        3 => in_hadoops_frame(Algorithm::Lzo).or_else(|()| raw(Algorithm::Lzo)),
        4 => streamed(Compression::Brotli),
        5 if packed.starts_with(b"\x04\x22\x4d\x18") => {
            read_at_most(lz4_flex::frame::FrameDecoder::new(&packed[..]), length)
        }
        5 => in_hadoops_frame(Algorithm::Lz4).or_else(|()| raw(Algorithm::Lz4)),
        6 => streamed(Compression::Zstd),
        7 => raw(Algorithm::Lz4),
        _ => return Err(io::Error::other(format!("it has the codec {codec}, which Ladle does not support"))),
    };
    match plain? {
        Some(plain) if plain.len() == length => Ok(plain.into()),
        _ => Err(damaged("a page does not have the size that it declares")),
    }
}
