//! The source of every SQL database: it narrows the rows to an increment, takes a snapshot, and cuts it into splits.

mod driver;
mod keys;
mod parallelism;
mod pool;
mod read_only;
mod reader;
mod rereader;
mod shared;
mod table_read;

use std::sync::Arc;

use tracing::info;

pub use self::driver::{Driver, Scan, Snapshot, Split, TableShape, chosen};
use self::reader::SqlReader;
pub use self::shared::{Described, describe_all, share_snapshot};
use self::table_read::{Cut, TableRead};
use super::config::DatabaseSourceSpec;
use crate::connectors::{Assignment, Description, Environment, Joining, ReadPlan, Reader, Reading, Source, Wanted};
use crate::data::error::Result;
use crate::data::target::Target;
use crate::job::DEFAULT_MAPPERS;

pub fn connect<D: Driver>(
    spec: &DatabaseSourceSpec,
    wanted: &Wanted,
    assignment: Option<&Assignment>,
    environment: &Environment,
) -> Result<Box<dyn Source>> {
    let (driver, mut connection) = D::connect(&spec.database, wanted, environment)?;
    let table = TableRead::new(&driver, &mut connection, spec, wanted, assignment, environment)?;
    Ok(Box::new(SqlSource { driver, connection, table }))
}

struct SqlSource<D: Driver> {
    driver: D,
    connection: D::Connection,
    table: TableRead<D>,
}

/// Lowers the number of readers, so that they take at most half of the server's free connections.
fn leave_connections_free<D: Driver>(driver: &D, connection: &mut D::Connection, wanted: usize) -> Result<usize> {
    // So few are not worth the question.
    if wanted <= usize::from(DEFAULT_MAPPERS.get()) {
        return Ok(wanted);
    }
    let Some(free) = driver.free_connections(connection)? else { return Ok(wanted) };
    // The first connection is open already.
    let most = 1 + free / 2;
    if wanted > most {
        info!("Reading over {most} of {wanted} connections, to leave half of the server's {free} free ones to others.");
    }
    Ok(wanted.min(most))
}

impl<D: Driver> Source for SqlSource<D> {
    fn describe(&mut self, _target: Option<&Target>, resumed: Option<&ReadPlan>) -> Result<Description> {
        let Self { driver, connection, table } = self;
        if let Some(resumed) = resumed {
            table.resume(resumed);
        }
        if D::SURVEYS_VALUES {
            // The survey starts the snapshot.
            table.find_bounds(driver, connection, None)?;
            table.survey(driver, connection)?;
        }
        Ok(table.description())
    }

    fn open(self: Box<Self>) -> Result<Reading> {
        let Self { mut driver, mut connection, mut table } = *self;
        table.find_bounds(&driver, &mut connection, None)?;
        let mut narrowed = table.narrow(&driver, &mut connection)?;
        if narrowed.has_nothing_new {
            return Ok(Reading { window: narrowed.window, ..Reading::default() });
        }
        let window = narrowed.window.take();

        let environment = table.environment.clone();
        let options = &environment.options;
        let shape = table.inspect(&driver, &mut connection)?;
        let parallelism = parallelism::suited_to(shape.bytes, &table.wanted, options);
        let shared = table.assignment.as_ref().map(|assignment| &assignment.shared);
        driver.begin(&mut connection, &[&table.scan], shared)?;
        let conditions = table.cut(&driver, &mut connection, &shape, parallelism.splits.get().into())?;

        let count = conditions.len();
        let readers = leave_connections_free(&driver, &mut connection, options.readers_under(&parallelism, count))?;
        let mut snapshot = driver.open_readers(connection, &[&table.scan], readers, count)?;
        if shape.needs_one_statement && count > 1 {
            snapshot.joining = Joining::Absent;
        }
        if options.safeguards.waive_snapshot && snapshot.joining != Joining::Absent && !options.is_on_yarn() {
            info!("Waiving the snapshot has no effect, since this read keeps one anyway.");
        }
        let consistency = if snapshot.joining == Joining::Absent { "" } else { " from one snapshot" };
        info!(
            "Reading {}{consistency}: splits {count}, connections {}",
            table.scan.selection.title(),
            snapshot.connections.len()
        );

        let (open, reading) = table.open(Arc::new(driver), &mut snapshot, Cut { narrowed, conditions })?;
        let reader = |connection| Box::new(SqlReader::new(connection, &open, &environment)) as Box<dyn Reader>;
        Ok(Reading { readers: snapshot.connections.into_iter().map(reader).collect(), window, ..reading })
    }
}
