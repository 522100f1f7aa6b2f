//! Expires snapshots by the table's `history.expire` properties and those of its branches and tags, as Java's library does.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use iceberg::spec::{MAIN_BRANCH, ManifestFile, SnapshotRef, SnapshotRetention};
use tracing::info;
use uuid::Uuid;

use crate::connectors::iceberg::catalog::Swap;
use crate::connectors::iceberg::destination::Destination;
use crate::connectors::iceberg::files::{Files, parent_of};
use crate::connectors::iceberg::manifests::Manifests;
use crate::connectors::iceberg::notes;
use crate::connectors::iceberg::run_files::{RunFiles, folder_prefix};
use crate::connectors::iceberg::table::Table;
use crate::data::error::{Error, Result};
use crate::data::stamp::Stamp;
use crate::storage::side_by_side;

const USUAL_AGE_MS: i64 = 5 * 24 * 3600 * 1000;
/// An expiry reads the manifest list of every snapshot, so it waits until one in this many is due.
const DUE_SHARE: usize = 20;

#[derive(Default)]
struct Due {
    references: Vec<String>,
    snapshots: Vec<i64>,
}

fn due(table: &Table, now_ms: i64) -> Result<Due> {
    let usual_age = table.property("history.expire.max-snapshot-age-ms", USUAL_AGE_MS)?;
    let usual_count = table.property("history.expire.min-snapshots-to-keep", 1)?;
    let usual_reference_age = table.property("history.expire.max-ref-age-ms", i64::MAX)?;
    let is_within = |snapshot: &SnapshotRef, age_ms: i64| now_ms - snapshot.timestamp_ms() <= age_ms;
    let mut due = Due::default();
    // The next run starts from the last one's notes.
    let mut kept = HashSet::new();
    if let Some(position) = table.ancestors().position(notes::is_a_loads) {
        kept.extend(table.ancestors().take(position + 1).map(|snapshot| snapshot.snapshot_id()));
    }
    let mut on_a_branch = HashSet::new();
    for (name, reference) in table.references()? {
        let (SnapshotRetention::Branch { max_ref_age_ms, .. } | SnapshotRetention::Tag { max_ref_age_ms }) =
            reference.retention;
        let head = table.metadata.snapshot_by_id(reference.snapshot_id);
        if name != MAIN_BRANCH
            && head.is_some_and(|head| !is_within(head, max_ref_age_ms.unwrap_or(usual_reference_age)))
        {
            due.references.push(name);
            continue;
        }
        kept.insert(reference.snapshot_id);
        if let SnapshotRetention::Branch { min_snapshots_to_keep, max_snapshot_age_ms, .. } = reference.retention {
            let history = || table.ancestors_of(Some(reference.snapshot_id));
            let stays = |(count, snapshot): &(i32, &SnapshotRef)| {
                *count < min_snapshots_to_keep.unwrap_or(usual_count)
                    || is_within(snapshot, max_snapshot_age_ms.unwrap_or(usual_age))
            };
            kept.extend((0..).zip(history()).take_while(stays).map(|(_, snapshot)| snapshot.snapshot_id()));
            on_a_branch.extend(history().map(|snapshot| snapshot.snapshot_id()));
        }
    }
    for snapshot in table.metadata.snapshots() {
        let id = snapshot.snapshot_id();
        if !kept.contains(&id) && (on_a_branch.contains(&id) || !is_within(snapshot, usual_age)) {
            due.snapshots.push(id);
        }
    }
    Ok(due)
}

pub fn run(destination: &Destination, table: &Arc<Table>) -> Result<bool> {
    let Destination { spec, catalog, files, .. } = destination;
    if !table.is_managed() || !super::may_delete_files(table)? || table.metadata.snapshots().len() < 2 {
        return Ok(false);
    }
    let due = due(table, Stamp::now(None).epoch_ms)?;
    if due.snapshots.len() * DUE_SHARE < table.metadata.snapshots().len() {
        return Ok(false);
    }
    let mut builder = table.metadata.clone().into_builder(table.file.clone());
    for name in &due.references {
        builder = builder.remove_ref(name);
    }
    for id in &due.snapshots {
        builder = builder.remove_statistics(*id).remove_partition_statistics(*id);
    }
    // If this is cut off, its marker has a later run look for the files that it has left.
    let run_files = RunFiles::new(table, Uuid::new_v4());
    run_files.mark(files)?;
    if catalog.swap(&Swap::new(&spec.table, run_files.run, table, builder.remove_snapshots(&due.snapshots))?)? {
        let now = catalog.load(&spec.table)?.filter(|now| now.metadata.uuid() == table.metadata.uuid());
        let removed = remove_files(table, &now.ok_or_else(|| Error::storage("it is gone"))?, files)?;
        info!("Expired {} snapshots of {}, and removed {removed} files.", due.snapshots.len(), spec.table);
    }
    run_files.close(files)?;
    Ok(true)
}

/// The manifests of some snapshots, by their URLs.
pub(super) fn manifests_of(
    table: &Table,
    snapshots: &[&SnapshotRef],
    manifests: &Manifests,
) -> Result<HashMap<String, ManifestFile>> {
    let mut all = HashMap::new();
    for some in snapshots.chunks(64) {
        let lists = side_by_side(some, |snapshot| manifests.list(table, Some(snapshot)))?;
        all.extend(lists.into_iter().flatten().map(|manifest| (manifest.manifest_path.clone(), manifest)));
    }
    Ok(all)
}

/// One file can be spelled `file:/a` and `file:///a`, or `s3:` and `s3a:`. Two files that this confuses both stay.
pub(super) fn identity(url: &str) -> &str {
    let rest = url.split_once(":/").map_or(url, |(_, rest)| rest);
    let path = rest
        .strip_prefix('/')
        .filter(|_| url.contains("://"))
        .map_or(rest, |it| it.split_once('/').map_or("", |it| it.1));
    path.trim_start_matches('/')
}

/// Removes what only the snapshots had that `now` lacks, as far as it lies in the table's own folders.
fn remove_files(before: &Table, now: &Table, files: &Files) -> Result<usize> {
    let manifests = &Manifests::new(files, None);
    let expired = Vec::from_iter(
        before.metadata.snapshots().filter(|it| now.metadata.snapshot_by_id(it.snapshot_id()).is_none()),
    );
    let kept = manifests_of(now, &Vec::from_iter(now.metadata.snapshots()), manifests)?;
    let mut unused = manifests_of(before, &expired, manifests)?;
    unused.retain(|url, _| !kept.contains_key(url));

    let mut doomed = HashMap::new();
    let mut doom = |url: &str| doomed.insert(identity(url).to_owned(), url.to_owned());
    for manifest in unused.values() {
        doom(&manifest.manifest_path);
        manifests.entries(manifest)?.0.iter().for_each(|entry| drop(doom(entry.file_path())));
    }
    expired.iter().for_each(|snapshot| drop(doom(snapshot.manifest_list())));
    super::orphans::each_used_file(now, kept.values(), manifests, &mut |url| drop(doomed.remove(identity(url))))?;

    let folders = [now.data_folder(), now.metadata_folder()].map(|folder| format!("{}/", identity(&folder)));
    let is_inside = |path: &str| folders.iter().any(|folder| path.starts_with(folder)) && !path.contains("/../");
    let urls = Vec::from_iter(doomed.into_iter().filter(|(path, _)| is_inside(path)).map(|(_, url)| url));
    files.remove_all(&urls)?;
    let prefix = format!("/{}", folder_prefix(now));
    for folder in
        urls.iter().map(|url| parent_of(url)).filter(|folder| folder.contains(&prefix)).collect::<HashSet<_>>()
    {
        files.remove_if_empty(folder)?;
    }
    Ok(urls.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_spellings_of_one_file_have_one_identity() {
        for url in ["file:/a/b", "file:///a/b", "/a/b", "s3://bucket/a/b", "s3a://bucket/a/b", "hdfs://nn:8020/a/b"] {
            assert_eq!(identity(url), "a/b", "{url}");
        }
    }
}
