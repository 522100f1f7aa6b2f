//! What recovery says when a load's URL no longer leads to the server of that load. No other knows its fate.

use tracing::warn;

use crate::connectors::Recovered;
use crate::data::error::{Error, Result};
use crate::data::journal::Phase;

/// After a failover the server never comes back, and a job must not be held back for good.
const WAIT_SECONDS: i64 = 3600;

/// The time for a recovery record's `prepared_at`.
pub fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}

pub struct LostServer<'a> {
    pub name: &'a str,
    /// When the load was ready to commit, in seconds since 1970.
    pub prepared_at: Option<i64>,
    /// The statement that rolls back its transaction, if that can outlive its connection.
    pub rollback: Option<String>,
}

impl LostServer<'_> {
    pub fn outcome(&self, phase: Phase) -> Result<Recovered> {
        let mut reason =
            format!("the URL no longer leads to the server that it has loaded, {}", self.name.escape_debug());
        if let Some(rollback) = &self.rollback {
            reason += &format!(". A transaction may hold locks there until you run {rollback}");
        }
        if phase == Phase::Writing {
            if self.rollback.is_some() {
                warn!("A run has not committed, and {reason}.");
            }
            return Ok(Recovered::RolledBack);
        }
        if self.prepared_at.is_some_and(|time| now() - time < WAIT_SECONDS) {
            let advice = "Point the address back at that server. Ladle stops asking an hour after the commit began";
            return Err(Error::connection(reason).and(advice).transient());
        }
        Ok(Recovered::Unknown(reason))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_commit_is_in_doubt_for_an_hour_and_then_unknown() {
        let since = |seconds| LostServer { name: "a", prepared_at: Some(now() - seconds), rollback: None };
        assert!(since(60).outcome(Phase::Committing).unwrap_err().is_transient);
        assert!(matches!(since(WAIT_SECONDS + 60).outcome(Phase::Committing), Ok(Recovered::Unknown(_))));
        assert_eq!(since(60).outcome(Phase::Writing).unwrap(), Recovered::RolledBack);
    }
}
