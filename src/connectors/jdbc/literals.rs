//! Text and times as each dialect writes them in SQL.

use super::dialect::Dialect::{self, *};
use crate::data::schema::ColumnType;
use crate::formats::values::Zone;
use crate::formats::values::calendar::{DAY, SECOND};
use crate::formats::values::times::{Fraction, parse_moment, push_date, push_timestamp};

pub fn text(dialect: Dialect, text: &str) -> String {
    let quoted = format!("'{}'", text.replace('\'', "''"));
    match dialect {
        SqlServer if !text.is_ascii() => format!("N{quoted}"),
        Postgres => postgres_protocol::escape::escape_literal(text),
        // Whether a backslash escapes is a server setting.
        MySql if text.contains('\\') => {
            format!("_utf8mb4 x'{}'", text.bytes().map(|byte| format!("{byte:02x}")).collect::<String>())
        }
        _ => quoted,
    }
}

/// `2020-12-31 23:59:59`, with as much of the fraction as it has. `finer` are its digits past the sixth.
pub fn wall_clock(micros: i64, finer: &str) -> String {
    let mut text = Vec::new();
    let finer = finer.trim_end_matches('0');
    push_timestamp(&mut text, micros, Fraction::AtLeast(if finer.is_empty() { 0 } else { 6 }), finer.as_bytes());
    text.escape_ascii().to_string()
}

pub fn date(days: i64) -> String {
    let mut text = Vec::new();
    let era = push_date(&mut text, days);
    format!("{}{}", text.escape_ascii(), era.escape_ascii())
}

pub fn offset(micros: i64) -> String {
    let minutes = micros.abs() / (60 * SECOND);
    format!("{}{:02}:{:02}", if micros < 0 { '-' } else { '+' }, minutes / 60, minutes % 60)
}

/// `None` unless `value` is a time, and `kind` holds times. An instant without an offset lies in `zone`.
pub fn time(dialect: Dialect, kind: ColumnType, value: &str, zone: &Zone) -> Option<String> {
    let is_dated = matches!(kind, ColumnType::Date | ColumnType::Timestamp | ColumnType::TimestampTz);
    if !is_dated {
        return None;
    }
    let moment = parse_moment(value.trim().as_bytes())?;
    // These take a bare string by the session's or the column's own format.
    let is_typed = matches!(dialect, Oracle | Teradata | Hsqldb);
    if kind == ColumnType::Date && moment.clock.micros == 0 {
        return Some(format!("{}'{}'", if is_typed { "DATE " } else { "" }, date(moment.days)));
    }
    let micros = moment.days.checked_mul(DAY)?.checked_add(moment.clock.micros)?;
    let fraction = value.split_once('.').map_or("", |(_, fraction)| fraction);
    let shown = wall_clock(micros, &fraction.chars().take_while(char::is_ascii_digit).skip(6).collect::<String>());
    let mut east = String::new();
    if kind == ColumnType::TimestampTz {
        east = offset(moment.clock.offset.unwrap_or(micros - zone.instant(micros).0));
    }
    Some(match dialect {
        Oracle if !east.is_empty() => format!("TIMESTAMP '{shown} {east}'"),
        _ if is_typed => format!("TIMESTAMP '{shown}{east}'"),
        // With a space, its `datetime` may take the day for the month.
        SqlServer => format!("'{}{east}'", shown.replacen(' ', "T", 1)),
        _ => format!("'{shown}{east}'"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_keeps_every_digit_in_each_dialects_own_form() {
        let zone = Zone::named("CET-1").unwrap();
        let [date, stamp, instant] = [ColumnType::Date, ColumnType::Timestamp, ColumnType::TimestampTz];
        for (dialect, kind, value, wanted) in [
            (Oracle, stamp, "2020-01-02", "TIMESTAMP '2020-01-02 00:00:00'"),
            (Oracle, instant, "2020-01-02 03:04:05.000000789", "TIMESTAMP '2020-01-02 03:04:05.000000789 +01:00'"),
            (Teradata, date, "2020-01-02 00:00:00.0", "DATE '2020-01-02'"),
            (SqlServer, instant, "2020-01-02 03:04:05.1234567-05", "'2020-01-02T03:04:05.1234567-05:00'"),
            (Db2, stamp, "2020-01-02 03:04:05.50", "'2020-01-02 03:04:05.5'"),
        ] {
            assert_eq!(time(dialect, kind, value, &zone).unwrap(), wanted);
        }
        assert_eq!(time(Oracle, stamp, "2020-01-02' OR '1' = '1", &zone), None);
    }
}
