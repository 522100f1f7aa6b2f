//! The engine on a source and a target in memory, with a fault injected at each step.

mod commit;
mod recovery;
mod transfer;

use std::num::NonZeroU16;
use std::sync::Mutex;

use super::{Journal, Recovered, RunContext, Summary, TransferSpec};
use crate::connectors::memory::{Fault, Memory, Step};
use crate::data::control::lock;
use crate::data::error::{Error, Result};
use crate::data::hadoop::HadoopSpec;
use crate::data::journal::{JournalEntry, Phase};

const ALL_IDS: [i64; 8] = [1, 2, 3, 4, 5, 6, 7, 8];

/// Two splits of two batches each, which one reader takes in turn, so that the steps have a fixed order.
struct Scene {
    memory: Memory,
    spec: TransferSpec,
    context: RunContext,
    entry: Mutex<Option<JournalEntry>>,
}

impl Scene {
    fn new() -> Self {
        let memory = Memory::with_rows(8);
        let mut spec = TransferSpec::new(memory.source(), memory.sink(), "UTC".to_owned(), HadoopSpec::default());
        spec.parallelism.splits = NonZeroU16::new(2).unwrap();
        spec.parallelism.connections = NonZeroU16::MIN;
        spec.safeguards.retries = 2;
        Self { memory, spec, context: RunContext::of_this_process(), entry: Mutex::default() }
    }

    fn with(faults: impl IntoIterator<Item = (Step, Fault)>) -> Self {
        let scene = Self::new();
        for (step, fault) in faults {
            scene.memory.inject(step, fault);
        }
        scene
    }

    fn run(&self) -> Result<Summary> {
        let outcome = super::plan(&self.spec, &self.context).and_then(|plan| plan.run(Some(self)));
        assert!(self.memory.has_met_all_faults(), "not every fault has happened: {:?}", self.memory.calls());
        outcome
    }

    /// Runs it, and checks that every row has arrived once and that nothing is left.
    fn succeeds(&self) -> Summary {
        let summary = self.run().unwrap();
        assert_eq!(self.memory.target(), ALL_IDS);
        assert_eq!(summary.totals.rows, 8);
        assert!(!summary.needs_recovery && !self.memory.has_staged_data());
        assert_eq!(self.phase(), Some(Phase::Committed));
        summary
    }

    /// Runs it, and checks that the target is as it was and that nothing is left.
    fn fails_cleanly(&self) -> Error {
        let error = self.run().err().unwrap();
        assert!(!error.needs_recovery, "{error}");
        assert!(self.memory.target().is_empty() && !self.memory.has_staged_data(), "{error}");
        error
    }

    fn needs_recovery(&self) -> Error {
        let error = self.run().err().unwrap();
        assert!(error.needs_recovery, "{error}");
        error
    }

    /// Settles the journal's last entry, as a new process would.
    fn recover(&self) -> Result<Recovered> {
        self.memory.restart();
        let entry = lock(&self.entry).clone();
        let Some(entry) = entry else { return Ok(Recovered::RolledBack) };
        super::recover(&self.spec, &RunContext::of_this_process(), &entry, self)
    }

    fn phase(&self) -> Option<Phase> {
        lock(&self.entry).as_ref().map(|entry| entry.phase)
    }
}

impl Journal for Scene {
    fn record(&self, entry: &JournalEntry) -> Result<()> {
        self.memory.perform(Step::Journal(entry.phase), || {
            *lock(&self.entry) = Some(entry.clone());
            Ok(())
        })
    }
}

fn lasting(message: &str) -> Fault {
    Fault::Fail(Error::database(message))
}

fn transient() -> Fault {
    Fault::Fail(Error::connection("it hung up").transient())
}

fn lost_reply() -> Fault {
    Fault::LoseReply(Error::connection("it hung up").transient())
}

fn unknown() -> Fault {
    Fault::Answer(Recovered::Unknown("it has forgotten".to_owned()))
}
