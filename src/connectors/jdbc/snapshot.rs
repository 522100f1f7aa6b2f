//! One view of the data for all splits, where the database has a way.

use tracing::{info, warn};

use super::connection::{Connection, Isolation};
use super::dialect::Dialect;
use crate::connectors::Joining;
use crate::connectors::shared::sql::postgres::snapshot::{Snapshot, TASK_LOCK_WAIT_SECONDS};
use crate::connectors::shared::sql::{Session, text};
use crate::data::error::{Error, ErrorKind, Result};

pub enum Consistency {
    /// PostgreSQL's, which any connection gets by the statement `join`.
    Exported { name: String, join: String, snapshot: Snapshot },
    /// Oracle's, which any connection gets by the statement `join`.
    Flashback { name: String, join: String },
    /// Only the connection that took the snapshot can read from it.
    Own,
    /// Each split is read at its own moment.
    None(Isolation),
}

impl Consistency {
    /// Joins the snapshot of another process, from what [`Self::joining`] and [`Self::details`] have told there.
    pub fn of_coordinator(
        connection: &mut Connection,
        join: &str,
        details: &serde_json::Value,
        statements: Vec<String>,
    ) -> Result<Self> {
        let join = join.to_owned();
        let shared = if connection.dialect == Dialect::Postgres {
            Self::Exported { name: String::new(), join, snapshot: Snapshot::of_coordinator(details, statements)? }
        } else {
            Self::Flashback { name: String::new(), join }
        };
        shared.join(connection, TASK_LOCK_WAIT_SECONDS)?;
        Ok(shared)
    }

    /// `tables` and `statements` are as for [`Snapshot`].
    pub fn take(connection: &mut Connection, tables: Option<Vec<String>>, statements: Vec<String>) -> Result<Self> {
        if connection.options.relaxed_isolation {
            connection.begin_transaction(Isolation::ReadUncommitted)?;
            return Ok(Self::None(Isolation::ReadUncommitted));
        }
        let isolation = match connection.dialect {
            Dialect::Postgres => return Self::exported(connection, tables, statements),
            Dialect::Oracle => match unless_refused(Self::flashback(connection))? {
                Ok(snapshot) => return Ok(snapshot),
                Err(error) => {
                    warn!("One connection reads all splits. GRANT EXECUTE ON DBMS_FLASHBACK would allow more: {error}");
                    Isolation::Serializable
                }
            },
            Dialect::SqlServer => {
                if allows_snapshots(connection)? {
                    Isolation::SqlServerSnapshot
                } else {
                    Isolation::Unchanged
                }
            }
            Dialect::MySql => Isolation::RepeatableRead,
            Dialect::H2 => Isolation::Serializable,
            // A higher level would hold locks against the table's writers.
            _ => Isolation::Unchanged,
        };
        Ok(if connection.begin(isolation)? { Self::Own } else { Self::None(Isolation::Unchanged) })
    }

    fn exported(connection: &mut Connection, tables: Option<Vec<String>>, statements: Vec<String>) -> Result<Self> {
        // Some of PostgreSQL's kin lack the function, and a failure would end the transaction.
        let has_function = connection.has_rows("pg_catalog.pg_proc WHERE proname = 'pg_export_snapshot'")?;
        connection.begin(Isolation::RepeatableRead)?;
        if !has_function {
            return Ok(Self::Own);
        }
        // The driver starts each transaction by itself.
        let snapshot = Snapshot::new(statements, Vec::new()).take(connection, &[], tables)?;
        let name = connection.first_row("SELECT pg_export_snapshot()")?.pop().flatten().unwrap_or_default();
        let join = format!("SET TRANSACTION SNAPSHOT {}", connection.quote_text(&name));
        Ok(Self::Exported { name, join, snapshot })
    }

    /// It holds for the whole session, so a user's own query needs no `AS OF`.
    fn flashback(connection: &mut Connection) -> Result<Self> {
        let row = connection.first_row("SELECT DBMS_FLASHBACK.GET_SYSTEM_CHANGE_NUMBER() FROM dual")?;
        let number: u64 = text(&row, 0).parse().map_err(|_| Error::database("it gives no change number"))?;
        let join = format!("CALL DBMS_FLASHBACK.ENABLE_AT_SYSTEM_CHANGE_NUMBER({number})");
        connection.execute(&join, 0)?;
        Ok(Self::Flashback { name: format!("SCN {number}"), join })
    }

    pub fn joining(&self) -> Joining {
        match self {
            Self::Exported { join, .. } | Self::Flashback { join, .. } => Joining::Joinable(join.clone()),
            Self::Own => Joining::Fixed,
            Self::None(_) => Joining::Absent,
        }
    }

    pub fn details(&self) -> serde_json::Value {
        match self {
            Self::Exported { snapshot, .. } => serde_json::json!(snapshot),
            _ => serde_json::Value::Null,
        }
    }

    /// Fails if DDL has changed what the connection has read.
    pub fn confirm(&self, connection: &mut Connection) -> Result<()> {
        match self {
            Self::Exported { snapshot, .. } => snapshot.confirm(connection),
            _ => Ok(()),
        }
    }

    pub fn join(&self, connection: &mut Connection, lock_wait_seconds: u32) -> Result<()> {
        match self {
            Self::Exported { join, snapshot, .. } => {
                connection.begin_transaction(Isolation::RepeatableRead)?;
                connection.run(join)?;
                snapshot.join(connection, lock_wait_seconds)?;
            }
            Self::Flashback { join, .. } => connection.run(join)?,
            Self::None(isolation) => connection.begin_transaction(*isolation)?,
            Self::Own => return Err(Error::internal("this snapshot cannot be joined")),
        }
        Ok(())
    }

    /// The snapshot's name in a manifest.
    pub fn name(&self, product: &str) -> String {
        match self {
            Self::Exported { name, .. } | Self::Flashback { name, .. } => format!("{product} {name}"),
            Self::Own => format!("one transaction of {product}"),
            Self::None(_) => "none".to_owned(),
        }
    }

    /// Logs what this kind of snapshot means for a run of several splits.
    pub fn explain(&self, connection: &Connection, is_waived: bool) {
        let advice = match connection.dialect {
            Dialect::SqlServer => "ALLOW_SNAPSHOT_ISOLATION on the database gives one",
            _ => "Read it while nobody writes, or as one split",
        };
        match self {
            Self::Own => {
                info!(
                    "This snapshot belongs to one connection. With relaxed isolation, several connections read without a snapshot."
                )
            }
            Self::None(Isolation::Unchanged) if !is_waived => {
                warn!("The splits share no snapshot, so each shows its rows as they are when it is read. {advice}.")
            }
            Self::None(Isolation::Unchanged) => warn!(
                "The splits share no snapshot, so a row whose split key changes meanwhile can be missed or repeated. {advice}."
            ),
            _ => {}
        }
    }
}

/// Keeps apart what the database has refused, which leaves the connection usable.
fn unless_refused<T>(outcome: Result<T>) -> Result<Result<T>> {
    match outcome {
        Err(error) if error.kind != ErrorKind::Database => Err(error),
        outcome => Ok(outcome),
    }
}

fn allows_snapshots(connection: &mut Connection) -> Result<bool> {
    let allowed = connection.has_rows("sys.databases WHERE name = DB_NAME() AND snapshot_isolation_state = 1");
    Ok(unless_refused(allowed)?.unwrap_or(false))
}
