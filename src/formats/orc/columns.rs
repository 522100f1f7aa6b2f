//! The values of one column of a stripe.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;

use arrow_array::types::{Decimal128Type, Float32Type, Float64Type, Int64Type};
use arrow_array::{ArrayRef, ArrowPrimitiveType, BinaryArray, BooleanArray, PrimitiveArray};
use arrow_buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};

use super::EPOCH_SECONDS;
use super::chunks::Chunks;
use super::runs::{Bits, Integers};
use crate::data::batch::MAX_ROW_BYTES;
use crate::data::memory::Hold;
use crate::data::schema::MAX_DECIMAL_DIGITS;
use crate::formats::codecs::damaged;
use crate::formats::records::ColumnReader;
use crate::formats::values::Zone;
use crate::formats::values::calendar::SECOND;
use crate::storage::into_io;

const NANOS: i64 = 1_000_000_000;

pub enum Values {
    Booleans(Bits),
    Integers(Integers),
    Floats(Chunks),
    Doubles(Chunks),
    Bytes {
        data: Chunks,
        lengths: Integers,
    },
    Dictionary {
        entries: Dictionary,
        indexes: Integers,
    },
    /// Each value has a scale of its own. Hive 0.11 gave the column none, and those values become text.
    Decimals {
        data: Chunks,
        scales: Integers,
        scale: Option<u32>,
    },
    Timestamps {
        seconds: Integers,
        nanos: Integers,
        clock: WritersClock,
    },
}

pub struct Dictionary {
    bytes: Vec<u8>,
    /// Where each entry starts, and where the last ends.
    offsets: Vec<u32>,
    hold: Hold,
}

impl Dictionary {
    pub fn read(mut data: Chunks, mut lengths: Integers, count: u32) -> io::Result<Self> {
        let mut dictionary = Self { bytes: Vec::new(), offsets: vec![0], hold: Hold::for_block(2) };
        for _ in 0..count {
            let length = to_length(lengths.next()?)?;
            let held = dictionary.bytes.len() + dictionary.offsets.len() * size_of::<u32>();
            if length > MAX_ROW_BYTES.saturating_sub(held) || held > MAX_ROW_BYTES {
                return Err(io::Error::other(format!("a dictionary is damaged, or over {} MiB", MAX_ROW_BYTES >> 20)));
            }
            dictionary.hold.resize(held + length).map_err(into_io)?;
            data.append_to(&mut dictionary.bytes, length)?;
            dictionary.offsets.push(dictionary.bytes.len() as u32);
        }
        data.finish().and_then(|()| lengths.finish()).map(|()| dictionary)
    }

    fn entry(&self, index: usize) -> &[u8] {
        &self.bytes[self.offsets[index] as usize..self.offsets[index + 1] as usize]
    }
}

pub fn to_length(number: i64) -> io::Result<usize> {
    number.try_into().map_err(|_| damaged("a length or an index is negative"))
}

/// A stripe counts seconds from the start of 2015 on its writer's clock.
pub struct WritersClock {
    zone: Zone,
    /// Java's writer goes by `java.util.TimeZone`.
    has_old_offsets: bool,
    epoch_seconds: i64,
}

impl WritersClock {
    pub fn new(zone: Zone, has_old_offsets: bool) -> Self {
        Self { epoch_seconds: zone.instant(EPOCH_SECONDS * SECOND).0 / SECOND, zone, has_old_offsets }
    }

    /// The wall clock, in nanoseconds since 1970.
    fn shown(&self, seconds: i64, coded_nanos: i64) -> io::Result<i128> {
        // The last three bits count the zeros that follow. Arrow's writer gives a time before 1970 a negative fraction.
        let zeros = match coded_nanos & 7 {
            0 => 0,
            code => code as u32 + 1,
        };
        let nanos =
            (coded_nanos >> 3).checked_mul(10_i64.pow(zeros)).filter(|nanos| (1 - NANOS..NANOS).contains(nanos));
        let nanos = nanos.ok_or_else(|| damaged("a time's fraction is more than a second"))?;
        let mut seconds = seconds.saturating_add(self.epoch_seconds);
        // Java rounds milliseconds towards 1970.
        if seconds < 0 && nanos > 999_999 {
            seconds = seconds.saturating_sub(1);
        }
        let instant = seconds.saturating_mul(SECOND);
        let shown =
            if self.has_old_offsets { self.zone.old_wall_clock(instant) } else { self.zone.wall_clock(instant) };
        Ok(i128::from(seconds) * i128::from(NANOS) + i128::from(shown - instant) * 1000 + i128::from(nanos))
    }
}

pub struct OrcColumn {
    /// A column without NULLs has none.
    present: Option<Bits>,
    values: Values,
    /// The rows of text or bytes that have been looked at: a length, or a place in the dictionary.
    ahead: VecDeque<Option<usize>>,
}

impl OrcColumn {
    pub fn new(present: Option<Bits>, values: Values) -> Self {
        Self { present, values, ahead: VecDeque::new() }
    }

    /// Looks at one more row, and gives the length of its text or bytes.
    pub fn look_at_next(&mut self) -> io::Result<usize> {
        let row = self.ahead.len();
        self.look_ahead(row + 1)?;
        Ok(self.length_of(self.ahead.get(row).copied().flatten()))
    }

    fn length_of(&self, number: Option<usize>) -> usize {
        match (&self.values, number) {
            (Values::Dictionary { entries, .. }, Some(index)) => entries.entry(index).len(),
            (_, length) => length.unwrap_or(0),
        }
    }
}

#[inline]
pub fn is_present(present: &mut Option<Bits>) -> io::Result<bool> {
    present.as_mut().map_or(Ok(true), Bits::next)
}

fn each<T: Default>(
    present: &mut Option<Bits>,
    rows: usize,
    mut next: impl FnMut() -> io::Result<T>,
) -> io::Result<(Vec<T>, Option<NullBuffer>)> {
    let marks = present.as_mut().map(|bits| (0..rows).map(|_| bits.next()).collect::<io::Result<BooleanBuffer>>());
    let nulls = marks.transpose()?.map(NullBuffer::new);
    let mut values = Vec::with_capacity(rows);
    for row in 0..rows {
        values.push(if nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)) { next()? } else { T::default() });
    }
    Ok((values, nulls))
}

fn numbers<T: ArrowPrimitiveType>(
    present: &mut Option<Bits>,
    rows: usize,
    next: impl FnMut() -> io::Result<T::Native>,
) -> io::Result<ArrayRef> {
    let (values, nulls) = each(present, rows, next)?;
    Ok(Arc::new(PrimitiveArray::<T>::new(values.into(), nulls)))
}

fn read_array<const BYTES: usize>(data: &mut Chunks) -> io::Result<[u8; BYTES]> {
    let mut bytes = [0; BYTES];
    for byte in &mut bytes {
        *byte = data.byte()?;
    }
    Ok(bytes)
}

fn read_digits(data: &mut Chunks) -> io::Result<i128> {
    let mut number = 0_u128;
    for shift in (0..128).step_by(7) {
        let byte = data.byte()?;
        if shift == 126 && byte > 3 {
            break;
        }
        number |= u128::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Ok((number >> 1).cast_signed() ^ -(number & 1).cast_signed());
        }
    }
    Err(damaged("a decimal has more than 38 digits"))
}

fn rescale(digits: i128, own_scale: i64, scale: u32) -> io::Result<i128> {
    let shift = i64::from(scale).saturating_sub(own_scale);
    let factor = u32::try_from(shift.unsigned_abs()).ok().and_then(|shift| 10_i128.checked_pow(shift));
    let rescaled = match factor {
        Some(factor) if shift >= 0 => digits.checked_mul(factor),
        Some(factor) if digits % factor == 0 => Some(digits / factor),
        _ => None,
    };
    rescaled.ok_or_else(|| damaged("a decimal does not fit the type of its column"))
}

fn spell(digits: i128, scale: i64) -> io::Result<Vec<u8>> {
    let mut text = Vec::new();
    match scale {
        _ if scale.unsigned_abs() > MAX_DECIMAL_DIGITS.into() => return Err(damaged("a decimal's scale is too large")),
        ..=0 => text.extend(rescale(digits, scale, 0)?.to_string().bytes()),
        _ => {
            let unit = 10_u128.pow(scale as u32);
            let sign = if digits < 0 { "-" } else { "" };
            let whole = digits.unsigned_abs() / unit;
            let fraction = digits.unsigned_abs() % unit;
            text.extend(format!("{sign}{whole}.{fraction:0places$}", places = scale as usize).bytes());
        }
    }
    Ok(text)
}

impl ColumnReader for OrcColumn {
    fn look_ahead(&mut self, rows: usize) -> io::Result<usize> {
        let (numbers, limit) = match &mut self.values {
            Values::Bytes { lengths, .. } => (lengths, usize::MAX),
            Values::Dictionary { entries, indexes } => (indexes, entries.offsets.len() - 1),
            _ => return Ok(rows),
        };
        while self.ahead.len() < rows {
            let number = if is_present(&mut self.present)? { Some(to_length(numbers.next()?)?) } else { None };
            if number.is_some_and(|number| number >= limit) {
                return Err(damaged("a value is not in its dictionary"));
            }
            self.ahead.push_back(number);
        }
        Ok(rows)
    }

    fn add_lengths(&self, row_bytes: &mut [usize]) {
        for (bytes, number) in row_bytes.iter_mut().zip(&self.ahead) {
            *bytes = bytes.saturating_add(self.length_of(*number));
        }
    }

    fn take(&mut self, rows: usize) -> io::Result<ArrayRef> {
        let Self { present, values, ahead } = self;
        match values {
            Values::Booleans(bits) => {
                let (values, nulls) = each(present, rows, || bits.next())?;
                Ok(Arc::new(BooleanArray::new(values.into(), nulls)))
            }
            Values::Integers(integers) => numbers::<Int64Type>(present, rows, || integers.next()),
            Values::Floats(data) => numbers::<Float32Type>(present, rows, || read_array(data).map(f32::from_le_bytes)),
            Values::Doubles(data) => numbers::<Float64Type>(present, rows, || read_array(data).map(f64::from_le_bytes)),
            Values::Bytes { data, .. } => {
                let lengths: Vec<_> = ahead.drain(..rows).collect();
                let mut bytes = Vec::new();
                data.append_to(&mut bytes, lengths.iter().flatten().sum())?;
                let offsets = OffsetBuffer::from_lengths(lengths.iter().map(|length| length.unwrap_or(0)));
                let nulls = lengths.iter().map(Option::is_some).collect();
                Ok(Arc::new(BinaryArray::new(offsets, bytes.into(), Some(nulls))))
            }
            Values::Dictionary { entries, .. } => {
                Ok(Arc::new(ahead.drain(..rows).map(|index| Some(entries.entry(index?))).collect::<BinaryArray>()))
            }
            Values::Decimals { data, scales, scale: Some(scale) } => {
                numbers::<Decimal128Type>(present, rows, || rescale(read_digits(data)?, scales.next()?, *scale))
            }
            Values::Decimals { data, scales, scale: None } => {
                let text = |_| {
                    if !is_present(present)? {
                        return Ok(None);
                    }
                    spell(read_digits(data)?, scales.next()?).map(Some)
                };
                Ok(Arc::new((0..rows).map(text).collect::<io::Result<BinaryArray>>()?))
            }
            Values::Timestamps { seconds, nanos, clock } => {
                numbers::<Decimal128Type>(present, rows, || clock.shown(seconds.next()?, nanos.next()?))
            }
        }
    }

    fn finish(&mut self) -> io::Result<()> {
        self.present.as_mut().map_or(Ok(()), Bits::finish)?;
        match &mut self.values {
            Values::Booleans(bits) => bits.finish(),
            Values::Integers(integers) | Values::Dictionary { indexes: integers, .. } => integers.finish(),
            Values::Floats(data) | Values::Doubles(data) => data.finish(),
            Values::Bytes { data, lengths: integers } | Values::Decimals { data, scales: integers, .. } => {
                data.finish().and_then(|()| integers.finish())
            }
            Values::Timestamps { seconds, nanos, .. } => seconds.finish().and_then(|()| nanos.finish()),
        }
    }
}
