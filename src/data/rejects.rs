//! Bad rows that a run keeps out of its target and writes to a file, if it was asked to.

use std::ops::Range;
use std::sync::Mutex;

use serde::{Deserialize, Serialize};

use super::batch::Origin;
use super::control::lock;
use super::error::{Error, ErrorKind, Result};

/// Rejected rows are held in memory until the run ends.
pub const MAX_REJECTS: u64 = 100_000;
/// A row's place leads to the rest of a longer value.
const KEPT_VALUE_BYTES: usize = 4096;

#[derive(Debug, Clone, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Reject {
    pub place: String,
    pub reason: String,
    pub values: Vec<Option<String>>,
}

/// One for each run, shared by all its threads.
#[derive(Debug, Default)]
pub struct Rejects {
    /// `None` where a bad row fails the run.
    limit: Option<u64>,
    rows: Mutex<Vec<Reject>>,
}

pub fn kept(value: &[u8]) -> String {
    String::from_utf8_lossy(&value[..value.len().min(KEPT_VALUE_BYTES)]).into_owned()
}

/// The error of a bad row that fails the run. It names no row any more, so that nobody tries to reject it again.
fn fatal(error: Error, place: &str) -> Error {
    error.without_row().with_kind(ErrorKind::Value).within(place)
}

impl Rejects {
    pub fn up_to(limit: Option<u64>) -> Self {
        Self { limit, ..Self::default() }
    }

    pub fn are_allowed(&self) -> bool {
        self.limit.is_some()
    }

    pub fn count(&self) -> u64 {
        lock(&self.rows).len() as u64
    }

    pub fn first(&self, count: usize) -> Vec<Reject> {
        lock(&self.rows).iter().take(count).cloned().collect()
    }

    pub fn take(&self) -> Vec<Reject> {
        std::mem::take(&mut lock(&self.rows))
    }

    pub fn as_json_lines(&self) -> String {
        lock(&self.rows).iter().map(|reject| format!("{}\n", serde_json::json!(reject))).collect()
    }

    /// Keeps a rejected row, or gives `error` back if no more rows may be rejected.
    pub fn add(&self, place: String, error: Error, values: impl FnOnce() -> Vec<Option<String>>) -> Result<()> {
        let mut rows = lock(&self.rows);
        let Some(limit) = self.limit else { return Err(fatal(error, &place)) };
        if rows.len() as u64 >= limit {
            return Err(fatal(error, &place).and(format_args!("That is one more bad row than the {limit} allowed")));
        }
        rows.push(Reject { place, reason: error.to_string(), values: values() });
        Ok(())
    }

    /// Has `attempt` take the rows. Where it fails on one, and so has taken none, each half gets a try of its own.
    pub fn sift(
        &self,
        rows: Range<usize>,
        origin: &Origin,
        attempt: &mut dyn FnMut(Range<usize>, Origin) -> Result<()>,
        values: &dyn Fn(usize) -> Vec<Option<String>>,
    ) -> Result<()> {
        let own = origin.starting_at(rows.start);
        let Err(error) = attempt(rows.clone(), own.clone()) else { return Ok(()) };
        if !self.are_allowed() || !error.is_about_a_row() {
            return Err(own.locate(error));
        }
        if rows.len() == 1 {
            return self.add(own.describe(0), error, || values(rows.start));
        }
        let middle = rows.start.midpoint(rows.end);
        self.sift(rows.start..middle, origin, attempt, values)?;
        self.sift(middle..rows.end, origin, attempt, values)
    }
}
