//! Where each value lies in a row of the binlog, and what its bytes mean.

use mysql_common::binlog::decimal::decimal_bin_size;
use mysql_common::constants::ColumnType as Type;

use super::events::little_endian;
use crate::connectors::shared::sql::mysql::columns::base_type;
use crate::connectors::shared::sql::type_arguments;
use crate::formats::values::calendar::SECOND;
use crate::formats::values::cells::Span;

/// A column as a table's map describes it.
#[derive(Clone, Copy)]
pub struct Wire {
    kind: Type,
    metadata: [u8; 2],
    width: Width,
}

#[derive(Clone, Copy)]
enum Width {
    Fixed(u8),
    /// After a length of so many bytes.
    Counted(u8),
}

impl Wire {
    pub fn new(kind: Type, metadata: &[u8]) -> Option<Self> {
        let [first, second] = [0, 1].map(|index| metadata.get(index).copied().unwrap_or_default());
        let counted = |most: u16| Width::Counted(if most > 255 { 2 } else { 1 });
        let fraction = first.min(6).div_ceil(2);
        let mut kind = kind;
        let width = match kind {
            Type::MYSQL_TYPE_TINY | Type::MYSQL_TYPE_YEAR => Width::Fixed(1),
            Type::MYSQL_TYPE_SHORT => Width::Fixed(2),
            Type::MYSQL_TYPE_INT24 | Type::MYSQL_TYPE_DATE | Type::MYSQL_TYPE_NEWDATE => Width::Fixed(3),
            Type::MYSQL_TYPE_LONG | Type::MYSQL_TYPE_FLOAT => Width::Fixed(4),
            Type::MYSQL_TYPE_LONGLONG | Type::MYSQL_TYPE_DOUBLE => Width::Fixed(8),
            Type::MYSQL_TYPE_TIME2 => Width::Fixed(3 + fraction),
            Type::MYSQL_TYPE_TIMESTAMP2 => Width::Fixed(4 + fraction),
            Type::MYSQL_TYPE_DATETIME2 => Width::Fixed(5 + fraction),
            Type::MYSQL_TYPE_NEWDECIMAL if second <= first => {
                Width::Fixed(decimal_bin_size(first.into(), second.into()) as u8)
            }
            Type::MYSQL_TYPE_BIT => Width::Fixed(second.min(8) + u8::from(first > 0)),
            Type::MYSQL_TYPE_VARCHAR => counted(u16::from_le_bytes([first, second])),
            Type::MYSQL_TYPE_STRING => {
                // The first byte is the real type, in which two bits of a long CHAR's length are inverted.
                kind = Type::try_from(first | 0x30).ok()?;
                match kind {
                    Type::MYSQL_TYPE_ENUM | Type::MYSQL_TYPE_SET => Width::Fixed(second),
                    _ => counted(u16::from(!first & 0x30) << 4 | u16::from(second)),
                }
            }
            Type::MYSQL_TYPE_BLOB | Type::MYSQL_TYPE_GEOMETRY | Type::MYSQL_TYPE_JSON | Type::MYSQL_TYPE_VECTOR => {
                Width::Counted(first.min(4))
            }
            // The hidden column of an index on a JSON array.
            Type::MYSQL_TYPE_TYPED_ARRAY => Width::Counted(4),
            _ => return None,
        };
        Some(Self { kind, metadata: [first, second], width })
    }

    /// Whether a column that is declared so is logged like this.
    pub fn fits(&self, declared: &str) -> bool {
        let base = base_type(declared);
        match self.kind {
            Type::MYSQL_TYPE_TINY => base == "tinyint",
            Type::MYSQL_TYPE_SHORT => base == "smallint",
            Type::MYSQL_TYPE_INT24 => base == "mediumint",
            Type::MYSQL_TYPE_LONG => base == "int",
            Type::MYSQL_TYPE_LONGLONG => base == "bigint",
            Type::MYSQL_TYPE_FLOAT => base == "float",
            Type::MYSQL_TYPE_DOUBLE => base == "double",
            Type::MYSQL_TYPE_YEAR => base == "year",
            Type::MYSQL_TYPE_DATE | Type::MYSQL_TYPE_NEWDATE => base == "date",
            Type::MYSQL_TYPE_TIME2 => base == "time",
            Type::MYSQL_TYPE_TIMESTAMP2 => base == "timestamp",
            Type::MYSQL_TYPE_DATETIME2 => base == "datetime",
            Type::MYSQL_TYPE_NEWDECIMAL => {
                base == "decimal" && type_arguments(declared) == self.metadata.map(i64::from)
            }
            Type::MYSQL_TYPE_BIT => base == "bit",
            Type::MYSQL_TYPE_ENUM => base == "enum",
            Type::MYSQL_TYPE_SET => base == "set",
            Type::MYSQL_TYPE_JSON => base == "json",
            Type::MYSQL_TYPE_VARCHAR => ["varchar", "varbinary", "vector"].contains(&base),
            Type::MYSQL_TYPE_STRING => ["char", "binary", "uuid", "inet4", "inet6"].contains(&base),
            Type::MYSQL_TYPE_BLOB => base.ends_with("text") || base.ends_with("blob"),
            Type::MYSQL_TYPE_VECTOR => base == "vector",
            _ => ["point", "linestring", "polygon", "geometry", "collection"].iter().any(|end| base.ends_with(end)),
        }
    }
}

/// Puts the spans of the row at `start` into `spans`, and gives its end. `None` if it is no row of these columns.
#[inline]
pub fn scan_row(buffer: &[u8], start: usize, wires: &[Wire], spans: &mut Vec<Span>) -> Option<usize> {
    spans.clear();
    let mut at = start + wires.len().div_ceil(8);
    let nulls = buffer.get(start..at)?;
    for (column, wire) in wires.iter().enumerate() {
        if nulls[column / 8] >> (column % 8) & 1 == 1 {
            spans.push(Span::NULL);
            continue;
        }
        let length = match wire.width {
            Width::Fixed(length) => usize::from(length),
            Width::Counted(width) => {
                let length = little_endian(buffer.get(at..at + usize::from(width))?);
                at += usize::from(width);
                length as usize
            }
        };
        spans.push(Span::new(at, length));
        at += length;
    }
    if at <= buffer.len() && at > start { Some(at) } else { None }
}

#[inline]
fn big_endian(bytes: &[u8]) -> i64 {
    bytes.iter().fold(0, |number, byte| number << 8 | i64::from(*byte))
}

/// Each byte after the whole seconds has two more digits.
fn micros(fraction: i64, bytes: usize) -> i64 {
    fraction * 100_i64.pow(3 - bytes.min(3) as u32)
}

/// Appends a DATE as the binary protocol has it.
#[inline]
pub fn push_date(bytes: &[u8], out: &mut Vec<u8>) {
    let packed = little_endian(bytes);
    out.extend(((packed >> 9) as u16).to_le_bytes());
    out.extend([(packed >> 5 & 15) as u8, (packed & 31) as u8]);
}

/// The same for a DATETIME.
pub fn push_datetime(bytes: &[u8], out: &mut Vec<u8>) {
    let (whole, fraction) = bytes.split_at(bytes.len().min(5));
    let packed = big_endian(whole) & ((1 << 39) - 1);
    let months = packed >> 22;
    out.extend(((months / 13) as u16).to_le_bytes());
    out.extend(
        [months % 13, packed >> 17 & 31, packed >> 12 & 31, packed >> 6 & 63, packed & 63].map(|part| part as u8),
    );
    out.extend((micros(big_endian(fraction), fraction.len()) as u32).to_le_bytes());
}

/// A TIMESTAMP in epoch microseconds.
pub fn instant(bytes: &[u8]) -> i64 {
    let (whole, fraction) = bytes.split_at(bytes.len().min(4));
    big_endian(whole) * SECOND + micros(big_endian(fraction), fraction.len())
}

/// A TIME in microseconds. All its bytes are one number, with the sign's bit inverted.
pub fn duration(bytes: &[u8]) -> i64 {
    let fraction_bytes = bytes.len().clamp(3, 6) - 3;
    let bits = 8 * fraction_bytes;
    let packed = big_endian(bytes) - (0x80_0000 << bits);
    let clock = packed.abs() >> bits;
    let seconds = ((clock >> 12 & 1023) * 60 + (clock >> 6 & 63)) * 60 + (clock & 63);
    packed.signum() * (seconds * SECOND + micros(packed.abs() & ((1 << bits) - 1), fraction_bytes))
}

/// A DECIMAL of up to 38 digits, without its point. Nine digits take four bytes, and fewer stand at either end.
#[inline]
pub fn decimal(bytes: &[u8], precision: u8, scale: u8) -> Option<i128> {
    const BYTES_OF_DIGITS: [usize; 10] = [0, 1, 1, 2, 2, 3, 3, 4, 4, 4];
    let is_negative = bytes.first()? & 0x80 == 0;
    let whole = usize::from(precision.checked_sub(scale)?);
    let scale = usize::from(scale);
    let groups = [whole % 9].into_iter().chain(std::iter::repeat_n(9, whole / 9 + scale / 9)).chain([scale % 9]);
    let mut number = 0_i128;
    let mut at = 0;
    for digits in groups.filter(|digits| *digits > 0) {
        let width = BYTES_OF_DIGITS[digits];
        let mut group = big_endian(bytes.get(at..at + width)?);
        if at == 0 {
            group ^= 0x80 << (8 * (width - 1));
        }
        if is_negative {
            group ^= (1 << (8 * width)) - 1;
        }
        number = number.wrapping_mul(10_i64.pow(digits as u32).into()).wrapping_add(group.into());
        at += width;
    }
    Some(if is_negative { number.wrapping_neg() } else { number })
}

#[cfg(test)]
mod tests {
    use mysql_common::binlog::decimal::Decimal;

    use super::*;

    #[test]
    fn decimals_are_read_as_the_library_writes_them() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let precision = random.u8(1..=38);
            let scale = random.u8(..precision);
            let mut digits = format!("{}", random.u8(1..10));
            digits.extend((1..precision).map(|_| random.digit(10)));
            let sign = if random.bool() { "-" } else { "" };
            let (whole, places) = digits.split_at(usize::from(precision - scale));
            let mut bytes = Vec::new();
            format!("{sign}{whole}.{places}").parse::<Decimal>().unwrap().write_bin(&mut bytes).unwrap();
            assert_eq!(decimal(&bytes, precision, scale), format!("{sign}{digits}").parse().ok());
        }
    }
}
