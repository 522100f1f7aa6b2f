//! Which server a connection has reached.

use super::client::Client;
use crate::connectors::shared::sql::one_server::OneServer;
use crate::connectors::shared::sql::{Session, text};
use crate::data::error::Result;

/// Calls `connect` until it reaches `server`. The time of its start tells a server from its replicas and copies too.
pub fn connect(server: &OneServer, connect: impl Fn() -> Result<Client>) -> Result<Client> {
    server.connect(|| {
        let mut client = connect()?;
        let started = client.first_row("SELECT pg_catalog.pg_postmaster_start_time() AT TIME ZONE 'UTC'")?;
        Ok((client, format!("the one that started at {} UTC", text(&started, 0))))
    })
}

/// A name that outlasts a restart, and passes to a replica when that is promoted.
pub fn lasting_name(client: &mut Client) -> Result<String> {
    let row = client.first_row("SELECT system_identifier, pg_is_in_recovery() FROM pg_catalog.pg_control_system()")?;
    let role = if text(&row, 1) == "t" { "standby" } else { "primary" };
    Ok(format!("the {role} with the system identifier {}", text(&row, 0)))
}

/// It changes when a replica is promoted, or a backup is recovered to an earlier time.
pub fn timeline(client: &mut Client) -> Result<String> {
    let row = client.first_row("SELECT left(pg_walfile_name(pg_current_wal_insert_lsn()), 8)")?;
    Ok(text(&row, 0).to_owned())
}
