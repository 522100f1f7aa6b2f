//! A load over several connections, each in a transaction of its own on the target itself.
//!
//! All are prepared before the journal says that the run commits. So recovery commits all of them, or none.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tracing::info;

use super::config::DatabaseSinkSpec;
use crate::connectors::RunContext;
use crate::connectors::{Database, Environment, Load, Receipt, Recovered, Sink, UnfinishedLoad, Writer};
use crate::data::error::{Cause, Error, Result};
use crate::data::journal::Phase;
use crate::data::schema::Column;
use crate::data::target::Target;

/// No database sees that two writers of one run wait for each other, so only this ends such a wait.
pub const LOCK_WAIT_SECONDS: u32 = 10;

pub fn refusal(reason: impl std::fmt::Display) -> Error {
    Error::invalid(format!("two-phase commit is not possible: {reason}. --writers also works without it"))
}

/// The database would call it a fault that may pass, and it would come again.
pub fn explain_wait(error: Error) -> Error {
    match error.cause {
        Some(Cause::Server { number, state }) if number == 1205 || &state == b"55P03" => error.caused_by(None).and(
            "Two writers wait for each other where their rows have the same key, or a trigger changes the same row. \
             A load without two-phase commit names such a key",
        ),
        _ => error,
    }
}

pub struct TwoPhaseSink {
    pub first: Box<dyn Sink>,
    pub database: &'static dyn Database,
    pub spec: DatabaseSinkSpec,
    pub environment: Environment,
}

impl Sink for TwoPhaseSink {
    fn target(&self) -> Option<&Target> {
        self.first.target()
    }

    fn check(&mut self, columns: &[Column]) -> Result<()> {
        self.database.plain_table_statement().ok_or_else(|| refusal("only PostgreSQL, MySQL and MariaDB have it"))?;
        self.first.check(columns)
    }

    fn begin(self: Box<Self>, columns: &[Column], journalled: bool) -> Result<Box<dyn Load>> {
        let Self { first, database, spec, environment } = *self;
        if !journalled {
            return Err(refusal("the run has no journal, so nothing would end its transactions after a crash"));
        }
        let count = environment.spec.safeguards.writers.get();
        info!("Loading over {count} connections, under two-phase commit");
        let sinks = [Ok(first)].into_iter().chain((1..count).map(|_| database.sink(&spec, &environment)));
        Ok(Box::new(Branches(sinks.map(|sink| sink?.begin(columns, true)).collect::<Result<_>>()?)))
    }
}

#[derive(Serialize, Deserialize)]
struct Footprint {
    branches: Vec<Value>,
}

struct Branches(Vec<Box<dyn Load>>);

impl Load for Branches {
    fn footprint(&self) -> Value {
        serde_json::json!(Footprint { branches: self.0.iter().map(|branch| branch.footprint()).collect() })
    }

    fn writer(&self, part: usize) -> Result<Box<dyn Writer + '_>> {
        self.0[part % self.0.len()].writer(part)
    }

    fn prepare(&mut self, receipts: &[Receipt]) -> Result<()> {
        self.0.iter_mut().try_for_each(|branch| branch.prepare(receipts))
    }

    fn commit(&mut self) -> Result<()> {
        self.0.iter_mut().try_for_each(|branch| branch.commit())
    }

    fn abort(&mut self) -> Result<()> {
        self.0.iter_mut().map(|branch| branch.abort()).collect::<Vec<_>>().into_iter().collect()
    }
}

/// Settles a load of any kind, and so each branch of one of these.
pub fn recover(
    database: &dyn Database,
    spec: &DatabaseSinkSpec,
    context: &RunContext,
    remains: &UnfinishedLoad,
) -> Result<Recovered> {
    let Ok(Footprint { branches }) = remains.footprint() else { return database.recover(spec, context, remains) };
    let settle =
        |footprint| database.recover(spec, context, &UnfinishedLoad { footprint, settle: &|_| Ok(()), ..*remains });
    let mut outcomes = branches.iter().map(settle).collect::<Result<Vec<_>>>()?;
    outcomes.dedup();
    match &outcomes[..] {
        [Recovered::Committed(totals)] => (remains.settle)(Phase::Committed).map(|()| Recovered::Committed(*totals)),
        [outcome] => Ok(outcome.clone()),
        _ => {
            Ok(Recovered::Unknown("some of its prepared transactions were ended by hand, and not all alike".to_owned()))
        }
    }
}
