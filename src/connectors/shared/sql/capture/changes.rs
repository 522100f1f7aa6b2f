//! Takes the changes of a batch in the order of the log, and finds those that the targets need.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::ArrayRef;
use roaring::RoaringTreemap;

use super::history;
use super::spool::{Records, Spool};
use crate::connectors::change_log::{Followed, gap};
use crate::connectors::shared::key_sink::KEYS_IN_MEMORY_BYTES;
use crate::connectors::shared::replaced_rows::{KeySearch, Sought};
use crate::data::control::Control;
use crate::data::error::{Error, Result};
use crate::data::schema::{Column, find_column};
use crate::formats::values::CodecContext;
use crate::formats::values::cells::{Cells, Span};

/// How many rows one statement reads again.
const KEYS_AT_ONCE: usize = 1000;

/// The columns that the log has of a table for a while, and how their bytes are read.
pub trait Form: Send + Sync {
    /// Only those that the job reads.
    fn columns(&self) -> &[Column];

    fn decode(&self, column: usize, cells: Cells, codec_context: &CodecContext) -> Result<ArrayRef>;
}

/// One version of a row, with a value for each column of its form.
#[derive(Clone, Copy)]
pub struct Values<'a> {
    pub buffer: &'a [u8],
    pub spans: &'a [Span],
}

impl<'a> Values<'a> {
    #[inline]
    fn get(self, column: usize) -> Option<&'a [u8]> {
        self.spans[column].of(self.buffer)
    }
}

#[derive(Clone, Copy, PartialEq)]
#[repr(u8)]
pub enum Operation {
    Insert,
    Update,
    Delete,
    Truncate,
}

impl Operation {
    fn name(self) -> &'static str {
        match self {
            Self::Insert => "insert",
            Self::Update => "update",
            Self::Delete => "delete",
            Self::Truncate => "truncate",
        }
    }
}

pub struct TableChanges {
    key_names: Vec<String>,
    pub keeps_history: bool,
    /// Why the table is copied, if it is. Its changes are then not kept.
    pub copy_reason: Option<&'static str>,
    /// The last is the present one.
    pub forms: Vec<Arc<dyn Form>>,
    /// The positions of the key's columns in the present form.
    key: Vec<usize>,
    /// That of a history table's first record.
    pub sequence: i64,
    /// Whether two records may have the same key.
    has_versions: bool,
    /// The numbers of the records that were rolled back, or that a later one replaces.
    pub void: RoaringTreemap,
    /// Those of which only the key counts.
    pub deletes: RoaringTreemap,
    incomplete: RoaringTreemap,
}

impl TableChanges {
    /// Of each record in a form.
    pub fn width(&self, form: usize) -> usize {
        self.forms[form].columns().len() + if self.keeps_history { history::COLUMNS } else { 0 }
    }
}

pub struct Capture {
    pub(super) spool: Spool,
    pub(super) tables: Vec<TableChanges>,
    /// `None` if the batch must reach its end.
    most_bytes: Option<u64>,
    /// Of the present transaction's commit, in epoch microseconds.
    pub time: i64,
    /// Whether the batch has ended before the log does.
    pub is_cut: bool,
}

impl Capture {
    pub(super) fn new<'a>(
        tables: impl Iterator<Item = (&'a Followed, Option<&'static str>)>,
        most_bytes: Option<u64>,
    ) -> Self {
        let table = |(followed, copy_reason): (&Followed, _)| TableChanges {
            key_names: followed.key.clone(),
            keeps_history: followed.keeps_history,
            copy_reason,
            forms: Vec::new(),
            key: Vec::new(),
            sequence: followed.start.as_ref().map_or(0, |start| start.sequence),
            has_versions: false,
            void: RoaringTreemap::new(),
            deletes: RoaringTreemap::new(),
            incomplete: RoaringTreemap::new(),
        };
        let tables = Vec::from_iter(tables.map(table));
        Self { spool: Spool::new(tables.len()), tables, most_bytes, time: 0, is_cut: false }
    }

    #[inline]
    pub fn is_copied(&self, table: usize) -> bool {
        self.tables[table].copy_reason.is_some()
    }

    /// Whether the batch is to end with the present transaction.
    pub fn is_full(&self) -> bool {
        self.most_bytes.is_some_and(|most| self.spool.bytes() >= most)
    }

    /// Keeps the batch from ending early.
    pub fn read_to_the_end(&mut self) {
        self.most_bytes = None;
    }

    /// The log does not tell what has happened to the table's rows. A history table cannot make up for that.
    pub fn lacks_changes(&mut self, table: usize, reason: &'static str) -> Result<()> {
        let changes = &mut self.tables[table];
        if changes.keeps_history && changes.copy_reason.is_none() {
            return Err(gap(reason));
        }
        changes.copy_reason.get_or_insert(reason);
        self.read_to_the_end();
        Ok(())
    }

    /// The table's next changes have this form.
    #[inline]
    pub fn set_form(&mut self, table: usize, form: &Arc<dyn Form>) -> Result<()> {
        let changes = &mut self.tables[table];
        if changes.forms.last().is_some_and(|last| Arc::ptr_eq(last, form)) {
            return Ok(());
        }
        let key = changes.key_names.iter().map(|name| find_column(form.columns(), name, "the log"));
        changes.key = match key.collect() {
            // Its key may have had another name.
            Err(_) if changes.keeps_history => Vec::new(),
            key => key?,
        };
        changes.forms.push(Arc::clone(form));
        Ok(())
    }

    /// How many records it has of a table, for `take_back`.
    pub fn records(&self, table: usize) -> u64 {
        self.spool.records(table)
    }

    pub fn take_back(&mut self, table: usize, records: Range<u64>) {
        self.tables[table].void.insert_range(records);
    }

    #[inline]
    pub fn insert(&mut self, table: usize, new: Values) -> Result<()> {
        self.add(table, Operation::Insert, Some(new))
    }

    /// `old` has at least the key. Without it, the key is as it was.
    #[inline]
    pub fn update(&mut self, table: usize, old: Option<Values>, new: Values) -> Result<()> {
        let key = &self.tables[table].key;
        match old {
            Some(old) if key.is_empty() || key.iter().any(|column| old.get(*column) != new.get(*column)) => {
                self.delete(table, old)?;
                self.insert(table, new)
            }
            _ => self.add(table, Operation::Update, Some(new)),
        }
    }

    #[inline]
    pub fn delete(&mut self, table: usize, old: Values) -> Result<()> {
        self.add(table, Operation::Delete, Some(old))
    }

    pub fn truncate(&mut self, table: usize) -> Result<()> {
        if self.tables[table].keeps_history {
            return self.add(table, Operation::Truncate, None);
        }
        self.lacks_changes(table, "it was truncated")
    }

    #[inline]
    fn add(&mut self, table: usize, operation: Operation, values: Option<Values>) -> Result<()> {
        let number = self.spool.records(table);
        let changes = &mut self.tables[table];
        let form = changes.forms.len().checked_sub(1).ok_or_else(|| Error::internal("a change without a form"))?;
        let columns = 0..changes.forms[form].columns().len();
        let value = |column| values?.get(column);
        if changes.keeps_history {
            let [time, sequence] = [self.time, changes.sequence + number.cast_signed()].map(i64::to_le_bytes);
            let added = [operation.name().as_bytes(), &time, &sequence].map(Some);
            return self.spool.add(table, form, operation as u8, columns.map(value).chain(added));
        }
        if operation != Operation::Insert && changes.key.is_empty() {
            return self.lacks_changes(table, "it has no key, and rows were updated or deleted");
        }
        changes.has_versions |= operation != Operation::Insert;
        if operation == Operation::Delete {
            changes.deletes.insert(number);
            let of_key = |column| if changes.key.contains(&column) { value(column) } else { None };
            return self.spool.add(table, form, operation as u8, columns.map(of_key));
        }
        self.spool.add(table, form, operation as u8, columns.map(value))
    }

    /// Of the records from this number on, only the keys can be trusted, so `read_again` must follow.
    pub fn distrust_from(&mut self, table: usize, first: u64) -> Result<()> {
        let changes = &mut self.tables[table];
        if changes.key.is_empty() {
            return self.lacks_changes(table, "it has no key, and the log leaves out some of its values");
        }
        changes.incomplete.insert_range(first..self.spool.records(table));
        self.read_to_the_end();
        Ok(())
    }

    /// Calls `read` with some keys at a time. It must `update` the rows that have them where the batch ends.
    pub fn read_again(
        &mut self,
        table: usize,
        mut read: impl FnMut(&mut Self, &BTreeSet<Vec<Vec<u8>>>) -> Result<()>,
    ) -> Result<()> {
        let incomplete = std::mem::take(&mut self.tables[table].incomplete);
        let Some(last) = incomplete.max().filter(|_| !self.is_copied(table)) else { return Ok(()) };
        self.spool.close_all()?;
        let key = self.tables[table].key.clone();
        let width = self.tables[table].width(0);
        let mut records = Records::default();
        let mut keys = BTreeSet::new();
        for block in self.spool.blocks(table).to_vec() {
            self.spool.read(&block, width, &mut records)?;
            for (record, number) in (block.first..block.first + block.records).enumerate() {
                let values = Values { buffer: &records.buffer, spans: records.spans(record) };
                let key_values = || key.iter().map(|it| values.get(*it).unwrap_or_default().to_vec()).collect();
                // A row that is no longer there stays deleted.
                if incomplete.contains(number) && keys.insert(key_values()) {
                    self.delete(table, values)?;
                }
                if keys.len() == KEYS_AT_ONCE || number == last {
                    read(self, &std::mem::take(&mut keys))?;
                }
            }
        }
        Ok(())
    }

    /// Makes void each record that a later one with the same key replaces. It comes last.
    pub(super) fn keep_last_versions(&mut self, control: &Control) -> Result<()> {
        self.spool.close_all()?;
        let mut records = Records::default();
        let mut key = Vec::new();
        for (table, changes) in self.tables.iter_mut().enumerate() {
            if !changes.has_versions || changes.copy_reason.is_some() {
                continue;
            }
            let count = self.spool.records(table);
            let first_delete = changes.deletes.min().unwrap_or(count);
            let mut search = KeySearch::new(Sought::Repeated, KEYS_IN_MEMORY_BYTES);
            for block in self.spool.blocks(table).iter().rev() {
                control.check()?;
                self.spool.read(block, changes.width(block.form), &mut records)?;
                for (record, tag) in records.tags.iter().enumerate().rev() {
                    let number = block.first + record as u64;
                    if changes.void.contains(number) {
                        continue;
                    }
                    key.clear();
                    for column in &changes.key {
                        let value = records.spans(record)[*column].of(&records.buffer).unwrap_or_default();
                        key.extend((value.len() as u32).to_le_bytes());
                        key.extend_from_slice(value);
                    }
                    // An insert can replace only a delete.
                    let may_replace = *tag != Operation::Insert as u8 || first_delete < number;
                    search.add(count - 1 - number, &key, may_replace)?;
                }
            }
            let mut replaced = search.finish(control)?;
            while let Some(from_the_end) = replaced.take_below(count)? {
                changes.void.insert(count - 1 - from_the_end);
            }
        }
        Ok(())
    }
}
