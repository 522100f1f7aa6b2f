//! MySQL cannot share a snapshot, so each connection takes its own, at a time when nothing can tell them apart:
//! under a brief lock on the tables, or else while the server's counters prove that nothing commits.

use std::time::Duration;

use tracing::debug;

use super::binlog::position::Position;
use super::client::Client;
use super::server;
use crate::connectors::shared::sql::mysql::errors;
use crate::connectors::shared::sql::{Session, text};
use crate::connectors::shared::wait;
use crate::data::control::Control;
use crate::data::error::{Error, ErrorKind, Result};

/// Writers queue behind a lock that is being waited for, so the wait is short.
const LOCK_WAIT_SECONDS: u32 = 2;
/// A reader that waits behind DDL, which waits for another reader, would hold up the table's users with it.
/// MySQL's shortest wait is a second.
const NO_LOCK_WAIT: &str = "SET lock_wait_timeout = 1 /*M!100300 , lock_wait_timeout = 0 */";
const START: &str = "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY";
/// Every user may read these. A commit adds to the redo log just before it shows, and is counted just after.
/// Unlike a position in the binary log, they also move on a replica, and for a session that is not logged.
const COUNTERS: [&str; 2] = ["Innodb_log_write_requests", "Handler_commit"];
/// Time for a commit that showed between two snapshots to be counted.
const SETTLING: Duration = Duration::from_millis(20);
const MOST_TRIES: usize = 40;

/// The rows that the connections will read.
pub struct Held {
    /// For each table or query, what follows FROM.
    pub relations: Vec<String>,
    /// The quoted names of all tables and views behind them. `None` if those are not known.
    pub tables: Option<Vec<String>>,
}

impl Held {
    /// Takes the metadata locks that keep DDL from the tables until the transaction ends, and ends [`NO_LOCK_WAIT`].
    pub fn hold(&self, client: &mut Client) -> Result<()> {
        let reads: Vec<_> =
            self.relations.iter().map(|relation| format!("@ladle_held = (SELECT 1 FROM {relation} LIMIT 0)")).collect();
        client.run(&format!("SET {}, lock_wait_timeout = DEFAULT", reads.join(", ")))
    }

    /// Leaves all `readers` in transactions that see the same rows. `spare` is one more connection to their server.
    pub fn share(&self, readers: &mut [Client], mut spare: Client, control: &Control) -> Result<()> {
        // On a replica of Aurora the rows change underneath the server, past its locks and its counters.
        if server::is_any_on(&mut readers[0], &["innodb_read_only"])? {
            return Err(Error::database("the server only reads what another writes"));
        }
        let without_lock = match &self.tables {
            Some(tables) => match self.share_under_lock(readers, tables, &mut spare, |_| Ok(())) {
                Err(error) if errors::is_denied(&error) => format!("GRANT LOCK TABLES would prove it, but {error}"),
                Err(error) if errors::is_lock_timeout(&error) => {
                    "a transaction or DDL is in the way of a brief LOCK TABLES".to_owned()
                }
                Err(error) if error.kind == ErrorKind::Database => error.to_string(),
                shared => return shared,
            },
            None => "it is not known which tables to lock".to_owned(),
        };
        debug!("The snapshots are taken without a lock: {without_lock}");
        if self.share_in_a_pause(readers, &mut spare, control)? {
            return Ok(());
        }
        Err(Error::database(format!(
            "the server is too busy to show that their snapshots are alike, and {without_lock}"
        )))
    }

    /// The same, and gives a position in the binlog before which the rows have had all their changes, and no others.
    pub fn share_at_log_position(&self, readers: &mut [Client], locker: &mut Client) -> Result<Position> {
        let tables = self.tables.as_ref().ok_or_else(|| {
            Error::invalid("it is not known which tables to lock, so that a snapshot has a position in the binlog")
                .and("Give a view or a query that calls functions a job of its own")
        })?;
        self.share_under_lock(readers, tables, locker, Position::present).map_err(|error| {
            let error = error.within("cannot lock the tables for the moment in which their copy begins");
            if errors::is_lock_timeout(&error) { error.transient() } else { error }
        })
    }

    /// Takes the snapshot of one connection.
    pub fn start(&self, client: &mut Client) -> Result<()> {
        client.run(START)?;
        self.hold(client)
    }

    fn share_under_lock<T>(
        &self,
        readers: &mut [Client],
        tables: &[String],
        locker: &mut Client,
        while_locked: impl FnOnce(&mut Client) -> Result<T>,
    ) -> Result<T> {
        for client in readers.iter_mut() {
            client.run(NO_LOCK_WAIT)?;
        }
        // The server ends an idle session, so the lock cannot outlast a client that stalls.
        locker.run(&format!(
            "SET lock_wait_timeout = {LOCK_WAIT_SECONDS}, innodb_lock_wait_timeout = {LOCK_WAIT_SECONDS}, \
             wait_timeout = {LOCK_WAIT_SECONDS}, autocommit = 0"
        ))?;
        locker.run(&format!("LOCK TABLES {} READ", tables.join(" READ, ")))?;
        for client in readers {
            self.start(client)?;
        }
        let found = while_locked(locker)?;
        // This fails if the server has ended the session, and with it the lock, before the last snapshot was taken.
        locker.run("UNLOCK TABLES").map(|()| found)
    }

    /// Tells whether there was such a pause.
    fn share_in_a_pause(&self, readers: &mut [Client], witness: &mut Client, control: &Control) -> Result<bool> {
        witness.run("UNLOCK TABLES")?;
        for client in readers.iter_mut() {
            client.run("ROLLBACK")?;
            client.run(NO_LOCK_WAIT)?;
        }
        // An older snapshot would miss the rows of a table that is renamed into the place of one of these.
        witness.run(NO_LOCK_WAIT)?;
        witness.run("START TRANSACTION READ ONLY")?;
        self.hold(witness)?;
        for _ in 0..MOST_TRIES {
            // Starting a snapshot counts as a commit, too.
            let own_before = commits_of(readers)?;
            let Some([writes, commits]) = server::status(witness, COUNTERS)? else { break };
            for client in readers.iter_mut() {
                client.run(START)?;
            }
            wait::pause(control, SETTLING)?;
            let after = server::status(witness, COUNTERS)?;
            if after == Some([writes, commits + commits_of(readers)?.saturating_sub(own_before)]) {
                return readers.iter_mut().try_for_each(|client| self.hold(client)).map(|()| true);
            }
            for client in readers.iter_mut() {
                client.run("ROLLBACK")?;
            }
        }
        Ok(false)
    }
}

fn commits_of(clients: &mut [Client]) -> Result<u64> {
    let mut sum = 0;
    for client in clients {
        let row = client.first_row("SHOW SESSION STATUS LIKE 'Handler_commit'")?;
        sum += text(&row, 1).parse::<u64>().unwrap_or_default();
    }
    Ok(sum)
}
