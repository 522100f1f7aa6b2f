//! ORC's run-length encodings, for reading: of bytes, of bits, and both versions for integers.

use std::io;

use super::chunks::{Chunks, too_many};
use crate::formats::codecs::{damaged, from_zigzag, read_varint};

/// The bit widths that the five bits of a header stand for.
const WIDTHS: [u32; 32] = [
    1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 26, 28, 30, 32, 40, 48, 56,
    64,
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RunEncoding {
    Bytes,
    First,
    Second,
}

pub struct Integers {
    stream: Chunks,
    encoding: RunEncoding,
    is_signed: bool,
    run: Vec<i64>,
    taken: usize,
}

impl Integers {
    pub fn new(stream: Chunks, encoding: RunEncoding, is_signed: bool) -> Self {
        Self { stream, encoding, is_signed, run: Vec::new(), taken: 0 }
    }

    #[inline]
    pub fn next(&mut self) -> io::Result<i64> {
        if self.taken == self.run.len() {
            self.read_run()?;
        }
        self.taken += 1;
        Ok(self.run[self.taken - 1])
    }

    pub fn finish(&mut self) -> io::Result<()> {
        if self.taken < self.run.len() { Err(too_many()) } else { self.stream.finish() }
    }

    fn signed(&self, number: u64) -> i64 {
        if self.is_signed { from_zigzag(number) } else { number.cast_signed() }
    }

    fn single(&mut self) -> io::Result<i64> {
        if self.encoding == RunEncoding::Bytes {
            return Ok(self.stream.byte()?.cast_signed().into());
        }
        let number = read_varint(|| self.stream.byte())?;
        Ok(self.signed(number))
    }

    fn big_endian(&mut self, bytes: u8) -> io::Result<u64> {
        (0..bytes).try_fold(0, |number, _| Ok(number << 8 | u64::from(self.stream.byte()?)))
    }

    /// Adds `count` numbers of `width` bits each to the run.
    fn unpack(&mut self, count: usize, width: u32) -> io::Result<()> {
        let mut bits = 0_u128;
        let mut held = 0;
        for _ in 0..count {
            while held < width {
                bits = bits << 8 | u128::from(self.stream.byte()?);
                held += 8;
            }
            held -= width;
            self.run.push(((bits >> held) as u64 & (u64::MAX >> (64 - width))).cast_signed());
        }
        Ok(())
    }

    /// Every run has at least one value.
    fn read_run(&mut self) -> io::Result<()> {
        self.run.clear();
        self.taken = 0;
        let header = self.stream.byte()?;
        if self.encoding != RunEncoding::Second {
            return self.read_simple_run(header);
        }
        if header >> 6 == 0 {
            let number = self.big_endian((header >> 3) + 1)?;
            self.run.resize(usize::from(header & 7) + 3, self.signed(number));
            return Ok(());
        }
        let width_code = usize::from(header >> 1 & 31);
        let count = (usize::from(header & 1) << 8 | usize::from(self.stream.byte()?)) + 1;
        match header >> 6 {
            1 => {
                self.unpack(count, WIDTHS[width_code])?;
                if self.is_signed {
                    for number in &mut self.run {
                        *number = from_zigzag(number.cast_unsigned());
                    }
                }
                Ok(())
            }
            2 => self.read_patched_run(count, WIDTHS[width_code]),
            _ => self.read_delta_run(count, width_code),
        }
    }

    fn read_simple_run(&mut self, header: u8) -> io::Result<()> {
        if header >= 0x80 {
            for _ in 0..header.wrapping_neg() {
                let number = self.single()?;
                self.run.push(number);
            }
            return Ok(());
        }
        let step = if self.encoding == RunEncoding::Bytes { 0 } else { self.stream.byte()?.cast_signed() };
        let first = self.single()?;
        self.run.extend((0..i64::from(header) + 3).map(|index| first.wrapping_add(index * i64::from(step))));
        Ok(())
    }

    /// A first value and a first step. The other steps have that one's sign, and are the same if they have no width.
    fn read_delta_run(&mut self, count: usize, width_code: usize) -> io::Result<()> {
        let first = self.single()?;
        let step = from_zigzag(read_varint(|| self.stream.byte())?);
        if width_code == 0 {
            self.run.extend((0..count as i64).map(|index| first.wrapping_add(step.wrapping_mul(index))));
            return Ok(());
        }
        self.run.extend([first, first.wrapping_add(step)]);
        self.unpack(count.checked_sub(2).ok_or_else(|| damaged("a run is too short"))?, WIDTHS[width_code])?;
        for index in 2..count {
            let before = self.run[index - 1];
            let size = self.run[index];
            self.run[index] = if step < 0 { before.wrapping_sub(size) } else { before.wrapping_add(size) };
        }
        Ok(())
    }

    /// Narrow distances from a base, and then the high bits of the few that are wide.
    fn read_patched_run(&mut self, count: usize, width: u32) -> io::Result<()> {
        let wrong = || damaged("a run has patches that do not fit it");
        let sizes = self.stream.byte()?;
        let list = self.stream.byte()?;
        let base_bytes = (sizes >> 5) + 1;
        let patch_width = WIDTHS[usize::from(sizes & 31)];
        let gap_width = u32::from(list >> 5) + 1;
        let entry_width = WIDTHS.into_iter().find(|width| *width >= patch_width + gap_width).ok_or_else(wrong)?;
        // The base has a sign bit and a magnitude.
        let base = self.big_endian(base_bytes)?;
        let sign = 1 << (base_bytes * 8 - 1);
        let base = if base & sign == 0 { base.cast_signed() } else { -(base ^ sign).cast_signed() };
        self.unpack(count, width)?;
        self.unpack(usize::from(list & 31), entry_width)?;
        let mut place = 0;
        for entry in self.run.split_off(count) {
            let entry = entry.cast_unsigned();
            place += (entry >> patch_width) as usize;
            let high_bits = (entry & ((1 << patch_width) - 1)).checked_shl(width).ok_or_else(wrong)?;
            *self.run.get_mut(place).ok_or_else(wrong)? |= high_bits.cast_signed();
        }
        for number in &mut self.run {
            *number = number.wrapping_add(base);
        }
        Ok(())
    }
}

/// Eight to a byte, the highest first.
pub struct Bits {
    bytes: Integers,
    byte: u8,
    left: u8,
}

impl Bits {
    pub fn new(stream: Chunks) -> Self {
        Self { bytes: Integers::new(stream, RunEncoding::Bytes, true), byte: 0, left: 0 }
    }

    #[inline]
    pub fn next(&mut self) -> io::Result<bool> {
        if self.left == 0 {
            self.byte = self.bytes.next()? as u8;
            self.left = 8;
        }
        self.left -= 1;
        Ok(self.byte >> self.left & 1 == 1)
    }

    pub fn finish(&mut self) -> io::Result<()> {
        self.bytes.finish()
    }
}
