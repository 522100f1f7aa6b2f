//! Keeps a snapshot true under DDL.
//!
//! A statement finds its tables in today's catalogue, and their rows in the snapshot. So a table that was truncated,
//! rewritten or swapped since the snapshot looks empty, and a partition that was attached since shows in later splits
//! only. Locks that are taken before the snapshot prevent most of that, and the rest is found out.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use tracing::debug;

use super::session::NO_IDLE_TIMEOUT;
use super::{errors, lock_turns};
use crate::connectors::shared::sql::{Row, Session, text};
use crate::data::error::{Error, ErrorKind, Result};

const MOST_TRIES: usize = 5;
/// How long one more connection waits for its locks. The run can do without it.
pub const READER_LOCK_WAIT_SECONDS: u32 = 2;
/// The same for a task on YARN, without which the run fails.
pub const TASK_LOCK_WAIT_SECONDS: u32 = 60;
/// The snapshot, and the server that it belongs to. The name of an exported snapshot is unique only on one server.
const IDENTITY: &str =
    "SELECT txid_current_snapshot()::text, extract(epoch FROM pg_catalog.pg_postmaster_start_time())::text";
/// A query of `pg_class` sees the snapshot, while the functions see the present.
const LOCKED_RELATIONS: &str = "SELECT relation::text, identity,
       (n.oid = relnamespace AND identity = schema || '.' || quote_ident(relname)
         AND relfilenode = coalesce(pg_relation_filenode(relation), relfilenode))::int,
       (has_table_privilege(relation, 'SELECT') AND has_schema_privilege(n.oid, 'USAGE') AND (type = 'table'
         OR type = 'view' AND current_setting('server_version_num')::int >= 110000))::int,
       (type = 'table' AND pg_relation_size(relation) = 0)::int
     FROM pg_catalog.pg_locks CROSS JOIN pg_identify_object('pg_catalog.pg_class'::regclass, relation, 0)
       LEFT JOIN pg_catalog.pg_class c ON c.oid = relation
       LEFT JOIN pg_catalog.pg_namespace n ON quote_ident(nspname) = schema
     WHERE pid = pg_backend_pid() AND locktype = 'relation' AND relation >= 16384
       AND type IN ('table', 'view', 'materialized view', 'foreign table')
     ORDER BY pg_locks.relation";

/// A table or a view on which this transaction holds a lock.
struct Relation {
    id: String,
    /// With its schema, and quoted.
    name: String,
    /// Whether the snapshot knows it by the same name, with the same file.
    is_unchanged: bool,
    /// Whether this user may name it in `LOCK TABLE`.
    is_lockable: bool,
    is_empty: bool,
}

impl Relation {
    /// Picks the answer to [`LOCKED_RELATIONS`] from those to several statements.
    fn all_in(rows: &[Row]) -> Vec<Self> {
        let relation = |row: &Row| Self {
            id: text(row, 0).to_owned(),
            name: text(row, 1).to_owned(),
            is_unchanged: text(row, 2) == "1",
            is_lockable: text(row, 3) == "1",
            is_empty: text(row, 4) == "1",
        };
        rows.iter().filter(|row| row.len() == 5).map(relation).collect()
    }
}

fn is_about_the_statement(error: &Error) -> bool {
    error.kind == ErrorKind::Database && !error.is_transient && !errors::is_lock_timeout(error)
}

fn changed(name: &str, how: &str) -> Error {
    Error::database(format!("{} was {how} after the snapshot was taken", name.escape_debug()))
        .and("Read it at a time when no DDL changes it")
        .transient()
}

/// What all connections of one snapshot must agree on. Tasks on YARN get it from their coordinator.
#[derive(Default, Serialize, Deserialize)]
pub struct Snapshot {
    identity: Row,
    /// The ids of the relations that were locked and unchanged when it was taken.
    relations: BTreeSet<String>,
    /// For each table or query, the statement that reads all its rows.
    #[serde(skip)]
    statements: Vec<String>,
    /// The quoted names of plain tables that are read whole by one statement. No other connection of the run then
    /// waits for their indexes, so locking the tables is enough, and costs far less than planning.
    #[serde(skip)]
    simple_tables: Vec<String>,
}

impl Snapshot {
    pub fn new(statements: Vec<String>, simple_tables: Vec<String>) -> Self {
        Self { statements, simple_tables, ..Self::default() }
    }

    /// Starts a transaction by the statements `begin`, which leaves all that the run reads locked.
    ///
    /// `tables` are the quoted names of what it reads, if those are all plain tables that this user may lock.
    pub fn take(self, session: &mut dyn Session, begin: &[&str], tables: Option<Vec<String>>) -> Result<Self> {
        let mut snapshot = self;
        let mut to_lock = match tables {
            Some(tables) => tables,
            // Planning shows what lies behind a view or a query. Partitions that it leaves out need no lock.
            None => lockable(&Relation::all_in(&snapshot.start(session, begin, &[], true)?), "ONLY "),
        };
        let mut last_change = String::new();
        for _ in 0..MOST_TRIES {
            let rows = match snapshot.start(session, begin, &to_lock, false) {
                Ok(rows) => rows,
                // A table may have been dropped, or a view's owner may lack the right to lock what is behind it.
                Err(error) if is_about_the_statement(&error) && !to_lock.is_empty() => {
                    debug!("{error}");
                    session.run("ROLLBACK")?;
                    snapshot.start(session, begin, &[], false)?
                }
                Err(error) => return Err(error),
            };
            let relations = Relation::all_in(&rows);
            let Some(relation) = relations.iter().find(|relation| !relation.is_unchanged) else {
                snapshot.identity = rows.last().cloned().unwrap_or_default();
                snapshot.relations = relations.into_iter().map(|relation| relation.id).collect();
                return Ok(snapshot);
            };
            last_change.clone_from(&relation.name);
            to_lock = lockable(&relations, "");
            session.run("ROLLBACK")?;
        }
        Err(changed(&last_change, "truncated, rewritten or replaced"))
    }

    fn start(&self, session: &mut dyn Session, begin: &[&str], to_lock: &[String], is_trial: bool) -> Result<Vec<Row>> {
        let mut steps: Vec<_> = begin.iter().map(ToString::to_string).collect();
        steps.push(format!("SET LOCAL lock_timeout = {}", lock_turns::TURN_MS));
        // `LOCK TABLE` takes no snapshot, and the first query after it does.
        if !to_lock.is_empty() {
            steps.push(format!("LOCK TABLE {} IN ACCESS SHARE MODE", to_lock.join(", ")));
        }
        steps.extend(self.lock_simple_tables());
        steps.push(NO_IDLE_TIMEOUT.to_owned());
        steps.extend(self.plans());
        steps.push("SET LOCAL lock_timeout TO DEFAULT".to_owned());
        steps.push(LOCKED_RELATIONS.to_owned());
        steps.push(if is_trial { "ROLLBACK" } else { IDENTITY }.to_owned());
        lock_turns::repeat(session, |session| {
            let rows = session.rows_of_all(&steps);
            if rows.as_ref().is_err_and(errors::is_lock_timeout) {
                session.run("ROLLBACK")?;
            }
            rows
        })
    }

    fn lock_simple_tables(&self) -> Option<String> {
        let names = Some(self.simple_tables.join(", ")).filter(|names| !names.is_empty())?;
        Some(format!("LOCK TABLE {names} IN ACCESS SHARE MODE"))
    }

    /// Planning a query takes its locks, until the transaction ends.
    fn plans(&self) -> impl Iterator<Item = String> {
        self.statements.iter().map(|statement| format!("EXPLAIN {statement}"))
    }

    /// The coordinator's snapshot, for a task that reads `statements`.
    pub fn of_coordinator(details: &serde_json::Value, statements: Vec<String>) -> Result<Self> {
        Ok(Self { statements, ..Self::deserialize(details).map_err(Error::internal)? })
    }

    /// The transactions whose rows it shows, in PostgreSQL's notation.
    pub fn transactions(&self) -> &str {
        text(&self.identity, 0)
    }

    /// Takes the locks on a connection that has just imported the snapshot, and proves that it is the same one.
    pub fn join(&self, session: &mut dyn Session, lock_wait_seconds: u32) -> Result<()> {
        // Behind a waiting ALTER, which waits for the first connection, this one would wait for ever.
        let mut steps = vec![NO_IDLE_TIMEOUT.to_owned(), format!("SET LOCAL lock_timeout = '{lock_wait_seconds}s'")];
        steps.extend(self.lock_simple_tables());
        steps.extend(self.plans());
        steps.extend(["SET LOCAL lock_timeout TO DEFAULT", IDENTITY].map(str::to_owned));
        if session.rows_of_all(&steps)?.last() != Some(&self.identity) {
            return Err(Error::connection("another connection to the same address has reached another server"));
        }
        Ok(())
    }

    /// Fails if a connection has read from a table that the first locks have not covered, and that has changed.
    pub fn confirm(&self, session: &mut dyn Session) -> Result<()> {
        let mut newcomers = Relation::all_in(&session.rows(LOCKED_RELATIONS)?);
        newcomers.retain(|relation| !self.relations.contains(&relation.id));
        if newcomers.is_empty() {
            return Ok(());
        }
        // A table that a function reads is in no plan. One that is in the plan now, and was not before, is attached.
        let explains: Vec<_> = self.statements.iter().map(|statement| format!("EXPLAIN VERBOSE {statement}")).collect();
        let plan = session.rows_of_all(&explains)?.iter().map(|row| text(row, 0)).collect::<Vec<_>>().join("\n");
        for Relation { name, is_unchanged, is_empty, .. } in newcomers {
            let is_attached = plan.contains(&format!(" on {name} "));
            if is_attached && !is_empty {
                return Err(changed(&name, "attached"));
            }
            if !is_attached && !is_unchanged {
                return Err(changed(&name, "truncated, rewritten or replaced"));
            }
        }
        Ok(())
    }
}

/// What follows `LOCK TABLE` for each relation that this user may lock.
fn lockable(relations: &[Relation], prefix: &str) -> Vec<String> {
    let allowed = relations.iter().filter(|relation| relation.is_lockable);
    allowed.map(|relation| format!("{prefix}{}", relation.name)).collect()
}
