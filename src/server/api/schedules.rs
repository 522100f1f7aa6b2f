//! The schedules of jobs.

use crate::data::stamp::{Stamp, rfc_3339};
use crate::job::schedule::Ticks;
use crate::server::call::{Call, Result};
use crate::server::reply::Answer;
use crate::service::schedule_state::{ComingTicks, ScheduleState};

pub fn get(call: &Call) -> Result<Answer> {
    Answer::of(&ScheduleState::from(call.service.schedule(call.service.job_id(&call.key)?, &call.caller)?))
}

pub fn set(call: &Call) -> Result<Answer> {
    let set = call.service.set_schedule(call.service.job_id(&call.key)?, call.body_as("schedule")?, &call.caller)?;
    Answer::of(&ScheduleState::from(Some(set)))
}

pub fn delete(call: &Call) -> Result<Answer> {
    call.service.delete_schedule(call.service.job_id(&call.key)?, &call.caller).map(Answer::from)
}

pub fn ticks(call: &Call) -> Result<Answer> {
    let zone = call.parameter("time_zone").unwrap_or(call.service.time_zone());
    let ticks = Ticks::new(call.parameter("cron").unwrap_or_default(), zone)?;
    let coming = std::iter::successors(ticks.first_after(Stamp::now(None).epoch_ms), |tick| ticks.first_after(*tick));
    Answer::of(&ComingTicks { meaning: ticks.in_words(), ticks: coming.take(5).map(rfc_3339).collect() })
}
