//! Moves a table's sequences past the ids that a load has given, so that the next default is free.

use tracing::warn;

use super::client::Client;
use crate::connectors::shared::sql::{Session, Table, double_quoted, text};
use crate::data::error::Result;

/// A sequence only ever moves up, and stays there if the load is undone.
pub fn move_past(client: &mut Client, table: &Table, loaded: &[String]) -> Result<()> {
    let name = client.quote_text(&table.sql);
    let sequences = client.rows(&format!(
        "SELECT attname, seqrelid::regclass, seqmax, has_sequence_privilege(seqrelid, 'UPDATE')
             AND has_sequence_privilege(seqrelid, 'SELECT') AND has_column_privilege(attrelid, attnum, 'SELECT')
         FROM pg_catalog.pg_attribute
           JOIN pg_catalog.pg_depend ON refobjid = attrelid AND refobjsubid = attnum AND deptype IN ('a', 'i')
           JOIN pg_catalog.pg_sequence ON seqrelid = objid AND classid = 'pg_catalog.pg_class'::regclass
         WHERE attrelid = {name}::regclass AND seqincrement > 0 AND atttypid IN (20, 21, 23)"
    ))?;
    for row in sequences.iter().filter(|row| loaded.iter().any(|column| column == text(row, 0))) {
        let [column, sequence, most, may_move] = std::array::from_fn(|index| text(row, index));
        if may_move != "t" {
            let column = column.escape_debug();
            warn!(
                "The next default of column {column} may be taken already: this user may not move {}.",
                sequence.escape_debug()
            );
            continue;
        }
        client.run(&format!(
            "SELECT setval({}, highest) FROM (SELECT max({}) AS highest FROM {}) AS loaded, {sequence}
             WHERE highest <= {most} AND (highest > last_value OR highest = last_value AND NOT is_called)",
            client.quote_text(sequence),
            double_quoted(column),
            table.sql
        ))?;
    }
    Ok(())
}
