//! Loads a table. Rows are staged in its own format, and then renamed into it or inserted by a HiveServer2.

use std::num::NonZeroU64;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use serde::{Deserialize, Serialize};
use tracing::{info, warn};

use super::checkpoints::TablesCheckpoint;
use super::config::{Creation, HiveSinkSpec};
use super::insertion::Insertion;
use super::publication::{Publication, with_usual_server};
use super::publish::{Loaded, RecoveryRecord};
use super::rows::{Key, Matcher, Rows};
use super::server::Session;
use super::unfinished::{UNRECORDED, wait_for_loads};
use super::warehouse::Warehouse;
use super::{definition, needs_a_server, staging};
use crate::connectors::shared::folders::attempts;
use crate::connectors::shared::folders::partition_writer::{PartitionWriter, Written};
use crate::connectors::shared::folders::partitions::Partitioning;
use crate::connectors::shared::folders::parts::Parts;
use crate::connectors::shared::folders::staged_run::StagedRun;
use crate::connectors::shared::metastore::access::Access;
use crate::connectors::shared::metastore::client::{Metastore, check_rcfile_times};
use crate::connectors::shared::metastore::table::{Definition, Table};
use crate::connectors::shared::rehearsal::Rehearsal;
use crate::connectors::{
    Attempt, Description, DistributedLoad, DistributedSink, Environment, Load, LoadStart, ReadPlan, Receipt, Sink,
    SourceProfile, Writer, moved_tables,
};
use crate::data::control::lock;
use crate::data::error::{Error, ErrorKind, Result};
use crate::data::schema::Column;
use crate::data::table_checkpoint::TableCheckpoint;
use crate::data::target::Target;
use crate::formats::hive::types::HiveTypes;
use crate::formats::hive::{Container, HiveFiles, Storage};
use crate::formats::options::{FileFormat, FileNaming, WriteOptions};
use crate::formats::{self, Encoding};
use crate::storage;

/// An object store publishes a file by copying it, in one request that must end in time and may carry at most 5 GiB.
const MAX_COPIED_BYTES: Option<NonZeroU64> = NonZeroU64::new(512 << 20);

impl DistributedSink for HiveSinkSpec {
    fn connect_task(
        &self,
        _source: &SourceProfile,
        shared: &serde_json::Value,
        attempt: u64,
        environment: &Environment,
    ) -> Result<Box<dyn Sink>> {
        if let Some(sink) = moved_tables::task(shared, environment) {
            return sink;
        }
        let Shared { spec, table, place, stage } = Shared::deserialize(shared).map_err(Error::internal)?;
        Ok(Box::new(HiveSink {
            spec,
            table: Some(table),
            warehouse: None,
            place: Some(place),
            attempt_folder: Some(attempts::folder_of(&stage, attempt)),
            access: Access::new(&environment.options.hadoop, &environment.context)?,
            environment: environment.clone(),
            load: None,
        }))
    }
}

pub fn connect(spec: &HiveSinkSpec, environment: &Environment) -> Result<Box<dyn Sink>> {
    let mut access = Access::new(&environment.options.hadoop, &environment.context)?;
    let mut metastore = Metastore::connect(&access)?;
    let name = &spec.table;
    // A missing database has its own message.
    metastore.database_location(&name.database)?;
    let mut find = || metastore.table_to_load(name, &access);
    let found = if spec.options.creation == Creation::Replace { find()? } else { wait_for_loads(name, &access, find)? };
    let old_folder = found.as_ref().map(|table| table.location().to_owned());
    let table = match (found, spec.options.creation) {
        (Some(table), _) if table.is_view() => return Err(Error::invalid(format!("{name} is a view. Name a table"))),
        (Some(_), Creation::Always) => {
            return Err(Error::invalid(format!("{name} already exists")).hint("Leave out {target.creation=always}"));
        }
        (None, Creation::Never) => {
            return Err(Error::invalid(format!("{name} does not exist")).hint("Give {target.creation=always}"));
        }
        (_, Creation::Replace) => None,
        (found, _) => found,
    };
    let reason = table.as_ref().and_then(Table::needs_hive_to_write);
    let has_own_server = spec.server.is_some();
    let spec = with_usual_server(spec, &mut access, reason.is_some());
    if !has_own_server && table.as_ref().is_some_and(Table::is_icebergs) {
        match moved_tables::sink(&spec, environment) {
            // The site's HiveServer2 can still fill a table with a feature that Ladle lacks.
            Err(error) if error.kind == ErrorKind::Invalid && spec.server.is_some() => {
                info!("Using HiveServer2: {error}")
            }
            sink => return sink,
        }
    }
    let warehouse = if table.is_none() { Some(Warehouse::ask(&mut metastore, &name.database)?) } else { None };
    let mut place = None;
    if let Some(server) = &spec.server {
        // This also has a wrong login fail the run before any row is read.
        let reader = Session::open(server, &access)?.file_user(&access)?;
        let folders: Vec<_> = old_folder.iter().chain(&spec.options.new_table.location).collect();
        place = Some(staging::place(spec.options.staging.as_deref(), &folders, &reader, &access)?);
    } else if let Some(reason) = reason {
        return Err(needs_a_server(reason).within(name));
    }
    Ok(Box::new(HiveSink {
        spec,
        table,
        warehouse,
        place,
        attempt_folder: None,
        access,
        environment: environment.clone(),
        load: None,
    }))
}

/// Makes the table for these columns, with no rows.
pub fn create(spec: &HiveSinkSpec, columns: &[Column], access: &Access) -> Result<()> {
    let mut definition = definition::of(spec, columns, access)?;
    let mut metastore = Metastore::connect(access)?;
    if metastore.table(&spec.table)?.is_some() {
        if spec.options.creation == Creation::Always {
            return Err(Error::invalid(format!("{} already exists", spec.table)));
        }
        info!("{} exists, and stays as it is.", spec.table);
        return Ok(());
    }
    Warehouse::ask(&mut metastore, &spec.table.database)?.fit(&mut definition, spec)?;
    match &spec.server {
        Some(server) => Session::open(server, access)?.execute(&definition::statement(spec, &definition)?),
        None => metastore.create_table(Table::new(&spec.table, &definition, &access.hadoop.user)),
    }
}

/// All that a task needs, since it has no way into the Metastore.
#[derive(Serialize, Deserialize)]
struct Shared {
    spec: HiveSinkSpec,
    table: Table,
    place: String,
    stage: String,
}

struct HiveSink {
    spec: HiveSinkSpec,
    /// The existing table. `None` if the run creates the table.
    table: Option<Table>,
    /// Set if the run creates the table.
    warehouse: Option<Warehouse>,
    /// The folder for the stage, where that does not follow from the table: for a HiveServer2, and in a task.
    place: Option<String>,
    /// In a task on YARN: the folder in which this attempt stages its files.
    attempt_folder: Option<String>,
    access: Access,
    environment: Environment,
    load: Option<HiveLoad>,
}

impl HiveSink {
    /// The table that the run is to create, if any.
    fn definition(&self, source: &[Column]) -> Result<Option<Definition>> {
        let Some(warehouse) = &self.warehouse else { return Ok(None) };
        let mut definition = definition::of(&self.spec, source, &self.access)?;
        if self.spec.server.is_none()
            && let Some(reason) = Table::new(&self.spec.table, &definition, "").needs_hive_to_write()
        {
            return Err(needs_a_server(reason));
        }
        warehouse.fit(&mut definition, &self.spec)?;
        Ok(Some(definition))
    }

    /// The folder for the stage, which must be on the table's file system, and in its encryption zone.
    fn place<'a>(&'a self, table: &'a Table, definition: Option<&'a Definition>) -> &'a str {
        if let Some(place) = &self.place {
            return place;
        }
        let Some((warehouse, new)) = self.warehouse.as_ref().zip(definition) else { return table.location() };
        let database = warehouse.folder_for(new);
        let Some(location) = &new.location else { return database };
        if self.spec.options.creation != Creation::Replace {
            return location;
        }
        // Dropping the old table may remove its folder.
        let file_system = |url: &str| self.access.full_url(url).split('/').take(3).collect::<String>();
        if file_system(location) == file_system(database) {
            return database;
        }
        storage::split_last(location).map_or(location, |(above, _)| above)
    }

    fn plan(&self, source: &[Column]) -> Result<HiveLoad> {
        let Self { spec, access, environment, .. } = self;
        let definition = self.definition(source)?;
        let table =
            self.table.clone().unwrap_or_else(|| Table::new(&spec.table, &definition.clone().unwrap_or_default(), ""));
        if self.table.is_some() && !spec.options.new_table.column_types.is_empty() {
            info!("{} exists, so its own types count.", spec.table);
        }
        let matcher = Matcher { spec, source, environment };
        let storage = table.storage();
        let columns = table.columns();
        if !environment.options.is_a_task() && spec.server.is_none() {
            check_rcfile_times(&storage, &columns, access, &environment.codec_context)?;
        }
        let keys = matcher.keys(&table.partition_keys())?;
        let by_name = |storage: &Storage, columns, keys| {
            let Environment { options, codec_context, .. } = environment;
            let (files, encoding) = HiveFiles::new(
                storage,
                columns,
                table.avro_schema(),
                spec.options.compression,
                &options.time_zone,
                codec_context,
            )?;
            matcher.by_name(columns, keys, files).map(|rows| (rows, encoding))
        };
        let insertion =
            spec.server.clone().map(|server| Insertion::new(server, &columns, &table.partition_keys(), &keys));
        let is_static = keys.iter().all(|key| matches!(key, Key::Static(_)));
        let mut file_options = WriteOptions::of(FileFormat::Orc);
        file_options.naming = FileNaming::Random;
        file_options.compression = spec.options.compression;
        let (rows, encoding): (Rows, Box<dyn Encoding>) = match (&insertion, &spec.options.sqoop_text) {
            (Some(insertion), _) => by_name(&Storage::named("orc").unwrap_or_default(), &insertion.staged, Vec::new())?,
            (None, Some(text))
                if is_static && storage.container().is_ok_and(|container| container == Container::Text) =>
            {
                let text = matcher.with_tables_null(text, &columns, &storage)?;
                let rows = matcher.as_sqoop_text(&text, &columns, &storage, keys)?;
                let encoding =
                    formats::text_for_hive(&text, spec.options.compression, source, &environment.codec_context)?;
                file_options.format = FileFormat::SqoopText(text);
                (rows, encoding)
            }
            (None, text) => {
                storage.container().map_err(|error| error.hint("Have Hive write it with {target.url}"))?;
                if text.is_some()
                    || (self.table.is_some()
                        && spec.options.new_table.stanza.is_some()
                        && spec.options.new_table.types != HiveTypes::Hcatalog)
                {
                    info!("{} is written in its own format, by the names of its columns.", spec.table);
                }
                by_name(&storage, &columns, keys)?
            }
        };
        let (files, path) = storage::connect(self.place(&table, definition.as_ref()), &access.hadoop, &access.context)?;
        if !files.has_renames() {
            file_options.max_file_bytes = MAX_COPIED_BYTES;
        }
        // A new table has no folder to lock yet, and Hive itself locks for a HiveServer2.
        let stages_in_the_table = definition.is_none() && insertion.is_none() && self.attempt_folder.is_none();
        let folder = if stages_in_the_table { &path } else { files.nearest_existing(&path)? };
        let run = StagedRun::inside(&files, folder);
        let stage = if insertion.is_some() { staging::stage_in(folder) } else { run.stage.clone() };
        let parts =
            Parts::new(stage.new_files(), &file_options, &files, encoding).of_source(&[], &environment.context.control);
        let mut partitions = Vec::new();
        if insertion.is_none()
            && let Some(values) = rows.static_partition()
        {
            partitions.push(Loaded { values, files: Vec::new(), rows: 0 });
        }
        let record = RecoveryRecord {
            place: files.url(folder),
            stage,
            definition,
            partitions,
            is_by_server: insertion.is_some(),
            is_recorded: false,
        };
        let publication = Publication { spec: spec.clone(), access: access.clone(), files, record, lock: None };
        Ok(HiveLoad {
            publication,
            run: stages_in_the_table.then_some(run),
            table,
            rows,
            parts,
            written: Mutex::default(),
            insertion,
            session: Mutex::default(),
            checkpoint: TablesCheckpoint::of_run(spec, environment),
            began: Instant::now(),
        })
    }
}

impl Sink for HiveSink {
    fn target(&self) -> Option<&Target> {
        None
    }

    fn check(&mut self, columns: &[Column], _source: &Description) -> Result<()> {
        self.load = Some(self.plan(columns).map_err(|error| error.within(&self.spec.table))?);
        Ok(())
    }

    fn data_folder(&self) -> Option<String> {
        let load = self.load.as_ref()?;
        let named = load.table.location();
        if named.is_empty() {
            let database = self.warehouse.as_ref()?.folder_for(load.publication.record.definition.as_ref()?);
            return Some(self.access.full_url(&storage::join(database, &self.spec.table.name)));
        }
        Some(self.access.full_url(named))
    }

    fn begin(self: Box<Self>, _start: &LoadStart) -> Result<Box<dyn Load>> {
        let mut load = self.load.ok_or_else(|| Error::internal("the columns were not checked"))?;
        if let Some(folder) = self.attempt_folder {
            load.parts.folder = folder;
            return Ok(Box::new(HiveAttempt(load)));
        }
        Ok(Box::new(load))
    }

    fn rehearse(self: Box<Self>, _columns: &[Column]) -> Result<Box<dyn Load>> {
        let HiveLoad { rows, parts, .. } = self.load.ok_or_else(|| Error::internal("the columns were not checked"))?;
        Ok(Rehearsal::of(move |batch| {
            for (_, batch) in rows.deal(batch)? {
                parts.rehearse(&batch)?;
            }
            Ok(())
        }))
    }
}

struct HiveAttempt(HiveLoad);

impl Load for HiveAttempt {
    fn recovery_record(&self) -> serde_json::Value {
        serde_json::json!(Vec::from_iter(&*lock(&self.0.written)))
    }

    fn writer(&self, part: usize) -> Result<Box<dyn Writer + '_>> {
        self.0.writer(part)
    }

    fn prepare(&mut self, _receipts: &[Receipt]) -> Result<()> {
        Ok(())
    }

    fn commit(&mut self) -> Result<()> {
        Ok(())
    }

    fn abort(&mut self) -> Result<()> {
        self.0.publication.files.remove(&self.0.parts.folder)
    }
}

struct HiveLoad {
    publication: Publication,
    /// Set where the run stages in the table's own folder, and takes that folder's lock.
    run: Option<StagedRun>,
    table: Table,
    rows: Rows,
    parts: Parts,
    written: Mutex<Written>,
    insertion: Option<Insertion>,
    session: Mutex<Option<Session>>,
    checkpoint: Option<TablesCheckpoint>,
    /// Before the source took its snapshot.
    began: Instant,
}

impl HiveLoad {
    fn open_stage(&self) -> Result<()> {
        if let Some(run) = &self.run {
            // To Hive, a table whose folder is missing is merely empty.
            self.publication.files.make_folder(run.stage.parent())?;
            run.open()?;
        }
        let Publication { files, record, .. } = &self.publication;
        // A task writes into the stage that its run has made.
        if self.insertion.is_some() && self.parts.folder == record.stage.new_files() {
            staging::make_closed(files.as_ref(), &record.stage)?;
        }
        files.make_folder(&self.parts.folder)
    }

    /// Plans the renames, under the table's lock.
    fn plan_commit(&mut self) -> Result<()> {
        let checkpoint = self.checkpoint.as_ref();
        let Some(run) = &mut self.run else { return self.publication.prepare(None, checkpoint) };
        run.lock(&self.publication.access.context.control)?;
        self.publication.prepare(Some(&self.table), checkpoint)?;
        if self.publication.spec.overwrite {
            self.publication.publisher().check_is_not_overtaken(&self.publication.record, self.began)?;
        }
        let record = &mut self.publication.record;
        run.stage = record.stage.clone();
        let table_folder = storage::join(record.stage.parent(), "");
        let mut moves = record.stage.retire.iter().chain(&record.stage.publish);
        // A partition may have a location of its own.
        if moves.any(|moved| !moved.from.starts_with(&table_folder) || !moved.to.starts_with(&table_folder)) {
            self.publication.files.write(&storage::join(&record.stage.folder, UNRECORDED), b"")?;
            return run.leave_to_journal();
        }
        record.is_recorded = true;
        run.record()
    }

    fn remove_stage(&self) -> Result<()> {
        match &self.run {
            Some(run) => run.remove(),
            None => self.publication.files.remove(&self.publication.record.stage.folder),
        }
    }
}

impl Load for HiveLoad {
    fn recovery_record(&self) -> serde_json::Value {
        serde_json::json!(self.publication.record)
    }

    fn writer(&self, part: usize) -> Result<Box<dyn Writer + '_>> {
        let table = &self.publication.spec.table;
        self.open_stage().map_err(|error| error.within(format_args!("cannot write to {table}")))?;
        let open = move |_: &[String]| self.parts.writer(part);
        Ok(Box::new(PartitionWriter::new(&self.rows, Box::new(open), &self.written, part)))
    }

    fn distributed(&mut self) -> Option<&mut dyn DistributedLoad> {
        Some(self)
    }

    fn keep_checkpoint(&mut self, checkpoint: &Arc<TableCheckpoint>) {
        if let Some(kept) = &mut self.checkpoint {
            kept.checkpoint = Some(Arc::clone(checkpoint));
        }
    }

    fn prepare(&mut self, _receipts: &[Receipt]) -> Result<()> {
        let Publication { spec, access, files, record, .. } = &mut self.publication;
        files.sync_folder(&self.parts.folder)?;
        let name = spec.table.clone();
        if let Some(insertion) = &self.insertion {
            let has_rows = lock(&self.written).values().flatten().any(|file| file.rows > 0);
            *lock(&self.session) = Some(insertion.prepare(spec, access, files, record, has_rows)?);
            return Ok(());
        }
        if !files.has_renames() {
            record.stage.arm(files.as_ref())?;
        }
        for (values, written) in std::mem::take(&mut *lock(&self.written)) {
            let loaded = Loaded {
                values,
                rows: written.iter().map(|file| file.rows).sum(),
                files: written.into_iter().map(|file| file.name).collect(),
            };
            record.partitions.pop_if(|only| only.values == loaded.values);
            record.partitions.push(loaded);
        }
        if spec.overwrite && record.partitions.is_empty() {
            warn!("No partition is overwritten, since there are no rows to name one.");
        }
        if self.publication.replaces_the_table() {
            Ok(())
        } else {
            self.plan_commit().map_err(|error| error.within(name))
        }
    }

    fn commit(&mut self) -> Result<()> {
        let Publication { spec, files, record, .. } = &self.publication;
        match self.insertion.as_ref().zip(lock(&self.session).take()) {
            Some((insertion, mut session)) => insertion.commit(&mut session, spec, files, record),
            None => match &self.run {
                Some(run) => run.commit(),
                None => self.publication.publish(),
            },
        }
    }

    fn abort(&mut self) -> Result<()> {
        self.publication.tidy_metastore(false)?;
        self.remove_stage()
    }

    fn tidy(&mut self) -> Result<()> {
        self.publication.tidy_metastore(true)?;
        self.remove_stage()
    }
}

impl DistributedLoad for HiveLoad {
    fn staging_url(&self) -> Option<String> {
        Some(self.publication.record.place.clone())
    }

    fn share(&mut self) -> Result<serde_json::Value> {
        let Publication { spec, record, .. } = &self.publication;
        if record.place.starts_with("file:") {
            return Err(Error::invalid(format!("tasks cannot reach {}", record.place.escape_debug()))
                .hint("Give {executor=local}"));
        }
        self.open_stage()?;
        let place = record.place.clone();
        let stage = record.stage.folder.clone();
        Ok(serde_json::json!(Shared { spec: spec.clone(), table: self.table.clone(), place, stage }))
    }

    fn take_in(&mut self, attempts: &[Attempt], _plan: &ReadPlan) -> Result<()> {
        for attempt in attempts {
            for (values, files) in Vec::<(_, Vec<_>)>::deserialize(&attempt.record).map_err(Error::internal)? {
                lock(&self.written).entry(values).or_default().extend(files);
            }
        }
        let Publication { files, record, .. } = &self.publication;
        attempts::take_in(files.as_ref(), &record.stage.folder, &self.parts.folder, attempts)
    }
}
