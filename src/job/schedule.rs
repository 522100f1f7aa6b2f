//! When a job runs unasked, and what follows a failure.

use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule, Seconds, Year};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::data::error::{Error, Result, quoted};

const MAX_CRON_BYTES: usize = 200;
const MAX_RETRIES: u8 = 10;
const LONGEST_PAUSE_SECONDS: u32 = 6 * 60 * 60;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "an object with a cron")]
pub struct Schedule {
    /// Minute, hour, day of the month, month and day of the week, or a word such as `@daily`.
    pub cron: String,
    /// An IANA name. Left out, it is the server's.
    #[serde(default)]
    pub time_zone: String,
    #[serde(default)]
    pub paused: bool,
    #[serde(default)]
    pub missed: Missed,
    /// How often a run that has failed is tried again: 0 to 10.
    #[serde(default)]
    pub retries: u8,
    /// The pause before the first retry. Each later one is twice as long, up to six hours.
    #[serde(default = "usual_pause")]
    pub retry_seconds: u32,
    /// A URL that gets a POST after a run that has succeeded.
    pub on_success: Option<String>,
    /// A URL that gets a POST once the last try has failed.
    pub on_failure: Option<String>,
}

fn usual_pause() -> u32 {
    60
}

/// What becomes of the ticks that came while the server was down.
#[derive(Debug, Clone, Copy, PartialEq, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Missed {
    /// One run at the start stands for all of them.
    #[default]
    RunOnce,
    Skip,
}

/// A job's schedule, and how far it has come. Times are epoch milliseconds.
#[derive(Debug, Clone, PartialEq)]
pub struct JobSchedule {
    pub job_id: i64,
    pub schedule: Schedule,
    /// The first tick that has been neither run nor skipped. `None` while it is paused.
    pub next_tick: Option<i64>,
    /// The run of the last tick, until it has succeeded or will not be tried again.
    pub open_run: Option<i64>,
    /// How many runs that tick has had.
    pub tries: u8,
}

impl JobSchedule {
    pub fn paused(mut self) -> Self {
        self.schedule.paused = true;
        self.next_tick = None;
        self
    }
}

pub struct Ticks {
    cron: Cron,
    zone: TimeZone,
}

impl Ticks {
    pub fn new(cron: &str, time_zone: &str) -> Result<Self> {
        let unfit = |cause: &dyn std::fmt::Display| {
            Error::invalid(format!("{} is no cron expression: {cause}", quoted(cron)))
                .and("Write MINUTE HOUR DAY MONTH WEEKDAY, such as 30 2 * * *")
        };
        if cron.len() > MAX_CRON_BYTES {
            return Err(unfit(&format_args!("it is longer than {MAX_CRON_BYTES} bytes")));
        }
        let parser = CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed);
        let cron = parser.fixed_time_rule(FixedTimeRule::NoWildcard).build().parse(cron.trim());
        let zone = TimeZone::get(time_zone.trim()).or_else(|_| TimeZone::posix(time_zone)).map_err(|_| {
            Error::invalid(format!("the time zone {} is unknown. Use a name such as Europe/Paris", quoted(time_zone)))
        })?;
        Ok(Self { cron: cron.map_err(|cause| unfit(&cause))?, zone })
    }

    pub fn first_after(&self, epoch_ms: i64) -> Option<i64> {
        let start = Timestamp::from_second(epoch_ms.div_euclid(1000)).ok()?.to_zoned_datetime(self.zone.clone());
        Some(self.cron.find_next_occurrence(&start, false).ok()?.timestamp().as_millisecond())
    }

    pub fn in_words(&self) -> String {
        self.cron.describe()
    }
}

impl Schedule {
    pub fn ticks(&self) -> Result<Ticks> {
        Ticks::new(&self.cron, &self.time_zone)
    }

    /// `None` while it is paused.
    pub fn first_tick_after(&self, epoch_ms: i64) -> Result<Option<i64>> {
        if self.retries > MAX_RETRIES {
            return Err(Error::invalid(format!("retries must be from 0 to {MAX_RETRIES}")));
        } else if !(1..=LONGEST_PAUSE_SECONDS).contains(&self.retry_seconds) {
            return Err(Error::invalid(format!("retry_seconds must be from 1 to {LONGEST_PAUSE_SECONDS}")));
        }
        let never = || Error::invalid(format!("{} names a day that never comes", quoted(&self.cron)));
        Ok(Some(self.ticks()?.first_after(epoch_ms).ok_or_else(never)?).filter(|_| !self.paused))
    }

    /// `None` where no try is left.
    pub fn pause_ms_after(&self, tries: u8) -> Option<i64> {
        let seconds = || (i64::from(self.retry_seconds) << tries.saturating_sub(1)).min(LONGEST_PAUSE_SECONDS.into());
        (tries <= self.retries && !self.paused).then(|| seconds() * 1000)
    }

    /// A webhook's URL often is its password.
    pub fn without_webhooks(self) -> Self {
        Self { on_success: None, on_failure: None, ..self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ticks(cron: &str, after: &str) -> Vec<String> {
        let ticks = Ticks::new(cron, "Europe/Paris").unwrap();
        let first = ticks.first_after(after.parse::<Timestamp>().unwrap().as_millisecond());
        let shown = |tick| {
            Timestamp::from_millisecond(tick)
                .unwrap()
                .to_zoned_datetime(ticks.zone.clone())
                .strftime("%d %H:%M%z")
                .to_string()
        };
        std::iter::successors(first, |tick| ticks.first_after(*tick)).take(3).map(shown).collect()
    }

    #[test]
    fn a_fixed_time_comes_once_on_the_days_that_clocks_change() {
        assert_eq!(ticks("30 2 * * *", "2027-03-26T12:00Z"), ["27 02:30+0100", "28 03:00+0200", "29 02:30+0200"]);
        assert_eq!(ticks("30 2 * * *", "2027-10-29T12:00Z"), ["30 02:30+0200", "31 02:30+0200", "01 02:30+0100"]);
        assert_eq!(ticks("30 2,14 * * *", "2027-10-31T00:40Z"), ["31 14:30+0100", "01 02:30+0100", "01 14:30+0100"]);
        assert_eq!(ticks("30 2 * * *", "2027-10-31T01:10Z")[0], "01 02:30+0100");
    }

    #[test]
    fn an_interval_keeps_its_pace() {
        assert_eq!(ticks("0 * * * *", "2027-03-27T23:30Z"), ["28 01:00+0100", "28 03:00+0200", "28 04:00+0200"]);
        assert_eq!(ticks("0 * * * *", "2027-10-30T23:30Z"), ["31 02:00+0200", "31 02:00+0100", "31 03:00+0100"]);
    }

    #[test]
    fn expressions_survive_fuzzing() {
        crate::fuzz::text(&["*/5 1-3,7 L JAN-MAR MON#2", "@daily"], |cron| Ticks::new(cron, "UTC").is_ok());
    }
}
