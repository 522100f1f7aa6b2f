//! Reads, by their keys and in the batch's snapshot, the rows that the log has only in part.

use std::collections::BTreeSet;

use super::catalogue::{Catalogue, Listed};
use super::{PostgresLog, Tables};
use crate::connectors::joint::TableError;
use crate::connectors::postgres::client::Client;
use crate::connectors::postgres::decode::scan_row;
use crate::connectors::postgres::types::XML;
use crate::connectors::shared::sql::capture::{Capture, LoggedTable, Values};
use crate::connectors::shared::sql::selection::NO_ROWS;
use crate::connectors::shared::sql::{Session, double_quoted};
use crate::data::error::{Error, ErrorKind, Result};

/// DDL that this waits for may itself wait for the tables that the batch copies.
const LOCK_WAIT: &str = "SET LOCAL lock_timeout = '5s'";

pub fn read_again(
    client: &mut Client,
    catalogue: &Catalogue,
    tables: Tables,
    capture: &mut Capture,
) -> Result<(), TableError> {
    for (index, (listed, table)) in catalogue.tables.iter().zip(tables).enumerate() {
        let mut is_locked = false;
        let read = capture.read_again(index, |capture, keys| {
            if !std::mem::replace(&mut is_locked, true) {
                let is_refusal = |error: &Error| error.kind == ErrorKind::Database;
                lock(client, listed, table)
                    .map_err(|error| if is_refusal(&error) { error.transient() } else { error })?;
            }
            let statement = statement(client, listed, table, keys);
            let width = table.described.scan.columns.len();
            client.stream(&statement, vec![true; width])?;
            let mut spans = Vec::new();
            while let Some(range) = client.next_row()? {
                let buffer = client.socket.taken();
                spans.clear();
                scan_row(buffer, range, width, &mut spans)
                    .ok_or_else(|| client.socket.garbled("a row that breaks the protocol"))?;
                capture.update(index, None, Values { buffer, spans: &spans })?;
                client.socket.release_if_large();
            }
            client.finish_statement().map(drop)
        });
        read.map_err(TableError::of(index))?;
    }
    Ok(())
}

/// A table that DDL has rewritten since the snapshot would look empty.
fn lock(client: &mut Client, listed: &Listed, table: &LoggedTable<PostgresLog>) -> Result<()> {
    let scan = &table.described.scan;
    let name = &table.described.table.sql;
    client.run(&format!("{LOCK_WAIT}; SELECT FROM {name} LIMIT 0"))?;
    let has_these_columns = scan.layout.describes(&client.describe(&scan.selection.statement(NO_ROWS))?);
    let root = format!("{}::regclass", client.quote_text(name));
    let parts = listed.leaves().map(|leaf| format!("({}::oid, {}::oid)", leaf.id, leaf.file));
    let has_other_files = client.has_rows(&format!(
        "(VALUES {}) part(id, file) WHERE pg_relation_filenode(id) IS DISTINCT FROM file
           OR id <> {root} AND id NOT IN (SELECT relid FROM pg_partition_tree({root}))",
        Vec::from_iter(parts).join(", ")
    ))?;
    if has_other_files || !has_these_columns {
        return Err(Error::database("DDL has changed it while the batch was read"));
    }
    Ok(())
}

fn statement(
    client: &Client,
    listed: &Listed,
    table: &LoggedTable<PostgresLog>,
    keys: &BTreeSet<Vec<Vec<u8>>>,
) -> String {
    let scan = &table.described.scan;
    let cast = |type_id| if type_id == XML { "::text" } else { "" };
    let columns = scan.columns.iter().zip(scan.layout.type_ids());
    let columns = Vec::from_iter(columns.map(|(column, type_id)| double_quoted(&column.name) + cast(type_id)));
    let names = table.followed.key.iter().filter_map(|name| listed.attribute(name));
    let names = Vec::from_iter(names.map(|attribute| double_quoted(&attribute.name)));
    let literals = |key: &Vec<Vec<u8>>| {
        let values = Vec::from_iter(key.iter().map(|value| client.quote_text(&String::from_utf8_lossy(value))));
        format!("({})", values.join(", "))
    };
    let keys = Vec::from_iter(keys.iter().map(literals)).join(", ");
    format!("SELECT {} FROM {} WHERE ({}) IN ({keys})", columns.join(", "), table.described.table.sql, names.join(", "))
}
