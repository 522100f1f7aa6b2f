//! All tables of a job at one position of the log: some as their changes, and the others from a snapshot there.

use std::sync::Arc;

use super::changes::Capture;
use super::history::{self, CopyReader, Widener};
use super::reading::{Part, SpoolReader};
use crate::connectors::joint::SharedSnapshot;
use crate::connectors::merging::SourceKeys;
use crate::connectors::{Description, Environment, ReadPlan, Reading, Source};
use crate::data::error::{Error, Result};
use crate::data::key_ranges::{KeyRanges, KeySums, Suspects};
use crate::data::schema::{Column, column_position};
use crate::data::target::Target;

pub struct BatchSnapshot {
    pub snapshot: Option<Arc<dyn SharedSnapshot>>,
    pub capture: Arc<Capture>,
    pub tables: Vec<BatchTable>,
    /// The moment that it shows, in epoch milliseconds.
    pub time_ms: i64,
}

pub struct BatchTable {
    pub description: Description,
    pub rows: RowsFrom,
}

pub enum RowsFrom {
    /// The table of this number in the snapshot.
    Snapshot(usize),
    /// The same, as rows of a history table that all have one sequence number.
    SnapshotAsHistory { table: usize, sequence: i64 },
    /// The table of this number in the capture.
    Log { table: usize, title: String },
}

impl BatchSnapshot {
    /// The snapshot and the table's number in it, unless its rows come from the log.
    fn in_snapshot(&self, table: usize) -> Option<(&Arc<dyn SharedSnapshot>, usize)> {
        match self.tables[table].rows {
            RowsFrom::Snapshot(table) | RowsFrom::SnapshotAsHistory { table, .. } => {
                Some((self.snapshot.as_ref()?, table))
            }
            RowsFrom::Log { .. } => None,
        }
    }

    fn spooled(&self, table: usize, part: Part, columns: &[Column], environment: &Environment) -> Result<SpoolReader> {
        let RowsFrom::Log { table, title } = &self.tables[table].rows else {
            return Err(Error::internal("changes of a table that is copied"));
        };
        Ok(SpoolReader {
            capture: Arc::clone(&self.capture),
            table: *table,
            part,
            columns: columns.to_vec(),
            place: format!("{title}, changes").into(),
            environment: environment.clone(),
            splits: 1,
        })
    }

    fn open(&self, table: usize, environment: &Environment) -> Result<Reading> {
        let BatchTable { description, rows } = &self.tables[table];
        let Some((snapshot, index)) = self.in_snapshot(table) else {
            let cores = std::thread::available_parallelism().map_or(1, usize::from);
            let splits = cores.min(environment.options.parallelism.connections.get().into());
            let reader = self.spooled(table, Part::Rows, &description.columns, environment)?;
            return Ok(SpoolReader { splits, ..reader }.into_reading());
        };
        let mut reading = Arc::clone(snapshot).source(index, environment).open()?;
        if let RowsFrom::SnapshotAsHistory { sequence, .. } = *rows {
            let read = [&snapshot.description(index).columns[..], &history::added_columns()].concat();
            let read = history::renamed(&read, &description.columns);
            let as_history = |reader| {
                let widener = Widener::new(&read, &description.columns, &environment.codec_context);
                Box::new(CopyReader { reader, widener, time: self.time_ms * 1000, sequence }) as _
            };
            reading.readers = reading.readers.into_iter().map(as_history).collect();
            // Tasks on YARN would write the rows as the source has them.
            reading.shared = None;
        }
        Ok(reading)
    }
}

impl SharedSnapshot for BatchSnapshot {
    fn description(&self, table: usize) -> &Description {
        &self.tables[table].description
    }

    fn bytes(&self, table: usize) -> Option<u64> {
        self.in_snapshot(table).map_or(Some(0), |(snapshot, index)| snapshot.bytes(index))
    }

    fn connections(&self) -> usize {
        self.snapshot.as_ref().map_or(1, |snapshot| snapshot.connections())
    }

    fn source(self: Arc<Self>, table: usize, environment: &Environment) -> Box<dyn Source> {
        Box::new(BatchSource { batch: self, table, environment: environment.clone() })
    }

    fn forget(&self, table: usize) {
        if let Some((snapshot, index)) = self.in_snapshot(table) {
            snapshot.forget(index);
        }
    }

    fn confirm(&self) -> Result<()> {
        self.snapshot.as_ref().map_or(Ok(()), |snapshot| snapshot.confirm())
    }
}

impl SourceKeys for BatchSnapshot {
    fn key_sums(&self, table: usize, key: &[Column]) -> Result<Option<(KeyRanges, KeySums)>> {
        self.in_snapshot(table).map_or(Ok(None), |(snapshot, index)| snapshot.key_sums(index, key))
    }

    fn columns(
        &self,
        table: usize,
        columns: &[Column],
        suspects: &Suspects,
        environment: &Environment,
    ) -> Result<Reading> {
        let Some((snapshot, index)) = self.in_snapshot(table) else {
            return Ok(self.spooled(table, Part::Rows, columns, environment)?.into_reading());
        };
        // A history table keeps the columns that its source has lost.
        let present = &snapshot.description(index).columns;
        let is_lost =
            |column: &Column| column_position(present, &column.name).is_none_or(|it| present[it].kind != column.kind);
        if matches!(self.tables[table].rows, RowsFrom::SnapshotAsHistory { .. }) && columns.iter().any(is_lost) {
            return Ok(Reading::default());
        }
        snapshot.columns(index, columns, suspects, environment)
    }

    fn deleted_keys(&self, table: usize, key: &[Column], environment: &Environment) -> Result<Reading> {
        Ok(self.spooled(table, Part::DeletedKeys, key, environment)?.into_reading())
    }
}

struct BatchSource {
    batch: Arc<BatchSnapshot>,
    table: usize,
    environment: Environment,
}

impl Source for BatchSource {
    fn describe(&mut self, _target: Option<&Target>, _resumed: Option<&ReadPlan>) -> Result<Description> {
        Ok(self.batch.description(self.table).clone())
    }

    fn open(self: Box<Self>) -> Result<Reading> {
        self.batch.open(self.table, &self.environment)
    }
}
