//! The compressed pages of a column, until its row group is written.
//!
//! Pages that use a dictionary have the older of its two labels, `PLAIN_DICTIONARY`. Impala 3 refuses the newer.

use std::collections::VecDeque;
use std::io::{self, Read, Write};

use bytes::{Buf, Bytes};
use parquet::basic::{Compression, Encoding, EncodingMask, PageType};
use parquet::column::page::Page;
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::{ColumnChunkMetaData, PageEncodingStats};
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::statistics::Statistics;
use parquet::schema::types::ColumnDescPtr;

use super::thrift::{I32, STRUCT};
use crate::data::{compression, memory};
use crate::formats::codecs::pack;
use crate::formats::values::fields::push_zigzag;

/// Pieces of one size take each other's place in memory. Whole pages would leave gaps that add up in a long run.
const PIECE_BYTES: usize = 8 << 10;

/// A page's header, with the checksum of the packed page, which the crate would leave out.
fn header(page: &Page, plain_bytes: usize) -> Result<Vec<u8>> {
    let push_integers = |out: &mut Vec<u8>, numbers: &[i64]| {
        for number in numbers {
            out.push(1 << 4 | I32);
            push_zigzag(out, *number);
        }
    };
    let mut details = vec![page.num_values().into(), page.encoding() as i64];
    // How far the number of the field with the details is from that of the checksum.
    let step = match page {
        Page::DataPage { def_level_encoding, rep_level_encoding, .. } => {
            details.extend([*def_level_encoding as i64, *rep_level_encoding as i64]);
            1
        }
        Page::DictionaryPage { .. } => 3,
        Page::DataPageV2 { .. } => return Err(ParquetError::NYI("pages of version 2".to_owned())),
    };
    let crc = crc32fast::hash(page.buffer()).cast_signed();
    let mut header = Vec::new();
    push_integers(&mut header, &[page.page_type() as i64, plain_bytes as i64, page.buffer().len() as i64, crc.into()]);
    header.push(step << 4 | STRUCT);
    push_integers(&mut header, &details);
    header.extend([0, 0]);
    Ok(header)
}

pub struct Pages {
    codec: Compression,
    /// The pieces of each page and its header.
    stored: Vec<Bytes>,
    kinds: Vec<PageEncodingStats>,
    pub bytes: usize,
    pub unpacked_bytes: usize,
    dictionary_bytes: usize,
    rows: usize,
}

fn compress(codec: Compression, content: &[u8]) -> Result<Vec<u8>> {
    let mut packed = match codec {
        Compression::UNCOMPRESSED => content.to_vec(),
        Compression::SNAPPY => snap::raw::Encoder::new().compress_vec(content)?,
        Compression::ZSTD(level) => zstd::bulk::compress(content, level.compression_level())?,
        Compression::GZIP(level) => {
            let mut packer =
                flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::new(level.compression_level()));
            packer.write_all(content).and_then(|()| packer.finish())?
        }
        // In Hadoop's frame, whose readers have a fixed buffer for each block.
        Compression::LZ4 => pack(compression::Compression::Lz4, content)?,
        other => return Err(ParquetError::NYI(other.to_string())),
    };
    // The page is kept to the end of its row group.
    memory::shrink(&mut packed);
    Ok(packed)
}

impl Pages {
    pub fn new(codec: Compression) -> Self {
        Self { codec, stored: Vec::new(), kinds: Vec::new(), bytes: 0, unpacked_bytes: 0, dictionary_bytes: 0, rows: 0 }
    }

    pub fn has(&self, encoding: Encoding) -> bool {
        self.kinds.iter().any(|kind| kind.encoding == encoding)
    }

    pub fn add_rows(&mut self, content: &[u8], rows: usize, encoding: Encoding) -> Result<()> {
        let page = self.serialize(content, |buf| Page::DataPage {
            buf,
            num_values: rows as u32,
            encoding,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        })?;
        self.stored.extend(page);
        self.rows += rows;
        match self.kinds.last_mut().filter(|kind| kind.page_type == PageType::DATA_PAGE && kind.encoding == encoding) {
            Some(kind) => kind.count += 1,
            None => self.kinds.push(PageEncodingStats { page_type: PageType::DATA_PAGE, encoding, count: 1 }),
        }
        Ok(())
    }

    /// It goes before the pages that refer to it.
    pub fn add_dictionary(&mut self, content: &[u8], entries: usize) -> Result<()> {
        let num_values = entries as u32;
        let encoding = Encoding::PLAIN_DICTIONARY;
        let page =
            self.serialize(content, |buf| Page::DictionaryPage { buf, num_values, encoding, is_sorted: false })?;
        self.dictionary_bytes = page.iter().map(Bytes::len).sum();
        self.stored.splice(..0, page);
        self.kinds.insert(0, PageEncodingStats { page_type: PageType::DICTIONARY_PAGE, encoding, count: 1 });
        Ok(())
    }

    fn serialize(&mut self, content: &[u8], page: impl FnOnce(Bytes) -> Page) -> Result<Vec<Bytes>> {
        let page = page(compress(self.codec, content)?.into());
        let header = header(&page, content.len())?;
        self.bytes += header.len() + page.buffer().len();
        self.unpacked_bytes += header.len() + content.len();
        let body = page.buffer().chunks(PIECE_BYTES).map(Bytes::copy_from_slice);
        Ok([header.into()].into_iter().chain(body).collect())
    }

    pub fn describe(&self, column: ColumnDescPtr, statistics: Option<Statistics>) -> Result<ColumnCloseResult> {
        let encodings = self.kinds.iter().map(|kind| &kind.encoding).chain([&Encoding::RLE]);
        let mut metadata = ColumnChunkMetaData::builder(column)
            .set_compression(self.codec)
            .set_encodings_mask(EncodingMask::new_from_encodings(encodings))
            .set_page_encoding_stats(self.kinds.clone())
            .set_total_compressed_size(self.bytes as i64)
            .set_total_uncompressed_size(self.unpacked_bytes as i64)
            .set_num_values(self.rows as i64)
            .set_dictionary_page_offset(if self.dictionary_bytes > 0 { Some(0) } else { None })
            .set_data_page_offset(self.dictionary_bytes as i64);
        if let Some(statistics) = statistics {
            metadata = metadata.set_statistics(statistics);
        }
        let bytes_written = self.bytes as u64;
        let rows_written = self.rows as u64;
        Ok(ColumnCloseResult {
            bytes_written,
            rows_written,
            metadata: metadata.build()?,
            bloom_filter: None,
            column_index: None,
            offset_index: None,
        })
    }
}

pub struct PageReader(VecDeque<Bytes>);

impl Read for PageReader {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        self.0.pop_front_if(|page| page.is_empty());
        self.0.front_mut().map_or(Ok(0), |page| page.reader().read(into))
    }
}

impl Length for Pages {
    fn len(&self) -> u64 {
        self.bytes as u64
    }
}

impl ChunkReader for Pages {
    type T = PageReader;

    fn get_read(&self, start: u64) -> Result<PageReader> {
        let mut reader = PageReader(self.stored.clone().into());
        io::copy(&mut reader.by_ref().take(start), &mut io::sink())?;
        Ok(reader)
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes> {
        let mut bytes = vec![0; length];
        self.get_read(start)?.read_exact(&mut bytes)?;
        Ok(bytes.into())
    }
}
