//! Parts a thread's time into Ladle's own work and its waits for each end.

use std::time::{Duration, Instant};

use rustix::time::{ClockId, clock_gettime};

use crate::data::report::{Recorder, TimeSpent};

/// What the thread computes is Ladle's work, and the rest of a lap is a wait. It stays on its thread.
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

    /// For a pause that the user has asked for.
    pub fn skip(&mut self) {
        self.last = now();
    }

    fn lap(&mut self, account: fn(&mut TimeSpent) -> &mut u64) {
        let (before, used_before) = std::mem::replace(&mut self.last, now());
        let working = self.last.1.saturating_sub(used_before);
        self.recorder.spend(account, (self.last.0 - before).saturating_sub(working), working);
    }
}
