//! Carries each table of a job to its target, up to the commit.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread;
use std::time::Instant;

use super::planning::PlannedTable;
use super::{Member, Running, TableSummary};
use crate::connectors::LoadStart;
use crate::connectors::joint::{JointLoad, SharedSnapshot, StagedTable, TableError};
use crate::data::control::{Control, lock};
use crate::data::error::{Error, Result};
use crate::engine::Summary;
use crate::engine::mapping::Mapping;
use crate::engine::run::{self, Run};
use crate::engine::workers::guarded;
use crate::job::Mode;

pub struct Stager<'a> {
    pub members: &'a [Member],
    pub tables: &'a [PlannedTable],
    pub snapshot: Arc<dyn SharedSnapshot>,
    /// The whole job's.
    pub control: &'a Arc<Control>,
    pub running: &'a Running,
}

impl Stager<'_> {
    /// Once it has returned, a stop comes too late.
    pub fn stage_all(self, load: &mut dyn JointLoad) -> Result<Vec<TableSummary>, TableError> {
        load.open()?;
        let mut summaries = self.stage_tables(load)?;
        self.snapshot.confirm()?;
        // The source's locks are not needed for what follows, which may take long.
        drop(self.snapshot);
        if summaries.iter().any(|table| !table.is_unchanged) {
            // A merge asks its own table's control whether to go on.
            let controls: Vec<_> = self.tables.iter().map(|it| Arc::clone(&it.environment.context.control)).collect();
            let _stops_tables = self.control.on_stop(move || controls.iter().for_each(|control| control.stop()))?;
            load.prepare_tables()?;
        }
        for (index, (table, done)) in self.tables.iter().zip(&mut summaries).enumerate() {
            run::write_rejects(&table.environment).map_err(TableError::of(index))?;
            run::fill_in(&mut done.summary, &table.environment);
        }
        self.control.begin_commit()?;
        Ok(summaries)
    }

    fn stage_tables(&self, load: &dyn JointLoad) -> Result<Vec<TableSummary>, TableError> {
        let (order, threads) = match load.order() {
            Some(order) => (order, 1),
            None => (self.largest_first(), self.snapshot.connections()),
        };
        let next = AtomicUsize::new(0);
        let outcomes: Vec<_> = self.tables.iter().map(|_| Mutex::new(None)).collect();
        // The first table to fail stops the others, whose errors only follow from that.
        let culprit = Arc::new(OnceLock::new());
        let span = tracing::Span::current();
        thread::scope(|scope| {
            for _ in 0..threads.min(order.len()) {
                scope.spawn(|| {
                    let _entered = span.enter();
                    while let Some(&index) = order.get(next.fetch_add(1, Relaxed)).filter(|_| culprit.get().is_none()) {
                        let outcome = self.stage_in_turn(load, index, &culprit);
                        if outcome.is_err() {
                            culprit.get_or_init(|| index);
                            self.control.abandon();
                        }
                        *lock(&outcomes[index]) = Some(outcome);
                    }
                });
            }
        });
        if let Some(&index) = culprit.get() {
            let error = lock(&outcomes[index]).take().and_then(Result::err).unwrap_or_else(Error::stopped);
            return Err(TableError::of(index)(error));
        }
        let staged = outcomes.iter().map(|outcome| lock(outcome).take().unwrap_or_else(|| Err(Error::stopped())));
        Ok(staged.collect::<Result<_>>()?)
    }

    /// A table of unknown size may be the largest.
    fn largest_first(&self) -> Vec<usize> {
        let mut order = Vec::from_iter(0..self.tables.len());
        order.sort_by_key(|index| std::cmp::Reverse(self.snapshot.bytes(*index).unwrap_or(u64::MAX)));
        order
    }

    /// The connections belong to the job, so only the job's control can end a query of a table that has failed.
    fn stage_in_turn(
        &self,
        load: &dyn JointLoad,
        index: usize,
        culprit: &Arc<OnceLock<usize>>,
    ) -> Result<TableSummary> {
        let control = &self.tables[index].environment.context.control;
        let _stops_the_job = {
            let (job, culprit) = (Arc::clone(self.control), Arc::clone(culprit));
            control.on_stop(move || {
                culprit.get_or_init(|| index);
                job.abandon();
            })?
        };
        let _stops_with_the_job = {
            let control = Arc::clone(control);
            self.control.on_stop(move || control.abandon())?
        };
        let name = &self.members[index].name;
        lock(&self.running.0).insert(name.clone(), Arc::clone(control));
        let outcome = guarded(control, || self.stage(load, index));
        lock(&self.running.0).remove(name);
        outcome
    }

    fn stage(&self, joint: &dyn JointLoad, index: usize) -> Result<TableSummary> {
        let started = Instant::now();
        let PlannedTable { spec, environment, holding } = &self.tables[index];
        let Member { guards, mode, .. } = &self.members[index];
        let done = |is_unchanged, watermark| TableSummary {
            has_existed: holding.exists,
            is_unchanged,
            summary: Summary { watermark, ..Summary::default() },
            elapsed: started.elapsed(),
        };
        let reading = Arc::clone(&self.snapshot).source(index, environment).open()?;
        if reading.readers.is_empty() {
            guards.check_rows(0, None)?;
            return Ok(done(true, spec.source.watermark()));
        }
        let description = self.snapshot.description(index);
        let mut sink = joint.sink(index, environment)?;
        let mapping = Mapping::new(description.columns.clone(), sink.target(), spec, environment)?;
        sink.check(mapping.target_columns(), description)?;
        let start = LoadStart { columns: mapping.target_columns(), plan: &reading.plan, is_journalled: false };
        let mut load = sink.begin(&start)?;

        let run = Run { spec, environment, mapping: &mapping, write_journal: &|_| Ok(()) };
        let (transferred, checkpoint) = run.move_rows(reading, load.as_mut())?;
        let rows = environment.context.control.totals().rows;
        guards.check_rows(rows, if *mode == Mode::Replace { Some(holding) } else { None })?;
        joint.add(index, StagedTable { load, receipts: transferred.written.receipts, checkpoint })?;
        Ok(done(false, transferred.plan.watermark))
    }
}
