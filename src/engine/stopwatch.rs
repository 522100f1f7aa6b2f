//! Divides a thread's time into Ladle's own work and its waits for each end.

use std::time::{Duration, Instant};

use rustix::time::{ClockId, clock_gettime};

use crate::data::report::{Recorder, TimeSpent};

/// The thread's CPU time is Ladle's work, and the rest of a lap is a wait. So it must stay on one thread.
pub struct Stopwatch<'a> {
    recorder: &'a Recorder,
    last: (Instant, Duration),
}

fn now() -> (Instant, Duration) {
    (Instant::now(), clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default())
}

impl<'a> Stopwatch<'a> {
    pub fn start(recorder: &'a Recorder) -> Self {
        Self { recorder, last: now() }
    }

    pub fn was_at_source(&mut self) {
        self.lap(|time| &mut time.source);
    }

    pub fn was_at_target(&mut self) {
        self.lap(|time| &mut time.target);
    }

    /// Leaves the time since the last lap uncounted.
    pub fn skip(&mut self) {
        self.last = now();
    }

    fn lap(&mut self, account: fn(&mut TimeSpent) -> &mut u64) {
        let (before, used_before) = std::mem::replace(&mut self.last, now());
        let working = self.last.1.saturating_sub(used_before);
        self.recorder.spend(account, (self.last.0 - before).saturating_sub(working), working);
    }
}
