//! When two texts are the same value of a type.

use crate::formats::values::calendar::DAY;
use crate::formats::values::times::{parse_clock, parse_moment};
use crate::formats::values::{Number, Zone};

#[derive(Clone, Copy, PartialEq)]
pub enum Sameness {
    Exact,
    /// But for the spaces with which a CHAR column is filled.
    Padded,
    /// In any letter case, as the digits of a UUID.
    Caseless,
    /// With any number of zeros at either end. `true` is 1.
    Numeric,
    /// As dates, times or instants.
    Temporal,
}

impl Sameness {
    /// A time without an offset lies in `zone`, if the other has an offset.
    pub fn holds_for(self, one: &str, other: &str, zone: &Zone) -> bool {
        if one == other {
            return true;
        }
        match self {
            Self::Exact => false,
            Self::Padded => one.trim_end_matches(' ') == other.trim_end_matches(' '),
            Self::Caseless => one.eq_ignore_ascii_case(other),
            Self::Numeric => number(one).is_some_and(|one| Some(one) == number(other)),
            Self::Temporal => is_same_time(one, other, zone).unwrap_or(false),
        }
    }
}

/// The sign, the digits between the zeros at either end, and the place of the last of them.
fn number(text: &str) -> Option<(bool, String, Option<i64>)> {
    let text = match text {
        "true" => "1",
        "false" => "0",
        other => other,
    };
    let last_place = Number::scan(text.as_bytes())?.last_place();
    let digits: String = text.split(['e', 'E']).next()?.chars().filter(char::is_ascii_digit).collect();
    Some((text.starts_with('-') && last_place.is_some(), digits.trim_matches('0').to_owned(), last_place))
}

fn is_same_time(one: &str, other: &str, zone: &Zone) -> Option<bool> {
    let (one, one_offset) = wall_clock(one)?;
    let (other, other_offset) = wall_clock(other)?;
    if one_offset.is_none() && other_offset.is_none() {
        return Some(one == other);
    }
    let instant = |micros, offset: Option<i64>| offset.map_or_else(|| zone.instant(micros).0, |east| micros - east);
    Some(instant(one, one_offset) == instant(other, other_offset))
}

/// Microseconds and the offset. `None` also for a time with finer digits, which equals only its own text.
fn wall_clock(text: &str) -> Option<(i64, Option<i64>)> {
    let (days, clock) = match parse_moment(text.as_bytes()) {
        Some(moment) => (moment.days, moment.clock),
        None => (0, parse_clock(text.as_bytes())?),
    };
    if clock.is_cut {
        return None;
    }
    Some((days.checked_mul(DAY)?.checked_add(clock.micros)?, clock.offset))
}
