//! Finds out what became of a load's transaction, and ends one that was prepared.

use std::time::Duration;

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

const MOST_POLLS: usize = 300;
const PAUSE: Duration = Duration::from_millis(100);

#[derive(Serialize, Deserialize)]
pub struct RecoveryRecord {
    pub transaction: u64,
    pub process: Option<u32>,
    /// Under two-phase commit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prepared_as: Option<Uuid>,
}

pub fn prepared_name(id: Uuid) -> String {
    format!("'ladle-{id}'")
}

pub fn recover(spec: &DatabaseSinkSpec, context: &RunContext, unfinished: &UnfinishedLoad) -> Result<Recovered> {
    let RecoveryRecord { transaction, process, prepared_as } = unfinished.record()?;
    // After a broken connection its session can live on, with its locks. One that is committing finishes first.
    let end_session = format!(
        "SELECT pg_terminate_backend(pid) FROM pg_catalog.pg_stat_activity
         WHERE pid = {} AND backend_xid::text = '{}' AND query <> 'COMMIT' AND usename = current_user",
        process.unwrap_or_default(),
        transaction % (1 << 32)
    );
    let mut client = Client::connect(&Login::new(&spec.database, context)?, &context.control)?;
    match prepared_as {
        Some(id) => end_prepared(&mut client, &prepared_name(id), &end_session, unfinished.phase)?,
        None => client.run(&end_session)?,
    }
    if unfinished.phase == Phase::Writing {
        return Ok(Recovered::RolledBack);
    }
    for _ in 0..MOST_POLLS {
        // A number that the server has forgotten in a crash lies in its future, which is an error to ask about.
        let status = format!(
            "SELECT CASE WHEN {transaction} < txid_current() THEN txid_status({transaction}) ELSE 'aborted' END"
        );
        match text(&client.first_row(&status)?, 0) {
            "committed" => return unfinished.settle_as_committed(),
            "aborted" => return Ok(Recovered::RolledBack),
            "in progress" => std::thread::sleep(PAUSE),
            _ => return Ok(Recovered::Unknown(format!("PostgreSQL no longer remembers transaction {transaction}"))),
        }
    }
    Err(Error::database(format!("transaction {transaction} is still in progress")))
}

/// As long as the old session lives, it may yet prepare the transaction, or hold it.
fn end_prepared(client: &mut Client, name: &str, end_session: &str, phase: Phase) -> Result<()> {
    let statement = format!("{} PREPARED {name}", if phase == Phase::Writing { "ROLLBACK" } else { "COMMIT" });
    let mut last_error = Error::database(format!("transaction {name} is still in use"));
    for _ in 0..MOST_POLLS {
        let has_lived = !client.rows(end_session)?.is_empty();
        if client.has_rows(&format!("pg_catalog.pg_prepared_xacts WHERE gid = {name}"))? {
            match client.rows(&statement) {
                Ok(_) => return Ok(()),
                Err(error) => last_error = error,
            }
        } else if !has_lived {
            return Ok(());
        }
        std::thread::sleep(PAUSE);
    }
    Err(last_error)
}
