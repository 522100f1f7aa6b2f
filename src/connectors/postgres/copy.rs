//! The transaction of a load, from its first COPY to its commit.

use postgres_protocol::message::frontend;
use tracing::debug;
use uuid::Uuid;

use super::behaviour::Behaviour;
use super::client::Client;
use super::dead_runs;
use super::job_connection::Connection;
use super::login::Login;
use super::recovery::{RecoveryRecord, prepared_name};
use super::staged_rows::{StagedRows, TEMPORARY_TABLE};
use super::types::{COPY_HEADER, COPY_TRAILER};
use super::{sequences, server};
use crate::connectors::Adoption;
use crate::connectors::Environment;
use crate::connectors::shared::sql::changes::{Growth, PassedOver};
use crate::connectors::shared::sql::dead_runs::claim_stage;
use crate::connectors::shared::sql::load::Transaction;
use crate::connectors::shared::sql::one_server::OneServer;
use crate::connectors::shared::sql::sent_rows::SentRows;
use crate::connectors::shared::sql::tables::{Deferral, JobConnection};
use crate::connectors::shared::sql::{Session, Table, lost_server};
use crate::data::batch::Batch;
use crate::data::error::{Cause, Error, Result};

pub const DURABLE_COMMIT: &str =
    "SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'";
const NO_SUCH_OBJECT: &[u8; 5] = b"42704";

pub struct Copy {
    pub client: Client,
    pub login: Login,
    pub server: OneServer,
    pub statement: String,
    pub table: Table,
    pub behaviour: Behaviour,
    pub title: String,
    pub is_binary: bool,
    pub staged: Option<StagedRows>,
    pub growth: Option<Growth>,
    /// `None` in a job's transaction, which this load does not end.
    pub record: Option<RecoveryRecord>,
    pub deferral: Option<Deferral>,
    /// The columns that new rows get values for.
    pub inserted: Vec<String>,
    /// The prepared transactions that other exports had on the table when this one began.
    pub others_prepared: Vec<String>,
    pub progress: Progress,
    pub environment: Environment,
}

#[derive(Default)]
pub struct Progress {
    is_copying: bool,
    is_prepared: bool,
    sent: SentRows,
    /// The rows of the statements that have ended, as sent and as the server counts them.
    finished: u64,
    stored: u64,
}

impl Copy {
    /// A server that crashes forgets the transaction numbers that have not reached its disk, and gives them out again.
    /// Recovery would then ask about another's. A later transaction that is flushed rules that out.
    fn secure_transaction_number(&self) {
        let flush = format!("BEGIN; {DURABLE_COMMIT}; CREATE TEMPORARY TABLE ladle_flush() ON COMMIT DROP; COMMIT");
        let login = self.login.for_spare(self.client.is_pooled);
        let flushed = server::connect(&self.server, || Client::connect(&login, &self.environment.context.control))
            .and_then(|mut client| client.run(&flush));
        // A user who may not make temporary tables goes on without this, and so does one whose pool is full.
        if let Err(error) = flushed {
            debug!("The transaction's number is not flushed ahead of its commit: {error}");
        }
    }

    fn prepared_as(&self) -> Option<Uuid> {
        self.record.as_ref()?.prepared_as
    }

    fn failed(&self, error: Error) -> Error {
        error.within(format_args!("cannot load {}", self.title))
    }

    fn run(&mut self, sql: &str) -> Result<()> {
        self.client.run(sql).map_err(|error| self.failed(error))
    }

    fn failed_copy(&self, error: Error) -> Error {
        let Progress { sent, finished, .. } = &self.progress;
        self.failed(match self.client.failed_copy_line {
            Some(line) => sent.locate(Some(finished + line), error),
            None if error.is_about_values && !self.environment.codec_context.rejects.are_allowed() => {
                sent.narrow_down(error)
            }
            None => error,
        })
    }

    fn send_rows(&mut self, encoded: &[u8]) -> Result<()> {
        let client = &mut self.client;
        if !std::mem::replace(&mut self.progress.is_copying, true) {
            if let Some(staged) = &self.staged {
                staged.number_after(client, self.progress.finished)?;
            }
            client.start_copy(&self.statement)?;
            client.send_copy_data(if self.is_binary { COPY_HEADER } else { b"" })?;
            return client.send_copy_data(encoded);
        }
        // After an error the server drops what it is sent, so without this the rest would be read for nothing.
        while client.socket.has_input()? {
            client.receive_any()?;
            client.socket.release();
        }
        client.send_copy_data(encoded)
    }

    /// Gives the number of rows that the server has stored.
    fn end_copy(&mut self) -> Result<u64> {
        self.client.send_copy_data(if self.is_binary { COPY_TRAILER } else { b"" })?;
        self.client.send(|out| {
            frontend::copy_done(out);
            Ok(())
        })?;
        self.client.finish_statement()
    }

    /// Has the table take the rows, and check all of them.
    fn settle_rows(&mut self) -> Result<PassedOver> {
        let Self { client, progress, environment, .. } = self;
        let mut passed_over = PassedOver { unmatched: 0, skipped: progress.finished.saturating_sub(progress.stored) };
        if let Some(staged) = &mut self.staged {
            passed_over = staged.run(client, progress.finished, &progress.sent, environment).map_err(|mut error| {
                // The rows of an adopted table were sent by others, who know their places.
                let row = if progress.sent.count > 0 { error.take_row() } else { None };
                progress.sent.locate(row.map(|row| row as u64), error)
            })?;
            progress.finished -= staged.rejected_rows();
        }
        match (&self.deferral, &self.record) {
            (Some(deferral), _) => deferral.check(client)?,
            (None, Some(_)) => client.run("SET CONSTRAINTS ALL IMMEDIATE")?,
            // The next table's temporary one has the same name.
            (None, None) if self.staged.is_some() => {
                client.run(&format!("DROP TABLE {TEMPORARY_TABLE}; SET CONSTRAINTS ALL DEFERRED"))?
            }
            (None, None) => {}
        }
        // The server's count of the children's rows includes those that were taken back.
        let has_rejects = environment.codec_context.rejects.count() > 0;
        if passed_over.skipped > 0 && !has_rejects && self.staged.as_ref().is_none_or(StagedRows::is_an_insert) {
            let in_children = self.behaviour.rows_added_to_children(client, &self.table)?;
            passed_over.skipped = passed_over.skipped.saturating_sub(in_children);
        }
        Ok(passed_over)
    }
}

impl Adoption for Copy {
    fn claim_stage(&mut self) -> Result<String> {
        claim_stage(&mut self.client, &self.table)
    }

    fn adopt(&mut self, table: &str, names: &str, rows: u64) {
        self.staged = Some(StagedRows::adopting(&self.table, table, names));
        self.progress.finished = rows;
    }
}

impl Transaction<Vec<u8>> for Copy {
    fn recovery_record(&self) -> serde_json::Value {
        serde_json::json!(self.record)
    }

    fn send(&mut self, encoded: &Vec<u8>, batch: &Batch) -> Result<()> {
        self.progress.sent.add(batch);
        self.send_rows(encoded).map_err(|error| self.failed_copy(error))
    }

    fn undoable(&mut self) -> Option<&mut dyn Session> {
        Some(&mut self.client)
    }

    fn flush(&mut self) -> Result<()> {
        if !std::mem::take(&mut self.progress.is_copying) {
            return Ok(());
        }
        let ended = self.end_copy().map_err(|error| self.failed_copy(error));
        let Progress { sent, finished, stored, .. } = &mut self.progress;
        *stored += ended.inspect_err(|_| sent.truncate(*finished))?;
        *finished = sent.count;
        Ok(())
    }

    fn adoption(&mut self) -> Option<&mut dyn Adoption> {
        Some(self)
    }

    fn explain(&mut self, error: Error) -> Error {
        dead_runs::explain_wait(error, &self.others_prepared)
    }

    fn prepare(&mut self) -> Result<()> {
        self.flush()?;
        if self.environment.codec_context.losses.is_scan()
            && let Some(staged) = &self.staged
        {
            let passed_over = staged.rehearse(&mut self.client, self.behaviour.has_row_security, &self.environment)?;
            return passed_over.report(&self.title, &self.environment);
        }
        let passed_over = self.settle_rows().map_err(|error| self.failed(error))?;
        if let Some(growth) = &self.growth {
            growth.check(&mut self.client, self.progress.finished)?;
        }
        passed_over.report(&self.title, &self.environment)?;
        if !self.inserted.is_empty() {
            sequences::move_past(&mut self.client, &self.table, &self.inserted).map_err(|error| self.failed(error))?;
        }
        let Some(record) = &mut self.record else { return Ok(()) };
        record.prepared_at = Some(lost_server::now());
        let Some(id) = record.prepared_as else {
            self.secure_transaction_number();
            return Ok(());
        };
        // A prepared transaction outlives its connection, so a stop must leave that for the rollback.
        self.client.socket.ignore_stop();
        self.environment.context.control.check()?;
        self.progress.is_prepared = true;
        self.client.send_no_more_settings();
        self.run(&format!("PREPARE TRANSACTION {}", prepared_name(id)))
    }

    fn into_connection(self) -> Option<Box<dyn JobConnection>> {
        Some(Box::new(Connection { client: self.client, login: self.login }))
    }

    fn commit(&mut self) -> Result<()> {
        let prepared = |id| format!("COMMIT PREPARED {}", prepared_name(id));
        let statement = self.prepared_as().map_or("COMMIT".to_owned(), prepared);
        self.run(&statement)
    }

    fn abort(&mut self) -> Result<()> {
        // The server rolls back a transaction that is not prepared when its connection closes.
        if !self.progress.is_prepared {
            return Ok(());
        }
        let Some(id) = self.prepared_as() else { return Ok(()) };
        let statement = format!("ROLLBACK PREPARED {}", prepared_name(id));
        match self.client.rows(&statement) {
            Err(error) if !matches!(error.cause, Some(Cause::Server { state, .. }) if &state == NO_SUCH_OBJECT) => {
                Err(error.within(format_args!("the transaction may hold locks until you run {statement}")))
            }
            _ => Ok(()),
        }
    }
}
