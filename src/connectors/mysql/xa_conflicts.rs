//! Procedures and triggers that do not fit into an XA transaction.
//!
//! That refuses a commit, a rollback and DDL, and in MySQL 8 a temporary table. Few users can read the code, so the
//! first try shows what it does, and the run then starts again without XA.

use std::sync::atomic::Ordering;

use super::client::Client;
use crate::connectors::RunContext;
use crate::connectors::shared::sql::{Row, Session};
use crate::data::error::{Cause, Error, Result};

const NOT_IN_XA: u16 = 1399;
const TEMPORARY_TABLE_IN_XA: u16 = 4091;
/// The server counts a statement also if it refuses it. MariaDB counts temporary tables apart, and allows them.
const REFUSED_STATEMENTS: &str = "SHOW SESSION STATUS WHERE Variable_name NOT LIKE '%temporary%' \
    AND Variable_name RLIKE '^Com_(begin|commit|rollback|truncate|lock_tables|optimize|analyze|(create|alter|drop|rename)_.*)$'";

pub fn were_met(context: &RunContext) -> bool {
    context.avoids_xa.load(Ordering::Relaxed)
}

fn start_again(context: &RunContext, error: Error) -> Error {
    context.avoids_xa.store(true, Ordering::Relaxed);
    error.and("That code cannot run in an XA transaction, so a retry goes without one").transient()
}

/// For an error inside an XA transaction.
pub fn explain(context: &RunContext, error: Error) -> Error {
    match error.cause {
        Some(Cause::Server { number: NOT_IN_XA | TEMPORARY_TABLE_IN_XA, .. }) => start_again(context, error),
        _ => error,
    }
}

/// The code's own handler can hide a refusal, and leave its work undone. The session's counts show that.
pub struct Watch(Vec<Row>);

impl Watch {
    pub fn start(client: &mut Client) -> Result<Self> {
        client.rows(REFUSED_STATEMENTS).map(Self)
    }

    pub fn check(&self, client: &mut Client, context: &RunContext) -> Result<()> {
        if client.rows(REFUSED_STATEMENTS)? == self.0 {
            return Ok(());
        }
        Err(start_again(context, Error::database("a procedure or a trigger has run DDL, or has ended a transaction")))
    }
}
