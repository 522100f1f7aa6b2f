//! Takes every row the whole way to the target's encoder, to count what a run would lose. Nothing is changed.

use super::{Plan, TransferSpec, environment_with, workers};
use crate::connectors::RunContext;
use crate::data::error::Result;
use crate::data::losses::{CountedLoss, Losses};
use crate::data::yarn::Executor;
use crate::job::safeguards::Safeguards;

pub struct Scan {
    pub rows: u64,
    /// Those that the spec accepts too.
    pub losses: Vec<CountedLoss>,
    /// An error is a fault that no acceptance would allow. The counts then end at it.
    pub outcome: Result<()>,
}

pub fn scan(spec: &TransferSpec, context: &RunContext) -> Scan {
    let mut spec = TransferSpec { validate: false, executor: Some(Executor::Local), ..spec.clone() };
    spec.safeguards = Safeguards { resume: false, two_phase_commit: false, ..spec.safeguards };
    spec.safeguards.writers = Safeguards::default().writers;
    let losses = Losses::scanning();
    let outcome = workers::guarded(&context.control, || {
        let Plan { environment, source, sink, mapping } = Plan::of(environment_with(losses.clone(), &spec, context)?)?;
        let reading = source.open()?;
        if reading.readers.is_empty() {
            return Ok(());
        }
        let parts = reading.splits.len().max(1);
        let mut load = sink.rehearse(mapping.target_columns())?;
        let receipts = workers::transfer(reading, parts, &mapping, load.as_ref(), &environment);
        let prepared = receipts.and_then(|receipts| load.prepare(&receipts));
        let aborted = load.abort();
        prepared.and(aborted)
    });
    Scan { rows: context.control.totals().rows, losses: losses.counted(), outcome }
}
