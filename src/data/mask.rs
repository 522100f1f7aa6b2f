//! What takes the place of a column's values.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Mask {
    /// Leave the column out.
    Drop,
    /// Keep the column, with NULL in every row.
    Null,
    /// Replace each value by its HMAC-SHA-256 under the job's mask_key, in hexadecimal. Equal values stay equal.
    Hash,
}

/// A mask of a job's entry, which may stand for several tables.
#[derive(Debug, Clone)]
pub struct MaskRule {
    pub column: String,
    pub mask: Mask,
    /// Set once one of those tables has the column.
    pub is_matched: Arc<AtomicBool>,
}
