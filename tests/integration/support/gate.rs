//! Holds a run in the middle of its work, for as long as a test likes.

use super::database::{Database, Session};
use super::wait::wait_until;

/// While it lives, the SQL function `gate(id)` waits at one value of `id`. The function always returns true.
pub struct Gate<'a> {
    database: &'a Database,
    _holder: Session,
}

impl<'a> Gate<'a> {
    /// For PostgreSQL and MariaDB.
    pub fn close(database: &'a Database, id: usize) -> Self {
        let mut holder = database.session();
        if database.is_postgres() {
            holder.execute(&format!(
                "CREATE OR REPLACE FUNCTION gate(id int) RETURNS bool LANGUAGE plpgsql AS
                 'BEGIN IF id = {id} THEN PERFORM pg_advisory_xact_lock_shared(1); END IF; RETURN true; END';
                 CREATE OR REPLACE FUNCTION gate() RETURNS trigger LANGUAGE plpgsql AS
                 'BEGIN PERFORM gate(NEW.id); RETURN NEW; END';
                 SELECT pg_advisory_lock(1)"
            ));
        } else {
            holder.execute(&format!(
                "DROP FUNCTION IF EXISTS gate; CREATE FUNCTION gate(id int) RETURNS bool SQL SECURITY INVOKER
                 RETURN IF(id = {id}, GET_LOCK(DATABASE(), 600) + RELEASE_LOCK(DATABASE()), 0) >= 0;
                 SELECT GET_LOCK(DATABASE(), 600)"
            ));
        }
        Self { database, _holder: holder }
    }

    /// Makes the insert of the gate's `id` into `table` wait.
    pub fn before_insert(self, table: &str) -> Self {
        let action = if self.database.is_postgres() { "EXECUTE PROCEDURE gate()" } else { "SET @open = gate(NEW.id)" };
        let place = if self.database.is_postgres() { format!("ON {table}") } else { String::new() };
        // MySQL lets nobody end their own session while it is in another user's trigger.
        let definer = if self.database.is_postgres() { "" } else { "DEFINER = ladle@'127.0.0.1'" };
        self.database.execute(&format!(
            "DROP TRIGGER IF EXISTS g {place}; CREATE {definer} TRIGGER g BEFORE INSERT ON {table} FOR EACH ROW {action}"
        ));
        self
    }

    pub fn await_query(&self) {
        wait_until("a query waits at the gate", || self.has_query());
    }

    pub fn await_no_query(&self) {
        wait_until("no query waits at the gate", || !self.has_query());
    }

    fn has_query(&self) -> bool {
        let waiting = if self.database.is_postgres() {
            "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'"
        } else {
            "SELECT 1 FROM information_schema.processlist WHERE db = DATABASE() AND state = 'User lock'"
        };
        !self.database.rows(waiting).is_empty()
    }
}
