//! One table as a target, from its connection to the start of its load.

use std::sync::Arc;

use uuid::Uuid;

use super::catalog;
use super::config::IcebergSinkSpec;
use super::destination::{Destination, Origin};
use super::files::Files;
use super::load::{TableLoad, TableRun};
use super::rows::HivesRules;
use crate::connectors::shared::rehearsal::Rehearsal;
use crate::connectors::{Description, Environment, Load, LoadStart, Sink};
use crate::data::error::Result;
use crate::data::schema::Column;
use crate::data::target::Target;
use crate::job::Mode;

pub fn connect(
    spec: &IcebergSinkSpec,
    rules: Option<HivesRules>,
    origin: Origin,
    environment: &Environment,
) -> Result<Box<dyn Sink>> {
    let files = Files::new(&environment.options.hadoop, &environment.context);
    let catalog = catalog::connect(&spec.table, &files).map_err(|error| error.within(&spec.table))?;
    let destination = Destination::connect(spec, rules, origin, &catalog, &files, Uuid::new_v4())?;
    Ok(Box::new(TableSink { destination: destination.into(), environment: environment.clone() }))
}

struct TableSink {
    destination: Arc<Destination>,
    environment: Environment,
}

impl TableSink {
    fn replaces(&self) -> bool {
        matches!(self.destination.spec.mode, Mode::Create | Mode::Fill | Mode::Replace)
    }
}

impl Sink for TableSink {
    fn target(&self) -> Option<&Target> {
        None
    }

    fn sized_types(&self) -> Result<Option<Vec<Column>>> {
        self.destination.sized_types(self.replaces(), &self.environment.options).map(Some)
    }

    fn check(&mut self, columns: &[Column], _source: &Description) -> Result<()> {
        self.destination.plan(columns, self.replaces(), true, &self.environment).map(drop)
    }

    fn data_folder(&self) -> Option<String> {
        self.destination.files.full_url(self.destination.base.as_ref()?.metadata.location()).ok()
    }

    fn begin(self: Box<Self>, start: &LoadStart) -> Result<Box<dyn Load>> {
        self.destination.catch_up()?;
        let replaces = self.replaces();
        let planned = self.destination.plan(start.columns, replaces, false, &self.environment)?;
        let run = Arc::new(TableRun::new(self.destination, planned, replaces));
        Ok(Box::new(TableLoad::new(run, start.columns, &self.environment)?))
    }

    fn rehearse(self: Box<Self>, columns: &[Column]) -> Result<Box<dyn Load>> {
        let planned = self.destination.plan(columns, self.replaces(), true, &self.environment)?;
        let mapper = planned.layout.mapper(columns, &self.environment.codec_context)?;
        Ok(Rehearsal::of(move |batch| mapper.apply(batch).map(drop)))
    }
}
