//! Keeps an incremental read from passing rows that are written but not yet committed.

use std::time::{Duration, Instant};

use tracing::{info, warn};

use super::{Session, Table};
use crate::connectors::Environment;
use crate::connectors::shared::wait;
use crate::data::error::{Error, Result};

/// A look that takes a lock holds writers up for a moment, so it is rare.
const BETWEEN_LOCKS: Duration = Duration::from_secs(5);
pub const OVERLAP_ADVICE: &str = "A last-modified read with a merge key and an overlap gets such rows next time";

pub struct Look<'a> {
    /// `None` for a query, which may read any.
    pub table: Option<&'a Table>,
    /// Whether the bound came from [`Session::now`], which may have allowed for some transactions already.
    pub is_by_time: bool,
    pub may_lock: bool,
}

pub enum OpenWriters {
    /// An id for each transaction, and whose it is.
    Known(Vec<(String, String)>),
    /// There are some, and only this is known of them.
    Unnamed(&'static str),
    /// Why they cannot be seen.
    Unknown(&'static str),
}

/// Call it after the bound is read, and before the snapshot is taken. Later transactions get values past the bound.
pub fn await_writers(
    session: &mut dyn Session,
    table: Option<&Table>,
    is_by_time: bool,
    environment: &Environment,
) -> Result<()> {
    let started = Instant::now();
    let timeout = environment.options.safeguards.wait_for_writers_seconds;
    let mut next_lock = started;
    let mut awaited = None::<Vec<(String, String)>>;
    let mut is_told = false;
    loop {
        let may_lock = Instant::now() >= next_lock;
        next_lock = if may_lock { Instant::now() + BETWEEN_LOCKS } else { next_lock };
        let holders = match session.open_writers(&Look { table, is_by_time, may_lock })? {
            OpenWriters::Known(open) => {
                let awaited = awaited.get_or_insert_with(|| open.clone());
                awaited.retain(|(id, _)| open.iter().any(|(other, _)| other == id));
                awaited
                    .iter()
                    .take(5)
                    .map(|(_, holder)| holder.escape_debug().to_string())
                    .collect::<Vec<_>>()
                    .join(", ")
            }
            OpenWriters::Unnamed(holder) => holder.to_owned(),
            OpenWriters::Unknown(reason) => {
                warn!("A row that commits late can be missed, since {reason}. {OVERLAP_ADVICE}.");
                return Ok(());
            }
        };
        if holders.is_empty() {
            return Ok(());
        } else if started.elapsed() >= Duration::from_secs(timeout.into()) {
            let error = Error::database(format!("rows below the next last value may still be committed by {holders}"));
            return Err(error
                .and(format_args!("After {timeout} seconds, nothing is read and the last value stays"))
                .hint("Run again later, or raise {safeguards.wait_for_writers_seconds}"));
        } else if started.elapsed() > Duration::from_millis(500) && !std::mem::replace(&mut is_told, true) {
            info!("Waiting up to {timeout} seconds for the open transaction of {holders}");
        }
        // MySQL renews its list of transactions only after a tenth of a second without a look.
        wait::pause(&environment.context.control, Duration::from_millis(120))?;
    }
}
