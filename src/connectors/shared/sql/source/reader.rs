//! Reads the splits of an open table. In an incremental run it also notes each row's key, and reads the late rows.

use std::sync::Arc;

use super::rereader::TableRereader;
use super::{Driver, Scan, Split, chosen};
use crate::connectors::shared::sql::increment::{Identity, LateRead, Rereader, Tracking};
use crate::connectors::shared::sql::selection::Selection;
use crate::connectors::{Environment, Reader};
use crate::data::batch::{Batch, Deliver};
use crate::data::error::Result;
use crate::data::lookback::Keys;

/// What all readers of a table share.
pub struct OpenTable<D: Driver> {
    pub driver: Arc<D>,
    pub scan: Scan<D::Layout>,
    /// One for each split.
    pub conditions: Vec<String>,
    /// The positions of the scan's columns that the target gets.
    pub delivered: Vec<usize>,
    /// The scan's rows before it was narrowed to the new ones.
    pub all_rows: Selection,
    pub tracking: Tracking,
    /// The split that reads the late rows.
    pub late_split: Option<usize>,
    /// The condition of the rows past the next watermark, if the first split is to read them too.
    pub ahead: Option<String>,
}

impl<D: Driver> OpenTable<D> {
    fn late_rows_for(&self, split: usize) -> Option<&LateRead> {
        self.tracking.late.as_ref().filter(|_| self.late_split == Some(split))
    }
}

pub struct SqlReader<D: Driver> {
    pub connection: D::Connection,
    table: Arc<OpenTable<D>>,
    environment: Environment,
    /// Of the last split that it has read.
    keys: Option<Keys>,
}

impl<D: Driver> SqlReader<D> {
    pub fn new(connection: D::Connection, table: &Arc<OpenTable<D>>, environment: &Environment) -> Self {
        Self { connection, table: Arc::clone(table), environment: environment.clone(), keys: None }
    }

    /// Delivers the late rows if they are this split's, and gives the number of rows that were read and are not late.
    fn read_late_rows(&mut self, number: usize, identity: &Identity, deliver: Deliver) -> Result<u64> {
        let OpenTable { driver, scan, all_rows, .. } = self.table.as_ref();
        let environment = &self.environment;
        let Some(late) = self.table.late_rows_for(number) else { return Ok(0) };
        let place = format!("the late rows of {}", scan.selection.title()).into();
        let split = Split { statement: scan.statement_over(all_rows, &late.condition), place, environment };
        let mut late_rows_of = identity.late_rows_of(late);
        let mut skipped_rows = 0;
        driver.read(&mut self.connection, scan, &split, &mut |batch| {
            let late_rows = late_rows_of(&batch)?;
            skipped_rows += (batch.rows - late_rows.rows) as u64;
            if late_rows.rows == 0 { Ok(()) } else { deliver(late_rows) }
        })?;
        Ok(skipped_rows)
    }

    /// A row that cannot be decoded is in no batch. Without its key, each later run would reject it again.
    fn keys_with_rejected_rows(&mut self, number: usize, identity: &Identity) -> Result<Keys> {
        let OpenTable { driver, scan, conditions, all_rows, .. } = self.table.as_ref();
        let (driver, environment) = (driver.as_ref(), &self.environment);
        let connection = &mut self.connection;
        let mut table = TableRereader { driver, connection, scan, selection: &scan.selection, environment };
        let projected = identity.projected();
        let mut keys = identity.no_keys.clone();
        table.read_columns(&identity.columns, &conditions[number], &mut |batch| {
            projected.note(&batch, &mut keys);
            Ok(())
        })?;
        if let Some(late) = self.table.late_rows_for(number) {
            let mut late_rows_of = projected.late_rows_of(late);
            table.selection = all_rows;
            table.read_columns(&identity.columns, &late.condition, &mut |batch| {
                projected.note(&late_rows_of(&batch)?, &mut keys);
                Ok(())
            })?;
        }
        Ok(keys)
    }
}

impl<D: Driver> Reader for SqlReader<D> {
    fn read(&mut self, number: usize, deliver: Deliver) -> Result<()> {
        let table = Arc::clone(&self.table);
        let OpenTable { driver, scan, conditions, delivered, tracking, all_rows, ahead, .. } = table.as_ref();
        let environment = &self.environment.clone();
        let place = scan.selection.place(number, conditions.len());
        let split = Split { statement: scan.statement(&conditions[number]), place, environment };
        let mut deliver = |mut batch: Batch| {
            if delivered.len() < batch.arrays.len() {
                batch.arrays = chosen(&batch.arrays, delivered);
            }
            deliver(batch)
        };
        // The window must not know these rows, or one far in the future would make all others back-dated.
        if let Some(ahead) = ahead.as_ref().filter(|_| number == 0) {
            let place = format!("the newest rows of {}", scan.selection.title()).into();
            let split = Split { statement: scan.statement_over(all_rows, ahead), place, environment };
            driver.read(&mut self.connection, scan, &split, &mut deliver)?;
        }
        let Some(identity) = &tracking.identity else {
            return driver.read(&mut self.connection, scan, &split, &mut deliver);
        };

        let rejects = &environment.codec_context.rejects;
        let rejected_before = rejects.count();
        let mut keys = identity.no_keys.clone();
        let mut note_and_deliver = |batch: Batch| {
            identity.note(&batch, &mut keys);
            deliver(batch)
        };
        let skipped_rows = self.read_late_rows(number, identity, &mut note_and_deliver)?;
        driver.read(&mut self.connection, scan, &split, &mut note_and_deliver)?;
        if rejects.count() > rejected_before {
            keys = self.keys_with_rejected_rows(number, identity)?;
        }
        keys.skipped_rows = skipped_rows;
        keys.sort();
        self.keys = Some(keys);
        Ok(())
    }

    fn take_keys(&mut self) -> Option<Keys> {
        self.keys.take()
    }

    fn confirm_snapshot(&mut self) -> Result<()> {
        self.table.driver.confirm_snapshot(&mut self.connection)
    }

    fn rejoin(&mut self) -> bool {
        let Some(connection) = self.table.driver.rejoin() else { return false };
        self.connection = connection;
        true
    }

    fn retire(self: Box<Self>) {
        self.table.driver.retire(self.connection);
    }
}
