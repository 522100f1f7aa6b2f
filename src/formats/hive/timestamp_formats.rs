//! A text table's `timestamp.formats`: patterns that Hive tries in turn, before its own spelling.

use crate::data::error::{Error, Result, quoted};
use crate::formats::values::DatePattern;
use crate::formats::values::times::{Fraction, parse_moment, push_timestamp};

/// Stands in the list for a number of milliseconds since 1970.
const MILLIS: &str = "millis";

#[derive(Clone)]
enum Format {
    Millis,
    Pattern(DatePattern),
}

#[derive(Clone)]
pub struct TimestampFormats(Vec<Format>);

impl TimestampFormats {
    /// Commas part the patterns, unless they follow a backslash.
    pub fn new(list: &str) -> Result<Self> {
        let mut formats = Vec::new();
        for pattern in list.replace("\\,", "\0").split(',').filter(|pattern| !pattern.trim().is_empty()) {
            let pattern = pattern.replace('\0', ",");
            if pattern.eq_ignore_ascii_case(MILLIS) {
                formats.push(Format::Millis);
                continue;
            }
            let lacked = || {
                Error::invalid(format!("its timestamp.formats has {}, which Ladle does not support", quoted(&pattern)))
            };
            // The century of a short year depends on the day on which Hive is asked.
            if pattern.contains("yy") && !pattern.contains("yyy") {
                return Err(lacked());
            }
            formats.push(Format::Pattern(DatePattern::new(&pattern).map_err(|_| lacked())?));
        }
        Ok(Self(formats))
    }

    /// In ISO 8601, if one of the formats fits.
    pub fn read(&self, text: &[u8]) -> Option<Vec<u8>> {
        let text = str::from_utf8(text).ok()?;
        self.0.iter().find_map(|format| match format {
            Format::Pattern(pattern) => pattern.to_iso(text).map(String::into_bytes),
            Format::Millis => {
                let millis: i64 = text.split_once('.').map_or(text, |(whole, _)| whole).parse().ok()?;
                let mut iso = Vec::new();
                push_timestamp(&mut iso, millis.checked_mul(1000)?, Fraction::AtLeast(0), b"");
                Some(iso)
            }
        })
    }

    /// A spelling of a timestamp that no pattern takes for another. More zeros keep a pattern from fitting.
    pub fn unmistakable(&self, iso: &[u8]) -> Option<Vec<u8>> {
        let with_zero = [iso, if iso.contains(&b'.') { &b"0"[..] } else { b".0" }].concat();
        let is_safe = |text: &Vec<u8>| self.read(text).is_none_or(|read| parse_moment(&read) == parse_moment(iso));
        [iso.to_vec(), with_zero].into_iter().find(is_safe)
    }
}
