//! The transaction of a load. The server turns bad values into warnings, and Ladle turns those into errors.

use std::sync::Arc;

use super::changes::Changes;
use super::client::{Client, Outcome};
use super::dead_runs;
use super::job_connection::Connection;
use super::login::Login;
use super::recovery::{MAY_KEEP_ROWS, RecoveryRecord, xa_name};
use super::replay::Replay;
use super::statements::{Method, STATEMENT_END};
use super::xa_conflicts::{self, Watch};
use super::xa_counts::XaCounts;
use crate::connectors::Adoption;
use crate::connectors::Environment;
use crate::connectors::shared::sql::changes::{Growth, PassedOver};
use crate::connectors::shared::sql::config::LoadMode;
use crate::connectors::shared::sql::culprits::{self, Apply};
use crate::connectors::shared::sql::dead_runs::claim_stage;
use crate::connectors::shared::sql::load::Transaction;
use crate::connectors::shared::sql::selection::ALL_ROWS;
use crate::connectors::shared::sql::sent_rows::SentRows;
use crate::connectors::shared::sql::tables::{Deferral, JobConnection};
use crate::connectors::shared::sql::{Session, Table, lost_server, one_line, text};
use crate::data::batch::Batch;
use crate::data::control::lock;
use crate::data::error::{Error, ErrorKind, Result};

/// Warnings show only when a statement ends, so this bounds the work that a bad row wastes.
const STATEMENT_BYTES: usize = 32 << 20;
const PACKET_BYTES: usize = 128 << 10;
/// The warnings that a value was out of range, cut or misread.
const CHANGED_VALUE: [u16; 5] = [1264, 1265, 1292, 1366, 1406];

pub struct Loading {
    pub client: Client,
    /// Set in a job's transaction, which this load does not end.
    pub job_login: Option<Login>,
    pub deferral: Option<Deferral>,
    pub title: String,
    pub table: Table,
    pub mode: LoadMode,
    pub method: Arc<Method>,
    /// Set where the rows go to a temporary table first.
    pub changes: Option<Changes>,
    pub growth: Option<Growth>,
    /// Set where the server names no row in some errors, and a statement can be taken back.
    pub replay: Option<Replay>,
    /// Set where the XA transaction could refuse what a procedure or a trigger does.
    pub watch: Option<Watch>,
    pub max_packet: usize,
    pub record: RecoveryRecord,
    pub progress: Progress,
    pub environment: Environment,
}

#[derive(Default)]
pub struct Progress {
    passed_over: PassedOver,
    /// A statement that inserts another table's rows `s`, and lacks only their condition.
    adopted: Option<String>,
    is_prepared: bool,
    has_begun_a_call: bool,
    /// What the running LOAD DATA has been sent. Zero when none runs.
    open_bytes: usize,
    /// The rows of the running statement.
    sent: SentRows,
    finished_rows: u64,
}

impl Loading {
    /// A table without transactions keeps what it can of a statement, so there its rows still count.
    fn refused(&mut self, error: Error) -> Error {
        let error = self.failed(error);
        if self.record.has_transactions {
            self.progress.sent = SentRows::default();
        }
        error
    }

    fn failed(&mut self, error: Error) -> Error {
        let message = self.client.packets.error_text.clone();
        let row = message
            .rsplit_once(" at row ")
            .and_then(|(_, rest)| rest.split(|letter: char| !letter.is_ascii_digit()).next()?.parse().ok());
        let located = match row {
            None if error.kind == ErrorKind::Database => {
                match self.diagnosed_row(&message).or_else(|| self.replayed_row(&error)) {
                    None => self.progress.sent.narrow_down(error),
                    row => self.progress.sent.locate(row, error),
                }
            }
            row => self.progress.sent.locate(row, error),
        };
        located.within(format_args!("cannot load {}", self.title))
    }

    /// From 10.7 on, MariaDB knows the row even where its message names none.
    fn diagnosed_row(&mut self, message: &str) -> Option<u64> {
        let conditions = self.client.rows("SHOW WARNINGS").ok()?;
        let number = conditions.iter().position(|condition| message.contains(&one_line(text(condition, 2))))? + 1;
        self.client.rows(&format!("GET DIAGNOSTICS CONDITION {number} @ladle_row = ROW_NUMBER")).ok()?;
        text(&self.client.first_row("SELECT @ladle_row").ok()?, 0).parse().ok().filter(|row| *row > 0)
    }

    fn replayed_row(&mut self, error: &Error) -> Option<u64> {
        if error.is_transient {
            return None;
        }
        let replay = self.replay.take()?;
        let packet_bytes = self.packet_bytes();
        replay.refused_row(&mut self.client, &self.method, packet_bytes).ok().flatten()
    }

    fn packet_bytes(&self) -> usize {
        PACKET_BYTES.min(self.max_packet / 2)
    }

    fn execute(&mut self, statement: &[u8]) -> Result<Outcome> {
        if statement.len() >= self.max_packet {
            let advice = "Raise it, or turn on local_infile";
            return Err(Error::database(format!(
                "{} bytes of rows exceed max_allowed_packet. {advice}",
                statement.len()
            )));
        }
        self.client.execute(statement)
    }

    fn send_each_row(&mut self, encoded: &[u8], statements_per_row: usize, batch: &Batch) -> Result<()> {
        let rows_before = self.progress.finished_rows;
        let statements: Vec<_> = encoded.split(|byte| *byte == STATEMENT_END).collect();
        for (row, statements) in statements.chunks(statements_per_row).take(batch.rows).enumerate() {
            if let Err(error) = self.send_one_row(statements) {
                if self.can_undo() {
                    self.progress.finished_rows = rows_before;
                }
                return Err(error.at_row(batch.origin.describe(row)));
            }
        }
        Ok(())
    }

    /// Its second statement, if it has one, runs where the first has matched no row.
    fn send_one_row(&mut self, statements: &[&[u8]]) -> Result<()> {
        if self.environment.codec_context.losses.is_scan() {
            let matches = self.client.rows(&String::from_utf8_lossy(statements[0]))?;
            self.progress.passed_over.unmatched += u64::from(matches.is_empty());
            return Ok(());
        }
        // A procedure may commit a part of its work before it fails.
        self.progress.has_begun_a_call = self.mode == LoadMode::Call;
        let outcome = self.execute(statements[0])?;
        self.progress.finished_rows += 1;
        if self.mode == LoadMode::Call {
            // A procedure's other warnings are its own business.
            return self.client.refuse_warnings(&outcome, |number| CHANGED_VALUE.contains(&number));
        }
        self.client.refuse_warnings(&outcome, |_| true)?;
        match statements.get(1) {
            _ if outcome.matched_rows.unwrap_or(outcome.affected_rows) > 0 => {}
            Some(insert) => {
                self.client.execute_strictly(insert)?;
            }
            None => self.progress.passed_over.unmatched += 1,
        }
        Ok(())
    }

    fn load(&mut self, statement: &str, encoded: &[u8]) -> Result<()> {
        if self.progress.open_bytes == 0 {
            self.client.start_load(statement)?;
        }
        for chunk in encoded.chunks(self.packet_bytes()) {
            self.client.packets.send(chunk)?;
        }
        self.progress.open_bytes += encoded.len();
        if self.progress.open_bytes >= STATEMENT_BYTES { self.end_load() } else { Ok(()) }
    }

    fn end_load(&mut self) -> Result<()> {
        if std::mem::take(&mut self.progress.open_bytes) == 0 {
            return Ok(());
        }
        self.client.packets.send(b"")?;
        let outcome = self.client.outcome()?;
        self.check(&outcome)
    }

    fn check(&mut self, outcome: &Outcome) -> Result<()> {
        self.client.refuse_warnings(outcome, |_| true)?;
        if outcome.affected_rows != self.progress.sent.count {
            return Err(Error::database(format!(
                "the server stored {} of {} rows",
                outcome.affected_rows, self.progress.sent.count
            )));
        }
        self.progress.finished_rows += std::mem::take(&mut self.progress.sent).count;
        Ok(())
    }

    /// Moves the rows on from a table of Ladle's own, if they are in one.
    fn apply_loaded(&mut self) -> Result<()> {
        let rows = self.progress.finished_rows;
        if let Some(insert) = self.progress.adopted.take() {
            let apply =
                |client: &mut Client, wanted: &str| client.execute_strictly(format!("{insert} {wanted}").as_bytes());
            self.progress.passed_over.skipped = rows.saturating_sub(self.apply(&apply)?.affected_rows);
        }
        let Some(changes) = self.changes.take() else { return Ok(()) };
        if self.environment.codec_context.losses.is_scan() {
            self.progress.passed_over.unmatched = changes.count_unmatched(&mut self.client, rows)?;
            return Ok(());
        }
        let unmatched = changes.survey(&mut self.client, rows)?;
        // A table without transactions must not change before the run is known to go on.
        if let Err(error) = (PassedOver { unmatched, skipped: 0 }).report(&self.title, &self.environment) {
            self.changes = Some(changes);
            return Err(error);
        }
        self.progress.passed_over.skipped = self
            .apply(&|client, wanted| changes.apply(client, wanted))
            .map_err(|mut error| lock(&changes.sent).locate(error.take_row().map(|row| row as u64), error))?;
        Ok(())
    }

    fn apply<T>(&mut self, apply: Apply<Client, T>) -> Result<T> {
        if self.can_undo() {
            culprits::apply_or_blame(&mut self.client, apply, self.progress.finished_rows)
        } else {
            apply(&mut self.client, ALL_ROWS)
        }
    }

    fn can_undo(&self) -> bool {
        self.record.has_transactions && !self.record.may_keep_rows
    }

    fn xa(&mut self, verb: &str) -> Result<()> {
        let Some(id) = self.record.xa else { return Ok(()) };
        self.client.run(&format!("XA {verb} {}", xa_name(id)))
    }
}

impl Adoption for Loading {
    fn claim_stage(&mut self) -> Result<String> {
        claim_stage(&mut self.client, &self.table)
    }

    fn adopt(&mut self, table: &str, names: &str, rows: u64) {
        self.progress.adopted = Some(format!(
            "INSERT INTO {} ({names}) SELECT {names} FROM (SELECT * FROM {table}) AS s WHERE",
            self.table.sql
        ));
        self.progress.finished_rows = rows;
    }
}

impl Transaction<Vec<u8>> for Loading {
    fn recovery_record(&self) -> serde_json::Value {
        serde_json::json!(self.record)
    }

    fn send(&mut self, encoded: &Vec<u8>, batch: &Batch) -> Result<()> {
        if let Some(replay) = &mut self.replay {
            replay.keep(&mut self.client, encoded, self.progress.open_bytes == 0)?;
        }
        let sent = match Arc::clone(&self.method).as_ref() {
            Method::LoadData(statement) => {
                self.progress.sent.add(batch);
                self.load(statement, encoded)
            }
            Method::Insert(start) => {
                self.progress.sent.add(batch);
                self.execute(&[start.as_bytes(), encoded].concat()).and_then(|outcome| self.check(&outcome))
            }
            Method::EachRow(templates) => self.send_each_row(encoded, templates.len(), batch),
            Method::Partial(rows) => self.send_each_row(encoded, rows.statements_per_row(), batch),
        };
        sent.map_err(|error| self.refused(error))
    }

    fn undoable(&mut self) -> Option<&mut dyn Session> {
        if self.can_undo() && self.mode == LoadMode::Insert { Some(&mut self.client) } else { None }
    }

    fn flush(&mut self) -> Result<()> {
        self.end_load().map_err(|error| self.refused(error))
    }

    fn adoption(&mut self) -> Option<&mut dyn Adoption> {
        Some(self)
    }

    fn explain(&mut self, error: Error) -> Error {
        let error = dead_runs::explain_wait(&mut self.client, error);
        if self.record.xa.is_some() { xa_conflicts::explain(&self.environment.context, error) } else { error }
    }

    fn prepare(&mut self) -> Result<()> {
        self.end_load().map_err(|error| self.failed(error))?;
        self.apply_loaded().map_err(|error| match error.kind {
            ErrorKind::Loss => error,
            _ => error.within(format_args!("cannot load {}", self.title)),
        })?;
        if let Some(watch) = &self.watch {
            watch.check(&mut self.client, &self.environment.context)?;
        }
        if let Some(growth) = &self.growth {
            growth.check(&mut self.client, self.progress.finished_rows)?;
        }
        self.progress.passed_over.report(&self.title, &self.environment)?;
        if let Some(deferral) = &self.deferral {
            deferral.check(&mut self.client)?;
        }
        if self.job_login.is_some() {
            // The next table's have the same names.
            return Changes::drop_tables(&mut self.client);
        }
        if self.record.xa.is_some() {
            self.record.counts = XaCounts::read(&mut self.client)?;
            self.record.prepared_at = Some(lost_server::now());
        }
        // A prepared transaction outlives its connection, so a stop must leave that for the rollback.
        self.client.packets.socket.ignore_stop();
        self.environment.context.control.check()?;
        self.xa("END")?;
        self.progress.is_prepared = true;
        self.xa("PREPARE")
    }

    fn into_connection(self) -> Option<Box<dyn JobConnection>> {
        Some(Box::new(Connection { client: self.client, login: self.job_login? }))
    }

    fn commit(&mut self) -> Result<()> {
        if self.record.xa.is_some() { self.xa("COMMIT") } else { self.client.run("COMMIT") }
    }

    fn abort(&mut self) -> Result<()> {
        if !self.record.has_transactions && self.progress.has_begun_a_call {
            let calls = self.progress.finished_rows;
            return Err(Error::database(format!("the work of {calls} finished calls of {} stays", self.title)));
        }
        let most = if self.changes.is_some() { 0 } else { self.progress.finished_rows + self.progress.sent.count };
        if !self.record.has_transactions && most > 0 {
            return Err(Error::database(format!(
                "{} has no transactions, and keeps up to {most} rows of this run",
                self.title
            )));
        }
        // A transaction that is not prepared is rolled back when the connection closes.
        if self.progress.is_prepared
            && let Some(id) = self.record.xa
            && let Err(error) = self.xa("ROLLBACK")
        {
            return Err(
                error.within(format_args!("the transaction may hold locks until you run XA ROLLBACK {}", xa_name(id)))
            );
        }
        if self.record.may_keep_rows {
            return Err(Error::database(MAY_KEEP_ROWS));
        }
        Ok(())
    }
}
