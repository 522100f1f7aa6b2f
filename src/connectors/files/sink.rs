//! Writes files into a staging folder, and publishes them by rename.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tracing::warn;
use uuid::Uuid;

use super::config::{ExistingTarget, FileSinkSpec};
use super::manifests::{self, ManifestFolder};
use super::merge::{self, Merger, OldFiles};
use super::publish::Publication;
use super::resume::{self, StagedPlan};
use crate::connectors::config::{Config, Location};
use crate::connectors::shared::folders::attempts::{self, AttemptLoad};
use crate::connectors::shared::folders::parts::{Destination, Parts};
use crate::connectors::shared::folders::stage::Stage;
use crate::connectors::shared::folders::table_formats::check_is_loose;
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
    check_is_loose(sink.files.as_ref(), &sink.path)?;
    sink.target_exists()?;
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

    /// Removes the resumable stages of this target that this run does not take over.
    fn remove_stale_stages(&self, folder: &str) -> Result<()> {
        let files = self.files.as_ref();
        let own = resume::stage(folder, &self.path).folder;
        if self.earlier.is_none() && files.exists(&own)? {
            files.remove(&own)?;
        }
        if !files.has_renames() {
            return Ok(());
        }
        // A failed run may have found fewer of the target's folders, and its splits must not come back later.
        for (above, _) in std::iter::successors(split_last(folder), |(folder, _)| split_last(folder)) {
            let stale = resume::stage(above, &self.path).folder;
            if files.exists(&stale).unwrap_or_default() {
                files.remove(&stale)?;
            }
        }
        Ok(())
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
        let format = &self.spec.options.format;
        if let Some(merge) = &self.spec.merge {
            merge::key_columns(merge, columns)?;
        }
        formats::encoding(&self.spec.options, columns, &self.environment.codec_context)?;
        if let Some(last) = self.manifest_to_fit()? {
            self.added_columns = manifests::added_columns(&last, columns, &source.required_columns, format)?;
        }
        if self.earlier.as_ref().is_some_and(|earlier| earlier.columns != columns) {
            warn!("Starting from the beginning: the failed run had other columns.");
            self.earlier = None;
        }
        Ok(())
    }

    fn begin(self: Box<Self>, start: &LoadStart) -> Result<Box<dyn Load>> {
        let columns = start.columns.to_vec();
        if let Some((shared, attempt)) = &self.task {
            let folder = attempts::folder_of(&shared.folder, *attempt);
            let parts = self.parts(folder, &columns, shared.destination.clone())?;
            return Ok(Box::new(AttemptLoad { parts, files: self.files }));
        }
        let folder = self.nearest_folder()?;
        self.remove_stale_stages(folder)?;

        let mut plan = start.plan.clone();
        if let Some(earlier) = &self.earlier {
            plan.snapshots = [earlier.read.snapshots.clone(), plan.snapshots].concat();
        }
        let options = &self.environment.options;
        let mut stage = Stage::inside(folder, &Uuid::new_v4().to_string());
        let mut finished = Vec::new();
        if options.safeguards.resume {
            stage = resume::stage(folder, &self.path);
            let staged = StagedPlan { fingerprint: options.fingerprint, columns: columns.clone(), read: plan.clone() };
            finished = resume::take_over(self.files.as_ref(), &stage, &staged)?;
        }
        if !finished.is_empty() {
            warn!(
                "Resuming under a new snapshot, so a row whose key has changed since can be missed or repeated. \
                 Splits that are finished: {}",
                finished.len()
            );
        }
        let destination = self.destination()?;
        let parts = self.parts(stage.new_files(), &columns, destination.clone())?;
        Ok(Box::new(FileLoad { sink: *self, columns, plan, parts, stage, destination, finished, outside: None }))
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
    stage: Stage,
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
    /// Puts the merged files in the place of the `written` ones, and gives the paths of the old files that went into them.
    fn merge(&mut self, written: &mut Vec<FileFacts>) -> Result<Option<Vec<String>>> {
        let FileSink { spec, source, files, environment, added_columns, .. } = &self.sink;
        let Some(merge) = &spec.merge else { return Ok(None) };
        if merge.onto.is_none() && !self.sink.target_exists()? {
            return Ok(None);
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
        let merged = merger.run(&new, &old, join(&self.stage.folder, "merged"), destination);
        let (parts, receipt) = merged.map_err(|error| error.within("cannot merge"))?;
        let old = old.into_folder();
        let [new_lobs, merged_lobs] = [&self.parts, &parts].map(|parts| join(&parts.folder, lobs::FOLDER));
        if files.exists(&new_lobs)? {
            files.rename(&new_lobs, &merged_lobs)?;
        }
        if let Location::Folder { url } = &source.location {
            merge::copy_large_objects(&folder_at(url)?, files.as_ref(), &merged_lobs)?;
        }
        if merge.onto.is_some() {
            merge::copy_large_objects(&old, files.as_ref(), &merged_lobs)?;
        }
        self.parts = parts;
        written.retain(|file| file.checksum.is_none());
        written.extend(receipt.files);
        Ok(Some(old.1))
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
        Some(self.sink.files.url(&self.stage.folder))
    }

    fn share(&mut self) -> Result<serde_json::Value> {
        // So that a target which cannot be written fails the run before any task starts.
        self.sink.files.make_folder(&self.parts.folder)?;
        Ok(serde_json::json!(SharedStage { folder: self.stage.folder.clone(), destination: self.destination.clone() }))
    }

    fn take_in(&mut self, attempts: &[Attempt], plan: &ReadPlan) -> Result<()> {
        self.plan = plan.clone();
        attempts::take_in(self.sink.files.as_ref(), &self.stage.folder, &self.parts.folder, attempts)
    }
}

impl Load for FileLoad {
    fn recovery_record(&self) -> serde_json::Value {
        serde_json::json!(self.stage)
    }

    fn writer(&self, part: usize) -> Result<Box<dyn Writer + '_>> {
        let unwritable =
            |error: Error| error.within(format_args!("cannot write to {}", self.sink.spec.url.escape_debug()));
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
        if self.sink.environment.options.safeguards.resume {
            resume::record(self.sink.files.as_ref(), &self.stage, receipt)
        } else {
            Ok(())
        }
    }

    fn prepare(&mut self, receipts: &[Receipt]) -> Result<()> {
        let files = Arc::clone(&self.sink.files);
        let mut written: Vec<_> = receipts.iter().flat_map(|receipt| receipt.files.clone()).collect();
        let lengths = resume::lengths(files.as_ref(), &self.parts.folder)?;
        if lengths.len() != written.len() || !written.iter().all(|file| resume::is_whole(file, &lengths)) {
            return Err(Error::storage(format!(
                "{} was changed while the run wrote it. Is another run using it?",
                files.url(&self.stage.folder)
            )));
        }
        let merged = self.merge(&mut written)?;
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
            // Another run may have made the target since this one began.
            target_exists: self.sink.target_exists()?,
            replaces: spec.existing == ExistingTarget::Replace,
            merged: if spec.merges_in_place() { merged } else { None },
            manifest_folder: manifest_folder.as_ref(),
        };
        let keeps_old_files = publication.plan(&mut manifest, &mut self.stage)?;
        environment.context.control.recorder.change(|report| report.manifest = Some(serde_json::json!(manifest)));
        if let Some(folder) = manifest_folder
            && !folder.is_inside
        {
            self.outside = Some(OutsideManifest { folder, manifest, replaces_others: is_merged || !keeps_old_files });
        }
        Ok(())
    }

    fn commit(&mut self) -> Result<()> {
        self.stage.commit(self.sink.files.as_ref())?;
        if let Some(OutsideManifest { folder, manifest, replaces_others }) = self.outside.take()
            && let Err(error) = folder.keep(&manifest, replaces_others)
        {
            warn!("The run has no manifest: {error}");
        }
        Ok(())
    }

    fn abort(&mut self) -> Result<()> {
        if self.sink.environment.options.safeguards.resume { Ok(()) } else { self.tidy() }
    }

    fn tidy(&mut self) -> Result<()> {
        let files = &self.sink.files;
        if files.exists(&self.stage.folder)? { files.remove(&self.stage.folder) } else { Ok(()) }
    }
}
