//! Decides which tables a batch copies, and brings the others to the same position by the log.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};
use tracing::warn;

use super::changes::Capture;
use super::snapshot::{BatchSnapshot, BatchTable, RowsFrom};
use super::{Log, LoggedTable, history};
use crate::connectors::change_log::{BatchRequest, ChangeLog, Delivery, Followed, LogBatch, Need, TableBatch, gap};
use crate::connectors::joint::{self, SharedSnapshot, TableError, TableRequest};
use crate::connectors::shared::login::DatabaseSpec;
use crate::connectors::shared::sql::source::describe_all;
use crate::connectors::{Environment, SourceSpec, Wanted};
use crate::data::error::{Error, Result, quoted};
use crate::data::schema::{Column, column_position};
use crate::data::stamp::Stamp;
use crate::data::table_checkpoint::LogMark;

/// How often a batch starts again because DDL has come between two of its steps.
const MOST_INTERRUPTIONS: usize = 10;

pub fn connect<L: Log>(
    database: &DatabaseSpec,
    subscriber: &str,
    wanted: &Wanted,
    is_dry: bool,
    environment: &Environment,
) -> Result<Box<dyn ChangeLog>> {
    Ok(Box::new(Connected(L::connect(database, subscriber, wanted, is_dry, environment)?)))
}

struct Connected<L>(L);

struct Planner<'a, L: Log> {
    log: L,
    request: BatchRequest<'a>,
    /// For each table that follows the log: its number in the job.
    members: Vec<usize>,
    /// For each of those: why it is copied.
    reasons: Vec<Option<&'static str>>,
}

/// What one try has found.
struct Found<L: Log> {
    tables: Vec<LoggedTable<L>>,
    snapshot: Option<Arc<dyn SharedSnapshot>>,
    capture: Capture,
    position: Value,
    shapes: Vec<Value>,
    time_ms: i64,
    needs: Vec<Need>,
}

impl<L: Log> ChangeLog for Connected<L> {
    fn read(self: Box<Self>, request: BatchRequest) -> Result<(Arc<dyn SharedSnapshot>, LogBatch), TableError> {
        let members = Vec::from_iter((0..request.tables.len()).filter(|index| request.followed[*index].is_some()));
        let reason = |followed: &Followed| {
            let is_asked = request.is_resync || followed.needs_copy || followed.start.is_none();
            if is_asked { Some("the job asks for it") } else { None }
        };
        let reasons = request.followed.iter().flatten().map(reason).collect();
        let mut planner = Planner { log: self.0, request, members, reasons };
        let mut interruptions = 0;
        while interruptions < MOST_INTERRUPTIONS {
            let copies = planner.reasons.iter().flatten().count();
            if let Some(found) = planner.try_batch()? {
                return planner.finish(found);
            }
            if planner.reasons.iter().flatten().count() == copies {
                interruptions += 1;
            }
        }
        Err(Error::database("DDL keeps changing the tables while a batch begins").transient().into())
    }
}

fn start_of<L: Log>(mark: &LogMark) -> Result<(L::Position, L::Shape)> {
    let start = L::Position::deserialize(&mark.position).and_then(|it| Ok((it, L::Shape::deserialize(&mark.shape)?)));
    start.map_err(|_| gap("the target's checkpoint is damaged, or that of another kind of database"))
}

fn not_ready(needs: &[Need]) -> Error {
    let sentences = needs.iter().map(|Need { cause, remedy }| format!("{cause}: {remedy}"));
    Error::invalid(format!("the source is not ready for the mode changes. {}", Vec::from_iter(sentences).join(" ")))
}

impl<L: Log> Planner<'_, L> {
    /// For an error that counts only the tables in `among`.
    fn in_job(among: &[usize]) -> impl Fn(TableError) -> TableError {
        move |failed| TableError { table: failed.table.map(|index| among[index]), ..failed }
    }

    fn describe(&mut self) -> Result<Vec<LoggedTable<L>>, TableError> {
        let mut requests = Vec::new();
        for TableRequest { spec, wanted, environment } in self.members.iter().map(|it| &self.request.tables[*it]) {
            let SourceSpec::Database(spec) = spec else { return Err(Error::internal("a log of files").into()) };
            requests.push(TableRequest { spec, wanted: wanted.clone(), environment: environment.clone() });
        }
        let (driver, connection) = self.log.start_over()?;
        let described = describe_all(driver, connection, &requests).map_err(Self::in_job(&self.members))?;
        let mut tables = Vec::new();
        for ((described, request), followed) in
            described.into_iter().zip(requests).zip(self.request.followed.iter().flatten())
        {
            let start = followed.start.as_ref().filter(|_| !self.request.is_resync).map(start_of::<L>).transpose()?;
            tables.push(LoggedTable { described, followed: followed.clone(), start, environment: request.environment });
        }
        Ok(tables)
    }

    /// The numbers in the job of the tables that the snapshot is of.
    fn in_snapshot(&self) -> Vec<usize> {
        let is_read = |index: &usize| self.members.binary_search(index).map_or(true, |own| self.reasons[own].is_some());
        (0..self.request.tables.len()).filter(is_read).collect()
    }

    fn take_snapshot(&self) -> Result<Option<Arc<dyn SharedSnapshot>>, TableError> {
        let indexes = self.in_snapshot();
        if indexes.is_empty() {
            return Ok(None);
        }
        let request = |index: &usize| {
            let TableRequest { spec, wanted, environment } = &self.request.tables[*index];
            let wanted = Wanted { log_position: !self.request.is_dry, ..wanted.clone() };
            TableRequest { spec: *spec, wanted, environment: environment.clone() }
        };
        let snapshot = joint::share_snapshot(indexes.iter().map(request).collect(), self.request.environment);
        snapshot.map(Some).map_err(Self::in_job(&indexes))
    }

    fn copy(&mut self, index: usize, table: &LoggedTable<L>, reason: &'static str) {
        if self.reasons[index].is_none() {
            warn!("Copying {} again, since {reason}.", table.title());
            self.reasons[index] = Some(reason);
        }
    }

    /// Tells whether any table has another shape than at its start.
    fn compare_shapes(&mut self, tables: &[LoggedTable<L>], shapes: &[L::Shape]) -> Result<bool, TableError> {
        let mut has_changed = false;
        for (index, (table, shape)) in tables.iter().zip(shapes).enumerate() {
            if table.start.as_ref().is_none_or(|(_, earlier)| earlier == shape) {
                continue;
            }
            has_changed = true;
            if self.log.can_go_on(index, table) {
                continue;
            }
            if table.followed.keeps_history {
                let error = gap("the table was replaced, or was not published for a while");
                return Err(TableError::of(self.members[index])(error));
            }
            self.copy(index, table, "DDL or TRUNCATE has changed it, or it was not published for a while");
        }
        Ok(has_changed)
    }

    fn new_capture(&self, tables: &[LoggedTable<L>], most_bytes: Option<u64>) -> Capture {
        Capture::new(tables.iter().map(|table| &table.followed).zip(self.reasons.iter().copied()), most_bytes)
    }

    /// `None` if it must start again: with more tables to copy, or after DDL.
    fn try_batch(&mut self) -> Result<Option<Found<L>>, TableError> {
        let tables = self.describe()?;
        let needs = self.log.inspect(&tables).map_err(Self::in_job(&self.members))?;
        if needs.is_empty() {
            self.log.check_is_same_log(&tables)?;
        } else if !self.request.is_dry {
            return Err(not_ready(&needs).into());
        }
        if !self.request.is_dry {
            self.log.subscribe(&tables)?;
        }
        let shapes = self.log.shapes(&tables)?;
        let has_changed = self.compare_shapes(&tables, &shapes)?;
        let stored_shapes = shapes.iter().map(|shape| json!(shape)).collect();
        let copied = Vec::from_iter((0..tables.len()).filter(|index| self.reasons[*index].is_some()));
        if !copied.is_empty() && !self.request.is_dry {
            self.log.before_copy(&copied)?;
        }

        let mut time_ms = Stamp::now(None).epoch_ms;
        let snapshot = self.take_snapshot()?;
        let may_end_early = snapshot.is_none() && !has_changed;
        let mut capture = self.new_capture(&tables, Some(self.request.most_bytes).filter(|_| may_end_early));
        let mut position = Value::Null;
        if !self.request.is_dry {
            self.log.fix_end(snapshot.as_ref().and_then(|snapshot| snapshot.log_position()))?;
            if self.log.shapes(&tables)? != shapes {
                return Ok(None);
            }
            position = json!(self.log.read(&tables, &mut capture).map_err(Self::in_job(&self.members))?);
        }
        for (index, table) in tables.iter().enumerate() {
            if let Some(reason) = capture.tables[index].copy_reason {
                self.copy(index, table, reason);
            }
        }
        if self.reasons.iter().flatten().count() > copied.len() {
            return Ok(None);
        }
        if capture.is_cut {
            time_ms = time_ms.min(capture.time / 1000);
        }
        capture.keep_last_versions(&self.request.environment.context.control)?;
        Ok(Some(Found { tables, snapshot, capture, position, shapes: stored_shapes, time_ms, needs }))
    }

    fn finish(self, found: Found<L>) -> Result<(Arc<dyn SharedSnapshot>, LogBatch), TableError> {
        let in_snapshot = self.in_snapshot();
        let mut tables = Vec::new();
        let mut batches = Vec::new();
        for index in 0..self.request.tables.len() {
            let copy = found.snapshot.as_deref().zip(in_snapshot.binary_search(&index).ok());
            let (table, batch) = match (self.members.binary_search(&index), copy) {
                (Ok(own), copy) => {
                    let (table, batch) = found.followed(own, copy).map_err(TableError::of(index))?;
                    (table, Some(batch))
                }
                (Err(_), Some((snapshot, table))) => {
                    let description = snapshot.description(table).clone();
                    (BatchTable { description, rows: RowsFrom::Snapshot(table) }, None)
                }
                (Err(_), None) => return Err(Error::internal("a table is in neither the log nor the snapshot").into()),
            };
            tables.push(table);
            batches.push(batch);
        }
        let Found { snapshot, capture, time_ms, needs, .. } = found;
        let batch =
            LogBatch { tables: batches, needs, is_cut: capture.is_cut, time_ms, subscription: Box::new(self.log) };
        Ok((Arc::new(BatchSnapshot { snapshot, capture: Arc::new(capture), tables, time_ms }), batch))
    }
}

impl<L: Log> Found<L> {
    /// `copy` is the snapshot and the table's number in it, if it is copied.
    fn followed(&self, index: usize, copy: Option<(&dyn SharedSnapshot, usize)>) -> Result<(BatchTable, TableBatch)> {
        let table = &self.tables[index];
        let changes = &self.capture.tables[index];
        let records = self.capture.records(index);
        let mut mark =
            LogMark { position: self.position.clone(), shape: self.shapes[index].clone(), ..LogMark::default() };
        let (mut description, mut rows, delivery) = match copy {
            Some((snapshot, table)) => (snapshot.description(table).clone(), RowsFrom::Snapshot(table), Delivery::Copy),
            None => {
                let deleted = changes.deletes.difference_len(&changes.void);
                let delivery =
                    if changes.void.len() < records { Delivery::Changes { deleted } } else { Delivery::Nothing };
                (table.described.description.clone(), RowsFrom::Log { table: index, title: table.title() }, delivery)
            }
        };
        if table.followed.keeps_history {
            let earlier = table.followed.start.as_ref().map_or(&[][..], |start| &start.columns);
            let logged = changes.forms.iter().flat_map(|form| form.columns());
            let masks = &table.environment.codec_context.masks;
            let mut logged = Vec::from_iter(logged.filter_map(|column| masks.column(column)));
            if masks.fingerprint().is_some() {
                // A mask goes by the name, and a name that has come and gone may have been that of a masked column.
                let is_in = |columns: &[Column], name: &str| column_position(columns, name).is_some();
                let unknown =
                    logged.extract_if(.., |it| !is_in(earlier, &it.name) && !is_in(&description.columns, &it.name));
                for name in BTreeSet::from_iter(unknown.map(|column| column.name)) {
                    warn!(
                        "The history of {} leaves out column {}, which may hold masked values.",
                        table.title(),
                        quoted(&name)
                    );
                }
            }
            description = history::describe(&description, earlier, &logged)?;
            mark.columns.clone_from(&description.columns);
            mark.sequence = changes.sequence + records.cast_signed();
            if let RowsFrom::Snapshot(table) = rows {
                rows = RowsFrom::SnapshotAsHistory { table, sequence: mark.sequence };
                mark.sequence += 1;
            }
        }
        Ok((BatchTable { description, rows }, TableBatch { delivery, mark }))
    }
}
