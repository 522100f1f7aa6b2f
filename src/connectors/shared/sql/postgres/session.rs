//! Keeps a session's settings, and the policies that apply to it, from changing what a run moves.

use crate::connectors::shared::sql::selection::{NO_ROWS, Selection};
use crate::connectors::shared::sql::{Row, Session, Table, text};
use crate::data::error::{Cause, Result};
use crate::data::losses::{Loss, LossKind, Losses};

/// A database or a role may set each of these, and they decide how values are spelled and read.
pub const SPELLINGS: [(&str, &str); 4] =
    [("extra_float_digits", "3"), ("IntervalStyle", "postgres"), ("bytea_output", "hex"), ("array_nulls", "on")];
/// A connection sits idle in its transaction while others finish, or while the target is slow.
pub const NO_IDLE_TIMEOUT: &str = "SELECT set_config('idle_in_transaction_session_timeout', '0', true) \
    WHERE current_setting('server_version_num')::int >= 90600";
pub const READ_ONLY: &str = "SET default_transaction_read_only = on";
pub const INSUFFICIENT_PRIVILEGE: &[u8; 5] = b"42501";
const HIDDEN_ROWS: Loss = Loss::new(
    LossKind::UnreadRows,
    "row security applies to this user, so a policy may hide rows. Read as the table's owner, or with BYPASSRLS",
);

/// Call it outside a transaction. As for `pg_dump`, the server tells whether a policy applies, also behind a view.
pub fn check_row_security(session: &mut dyn Session, selection: &Selection, losses: &Losses) -> Result<()> {
    // A user may have the right to only some of a table's columns.
    let explain = format!("EXPLAIN SELECT 1 FROM {}", selection.relation(NO_ROWS));
    session.rows("BEGIN")?;
    let explained = session.rows("SET LOCAL row_security = off").and_then(|_| session.rows(&explain));
    session.rows("ROLLBACK")?;
    match explained {
        Err(error) if matches!(error.cause, Some(Cause::Server { state, .. }) if &state == INSUFFICIENT_PRIVILEGE) => {
            // A right that is missing gives the same state, with or without policies.
            session.rows(&explain).map_err(|error| error.within(format_args!("cannot read {}", selection.title())))?;
            losses.note_table(selection.title(), HIDDEN_ROWS)
        }
        // Reading will meet any other error too, and some of PostgreSQL's kin have no such setting.
        _ => Ok(()),
    }
}

/// The first half of the key of Ladle's advisory locks: "ladl" in ASCII.
const LOCK_CLASS: i32 = 0x6c61_646c;

/// Waits for any other run that upserts into the table, and keeps later ones waiting until this transaction ends.
/// Otherwise each would find a key missing, and each would add it.
pub fn take_turn(session: &mut dyn Session, table: &Table) -> Result<()> {
    let id = format!("{}::regclass::oid::int4", session.quote_text(&table.sql));
    session.run(&format!("SELECT pg_advisory_xact_lock({LOCK_CLASS}, {id})::text"))
}

/// How many more connections the server takes from ordinary users.
pub fn free_connections(session: &mut dyn Session) -> Result<Option<usize>> {
    let row = session.first_row(
        "SELECT greatest(0, current_setting('max_connections')::int
           - current_setting('superuser_reserved_connections')::int - count(*))
         FROM pg_catalog.pg_stat_activity WHERE datid IS NOT NULL",
    )?;
    Ok(text(&row, 0).parse().ok())
}

pub fn views_named(session: &mut dyn Session, names: &[String]) -> Result<Vec<Row>> {
    session.rows(&format!(
        "SELECT viewname, definition FROM pg_catalog.pg_views \
         WHERE schemaname NOT IN ('pg_catalog', 'information_schema') AND lower(viewname) IN (lower({}))",
        names.join("), lower(")
    ))
}
