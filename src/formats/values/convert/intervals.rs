//! Reads the text of an interval as PostgreSQL would, to tell whether a column keeps all of it.

use crate::data::target::IntervalUnit::{self, Day, Microseconds, Months};
use crate::formats::values::calendar::{DAY, SECOND};
use crate::formats::values::times::parse_clock;
use crate::formats::values::{parse_decimal, power_of_ten};

/// Amounts are counted to this many decimal places, which is finer than any that a column keeps.
const PLACES: u8 = 12;
const MINUTE: i64 = 60 * SECOND;

/// The three counts that PostgreSQL keeps apart, each times 10 to the power of [`PLACES`].
#[derive(Default)]
struct Interval {
    months: i128,
    days: i128,
    micros: i128,
    is_cut: bool,
}

/// `None` for text that is no interval, or that has no unit and so means what the column or the session makes of it.
pub fn is_multiple(text: &[u8], unit: IntervalUnit) -> Option<bool> {
    let text = str::from_utf8(text).ok()?.trim().to_ascii_lowercase();
    if matches!(text.as_str(), "0" | "infinity" | "-infinity") {
        return Some(true);
    }
    let Interval { months, days, micros, is_cut } = match text.strip_prefix('p') {
        Some(rest) => in_iso_8601(rest)?,
        None => in_words(&text)?,
    };
    let one = power_of_ten(PLACES);
    // A fraction of a month becomes days, and one of a day becomes hours.
    let days = days.checked_add(months % one * 30)?;
    let micros = micros.checked_add(days % one * i128::from(DAY))?;
    Some(match unit {
        _ if is_cut => false,
        Months(count) => months % (one * i128::from(count)) == 0 && days == 0 && micros == 0,
        Day => micros == 0,
        Microseconds(count) => micros % (one * i128::from(count)) == 0,
    })
}

impl Interval {
    fn add(&mut self, amount: &str, word: &str) -> Option<()> {
        let (amount, is_rounded) = parse_decimal(amount.as_bytes(), PLACES)?;
        let (total, factor) = match word {
            "millennium" | "millennia" | "millenniums" | "mil" | "mils" => (&mut self.months, 12_000),
            "century" | "centuries" | "cent" | "c" => (&mut self.months, 1200),
            "decade" | "decades" | "dec" | "decs" => (&mut self.months, 120),
            "year" | "years" | "yr" | "yrs" | "y" => (&mut self.months, 12),
            "month" | "months" | "mon" | "mons" => (&mut self.months, 1),
            "week" | "weeks" | "w" => (&mut self.days, 7),
            "day" | "days" | "d" => (&mut self.days, 1),
            "hour" | "hours" | "hr" | "hrs" | "h" => (&mut self.micros, 60 * MINUTE),
            "minute" | "minutes" | "min" | "mins" | "m" => (&mut self.micros, MINUTE),
            "second" | "seconds" | "sec" | "secs" | "s" => (&mut self.micros, SECOND),
            "millisecond" | "milliseconds" | "msec" | "msecs" | "ms" => (&mut self.micros, 1000),
            "microsecond" | "microseconds" | "usec" | "usecs" | "us" => (&mut self.micros, 1),
            _ => return None,
        };
        let amount = amount.checked_mul(factor.into())?;
        *total = total.checked_add(amount)?;
        // Years are rounded to whole months.
        let splits_a_month = matches!(factor, 12 | 120 | 1200 | 12_000) && amount % power_of_ten(PLACES) != 0;
        self.is_cut |= is_rounded || splits_a_month;
        Some(())
    }

    fn add_clock(&mut self, text: &str) -> Option<()> {
        // A clock's hours have at most nine digits, and an interval's ten.
        let (hours, rest) = text.split_once(':')?;
        let clock = parse_clock(format!("0:{rest}").as_bytes()).filter(|clock| clock.offset.is_none())?;
        let sign = if hours.starts_with('-') { "-" } else { "" };
        self.is_cut |= clock.is_cut;
        self.add(hours, "hours")?;
        self.add(&format!("{sign}{}", clock.micros), "microseconds")
    }
}

/// What follows the `P`.
fn in_iso_8601(text: &str) -> Option<Interval> {
    let mut interval = Interval::default();
    let (date, time) = text.split_once('t').unwrap_or((text, ""));
    for (part, meaning_of_m) in [(date, "months"), (time, "minutes")] {
        for piece in part.split_inclusive(|letter: char| letter.is_ascii_alphabetic()) {
            let (amount, unit) = piece.split_at_checked(piece.len() - 1)?;
            interval.add(amount, if unit == "m" { meaning_of_m } else { unit })?;
        }
    }
    Some(interval)
}

/// Such as `1 year -2 days 03:04:05`, or the standard's `1-2 3 4:05:06`.
fn in_words(text: &str) -> Option<Interval> {
    let mut interval = Interval::default();
    let text = text.trim_start_matches('@').trim_end_matches("ago");
    let mut words = text.split([' ', ',']).filter(|word| !word.is_empty()).peekable();
    words.peek()?;
    // In the standard's form one sign in front may be that of all fields, or only that of the first.
    let mut has_open_sign = false;
    while let Some(word) = words.next() {
        let is_signed = word.starts_with(['+', '-']);
        if has_open_sign && !is_signed {
            return None;
        }
        let unit_start = word.find(|letter: char| letter.is_ascii_alphabetic());
        if word.contains(':') {
            interval.add_clock(word)?;
        } else if let Some(start) = unit_start {
            interval.add(&word[..start], &word[start..])?;
        } else if let Some(unit) = words.next_if(|next| next.starts_with(|letter: char| letter.is_ascii_alphabetic())) {
            interval.add(word, unit)?;
        } else if let Some((years, months)) = word.trim_start_matches(['+', '-']).split_once('-') {
            interval.add(years, "years")?;
            interval.add(months, "months")?;
            has_open_sign = word.starts_with('-');
        } else if words.peek().is_some_and(|next| next.contains(':')) {
            interval.add(word, "days")?;
            has_open_sign = word.starts_with('-');
        } else {
            return None;
        }
    }
    Some(interval)
}
