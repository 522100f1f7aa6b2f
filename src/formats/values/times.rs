//! One date or time, to and from text.

use super::calendar::{DAY, Day, SECOND};
use super::numbers::{padded_digits, push_integer};

/// The digits of a second that are written.
#[derive(Clone, Copy)]
pub enum Fraction {
    None,
    /// Without zeros at the end, but at least this many.
    AtLeast(usize),
    Milliseconds,
}

/// Appends the date, and returns what belongs at the end of the value: ` BC` or nothing.
#[inline]
pub fn push_date(out: &mut Vec<u8>, days: i64) -> &'static [u8] {
    let Day { year, month, day } = Day::from_days(days);
    let shown = if year > 0 { year } else { 1 - year };
    if shown > 9999 {
        push_integer(out, shown / 10_000);
    }
    let last_four = (shown % 10_000) as u32;
    let [a, b, c, d, e, f, g, h] = padded_digits(last_four * 10_000 + month * 100 + day);
    out.extend_from_slice(&[a, b, c, d, b'-', e, f, b'-', g, h]);
    if year > 0 { b"" } else { b" BC" }
}

/// A time of day or a duration.
pub fn push_time(out: &mut Vec<u8>, micros: i64, fraction: Fraction) {
    if micros < 0 {
        out.push(b'-');
    }
    let seconds = micros.unsigned_abs() / SECOND as u64;
    let part = (micros.unsigned_abs() % SECOND as u64) as u32;
    if seconds >= 100 * 3600 {
        push_integer(out, (seconds / 360_000) as i64);
    }
    let clock = seconds / 3600 % 100 * 10_000 + seconds / 60 % 60 * 100 + seconds % 60;
    let [_, _, a, b, c, d, e, f] = padded_digits(clock as u32);
    out.extend_from_slice(&[a, b, b':', c, d, b':', e, f]);
    let [_, _, digits @ ..] = padded_digits(part);
    let count = match fraction {
        Fraction::None => 0,
        Fraction::Milliseconds => 3,
        Fraction::AtLeast(least) => {
            digits.iter().rposition(|digit| *digit != b'0').map_or(0, |last| last + 1).max(least)
        }
    };
    if count > 0 {
        out.push(b'.');
        out.extend_from_slice(&digits[..count]);
    }
}

pub fn push_timestamp(out: &mut Vec<u8>, micros: i64, fraction: Fraction, offset: &[u8]) {
    let era = push_date(out, micros.div_euclid(DAY));
    out.push(b' ');
    push_time(out, micros.rem_euclid(DAY), fraction);
    out.extend(offset);
    out.extend(era);
}

/// A date with or without a time, as it was written.
#[derive(Debug, PartialEq, Eq)]
pub struct Moment {
    pub days: i64,
    pub clock: Clock,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Clock {
    pub micros: i64,
    /// Whether digits past the microseconds were dropped.
    pub is_cut: bool,
    /// East of UTC, in microseconds.
    pub offset: Option<i64>,
}

/// `false` unless both are times. One without an offset is on the other's clock.
pub fn is_later(one: &str, other: &str) -> bool {
    parse_moment(one.as_bytes()).zip(parse_moment(other.as_bytes())).is_some_and(|(one, other)| {
        let shift = one.clock.offset.zip(other.clock.offset).map_or(0, |(one, other)| one - other);
        i128::from(one.days - other.days) * i128::from(DAY) + i128::from(one.clock.micros - other.clock.micros - shift)
            > 0
    })
}

struct Scanner<'a>(&'a [u8]);

impl Scanner<'_> {
    fn skip(&mut self, wanted: &[u8]) -> Option<u8> {
        let (first, rest) = self.0.split_first().filter(|(first, _)| wanted.contains(first))?;
        self.0 = rest;
        Some(*first)
    }

    fn number(&mut self, least: usize, most: usize) -> Option<i64> {
        let count = self.0.iter().take(most).take_while(|byte| byte.is_ascii_digit()).count();
        let (digits, rest) = self.0.split_at(count);
        self.0 = rest;
        if count < least {
            return None;
        }
        Some(digits.iter().fold(0, |number, digit| number * 10 + i64::from(digit - b'0')))
    }

    fn sixtieths(&mut self) -> Option<i64> {
        self.number(1, 2).filter(|number| *number < 60)
    }

    fn clock(&mut self) -> Option<Clock> {
        let hours = self.number(1, 9)?;
        self.skip(b":")?;
        let minutes = self.sixtieths()?;
        let seconds = if self.skip(b":").is_some() { self.sixtieths()? } else { 0 };
        let mut clock = Clock { micros: ((hours * 60 + minutes) * 60 + seconds) * SECOND, ..Clock::default() };
        if self.skip(b".").is_some() {
            let before = self.0.len();
            clock.micros += self.number(1, 6)? * 10_i64.pow((6 + self.0.len() - before) as u32);
            while let Some(digit) = self.skip(b"0123456789") {
                clock.is_cut |= digit != b'0';
            }
        }
        self.0 = self.0.trim_ascii_start();
        if !self.0.is_empty() {
            clock.offset = Some(self.offset()?);
        }
        if self.0.is_empty() { Some(clock) } else { None }
    }

    fn offset(&mut self) -> Option<i64> {
        if [&b"Z"[..], b"UTC"].iter().any(|name| self.0.eq_ignore_ascii_case(name)) {
            self.0 = b"";
            return Some(0);
        }
        let sign = if self.skip(b"+-")? == b'-' { -1 } else { 1 };
        let mut seconds = self.number(1, 2).filter(|hours| *hours < 24)? * 3600;
        for unit in [60, 1] {
            if !self.0.is_empty() {
                self.skip(b":");
                seconds += self.sixtieths()? * unit;
            }
        }
        Some(sign * seconds * SECOND)
    }
}

/// `[-]h:m[:s[.f]][offset]`, with any number of hours.
pub fn parse_clock(text: &[u8]) -> Option<Clock> {
    let mut scanner = Scanner(text);
    let sign = if scanner.skip(b"-").is_some() { -1 } else { 1 };
    scanner.clock().map(|clock| Clock { micros: sign * clock.micros, ..clock })
}

/// `yyyy-m-d[ h:m[:s[.f]][offset]][ BC]`, with a space or a `T` before the time.
#[inline]
pub fn parse_moment(text: &[u8]) -> Option<Moment> {
    if let &[a, b, c, d, b'-', e, f, b'-', g, h] = text {
        let digits = [a, b, c, d, e, f, g, h].map(|digit| u32::from(digit.wrapping_sub(b'0')));
        let [a, b, c, d, e, f, g, h] = digits;
        let day = Day { year: i64::from(a * 1000 + b * 100 + c * 10 + d), month: e * 10 + f, day: g * 10 + h };
        if day.year == 0 || digits.iter().any(|digit| *digit >= 10) {
            return None;
        }
        let days = day.to_days()?;
        return Some(Moment { days, clock: Clock::default() });
    }
    parse_any_moment(text)
}

fn parse_any_moment(text: &[u8]) -> Option<Moment> {
    let before_christ = text.strip_suffix(b" BC");
    let mut scanner = Scanner(before_christ.unwrap_or(text));
    let year = scanner.number(4, 7).filter(|year| *year > 0)?;
    let mut next = || scanner.skip(b"-").and_then(|_| scanner.number(1, 2)).map(|number| number as u32);
    let day = Day { year: if before_christ.is_some() { 1 - year } else { year }, month: next()?, day: next()? };
    let clock = match scanner.skip(b" Tt") {
        Some(_) => scanner.clock().filter(|clock| clock.micros <= DAY)?,
        None if scanner.0.is_empty() => Clock::default(),
        None => return None,
    };
    Some(Moment { days: day.to_days()?, clock })
}
