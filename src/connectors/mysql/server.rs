//! Which server a connection has reached, and what that server has counted.

use std::sync::Arc;

use tracing::info;

use super::client::Client;
use super::login::Login;
use crate::connectors::shared::net::socket::first_available;
use crate::connectors::shared::sql::one_server::OneServer;
use crate::connectors::shared::sql::{Session, text};
use crate::data::control::Control;
use crate::data::error::{Error, Result};

/// Tells apart any two servers that run at once. Copies of a server can share each single one of these values.
pub fn name(client: &mut Client) -> Result<String> {
    let row = client.first_row("SELECT @@hostname, @@port, @@server_id, @@datadir")?;
    Ok(format!("{}:{} (server_id {}, in {})", text(&row, 0), text(&row, 1), text(&row, 2), text(&row, 3)))
}

/// A name that outlasts a restart. MySQL's also outlasts a move to another host, but MariaDB has no such name.
pub fn lasting_name(client: &mut Client) -> Result<String> {
    // MariaDB skips a comment that is for MySQL 5.7 or later.
    match client.first_row("SELECT NULL /*!50700 , @@server_uuid */")?.pop().flatten() {
        Some(uuid) => Ok(format!("the one with the server_uuid {uuid}")),
        None => name(client),
    }
}

/// Connects to `server`, which the first such call chooses.
pub fn connect_to_load(login: &Login, control: &Arc<Control>, server: &OneServer) -> Result<Client> {
    server.connect(|| {
        let mut client = connect_to_primary(login, control)?;
        let host = &client.packets.socket.host;
        if server.name().is_none() && *host != login.hosts[0] {
            info!("Writing to {host}, since the hosts before it in the URL take no writes.");
        }
        let name = name(&mut client)?;
        Ok((client, name))
    })
}

pub fn connect_to_primary(login: &Login, control: &Arc<Control>) -> Result<Client> {
    if login.hosts.len() == 1 {
        return Client::connect(login, control);
    }
    let allowed = if login.writes_to_any_host { &login.hosts[..] } else { &login.hosts[..1] };
    let connected = first_available(allowed, |host| {
        let mut client = Client::connect(&Login { hosts: vec![host.clone()], ..login.clone() }, control)?;
        // The server itself would let an administrator write.
        if text(&client.first_row("SELECT @@read_only + 0")?, 0) == "1" {
            return Err(Error::connection(format!("{host} is read-only")));
        }
        Ok(client)
    });
    match connected {
        Err(error) if !login.writes_to_any_host => Err(error.and(
            "Only the URL's first host is written to. If the others are primaries too, add failOverReadOnly=false",
        )),
        connected => connected,
    }
}

/// The values of global status variables, which every user may read. `None` if the server lacks one.
pub fn status<const N: usize>(client: &mut Client, names: [&str; N]) -> Result<Option<[u64; N]>> {
    let rows = client.rows(&format!("SHOW GLOBAL STATUS WHERE Variable_name IN ('{}')", names.join("', '")))?;
    let value = |name: &&str| text(rows.iter().find(|row| text(row, 0).eq_ignore_ascii_case(name))?, 1).parse().ok();
    Ok(names.iter().filter_map(value).collect::<Vec<_>>().try_into().ok())
}

pub fn free_connections(client: &mut Client) -> Result<Option<usize>> {
    let Ok(most) = text(&client.first_row("SELECT @@max_connections")?, 0).parse::<usize>() else { return Ok(None) };
    Ok(status(client, ["Threads_connected"])?.map(|[open]| most.saturating_sub(open as usize)))
}

/// Whether the server has one of these variables, and it is on.
pub fn is_any_on(session: &mut dyn Session, variables: &[&str]) -> Result<bool> {
    let names = variables.join("', '");
    Ok(!session.rows(&format!("SHOW VARIABLES WHERE Variable_name IN ('{names}') AND Value = 'ON'"))?.is_empty())
}
