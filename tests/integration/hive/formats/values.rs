//! Values of every type, and how to tell that a reader shows one of them.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

/// Of Ladle and of every reader that has one.
pub const ZONE: &str = "America/Denver";

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Boolean,
    /// With Hive's name for its type.
    Number(&'static str),
    Float,
    Double,
    Text,
    Bytes,
    Date,
    Time,
    /// MySQL's `time`.
    Duration,
    WallClock,
    Instant,
}

pub struct Column {
    pub name: &'static str,
    pub declared: &'static str,
    pub kind: Kind,
    /// Sqoop's formats cannot hold all of the third. A fourth row is NULL.
    values: [&'static str; 3],
}

const fn column(name: &'static str, declared: &'static str, kind: Kind, values: [&'static str; 3]) -> Column {
    Column { name, declared, kind, values }
}

/// Stands for a text that is longer than the buffers of Hadoop's codecs.
const LONG: &str = "long";
const ID: Column = column("id", "int", Kind::Number("int"), ["1", "2", "3"]);

pub const OF_POSTGRES: &[Column] = &[
    ID,
    column("flag", "bool", Kind::Boolean, ["true", "false", "true"]),
    column("small", "int2", Kind::Number("smallint"), ["-32768", "32767", "0"]),
    column("medium", "int4", Kind::Number("int"), ["-2147483648", "2147483647", "0"]),
    column("big", "int8", Kind::Number("bigint"), ["-9223372036854775808", "9223372036854775807", "0"]),
    column("single", "real", Kind::Float, ["-1.5", "3.4e38", "0.1"]),
    column("twice", "float8", Kind::Double, ["-1e-7", "1.7976931348623157e308", "0.1"]),
    column("digit", "numeric(1,0)", Kind::Number("decimal(1,0)"), ["-9", "9", "0"]),
    column("price", "numeric(9,2)", Kind::Number("decimal(9,2)"), ["-0.01", "9999999.99", "1.28"]),
    column("amount", "numeric(18,4)", Kind::Number("decimal(18,4)"), ["-99999999999999.9999", "12.5", "0.0001"]),
    column(
        "wide",
        "numeric(38,10)",
        Kind::Number("decimal(38,10)"),
        ["-1234567890123456789012345678.0123456789", "9999999999999999999999999999.9999999999", "1"],
    ),
    column("note", "text", Kind::Text, ["é😀, \"quoted\"", LONG, "x"]),
    column("code", "uuid", Kind::Text, ["00000000-0000-0000-0000-000000000001"; 3]),
    column("bytes", "bytea", Kind::Bytes, ["00FF0A", "DEAD", "80"]),
    column("born", "date", Kind::Date, ["1969-12-31", "9999-12-01", "0001-01-01"]),
    column("opens", "time", Kind::Time, ["00:00:00", "12:30:01", "23:59:59.999999"]),
    column(
        "seen",
        "timestamp",
        Kind::WallClock,
        ["1950-06-01 12:00:00.001", "2040-07-01 01:02:03", "1700-01-02 03:04:05.678901"],
    ),
    column(
        "sent",
        "timestamptz",
        Kind::Instant,
        ["1950-06-01 12:00:00.001Z", "2024-07-01 00:00:00.5Z", "1890-01-02 03:04:05.678901Z"],
    ),
];

/// The types that PostgreSQL lacks.
pub const OF_MYSQL: &[Column] = &[
    ID,
    column(
        "huge",
        "bigint unsigned",
        Kind::Number("decimal(20,0)"),
        ["0", "9223372036854775807", "18446744073709551615"],
    ),
    column("span", "time(6)", Kind::Duration, ["00:00:00", "12:30:01", "-838:59:58.000001"]),
];

impl Column {
    /// `None` is NULL.
    pub fn value(&self, row: usize) -> Option<String> {
        match self.values.get(row) {
            Some(&LONG) => Some((0..60_000).map(|number| format!("{number:05}")).collect()),
            Some(value) => Some((*value).to_owned()),
            None if self.name == ID.name => Some("4".to_owned()),
            None => None,
        }
    }

    pub fn literal(&self, row: usize) -> String {
        let prefix = if self.kind == Kind::Bytes { r"\x" } else { "" };
        self.value(row).map_or_else(|| "NULL".to_owned(), |value| format!("'{prefix}{value}'"))
    }

    /// Whether a reader that shows this for a file of `format` has the row's value.
    pub fn is_shown_as(&self, row: usize, shown: &str, format: &str) -> bool {
        let Some(value) = self.value(row) else { return shown.eq_ignore_ascii_case("null") };
        match self.kind {
            Kind::Boolean => shown.eq_ignore_ascii_case(&value),
            Kind::Number(_) if shown.contains('.') => shown.trim_end_matches('0').trim_end_matches('.') == value,
            Kind::Number(_) | Kind::Text => shown == value,
            Kind::Float => shown.parse::<f32>() == value.parse(),
            Kind::Double => shown.parse::<f64>() == value.parse(),
            Kind::Bytes => shown == spelled_bytes(&value, format),
            Kind::Time | Kind::Duration => micros_of_time(shown, format) == micros_of_time(&value, format),
            Kind::Date | Kind::WallClock => wall_clock(shown, format) == value.parse().ok(),
            Kind::Instant => instant(shown, format) == value.parse().ok(),
        }
    }
}

fn zone() -> TimeZone {
    TimeZone::get(ZONE).unwrap()
}

/// A reader shows bytes in hexadecimal, and text as it is written.
fn spelled_bytes(hex: &str, format: &str) -> String {
    let pairs: Vec<_> = (0..hex.len()).step_by(2).map(|start| hex[start..start + 2].to_lowercase()).collect();
    match format {
        "csv" => format!(r"\x{}", pairs.concat()),
        "sqoop_text" => pairs.join(" "),
        "jsonl" => STANDARD.encode(pairs.iter().map(|pair| u8::from_str_radix(pair, 16).unwrap()).collect::<Vec<_>>()),
        _ => hex.to_owned(),
    }
}

/// A bare number is milliseconds in Sqoop's formats, and microseconds in the others.
fn instant(shown: &str, format: &str) -> Option<Timestamp> {
    match shown.parse() {
        Ok(count) if format.starts_with("sqoop") => Timestamp::from_millisecond(count).ok(),
        Ok(count) => Timestamp::from_microsecond(count).ok(),
        Err(_) => {
            let in_zone = || zone().to_timestamp(shown.trim_end_matches(ZONE).trim().parse().ok()?).ok();
            shown.parse().ok().or_else(in_zone)
        }
    }
}

fn wall_clock(shown: &str, format: &str) -> Option<DateTime> {
    if shown.parse::<i64>().is_err() {
        return shown.parse().ok();
    }
    let clock = if format.starts_with("sqoop") { zone() } else { TimeZone::UTC };
    Some(clock.to_datetime(instant(shown, format)?))
}

fn micros_of_time(shown: &str, format: &str) -> Option<i64> {
    if shown.parse::<i64>().is_ok() {
        return Some(TimeZone::UTC.to_timestamp(wall_clock(shown, format)?).ok()?.as_microsecond());
    }
    let (clock, fraction) = shown.trim_start_matches('-').split_once('.').unwrap_or((shown, ""));
    let seconds = clock.split(':').try_fold(0, |sum, part| Some(sum * 60 + part.parse::<i64>().ok()?))?;
    let micros = seconds * 1_000_000 + format!("{fraction:0<6}").parse::<i64>().ok()?;
    Some(if shown.starts_with('-') { -micros } else { micros })
}
