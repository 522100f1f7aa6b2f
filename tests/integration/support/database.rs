//! A fresh database for each test, reached through the database's own client.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use tempfile::TempDir;

use super::certificates::Certificates;
use super::database_servers::{OwnServer, mysql_stands_in, postgres_front_port, postgres_port};
use super::kdc::Kdc;
use super::service::{Service, scratch_folder};
use super::setup::INSTALL_HINT;

/// A part of each type's name, and the version of PostgreSQL that brought it.
const NEWER_TYPES: [(&str, u32); 8] = [
    ("short[]", 11),
    ("jsonpath", 12),
    ("pg_snapshot", 13),
    ("regcollation", 13),
    ("xid8", 13),
    ("multirange", 14),
    ("/* infinite */", 14),
    ("numeric(5,-", 15),
];

/// Ladle logs in as `ladle`, who has the ordinary grants on this database and owns nothing. A test's own SQL runs as `admin`.
/// Each server also has the users `ladle_tls`, who must use TLS, and `ladle_cert`, who must also show the client
/// certificate. PostgreSQL has `ladle_md5`, `ladle_cleartext` and `ladle_without_tls` too. Every password is `ladle`.
pub struct Database {
    pub(super) engine: Engine,
    pub(super) name: String,
    /// Where Ladle connects, if that is a pooler or a standby before the server.
    pub(super) front_port: Option<u16>,
}

pub(super) enum Engine {
    Postgres { port: u16 },
    Mariadb { port: u16, is_mysql: bool },
    Sqlite { _folder: TempDir },
}

impl Database {
    pub fn postgres() -> Self {
        let front_port = postgres_front_port();
        let mut database = Self::create(Engine::Postgres { port: postgres_port() });
        database.front_port = front_port;
        database
    }

    /// A server that also lets alice, bob and `ladle/localhost` in by Kerberos.
    pub fn postgres_with_kerberos() -> Self {
        static SERVER: Service = Service::new("postgresql", 1);
        Self::create(Engine::Postgres { port: SERVER.get(&[("KDC", Kdc::shared().folder)]).ports[0] })
    }

    /// Or MySQL, under `TEST_MYSQL`.
    pub fn mariadb() -> Self {
        static MARIADB: Service = Service::new("mariadb", 1);
        static MYSQL: Service = Service::new("mysql", 1);
        Self::of_mysqls_family(&MARIADB, &MYSQL)
    }

    /// A server of its own, because the setting is global.
    pub fn mariadb_without_local_infile() -> Self {
        static MARIADB: Service = Service::new("mariadb", 1).with_options(&["--local-infile=0"]);
        static MYSQL: Service = Service::new("mysql", 1).with_options(&["--local-infile=0"]);
        Self::of_mysqls_family(&MARIADB, &MYSQL)
    }

    /// One of each kind on a server that logs its changes, and lets `ladle` read that log.
    pub fn of_each_log() -> [Self; 2] {
        [Self::postgres_with_log(), Self::mariadb_with_log()]
    }

    pub fn postgres_with_log() -> Self {
        static SERVER: LazyLock<OwnServer> = LazyLock::new(OwnServer::postgres_with_log);
        SERVER.logged_database()
    }

    pub fn mariadb_with_log() -> Self {
        static SERVER: LazyLock<OwnServer> = LazyLock::new(OwnServer::mariadb_with_log);
        SERVER.logged_database()
    }

    fn of_mysqls_family(mariadb: &Service, mysql: &Service) -> Self {
        let is_mysql = mysql_stands_in();
        Self::create(Engine::Mariadb { port: port_of(if is_mysql { mysql } else { mariadb }), is_mysql })
    }

    pub(super) fn through(mut self, port: u16) -> Self {
        self.front_port = Some(port);
        self
    }

    pub fn sqlite() -> Self {
        let folder = scratch_folder();
        let name = folder.path().join("test.db").display().to_string();
        File::create(&name).unwrap();
        Self { engine: Engine::Sqlite { _folder: folder }, name, front_port: None }
    }

    pub(super) fn create(engine: Engine) -> Self {
        static CREATED: AtomicUsize = AtomicUsize::new(0);
        Self::named(engine, format!("test_{}", CREATED.fetch_add(1, Ordering::Relaxed)))
    }

    pub(super) fn named(engine: Engine, name: String) -> Self {
        let mut script = format!("CREATE DATABASE {name};");
        if let Engine::Postgres { .. } = engine {
            script += &format!("GRANT ALL ON DATABASE {name} TO ladle;");
        }
        engine.rows(engine.catalogue(), &script).unwrap();
        Self { engine, name, front_port: None }
    }

    pub fn of_each_kind() -> [Self; 3] {
        [Self::postgres(), Self::mariadb(), Self::sqlite()]
    }

    pub fn has_front(&self) -> bool {
        self.front_port.is_some()
    }

    pub fn is_postgres(&self) -> bool {
        matches!(self.engine, Engine::Postgres { .. })
    }

    pub fn is_mariadb(&self) -> bool {
        matches!(self.engine, Engine::Mariadb { .. })
    }

    /// Whether it is MySQL itself. [`Self::is_mariadb`] holds for both.
    pub fn is_mysql(&self) -> bool {
        matches!(self.engine, Engine::Mariadb { is_mysql: true, .. })
    }

    /// Such as `[8, 4]`.
    pub fn version(&self) -> [u32; 2] {
        let text = self.rows("SELECT version()").concat();
        let mut numbers = text.split(['.', ' ', '-']).filter_map(|word| word.parse().ok());
        [(); 2].map(|()| numbers.next().unwrap())
    }

    /// The items whose type, as `type_of` gives it, this server's version has.
    pub fn with_known_types<T: Copy>(&self, items: &[T], type_of: impl Fn(&T) -> &str) -> Vec<T> {
        let mut lacking = Vec::new();
        if self.is_mysql() {
            lacking.extend(["uuid", "inet4", "inet6"]);
        } else if self.is_postgres() {
            let [version, _] = self.version();
            lacking.extend(NEWER_TYPES.iter().filter(|(_, since)| version < *since).map(|(part, _)| *part));
        }
        let is_known = |item: &&T| !lacking.iter().any(|part| type_of(item).contains(part));
        items.iter().filter(is_known).copied().collect()
    }

    /// A table, for a FROM clause, whose column `n` counts from 1 to `count`.
    pub fn series(&self, count: usize) -> String {
        match self.engine {
            Engine::Postgres { .. } => format!("generate_series(1, {count}) n"),
            Engine::Mariadb { is_mysql: true, .. } => {
                let digits = (0..10).map(|digit| format!("SELECT {digit} d")).collect::<Vec<_>>().join(" UNION ALL ");
                let places = 0..=count.max(1).ilog10();
                let tables: Vec<_> = places.clone().map(|place| format!("({digits}) d{place}")).collect();
                let terms: Vec<_> = places.map(|place| format!("d{place}.d * {}", 10_usize.pow(place))).collect();
                let (sum, tables) = (terms.join(" + "), tables.join(", "));
                format!("(SELECT {sum} AS n FROM {tables} HAVING n BETWEEN 1 AND {count} ORDER BY n LIMIT {count}) s")
            }
            Engine::Mariadb { .. } => format!("(SELECT CAST(seq AS SIGNED) AS n FROM seq_1_to_{count}) s"),
            Engine::Sqlite { .. } => format!("(SELECT value AS n FROM generate_series(1, {count}))"),
        }
    }

    /// Makes the table `t(id, v)`, in which `v` is 0 and the key `id` counts from 1 to `rows`.
    pub fn with_rows(self, rows: usize) -> Self {
        self.execute(&format!(
            "CREATE TABLE t(id int PRIMARY KEY, v int); INSERT INTO t SELECT n, 0 FROM {};",
            self.series(rows)
        ));
        self
    }

    /// For SQLite, the file's path.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn port(&self) -> u16 {
        match self.engine {
            Engine::Postgres { port } | Engine::Mariadb { port, .. } => self.front_port.unwrap_or(port),
            Engine::Sqlite { .. } => panic!("SQLite has no port"),
        }
    }

    /// The JDBC URL.
    pub fn url(&self) -> String {
        match self.engine {
            Engine::Postgres { .. } => format!("jdbc:postgresql://127.0.0.1:{}/{}", self.port(), self.name()),
            Engine::Mariadb { .. } => format!("jdbc:mysql://127.0.0.1:{}/{}", self.port(), self.name()),
            Engine::Sqlite { .. } => format!("jdbc:sqlite:{}", self.name()),
        }
    }

    /// The arguments with which `ladle` connects.
    pub fn login(&self) -> String {
        match self.engine {
            Engine::Sqlite { .. } => format!("--connect '{}'", self.url()),
            _ => format!("--connect {} --username ladle --password ladle", self.url()),
        }
    }

    #[track_caller]
    pub fn execute(&self, sql: &str) {
        self.rows(sql);
    }

    /// Each line that the client prints, as `a|b|NULL`.
    #[track_caller]
    pub fn rows(&self, sql: &str) -> Vec<String> {
        self.try_rows(sql).unwrap_or_else(|error| panic!("{sql}\n{error}"))
    }

    pub fn try_rows(&self, sql: &str) -> Result<Vec<String>, String> {
        self.engine.rows(&self.name, sql)
    }

    /// As `ladle`, by the way that Ladle takes to PostgreSQL.
    pub fn rows_through_front(&self, sql: &str) -> Vec<String> {
        let front = Engine::Postgres { port: self.port() };
        let output = front.client(&self.name).args(["-Uladle", "-c", sql]).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).lines().map(str::to_owned).collect()
    }

    /// Has the server end them, as an administrator would.
    pub fn end_other_connections(&self) {
        if self.is_postgres() {
            let others = "pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()";
            return self.execute(&format!("SET ROLE admin; SELECT pg_terminate_backend(pid) FROM {others}"));
        }
        for id in self.rows("SELECT id FROM information_schema.processlist WHERE db = DATABASE()") {
            // It may have ended since.
            let _ = self.try_rows(&format!("KILL {id}"));
        }
    }

    /// A connection that stays open, to hold a transaction or a lock.
    pub fn session(&self) -> Session {
        let mut client = spawn(self.engine.client(&self.name).stdin(Stdio::piped()));
        Session { output: BufReader::new(client.stdout.take().unwrap()), client }
    }
}

impl Drop for Database {
    /// Even an empty PostgreSQL database takes megabytes of disk.
    fn drop(&mut self) {
        if let Engine::Postgres { .. } = self.engine {
            let name = &self.name;
            let end_sessions =
                format!("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{name}'");
            let _ = self.engine.rows("postgres", &format!("{end_sessions}; DROP DATABASE {name}"));
        }
    }
}

impl Engine {
    pub(super) fn catalogue(&self) -> &'static str {
        if matches!(self, Self::Postgres { .. }) { "postgres" } else { "mysql" }
    }

    fn client(&self, database: &str) -> Command {
        let line = match self {
            Self::Postgres { port } => {
                format!("psql -XqAt -Pnull=NULL -vON_ERROR_STOP=1 -h127.0.0.1 -p{port} -Uadmin")
            }
            Self::Mariadb { port, .. } => format!(
                "mariadb --no-defaults -BNr --unbuffered --skip-ssl --default-character-set=utf8mb4 \
                 -h127.0.0.1 -P{port} -uadmin -pladle"
            ),
            Self::Sqlite { .. } => "sqlite3 -batch -bail -init /dev/null -nullvalue NULL".to_owned(),
        };
        let mut words = line.split(' ');
        let mut command = Command::new(words.next().unwrap());
        command.args(words).env_clear().env("PATH", client_path()).env("LC_ALL", "C.UTF-8");
        match self {
            Self::Postgres { .. } => command.env("PGPASSWORD", "ladle").env("PGSSLMODE", "disable"),
            // Unlike MySQL's default, this lets a test store zero dates.
            Self::Mariadb { .. } => {
                command.arg("--init-command=SET sql_mode = 'STRICT_TRANS_TABLES,NO_ENGINE_SUBSTITUTION'")
            }
            Self::Sqlite { .. } => command.args(["-cmd", ".timeout 60000"]),
        };
        command.arg(database);
        command
    }

    pub(super) fn rows(&self, database: &str, sql: &str) -> Result<Vec<String>, String> {
        // From a file, because a pipe would fill up while nobody reads the client's output.
        let mut script = tempfile::tempfile().unwrap();
        script.write_all(sql.as_bytes()).unwrap();
        script.rewind().unwrap();
        let output = spawn(self.client(database).stdin(script)).wait_with_output().unwrap();
        if !output.status.success() {
            return Err(String::from_utf8_lossy(&output.stderr).into_owned());
        }
        let mut text = String::from_utf8_lossy(&output.stdout).into_owned();
        if let Self::Mariadb { .. } = self {
            text = text.replace('\t', "|");
        }
        Ok(text.split_terminator('\n').map(str::to_owned).collect())
    }
}

/// Dropping it ends the connection, which rolls back.
pub struct Session {
    client: Child,
    output: BufReader<ChildStdout>,
}

impl Session {
    /// Returns once the database has run the statements.
    #[track_caller]
    pub fn execute(&mut self, sql: &str) {
        self.try_execute(sql).unwrap_or_else(|error| panic!("{sql}\n{error}"));
    }

    /// After an error the connection is closed.
    pub fn try_execute(&mut self, sql: &str) -> Result<(), String> {
        const DONE: &str = "the statements are done";
        let script = format!("{};\nSELECT '{DONE}';\n", sql.trim_end().trim_end_matches(';'));
        let is_sent = self.client.stdin.as_mut().unwrap().write_all(script.as_bytes()).is_ok();
        if is_sent && (&mut self.output).lines().any(|line| line.unwrap() == DONE) {
            return Ok(());
        }
        let mut error = String::new();
        self.client.stderr.as_mut().unwrap().read_to_string(&mut error).unwrap();
        Err(error)
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // Waiting closes the client's stdin first.
        let _ = self.client.wait();
    }
}

pub(super) fn port_of(server: &Service) -> u16 {
    server.get(&[("CERTIFICATES", Certificates::shared().folder)]).ports[0]
}

/// Debian's `psql` on the `PATH` is a Perl script, which takes longer to start than most statements to run.
fn client_path() -> String {
    let versions = std::fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let folders: String = versions.map(|version| format!("{}/bin:", version.path().display())).collect();
    folders + &std::env::var("PATH").unwrap()
}

fn spawn(client: &mut Command) -> Child {
    let spawned = client.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    spawned.unwrap_or_else(|error| panic!("cannot run {:?}: {error}. {INSTALL_HINT}", client.get_program()))
}

/// What an import of [`Database::with_rows`] writes.
pub fn lines(rows: usize) -> impl Iterator<Item = String> {
    (1..=rows).map(|id| format!("{id},0"))
}
