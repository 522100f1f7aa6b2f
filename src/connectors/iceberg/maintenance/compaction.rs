//! Rewrites small files into larger ones, and files with many deleted rows into clean ones.

use std::collections::BTreeMap;
use std::sync::Arc;

use tracing::{debug, info};
use uuid::Uuid;

use crate::connectors::iceberg::change::{Change, Intent};
use crate::connectors::iceberg::commit::{self, Outcome, Pending};
use crate::connectors::iceberg::data_files::Output;
use crate::connectors::iceberg::destination::Destination;
use crate::connectors::iceberg::manifests::Manifests;
use crate::connectors::iceberg::rewrite;
use crate::connectors::iceberg::run_files::RunFiles;
use crate::connectors::iceberg::scan::{Positions, Scan, Task};
use crate::connectors::iceberg::table::Table;
use crate::data::error::Result;
use crate::formats::iceberg::writer::FileEncoding;

const LEAST_SMALL_FILES: usize = 8;
/// From this many deleted rows in a hundred on, a file is worn.
const WORN_PERCENT: u64 = 5;
/// So is one for which a reader must open this many delete files.
const WORN_DELETE_FILES: usize = 4;
/// So that no run takes much longer than its own rows do. The next one goes on.
const MOST_BYTES: u64 = 4 << 30;

fn is_worn(task: &Task) -> bool {
    let deleted: u64 = rewrite::own_deletes(task).map(|deletes| deletes.rows).sum();
    task.deletes.len() >= WORN_DELETE_FILES || (deleted > 0 && deleted * 100 >= task.file.rows * WORN_PERCENT)
}

/// How many of these ascending sizes to join. The largest is at most half of all, so a row is copied only a few times.
fn count_to_join(sizes: &[u64]) -> usize {
    let is_balanced = |count: &usize| sizes[count - 1] <= sizes[..count - 1].iter().sum();
    (LEAST_SMALL_FILES..=sizes.len()).rev().find(is_balanced).unwrap_or(0)
}

/// Each group is of one partition, and is written as one.
fn choose(scan: &Scan, target_bytes: u64) -> Vec<Vec<&Task>> {
    let latest = scan.table.metadata.last_sequence_number();
    let mut partitions = BTreeMap::<_, Vec<_>>::new();
    // The run's own files wait, or a load on many connections would be written twice.
    for task in scan.tasks.iter().filter(|task| task.file.sequence < latest) {
        partitions.entry((task.file.spec_id, &task.file.partition)).or_default().push(task);
    }
    let mut room = MOST_BYTES;
    let mut groups = Vec::new();
    for mut tasks in partitions.into_values() {
        tasks.sort_by_key(|task| task.file.bytes);
        let small =
            Vec::from_iter(tasks.iter().map(|task| task.file.bytes).take_while(|bytes| *bytes < target_bytes / 4 * 3));
        let worn = tasks.split_off(count_to_join(&small)).into_iter().filter(|task| is_worn(task));
        for mut group in [tasks].into_iter().chain(worn.map(|task| vec![task])) {
            group.retain(|task| {
                let has_room = room > 0;
                room = room.saturating_sub(task.file.bytes);
                has_room
            });
            // Rows that came together stay together, and so within narrow bounds.
            group.sort_by_key(|task| (task.file.sequence, task.file.key_bounds.clone()));
            groups.extend(Some(group).filter(|group| !group.is_empty()));
        }
    }
    groups
}

pub fn run(destination: &Destination, table: &Arc<Table>) -> Result<bool> {
    let Destination { spec, catalog, files, .. } = destination;
    let is_a_first_load = table.metadata.current_snapshot().is_none_or(|it| it.parent_snapshot_id().is_none());
    if !table.is_managed() || is_a_first_load {
        return Ok(false);
    }
    let manifests = Arc::new(Manifests::new(files, None));
    let scan = Scan::new(table, manifests.current_files(table)?, files, &files.context.control)?;
    let groups = choose(&scan, table.target_file_bytes()?);
    if groups.is_empty() {
        return Ok(false);
    }
    let run_files = RunFiles::new(table, Uuid::new_v4());
    let change = match run_files.open(files).and_then(|()| rewrite_groups(&scan, &groups, &run_files)) {
        Ok(change) => change,
        Err(error) => return run_files.discard(files).and(Err(error)),
    };
    let (before, after) = (change.touched.len(), change.added.len());
    let pending = Pending { name: spec.table.clone(), change, run_files, manifests };
    // After an error the commit is in doubt, so the files stay until they are known to be orphans.
    match commit::commit_one(catalog.as_ref(), &pending)? {
        Outcome::Committed => {
            info!("Compacted {before} files of {} into {after}.", spec.table);
            pending.run_files.close(files)?;
        }
        Outcome::Conflict(error) => {
            debug!("A compaction gives way: {error}");
            pending.run_files.discard(files)?;
        }
    }
    Ok(true)
}

fn rewrite_groups(scan: &Scan, groups: &[Vec<&Task>], run_files: &RunFiles) -> Result<Change> {
    let table = &scan.table;
    let output = Output {
        files: scan.files.clone(),
        folder: run_files.data.clone(),
        encoding: FileEncoding::new(table.metadata.current_schema(), table.metadata.properties())?,
        target_bytes: table.target_file_bytes()?,
        counter: None,
    };
    let mut change = Change::new(table, Intent::Compact);
    let no_more = Positions::new();
    for group in groups {
        let parts = Vec::from_iter(group.iter().map(|task| (*task, &no_more)));
        change.added.extend(rewrite::copy(scan, &parts, &output)?);
        change.touched.extend(group.iter().map(|task| task.file.url.clone()));
    }
    change.removed = change.touched.clone();
    rewrite::remove_idle_deletes(&mut change, scan);
    run_files.seal(&scan.files, &change)?;
    Ok(change)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thousand_small_loads_leave_few_files_and_copy_each_row_a_few_times() {
        let mut sizes = vec![1_000_000];
        let mut copied = 0;
        for _ in 0..1000 {
            sizes.push(100);
            sizes.sort_unstable();
            let joined: u64 = sizes.drain(..count_to_join(&sizes)).sum();
            sizes.extend(Some(joined).filter(|joined| *joined > 0));
            copied += joined;
            assert!(sizes.len() < 20, "{sizes:?}");
        }
        assert!(copied < 8 * 100 * 1000, "{copied}");
    }
}
