//! Turns Ctrl-C and SIGTERM into an orderly stop.

use std::sync::Arc;
use std::thread;

use nix::sys::signal::{SigSet, Signal};
use tracing::{error, warn};

use super::exit::Exit;
use crate::data::control::Control;
use crate::data::error::{Error, Result};

/// Threads inherit the blocked signals, so this must come before any other thread starts.
pub fn stop_on_signal(control: &Arc<Control>) -> Result<()> {
    let signals = SigSet::from_iter([Signal::SIGINT, Signal::SIGTERM]);
    signals.thread_block().map_err(Error::internal)?;
    let control = Arc::clone(control);
    let listen = move || {
        let Ok(signal) = signals.wait() else { return };
        warn!("Stopping on {signal}. Ctrl-C once more ends Ladle at once.");
        thread::spawn(move || control.stop());
        // Supervisors repeat SIGTERM, to the process and to its group, and still want the cleaning up.
        while signals.wait() == Ok(Signal::SIGTERM) {}
        error!("Ended without cleaning up. The next run on this target will do that.");
        Exit::Failure.now();
    };
    thread::Builder::new().name("signals".to_owned()).spawn(listen).map(drop).map_err(Error::internal)
}
