//! A task on YARN writes its files straight into the run's folder, and tells the coordinator of them.

use serde::Deserialize;
use serde_json::Value;

use super::data_files::{Layout, Writers};
use super::files::Files;
use super::recovery::RECORD_KEY;
use crate::connectors::{Description, Environment, Load, LoadStart, Receipt, Sink, Writer};
use crate::data::error::{Error, Result};
use crate::data::schema::Column;
use crate::data::target::Target;

/// `shared` is what the coordinator's load has given.
pub fn connect(shared: &Value, environment: &Environment) -> Result<Box<dyn Sink>> {
    let layout = Layout::deserialize(&shared[RECORD_KEY]).map_err(Error::internal)?;
    Ok(Box::new(TaskSink { layout, environment: environment.clone() }))
}

struct TaskSink {
    layout: Layout,
    environment: Environment,
}

impl Sink for TaskSink {
    fn target(&self) -> Option<&Target> {
        None
    }

    fn check(&mut self, columns: &[Column], _source: &Description) -> Result<()> {
        self.layout.mapper(columns, &self.environment.codec_context).map(drop)
    }

    fn begin(self: Box<Self>, start: &LoadStart) -> Result<Box<dyn Load>> {
        let files = Files::new(&self.environment.options.hadoop, &self.environment.context);
        Ok(Box::new(TaskLoad(Writers::new(&self.layout, start.columns, &files, &self.environment)?)))
    }

    fn rehearse(self: Box<Self>, _columns: &[Column]) -> Result<Box<dyn Load>> {
        Err(Error::internal("a task does not scan"))
    }
}

/// The coordinator commits its files, or removes them.
struct TaskLoad(Writers);

impl Load for TaskLoad {
    fn recovery_record(&self) -> Value {
        serde_json::json!(self.0.written())
    }

    fn writer(&self, part: usize) -> Result<Box<dyn Writer + '_>> {
        Ok(self.0.writer(part))
    }

    fn prepare(&mut self, _receipts: &[Receipt]) -> Result<()> {
        Ok(())
    }

    fn commit(&mut self) -> Result<()> {
        Ok(())
    }

    fn abort(&mut self) -> Result<()> {
        Ok(())
    }
}
