//! The replication slot, which has the server keep its log for a job.

use std::time::Duration;

use super::position::{parse_lsn, spell_lsn};
use crate::connectors::postgres::client::Client;
use crate::connectors::shared::sql::{Session, text};
use crate::connectors::shared::wait;
use crate::data::control::Control;
use crate::data::error::{Cause, Error, Result};

const IN_USE: [u8; 5] = *b"55006";
const BETWEEN_TRIES: Duration = Duration::from_millis(10);
const MOST_TRIES: u32 = 500;

pub struct Slot {
    /// The log is read from here at the earliest.
    pub confirmed: u64,
    pub is_lost: bool,
    pub is_of_this_database: bool,
}

impl Slot {
    pub fn find(client: &mut Client, name: &str) -> Result<Option<Self>> {
        // Later versions have more columns.
        let row = client.first_row(&format!(
            "SELECT coalesce(confirmed_flush_lsn, '0/0'), database = current_database(),
               restart_lsn IS NULL OR plugin <> 'pgoutput' OR to_jsonb(s) ->> 'wal_status' = 'lost'
                 OR to_jsonb(s) ->> 'invalidation_reason' IS NOT NULL
             FROM pg_catalog.pg_replication_slots s WHERE slot_name = '{name}'"
        ))?;
        if row.is_empty() {
            return Ok(None);
        }
        let confirmed = parse_lsn(text(&row, 0))?;
        Ok(Some(Self { confirmed, is_of_this_database: text(&row, 1) == "t", is_lost: text(&row, 2) == "t" }))
    }
}

/// The slots of jobs with the same name and another target. A name ends with the hash of both.
pub fn namesakes(client: &mut Client, name: &str) -> Result<Vec<String>> {
    let rows = client.rows(&format!(
        "SELECT slot_name FROM pg_catalog.pg_replication_slots
         WHERE left(slot_name, -16) = left('{name}', -16) AND slot_name <> '{name}' AND database = current_database()"
    ))?;
    Ok(rows.iter().map(|row| text(row, 0).to_owned()).collect())
}

/// The server takes a moment to notice that the slot's last reader has gone.
pub fn once_free<T>(control: &Control, mut work: impl FnMut() -> Result<T>) -> Result<T> {
    let mut tries = 0;
    loop {
        match work() {
            Err(error @ Error { cause: Some(Cause::Server { state: IN_USE, .. }), .. }) if tries == MOST_TRIES => {
                return Err(error.transient());
            }
            Err(Error { cause: Some(Cause::Server { state: IN_USE, .. }), .. }) => wait::pause(control, BETWEEN_TRIES)?,
            outcome => return outcome,
        }
        tries += 1;
    }
}

/// Tells whether there was one.
pub fn drop(client: &mut Client, name: &str, control: &Control) -> Result<bool> {
    let sql = format!(
        "SELECT pg_catalog.pg_drop_replication_slot(slot_name) FROM pg_catalog.pg_replication_slots
         WHERE slot_name = '{name}' AND database = current_database()"
    );
    let dropped = once_free(control, || client.rows(&sql));
    Ok(!dropped.map_err(|error| error.within(format_args!("cannot drop the replication slot {name}")))?.is_empty())
}

/// Gives the bytes of log that it still holds back.
pub fn advance(client: &mut Client, name: &str, lsn: u64, control: &Control) -> Result<u64> {
    let slot = format!("pg_catalog.pg_replication_slots WHERE slot_name = '{name}'");
    let lsn = spell_lsn(lsn);
    let sql = format!(
        "SELECT pg_catalog.pg_replication_slot_advance(slot_name, '{lsn}') FROM {slot} AND confirmed_flush_lsn < '{lsn}'"
    );
    // Each call frees only the log before the first point at which decoding could start again. The second goes on
    // from there, and takes every such point that is confirmed by then.
    once_free(control, || client.run(&sql))?;
    client.run(&sql.replace("confirmed_flush_lsn <", "confirmed_flush_lsn ="))?;
    let held = client.first_row(&format!("SELECT (pg_current_wal_lsn() - restart_lsn)::int8 FROM {slot}"))?;
    Ok(text(&held, 0).parse().unwrap_or_default())
}
