//! What the daemon tells systemd. Without systemd, all of it does nothing.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use sd_notify::NotifyState;
use tokio::runtime::Handle;
use tracing::{Level, warn};

use crate::data::control::lock;
use crate::service::Service;

/// The runtimes of the HTTP workers.
pub type Workers = Arc<Mutex<Vec<Handle>>>;

pub fn ready(status: &str) {
    notify(&[NotifyState::Ready, NotifyState::Status(status)]);
}

pub fn reloading() {
    notify(&[NotifyState::Reloading].into_iter().chain(NotifyState::monotonic_usec_now()).collect::<Vec<_>>());
}

/// `timeout` is added to the unit's own, so that the settings alone say how long a stop may take.
pub fn stopping(timeout: Duration) {
    let extension = format!("EXTEND_TIMEOUT_USEC={}", timeout.as_micros());
    notify(&[NotifyState::Stopping, NotifyState::Status("Waiting for runs to end"), NotifyState::Custom(&extension)]);
}

/// Feeds the watchdog for as long as the workers answer and the service's locks can be had.
/// A database that is down does not count, since a restart would not mend it.
pub async fn feed_watchdog(service: Arc<Service>, workers: Workers) {
    let Some(limit) = sd_notify::watchdog_enabled() else { return };
    loop {
        let workers = lock(&workers).clone();
        for worker in workers {
            let service = Arc::clone(&service);
            // An error is from a worker that has ended, and actix replaces those.
            let _ = worker.spawn(async move { service.load() }).await;
        }
        notify(&[NotifyState::Watchdog]);
        tokio::time::sleep(limit / 3).await;
    }
}

/// The variable alone does not tell, since a child that writes elsewhere inherits it.
pub fn reads_standard_error() -> bool {
    let own = nix::sys::stat::fstat(std::io::stderr()).map(|file| format!("{}:{}", file.st_dev, file.st_ino));
    own.is_ok_and(|own| std::env::var("JOURNAL_STREAM") == Ok(own))
}

/// The syslog priority of a log level.
pub fn priority(level: Level) -> u8 {
    match level {
        Level::ERROR => 3,
        Level::WARN => 4,
        Level::INFO => 6,
        _ => 7,
    }
}

fn notify(state: &[NotifyState]) {
    if let Err(cause) = sd_notify::notify(state) {
        warn!("Cannot reach systemd: {cause}");
    }
}
