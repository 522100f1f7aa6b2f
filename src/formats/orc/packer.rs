//! Compresses the streams and footers of a file, in chunks.

use std::io;

use orc_rust::proto::CompressionKind;

use super::Orc;
use crate::data::compression::Compression;
use crate::data::error::Result;
use crate::formats::codecs::{pack, raw_deflate};
use crate::formats::format::unsupported_codec;

pub const CHUNK_BYTES: usize = 256 << 10;

#[derive(Clone, Copy)]
pub struct Packer {
    pub codec: CompressionKind,
}

pub struct Packed {
    pub bytes: Vec<u8>,
    /// Where each chunk starts, and where the last ends. It is empty without a codec.
    chunk_starts: Vec<usize>,
}

impl Packer {
    pub fn new(compression: Compression) -> Result<Self> {
        let codec = match compression {
            Compression::None => CompressionKind::None,
            Compression::Gzip | Compression::Deflate => CompressionKind::Zlib,
            Compression::Snappy => CompressionKind::Snappy,
            Compression::Zstd => CompressionKind::Zstd,
            Compression::Lz4 => CompressionKind::Lz4,
            other => return Err(unsupported_codec(&Orc, other)),
        };
        Ok(Self { codec })
    }

    /// Each chunk follows its length, and stays as it is where that is shorter.
    pub fn pack(self, plain: Vec<u8>) -> io::Result<Packed> {
        if self.codec == CompressionKind::None {
            return Ok(Packed { bytes: plain, chunk_starts: Vec::new() });
        }
        let mut bytes = Vec::new();
        let mut chunk_starts = vec![0];
        for chunk in plain.chunks(CHUNK_BYTES) {
            let packed = match self.codec {
                CompressionKind::Zlib => raw_deflate(chunk)?,
                CompressionKind::Snappy => snap::raw::Encoder::new().compress_vec(chunk)?,
                CompressionKind::Lz4 => lz4_flex::compress(chunk),
                _ => pack(Compression::Zstd, chunk)?,
            };
            let (kept, is_original) = if packed.len() < chunk.len() { (&packed[..], 0) } else { (chunk, 1) };
            bytes.extend(&(kept.len() << 1 | is_original).to_le_bytes()[..3]);
            bytes.extend_from_slice(kept);
            chunk_starts.push(bytes.len());
        }
        Ok(Packed { bytes, chunk_starts })
    }
}

impl Packed {
    /// How an index names a place in the plain bytes: by its chunk, and its offset in that.
    pub fn locate(&self, offset: usize) -> Vec<u64> {
        match self.chunk_starts.get(offset / CHUNK_BYTES) {
            Some(chunk_start) => vec![*chunk_start as u64, (offset % CHUNK_BYTES) as u64],
            None => vec![offset as u64],
        }
    }
}
