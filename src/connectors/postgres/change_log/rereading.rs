//! Reads, in the batch's snapshot, the rows that the log has only in part, and those of new partitions.

use std::collections::BTreeSet;

use super::catalogue::{Catalogue, Listed};
use super::forms::present_form;
use super::{PostgresLog, Tables};
use crate::connectors::joint::TableError;
use crate::connectors::postgres::client::Client;
use crate::connectors::postgres::decode::scan_row;
use crate::connectors::postgres::types::XML;
use crate::connectors::shared::sql::capture::{Capture, LoggedTable, Values};
use crate::connectors::shared::sql::selection::NO_ROWS;
use crate::connectors::shared::sql::{Session, double_quoted, text};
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
        let mut reader = Rereader { client, catalogue, index, listed, table, is_locked: false };
        let read = reader
            .read_new_partitions(capture)
            .and_then(|()| capture.read_again(index, |capture, keys| reader.read(&reader.has_one_of(keys), capture)));
        read.map_err(TableError::of(index))?;
    }
    Ok(())
}

struct Rereader<'a> {
    client: &'a mut Client,
    catalogue: &'a Catalogue,
    index: usize,
    listed: &'a Listed,
    table: &'a LoggedTable<PostgresLog>,
    is_locked: bool,
}

impl Rereader<'_> {
    /// The log lacks the rows that they had when they were attached.
    fn read_new_partitions(&mut self, capture: &mut Capture) -> Result<()> {
        let Self { listed, table, index, .. } = *self;
        let start = table.start.as_ref().filter(|_| !table.followed.keeps_history && !capture.is_copied(index));
        let Some((_, earlier)) = start else { return Ok(()) };
        for leaf in listed.leaves().filter(|leaf| leaf.id > earlier.newest_part) {
            self.lock()?;
            if capture.records(index) == 0 {
                capture.set_form(index, &present_form(self.catalogue, table))?;
            }
            // With its bounds, the server looks at no other partition.
            let id = leaf.id;
            let bounds =
                self.client.first_row(&format!("SELECT coalesce(pg_get_partition_constraintdef({id}), 'true')"))?;
            self.read(&format!("tableoid = {id} AND {}", text(&bounds, 0)), capture)?;
        }
        Ok(())
    }

    fn lock(&mut self) -> Result<()> {
        if std::mem::replace(&mut self.is_locked, true) {
            return Ok(());
        }
        let locked = lock(self.client, self.listed, self.table);
        locked.map_err(|error| if error.kind == ErrorKind::Database { error.transient() } else { error })
    }

    fn has_one_of(&self, keys: &BTreeSet<Vec<Vec<u8>>>) -> String {
        let names = self.table.followed.key.iter().filter_map(|name| self.listed.attribute(name));
        let names = Vec::from_iter(names.map(|attribute| double_quoted(&attribute.name)));
        let literal = |value: &Vec<u8>| self.client.quote_text(&String::from_utf8_lossy(value));
        let literals = |key: &Vec<Vec<u8>>| format!("({})", Vec::from_iter(key.iter().map(literal)).join(", "));
        format!("({}) IN ({})", names.join(", "), Vec::from_iter(keys.iter().map(literals)).join(", "))
    }

    /// Gives the rows as the log would spell them.
    fn read(&mut self, condition: &str, capture: &mut Capture) -> Result<()> {
        self.lock()?;
        let Self { client, table, .. } = self;
        let scan = &table.described.scan;
        let cast = |type_id| if type_id == XML { "::text" } else { "" };
        let columns = scan.columns.iter().zip(scan.layout.type_ids());
        let columns = Vec::from_iter(columns.map(|(column, type_id)| double_quoted(&column.name) + cast(type_id)));
        let statement = format!("SELECT {} FROM {}", columns.join(", "), scan.selection.relation(condition));
        client.stream(&statement, vec![true; columns.len()])?;
        let mut spans = Vec::new();
        while let Some(range) = client.next_row()? {
            let buffer = client.socket.taken();
            spans.clear();
            scan_row(buffer, range, columns.len(), &mut spans)
                .ok_or_else(|| client.socket.garbled("a row that breaks the protocol"))?;
            capture.update(self.index, None, Values { buffer, spans: &spans })?;
            client.socket.release_if_large();
        }
        client.finish_statement().map(drop)
    }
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
