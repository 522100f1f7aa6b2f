//! Carries each table of a job to its target, up to the commit.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use super::deletes::KeyComparison;
use super::planning::PlannedTable;
use super::turns::{Turn, Turns};
use super::{Member, Running, Shaping, TableSummary, unjoinable_snapshot};
use crate::connectors::joint::{JointLoad, SharedSnapshot, StagedTable, TableError};
use crate::connectors::{Environment, Joining, LoadStart, SinkSpec};
use crate::data::control::{Control, lock};
use crate::data::error::{Error, Result};
use crate::data::mask::Mask;
use crate::engine::Summary;
use crate::engine::run::{self, Run};
use crate::job::SMALL_TABLE_BYTES;

pub struct Stager<'a> {
    pub members: &'a [Arc<Member>],
    pub tables: &'a [PlannedTable],
    /// The whole job's.
    pub control: &'a Arc<Control>,
    pub running: &'a Running,
    /// Gets the merged tables whose source has rows that the watermark has not shown.
    pub incomplete: &'a Mutex<BTreeSet<usize>>,
    pub mask_key: Option<&'a str>,
    /// Writes the job's journal entry again, with what it now has on YARN.
    pub write_journal: &'a (dyn Fn() -> Result<()> + Sync),
}

/// For each table whose keys were compared.
type SourceRows = BTreeMap<usize, u64>;

impl Stager<'_> {
    /// Once it has returned, a stop comes too late.
    pub fn stage_all(
        &self,
        snapshot: Arc<dyn SharedSnapshot>,
        load: &mut dyn JointLoad,
    ) -> Result<Vec<TableSummary>, TableError> {
        load.open()?;
        let (source_rows, mut summaries) = self.stage_tables(&snapshot, load)?;
        snapshot.confirm()?;
        // The source's locks are not needed for what follows, which may take long.
        drop(snapshot);
        if summaries.iter().any(|table| !table.is_unchanged) || load.is_behind() {
            // A merge asks its own table's control whether to go on.
            let controls: Vec<_> = self.tables.iter().map(|it| Arc::clone(&it.environment.context.control)).collect();
            let _stops_tables = self.control.on_stop(move || controls.iter().for_each(|control| control.stop()))?;
            load.prepare_tables()?;
        }
        // Each is checked, so that one more try can mend them all.
        let check = |index| self.check_merge(load, index, &source_rows).map_err(TableError::of(index));
        (0..self.tables.len()).map(check).fold(Ok(()), Result::and)?;
        for (index, (table, done)) in self.tables.iter().zip(&mut summaries).enumerate() {
            run::write_rejects(&table.environment).map_err(TableError::of(index))?;
            run::fill_in(&mut done.summary, &table.environment);
            done.deleted = load.merge_result(index).and_then(|result| result.deleted);
        }
        let rejects = self.tables.iter().map(|table| &table.environment.codec_context.rejects);
        self.control.recorder.change(|report| {
            report.rejected_rows = rejects.clone().map(|rejects| rejects.count()).sum();
            report.rejects = rejects.flat_map(|it| it.first(run::SHOWN_REJECTS)).take(run::SHOWN_REJECTS).collect();
        });
        self.control.begin_commit()?;
        Ok(summaries)
    }

    fn stage_tables(
        &self,
        snapshot: &Arc<dyn SharedSnapshot>,
        load: &dyn JointLoad,
    ) -> Result<(SourceRows, Vec<TableSummary>), TableError> {
        let mut threads = snapshot.connections();
        let mut order = Vec::from_iter(0..self.tables.len());
        // A table of unknown size may be the largest.
        order.sort_by_key(|index| std::cmp::Reverse(snapshot.bytes(*index).unwrap_or(u64::MAX)));
        let mut compared = order.clone();
        if let Some(parents_first) = load.order() {
            threads = 1;
            compared = parents_first.iter().rev().copied().collect();
            order = parents_first;
        }
        compared.retain(|index| self.tables[*index].compares_keys || self.tables[*index].deleted_in_log() > Some(0));
        let turns = Turns { threads, control: self.control, running: self.running };

        let of_keys = |table: usize| Turn {
            table,
            title: format!("{}, keys", self.members[table].name),
            control: self.tables[table].environment.context.with_new_control().control,
        };
        let compare = |turn: &Turn| {
            let (member, table) = (&self.members[turn.table], &self.tables[turn.table]);
            let comparison = KeyComparison { turn, member, table, snapshot: snapshot.as_ref(), load };
            if table.compares_keys { comparison.run().map(Some) } else { comparison.delete_listed().map(|()| None) }
        };
        let source_rows = turns.take(&Vec::from_iter(compared.into_iter().map(of_keys)), compare)?;
        let source_rows =
            SourceRows::from_iter(source_rows.into_iter().filter_map(|(table, rows)| Some((table, rows?))));

        let of_rows = |table: usize| Turn {
            table,
            title: self.members[table].name.clone(),
            control: Arc::clone(&self.tables[table].environment.context.control),
        };
        self.control.expect_work(self.tables.len() as u64);
        let stage = |turn: &Turn| {
            let summary = self.stage(snapshot, load, turn.table, &source_rows)?;
            snapshot.forget(turn.table);
            self.control.add_work(1);
            Ok(summary)
        };
        let (on_yarn, here): (Vec<_>, Vec<_>) =
            order.into_iter().partition(|it| self.is_on_yarn(snapshot.as_ref(), *it));
        let mut summaries = turns.take(&Vec::from_iter(here.into_iter().map(of_rows)), stage)?;
        // Each has as many tasks as the job has connections, and the journal knows one application at a time.
        summaries.extend(Turns { threads: 1, ..turns }.take(&Vec::from_iter(on_yarn.into_iter().map(of_rows)), stage)?);
        summaries.sort_by_key(|(table, _)| *table);
        Ok((source_rows, summaries.into_iter().map(|(_, summary)| summary).collect()))
    }

    /// A small table is read sooner than an application starts.
    fn is_on_yarn(&self, snapshot: &dyn SharedSnapshot, index: usize) -> bool {
        self.tables[index].spec.is_on_yarn() && snapshot.bytes(index).is_none_or(|bytes| bytes >= SMALL_TABLE_BYTES)
    }

    /// The environment has the key of the table's hashes among its secrets.
    fn shaping(&self, index: usize) -> (Shaping, Environment) {
        let Member { masks, key, spec, listed_as, keeps_history, .. } = &*self.members[index];
        let mut environment = self.tables[index].environment.clone();
        let mask_key = self.mask_key.filter(|_| masks.iter().any(|rule| rule.mask == Mask::Hash));
        let shaping = Shaping {
            masks: masks.iter().map(|rule| (rule.column.clone(), rule.mask)).collect(),
            mask_key: mask_key.map(|key| environment.context.secrets.keep("mask_key".to_owned(), key.to_owned())),
            arriving: self.tables[index].arriving.columns.clone(),
            key: if spec.sink.file_format().is_some() && !keeps_history { key.clone() } else { Vec::new() },
            hives_partitions: match &spec.sink {
                SinkSpec::Files(folder) if listed_as.is_some() => Some(folder.partition_by.clone()),
                _ => None,
            },
        };
        (shaping, environment)
    }

    fn stage(
        &self,
        snapshot: &Arc<dyn SharedSnapshot>,
        joint: &dyn JointLoad,
        index: usize,
        source_rows: &SourceRows,
    ) -> Result<TableSummary> {
        let started = Instant::now();
        let PlannedTable { spec, holding, followed, .. } = &self.tables[index];
        let Member { guards, mode, .. } = &*self.members[index];
        let (shaping, environment) = &self.shaping(index);
        let done = |is_unchanged, watermark| TableSummary {
            has_existed: holding.exists,
            is_unchanged,
            deleted: None,
            is_copied: false,
            summary: Summary { watermark, ..Summary::default() },
            elapsed: started.elapsed(),
        };
        if followed.as_ref().is_some_and(|followed| !followed.is_due) {
            return Ok(done(true, None));
        }
        let mut reading = Arc::clone(snapshot).source(index, environment).open()?;
        if reading.readers.is_empty() {
            guards.check_rows(0, None)?;
            return Ok(done(true, spec.source.watermark()));
        }
        let description = snapshot.description(index);
        let mut sink = joint.sink(index, environment)?;
        let mapping = shaping.mapping(&description.columns, sink.as_ref(), spec, environment)?;
        sink.check(mapping.target_columns(), description)?;
        let start = LoadStart { columns: mapping.target_columns(), plan: &reading.plan, is_journalled: false };
        let mut load = sink.begin(&start)?;

        reading.shared.take_if(|_| !self.is_on_yarn(snapshot.as_ref(), index));
        let is_apart = reading.shared.as_ref().map(|shared| !matches!(shared.snapshot, Joining::Joinable(_)));
        if is_apart == Some(true) && !spec.safeguards.waive_snapshot {
            return Err(unjoinable_snapshot());
        }
        let write_journal = &|_: &_| if is_apart.is_some() { (self.write_journal)() } else { Ok(()) };
        let run = Run { spec, environment, mapping: &mapping, shaping: Some(shaping), write_journal };
        let log = followed.as_ref().and_then(|followed| followed.batch.as_ref()).map(|batch| &batch.mark);
        let (transferred, checkpoint) = run.move_rows(reading, log, load.as_mut())?;
        // A log tells beyond doubt that a table was emptied.
        let replaced = if mode.mirrors_the_source() && followed.is_none() { Some(holding) } else { None };
        guards.check_rows(self.rows_of(index, source_rows), replaced)?;
        load.end_writing();
        joint.add(index, StagedTable { load, receipts: transferred.written.receipts, checkpoint })?;
        // The next table may refer to a row that this one lacks.
        self.check_merge(joint, index, source_rows)?;
        Ok(done(false, transferred.plan.watermark))
    }

    /// The rows that a merged table is to have, or those that any other has read.
    fn rows_of(&self, index: usize, source_rows: &SourceRows) -> u64 {
        let read = || self.tables[index].environment.context.control.totals().rows;
        source_rows.get(&index).copied().unwrap_or_else(read)
    }

    fn check_merge(&self, load: &dyn JointLoad, index: usize, source_rows: &SourceRows) -> Result<()> {
        if self.tables[index].deleted_in_log().is_some() {
            return Ok(());
        }
        let wanted = self.rows_of(index, source_rows);
        let Some(result) = load.merge_result(index).filter(|result| result.rows != wanted) else { return Ok(()) };
        let PlannedTable { environment, reads_all_rows, .. } = &self.tables[index];
        if !reads_all_rows {
            lock(self.incomplete).insert(index);
        } else if environment.codec_context.has_left_rows_out() {
            return Ok(());
        }
        Err(Error::invalid(format!("the source has {wanted} rows, and the merged table would have {}", result.rows))
            .hint("Check that {key} tells all rows apart, and that no trigger or policy of the target keeps rows"))
    }
}
