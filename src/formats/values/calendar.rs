//! Days since 1970 and calendar dates, over PostgreSQL's whole range of years.

pub const SECOND: i64 = 1_000_000;
pub const DAY: i64 = 86_400 * SECOND;

const DAYS_IN_400_YEARS: i64 = 146_097;
/// From 1 March of year 0, where leap days come last, to 1970.
const DAYS_TO_1970: i64 = 719_468;

/// Year 0 is 1 BC.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Day {
    pub year: i64,
    pub month: u32,
    pub day: u32,
}

impl Day {
    #[inline]
    pub fn from_days(days: i64) -> Self {
        let days = days + DAYS_TO_1970;
        let in_era = days.rem_euclid(DAYS_IN_400_YEARS) as u32;
        let year = (in_era - in_era / 1460 + in_era / 36_524 - in_era / 146_096) / 365;
        let in_year = in_era - (365 * year + year / 4 - year / 100);
        Self::from_march(days.div_euclid(DAYS_IN_400_YEARS) * 400 + i64::from(year), in_year)
    }

    /// `None` where the calendar has no such day.
    #[inline]
    pub fn to_days(self) -> Option<i64> {
        let is_leap = || self.year % 4 == 0 && (self.year % 100 != 0 || self.year % 400 == 0);
        let length = match self.month {
            2 => 28 + u32::from(is_leap()),
            4 | 6 | 9 | 11 => 30,
            1..=12 => 31,
            _ => return None,
        };
        let (year, in_year) = self.since_march()?;
        let in_era = year.rem_euclid(400) as u32;
        let days =
            year.div_euclid(400) * DAYS_IN_400_YEARS + i64::from(in_era * 365 + in_era / 4 - in_era / 100 + in_year);
        if self.day <= length { Some(days - DAYS_TO_1970) } else { None }
    }

    /// The Julian calendar, which Java uses before October 1582.
    pub fn from_julian_days(days: i64) -> Self {
        let days = days + DAYS_TO_1970 + 2;
        let year = (4 * days + 3).div_euclid(1461);
        Self::from_march(year, (days - (1461 * year).div_euclid(4)) as u32)
    }

    pub fn to_julian_days(self) -> Option<i64> {
        let (year, in_year) = self.since_march()?;
        Some((1461 * year).div_euclid(4) + i64::from(in_year) - DAYS_TO_1970 - 2)
    }

    #[inline]
    fn from_march(year: i64, in_year: u32) -> Self {
        let months = (5 * in_year + 2) / 153;
        let month = if months < 10 { months + 3 } else { months - 9 };
        Self { year: year + i64::from(month <= 2), month, day: in_year - (153 * months + 2) / 5 + 1 }
    }

    #[inline]
    fn since_march(self) -> Option<(i64, u32)> {
        let months = (self.month + 9) % 12;
        Some((self.year - i64::from(self.month <= 2), (153 * months + 2) / 5 + self.day.checked_sub(1)?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn days_agree_with_an_independent_calendar() {
        let mut random = fastrand::Rng::with_seed(1);
        for days in (0..20_000).map(|_| random.i64(-4_000_000..2_900_000)) {
            let expected = jiff::civil::date(1970, 1, 1) + jiff::SignedDuration::from_hours(days * 24);
            let day = Day::from_days(days);
            assert_eq!(
                (day.year, day.month, day.day),
                (expected.year().into(), expected.month() as u32, expected.day() as u32)
            );
            assert_eq!(day.to_days(), Some(days));
            assert_eq!(Day::from_julian_days(days).to_julian_days(), Some(days));
        }
    }

    #[test]
    fn the_calendars_meet_in_1582() {
        let first_gregorian = Day { year: 1582, month: 10, day: 15 }.to_days().unwrap();
        assert_eq!(Day::from_julian_days(first_gregorian - 1), Day { year: 1582, month: 10, day: 4 });
        assert_eq!(Day { year: 1900, month: 2, day: 29 }.to_days(), None);
    }
}
