//! The runner on a source, a target and a run store in memory.

mod recovery;
mod runs;
mod store;
mod tables;

use std::cell::Cell;
use std::num::NonZeroU16;

use self::store::MemoryStore;
use super::{Conclusion, Outcome, RunStore, prepare, run};
use crate::connectors::memory::{Fault, Memory, Step};
use crate::data::error::{Error, Result};
use crate::data::journal::Phase;
use crate::data::yarn::Executor;
use crate::engine::{self, Recovered, RunContext, Site, Summary, TransferSpec};
use crate::job::{Endpoint, Job, Table};

const TABLE: &str = "rows";
const ALL_IDS: [i64; 4] = [1, 2, 3, 4];

struct PlainSite;

impl Site for PlainSite {
    fn locate(&self, path: &str) -> Result<String> {
        Ok(path.to_owned())
    }

    fn default_executor(&self) -> Executor {
        Executor::Local
    }
}

/// A job that appends four rows over one connection, so that its steps have a fixed order.
struct Scene {
    memory: Memory,
    job: Job,
    store: MemoryStore,
}

impl Scene {
    /// Each run reads the whole table.
    fn whole() -> Self {
        let memory = Memory::with_rows(4);
        let end = Endpoint { url: Some(memory.url()), ..Endpoint::default() };
        let mut job = Job { source: end.clone(), target: end, tables: vec![Table::named(TABLE)], ..Job::default() };
        job.parallelism.splits = NonZeroU16::MIN;
        job.parallelism.connections = NonZeroU16::MIN;
        job.safeguards.retries = 0;
        job.time_zone = Some("UTC".to_owned());
        Self { store: MemoryStore::new(&memory), memory, job }
    }

    fn incremental() -> Self {
        let mut scene = Self::whole();
        scene.job.tables[0].watermark = Some("id".to_owned());
        scene
    }

    fn prepare(&self) -> Result<TransferSpec> {
        prepare(&self.job, &self.job.tables[0], &self.store, &PlainSite)
    }

    /// Does what a front end does, and checks that its user hears the result before the record is concluded.
    fn run(&self) -> Result<Summary> {
        let spec = self.prepare()?;
        let context = RunContext::of_this_process();
        let record = self.store.begin(&spec);
        let reported_success = Cell::new(None);
        let result = run(engine::plan(&spec, &context), &spec, &context, Some(&record), |result| {
            assert_eq!(self.store.last_conclusion(), None);
            reported_success.set(Some(result.is_ok()));
        });
        assert_eq!(reported_success.get(), Some(result.is_ok()));
        result
    }

    fn fails(&self) -> Error {
        self.run().err().unwrap()
    }

    /// Has a run die at the next call of `step`, and starts a new process.
    fn cut_off(&self, step: Step, crash: Fault) {
        self.memory.inject(step, crash);
        self.store.refuses_conclusions.set(true);
        // What a dead process would have reported does not count.
        let _result = self.run();
        assert!(self.memory.has_met_all_faults(), "the run never came to {step:?}");
        self.store.refuses_conclusions.set(false);
        self.memory.restart();
    }

    fn watermark(&self) -> Option<String> {
        self.store.checkpoint().unwrap().watermark(TABLE).map(str::to_owned)
    }

    fn has_nothing_to_settle(&self) -> bool {
        self.store.unsettled_runs() == 0 && !self.memory.has_staged_data()
    }
}

fn down() -> Fault {
    Fault::Fail(Error::connection("the target is down"))
}

fn forgotten() -> Fault {
    Fault::Answer(Recovered::Unknown("it has forgotten".to_owned()))
}

fn rolled_back() -> Option<Conclusion> {
    Some(Conclusion { outcome: Outcome::RolledBack, is_settled: true })
}
