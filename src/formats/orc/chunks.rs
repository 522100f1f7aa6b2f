//! One stream of a file, unpacked a chunk at a time.

use std::io::{self, Read};
use std::ops::Range;

use bytes::{Buf, Bytes};
use flate2::bufread::DeflateDecoder;

use crate::data::compression::Compression;
use crate::formats::Input;
use crate::formats::codecs::{Algorithm, damaged, decompressor, read_at_most};

/// A chunk's header cannot describe a longer one that is not packed, so no writer makes one.
pub const MAX_CHUNK_BYTES: usize = 8 << 20;
/// Every stream of every column holds this much, so it is less than a file system would like.
const READ_BYTES: u64 = 512 << 10;

#[derive(Clone, Copy)]
pub struct Packing {
    pub codec: Compression,
    /// The most that a chunk unpacks to.
    pub chunk_bytes: usize,
}

pub struct Chunks {
    input: Input,
    packing: Packing,
    /// The part of the stream that is still only in the file.
    unread: Range<u64>,
    packed: Bytes,
    plain: Bytes,
}

impl Chunks {
    pub fn new(input: &Input, packing: Packing, place: Range<u64>) -> Self {
        Self { input: input.clone(), packing, unread: place, packed: Bytes::new(), plain: Bytes::new() }
    }

    fn take_packed(&mut self, length: usize) -> io::Result<Bytes> {
        if let Some(missing @ 1..) = length.checked_sub(self.packed.len()) {
            let left = self.unread.end - self.unread.start;
            if missing as u64 > left {
                return Err(damaged("a chunk is longer than its stream"));
            }
            let more = self.input.range(self.unread.start, left.min(READ_BYTES.max(missing as u64)))?;
            self.unread.start += more.len() as u64;
            self.packed = if self.packed.is_empty() { more } else { [&self.packed[..], &more].concat().into() };
        }
        Ok(self.packed.split_to(length))
    }

    fn next_chunk(&mut self) -> io::Result<Bytes> {
        let Packing { codec, chunk_bytes } = self.packing;
        if codec == Compression::None {
            return self.take_packed(READ_BYTES.min(self.unread.end - self.unread.start) as usize);
        }
        let header = self.take_packed(3)?.get_uint_le(3) as usize;
        let chunk = self.take_packed(header >> 1)?;
        let is_original = header & 1 == 1;
        if is_original {
            return Ok(chunk);
        }
        let mut rest = &chunk[..];
        let plain = match codec {
            Compression::Snappy => return Ok(Algorithm::Snappy.unpack(rest, chunk_bytes)?.into()),
            Compression::Lz4 => return Ok(Algorithm::Lz4.unpack(rest, chunk_bytes)?.into()),
            Compression::Lzo => return Ok(Algorithm::Lzo.unpack(rest, chunk_bytes)?.into()),
            Compression::Deflate => read_at_most(DeflateDecoder::new(&mut rest), chunk_bytes)?,
            codec => read_at_most(decompressor(codec, &mut rest)?, chunk_bytes)?,
        };
        match plain {
            Some(plain) if rest.is_empty() => Ok(plain.into()),
            Some(_) => Err(damaged("a chunk has bytes after its end")),
            None => Err(damaged(format_args!(
                "a chunk is larger than the file declares, or than {} MiB",
                MAX_CHUNK_BYTES >> 20
            ))),
        }
    }

    pub fn has_ended(&mut self) -> io::Result<bool> {
        while self.plain.is_empty() {
            if self.unread.is_empty() && self.packed.is_empty() {
                return Ok(true);
            }
            self.plain = self.next_chunk()?;
        }
        Ok(false)
    }

    #[inline]
    pub fn byte(&mut self) -> io::Result<u8> {
        if self.plain.is_empty() && self.has_ended()? {
            return Err(too_few());
        }
        Ok(self.plain.get_u8())
    }

    /// It allocates only for bytes that exist, whatever a damaged length claims.
    pub fn append_to(&mut self, out: &mut Vec<u8>, mut length: usize) -> io::Result<()> {
        while length > 0 {
            if self.has_ended()? {
                return Err(too_few());
            }
            let count = length.min(self.plain.len());
            out.extend_from_slice(&self.plain[..count]);
            self.plain.advance(count);
            length -= count;
        }
        Ok(())
    }

    pub fn finish(&mut self) -> io::Result<()> {
        if self.has_ended()? { Ok(()) } else { Err(too_many()) }
    }
}

#[cold]
fn too_few() -> io::Error {
    damaged("a stripe holds fewer rows than it declares")
}

#[cold]
pub fn too_many() -> io::Error {
    damaged("a stripe holds more than the rows that it declares")
}

impl Read for Chunks {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        self.has_ended()?;
        (&mut self.plain).reader().read(into)
    }
}
