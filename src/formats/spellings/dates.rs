//! Dates and times of day as people write them, turned into ISO 8601.

use std::sync::LazyLock;

use regex::Regex;

use crate::formats::values::DatePattern;
use crate::formats::values::calendar::Day;

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

static DAY_AND_CLOCK: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"^(.*?)(?:(?:[ ,]+|T)([0-9]{1,2}:[0-9]{2}.*))?$").ok());
static TWELVE_HOURS: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"(?i)^(0?[1-9]|1[0-2])(:[0-9:.]+)\s*([ap])\.?m\.?(.*)$").ok());

/// What a date can mean, each in ISO 8601.
#[derive(Debug, PartialEq)]
pub enum Readings {
    /// It says nothing about the order in other dates.
    Plain(String),
    DayFirst(String),
    MonthFirst(String),
    Either {
        day_first: String,
        month_first: String,
    },
}

/// `None` for what is no date, or has a year of two digits.
pub fn readings(text: &str) -> Option<Readings> {
    let parts = DAY_AND_CLOCK.as_ref()?.captures(text)?;
    let time = parts.get(2).map(|time| format!(" {}", clock(time.as_str()))).unwrap_or_default();
    let iso = |year: &str, month: u32, day: u32| {
        if year.len() != 4 {
            return None;
        }
        let year: i64 = year.parse().ok()?;
        Day { year, month, day }.to_days().map(|_| format!("{year:04}-{month:02}-{day:02}{time}"))
    };
    let words = parts[1].split(['-', '/', '.', ',', ' ']).filter(|word| !word.is_empty());
    let words: Vec<_> = words.skip_while(|word| position_of(word, &WEEKDAYS).is_some()).collect();
    match words[..] {
        [digits] if digits.len() == 8 && digits.is_ascii() && ("1900".."2200").contains(&&digits[..4]) => {
            iso(&digits[..4], number(&digits[4..6])?, number(&digits[6..])?).map(Readings::Plain)
        }
        [year, month, day] if year.len() == 4 && year.bytes().all(|byte| byte.is_ascii_digit()) => {
            iso(year, number(month).or(position_of(month, &MONTHS))?, number(day)?).map(Readings::Plain)
        }
        [first, second, year] => {
            if let Some(month) = position_of(first, &MONTHS) {
                return iso(year, month, number(second)?).map(Readings::Plain);
            }
            if let Some(month) = position_of(second, &MONTHS) {
                return iso(year, month, number(first)?).map(Readings::Plain);
            }
            let first = number(first)?;
            let second = number(second)?;
            match (iso(year, second, first), iso(year, first, second)) {
                (Some(date), Some(_)) if first == second => Some(Readings::Plain(date)),
                (Some(day_first), Some(month_first)) => Some(Readings::Either { day_first, month_first }),
                (Some(date), None) => Some(Readings::DayFirst(date)),
                (None, date) => date.map(Readings::MonthFirst),
            }
        }
        _ => None,
    }
}

/// What stands between its numbers.
pub fn mark(text: &str) -> char {
    text.chars().find(|mark| "-/.".contains(*mark)).unwrap_or(' ')
}

/// One pattern serves all columns, so a value may have a time of day that the pattern lacks, or lack the pattern's.
pub fn in_pattern(pattern: &DatePattern, text: &str) -> Option<String> {
    pattern.to_iso(text).or_else(|| match pattern.day_and_rest(text)? {
        (day, "") => Some(day),
        (day, rest) if rest.starts_with([' ', ',', 'T']) => {
            Some(format!("{day} {}", clock(rest.trim_start_matches([' ', ',', 'T']))))
        }
        _ => None,
    })
}

/// On the clock of 24 hours, and with a point before the fraction.
pub fn clock(text: &str) -> String {
    let text = text.replace(',', ".");
    let Some(parts) = TWELVE_HOURS.as_ref().and_then(|pattern| pattern.captures(&text)) else { return text };
    let hour = number(&parts[1]).unwrap_or_default() % 12;
    let half = if parts[3].eq_ignore_ascii_case("p") { 12 } else { 0 };
    format!("{:02}{}{}", hour + half, &parts[2], &parts[4])
}

/// Of one or two digits, with or without the ending of 1st or 2nd.
fn number(word: &str) -> Option<u32> {
    let digits = ["st", "nd", "rd", "th"].iter().find_map(|ending| word.strip_suffix(ending)).unwrap_or(word);
    if digits.len() > 2 || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    digits.parse().ok()
}

/// From 1, of a name that may be cut short.
fn position_of(word: &str, names: &[&str]) -> Option<u32> {
    let word = word.to_ascii_lowercase();
    let index = names.iter().position(|name| word.len() >= 3 && name.starts_with(&word))?;
    Some(index as u32 + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_date_with_one_reading_gets_it() {
        for text in [
            "2024/02/01",
            "2024.2.1",
            "20240201",
            "1 Feb 2024",
            "01-FEB-2024",
            "Thursday, February 1st, 2024",
            "2024-Feb-01",
        ] {
            assert_eq!(readings(text), Some(Readings::Plain("2024-02-01".into())), "{text}");
        }
        assert_eq!(readings("13.02.2024 7:05"), Some(Readings::DayFirst("2024-02-13 7:05".into())));
        assert_eq!(readings("2/13/2024 12:05:09 AM"), Some(Readings::MonthFirst("2024-02-13 00:05:09".into())));
        assert_eq!(readings("2024-02-01T01:05:09,5 pm"), Some(Readings::Plain("2024-02-01 13:05:09.5".into())));
    }

    #[test]
    fn no_reading_is_guessed() {
        assert!(matches!(readings("01/02/2024"), Some(Readings::Either { .. })));
        for text in ["13/02/24", "30/02/2024", "13/13/2024", "45323", "Feb 2024", "é2024020", "2024-13-01"] {
            assert_eq!(readings(text), None, "{text}");
        }
    }
}
