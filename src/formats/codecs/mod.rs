//! Compression as Hadoop's codecs frame it, for whole files and for the blocks of a SequenceFile.

mod blocks;
mod lzop;
mod streams;

use std::io::{self, Read, Write};

use bzip2::read::MultiBzDecoder;
use bzip2::write::BzEncoder;
use flate2::read::MultiGzDecoder;
use flate2::write::{DeflateEncoder, GzEncoder, ZlibEncoder};
use liblzma::read::XzDecoder;

use self::blocks::BlockWriter;
pub use self::blocks::{Algorithm, BlockReader};
pub use self::lzop::MAGIC as LZOP_MAGIC;
use self::lzop::{LzopReader, LzopWriter};
use self::streams::{BrotliStream, ZlibStreams};
use crate::data::batch::MAX_ROW_BYTES;
use crate::data::compression::Compression;
use crate::data::memory::Hold;
use crate::formats::counted::Counted;

/// Compressing is the slowest step of a run, and the higher levels gain little.
const DEFLATE_LEVEL: flate2::Compression = flate2::Compression::new(4);
/// Enough for the dictionary of `xz -9`, which is 64 MiB.
const XZ_MEMORY_BYTES: u64 = 256 << 20;

/// Compresses what it is written into a `W`.
pub trait Compressor<W>: Write + Send {
    /// Writes the end of the compressed stream, and gives the output back.
    fn end(self: Box<Self>) -> io::Result<W>;
}

macro_rules! ends_by_finish {
    ($($encoder:ty),+) => {$(
        impl<W: Write + Send> Compressor<W> for $encoder {
            fn end(self: Box<Self>) -> io::Result<W> {
                self.finish()
            }
        }
    )+};
}
ends_by_finish!(
    GzEncoder<W>,
    ZlibEncoder<W>,
    BzEncoder<W>,
    zstd::Encoder<'static, W>,
    BlockWriter<W>,
    LzopWriter<W>,
    Plain<W>
);

struct Plain<W>(W);

impl<W> Plain<W> {
    fn finish(self) -> io::Result<W> {
        Ok(self.0)
    }
}

impl<W: Write> Write for Plain<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

pub fn compressor<W: Write + Send + 'static>(codec: Compression, out: W) -> io::Result<Box<dyn Compressor<W>>> {
    Ok(match codec {
        Compression::None => Box::new(Plain(out)),
        Compression::Gzip => Box::new(GzEncoder::new(out, DEFLATE_LEVEL)),
        Compression::Deflate => Box::new(ZlibEncoder::new(out, DEFLATE_LEVEL)),
        Compression::Bzip2 => Box::new(BzEncoder::new(out, bzip2::Compression::best())),
        Compression::Zstd => {
            let mut encoder = zstd::Encoder::new(out, zstd::DEFAULT_COMPRESSION_LEVEL)?;
            encoder.include_checksum(true)?;
            Box::new(encoder)
        }
        Compression::Snappy => Box::new(BlockWriter::new(Algorithm::Snappy, out)),
        Compression::Lz4 => Box::new(BlockWriter::new(Algorithm::Lz4, out)),
        Compression::Lzo => Box::new(BlockWriter::new(Algorithm::Lzo, out)),
        Compression::Lzop => Box::new(LzopWriter::start(out)?),
        Compression::Xz | Compression::Brotli => {
            return Err(io::Error::other(format!("{}, which Ladle only reads. Use another codec", codec.name())));
        }
    })
}

pub fn pack(codec: Compression, bytes: &[u8]) -> io::Result<Vec<u8>> {
    let mut packer = compressor(codec, Vec::new())?;
    packer.write_all(bytes).and_then(|()| packer.end())
}

/// Without zlib's header, as Avro and ORC have it.
pub fn raw_deflate(bytes: &[u8]) -> io::Result<Vec<u8>> {
    let mut packer = DeflateEncoder::new(Vec::new(), DEFLATE_LEVEL);
    packer.write_all(bytes).and_then(|()| packer.finish())
}

pub fn decompressor<'a>(codec: Compression, input: impl Read + 'a) -> io::Result<Box<dyn Read + 'a>> {
    Ok(match codec {
        Compression::None => Box::new(input),
        Compression::Gzip => Box::new(MultiGzDecoder::new(input)),
        Compression::Deflate => Box::new(ZlibStreams::new(input)),
        Compression::Bzip2 => Box::new(MultiBzDecoder::new(input)),
        Compression::Zstd => Box::new(zstd::Decoder::new(input)?),
        Compression::Snappy => Box::new(BlockReader::new(Algorithm::Snappy, input)),
        Compression::Lz4 => Box::new(BlockReader::new(Algorithm::Lz4, input)),
        Compression::Lzo => Box::new(BlockReader::new(Algorithm::Lzo, input)),
        Compression::Lzop => Box::new(LzopReader::new(input)),
        Compression::Xz => {
            let stream = liblzma::stream::Stream::new_stream_decoder(XZ_MEMORY_BYTES, liblzma::stream::CONCATENATED)?;
            Box::new(XzDecoder::new_stream(input, stream))
        }
        Compression::Brotli => Box::new(BrotliStream::new(input)),
    })
}

/// All that one block of a container file unpacks to.
pub fn read_block(unpacked: impl Read, hold: &mut Hold) -> io::Result<Vec<u8>> {
    read_at_most(Counted::new(unpacked, hold), MAX_ROW_BYTES - 1)?.ok_or_else(too_large)
}

/// `None` where there is more than `limit`. It allocates only for bytes that exist.
pub fn read_at_most(unpacked: impl Read, limit: usize) -> io::Result<Option<Vec<u8>>> {
    let mut plain = Vec::new();
    let length = unpacked.take(limit as u64 + 1).read_to_end(&mut plain)?;
    if length > limit {
        return Ok(None);
    }
    Ok(Some(plain))
}

pub fn damaged(what: impl std::fmt::Display) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, format!("{what}. The file is damaged"))
}

/// A number of seven bits a byte, the lowest first.
#[inline]
pub fn read_varint(mut next_byte: impl FnMut() -> io::Result<u8>) -> io::Result<u64> {
    let mut number = 0;
    for shift in (0..64).step_by(7) {
        let byte = next_byte()?;
        if shift == 63 && byte > 1 {
            break;
        }
        number |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Ok(number);
        }
    }
    Err(damaged("a number has more than 64 bits"))
}

#[inline]
pub fn from_zigzag(number: u64) -> i64 {
    (number >> 1).cast_signed() ^ -(number & 1).cast_signed()
}

#[inline]
pub fn read_byte(input: &mut impl Read) -> io::Result<u8> {
    let mut byte = [0];
    input.read_exact(&mut byte).map_err(|error| match error.kind() {
        io::ErrorKind::UnexpectedEof => damaged("a part of it ends too early"),
        _ => error,
    })?;
    Ok(byte[0])
}

pub fn too_large() -> io::Error {
    io::Error::other(format!("a block is damaged, or over {} MiB", MAX_ROW_BYTES >> 20))
}

/// A big-endian number, or `None` where the input ends before it.
pub fn read_length(input: &mut impl Read) -> io::Result<Option<u32>> {
    let mut bytes = Vec::with_capacity(4);
    input.take(4).read_to_end(&mut bytes)?;
    match bytes.first_chunk() {
        Some(number) => Ok(Some(u32::from_be_bytes(*number))),
        None if bytes.is_empty() => Ok(None),
        None => Err(io::ErrorKind::UnexpectedEof.into()),
    }
}

/// Replaces what `into` holds. It allocates only for bytes that exist, whatever a damaged length claims.
pub fn read_bytes(input: &mut impl Read, length: u64, into: &mut Vec<u8>) -> io::Result<()> {
    into.clear();
    if input.take(length).read_to_end(into)? as u64 == length {
        Ok(())
    } else {
        Err(io::ErrorKind::UnexpectedEof.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_codec_reads_what_it_wrote_and_notices_a_cut() {
        let mut random = fastrand::Rng::with_seed(5);
        let plain: Vec<u8> = (0..150_000).map(|index| if index % 9000 < 4000 { random.u8(..) } else { b'a' }).collect();
        for codec in Compression::CODECS {
            let mut compressor = compressor(codec, Vec::new()).unwrap();
            for piece in plain.chunks(70_001) {
                compressor.write_all(piece).unwrap();
            }
            let packed = compressor.end().unwrap();
            let unpack = |packed: &[u8]| {
                let mut plain = Vec::new();
                decompressor(codec, packed)?.read_to_end(&mut plain).map(|_| plain)
            };
            assert!(unpack(&packed).unwrap() == plain, "{codec:?}");
            assert!(unpack(&packed[..packed.len() - 5]).is_err(), "{codec:?}");
            assert!(unpack(&packed.repeat(2)).unwrap() == plain.repeat(2), "{codec:?}");
            assert!(unpack(&[&packed[..], b"1,more\n"].concat()).is_err(), "{codec:?}");
        }
    }
}
