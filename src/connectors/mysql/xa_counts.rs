//! Proves how a prepared transaction has ended, although MySQL keeps no record of that.
//!
//! While a server runs, only `XA COMMIT` or `XA ROLLBACK` ends such a transaction, and the server counts both
//! statements. So if it has counted only one kind since the prepare, that kind has ended it.

use serde::{Deserialize, Serialize};

use super::client::Client;
use super::server;
use crate::connectors::shared::sql::{Session, text};
use crate::data::error::{ErrorKind, Result};

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct XaCounts {
    /// It differs after a restart, which sets the counts back to zero.
    start: u64,
    commits: u64,
    rollbacks: u64,
}

#[derive(Debug, PartialEq)]
pub enum Ending {
    Committed,
    RolledBack,
}

impl XaCounts {
    /// `None` if the server does not tell.
    pub fn read(client: &mut Client) -> Result<Option<Self>> {
        match Self::ask(client) {
            Err(error) if error.kind == ErrorKind::Database && !error.is_transient => Ok(None),
            counts => counts,
        }
    }

    fn ask(client: &mut Client) -> Result<Option<Self>> {
        // Above its lowest 24 bits, this number holds the second in which the server has started.
        let Ok(start) = text(&client.first_row("SELECT UUID_SHORT() >> 24")?, 0).parse() else { return Ok(None) };
        let counts = server::status(client, ["Com_xa_commit", "Com_xa_rollback"])?;
        Ok(counts.map(|[commits, rollbacks]| Self { start, commits, rollbacks }))
    }

    /// How a transaction that was prepared after these counts has ended before `later`. `None` without proof.
    ///
    /// `failed_commits` are recovery's own tries, which the server counts too.
    pub fn ending(self, later: Self, failed_commits: u64) -> Option<Ending> {
        if later.start != self.start {
            return None;
        }
        let commits = later.commits.checked_sub(self.commits + failed_commits)?;
        let rollbacks = later.rollbacks.checked_sub(self.rollbacks)?;
        match (commits, rollbacks) {
            (1.., 0) => Some(Ending::Committed),
            (0, 1..) => Some(Ending::RolledBack),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_one_kind_of_statement_since_the_prepare_is_proof() {
        let before = XaCounts { start: 7, commits: 10, rollbacks: 5 };
        for (start, commits, rollbacks, failed_commits, ending) in [
            (7, 12, 5, 0, Some(Ending::Committed)),
            (7, 11, 6, 1, Some(Ending::RolledBack)),
            (7, 11, 6, 0, None),
            (7, 11, 5, 1, None),
            (7, 12, 4, 0, None),
            (8, 12, 5, 0, None),
        ] {
            assert_eq!(before.ending(XaCounts { start, commits, rollbacks }, failed_commits), ending);
        }
    }
}
