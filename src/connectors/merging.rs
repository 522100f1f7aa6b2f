//! What the two ends of a job do so that a merged table also loses the rows which its source has deleted.
//!
//! Before any row is loaded, the engine compares the sums of key ranges, and gives the target the source's keys in the
//! ranges that differ. Afterwards both ends must have as many rows, which proves that they have the same keys.

use super::{Environment, Load, Reading, Receipt, Sink};
use crate::data::error::Result;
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

    /// Takes the source's keys among the suspects. Its load goes back to `delete_others`.
    fn key_sink(
        &self,
        table: usize,
        key: &[Column],
        suspects: &Suspects,
        environment: &Environment,
    ) -> Result<Box<dyn Sink>>;

    /// Has the commit remove the suspects whose key the load has not got.
    fn delete_others(&self, table: usize, keys: Box<dyn Load>, receipts: &[Receipt]) -> Result<()>;

    /// Known once the table is added, or at the latest once all are prepared.
    fn merge_result(&self, table: usize) -> Option<MergeResult>;
}
