//! The steps of planning one table's read, over a connection that other tables may share.

use std::sync::Arc;

use jiff::Timestamp;
use serde::Deserialize;
use tracing::info;

use super::reader::OpenTable;
use super::rereader::TableRereader;
use super::{Driver, Scan, Snapshot, TableShape, read_only};
use crate::connectors::shared::sql::config::DatabaseSourceSpec;
use crate::connectors::shared::sql::config::SplitOptions;
use crate::connectors::shared::sql::increment::{Bounds, Lookback, Tracking, with_watermark_column};
use crate::connectors::shared::sql::selection::{ALL_ROWS, Selection};
use crate::connectors::shared::sql::{Session, changes, splits};
use crate::connectors::{
    Assignment, Console, Description, Environment, OpenWindow, ReadPlan, Reading, SharedSplits, Wanted,
};
use crate::data::error::{Error, Result};
use crate::data::mask::Mask;
use crate::data::schema::ColumnType;

pub struct TableRead<D: Driver> {
    pub scan: Scan<D::Layout>,
    /// How many of the scan's columns are the table's own. A watermark column may follow them.
    width: usize,
    description: Description,
    spec: DatabaseSourceSpec,
    pub wanted: Wanted,
    pub assignment: Option<Assignment>,
    /// It starts with what a resumed run or a coordinator has settled already.
    plan: ReadPlan,
    /// Of an incremental read.
    bounds: Option<Bounds>,
    /// The transactions that may yet commit rows within the bounds.
    open_writers: Vec<String>,
    is_resumed: bool,
    pub environment: Environment,
}

/// What is left of a table once its scan is kept to the new rows.
pub struct Narrowed {
    /// The scan's rows before that.
    all_rows: Selection,
    tracking: Tracking,
    ahead: Option<String>,
    pub window: Option<OpenWindow>,
    /// Whether the target is to be left alone.
    pub has_nothing_new: bool,
}

pub struct Cut {
    pub narrowed: Narrowed,
    /// One for each split.
    pub conditions: Vec<String>,
}

impl<D: Driver> TableRead<D> {
    /// Finds the table and its columns.
    pub fn new(
        driver: &D,
        connection: &mut D::Connection,
        spec: &DatabaseSourceSpec,
        wanted: &Wanted,
        assignment: Option<&Assignment>,
        environment: &Environment,
    ) -> Result<Self> {
        if environment.context.may_only_query {
            read_only::check_sql(spec)?;
            driver.make_read_only(connection)?;
        }
        let mut selection =
            driver.before_snapshot(connection, |connection| Selection::resolve(connection, &spec.rows))?;
        let mut description = Description::default();
        if wanted.required_columns {
            description.required_columns = selection.required_columns(connection)?;
        }
        if let Some(table) = selection.table() {
            if wanted.primary_key {
                description.primary_key = connection.primary_key(table)?;
            }
            if wanted.definition {
                description.definition = Some(Box::new(connection.definition(table)?));
            }
        }
        let mut hidden_columns = 0;
        if let Some(increment) = &spec.increment
            && environment.options.safeguards.lookback_seconds > 0
            && with_watermark_column(connection, &mut selection, &increment.column)?
        {
            hidden_columns = 1;
        }
        let describe = |connection: &mut _| driver.describe(connection, selection.clone(), wanted, environment);
        let scan = driver.before_snapshot(connection, describe)?;
        let width = scan.columns.len() - hidden_columns;
        if let Some(hidden) = scan.columns.get(width) {
            environment.codec_context.losses.set_undelivered(&hidden.name);
        }
        let masks = &environment.codec_context.masks;
        masks.note_matches(&scan.all_columns);
        if let Some(definition) = &mut description.definition {
            masks.change_definition(definition);
        }
        Ok(Self {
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
        })
    }

    pub fn is_incremental(&self) -> bool {
        self.spec.increment.is_some()
    }

    /// Whether no statement comes before or after those of its splits, to find its bounds, keys, count or types.
    pub fn is_only_read(&self) -> bool {
        !self.is_incremental()
            && !self.wanted.rows_ahead
            && !self.environment.options.validate
            && self.spec.options == SplitOptions::default()
            && self.scan.columns.iter().all(|column| column.kind != ColumnType::BigDecimal)
    }

    pub fn resume(&mut self, resumed: &ReadPlan) {
        self.plan.cuts.clone_from(&resumed.cuts);
        self.plan.watermark.clone_from(&resumed.watermark);
        self.is_resumed = true;
    }

    /// All rows are surveyed, and not only the new ones, so that each increment gets the same types.
    pub fn survey(&mut self, driver: &D, connection: &mut D::Connection) -> Result<()> {
        let statement = self.scan.statement(ALL_ROWS);
        driver.survey(connection, &mut self.scan, &statement)
    }

    pub fn description(&self) -> Description {
        let masks = &self.environment.codec_context.masks;
        let mut description = self.description.clone();
        description.columns =
            self.scan.columns[..self.width].iter().filter_map(|column| masks.column(column)).collect();
        description.required_columns.retain(|name| masks.of(name) != Some(Mask::Null));
        description
    }

    /// Settles where an incremental read ends. Only the first call does anything.
    ///
    /// A table that is read alone does that before its snapshot, and waits for open transactions. Tables that share a
    /// snapshot do it afterwards, so that none ends before a row that another refers to. `snapshot_time` is then set.
    pub fn find_bounds(
        &mut self,
        driver: &D,
        connection: &mut D::Connection,
        snapshot_time: Option<Timestamp>,
    ) -> Result<()> {
        let Self { scan, environment, .. } = self;
        let Some(increment) = self.spec.increment.as_ref().filter(|_| self.bounds.is_none()) else { return Ok(()) };
        let selection = &scan.selection;
        let mut bounds = driver.before_snapshot(connection, |connection| {
            let end = (self.plan.watermark.clone(), snapshot_time.unwrap_or_else(Timestamp::now));
            Bounds::find(connection, increment, (selection, &scan.all_columns), end, &self.wanted, environment)
        })?;
        if let Some(boundary) = &mut self.spec.options.boundary {
            bounds.bind(connection, boundary, &environment.codec_context.losses);
        }
        let lookback = Lookback { bounds: &bounds, selection, environment };
        self.open_writers = match snapshot_time {
            Some(_) => lookback.open_writers(connection)?,
            None => lookback.await_writers(connection)?,
        };
        self.bounds = Some(bounds);
        Ok(())
    }

    /// Finds the late rows, and keeps the scan to the new ones.
    pub fn narrow(&mut self, driver: &D, connection: &mut D::Connection) -> Result<Narrowed> {
        let Self { scan, environment, .. } = self;
        let all_rows = scan.selection.clone();
        let Some((bounds, increment)) = self.bounds.as_ref().zip(self.spec.increment.as_ref()) else {
            let tracking = Tracking::default();
            return Ok(Narrowed { all_rows, tracking, ahead: None, window: None, has_nothing_new: false });
        };
        let (tracking, window) = if let Some(assignment) = &self.assignment {
            (Tracking::deserialize(&assignment.shared.tracking).map_err(Error::internal)?, None)
        } else {
            let selection = &scan.selection;
            let keeps_window = environment.options.safeguards.lookback_seconds > 0;
            let mut primary_key = match selection.table() {
                Some(table) if keeps_window => connection.primary_key(table)?,
                _ => Vec::new(),
            };
            if primary_key
                .iter()
                .any(|name| environment.codec_context.masks.of(name).is_some_and(|it| it != Mask::Hash))
            {
                primary_key.clear();
            }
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

        let is_first_load = increment.after.is_none();
        let has_no_rows = bounds.upper.is_none() && tracking.late.is_none() && (is_first_load || !tracking.reads_nulls);
        if has_no_rows {
            info!("No new rows detected since last import.");
        }
        self.plan.watermark = bounds.upper.clone().or_else(|| increment.after.clone());
        let ahead = if self.wanted.rows_ahead { bounds.is_ahead(connection) } else { None };
        let has_nothing_new = has_no_rows && !is_first_load && !self.wanted.rows_ahead;
        Ok(Narrowed { all_rows, tracking, ahead, window, has_nothing_new })
    }

    pub fn inspect(&mut self, driver: &D, connection: &mut D::Connection) -> Result<TableShape> {
        let shape = driver.inspect(connection, &mut self.scan)?;
        if let Some(rows) = shape.estimated_rows {
            // The size of an increment is not known.
            self.environment.context.control.expect_work(if self.is_incremental() { 0 } else { rows });
        }
        Ok(shape)
    }

    /// The condition of each split.
    pub fn cut(
        &mut self,
        driver: &D,
        connection: &mut D::Connection,
        shape: &TableShape,
        mut wanted: usize,
    ) -> Result<Vec<String>> {
        if let Some(assignment) = &self.assignment {
            return Ok(assignment.shared.splits.clone());
        }
        let is_divided = wanted > 1 || self.spec.options.split_limit.is_some();
        if is_divided && driver.lacks_snapshot() && self.could_rows_change_splits(connection)? {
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
            && let Some(conditions) = driver.physical_splits(&self.scan, wanted)
        {
            return Ok(conditions);
        }
        let Scan { selection, all_columns, .. } = &self.scan;
        let mut key = self.spec.split_by.clone();
        if key.is_none()
            && let Some(table) = selection.table()
        {
            // The cuts are values of the key, and an error can show them.
            let is_open = |key: &String| !self.environment.codec_context.is_masked(key);
            key = driver.default_split_key(connection, &self.scan, table)?.filter(is_open);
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
        let split =
            splits::by_key(connection, selection, all_columns, request, &self.environment.codec_context.losses)?;
        self.plan.cuts = split.cuts;
        Ok(split.conditions)
    }

    /// Without a snapshot, an update can move a row between two splits, even if one connection reads both.
    ///
    /// It cannot if the split column is part of the primary key: with another key, it is another row.
    fn could_rows_change_splits(&self, connection: &mut D::Connection) -> Result<bool> {
        let Some(split_by) = &self.spec.split_by else { return Ok(false) };
        let Scan { selection, all_columns, .. } = &self.scan;
        let Some(table) = selection.table() else { return Ok(true) };
        let key = splits::Key::new(connection, selection, all_columns, split_by)?;
        let primary_key = connection.primary_key(table)?;
        Ok(!primary_key.iter().any(|column| connection.quote_name(column) == key.inner))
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

    /// Gives what its readers share, and a reading that still lacks them and the window.
    pub fn open(
        self,
        driver: Arc<D>,
        snapshot: &mut Snapshot<D::Connection>,
        cut: Cut,
    ) -> Result<(Arc<OpenTable<D>>, Reading)> {
        let Self { scan, spec, mut plan, width, environment, assignment, .. } = self;
        let Cut { narrowed: Narrowed { all_rows, mut tracking, ahead, .. }, conditions } = cut;
        let options = &environment.options;
        plan.snapshots.push(snapshot.name.clone());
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
            for condition in late.map(|(_, condition)| condition).into_iter().chain(ahead.as_deref()) {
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
                snapshot: snapshot.joining.clone(),
                splits: conditions.clone(),
                details: driver.details(),
                tracking: serde_json::json!(tracking),
            });
        }
        let is_delivered = |index: &usize| environment.codec_context.masks.column(&scan.columns[*index]).is_some();
        let delivered = (0..width).filter(is_delivered).collect();
        let table = Arc::new(OpenTable { driver, scan, conditions, delivered, all_rows, tracking, late_split, ahead });
        Ok((table, Reading { splits, plan, counted_rows, shared, ..Reading::default() }))
    }
}
