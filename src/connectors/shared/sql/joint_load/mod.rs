//! The tables of a job into one database, over one connection and in one transaction.

mod columns;
mod merging;
mod recovery;

use std::collections::HashSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use serde_json::Value;
use uuid::Uuid;

use self::merging::Merge;
use self::recovery::RecoveryRecord;
pub use self::recovery::recover;
use super::config::{DatabaseSinkSpec, LoadMode, LoadOptions, TableName};
use super::tables::{CHECKPOINT_TABLE, Checkpoints, Copied, Deferral, JobConnection, NewTable, Tables, parents_first};
use super::{Database, Table, changes};
use crate::connectors::joint::{Holding, JointLoad, JointRun, JointTable, StagedTable, TableError};
use crate::connectors::registry::database;
use crate::connectors::shared::login::DatabaseSpec;
use crate::connectors::{
    Description, Environment, Load, Receipt, RunContext, Sink, SourceProfile, UnfinishedLoad, Writer,
};
use crate::data::control::{Totals, lock};
use crate::data::error::{Error, Result, quoted};
use crate::data::journal::Phase;
use crate::data::schema::Column;
use crate::data::shared::Shared;
use crate::data::table_checkpoint::{Stream, TableCheckpoint};
use crate::formats::checksum;
use crate::formats::values::CodecContext;

const WITHOUT_KEYS: &str = "To create a table without its foreign keys, give it {foreign_keys=false}";

struct Member {
    spec: DatabaseSinkSpec,
    source: SourceProfile,
    table: Table,
    exists: bool,
    had_rows: bool,
    label: String,
    stream: Option<Stream>,
    codec_context: CodecContext,
    /// Whether it exists, and this job has made it.
    is_own: bool,
    /// The source's, as they arrive. Set by `plan`.
    columns: Vec<Column>,
    /// The job's, if the table's values depend on it. Set by `plan`.
    time_zone: Option<String>,
    /// What it would be created with. Set by `plan` if it is missing, or is the job's own.
    new: Option<NewTable>,
    /// Set if it is also to lose the rows that its source has deleted.
    merge: Option<Mutex<Merge>>,
    follows_log: bool,
    /// The columns that have another type in the source than at its last load, if it follows a log. Set by `plan`.
    retyped: Vec<String>,
    /// Whether deleting its rows changes those of another table. Set by `open`.
    has_cascades: bool,
    /// Whether this run has loaded it.
    is_loaded: AtomicBool,
}

struct DatabaseLoad {
    database: &'static dyn Database,
    login: Shared<DatabaseSpec>,
    context: RunContext,
    time_zone: String,
    /// `None` while a table's load has it.
    connection: Mutex<Option<Box<dyn JobConnection>>>,
    members: Vec<Member>,
    checkpoints: Checkpoints,
    record: RecoveryRecord,
    order: Vec<usize>,
    deferral: Option<Deferral>,
}

/// Stands for all tables of a job in the schema of this one.
pub fn schema_of(table: &DatabaseSinkSpec, duplicates_repeated_rows: bool) -> DatabaseSinkSpec {
    DatabaseSinkSpec {
        database: table.database.clone(),
        table: TableName { schema: table.table.schema.clone(), name: String::new() },
        mode: if duplicates_repeated_rows { LoadMode::Insert } else { LoadMode::Replace },
        options: LoadOptions::default(),
    }
}

fn lock_id(table: &Table) -> u64 {
    checksum::of_bytes(table.sql.to_lowercase().as_bytes())
}

pub fn connect(tables: Vec<JointTable<DatabaseSinkSpec>>, run: &JointRun) -> Result<Box<dyn JointLoad>, TableError> {
    let login = tables[0].spec.database.clone();
    let database = database(&login)?;
    let mut connection = database.job_connection(&login, run)?;
    let session = connection.tables();
    let schema = match &tables[0].spec.table.schema {
        Some(schema) => schema.clone(),
        None => session.default_schema()?,
    };
    let planned: Vec<_> = tables.iter().map(|table| place_of(session, &table.spec.table, &schema)).collect();
    let mut record = RecoveryRecord { job_run: Uuid::new_v4().simple().to_string(), ..RecoveryRecord::default() };
    record.locks = planned.iter().map(lock_id).collect();
    let has_masks = tables.iter().any(|table| !table.environment.codec_context.masks.is_empty());
    let has_state = |table: &JointTable<DatabaseSinkSpec>| {
        table.stream.is_some() || table.is_merged || table.spec.mode == LoadMode::Insert
    };
    if has_masks || tables.iter().any(has_state) {
        record.proof_schema = Some(schema.clone());
        // Two jobs must not both create it.
        let checkpoints = Checkpoints::in_schema(session, &schema)?;
        record.locks.extend(if checkpoints.exists { None } else { Some(lock_id(&checkpoints.table)) });
    }
    record.locks.sort_unstable();
    if !run.is_dry {
        recovery::lock(session, &record.locks, &run.context.control)?;
    }

    let mut members = Vec::new();
    let mut places = HashSet::new();
    for (index, (table, planned)) in tables.into_iter().zip(planned).enumerate() {
        let member = Member::find(session, table, planned, run).map_err(TableError::of(index))?;
        if !places.insert(member.table.place()) {
            let error = Error::invalid(format!("another table of the job goes to {} too", member.table.title()));
            return Err(TableError::of(index)(error.hint("Give {to}")));
        }
        members.push(member);
    }
    let checkpoints = Checkpoints::in_schema(session, &schema)?;
    let connection = Mutex::new(Some(connection));
    let context = run.context.clone();
    let order = Vec::new();
    Ok(Box::new(DatabaseLoad {
        database,
        login,
        context,
        time_zone: run.time_zone.to_owned(),
        connection,
        members,
        checkpoints,
        record,
        order,
        deferral: None,
    }))
}

/// Where a table is created if it is missing.
fn place_of(session: &dyn Tables, wanted: &TableName, default_schema: &str) -> Table {
    let (schema, name) = if session.has_schemas() { wanted.qualified() } else { (None, wanted.name.as_str()) };
    Table::new(session, schema.unwrap_or(default_schema), name)
}

impl Member {
    fn find(
        session: &mut dyn Tables,
        table: JointTable<DatabaseSinkSpec>,
        planned: Table,
        run: &JointRun,
    ) -> Result<Self> {
        let JointTable { spec, source, stream, is_merged, follows_log, environment, .. } = table;
        if spec.mode == LoadMode::Call || planned.name == CHECKPOINT_TABLE {
            return Err(Error::invalid(format!("a job file cannot load {}", quoted(&spec.table.name)))
                .and("Call a procedure with `ladle export --call`, and leave Ladle's own table out"));
        }
        let name = TableName { schema: Some(planned.schema.clone()), name: planned.name.clone() };
        let found = Table::look_for(session, &name)?;
        let label = format!("Made by Ladle, job {}", run.maker_of(&source));
        let is_own = match &found {
            Some(table) => session.label_of(table)?.contains(&label),
            None => false,
        };
        let exists = found.is_some();
        let had_rows = found.as_ref().map_or(Ok(false), |table| session.has_rows(&table.sql))?;
        Ok(Self {
            spec: spec.clone(),
            source,
            table: found.unwrap_or(planned),
            exists,
            had_rows,
            label,
            stream,
            codec_context: environment.codec_context,
            is_own,
            columns: Vec::new(),
            time_zone: None,
            new: None,
            merge: if is_merged { Some(Mutex::default()) } else { None },
            follows_log,
            retyped: Vec::new(),
            has_cascades: false,
            is_loaded: AtomicBool::default(),
        })
    }

    fn check_is_not(&self, session: &mut dyn Tables, source: &Description) -> Result<()> {
        let Some(source) = &source.definition else { return Ok(()) };
        let has_its_name = self.exists && self.table.schema == source.schema && self.table.name == source.name;
        if has_its_name && session.definition(&self.table)?.database == source.database {
            return Err(Error::invalid("it would be copied onto itself").hint("Change {target.url}, or give {to}"));
        }
        Ok(())
    }

    fn is_replaced(&self) -> bool {
        self.exists && self.spec.mode == LoadMode::Replace
    }

    fn spec_in_job(&self) -> DatabaseSinkSpec {
        let table = TableName { schema: Some(self.table.schema.clone()), name: self.table.name.clone() };
        DatabaseSinkSpec { table, mode: self.spec.mode.of_new_rows(), ..self.spec.clone() }
    }
}

impl DatabaseLoad {
    fn with_session<T>(&self, work: impl FnOnce(&mut dyn Tables) -> Result<T>) -> Result<T> {
        let mut connection = lock(&self.connection);
        work(connection.as_mut().ok_or_else(|| Error::internal("a table has kept the job's connection"))?.tables())
    }

    fn take_connection(&self) -> Result<Box<dyn JobConnection>> {
        lock(&self.connection).take().ok_or_else(|| Error::internal("two tables load at once"))
    }

    fn created(&self) -> impl Iterator<Item = (usize, &NewTable)> {
        let missing = self.members.iter().enumerate().filter(|(_, member)| !member.exists);
        missing.filter_map(|(index, member)| Some((index, member.new.as_ref()?)))
    }

    fn define_tables(&self) -> Result<(), TableError> {
        for (index, member) in self.members.iter().enumerate() {
            let Some(new) = &member.new else { continue };
            let define = |session: &mut dyn Tables| match member.exists {
                true => member.follow_columns(session, new),
                false => session
                    .create(new)
                    .map_err(|error| error.within(format_args!("cannot create {}", new.table.title()))),
            };
            self.with_session(define).map_err(TableError::of(index))?;
        }
        Ok(())
    }

    fn settle(&self, phase: Phase) -> Result<()> {
        lock(&self.connection).take();
        let unfinished = UnfinishedLoad { phase, totals: Totals::default(), record: &Value::Null, settle: &|_| Ok(()) };
        self.record.settle(self.database, &self.login, &self.context.with_new_control(), &unfinished).map(drop)
    }
}

impl JointLoad for DatabaseLoad {
    /// Once the rows are gone, it no longer counts.
    fn checkpoint(&self, table: usize, stream: &Stream) -> Result<Option<TableCheckpoint>> {
        let Member { table, exists, had_rows, follows_log, .. } = &self.members[table];
        self.with_session(|session| {
            let is_rightly_empty = *follows_log && *exists && self.checkpoints.was_left_empty(session, table)?;
            if *had_rows || is_rightly_empty { self.checkpoints.read(session, table, stream) } else { Ok(None) }
        })
    }

    fn all_checkpoints(&self, table: usize) -> Result<Vec<TableCheckpoint>> {
        self.with_session(|session| self.checkpoints.read_all(session, &self.members[table].table))
    }

    fn holding(&self, table: usize, counts_rows: bool) -> Result<Holding> {
        let Member { table, exists, had_rows, is_own, .. } = &self.members[table];
        let mut rows = None;
        if *exists && counts_rows {
            rows = Some(self.with_session(|session| changes::count(session, &table.sql))?);
        }
        Ok(Holding { exists: *exists, has_rows: *had_rows, rows, is_own: *is_own })
    }

    fn has_other_masks(&self, table: usize) -> Result<bool> {
        let member = &self.members[table];
        Ok(member.had_rows && self.with_session(|session| member.has_new_masks(session, &self.checkpoints))?)
    }

    fn time_zone_of_rows(&self, table: usize, arriving: &Description) -> Result<Option<String>> {
        let member = &self.members[table];
        if !member.needs_time_zone(arriving) {
            return Ok(None);
        }
        self.with_session(|session| self.checkpoints.time_zone(session, &member.table))
    }

    fn plan(&mut self, tables: &[&Description]) -> Result<(), TableError> {
        for (index, (member, source)) in self.members.iter().zip(tables).enumerate() {
            self.with_session(|session| member.check_is_not(session, source)).map_err(TableError::of(index))?;
        }
        let (dialect, commits) = self.with_session(|session| Ok((session.dialect(), session.commits_definitions())))?;
        let copied = self.members.iter().zip(tables).map(|(member, description)| Copied {
            target: &member.table,
            description,
            is_own: member.is_own || !member.exists,
            keeps_old_rows: member.spec.mode != LoadMode::Replace && member.merge.is_none(),
            is_replaced: member.spec.mode == LoadMode::Replace && !member.follows_log,
            label: &member.label,
        });
        let job: Vec<_> = copied.collect();
        let define = |table: &Copied| if table.is_own { Some(NewTable::of(table, &job, dialect)) } else { None };
        let planned: Vec<_> = job.iter().map(define).collect();
        for ((member, new), source) in self.members.iter_mut().zip(planned).zip(tables) {
            member.new = new;
            member.columns.clone_from(&source.columns);
            member.time_zone = if member.needs_time_zone(source) { Some(self.time_zone.clone()) } else { None };
        }
        for index in 0..self.members.len() {
            self.members[index].retyped =
                self.with_session(|session| self.members[index].find_retyped(session, &self.checkpoints))?;
        }
        if commits {
            self.record.created = self.created().map(|(_, new)| (new.table.place(), new.label.clone())).collect();
        }
        Ok(())
    }

    fn alterations(&self, table: usize) -> Result<Vec<String>> {
        self.with_session(|session| self.members[table].describe_alterations(session))
    }

    fn open(&mut self) -> Result<(), TableError> {
        let keys = self.with_session(|session| session.foreign_keys(None))?;
        let places: Vec<_> = self.members.iter().map(|member| member.table.place()).collect();
        self.order = parents_first(&places, &keys);
        for (member, place) in self.members.iter_mut().zip(&places) {
            member.has_cascades = keys.iter().any(|key| key.cascades && key.parent == *place);
        }
        if self.record.proof_schema.is_some()
            && !self.checkpoints.exists
            && let Some(connection) = lock(&self.connection).as_mut()
        {
            self.checkpoints.create(connection.tables())?;
        }
        // A table may refer to one that is created after it.
        self.with_session(|session| session.defer_keys(&[]))?;
        self.define_tables()?;
        let loaded: Vec<_> = self.order.iter().map(|index| places[*index].clone()).collect();
        let replaced = self.members.iter().filter(|member| member.is_replaced());
        let replaced: Vec<_> = replaced.map(|member| member.table.clone()).collect();
        let merged = || self.members.iter().filter(|member| member.exists && member.merge.is_some());
        let deferral = self.with_session(|session| {
            session.begin_rows()?;
            if merged().next().is_some() {
                let losing_rows: Vec<_> = merged().map(|member| &member.table).chain(&replaced).cloned().collect();
                session.check_deletion(&losing_rows).map_err(|error| error.within("cannot merge"))?;
            }
            let mut deferral = Deferral::begin(session, keys, &loaded, &replaced)?;
            for (_, new) in self.created() {
                deferral.watch(session.foreign_keys(Some(&new.table))?);
            }
            for member in self.members.iter().filter(|member| !member.exists || member.is_replaced()) {
                self.checkpoints.forget(session, &member.table)?;
            }
            merged().try_for_each(|member| member.clear_dropped_columns(session, &self.checkpoints))?;
            Ok(deferral)
        })?;
        self.deferral = Some(deferral);
        Ok(())
    }

    fn order(&self) -> Option<Vec<usize>> {
        Some(self.order.clone())
    }

    fn sink(&self, table: usize, environment: &Environment) -> Result<Box<dyn Sink>> {
        let member = &self.members[table];
        self.take_connection()?.into_sink(&member.spec_in_job(), &member.source, None, environment)
    }

    fn add(&self, table: usize, staged: StagedTable) -> Result<()> {
        let StagedTable { mut load, receipts, checkpoint } = staged;
        load.prepare(&receipts)?;
        *lock(&self.connection) = load.into_connection();
        let member = &self.members[table];
        member.is_loaded.store(true, Relaxed);
        let table = &member.table;
        self.with_session(|session| {
            member.count_merged_rows(session)?;
            member.note_load(session, &self.checkpoints)?;
            checkpoint.map_or(Ok(()), |checkpoint| self.checkpoints.write(session, table, &checkpoint))
        })
    }

    fn prepare_tables(&mut self) -> Result<(), TableError> {
        self.finish_deletions()?;
        for member in self.members.iter().filter(|member| member.follows_log && member.is_loaded.load(Relaxed)) {
            self.with_session(|session| self.checkpoints.note_if_empty(session, &member.table))?;
        }
        if let Some(deferral) = &self.deferral {
            if let Some((key, error)) = self.with_session(|session| deferral.broken_key(session))? {
                let table = self.members.iter().position(|member| member.table.place() == key.child);
                let is_new = table.is_some_and(|table| !self.members[table].exists);
                return Err(TableError { table, error: if is_new { error.hint(WITHOUT_KEYS) } else { error } });
            }
            self.with_session(|session| deferral.end(session))?;
        }
        for (index, new) in self.created() {
            let added = self.with_session(|session| session.add_indexes(new));
            added.map_err(|error| error.within("cannot add its keys")).map_err(TableError::of(index))?;
        }
        for (index, new) in self.created() {
            let added = self.with_session(|session| session.add_references(new));
            let explain = |error: Error| error.within("cannot add its foreign keys").hint(WITHOUT_KEYS);
            added.map_err(explain).map_err(TableError::of(index))?;
        }
        if self.record.proof_schema.is_some() {
            self.with_session(|session| self.checkpoints.add_proof(session, &self.record.job_run))?;
        }
        Ok(())
    }
}

impl Load for DatabaseLoad {
    fn recovery_record(&self) -> Value {
        serde_json::json!(self.record)
    }

    fn writer(&self, _part: usize) -> Result<Box<dyn Writer + '_>> {
        Err(Error::internal("each table has its own writers"))
    }

    fn prepare(&mut self, _receipts: &[Receipt]) -> Result<()> {
        self.prepare_tables().map_err(|failed| failed.error)
    }

    fn commit(&mut self) -> Result<()> {
        self.with_session(|session| session.run("COMMIT"))
    }

    fn abort(&mut self) -> Result<()> {
        self.settle(Phase::Writing)
    }

    fn tidy(&mut self) -> Result<()> {
        if self.record.proof_schema.is_none() {
            return Ok(());
        }
        self.with_session(|session| self.checkpoints.remove_proof(session, &self.record.job_run))
    }
}
