//! One snapshot for the tables of a job.

use std::sync::{Arc, Mutex};

use jiff::Timestamp;
use tracing::{info, warn};

use super::pool::{Pool, PooledReader};
use super::reader::OpenTable;
use super::table_read::{Cut, TableRead};
use super::{Driver, Scan, Snapshot, TableShape, keys, leave_connections_free, parallelism};
use crate::connectors::joint::{SharedSnapshot, TableError, TableRequest};
use crate::connectors::merging::SourceKeys;
use crate::connectors::shared::sql::config::{DatabaseSourceSpec, Rows};
use crate::connectors::shared::sql::selection::ALL_ROWS;
use crate::connectors::shared::sql::{Session, Table};
use crate::connectors::{
    Description, Environment, Joining, OpenWindow, ReadPlan, Reader, Reading, SharedSplits, Source,
};
use crate::data::control::lock;
use crate::data::error::{Error, Result};
use crate::data::key_ranges::{KeyRanges, KeySums, Suspects};
use crate::data::losses::Losses;
use crate::data::schema::Column;
use crate::data::target::Target;

struct Shared<D: Driver> {
    pool: Arc<Pool<D>>,
    tables: Vec<PlannedTable<D>>,
    log_position: Option<String>,
}

/// A table whose rows come from elsewhere than a snapshot, as a snapshot would describe it.
pub struct Described<Layout> {
    pub table: Table,
    pub description: Description,
    pub scan: Scan<Layout>,
}

struct PlannedTable<D: Driver> {
    description: Description,
    bytes: Option<u64>,
    /// `None` if an incremental read has found nothing new.
    open: Mutex<Option<Arc<OpenTable<D>>>>,
    splits: Vec<String>,
    plan: ReadPlan,
    counted_rows: Option<u64>,
    for_tasks: Option<Box<SharedSplits>>,
    window: Mutex<Option<Box<OpenWindow>>>,
    /// What planning has counted.
    losses: Arc<Losses>,
}

pub fn share_snapshot<D: Driver>(
    requests: Vec<TableRequest<DatabaseSourceSpec>>,
    environment: &Environment,
) -> Result<Arc<dyn SharedSnapshot>, TableError> {
    let first = &requests[0];
    if requests.iter().any(|request| request.wanted.typing != first.wanted.typing) {
        let error = Error::invalid("one job cannot write both Sqoop's formats and others");
        return Err(error.hint("Give all tables the same {target.format}").into());
    }
    let (mut driver, mut connection) = D::connect(&first.spec.database, &first.wanted, environment)?;
    let mut tables = find_all(&driver, &mut connection, &requests)?;
    for (table, shape) in &mut tables {
        table.scan.is_read_once = splits_of(table, shape) == 1 && table.is_only_read();
    }

    let splits: usize = tables.iter().map(|(table, shape)| splits_of(table, shape)).sum();
    let wanted = leave_connections_free(&driver, &mut connection, environment.options.readers_for(splits))?;
    let scans: Vec<_> = tables.iter().map(|(table, _)| &table.scan).collect();
    driver.begin(&mut connection, &scans, None)?;
    let mut snapshot = driver.open_readers(connection, &scans, wanted, splits)?;
    // In some databases the first read takes the snapshot.
    for (index, (table, _)) in tables.iter().enumerate().filter(|(_, (table, _))| table.is_incremental()) {
        snapshot.connections[0].has_rows(&table.scan.selection.relation(ALL_ROWS)).map_err(TableError::of(index))?;
    }
    let snapshot_time = Timestamp::now();
    let count = tables.len();
    let connections = snapshot.connections.len();
    if snapshot.joining == Joining::Absent || tables.iter().any(|(_, shape)| shape.needs_one_statement) {
        if count > 1 && !environment.options.safeguards.waive_snapshot {
            warn!("These tables share no snapshot in this database, so a row may refer to one that was not read.");
        }
        info!("Reading {count} tables: connections {connections}");
    } else {
        info!("Reading {count} tables from one snapshot: connections {connections}");
    }

    let driver = Arc::new(driver);
    let mut planned = Vec::with_capacity(count);
    for (index, (table, shape)) in tables.into_iter().enumerate() {
        planned.push(plan(&driver, &mut snapshot, snapshot_time, *table, &shape).map_err(TableError::of(index))?);
    }
    let log_position = driver.log_position();
    let pool = Pool::new(driver, snapshot.connections, Arc::clone(&environment.context.control));
    Ok(Arc::new(Shared { pool: Arc::new(pool), tables: planned, log_position }))
}

/// It reads no row, and leaves no transaction open.
pub fn describe_all<D: Driver>(
    driver: &D,
    connection: &mut D::Connection,
    requests: &[TableRequest<DatabaseSourceSpec>],
) -> Result<Vec<Described<D::Layout>>, TableError> {
    let describe = |(read, _): FoundTable<D>| {
        let table = read.scan.selection.table().ok_or_else(|| Error::internal("a query is described as a table"))?;
        Ok(Described { table: table.clone(), description: read.description(), scan: read.scan })
    };
    find_all(driver, connection, requests)?.into_iter().map(describe).collect()
}

type FoundTable<D> = (Box<TableRead<D>>, TableShape);

fn find_all<D: Driver>(
    driver: &D,
    connection: &mut D::Connection,
    requests: &[TableRequest<DatabaseSourceSpec>],
) -> Result<Vec<FoundTable<D>>, TableError> {
    let names = Vec::from_iter(requests.iter().filter_map(|request| match &request.spec.rows {
        Rows::Table { table, .. } => Some(table),
        Rows::Query { .. } => None,
    }));
    let mut tables = Vec::with_capacity(requests.len());
    let mut has_looked_ahead = names.len() < 2;
    // If it is repeated, it goes on with the table that has had to wait.
    let found = driver.before_snapshot(connection, |connection| {
        if !has_looked_ahead {
            driver.look_ahead(connection, &names)?;
            has_looked_ahead = true;
        }
        for TableRequest { spec, wanted, environment } in &requests[tables.len()..] {
            let mut table = TableRead::new(driver, connection, spec, wanted, None, environment)?;
            let shape = table.inspect(driver, connection)?;
            tables.push((Box::new(table), shape));
        }
        Ok(())
    });
    let table = Some(tables.len()).filter(|index| has_looked_ahead && *index < requests.len());
    found.map(|()| tables).map_err(|error| TableError { table, error })
}

fn splits_of<D: Driver>(table: &TableRead<D>, shape: &TableShape) -> usize {
    parallelism::suited_to(shape.bytes, &table.wanted, &table.environment.options).splits.get().into()
}

fn plan<D: Driver>(
    driver: &Arc<D>,
    snapshot: &mut Snapshot<D::Connection>,
    snapshot_time: Timestamp,
    mut table: TableRead<D>,
    shape: &TableShape,
) -> Result<PlannedTable<D>> {
    let connection = &mut snapshot.connections[0];
    table.find_bounds(driver, connection, Some(snapshot_time))?;
    if D::SURVEYS_VALUES {
        table.survey(driver, connection)?;
    }
    let mut narrowed = table.narrow(driver, connection)?;
    let mut planned = PlannedTable {
        description: table.description(),
        bytes: shape.bytes,
        open: Mutex::default(),
        splits: Vec::new(),
        plan: ReadPlan::default(),
        counted_rows: None,
        for_tasks: None,
        window: Mutex::new(narrowed.window.take().map(Box::new)),
        losses: Arc::clone(&table.environment.codec_context.losses),
    };
    if narrowed.has_nothing_new {
        return Ok(planned);
    }
    let wanted = splits_of(&table, shape);
    let conditions = table.cut(driver, connection, shape, wanted)?;
    let (open, reading) = table.open(Arc::clone(driver), snapshot, Cut { narrowed, conditions })?;
    planned.open = Mutex::new(Some(open));
    planned.splits = reading.splits;
    planned.plan = reading.plan;
    planned.counted_rows = reading.counted_rows;
    planned.for_tasks = reading.shared.map(Box::new);
    Ok(planned)
}

impl<D: Driver> SharedSnapshot for Shared<D> {
    fn description(&self, table: usize) -> &Description {
        &self.tables[table].description
    }

    fn bytes(&self, table: usize) -> Option<u64> {
        self.tables[table].bytes
    }

    fn connections(&self) -> usize {
        self.pool.size()
    }

    fn log_position(&self) -> Option<&str> {
        self.log_position.as_deref()
    }

    fn source(self: Arc<Self>, table: usize, environment: &Environment) -> Box<dyn Source> {
        let of_planning = &self.tables[table].losses;
        let losses = &environment.codec_context.losses;
        if !Arc::ptr_eq(of_planning, losses) {
            losses.add(of_planning.counted());
        }
        Box::new(SharedSource { shared: self, table, environment: environment.clone() })
    }

    fn forget(&self, table: usize) {
        lock(&self.tables[table].open).take();
    }

    fn confirm(&self) -> Result<()> {
        self.pool.confirm()
    }
}

/// A table that is left alone is not open.
impl<D: Driver> SourceKeys for Shared<D> {
    fn key_sums(&self, table: usize, key: &[Column]) -> Result<Option<(KeyRanges, KeySums)>> {
        let open = lock(&self.tables[table].open).clone();
        open.map_or(Ok(None), |table| keys::sums(&self.pool, &table, key))
    }

    fn columns(
        &self,
        table: usize,
        columns: &[Column],
        suspects: &Suspects,
        environment: &Environment,
    ) -> Result<Reading> {
        let Some(table) = &lock(&self.tables[table].open).clone() else { return Ok(Reading::default()) };
        keys::reading(&self.pool, table, columns, suspects, environment)
    }
}

struct SharedSource<D: Driver> {
    shared: Arc<Shared<D>>,
    table: usize,
    environment: Environment,
}

impl<D: Driver> Source for SharedSource<D> {
    fn describe(&mut self, _target: Option<&Target>, _resumed: Option<&ReadPlan>) -> Result<Description> {
        Ok(self.shared.description(self.table).clone())
    }

    fn open(self: Box<Self>) -> Result<Reading> {
        let Shared { pool, tables, .. } = self.shared.as_ref();
        let PlannedTable { open, splits, plan, counted_rows, for_tasks, window, .. } = &tables[self.table];
        let window = lock(window).take().map(|window| *window);
        let Some(table) = &lock(open).clone() else { return Ok(Reading { window, ..Reading::default() }) };
        let count = self.environment.options.readers_for(splits.len()).min(pool.size()).max(1);
        let reader = |_| -> Box<dyn Reader> {
            let environment = self.environment.clone();
            Box::new(PooledReader { pool: Arc::clone(pool), table: Arc::clone(table), environment, keys: None })
        };
        Ok(Reading {
            splits: splits.clone(),
            readers: (0..count).map(reader).collect(),
            plan: plan.clone(),
            counted_rows: *counted_rows,
            shared: for_tasks.as_deref().cloned(),
            window,
        })
    }
}
