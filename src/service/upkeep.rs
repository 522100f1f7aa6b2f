//! Background work: recovery, schedules, and purging old submissions and tokens.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use tracing::{error, info};

use super::{Result, Service};
use crate::data::fault::Code;
use crate::data::stamp::Stamp;
use crate::settings::PurgeSettings;

/// How long the start waits for recovery, so that the first answers are final where the targets are up.
const FIRST_RECOVERY_TIMEOUT: Duration = Duration::from_secs(5);
const RECOVERY_INTERVAL: Duration = Duration::from_secs(60);
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(2);
const SCHEDULE_INTERVAL: Duration = Duration::from_millis(500);

impl Service {
    pub fn begin_upkeep(self: &Arc<Self>, purge: PurgeSettings) -> Result<()> {
        let up_since = Stamp::now(None).epoch_ms;
        self.repository.heartbeat()?;
        self.repeat("heartbeat", HEARTBEAT_INTERVAL, |service| service.repository.heartbeat())?;
        self.purge(purge.keep)?;
        self.runs.wait_for(&self.begin_recovery()?, FIRST_RECOVERY_TIMEOUT);
        self.resume_followers()?;
        self.repeat("recovery", RECOVERY_INTERVAL, |service| {
            service.repository.keep_lock()?;
            service.begin_recovery()?;
            service.resume_followers()
        })?;
        self.repeat("scheduler", SCHEDULE_INTERVAL, move |service| service.tend_schedules(up_since))?;
        self.repeat("purge", purge.interval, move |service| service.purge(purge.keep))
    }

    fn repeat(
        self: &Arc<Self>,
        name: &'static str,
        interval: Duration,
        chore: impl Fn(&Arc<Self>) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let service = Arc::downgrade(self);
        let repeat = move || {
            loop {
                thread::sleep(interval);
                let Some(service) = service.upgrade() else { return };
                if let Err(fault) = chore(&service) {
                    error!("The {name} failed, and will be tried again: {fault}");
                }
            }
        };
        let spawned = thread::Builder::new().name(name.to_owned()).spawn(repeat);
        spawned.map(drop).map_err(|cause| Code::Unexpected.because(cause))
    }

    fn purge(&self, keep: Duration) -> Result<()> {
        self.repository.purge_tokens(Stamp::now(None).epoch_ms)?;
        let keep_ms = i64::try_from(keep.as_millis()).unwrap_or(i64::MAX);
        let purged = self.repository.purge_submissions(Stamp::now(None).epoch_ms.saturating_sub(keep_ms))?;
        if purged > 0 {
            info!("Purged old submissions: {purged}");
        }
        Ok(())
    }
}
