//! Chooses and starts the transaction of a load.

use tracing::{debug, warn};
use uuid::Uuid;

use super::client::Client;
use super::recovery::{RecoveryRecord, xa_name};
use super::table_engine::{Engines, Storage};
use super::tables_behind::TablesBehind;
use super::{server, xa_conflicts};
use crate::connectors::Environment;
use crate::connectors::shared::sql::{Session, Table, two_phase};
use crate::data::error::{Cause, Error, ErrorKind, Result};

const NEEDS_A_PRIVILEGE: u16 = 1227;

pub struct Needs<'a> {
    /// The table, view or procedure.
    pub table: &'a Table,
    pub storage: &'a Storage,
    pub is_a_call: bool,
    pub is_journalled: bool,
    pub uses_temporary_tables: bool,
    pub environment: &'a Environment,
}

pub struct Started {
    pub record: RecoveryRecord,
    /// Whether a routine or a trigger may do what XA refuses, and hide the refusal in an error handler.
    pub needs_watch: bool,
}

impl Started {
    pub fn by_job() -> Self {
        Self { record: RecoveryRecord { has_transactions: true, ..RecoveryRecord::default() }, needs_watch: false }
    }
}

/// Refuses a target that could not get its old rows back.
pub fn expect_rollback(client: &mut Client, table: &Table, storage: &Storage) -> Result<()> {
    let is_a_view = storage.engine.is_empty();
    if !storage.has_transactions || (is_a_view && TablesBehind::of_view(client, table)?.engines.lack_transactions) {
        return Err(Error::invalid(format!(
            "{} has no transactions, so a run that fails could not be undone",
            table.title()
        ))
        .and("Change its engine to InnoDB"));
    }
    Ok(())
}

enum Transaction {
    Xa {
        id: Uuid,
        refuses_temporary_tables: bool,
    },
    Plain,
    /// For a procedure that XA has refused.
    OnePerCall,
}

impl Needs<'_> {
    pub fn start(&self, client: &mut Client) -> Result<Started> {
        if !self.storage.has_transactions {
            warn!(
                "The engine of {} is {}, which has no transactions: a failed run leaves rows behind.",
                self.table.title(),
                self.storage.engine
            );
        }
        let mut record = RecoveryRecord {
            has_transactions: self.storage.has_transactions,
            may_keep_rows: self.may_keep_rows(client)?,
            ..RecoveryRecord::default()
        };
        let transaction = self.begin(client)?;
        if self.environment.options.safeguards.two_phase_commit {
            if !matches!(transaction, Transaction::Xa { .. }) || record.may_keep_rows {
                let lack = "it needs a table with transactions, in MySQL, or in MariaDB 10.5.2 or later";
                return Err(two_phase::refusal(lack));
            }
            // A writer can also wait behind DDL, which waits for another writer.
            let seconds = two_phase::LOCK_WAIT_SECONDS;
            client.run(&format!("SET innodb_lock_wait_timeout = {seconds}, lock_wait_timeout = {seconds}"))?;
        }
        let mut needs_watch = false;
        match transaction {
            Transaction::Xa { id, refuses_temporary_tables } => {
                record.xa = Some(id);
                record.server = Some(server::lasting_name(client)?);
                needs_watch = self.is_a_call || refuses_temporary_tables;
            }
            Transaction::Plain => {}
            Transaction::OnePerCall => {
                warn!(
                    "Each call of {} commits by itself: a failed run leaves the earlier calls' work behind.",
                    self.table.title()
                );
                record.has_transactions = false;
            }
        }
        Ok(Started { record, needs_watch })
    }

    /// Whether a view or a procedure may write to a table without transactions.
    fn may_keep_rows(&self, client: &mut Client) -> Result<bool> {
        if !self.storage.engine.is_empty() {
            return Ok(false);
        }
        // A procedure or a trigger may write to any table beside it.
        if Engines::of_schema(client, &self.table.schema)?.lack_transactions {
            return Ok(true);
        }
        Ok(!self.is_a_call && TablesBehind::of_view(client, self.table)?.engines.lack_transactions)
    }

    fn begin(&self, client: &mut Client) -> Result<Transaction> {
        let avoids_xa = xa_conflicts::were_met(&self.environment.context);
        if avoids_xa && self.is_a_call {
            client.run("SET autocommit = 1")?;
            return Ok(Transaction::OnePerCall);
        }
        // Only XA keeps a procedure from rolling back the calls before it.
        let wants_xa = (self.is_journalled || self.is_a_call) && self.storage.has_transactions && !avoids_xa;
        if wants_xa {
            let refuses_temporary_tables = !allow_temporary_tables_in_xa(client)?;
            // An update is safe to repeat without XA, and row by row it would be far slower.
            if !(refuses_temporary_tables && self.uses_temporary_tables)
                && let Some(id) = start_xa(client)?
            {
                return Ok(Transaction::Xa { id, refuses_temporary_tables });
            }
        }
        client.run("START TRANSACTION")?;
        Ok(Transaction::Plain)
    }
}

/// From 8.0.29 on, MySQL keeps them out unless a privileged user turns that off.
fn allow_temporary_tables_in_xa(client: &mut Client) -> Result<bool> {
    if !server::is_any_on(client, &["xa_detach_on_prepare"])? {
        return Ok(true);
    }
    match client.run("SET xa_detach_on_prepare = OFF") {
        Ok(()) => Ok(true),
        Err(Error { cause: Some(Cause::Server { number: NEEDS_A_PRIVILEGE, .. }), .. }) => Ok(false),
        Err(error) => Err(error),
    }
}

/// Starts an XA transaction, whose fate can be asked after a crash. `None` where the server has none to offer.
fn start_xa(client: &mut Client) -> Result<Option<Uuid>> {
    // Older servers roll a prepared transaction back when its connection closes.
    if client.is_mariadb() && !client.version.is_at_least(&[10, 5, 2]) {
        return Ok(None);
    }
    let id = Uuid::new_v4();
    let name = xa_name(id);
    match client.run(&format!("DO GET_LOCK({name}, 0)")).and_then(|()| client.run(&format!("XA START {name}"))) {
        Ok(()) => Ok(Some(id)),
        // Galera has neither.
        Err(error) if error.kind == ErrorKind::Database && !error.is_transient => {
            debug!("The load runs without XA: {error}");
            Ok(None)
        }
        Err(error) => Err(error),
    }
}
