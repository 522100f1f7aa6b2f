//! Loads a table by prepared statements in one transaction.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use rusqlite::types::{ToSqlOutput, ValueRef};
use rusqlite::{OpenFlags, Statement};
use serde::{Deserialize, Serialize};
use tracing::info;

use super::connection::{Connection, failed, path_of};
use super::encode::{Affinity, StoredColumn, ValueEncoder, Values};
use super::statements::{Insert, Statements};
use super::types::declared_type;
use crate::connectors::RunContext;
use crate::connectors::config::Location;
use crate::connectors::shared::sql::changes::{Growth, Keyed, PassedOver, count};
use crate::connectors::shared::sql::config::{DatabaseSinkSpec, LoadMode, StageTable};
use crate::connectors::shared::sql::load::{self, TableLoad, Transaction};
use crate::connectors::shared::sql::tables::{Deferral, JobConnection};
use crate::connectors::shared::sql::target::{self, TargetColumn};
use crate::connectors::shared::sql::{Row, Session, Table, stage_table, text};
use crate::connectors::{Description, Environment, Load, LoadStart, Recovered, Sink, SourceProfile, UnfinishedLoad};
use crate::data::batch::Batch;
use crate::data::error::{Error, Result};
use crate::data::journal::Phase;
use crate::data::presence::Presence;
use crate::data::schema::Column;
use crate::data::target::Target;

pub struct SqliteSink {
    connection: Connection,
    table: Table,
    target: Target,
    /// The type affinity of each column, by column name.
    affinities: HashMap<String, Affinity>,
    is_view: bool,
    /// Whether the run reads from the same file.
    is_also_the_source: bool,
    has_triggers: bool,
    has_conflict_clause: bool,
    mode: LoadMode,
    replaces: bool,
    deferral: Option<Deferral>,
    stage: Option<StageTable>,
    environment: Environment,
}

impl SqliteSink {
    pub fn new(spec: &DatabaseSinkSpec, source: &SourceProfile, environment: &Environment) -> Result<Self> {
        if spec.mode == LoadMode::Call {
            return Err(Error::invalid("SQLite has no procedures. Name a table"));
        }
        let connection = Connection::open(&spec.database, &environment.context, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        Self::over(connection, spec, source, environment)
    }

    /// The connection may be in a job's transaction already.
    pub fn over(
        mut connection: Connection,
        spec: &DatabaseSinkSpec,
        source: &SourceProfile,
        environment: &Environment,
    ) -> Result<Self> {
        let table = Table::find(&mut connection, &spec.table)?;
        stage_table::check(&mut connection, spec, &table)?;
        let is_also_the_source = match &source.location {
            Location::Table { server, .. } | Location::Query { server } => {
                path_of(server, &environment.context).is_ok_and(|path| path == connection.path)
            }
            Location::Folder { .. } => false,
        };
        // The only column of a primary key is the row's number if it is an INTEGER.
        let sql = format!(
            r#"SELECT name, type, hidden <> 0, "notnull" OR pk > 0, upper(coalesce(dflt_value, 'NULL')) <> 'NULL'
                 OR (pk = 1 AND max(pk) OVER () = 1 AND upper(type) = 'INTEGER')
               FROM pragma_table_xinfo({}) WHERE hidden <> 1 ORDER BY cid"#,
            connection.quote_text(&table.name)
        );
        let column = |row: &Row| TargetColumn {
            is_generated: text(row, 2) == "1",
            is_required: text(row, 3) == "1",
            has_default: text(row, 4) == "1",
            ..TargetColumn::new(Column::new(text(row, 0), declared_type(text(row, 1))))
        };
        let rows = connection.rows(&sql)?;
        let columns: Vec<_> = rows.iter().map(column).collect();
        let target = Target { is_loosely_typed: true, takes_partial_rows: true, ..target::of(spec, &table, &columns)? };
        let name = connection.quote_text(&table.name);
        // A view's trigger may write to any table, so the conflict clause of each counts for it.
        let facts = connection.first_row(&format!(
            "SELECT strict, type = 'view', EXISTS (SELECT 1 FROM sqlite_master WHERE type = 'trigger' AND tbl_name = {name} COLLATE NOCASE),
               EXISTS (SELECT 1 FROM sqlite_master WHERE type = 'table' AND sql LIKE '%conflict%' AND (tbl_name = {name} OR {name} IN (
                 SELECT name FROM sqlite_master WHERE type = 'view')))
             FROM pragma_table_list({name})"
        ))?;
        let [is_strict, is_view, has_triggers, has_conflict_clause] =
            std::array::from_fn(|index| text(&facts, index) == "1");
        let affinities =
            rows.iter().map(|row| (text(row, 0).to_owned(), Affinity::of(text(row, 1), is_strict))).collect();
        Ok(Self {
            connection,
            table,
            target,
            affinities,
            is_view,
            has_triggers,
            has_conflict_clause,
            mode: spec.mode.of_new_rows(),
            replaces: spec.mode == LoadMode::Replace,
            deferral: None,
            stage: spec.options.stage.clone(),
            is_also_the_source,
            environment: environment.clone(),
        })
    }

    pub fn inserting_into(self, key_table: &Table) -> Self {
        Self { table: key_table.clone(), is_view: false, has_triggers: false, ..self }
    }

    fn encoder(&self, columns: &[Column]) -> ValueEncoder {
        let stored = |column: &Column| StoredColumn {
            column: column.clone(),
            affinity: self.affinities.get(&column.name).copied().unwrap_or(Affinity::None),
            is_for_numbers: self.target.find(&column.name).is_some_and(|declared| declared.kind.is_number()),
        };
        ValueEncoder {
            columns: columns.iter().map(stored).collect(),
            codec_context: self.environment.codec_context.clone(),
        }
    }

    fn statements(&self, columns: &[Column]) -> Result<Statements> {
        let presence = Presence::of(columns, &self.target);
        let columns = &columns[..presence.width()];
        let keyed = Keyed::of(&self.mode, columns, &self.connection)?;
        Ok(Statements::new(&self.table, self.has_conflict_clause, columns, presence, keyed.as_ref()))
    }

    fn into_load(
        self,
        columns: &[Column],
        statements: Statements,
        rows_before: u64,
        growth: Option<Growth>,
    ) -> Box<dyn Load> {
        let encoder = self.encoder(columns);
        let inserting = Inserting {
            connection: self.connection,
            table: self.table,
            is_view: self.is_view,
            has_triggers: self.has_triggers,
            statements,
            sent: 0,
            passed_over: PassedOver::default(),
            growth,
            deferral: self.deferral,
            record: RecoveryRecord { rows_before, rows_after: None },
            environment: self.environment.clone(),
        };
        TableLoad::boxed(encoder, inserting, &self.environment)
    }
}

impl Sink for SqliteSink {
    fn target(&self) -> Option<&Target> {
        Some(&self.target)
    }

    fn check(&mut self, columns: &[Column], _source: &Description) -> Result<()> {
        Keyed::of(&self.mode, columns, &self.connection)?;
        Ok(())
    }

    fn begin(mut self: Box<Self>, start: &LoadStart) -> Result<Box<dyn Load>> {
        let columns = start.columns;
        if self.is_also_the_source {
            // Writing pages out early would wait for the run's own reader.
            self.connection.rows("PRAGMA cache_spill = off")?;
        }
        if self.connection.sqlite.is_autocommit() {
            let begun = self.connection.run("BEGIN IMMEDIATE");
            begun.map_err(|error| error.within(format_args!("cannot load {}", self.table.title())))?;
        }
        stage_table::clear(&mut self.connection, self.stage.as_ref())?;
        let rows_before = count(&mut self.connection, &self.table.sql)?;
        if self.replaces {
            self.deferral = Some(Deferral::replacing(&mut self.connection, &self.table)?);
        }
        let growth = Growth::watch(&mut self.connection, &self.table, &self.mode, &self.environment)?;
        let statements = self.statements(columns)?;
        Ok(self.into_load(columns, statements, rows_before, growth))
    }

    fn rehearse(self: Box<Self>, columns: &[Column]) -> Result<Box<dyn Load>> {
        if self.has_triggers {
            info!("A scan runs no trigger of {}, so it cannot count rows that they pass over.", self.target.name);
        }
        if !matches!(self.mode, LoadMode::Update { .. }) {
            return Ok(load::only_encoding(self.encoder(columns)));
        }
        let statements = Statements { update: None, ..self.statements(columns)? };
        Ok(self.into_load(columns, statements, 0, None))
    }
}

/// SQLite keeps no record of a commit, but the table's size shows it.
#[derive(Serialize, Deserialize)]
struct RecoveryRecord {
    rows_before: u64,
    rows_after: Option<u64>,
}

struct Inserting {
    connection: Connection,
    table: Table,
    is_view: bool,
    has_triggers: bool,
    statements: Statements,
    sent: u64,
    passed_over: PassedOver,
    growth: Option<Growth>,
    deferral: Option<Deferral>,
    record: RecoveryRecord,
    environment: Environment,
}

struct Prepared<'a> {
    find: Option<Statement<'a>>,
    update: Option<Statement<'a>>,
    /// The prepared INSERT statements, by the columns that each leaves out.
    inserts: HashMap<Vec<usize>, Statement<'a>>,
}

fn bind(statement: &mut Statement, columns: &[Values], row: usize) -> rusqlite::Result<()> {
    for (index, column) in columns.iter().enumerate().take(statement.parameter_count()) {
        statement.raw_bind_parameter(index + 1, ToSqlOutput::Borrowed(column.at(row)))?;
    }
    Ok(())
}

impl Inserting {
    /// Gives the number of rows that the statement has changed.
    fn change(&self, statement: &mut Statement, columns: &[Values], row: usize) -> rusqlite::Result<u64> {
        let before = self.connection.sqlite.total_changes();
        bind(statement, columns, row)?;
        let changed = statement.raw_execute()? as u64;
        // The statement's own count leaves out what a view's trigger does.
        Ok(if self.is_view { self.connection.sqlite.total_changes() - before } else { changed })
    }

    fn insert<'a>(
        &'a self,
        insert: &Insert,
        prepared: &mut Prepared<'a>,
        columns: &[Values],
        row: usize,
    ) -> rusqlite::Result<u64> {
        let left_out = insert.presence.pairs().filter(|(_, flag)| columns[*flag].at(row) == ValueRef::Integer(0));
        let statement = match prepared.inserts.entry(left_out.map(|(column, _)| column).collect()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let statement = self.connection.sqlite.prepare(&insert.without(new.key()))?;
                new.insert(statement)
            }
        };
        self.change(statement, columns, row)
    }

    fn apply<'a>(
        &'a self,
        prepared: &mut Prepared<'a>,
        columns: &[Values],
        row: usize,
        passed_over: &mut PassedOver,
    ) -> rusqlite::Result<()> {
        let mut matches = 0;
        // Without a trigger, the update's own count tells whether there is a match.
        if let Some(find) = &mut prepared.find
            && (self.has_triggers || prepared.update.is_none())
        {
            bind(find, columns, row)?;
            matches = find.raw_query().next()?.map_or(Ok(0), |found| found.get::<_, i64>(0))?.cast_unsigned();
        }
        if let Some(update) = &mut prepared.update {
            let updated = self.change(update, columns, row)?;
            passed_over.skipped += u64::from(updated < matches);
            matches = matches.max(updated);
        }
        match &self.statements.insert {
            _ if matches > 0 => {}
            Some(insert) => passed_over.skipped += u64::from(self.insert(insert, prepared, columns, row)? == 0),
            None => passed_over.unmatched += 1,
        }
        Ok(())
    }
}

impl Transaction<Vec<Values>> for Inserting {
    fn recovery_record(&self) -> serde_json::Value {
        serde_json::json!(self.record)
    }

    fn send(&mut self, columns: &Vec<Values>, batch: &Batch) -> Result<()> {
        let prepare = |sql: &Option<String>| {
            sql.as_ref().map(|sql| self.connection.sqlite.prepare(sql)).transpose().map_err(failed)
        };
        let Statements { find, update, .. } = &self.statements;
        let mut prepared = Prepared { find: prepare(find)?, update: prepare(update)?, inserts: HashMap::new() };
        let mut passed_over = self.passed_over;
        for row in 0..batch.rows {
            self.apply(&mut prepared, columns, row, &mut passed_over).map_err(|error| {
                failed(error)
                    .at_row(batch.origin.describe(row))
                    .within(format_args!("cannot load {}", self.table.title()))
            })?;
        }
        drop(prepared);
        self.sent += batch.rows as u64;
        self.passed_over = passed_over;
        Ok(())
    }

    fn undoable(&mut self) -> Option<&mut dyn Session> {
        Some(&mut self.connection)
    }

    fn flush(&mut self) -> Result<()> {
        Ok(())
    }

    fn prepare(&mut self) -> Result<()> {
        self.record.rows_after = Some(count(&mut self.connection, &self.table.sql)?);
        if let Some(growth) = &self.growth {
            growth.check(&mut self.connection, self.sent)?;
        }
        if let Some(deferral) = &self.deferral {
            deferral.check(&mut self.connection)?;
        }
        self.passed_over.report(&self.table.title(), &self.environment)
    }

    fn into_connection(self) -> Option<Box<dyn JobConnection>> {
        Some(Box::new(self.connection))
    }

    fn commit(&mut self) -> Result<()> {
        self.connection.run("COMMIT")
    }

    fn abort(&mut self) -> Result<()> {
        // Closing the connection rolls back.
        Ok(())
    }
}

pub fn recover(spec: &DatabaseSinkSpec, context: &RunContext, unfinished: &UnfinishedLoad) -> Result<Recovered> {
    if unfinished.phase == Phase::Writing {
        return Ok(Recovered::RolledBack);
    }
    let RecoveryRecord { rows_before, rows_after } = unfinished.record()?;
    let mut connection = Connection::open(&spec.database, context, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    let table = Table::find(&mut connection, &spec.table)?;
    match count(&mut connection, &table.sql)? {
        _ if rows_after == Some(rows_before) && spec.mode != LoadMode::Insert => {
            Ok(Recovered::Unknown("SQLite keeps no record of an update".to_owned()))
        }
        rows if rows == rows_before && (unfinished.totals.rows > 0 || spec.mode == LoadMode::Replace) => {
            Ok(Recovered::RolledBack)
        }
        rows if Some(rows) == rows_after => unfinished.settle_as_committed(),
        _ => Ok(Recovered::Unknown(format!("{} has been changed since", table.title()))),
    }
}
