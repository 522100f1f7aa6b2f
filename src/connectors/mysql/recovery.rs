//! Finds out what became of a load that was cut short, and ends its XA transaction.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::client::Client;
use super::login::Login;
use super::server;
use super::xa_counts::{Ending, XaCounts};
use crate::connectors::RunContext;
use crate::connectors::shared::sql::config::DatabaseSinkSpec;
use crate::connectors::shared::sql::lost_server::LostServer;
use crate::connectors::shared::sql::one_server::OneServer;
use crate::connectors::shared::sql::{Session, text};
use crate::connectors::{Recovered, UnfinishedLoad};
use crate::data::error::{Error, Result};
use crate::data::journal::Phase;

pub const MAY_KEEP_ROWS: &str = "a table without transactions may be behind the target, and keep rows of the run";
const UNKNOWN_XA_ID: u16 = 1397;
const XA_ROLLED_BACK: u16 = 1402;

#[derive(Default, Serialize, Deserialize)]
pub struct RecoveryRecord {
    pub xa: Option<Uuid>,
    pub has_transactions: bool,
    /// A table behind the target may have no transactions.
    pub may_keep_rows: bool,
    /// As [`server::lasting_name`] gives it. No other server knows what became of the transaction.
    pub server: Option<String>,
    /// From just before the prepare.
    pub counts: Option<XaCounts>,
    /// When the load was ready to commit, in seconds since 1970.
    pub prepared_at: Option<i64>,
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

/// Looks for the named server at each of the URL's hosts. `None` if they all lead elsewhere.
fn connect(mut login: Login, name: Option<&str>, context: &RunContext) -> Result<Option<Client>> {
    let Some(name) = name else { return server::connect_to_primary(&login, &context.control).map(Some) };
    // Whichever host it is, the load has written to it.
    login.writes_to_any_host = true;
    OneServer::named(name).find(|| {
        let mut client = Client::connect(&login, &context.control)?;
        login.hosts.rotate_left(1);
        let name = server::lasting_name(&mut client)?;
        Ok((client, name))
    })
}

fn in_use(name: &str) -> Error {
    Error::database(format!("XA transaction {name} is still in use")).transient()
}

/// The old connection holds a lock of this name, and the transaction with it, until the server sees that it has gone.
fn end_old_connection(client: &mut Client, name: &str) -> Result<()> {
    if let Some(holder) = client.first_row(&format!("SELECT IS_USED_LOCK({name})"))?.pop().flatten() {
        // It may have ended meanwhile.
        let _ = client.run(&format!("KILL {holder}"));
    }
    if text(&client.first_row(&format!("SELECT GET_LOCK({name}, 30)"))?, 0) != "1" {
        return Err(in_use(name));
    }
    Ok(())
}

/// `None` if this user may not list the prepared transactions.
fn is_prepared(client: &mut Client, name: &str) -> Option<bool> {
    let prepared = client.rows("XA RECOVER").ok()?;
    Some(prepared.iter().any(|row| name.trim_matches('\'') == text(row, 3)))
}

/// Runs `XA COMMIT` or `XA ROLLBACK`, and tells whether the server has known the transaction.
fn end_transaction(client: &mut Client, verb: &str, name: &str) -> Result<bool> {
    let Err(error) = client.run(&format!("XA {verb} {name}")) else { return Ok(true) };
    let code = client.packets.error_code;
    match code {
        // MariaDB says this of a prepared transaction that has changed no row.
        Some(XA_ROLLED_BACK) => Ok(true),
        // It is unknown, too, in the moment between the old connection's lock and its transaction.
        Some(UNKNOWN_XA_ID) if is_prepared(client, name) == Some(true) => Err(in_use(name)),
        Some(UNKNOWN_XA_ID) => Ok(false),
        _ => Err(error),
    }
}

fn settle(spec: &DatabaseSinkSpec, context: &RunContext, unfinished: &UnfinishedLoad) -> Result<Recovered> {
    let record: RecoveryRecord = unfinished.record()?;
    let Some(id) = record.xa else { return Ok(outcome_without_xa(&record, unfinished)) };
    let name = xa_name(id);
    let Some(mut client) = connect(Login::new(&spec.database, context)?, record.server.as_deref(), context)? else {
        let server = LostServer {
            name: &record.server.unwrap_or_default(),
            prepared_at: record.prepared_at,
            rollback: Some(format!("XA ROLLBACK {name}")),
        };
        return server.outcome(unfinished.phase);
    };
    end_old_connection(&mut client, &name)?;
    // A statement in vain would be counted, and could spoil the proof for this load or another.
    let may_be_prepared = is_prepared(&mut client, &name) != Some(false);
    if unfinished.phase != Phase::Committing {
        if may_be_prepared {
            end_transaction(&mut client, "ROLLBACK", &name)?;
        }
        return Ok(Recovered::RolledBack);
    }
    if may_be_prepared && end_transaction(&mut client, "COMMIT", &name)? {
        return unfinished.settle_as_committed();
    }
    let counts = record.counts.zip(XaCounts::read(&mut client)?);
    match counts.and_then(|(before, now)| before.ending(now, may_be_prepared.into())) {
        Some(Ending::Committed) => unfinished.settle_as_committed(),
        Some(Ending::RolledBack) => Ok(Recovered::RolledBack),
        None => Ok(Recovered::Unknown(format!(
            "XA transaction {name} has ended, and the server does not show whether by a commit or a rollback"
        ))),
    }
}
