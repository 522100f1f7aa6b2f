//! Writes files into a staging folder, and publishes them by rename.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tracing::warn;

use super::config::{ExistingTarget, FileSinkSpec};
use super::listing::DataFile;
use super::manifests::{self, ManifestFolder};
use super::merge::{self, Merger, OldFiles};
use super::publish::Publication;
use super::resume::{self, StagedPlan};
use crate::connectors::config::{Config, Location};
use crate::connectors::shared::folders::attempts::{self, AttemptLoad};
use crate::connectors::shared::folders::lock;
use crate::connectors::shared::folders::parts::{Destination, Parts};
use crate::connectors::shared::folders::record::{Found, find_commit};
use crate::connectors::shared::folders::stage::Stage;
use crate::connectors::shared::folders::staged_run::{StagedRun, remove_unless_in_use};
use crate::connectors::shared::folders::table_formats::{check_entries, check_folders_above};
use crate::connectors::shared::manifest::{FileFacts, Manifest};
use crate::connectors::shared::rehearsal::Rehearsal;
use crate::connectors::shared::sql::config::Rows;
use crate::connectors::{
    Attempt, Description, DistributedLoad, DistributedSink, Environment, Load, LoadStart, ReadPlan, Receipt, Sink,
    SourceProfile, Writer,
};
use crate::data::error::{Error, ErrorKind, Result};
use crate::data::schema::Column;
use crate::data::target::Target;
use crate::formats::{self, lobs};
use crate::storage::{self, Entry, FileSystem, STAGE_PREFIX, join, split_last};

pub fn connect(spec: &FileSinkSpec, source: &SourceProfile, environment: &Environment) -> Result<Box<dyn Sink>> {
    let mut sink = FileSink::new(spec, source, environment)?;
    let files = sink.files.as_ref();
    if files.status(&sink.path)?.is_some_and(|entry| entry.is_folder) {
        let entries = files.list(&sink.path)?;
        check_entries(files, &sink.path, &entries)?;
        sink.is_mid_commit = !matches!(find_commit(files, &sink.path, &entries, None)?, Found::NoCommit);
    }
    check_folders_above(files, &sink.path)?;
    let refuses_any_folder = spec.existing == ExistingTarget::Refuse && files.has_renames();
    if !sink.is_mid_commit || refuses_any_folder {
        sink.target_exists()?;
    }
    if environment.options.safeguards.resume {
        let stage = resume::stage(sink.nearest_folder()?, &sink.path);
        sink.earlier = resume::earlier_plan(sink.files.as_ref(), &stage, environment.options.fingerprint)?;
    }
    Ok(Box::new(sink))
}

impl DistributedSink for FileSinkSpec {
    fn connect_task(
        &self,
        source: &SourceProfile,
        shared: &serde_json::Value,
        attempt: u64,
        environment: &Environment,
    ) -> Result<Box<dyn Sink>> {
        let mut sink = FileSink::new(self, source, environment)?;
        sink.task = Some((SharedStage::deserialize(shared).map_err(Error::internal)?, attempt));
        Ok(Box::new(sink))
    }
}

/// Where the tasks of a run on YARN stage their files.
#[derive(Serialize, Deserialize)]
struct SharedStage {
    folder: String,
    destination: Option<Destination>,
}

struct FileSink {
    spec: FileSinkSpec,
    source: SourceProfile,
    files: Arc<dyn FileSystem>,
    path: String,
    environment: Environment,
    /// Whether planning has met another run's commit. A dry run must not settle that, so the checks wait for `begin`.
    is_mid_commit: bool,
    /// The source's columns that cannot be NULL.
    required_columns: Vec<String>,
    /// The columns that older files in the target lack.
    added_columns: Vec<String>,
    /// The plan of the failed run that this one resumes.
    earlier: Option<StagedPlan>,
    /// In a task on YARN: the run's stage, and the number of this attempt.
    task: Option<(SharedStage, u64)>,
}

impl FileSink {
    fn new(spec: &FileSinkSpec, source: &SourceProfile, environment: &Environment) -> Result<Self> {
        let (files, path) = storage::connect(&spec.url, &environment.options.hadoop, &environment.context)?;
        Ok(Self {
            spec: spec.clone(),
            source: source.clone(),
            files,
            path,
            environment: environment.clone(),
            is_mid_commit: false,
            required_columns: Vec::new(),
            added_columns: Vec::new(),
            earlier: None,
            task: None,
        })
    }

    /// The manifest that the columns must still fit, if the run adds rows to those of an earlier run.
    fn manifest_to_fit(&self) -> Result<Option<Manifest>> {
        if !self.spec.keeps_old_rows() || self.environment.options.safeguards.allow_schema_change {
            return Ok(None);
        }
        if !self.target_exists()? || self.files.list(&self.path)?.iter().all(Entry::is_hidden) {
            return Ok(None);
        }
        Ok(self.manifest_folder()?.latest()?.filter(|last| self.asks_for_the_same_as(last)))
    }

    fn fit_columns(&mut self, columns: &[Column]) -> Result<()> {
        if let Some(last) = self.manifest_to_fit()? {
            let format = &self.spec.options.format;
            self.added_columns = manifests::added_columns(&last, columns, &self.required_columns, format)?;
        }
        Ok(())
    }

    /// Other columns or another format are the user's choice, and no change of the table.
    fn asks_for_the_same_as(&self, last: &Manifest) -> bool {
        let chosen = |rows: &Rows| match rows {
            Rows::Table { table, columns, .. } => Some((table.name.to_lowercase(), columns.clone())),
            Rows::Query { .. } => None,
        };
        let Some((before, now)) = last.rows.as_ref().zip(self.source.selection.as_ref()) else { return false };
        let typing = self.spec.options.format.typing();
        chosen(before) == chosen(now) && last.format.as_ref().is_some_and(|format| format.typing() == typing)
    }

    /// Takes the target's resumable stage if the run asks for that, and else a new one.
    fn stage_in(&mut self, folder: &str) -> Result<StagedRun> {
        let files = self.files.as_ref();
        if files.has_renames() {
            // A failed run may have found fewer of the target's folders, and its splits must not come back later.
            for (above, _) in std::iter::successors(split_last(folder), |(folder, _)| split_last(folder)) {
                let stale = resume::stage(above, &self.path).folder;
                if files.exists(&stale).unwrap_or_default() {
                    remove_unless_in_use(&self.files, &stale)?;
                }
            }
        }
        let resumable = resume::stage(folder, &self.path);
        if !self.environment.options.safeguards.resume {
            remove_unless_in_use(&self.files, &resumable.folder)?;
            return Ok(StagedRun::inside(&self.files, folder));
        }
        let Some(run) = StagedRun::claim(&self.files, &resumable.folder)? else {
            warn!("If this run fails, it cannot be resumed: another run keeps its splits for the same folder.");
            self.earlier = None;
            return Ok(StagedRun::inside(&self.files, folder));
        };
        if !self.earlier.as_ref().is_some_and(|earlier| resume::has_plan(files, &resumable, earlier)) {
            self.earlier = None;
            files.remove(&resumable.folder)?;
        }
        Ok(run)
    }

    fn manifest_folder(&self) -> Result<ManifestFolder> {
        ManifestFolder::of_run(&self.files, &self.path, &self.environment)
    }

    /// Fails if the run may not write to what is there.
    fn target_exists(&self) -> Result<bool> {
        let url = self.spec.url.escape_debug();
        let Some(entry) = self.files.status(&self.path)? else { return Ok(false) };
        if !entry.is_folder {
            return Err(Error::invalid(format!("{url} already exists, and is a file. Name a folder")));
        }
        // Without renames, the folder is there as soon as a stage is in it.
        if !self.files.has_renames() && self.files.list(&self.path)?.iter().all(|it| it.name.starts_with(STAGE_PREFIX))
        {
            return Ok(false);
        }
        if self.spec.merges_in_place() {
            return Ok(true);
        }
        if self.spec.existing == ExistingTarget::Refuse {
            return Err(Error::invalid(format!("Output directory {url} already exists")).hint(
                "Use {mode=replace} or {mode=append}, or name another. An incremental run can also merge by {key}",
            ));
        }
        if self.spec.existing == ExistingTarget::RefuseFiles
            && !self.files.list(&self.path)?.iter().all(Entry::is_hidden)
        {
            return Err(Error::new(ErrorKind::FolderNotEmpty, format!("{url} holds files already"))
                .hint("Give {mode=append} to add to them, or name another folder"));
        }
        Ok(true)
    }

    /// The target itself where it exists, which keeps its ACLs, quotas and encryption zone; else the nearest folder above.
    fn nearest_folder(&self) -> Result<&str> {
        self.files.nearest_existing(&self.path)
    }

    fn destination(&self) -> Result<Option<Destination>> {
        if self.files.has_renames() {
            return Ok(None);
        }
        let is_merged = self.spec.merge.is_some() && (!self.spec.merges_in_place() || self.target_exists()?);
        let is_shared = self.spec.existing == ExistingTarget::Append;
        Ok(Some(Destination { folder: self.path.clone(), is_merged, is_shared }))
    }

    fn parts(&self, folder: String, columns: &[Column], destination: Option<Destination>) -> Result<Parts> {
        let codec_context = &self.environment.codec_context;
        let encoding = if self.spec.merge.is_some() && matches!(self.source.location, Location::Folder { .. }) {
            formats::encoding_keeping_line_ends(&self.spec.options, columns, codec_context)?
        } else {
            formats::encoding(&self.spec.options, columns, codec_context)?
        };
        let parts = Parts::new(folder, &self.spec.options, &self.files, encoding).bound_for(destination);
        Ok(parts.of_source(columns, &self.environment.context.control))
    }
}

impl Sink for FileSink {
    fn target(&self) -> Option<&Target> {
        None
    }

    fn resumed_plan(&self) -> Option<&ReadPlan> {
        self.earlier.as_ref().map(|earlier| &earlier.read)
    }

    fn check(&mut self, columns: &[Column], source: &Description) -> Result<()> {
        if let Some(merge) = &self.spec.merge {
            merge::key_columns(merge, columns)?;
        }
        formats::encoding(&self.spec.options, columns, &self.environment.codec_context)?;
        self.required_columns.clone_from(&source.required_columns);
        if !self.is_mid_commit {
            self.fit_columns(columns)?;
        }
        if self.earlier.as_ref().is_some_and(|earlier| earlier.columns != columns) {
            warn!("Starting from the beginning: the failed run had other columns.");
            self.earlier = None;
        }
        Ok(())
    }

    fn begin(mut self: Box<Self>, start: &LoadStart) -> Result<Box<dyn Load>> {
        let columns = start.columns.to_vec();
        if let Some((shared, attempt)) = &self.task {
            let folder = attempts::folder_of(&shared.folder, *attempt);
            let parts = self.parts(folder, &columns, shared.destination.clone())?;
            return Ok(Box::new(AttemptLoad { parts, files: self.files }));
        }
        if self.is_mid_commit {
            // Taking the lock waits for that commit, or settles it.
            let control = &self.environment.context.control;
            lock::take(&self.files, &Stage::inside(&self.path, "recovery"), control)?.release()?;
            self.target_exists()?;
            self.fit_columns(&columns)?;
        }
        let folder = self.nearest_folder()?.to_owned();
        let run = self.stage_in(&folder)?;

        let mut plan = start.plan.clone();
        if let Some(earlier) = &self.earlier {
            plan.snapshots = [earlier.read.snapshots.clone(), plan.snapshots].concat();
        }
        let options = &self.environment.options;
        let mut finished = Vec::new();
        if run.stage.is_resumable() {
            let staged = StagedPlan { fingerprint: options.fingerprint, columns: columns.clone(), read: plan.clone() };
            finished = resume::take_over(self.files.as_ref(), &run.stage, &staged)?;
        }
        if !finished.is_empty() {
            warn!(
                "Resuming under a new snapshot, so a row whose key has changed since can be missed or repeated. \
                 Splits that are finished: {}",
                finished.len()
            );
        }
        let destination = self.destination()?;
        let parts = self.parts(run.stage.new_files(), &columns, destination.clone())?;
        Ok(Box::new(FileLoad { sink: *self, columns, plan, parts, run, destination, finished, outside: None }))
    }

    fn rehearse(self: Box<Self>, columns: &[Column]) -> Result<Box<dyn Load>> {
        let parts = self.parts(String::new(), columns, None)?;
        Ok(Rehearsal::of(move |batch| parts.rehearse(batch)))
    }
}

struct FileLoad {
    sink: FileSink,
    columns: Vec<Column>,
    plan: ReadPlan,
    parts: Parts,
    run: StagedRun,
    destination: Option<Destination>,
    /// The parts that the resumed run has staged.
    finished: Vec<Receipt>,
    outside: Option<OutsideManifest>,
}

/// A manifest that is kept outside the target, and so is written after the commit.
struct OutsideManifest {
    folder: ManifestFolder,
    manifest: Manifest,
    /// Whether the files of the earlier manifests are gone.
    replaces_others: bool,
}

impl FileLoad {
    /// Locks the target, and tells whether it exists. One that does not is created by one rename, which needs no lock.
    fn lock_target(&mut self) -> Result<bool> {
        let FileSink { path, environment, .. } = &self.sink;
        if self.run.stage.parent() != path {
            if !self.sink.target_exists()? {
                return Ok(false);
            }
            self.run.move_into(path)?;
            self.parts.folder = self.run.stage.new_files();
        }
        self.run.lock(&environment.context.control)?;
        self.sink.target_exists()
    }

    /// Puts the merged files in the place of the `written` ones, and gives the old files that went into them.
    fn merge(&mut self, written: &mut Vec<FileFacts>, target_exists: bool) -> Result<Option<Vec<DataFile>>> {
        let FileSink { spec, source, files, environment, added_columns, .. } = &self.sink;
        let Some(merge) = &spec.merge else { return Ok(None) };
        if merge.onto.is_none() && !target_exists {
            return Ok(None);
        }
        if self.destination.as_ref().is_some_and(|destination| !destination.is_merged) {
            // The new rows are in open uploads, which cannot be read.
            return Err(Error::storage(format!("another run has just created {}", spec.url.escape_debug())).transient());
        }
        let folder_at = |url| merge::folder_at(url, &environment.options.hadoop, &environment.context);
        let old = OldFiles::at(merge.onto.as_ref().unwrap_or(&spec.url), environment)?;
        let new = (
            Arc::clone(files),
            written
                .iter()
                .filter(|file| file.checksum.is_some())
                .map(|file| join(&self.parts.folder, &file.name))
                .collect(),
        );
        let is_an_import = source.is_a_database();
        let merger = Merger { spec, merge, is_an_import, columns: &self.columns, added_columns, environment };
        let destination = self.destination.clone().map(|it| Destination { is_merged: false, ..it });
        let merged = merger.run(&new, &old, join(&self.run.stage.folder, "merged"), destination);
        let (parts, receipt) = merged.map_err(|error| error.within("cannot merge"))?;
        let [new_lobs, merged_lobs] = [&self.parts, &parts].map(|parts| join(&parts.folder, lobs::FOLDER));
        if files.exists(&new_lobs)? {
            files.rename(&new_lobs, &merged_lobs)?;
        }
        if let Location::Folder { url } = &source.location {
            merge::copy_large_objects(&folder_at(url)?, files.as_ref(), &merged_lobs)?;
        }
        if merge.onto.is_some() {
            merge::copy_large_objects(&old.folder(), files.as_ref(), &merged_lobs)?;
        }
        self.parts = parts;
        written.retain(|file| file.checksum.is_none());
        written.extend(receipt.files);
        Ok(Some(old.inputs))
    }

    fn manifest(&self, written: Vec<FileFacts>, is_merged: bool) -> Manifest {
        let FileSink { spec, source, environment, .. } = &self.sink;
        let manifest = Manifest::new(source, spec.title(), &self.plan, &self.columns, written, environment);
        // A merge leaves no file that lacks a column.
        let added_columns = if is_merged { Vec::new() } else { self.sink.added_columns.clone() };
        Manifest { format: Some(self.sink.spec.options.format.clone()), added_columns, ..manifest }
    }
}

impl DistributedLoad for FileLoad {
    fn staging_url(&self) -> Option<String> {
        Some(self.sink.files.url(&self.run.stage.folder))
    }

    fn share(&mut self) -> Result<serde_json::Value> {
        // So that a target which cannot be written fails the run before any task starts.
        self.run.open()?;
        self.sink.files.make_folder(&self.parts.folder)?;
        Ok(serde_json::json!(SharedStage {
            folder: self.run.stage.folder.clone(),
            destination: self.destination.clone()
        }))
    }

    fn take_in(&mut self, attempts: &[Attempt], plan: &ReadPlan) -> Result<()> {
        self.plan = plan.clone();
        attempts::take_in(self.sink.files.as_ref(), &self.run.stage.folder, &self.parts.folder, attempts)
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
        self.sink.files.make_folder(&self.parts.folder).map_err(unwritable)?;
        self.parts.writer(part)
    }

    fn distributed(&mut self) -> Option<&mut dyn DistributedLoad> {
        Some(self)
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

    fn prepare(&mut self, receipts: &[Receipt]) -> Result<()> {
        let files = Arc::clone(&self.sink.files);
        self.run.open()?;
        let mut written: Vec<_> = receipts.iter().flat_map(|receipt| receipt.files.clone()).collect();
        let lengths = resume::lengths(files.as_ref(), &self.parts.folder)?;
        if lengths.len() != written.len() || !written.iter().all(|file| resume::is_whole(file, &lengths)) {
            return Err(Error::storage(format!(
                "{} was changed while the run wrote it. Is another run using it?",
                files.url(&self.run.stage.folder)
            )));
        }
        let target_exists = self.lock_target()?;
        let merged = self.merge(&mut written, target_exists)?;
        let is_merged = merged.is_some();
        let mut manifest = self.manifest(written, merged.is_some());
        let FileSink { path, spec, environment, .. } = &self.sink;
        let mut manifest_folder = None;
        if environment.options.safeguards.manifest {
            manifest_folder = Some(self.sink.manifest_folder()?);
        }
        let publication = Publication {
            files: files.as_ref(),
            parts: &self.parts,
            target: path,
            target_exists,
            replaces: spec.existing == ExistingTarget::Replace,
            merged: if spec.merges_in_place() { merged } else { None },
            manifest_folder: manifest_folder.as_ref(),
        };
        let keeps_old_files = publication.plan(&mut manifest, &mut self.run.stage)?;
        self.run.record()?;
        environment.context.control.recorder.change(|report| report.manifest = Some(serde_json::json!(manifest)));
        if let Some(folder) = manifest_folder
            && !folder.is_inside
        {
            self.outside = Some(OutsideManifest { folder, manifest, replaces_others: is_merged || !keeps_old_files });
        }
        Ok(())
    }

    fn commit(&mut self) -> Result<()> {
        self.run.commit()?;
        if let Some(OutsideManifest { folder, manifest, replaces_others }) = self.outside.take()
            && let Err(error) = folder.keep(&manifest, replaces_others)
        {
            warn!("The run has no manifest: {error}");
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
