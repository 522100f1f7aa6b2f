//! Between instants and the wall clock of a time zone, both in microseconds since 1970.

use jiff::Timestamp;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};

use super::calendar::SECOND;
use crate::data::error::{Error, Result, quoted};
use crate::data::losses::Loss;

/// The start of 1900, before which `java.util.TimeZone` knows no history.
pub const FIRST_OLD_RULE: i64 = -2_208_988_800 * SECOND;
/// `ZoneId.SHORT_IDS`.
const JAVAS_SHORT_NAMES: [(&str, &str); 28] = [
    ("ACT", "Australia/Darwin"),
    ("AET", "Australia/Sydney"),
    ("AGT", "America/Argentina/Buenos_Aires"),
    ("ART", "Africa/Cairo"),
    ("AST", "America/Anchorage"),
    ("BET", "America/Sao_Paulo"),
    ("BST", "Asia/Dhaka"),
    ("CAT", "Africa/Harare"),
    ("CNT", "America/St_Johns"),
    ("CST", "America/Chicago"),
    ("CTT", "Asia/Shanghai"),
    ("EAT", "Africa/Addis_Ababa"),
    ("ECT", "Europe/Paris"),
    ("EST", "-05:00"),
    ("HST", "-10:00"),
    ("IET", "America/Indiana/Indianapolis"),
    ("IST", "Asia/Kolkata"),
    ("JST", "Asia/Tokyo"),
    ("MIT", "Pacific/Apia"),
    ("MST", "-07:00"),
    ("NET", "Asia/Yerevan"),
    ("NST", "Pacific/Auckland"),
    ("PLT", "Asia/Karachi"),
    ("PNT", "America/Phoenix"),
    ("PRT", "America/Puerto_Rico"),
    ("PST", "America/Los_Angeles"),
    ("SST", "Pacific/Guadalcanal"),
    ("VST", "Asia/Ho_Chi_Minh"),
];

/// Compares the names, of which UTC has several.
pub fn is_same_zone(one: &str, other: &str) -> bool {
    let [one, other] = [one, other].map(|name| match name.trim_start_matches("Etc/") {
        "GMT" => "UTC",
        plain => plain,
    });
    one == other
}

#[derive(Clone)]
pub struct Zone {
    rules: TimeZone,
    /// The offset of a zone that has only ever had one.
    fixed: Option<i64>,
    /// Today's offset in winter.
    standard: i64,
}

/// `+8`, `-08`, `+0830`, `+8:30` or `+08:30:15`, where plus is east.
fn parse_offset(text: &str) -> Option<TimeZone> {
    let (sign, digits) = text.split_at_checked(1)?;
    let sign = match sign {
        "+" => 1,
        "-" => -1,
        _ => return None,
    };
    let parts: Vec<&str> = match digits.len() {
        3 | 4 if !digits.contains(':') => <[&str; 2]>::from(digits.split_at_checked(digits.len() - 2)?).into(),
        _ => digits.split(':').collect(),
    };
    if parts.len() > 3 || !parts.iter().all(|part| part.bytes().all(|byte| byte.is_ascii_digit())) {
        return None;
    }
    let mut seconds = 0;
    for (part, (unit, limit)) in parts.iter().zip([(3600, 24), (60, 60), (1, 60)]) {
        seconds += part.parse::<i32>().ok().filter(|number| *number < limit)? * unit;
    }
    Offset::from_seconds(sign * seconds).ok().map(TimeZone::fixed)
}

/// The names that `TimeZone.getTimeZone` knows, and a bare offset.
fn javas_rules(name: &str) -> Option<TimeZone> {
    let name = JAVAS_SHORT_NAMES.iter().find(|(short, _)| *short == name).map_or(name, |(_, long)| long);
    parse_offset(name.strip_prefix("GMT").unwrap_or(name)).or_else(|| TimeZone::get(name).ok())
}

fn micros(offset: Offset) -> i64 {
    i64::from(offset.seconds()) * SECOND
}

/// Times past the years that the rules cover take the offset of the nearest one that they do.
fn nearest(micros: i64) -> Timestamp {
    let seconds = micros.div_euclid(SECOND).clamp(Timestamp::MIN.as_second(), Timestamp::MAX.as_second());
    Timestamp::from_second(seconds).unwrap_or_default()
}

impl Zone {
    /// The zone of a run, as Java reads `TZ`: `GMT+8` is east, but it leaves `UTC+8` to the C library, where it is west.
    pub fn named(name: &str) -> Result<Self> {
        let rules = javas_rules(name).or_else(|| TimeZone::posix(name).ok()).ok_or_else(|| {
            Error::invalid(format!("the time zone {} is unknown. Use a name such as Europe/Paris", quoted(name)))
        })?;
        Ok(Self::of(rules))
    }

    /// A zone that a Java program has noted in a file. Every offset with a plus is east.
    pub fn noted(name: &str) -> std::io::Result<Self> {
        let rules = match name {
            "Z" | "UT" => Some(TimeZone::UTC),
            _ => name.strip_prefix("UTC").or(name.strip_prefix("UT")).and_then(parse_offset),
        };
        let unknown = || std::io::Error::other(format!("its time zone {} is unknown on this machine", quoted(name)));
        rules.or_else(|| javas_rules(name)).map(Self::of).ok_or_else(unknown)
    }

    fn of(rules: TimeZone) -> Self {
        // New Year's Day and the first of July of 2040.
        const SEASONS: [i64; 2] = [2_208_988_800 * SECOND, 2_224_713_600 * SECOND];
        let [january, july] = SEASONS.map(|instant| micros(rules.to_offset(nearest(instant))));
        let never_changes = rules.following(Timestamp::MIN).next().is_none() && january == july;
        Self { fixed: if never_changes { Some(january) } else { None }, standard: january.min(july), rules }
    }

    pub fn is_utc(&self) -> bool {
        self.fixed == Some(0)
    }

    pub fn rules(&self) -> &TimeZone {
        &self.rules
    }

    /// The name by which Java's `ZoneId` knows it. A POSIX rule with summer time has none.
    pub fn javas_name(&self) -> Option<String> {
        if let Some(name) = self.rules.iana_name() {
            return Some(name.to_owned());
        }
        let minutes = self.fixed.filter(|offset| offset % (60 * SECOND) == 0)? / (60 * SECOND);
        let sign = if minutes < 0 { '-' } else { '+' };
        if minutes.abs() > 18 * 60 {
            return None;
        }
        Some(format!("GMT{sign}{:02}:{:02}", minutes.abs() / 60, minutes.abs() % 60))
    }

    /// As `java.util.TimeZone` has it: before 1900 the offset is today's, and not the town's mean time.
    #[inline]
    pub fn old_wall_clock(&self, instant: i64) -> i64 {
        if instant < FIRST_OLD_RULE { instant.saturating_add(self.standard) } else { self.wall_clock(instant) }
    }

    /// The reverse of [`Self::old_wall_clock`].
    #[inline]
    pub fn old_instant(&self, wall_clock: i64) -> (i64, Option<Loss>) {
        match wall_clock.saturating_sub(self.standard) {
            instant @ ..FIRST_OLD_RULE => (instant, None),
            _ => self.instant(wall_clock),
        }
    }

    #[inline]
    pub fn wall_clock(&self, instant: i64) -> i64 {
        instant.saturating_add(self.fixed.unwrap_or_else(|| micros(self.rules.to_offset(nearest(instant)))))
    }

    /// Where the clock showed this time twice or never, the later instant, as in Java.
    #[inline]
    pub fn instant(&self, wall_clock: i64) -> (i64, Option<Loss>) {
        if let Some(offset) = self.fixed {
            return (wall_clock.saturating_sub(offset), None);
        }
        let (offset, loss) =
            match self.rules.to_ambiguous_timestamp(Offset::UTC.to_datetime(nearest(wall_clock))).offset() {
                AmbiguousOffset::Unambiguous { offset } => (offset, None),
                AmbiguousOffset::Gap { before, .. } => (before, Some(Loss::SKIPPED_HOUR)),
                AmbiguousOffset::Fold { after, .. } => (after, Some(Loss::REPEATED_HOUR)),
            };
        (wall_clock.saturating_sub(micros(offset)), loss)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_mean_what_they_mean_to_java() {
        let minutes = |zone: Zone| zone.wall_clock(0) / (60 * SECOND);
        let of_a_run = ["GMT+08:00", "GMT-8", "GMT+0530", "PST", "CTT", "EST", "UTC+8", "Etc/GMT+8", "JST-9"];
        assert_eq!(
            of_a_run.map(|name| minutes(Zone::named(name).unwrap())),
            [480, -480, 330, -480, 480, -300, -480, -480, 540]
        );
        let noted = ["GMT+08:00", "UTC+08:00", "UT-3", "+05:30", "Z", "UTC"];
        assert_eq!(noted.map(|name| minutes(Zone::noted(name).unwrap())), [480, 480, -180, 330, 0, 0]);
        assert!(["JST-9", "GMT+", "GMT+24", "GMT++1", ""].iter().all(|name| Zone::noted(name).is_err()));
        assert_eq!(Zone::named("GMT-3:30").unwrap().javas_name().unwrap(), "GMT-03:30");
        crate::fuzz::text(&noted, |name| Zone::noted(name).is_ok());
    }
}
