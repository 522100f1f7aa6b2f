//! Compares the keys of a merged table with its source's, so that the target can delete the rows of the others.

use std::sync::Arc;

use tracing::debug;

use super::planning::PlannedTable;
use super::turns::Turn;
use super::{Member, types};
use crate::connectors::joint::{JointLoad, SharedSnapshot};
use crate::connectors::merging::Deleted;
use crate::connectors::{Environment, LoadStart, Reading, RunContext, RunOptions};
use crate::data::error::{Error, Result};
use crate::data::key_ranges::Suspects;
use crate::data::losses::Losses;
use crate::data::schema::{Column, find_column};
use crate::engine::mapping::Mapping;
use crate::engine::plan::environment;
use crate::engine::workers;

pub struct KeyComparison<'a> {
    pub turn: &'a Turn,
    pub member: &'a Member,
    pub table: &'a PlannedTable,
    pub snapshot: &'a dyn SharedSnapshot,
    pub load: &'a dyn JointLoad,
}

impl KeyComparison<'_> {
    /// Gives the number of the source's rows.
    pub fn run(&self) -> Result<u64> {
        let Self { snapshot, load, .. } = self;
        let index = self.turn.table;
        let key = self.key_among(&snapshot.description(index).columns)?;
        let is_retyped = key != self.key_among(&self.table.arriving.columns)?;
        let sums = if is_retyped { None } else { snapshot.key_sums(index, &key)? };
        let Some((ranges, in_source)) = sums else {
            return self.send_keys(&key, &Suspects::All);
        };
        let suspects = match load.key_sums(index, &key, &ranges)? {
            Some(in_target) => ranges.suspects(&in_source, &in_target),
            None => Some(Suspects::All),
        };
        if let Some(suspects) = suspects {
            self.send_keys(&key, &suspects)?;
        }
        Ok(in_source.values().map(|sum| sum.rows).sum())
    }

    /// For a table whose source's log has named the deleted rows.
    pub fn delete_listed(&self) -> Result<()> {
        let key = self.key_among(&self.snapshot.description(self.turn.table).columns)?;
        let environment = self.environment()?;
        let reading = self.snapshot.deleted_keys(self.turn.table, &key, &environment)?;
        self.delete(&key, reading, &Deleted::Listed, &environment)
    }

    fn key_among(&self, columns: &[Column]) -> Result<Vec<Column>> {
        self.member.key.iter().map(|name| Ok(columns[find_column(columns, name, "the data")?].clone())).collect()
    }

    /// Keys are not rows of the run, so they have their own counts, losses and rejects.
    fn environment(&self) -> Result<Environment> {
        let PlannedTable { spec, environment: of_rows, .. } = self.table;
        let options = RunOptions { validate: false, java_types: Default::default(), ..spec.options() };
        let context = RunContext { control: Arc::clone(&self.turn.control), ..of_rows.context.clone() };
        let mut of_keys = environment(options, Losses::accepting(&spec.accepted()), &context)?;
        of_keys.codec_context.masks = Arc::clone(&of_rows.codec_context.masks);
        Ok(of_keys)
    }

    fn send_keys(&self, key: &[Column], suspects: &Suspects) -> Result<u64> {
        let environment = self.environment()?;
        let reading = self.snapshot.columns(self.turn.table, key, suspects, &environment)?;
        self.delete(key, reading, &Deleted::Unlisted(suspects.clone()), &environment)?;
        let count = environment.context.control.totals().rows + environment.codec_context.rejects.count();
        debug!("Keys of table {} that were compared: {count}", self.member.name);
        Ok(count)
    }

    fn delete(&self, key: &[Column], reading: Reading, deleted: &Deleted, environment: &Environment) -> Result<()> {
        let index = self.turn.table;
        let arriving = self.key_among(&self.table.arriving.columns)?;
        let sink = self.load.key_sink(index, &arriving, deleted, environment)?;
        let retyped = types::as_target(key, &arriving);
        let mapping = Mapping::new(key.to_vec(), sink.target().or(retyped.as_ref()), &self.table.spec, environment)?;
        if mapping.target_columns().len() < key.len() {
            return Err(Error::invalid("the target computes a column of the key").hint("Choose another {key}"));
        }
        let start = LoadStart { columns: mapping.target_columns(), plan: &reading.plan, is_journalled: false };
        let keys = sink.begin(&start)?;
        let splits = reading.splits.len();
        let written = workers::transfer(reading.readers, splits, &[0], &mapping, keys.as_ref(), environment)?;
        self.load.delete_rows(index, keys, &written.receipts)
    }
}
