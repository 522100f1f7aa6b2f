//! Removes the files that Ladle's runs have left in a table and that no snapshot names. It touches no other writer's.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use iceberg::spec::ManifestFile;
use tracing::info;

use super::expiry::{identity, manifests_of};
use crate::connectors::iceberg::destination::Destination;
use crate::connectors::iceberg::files::Files;
use crate::connectors::iceberg::manifests::Manifests;
use crate::connectors::iceberg::run_files::{ORPHAN_AGE_MS, RunFiles, folder_prefix, is_own_manifest, marker_name};
use crate::connectors::iceberg::table::Table;
use crate::data::error::Result;
use crate::data::stamp::Stamp;
use crate::storage::join;

/// Calls `each` for every file that some snapshot needs. `all` are the manifests of all snapshots.
pub(super) fn each_used_file<'a>(
    table: &Table,
    all: impl Iterator<Item = &'a ManifestFile>,
    manifests: &Manifests,
    each: &mut dyn FnMut(&str),
) -> Result<()> {
    table.metadata.snapshots().for_each(|snapshot| each(snapshot.manifest_list()));
    for manifest in all {
        each(&manifest.manifest_path);
        if manifest.has_added_files() || manifest.has_existing_files() {
            manifests.entries(manifest)?.0.iter().for_each(|entry| each(entry.file_path()));
        }
    }
    Ok(())
}

/// It only looks if an old marker shows that a run was cut off, and was never recovered.
pub fn run(destination: &Destination, table: &Arc<Table>) -> Result<bool> {
    let Destination { spec, catalog, files, .. } = destination;
    let prefix = folder_prefix(table);
    let data_folder = table.data_folder();
    let oldest_ms = Stamp::now(None).epoch_ms - ORPHAN_AGE_MS;
    let among_data = files.list(&data_folder)?;
    let markers = among_data.iter().filter(|entry| entry.name.starts_with(&marker_name(&prefix)));
    let (old, young): (Vec<_>, Vec<_>) = markers.partition(|marker| marker.changed_ms < oldest_ms);
    if old.is_empty() || !super::may_delete_files(table)? {
        return Ok(false);
    }
    let is_settled =
        |name: &str| name.starts_with(&prefix) && young.iter().all(|marker| marker.name != marker_name(name));
    let settled = among_data.iter().filter(|entry| entry.is_folder && is_settled(&entry.name));
    let folders = Vec::from_iter(settled.map(|folder| join(&data_folder, &folder.name)));
    let mut doomed = HashMap::new();
    let mut doom_old_files = |folder: &str, is_own: &dyn Fn(&str) -> bool| -> Result<()> {
        let entries =
            files.list(folder)?.into_iter().filter(|entry| entry.changed_ms < oldest_ms && is_own(&entry.name));
        doomed.extend(entries.map(|entry| join(folder, &entry.name)).map(|url| (identity(&url).to_owned(), url)));
        Ok(())
    };
    folders.iter().try_for_each(|folder| doom_old_files(folder, &|_| true))?;
    doom_old_files(&table.metadata_folder(), &|name| is_own_manifest(table, name))?;
    // A run that has committed before the markers were listed is in this state of the table.
    let Some(now) = catalog.load(&spec.table)?.filter(|now| now.metadata.uuid() == table.metadata.uuid()) else {
        return Ok(true);
    };
    let manifests = &Manifests::new(files, None);
    let all = manifests_of(&now, &Vec::from_iter(now.metadata.snapshots()), manifests)?;
    each_used_file(&now, all.values(), manifests, &mut |url| drop(doomed.remove(identity(url))))?;
    let urls = Vec::from_iter(doomed.into_values());
    files.remove_all(&urls)?;
    let emptied: HashSet<_> = old.iter().map(|marker| &marker.name).collect();
    for folder in &folders {
        let is_of_an_old_run = folder.rsplit('/').next().is_some_and(|name| emptied.contains(&marker_name(name)));
        if is_of_an_old_run || urls.iter().any(|url| url.starts_with(folder)) {
            files.remove_if_empty(folder)?;
        }
    }
    old.iter().try_for_each(|marker| files.remove(&join(&data_folder, &marker.name)))?;
    info!("Removed {} files that failed runs have left in {}.", urls.len(), spec.table);
    Ok(false)
}

/// For a run that has committed, and whose snapshot the table still has.
pub fn remove_unused_manifests(table: &Table, run_files: &RunFiles, files: &Files) -> Result<()> {
    let snapshots = Vec::from_iter(
        table.metadata.snapshots().filter(|snapshot| snapshot.manifest_list().contains(&run_files.id_start)),
    );
    if snapshots.is_empty() {
        return Ok(());
    }
    let used = manifests_of(table, &snapshots, &Manifests::new(files, None))?;
    let is_used =
        |url: &String| used.contains_key(url) || snapshots.iter().any(|snapshot| snapshot.manifest_list() == url);
    let found = run_files.among_metadata(files)?.into_iter();
    files.remove_all(&Vec::from_iter(found.filter(|url| url.ends_with(".avro") && !is_used(url))))
}

/// Whether some snapshot needs a data file of the run, which proves its commit after its own snapshot has expired.
pub fn names_a_file_of(table: &Table, run_files: &RunFiles, files: &Files) -> Result<bool> {
    let manifests = &Manifests::new(files, None);
    let all = manifests_of(table, &Vec::from_iter(table.metadata.snapshots()), manifests)?;
    let folder = identity(&run_files.data);
    let mut is_named = false;
    each_used_file(table, all.values(), manifests, &mut |url| is_named |= identity(url).starts_with(folder))?;
    Ok(is_named)
}
