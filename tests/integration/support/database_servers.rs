//! Database servers that a test has to itself, and what can stand before the shared ones.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

use super::database::{Database, Engine, port_of};
use super::service::Service;
use super::wait::wait_until;

#[derive(Clone, Copy)]
enum Family {
    Postgres,
    Mariadb,
    Mysql,
}

/// A server that no other test uses, so it can be restarted or set up otherwise.
pub struct OwnServer {
    service: Service,
    family: Family,
}

/// Whether MySQL stands in for MariaDB in this run of the tests.
pub(super) fn mysql_stands_in() -> bool {
    std::env::var_os("TEST_MYSQL").is_some()
}

impl OwnServer {
    pub fn postgres() -> Self {
        Self::of("postgresql", &[])
    }

    pub fn mariadb() -> Self {
        Self::of(if mysql_stands_in() { "mysql" } else { "mariadb" }, &[])
    }

    pub fn postgres_with_log() -> Self {
        Self::of("postgresql", &["--wal_level=logical", "--max_replication_slots=50", "--max_wal_senders=50"])
    }

    pub fn mariadb_with_log() -> Self {
        if mysql_stands_in() {
            return Self::of(
                "mysql",
                &["--log-bin=binlog", "--server-id=1", "--gtid-mode=ON", "--enforce-gtid-consistency"],
            );
        }
        Self::of("mariadb", &["--log-bin=binlog", "--server-id=1", "--binlog-format=ROW"])
    }

    /// `ladle` may read its log. In PostgreSQL a test's own SQL runs as `ladle` too, who then owns the tables.
    pub fn logged_database(&self) -> Database {
        static GRANTING: Mutex<()> = Mutex::new(());
        let database = self.database();
        let _one_at_a_time = GRANTING.lock();
        database.execute(&if database.is_postgres() {
            format!("ALTER ROLE ladle REPLICATION; ALTER ROLE admin IN DATABASE {} SET role = ladle", database.name)
        } else {
            "GRANT REPLICATION CLIENT, REPLICATION SLAVE ON *.* TO ladle@'127.0.0.1'".to_owned()
        });
        database
    }

    /// Where it keeps its files.
    pub fn data_folder(&self) -> PathBuf {
        self.service.get(&[]).folder.join("data")
    }

    /// `launcher` is one of `tests/services`.
    pub fn of(launcher: &'static str, options: &'static [&'static str]) -> Self {
        let family = match launcher {
            "mariadb" => Family::Mariadb,
            "mysql" => Family::Mysql,
            _ => Family::Postgres,
        };
        Self { service: Service::new(launcher, 1).with_options(options), family }
    }

    /// Starts it with TLS, from a folder like that of `certificates`.
    pub fn with_certificates(self, folder: &Path) -> Self {
        self.service.get(&[("CERTIFICATES", folder)]);
        self
    }

    /// A database that has come here by replication.
    pub(super) fn copy_of(&self, original: &Database) -> Database {
        Database { engine: self.engine(), name: original.name.clone(), front_port: None }
    }

    fn engine(&self) -> Engine {
        let port = self.service.get(&[]).ports[0];
        match self.family {
            Family::Postgres => Engine::Postgres { port },
            Family::Mariadb => Engine::Mariadb { port, is_mysql: false },
            Family::Mysql => Engine::Mariadb { port, is_mysql: true },
        }
    }

    pub fn database(&self) -> Database {
        Database::create(self.engine())
    }

    /// An empty database with the name of one on another server.
    pub fn namesake_of(&self, other: &Database) -> Database {
        Database::named(self.engine(), other.name.clone())
    }

    pub fn crash_and_restart(&self) {
        self.while_down(|| ());
    }

    /// The same, with `work` in between.
    pub fn while_down(&self, work: impl FnOnce()) {
        let server = match self.family {
            Family::Postgres => "postgres",
            Family::Mariadb => "mariadbd",
            Family::Mysql => "mysqld",
        };
        self.service.get(&[]).while_down(server, work);
        wait_until("the database is back", || self.engine().rows(self.engine().catalogue(), "SELECT 1").is_ok());
    }

    /// It then shows what it has, and takes no more writes.
    pub fn become_a_replica(&self) {
        if let Family::Postgres = self.family {
            let data = self.data_folder();
            if fs::read_to_string(data.join("PG_VERSION")).unwrap().trim() == "10" {
                fs::write(data.join("recovery.conf"), "standby_mode = on").unwrap();
            } else {
                File::create(data.join("standby.signal")).unwrap();
            }
            self.crash_and_restart();
        } else {
            self.engine().rows("mysql", "SET GLOBAL read_only = 1").unwrap();
        }
    }
}

/// A PgBouncer in transaction mode, before the shared PostgreSQL.
pub struct Pooler(Service);

impl Pooler {
    pub fn with_pool_of(size: usize) -> Self {
        Self(before(postgres_port(), "pgbouncer", &size.to_string()))
    }

    /// A database that Ladle reaches through the pooler.
    pub fn database(&self) -> Database {
        Database::create(Engine::Postgres { port: postgres_port() }).through(self.0.get(&[]).ports[0])
    }
}

fn before(server_port: u16, launcher: &'static str, option: &str) -> Service {
    let options: Vec<&str> = vec![server_port.to_string().leak(), option.to_owned().leak()];
    Service::new(launcher, 1).with_options(options.leak())
}

pub(super) fn postgres_port() -> u16 {
    static SERVER: Service = Service::new("postgresql", 1);
    port_of(&SERVER)
}

/// The port of what `TEST_POSTGRESQL` puts before the shared server.
pub(super) fn postgres_front_port() -> Option<u16> {
    static FRONT: OnceLock<Option<Service>> = OnceLock::new();
    let start = || match std::env::var("TEST_POSTGRESQL").ok()?.as_str() {
        "pgbouncer" => Some(before(postgres_port(), "pgbouncer", "20")),
        "standby" => Some(before(postgres_port(), "postgresql-standby", "synchronous")),
        _ => None,
    };
    FRONT.get_or_init(start).as_ref().map(|front| front.get(&[]).ports[0])
}
