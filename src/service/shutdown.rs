//! Ending the runs when the server is to stop. Each step tells whether all of them ended in time.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use super::Service;
use super::runs::{Run, StopRequest};

impl Service {
    /// Starts nothing more, not even from the queue, and lets the transfers go on.
    pub fn wind_down(&self, grace: Duration) -> bool {
        let runs = self.runs.close();
        self.queue.close();
        // A recovery may be waiting for a target that is down, and the next start takes it up again.
        // So it does with a run that follows a log, which would never end.
        stop_all(runs.iter().filter(|run| run.starter.get().is_none() || run.control.recorder.report().goes_on));
        self.runs.wait_for(&runs, grace)
    }

    pub fn abort_runs(&self, timeout: Duration) -> bool {
        let runs = self.runs.close();
        stop_all(runs.iter());
        self.runs.wait_for(&runs, timeout)
    }
}

/// Stops the runs in parallel, since stopping one may wait for its database.
fn stop_all<'a>(runs: impl Iterator<Item = &'a Arc<Run>>) {
    thread::scope(|scope| {
        for run in runs {
            scope.spawn(|| run.stop(StopRequest::Shutdown));
        }
    });
}
