//! Encoded columns, and how they are joined into rows.

use arrow_array::{Array, ArrowPrimitiveType, BinaryArray, PrimitiveArray};
use arrow_buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use wide::u8x16;

use crate::data::error::Result;

/// Most values are short. Copying a fixed length and cutting it back beats a call to `memcpy`.
const SHORT: usize = 32;

#[inline]
fn copy(out: &mut Vec<u8>, source: &[u8], start: usize, length: usize) {
    match source[start..].first_chunk::<SHORT>() {
        Some(chunk) if length <= SHORT => push_start(out, chunk, length),
        _ => out.extend_from_slice(&source[start..start + length]),
    }
}

/// Appends the first `length` bytes of `chunk`.
#[inline]
pub fn push_start<const N: usize>(out: &mut Vec<u8>, chunk: &[u8; N], length: usize) {
    let end = out.len() + length;
    out.extend_from_slice(chunk);
    out.truncate(end);
}

/// The rows that are NULL. Arrow's builder costs several calls for each, which shows in a sparse table.
#[derive(Default)]
pub struct NullRows(Vec<u8>);

impl NullRows {
    #[inline]
    pub fn add(&mut self, row: usize) {
        if row / 8 >= self.0.len() {
            self.0.resize(row / 4 + 64, u8::MAX);
        }
        self.0[row / 8] &= !(1 << (row % 8));
    }

    pub fn among(mut self, rows: usize) -> Option<NullBuffer> {
        if self.0.is_empty() {
            return None;
        }
        self.0.resize(rows.div_ceil(8), u8::MAX);
        Some(BooleanBuffer::new(self.0.into(), 0, rows).into())
    }
}

pub struct FieldsBuilder {
    pub bytes: Vec<u8>,
    offsets: Vec<i32>,
    nulls: NullRows,
}

impl FieldsBuilder {
    pub fn new(rows: usize, bytes: usize) -> Self {
        let mut offsets = Vec::with_capacity(rows + 1);
        offsets.push(0);
        Self { bytes: Vec::with_capacity(bytes + SHORT), offsets, nulls: NullRows::default() }
    }

    #[inline]
    pub fn copy(&mut self, source: &[u8], start: usize, length: usize) {
        copy(&mut self.bytes, source, start, length);
    }

    /// Ends the field that was appended to `bytes`.
    #[inline]
    pub fn end(&mut self) {
        self.offsets.push(self.bytes.len() as i32);
    }

    #[inline]
    pub fn end_null(&mut self) {
        self.nulls.add(self.offsets.len() - 1);
        self.end();
    }

    pub fn finish(self) -> BinaryArray {
        let nulls = self.nulls.among(self.offsets.len() - 1);
        BinaryArray::new(OffsetBuffer::new(self.offsets.into()), self.bytes.into(), nulls)
    }
}

/// Encodes each value that is not NULL. A NULL stays one, and has `null` as its bytes.
#[inline]
pub fn encode_each<T: ArrowPrimitiveType>(
    array: &PrimitiveArray<T>,
    null: &[u8],
    mut encode: impl FnMut(usize, T::Native, &mut Vec<u8>) -> Result<()>,
) -> Result<BinaryArray> {
    let mut fields = FieldsBuilder::new(array.len(), array.len() * 16);
    let nulls = array.nulls();
    for (row, value) in array.values().iter().enumerate() {
        if nulls.is_some_and(|nulls| nulls.is_null(row)) {
            fields.bytes.extend_from_slice(null);
            fields.end_null();
        } else {
            encode(row, *value, &mut fields.bytes)?;
            fields.end();
        }
    }
    Ok(fields.finish())
}

/// Rewrites every field, NULLs included.
#[inline]
pub fn rewrite(
    array: &BinaryArray,
    mut encode: impl FnMut(usize, Option<&[u8]>, &mut Vec<u8>) -> Result<()>,
) -> Result<BinaryArray> {
    let mut fields = FieldsBuilder::new(array.len(), used_bytes(array).len() + array.len() * 4);
    for (row, value) in array.iter().enumerate() {
        encode(row, value, &mut fields.bytes)?;
        fields.end();
    }
    Ok(fields.finish())
}

/// The bytes of all fields together, for one search in place of one for each.
pub fn used_bytes(array: &BinaryArray) -> &[u8] {
    let offsets = array.value_offsets();
    &array.value_data()[offsets[0] as usize..offsets[array.len()] as usize]
}

/// What stands around the fields of a row.
#[derive(Clone, Copy)]
pub struct Punctuation<'a> {
    pub start: &'a [u8],
    pub separator: &'a [u8],
    pub end: &'a [u8],
}

impl Punctuation<'_> {
    pub const NONE: Self = Self { start: b"", separator: b"", end: b"" };
}

/// Seven bits a byte, the lowest first.
#[inline]
pub fn push_varint(out: &mut Vec<u8>, mut number: u128) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

#[inline]
pub fn push_zigzag(out: &mut Vec<u8>, number: i64) {
    push_varint(out, ((number << 1) ^ (number >> 63)).cast_unsigned().into());
}

/// Appends the columns row by row.
pub fn interleave(columns: &[BinaryArray], punctuation: Punctuation, out: &mut Vec<u8>) {
    let Punctuation { start, separator, end } = punctuation;
    let rows = columns.first().map_or(0, Array::len);
    let mut at = out.len();
    let marks = start.len() + separator.len() * columns.len().saturating_sub(1) + end.len();
    let length = at + rows * marks + columns.iter().map(|column| used_bytes(column).len()).sum::<usize>();
    // With the room made first, the position stays in a register.
    out.resize(length + SHORT + separator.len(), 0);
    let columns: Vec<_> = columns.iter().map(|column| (column.value_offsets(), column.value_data())).collect();
    let room = &mut out[..];
    let put = |room: &mut [u8], at: usize, mark: &[u8]| {
        match mark {
            [] => {}
            [byte] => room[at] = *byte,
            bytes => room[at..][..bytes.len()].copy_from_slice(bytes),
        }
        at + mark.len()
    };
    for row in 0..rows {
        at = put(room, at, start);
        for (offsets, bytes) in &columns {
            let value = &bytes[offsets[row] as usize..];
            let size = (offsets[row + 1] - offsets[row]) as usize;
            match value.first_chunk::<SHORT>() {
                Some(chunk) if size <= SHORT => room[at..at + SHORT].copy_from_slice(chunk),
                _ => room[at..at + size].copy_from_slice(&value[..size]),
            }
            at = put(room, at + size, separator);
        }
        at = put(room, at - separator.len(), end);
    }
    out.truncate(length);
}

/// A set of bytes to search for.
#[derive(Clone)]
pub struct ByteSet {
    members: Vec<u8>,
    table: [bool; 256],
    /// Each member, sixteen times.
    vectors: Vec<u8x16>,
}

impl ByteSet {
    pub fn new(members: impl IntoIterator<Item = u8>) -> Self {
        let mut set = Self { members: Vec::new(), table: [false; 256], vectors: Vec::new() };
        for byte in members {
            if !std::mem::replace(&mut set.table[usize::from(byte)], true) {
                set.members.push(byte);
                set.vectors.push(u8x16::splat(byte));
            }
        }
        set
    }

    #[inline]
    pub fn has(&self, byte: u8) -> bool {
        self.table[usize::from(byte)]
    }

    /// A bit for each byte that is a member, the first in the lowest.
    #[inline]
    pub fn found_in(&self, chunk: &[u8; 16]) -> u32 {
        let chunk = u8x16::from_array(*chunk);
        self.vectors.iter().fold(u8x16::splat(0), |found, member| found | chunk.simd_eq(*member)).to_bitmask()
    }

    /// How many bytes come before the first member. Most fields end within one step, which needs no call and no guess.
    #[inline]
    pub fn count_others(&self, bytes: &[u8]) -> usize {
        let (chunks, rest) = bytes.as_chunks::<16>();
        for (index, chunk) in chunks.iter().enumerate() {
            let found = self.found_in(chunk);
            if found != 0 {
                return index * 16 + found.trailing_zeros() as usize;
            }
        }
        chunks.len() * 16 + rest.iter().take_while(|byte| !self.has(**byte)).count()
    }

    /// Appends the bytes, and lets `push_member` append each member, which it gets with all that follows.
    #[inline]
    pub fn replace(&self, mut bytes: &[u8], out: &mut Vec<u8>, push_member: impl Fn(&[u8], &mut Vec<u8>)) {
        loop {
            let others = self.count_others(bytes);
            copy(out, bytes, 0, others);
            let Some(rest) = bytes.get(others + 1..) else { return };
            push_member(&bytes[others..], out);
            bytes = rest;
        }
    }

    pub fn occurs_in(&self, bytes: &[u8]) -> bool {
        self.members
            .chunks(3)
            .any(|some| memchr::memchr3(some[0], some[some.len() / 2], some[some.len() - 1], bytes).is_some())
    }
}

/// Replaces bytes by a backslash and a letter, as the bulk loaders of databases and Sqoop 2 expect.
pub struct Backslashes {
    special: ByteSet,
    letters: [u8; 256],
}

impl Backslashes {
    pub fn new(pairs: &[(u8, u8)]) -> Self {
        let mut letters = [0; 256];
        for (byte, letter) in pairs {
            letters[usize::from(*byte)] = *letter;
        }
        Self { special: ByteSet::new(pairs.iter().map(|(byte, _)| *byte)), letters }
    }

    /// Escapes every value and puts it between `quote`s, and spells NULLs as `null`.
    pub fn apply(&self, array: &BinaryArray, quote: &[u8], null: &[u8]) -> Result<BinaryArray> {
        let is_plain = !self.special.occurs_in(used_bytes(array));
        if is_plain && quote.is_empty() && array.null_count() == 0 {
            return Ok(array.clone());
        }
        rewrite(array, |_, value, out| {
            let Some(value) = value else {
                out.extend_from_slice(null);
                return Ok(());
            };
            out.extend(quote);
            if is_plain {
                out.extend_from_slice(value);
            } else {
                self.special.replace(value, out, |rest, out| out.extend([b'\\', self.letters[usize::from(rest[0])]]));
            }
            out.extend(quote);
            Ok(())
        })
    }
}
