//! The container of the program `lzop` and of Hadoop's `LzopCodec`: a header, and blocks of LZO with checksums.

use std::io::{self, ErrorKind, Read, Write};

use bytes::{Buf, BufMut, Bytes};

use super::blocks::{Algorithm, BLOCK_BYTES};
use super::{damaged, read_bytes, read_length};

pub const MAGIC: &[u8] = b"\x89LZO\0\r\n\x1a\n";
/// Of lzop itself, of its library, and the oldest lzop that can unpack the file.
const VERSIONS: [u16; 3] = [0x1010, 0x2050, FIRST_VERSION];
/// Headers before this one lack some fields.
const FIRST_VERSION: u16 = 0x0940;
/// The versions, the method, the level, the flags, a mode, a time and the length of a name.
const FIXED_HEADER_BYTES: u64 = 25;
/// lzop's own blocks have 256 KiB.
const MAX_BLOCK_BYTES: u32 = 16 << 20;

const ADLER_OF_PLAIN: u32 = 0x1;
const ADLER_OF_PACKED: u32 = 0x2;
const CRC_OF_PLAIN: u32 = 0x100;
const CRC_OF_PACKED: u32 = 0x200;
const CRC_OF_HEADER: u32 = 0x1000;
/// An extra field, several parts, a filter, and the bits that are reserved.
const UNSUPPORTED: u32 = 0x40 | 0x400 | 0x800 | 0xf_c000;

type Sum = fn(&[u8]) -> u32;

fn adler32(bytes: &[u8]) -> u32 {
    const MODULUS: u32 = 65_521;
    /// The most bytes whose sums cannot overflow.
    const STEP_BYTES: usize = 5552;
    let (mut low, mut high) = (1, 0);
    for step in bytes.chunks(STEP_BYTES) {
        for byte in step {
            low += u32::from(*byte);
            high += low;
        }
        low %= MODULUS;
        high %= MODULUS;
    }
    high << 16 | low
}

pub struct LzopWriter<W>(W);

impl<W: Write> LzopWriter<W> {
    pub fn start(mut out: W) -> io::Result<Self> {
        let mut header = VERSIONS.map(u16::to_be_bytes).concat();
        // The method LZO1X-1, at its usual level.
        header.extend([1, 5]);
        header.put_u32(ADLER_OF_PLAIN);
        // The mode of a plain file that all may read.
        header.put_u32(0o100_644);
        // It has no time and no name.
        header.resize(FIXED_HEADER_BYTES as usize, 0);
        header.put_u32(adler32(&header));
        out.write_all(&[MAGIC, &header].concat()).map(|()| Self(out))
    }

    pub fn finish(mut self) -> io::Result<W> {
        self.0.write_all(&[0; 4]).map(|()| self.0)
    }
}

impl<W: Write> Write for LzopWriter<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut framed = Vec::new();
        for plain in bytes.chunks(BLOCK_BYTES) {
            let packed = Algorithm::Lzo.pack(plain)?;
            let stored = if packed.len() < plain.len() { &packed } else { plain };
            framed.put_u32(plain.len() as u32);
            framed.put_u32(stored.len() as u32);
            framed.put_u32(adler32(plain));
            framed.extend_from_slice(stored);
        }
        self.0.write_all(&framed).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Reads one file after another, as `cat` leaves them.
pub struct LzopReader<R> {
    input: R,
    /// Those of the header. `None` before it, and after the last block.
    flags: Option<u32>,
    plain: Bytes,
}

impl<R: Read> LzopReader<R> {
    pub fn new(input: R) -> Self {
        Self { input, flags: None, plain: Bytes::new() }
    }

    fn number(&mut self) -> io::Result<u32> {
        read_length(&mut self.input)?.ok_or_else(|| ErrorKind::UnexpectedEof.into())
    }

    fn bytes(&mut self, length: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        read_bytes(&mut self.input, length, &mut bytes).map(|()| bytes)
    }

    /// Gives its flags, or `None` at the end of the input.
    fn header(&mut self) -> io::Result<Option<u32>> {
        let mut magic = Vec::new();
        if (&mut self.input).take(MAGIC.len() as u64).read_to_end(&mut magic)? == 0 {
            return Ok(None);
        }
        if magic != MAGIC {
            return Err(damaged("it has bytes that are not lzop's"));
        }
        let mut header = self.bytes(FIXED_HEADER_BYTES)?;
        let version = (&header[..]).get_u16();
        let method = header[6];
        let flags = (&header[8..]).get_u32();
        if version < FIRST_VERSION || !(1..=3).contains(&method) || flags & UNSUPPORTED != 0 {
            return Err(io::Error::other(
                "it uses a filter or another feature that Ladle does not support. Unpack it with lzop -d",
            ));
        }
        let name_bytes = header[header.len() - 1];
        header.extend(self.bytes(name_bytes.into())?);
        let sum = if flags & CRC_OF_HEADER == 0 { adler32(&header) } else { crc32fast::hash(&header) };
        if self.number()? != sum {
            return Err(damaged("its header fails its checksum"));
        }
        Ok(Some(flags))
    }

    /// Reads the checksums that a block has, each with the function that makes it.
    fn sums(&mut self, has_adler: bool, has_crc: bool) -> io::Result<Vec<(Sum, u32)>> {
        let kinds: [(bool, Sum); 2] = [(has_adler, adler32), (has_crc, crc32fast::hash)];
        kinds.into_iter().filter(|(is_there, _)| *is_there).map(|(_, sum)| Ok((sum, self.number()?))).collect()
    }

    /// `None` after the last.
    fn block(&mut self, flags: u32) -> io::Result<Option<Vec<u8>>> {
        let plain_bytes = self.number()?;
        if plain_bytes == 0 {
            return Ok(None);
        }
        let stored_bytes = self.number()?;
        if plain_bytes > MAX_BLOCK_BYTES || stored_bytes > plain_bytes {
            return Err(damaged("a block is too long"));
        }
        let is_packed = stored_bytes < plain_bytes;
        let has = |flag| flags & flag != 0;
        let of_plain = self.sums(has(ADLER_OF_PLAIN), has(CRC_OF_PLAIN))?;
        let of_packed = self.sums(is_packed && has(ADLER_OF_PACKED), is_packed && has(CRC_OF_PACKED))?;
        let mut block = self.bytes(stored_bytes.into())?;
        check(&of_packed, &block)?;
        if is_packed {
            block = Algorithm::Lzo.unpack(&block, plain_bytes as usize)?;
        }
        if block.len() != plain_bytes as usize {
            return Err(damaged("a block does not have the size that it declares"));
        }
        check(&of_plain, &block).map(|()| Some(block))
    }
}

fn check(sums: &[(Sum, u32)], bytes: &[u8]) -> io::Result<()> {
    if sums.iter().all(|(sum, stored)| sum(bytes) == *stored) {
        Ok(())
    } else {
        Err(damaged("a block fails its checksum"))
    }
}

impl<R: Read> Read for LzopReader<R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        while self.plain.is_empty() {
            if self.flags.is_none() {
                self.flags = self.header()?;
            }
            let Some(flags) = self.flags else { return Ok(0) };
            match self.block(flags)? {
                Some(block) => self.plain = block.into(),
                None => self.flags = None,
            }
        }
        (&mut self.plain).reader().read(into)
    }
}
