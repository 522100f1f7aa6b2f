//! HBase and Accumulo, through the bridge and their own clients. Neither can commit many rows at once.

pub mod config;
mod rows;
mod session;

use tracing::info;

use self::config::CellSinkSpec;
use self::rows::CellEncoder;
use super::shared::sql::config::{DatabaseSourceSpec, Rows};
use super::shared::sql::load::{RowEncoder, TableLoad, Transaction};
use super::shared::sql::{Session, Table};
use super::{Environment, Load, Recovered, Rehearsal, Sink, SourceSpec, UnfinishedLoad};
use crate::bridge::{Channel, Request};
use crate::data::batch::Batch;
use crate::data::error::{Error, Result, quoted};
use crate::data::journal::Phase;
use crate::data::schema::Column;
use crate::data::target::Target;

const AGAIN: &str = "Another run writes the same cells again, and so repeats no row";

pub fn sink(spec: &CellSinkSpec, environment: &Environment) -> Result<Box<dyn Sink>> {
    let primary_key = primary_key(environment)?;
    let key = row_key(spec, &primary_key, environment)?;
    let store = spec.store.name();
    let failed = |error: Error| error.within(format_args!("cannot write to {}", spec.to_string().escape_debug()));
    let mut channel = session::open(spec, environment).map_err(failed)?;
    let [has_table, has_family] =
        channel.call(&Request::new("look")).map_err(failed)?.words()?.map(|word| word == "true");
    if !(has_family || spec.create_table) {
        let missing = if has_table {
            format!("it has no family {}", quoted(&spec.family))
        } else {
            "it does not exist".to_owned()
        };
        return Err(failed(Error::invalid(format!(
            "{missing}. Create it, or give --{}-create-table",
            store.to_lowercase()
        ))));
    }
    Ok(Box::new(CellSink { channel, key, primary_key, spec: spec.clone(), environment: environment.clone() }))
}

/// Empty where the source has none.
fn primary_key(environment: &Environment) -> Result<Vec<String>> {
    let SourceSpec::Database(DatabaseSourceSpec { database, rows: Rows::Table { table, .. }, .. }) =
        &environment.spec.source
    else {
        return Ok(Vec::new());
    };
    let mut console = super::console(database, &environment.context, &environment.spec.time_zone)?;
    let table = Table::find(console.as_mut(), table)?;
    console.primary_key(&table)
}

fn row_key(spec: &CellSinkSpec, primary_key: &[String], environment: &Environment) -> Result<Vec<String>> {
    if !spec.row_key.is_empty() {
        return Ok(spec.row_key.clone());
    }
    if let SourceSpec::Database(DatabaseSourceSpec { split_by: Some(column), .. }) = &environment.spec.source {
        return Ok(vec![column.rsplit('.').next().unwrap_or_default().to_owned()]);
    }
    let found = match primary_key {
        [_] => return Ok(primary_key.to_vec()),
        [] => "no primary key".to_owned(),
        // Sqoop takes the first of several, and so keeps one row for each of its values.
        _ => format!("the primary key {}", primary_key.join(",").escape_debug()),
    };
    let store = spec.store.name().to_lowercase();
    Err(Error::invalid(format!("the source has {found}. Name the row key's columns with --{store}-row-key")))
}

struct CellSink {
    channel: Channel,
    key: Vec<String>,
    /// That of the source.
    primary_key: Vec<String>,
    spec: CellSinkSpec,
    environment: Environment,
}

impl CellSink {
    fn encoder(&self, columns: &[Column]) -> Result<CellEncoder> {
        CellEncoder::new(columns, &self.key, &self.primary_key, &self.spec.store, &self.environment.conventions)
    }
}

impl Sink for CellSink {
    fn target(&self) -> Option<&Target> {
        None
    }

    fn check(&mut self, columns: &[Column]) -> Result<()> {
        self.encoder(columns).map(drop)
    }

    fn rehearse(self: Box<Self>, columns: &[Column]) -> Result<Box<dyn Load>> {
        let encoder = self.encoder(columns)?;
        Ok(Rehearsal::of(move |batch| encoder.encode(batch, &mut Request::default()).map(drop)))
    }

    fn begin(mut self: Box<Self>, columns: &[Column], _journalled: bool) -> Result<Box<dyn Load>> {
        let encoder = self.encoder(columns)?;
        info!("The row key is {}", self.key.join("_").escape_debug());
        let begun = self.channel.call(&Request::new("begin").list(encoder.qualifiers()).text(self.spec.create_table));
        begun
            .map_err(|error| error.within(format_args!("cannot write to {}", self.spec.to_string().escape_debug())))?;
        let Self { channel, spec, environment, .. } = *self;
        Ok(TableLoad::boxed(encoder, Writing { channel, spec, sent: 0 }, &environment))
    }
}

struct Writing {
    channel: Channel,
    spec: CellSinkSpec,
    sent: u64,
}

impl Writing {
    fn call(&mut self, request: &Request) -> Result<()> {
        let failed =
            |error: Error| error.within(format_args!("cannot write to {}", self.spec.to_string().escape_debug()));
        self.channel.call(request).map(drop).map_err(failed)
    }
}

impl Transaction<Request> for Writing {
    fn footprint(&self) -> serde_json::Value {
        serde_json::json!({})
    }

    fn send(&mut self, request: &Request, batch: &Batch) -> Result<()> {
        self.sent += batch.rows as u64;
        self.call(request)
    }

    fn undoable(&mut self) -> Option<&mut dyn Session> {
        None
    }

    fn flush(&mut self) -> Result<()> {
        Ok(())
    }

    fn prepare(&mut self) -> Result<()> {
        self.call(&Request::new("flush"))
    }

    fn commit(&mut self) -> Result<()> {
        self.call(&Request::new("commit"))
    }

    /// Closing the channel removes the files of a bulk load.
    fn abort(&mut self) -> Result<()> {
        if self.sent == 0 || self.spec.store.is_bulk() {
            return Ok(());
        }
        let table = self.spec.to_string();
        Err(Error::database(format!(
            "up to {} rows were written to {}, and stay. {AGAIN}",
            self.sent,
            table.escape_debug()
        )))
    }
}

pub fn recover(spec: &CellSinkSpec, remains: &UnfinishedLoad) -> Result<Recovered> {
    match (remains.phase, spec.store.is_bulk()) {
        (Phase::Writing, true) => Ok(Recovered::RolledBack),
        (Phase::Committed, _) => Ok(Recovered::Committed(remains.totals)),
        // Every cell was durable before that.
        (Phase::Committing, false) => (remains.settle)(Phase::Committed).map(|()| Recovered::Committed(remains.totals)),
        _ => Ok(Recovered::Unknown(format!("{} keeps the cells that it got. {AGAIN}", spec.store.name()))),
    }
}
