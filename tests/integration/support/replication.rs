//! A primary and its asynchronous replica, which a test can hold back.

use super::database::Database;
use super::database_servers::OwnServer;
use super::wait::wait_until;

pub struct Replication {
    /// A database on each server, in which to run statements about the whole server.
    on_primary: Database,
    on_replica: Database,
    primary: OwnServer,
    replica: OwnServer,
}

impl Replication {
    pub fn postgres() -> Self {
        let primary = OwnServer::postgres();
        let on_primary = primary.database();
        let port: &str = on_primary.port().to_string().leak();
        let replica = OwnServer::of("postgresql-standby", vec![port].leak());
        let on_replica = replica.copy_of(&on_primary);
        Self { on_primary, on_replica, primary, replica }
    }

    pub fn mariadb() -> Self {
        let server = |options| OwnServer::of("mariadb", options);
        let primary = server(&["--server-id=1", "--log-bin=binlog", "--binlog-format=ROW"]);
        let replica = server(&["--server-id=2", "--read-only"]);
        let on_primary = primary.database();
        let on_replica = replica.database();
        on_replica.execute(&format!(
            "CHANGE MASTER TO MASTER_HOST = '127.0.0.1', MASTER_PORT = {}, MASTER_USER = 'admin',
             MASTER_PASSWORD = 'ladle', MASTER_SSL = 0, MASTER_USE_GTID = slave_pos; START SLAVE",
            on_primary.port()
        ));
        Self { on_primary, on_replica, primary, replica }
    }

    /// A new database, on the primary and on the replica.
    pub fn database(&self) -> (Database, Database) {
        let database = self.primary.database();
        self.catch_up();
        let copy = self.replica.copy_of(&database);
        (database, copy)
    }

    /// The replica applies nothing more until [`Self::catch_up`].
    pub fn hold_back(&self) {
        if self.on_replica.is_postgres() {
            self.on_replica.execute("SELECT pg_wal_replay_pause()");
            wait_until("the replay pauses", || {
                self.on_replica.rows("SELECT pg_get_wal_replay_pause_state()") == ["paused"]
            });
        } else {
            self.on_replica.execute("STOP SLAVE SQL_THREAD");
        }
    }

    /// Returns once the replica shows all that the primary has committed so far.
    pub fn catch_up(&self) {
        let has_caught_up = if self.on_replica.is_postgres() {
            self.on_replica.execute("SELECT pg_wal_replay_resume()");
            let position = self.on_primary.rows("SELECT pg_current_wal_flush_lsn()").concat();
            format!("SELECT 1 WHERE pg_last_wal_replay_lsn() >= '{position}'")
        } else {
            self.on_replica.execute("START SLAVE");
            let position = self.on_primary.rows("SELECT @@gtid_binlog_pos").concat();
            format!("SELECT 1 FROM DUAL WHERE MASTER_GTID_WAIT('{position}', 1) = 0")
        };
        wait_until("the replica has caught up", || !self.on_replica.rows(&has_caught_up).is_empty());
    }
}
