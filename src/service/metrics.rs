//! What the service counts, and whether it can take work.

use std::collections::BTreeMap;
use std::sync::Mutex;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::metrics::info::Info;
use prometheus_client::registry::Registry;
use tracing::warn;

use super::Service;
use super::queue::Load;
use crate::data::control::lock;
use crate::data::report::LogReport;
use crate::data::stamp::Stamp;
use crate::data::submission::{Status, Submission};
use crate::repository::Outage;

const NEVER_EXECUTED: &str = "NEVER_EXECUTED";
const DURATION_BUCKETS_SECONDS: [f64; 10] = [1.0, 5.0, 15.0, 60.0, 300.0, 900.0, 1800.0, 3600.0, 14400.0, 43200.0];

type ByState<T> = Family<[(&'static str, &'static str); 1], T>;

/// Counters since the process started.
pub struct Counts {
    runs: ByState<Counter>,
    rows: Counter,
    bytes: Counter,
    durations: Histogram,
    pub refused_logins: Counter,
    /// By the id of each job in the mode changes, as of its last commit.
    pub logs: Mutex<BTreeMap<i64, LogReport>>,
}

impl Counts {
    pub fn new() -> Self {
        let runs = ByState::<Counter>::default();
        // A series that appears only with its first failure shows no increase then.
        for status in Status::ALL.into_iter().filter(|status| !status.is_running()) {
            drop(runs.get_or_create(&[("state", status.name())]));
        }
        Self {
            runs,
            rows: Counter::default(),
            bytes: Counter::default(),
            refused_logins: Counter::default(),
            logs: Mutex::default(),
            durations: Histogram::new(DURATION_BUCKETS_SECONDS),
        }
    }

    pub fn add(&self, ended: &Submission) {
        self.runs.get_or_create(&[("state", ended.status.name())]).inc();
        if ended.status == Status::Succeeded
            && let Some(totals) = ended.totals
        {
            self.rows.inc_by(totals.rows);
            self.bytes.inc_by(totals.bytes);
        }
        self.durations.observe((ended.updated.epoch_ms - ended.created.epoch_ms).max(0) as f64 / 1000.0);
    }
}

impl Service {
    pub fn load(&self) -> Load {
        Load { is_closed: self.runs.expect_open().is_err(), ..self.queue.load() }
    }

    /// Why the server cannot accept work. Anyone may read this, so the details go to the log.
    pub fn obstacle(&self) -> Option<&'static str> {
        if self.load().is_closed {
            return Some("the server is shutting down");
        }
        if self.site.ticket_time_left().is_some_and(|left| left.is_zero()) {
            return Some("the server has no Kerberos ticket");
        }
        if self.audit.expect_room().is_err() {
            return Some("the audit log cannot be written");
        }
        if let Some(outage) = self.repository.outage() {
            warn!("{}", outage.fault());
            return Some(match outage {
                Outage::Unreachable(_) | Outage::Frozen => "the repository does not answer",
                Outage::LockLost(_) => "the server has lost its lock on the repository",
            });
        }
        None
    }

    pub fn count_refused_login(&self) {
        self.counts.refused_logins.inc();
    }

    pub fn metrics(&self) -> Registry {
        let mut registry = Registry::with_prefix("ladle");
        let counts = &self.counts;
        let load = self.load();
        registry.register("build", "The version", Info::new([("version", env!("CARGO_PKG_VERSION"))]));
        registry.register(
            "ready",
            "1 if the server can take work",
            ConstGauge::new(i64::from(self.obstacle().is_none())),
        );
        if let Ok(found) = self.repository.count_jobs_by_last_status() {
            let jobs = ByState::<Gauge>::default();
            for status in Status::ALL.map(|status| Some(status.name())).into_iter().chain([None]) {
                let count = found.iter().find(|(stored, _)| stored.as_deref() == status).map_or(0, |(_, count)| *count);
                jobs.get_or_create(&[("state", status.unwrap_or(NEVER_EXECUTED))]).set(count);
            }
            registry.register("jobs", "Saved jobs, by the state of their last submission", jobs);
        }
        registry.register("runs_running", "Runs in progress", ConstGauge::new(load.running as i64));
        registry.register("runs_waiting", "Runs in the queue", ConstGauge::new(load.waiting as i64));
        registry.register("runs_ended", "Runs that have ended, by their state", counts.runs.clone());
        registry.register("run_duration_seconds", "From a run's submission to its end", counts.durations.clone());
        registry.register("rows", "Rows that runs have committed", counts.rows.clone());
        registry.register("bytes", "Bytes that runs have committed", counts.bytes.clone());
        registry.register("logins_refused", "Requests whose credentials were refused", counts.refused_logins.clone());
        let [lags, held] = [(); 2].map(|()| Family::<[(&str, i64); 1], Gauge>::default());
        for (job, log) in lock(&counts.logs).iter() {
            lags.get_or_create(&[("job_id", *job)]).set((Stamp::now(None).epoch_ms - log.time_ms) / 1000);
            if let Some(bytes) = log.held_bytes {
                held.get_or_create(&[("job_id", *job)]).set(bytes.cast_signed());
            }
        }
        registry.register("changes_lag_seconds", "The age of the source's moment that a job's targets show", lags);
        registry.register("changes_held_bytes", "The source's log that a job needed at its last commit", held);
        if let Some(left) = self.site.ticket_time_left() {
            let seconds = ConstGauge::new(left.as_secs() as i64);
            registry.register("ticket_left_seconds", "Until the server's Kerberos ticket ends", seconds);
        }
        registry
    }
}
