//! What the server's other sessions are doing, as far as an incremental read must know.

use tracing::warn;

use super::client::Client;
use super::types::Field;
use crate::connectors::shared::sql::late_rows::{Look, OVERLAP_ADVICE, OpenWriters};
use crate::connectors::shared::sql::{Session, increment, text};
use crate::data::error::Result;
use crate::data::schema::{ColumnType, FRACTION_DIGITS};

const HOLDER: &str = "coalesce('process ' || pid || ' of user ' || usename, 'a prepared transaction')";
const OTHERS: &str = "pg_catalog.pg_stat_activity a WHERE datname = current_database() AND pid <> pg_backend_pid()";

/// `now()` is when a transaction began, so each one that is open may still stamp rows with its start.
fn settled_time(client: &mut Client, now: &str) -> Result<String> {
    // The pause lets a transaction that began just before show itself. Dumps, ours among them, write nothing.
    client.rows("SELECT pg_sleep(0.02)")?;
    let oldest = client.first_row(&format!(
        "SELECT xact_start, {HOLDER}, xact_start < {now} - interval '1 second' FROM {OTHERS} AND xact_start < {now}
           AND usename IS NOT NULL AND query !~ '^autovacuum:'
           AND (backend_xid IS NOT NULL OR application_name NOT IN ('pg_dump', 'ladle'))
         UNION ALL SELECT pg_last_xact_replay_timestamp(), 'the replica', false WHERE pg_is_in_recovery()
         ORDER BY 1 LIMIT 1"
    ))?;
    if text(&oldest, 2) == "t" {
        warn!(
            "Rows changed since {} are left for a later run: {} has had a transaction open since then.",
            text(&oldest, 0),
            text(&oldest, 1).escape_debug()
        );
    }
    let unseen = format!(
        "SELECT 1 FROM {OTHERS} AND state IS NULL AND usename IS NOT NULL AND pid IN (SELECT pid FROM pg_catalog.pg_locks)"
    );
    if !client.rows(&unseen)?.is_empty() {
        warn!(
            "A row that commits late can be missed, since other users' transactions do not show when they began. GRANT pg_read_all_stats shows that. {OVERLAP_ADVICE}."
        );
    }
    Ok(oldest
        .first()
        .cloned()
        .flatten()
        .map_or_else(|| now.to_owned(), |start| format!("least({now}, {})", client.quote_text(&start))))
}

pub fn now(client: &mut Client, select: &str, minds_others: bool) -> Result<Option<String>> {
    let column = client.describe(select)?.first().map(Field::target_column);
    let Some(column) = column.filter(|column| column.kind.is_temporal() && column.kind != ColumnType::Time) else {
        return Ok(None);
    };
    let is_coarse = column.fraction_digits < FRACTION_DIGITS;
    if is_coarse {
        increment::await_next_second();
    }
    let now = client.first_row("SELECT now()")?;
    let mut now = format!("{}::timestamptz", client.quote_text(text(&now, 0)));
    if minds_others {
        now = settled_time(client, &now)?;
    }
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
pub fn open_writers(client: &mut Client, look: &Look) -> Result<OpenWriters> {
    if text(&client.first_row("SELECT pg_is_in_recovery()")?, 0) == "t" {
        return Ok(OpenWriters::Unknown("a replica does not show the primary's open transactions"));
    }
    let table = look.table.map_or_else(|| "NULL".to_owned(), |table| client.quote_text(&table.sql));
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
           AND relkind IN ('r', 'p', 'S') AND relpersistence <> 't' AND c.oid >= 16384 AND (xact_start IS NULL OR NOT {})
           AND (relation IN (TABLE watched) OR NOT EXISTS (TABLE family))",
        look.is_by_time
    ))?;
    Ok(OpenWriters::Known(rows.iter().map(|row| (text(row, 0).to_owned(), text(row, 1).to_owned())).collect()))
}
