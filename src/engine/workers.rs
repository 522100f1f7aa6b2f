//! The local executor: one thread for each reader, which carries its batches all the way to a writer.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};
use std::thread;
use std::time::Instant;

use super::mapping::Mapping;
use super::retry;
use super::stopwatch::Stopwatch;
use super::throttle::Throttle;
use crate::connectors::shared::wait;
use crate::connectors::{Environment, Load, Reader, Receipt, Writer};
use crate::data::batch::Batch;
use crate::data::control::{Control, lock};
use crate::data::error::{Error, ErrorKind, Result};
use crate::data::lookback::Keys;
use crate::data::memory::{self, Hold};
use crate::formats::values::shown_row;

/// The most copies that a writer makes of a value at once: encoded, joined into its row, and compressed.
const WRITER_COPIES: u64 = 4;
/// The same where binary data is written as text, which is three times as long.
const WRITER_COPIES_OF_BINARY: u64 = 9;

/// Turns a panic into an error, and the broken connection that follows a stop into the stop itself.
/// The work draws on the run's memory budget, if it has one.
pub fn guarded<T>(control: &Control, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let outcome = memory::drawing_on(control.memory(), || catch_panic(work));
    outcome.flatten().map_err(|error| control.explain(error))
}

pub fn catch_panic<T>(work: impl FnOnce() -> T) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref::<&str>().copied());
        Error::internal(text.unwrap_or("a panic"))
    })
}

/// What the writers of one process have staged.
pub struct Written {
    /// In the order of their parts.
    pub receipts: Vec<Receipt>,
    /// Of all their rows, if the run keeps a lookback window.
    pub keys: Option<Keys>,
}

pub fn add_keys(all: &mut Option<Keys>, more: Option<Keys>) {
    match (all.as_mut(), more) {
        (Some(all), Some(more)) => all.merge(more),
        (None, more) => *all = more,
        (Some(_), None) => {}
    }
}

/// Reads `splits` splits into one writer for each of `part_numbers`.
///
/// The first error of any thread ends the others, and is the one that is returned.
pub fn transfer(
    mut readers: Vec<Box<dyn Reader>>,
    splits: usize,
    part_numbers: &[usize],
    mapping: &Mapping,
    load: &dyn Load,
    environment: &Environment,
) -> Result<Written> {
    let control = environment.context.control.as_ref();
    control.add_rows(load.finished_parts().iter().map(Receipt::rows).sum());
    let part = |(index, number): (usize, &usize)| {
        let unfinished_splits = (index..splits).step_by(part_numbers.len()).len().max(1);
        Mutex::new(Part { number: *number, writer: None, unfinished_splits, rows: 0 })
    };
    let mut receipts = load.finished_parts().to_vec();
    receipts.reserve_exact(part_numbers.len());
    let mut keys = None;
    for receipt in &mut receipts {
        add_keys(&mut keys, receipt.keys.take());
    }
    let transfer = Transfer {
        splits,
        next_split: AtomicUsize::new(0),
        parts: part_numbers.iter().enumerate().map(part).collect(),
        receipts: Mutex::new(receipts),
        keys: Mutex::new(keys),
        throttle: Throttle::new(&environment.options.safeguards, environment.context.shared_pace.clone()),
        environment,
        mapping,
        load,
        control,
    };
    transfer.run_threads(&mut readers)?;
    // Each reader has kept its connection until now, since its snapshot may be the last that another can join.
    for reader in readers {
        reader.retire();
    }
    if splits == 0 {
        // A source without splits still gives the target its empty files.
        for part in &transfer.parts {
            transfer.finish(&mut lock(part), None)?;
        }
    }
    let mut receipts = std::mem::take(&mut *lock(&transfer.receipts));
    receipts.sort_by_key(|receipt| receipt.part);
    let keys = lock(&transfer.keys).take();
    Ok(Written { receipts, keys })
}

/// Waits for the memory that writing a batch takes. A large row ends its batch, so an error names the last.
fn hold_copies(batch: &Batch) -> Result<Hold> {
    let text_bytes = batch.text_bytes();
    let binary_bytes = batch.binary_bytes();
    let mut hold = Hold::for_row(if binary_bytes > text_bytes { WRITER_COPIES_OF_BINARY } else { WRITER_COPIES });
    match hold.resize(text_bytes + binary_bytes) {
        Err(error) if error.kind == ErrorKind::Invalid => Err(error.within(batch.origin.describe(batch.rows - 1))),
        held => held.map(|()| hold),
    }
}

/// What the threads share.
struct Transfer<'a> {
    splits: usize,
    next_split: AtomicUsize,
    parts: Vec<Mutex<Part<'a>>>,
    receipts: Mutex<Vec<Receipt>>,
    keys: Mutex<Option<Keys>>,
    throttle: Throttle,
    environment: &'a Environment,
    mapping: &'a Mapping,
    load: &'a dyn Load,
    control: &'a Control,
}

/// One output, open from its first batch until the last of its splits ends.
struct Part<'a> {
    /// Among all parts of the run, of which a task on YARN has only some.
    number: usize,
    writer: Option<Box<dyn Writer + 'a>>,
    unfinished_splits: usize,
    rows: u64,
}

/// Why a split was not carried to its end.
enum Failure {
    Reading(Error),
    /// Reading the split again would not help: the target, or a value, is the cause.
    Writing(Error),
}

impl<'a> Transfer<'a> {
    fn run_threads(&self, readers: &mut [Box<dyn Reader>]) -> Result<()> {
        // A job's table has a thread to itself already.
        if let [only] = readers
            && self.control.is_a_part()
        {
            return guarded(self.control, || self.work(only.as_mut())).inspect_err(|_| self.control.abandon());
        }
        let first_error = OnceLock::new();
        let fail = |error| {
            if first_error.set(error).is_ok() {
                self.control.abandon();
            }
        };
        let span = tracing::Span::current();
        thread::scope(|scope| {
            for reader in readers {
                let work = || {
                    let _entered = span.enter();
                    if let Err(error) = guarded(self.control, || self.work(reader.as_mut())) {
                        fail(error);
                    }
                };
                if let Err(error) = thread::Builder::new().name("transfer".to_owned()).spawn_scoped(scope, work) {
                    let refusal = Error::invalid(format!("cannot start a thread: {error}")).with_source(error);
                    fail(refusal.hint("Lower {parallelism.connections}"));
                }
            }
        });
        match first_error.into_inner() {
            Some(error) => Err(error),
            None => Ok(()),
        }
    }

    /// Takes splits in turn, until none is left.
    fn work(&self, reader: &mut dyn Reader) -> Result<()> {
        loop {
            let split = self.next_split.fetch_add(1, Relaxed);
            if split >= self.splits {
                return reader.confirm_snapshot();
            }
            self.control.check()?;
            if self.load.finished_parts().iter().any(|receipt| receipt.part == split) {
                continue;
            }
            // Splits share a part where there are fewer parts, and deal their batches out where there are more.
            let own_parts = (split % self.parts.len()..self.parts.len()).step_by(self.splits);
            self.carry_with_retries(split, reader, &mut own_parts.clone().cycle())?;
            let keys = reader.take_keys();

            let mut stopwatch = Stopwatch::start(&self.control.recorder);
            for index in own_parts {
                let mut part = lock(&self.parts[index]);
                part.unfinished_splits -= 1;
                if part.unfinished_splits == 0 {
                    self.finish(&mut part, keys.as_ref())?;
                }
            }
            add_keys(&mut lock(&self.keys), keys);
            stopwatch.was_at_target();
        }
    }

    /// After a transient error of the source, it reads the split again if it can. Otherwise the whole run may retry.
    fn carry_with_retries(
        &self,
        split: usize,
        reader: &mut dyn Reader,
        parts: &mut dyn Iterator<Item = usize>,
    ) -> Result<()> {
        let retries = self.environment.options.safeguards.retries;
        let mut failures = 0;
        loop {
            let error = match self.carry(split, reader, parts) {
                Ok(()) => return Ok(()),
                Err(Failure::Writing(error)) => return Err(error),
                Err(Failure::Reading(error)) => error,
            };
            failures += 1;
            if !retry::may_retry(&error, failures, retries, self.control) || !self.reset_split(split, reader) {
                return Err(error);
            }
            retry::back_off(&error, failures, retries, &format!("Reading split {}", split + 1), self.control)?;
        }
    }

    /// Gives each batch of a split to the next of the parts.
    fn carry(
        &self,
        split: usize,
        reader: &mut dyn Reader,
        parts: &mut dyn Iterator<Item = usize>,
    ) -> Result<(), Failure> {
        let recorder = &self.control.recorder;
        let span = recorder.begin_split(split);
        let mut stopwatch = Stopwatch::start(recorder);
        let mut has_write_failed = false;
        let outcome = reader.read(split, &mut |batch| {
            stopwatch.was_at_source();
            let written = self.write(parts.next().unwrap_or_default(), &batch);
            stopwatch.was_at_target();
            has_write_failed |= written.is_err();
            written?;
            recorder.add_to_split(span, batch.rows);
            if let Some(delay) = self.throttle.delay_after(&batch, Instant::now()) {
                wait::pause_unless(delay, || self.control.is_stopped())?;
                stopwatch.skip();
            }
            Ok(())
        });
        stopwatch.was_at_source();
        match outcome {
            Ok(()) => {
                recorder.end_split(span);
                Ok(())
            }
            Err(error) if has_write_failed => Err(Failure::Writing(error)),
            Err(error) => Err(Failure::Reading(error)),
        }
    }

    /// Takes back what a split has written, and gives its reader a new connection. `false` if either is not possible.
    fn reset_split(&self, split: usize, reader: &mut dyn Reader) -> bool {
        // The rows of a shared part, and rejected rows, cannot be told apart by their split.
        let has_its_own_part = self.parts.len() == self.splits;
        if !has_its_own_part || self.environment.codec_context.rejects.are_allowed() || self.control.is_stopped() {
            return false;
        }
        let mut part = lock(&self.parts[split]);
        if let Some(writer) = part.writer.take()
            && !writer.discard()
        {
            return false;
        }
        self.control.take_back_rows(std::mem::take(&mut part.rows));
        reader.rejoin()
    }

    fn write(&self, index: usize, batch: &Batch) -> Result<()> {
        self.control.check()?;
        // It comes before any lock, so that a thread which has memory never waits for one that needs it.
        let _copies = hold_copies(batch)?;
        let mut attempt = |rows: Range<usize>, origin| {
            let converted = self.mapping.apply(&batch.slice(rows, origin))?;
            let mut part = lock(&self.parts[index]);
            let writer = self.take_writer(&mut part)?;
            part.writer.insert(writer).write(&converted)?;
            part.rows += converted.rows as u64;
            self.control.add_rows(converted.rows as u64);
            Ok(())
        };
        let codec_context = &self.environment.codec_context;
        let values = |row| shown_row(&batch.arrays, self.mapping.source_columns(), row, codec_context);
        codec_context.rejects.sift(0..batch.rows, &batch.origin, &mut attempt, &values)
    }

    fn take_writer(&self, part: &mut Part<'a>) -> Result<Box<dyn Writer + 'a>> {
        match part.writer.take() {
            Some(writer) => Ok(writer),
            None => self.load.writer(part.number),
        }
    }

    /// `keys` are those of the part's last split. In a run that can be resumed, that is its only one.
    fn finish(&self, part: &mut Part<'a>, keys: Option<&Keys>) -> Result<()> {
        let mut receipt = self.take_writer(part)?.finish()?;
        if self.environment.options.safeguards.resume {
            receipt.keys = keys.cloned();
        }
        self.load.part_finished(&receipt)?;
        receipt.keys = None;
        lock(&self.receipts).push(receipt);
        Ok(())
    }
}
