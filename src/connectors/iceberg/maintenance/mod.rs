//! What keeps a table healthy after a commit: compaction, the expiry of snapshots, and the removal of orphans.
//!
//! None of it changes a row, so a failure here fails no run. The next one tries again.

mod compaction;
mod expiry;
mod orphans;

use std::sync::Arc;

use tracing::warn;

pub use self::orphans::{names_a_file_of, remove_unused_manifests};
use super::destination::Destination;
use super::table::Table;
use crate::data::error::{Error, Result};

/// Tells whether it has changed the table's metadata.
type Step = fn(&Destination, &Arc<Table>) -> Result<bool>;

pub fn run(destination: &Destination) {
    let name = &destination.spec.table;
    let steps: [(&str, Step); 3] = [
        ("compact", compaction::run),
        ("expire the snapshots of", expiry::run),
        ("remove the orphans of", orphans::run),
    ];
    let load = || destination.catalog.load(name)?.map(Arc::new).ok_or_else(|| Error::storage("it is gone"));
    let mut known = None;
    for (deed, step) in steps {
        let outcome = known.take().map_or_else(load, Ok).and_then(|table| Ok((step(destination, &table)?, table)));
        match outcome {
            Ok((false, table)) => known = Some(table),
            Ok((true, _)) => {}
            Err(error) => warn!("The rows are committed, but Ladle could not {deed} {name}: {error}"),
        }
    }
}

/// A table that shares its files with another, as one from Spark's `snapshot` does, forbids this.
fn may_delete_files(table: &Table) -> Result<bool> {
    table.property("gc.enabled", true)
}
