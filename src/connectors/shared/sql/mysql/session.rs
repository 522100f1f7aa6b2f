//! Keeps a session's `sql_mode` from changing what a run moves, and two upserts from racing.

use crate::connectors::shared::sql::{Row, Session, Table, text};
use crate::data::error::{Cause, Error, Result};

pub const READ_ONLY: &str = "SET SESSION TRANSACTION READ ONLY";
const NOT_SUPPORTED: u16 = 1235;
const YEAR_SECONDS: u32 = 365 * 86_400;
const PADDING: &str = "PAD_CHAR_TO_FULL_LENGTH";

/// The other modes stay, since they decide what the user's own SQL means.
pub fn prepare_to_read(session: &mut dyn Session) -> Result<()> {
    change_modes(session, &[PADDING], &[])
}

/// A bad value is then an error or a warning, and a good one is stored as it is sent.
pub fn prepare_to_load(session: &mut dyn Session) -> Result<()> {
    change_modes(session, &[PADDING, "EMPTY_STRING_IS_NULL"], &["STRICT_ALL_TABLES", "NO_AUTO_VALUE_ON_ZERO"])
}

pub fn change_modes(session: &mut dyn Session, removed: &[&str], added: &[&str]) -> Result<()> {
    let row = session.first_row("SELECT @@sql_mode")?;
    let kept = text(&row, 0).split(',').filter(|mode| !mode.is_empty() && !removed.contains(mode));
    let modes = kept.chain(added.iter().copied()).collect::<Vec<_>>().join(",");
    if modes != text(&row, 0) {
        // A comma keeps the text from being empty, which one mode takes for NULL.
        session.rows(&format!("SET sql_mode = {}", session.quote_text(&format!("{modes},"))))?;
    }
    Ok(())
}

/// Waits for any other run that upserts into the table, and keeps later ones waiting until this connection closes.
/// Otherwise each would find a key missing, and each would add it.
pub fn take_turn(session: &mut dyn Session, table: &Table) -> Result<()> {
    // A lock's name has at most 64 characters. Tables that share one only wait for each other.
    let name = format!(
        "CONCAT('ladle upsert ', CRC32(CONCAT({}, '.', {})))",
        if table.schema.is_empty() { "DATABASE()".to_owned() } else { session.quote_text(&table.schema) },
        session.quote_text(&table.name)
    );
    match session.first_row(&format!("SELECT GET_LOCK({name}, {YEAR_SECONDS})")) {
        Ok(row) if text(&row, 0) == "1" => Ok(()),
        Ok(_) => Err(Error::database(format!("the wait for another upsert into {} was ended", table.title()))),
        // Galera has no such locks.
        Err(Error { cause: Some(Cause::Server { number: NOT_SUPPORTED, .. }), .. }) => Ok(()),
        Err(error) => Err(error),
    }
}

/// Without SHOW VIEW, a definition is empty.
pub fn views_named(session: &mut dyn Session, names: &[String]) -> Result<Vec<Row>> {
    let list = names.join(", ");
    session.rows(&format!(
        "SELECT table_name, view_definition FROM information_schema.views \
         WHERE table_name IN ({list}) AND table_schema IN (DATABASE(), {list})"
    ))
}
