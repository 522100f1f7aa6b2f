//! What the server's other sessions are doing, as far as an incremental read must know.

use super::client::Client;
use crate::connectors::shared::sql::late_rows::{Look, OpenWriters};
use crate::connectors::shared::sql::mysql::errors::LOCK_WAIT_TIMEOUT;
use crate::connectors::shared::sql::{Session, text};
use crate::data::error::Result;

/// A read lock is granted once no transaction that has written to the table is open. `None` where it is refused.
fn is_free(client: &mut Client, table: &str) -> Result<Option<bool>> {
    // The server ends an idle session, so the lock cannot outlast a client that stalls.
    client.rows("SET lock_wait_timeout = 1, innodb_lock_wait_timeout = 1, autocommit = 0, wait_timeout = 2")?;
    let locked = client.rows(&format!("LOCK TABLES {table} READ"));
    let is_busy = client.packets.error_code == Some(LOCK_WAIT_TIMEOUT);
    client.rows("UNLOCK TABLES")?;
    client.rows(
        "SET lock_wait_timeout = DEFAULT, innodb_lock_wait_timeout = DEFAULT, autocommit = 1, wait_timeout = 86400",
    )?;
    Ok(if locked.is_ok() || is_busy { Some(!is_busy) } else { None })
}

pub fn open_writers(client: &mut Client, look: &Look) -> Result<OpenWriters> {
    if text(&client.first_row("SELECT @@read_only + 0")?, 0) == "1" {
        return Ok(OpenWriters::Unknown("a replica does not show the primary's open transactions"));
    }
    let free = match look.table {
        Some(table) if look.may_lock => is_free(client, &table.sql)?,
        _ => None,
    };
    if free == Some(true) {
        return Ok(OpenWriters::Known(Vec::new()));
    }
    let listed = client.rows(
        "SELECT trx_id, COALESCE(CONCAT('connection ', id, ' of user ', user), 'a prepared transaction') \
         FROM information_schema.innodb_trx LEFT JOIN information_schema.processlist ON id = trx_mysql_thread_id \
         WHERE trx_rows_modified > 0 OR trx_tables_locked > 0",
    );
    match listed {
        // The list can be a moment old, and the lock has just shown that somebody is there.
        Ok(rows) if !rows.is_empty() || free.is_none() => {
            Ok(OpenWriters::Known(rows.iter().map(|row| (text(row, 0).to_owned(), text(row, 1).to_owned())).collect()))
        }
        Err(error) if client.packets.error_code.is_none() => Err(error),
        Err(_) if look.may_lock && free.is_none() => Ok(OpenWriters::Unknown(
            "this user may neither lock the table nor list transactions. GRANT LOCK TABLES or PROCESS allows that",
        )),
        _ => Ok(OpenWriters::Unnamed("another connection, which GRANT PROCESS would name")),
    }
}
