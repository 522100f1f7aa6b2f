//! MySQL names no row when a key or a constraint refuses one, so the rows of that statement are sent again by halves.

use super::client::Client;
use super::statements::Method;
use crate::connectors::shared::sql::Session;
use crate::data::error::{ErrorKind, Result};

const BEFORE_STATEMENT: &str = "SAVEPOINT ladle_statement";

/// The rows of the running statement, each on a line.
#[derive(Default)]
pub struct Replay(Vec<u8>);

impl Replay {
    /// Call it before the rows are sent.
    pub fn keep(&mut self, client: &mut Client, rows: &[u8], starts_a_statement: bool) -> Result<()> {
        if starts_a_statement {
            self.0.clear();
            client.rows(BEFORE_STATEMENT)?;
        }
        self.0.extend_from_slice(rows);
        Ok(())
    }

    /// The first row that the server refuses, counted from 1. The transaction is good only for a rollback afterwards.
    pub fn refused_row(&self, client: &mut Client, method: &Method, packet_bytes: usize) -> Result<Option<u64>> {
        let starts: Vec<_> = [0].into_iter().chain(memchr::memchr_iter(b'\n', &self.0).map(|end| end + 1)).collect();
        // The rows before `first` have been taken, and one of those from it up to `end` is refused.
        let mut first = 0;
        let mut end = starts.len() - 1;
        client.rows(&format!("ROLLBACK TO {BEFORE_STATEMENT}"))?;
        while first < end {
            let middle = first.midpoint(end).max(first + 1);
            match send(client, method, &self.0[starts[first]..starts[middle]], packet_bytes) {
                Ok(()) => {
                    client.rows(BEFORE_STATEMENT)?;
                    first = middle;
                }
                Err(error) if error.kind != ErrorKind::Database => return Err(error),
                Err(_) if middle == first + 1 => return Ok(Some(middle as u64)),
                Err(_) => {
                    client.rows(&format!("ROLLBACK TO {BEFORE_STATEMENT}"))?;
                    end = middle;
                }
            }
        }
        Ok(None)
    }
}

fn send(client: &mut Client, method: &Method, rows: &[u8], packet_bytes: usize) -> Result<()> {
    match method {
        Method::LoadData(statement) => {
            client.start_load(statement)?;
            for chunk in rows.chunks(packet_bytes) {
                client.packets.send(chunk)?;
            }
            client.packets.send(b"")?;
            let outcome = client.outcome()?;
            client.refuse_warnings(&outcome, |_| true)
        }
        Method::Insert(start) => {
            client.execute_strictly(&[start.as_bytes(), rows.strip_prefix(b",").unwrap_or(rows)].concat())?;
            Ok(())
        }
        // Its errors name their row.
        Method::EachRow(_) | Method::Partial(_) => Ok(()),
    }
}
