//! How a run went: its splits, its pace, and what it waited for.

use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::control::lock;
use super::error::Error;
use super::hint::Hint;
use super::rejects::Reject;

const MAX_SPLITS: usize = 1000;
const MAX_SAMPLES: usize = 120;
const FIRST_SAMPLE_GAP_MS: u64 = 50;

/// Times are milliseconds since the run began.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Report {
    /// The first 1000 splits, and none on YARN. A split that was read again is listed twice.
    pub splits: Vec<SplitSpan>,
    /// Pairs of a time and the rows so far.
    pub progress: Vec<(u64, u64)>,
    pub time: TimeSpent,
    pub rejected_rows: u64,
    /// The first 20 rejected rows.
    pub rejects: Vec<Reject>,
    /// The run's manifest, if the run has succeeded.
    pub manifest: Option<serde_json::Value>,
    /// What a job with one_commit has done to each of its tables, once it has committed.
    pub tables: Vec<TableReport>,
    /// How far a job in the mode changes has followed the log, as of its last commit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub log: Option<LogReport>,
    /// Whether the run follows its source's log, so that the server starts the job again after a restart.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub goes_on: bool,
    /// Whether a user has stopped the run.
    pub was_stopped: bool,
    /// Why the run has failed, if it has.
    pub error: Option<ReportedError>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
pub struct LogReport {
    /// The moment of the source that the targets show, in epoch milliseconds.
    pub time_ms: i64,
    /// How long after that moment they came to show it.
    pub lag_seconds: f64,
    /// The bytes of log that the job still needs. PostgreSQL holds them back for it.
    pub held_bytes: Option<u64>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct TableReport {
    pub name: String,
    pub target: String,
    /// One of created, replaced, appended, merged, upserted, updated, changed, copied, unchanged and failed.
    pub change: String,
    pub rows: u64,
    /// Of a merge that has compared keys, or in the mode changes.
    pub deleted_rows: Option<u64>,
    pub bytes: u64,
    pub seconds: f64,
    pub watermark: Option<String>,
    pub warnings: Vec<String>,
    /// Why the table was left out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ReportedError {
    /// What went wrong, without the hint.
    pub message: String,
    /// Whether the same run may succeed if it is started again.
    pub is_transient: bool,
    /// What to change in the job.
    pub hint: Option<Hint>,
}

impl From<&Error> for ReportedError {
    fn from(error: &Error) -> Self {
        let hint = error.hint.as_deref().cloned();
        Self { message: error.message().to_owned(), is_transient: error.is_transient, hint }
    }
}

impl From<ReportedError> for Error {
    fn from(reported: ReportedError) -> Self {
        let mut error = Self::invalid(reported.message);
        error.is_transient = reported.is_transient;
        error.hint = reported.hint.map(Box::new);
        error
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct SplitSpan {
    /// The split's number, from 0.
    pub split: usize,
    pub start: u64,
    /// Null while the split is read, and after an error.
    pub end: Option<u64>,
    pub rows: u64,
}

/// In microseconds, summed over the threads that carry rows.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
pub struct TimeSpent {
    /// Waiting for the source.
    pub source: u64,
    /// Ladle's own work: decoding, converting, encoding and compressing.
    pub ladle: u64,
    /// Waiting for the target, and for its commit.
    pub target: u64,
}

impl TimeSpent {
    /// `None` where nothing was timed.
    pub fn in_words(self) -> Option<String> {
        let total = Some(self.source + self.ladle + self.target).filter(|total| *total > 0)?;
        let parts = [(self.source, "the source"), (self.ladle, "Ladle's own work"), (self.target, "the target")];
        let [source, ladle, target] = parts.map(|(part, _)| (part * 100 + total / 2) / total);
        let (_, most) = parts.into_iter().max()?;
        Some(format!("The run waited most for {most}: source {source}%, Ladle {ladle}%, target {target}%"))
    }
}

/// Fills a report from all threads of a run.
pub struct Recorder {
    began: Instant,
    /// `None` where nobody will read it.
    report: Option<Box<Mutex<Report>>>,
}

impl Default for Recorder {
    fn default() -> Self {
        Self { began: Instant::now(), report: Some(Box::default()) }
    }
}

impl Recorder {
    pub fn unread() -> Self {
        Self { began: Instant::now(), report: None }
    }

    fn now(&self) -> u64 {
        self.began.elapsed().as_millis() as u64
    }

    fn locked(&self) -> Option<MutexGuard<'_, Report>> {
        self.report.as_deref().map(lock)
    }

    pub fn report(&self) -> Report {
        self.locked().map(|report| report.clone()).unwrap_or_default()
    }

    pub fn change(&self, change: impl FnOnce(&mut Report)) {
        if let Some(mut report) = self.locked() {
            change(&mut report);
        }
    }

    /// Gives the number by which `add_to_split` and `end_split` know this reading of the split.
    pub fn begin_split(&self, split: usize) -> usize {
        let Some(mut report) = self.locked() else { return 0 };
        let number = report.splits.len();
        if number < MAX_SPLITS {
            report.splits.push(SplitSpan { split, start: self.now(), end: None, rows: 0 });
        }
        number
    }

    pub fn add_to_split(&self, number: usize, rows: usize) {
        self.change_split(number, |span| span.rows += rows as u64);
    }

    pub fn end_split(&self, number: usize) {
        self.change_split(number, |span| span.end = Some(self.now()));
    }

    fn change_split(&self, number: usize, change: impl FnOnce(&mut SplitSpan)) {
        self.change(|report| {
            if let Some(span) = report.splits.get_mut(number) {
                change(span);
            }
        });
    }

    pub fn spend(&self, account: fn(&mut TimeSpent) -> &mut u64, waiting: Duration, working: Duration) {
        self.change(|Report { time, .. }| {
            *account(time) += waiting.as_micros() as u64;
            time.ladle += working.as_micros() as u64;
        });
    }

    /// The samples thin out as the run goes on, and the last one is always the latest.
    pub fn note_rows(&self, rows: u64) {
        let Some(mut report) = self.locked() else { return };
        let samples = &mut report.progress;
        let now = self.now();
        let gap = FIRST_SAMPLE_GAP_MS.max(now / MAX_SAMPLES as u64);
        if matches!(samples[..], [.., (before, _), (last, _)] if last - before < gap) {
            samples.pop();
        }
        if samples.len() == 2 * MAX_SAMPLES {
            *samples = samples.iter().copied().step_by(2).collect();
        }
        samples.push((now, rows));
    }
}
