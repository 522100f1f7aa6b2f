//! A load over several connections. They fill a table of Ladle's own, and one statement then moves its rows on.
//!
//! That table has no keys, so the writers cannot wait for each other, and the target still gets one commit.

use std::sync::{Mutex, OnceLock};

use tracing::info;
use uuid::Uuid;

use super::attempts::{self, AttemptLoad, Numbering};
use super::config::{DatabaseSinkSpec, TableName};
use super::sent_rows::{ROW_NUMBER, SentRows};
use super::two_phase::TwoPhaseSink;
use super::{Table, changes};
use crate::connectors::RunContext;
use crate::connectors::shared::login::DatabaseSpec;
use crate::connectors::{self, Attempt, Console, Database, Environment, Load, Receipt, Sink, SinkSpec, Writer};
use crate::data::batch::Batch;
use crate::data::control::lock;
use crate::data::error::{Error, Result};
use crate::data::schema::{Column, ColumnType};
use crate::data::target::Target;
use crate::engine::TransferSpec;

/// In a footprint, beside the keys of the target's own.
const STAGE_KEY: &str = "stage";
/// InnoDB's limit is the lowest.
const MOST_COLUMNS: usize = 1017;

/// Leaves `sink` as it is unless the spec asks for several writers, and they can be used.
pub fn with_writers(
    sink: Box<dyn Sink>,
    database: &'static dyn Database,
    spec: &DatabaseSinkSpec,
    environment: &Environment,
) -> Box<dyn Sink> {
    let safeguards = &environment.spec.safeguards;
    match database.plain_table_statement() {
        _ if safeguards.two_phase_commit => {
            return Box::new(TwoPhaseSink {
                first: sink,
                database,
                spec: spec.clone(),
                environment: environment.clone(),
            });
        }
        _ if safeguards.writers.get() == 1 && !environment.spec.is_on_yarn() => {}
        Some(create) if environment.spec.is_a_plain_insert() => {
            return Box::new(StagedSink {
                sink,
                database,
                create,
                spec: spec.clone(),
                environment: environment.clone(),
            });
        }
        _ => info!(
            "--writers has no effect on SQLite, through a JDBC driver, or with updates, calls, --validate or --reject-dir."
        ),
    }
    sink
}

/// Also after a stop, which would refuse a new connection.
fn connect(spec: &DatabaseSpec, context: &RunContext) -> Result<Box<dyn Console>> {
    connectors::console(spec, &context.with_new_control(), "UTC")
}

pub fn drop_stage(spec: &DatabaseSpec, context: &RunContext, footprint: &serde_json::Value) -> Result<()> {
    let Ok([schema, name]) = serde_json::from_value::<[String; 2]>(footprint[STAGE_KEY].clone()) else { return Ok(()) };
    let drop_it = || {
        let mut console = connect(spec, context)?;
        let stage = Table::new(console.as_ref(), &schema, &name);
        console.end_users_of(&stage)?;
        console.rows(&format!("DROP TABLE IF EXISTS {}", stage.sql)).map(drop)
    };
    drop_it().map_err(|error| error.within(format_args!("the table {name} is left behind")))
}

struct StagedSink {
    sink: Box<dyn Sink>,
    database: &'static dyn Database,
    create: &'static str,
    spec: DatabaseSinkSpec,
    environment: Environment,
}

impl Sink for StagedSink {
    fn target(&self) -> Option<&Target> {
        self.sink.target()
    }

    fn check(&mut self, columns: &[Column]) -> Result<()> {
        self.sink.check(columns)
    }

    fn begin(self: Box<Self>, columns: &[Column], journalled: bool) -> Result<Box<dyn Load>> {
        let Self { sink, database, create, spec, environment } = *self;
        let mut console = connectors::console(&spec.database, &environment.context, "UTC")?;
        let target = Table::find(console.as_mut(), &spec.table)?;
        let stage = Table::new(console.as_ref(), &target.schema, &format!("ladle_stage_{}", Uuid::new_v4().simple()));
        let names: Vec<_> = columns.iter().map(|column| console.quote_name(&column.name)).collect();
        // The places of a task's rows stay in its own process.
        let is_numbered = !environment.spec.is_on_yarn() && columns.len() < MOST_COLUMNS;
        // A number this large gives the column 64 bits.
        let number = if environment.spec.is_on_yarn() {
            format!(", {} AS {}", i64::MAX, attempts::COLUMN)
        } else if is_numbered {
            format!(", {} AS {}", i64::MAX, console.quote_name(ROW_NUMBER))
        } else {
            String::new()
        };
        // The outer join lets every column be NULL.
        let create = format!(
            "{create} {} AS SELECT t.{}{number} FROM (SELECT 1) AS one LEFT JOIN {} AS t ON 1 = 0 LIMIT 0",
            stage.sql,
            names.join(", t."),
            target.sql
        );
        let names = names.join(", ");
        let main = sink.begin(columns, journalled)?;
        let mut columns = columns.to_vec();
        columns.extend(is_numbered.then(|| Column::new(ROW_NUMBER, ColumnType::Int64)));
        let mut footprint = main.footprint();
        footprint[STAGE_KEY] = serde_json::json!([stage.schema, stage.name]);
        Ok(Box::new(StagedLoad {
            main: Some(main),
            writers: OnceLock::new(),
            sent: is_numbered.then(Mutex::default),
            rows: stage.sql.clone(),
            database,
            create,
            stage,
            names,
            columns,
            footprint,
            spec,
            environment,
        }))
    }

    fn begin_attempt(self: Box<Self>, columns: &[Column], attempt: u64) -> Result<Box<dyn Load>> {
        let table = self.environment.given_load()?.ok_or_else(|| Error::internal("no table is shared"))?;
        let columns = [columns, &[Column::new(attempts::COLUMN, ColumnType::Int64)]].concat();
        Ok(Box::new(AttemptLoad {
            load: load_of(table, &columns, self.database, &self.spec, &self.environment)?,
            attempt,
        }))
    }
}

/// One more connection that loads the run's own table.
fn load_of(
    table: TableName,
    columns: &[Column],
    database: &dyn Database,
    target: &DatabaseSinkSpec,
    environment: &Environment,
) -> Result<Box<dyn Load>> {
    let mut spec = DatabaseSinkSpec { table, ..target.clone() };
    spec.options.columns.clear();
    spec.options.stage = None;
    let whole = TransferSpec { sink: SinkSpec::Database(spec.clone()), ..TransferSpec::clone(&environment.spec) };
    database.sink(&spec, &Environment { spec: whole.into(), ..environment.clone() })?.begin(columns, false)
}

struct StagedLoad {
    /// `None` once its connection is closed.
    main: Option<Box<dyn Load>>,
    /// Begun with the first batch, since the journal names their table only by then.
    writers: OnceLock<Result<Vec<Box<dyn Load>>>>,
    /// Set where the rows are numbered, so that an error can name the place of one.
    sent: Option<Mutex<SentRows>>,
    database: &'static dyn Database,
    create: String,
    stage: Table,
    /// What follows FROM to give the rows that count.
    rows: String,
    names: String,
    columns: Vec<Column>,
    footprint: serde_json::Value,
    spec: DatabaseSinkSpec,
    environment: Environment,
}

impl StagedLoad {
    fn create_stage(&self) -> Result<TableName> {
        let created = connectors::console(&self.spec.database, &self.environment.context, "UTC")?.rows(&self.create);
        created.map_err(|error| error.within("several writers need a table of their own beside the target"))?;
        Ok(TableName { schema: Some(self.stage.schema.clone()), name: self.stage.name.clone() })
    }

    fn begin_writers(&self) -> Result<Vec<Box<dyn Load>>> {
        let table = self.create_stage()?;
        let count = self.environment.spec.safeguards.writers;
        info!("Loading through {} over {count} connections", self.stage.title());
        (0..count.get())
            .map(|_| load_of(table.clone(), &self.columns, self.database, &self.spec, &self.environment))
            .collect()
    }

    fn main(&mut self) -> Result<&mut Box<dyn Load>> {
        self.main.as_mut().ok_or_else(|| Error::internal("the load has ended"))
    }
}

impl Load for StagedLoad {
    fn footprint(&self) -> serde_json::Value {
        self.footprint.clone()
    }

    fn writer(&self, part: usize) -> Result<Box<dyn Writer + '_>> {
        let writers = self.writers.get_or_init(|| self.begin_writers()).as_ref().map_err(Clone::clone)?;
        let writer = writers[part % writers.len()].writer(part)?;
        Ok(match &self.sent {
            Some(sent) => Numbering::boxed(writer, |batch: &Batch| lock(sent).number(batch)),
            None => writer,
        })
    }

    fn share_out(&mut self) -> Result<serde_json::Value> {
        self.create_stage().map(|table| serde_json::json!(table))
    }

    fn take_in(&mut self, attempts: &[Attempt]) -> Result<()> {
        self.rows = attempts::rows_of(attempts, &self.stage.sql);
        Ok(())
    }

    fn prepare(&mut self, receipts: &[Receipt]) -> Result<()> {
        for mut writer in self.writers.take().transpose()?.unwrap_or_default() {
            writer.prepare(&[]).and_then(|()| writer.commit())?;
        }
        let sent = receipts.iter().map(Receipt::rows).sum();
        let stage = self.rows.clone();
        let names = self.names.clone();
        let held = changes::count(
            connectors::console(&self.spec.database, &self.environment.context, "UTC")?.as_mut(),
            &stage,
        )?;
        if held != sent {
            return Err(Error::database(format!("{sent} rows were sent, but {} holds {held}", self.stage.title())));
        }
        self.main()?.adopt(&stage, &names, sent)?;
        self.main()?.prepare(receipts).map_err(|mut error| match &self.sent {
            Some(sent) => lock(sent).locate(error.take_row().map(|row| row as u64), error),
            None => error,
        })
    }

    fn commit(&mut self) -> Result<()> {
        self.main()?.commit()
    }

    fn abort(&mut self) -> Result<()> {
        self.main()?.abort().and_then(|()| self.tidy())
    }

    fn tidy(&mut self) -> Result<()> {
        (self.main, self.writers) = Default::default();
        drop_stage(&self.spec.database, &self.environment.context, &self.footprint)
    }
}
