//! Keeps a session's `sql_mode` from changing what a run moves.

use crate::connectors::shared::sql::{Session, text};
use crate::data::error::Result;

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
