//! One run's files on their way into a folder: staged, merged with the old ones under the lock, and published.

use std::sync::Arc;

use tracing::{info, warn};

use super::config::{ExistingTarget, Merge};
use super::listing::{DataFile, Partitions};
use super::merge::{Merged, Merger};
use super::merge_inputs::{self, OldFiles};
use super::output::Output;
use super::publish::{OldData, Publication};
use super::resume::{self};
use super::sink::{FileSink, SharedStage};
use crate::connectors::config::{Config, Location};
use crate::connectors::shared::folders::attempts::{self};
use crate::connectors::shared::folders::checkpoints::NewCheckpoint;
use crate::connectors::shared::folders::manifests::{self, ManifestFolder};
use crate::connectors::shared::folders::overtaking::overtaken;
use crate::connectors::shared::folders::parts::Destination;
use crate::connectors::shared::folders::stage::Stage;
use crate::connectors::shared::folders::staged_run::StagedRun;
use crate::connectors::shared::manifest::{FileFacts, Manifest};
use crate::connectors::shared::replaced_rows::ReplacedRows;
use crate::connectors::shared::sql::config::Rows;
use crate::connectors::{Attempt, DistributedLoad, Load, ReadPlan, Receipt, Writer};
use crate::data::error::{Error, Result};
use crate::data::schema::Column;
use crate::data::table_checkpoint::TableCheckpoint;
use crate::formats::lobs;
use crate::storage::{Entry, join};

pub(super) struct FileLoad {
    sink: FileSink,
    columns: Vec<Column>,
    plan: ReadPlan,
    output: Output,
    run: StagedRun,
    destination: Option<Destination>,
    /// The parts that the resumed run has staged.
    finished: Vec<Receipt>,
    checkpoint: Option<Arc<TableCheckpoint>>,
    outside: Option<Box<OutsideManifest>>,
    /// What a merge leaves in the folder.
    merged_rows: Option<u64>,
}

/// A manifest that is kept outside the target, and so is written after the commit.
struct OutsideManifest {
    folder: ManifestFolder,
    manifest: Manifest,
    /// Whether it lists all that is left of the earlier manifests' files.
    replaces_others: bool,
    /// The names of earlier manifests that go in any case.
    superseded: Vec<String>,
}

impl FileSink {
    /// Whether another import of the same table may have written `file` since this one began.
    fn may_have_newer_rows(&self, file: &DataFile, old: &OldFiles) -> bool {
        let table_of = |rows: &Rows| match rows {
            Rows::Table { table, .. } => Some(table.name.to_lowercase()),
            Rows::Query { .. } => None,
        };
        if !self.spec.merges_in_place() || self.files_at_start.has(file.name(), file.length, file.changed_ms) {
            return false;
        }
        let Some(own) = &self.source.selection else { return false };
        let its = old.history.manifests.iter().find(|manifest| manifest.files.iter().any(|it| it.name == file.name()));
        let its_table = its.and_then(|manifest| table_of(manifest.rows.as_ref()?));
        table_of(own).zip(its_table).is_none_or(|(own, its)| own == its)
    }

    fn has_new_manifests(&self) -> Result<bool> {
        Ok(self.manifest_folder()?.names()? != self.manifests_at_start)
    }

    /// Call it under the lock, before an import replaces the folder.
    fn check_is_not_overtaken(&self) -> Result<()> {
        let is_new = |entry: &Entry| {
            !entry.is_hidden()
                && !entry.is_folder
                && !self.files_at_start.has(&entry.name, entry.length, entry.changed_ms)
        };
        if !self.spec.partition_by.is_empty() && self.has_new_manifests()? {
            return Err(overtaken(&self.spec.url));
        }
        match self.files.list(&self.path)?.into_iter().find(is_new) {
            Some(entry) => Err(overtaken(&self.files.url(&join(&self.path, &entry.name)))),
            None => Ok(()),
        }
    }

    /// `None` if the folder is to hold no checkpoint.
    fn place_for<'a>(
        &self,
        checkpoint: Option<&'a TableCheckpoint>,
        manifest_folder: Option<&ManifestFolder>,
        target_exists: bool,
    ) -> Result<Option<NewCheckpoint<'a>>> {
        let start = self.environment.options.start.as_ref();
        let Some(((checkpoint, start), manifests)) = checkpoint.zip(start).zip(manifest_folder) else {
            return Ok(None);
        };
        // Among the data it has no window, and so serves only a job that could append the same rows again.
        if !(manifests.is_inside || (start.is_a_jobs && self.spec.existing == ExistingTarget::Append)) {
            return Ok(None);
        }
        let folder = if target_exists { Some(self.path.as_str()) } else { None };
        let new = NewCheckpoint::new(checkpoint, start.stream.source, manifests.is_inside);
        new.after(start, self.files.as_ref(), folder).map(Some)
    }
}

impl FileLoad {
    pub fn new(
        sink: FileSink,
        columns: Vec<Column>,
        plan: ReadPlan,
        output: Output,
        run: StagedRun,
        destination: Option<Destination>,
        finished: Vec<Receipt>,
    ) -> Self {
        Self {
            sink,
            columns,
            plan,
            output,
            run,
            destination,
            finished,
            checkpoint: None,
            outside: None,
            merged_rows: None,
        }
    }

    /// Locks the target, and tells whether it exists. One that does not is created by one rename, which needs no lock.
    fn lock_target(&mut self) -> Result<bool> {
        let FileSink { path, environment, job, .. } = &self.sink;
        if job.is_some() {
            return self.sink.target_exists();
        }
        if self.run.stage.parent() != path {
            if !self.sink.target_exists()? {
                return Ok(false);
            }
            self.run.move_into(path)?;
            self.output.parts.folder = self.run.stage.new_files();
        }
        self.run.lock(&environment.context.control)?;
        self.sink.target_exists()
    }

    /// Merges the `written` files with the old ones, if the run asks for that.
    fn combine(
        &mut self,
        written: Vec<FileFacts>,
        target_exists: bool,
        follows_log: bool,
    ) -> Result<(Manifest, OldData)> {
        let deleted = self.sink.job.as_mut().and_then(|job| job.deleted.take()).filter(|rows| rows.count > 0);
        let FileSink { spec, environment, .. } = &self.sink;
        let is_appended = spec.merge.is_none() && spec.existing == ExistingTarget::Append;
        // A table without changes still commits its position, and must not get an empty file each time.
        if follows_log && is_appended && target_exists && written.iter().all(|file| file.rows == 0) {
            let old = OldFiles::of(spec, environment)?;
            if !old.inputs.is_empty() {
                return self.leave_unchanged(&old, Vec::new());
            }
        }
        let has_old_files = target_exists || !spec.merges_in_place();
        let Some(merge) = spec.merge.clone().filter(|_| has_old_files || self.sink.may_get_versions()) else {
            self.merged_rows = Some(written.iter().map(|file| file.rows).sum());
            return Ok((self.manifest(written), self.unmerged_data()));
        };
        if self.destination.as_ref().is_some_and(|destination| !destination.is_merged) {
            // The new rows are in open uploads, which cannot be read.
            return Err(Error::storage(format!("another run has just created {}", spec.url.escape_debug())).transient());
        }
        let old = if has_old_files {
            OldFiles::of(spec, environment)?
        } else {
            OldFiles::none(&self.sink.files, &self.sink.path)
        };
        let (data, large_objects): (Vec<_>, Vec<_>) = written.into_iter().partition(|file| file.checksum.is_some());
        let deleted = deleted.map(|rows| rows.among(&old, &spec.url)).transpose()?;
        let has_changes = deleted.is_some() || data.iter().any(|file| file.rows > 0);
        if merge.onto.is_none() && !old.inputs.is_empty() && !has_changes {
            // A file that no manifest lists counts for nothing, so the job finds that rows are missing.
            self.merged_rows = Some(old.entries().iter().flatten().map(|(_, file)| file.rows).sum());
            return self.leave_unchanged(&old, large_objects);
        }
        let Merged { parts, written, mut untouched, key } = self.merge(&merge, &data, &old, deleted)?;
        self.merged_rows = Some(written.iter().chain(&untouched).map(|file| file.rows).sum());
        self.output.parts = parts;
        let mut manifest = self.manifest([large_objects, written].concat());
        if merge.onto.is_some() && self.sink.spec.existing == ExistingTarget::Append {
            return Ok((manifest, OldData::Kept));
        }
        // A merge leaves no file that lacks a column.
        manifest.added_columns.clear();
        manifest.unique_key = key;
        if merge.onto.is_some() || !has_old_files {
            return Ok((manifest, self.unmerged_data()));
        }
        untouched.extend(old.large_objects()?);
        Ok((manifest, OldData::Merged { read: old.inputs, untouched }))
    }

    fn unmerged_data(&self) -> OldData {
        if self.sink.spec.existing == ExistingTarget::Replace { OldData::Replaced } else { OldData::Kept }
    }

    /// Stages the merged files, with the large objects that they refer to and that the target lacks.
    fn merge(
        &self,
        merge: &Merge,
        data: &[FileFacts],
        old: &OldFiles,
        deleted: Option<ReplacedRows>,
    ) -> Result<Merged> {
        let FileSink { spec, source, files, environment, added_columns, .. } = &self.sink;
        let new = &(Arc::clone(files), data.iter().map(|file| join(&self.output.parts.folder, &file.name)).collect());
        let is_an_import = source.is_a_database();
        let is_partitioned = !spec.partition_by.is_empty();
        let is_overtaken = is_partitioned && self.sink.has_new_manifests()?;
        let is_newer =
            &|file: &DataFile| if is_partitioned { is_overtaken } else { self.sink.may_have_newer_rows(file, old) };
        let merger = Merger {
            is_newer,
            spec,
            merge,
            is_an_import,
            has_ordered_rows: source.has_ordered_rows,
            columns: &self.sink.stored_columns(&self.columns)?,
            all_columns: &self.columns,
            new_folder: &self.output.parts.folder,
            added_columns,
            new,
            old,
            environment,
        };
        let destination = self.destination.clone().map(|it| Destination { is_merged: false, ..it });
        let merged = merger.run(join(&self.run.stage.folder, "merged"), destination, deleted);
        let merged = merged.map_err(|error| error.within("cannot merge"))?;
        let [new_lobs, merged_lobs] =
            [&self.output.parts, &merged.parts].map(|parts| join(&parts.folder, lobs::FOLDER));
        if files.exists(&new_lobs)? {
            files.rename(&new_lobs, &merged_lobs)?;
        }
        if let Location::Folder { url } = &source.location {
            let folder =
                merge_inputs::folder_at(url, Partitions::Enter, &environment.options.hadoop, &environment.context)?;
            merge_inputs::copy_large_objects(&folder, files.as_ref(), &merged_lobs)?;
        }
        if merge.onto.is_some() {
            merge_inputs::copy_large_objects(&old.folder(), files.as_ref(), &merged_lobs)?;
        }
        Ok(merged)
    }

    /// For a merge without new rows. Its manifest lists no data, and takes the place of the last one that did the same.
    fn leave_unchanged(&self, old: &OldFiles, large_objects: Vec<FileFacts>) -> Result<(Manifest, OldData)> {
        info!("There are no new rows to merge, so the files stay as they are.");
        let mut manifest = self.manifest(large_objects);
        manifest.added_columns = old.added_columns(&self.sink.added_columns);
        let mut names = self.sink.manifest_folder()?.names()?;
        let superseded = match old.history.manifests.last() {
            // Any that are there describe files that have been replaced, and a new one would make them look current.
            None => names,
            Some(last) if last.files.is_empty() => {
                manifest.older_files.clone_from(&last.older_files);
                names.pop().into_iter().collect()
            }
            Some(_) => Vec::new(),
        };
        Ok((manifest, OldData::Unchanged { superseded }))
    }

    fn manifest(&self, written: Vec<FileFacts>) -> Manifest {
        let FileSink { spec, source, environment, added_columns, job, .. } = &self.sink;
        let maker = job.as_ref().map(|job| job.maker.clone());
        let manifest = Manifest::new(source, spec.title(), &self.plan, &self.columns, written, environment);
        Manifest {
            format: Some(spec.options.format.clone()),
            added_columns: added_columns.clone(),
            partitions: self.output.partition_names(),
            maker,
            has_local_times: job.as_ref().is_some_and(|job| job.has_local_times),
            ..manifest
        }
    }
}

impl DistributedLoad for FileLoad {
    fn staging_url(&self) -> Option<String> {
        Some(self.sink.files.url(&self.run.stage.folder))
    }

    fn share(&mut self) -> Result<serde_json::Value> {
        // So that a target which cannot be written fails the run before any task starts.
        self.run.open()?;
        self.sink.files.make_folder(&self.output.parts.folder)?;
        Ok(serde_json::json!(SharedStage {
            folder: self.run.stage.folder.clone(),
            destination: self.destination.clone(),
            plain_columns: self.sink.spec.plain_columns.clone(),
            partition_by: self.sink.spec.partition_by.clone(),
        }))
    }

    fn take_in(&mut self, attempts: &[Attempt], plan: &ReadPlan) -> Result<()> {
        self.plan = plan.clone();
        attempts::take_in(self.sink.files.as_ref(), &self.run.stage.folder, &self.output.parts.folder, attempts)
    }
}

impl Load for FileLoad {
    fn recovery_record(&self) -> serde_json::Value {
        serde_json::json!(self.run.stage)
    }

    fn writer(&self, part: usize) -> Result<Box<dyn Writer + '_>> {
        let unwritable =
            |error: Error| error.within(format_args!("cannot write to {}", self.sink.spec.url.escape_debug()));
        self.run.open().map_err(unwritable)?;
        self.sink.files.make_folder(&self.output.parts.folder).map_err(unwritable)?;
        self.output.writer(part)
    }

    fn distributed(&mut self) -> Option<&mut dyn DistributedLoad> {
        Some(self)
    }

    fn end_writing(&mut self) {
        self.output.parts.end_writing();
    }

    fn planned_moves(&self) -> Option<&Stage> {
        Some(&self.run.stage)
    }

    fn merged_rows(&self) -> Option<u64> {
        self.merged_rows
    }

    fn finished_parts(&self) -> &[Receipt] {
        &self.finished
    }

    fn part_finished(&self, receipt: &Receipt) -> Result<()> {
        if self.run.stage.is_resumable() {
            resume::record(self.sink.files.as_ref(), &self.run.stage, receipt)
        } else {
            Ok(())
        }
    }

    fn keep_checkpoint(&mut self, checkpoint: &Arc<TableCheckpoint>) {
        self.checkpoint = Some(Arc::clone(checkpoint));
    }

    fn prepare(&mut self, receipts: &[Receipt]) -> Result<()> {
        let files = Arc::clone(&self.sink.files);
        self.run.open()?;
        let written: Vec<_> = receipts.iter().flat_map(|receipt| receipt.files.clone()).collect();
        let lengths = resume::lengths(files.as_ref(), &self.output.parts.folder)?;
        if lengths.len() != written.len() || !written.iter().all(|file| resume::is_whole(file, &lengths)) {
            return Err(Error::storage(format!(
                "{} was changed while the run wrote it. Is another run using it?",
                files.url(&self.run.stage.folder)
            )));
        }
        let target_exists = self.lock_target()?;
        if target_exists && self.sink.spec.existing == ExistingTarget::Replace && self.sink.source.is_a_database() {
            self.sink.check_is_not_overtaken()?;
        }
        let mut manifest_folder = None;
        if self.sink.environment.options.safeguards.manifest {
            manifest_folder = Some(self.sink.manifest_folder()?);
        }
        let checkpoint = self.checkpoint.take();
        let follows_log = checkpoint.as_ref().is_some_and(|checkpoint| checkpoint.log.is_some());
        let checkpoint = self.sink.place_for(checkpoint.as_deref(), manifest_folder.as_ref(), target_exists)?;
        let (mut manifest, old_data) = self.combine(written, target_exists, follows_log)?;
        let FileSink { path, environment, .. } = &self.sink;
        let publication = Publication {
            files: files.as_ref(),
            parts: &self.output.parts,
            target: path,
            target_exists,
            old_data: &old_data,
            manifest_folder: manifest_folder.as_ref(),
            checkpoint,
        };
        let keeps_old_files = publication.plan(&mut manifest, &mut self.run.stage)?;
        self.run.record()?;
        if self.sink.job.is_none() {
            environment.context.control.recorder.change(|report| report.manifest = Some(serde_json::json!(manifest)));
        }
        if let Some(folder) = manifest_folder
            && !folder.is_inside
        {
            let replaces_others = matches!(old_data, OldData::Merged { .. }) || !keeps_old_files;
            let superseded = if let OldData::Unchanged { superseded } = old_data { superseded } else { Vec::new() };
            self.outside = Some(Box::new(OutsideManifest { folder, manifest, replaces_others, superseded }));
        }
        Ok(())
    }

    fn commit(&mut self) -> Result<()> {
        self.run.commit()?;
        let Some(outside) = self.outside.take() else { return Ok(()) };
        let OutsideManifest { folder, mut manifest, replaces_others, superseded } = *outside;
        let kept = manifests::success_marker_ms(self.sink.files.as_ref(), &self.sink.path).and_then(|time_ms| {
            manifest.success_marker_ms = time_ms;
            folder.keep(&manifest, replaces_others)
        });
        if let Err(error) = kept {
            warn!("The run has no manifest: {error}");
        } else if let Err(error) = folder.remove(&superseded) {
            warn!("An earlier run's manifest is still there: {error}");
        }
        Ok(())
    }

    fn abort(&mut self) -> Result<()> {
        if self.run.stage.is_resumable() { self.run.keep() } else { self.run.remove() }
    }

    fn tidy(&mut self) -> Result<()> {
        self.run.remove()
    }
}
