//! Whether a change still holds after what other writers have committed since the run began.
//!
//! It holds if the result is that of the others first, and then the run.

use std::collections::HashSet;
use std::sync::Arc;

use iceberg::TableUpdate;

use super::change::{Base, Change, Intent};
use super::manifests::Manifests;
use super::notes;
use super::overwrite;
use super::scan::Scan;
use super::table::Table;
use crate::data::error::Result;

/// What another writer has done that the change cannot follow, in words. `None` if it holds.
pub fn find(change: &Change, current: &Arc<Table>, manifests: &Manifests) -> Result<Option<&'static str>> {
    let now = Base::of(current);
    if now.uuid != change.base.uuid {
        return Ok(Some("has created it"));
    }
    let changes_layout = change.updates.iter().any(|update| !matches!(update, TableUpdate::SetProperties { .. }));
    if changes_layout && now.ids != change.base.ids {
        return Ok(Some("has changed its columns or its partitions"));
    }
    let schema = current.metadata.current_schema().as_struct();
    let mut filled = change.load.iter().flat_map(|load| &load.filled);
    if !changes_layout && filled.any(|id| schema.field_by_id(*id).is_none()) {
        return Ok(Some("has dropped one of its columns"));
    }
    if now.snapshot == change.base.snapshot {
        return Ok(None);
    }
    if let Some(progress) = &change.progress {
        let time_ms = notes::checkpoint_time(current, progress.source)?;
        if time_ms != progress.after_ms {
            return Ok(Some(if time_ms.is_some() { "has loaded the same rows" } else { "has removed its rows" }));
        }
    }
    if matches!(change.intent, Intent::Append) {
        return Ok(None);
    }
    let Some(later) = current.snapshots_since(change.base.snapshot) else { return Ok(Some("has rolled it back")) };
    if matches!(change.intent, Intent::Replace | Intent::Merge) && !later.into_iter().all(notes::keeps_the_rows) {
        return Ok(Some("has changed its rows"));
    }
    if matches!(change.intent, Intent::Replace) {
        return Ok(None);
    }
    let files = &manifests.files;
    find_in_files(change, &Scan::new(current, manifests.current_files(current)?, files, &files.context.control)?)
}

fn find_in_files(change: &Change, scan: &Scan) -> Result<Option<&'static str>> {
    let mut found = HashSet::new();
    for task in &scan.tasks {
        if change.touched.contains(&task.file.url) {
            found.insert(&task.file.url);
            if task.deletes.iter().any(|deletes| deletes.sequence > change.base.sequence) {
                return Ok(Some("has deleted rows from the same files"));
            }
        } else if task.file.sequence > change.base.sequence {
            match &change.intent {
                Intent::Upsert { keys, .. } if keys.may_be_within(task.file.key_bounds.as_ref()) => {
                    return Ok(Some("has added rows that may have the same keys"));
                }
                Intent::ReplacePartitions { fields, values }
                    if overwrite::values_in(scan, &task.file, fields)?.is_none_or(|own| values.contains(&own)) =>
                {
                    return Ok(Some("has added rows to the same partitions"));
                }
                _ => {}
            }
        }
    }
    Ok(if found.len() < change.touched.len() { Some("has rewritten or removed the same files") } else { None })
}
