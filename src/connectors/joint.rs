//! The tables of one job: read from one snapshot, and published by one commit.

use std::sync::Arc;

use super::files::config::FileSourceSpec;
use super::hive::config::{HiveReadOptions, HiveSourceSpec};
use super::hive::config::{HiveSinkSpec, HiveTable};
use super::iceberg::config::{IcebergSinkSpec, IcebergSourceSpec};
use super::merging::{MergeTargets, SourceKeys};
use super::shared::login::DatabaseSpec;
use super::shared::sql::config::{DatabaseSourceSpec, Rows};
use super::shared::sql::joint_load;
use super::{
    Description, Environment, Load, Receipt, RunContext, Sink, SinkSpec, Source, SourceProfile, SourceSpec, Wanted,
    catalog, files, iceberg, separate_sources,
};
use crate::connectors::registry::database;
use crate::data::error::{Error, Result};
use crate::data::hadoop::HadoopSpec;
use crate::data::schema::Column;
use crate::data::table_checkpoint::{Stream, TableCheckpoint};
use crate::formats::checksum;
use crate::job::Mode;

/// An error, with the number of the table that has caused it.
pub struct TableError {
    /// `None` if leaving one table out would not help.
    pub table: Option<usize>,
    pub error: Error,
}

impl TableError {
    pub fn of(table: usize) -> impl Fn(Error) -> Self {
        move |error| Self { table: Some(table), error }
    }
}

impl From<Error> for TableError {
    fn from(error: Error) -> Self {
        Self { table: None, error }
    }
}

/// What one table of a shared snapshot is read with.
pub struct TableRequest<'a, Spec = SourceSpec> {
    pub spec: &'a Spec,
    pub wanted: Wanted,
    pub environment: Environment,
}

/// Tables that are planned and cut, and a pool of connections that all see one state of them.
pub trait SharedSnapshot: SourceKeys + Send + Sync {
    fn description(&self, table: usize) -> &Description;

    /// An estimate, where the database has one.
    fn bytes(&self, table: usize) -> Option<u64>;

    fn connections(&self) -> usize;

    /// Where it lies in the database's log, if that was [wanted](Wanted::log_position). Only the log reads the text.
    fn log_position(&self) -> Option<&str> {
        None
    }

    /// A source whose readers take a connection from the pool for each split.
    fn source(self: Arc<Self>, table: usize, environment: &Environment) -> Box<dyn Source>;

    /// Frees what it keeps for reading a table that is not read again.
    fn forget(&self, _table: usize) {}

    /// Called after the last table. It fails if what was read turns out not to be from this snapshot.
    fn confirm(&self) -> Result<()>;
}

/// `environment` is the whole job's. Its control ends the connections.
pub fn share_snapshot(
    tables: Vec<TableRequest>,
    environment: &Environment,
) -> Result<Arc<dyn SharedSnapshot>, TableError> {
    if tables.iter().all(|table| matches!(table.spec, SourceSpec::Files(_) | SourceSpec::Iceberg(_))) {
        return separate_sources::open(tables, environment);
    }
    let mut requests = Vec::new();
    for TableRequest { spec, wanted, environment } in tables {
        let SourceSpec::Database(spec) = spec else {
            return Err(cannot_be_listed().into());
        };
        requests.push(TableRequest { spec, wanted, environment });
    }
    let first = requests.first().ok_or_else(|| Error::internal("a snapshot of no table"))?;
    database(&first.spec.database)?.shared_snapshot(requests, environment)
}

const OTHER_WAYS: &str = "Use `ladle import`, `ladle export` or a spec for each table";

/// Where one table of a joint load goes.
pub struct JointTable<'a, Spec = SinkSpec> {
    pub spec: &'a Spec,
    /// For a folder: the table under which a [catalog](super::catalog) lists it.
    pub listed_as: Option<&'a SinkSpec>,
    pub source: SourceProfile,
    /// Set if the target is to keep its checkpoint.
    pub stream: Option<Stream>,
    /// Whether it is also to lose the rows that its source has deleted.
    pub is_merged: bool,
    /// Whether it gets its source's changes, in many small commits.
    pub follows_log: bool,
    pub environment: Environment,
}

impl<'a> JointTable<'a> {
    fn with_spec<Spec>(self, spec: &'a Spec) -> JointTable<'a, Spec> {
        let Self { listed_as, source, stream, is_merged, follows_log, environment, .. } = self;
        JointTable { spec, listed_as, source, stream, is_merged, follows_log, environment }
    }
}

/// What a table's target holds before a run.
#[derive(Default)]
pub struct Holding {
    pub exists: bool,
    pub has_rows: bool,
    /// `None` where they were not counted.
    pub rows: Option<u64>,
    /// Whether this job has made it, and all that is in it.
    pub is_own: bool,
}

/// The targets of several tables, which commit together.
///
/// The engine calls `checkpoint` and `holding`, then `plan`, writes the journal, and calls `open`. For each table that
/// has rows to load it then takes a `sink`, and gives that sink's load back to `add`. The rest is as for any [`Load`].
/// The tables' own loads are prepared by this one, and are never committed.
pub trait JointLoad: Load + MergeTargets {
    /// The checkpoint that the last committed run has left for a table.
    fn checkpoint(&self, table: usize, stream: &Stream) -> Result<Option<TableCheckpoint>>;

    /// Those of any source, also if their rows were moved or removed.
    fn all_checkpoints(&self, table: usize) -> Result<Vec<TableCheckpoint>>;

    fn holding(&self, table: usize, counts_rows: bool) -> Result<Holding>;

    /// Whether it is known to hold rows that were written under other masks than the table now has, or under none.
    fn has_other_masks(&self, table: usize) -> Result<bool>;

    /// The time zone under which its rows were written, where that has decided their values or their partitions.
    fn time_zone_of_rows(&self, table: usize, arriving: &Description) -> Result<Option<String>>;

    /// `Some` if it holds a decimal only with a fixed size, and then the columns that it has so far.
    fn sized_types(&self, _table: usize) -> Result<Option<Vec<Column>>> {
        Ok(None)
    }

    /// The same columns, in the types that the target needs them in before a row is read.
    fn fit(&self, _table: usize, columns: &[Column]) -> Result<Vec<Column>> {
        Ok(columns.to_vec())
    }

    /// Whether it has something to commit even if no table has new rows.
    fn is_behind(&self) -> bool {
        false
    }

    /// Decides what is to be created, given each table as it will arrive. It changes nothing.
    fn plan(&mut self, tables: &[&Description]) -> Result<(), TableError>;

    /// How `open` would change the columns of a table that exists, in words.
    fn alterations(&self, _table: usize) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    fn open(&mut self) -> Result<(), TableError>;

    /// The order in which the tables must be loaded, one at a time. `None` if they can be loaded side by side.
    fn order(&self) -> Option<Vec<usize>>;

    /// `environment` has the table's start, which was not known when the targets were joined.
    fn sink(&self, table: usize, environment: &Environment) -> Result<Box<dyn Sink>>;

    fn add(&self, table: usize, load: StagedTable) -> Result<()>;

    /// Takes the place of [`Load::prepare`], so that an error can name its table.
    fn prepare_tables(&mut self) -> Result<(), TableError>;
}

pub struct StagedTable {
    pub load: Box<dyn Load>,
    pub receipts: Vec<Receipt>,
    pub checkpoint: Option<Arc<TableCheckpoint>>,
}

/// What holds for all tables of a joint load.
pub struct JointRun<'a> {
    pub job_name: &'a str,
    pub is_dry: bool,
    pub time_zone: &'a str,
    pub context: &'a RunContext,
}

impl JointRun<'_> {
    /// Stands for this job and one of its tables, in what the job makes.
    pub fn maker_of(&self, source: &SourceProfile) -> String {
        let maker = serde_json::json!([self.job_name, source.location]);
        format!("{:016x}", checksum::of_bytes(maker.to_string().as_bytes()))
    }
}

/// Connects to the targets, which are all of one kind, and settles a commit that was cut off there.
pub fn join_targets(tables: Vec<JointTable>, run: &JointRun) -> Result<Box<dyn JointLoad>, TableError> {
    let mut folders = Vec::new();
    let mut databases = Vec::new();
    let mut icebergs = Vec::new();
    for table in tables {
        match table.spec {
            SinkSpec::Files(spec) => folders.push(table.with_spec(spec)),
            SinkSpec::Database(spec) => databases.push(table.with_spec(spec)),
            SinkSpec::Iceberg(spec) => icebergs.push(table.with_spec(spec)),
            _ => return Err(not_joinable().into()),
        }
    }
    if !databases.is_empty() {
        return joint_load::connect(databases, run);
    }
    if !icebergs.is_empty() {
        return iceberg::join_tables(&icebergs, run);
    }
    let listed = Vec::from_iter(folders.iter().filter_map(|table| Some((table.listed_as?, table.spec.url.as_str()))));
    let hadoop = &folders[0].environment.options.hadoop;
    let catalog =
        || if listed.is_empty() { Ok(None) } else { catalog::connect(&listed, hadoop, run.context).map(Some) };
    files::join_folders(&folders, &catalog, run)
}

/// The settings that stand for the targets of all tables in a journal, given those of any one.
pub fn whole_target(table: &SinkSpec, duplicates_repeated_rows: bool) -> Result<SinkSpec> {
    match table {
        SinkSpec::Files(spec) => Ok(SinkSpec::Files(files::parent_of(spec, duplicates_repeated_rows)?)),
        SinkSpec::Database(spec) => Ok(SinkSpec::Database(joint_load::schema_of(spec, duplicates_repeated_rows))),
        SinkSpec::Hive(spec) => {
            let table = HiveTable { name: "*".to_owned(), ..spec.table.clone() };
            Ok(SinkSpec::Hive(HiveSinkSpec { overwrite: !duplicates_repeated_rows, ..HiveSinkSpec::new(table) }))
        }
        SinkSpec::Iceberg(spec) => {
            let mode = if duplicates_repeated_rows { Mode::Append } else { Mode::Replace };
            Ok(SinkSpec::Iceberg(IcebergSinkSpec::new(spec.table.whole(), mode)))
        }
        _ => Err(not_joinable()),
    }
}

/// Has two tables keep one copy of the logins that they have in common.
pub fn share_logins(own: (&mut SourceSpec, &mut SinkSpec), other: (&SourceSpec, &SinkSpec)) {
    if let (SourceSpec::Database(own), SourceSpec::Database(other)) = (own.0, other.0)
        && own.database == other.database
    {
        own.database = other.database.clone();
    }
    if let (SinkSpec::Database(own), SinkSpec::Database(other)) = (own.1, other.1)
        && own.database == other.database
    {
        own.database = other.database.clone();
    }
}

/// Reads what a load has written.
pub fn target_as_source(target: &SinkSpec) -> Result<SourceSpec> {
    match target {
        SinkSpec::Files(spec) => {
            Ok(SourceSpec::Files(FileSourceSpec::new(spec.url.clone(), spec.options.format.clone())))
        }
        SinkSpec::Database(spec) => {
            let rows = Rows::Table { table: spec.table.clone(), columns: Vec::new(), filter: None };
            Ok(SourceSpec::Database(DatabaseSourceSpec::new(DatabaseSpec::clone(&spec.database), rows)))
        }
        SinkSpec::Hive(spec) => {
            Ok(SourceSpec::Hive(HiveSourceSpec { table: spec.table.clone(), options: HiveReadOptions::default() }))
        }
        SinkSpec::Iceberg(spec) => Ok(SourceSpec::Iceberg(IcebergSourceSpec::new(spec.table.clone()))),
        _ => Err(not_joinable()),
    }
}

/// The names of the tables beside `any`.
pub fn iceberg_tables(any: &IcebergSourceSpec, hadoop: &HadoopSpec, context: &RunContext) -> Result<Vec<String>> {
    iceberg::table_names(&any.table, hadoop, context)
}

pub fn cannot_be_listed() -> Error {
    Error::invalid("a job of many tables reads a database, a folder or an Iceberg catalog").and(OTHER_WAYS)
}

pub(super) fn not_joinable() -> Error {
    Error::invalid("a job of many tables writes to folders, Hive, Iceberg, PostgreSQL, MySQL, MariaDB or SQLite")
        .and(OTHER_WAYS)
}
