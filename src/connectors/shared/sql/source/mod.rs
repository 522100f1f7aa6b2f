//! The source of every SQL database: it narrows the rows to an increment, takes a snapshot, and cuts it into splits.

mod driver;
mod parallelism;
mod read_only;
mod reader;
mod rereader;

use std::sync::Arc;

use serde::Deserialize;
use tracing::info;

pub use self::driver::{Driver, Scan, Snapshot, Split, TableShape, chosen};
use self::reader::{OpenTable, SqlReader};
use self::rereader::TableRereader;
use super::config::DatabaseSourceSpec;
use super::increment::{Bounds, Lookback, Tracking, with_watermark_column};
use super::selection::{ALL_ROWS, Selection};
use super::{Session, changes, splits};
use crate::connectors::{
    Assignment, Console, Description, Environment, Joining, OpenWindow, ReadPlan, Reader, Reading, SharedSplits,
    Source, Wanted,
};
use crate::data::error::{Error, Result};
use crate::data::target::Target;
use crate::job::DEFAULT_MAPPERS;

pub fn connect<D: Driver>(
    spec: &DatabaseSourceSpec,
    wanted: &Wanted,
    assignment: Option<&Assignment>,
    environment: &Environment,
) -> Result<Box<dyn Source>> {
    let (driver, mut connection) = D::connect(&spec.database, wanted, environment)?;
    if environment.context.may_only_query {
        read_only::check_sql(spec)?;
        driver.make_read_only(&mut connection)?;
    }
    let mut selection =
        driver.before_snapshot(&mut connection, |connection| Selection::resolve(connection, &spec.rows))?;
    let mut description = Description::default();
    if wanted.required_columns {
        description.required_columns = selection.required_columns(&mut connection)?;
    }
    if wanted.primary_key
        && let Some(table) = selection.table()
    {
        description.primary_key = connection.primary_key(table)?;
    }
    let mut hidden_columns = 0;
    if let Some(increment) = &spec.increment
        && environment.options.safeguards.lookback_seconds > 0
        && with_watermark_column(&mut connection, &mut selection, &increment.column)?
    {
        hidden_columns = 1;
    }
    let scan = driver.before_snapshot(&mut connection, |connection| driver.describe(connection, selection.clone()))?;
    let width = scan.columns.len() - hidden_columns;
    if let Some(hidden) = scan.columns.get(width) {
        environment.codec_context.losses.set_undelivered(&hidden.name);
    }
    Ok(Box::new(SqlSource {
        driver,
        connection,
        width,
        scan,
        description,
        spec: spec.clone(),
        wanted: wanted.clone(),
        assignment: assignment.cloned(),
        plan: ReadPlan { watermark: assignment.and_then(|it| it.watermark.clone()), ..ReadPlan::default() },
        bounds: None,
        open_writers: Vec::new(),
        is_resumed: false,
        environment: environment.clone(),
    }))
}

struct SqlSource<D: Driver> {
    driver: D,
    connection: D::Connection,
    scan: Scan<D::Layout>,
    /// How many of the scan's columns the target gets.
    width: usize,
    description: Description,
    spec: DatabaseSourceSpec,
    wanted: Wanted,
    assignment: Option<Assignment>,
    /// It starts with what a resumed run or a coordinator has settled already.
    plan: ReadPlan,
    /// Of an incremental read.
    bounds: Option<Bounds>,
    /// The transactions that may yet commit rows within the bounds.
    open_writers: Vec<String>,
    is_resumed: bool,
    environment: Environment,
}

impl<D: Driver> SqlSource<D> {
    /// Settles where an incremental read ends. This must come before the snapshot.
    fn find_bounds(&mut self) -> Result<()> {
        let Self { driver, connection, scan, environment, .. } = self;
        let Some(increment) = self.spec.increment.as_ref().filter(|_| self.bounds.is_none()) else { return Ok(()) };
        let selection = &scan.selection;
        let mut bounds = driver.before_snapshot(connection, |connection| {
            let settled = self.plan.watermark.clone();
            Bounds::find(connection, increment, (selection, &scan.all_columns), settled, &self.wanted, environment)
        })?;
        if let Some(boundary) = &mut self.spec.options.boundary {
            bounds.bind(connection, boundary, &environment.codec_context.losses);
        }
        self.open_writers = Lookback { bounds: &bounds, selection, environment }.await_writers(connection)?;
        self.bounds = Some(bounds);
        Ok(())
    }

    /// Finds the late rows, and keeps the scan to the new ones.
    fn narrow(&mut self) -> Result<(Tracking, Option<OpenWindow>)> {
        self.find_bounds()?;
        let Self { driver, connection, scan, environment, .. } = self;
        let Some(bounds) = &self.bounds else { return Ok((Tracking::default(), None)) };
        let (tracking, window) = if let Some(assignment) = &self.assignment {
            (Tracking::deserialize(&assignment.shared.tracking).map_err(Error::internal)?, None)
        } else {
            let selection = &scan.selection;
            let keeps_window = environment.options.safeguards.lookback_seconds > 0;
            let primary_key = match selection.table() {
                Some(table) if keeps_window => connection.primary_key(table)?,
                _ => Vec::new(),
            };
            driver.before_snapshot(connection, |connection| {
                Lookback { bounds, selection, environment }.look(
                    &mut TableRereader { driver, connection, scan, selection, environment },
                    (&scan.columns, &primary_key, self.spec.split_by.as_deref()),
                    self.open_writers.clone(),
                    self.is_resumed,
                )
            })?
        };
        bounds.narrow(connection, &mut scan.selection, tracking.reads_nulls);
        Ok((tracking, window))
    }

    /// The condition of each split.
    fn cut(&mut self, shape: &TableShape, mut wanted: usize) -> Result<Vec<String>> {
        if let Some(assignment) = &self.assignment {
            return Ok(assignment.shared.splits.clone());
        }
        let is_divided = wanted > 1 || self.spec.options.split_limit.is_some();
        if is_divided && self.rows_could_change_splits()? {
            info!(
                "The rows are read as one split: there is no snapshot, so a row whose split column changes could be missed or repeated. \
                 To read in parallel, split a table by its primary key, or waive the snapshot."
            );
            wanted = 1;
            self.spec.options.split_limit = None;
        }
        if is_divided && shape.needs_one_statement && !self.environment.options.safeguards.waive_snapshot {
            info!(
                "The rows are read as one split, since only a single statement sees one state of them. \
                 To read in parallel, waive the snapshot."
            );
            wanted = 1;
            self.spec.options.split_limit = None;
        }
        if self.may_split_physically()
            && let Some(conditions) = self.driver.physical_splits(&self.scan, wanted)
        {
            return Ok(conditions);
        }
        let Scan { selection, all_columns, .. } = &self.scan;
        let mut key = self.spec.split_by.clone();
        if key.is_none()
            && let Some(table) = selection.table()
        {
            key = self.driver.default_split_key(&mut self.connection, &self.scan, table)?;
            if key.is_none() && wanted > 1 {
                info!(
                    "The rows are read as one split, since they have no primary key and no column is named to split by."
                );
            }
        }
        let request = splits::Request {
            key: key.as_deref(),
            is_primary_key: self.spec.split_by.is_none(),
            wanted,
            options: &self.spec.options,
            resumed_cuts: self.plan.cuts.take(),
            trusts_statistics: !shape.has_outgrown_statistics,
        };
        let split = splits::by_key(
            &mut self.connection,
            selection,
            all_columns,
            request,
            &self.environment.codec_context.losses,
        )?;
        self.plan.cuts = split.cuts;
        Ok(split.conditions)
    }

    /// Without a snapshot, an update can move a row between two splits, even if one connection reads both.
    ///
    /// It cannot if the split column is part of the primary key: with another key, it is another row.
    fn rows_could_change_splits(&mut self) -> Result<bool> {
        if !self.driver.lacks_snapshot() {
            return Ok(false);
        }
        let Some(split_by) = &self.spec.split_by else { return Ok(false) };
        let Scan { selection, all_columns, .. } = &self.scan;
        let Some(table) = selection.table() else { return Ok(true) };
        let key = splits::Key::new(&self.connection, selection, all_columns, split_by)?;
        let primary_key = self.connection.primary_key(table)?;
        Ok(!primary_key.iter().any(|column| self.connection.quote_name(column) == key.inner))
    }

    /// Lowers the number of readers, so that they take at most half of the server's free connections.
    fn leave_connections_free(&mut self, wanted: usize) -> Result<usize> {
        // So few are not worth the question.
        if wanted <= usize::from(DEFAULT_MAPPERS.get()) {
            return Ok(wanted);
        }
        let Some(free) = self.driver.free_connections(&mut self.connection)? else { return Ok(wanted) };
        // The first connection is open already.
        let most = 1 + free / 2;
        if wanted > most {
            info!(
                "Reading over {most} of {wanted} connections, to leave half of the server's {free} free ones to others."
            );
        }
        Ok(wanted.min(most))
    }

    /// Whether nothing asks for ranges of a key. A resumed run does: between two snapshots, an update moves a row.
    fn may_split_physically(&self) -> bool {
        let spec = &self.spec;
        spec.split_by.is_none()
            && spec.increment.is_none()
            && spec.options.boundary.is_none()
            && spec.options.split_limit.is_none()
            && !self.environment.options.safeguards.resume
    }
}

impl<D: Driver> Source for SqlSource<D> {
    fn describe(&mut self, _target: Option<&Target>, resumed: Option<&ReadPlan>) -> Result<Description> {
        if let Some(resumed) = resumed {
            self.plan.cuts.clone_from(&resumed.cuts);
            self.plan.watermark.clone_from(&resumed.watermark);
            self.is_resumed = true;
        }
        if D::SURVEYS_VALUES {
            // All rows are surveyed, and not only the new ones, so that each increment gets the same types.
            let statement = self.scan.statement(ALL_ROWS);
            self.find_bounds()?;
            self.driver.survey(&mut self.connection, &mut self.scan, &statement)?;
        }
        Ok(Description { columns: self.scan.columns[..self.width].to_vec(), ..self.description.clone() })
    }

    fn open(mut self: Box<Self>) -> Result<Reading> {
        let all_rows = self.scan.selection.clone();
        let (mut tracking, window) = self.narrow()?;
        if let Some((bounds, increment)) = self.bounds.as_ref().zip(self.spec.increment.as_ref()) {
            let is_first_load = increment.after.is_none();
            if bounds.upper.is_none() && tracking.late.is_none() && (is_first_load || !tracking.reads_nulls) {
                info!("No new rows detected since last import.");
                if !is_first_load {
                    return Ok(Reading { window, ..Reading::default() });
                }
            }
            self.plan.watermark = bounds.upper.clone().or_else(|| increment.after.clone());
        }

        let Environment { options, context, .. } = self.environment.clone();
        let shape = self.driver.inspect(&mut self.connection, &mut self.scan)?;
        if let Some(rows) = shape.estimated_rows {
            // The size of an increment is not known.
            context.control.expect_work(if self.spec.increment.is_some() { 0 } else { rows });
        }
        let parallelism = parallelism::suited_to(shape.bytes, &self.wanted, &options);
        let shared = self.assignment.as_ref().map(|assignment| &assignment.shared);
        self.driver.begin(&mut self.connection, &[&self.scan], shared)?;
        let conditions = self.cut(&shape, parallelism.splits.get().into())?;

        let count = conditions.len();
        let readers = self.leave_connections_free(options.readers_under(&parallelism, count))?;
        let Self { mut driver, connection, scan, spec, mut plan, width, environment, assignment, .. } = *self;
        let mut snapshot = driver.open_readers(connection, &[&scan], readers, count)?;
        if shape.needs_one_statement && count > 1 {
            snapshot.joining = Joining::Absent;
        }
        if environment.options.safeguards.waive_snapshot && snapshot.joining != Joining::Absent && !options.is_on_yarn()
        {
            info!("Waiving the snapshot has no effect, since this read keeps one anyway.");
        }
        let consistency = if snapshot.joining == Joining::Absent { "" } else { " from one snapshot" };
        info!(
            "Reading {}{consistency}: splits {count}, connections {}",
            scan.selection.title(),
            snapshot.connections.len()
        );
        plan.snapshots.push(snapshot.name);

        if assignment.is_none()
            && let Some((late, first)) = tracking.late.as_mut().zip(conditions.first())
        {
            late.split.clone_from(first);
        }
        let late = tracking.late.as_ref().and_then(|late| {
            Some((conditions.iter().position(|condition| *condition == late.split)?, late.condition.as_str()))
        });
        let mut counted_rows = None;
        if options.validate {
            let session = &mut snapshot.connections[0];
            let mut rows = changes::count(session, &scan.selection.relation(ALL_ROWS))?;
            if let Some((_, condition)) = late {
                rows += changes::count(session, &all_rows.relation(condition))?;
            }
            counted_rows = Some(rows);
        }
        let late_split = late.map(|(split, _)| split);
        let splits = conditions.iter().map(|condition| scan.statement(condition)).collect();
        // Without a watermark, a task would look for new rows by itself.
        let mut shared = None;
        if options.is_on_yarn() && (spec.increment.is_none() || plan.watermark.is_some()) {
            shared = Some(SharedSplits {
                snapshot: snapshot.joining,
                splits: conditions.clone(),
                details: driver.details(),
                tracking: serde_json::json!(tracking),
            });
        }
        let table =
            Arc::new(OpenTable { driver, scan, conditions, width, all_rows, tracking, late_split, environment });
        let reader = |connection| Box::new(SqlReader::new(connection, &table)) as Box<dyn Reader>;
        let readers = snapshot.connections.into_iter().map(reader).collect();
        Ok(Reading { splits, readers, plan, counted_rows, shared, window })
    }
}
