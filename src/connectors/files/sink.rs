//! Writes a folder of files aside, and publishes it by rename.

use std::sync::Arc;

use tracing::warn;
use uuid::Uuid;

use super::attempts::{self, AttemptLoad};
use super::config::{ExistingTarget, FileSinkSpec};
use super::manifests::Shelf;
use super::merge::{self, Merger, OldFiles};
use super::parts::{Destination, Parts};
use super::publish::Publication;
use super::stage::Stage;
use super::{check_is_loose, manifests, resume};
use crate::connectors::RunContext;
use crate::connectors::shared::manifest::{FileFacts, Manifest};
use crate::connectors::shared::sql::config::Rows;
use crate::connectors::{
    Attempt, Environment, Load, Receipt, Recovered, Rehearsal, Sink, SourceSpec, UnfinishedLoad, Writer,
};
use crate::data::control::lock;
use crate::data::error::{Error, ErrorKind, Result};
use crate::data::journal::Phase;
use crate::data::schema::Column;
use crate::data::target::Target;
use crate::engine::TransferSpec;
use crate::formats::{self, lobs};
use crate::storage::{self, Entry, FileSystem, STAGE_PREFIX, join, split_last};

pub fn sink(spec: &FileSinkSpec, environment: &Environment) -> Result<Box<dyn Sink>> {
    let (files, path) = storage::connect(&spec.url, &environment.spec.hadoop, &environment.context)?;
    let mut sink = FileSink {
        spec: spec.clone(),
        files,
        path,
        environment: environment.clone(),
        added_columns: Vec::new(),
        resumed_columns: None,
    };
    check_is_loose(sink.files.as_ref(), &sink.path)?;
    sink.target_exists()?;
    // Now, since a source may settle its bound as soon as it is described.
    let stage = environment
        .spec
        .safeguards
        .resume
        .then(|| sink.nearest_folder().map(|folder| resume::stage(folder, &sink.path)));
    if let Some(stage) = stage.transpose()?
        && let Some((findings, columns)) = resume::earlier_findings(sink.files.as_ref(), &stage, &environment.spec)?
    {
        *lock(&environment.findings) = findings;
        sink.resumed_columns = Some(columns);
    }
    Ok(Box::new(sink))
}

/// Before the commit, so that no row is in neither place.
pub fn write_rejects(Environment { spec, context, conventions, .. }: &Environment) -> Result<()> {
    let Some(rejects) = spec.safeguards.rejects.as_ref().filter(|_| conventions.rejects.count() > 0) else {
        return Ok(());
    };
    let (files, folder) = storage::connect(&rejects.url, &spec.hadoop, context)?;
    let name =
        format!("rejects-{}-{}.jsonl", jiff::Timestamp::now().strftime("%Y%m%dT%H%M%SZ"), Uuid::new_v4().simple());
    files.make_folder(&folder)?;
    files.write(&join(&folder, &name), conventions.rejects.as_json_lines().as_bytes())?;
    files.sync_folder(&folder)
}

pub fn recover(
    sink: &FileSinkSpec,
    spec: &TransferSpec,
    context: &RunContext,
    remains: &UnfinishedLoad,
) -> Result<Recovered> {
    let (files, _) = storage::connect(&sink.url, &spec.hadoop, context)?;
    let stage: Stage = remains.footprint()?;
    let mut phase = remains.phase;
    let removed = || Ok(Recovered::Unknown(format!("{} has been removed", files.url(&stage.folder))));
    if phase == Phase::Committing && !files.has_renames() {
        if stage.has_lost_files(files.as_ref())? {
            return removed();
        }
        stage.commit(files.as_ref())?;
        phase = Phase::Committed;
        (remains.settle)(phase)?;
    } else if phase == Phase::Committing {
        let last = stage.publish.last().map(|last| last.to.as_str()).unwrap_or_default();
        if !files.exists(&stage.folder)? && !files.exists(last)? {
            return removed();
        }
        phase = if stage.is_published(files.as_ref())? { Phase::Committed } else { Phase::Writing };
        if phase == Phase::Writing {
            stage.undo(files.as_ref())?;
        }
        (remains.settle)(phase)?;
    }
    let is_kept = phase == Phase::Writing && spec.safeguards.resume && resume::is_resumable(&stage);
    if !is_kept {
        files.remove(&stage.folder)?;
    }
    Ok(if phase == Phase::Committed { Recovered::Committed(remains.totals) } else { Recovered::RolledBack })
}

/// Other columns or another format are the user's choice, and no change of the table's.
fn asked_for_the_same(last: &Manifest, spec: &TransferSpec, sink: &FileSinkSpec) -> bool {
    let chosen = |rows: &Rows| match rows {
        Rows::Table { table, columns, .. } => Some((table.name.to_lowercase(), columns.clone())),
        Rows::Query { .. } => None,
    };
    let now = if let SourceSpec::Database(source) = &spec.source { Some(&source.rows) } else { None };
    last.rows.as_ref().zip(now).is_some_and(|(last, now)| chosen(last) == chosen(now))
        && last.format.as_ref().is_some_and(|format| format.typing() == sink.options.format.typing())
}

struct FileSink {
    spec: FileSinkSpec,
    files: Arc<dyn FileSystem>,
    path: String,
    environment: Environment,
    /// Those that older files in the target lack.
    added_columns: Vec<String>,
    /// Those of the run that died, where this one goes on from it.
    resumed_columns: Option<Vec<Column>>,
}

impl FileSink {
    fn shelf(&self) -> Result<Shelf> {
        Shelf::of_run(&self.files, &self.path, &self.environment)
    }

    fn merges_in_place(&self) -> bool {
        self.spec.merge.as_ref().is_some_and(|merge| merge.onto.is_none())
    }

    /// Fails where what is there may not be written to.
    fn target_exists(&self) -> Result<bool> {
        let url = self.spec.url.escape_debug();
        // Without renames, the folder is there as soon as a stage is in it.
        let has_only_stages =
            || Ok(self.files.list(&self.path)?.iter().all(|entry| entry.name.starts_with(STAGE_PREFIX)));
        match (self.files.status(&self.path)?, self.spec.existing) {
            (Some(entry), _) if entry.is_folder && !self.files.has_renames() && (has_only_stages() as Result<_>)? => {
                Ok(false)
            }
            (None, _) => Ok(false),
            (Some(entry), _) if !entry.is_folder => {
                Err(Error::invalid(format!("{url} already exists, and is a file. Name a folder")))
            }
            (Some(_), _) if self.merges_in_place() => Ok(true),
            (Some(_), ExistingTarget::Refuse) => Err(Error::invalid(format!(
                "Output directory {url} already exists. Use --delete-target-dir or --append, or name another. \
                 --incremental lastmodified also takes --merge-key"
            ))),
            (Some(_), ExistingTarget::RefuseFiles) if !self.files.list(&self.path)?.iter().all(Entry::is_hidden) => {
                let advice = "Set appendMode to add to them, or name another folder";
                Err(Error::new(ErrorKind::FolderNotEmpty, format!("{url} holds files already. {advice}")))
            }
            (Some(_), _) => Ok(true),
        }
    }

    /// The target itself where it exists, which keeps its ACLs, quotas and encryption zone; else the nearest folder above.
    fn nearest_folder(&self) -> Result<&str> {
        self.files.nearest_existing(&self.path)
    }

    fn destination(&self) -> Result<Option<Destination>> {
        let destination = || {
            let is_merged = self.spec.merge.is_some() && (!self.merges_in_place() || self.target_exists()?);
            Ok(Destination {
                folder: self.path.clone(),
                is_merged,
                is_shared: self.spec.existing == ExistingTarget::Append,
            })
        };
        (!self.files.has_renames()).then(destination).transpose()
    }

    fn parts(&self, folder: String, columns: &[Column], destination: Option<Destination>) -> Result<Parts> {
        let Environment { spec, conventions, .. } = &self.environment;
        let encoding = if self.spec.merge.is_some() && matches!(spec.source, SourceSpec::Files(_)) {
            formats::encoding_keeping_line_ends(&self.spec.options, columns, conventions)?
        } else {
            formats::encoding(&self.spec.options, columns, conventions)?
        };
        let parts = Parts::new(folder, &self.spec, &self.files, encoding).bound_for(destination);
        Ok(parts.of_source(columns, &self.environment.context.control))
    }
}

impl Sink for FileSink {
    fn target(&self) -> Option<&Target> {
        None
    }

    fn check(&mut self, columns: &[Column]) -> Result<()> {
        let Environment { spec, findings, conventions, .. } = &self.environment;
        let files = self.files.as_ref();
        self.spec.merge.as_ref().map(|merge| merge::key_columns(merge, columns)).transpose()?;
        formats::encoding(&self.spec.options, columns, conventions)?;
        let has_data =
            spec.adds_to_a_folder() && self.target_exists()? && !files.list(&self.path)?.iter().all(Entry::is_hidden);
        let last = has_data.then(|| self.shelf()?.latest()).transpose()?.flatten();
        if let Some(last) =
            last.filter(|last| asked_for_the_same(last, spec, &self.spec) && !spec.safeguards.allow_schema_change)
        {
            self.added_columns =
                manifests::added_columns(&last, columns, &lock(findings).required_columns, &self.spec.options.format)?;
        }
        if self.resumed_columns.take_if(|earlier| earlier != columns).is_some() {
            warn!("Starting from the beginning: the run that died had other columns.");
            lock(findings).snapshots.clear();
        }
        Ok(())
    }

    fn begin(self: Box<Self>, columns: &[Column], _journalled: bool) -> Result<Box<dyn Load>> {
        let Environment { spec, findings, .. } = &self.environment;
        let files = self.files.as_ref();
        let folder = self.nearest_folder()?;
        let mut finished = Vec::new();
        let mut stage = resume::stage(folder, &self.path);
        if self.resumed_columns.is_none() && files.exists(&stage.folder)? {
            files.remove(&stage.folder)?;
        }
        // A run that died may have found fewer of the target's folders, and its splits must not come back later.
        let above =
            std::iter::successors(split_last(folder), |(folder, _)| split_last(folder)).filter(|_| files.has_renames());
        for stale in above.map(|(folder, _)| resume::stage(folder, &self.path).folder) {
            if files.exists(&stale).unwrap_or_default() {
                files.remove(&stale)?;
            }
        }
        if spec.safeguards.resume {
            finished = resume::take_over(files, &stage, spec, columns, &lock(findings))?;
            finished
                .iter()
                .take(1)
                .for_each(|_| warn!("Resuming under a new snapshot, so a row whose key has changed since can be missed or repeated. Splits that are finished: {}", finished.len()));
        } else {
            stage = Stage::inside(folder, &Uuid::new_v4().to_string());
        }
        let destination = self.destination()?;
        let parts = self.parts(stage.new_files(), columns, destination.clone())?;
        Ok(Box::new(FileLoad {
            sink: *self,
            columns: columns.to_vec(),
            parts,
            stage,
            destination,
            finished,
            aside: None,
        }))
    }

    fn rehearse(self: Box<Self>, columns: &[Column]) -> Result<Box<dyn Load>> {
        let parts = self.parts(String::new(), columns, None)?;
        Ok(Rehearsal::of(move |batch| parts.rehearse(batch)))
    }

    fn begin_attempt(self: Box<Self>, columns: &[Column], attempt: u64) -> Result<Box<dyn Load>> {
        let (stage, destination): (String, _) = self.environment.given_load()?.unwrap_or_default();
        Ok(Box::new(AttemptLoad {
            parts: self.parts(attempts::folder_of(&stage, attempt), columns, destination)?,
            files: self.files,
        }))
    }
}

struct FileLoad {
    sink: FileSink,
    columns: Vec<Column>,
    parts: Parts,
    stage: Stage,
    destination: Option<Destination>,
    /// By the run that this one resumes.
    finished: Vec<Receipt>,
    /// A manifest to keep outside the target, and whether it outdates those that are there.
    aside: Option<(Shelf, Manifest, bool)>,
}

impl FileLoad {
    /// Puts the merged files in the place of those `written`, and gives those that they were merged with.
    fn merge(&mut self, written: &mut Vec<FileFacts>) -> Result<Option<Vec<String>>> {
        let FileSink { spec, files, environment, added_columns, .. } = &self.sink;
        let Some(merge) = &spec.merge else { return Ok(None) };
        if merge.onto.is_none() && !self.sink.target_exists()? {
            return Ok(None);
        }
        let folder_at = |url| merge::folder_at(url, &environment.spec.hadoop, &environment.context);
        let old = OldFiles::at(merge.onto.as_ref().unwrap_or(&spec.url), environment)?;
        let new = (
            Arc::clone(files),
            written
                .iter()
                .filter(|file| file.checksum.is_some())
                .map(|file| join(&self.parts.folder, &file.name))
                .collect(),
        );
        let merger = Merger { spec, merge, columns: &self.columns, added_columns, environment };
        let destination = self.destination.clone().map(|it| Destination { is_merged: false, ..it });
        let merged = merger.run(&new, &old, join(&self.stage.folder, "merged"), destination);
        let (parts, receipt) = merged.map_err(|error| error.within("cannot merge"))?;
        let old = old.into_folder();
        let [new_lobs, merged_lobs] = [&self.parts, &parts].map(|parts| join(&parts.folder, lobs::FOLDER));
        if files.exists(&new_lobs)? {
            files.rename(&new_lobs, &merged_lobs)?;
        }
        if let SourceSpec::Files(source) = &environment.spec.source {
            merge::copy_large_objects(&folder_at(&source.url)?, files.as_ref(), &merged_lobs)?;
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
        let Environment { spec, findings, conventions, .. } = &self.sink.environment;
        let manifest = Manifest::new(
            spec,
            &lock(findings),
            manifests::columns(&self.columns),
            written,
            conventions.rejects.count(),
        );
        // A merge leaves no file that lacks a column.
        let added_columns = if is_merged { Vec::new() } else { self.sink.added_columns.clone() };
        Manifest { format: Some(self.sink.spec.options.format.clone()), added_columns, ..manifest }
    }
}

impl Load for FileLoad {
    fn footprint(&self) -> serde_json::Value {
        serde_json::json!(self.stage)
    }

    fn writer(&self, part: usize) -> Result<Box<dyn Writer + '_>> {
        let unwritable =
            |error: Error| error.within(format_args!("cannot write to {}", self.sink.spec.url.escape_debug()));
        self.sink.files.make_folder(&self.parts.folder).map_err(unwritable)?;
        self.parts.writer(part)
    }

    fn share_out(&mut self) -> Result<serde_json::Value> {
        // So that a target which cannot be written fails the run before any task.
        self.sink.files.make_folder(&self.parts.folder)?;
        Ok(serde_json::json!((&self.stage.folder, &self.destination)))
    }

    fn take_in(&mut self, attempts: &[Attempt]) -> Result<()> {
        attempts::take_in(self.sink.files.as_ref(), &self.stage.folder, &self.parts.folder, attempts)
    }

    fn finished_parts(&self) -> &[Receipt] {
        &self.finished
    }

    fn part_finished(&self, receipt: &Receipt) -> Result<()> {
        if self.sink.environment.spec.safeguards.resume {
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
        let shelf = environment.spec.safeguards.manifest.then(|| self.sink.shelf()).transpose()?;
        let publication = Publication {
            files: files.as_ref(),
            parts: &self.parts,
            target: path,
            // Another run may have made the target since this one began.
            target_exists: self.sink.target_exists()?,
            replaces: spec.existing == ExistingTarget::Replace,
            merged: merged.filter(|_| self.sink.merges_in_place()),
            shelf: shelf.as_ref(),
        };
        let is_the_only_one = !publication.plan(&mut manifest, &mut self.stage)? || is_merged;
        environment.context.control.recorder.change(|report| report.manifest = Some(serde_json::json!(manifest)));
        self.aside = shelf.filter(|shelf| !shelf.is_inside).map(|shelf| (shelf, manifest, is_the_only_one));
        Ok(())
    }

    fn commit(&mut self) -> Result<()> {
        self.stage.commit(self.sink.files.as_ref())?;
        if let Some(Err(error)) = self.aside.take().map(|(shelf, manifest, is_only)| shelf.keep(&manifest, is_only)) {
            warn!("The run has no manifest: {error}");
        }
        Ok(())
    }

    fn abort(&mut self) -> Result<()> {
        if self.sink.environment.spec.safeguards.resume { Ok(()) } else { self.tidy() }
    }

    fn tidy(&mut self) -> Result<()> {
        let files = &self.sink.files;
        if files.exists(&self.stage.folder)? { files.remove(&self.stage.folder) } else { Ok(()) }
    }
}
