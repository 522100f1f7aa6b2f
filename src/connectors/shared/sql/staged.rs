//! A load over several connections. They fill a table of Ladle's own, and one statement then moves its rows on.
//!
//! That table has no keys, so the writers cannot wait for each other, and the target still gets one commit.

use std::sync::{Mutex, OnceLock};

use serde::Deserialize;
use serde_json::Value;
use tracing::info;

use super::attempts::{self, AttemptLoad, Numbering};
use super::config::{DatabaseSinkSpec, LoadMode, TableName};
use super::one_server::OneServer;
use super::sent_rows::{ROW_NUMBER, SentRows};
use super::two_phase::TwoPhaseSink;
use super::{Database, Table, changes};
use crate::connectors::registry::database;
use crate::connectors::shared::login::DatabaseSpec;
use crate::connectors::{
    Adoption, Attempt, Console, Description, DistributedLoad, DistributedSink, Environment, Load, LoadStart, ReadPlan,
    Receipt, RunContext, Sink, SourceProfile, Writer,
};
use crate::data::batch::Batch;
use crate::data::control::lock;
use crate::data::error::{Error, Result};
use crate::data::schema::{Column, ColumnType};
use crate::data::target::Target;

/// The key of the staging table's name in a recovery record, beside the keys of the target's own load.
const STAGE_KEY: &str = "stage";
/// The same for the name of the staging table's server.
const STAGE_SERVER_KEY: &str = "stage_server";
/// InnoDB's limit is the lowest.
const MOST_COLUMNS: usize = 1017;

/// Creates a table with the columns of a query that gives no row.
pub type CreateStage = fn(&mut dyn Console, &Table, &str) -> Result<()>;

/// Gives the database's own sink, or one that loads over several connections if the run asks for that.
pub fn connect(
    database: &'static dyn Database,
    spec: &DatabaseSinkSpec,
    source: &SourceProfile,
    environment: &Environment,
) -> Result<Box<dyn Sink>> {
    let connector = Connector::new(database, spec, source, environment);
    let sink = connector.sink()?;
    let options = &environment.options;
    if options.safeguards.two_phase_commit {
        return Ok(Box::new(TwoPhaseSink { first: sink, connector }));
    }
    if options.safeguards.writers.get() == 1 && !options.is_on_yarn() {
        return Ok(sink);
    }
    let is_a_plain_insert = spec.mode == LoadMode::Insert && !options.validate && options.safeguards.rejects.is_none();
    if is_a_plain_insert && let Some(create) = database.stage_creator() {
        return Ok(Box::new(StagedSink { sink, connector, create, task: None }));
    }
    info!(
        "The number of writers has no effect on SQLite, through a JDBC driver, or with updates, a replacement, calls, validation or rejects."
    );
    Ok(sink)
}

impl DistributedSink for DatabaseSinkSpec {
    fn connect_task(
        &self,
        source: &SourceProfile,
        shared: &Value,
        attempt: u64,
        environment: &Environment,
    ) -> Result<Box<dyn Sink>> {
        let connector = Connector::new(database(&self.database)?, self, source, environment);
        let create = connector.database.stage_creator();
        let create = create.ok_or_else(|| Error::internal("this database has no staging tables"))?;
        let stage = TableName::deserialize(shared).map_err(Error::internal)?;
        Ok(Box::new(StagedSink { sink: connector.sink()?, connector, create, task: Some((stage, attempt)) }))
    }
}

/// Opens the connections of one run to its target.
pub struct Connector {
    pub database: &'static dyn Database,
    spec: DatabaseSinkSpec,
    source: SourceProfile,
    server: OneServer,
    pub environment: Environment,
}

impl Connector {
    fn new(
        database: &'static dyn Database,
        spec: &DatabaseSinkSpec,
        source: &SourceProfile,
        environment: &Environment,
    ) -> Self {
        Self {
            database,
            spec: spec.clone(),
            source: source.clone(),
            server: OneServer::default(),
            environment: environment.clone(),
        }
    }

    pub fn sink(&self) -> Result<Box<dyn Sink>> {
        self.database.sink(&self.spec, &self.source, &self.environment, &self.server)
    }

    fn console(&self) -> Result<Box<dyn Console>> {
        self.database.load_console(&self.spec.database, &self.environment.context, &self.server)
    }

    /// Its transaction needs no recovery, since the staging table is dropped whatever becomes of the run.
    fn load_into_stage(&self, stage: TableName, columns: &[Column]) -> Result<Box<dyn Load>> {
        let mut spec = DatabaseSinkSpec { table: stage, ..self.spec.clone() };
        spec.options.columns.clear();
        spec.options.stage = None;
        let sink = self.database.sink(&spec, &self.source, &self.environment, &self.server)?;
        sink.begin(&LoadStart { columns, plan: &ReadPlan::default(), is_journalled: false })
    }
}

fn with_stage(mut record: Value, stage: &Table, server: &OneServer) -> Value {
    record[STAGE_KEY] = serde_json::json!([stage.schema, stage.name]);
    record[STAGE_SERVER_KEY] = serde_json::json!(server.name());
    record
}

/// Drops the staging table that a recovery record names, if it names one. It also works after a stop.
pub fn drop_stage(database: &dyn Database, spec: &DatabaseSpec, context: &RunContext, record: &Value) -> Result<()> {
    let Ok([schema, name]) = <[String; 2]>::deserialize(&record[STAGE_KEY]) else { return Ok(()) };
    let drop_table = || -> Result<()> {
        let connect = |server: OneServer| database.load_console(spec, &context.with_new_control(), &server);
        let own_server = record[STAGE_SERVER_KEY].as_str().map(OneServer::named).unwrap_or_default();
        // A server that has taken over from that one has the table too.
        let mut console = connect(own_server).or_else(|_| connect(OneServer::default()))?;
        let stage = Table::new(console.as_ref(), &schema, &name);
        console.end_users_of(&stage)?;
        console.run(&format!("DROP TABLE IF EXISTS {}", stage.sql))
    };
    drop_table().map_err(|error| error.within(format_args!("the table {name} is left behind")))
}

fn adoption(load: &mut dyn Load) -> Result<&mut dyn Adoption> {
    load.adoption().ok_or_else(|| Error::internal("this target takes no rows from a table"))
}

struct StagedSink {
    sink: Box<dyn Sink>,
    connector: Connector,
    create: CreateStage,
    /// In a task on YARN: the run's staging table, and the number of this attempt.
    task: Option<(TableName, u64)>,
}

impl Sink for StagedSink {
    fn target(&self) -> Option<&Target> {
        self.sink.target()
    }

    fn check(&mut self, columns: &[Column], source: &Description) -> Result<()> {
        self.sink.check(columns, source)
    }

    fn rehearse(self: Box<Self>, columns: &[Column]) -> Result<Box<dyn Load>> {
        self.sink.rehearse(columns)
    }

    fn begin(self: Box<Self>, start: &LoadStart) -> Result<Box<dyn Load>> {
        let Self { sink, connector, create, task } = *self;
        let mut columns = start.columns.to_vec();
        if let Some((stage, attempt)) = task {
            columns.push(Column::new(attempts::COLUMN, ColumnType::Int64));
            return Ok(Box::new(AttemptLoad { load: connector.load_into_stage(stage, &columns)?, attempt }));
        }
        let mut console = connector.console()?;
        let target = Table::find(console.as_mut(), &connector.spec.table)?;
        let mut main = sink.begin(start)?;
        let stage = Table::new(console.as_ref(), &target.schema, &adoption(main.as_mut())?.claim_stage()?);
        let names: Vec<_> = columns.iter().map(|column| console.quote_name(&column.name)).collect();

        // A number this large gives its column 64 bits.
        let mut number = String::new();
        let mut sent = None;
        if connector.environment.options.is_on_yarn() {
            // Only a task knows where its rows came from, so they bear the attempt's number and not their own.
            number = format!(", {} AS {}", i64::MAX, attempts::COLUMN);
        } else if columns.len() < MOST_COLUMNS {
            number = format!(", {} AS {}", i64::MAX, console.quote_name(ROW_NUMBER));
            columns.push(Column::new(ROW_NUMBER, ColumnType::Int64));
            sent = Some(Mutex::default());
        }
        // The outer join lets every column be NULL.
        let select = format!(
            "SELECT t.{}{number} FROM (SELECT 1) AS one LEFT JOIN {} AS t ON 1 = 0 LIMIT 0",
            names.join(", t."),
            target.sql
        );
        let record = with_stage(main.recovery_record(), &stage, &connector.server);
        Ok(Box::new(StagedLoad {
            main: Some(main),
            writers: OnceLock::new(),
            sent,
            rows: stage.sql.clone(),
            create,
            select,
            stage,
            names: names.join(", "),
            columns,
            record,
            connector,
        }))
    }
}

struct StagedLoad {
    /// The load of the target itself. `None` once its connection is closed.
    main: Option<Box<dyn Load>>,
    /// Begun with the first batch, since only by then does the journal name the staging table.
    writers: OnceLock<Result<Vec<Box<dyn Load>>>>,
    /// Set if the rows are numbered, so that an error can say where a row came from.
    sent: Option<Mutex<SentRows>>,
    create: CreateStage,
    /// A query with the staging table's columns.
    select: String,
    stage: Table,
    /// What follows FROM to give the staged rows that count.
    rows: String,
    /// The target's columns, quoted.
    names: String,
    /// The staging table's columns.
    columns: Vec<Column>,
    record: Value,
    connector: Connector,
}

impl StagedLoad {
    fn create_stage(&self) -> Result<TableName> {
        let created = (self.create)(self.connector.console()?.as_mut(), &self.stage, &self.select);
        created.map_err(|error| error.within("several writers need a table of their own beside the target"))?;
        Ok(TableName { schema: Some(self.stage.schema.clone()), name: self.stage.name.clone() })
    }

    fn begin_writers(&self) -> Result<Vec<Box<dyn Load>>> {
        let table = self.create_stage()?;
        let count = self.connector.environment.options.safeguards.writers;
        info!("Loading through {} over {count} connections", self.stage.title());
        (0..count.get()).map(|_| self.connector.load_into_stage(table.clone(), &self.columns)).collect()
    }

    fn main(&mut self) -> Result<&mut Box<dyn Load>> {
        self.main.as_mut().ok_or_else(|| Error::internal("the load has ended"))
    }

    /// Puts the place of the refused row in front of an error.
    fn locate(&self, mut error: Error) -> Error {
        let Some(sent) = &self.sent else { return error };
        let row = error.take_row().map(|row| row as u64);
        lock(sent).locate(row, error)
    }
}

impl DistributedLoad for StagedLoad {
    fn staging_url(&self) -> Option<String> {
        None
    }

    fn share(&mut self) -> Result<Value> {
        Ok(serde_json::json!(self.create_stage()?))
    }

    fn take_in(&mut self, attempts: &[Attempt], _plan: &ReadPlan) -> Result<()> {
        self.rows = attempts::rows_of(attempts, &self.stage.sql);
        Ok(())
    }
}

impl Load for StagedLoad {
    fn recovery_record(&self) -> Value {
        self.record.clone()
    }

    fn writer(&self, part: usize) -> Result<Box<dyn Writer + '_>> {
        let writers = self.writers.get_or_init(|| self.begin_writers()).as_ref().map_err(Clone::clone)?;
        let writer = writers[part % writers.len()].writer(part)?;
        Ok(match &self.sent {
            Some(sent) => Numbering::boxed(writer, |batch: &Batch| lock(sent).number(batch)),
            None => writer,
        })
    }

    fn distributed(&mut self) -> Option<&mut dyn DistributedLoad> {
        Some(self)
    }

    fn prepare(&mut self, receipts: &[Receipt]) -> Result<()> {
        if let Some(writers) = self.writers.take() {
            for mut writer in writers? {
                writer.prepare(&[])?;
                writer.commit()?;
            }
        }
        let sent = receipts.iter().map(Receipt::rows).sum();
        let held = changes::count(self.connector.console()?.as_mut(), &self.rows)?;
        if held != sent {
            return Err(Error::database(format!("{sent} rows were sent, but {} holds {held}", self.stage.title())));
        }
        let main = self.main.as_mut().ok_or_else(|| Error::internal("the load has ended"))?;
        adoption(main.as_mut())?.adopt(&self.rows, &self.names, sent);
        self.main()?.prepare(receipts).map_err(|error| self.locate(error))?;
        self.record = with_stage(self.main()?.recovery_record(), &self.stage, &self.connector.server);
        Ok(())
    }

    fn commit(&mut self) -> Result<()> {
        self.main()?.commit()
    }

    fn abort(&mut self) -> Result<()> {
        self.main()?.abort()?;
        self.tidy()
    }

    fn tidy(&mut self) -> Result<()> {
        // An open connection could hold a lock on the staging table.
        self.main = None;
        self.writers = OnceLock::new();
        let Connector { database, spec, environment, .. } = &self.connector;
        drop_stage(*database, &spec.database, &environment.context, &self.record)
    }
}
