//! Procedures that do not fit into the load's one transaction.
//!
//! Only its definer can read a procedure, so the first try shows what it does: an XA transaction refuses a commit, a
//! rollback and DDL, and in MySQL 8 a temporary table. The run then starts again, and commits each call by itself.

use std::sync::atomic::Ordering;

use super::client::Client;
use crate::connectors::RunContext;
use crate::connectors::shared::sql::Session;
use crate::data::error::{Cause, Error, Result};

const NOT_IN_XA: u16 = 1399;
const TEMPORARY_TABLE_IN_XA: u16 = 4091;

pub fn commit_each(context: &RunContext) -> bool {
    context.commits_each_call.load(Ordering::Relaxed)
}

fn start_again(context: &RunContext, error: Error) -> Error {
    context.commits_each_call.store(true, Ordering::Relaxed);
    error.and("The procedure does not fit into one transaction, so a retry commits each call by itself").transient()
}

/// For the error of a call inside an XA transaction.
pub fn explain(context: &RunContext, error: Error) -> Error {
    match error.cause {
        Some(Cause::Server { number: NOT_IN_XA | TEMPORARY_TABLE_IN_XA, .. }) => start_again(context, error),
        _ => error,
    }
}

/// A procedure's own handler can hide the refusal, and leave the procedure's work undone.
pub fn check_none_was_refused(client: &mut Client, context: &RunContext) -> Result<()> {
    let counts = "SHOW SESSION STATUS WHERE Variable_name IN ('Com_begin', 'Com_commit', 'Com_rollback') AND Value > 0";
    if client.rows(counts)?.is_empty() {
        return Ok(());
    }
    Err(start_again(context, Error::database("the procedure has tried to start or end a transaction")))
}
