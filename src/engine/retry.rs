//! Trying again, after pauses that grow.

use std::time::Duration;

use tracing::warn;

use super::TransferSpec;
use crate::connectors::shared::wait;
use crate::data::control::Control;
use crate::data::error::{Error, Result};
use crate::data::transient::is_transient;

const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// Waits before try number `tried + 1`, or gives the error back.
pub fn back_off(error: Error, tried: u8, what: &str, spec: &TransferSpec, control: &Control) -> Result<()> {
    if tried > spec.safeguards.retries || !is_transient(&error) || error.needs_recovery || control.is_told_to_stop() {
        return Err(error);
    }
    let pause = LONGEST_PAUSE.min(Duration::from_secs(1 << (tried - 1).min(8)));
    warn!(
        "{what} again in {pause:?}, try {} of {}, since {error}",
        u16::from(tried) + 1,
        u16::from(spec.safeguards.retries) + 1
    );
    wait::pause(control, pause)
}

/// `work` is told whether it has been tried before.
pub fn patiently<T>(
    spec: &TransferSpec,
    control: &Control,
    what: &str,
    mut work: impl FnMut(bool) -> Result<T>,
) -> Result<T> {
    let mut tried = 0_u8;
    loop {
        match work(tried > 0) {
            Err(error) if tried < u8::MAX => {
                tried += 1;
                back_off(error, tried, what, spec, control)?;
            }
            outcome => return outcome,
        }
    }
}
