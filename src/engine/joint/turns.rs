//! Works on the tables of a job over a few threads. The first table to fail stops the others.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread;

use super::Running;
use crate::connectors::joint::TableError;
use crate::data::control::{Control, lock};
use crate::data::error::{Error, Result};
use crate::engine::workers::guarded;

/// One table's part of the work.
pub struct Turn {
    pub table: usize,
    /// For the display of progress.
    pub title: String,
    pub control: Arc<Control>,
}

pub struct Turns<'a> {
    pub threads: usize,
    /// The whole job's.
    pub control: &'a Arc<Control>,
    pub running: &'a Running,
}

impl Turns<'_> {
    /// Starts the turns in their order, and gives their results in the order of their tables.
    pub fn take<T: Send>(
        &self,
        turns: &[Turn],
        work: impl Fn(&Turn) -> Result<T> + Sync,
    ) -> Result<Vec<(usize, T)>, TableError> {
        let next = AtomicUsize::new(0);
        let outcomes = Mutex::new(Vec::new());
        // The errors of the other tables only follow from its own.
        let culprit = Arc::new(OnceLock::new());
        let span = tracing::Span::current();
        thread::scope(|scope| {
            for _ in 0..self.threads.min(turns.len()) {
                scope.spawn(|| {
                    let _entered = span.enter();
                    while let Some(turn) = turns.get(next.fetch_add(1, Relaxed)).filter(|_| culprit.get().is_none()) {
                        let outcome = self.take_one(turn, &culprit, &work);
                        if outcome.is_err() {
                            culprit.get_or_init(|| turn.table);
                            self.control.abandon();
                        }
                        lock(&outcomes).push((turn.table, outcome));
                    }
                });
            }
        });
        let mut outcomes = std::mem::take(&mut *lock(&outcomes));
        if let Some(&culprit) = culprit.get() {
            let error = outcomes.into_iter().find(|(table, _)| *table == culprit).and_then(|(_, it)| it.err());
            return Err(TableError::of(culprit)(error.unwrap_or_else(Error::stopped)));
        }
        outcomes.sort_by_key(|(table, _)| *table);
        Ok(outcomes.into_iter().map(|(table, outcome)| Ok((table, outcome?))).collect::<Result<_>>()?)
    }

    /// The connections belong to the job, so only the job's control can end a query of a table that has failed.
    fn take_one<T>(&self, turn: &Turn, culprit: &Arc<OnceLock<usize>>, work: impl Fn(&Turn) -> Result<T>) -> Result<T> {
        let _stops_the_job = {
            let (job, culprit, table) = (Arc::clone(self.control), Arc::clone(culprit), turn.table);
            turn.control.on_stop(move || {
                culprit.get_or_init(|| table);
                job.abandon();
            })?
        };
        let _stops_with_the_job = {
            let control = Arc::clone(&turn.control);
            self.control.on_stop(move || control.abandon())?
        };
        lock(&self.running.0).insert(turn.title.clone(), Arc::clone(&turn.control));
        let outcome = guarded(&turn.control, || work(turn));
        lock(&self.running.0).remove(&turn.title);
        outcome
    }
}
