//! A folder as a target: what a run checks before it reads a row, and where it stages its files.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tracing::warn;

use super::config::{ExistingTarget, FileSinkSpec};
use super::deleted_rows::DeletedRows;
use super::kept_types;
use super::listing::partition_keys;
use super::load::FileLoad;
use super::merge::{self};
use super::output::{AttemptLoad, Output};
use super::partitioning::{CheckedPartitioner, Partitioner};
use super::resume::{self, StagedPlan};
use crate::connectors::config::Location;
use crate::connectors::shared::folders::attempts;
use crate::connectors::shared::folders::manifests::{self, ManifestFolder};
use crate::connectors::shared::folders::overtaking::FilesAtStart;
use crate::connectors::shared::folders::parts::{Destination, Parts};
use crate::connectors::shared::folders::record::{Found, find_commit};
use crate::connectors::shared::folders::stage::Stage;
use crate::connectors::shared::folders::staged_run::{StagedRun, remove_unless_in_use};
use crate::connectors::shared::folders::table_formats::{check_entries, check_folders_above, check_name};
use crate::connectors::shared::folders::{jobs, lock};
use crate::connectors::shared::manifest::Manifest;
use crate::connectors::shared::rehearsal::Rehearsal;
use crate::connectors::shared::sql::config::Rows;
use crate::connectors::{Description, DistributedSink, Environment, Load, LoadStart, ReadPlan, Sink, SourceProfile};
use crate::data::compression::Compression;
use crate::data::error::{Error, ErrorKind, Result};
use crate::data::schema::{Column, Notation};
use crate::data::shared::Shared;
use crate::data::target::Target;
use crate::formats::options::WriteOptions;
use crate::formats::values::CodecContext;
use crate::formats::{self};
use crate::storage::{self, Entry, FileSystem, STAGE_PREFIX, split_last};

pub fn connect(spec: &FileSinkSpec, source: &SourceProfile, environment: &Environment) -> Result<Box<dyn Sink>> {
    Ok(Box::new(look_at_target(FileSink::new(spec, source, environment)?)?))
}

fn look_at_target(mut sink: FileSink) -> Result<FileSink> {
    let files = sink.files.as_ref();
    if files.status(&sink.path)?.is_some_and(|entry| entry.is_folder) {
        let entries = files.list(&sink.path)?;
        check_entries(files, &sink.path, &entries)?;
        sink.is_mid_commit = !matches!(find_commit(files, &sink.path, &entries, None)?, Found::NoCommit)
            || !jobs::markers(&sink.path, &entries, None).is_empty();
        sink.note_start(&entries)?;
    }
    // A job has looked at the folders above all its tables.
    if sink.job.is_some() {
        check_name(sink.files.as_ref(), &sink.path)?;
    } else {
        check_folders_above(sink.files.as_ref(), &sink.path)?;
    }
    let refuses_any_folder = sink.spec.existing == ExistingTarget::Refuse && sink.files.has_renames();
    if !sink.is_mid_commit || refuses_any_folder {
        sink.target_exists()?;
    }
    let options = &sink.environment.options;
    if options.safeguards.resume {
        let stage = resume::stage(sink.nearest_folder()?, &sink.path);
        sink.earlier = resume::earlier_plan(sink.files.as_ref(), &stage, options.fingerprint)?.map(Box::new);
    }
    Ok(sink)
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
        let shared = SharedStage::deserialize(shared).map_err(Error::internal)?;
        sink.spec.partition_by.clone_from(&shared.partition_by);
        sink.task = Some(Box::new((shared, attempt)));
        Ok(Box::new(sink))
    }
}

/// Where the tasks of a run on YARN stage their files.
#[derive(Serialize, Deserialize)]
pub(super) struct SharedStage {
    pub folder: String,
    pub destination: Option<Destination>,
    pub plain_columns: Vec<String>,
    pub partition_by: Vec<String>,
}

fn as_kept(columns: &[Column], plain: &[String]) -> Vec<Column> {
    let notation = |column: &Column| if plain.contains(&column.name) { Notation::Plain } else { column.notation };
    columns.iter().map(|column| column.clone().with_notation(notation(column))).collect()
}

pub(super) struct FileSink {
    pub spec: Shared<FileSinkSpec>,
    pub source: SourceProfile,
    pub files: Arc<dyn FileSystem>,
    pub path: String,
    pub environment: Environment,
    /// Whether planning has met another run's commit. A dry run must not settle that, so the checks wait for `begin`.
    pub is_mid_commit: bool,
    pub files_at_start: FilesAtStart,
    /// For partitions, whose files lie too deep to compare.
    pub manifests_at_start: Vec<String>,
    /// The source's columns that cannot be NULL.
    pub required_columns: Vec<String>,
    /// The columns that older files in the target lack.
    pub added_columns: Vec<String>,
    /// The plan of the failed run that this one resumes.
    pub earlier: Option<Box<StagedPlan>>,
    /// In a task on YARN: the run's stage, and the number of this attempt.
    pub task: Option<Box<(SharedStage, u64)>>,
    pub job: Option<Membership>,
}

/// What a folder has as one table of a job.
pub(super) struct Membership {
    /// Its part of the job's stage.
    pub stage: Stage,
    pub maker: String,
    pub deleted: Option<Box<DeletedRows>>,
    pub has_local_times: bool,
}

impl FileSink {
    fn new(spec: &FileSinkSpec, source: &SourceProfile, environment: &Environment) -> Result<Self> {
        let place = storage::connect(&spec.url, &environment.options.hadoop, &environment.context)?;
        Ok(Self::at(place, spec, source, environment))
    }

    pub fn in_job(
        spec: &FileSinkSpec,
        source: &SourceProfile,
        place: (Arc<dyn FileSystem>, String),
        job: Membership,
        environment: &Environment,
    ) -> Result<Self> {
        look_at_target(Self { job: Some(job), ..Self::at(place, spec, source, environment) })
    }

    fn at(
        (files, path): (Arc<dyn FileSystem>, String),
        spec: &FileSinkSpec,
        source: &SourceProfile,
        environment: &Environment,
    ) -> Self {
        Self {
            spec: spec.clone().into(),
            source: source.clone(),
            files,
            path,
            environment: environment.clone(),
            is_mid_commit: false,
            files_at_start: FilesAtStart::default(),
            manifests_at_start: Vec::new(),
            required_columns: Vec::new(),
            added_columns: Vec::new(),
            earlier: None,
            task: None,
            job: None,
        }
    }

    fn note_start(&mut self, entries: &[Entry]) -> Result<()> {
        self.files_at_start = FilesAtStart::of(entries);
        if !self.spec.partition_by.is_empty() {
            self.manifests_at_start = self.manifest_folder()?.names()?;
        }
        Ok(())
    }

    fn partitioner(&self, columns: &[Column]) -> Result<Option<Partitioner>> {
        Partitioner::new(&self.spec.partition_by, columns, &self.environment.codec_context)
    }

    /// Those that the files hold, and not only the names of their partitions.
    pub fn stored_columns(&self, columns: &[Column]) -> Result<Vec<Column>> {
        Ok(self.partitioner(columns)?.map_or_else(|| columns.to_vec(), |partitioner| partitioner.stored_columns()))
    }

    /// The name before the `=` of each level of subfolders.
    pub fn partition_names(&self, columns: &[Column]) -> Result<Vec<String>> {
        Ok(self.partitioner(columns)?.map(|partitioner| partitioner.names()).unwrap_or_default())
    }

    /// No reader takes a folder whose files lie at different depths, or under different names.
    pub fn check_partitions(&self, columns: &[Column]) -> Result<()> {
        let wanted = self.partition_names(columns)?;
        if !self.spec.keeps_old_rows() || !self.target_exists()? {
            return Ok(());
        }
        let Some(present) = partition_keys(self.files.as_ref(), &self.path)?.filter(|keys| *keys != wanted) else {
            return Ok(());
        };
        let error = match &present[..] {
            [] => Error::invalid("the folder has no partitions"),
            keys => Error::invalid(format!("the folder is partitioned by {}", keys.join(", ").escape_debug())),
        };
        if self.job.is_some() {
            return Err(error.hint("Give the same {partition_by}, or {mode=replace}"));
        }
        // Sqoop adds files beside any folders, and a script may go on to move them.
        let is_a_jobs = self.manifest_folder()?.latest()?.is_some_and(|last| !last.partitions.is_empty());
        if is_a_jobs { Err(error.and("Add rows to it with its job file")) } else { Ok(()) }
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
        self.check_partitions(columns)?;
        if let Some(last) = self.manifest_to_fit()? {
            let format = &self.spec.options.format;
            self.added_columns = manifests::added_columns(&last, columns, &self.required_columns, format)?;
        }
        let has_notations = columns.iter().any(|column| !column.notation.is_plain());
        if has_notations && self.spec.keeps_old_rows() && self.target_exists()? {
            self.spec.plain_columns = kept_types::plain_columns(self, columns)?;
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

    pub fn manifest_folder(&self) -> Result<ManifestFolder> {
        ManifestFolder::of_run(&self.files, &self.path, &self.environment)
    }

    /// Fails if the run may not write to what is there.
    pub fn target_exists(&self) -> Result<bool> {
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

    /// Whether the new rows may be versions of each other, so that even a first run must merge them.
    pub fn may_get_versions(&self) -> bool {
        self.job.is_some() && !self.source.is_a_database()
    }

    fn destination(&self) -> Result<Option<Destination>> {
        if self.files.has_renames() {
            return Ok(None);
        }
        let is_merged = self.spec.merge.is_some()
            && (!self.spec.merges_in_place() || self.may_get_versions() || self.target_exists()?);
        // A job's stage is not in the folder, so it would not see another run's late deletions.
        let is_shared = self.spec.existing == ExistingTarget::Append || self.job.is_some();
        Ok(Some(Destination { folder: self.path.clone(), is_merged, is_shared }))
    }

    fn output(&self, folder: String, columns: &[Column], destination: Option<Destination>) -> Result<Output> {
        let Some(partitioner) = self.partitioner(columns)? else {
            return Ok(Output::new(self.parts(folder, columns, destination)?, None));
        };
        let stored = partitioner.stored_columns();
        let codec_context = &self.environment.codec_context;
        let uncounted = CodecContext { losses: codec_context.losses.on_trial(), ..codec_context.clone() };
        let options = WriteOptions { compression: Some(Compression::None), ..self.spec.options.clone() };
        let checked = CheckedPartitioner { partitioner, trial: formats::encoding(&options, &stored, &uncounted)? };
        Ok(Output::new(self.parts(folder, &stored, destination)?, Some(checked)))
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

    fn sized_types(&self) -> Result<Option<Vec<Column>>> {
        kept_types::sized_types(self)
    }

    fn check(&mut self, columns: &[Column], source: &Description) -> Result<()> {
        if let Some(merge) = &self.spec.merge {
            merge::key_columns(merge, columns)?;
        }
        formats::encoding(&self.spec.options, columns, &self.environment.codec_context)?;
        self.required_columns.clone_from(&source.required_columns);
        if !self.is_mid_commit && self.task.is_none() {
            self.fit_columns(columns)?;
        }
        if self.earlier.as_ref().is_some_and(|earlier| earlier.columns != as_kept(columns, &self.spec.plain_columns)) {
            warn!("Starting from the beginning: the failed run had other columns.");
            self.earlier = None;
        }
        Ok(())
    }

    fn begin(mut self: Box<Self>, start: &LoadStart) -> Result<Box<dyn Load>> {
        if let Some((shared, attempt)) = self.task.as_deref() {
            let columns = as_kept(start.columns, &shared.plain_columns);
            let folder = attempts::folder_of(&shared.folder, *attempt);
            let output = self.output(folder, &columns, shared.destination.clone())?;
            return Ok(Box::new(AttemptLoad { output, files: self.files }));
        }
        if self.is_mid_commit {
            // Taking the lock waits for that commit, or settles it.
            let control = &self.environment.context.control;
            lock::take(&self.files, &Stage::inside(&self.path, "recovery"), control)?.release()?;
            if self.target_exists()? {
                self.note_start(&self.files.list(&self.path)?)?;
            }
            self.fit_columns(start.columns)?;
        }
        let columns = as_kept(start.columns, &self.spec.plain_columns);
        let run = match &self.job {
            Some(job) => StagedRun::part_of_job(&self.files, job.stage.clone()),
            None => {
                let folder = self.nearest_folder()?.to_owned();
                self.stage_in(&folder)?
            }
        };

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
        let output = self.output(run.stage.new_files(), &columns, destination.clone())?;
        Ok(Box::new(FileLoad::new(*self, columns, plan, output, run, destination, finished)))
    }

    fn rehearse(self: Box<Self>, columns: &[Column]) -> Result<Box<dyn Load>> {
        let parts = self.parts(String::new(), columns, None)?;
        Ok(Rehearsal::of(move |batch| parts.rehearse(batch)))
    }
}
