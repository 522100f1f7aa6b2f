//! What the server's other sessions are doing, as far as an incremental read must know.

use jiff::Timestamp;

use super::client::Client;
use super::types::Field;
use crate::connectors::shared::sql::increment::writers::{OpenWriter, Probe};
use crate::connectors::shared::sql::{Session, increment, text};
use crate::data::error::Result;
use crate::data::schema::{ColumnType, FRACTION_DIGITS};

const HOLDER: &str = "coalesce('process ' || pid || ' of user ' || usename, 'a prepared transaction')";

pub fn now(client: &mut Client, select: &str, since: Timestamp) -> Result<Option<String>> {
    let column = client.describe(select)?.first().map(Field::target_column);
    let Some(column) = column.filter(|column| column.kind.is_temporal() && column.kind != ColumnType::Time) else {
        return Ok(None);
    };
    let is_coarse = column.fraction_digits < FRACTION_DIGITS;
    if is_coarse {
        increment::await_second_after(since);
    }
    let now = client.first_row("SELECT clock_timestamp()")?;
    let mut now = format!("{}::timestamptz", client.quote_text(text(&now, 0)));
    if column.kind != ColumnType::TimestampTz {
        // Rows without a zone bear the server's time or the run's, so only the earlier of the two has surely passed.
        now = format!(
            "least({now}::timestamp, {now} AT TIME ZONE (SELECT reset_val FROM pg_catalog.pg_settings WHERE name = 'TimeZone'))"
        );
    }
    let now = match column.kind {
        ColumnType::Date => format!("{now}::date"),
        _ if is_coarse => format!("date_trunc('second', {now})"),
        _ => now,
    };
    Ok(client.first_row(&format!("SELECT {now}"))?.pop().flatten())
}

/// Whoever has written to the table or taken a number from its sequences holds a lock, which every user can see.
pub fn open_writers(client: &mut Client, probe: &Probe) -> Result<Vec<OpenWriter>> {
    let table = probe.table.map_or_else(|| "NULL".to_owned(), |table| client.quote_text(&table.sql));
    let rows = client.rows(&format!(
        "WITH RECURSIVE family(id) AS (
           SELECT oid FROM pg_catalog.pg_class WHERE oid = {table}::regclass AND relkind IN ('r', 'p')
           UNION SELECT inhrelid FROM pg_catalog.pg_inherits JOIN family ON inhparent = id
         ), watched AS (
           SELECT id FROM family
           UNION SELECT objid FROM pg_catalog.pg_depend JOIN family ON refobjid = id
           UNION SELECT refobjid FROM pg_catalog.pg_depend JOIN pg_catalog.pg_attrdef d ON d.oid = objid JOIN family ON adrelid = id
         )
         SELECT DISTINCT virtualtransaction, {HOLDER} FROM pg_catalog.pg_locks
           JOIN pg_catalog.pg_class c ON c.oid = relation LEFT JOIN pg_catalog.pg_stat_activity USING (pid)
         WHERE mode = 'RowExclusiveLock' AND database = (SELECT oid FROM pg_catalog.pg_database WHERE datname = current_database())
           AND relkind IN ('r', 'p', 'S') AND relpersistence <> 't' AND c.oid >= 16384
           AND (relation IN (TABLE watched) OR NOT EXISTS (TABLE family))"
    ))?;
    Ok(rows.iter().map(OpenWriter::listed).collect())
}
