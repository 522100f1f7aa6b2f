//! Finds out what became of a load that was cut short, and ends its XA transaction.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::client::Client;
use super::login::Login;
use crate::connectors::RunContext;
use crate::connectors::shared::sql::config::DatabaseSinkSpec;
use crate::connectors::shared::sql::{Session, text};
use crate::connectors::{Recovered, UnfinishedLoad};
use crate::data::error::{Error, Result};
use crate::data::journal::Phase;

pub const MAY_KEEP_ROWS: &str = "a table without transactions may be behind the target, and keep rows of the run";
const UNKNOWN_XA_ID: u16 = 1397;
const XA_ROLLED_BACK: u16 = 1402;

#[derive(Serialize, Deserialize)]
pub struct RecoveryRecord {
    pub xa: Option<Uuid>,
    pub has_transactions: bool,
    /// A table behind the target may have no transactions.
    pub may_keep_rows: bool,
}

pub fn xa_name(id: Uuid) -> String {
    format!("'ladle-{id}'")
}

pub fn recover(spec: &DatabaseSinkSpec, context: &RunContext, unfinished: &UnfinishedLoad) -> Result<Recovered> {
    match settle(spec, context, unfinished)? {
        Recovered::RolledBack if unfinished.record::<RecoveryRecord>()?.may_keep_rows => {
            Ok(Recovered::Unknown(MAY_KEEP_ROWS.to_owned()))
        }
        recovered => Ok(recovered),
    }
}

fn outcome_without_xa(record: &RecoveryRecord, unfinished: &UnfinishedLoad) -> Recovered {
    match (record.has_transactions, unfinished.phase == Phase::Committing) {
        (false, true) => Recovered::Committed(unfinished.totals),
        (false, false) => Recovered::Unknown("the table has no transactions, and may keep some rows".to_owned()),
        (true, true) => Recovered::Unknown("this server keeps no record of a commit".to_owned()),
        (true, false) => Recovered::RolledBack,
    }
}

fn settle(spec: &DatabaseSinkSpec, context: &RunContext, unfinished: &UnfinishedLoad) -> Result<Recovered> {
    let is_committing = unfinished.phase == Phase::Committing;
    let record: RecoveryRecord = unfinished.record()?;
    let Some(id) = record.xa else { return Ok(outcome_without_xa(&record, unfinished)) };
    let mut client = Client::connect(&Login::new(&spec.database, context)?, &context.control)?;
    let name = xa_name(id);
    // The old connection holds this lock, and the transaction with it, until the server sees that it has gone.
    if let Some(holder) = client.first_row(&format!("SELECT IS_USED_LOCK({name})"))?.pop().flatten() {
        // It may have ended meanwhile.
        let _ = client.run(&format!("KILL {holder}"));
    }
    let in_use = || Error::database(format!("XA transaction {name} is still in use")).transient();
    if text(&client.first_row(&format!("SELECT GET_LOCK({name}, 30)"))?, 0) != "1" {
        return Err(in_use());
    }
    // Committing is recorded only after the prepare, so a transaction that has since vanished was committed.
    let verb = if is_committing { "COMMIT" } else { "ROLLBACK" };
    if let Err(error) = client.run(&format!("XA {verb} {name}")) {
        if !matches!(client.packets.error_code, Some(UNKNOWN_XA_ID | XA_ROLLED_BACK)) {
            return Err(error);
        }
        // It is unknown, too, in the moment between the old connection's lock and its transaction.
        let prepared = client.rows("XA RECOVER").unwrap_or_default();
        if prepared.iter().any(|row| name.trim_matches('\'') == text(row, 3)) {
            return Err(in_use());
        }
    }
    if is_committing { unfinished.settle_as_committed() } else { Ok(Recovered::RolledBack) }
}
