//! A load over several connections, each in a transaction of its own on the target itself.
//!
//! All are prepared before the journal says that the run commits. So recovery commits all of them, or none.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tracing::info;

use super::config::DatabaseSinkSpec;
use super::staged::Connector;
use super::{Database, mysql, postgres};
use crate::connectors::RunContext;
use crate::connectors::{Description, Load, LoadStart, Receipt, Recovered, Sink, UnfinishedLoad, Writer};
use crate::data::error::{Error, Result};
use crate::data::schema::Column;
use crate::data::target::Target;

/// No database sees that two writers of one run wait for each other, so only this ends such a wait.
pub const LOCK_WAIT_SECONDS: u32 = 10;

pub fn refusal(reason: impl std::fmt::Display) -> Error {
    Error::invalid(format!("two-phase commit is not possible: {reason}"))
        .hint("{safeguards.writers} also works without it")
}

/// A lock timeout between two writers of one run is not transient: a retry would meet it again.
pub fn explain_wait(mut error: Error) -> Error {
    if !mysql::errors::is_lock_timeout(&error) && !postgres::errors::is_lock_timeout(&error) {
        return error;
    }
    error.is_transient = false;
    error.and(
        "Two writers wait for each other where their rows have the same key, or a trigger changes the same row. \
         A load without two-phase commit names such a key",
    )
}

pub struct TwoPhaseSink {
    pub first: Box<dyn Sink>,
    pub connector: Connector,
}

impl Sink for TwoPhaseSink {
    fn target(&self) -> Option<&Target> {
        self.first.target()
    }

    fn check(&mut self, columns: &[Column], source: &Description) -> Result<()> {
        if self.connector.database.stage_creator().is_none() {
            return Err(refusal("only PostgreSQL, MySQL and MariaDB have it"));
        }
        self.first.check(columns, source)
    }

    fn rehearse(self: Box<Self>, columns: &[Column]) -> Result<Box<dyn Load>> {
        self.first.rehearse(columns)
    }

    fn begin(self: Box<Self>, start: &LoadStart) -> Result<Box<dyn Load>> {
        let Self { first, connector } = *self;
        if !start.is_journalled {
            return Err(refusal("the run has no journal, so nothing would end its transactions after a crash"));
        }
        let count = connector.environment.options.safeguards.writers.get();
        info!("Loading over {count} connections, under two-phase commit");
        let mut branches = vec![first.begin(start)?];
        for _ in 1..count {
            branches.push(connector.sink()?.begin(start)?);
        }
        Ok(Box::new(Branches(branches)))
    }
}

#[derive(Serialize, Deserialize)]
struct RecoveryRecord {
    branches: Vec<Value>,
}

struct Branches(Vec<Box<dyn Load>>);

impl Load for Branches {
    fn recovery_record(&self) -> Value {
        serde_json::json!(RecoveryRecord { branches: self.0.iter().map(|branch| branch.recovery_record()).collect() })
    }

    fn writer(&self, part: usize) -> Result<Box<dyn Writer + '_>> {
        self.0[part % self.0.len()].writer(part)
    }

    fn prepare(&mut self, receipts: &[Receipt]) -> Result<()> {
        for branch in &mut self.0 {
            branch.prepare(receipts)?;
        }
        Ok(())
    }

    fn commit(&mut self) -> Result<()> {
        for branch in &mut self.0 {
            branch.commit()?;
        }
        Ok(())
    }

    fn abort(&mut self) -> Result<()> {
        // Every branch is rolled back, even after one has failed.
        let mut outcome = Ok(());
        for branch in &mut self.0 {
            let aborted = branch.abort();
            outcome = outcome.and(aborted);
        }
        outcome
    }
}

/// Recovers a load into a table: its one transaction, or under two-phase commit each of its branches.
pub fn recover(
    database: &dyn Database,
    spec: &DatabaseSinkSpec,
    context: &RunContext,
    unfinished: &UnfinishedLoad,
) -> Result<Recovered> {
    let Ok(RecoveryRecord { branches }) = unfinished.record() else {
        return database.recover(spec, context, unfinished);
    };
    let settle =
        |record| database.recover(spec, context, &UnfinishedLoad { record, settle: &|_| Ok(()), ..*unfinished });
    let mut outcomes = branches.iter().map(settle).collect::<Result<Vec<_>>>()?;
    if let Some(unknown) = outcomes.iter().find(|outcome| matches!(outcome, Recovered::Unknown(_))) {
        return Ok(unknown.clone());
    }
    outcomes.dedup();
    match &outcomes[..] {
        [Recovered::Committed(_)] => unfinished.settle_as_committed(),
        [outcome] => Ok(outcome.clone()),
        _ => {
            Ok(Recovered::Unknown("some of its prepared transactions were ended by hand, and not all alike".to_owned()))
        }
    }
}
