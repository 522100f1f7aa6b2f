//! How much of a run happens at once.

use std::num::NonZeroU16;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The most splits, connections or files that a run outside YARN may ask for.
pub const MAX_PARALLELISM: u16 = 1000;
/// Among other tables, one below this size is read over a single connection.
pub const SMALL_TABLE_BYTES: u64 = 32 << 20;
pub const DEFAULT_MAPPERS: NonZeroU16 = NonZeroU16::new(4).unwrap();

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Parallelism {
    /// How many splits a database's table is cut into.
    pub splits: NonZeroU16,
    /// How many splits are read at once.
    pub connections: NonZeroU16,
    /// How many files are written. The default is one for each split.
    pub files: Option<NonZeroU16>,
    /// Whether the counts may follow the size of the table. It is not stored or sent.
    #[serde(skip)]
    pub is_automatic: bool,
}

impl Default for Parallelism {
    fn default() -> Self {
        Self { splits: DEFAULT_MAPPERS, connections: DEFAULT_MAPPERS, files: None, is_automatic: false }
    }
}
