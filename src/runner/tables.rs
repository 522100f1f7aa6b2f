//! Runs the tables of a job: small ones side by side over one connection each, and large ones in turn over all.

use std::collections::{HashMap, VecDeque};
use std::num::{NonZeroU16, NonZeroU64};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread;

use crate::data::control::lock;
use crate::data::error::{Error, Result, quoted};
use crate::engine::RunContext;
use crate::job::{Job, SMALL_TABLE_BYTES, Table};

/// One table's turn.
pub struct TableRun<'a> {
    /// With this table's share of the job's connections and rate limits.
    pub job: &'a Job,
    pub table: &'a Table,
    /// Its control is this table's own, and is stopped with the job's.
    pub context: &'a RunContext,
    /// Whether no other table runs beside it.
    pub is_alone: bool,
}

/// Calls `run` for each table, and starts no more after the first error. Each table commits by itself.
///
/// `sizes` has the estimated bytes of the tables for which they are known. At most `threads` run at once.
pub fn run_tables(
    job: &Job,
    sizes: &HashMap<String, u64>,
    threads: u16,
    context: &RunContext,
    run: &(dyn Fn(TableRun) -> Result<()> + Sync),
) -> Result<()> {
    let is_small = |table: &&Table| sizes.get(&table.name).is_some_and(|bytes| *bytes < SMALL_TABLE_BYTES);
    let (small, large): (VecDeque<_>, VecDeque<_>) = job.tables.iter().partition(is_small);
    let progress = Progress { run, first_error: OnceLock::new(), undone: Mutex::default() };

    let small = Mutex::new(small);
    let share = share_of_one_thread(job, threads);
    thread::scope(|scope| {
        for _ in 0..threads {
            scope.spawn(|| {
                // A small table is read sooner than a connection is made, so each thread keeps its own open.
                let context = RunContext { spare_connections: Some(Arc::default()), ..context.clone() };
                progress.take_turns(&small, &share, &context, false);
            });
        }
    });
    progress.take_turns(&Mutex::new(large), job, context, true);

    let undone = lock(&progress.undone).join(",");
    match progress.first_error.into_inner() {
        Some(error) => Err(error.and(format_args!("Each table is whole or absent. These are not imported: {undone}"))),
        None => Ok(()),
    }
}

/// The job without its tables, with one connection and an even part of each rate limit.
fn share_of_one_thread(job: &Job, threads: u16) -> Job {
    let mut share = Job { tables: Vec::new(), ..job.clone() };
    share.parallelism.connections = NonZeroU16::MIN;
    share.parallelism.is_automatic = false;
    let limits = [&mut share.safeguards.max_rows_per_second, &mut share.safeguards.max_bytes_per_second];
    for limit in limits.into_iter().flatten() {
        *limit = NonZeroU64::new(limit.get() / u64::from(threads)).unwrap_or(NonZeroU64::MIN);
    }
    share
}

struct Progress<'a> {
    run: &'a (dyn Fn(TableRun) -> Result<()> + Sync),
    first_error: OnceLock<Error>,
    /// The tables that have failed or were never started.
    undone: Mutex<Vec<String>>,
}

impl Progress<'_> {
    fn take_turns(&self, waiting: &Mutex<VecDeque<&Table>>, job: &Job, context: &RunContext, is_alone: bool) {
        loop {
            let Some(table) = lock(waiting).pop_front() else { return };
            if self.first_error.get().is_none() {
                let Err(error) = self.run_table(job, table, context, is_alone) else { continue };
                self.first_error.get_or_init(|| error.within(format_args!("table {}", quoted(&table.name))));
            }
            lock(&self.undone).push(table.name.clone());
        }
    }

    fn run_table(&self, job: &Job, table: &Table, of_the_job: &RunContext, is_alone: bool) -> Result<()> {
        let context = of_the_job.with_new_control();
        let control = Arc::clone(&context.control);
        let _stops_with_the_job = of_the_job.control.on_stop(move || control.stop())?;
        (self.run)(TableRun { job, table, context: &context, is_alone })
    }
}
