//! Retries after a transient error, with pauses that double.

use std::time::Duration;

use tracing::warn;

use crate::connectors::shared::wait;
use crate::data::control::Control;
use crate::data::error::{Error, Result};

/// Unit tests retry without sleeping.
const FIRST_PAUSE: Duration = if cfg!(test) { Duration::ZERO } else { Duration::from_secs(1) };
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// Whether work that has now failed `failures` times may be tried again.
pub fn may_retry(error: &Error, failures: u32, retries: u8, control: &Control) -> bool {
    error.is_transient && !error.needs_recovery && failures <= retries.into() && !control.is_told_to_stop()
}

/// Says why `what` is tried again, and waits. It fails if the user stops the run meanwhile.
pub fn back_off(error: &Error, failures: u32, retries: u8, what: &str, control: &Control) -> Result<()> {
    let pause = LONGEST_PAUSE.min(FIRST_PAUSE * 2_u32.saturating_pow(failures - 1));
    warn!("{what} again in {pause:?}, try {} of {}, since {error}", failures + 1, u32::from(retries) + 1);
    wait::pause(control, pause)
}

/// Does `work`, and again after each transient error, up to `retries` more times.
pub fn with_retries<T>(retries: u8, control: &Control, what: &str, mut work: impl FnMut() -> Result<T>) -> Result<T> {
    let mut failures = 0;
    loop {
        let error = match work() {
            Ok(done) => return Ok(done),
            Err(error) => error,
        };
        failures += 1;
        if !may_retry(&error, failures, retries, control) {
            return Err(error);
        }
        back_off(&error, failures, retries, what, control)?;
    }
}
