//! Hadoop's `Writable` forms of a number, and of bytes after their length.

/// Itself below 128, or else a byte that counts down from 144, and its bytes.
pub fn push_number(out: &mut Vec<u8>, number: u64) {
    let bytes = &number.to_be_bytes()[(number | 1).leading_zeros() as usize / 8..];
    if number >= 128 {
        out.push(144 - bytes.len() as u8);
    }
    out.extend(bytes);
}

pub fn push_field(out: &mut Vec<u8>, field: &[u8]) {
    push_number(out, field.len() as u64);
    out.extend(field);
}

/// A number below -112 is its complement, after a byte that counts down from 136.
pub fn push_signed(out: &mut Vec<u8>, number: i64) {
    let bytes = &(!number).to_be_bytes()[(!number | 1).leading_zeros() as usize / 8..];
    match number {
        0.. => push_number(out, number.cast_unsigned()),
        -112..0 => out.push(number as u8),
        _ => out.extend([&[136 - bytes.len() as u8], bytes].concat()),
    }
}

pub fn take_signed(rest: &mut &[u8]) -> Option<i64> {
    let mark = *rest.split_off_first()?;
    let mut number = |length: u8| {
        Some(rest.split_off(..length.into())?.iter().fold(0, |number, byte| number << 8 | i64::from(*byte)))
    };
    match mark {
        128..136 => number(136 - mark).map(|complement| !complement),
        136..144 => number(144 - mark),
        _ => Some(mark.cast_signed().into()),
    }
}

/// `next_byte` gives `None` at the end of the input.
pub fn read_number(mut next_byte: impl FnMut() -> Option<u8>) -> Option<u64> {
    match next_byte()? {
        short @ ..128 => Some(short.into()),
        mark @ 136..144 => (mark..144).try_fold(0, |number, _| Some(number << 8 | u64::from(next_byte()?))),
        _ => None,
    }
}

pub fn take_field<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = read_number(|| rest.split_off_first().copied())?;
    rest.split_off(..length.try_into().ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_and_fields_have_hadoops_form() {
        let mut bytes = Vec::new();
        for number in [0, 127, 128, 1_798_227_407_574] {
            push_number(&mut bytes, number);
        }
        assert_eq!(bytes, [0, 127, 0x8f, 128, 0x8a, 0x01, 0xa2, 0xae, 0xb4, 0xb2, 0xd6]);
        for length in [0, 127, 128, 255, 256, 70_000] {
            let mut bytes = Vec::new();
            push_field(&mut bytes, &vec![7; length]);
            assert_eq!(take_field(&mut bytes.as_slice()).unwrap().len(), length);
        }
    }
}
