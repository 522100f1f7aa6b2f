//! HBase and Accumulo, through the bridge and their own clients. Neither can commit many rows at once.

pub mod config;
mod rows;
mod session;

use tracing::info;

use self::config::CellSinkSpec;
use self::rows::CellEncoder;
use super::shared::sql::Session;
use super::shared::sql::load::{self, TableLoad, Transaction};
use super::{Description, Environment, Load, LoadStart, Recovered, Sink, SourceProfile, UnfinishedLoad};
use crate::bridge::{Channel, Request};
use crate::data::batch::Batch;
use crate::data::error::{Error, Result, quoted};
use crate::data::journal::Phase;
use crate::data::schema::Column;
use crate::data::target::Target;

const AGAIN: &str = "Another run writes the same cells again, and so repeats no row";

fn cannot_write(spec: &CellSinkSpec, error: Error) -> Error {
    error.within(format_args!("cannot write to {}", spec.to_string().escape_debug()))
}

struct CellSink {
    spec: CellSinkSpec,
    /// The column that the source is split by, if the user has named one.
    split_by: Option<String>,
    environment: Environment,
    /// Set by `check`, so that a run without a usable row key fails before Java is started.
    checked: Option<Checked>,
}

struct Checked {
    channel: Channel,
    row_key: Vec<String>,
    encoder: CellEncoder,
}

impl CellSink {
    fn new(spec: &CellSinkSpec, source: &SourceProfile, environment: &Environment) -> Self {
        Self { spec: spec.clone(), split_by: source.split_by.clone(), environment: environment.clone(), checked: None }
    }

    fn row_key(&self, primary_key: &[String]) -> Result<Vec<String>> {
        if !self.spec.row_key.is_empty() {
            return Ok(self.spec.row_key.clone());
        }
        if let Some(column) = &self.split_by {
            return Ok(vec![column.rsplit('.').next().unwrap_or_default().to_owned()]);
        }
        let found = match primary_key {
            [_] => return Ok(primary_key.to_vec()),
            [] => "no primary key".to_owned(),
            // Sqoop takes the first of several, and so keeps one row for each of its values.
            _ => format!("the primary key {}", primary_key.join(",").escape_debug()),
        };
        Err(Error::invalid(format!("the source has {found}")).hint("Name the row key's columns with {target.row_key}"))
    }

    /// Starts the store's client, and checks that the table and its family exist or may be created.
    fn open(&self) -> Result<Channel> {
        let mut channel = session::open(&self.spec, &self.environment)?;
        let [has_table, has_family] = channel.call(&Request::new("look"))?.words()?.map(|word| word == "true");
        if has_family || self.spec.create_table {
            return Ok(channel);
        }
        let missing = if has_table {
            format!("it has no family {}", quoted(&self.spec.family))
        } else {
            "it does not exist".to_owned()
        };
        Err(Error::invalid(missing).hint("Create it, or give {target.create_table}"))
    }

    fn take_checked(&mut self) -> Result<Checked> {
        self.checked.take().ok_or_else(|| Error::internal("the columns were not checked"))
    }
}

impl Sink for CellSink {
    fn target(&self) -> Option<&Target> {
        None
    }

    fn check(&mut self, columns: &[Column], source: &Description) -> Result<()> {
        let row_key = self.row_key(&source.primary_key)?;
        let channel = self.open().map_err(|error| cannot_write(&self.spec, error))?;
        let codec_context = &self.environment.codec_context;
        let encoder = CellEncoder::new(columns, &row_key, &source.primary_key, &self.spec.store, codec_context)?;
        self.checked = Some(Checked { channel, row_key, encoder });
        Ok(())
    }

    fn rehearse(mut self: Box<Self>, _columns: &[Column]) -> Result<Box<dyn Load>> {
        Ok(load::only_encoding(self.take_checked()?.encoder))
    }

    fn begin(mut self: Box<Self>, _start: &LoadStart) -> Result<Box<dyn Load>> {
        let Checked { channel, row_key, encoder } = self.take_checked()?;
        info!("The row key is {}", row_key.join("_").escape_debug());
        let mut writing = Writing { channel, spec: self.spec.clone(), sent: 0 };
        writing.call(&Request::new("begin").list(encoder.qualifiers()).text(self.spec.create_table))?;
        Ok(TableLoad::boxed(encoder, writing, &self.environment))
    }
}

struct Writing {
    channel: Channel,
    spec: CellSinkSpec,
    sent: u64,
}

impl Writing {
    fn call(&mut self, request: &Request) -> Result<()> {
        self.channel.call(request).map_err(|error| cannot_write(&self.spec, error))?;
        Ok(())
    }
}

impl Transaction<Request> for Writing {
    fn recovery_record(&self) -> serde_json::Value {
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

fn recover(spec: &CellSinkSpec, unfinished: &UnfinishedLoad) -> Result<Recovered> {
    match (unfinished.phase, spec.store.is_bulk()) {
        (Phase::Writing, true) => Ok(Recovered::RolledBack),
        (Phase::Committed, _) => Ok(Recovered::Committed(unfinished.totals)),
        // Every cell was durable before the journal said that the run commits.
        (Phase::Committing, false) => unfinished.settle_as_committed(),
        _ => Ok(Recovered::Unknown(format!("{} keeps the cells that it got. {AGAIN}", spec.store.name()))),
    }
}
