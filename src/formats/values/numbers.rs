//! One number, to and from text.

use super::fields::push_start;

const POWERS_OF_TEN: [i128; 39] = {
    let mut powers = [1; 39];
    let mut exponent = 1;
    while exponent < powers.len() {
        powers[exponent] = powers[exponent - 1] * 10;
        exponent += 1;
    }
    powers
};

#[inline]
pub fn power_of_ten(exponent: u8) -> i128 {
    POWERS_OF_TEN[usize::from(exponent)]
}

/// The digits of a number below 10^8, with zeros in front, the first in the lowest byte.
#[inline]
fn eight_digits(number: u64) -> u64 {
    let fours = (number / 10_000) | ((number % 10_000) << 32);
    let hundreds = ((fours * 10_486) >> 20) & 0x7f_0000_007f;
    let twos = ((fours - hundreds * 100) << 16) | hundreds;
    let tens = ((twos * 103) >> 10) & 0x000f_000f_000f_000f;
    ((twos - tens * 10) << 8) | tens
}

const ZEROS: u64 = u64::from_le_bytes(*b"00000000");

/// A number below 10^8 as text, with zeros in front.
#[inline]
pub fn padded_digits(number: u32) -> [u8; 8] {
    (eight_digits(number.into()) | ZEROS).to_le_bytes()
}

#[inline]
pub fn push_integer(out: &mut Vec<u8>, number: i64) {
    if (0..100_000_000).contains(&number) {
        let digits = eight_digits(number as u64);
        let unused = (digits.trailing_zeros() as usize / 8).min(7);
        push_start(out, &((digits | ZEROS) >> (unused * 8)).to_le_bytes(), 8 - unused);
    } else {
        out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
    }
}

/// Plain digits, with all `scale` decimal places.
#[inline]
pub fn push_decimal(out: &mut Vec<u8>, unscaled: i128, scale: u8) {
    if unscaled < 0 {
        out.push(b'-');
    }
    let size = unscaled.unsigned_abs();
    let scale = usize::from(scale);
    if size < 100_000_000 && (1..8).contains(&scale) {
        let digits = eight_digits(size as u64);
        let unused = (digits.trailing_zeros() as usize / 8).min(7 - scale);
        push_start(out, &((digits | ZEROS) >> (unused * 8)).to_le_bytes(), 8 - scale - unused);
        out.push(b'.');
        push_start(out, &((digits | ZEROS) >> ((8 - scale) * 8)).to_le_bytes(), scale);
        return;
    }
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(size).as_bytes();
    let (whole, places) = digits.split_at(digits.len().saturating_sub(scale));
    out.extend_from_slice(if whole.is_empty() { b"0" } else { whole });
    if scale > 0 {
        out.push(b'.');
        out.resize(out.len() + scale - places.len(), b'0');
        out.extend_from_slice(places);
    }
}

/// Plain digits as Java's `BigDecimal` prints them, which gives a number below 0.000001 an exponent.
pub fn push_as_big_decimal(out: &mut Vec<u8>, plain: &[u8]) {
    let (sign, unsigned) = plain.split_at(usize::from(plain.starts_with(b"-")));
    let Some(rest) = unsigned.strip_prefix(b"0.000000").filter(|rest| !rest.is_empty()) else {
        return out.extend_from_slice(plain);
    };
    let zeros = rest.iter().position(|digit| *digit != b'0').unwrap_or(rest.len() - 1);
    let (first, others) = rest[zeros..].split_at(1);
    out.extend([sign, first, if others.is_empty() { b"" } else { b"." }, others, b"E-"].into_iter().flatten());
    push_integer(out, zeros as i64 + 7);
}

/// The shortest digits that read back as the same number.
pub fn push_float<F: zmij::Float + Into<f64>>(out: &mut Vec<u8>, number: F, as_java: bool) {
    let wide: f64 = number.into();
    let mut buffer = zmij::Buffer::new();
    let text = match wide {
        f64::INFINITY => "Infinity",
        f64::NEG_INFINITY => "-Infinity",
        _ => buffer.format(number),
    };
    // Within this range Java too writes plain digits.
    let is_plain = wide == 0.0 || (1e-3..1e7).contains(&wide.abs());
    if as_java
        && !is_plain
        && let Some(number) = Number::scan(text.as_bytes())
    {
        number.push_scientific(out);
    } else {
        out.extend_from_slice(text.as_bytes());
    }
}

/// Whether `float` stands for the number in `text`.
///
/// `0.1` and `0.10000000000000001` are both the same float, and `9007199254740993` is none.
#[inline]
pub fn is_spelling_of<F: zmij::Float + Into<f64>>(text: &[u8], float: F) -> bool {
    let wide: f64 = float.into();
    let (sure_digits, least_normal) = match size_of::<F>() {
        4 => (f32::DIGITS, f64::from(f32::MIN_POSITIVE)),
        _ => (f64::DIGITS, f64::MIN_POSITIVE),
    };
    if text.len() <= sure_digits as usize && wide.abs() >= least_normal {
        return true;
    }
    Number::scan(text).is_none_or(|number| number.is_held_by(float))
}

/// A number as it was written: `[sign]whole[.places][e exponent]`.
pub struct Number<'a> {
    is_negative: bool,
    whole: &'a [u8],
    places: &'a [u8],
    exponent: i64,
}

impl<'a> Number<'a> {
    pub fn scan(text: &'a [u8]) -> Option<Self> {
        let digits = |text: &'a [u8]| text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count());
        let unsigned = text.strip_prefix(b"-").or_else(|| text.strip_prefix(b"+")).unwrap_or(text);
        let (whole, rest) = digits(unsigned);
        let (places, rest) = rest.strip_prefix(b".").map_or((&[][..], rest), digits);
        let exponent = match rest {
            [] => 0,
            [b'e' | b'E', exponent @ ..] => str::from_utf8(exponent).ok()?.parse::<i32>().ok()?.into(),
            _ => return None,
        };
        if whole.is_empty() && places.is_empty() {
            return None;
        }
        Some(Self { is_negative: text.starts_with(b"-"), whole, places, exponent })
    }

    /// The digits between the zeros at either end, and how many of them stand before the point.
    fn significant(&self) -> (impl Iterator<Item = u8>, i64) {
        let all = || self.whole.iter().chain(self.places).copied();
        let leading = all().take_while(|digit| *digit == b'0').count();
        let end = self.whole.len() + self.places.len() - all().rev().take_while(|digit| *digit == b'0').count();
        (all().take(end).skip(leading), self.whole.len() as i64 - leading as i64 + self.exponent)
    }

    pub fn is_zero(&self) -> bool {
        self.significant().0.next().is_none()
    }

    /// The place of its last digit other than zero: 2 for 1.25, and -2 for 300.
    pub fn last_place(&self) -> Option<i64> {
        let (digits, point) = self.significant();
        match digits.count() {
            0 => None,
            count => Some(count as i64 - point),
        }
    }

    /// Whether the float prints as this number, with its fewest digits or with as many as this has.
    pub fn is_held_by<F: zmij::Float + Into<f64>>(&self, float: F) -> bool {
        let prints_as_it = |printed: &str| Number::scan(printed.as_bytes()).is_some_and(|it| it.has_value_of(self));
        // No float has more digits than this.
        let places = self.significant().0.count().clamp(1, 800) - 1;
        prints_as_it(zmij::Buffer::new().format(float)) || prints_as_it(&format!("{:.places$e}", float.into()))
    }

    fn has_value_of(&self, other: &Number) -> bool {
        let (digits, point) = self.significant();
        let (other_digits, other_point) = other.significant();
        digits.eq(other_digits) && (point == other_point || self.is_zero())
    }

    fn push_scientific(&self, out: &mut Vec<u8>) {
        let (mut digits, point) = self.significant();
        if self.is_negative {
            out.push(b'-');
        }
        out.extend([digits.next().unwrap_or(b'0'), b'.', digits.next().unwrap_or(b'0')]);
        out.extend(digits);
        out.push(b'E');
        push_integer(out, point - 1);
    }

    fn unscaled(&self, scale: u8) -> Option<(i128, bool)> {
        let (mut digits, point) = self.significant();
        let kept = if self.is_zero() { 0 } else { point + i64::from(scale) };
        let mut size: i128 = 0;
        for _ in 0..kept {
            size = size.checked_mul(10)?.checked_add((digits.next().unwrap_or(b'0') - b'0').into())?;
        }
        let dropped = digits.next();
        size = size.checked_add((kept >= 0 && dropped >= Some(b'5')).into())?;
        Some((if self.is_negative { -size } else { size }, dropped.is_some()))
    }
}

/// The number times 10^`scale`, and whether it had to be rounded. `None` if it is no number, or too large.
#[inline]
pub fn parse_decimal(text: &[u8], scale: u8) -> Option<(i128, bool)> {
    parse_short_decimal(text, scale).map(|unscaled| (unscaled, false)).or_else(|| parse_long_decimal(text, scale))
}

#[cold]
fn parse_long_decimal(text: &[u8], scale: u8) -> Option<(i128, bool)> {
    Number::scan(text.trim_ascii())?.unscaled(scale)
}

/// The usual case, in 64 bits.
#[inline]
fn parse_short_decimal(text: &[u8], scale: u8) -> Option<i128> {
    let unsigned = text.strip_prefix(b"-").unwrap_or(text);
    if unsigned.len() > 18 || scale > 18 || !unsigned.last()?.is_ascii_digit() {
        return None;
    }
    let mut size = 0_i64;
    let mut places = 0;
    for (index, &byte) in unsigned.iter().enumerate() {
        match byte.wrapping_sub(b'0') {
            digit @ 0..10 => size = size * 10 + i64::from(digit),
            _ if byte == b'.' && places == 0 => places = unsigned.len() - index - 1,
            _ => return None,
        }
    }
    let signed = if unsigned.len() < text.len() { -size } else { size };
    Some(i128::from(signed) * i128::from(power_of_ten(scale.checked_sub(places as u8)?) as i64))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(push: impl FnOnce(&mut Vec<u8>)) -> String {
        let mut out = Vec::new();
        push(&mut out);
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn integers_and_decimals_print_as_the_standard_library_does_and_read_back() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..50_000 {
            let number = random.i128(..) >> random.u32(2..128);
            let scale = random.u8(1..=38) >> random.u8(0..4) | 1;
            assert_eq!(text(|out| push_integer(out, number as i64)), (number as i64).to_string());
            let sign = if number < 0 { "-" } else { "" };
            let unit = power_of_ten(scale.min(38));
            let scale = scale.min(38);
            let width = usize::from(scale);
            let expected = format!("{sign}{}.{:0width$}", number.abs() / unit, number.abs() % unit);
            assert_eq!(text(|out| push_decimal(out, number, scale)), expected);
            assert_eq!(parse_decimal(expected.as_bytes(), scale), Some((number, false)));
        }
    }

    #[test]
    fn decimals_round_half_away_from_zero_and_say_so() {
        let parse = |text: &str| parse_decimal(text.as_bytes(), 2);
        assert_eq!(["1.005", "-1.005", "0.0009", "5e-3"].map(parse), [101, -101, 0, 1].map(|n| Some((n, true))));
        assert_eq!(
            [" +1.500 ", "1E+3", ".5", "7.", "0e999999"].map(parse),
            [150, 100_000, 50, 700, 0].map(|n| Some((n, false)))
        );
        assert_eq!(["", "-", ".", "1.2.3", "1e", "1,5", "1e999999999"].map(parse), [None; 7]);
    }

    #[test]
    fn a_float_stands_for_each_of_its_spellings_and_for_no_other_number() {
        let is_double = |text: &str| is_spelling_of(text.as_bytes(), text.parse::<f64>().unwrap());
        let is_float = |text: &str| is_spelling_of(text.as_bytes(), text.parse::<f32>().unwrap());
        for text in ["0", "0.1", "0.10000000000000001", "1152921504606846976", "4.9E-324", "5e-324", "NaN", "1e23"] {
            assert!(is_double(text), "{text}");
        }
        for text in ["9007199254740993", "0.1234567890123456789", "3e-324"] {
            assert!(!is_double(text), "{text}");
        }
        assert_eq!(
            ["0.1", "0.100000001", "16777216", "16777217", "0.123456789"].map(is_float),
            [true, true, true, false, false]
        );
    }

    #[test]
    fn floats_print_as_in_java() {
        let printed = [1e7, 9e-4, 0.001, -0.0, 9_999_999.0, -1.25e300, 123_456_789.0]
            .map(|n: f64| text(|out| push_float(out, n, true)));
        assert_eq!(printed, ["1.0E7", "9.0E-4", "0.001", "-0.0", "9999999.0", "-1.25E300", "1.23456789E8"]);
    }
}
