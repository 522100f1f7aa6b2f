//! Hadoop's frame for Snappy, LZ4 and LZO: a block's plain length, and then its packed chunks, each after its length.

use std::io::{self, ErrorKind, Read, Write};

use super::{damaged, read_bytes, read_length};

/// Packed, this still fits the 64 KiB that the oldest of Hadoop's readers have.
pub const BLOCK_BYTES: usize = 60_000;
/// The most that one chunk may unpack to. Hadoop's writers stay below 256 KiB unless they are told otherwise.
const MAX_CHUNK_BYTES: usize = 16 << 20;
/// None of the three makes more than this of one packed byte.
const MAX_RATIO: usize = 256;

#[derive(Clone, Copy)]
pub enum Algorithm {
    Snappy,
    Lz4,
    Lzo,
}

impl Algorithm {
    pub fn pack(self, plain: &[u8]) -> io::Result<Vec<u8>> {
        match self {
            Self::Snappy => Ok(snap::raw::Encoder::new().compress_vec(plain)?),
            Self::Lz4 => Ok(lz4_flex::block::compress(plain)),
            Self::Lzo => lzokay::compress::compress(plain).map_err(io::Error::other),
        }
    }

    /// One chunk without a frame, of at most `limit` bytes. A damaged length cannot make it take much memory.
    pub fn unpack(self, packed: &[u8], limit: usize) -> io::Result<Vec<u8>> {
        let mut room = limit.min(packed.len().saturating_mul(MAX_RATIO));
        if let Self::Snappy = self {
            room = room.min(snap::raw::decompress_len(packed).map_err(damaged)?);
        }
        let mut plain = vec![0; room];
        let length = match self {
            Self::Snappy => snap::raw::Decoder::new().decompress(packed, &mut plain).map_err(damaged)?,
            Self::Lz4 => lz4_flex::block::decompress_into(packed, &mut plain).map_err(damaged)?,
            Self::Lzo => lzokay::decompress::decompress(packed, &mut plain).map_err(damaged)?,
        };
        plain.truncate(length);
        Ok(plain)
    }
}

pub struct BlockWriter<W> {
    algorithm: Algorithm,
    out: W,
    is_empty: bool,
}

impl<W: Write> BlockWriter<W> {
    pub fn new(algorithm: Algorithm, out: W) -> Self {
        Self { algorithm, out, is_empty: true }
    }

    pub fn finish(mut self) -> io::Result<W> {
        if self.is_empty {
            self.out.write_all(&[0; 4])?;
        }
        Ok(self.out)
    }
}

impl<W: Write> Write for BlockWriter<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut framed = Vec::new();
        for plain in bytes.chunks(BLOCK_BYTES) {
            let packed = self.algorithm.pack(plain)?;
            framed.extend([plain.len(), packed.len()].map(|length| (length as u32).to_be_bytes()).as_flattened());
            framed.extend(packed);
            self.is_empty = false;
        }
        self.out.write_all(&framed).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

pub struct BlockReader<R> {
    algorithm: Algorithm,
    input: R,
    /// How much of the current block has not been unpacked.
    block_left: usize,
    max_chunk_bytes: usize,
    packed: Vec<u8>,
    plain: Vec<u8>,
    unread: std::ops::Range<usize>,
}

impl<R: Read> BlockReader<R> {
    pub fn new(algorithm: Algorithm, input: R) -> Self {
        Self::with_chunks_of(MAX_CHUNK_BYTES, algorithm, input)
    }

    pub fn with_chunks_of(max_chunk_bytes: usize, algorithm: Algorithm, input: R) -> Self {
        Self { algorithm, input, block_left: 0, max_chunk_bytes, packed: Vec::new(), plain: Vec::new(), unread: 0..0 }
    }
}

impl<R: Read> Read for BlockReader<R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        while self.unread.is_empty() {
            match (read_length(&mut self.input)?, self.block_left) {
                (None, 0) => return Ok(0),
                (None, _) => return Err(ErrorKind::UnexpectedEof.into()),
                (Some(length), 0) => self.block_left = length as usize,
                (Some(length), _) if length as usize > 2 * self.max_chunk_bytes + 64 => {
                    return Err(damaged("a chunk is too long"));
                }
                (Some(length), left) => {
                    read_bytes(&mut self.input, length.into(), &mut self.packed)?;
                    self.plain = self.algorithm.unpack(&self.packed, left.min(self.max_chunk_bytes))?;
                    self.unread = 0..self.plain.len();
                    self.block_left -= self.unread.len();
                }
            }
        }
        let count = (&self.plain[self.unread.clone()]).read(into)?;
        self.unread.start += count;
        Ok(count)
    }
}
