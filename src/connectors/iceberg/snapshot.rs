//! Writes the manifests and the manifest list of a change, on top of the table as it is now.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use iceberg::spec::{
    DataFile, MAIN_BRANCH, ManifestContentType, ManifestEntry, ManifestFile, ManifestMetadata, Operation, Snapshot,
    Summary, TableMetadataBuilder,
};

use super::change::{Change, Intent};
use super::data_files::NewFile;
use super::invalid;
use super::manifest_writer::{Entry, ManifestWriter, data_file};
use super::manifests::Manifests;
use super::notes::{self, LoadNote, NewNotes};
use super::run_files::RunFiles;
use super::summary::Counts;
use super::table::Table;
use crate::data::error::{Error, Result};
use crate::data::stamp::Stamp;

/// A manifest is built in memory, at some KiB for each file.
const FILES_IN_A_MANIFEST: usize = 1000;
const USUAL_COUNT_TO_MERGE: usize = 100;

pub struct SnapshotWriter<'a> {
    change: &'a Change,
    manifests: &'a Manifests,
    /// With the change's updates.
    table: Table,
    output: ManifestWriter<'a>,
    counts: Counts,
}

fn live_files(manifest: &ManifestFile) -> Option<usize> {
    Some((manifest.added_files_count? + manifest.existing_files_count?) as usize)
}

fn with_updates(current: &Table, change: &Change) -> Result<TableMetadataBuilder> {
    let builder = current.metadata.clone().into_builder(current.file.clone());
    change.updates.iter().try_fold(builder, |builder, update| update.clone().apply(builder)).map_err(invalid)
}

impl<'a> SnapshotWriter<'a> {
    pub fn new(change: &'a Change, current: &Table, run_files: &'a RunFiles, manifests: &'a Manifests) -> Result<Self> {
        let table = Table { metadata: with_updates(current, change)?.build().map_err(invalid)?.metadata, file: None };
        let output = ManifestWriter::new(&manifests.files, run_files);
        Ok(Self { change, manifests, table, output, counts: Counts::default() })
    }

    /// The URLs of the files that it has written.
    pub fn into_written(self) -> Vec<String> {
        self.output.written
    }

    /// Gives the steps from `current` to the table with the new snapshot.
    pub fn write(&mut self, current: &Table, run: uuid::Uuid) -> Result<TableMetadataBuilder> {
        let change = self.change;
        let mut list = self.write_added()?;
        let mut untouched = Vec::new();
        for manifest in self.manifests.current_list(current)?.into_iter().filter(|it| live_files(it) != Some(0)) {
            match self.write_without_removed(current, &manifest)? {
                Some(rewritten) => list.push(rewritten),
                None => untouched.push(manifest),
            }
        }
        list.extend(self.merge(untouched)?);

        let metadata = &current.metadata;
        let parent = metadata.current_snapshot();
        let window = change.progress.as_ref().and_then(|progress| progress.checkpoint.window.as_ref());
        let window = window.map(serde_json::to_vec).transpose().map_err(Error::internal)?;
        let sequence = metadata.next_sequence_number();
        let manifest_list = self.output.write_list(list, metadata.current_snapshot_id(), sequence, window)?;

        let is_replaced = matches!(change.intent, Intent::Replace);
        let is_alone =
            current.snapshots_since(change.base.snapshot).is_some_and(|it| it.into_iter().all(notes::keeps_the_rows));
        let load = change.load.clone().map(|load| if is_alone { load } else { LoadNote { maker: None, ..load } });
        let notes = NewNotes::new(current, run, load.as_ref(), change.progress.as_ref(), is_replaced)?;
        let operation =
            if matches!(change.intent, Intent::Compact) { Operation::Replace } else { self.counts.operation() };
        let mut additional_properties =
            self.counts.summary(parent.filter(|_| !is_replaced).map(|parent| parent.summary()));
        additional_properties.extend(notes.summary);
        let snapshot = Snapshot::builder()
            .with_snapshot_id(self.output.snapshot_id)
            .with_parent_snapshot_id(metadata.current_snapshot_id())
            .with_sequence_number(sequence)
            // It is later than the last, even if the machines' clocks differ.
            .with_timestamp_ms(Stamp::now(None).epoch_ms.max(metadata.last_updated_ms()))
            .with_manifest_list(manifest_list)
            .with_summary(Summary { operation, additional_properties })
            .with_schema_id(self.table.metadata.current_schema_id())
            .build();
        let builder = with_updates(current, change)?.set_properties(notes.properties);
        let builder = builder.and_then(|builder| builder.remove_properties(&notes.stale_properties));
        builder.and_then(|builder| builder.set_branch_snapshot(snapshot, MAIN_BRANCH)).map_err(invalid)
    }

    fn write_added(&mut self) -> Result<Vec<ManifestFile>> {
        let mut groups = BTreeMap::<_, Vec<&NewFile>>::new();
        for file in &self.change.added {
            groups.entry((file.spec_id, file.target.is_some())).or_default().push(file);
        }
        let mut list = Vec::new();
        for ((spec_id, are_deletes), mut files) in groups {
            // Readers skip a manifest by the bounds of its partitions.
            files.sort_by(|one, other| one.partition.cmp(&other.partition));
            let spec = self.table.spec(spec_id)?;
            let (schema, types) = (self.table.schema_for(spec)?, self.table.partition_types(spec)?);
            let content = if are_deletes { ManifestContentType::Deletes } else { ManifestContentType::Data };
            for some in files.chunks(FILES_IN_A_MANIFEST) {
                let added =
                    some.iter().map(|file| data_file(file, &self.table, &types)).collect::<Result<Vec<DataFile>>>()?;
                added.iter().for_each(|file| self.counts.add(file));
                list.push(self.output.write(&schema, spec, content, added.into_iter().map(Entry::Added))?);
            }
        }
        Ok(list)
    }

    /// `None` if the manifest loses no file.
    fn write_without_removed(&mut self, current: &Table, manifest: &ManifestFile) -> Result<Option<ManifestFile>> {
        let Change { intent, removed, .. } = self.change;
        let is_replaced = matches!(intent, Intent::Replace);
        let loses_a_file = is_replaced
            || (!removed.is_empty()
                && self.manifests.files_of(current, manifest)?.iter().any(|it| removed.contains(&it.url)));
        if !loses_a_file {
            return Ok(None);
        }
        let (entries, metadata) = self.manifests.entries(manifest)?;
        let entry = |entry: ManifestEntry| {
            if !is_replaced && !removed.contains(entry.file_path()) {
                return Entry::Existing(entry);
            }
            self.counts.remove(&entry.data_file);
            Entry::Deleted(entry)
        };
        let spec = metadata.partition_spec.with_spec_id(manifest.partition_spec_id);
        self.output.write(&metadata.schema, &spec, manifest.content, entries.into_iter().map(entry)).map(Some)
    }

    /// Joins small manifests, once there are as many as the table's `commit.manifest` properties allow.
    fn merge(&mut self, manifests: Vec<ManifestFile>) -> Result<Vec<ManifestFile>> {
        if !self.table.property("commit.manifest-merge.enabled", true)? {
            return Ok(manifests);
        }
        let least = self.table.property("commit.manifest.min-count-to-merge", USUAL_COUNT_TO_MERGE)?;
        let is_small =
            |manifest: &ManifestFile| live_files(manifest).is_some_and(|count| count <= FILES_IN_A_MANIFEST / 2);
        let (small, mut list): (Vec<_>, Vec<_>) = manifests.into_iter().partition(is_small);
        let mut groups = HashMap::<_, Vec<_>>::new();
        for manifest in small {
            groups.entry((manifest.partition_spec_id, manifest.content)).or_default().push(manifest);
        }
        for group in groups.into_values() {
            list.extend(if group.len() < least.max(2) { group } else { self.merge_group(group)? });
        }
        list.sort_by_key(|manifest| std::cmp::Reverse(manifest.min_sequence_number));
        Ok(list)
    }

    /// An entry's bounds and its partition have the types of its manifest's schema, so only equal schemas mix.
    fn merge_group(&mut self, group: Vec<ManifestFile>) -> Result<Vec<ManifestFile>> {
        struct Bin {
            metadata: ManifestMetadata,
            manifests: Vec<ManifestFile>,
            entries: Vec<ManifestEntry>,
        }
        let mut list = Vec::new();
        let mut close = |Bin { metadata, mut manifests, entries }| -> Result<()> {
            if manifests.len() > 1 {
                let spec = metadata.partition_spec.with_spec_id(manifests[0].partition_spec_id);
                let entries = entries.into_iter().map(Entry::Existing);
                manifests =
                    vec![self.output.write(&Arc::clone(&metadata.schema), &spec, manifests[0].content, entries)?];
            }
            list.extend(manifests);
            Ok(())
        };
        let mut bins: Vec<Bin> = Vec::new();
        for manifest in group {
            let (entries, metadata) = self.manifests.entries(&manifest)?;
            let is_alike = |bin: &Bin| {
                bin.metadata.schema.as_struct() == metadata.schema.as_struct()
                    && bin.metadata.partition_spec == metadata.partition_spec
            };
            let found = bins.iter().position(is_alike).map(|position| bins.swap_remove(position));
            let mut bin = found.unwrap_or(Bin { metadata, manifests: Vec::new(), entries: Vec::new() });
            bin.manifests.push(manifest);
            bin.entries.extend(entries);
            if bin.entries.len() >= FILES_IN_A_MANIFEST { close(bin)? } else { bins.push(bin) }
        }
        bins.into_iter().try_for_each(close)?;
        Ok(list)
    }
}
