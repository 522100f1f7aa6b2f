//! Where rows come from and go to. Each database or target has a folder, behind [`Source`] and [`Sink`].

pub mod cells;
pub mod config;
mod context;
pub mod files;
pub mod hive;
mod jdbc;
mod mysql;
mod postgres;
mod registry;
mod rehearsal;
pub mod shared;
pub mod spec;
mod sqlite;

use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

pub use self::context::RunContext;
pub use self::files::{
    Verdict, against_folder, against_manifests, expect_inline, imitate, manifest_columns, write_rejects,
};
pub use self::hive::{check_login as check_hive_login, create_table as create_hive_table, server_spec as hive_server};
pub use self::registry::{SinkSpec, SourceSpec};
use self::rehearsal::Rehearsal;
use self::shared::login::{DatabaseSpec, needs_driver};
use self::shared::manifest::{FileFacts, Findings};
use self::shared::sql;
use self::shared::sql::config::{DatabaseSinkSpec, DatabaseSourceSpec};
pub use self::shared::sql::console::{Answer, Console, Descendant, Heading, ListedTable};
use crate::data::batch::{Batch, Deliver};
use crate::data::control::Totals;
use crate::data::error::{Error, Result, quoted};
use crate::data::journal::Phase;
use crate::data::schema::Column;
use crate::data::target::Target;
use crate::data::yarn::{Joining, Share, Sharing};
use crate::engine::TransferSpec;
use crate::formats::values::Conventions;

/// What the connectors of one run share.
#[derive(Clone)]
pub struct Environment {
    pub spec: Arc<TransferSpec>,
    pub context: RunContext,
    pub conventions: Conventions,
    pub findings: Arc<Mutex<Findings>>,
    /// In a task on YARN.
    pub share: Option<Arc<Share>>,
}

impl Environment {
    /// Whether other processes read its splits.
    fn is_coordinator(&self) -> bool {
        self.spec.is_on_yarn() && self.share.is_none()
    }

    /// How many readers these splits get in this process.
    fn readers_for(&self, splits: usize) -> usize {
        if self.is_coordinator() { 1 } else { splits.min(self.spec.parallelism.connections.get().into()).max(1) }
    }

    fn given_splits(&self) -> Option<&Sharing> {
        self.share.as_ref().map(|share| &share.splits)
    }

    /// The name of the snapshot that a task must join.
    fn given_snapshot(&self) -> Option<&String> {
        if let Joining::Joinable(name) = &self.given_splits()?.snapshot { Some(name) } else { None }
    }

    /// What [`Load::share_out`] has given.
    fn given_load<T: serde::de::DeserializeOwned>(&self) -> Result<Option<T>> {
        self.share.as_ref().map(|share| T::deserialize(&share.load).map_err(Error::internal)).transpose()
    }
}

pub trait Source: Send {
    /// The columns of every batch. Files have no types of their own, and take those that `wanted` gives.
    fn describe(&mut self, wanted: Option<&Target>) -> Result<Vec<Column>>;
    /// Fixes the snapshot, and cuts it into splits.
    fn open(self: Box<Self>) -> Result<Reading>;
}

#[derive(Default)]
pub struct Reading {
    /// What each reads: a statement, or a file.
    pub splits: Vec<String>,
    /// None where an incremental read has nothing to do. Each gets a thread, and any of them can read any split.
    pub readers: Vec<Box<dyn Reader>>,
    /// Where an incremental read ends, unless it has found nothing new.
    pub mark: Option<String>,
    /// The source's own count, where the spec asks for validation.
    pub counted_rows: Option<u64>,
    pub sharing: Sharing,
}

pub trait Reader: Send {
    fn read(&mut self, split: usize, deliver: Deliver) -> Result<()>;

    /// Replaces its connection by one in the same snapshot. `false` where that cannot be joined.
    fn rejoin(&mut self) -> bool {
        false
    }

    /// Called once all splits are read.
    fn retire(self: Box<Self>) {}
}

pub trait Sink: Send {
    /// `None` where the sink takes any columns.
    fn target(&self) -> Option<&Target>;
    /// Refuses columns that it could not write. It changes nothing.
    fn check(&mut self, columns: &[Column]) -> Result<()>;
    /// Prepares to write batches of `columns`. Nothing is changed until the first writer opens.
    fn begin(self: Box<Self>, columns: &[Column], journalled: bool) -> Result<Box<dyn Load>>;
    /// For a scan: a load that meets the losses which a real one would, and changes nothing. It is never committed.
    fn rehearse(self: Box<Self>, _columns: &[Column]) -> Result<Box<dyn Load>> {
        Ok(Rehearsal::of(|_| Ok(())))
    }
    /// In a task: a load whose commit only leaves its rows where the coordinator can take them in.
    fn begin_attempt(self: Box<Self>, _columns: &[Column], _attempt: u64) -> Result<Box<dyn Load>> {
        Err(takes_no_tasks())
    }
}

fn takes_no_tasks() -> Error {
    Error::internal("tasks cannot write to this target")
}

/// What one try at a task has written.
#[derive(Serialize, Deserialize)]
pub struct Attempt {
    pub number: u64,
    pub receipts: Vec<Receipt>,
    /// That of its load.
    pub footprint: serde_json::Value,
}

/// One run's writes, which become visible together or not at all.
pub trait Load: Send + Sync {
    /// What `recover` needs to find this load after a crash.
    fn footprint(&self) -> serde_json::Value;
    fn writer(&self, part: usize) -> Result<Box<dyn Writer + '_>>;
    /// The parts that an earlier run has written.
    fn finished_parts(&self) -> &[Receipt] {
        &[]
    }
    /// Is told of each part as it ends.
    fn part_finished(&self, _receipt: &Receipt) -> Result<()> {
        Ok(())
    }
    /// Takes its rows from a table, in place of from writers.
    fn adopt(&mut self, _table: &str, _names: &str, _rows: u64) -> Result<()> {
        Err(Error::internal("this target takes no rows from a table"))
    }
    /// Makes a place for tasks to write to, in place of writers here, and tells it.
    fn share_out(&mut self) -> Result<serde_json::Value> {
        Err(takes_no_tasks())
    }
    /// Takes what these have written, and nothing of any other attempt.
    fn take_in(&mut self, _attempts: &[Attempt]) -> Result<()> {
        Err(takes_no_tasks())
    }
    /// Does all that can fail before the commit.
    fn prepare(&mut self, receipts: &[Receipt]) -> Result<()>;
    /// After an error, `recover` says whether it took effect.
    fn commit(&mut self) -> Result<()>;
    /// Undoes the writes, or says what it could not undo.
    fn abort(&mut self) -> Result<()>;
    /// Removes what the commit has made needless.
    fn tidy(&mut self) -> Result<()> {
        Ok(())
    }
}

pub trait Writer: Send {
    /// After an error about a row, it has taken none.
    fn write(&mut self, batch: &Batch) -> Result<()>;
    fn finish(self: Box<Self>) -> Result<Receipt>;

    /// Removes what it has written, so that its part can start again. `false` where it cannot.
    fn discard(self: Box<Self>) -> bool {
        false
    }
}

/// What one writer has written aside.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Receipt {
    pub part: usize,
    /// A table's has one, without a name.
    pub files: Vec<FileFacts>,
}

impl Receipt {
    pub fn rows(&self) -> u64 {
        self.files.iter().map(|file| file.rows).sum()
    }
}

/// What became of a run that did not see its own end.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Recovered {
    Committed(Totals),
    RolledBack,
    /// The target will never tell, for this reason. One that cannot tell yet gives an error.
    Unknown(String),
}

/// A load that was cut short.
pub struct UnfinishedLoad<'a> {
    pub phase: Phase,
    pub totals: Totals,
    pub footprint: &'a serde_json::Value,
    /// Writes the outcome down. Called before the evidence for it is removed.
    pub settle: &'a dyn Fn(Phase) -> Result<()>,
}

impl UnfinishedLoad<'_> {
    fn footprint<T: serde::de::DeserializeOwned>(&self) -> Result<T> {
        T::deserialize(self.footprint).map_err(|error| Error::storage(format!("the run's journal is damaged: {error}")))
    }
}

/// A kind of database.
pub trait Database: Sync {
    fn check_login(&self, spec: &DatabaseSpec, context: &RunContext) -> Result<()>;
    fn console(&self, spec: &DatabaseSpec, context: &RunContext, time_zone: &str) -> Result<Box<dyn Console>>;
    fn source(&self, spec: &DatabaseSourceSpec, environment: &Environment) -> Result<Box<dyn Source>>;
    fn sink(&self, spec: &DatabaseSinkSpec, environment: &Environment) -> Result<Box<dyn Sink>>;
    /// What makes a table for rows that need not survive a crash. `None` where several writers cannot load at once.
    fn plain_table_statement(&self) -> Option<&'static str> {
        None
    }
    /// Whether a load that had begun to commit did so.
    fn recover(&self, spec: &DatabaseSinkSpec, context: &RunContext, remains: &UnfinishedLoad) -> Result<Recovered>;
}

const DATABASES: &[(&str, &dyn Database)] = &[
    ("jdbc:postgresql:", &postgres::Postgres),
    ("jdbc:mysql:", &mysql::MySql),
    ("jdbc:mariadb:", &mysql::MySql),
    ("jdbc:sqlite:", &sqlite::Sqlite),
];

fn database(spec: &DatabaseSpec) -> Result<&'static dyn Database> {
    if spec.is_bridged() {
        return Ok(&jdbc::Jdbc);
    }
    let url = spec.url.to_ascii_lowercase();
    let found = DATABASES.iter().find(|(prefix, _)| url.starts_with(prefix));
    found.map(|(_, database)| *database).ok_or_else(|| {
        // Other drivers keep passwords further along the URL.
        let start: Vec<_> = spec.url.split([':', '/', ';', '@', ' ']).take(2).collect();
        let prefixes: Vec<_> = DATABASES.iter().map(|(prefix, _)| *prefix).collect();
        Error::invalid(format!(
            "Ladle has no connector for a URL that starts with {}. Start it with one of {}, or with jdbc:KIND: for a JDBC driver",
            quoted(start.join(":")),
            prefixes.join(" ")
        ))
    })
}

pub fn check_login(spec: &DatabaseSpec, context: &RunContext) -> Result<()> {
    database(spec)?.check_login(spec, context)
}

pub fn console(spec: &DatabaseSpec, context: &RunContext, time_zone: &str) -> Result<Box<dyn Console>> {
    database(spec)?.console(spec, context, time_zone)
}

/// Until this has passed, a URL may hold a password anywhere, and must not be shown or stored.
pub fn check_url(spec: &DatabaseSpec) -> Result<()> {
    database(spec)?;
    let has_no_hosts = needs_driver(&spec.url) || spec.url.to_ascii_lowercase().starts_with("jdbc:sqlite:");
    if has_no_hosts { Ok(()) } else { hosts_of(spec).map(drop) }
}

/// The hosts that a login goes to, exactly as a connector reads them from the URL.
pub fn hosts_of(spec: &DatabaseSpec) -> Result<Vec<String>> {
    Ok(sql::url::hosts_and_database(&spec.url, 0)?.0.iter().map(|host| host.to_string().to_lowercase()).collect())
}

pub fn source(environment: &Environment) -> Result<Box<dyn Source>> {
    match &environment.spec.source {
        SourceSpec::Database(spec) => database(&spec.database)?.source(spec, environment),
        SourceSpec::Files(spec) => files::source(spec, environment),
        SourceSpec::Hive(spec) => hive::source(spec, environment),
    }
}

pub fn sink(environment: &Environment) -> Result<Box<dyn Sink>> {
    match &environment.spec.sink {
        SinkSpec::Database(spec) => {
            let database = database(&spec.database)?;
            Ok(sql::staged::with_writers(database.sink(spec, environment)?, database, spec, environment))
        }
        SinkSpec::Files(spec) => files::sink(spec, environment),
        SinkSpec::Hive(spec) => hive::sink(spec, environment),
        SinkSpec::Cells(spec) => cells::sink(spec, environment),
    }
}

/// Finishes or undoes a load, and says which.
pub fn recover(spec: &TransferSpec, context: &RunContext, remains: &UnfinishedLoad) -> Result<Recovered> {
    let sink = match &spec.sink {
        SinkSpec::Files(sink) => return files::recover(sink, spec, context, remains),
        SinkSpec::Hive(sink) => return hive::recover(sink, spec, context, remains),
        SinkSpec::Cells(sink) => return cells::recover(sink, remains),
        SinkSpec::Database(sink) => sink,
    };
    let recovered = match remains.phase {
        Phase::Committed => Recovered::Committed(remains.totals),
        _ => sql::two_phase::recover(database(&sink.database)?, sink, context, remains)?,
    };
    sql::staged::drop_stage(&sink.database, context, remains.footprint).map(|()| recovered)
}
