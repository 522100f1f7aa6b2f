//! How a job in the mode changes cuts the log into batches, and what a table in that mode cannot have.

use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Job, Mode, Table};
use crate::data::error::{Error, Result};

const USUAL_COMMIT_SECONDS: NonZeroU32 = NonZeroU32::new(4).unwrap();
const USUAL_BATCH_MIB: NonZeroU32 = NonZeroU32::new(1024).unwrap();

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ChangeOptions {
    /// How often a job that follows the log commits.
    pub commit_seconds: NonZeroU32,
    /// Once a batch has this many MiB of changes, it ends with the transaction that it is in.
    pub batch_mib: NonZeroU32,
}

impl Default for ChangeOptions {
    fn default() -> Self {
        Self { commit_seconds: USUAL_COMMIT_SECONDS, batch_mib: USUAL_BATCH_MIB }
    }
}

impl Job {
    /// Whether any table may be in the mode changes.
    pub fn reads_a_log(&self) -> bool {
        self.tables.iter().any(|table| !table.skip && self.mode_of(table) == Some(Mode::Changes))
    }

    pub(super) fn check_for_changes(&self) -> Result<()> {
        if self.changes.is_some() && !self.reads_a_log() {
            return Err(Error::invalid("no table is in the mode changes").hint("Leave out {changes}"));
        }
        let mut paths = self.tables.iter().map(|table| &table.to).chain([&self.target.url]).flatten();
        if self.reads_a_log() && paths.any(|path| path.contains("{date")) {
            return Err(Error::invalid("the log's position is kept in the target, so each date would be a new job")
                .hint("Leave the date out of {target.url} and {to}"));
        }
        Ok(())
    }
}

impl Table {
    /// `mode` is the one that it runs in.
    pub(super) fn check_for_changes(&self, mode: Mode) -> Result<()> {
        if mode != Mode::Changes && self.history {
            return Err(Error::invalid("only the log tells a table's history").hint("Give {mode=changes}"));
        }
        if mode != Mode::Changes {
            return Ok(());
        }
        let obstacles = [
            (self.query.is_some(), "Leave out {query}, or give the table {mode=merge}"),
            (
                self.filter.is_some(),
                "Leave out {where}, and skip none of its partitions or heirs. Or give the table {mode=merge}",
            ),
            (self.watermark.is_some(), "Leave out {watermark}"),
            (self.onto.is_some(), "Leave out {onto}"),
            (self.min_rows.is_some(), "Leave out {min_rows}"),
            (self.max_shrink_percent.is_some(), "Leave out {max_shrink_percent}"),
            (!self.java_types.is_empty(), "Leave out {java_types}"),
        ];
        match obstacles.into_iter().find(|(is_given, _)| *is_given) {
            Some((_, hint)) => Err(Error::invalid("the mode changes takes every change of a whole table").hint(hint)),
            None => Ok(()),
        }
    }
}
