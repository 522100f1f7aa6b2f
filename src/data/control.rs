//! The handle by which a front end watches and stops a run.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::error::{Error, ErrorKind, Result};
use super::report::Recorder;
use super::yarn::YarnTrace;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Totals {
    pub rows: u64,
    /// Bytes handed to the target.
    pub bytes: u64,
}

impl std::iter::Sum for Totals {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |sum, more| Self { rows: sum.rows + more.rows, bytes: sum.bytes + more.bytes })
    }
}

type Interrupt = Box<dyn FnOnce() + Send>;

#[derive(Default)]
struct Interrupts {
    next_id: u64,
    waiting: HashMap<u64, Interrupt>,
    committing: bool,
}

#[derive(Default)]
pub struct Control {
    pub recorder: Recorder,
    stopped: AtomicBool,
    /// By its user, and not by a fault.
    told_to_stop: AtomicBool,
    interrupts: Mutex<Interrupts>,
    rows: AtomicU64,
    bytes: AtomicU64,
    work_done: AtomicU64,
    work_expected: AtomicU64,
    yarn_trace: Mutex<Option<YarnTrace>>,
}

impl Control {
    /// Ends the run's queries and makes it clean up. A run that has begun to commit finishes instead.
    ///
    /// It talks to the databases, so it may block for a few seconds.
    pub fn stop(&self) {
        // A run that fails in its commit is then not tried again.
        self.told_to_stop.store(true, Relaxed);
        self.abandon();
    }

    /// Ends the other queries of a run that has failed.
    pub fn abandon(&self) {
        let waiting = {
            let mut interrupts = lock(&self.interrupts);
            if interrupts.committing {
                return;
            }
            self.stopped.store(true, Relaxed);
            std::mem::take(&mut interrupts.waiting)
        };
        // Side by side, so that a silent host costs one timeout and not one for each connection.
        std::thread::scope(|scope| {
            for interrupt in waiting.into_values() {
                scope.spawn(interrupt);
            }
        });
    }

    /// Stops the run if `work` takes longer than this.
    pub fn with_deadline<T>(&self, patience: Duration, work: impl FnOnce() -> T) -> T {
        let (working, ended) = mpsc::channel::<()>();
        std::thread::scope(|scope| {
            scope.spawn(move || {
                (ended.recv_timeout(patience) == Err(mpsc::RecvTimeoutError::Timeout)).then(|| self.stop())
            });
            let _working = working;
            work()
        })
    }

    /// Readies it for another try.
    pub fn start_over(&self) {
        let mut interrupts = lock(&self.interrupts);
        interrupts.committing = false;
        self.stopped.store(self.is_told_to_stop(), Relaxed);
        [&self.rows, &self.bytes, &self.work_done].iter().for_each(|count| count.store(0, Relaxed));
    }

    pub fn is_told_to_stop(&self) -> bool {
        self.told_to_stop.load(Relaxed)
    }

    /// Sleeps, unless the user stops the run.
    pub fn pause(&self, length: Duration) -> Result<()> {
        self.pause_until(length, || self.is_told_to_stop())
    }

    pub fn pause_until(&self, length: Duration, is_over: impl Fn() -> bool) -> Result<()> {
        let end = Instant::now() + length;
        while let Some(left) = end.checked_duration_since(Instant::now()).filter(|_| !is_over()) {
            std::thread::sleep(left.min(Duration::from_millis(50)));
        }
        if is_over() { Err(Error::stopped()) } else { Ok(()) }
    }

    /// What to report for an error: a stop breaks connections, and that is no fault of the database.
    pub fn explain(&self, error: Error) -> Error {
        let is_echo = matches!(error.kind, ErrorKind::Connection | ErrorKind::Database);
        if is_echo && self.is_stopped() && self.is_told_to_stop() && !error.needs_recovery {
            Error::stopped()
        } else {
            error
        }
    }

    /// Also true once the run has failed. [`ErrorKind::Stopped`] tells the two apart.
    pub fn is_stopped(&self) -> bool {
        self.stopped.load(Relaxed)
    }

    pub fn check(&self) -> Result<()> {
        if self.is_stopped() { Err(Error::stopped()) } else { Ok(()) }
    }

    /// Has `stop` call `interrupt`, for as long as the guard lives.
    pub fn on_stop(self: &Arc<Self>, interrupt: impl FnOnce() + Send + 'static) -> Result<StopGuard> {
        let mut interrupts = lock(&self.interrupts);
        self.check()?;
        let id = interrupts.next_id;
        interrupts.next_id += 1;
        interrupts.waiting.insert(id, Box::new(interrupt));
        Ok(StopGuard { control: Arc::clone(self), id })
    }

    /// Passes the point after which a stop comes too late.
    pub fn begin_commit(&self) -> Result<()> {
        let mut interrupts = lock(&self.interrupts);
        self.check()?;
        interrupts.committing = true;
        Ok(())
    }

    pub fn add_rows(&self, rows: u64) {
        self.recorder.note_rows(self.rows.fetch_add(rows, Relaxed) + rows);
    }

    /// For a split that is read again.
    pub fn take_back_rows(&self, rows: u64) {
        self.rows.fetch_sub(rows, Relaxed);
    }

    pub fn add_bytes(&self, bytes: u64) {
        self.bytes.fetch_add(bytes, Relaxed);
    }

    /// Sets the size of the job in a unit of the source's choice: rows for a table, bytes for files.
    pub fn expect_work(&self, units: u64) {
        self.work_expected.store(units, Relaxed);
    }

    pub fn add_work(&self, units: u64) {
        self.work_done.fetch_add(units, Relaxed);
    }

    pub fn work_done(&self) -> u64 {
        self.work_done.load(Relaxed)
    }

    /// For work that other processes do.
    pub fn set_progress(&self, totals: Totals, work_done: u64) {
        let counts = [(&self.rows, totals.rows), (&self.bytes, totals.bytes), (&self.work_done, work_done)];
        counts.iter().for_each(|(count, now)| count.store(*now, Relaxed));
        self.recorder.note_rows(totals.rows);
    }

    pub fn yarn_trace(&self) -> Option<YarnTrace> {
        lock(&self.yarn_trace).clone()
    }

    pub fn set_yarn_trace(&self, trace: YarnTrace) {
        *lock(&self.yarn_trace) = Some(trace);
    }

    pub fn totals(&self) -> Totals {
        Totals { rows: self.rows.load(Relaxed), bytes: self.bytes.load(Relaxed) }
    }

    /// An estimate from 0 to 1, where the source's size is known.
    pub fn fraction_done(&self) -> Option<f64> {
        let expected = self.work_expected.load(Relaxed);
        (expected > 0).then(|| (self.work_done.load(Relaxed) as f64 / expected as f64).min(1.0))
    }
}

pub struct StopGuard {
    control: Arc<Control>,
    id: u64,
}

impl Drop for StopGuard {
    fn drop(&mut self) {
        lock(&self.control.interrupts).waiting.remove(&self.id);
    }
}

/// Locks even after another thread's panic: that fails its own run, which must still clean up.
pub fn lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
