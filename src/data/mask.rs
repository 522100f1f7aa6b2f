//! What takes the place of a column's values.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::error::{Error, Result};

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

/// Whoever knows one value and its hash can try keys.
const SHORTEST_KEY: usize = 16;

pub fn checked_key(key: Result<String>) -> Result<String> {
    let key = key.map_err(|error| error.within("mask_key"))?;
    if key.trim().len() < SHORTEST_KEY {
        return Err(Error::invalid(format!("the mask_key has fewer than {SHORTEST_KEY} characters"))
            .and("Make one with `openssl rand -hex 32`"));
    }
    Ok(key)
}
