//! The repetition levels of a page. The crate would decode a whole row at once, however long its lists are, so it is
//! given the page without them, and takes each entry for a row.

use std::io;

use bytes::{Buf, Bytes};
use parquet::basic::Encoding;
use parquet::column::page::Page;

use crate::formats::codecs::{damaged, read_varint};

/// Levels in runs, each of one repeated level or of several that are packed into bits.
#[derive(Default)]
pub struct Repetitions {
    runs: Bytes,
    width: u32,
    left_in_run: u64,
    /// `None` in a packed run.
    repeated: Option<i16>,
    bits: u32,
    bit_count: u32,
}

fn ended() -> io::Error {
    damaged("a page has fewer levels than values")
}

impl Repetitions {
    /// Takes them from the start of a data page. `highest` is the column's highest level, which is above 0.
    pub fn cut_from(page: &mut Page, highest: i16) -> io::Result<Self> {
        let (buffer, length) = match page {
            Page::DataPage { buf, rep_level_encoding: Encoding::RLE, .. } => {
                let length = buf.try_get_u32_le().map_err(|_| ended())?;
                (buf, length)
            }
            Page::DataPageV2 { buf, rep_levels_byte_len, .. } => (buf, std::mem::take(rep_levels_byte_len)),
            _ => return Err(io::Error::other("its lists have an encoding from before Parquet 1.0. Write it again")),
        };
        if buffer.len() < length as usize {
            return Err(ended());
        }
        Ok(Self { runs: buffer.split_to(length as usize), width: highest.ilog2() + 1, ..Self::default() })
    }

    fn byte(&mut self) -> io::Result<u8> {
        self.runs.try_get_u8().map_err(|_| ended())
    }

    pub fn next(&mut self) -> io::Result<i16> {
        while self.left_in_run == 0 {
            let header = read_varint(|| self.byte())?;
            self.left_in_run = header >> 1;
            if header & 1 == 1 {
                self.left_in_run = self.left_in_run.saturating_mul(8);
                self.repeated = None;
            } else {
                // The footer limits the depth of a schema, so that a level fits one byte.
                self.repeated = Some(self.byte()?.into());
            }
        }
        self.left_in_run -= 1;
        if let Some(level) = self.repeated {
            return Ok(level);
        }
        if self.bit_count < self.width {
            self.bits |= u32::from(self.byte()?) << self.bit_count;
            self.bit_count += 8;
        }
        let level = self.bits & ((1 << self.width) - 1);
        self.bits >>= self.width;
        self.bit_count -= self.width;
        Ok(level as i16)
    }
}
