//! Dates in a pattern of Java's, which is how Hadoop's users know to write one.

use jiff::fmt::strtime::BrokenDownTime;

use crate::data::error::{Error, Result, quoted};

const MONTHS: [&str; 3] = ["%m", "%b", "%B"];

fn has_any(format: &str, fields: &[&str]) -> bool {
    fields.iter().any(|field| format.contains(field))
}

#[derive(Clone)]
pub struct DatePattern {
    /// As jiff reads it.
    format: String,
    /// How much of `format` is about the day, if a time of day follows.
    date_length: Option<usize>,
}

impl DatePattern {
    pub fn new(pattern: &str) -> Result<Self> {
        let unfit = |cause: &str| {
            Error::invalid(format!("the date format {} {cause}. Write it as dd/MM/yyyy HH:mm:ss", quoted(pattern)))
        };
        let letters: Vec<char> = pattern.trim().chars().collect();
        let mut format = String::new();
        let mut date_end = 0;
        let mut date_length = None;
        let mut is_quoted = false;
        for run in letters.chunk_by(|one, next| one == next && one.is_ascii_alphabetic()) {
            if run == ['\''] {
                is_quoted = !is_quoted;
                continue;
            }
            if is_quoted || !run[0].is_ascii_alphabetic() {
                format.push_str(&String::from_iter(run).replace('%', "%%"));
                continue;
            }
            if matches!(run[0], 'H' | 'h') {
                date_length.get_or_insert(date_end);
            }
            let awaits_minute = date_length.is_some() && !format.contains("%M");
            let field = match (run[0], run.len()) {
                ('y' | 'Y' | 'u', 2) => "%y",
                ('y' | 'Y' | 'u', _) => "%Y",
                // People write mm and MM for both, so the hour and what has come before decide.
                ('m', _) if awaits_minute => "%M",
                ('M', 1 | 2) if awaits_minute && has_any(&format, &MONTHS) => "%M",
                ('M' | 'm', 1 | 2) => "%m",
                ('M' | 'm', 3) => "%b",
                ('M' | 'm', _) => "%B",
                ('d' | 'D', 1 | 2) => "%d",
                ('E', 1..=3) => "%a",
                ('E', _) => "%A",
                ('h', _) if letters.contains(&'a') => "%I",
                ('H' | 'h', _) => "%H",
                ('s', _) => "%S",
                ('S', _) => "%f",
                ('a', _) => "%p",
                ('X' | 'x', 3) => "%:z",
                ('X' | 'x' | 'Z', _) => "%z",
                _ => return Err(unfit(&format!("has {}, which stands for nothing", String::from_iter(run)))),
            };
            if format.contains(field) {
                return Err(unfit(&format!("has {} twice", String::from_iter(run))));
            }
            format.push_str(field);
            date_end = format.len();
        }
        if !(has_any(&format, &["%y", "%Y"]) && has_any(&format, &MONTHS) && format.contains("%d")) {
            return Err(unfit("lacks the year, the month or the day"));
        }
        Ok(Self { format, date_length })
    }

    /// Whether a date in ISO 8601 could be mistaken for one in this pattern.
    pub fn starts_like_iso(&self) -> bool {
        self.format.starts_with("%Y-")
    }

    /// The whole of `text` in ISO 8601.
    pub fn to_iso(&self, text: &str) -> Option<String> {
        let (moment, rest) = self.read(&self.format, text)?;
        if rest.is_empty() { Some(moment) } else { None }
    }

    /// The day at the start of `text` in ISO 8601, and what follows it.
    pub fn day_and_rest<'a>(&self, text: &'a str) -> Option<(String, &'a str)> {
        self.read(&self.format[..self.date_length.unwrap_or(self.format.len())], text)
    }

    fn read<'a>(&self, format: &str, text: &'a str) -> Option<(String, &'a str)> {
        let (fields, length) = BrokenDownTime::parse_prefix(format, text).ok()?;
        let date = fields.to_date().ok()?;
        // jiff would take the 24 of 01/02/24 for a whole year.
        if format.contains("%Y") && !text.contains(&format!("{:04}", date.year())) {
            return None;
        }
        let mut moment = date.to_string();
        if fields.hour().is_some() {
            moment = format!("{moment} {}", fields.to_time().ok()?);
        }
        if let Some(offset) = fields.offset() {
            moment.push_str(&offset.to_string());
        }
        Some((moment, text.get(length..)?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn iso(pattern: &str, text: &str) -> Option<String> {
        DatePattern::new(pattern).unwrap().to_iso(text)
    }

    #[test]
    fn patterns_are_read_as_java_and_spreadsheets_write_them() {
        for (pattern, text, wanted) in [
            ("dd/MM/yyyy", "01/02/2024", "2024-02-01"),
            ("DD.MM.YYYY", "1.2.2024", "2024-02-01"),
            ("mm/dd/yy", "01/02/99", "1999-01-02"),
            ("DD/MM/YYYY HH:MM", "01/02/2024 10:05", "2024-02-01 10:05:00"),
            ("HH:mm dd/MM/yyyy", "10:05 01/02/2024", "2024-02-01 10:05:00"),
            ("dd-MMM-yy", "01-FEB-24", "2024-02-01"),
            ("yyyyMMddHHmmss", "20240201130405", "2024-02-01 13:04:05"),
            ("M/d/yyyy h:mm a", "2/1/2024 12:04 AM", "2024-02-01 00:04:00"),
            ("yyyy-dd-MM'T'HH:mm:ss.SSSXXX", "2024-01-02T03:04:05.678-05:30", "2024-02-01 03:04:05.678-05:30"),
        ] {
            assert_eq!(iso(pattern, text).as_deref(), Some(wanted), "{pattern}");
        }
    }

    #[test]
    fn what_does_not_fit_is_not_bent() {
        for text in ["01/02/24", "30/02/2024", "02/13/2024", "01/02/2024 and more"] {
            assert_eq!(iso("dd/MM/yyyy", text), None, "{text}");
        }
        for pattern in ["dd/MM", "dd/MM/yyyy MM", "DD-MON-YYYY", ""] {
            assert!(DatePattern::new(pattern).is_err(), "{pattern}");
        }
    }
}
