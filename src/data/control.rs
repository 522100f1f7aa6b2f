//! The handle by which a front end watches and stops a run.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use serde::{Deserialize, Serialize};

use super::error::{Error, ErrorKind, Result};
use super::memory::{RunMemory, Share};
use super::report::Recorder;
use super::yarn::YarnTrace;

pub const USUAL_LOCK_WAIT_SECONDS: u32 = 600;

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

/// Starts to end one part of a run's work. If that takes time, it returns a function that waits for the end.
type Interrupt = Box<dyn FnOnce() -> Option<Wait> + Send>;
pub type Wait = Box<dyn FnOnce()>;

#[derive(Default)]
struct Interrupts {
    next_id: u64,
    waiting: HashMap<u64, Interrupt>,
    committing: bool,
}

#[derive(Default)]
pub struct Control {
    pub recorder: Recorder,
    stopped: Arc<AtomicBool>,
    /// Whether its user has stopped the run. An error sets only `stopped`.
    told_to_stop: AtomicBool,
    interrupts: Mutex<Interrupts>,
    rows: AtomicU64,
    bytes: AtomicU64,
    work_done: AtomicU64,
    work_expected: AtomicU64,
    yarn_trace: Mutex<Option<YarnTrace>>,
    lock_wait_seconds: Mutex<Option<u32>>,
    /// Only a run on a server has one.
    memory: OnceLock<Share>,
    /// For one table of a job: the job's.
    whole: Option<Arc<Control>>,
}

impl Control {
    /// For one table of a job. It draws on the job's memory, and the job's counts include its own.
    pub fn part_of(whole: &Arc<Self>) -> Self {
        Self {
            recorder: Recorder::unread(),
            memory: whole.memory.clone(),
            whole: Some(Arc::clone(whole)),
            ..Self::default()
        }
    }

    pub fn is_a_part(&self) -> bool {
        self.whole.is_some()
    }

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
        // All start before any is awaited, so that a silent host costs one timeout and not one for each connection.
        let waits: Vec<_> = waiting.into_values().filter_map(|interrupt| interrupt()).collect();
        for wait in waits {
            wait();
        }
    }

    /// Resets the counts and the state of a failed try, before the next try.
    pub fn start_over(&self) {
        let mut interrupts = lock(&self.interrupts);
        interrupts.committing = false;
        self.stopped.store(self.is_told_to_stop(), Relaxed);
        self.rows.store(0, Relaxed);
        self.bytes.store(0, Relaxed);
        self.work_done.store(0, Relaxed);
    }

    pub fn is_told_to_stop(&self) -> bool {
        self.told_to_stop.load(Relaxed)
    }

    /// What to report for an error. A stop breaks connections, and the database is not to blame for that.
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

    /// Has `stop` call `interrupt`, for as long as the guard lives. Interrupts are called one after another.
    pub fn on_stop(self: &Arc<Self>, interrupt: impl FnOnce() + Send + 'static) -> Result<StopGuard> {
        self.register(Box::new(move || {
            interrupt();
            None
        }))
    }

    /// Like `on_stop`, for an interrupt that may block. `start` only begins it, and says how to wait for its end.
    pub fn start_on_stop(self: &Arc<Self>, start: impl FnOnce() -> Wait + Send + 'static) -> Result<StopGuard> {
        self.register(Box::new(move || Some(start())))
    }

    fn register(self: &Arc<Self>, interrupt: Interrupt) -> Result<StopGuard> {
        let mut interrupts = lock(&self.interrupts);
        self.check()?;
        let id = interrupts.next_id;
        interrupts.next_id += 1;
        interrupts.waiting.insert(id, interrupt);
        Ok(StopGuard { control: Arc::clone(self), id })
    }

    /// Passes the point after which a stop comes too late.
    pub fn begin_commit(&self) -> Result<()> {
        let mut interrupts = lock(&self.interrupts);
        self.check()?;
        interrupts.committing = true;
        Ok(())
    }

    /// Has the run's large rows draw on a server's memory budget.
    pub fn limit_memory(&self, share: Share) {
        self.memory.get_or_init(|| share);
    }

    pub fn memory(&self) -> Option<RunMemory> {
        let share = self.memory.get()?.clone();
        Some(RunMemory { share, stopped: Arc::clone(&self.stopped) })
    }

    pub fn add_rows(&self, rows: u64) {
        self.recorder.note_rows(self.rows.fetch_add(rows, Relaxed) + rows);
        if let Some(whole) = &self.whole {
            whole.add_rows(rows);
        }
    }

    /// Uncounts the rows of a split that is read again.
    pub fn take_back_rows(&self, rows: u64) {
        self.rows.fetch_sub(rows, Relaxed);
        if let Some(whole) = &self.whole {
            whole.take_back_rows(rows);
        }
    }

    pub fn add_bytes(&self, bytes: u64) {
        self.bytes.fetch_add(bytes, Relaxed);
        if let Some(whole) = &self.whole {
            whole.add_bytes(bytes);
        }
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

    /// Sets the counts of work that other processes do.
    pub fn set_progress(&self, totals: Totals, work_done: u64) {
        self.rows.store(totals.rows, Relaxed);
        self.bytes.store(totals.bytes, Relaxed);
        self.work_done.store(work_done, Relaxed);
        self.recorder.note_rows(totals.rows);
    }

    pub fn yarn_trace(&self) -> Option<YarnTrace> {
        lock(&self.yarn_trace).clone()
    }

    pub fn set_yarn_trace(&self, trace: YarnTrace) {
        if let Some(whole) = &self.whole {
            whole.set_yarn_trace(trace.clone());
        }
        *lock(&self.yarn_trace) = Some(trace);
    }

    /// How long the run waits for another that has locked a folder.
    pub fn lock_wait_seconds(&self) -> u32 {
        lock(&self.lock_wait_seconds).unwrap_or(USUAL_LOCK_WAIT_SECONDS)
    }

    pub fn set_lock_wait_seconds(&self, seconds: u32) {
        *lock(&self.lock_wait_seconds) = Some(seconds);
    }

    pub fn totals(&self) -> Totals {
        Totals { rows: self.rows.load(Relaxed), bytes: self.bytes.load(Relaxed) }
    }

    /// An estimate from 0 to 1, where the source's size is known.
    pub fn fraction_done(&self) -> Option<f64> {
        let expected = self.work_expected.load(Relaxed);
        if expected == 0 {
            return None;
        }
        Some((self.work_done() as f64 / expected as f64).min(1.0))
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
