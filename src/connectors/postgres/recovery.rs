//! Finds out what became of a load's transaction, and ends one that was prepared.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::client::Client;
use super::login::Login;
use super::server;
use crate::connectors::RunContext;
use crate::connectors::shared::sql::config::DatabaseSinkSpec;
use crate::connectors::shared::sql::lost_server::LostServer;
use crate::connectors::shared::sql::one_server::OneServer;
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
    /// As [`server::lasting_name`] gives it. A transaction's number means nothing on another server.
    pub server: Option<String>,
    pub timeline: Option<String>,
    /// When the load was ready to commit, in seconds since 1970.
    pub prepared_at: Option<i64>,
}

pub fn prepared_name(id: Uuid) -> String {
    format!("'ladle-{id}'")
}

pub fn recover(spec: &DatabaseSinkSpec, context: &RunContext, unfinished: &UnfinishedLoad) -> Result<Recovered> {
    let RecoveryRecord { transaction, process, prepared_as, server, timeline, prepared_at } = unfinished.record()?;
    // After a broken connection its session can live on, with its locks. One that is committing finishes first.
    let end_session = format!(
        "SELECT pg_terminate_backend(pid) FROM pg_catalog.pg_stat_activity
         WHERE pid = {} AND backend_xid::text = '{}' AND query <> 'COMMIT' AND usename = current_user",
        process.unwrap_or_default(),
        transaction % (1 << 32)
    );
    let Some(mut client) = connect(Login::for_load(&spec.database, context)?, server.as_deref(), context)? else {
        let rollback = prepared_as.map(|id| format!("ROLLBACK PREPARED {}", prepared_name(id)));
        return LostServer { name: &server.unwrap_or_default(), prepared_at, rollback }.outcome(unfinished.phase);
    };
    let mut was_prepared = false;
    match prepared_as {
        Some(id) => was_prepared = end_prepared(&mut client, &prepared_name(id), &end_session, unfinished.phase)?,
        None => client.run(&end_session)?,
    }
    if unfinished.phase == Phase::Writing {
        return Ok(Recovered::RolledBack);
    }
    if was_prepared {
        return unfinished.settle_as_committed();
    }
    for _ in 0..MOST_POLLS {
        // A number that the server has forgotten in a crash lies in its future, which is an error to ask about.
        let status = format!(
            "SELECT CASE WHEN {transaction} < txid_current() THEN txid_status({transaction}) ELSE 'aborted' END"
        );
        match text(&client.first_row(&status)?, 0) {
            "committed" => {
                // A promoted replica gives out again the numbers that it has not received.
                if timeline.is_some() && timeline != Some(server::timeline(&mut client)?) {
                    return Ok(Recovered::Unknown(format!(
                        "after a failover or a restore, the number {transaction} may be that of another transaction"
                    )));
                }
                return unfinished.settle_as_committed();
            }
            "aborted" => return Ok(Recovered::RolledBack),
            "in progress" => std::thread::sleep(PAUSE),
            _ => return Ok(Recovered::Unknown(format!("PostgreSQL no longer remembers transaction {transaction}"))),
        }
    }
    Err(Error::database(format!("transaction {transaction} is still in progress")))
}

/// Looks for the named server at each of the URL's hosts. `None` if they all lead elsewhere.
fn connect(mut login: Login, name: Option<&str>, context: &RunContext) -> Result<Option<Client>> {
    let Some(name) = name else { return Client::connect(&login, &context.control).map(Some) };
    OneServer::named(name).find(|| {
        let mut client = Client::connect(&login, &context.control)?;
        login.hosts.rotate_left(1);
        let name = server::lasting_name(&mut client)?;
        Ok((client, name))
    })
}

/// Tells whether the transaction was still prepared. As long as the old session lives, it may yet prepare or hold it.
fn end_prepared(client: &mut Client, name: &str, end_session: &str, phase: Phase) -> Result<bool> {
    let statement = format!("{} PREPARED {name}", if phase == Phase::Writing { "ROLLBACK" } else { "COMMIT" });
    let mut last_error = Error::database(format!("transaction {name} is still in use"));
    for _ in 0..MOST_POLLS {
        let has_lived = !client.rows(end_session)?.is_empty();
        if client.has_rows(&format!("pg_catalog.pg_prepared_xacts WHERE gid = {name}"))? {
            match client.rows(&statement) {
                Ok(_) => return Ok(true),
                Err(error) => last_error = error,
            }
        } else if !has_lived {
            return Ok(false);
        }
        std::thread::sleep(PAUSE);
    }
    Err(last_error)
}
