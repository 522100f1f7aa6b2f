//! Between instants and the wall clock of a time zone, both in microseconds since 1970.

use jiff::Timestamp;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};

use super::calendar::SECOND;
use crate::model::error::{Error, Result, quoted};
use crate::model::losses::Loss;

#[derive(Clone)]
pub struct Zone {
    rules: TimeZone,
    /// The offset of a zone that has only ever had one.
    fixed: Option<i64>,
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
    pub fn named(name: &str) -> Result<Self> {
        let rules = TimeZone::get(name).or_else(|_| TimeZone::posix(name)).map_err(|_| {
            Error::invalid(format!("the time zone {} is unknown. Use a name such as Europe/Paris", quoted(name)))
        })?;
        let never_changes = rules.following(Timestamp::MIN).next().is_none();
        Ok(Self { fixed: never_changes.then(|| micros(rules.to_offset(Timestamp::UNIX_EPOCH))), rules })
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
