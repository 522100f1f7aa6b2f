//! Waiting that a stop cuts short.

use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use crate::data::control::{Control, StopGuard};
use crate::data::error::{Error, Result};

const BETWEEN_CHECKS: Duration = Duration::from_millis(50);

/// Sleeps, and fails as soon as the user stops the run.
pub fn pause(control: &Control, length: Duration) -> Result<()> {
    pause_unless(length, || control.is_told_to_stop())
}

/// Sleeps, and fails as soon as `is_stopped` is true.
pub fn pause_unless(length: Duration, is_stopped: impl Fn() -> bool) -> Result<()> {
    let end = Instant::now() + length;
    loop {
        if is_stopped() {
            return Err(Error::stopped());
        }
        let left = end.saturating_duration_since(Instant::now());
        if left.is_zero() {
            return Ok(());
        }
        thread::sleep(left.min(BETWEEN_CHECKS));
    }
}

/// Has a stop run `interrupt` on a thread of its own, since it talks to a host that may be silent.
pub fn on_stop_in_thread(control: &Arc<Control>, interrupt: impl FnOnce() + Send + 'static) -> Result<StopGuard> {
    control.start_on_stop(move || {
        let thread = thread::spawn(interrupt);
        Box::new(move || {
            // The stop goes on even if one interrupt has panicked.
            let _ = thread.join();
        })
    })
}

/// Does `work`, and stops `control` if the work takes longer than `timeout`.
pub fn with_deadline<T>(control: &Control, timeout: Duration, work: impl FnOnce() -> T) -> T {
    let (working, ended) = mpsc::channel::<()>();
    thread::scope(|scope| {
        scope.spawn(move || {
            if ended.recv_timeout(timeout) == Err(RecvTimeoutError::Timeout) {
                control.stop();
            }
        });
        // Dropped when the work returns or panics, which wakes the timer.
        let _working = working;
        work()
    })
}
