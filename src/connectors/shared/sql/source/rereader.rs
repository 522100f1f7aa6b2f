//! Reads some columns of a table once more, so that an incremental run can compare them with what it remembers.

use std::sync::Arc;

use super::{Driver, Scan, Split};
use crate::connectors::Environment;
use crate::connectors::shared::sql::Session;
use crate::connectors::shared::sql::increment::Rereader;
use crate::connectors::shared::sql::selection::Selection;
use crate::data::batch::Deliver;
use crate::data::error::Result;
use crate::data::losses::Losses;
use crate::data::rejects::Rejects;

pub struct TableRereader<'a, D: Driver> {
    pub driver: &'a D,
    pub connection: &'a mut D::Connection,
    pub scan: &'a Scan<D::Layout>,
    /// The scan's table or query, with any rows.
    pub selection: &'a Selection,
    pub environment: &'a Environment,
}

impl<D: Driver> Rereader for TableRereader<'_, D> {
    fn session(&mut self) -> &mut dyn Session {
        self.connection
    }

    fn spelling(&self) -> &dyn Session {
        self.connection
    }

    fn stored_time(&self, wall_clock: i64) -> i64 {
        self.driver.stored_time(wall_clock)
    }

    fn read_columns(&mut self, columns: &[usize], condition: &str, deliver: Deliver) -> Result<()> {
        let scan = self.scan.projected(self.driver, self.selection, columns);
        // The run that has read these rows has counted their losses, and has kept those that it rejected.
        let mut environment = self.environment.clone();
        let codec_context = &mut environment.codec_context;
        codec_context.losses = Losses::scanning();
        codec_context.rejects = Arc::new(Rejects::up_to(codec_context.rejects.are_allowed().then_some(u64::MAX)));
        let place = format!("{}, below its last value", scan.selection.title()).into();
        let split = Split { statement: scan.statement(condition), place, environment: &environment };
        self.driver.read(self.connection, &scan, &split, deliver)
    }
}
