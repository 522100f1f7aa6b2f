//! Which server a connection has reached, and what that server has counted.

use super::client::Client;
use crate::connectors::shared::sql::{Session, text};
use crate::data::error::Result;

/// Tells apart any two servers that run at once. Copies of a server can share each single one of these values.
pub fn name(client: &mut Client) -> Result<String> {
    let row = client.first_row("SELECT @@hostname, @@port, @@server_id, @@datadir")?;
    Ok(format!("{}:{} (server_id {}, in {})", text(&row, 0), text(&row, 1), text(&row, 2), text(&row, 3)))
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
