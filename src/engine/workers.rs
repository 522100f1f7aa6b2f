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
use crate::connectors::{Environment, Load, Reader, Reading, Receipt, SinkSpec, Writer};
use crate::data::batch::Batch;
use crate::data::control::{Control, lock};
use crate::data::error::{Error, ErrorKind, Result};
use crate::data::transient::is_transient;
use crate::formats::values::shown_row;

/// Turns a panic into an error, and the broken connection that follows a stop into the stop itself.
pub fn guarded<T>(control: &Control, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let outcome = catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref::<&str>().copied());
        Err(Error::internal(text.unwrap_or("a panic")))
    });
    outcome.map_err(|error| control.explain(error))
}

/// Reads every split into `parts` writers, and gives their receipts in order.
pub fn transfer(
    reading: Reading,
    parts: usize,
    mapping: &Mapping,
    load: &dyn Load,
    environment: &Environment,
) -> Result<Vec<Receipt>> {
    let control = environment.context.control.as_ref();
    control.add_rows(load.finished_parts().iter().map(Receipt::rows).sum());
    // Each reader keeps its connection to the end, since its snapshot may be the last that another can join.
    let splits = reading.splits.len();
    let mut readers = reading.readers;
    let shared = Shared {
        splits,
        next_split: AtomicUsize::new(0),
        parts: (0..parts).map(|part| Mutex::new(Part::new(part, parts, splits))).collect(),
        receipts: load.finished_parts().to_vec().into(),
        throttle: Throttle::new(&environment.spec.safeguards),
        environment,
        mapping,
        load,
        control,
    };
    let first_error = OnceLock::new();
    let fail = |error| {
        if first_error.set(error).is_ok() {
            control.abandon();
        }
    };
    let span = tracing::Span::current();
    thread::scope(|scope| {
        for reader in &mut readers {
            let shared = &shared;
            let span = &span;
            let work = move || span.in_scope(|| guarded(control, || shared.work(reader.as_mut()))).unwrap_or_else(fail);
            if let Err(error) = thread::Builder::new().name("transfer".to_owned()).spawn_scoped(scope, work) {
                fail(Error::invalid(format!("cannot start a thread: {error}. Use fewer mappers")));
            }
        }
    });
    if let Some(error) = first_error.into_inner() {
        return Err(error);
    }
    readers.into_iter().for_each(Reader::retire);
    if splits == 0 {
        (0..parts).try_for_each(|part| shared.finish(part, &mut lock(&shared.parts[part])))?;
    }
    let mut receipts = std::mem::take(&mut *lock(&shared.receipts));
    receipts.sort_by_key(|receipt| receipt.part);
    Ok(receipts)
}

struct Shared<'a> {
    splits: usize,
    next_split: AtomicUsize,
    parts: Vec<Mutex<Part<'a>>>,
    receipts: Mutex<Vec<Receipt>>,
    throttle: Throttle,
    environment: &'a Environment,
    mapping: &'a Mapping,
    load: &'a dyn Load,
    control: &'a Control,
}

/// One output, open from its first batch until the last of its splits ends.
struct Part<'a> {
    writer: Option<Box<dyn Writer + 'a>>,
    unfinished_splits: usize,
    rows: u64,
}

impl Part<'_> {
    fn new(part: usize, parts: usize, splits: usize) -> Self {
        Self { writer: None, rows: 0, unfinished_splits: (part..splits).step_by(parts).len().max(1) }
    }
}

impl<'a> Shared<'a> {
    fn work(&self, reader: &mut dyn Reader) -> Result<()> {
        loop {
            let split = self.next_split.fetch_add(1, Relaxed);
            if split >= self.splits {
                return Ok(());
            }
            self.control.check()?;
            if self.load.finished_parts().iter().any(|receipt| receipt.part == split) {
                continue;
            }
            // Splits share a part where there are fewer parts, and deal their batches out where there are more.
            let own_parts = (split % self.parts.len()..self.parts.len()).step_by(self.splits);
            let mut turns = own_parts.clone().cycle();
            let mut tried = 0_u8;
            while let Err(error) = self.carry(split, reader, &mut turns) {
                tried = tried.saturating_add(1);
                self.start_again(split, reader, error, tried)?;
            }
            let mut stopwatch = Stopwatch::start(&self.control.recorder);
            for number in own_parts {
                let mut part = lock(&self.parts[number]);
                part.unfinished_splits -= 1;
                if part.unfinished_splits == 0 {
                    self.finish(number, &mut part)?;
                }
            }
            stopwatch.was_at_target();
        }
    }

    /// Gives each batch of a split to the next of the parts.
    fn carry(&self, split: usize, reader: &mut dyn Reader, parts: &mut dyn Iterator<Item = usize>) -> Result<()> {
        let recorder = &self.control.recorder;
        let span = recorder.begin_split(split);
        let mut stopwatch = Stopwatch::start(recorder);
        let outcome = reader.read(split, &mut |batch| {
            stopwatch.was_at_source();
            let written = self.write(parts.next().unwrap_or_default(), &batch);
            stopwatch.was_at_target();
            written?;
            recorder.split_has_read(span, batch.rows, false);
            if let Some(debt) = self.throttle.debt(&batch, Instant::now()) {
                wait::pause_unless(debt, || self.control.is_stopped())?;
                stopwatch.skip();
            }
            Ok(())
        });
        stopwatch.was_at_source();
        outcome.inspect(|()| recorder.split_has_read(span, 0, true))
    }

    /// Readies a split to be read again alone, or else gives the error back, for the whole run to start again.
    fn start_again(&self, split: usize, reader: &mut dyn Reader, error: Error, tried: u8) -> Result<()> {
        let Environment { spec, conventions, .. } = self.environment;
        let is_its_own_part = self.parts.len() == self.splits && !conventions.rejects.are_allowed();
        let is_the_sources =
            is_transient(&error) && error.kind != ErrorKind::Storage && !matches!(spec.sink, SinkSpec::Database(_));
        if !is_its_own_part
            || !is_the_sources
            || self.control.is_stopped()
            || tried > spec.safeguards.retries
            || !reader.rejoin()
        {
            return Err(error);
        }
        let mut part = lock(&self.parts[split]);
        if !part.writer.take().is_none_or(Writer::discard) {
            return Err(error);
        }
        self.control.take_back_rows(std::mem::take(&mut part.rows));
        retry::back_off(error, tried, &format!("Reading split {}", split + 1), spec, self.control)
    }

    fn write(&self, number: usize, batch: &Batch) -> Result<()> {
        self.control.check()?;
        let mut attempt = |rows: Range<usize>, origin| {
            let converted = self.mapping.apply(&batch.slice(rows, origin))?;
            let mut part = lock(&self.parts[number]);
            let writer = self.take_writer(number, &mut part)?;
            part.writer.insert(writer).write(&converted)?;
            part.rows += converted.rows as u64;
            self.control.add_rows(converted.rows as u64);
            Ok(())
        };
        let conventions = &self.environment.conventions;
        let values = |row| shown_row(&batch.arrays, self.mapping.source_columns(), row, conventions);
        conventions.rejects.sift(0..batch.rows, &batch.origin, &mut attempt, &values)
    }

    fn take_writer(&self, number: usize, part: &mut Part<'a>) -> Result<Box<dyn Writer + 'a>> {
        let number = self.environment.share.as_ref().map_or(number, |share| share.numbers[number]);
        part.writer.take().map_or_else(|| self.load.writer(number), Ok)
    }

    fn finish(&self, number: usize, part: &mut Part<'a>) -> Result<()> {
        let receipt = self.take_writer(number, part)?.finish()?;
        self.load.part_finished(&receipt)?;
        lock(&self.receipts).push(receipt);
        Ok(())
    }
}
