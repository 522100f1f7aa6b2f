//! The tables of a job into folders under one parent: one stage, one lock and one commit for all of them.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, OnceLock};

use uuid::Uuid;

use super::config::{ExistingTarget, FileSinkSpec};
use super::deleted_rows::{DeletedRows, FolderKeys};
use super::partitioning::Partitioner;
use super::resume;
use super::sink::{FileSink, Membership};
use crate::connectors::catalog::{Catalog, Layout};
use crate::connectors::joint::{Holding, JointLoad, JointRun, JointTable, StagedTable, TableError};
use crate::connectors::merging::{Deleted, MergeResult, MergeTargets};
use crate::connectors::shared::folders::manifests::ManifestFolder;
use crate::connectors::shared::folders::record::{Found, find_commit};
use crate::connectors::shared::folders::stage::{Move, Stage};
use crate::connectors::shared::folders::staged_run::StagedRun;
use crate::connectors::shared::folders::table_formats::check_folders_above;
use crate::connectors::shared::folders::{checkpoints, jobs, lock};
use crate::connectors::shared::manifest::ManifestColumn;
use crate::connectors::{Description, Environment, Load, Receipt, Sink, Writer};
use crate::data::control::{self, Control};
use crate::data::error::{Error, Result, quoted};
use crate::data::key_ranges::{KeyRanges, KeySums};
use crate::data::schema::{Column, Typing, column_position};
use crate::data::shared::Shared;
use crate::data::table_checkpoint::{Stream, TableCheckpoint};
use crate::storage::{self, FileSystem, join, side_by_side};

/// From here on, syncing the whole disk once is likely faster than syncing each file, whatever else is being written.
const TABLES_FOR_ONE_SYNC: usize = 32;

struct Member {
    path: String,
    /// Tells the manifests of this job and table from all others.
    maker: String,
    spec: Shared<FileSinkSpec>,
    /// Whether it is also to lose the rows that its source has deleted.
    is_merged: bool,
    /// Set from the comparison of the keys until its sink is taken.
    deleted: Arc<Mutex<Option<Box<DeletedRows>>>>,
    deleted_count: OnceLock<u64>,
    merged_rows: OnceLock<u64>,
    environment: Environment,
    sink: Mutex<Option<Box<FileSink>>>,
    staged: Mutex<Option<StagedTable>>,
}

struct FolderLoad {
    files: Arc<dyn FileSystem>,
    run: StagedRun,
    members: Vec<Member>,
    catalog: Option<Box<dyn Catalog>>,
    control: Arc<Control>,
}

fn parent_and_name(url: &str) -> Result<(&str, &str)> {
    let is_a_name = |(parent, name): &(&str, &str)| !parent.ends_with(":/") && !name.is_empty();
    url.rsplit_once('/')
        .filter(is_a_name)
        .ok_or_else(|| Error::invalid(format!("{} has no folder above it", quoted(url))))
}

/// Stands for all tables of a job beside this one.
pub fn parent_of(table: &FileSinkSpec, duplicates_repeated_rows: bool) -> Result<FileSinkSpec> {
    let mut parent = FileSinkSpec::new(format!("{}/", parent_and_name(&table.url)?.0), table.options.format.clone());
    parent.existing = if duplicates_repeated_rows { ExistingTarget::Append } else { ExistingTarget::Replace };
    Ok(parent)
}

/// `catalog` connects to the one that lists the folders, if any does.
pub fn join_folders(
    tables: &[JointTable<FileSinkSpec>],
    catalog: &dyn Fn() -> Result<Option<Box<dyn Catalog>>>,
    run: &JointRun,
) -> Result<Box<dyn JointLoad>, TableError> {
    let (parent_url, _) = parent_and_name(&tables[0].spec.url)?;
    let (mut files, parent) =
        storage::connect(&format!("{parent_url}/"), &tables[0].environment.options.hadoop, run.context)?;
    let control = Arc::clone(&run.context.control);
    if let Some(entry) = files.status(&parent)? {
        if !entry.is_folder {
            return Err(Error::invalid(format!("{} is a file. Name a folder", parent_url.escape_debug())).into());
        }
        let entries = files.list(&parent)?;
        if !run.is_dry && !matches!(find_commit(files.as_ref(), &parent, &entries, None)?, Found::NoCommit) {
            // Taking the lock waits for that commit, or settles it.
            lock::take(&files, &Stage::inside(&parent, "recovery"), &control)?.release()?;
        }
    }

    let mut stage = Stage::inside(&parent, &Uuid::new_v4().to_string());
    let mut names = HashSet::new();
    for (index, table) in tables.iter().enumerate() {
        let (above, name) = parent_and_name(&table.spec.url).map_err(TableError::of(index))?;
        let obstacle = if above != parent_url {
            "the folders of a job's tables must lie side by side"
        } else if name.starts_with(storage::STAGE_PREFIX) {
            "its folder's name is one of Ladle's own"
        } else if !names.insert(name) {
            "another table of the job goes to the same folder"
        } else {
            stage.tables.push(name.to_owned());
            continue;
        };
        return Err(TableError::of(index)(Error::invalid(obstacle).hint("Give {to} a name without a slash")));
    }
    check_folders_above(files.as_ref(), &join(&parent, "table"))?;
    if tables.len() >= TABLES_FOR_ONE_SYNC {
        files = files.with_late_syncs(&parent, jobs::staged_paths(&stage)).unwrap_or(files);
    }
    let staged_run = StagedRun::at(&files, stage);
    let stage = &staged_run.stage;
    let connect = |index: &usize| {
        let JointTable { spec, source, is_merged, environment, .. } = &tables[*index];
        let path = join(&parent, &stage.tables[*index]);
        let maker = run.maker_of(source);
        let folder = join(&stage.folder, &index.to_string());
        let own_stage = Stage { folder, ..Stage::inside(&parent, "") };
        let job = Membership { stage: own_stage, maker: maker.clone(), deleted: None, has_local_times: false };
        let sink = FileSink::in_job(spec, source, (Arc::clone(&files), path.clone()), job, environment);
        Ok(sink.map(|sink| Member {
            path,
            maker,
            spec: sink.spec.clone(),
            is_merged: *is_merged,
            deleted: Arc::default(),
            deleted_count: OnceLock::new(),
            merged_rows: OnceLock::new(),
            environment: environment.clone(),
            sink: Mutex::new(Some(Box::new(sink))),
            staged: Mutex::default(),
        }))
    };
    let connected = side_by_side(&Vec::from_iter(0..tables.len()), connect)?;
    let members = connected.into_iter().enumerate().map(|(index, member)| member.map_err(TableError::of(index)));
    let members = members.collect::<Result<_, _>>()?;
    Ok(Box::new(FolderLoad { files, run: staged_run, members, catalog: catalog()?, control }))
}

impl FolderLoad {
    fn check_layout(&self, table: usize, columns: &[Column]) -> Result<()> {
        let member = &self.members[table];
        let sink = control::lock(&member.sink);
        let Some(sink) = sink.as_ref() else { return Ok(()) };
        if !member.is_merged {
            sink.check_partitions(columns)?;
        }
        let (stored, partitions) = (sink.stored_columns(columns)?, sink.partition_names(columns)?);
        let mut key = sink.spec.merge.iter().flat_map(|merge| &merge.key);
        let is_in_path =
            |name: &&String| column_position(columns, name).is_some() && column_position(&stored, name).is_none();
        if let Some(name) = key.find(is_in_path) {
            return Err(Error::invalid(format!("a merge finds rows by {}, which the files would lack", quoted(name)))
                .hint("Leave it out of {partition_by} or of {key}"));
        }
        let Some(catalog) = &self.catalog else { return Ok(()) };
        let keeps_old_files = member.spec.keeps_old_rows() && self.holding(table, false)?.has_rows;
        let old_files = if keeps_old_files { sink.manifest_folder()?.latest()? } else { None };
        let format = &member.spec.options.format;
        catalog
            .check(table, &Layout { columns: &stored, partitions: &partitions, format, old_files: old_files.as_ref() })
    }

    /// Gives the moves that publish a table.
    fn prepare_table(&self, member: &Member) -> Result<Option<Stage>> {
        let Some(StagedTable { mut load, receipts, .. }) = control::lock(&member.staged).take() else {
            return Ok(None);
        };
        let files = &self.files;
        let is_entered = !files.has_renames() || files.exists(&member.path)?;
        if is_entered {
            jobs::enter(files, &self.run.stage, &member.path, &self.control)?;
        }
        load.prepare(&receipts)?;
        if let Some(rows) = load.merged_rows().filter(|_| member.is_merged) {
            member.merged_rows.get_or_init(|| rows);
        }
        let moves = load.planned_moves().ok_or_else(|| Error::internal("a folder's load has no moves"))?;
        if let Some(creation) = moves.publish.iter().find(|moved| moved.to == member.path) {
            files.write(&jobs::marker_path(&self.run.stage, &creation.from), b"")?;
            // The stage is open to those who can write the folder above, and the new table must not be.
            files.unshare(&creation.from)?;
        } else if !is_entered {
            let url = files.url(&member.path);
            return Err(Error::storage(format!("another run has just created {}", url.escape_debug())).transient());
        }
        Ok(Some(moves.clone()))
    }
}

impl JointLoad for FolderLoad {
    fn checkpoint(&self, table: usize, stream: &Stream) -> Result<Option<TableCheckpoint>> {
        let path = &self.members[table].path;
        if self.files.exists(path)? {
            // During a commit the folder would seem to have none.
            lock::list_whole(self.files.as_ref(), path, &self.control)?;
        }
        checkpoints::read(self.files.as_ref(), path, stream.source)
    }

    fn all_checkpoints(&self, table: usize) -> Result<Vec<TableCheckpoint>> {
        checkpoints::read_all(self.files.as_ref(), &self.members[table].path)
    }

    fn holding(&self, table: usize, _counts_rows: bool) -> Result<Holding> {
        let Member { path, maker, environment, .. } = &self.members[table];
        if !self.files.exists(path)? {
            return Ok(Holding::default());
        }
        let data = resume::data_lengths(self.files.as_ref(), path)?;
        let manifests = ManifestFolder::of_run(&self.files, path, environment)?.all()?;
        let listed: HashMap<_, _> = manifests.iter().flat_map(|it| &it.files).map(|file| (&file.name, file)).collect();
        let rows_of = |(name, found): (&String, &u64)| {
            let file = listed.get(name)?;
            file.bytes.is_none_or(|(length, _)| length == *found).then_some(file.rows)
        };
        let rows: Option<u64> = data.iter().map(rows_of).sum();
        let is_own = rows.is_some() && manifests.iter().all(|manifest| manifest.maker.as_ref() == Some(maker));
        Ok(Holding { exists: true, has_rows: rows != Some(0), rows, is_own })
    }

    fn has_other_masks(&self, table: usize) -> Result<bool> {
        let Member { path, environment, .. } = &self.members[table];
        if !self.files.exists(path)? {
            return Ok(false);
        }
        let latest = ManifestFolder::of_run(&self.files, path, environment)?.latest()?;
        Ok(latest.is_some_and(|manifest| manifest.masks != environment.codec_context.masks.fingerprint()))
    }

    fn time_zone_of_rows(&self, table: usize, arriving: &Description) -> Result<Option<String>> {
        let Member { path, spec, environment, .. } = &self.members[table];
        let partitioner = Partitioner::new(&spec.partition_by, &arriving.columns, &environment.codec_context)?;
        if !arriving.has_local_times && !partitioner.is_some_and(|it| it.needs_time_zone()) {
            return Ok(None);
        }
        Ok(ManifestFolder::of_run(&self.files, path, environment)?.latest()?.map(|manifest| manifest.time_zone))
    }

    fn sized_types(&self, table: usize) -> Result<Option<Vec<Column>>> {
        let Member { sink, environment, .. } = &self.members[table];
        let sink = control::lock(sink);
        let sink = sink.as_ref().filter(|_| environment.options.java_types.is_empty());
        sink.map_or(Ok(None), |sink| sink.sized_types())
    }

    fn fit(&self, table: usize, columns: &[Column]) -> Result<Vec<Column>> {
        self.catalog.as_ref().map_or_else(|| Ok(columns.to_vec()), |catalog| catalog.fit(table, columns))
    }

    fn is_behind(&self) -> bool {
        self.catalog.as_ref().is_some_and(|catalog| catalog.is_behind())
    }

    fn plan(&mut self, tables: &[&Description]) -> Result<(), TableError> {
        for (index, table) in tables.iter().enumerate() {
            self.check_layout(index, &table.columns).map_err(TableError::of(index))?;
            if let Some(job) = control::lock(&self.members[index].sink).as_mut().and_then(|sink| sink.job.as_mut()) {
                job.has_local_times = table.has_local_times;
            }
        }
        Ok(())
    }

    fn open(&mut self) -> Result<(), TableError> {
        let parent = self.run.stage.parent();
        let opened = self.files.make_folder(parent).and_then(|()| self.run.open());
        Ok(opened
            .map_err(|error| error.within(format_args!("cannot write to {}", self.files.url(parent).escape_debug())))?)
    }

    fn order(&self) -> Option<Vec<usize>> {
        None
    }

    fn sink(&self, table: usize, environment: &Environment) -> Result<Box<dyn Sink>> {
        let member = &self.members[table];
        let mut sink = control::lock(&member.sink).take().ok_or_else(|| Error::internal("a table is loaded twice"))?;
        let deleted = control::lock(&member.deleted).take();
        if member.is_merged && member.spec.merge.is_some() {
            member.deleted_count.get_or_init(|| deleted.as_ref().map_or(0, |rows| rows.count));
        }
        if let Some(job) = &mut sink.job {
            job.deleted = deleted;
        }
        Ok(Box::new(FileSink { spec: member.spec.clone(), environment: environment.clone(), ..*sink }))
    }

    fn add(&self, table: usize, load: StagedTable) -> Result<()> {
        *control::lock(&self.members[table].staged) = Some(load);
        Ok(())
    }

    fn prepare_tables(&mut self) -> Result<(), TableError> {
        self.run.lock(&self.control)?;
        // A merge takes as much memory as a writer, so merges go one at a time.
        let unless_merged =
            |member: &Member| Ok(if member.spec.merge.is_some() { None } else { Some(self.prepare_table(member)) });
        let mut retire = Vec::new();
        let mut publish = Vec::new();
        for (index, prepared) in side_by_side(&self.members, unless_merged)?.into_iter().enumerate() {
            let prepared = prepared.unwrap_or_else(|| self.prepare_table(&self.members[index]));
            let Some(moves) = prepared.map_err(TableError::of(index))? else { continue };
            let of_this_table = |moved| Move { table: index, ..moved };
            retire.extend(moves.retire.into_iter().map(of_this_table));
            publish.extend(moves.publish.into_iter().map(of_this_table));
        }
        self.run.stage.retire = retire;
        self.run.stage.publish = publish;
        if !self.files.has_renames() {
            self.run.stage.arm(self.files.as_ref())?;
        }
        self.files.sync_folders(&[&self.run.stage.folder])?;
        Ok(self.run.record()?)
    }
}

impl Member {
    fn keys(&self, key: &[Column], environment: &Environment) -> FolderKeys {
        FolderKeys { spec: FileSinkSpec::clone(&self.spec), key: key.to_vec(), environment: environment.clone() }
    }
}

impl MergeTargets for FolderLoad {
    fn is_written_alike(&self, table: usize, columns: &[Column]) -> Result<bool> {
        let Member { path, spec, is_merged, environment, sink, .. } = &self.members[table];
        let Some(last) = ManifestFolder::of_run(&self.files, path, environment)?.latest()? else { return Ok(false) };
        let format = &spec.options.format;
        let is_alike = |(old, new): (&ManifestColumn, &Column)| {
            // A column in one of Java's types is stored as another than it has in the source.
            old.name == new.name && (old.has_type_of(new) || environment.options.java_type(&new.name).is_some())
        };
        let has_these_columns = last.columns.len() == columns.len() && last.columns.iter().zip(columns).all(is_alike);
        if !is_merged {
            return Ok(has_these_columns || format.typing() != Typing::Exact);
        }
        let are_files_listed = self.holding(table, true)?.rows.is_some();
        let partitions = control::lock(sink).as_ref().map(|sink| sink.partition_names(columns)).transpose()?;
        Ok(has_these_columns
            && partitions.is_some_and(|names| names == last.partitions)
            && last.format.as_ref() == Some(format)
            && are_files_listed
            && !self.has_other_masks(table)?)
    }

    fn replaces_by_all_rows(&mut self, table: usize) -> bool {
        let spec = &mut self.members[table].spec;
        spec.merge = None;
        spec.existing = ExistingTarget::Replace;
        true
    }

    fn key_sums(&self, table: usize, key: &[Column], ranges: &KeyRanges) -> Result<Option<KeySums>> {
        let member = &self.members[table];
        let mut environment = member.environment.clone();
        environment.context.control = Arc::clone(&self.control);
        member.keys(key, &environment).sums(ranges).map(Some)
    }

    fn key_sink(
        &self,
        table: usize,
        key: &[Column],
        deleted: &Deleted,
        environment: &Environment,
    ) -> Result<Box<dyn Sink>> {
        let member = &self.members[table];
        Ok(member.keys(key, environment).into_sink(deleted, &member.deleted))
    }

    fn delete_rows(&self, _table: usize, mut keys: Box<dyn Load>, receipts: &[Receipt]) -> Result<()> {
        keys.prepare(receipts)
    }

    fn merge_result(&self, table: usize) -> Option<MergeResult> {
        let Member { merged_rows, deleted_count, .. } = &self.members[table];
        Some(MergeResult { rows: *merged_rows.get()?, deleted: deleted_count.get().copied() })
    }
}

impl Load for FolderLoad {
    fn recovery_record(&self) -> serde_json::Value {
        // The stage has the record of all moves, and the last one proves the commit.
        let Stage { folder, run, tables, publish, .. } = &self.run.stage;
        let publish = publish.last().cloned().into_iter().collect();
        let stage =
            &Stage { folder: folder.clone(), run: run.clone(), tables: tables.clone(), retire: Vec::new(), publish };
        self.catalog.as_ref().map_or_else(|| serde_json::json!(stage), |catalog| catalog.recovery_record(stage))
    }

    fn writer(&self, _part: usize) -> Result<Box<dyn Writer + '_>> {
        Err(Error::internal("each table has its own writers"))
    }

    fn prepare(&mut self, _receipts: &[Receipt]) -> Result<()> {
        self.prepare_tables().map_err(|failed| failed.error)
    }

    fn commit(&mut self) -> Result<()> {
        self.run.commit()?;
        self.catalog.as_ref().map_or(Ok(()), |catalog| catalog.update())
    }

    fn abort(&mut self) -> Result<()> {
        self.run.remove()
    }

    fn tidy(&mut self) -> Result<()> {
        self.run.remove()
    }
}
