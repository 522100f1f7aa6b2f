//! Checks each packed chunk, since `orc-rust` unpacks it without a limit, and panics at a damaged one.

use std::io::{self, Read};

use bytes::Bytes;
use flate2::read::DeflateDecoder;
use orc_rust::proto::{CalendarKind, CompressionKind, Footer, PostScript};
use orc_rust::reader::ChunkReader;
use prost::Message;

use crate::formats::Input;
use crate::formats::input::Stream;
use crate::model::batch::MAX_ROW_BYTES;

/// A chunk's header cannot describe a longer one that is not packed, so no writer makes one.
const MAX_CHUNK_BYTES: usize = 8 << 20;
const USUAL_BLOCK_BYTES: u64 = 256 << 10;

pub struct CheckedInput {
    input: Input,
    codec: CompressionKind,
    /// All the room that `orc-rust` gives a chunk of LZ4.
    block_bytes: usize,
    /// Each range that is read before this is one whole stream.
    stripes_end: u64,
    pub is_julian: bool,
}

impl CheckedInput {
    pub fn new(input: &Input) -> io::Result<Self> {
        let before = |end: u64, length: u64| {
            let start = end.checked_sub(length).ok_or_else(|| io::Error::other("its end is damaged"))?;
            Ok::<_, io::Error>((start, input.file.read_at(start, length as usize)?))
        };
        let (end, length) = before(input.file.length(), 1)?;
        let (end, script) = before(end, length[0].into())?;
        let script = PostScript::decode(script)?;
        let (stripes_end, footers) = before(end, script.footer_length().saturating_add(script.metadata_length()))?;
        let block_bytes = script.compression_block_size.unwrap_or(USUAL_BLOCK_BYTES) as usize;
        if block_bytes > MAX_CHUNK_BYTES {
            return Err(too_large());
        }
        let checked =
            Self { input: input.clone(), codec: script.compression(), block_bytes, stripes_end, is_julian: false };
        checked.check(&footers)?;
        let footer = checked.unpacked(&footers[script.metadata_length() as usize..], true)?;
        Ok(Self { is_julian: Footer::decode(&footer[..])?.calendar() == CalendarKind::JulianGregorian, ..checked })
    }

    fn check(&self, stream: &[u8]) -> io::Result<()> {
        self.unpacked(stream, false).map(drop)
    }

    /// Without `is_kept`, it only checks.
    fn unpacked(&self, mut stream: &[u8], is_kept: bool) -> io::Result<Vec<u8>> {
        let mut all = Vec::new();
        while self.codec != CompressionKind::None && !stream.is_empty() {
            let cut_short = || io::Error::other("a chunk is cut short");
            let (&[low, middle, high], rest) = stream.split_first_chunk().ok_or_else(cut_short)?;
            let length = u32::from_le_bytes([low, middle, high, 0]) as usize / 2;
            let chunk;
            (chunk, stream) = rest.split_at_checked(length).ok_or_else(cut_short)?;
            let mut plain = Vec::new();
            let mut read = |unpacked: &mut dyn Read| unpacked.take(MAX_CHUNK_BYTES as u64 + 1).read_to_end(&mut plain);
            match self.codec {
                _ if low & 1 == 1 => plain.extend(chunk),
                CompressionKind::Zlib => drop(read(&mut DeflateDecoder::new(chunk))?),
                CompressionKind::Zstd => drop(read(&mut zstd::Decoder::new(chunk)?)?),
                CompressionKind::Snappy if snap::raw::decompress_len(chunk)? > MAX_CHUNK_BYTES => {
                    return Err(too_large());
                }
                CompressionKind::Snappy => plain = snap::raw::Decoder::new().decompress_vec(chunk)?,
                CompressionKind::Lz4 => {
                    plain = lz4_flex::decompress(chunk, self.block_bytes).map_err(io::Error::other)?
                }
                _ => {
                    plain = vec![0; MAX_CHUNK_BYTES];
                    let length = lzokay::decompress::decompress(chunk, &mut plain).map_err(io::Error::other)?;
                    plain.truncate(length);
                }
            }
            if plain.len() > MAX_CHUNK_BYTES || all.len() > MAX_ROW_BYTES {
                return Err(too_large());
            }
            all.extend(plain.iter().take_while(|_| is_kept));
        }
        all.extend(stream.iter().take_while(|_| is_kept));
        Ok(all)
    }
}

fn too_large() -> io::Error {
    io::Error::other(format!("a chunk is over {} MiB", MAX_CHUNK_BYTES >> 20))
}

impl ChunkReader for CheckedInput {
    type T = Stream;

    fn len(&self) -> u64 {
        self.input.file.length()
    }

    fn get_read(&self, start: u64) -> io::Result<Stream> {
        Ok(self.input.stream(start, self.input.file.best_read_bytes()))
    }

    fn get_bytes(&self, start: u64, length: u64) -> io::Result<Bytes> {
        let bytes = self.input.range(start, length)?;
        if start + length <= self.stripes_end {
            self.check(&bytes)?;
        }
        Ok(bytes)
    }
}
