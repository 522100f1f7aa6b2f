//! How a writer has counted its dates and times, and the way back to the calendar and the zone rules of a database.

use std::io;

use super::TableRules;
use crate::formats::values::Zone;
use crate::formats::values::calendar::DAY;
use crate::formats::values::millis::from_julian;

/// No calendar or zone rule of Java's differs after 2 January 1900.
const FIRST_AGREED_TIME: i64 = -25_566 * DAY;

/// How the days before October 1582 are counted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Calendar {
    Gregorian,
    Julian,
    /// The file does not say, and its format prescribes the Gregorian one.
    LikelyGregorian,
    /// The file does not say, and comes from a program that used the Julian one then.
    LikelyJulian,
}

impl Calendar {
    pub fn is_julian(self, table: Option<TableRules>) -> bool {
        match (self, table) {
            (Self::LikelyGregorian | Self::LikelyJulian, Some(table)) => table.is_julian_by_default,
            _ => matches!(self, Self::Julian | Self::LikelyJulian),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Holds {
    WallClocks,
    Instants,
    /// Hive's way with a wall clock: the instant at which the writer's clock showed it.
    InstantsOfWallClocks,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Clock {
    pub holds: Holds,
    /// The writer's time zone, by Java's name. Without one, the run's stands in.
    pub zone: Option<String>,
    pub calendar: Calendar,
    /// Whether the calendar was applied to the day in UTC, and not to the day on the writer's clock.
    pub has_days_of_utc: bool,
    /// Whether the offsets are those of `java.util.TimeZone`.
    pub has_old_offsets: bool,
}

impl Clock {
    pub fn new(holds: Holds) -> Self {
        Self { holds, zone: None, calendar: Calendar::Gregorian, has_days_of_utc: false, has_old_offsets: false }
    }

    /// `run_zone` is also the zone in which a true instant is shown as a wall clock.
    pub fn reader(&self, table: Option<TableRules>, run_zone: &Zone) -> io::Result<ClockReader> {
        let is_julian = self.calendar.is_julian(table);
        Ok(ClockReader {
            holds: self.holds,
            zone: self.zone.as_deref().map_or_else(|| Ok(run_zone.clone()), Zone::noted)?,
            run_zone: run_zone.clone(),
            is_julian_in_utc: is_julian && self.has_days_of_utc,
            is_julian_on_the_clock: is_julian && !self.has_days_of_utc,
            // Hive takes a file without notes for one of Hive 2 in both respects.
            has_old_offsets: self.has_old_offsets || (is_julian && self.calendar == Calendar::LikelyGregorian),
        })
    }
}

/// Works in microseconds, and gives `None` for a leap day that only the Julian calendar has.
pub struct ClockReader {
    holds: Holds,
    zone: Zone,
    run_zone: Zone,
    is_julian_in_utc: bool,
    is_julian_on_the_clock: bool,
    has_old_offsets: bool,
}

impl ClockReader {
    #[inline]
    pub fn wall_clock(&self, stored: i64) -> Option<i64> {
        match self.holds {
            Holds::WallClocks if self.is_julian_on_the_clock => from_julian(stored),
            Holds::WallClocks => Some(stored),
            Holds::Instants => Some(self.run_zone.wall_clock(self.instant(stored)?)),
            Holds::InstantsOfWallClocks => self.writers_wall_clock(stored),
        }
    }

    /// Only for a file that holds instants.
    #[inline]
    pub fn instant(&self, stored: i64) -> Option<i64> {
        if stored >= FIRST_AGREED_TIME {
            Some(stored)
        } else if self.has_old_offsets || self.is_julian_on_the_clock {
            Some(self.zone.instant(self.writers_wall_clock(stored)?).0)
        } else if self.is_julian_in_utc {
            from_julian(stored)
        } else {
            Some(stored)
        }
    }

    fn writers_wall_clock(&self, stored: i64) -> Option<i64> {
        let instant = if self.is_julian_in_utc { from_julian(stored)? } else { stored };
        let shown =
            if self.has_old_offsets { self.zone.old_wall_clock(instant) } else { self.zone.wall_clock(instant) };
        if self.is_julian_on_the_clock { from_julian(shown) } else { Some(shown) }
    }
}
