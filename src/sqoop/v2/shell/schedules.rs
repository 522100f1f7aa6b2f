//! The schedules of jobs, which only `/api/v1` has.

use serde_json::{Value, json};

use super::grammar::{
    CRON, Flag, JOB, MISSED, NAME, ON_FAILURE, ON_SUCCESS, PAUSED, RETRIES, RETRY_SECONDS, TIME_ZONE,
};
use super::parsing::Arguments;
use super::screen::say;
use super::session::{Session, switch};
use crate::data::error::{Error, Result, quoted};
use crate::service::schedule_state::ScheduleState;

const KEYS: [(&str, &Flag); 8] = [
    ("cron", &CRON),
    ("time_zone", &TIME_ZONE),
    ("paused", &PAUSED),
    ("missed", &MISSED),
    ("retries", &RETRIES),
    ("retry_seconds", &RETRY_SECONDS),
    ("on_success", &ON_SUCCESS),
    ("on_failure", &ON_FAILURE),
];

fn path(given: &Arguments) -> Result<String> {
    let key = given.either(&JOB, &NAME)?.ok_or_else(|| JOB.missing())?;
    Ok(format!("jobs/{}/schedule", percent_encoding::utf8_percent_encode(key, percent_encoding::NON_ALPHANUMERIC)))
}

/// What is not given stays as it is.
pub fn set(session: &mut Session, given: &Arguments) -> Result<()> {
    let path = path(given)?;
    let mut client = session.plain_client()?;
    let mut schedule = match client.get::<ScheduleState>(&path)?.schedule {
        Some(old) => json!(old),
        None => json!({ "cron": given.required(&CRON)? }),
    };
    for (key, flag) in KEYS {
        let Some(text) = given.value(flag) else { continue };
        schedule[key] = match key {
            "paused" => switch(text)?.into(),
            "missed" => text.trim().to_ascii_lowercase().replace('-', "_").into(),
            "retries" | "retry_seconds" => {
                let no_number = |_| Error::invalid(format!("{} cannot be {}", flag.long(), quoted(text)));
                text.trim().parse::<u32>().map_err(no_number)?.into()
            }
            _ => text.into(),
        };
    }
    print(&client.call("PUT", &path, Some(&schedule))?);
    Ok(())
}

pub fn show(session: &mut Session, given: &Arguments) -> Result<()> {
    print(&session.plain_client()?.get(&path(given)?)?);
    Ok(())
}

pub fn delete(session: &mut Session, given: &Arguments) -> Result<()> {
    session.plain_client()?.call::<Value>("DELETE", &path(given)?, None).map(drop)
}

fn print(state: &ScheduleState) {
    let Some(schedule) = &state.schedule else { return say!("The job has no schedule") };
    say!("Schedule: {} in {}", schedule.cron, schedule.time_zone);
    say!("Next run: {}", state.next.as_deref().unwrap_or("none, while it is paused"));
    say!("Missed ticks: {}", json!(schedule.missed).as_str().unwrap_or_default().replace('_', "-"));
    say!("Retries: {}, the first after {} seconds", schedule.retries, schedule.retry_seconds);
    for (outcome, webhook) in [("success", &schedule.on_success), ("failure", &schedule.on_failure)] {
        if webhook.is_some() {
            say!("A webhook is called on {outcome}");
        }
    }
}
