//! What the two ends of a job do so that a merged table also loses the rows which its source has deleted.
//!
//! Before any row is loaded, the engine compares the sums of key ranges, and gives the target the source's keys in the
//! ranges that differ. Afterwards both ends must have as many rows, which proves that they have the same keys.

use super::{Environment, Load, Reading, Receipt, Sink};
use crate::data::error::{Error, Result};
use crate::data::key_ranges::{KeyRanges, KeySums, Suspects};
use crate::data::schema::Column;

/// The keys of a snapshot's tables: of all their rows, and not only of the new ones.
pub trait SourceKeys {
    /// `None` unless the database can sum up the key, and has rows.
    fn key_sums(&self, table: usize, key: &[Column]) -> Result<Option<(KeyRanges, KeySums)>>;

    /// One split with only these columns, of the rows that the first one makes suspects.
    fn columns(
        &self,
        table: usize,
        columns: &[Column],
        suspects: &Suspects,
        environment: &Environment,
    ) -> Result<Reading>;

    /// For a table whose changes come from a log: the keys of the rows that were deleted.
    fn deleted_keys(&self, _table: usize, _key: &[Column], _environment: &Environment) -> Result<Reading> {
        Err(Error::internal("a snapshot has no deleted keys"))
    }
}

/// Which of its rows a target is to delete, given some keys.
#[derive(Clone)]
pub enum Deleted {
    /// The suspects that have none of the keys.
    Unlisted(Suspects),
    /// Those that have one of the keys.
    Listed,
}

impl Deleted {
    /// The rows whose keys must be looked at.
    pub fn suspects(&self) -> Suspects {
        match self {
            Self::Unlisted(suspects) => suspects.clone(),
            Self::Listed => Suspects::All,
        }
    }
}

/// What a merge is about to commit.
#[derive(Clone, Copy)]
pub struct MergeResult {
    pub rows: u64,
    /// `None` where the old rows were replaced unseen.
    pub deleted: Option<u64>,
}

pub trait MergeTargets {
    /// Whether the last run had these columns and this one's masks, so that rows which it has read need not come again.
    fn is_written_alike(&self, table: usize, columns: &[Column]) -> Result<bool>;

    /// Tells it that a merged table will get all rows. `true` if they then take the place of the old ones, which need
    /// no comparison.
    fn replaces_by_all_rows(&mut self, table: usize) -> bool;

    /// `None` if it cannot sum up the key.
    fn key_sums(&self, table: usize, key: &[Column], ranges: &KeyRanges) -> Result<Option<KeySums>>;

    /// Tells it that a table will get only changes, so that nobody asks how many rows it has.
    fn expect_changes(&mut self, _table: usize) {}

    /// Takes the keys that tell which rows are `deleted`. Its load goes back to `delete_rows`.
    fn key_sink(
        &self,
        table: usize,
        key: &[Column],
        deleted: &Deleted,
        environment: &Environment,
    ) -> Result<Box<dyn Sink>>;

    /// Has the commit remove those rows.
    fn delete_rows(&self, table: usize, keys: Box<dyn Load>, receipts: &[Receipt]) -> Result<()>;

    /// Known once the table is added, or at the latest once all are prepared.
    fn merge_result(&self, table: usize) -> Option<MergeResult>;
}
