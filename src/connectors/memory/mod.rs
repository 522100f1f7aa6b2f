//! For unit tests: a source and a target in memory, which fail where a test tells them to.
//!
//! One [`Memory`] holds both ends. Its table has one column, `id`, which is also its watermark. A spec or a job
//! reaches it by the URL `memory:NAME`, so it can be stored and read back like any other.

mod config;
mod sink;
mod source;

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, Weak};

use uuid::Uuid;

pub use self::config::{MemorySpec, NoSettings};
use super::{Recovered, SinkSpec, SourceSpec};
use crate::data::control::{Control, lock};
use crate::data::error::{Error, Result};
use crate::data::journal::Phase;

static ALL: LazyLock<Mutex<HashMap<String, Weak<Mutex<State>>>>> = LazyLock::new(Mutex::default);

/// A call that a run makes, and at which a test can inject a [`Fault`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Step {
    ConnectSource,
    Describe,
    Open,
    /// Once for each batch, which has up to two rows.
    Read,
    Rejoin,
    ConnectSink,
    Check,
    Begin,
    OpenWriter,
    Write,
    Discard,
    Finish,
    Prepare,
    Commit,
    Abort,
    Tidy,
    Recover,
    /// A test's journal passes each entry through [`Memory::perform`] as this step.
    Journal(Phase),
}

#[derive(Clone)]
pub enum Fault {
    /// The step has no effect, and gives this error.
    Fail(Error),
    /// The step has its effect, and then gives this error, as when a reply is lost.
    LoseReply(Error),
    /// The process dies before the step: it and all later steps fail with no effect, until [`Memory::restart`].
    Crash,
    /// The process dies just after the step has had its effect.
    CrashAfter,
    Panic,
    /// The user stops the run just before the step, which then goes on.
    Stop(Arc<Control>),
    /// For `Read` and `Write`: the step reports success, and drops its rows.
    DropRows,
    /// For `Recover`: it changes nothing, and gives this answer.
    Answer(Recovered),
}

#[derive(Default)]
struct State {
    source: Vec<i64>,
    /// The rows that a reader of the target sees.
    target: Vec<i64>,
    /// By the id of their load.
    staged: BTreeMap<Uuid, Staged>,
    /// What the target gives as its data folder.
    folder: Option<String>,
    /// Each with its step, and the number of the call that it hits.
    faults: Vec<(Step, usize, Fault)>,
    calls: Vec<Step>,
    has_crashed: bool,
}

#[derive(Default)]
struct Staged {
    parts: BTreeMap<usize, Vec<i64>>,
    is_committed: bool,
}

#[derive(Clone)]
pub struct Memory {
    name: String,
    state: Arc<Mutex<State>>,
}

impl Memory {
    /// The source has the ids from 1 to `rows`, and the target is empty.
    pub fn with_rows(rows: i64) -> Self {
        let state = Arc::new(Mutex::new(State { source: (1..=rows).collect(), ..State::default() }));
        let name = Uuid::new_v4().to_string();
        let mut all = lock(&ALL);
        all.retain(|_, state| state.strong_count() > 0);
        all.insert(name.clone(), Arc::downgrade(&state));
        Self { name, state }
    }

    fn named(name: &str) -> Result<Self> {
        let state = lock(&ALL).get(name).and_then(Weak::upgrade);
        let state = state.ok_or_else(|| Error::connection(format!("there is no memory {name}")))?;
        Ok(Self { name: name.to_owned(), state })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// For both endpoints of a job. With the table's `watermark` set, the source reads incrementally.
    pub fn url(&self) -> String {
        format!("{}{}", config::SCHEME, self.name)
    }

    pub fn source(&self) -> SourceSpec {
        SourceSpec::Memory(MemorySpec::whole(&self.name))
    }

    pub fn sink(&self) -> SinkSpec {
        SinkSpec::Memory(MemorySpec::whole(&self.name))
    }

    pub fn add_to_source(&self, ids: impl IntoIterator<Item = i64>) {
        self.state().source.extend(ids);
    }

    pub fn set_target_folder(&self, url: &str) {
        self.state().folder = Some(url.to_owned());
    }

    /// The committed ids, in rising order.
    pub fn target(&self) -> Vec<i64> {
        let mut ids = self.state().target.clone();
        ids.sort_unstable();
        ids
    }

    pub fn has_staged_data(&self) -> bool {
        !self.state().staged.is_empty()
    }

    /// Hits the next call of `step` that no other fault hits.
    pub fn inject(&self, step: Step, fault: Fault) {
        let mut call = self.calls_of(step) + 1;
        while self.state().faults.iter().any(|(other, taken, _)| *other == step && *taken == call) {
            call += 1;
        }
        self.inject_at(step, call, fault);
    }

    /// Hits one call of `step`, counted from 1 since this memory was made.
    pub fn inject_at(&self, step: Step, call: usize, fault: Fault) {
        self.state().faults.push((step, call, fault));
    }

    /// Whether every injected fault has happened.
    pub fn has_met_all_faults(&self) -> bool {
        self.state().faults.is_empty()
    }

    /// Every step so far, in order.
    pub fn calls(&self) -> Vec<Step> {
        self.state().calls.clone()
    }

    pub fn calls_of(&self, step: Step) -> usize {
        self.state().calls.iter().filter(|call| **call == step).count()
    }

    /// Ends a crash, as the start of a new process does.
    pub fn restart(&self) {
        self.state().has_crashed = false;
    }

    /// Counts a call of `step`, and has `effect` happen unless a fault prevents that.
    pub fn perform<T>(&self, step: Step, effect: impl FnOnce() -> Result<T>) -> Result<T> {
        self.perform_with(step, |_| effect())
    }

    /// `effect` gets the faults that only some steps know what to do with.
    fn perform_with<T>(&self, step: Step, effect: impl FnOnce(Option<Fault>) -> Result<T>) -> Result<T> {
        let crash = || {
            self.state().has_crashed = true;
            Err(Error::internal("the process has died"))
        };
        if self.state().has_crashed {
            return crash();
        }
        match self.take_fault(step) {
            Some(Fault::Fail(error)) => Err(error),
            Some(Fault::LoseReply(error)) => effect(None).and(Err(error)),
            Some(Fault::Crash) => crash(),
            Some(Fault::CrashAfter) => effect(None).and(crash()),
            Some(Fault::Panic) => panic!("a panic in {step:?}"),
            Some(Fault::Stop(control)) => {
                control.stop();
                effect(None)
            }
            other => effect(other),
        }
    }

    fn take_fault(&self, step: Step) -> Option<Fault> {
        let mut state = self.state();
        state.calls.push(step);
        let call = state.calls.iter().filter(|call| **call == step).count();
        let index = state.faults.iter().position(|(other, at, _)| *other == step && *at == call)?;
        Some(state.faults.remove(index).2)
    }
}
