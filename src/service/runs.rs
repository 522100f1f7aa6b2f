//! What is busy right now. Whoever starts, recovers or deletes a job, or a run without one, first claims its slot.

use std::collections::HashMap;
use std::sync::{Arc, Condvar, Mutex, OnceLock};
use std::time::Duration;

use super::Result;
use super::run_log::RunLog;
use crate::data::caller::Caller;
use crate::data::control::{Control, lock};
use crate::data::fault::Code;
use crate::data::submission::Submission;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum RunKey {
    Job(i64),
    /// A run without a job, by the id of its submission.
    Spec(i64),
}

impl RunKey {
    pub fn of(submission: &Submission) -> Self {
        submission.job_id.map_or(Self::Spec(submission.id), Self::Job)
    }
}

impl std::fmt::Display for RunKey {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Job(id) => write!(f, "job {id}"),
            Self::Spec(id) => write!(f, "run {id}"),
        }
    }
}

#[derive(Default)]
pub struct Runs {
    state: Mutex<State>,
    released: Condvar,
    /// Held while a submission and its slot change together. Claims wait for this lock, and status requests do not.
    recording: Mutex<()>,
}

#[derive(Default)]
struct State {
    by_key: HashMap<RunKey, Arc<Run>>,
    closed: bool,
}

impl State {
    fn expect_open(&self) -> Result<()> {
        if self.closed { Err(Code::Busy.because("the server is shutting down")) } else { Ok(()) }
    }
}

#[derive(Default)]
pub struct Run {
    pub control: Arc<Control>,
    pub stop_request: OnceLock<StopRequest>,
    /// Unset where the server has taken the slot on its own.
    pub starter: OnceLock<Caller>,
    pub log: Arc<RunLog>,
}

pub enum StopRequest {
    Caller(Option<String>),
    Shutdown,
}

impl Run {
    /// Who started a submission, with their address and tickets if they are the one who holds the slot.
    pub fn starter_of(&self, submission: &Submission) -> Caller {
        let user = &submission.created.user;
        let present = self.starter.get().filter(|starter| starter.user == *user).cloned();
        present.unwrap_or_else(|| Caller { user: user.clone(), ..Caller::default() })
    }

    pub fn stop(&self, request: StopRequest) {
        self.stop_request.get_or_init(|| request);
        self.control.stop();
    }
}

/// The exclusive claim on a job or run. Dropping the slot frees the job.
pub struct Slot {
    pub run: Arc<Run>,
    runs: Arc<Runs>,
    key: RunKey,
}

impl Runs {
    /// `if_busy` is the code of the refusal when someone else holds the slot.
    pub fn claim(self: &Arc<Self>, key: RunKey, if_busy: Code) -> Result<Slot> {
        let _recording = lock(&self.recording);
        self.take(key, if_busy)
    }

    /// Creates a submission and claims its slot in one step, so that recovery cannot take it for a crashed one.
    pub fn claim_new(self: &Arc<Self>, create: impl FnOnce() -> Result<Submission>) -> Result<(Slot, Submission)> {
        let _recording = lock(&self.recording);
        let submission = create()?;
        Ok((self.take(RunKey::of(&submission), Code::AlreadyRunning)?, submission))
    }

    pub fn while_none_starts_or_ends<T>(&self, work: impl FnOnce() -> T) -> T {
        let _recording = lock(&self.recording);
        work()
    }

    fn take(self: &Arc<Self>, key: RunKey, if_busy: Code) -> Result<Slot> {
        let mut state = lock(&self.state);
        state.expect_open()?;
        if state.by_key.contains_key(&key) {
            return Err(if_busy.because(format_args!("{key} is still running. Wait for it, or stop it")));
        }
        let run = Arc::<Run>::default();
        state.by_key.insert(key, Arc::clone(&run));
        Ok(Slot { run, runs: Arc::clone(self), key })
    }

    pub fn find(&self, key: RunKey) -> Option<Arc<Run>> {
        lock(&self.state).by_key.get(&key).cloned()
    }

    pub fn expect_open(&self) -> Result<()> {
        lock(&self.state).expect_open()
    }

    /// Refuses all further claims, and gives the runs that are still under way.
    pub fn close(&self) -> Vec<Arc<Run>> {
        let mut state = lock(&self.state);
        state.closed = true;
        state.by_key.values().cloned().collect()
    }

    /// Whether all these runs ended in time.
    pub fn wait_for(&self, runs: &[Arc<Run>], timeout: Duration) -> bool {
        let is_awaited = |run: &Arc<Run>| runs.iter().any(|awaited| Arc::ptr_eq(awaited, run));
        let any_left = |state: &mut State| state.by_key.values().any(is_awaited);
        self.released.wait_timeout_while(lock(&self.state), timeout, any_left).is_ok_and(|(_, wait)| !wait.timed_out())
    }
}

impl Slot {
    /// Frees the job in one step with `record`, so that whoever sees the outcome can start the job again.
    pub fn release_after<T>(&self, record: impl FnOnce() -> T) -> T {
        let _recording = lock(&self.runs.recording);
        let recorded = record();
        self.release();
        recorded
    }

    fn release(&self) {
        let mut state = lock(&self.runs.state);
        if state.by_key.get(&self.key).is_some_and(|run| Arc::ptr_eq(run, &self.run)) {
            state.by_key.remove(&self.key);
        }
        self.runs.released.notify_all();
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.release();
    }
}
