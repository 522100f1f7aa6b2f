//! Finds the old rows that a run replaces or that its source has deleted, by reading only key columns.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_schema::FieldRef;
use iceberg::spec::{DataContentType, DataFileFormat, NestedFieldRef, PrimitiveType};

use super::change::{Change, Intent};
use super::data_files::NewFile;
use super::destination::{Origin, Planned};
use super::key_bounds::KeyBounds;
use super::manifests::LiveFile;
use super::rewrite;
use super::scan::{Positions, Scan, Task};
use crate::connectors::Environment;
use crate::connectors::merging::MergeResult;
use crate::connectors::shared::key_sink::{KEYS_IN_MEMORY_BYTES, add_sums, whole_numbers};
use crate::connectors::shared::replaced_rows::{KeySearch, REPEATED_KEY, Sought};
use crate::data::batch::Batch;
use crate::data::control::Control;
use crate::data::error::{Error, Result};
use crate::data::key_ranges::{KeyRanges, KeySums, Suspects};
use crate::formats::iceberg::{cells, types};
use crate::storage::on_threads;

/// By the URL of a data file.
type Removals = HashMap<String, Positions>;

/// What the comparison of a merge's keys has found.
#[derive(Default)]
pub struct DeletedRows {
    /// All that the table has.
    pub old_rows: u64,
    pub removals: Removals,
}

/// The key columns of the table as the run has found it.
pub struct Keys {
    scan: Scan,
    pub fields: Vec<NestedFieldRef>,
    stored: Vec<FieldRef>,
}

impl Keys {
    pub fn of(planned: &Planned, control: &Arc<Control>) -> Result<Self> {
        let Planned { table, key, manifests, .. } = planned;
        let scan = Scan::new(table, manifests.current_files(table)?, &manifests.files, control)?;
        let fields = key.iter().map(|id| table.field(*id).cloned()).collect::<Option<Vec<_>>>();
        let fields = fields.filter(|fields| !fields.is_empty()).ok_or_else(|| Error::internal("a merge has no key"))?;
        let stored = fields.iter().map(|field| types::arrow_field(field)).collect::<Result<_>>()?;
        Ok(Self { scan, fields, stored })
    }

    pub fn count_rows(&self) -> Result<u64> {
        self.scan.count_rows()
    }

    /// `None` unless the table has whole numbers for the key.
    pub fn sums(&self, ranges: &KeyRanges) -> Result<Option<KeySums>> {
        let is_whole = |field: &NestedFieldRef| {
            let kind = field.field_type.as_primitive_type();
            matches!(kind, Some(PrimitiveType::Int | PrimitiveType::Long | PrimitiveType::Decimal { scale: 0, .. }))
        };
        if !self.fields.iter().all(is_whole) {
            return Ok(None);
        }
        let mut sums = KeySums::new();
        for task in &self.scan.tasks {
            self.scan.read_live(task, &self.stored, &mut |batch| add_sums(&mut sums, ranges, &batch))?;
        }
        Ok(Some(sums))
    }

    /// Has `bounds` take in these values of the key's first column.
    pub fn widen(&self, bounds: &mut KeyBounds, firsts: &ArrayRef) -> Result<()> {
        let kind = self.fields[0].field_type.as_primitive_type().ok_or_else(|| Error::internal("a nested key"))?;
        cells::of_array(firsts)?.iter().flatten().try_for_each(|cell| bounds.add(cell, kind))
    }

    /// `search` has the source's keys. Only the suspects in the files within `bounds` are looked at.
    pub fn find_deleted(
        &self,
        mut search: KeySearch,
        suspects: &Suspects,
        bounds: &KeyBounds,
        control: &Control,
    ) -> Result<Removals> {
        let tasks =
            Vec::from_iter(self.scan.tasks.iter().filter(|task| bounds.may_be_within(task.file.key_bounds.as_ref())));
        self.each_batch(&tasks, 0, &mut |batch, numbers| {
            let firsts = if *suspects == Suspects::All { Vec::new() } else { whole_numbers(&batch.arrays[0])? };
            cells::each_key(&batch.arrays, |row, key| match numbers[row] {
                Some(number) if suspects.contains(firsts.get(row).copied().flatten()) => search.add(number, key, false),
                _ => Ok(()),
            })
        })?;
        removals(search, &tasks, control)
    }

    /// Gives each batch of keys with the numbers of its rows, counted through the files from `first` on. A row that is
    /// deleted has none.
    fn each_batch(
        &self,
        tasks: &[&Task],
        first: u64,
        each: &mut impl FnMut(&Batch, &[Option<u64>]) -> Result<()>,
    ) -> Result<()> {
        let mut next = first;
        let mut numbers = Vec::new();
        for task in tasks {
            let start = next;
            let deleted = self.scan.deleted(task)?;
            let mut deleted = deleted.iter().map(|position| start + position).peekable();
            self.scan.read(&task.file, &self.stored, &mut |batch| {
                numbers.clear();
                for number in next..next + batch.rows as u64 {
                    numbers.push(if deleted.next_if_eq(&number).is_some() { None } else { Some(number) });
                }
                next += batch.rows as u64;
                each(&batch, &numbers)
            })?;
        }
        Ok(())
    }

    /// The rows with a key that an earlier one of the `new` rows has, in those files and in the table's.
    fn find_replaced(&self, new: &[&Task], control: &Control) -> Result<(Removals, KeyBounds)> {
        let mut search = KeySearch::new(Sought::Repeated, KEYS_IN_MEMORY_BYTES);
        let mut bounds = KeyBounds::default();
        self.each_batch(new, 0, &mut |batch, numbers| {
            self.widen(&mut bounds, &batch.arrays[0])?;
            cells::each_key(&batch.arrays, |row, key| {
                numbers[row].map_or(Ok(()), |number| search.add(number, key, true))
            })
        })?;
        let bounds = bounds.sorted();
        let old =
            Vec::from_iter(self.scan.tasks.iter().filter(|task| bounds.may_be_within(task.file.key_bounds.as_ref())));
        self.each_batch(&old, new.iter().map(|task| task.file.rows).sum(), &mut |batch, numbers| {
            cells::each_key(&batch.arrays, |row, key| {
                numbers[row].map_or(Ok(()), |number| search.add(number, key, false))
            })
        })?;
        Ok((removals(search, &[new, &old].concat(), control)?, bounds))
    }
}

/// `tasks` are those through which the rows were numbered.
fn removals(search: KeySearch, tasks: &[&Task], control: &Control) -> Result<Removals> {
    let mut found = search.finish(control)?;
    let mut removals = Removals::new();
    let mut start = 0;
    for task in tasks {
        let mut positions = Positions::new();
        while let Some(number) = found.take_below(start + task.file.rows)? {
            positions.insert(number - start);
        }
        if !positions.is_empty() {
            removals.insert(task.file.url.clone(), positions);
        }
        start += task.file.rows;
    }
    Ok(removals)
}

fn as_task(file: &NewFile) -> Task {
    let file = LiveFile {
        url: file.url.clone(),
        content: DataContentType::Data,
        format: DataFileFormat::Parquet,
        spec_id: file.spec_id,
        partition: file.partition.clone(),
        rows: file.rows,
        bytes: file.bytes,
        sequence: i64::MAX,
        key_bounds: None,
        targets: None,
        equality_ids: Vec::new(),
    };
    Task { file: file.into(), deletes: Vec::new() }
}

/// Turns a change that adds rows into one that also removes those which they replace, and any that are `deleted`.
pub fn apply(
    change: &mut Change,
    planned: &Planned,
    origin: Origin,
    deleted: Option<DeletedRows>,
    environment: &Environment,
) -> Result<Option<MergeResult>> {
    let control = &environment.context.control;
    let keys = Keys::of(planned, control)?;
    let scan = &keys.scan;
    let new = Vec::from_iter(change.added.iter().map(as_task));
    let (mut removals, bounds) = keys.find_replaced(&Vec::from_iter(&new), control)?;
    if origin != Origin::Ordered {
        let repeated = new.iter().filter_map(|task| removals.get(&task.file.url)).map(Positions::len).sum();
        environment.codec_context.losses.note_rows("the new rows", repeated, REPEATED_KEY)?;
    }
    let count = |removals: &Removals| removals.values().map(Positions::len).sum::<u64>();
    change.intent = Intent::Upsert { key_field: planned.key[0], keys: bounds };
    let mut result = None;
    if let Some(deleted) = deleted {
        let deleted_count = count(&deleted.removals);
        for (url, positions) in deleted.removals {
            *removals.entry(url).or_default() |= positions;
        }
        let new_rows: u64 = change.added.iter().map(|file| file.rows).sum();
        result =
            Some(MergeResult { rows: deleted.old_rows + new_rows - count(&removals), deleted: Some(deleted_count) });
        change.intent = Intent::Merge;
    }

    let output = planned.layout.output(&scan.files)?;
    let of_deletes = rewrite::output_for_deletes(&output, &planned.layout.properties)?;
    let merges_on_read = planned.table.merges_on_read()?;
    let is_own = |task: &Task| task.file.sequence == i64::MAX;
    let losing =
        Vec::from_iter(new.iter().chain(&scan.tasks).filter_map(|task| Some((task, removals.get(&task.file.url)?))));
    let take_out = |&(task, positions): &(&Task, &Positions)| {
        if merges_on_read && !is_own(task) && scan.deleted(task)?.len() + positions.len() < task.file.rows {
            let listed = rewrite::list_deletes(scan, task, positions, &of_deletes)?;
            return Ok((listed, Vec::from_iter(rewrite::own_deletes(task).map(|deletes| deletes.url.clone()))));
        }
        Ok((rewrite::copy(scan, &[(task, positions)], &output)?, vec![task.file.url.clone()]))
    };
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let threads = cores.min(environment.options.parallelism.connections.get().into());
    change.added.retain(|file| !removals.contains_key(&file.url));
    for ((task, _), (added, removed)) in losing.iter().zip(on_threads(threads, &losing, take_out)?) {
        change.added.extend(added);
        if !is_own(task) {
            change.touched.insert(task.file.url.clone());
            change.removed.extend(removed);
        }
    }
    if !change.removed.is_empty() {
        rewrite::remove_idle_deletes(change, scan);
    }
    Ok(result)
}
