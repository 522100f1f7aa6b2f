//! What a row group, a stripe or a file tells of one column, so that a reader can skip it.
//!
//! A reader drops rows on the word of these bounds. Where readers compare differently, the bounds hold for all of them.

use arrow_array::types::{Decimal128Type, DecimalType};
use orc_rust::proto::r#type::Kind;
use orc_rust::proto::{self, Type};

use crate::formats::values::calendar::DAY;

/// Longer bounds would swell the index.
const MAX_BOUND_CHARS: usize = 64;
/// Java orders text by UTF-16, and others by UTF-8. The two orders agree on the characters below this one.
const FIRST_DISPUTED_CHAR: char = '\u{e000}';
/// Stands in for the upper bound of text that has none in both orders.
const UNBOUNDED: &str = "\u{10ffff}";
const DAY_MILLIS: i64 = DAY / 1000;
/// Before 2 January 1900, Java's readers move a time and its bounds by different calendars and zone rules.
const FIRST_AGREED_MILLIS: i64 = -25_566 * DAY_MILLIS;

#[derive(Clone, Default)]
pub struct Statistics {
    values: u64,
    has_null: bool,
    /// Of integers, days, microseconds or the digits of decimals.
    numbers: Option<(i128, i128)>,
    /// NaN is the highest, as in Java.
    floats: Option<(f64, f64)>,
    /// Readers ignore the bounds of floats if this is NaN.
    float_sum: f64,
    texts: Option<(String, String)>,
    /// The bytes of all values, or how many booleans are true.
    total: u64,
}

impl Statistics {
    pub fn count(&mut self, values: usize, nulls: usize) {
        self.values += values as u64;
        self.has_null |= nulls > 0;
    }

    pub fn add_to_total(&mut self, amount: usize) {
        self.total += amount as u64;
    }

    pub fn add_numbers<T: Copy + Ord + Into<i128>>(&mut self, numbers: &[T]) {
        if let Some((low, high)) = numbers.iter().min().zip(numbers.iter().max()) {
            self.widen_numbers((*low).into(), (*high).into());
        }
    }

    pub fn add_float(&mut self, number: f64) {
        self.float_sum += number;
        if number == 0.0 {
            // Java's order tells the two zeros apart, and a query does not.
            self.widen_floats(-0.0, 0.0);
        } else if number.is_nan() {
            // A NaN with a sign would be the lowest.
            self.widen_floats(f64::NAN, f64::NAN);
        } else {
            self.widen_floats(number, number);
        }
    }

    pub fn add_texts<'a>(&mut self, texts: impl Iterator<Item = &'a str> + Clone) {
        if let Some((low, high)) = texts.clone().min().zip(texts.max()) {
            self.widen_texts(agreed_start(low), &upper_bound(high));
        }
    }

    fn widen_numbers(&mut self, low: i128, high: i128) {
        let (lowest, highest) = self.numbers.unwrap_or((low, high));
        self.numbers = Some((lowest.min(low), highest.max(high)));
    }

    fn widen_floats(&mut self, low: f64, high: f64) {
        let (lowest, highest) = self.floats.unwrap_or((low, high));
        self.floats =
            Some((std::cmp::min_by(lowest, low, f64::total_cmp), std::cmp::max_by(highest, high, f64::total_cmp)));
    }

    fn widen_texts(&mut self, low: &str, high: &str) {
        let (lowest, highest) = self.texts.get_or_insert_with(|| (low.to_owned(), high.to_owned()));
        if low < lowest.as_str() {
            low.clone_into(lowest);
        }
        if high > highest.as_str() {
            high.clone_into(highest);
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.values += other.values;
        self.has_null |= other.has_null;
        self.float_sum += other.float_sum;
        self.total += other.total;
        if let Some((low, high)) = other.numbers {
            self.widen_numbers(low, high);
        }
        if let Some((low, high)) = other.floats {
            self.widen_floats(low, high);
        }
        if let Some((low, high)) = &other.texts {
            self.widen_texts(low, high);
        }
    }

    /// For a row group or a stripe. Java would take text with a length but no bounds for all NULL.
    pub fn of_part(&self, column: &Type) -> proto::ColumnStatistics {
        let mut message = self.of_file(column);
        message.string_statistics.take_if(|text| text.minimum.is_none());
        message
    }

    /// Text always has its length here, which Hive needs to analyse a table.
    pub fn of_file(&self, column: &Type) -> proto::ColumnStatistics {
        let mut message = proto::ColumnStatistics {
            number_of_values: Some(self.values),
            has_null: Some(self.has_null),
            ..Default::default()
        };
        let sum = Some(self.total.cast_signed());
        match (column.kind(), self.numbers) {
            (Kind::Boolean, _) => message.bucket_statistics = Some(proto::BucketStatistics { count: vec![self.total] }),
            (Kind::Binary, _) => message.binary_statistics = Some(proto::BinaryStatistics { sum }),
            (Kind::String, _) => {
                // Bounds that are cut have fields of their own, but Hive 3 skips every row of a file that uses them.
                let (minimum, maximum) = self.texts.clone().filter(|(_, high)| high != UNBOUNDED).unzip();
                message.string_statistics =
                    Some(proto::StringStatistics { minimum, maximum, sum, ..Default::default() });
            }
            (Kind::Float | Kind::Double, _) => {
                message.double_statistics = self.floats.map(|(low, high)| proto::DoubleStatistics {
                    minimum: Some(low),
                    maximum: Some(high),
                    sum: Some(self.float_sum),
                });
            }
            (_, None) => {}
            (Kind::Decimal, Some((low, high))) => {
                let spell = |digits| {
                    Some(Decimal128Type::format_decimal(digits, column.precision() as u8, column.scale() as i8))
                };
                message.decimal_statistics =
                    Some(proto::DecimalStatistics { minimum: spell(low), maximum: spell(high), sum: None });
            }
            (Kind::Date, Some((low, high))) => {
                message.date_statistics =
                    Some(proto::DateStatistics { minimum: Some(low as i32), maximum: Some(high as i32) });
            }
            (Kind::Timestamp | Kind::TimestampInstant, Some((low, high))) => {
                message.timestamp_statistics = Some(of_timestamps(low as i64, high as i64));
            }
            (_, Some((low, high))) => {
                message.int_statistics =
                    Some(proto::IntegerStatistics { minimum: Some(low as i64), maximum: Some(high as i64), sum: None });
            }
        }
        message
    }
}

/// Rounded outwards to milliseconds, since readers before ORC 1.6 know no finer bounds.
fn of_timestamps(low_micros: i64, high_micros: i64) -> proto::TimestampStatistics {
    let mut low = low_micros.div_euclid(1000);
    if low < FIRST_AGREED_MILLIS {
        low -= 366 * DAY_MILLIS;
    }
    let high = high_micros.saturating_add(999).div_euclid(1000).max(FIRST_AGREED_MILLIS);
    proto::TimestampStatistics {
        minimum_utc: Some(low),
        maximum_utc: Some(high),
        // The oldest readers know only these two, and compare them in their own time zone.
        minimum: Some(low - DAY_MILLIS),
        maximum: Some(high + DAY_MILLIS),
        ..Default::default()
    }
}

/// The start of a text that every reader orders alike. It is a lower bound.
fn agreed_start(text: &str) -> &str {
    let agreed = text.chars().take(MAX_BOUND_CHARS).take_while(|letter| *letter < FIRST_DISPUTED_CHAR);
    &text[..agreed.map(char::len_utf8).sum()]
}

/// The text itself, or else a start of it with its last character raised.
fn upper_bound(text: &str) -> String {
    let start = agreed_start(text);
    let Some(next) = text[start.len()..].chars().next() else { return text.to_owned() };
    let mut bound = format!("{start}{next}");
    while let Some(last) = bound.pop() {
        if let Some(raised) = char::from_u32(u32::from(last) + 1).filter(|raised| raised.len_utf16() == 1) {
            bound.push(raised);
            return bound;
        }
    }
    UNBOUNDED.to_owned()
}
