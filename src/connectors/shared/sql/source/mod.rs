//! The source of every SQL database: it narrows the rows to an increment, takes a snapshot, and cuts it into splits.

mod driver;
mod parallelism;

use std::sync::Arc;

use tracing::info;

pub use self::driver::{Driver, Scan, Snapshot, Split, TableShape};
use super::config::DatabaseSourceSpec;
use super::increment::{self, Narrowed};
use super::selection::{ALL_ROWS, Selection};
use super::{Session, changes, splits};
use crate::connectors::{
    Assignment, Console, Description, Environment, Joining, ReadPlan, Reader, Reading, SharedSplits, Source, Wanted,
};
use crate::data::batch::Deliver;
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
    let selection = Selection::resolve(&mut connection, &spec.rows)?;
    let mut description = Description::default();
    if wanted.required_columns {
        description.required_columns = selection.required_columns(&mut connection)?;
    }
    if wanted.primary_key
        && let Some(table) = selection.table()
    {
        description.primary_key = connection.primary_key(table)?;
    }
    let scan = driver.describe(&mut connection, selection)?;
    Ok(Box::new(SqlSource {
        driver,
        connection,
        scan,
        description,
        spec: spec.clone(),
        wanted: wanted.clone(),
        assignment: assignment.cloned(),
        plan: ReadPlan { watermark: assignment.and_then(|it| it.watermark.clone()), ..ReadPlan::default() },
        narrowed: None,
        environment: environment.clone(),
    }))
}

struct SqlSource<D: Driver> {
    driver: D,
    connection: D::Connection,
    scan: Scan<D::Layout>,
    description: Description,
    spec: DatabaseSourceSpec,
    wanted: Wanted,
    assignment: Option<Assignment>,
    /// It starts with what a resumed run or a coordinator has settled already.
    plan: ReadPlan,
    /// Set if the increment had to be settled before `open`.
    narrowed: Option<Narrowed>,
    environment: Environment,
}

impl<D: Driver> SqlSource<D> {
    /// Keeps the scan to the new rows. This must come before the snapshot, which has to hold all rows up to the bound.
    fn narrow(&mut self) -> Result<Narrowed> {
        let Scan { selection, all_columns, .. } = &mut self.scan;
        let settled = self.plan.watermark.clone();
        increment::narrow(
            &mut self.connection,
            &mut self.spec,
            selection,
            all_columns,
            settled,
            &self.wanted,
            &self.environment,
        )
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
        if shape.needs_one_statement {
            wanted = 1;
            if self.spec.options.split_limit.take().is_some() {
                info!("The split limit has no effect: a table without transactions is read by one statement.");
            }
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
            wanted,
            options: &self.spec.options,
            resumed_cuts: self.plan.cuts.take(),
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
        }
        if D::SURVEYS_VALUES {
            // All rows are surveyed, and not only the new ones, so that each increment gets the same types.
            let statement = self.scan.statement(ALL_ROWS);
            self.narrowed = Some(self.narrow()?);
            self.driver.survey(&mut self.connection, &mut self.scan, &statement)?;
        }
        Ok(Description { columns: self.scan.columns.clone(), ..self.description.clone() })
    }

    fn open(mut self: Box<Self>) -> Result<Reading> {
        let narrowed = match self.narrowed.take() {
            Some(narrowed) => narrowed,
            None => self.narrow()?,
        };
        if narrowed.has_nothing_new {
            return Ok(Reading::default());
        }
        self.plan.watermark = narrowed.watermark;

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
        let Self { mut driver, connection, scan, spec, mut plan, .. } = *self;
        let mut snapshot = driver.open_readers(connection, &[&scan], readers, count)?;
        let consistency = if snapshot.joining == Joining::Absent { "" } else { " from one snapshot" };
        info!(
            "Reading {}{consistency}: splits {count}, connections {}",
            scan.selection.title(),
            snapshot.connections.len()
        );
        plan.snapshots.push(snapshot.name);

        let mut counted_rows = None;
        if options.validate {
            counted_rows = Some(changes::count(&mut snapshot.connections[0], &scan.selection.relation(ALL_ROWS))?);
        }
        let statements: Vec<_> = conditions.iter().map(|condition| scan.statement(condition)).collect();
        // An increment without a watermark has no rows, and a task would look for new ones by itself.
        let mut shared = None;
        if spec.increment.is_none() || plan.watermark.is_some() {
            shared = Some(SharedSplits { snapshot: snapshot.joining, splits: conditions, details: driver.details() });
        }
        let table = Arc::new(OpenTable { driver, scan, statements: statements.clone() });
        let reader = |connection| Box::new(SqlReader { connection, table: Arc::clone(&table) }) as Box<dyn Reader>;
        let readers = snapshot.connections.into_iter().map(reader).collect();
        Ok(Reading { splits: statements, readers, plan, counted_rows, shared })
    }
}

/// What all readers of a table share.
struct OpenTable<D: Driver> {
    driver: D,
    scan: Scan<D::Layout>,
    /// One for each split.
    statements: Vec<String>,
}

struct SqlReader<D: Driver> {
    connection: D::Connection,
    table: Arc<OpenTable<D>>,
}

impl<D: Driver> Reader for SqlReader<D> {
    fn read(&mut self, split: usize, deliver: Deliver) -> Result<()> {
        let OpenTable { driver, scan, statements } = self.table.as_ref();
        let split =
            Split { statement: statements[split].clone(), place: scan.selection.place(split, statements.len()) };
        driver.read(&mut self.connection, scan, &split, deliver)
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
