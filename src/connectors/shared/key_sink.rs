//! A sink that takes keys from the source, so that a target of files can find the rows that are deleted.

use std::sync::Mutex;

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;

use super::manifest::FileFacts;
use super::replaced_rows::{KeySearch, Sought};
use crate::connectors::merging::Deleted;
use crate::connectors::{Description, Load, LoadStart, Receipt, Sink, Writer};
use crate::data::batch::Batch;
use crate::data::control::lock;
use crate::data::error::{Error, Result};
use crate::data::key_ranges::{KeyRanges, KeySums};
use crate::data::schema::{Column, ColumnType};
use crate::data::target::Target;

/// Each of a job's connections may have a search of its own.
pub const KEYS_IN_MEMORY_BYTES: usize = 12 << 20;

pub trait KeyTarget: Send + Sync + 'static {
    /// Has the search remember each key of the source, in the form that the target's rows will have.
    fn remember(&self, batch: &Batch, search: &mut KeySearch) -> Result<()>;

    /// Called as the load is prepared, once the search has all keys.
    fn find_deleted(&self, search: KeySearch) -> Result<()>;
}

pub fn of(target: impl KeyTarget, deleted: &Deleted) -> Box<dyn Sink> {
    let sought = match deleted {
        Deleted::Unlisted(_) => Sought::Missing,
        Deleted::Listed => Sought::Repeated,
    };
    let search = Mutex::new(Some(KeySearch::new(sought, KEYS_IN_MEMORY_BYTES)));
    Box::new(Search { target: Box::new(target), search })
}

pub fn whole_numbers(array: &ArrayRef) -> Result<Vec<Option<i64>>> {
    let numbers = arrow_cast::cast(array, &ColumnType::Int64.arrow()).map_err(Error::internal)?;
    Ok(numbers.as_primitive::<Int64Type>().iter().collect())
}

/// `batch` has only the columns of the key.
pub fn add_sums(sums: &mut KeySums, ranges: &KeyRanges, batch: &Batch) -> Result<()> {
    let columns = batch.arrays.iter().map(whole_numbers).collect::<Result<Vec<_>>>()?;
    let mut key = Vec::new();
    for row in 0..batch.rows {
        key.clear();
        key.extend(columns.iter().map(|values| values[row]));
        ranges.add(sums, &key);
    }
    Ok(())
}

struct Search {
    target: Box<dyn KeyTarget>,
    /// `None` once it is finished.
    search: Mutex<Option<KeySearch>>,
}

fn finished() -> Error {
    Error::internal("a search for deleted rows is used after its end")
}

impl Sink for Search {
    fn target(&self) -> Option<&Target> {
        None
    }

    fn check(&mut self, _columns: &[Column], _source: &Description) -> Result<()> {
        Ok(())
    }

    fn begin(self: Box<Self>, _start: &LoadStart) -> Result<Box<dyn Load>> {
        Ok(self)
    }

    fn rehearse(self: Box<Self>, _columns: &[Column]) -> Result<Box<dyn Load>> {
        Ok(self)
    }
}

/// It stages nothing, so there is nothing to commit or to undo.
impl Load for Search {
    fn recovery_record(&self) -> serde_json::Value {
        serde_json::Value::Null
    }

    fn writer(&self, part: usize) -> Result<Box<dyn Writer + '_>> {
        Ok(Box::new(KeyWriter { load: self, part, rows: 0 }))
    }

    fn prepare(&mut self, _receipts: &[Receipt]) -> Result<()> {
        self.target.find_deleted(lock(&self.search).take().ok_or_else(finished)?)
    }

    fn commit(&mut self) -> Result<()> {
        Ok(())
    }

    fn abort(&mut self) -> Result<()> {
        Ok(())
    }
}

struct KeyWriter<'a> {
    load: &'a Search,
    part: usize,
    rows: u64,
}

impl Writer for KeyWriter<'_> {
    fn write(&mut self, batch: &Batch) -> Result<()> {
        self.load.target.remember(batch, lock(&self.load.search).as_mut().ok_or_else(finished)?)?;
        self.rows += batch.rows as u64;
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<Receipt> {
        Ok(Receipt::new(self.part, vec![FileFacts { rows: self.rows, ..FileFacts::default() }]))
    }

    /// A key that comes twice does no harm.
    fn discard(self: Box<Self>) -> bool {
        true
    }
}
