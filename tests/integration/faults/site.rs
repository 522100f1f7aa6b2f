//! The servers of one plot, and the fault that strikes them.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;
use std::{fs, thread};

use nix::sys::signal::Signal;

use super::plot::{Fault, Plot, Scenario, Store};
use super::servers::take_turn;
use crate::daemon::fixture::Daemon;
use crate::support::{
    Chunk, Database, Dataset, Hdfs, IcebergReaders, Invocation, Link, Outcome, OwnServer, Relay, Running, S3,
    SmallDisk, Workspace, free_port, wait_until,
};

pub const ROWS: usize = 4000;
/// A silent NameNode is given up, and a dead run's lock passes on, within seconds.
const HADOOP_SETTINGS: [(&str, u32); 2] = [("ipc.client.rpc-timeout.ms", 4000), ("ladle.lock.expiry.seconds", 2)];

static NAME_NODE_TO_RESTART: Mutex<()> = Mutex::new(());

pub fn compare(found: Vec<String>, wanted: Vec<String>) -> Result<(), String> {
    let mut surplus = BTreeMap::new();
    for (rows, sign) in [(found, 1), (wanted, -1)] {
        rows.into_iter().for_each(|row| *surplus.entry(row).or_insert(0) += sign);
    }
    surplus.retain(|_, count| *count != 0);
    let lost = surplus.values().filter(|count| **count < 0).count();
    let (extra, first) = (surplus.len() - lost, surplus.iter().take(5).collect::<Vec<_>>());
    surplus.is_empty().then_some(()).ok_or_else(|| format!("{lost} lost, {extra} repeated or changed: {first:?}"))
}

/// SCRAM takes a debug build longer than a whole table does.
fn without_scram(login: String, database: &Database) -> String {
    if database.is_postgres() { login.replace("--username ladle", "--username ladle_md5") } else { login }
}

/// Counts what passes to the database and the store, and holds one chunk back until the fault has struck.
struct Fuse {
    passed: AtomicUsize,
    strikes_at: AtomicUsize,
    /// Nothing counts until the run writes the record of its commit, or Iceberg's first manifest.
    waits_for_the_commit: AtomicBool,
    reached: Sender<(Arc<Link>, Sender<()>)>,
}

impl Fuse {
    fn count(&self, chunk: &Chunk) -> bool {
        if self.waits_for_the_commit.load(SeqCst) && !chunk.has("commit.json") && !chunk.has("-m0.avro") {
            return true;
        }
        self.waits_for_the_commit.store(false, SeqCst);
        if self.passed.fetch_add(1, SeqCst) + 1 == self.strikes_at.load(SeqCst) {
            let (go_on, wait) = mpsc::channel();
            let _ = self.reached.send((Arc::clone(chunk.link), go_on));
            let _ = wait.recv();
        }
        true
    }
}

/// A store other than the local disk.
#[derive(Clone, Copy)]
enum Remote {
    Hdfs(Hdfs),
    S3(S3),
}

impl Remote {
    fn of(plot: &Plot) -> Option<Self> {
        match plot.store {
            Store::Local => None,
            Store::Hdfs if plot.fault == Fault::RestartNameNode => Some(Self::Hdfs(Hdfs::for_faults())),
            Store::Hdfs => Some(Self::Hdfs(Hdfs::shared())),
            Store::S3 => Some(Self::S3(S3::shared())),
        }
    }

    fn port(self) -> u16 {
        match self {
            Self::Hdfs(hdfs) => hdfs.port(),
            Self::S3(s3) => s3.port(),
        }
    }
}

pub struct Site<'a> {
    pub plot: Plot,
    /// `None` where the server is shared with other tests.
    server: Option<&'a OwnServer>,
    workspace: Workspace,
    database: Arc<Database>,
    relay: Relay,
    remote: Option<(Remote, Relay)>,
    daemon: Option<Daemon>,
    disk: Option<SmallDisk>,
    fuse: Arc<Fuse>,
    reached: Receiver<(Arc<Link>, Sender<()>)>,
    chunks_of_a_run: usize,
    _name_node: Option<MutexGuard<'static, ()>>,
}

impl<'a> Site<'a> {
    pub fn new(plot: &Plot, server: &'a OwnServer) -> Self {
        Self { server: Some(server), ..Self::with(plot, server.database()) }
    }

    /// For a plot that restarts nothing.
    pub fn on_a_shared_server(plot: &Plot) -> Self {
        Self::with(plot, if plot.is_postgres { Database::postgres() } else { Database::mariadb() })
    }

    pub fn with(plot: &Plot, database: Database) -> Self {
        let (sender, reached) = mpsc::channel();
        let workspace = Workspace::new();
        let fuse = Arc::new(Fuse {
            passed: 0.into(),
            strikes_at: 0.into(),
            waits_for_the_commit: false.into(),
            reached: sender,
        });
        let relay = |port, is_counted: bool| {
            let fuse = Arc::clone(&fuse);
            Relay::start(port, move |chunk| !is_counted || fuse.count(chunk))
        };
        let settings = HADOOP_SETTINGS
            .map(|(name, value)| format!("<property><name>{name}</name><value>{value}</value></property>"));
        workspace.write("conf/core-site.xml", format!("<configuration>{}</configuration>", settings.concat()));
        let daemon = || {
            let mut daemon = Daemon::prepare(&format!("org.apache.sqoop.jetty.port={}", free_port()));
            daemon.environment.push(("HADOOP_CONF_DIR", workspace.path("conf")));
            daemon.started()
        };
        Self {
            _name_node: (plot.fault == Fault::RestartNameNode).then(|| take_turn(&NAME_NODE_TO_RESTART)),
            plot: plot.clone(),
            server: None,
            relay: relay(database.port(), true),
            // DDL matters only while the database is read.
            remote: Remote::of(plot).map(|remote| (remote, relay(remote.port(), plot.fault != Fault::Ddl))),
            daemon: plot.uses_daemon.then(daemon),
            disk: (plot.fault == Fault::FillDisk).then(|| SmallDisk::mount(&workspace.path("disk"))),
            database: database.into(),
            workspace,
            fuse,
            reached,
            chunks_of_a_run: 0,
        }
    }

    pub fn database(&self) -> Arc<Database> {
        Arc::clone(&self.database)
    }

    pub fn login(&self) -> String {
        let server = self.daemon.as_ref().map(|daemon| format!(" --server http://{}", daemon.address));
        without_scram(self.relay.login(&self.database), &self.database) + &server.unwrap_or_default()
    }

    fn remote_folder(&self) -> String {
        format!("/tmp/seed-{}", self.plot.seed)
    }

    /// As `ladle` is to name it.
    fn folder(&self) -> String {
        self.folder_at(self.remote.as_ref().map_or(0, |(_, relay)| relay.port))
    }

    fn folder_at(&self, name_node_port: u16) -> String {
        match self.plot.store {
            Store::Local => "site/rows".to_owned(),
            Store::Hdfs => format!("hdfs://localhost:{name_node_port}{}/rows", self.remote_folder()),
            Store::S3 => format!("s3a://lake{}/rows", self.remote_folder()),
        }
    }

    /// The folder above that one, or a copy of it.
    fn local_folder(&self) -> std::path::PathBuf {
        match (&self.disk, &self.daemon) {
            (Some(disk), _) => disk.path().join("site"),
            (_, Some(daemon)) => daemon.workspace.path("data/files/site"),
            _ => self.workspace.path("site"),
        }
    }

    pub fn target(&self) -> String {
        format!("--target-dir {} {}", self.folder(), self.plot.format)
    }

    /// Another database on the same server, and so behind the same faults.
    pub fn other_database(&self) -> Database {
        self.server.unwrap().database()
    }

    /// Writes a job file whose tables go to `database`, or lie beside that folder. Gives the line that runs it.
    pub fn job_file(&self, name: &str, database: Option<&Database>, tables: &str) -> String {
        let login = "properties: {user: ladle}, password: {command: echo ladle}";
        let address = |database| format!("{{url: '{}&silenceTimeout=4', {login}}}", self.relay.url(database));
        let lake = self.folder().replace("/rows", "");
        let format = self.plot.format.strip_prefix("--format ").unwrap_or("parquet");
        let target = database.map_or_else(|| format!("{{url: '{lake}', format: {format}}}"), address);
        let ends = format!("source: {}\ntarget: {target}", address(&self.database));
        self.workspace.write(name, format!("{ends}\ntables: {tables}\n"));
        format!("run {name}")
    }

    pub fn input(&self, files: impl Iterator<Item = String>) -> String {
        fs::create_dir_all(self.local_folder().join("rows")).unwrap();
        for (number, text) in files.enumerate() {
            let path = format!("{}/rows/{number}", self.remote_folder());
            let file = self.local_folder().join(format!("rows/{number}"));
            fs::write(&file, &text).unwrap();
            match &self.remote {
                Some((Remote::Hdfs(hdfs), _)) => hdfs.upload(&path, text.as_bytes()),
                Some((Remote::S3(s3), _)) => s3.upload_with_curl(&path, &file),
                None => {}
            }
        }
        format!("--export-dir {}", self.folder())
    }

    fn ladle(&self, line: &str) -> Invocation {
        let ladle = self.disk.as_ref().map_or_else(|| self.workspace.ladle(line), |disk| disk.ladle(line));
        self.through_relays(ladle)
    }

    fn through_relays(&self, program: Invocation) -> Invocation {
        let program = program.env("HADOOP_CONF_DIR", self.workspace.path("conf"));
        let Some((Remote::S3(s3), relay)) = &self.remote else { return program };
        program.envs(s3.environment()).env("AWS_ENDPOINT_URL", format!("http://127.0.0.1:{}", relay.port))
    }

    /// An import into the same folder from a machine with a state folder of its own, which no fault strikes.
    pub fn import_on(&self, machine: &str, flags: &str) -> Invocation {
        let remote = self.remote.as_ref().map(|(remote, _)| *remote);
        let folder = self.folder_at(remote.map_or(0, Remote::port));
        let login = without_scram(self.database.login(), &self.database);
        let line = format!("import {login} --target-dir {folder} {} {flags}", self.plot.format);
        let import = self.ladle(&line).env("XDG_STATE_HOME", self.workspace.path(machine));
        if let Some(Remote::S3(s3)) = remote { import.envs(s3.environment()) } else { import }
    }

    /// Like [`Self::import_on`], but by the same URL as the other runs, since a table's metadata names its files by that.
    pub fn import_beside(&self, flags: &str) -> Invocation {
        let login = without_scram(self.database.login(), &self.database);
        let import = self.ladle(&format!("import {login} {} {flags}", self.target()));
        import.env("XDG_STATE_HOME", self.workspace.path("other"))
    }

    #[track_caller]
    pub fn run(&self, line: &str) -> Outcome {
        self.ladle(line).run()
    }

    /// A run like the one that will meet the fault.
    #[track_caller]
    pub fn measure(&mut self, line: &str) -> Outcome {
        self.fuse.waits_for_the_commit.store(self.plot.strikes_in_the_commit, SeqCst);
        let before = self.fuse.passed.load(SeqCst);
        let outcome = self.run(line);
        self.chunks_of_a_run = self.fuse.passed.load(SeqCst) - before;
        outcome
    }

    /// All is up again afterwards, but a stalled connection stays so. The run must end by itself.
    pub fn run_with_fault(&mut self, line: &str) -> Outcome {
        self.run_with_fault_and(line, |_| ())
    }

    /// Calls `meanwhile` once the fault has struck. A frozen run, or one that waits for DDL, goes on after that.
    pub fn run_with_fault_and(&mut self, line: &str, meanwhile: impl FnOnce(&Self)) -> Outcome {
        let (run, has_struck, held) = match self.plot.rename {
            Some(nth) => self.strike_at_rename(line, nth),
            None => self.strike_at_moment(line),
        };
        meanwhile(self);
        drop(held);
        if has_struck && self.plot.fault == Fault::Freeze {
            run.signal(Signal::SIGCONT);
        }
        let outcome = run.wait();
        let tries = outcome.stderr.matches(" again in ").count();
        self.note(&format!("struck: {has_struck}, exit: {:?}, retries: {tries}", outcome.code));
        outcome.stderr.lines().filter(|line| line.contains(" ERROR ")).for_each(|line| self.note(line));
        outcome.never_says("panicked").never_says("internal error");
        self.disk.iter().for_each(SmallDisk::free);
        if let Some((Remote::Hdfs(hdfs), _)) = &self.remote
            && self.plot.fault == Fault::RestartNameNode
        {
            hdfs.wait_until_writable();
        }
        outcome
    }

    pub fn note(&self, text: &str) {
        println!("  seed {}: {text}", self.plot.seed);
    }

    /// Gives the run, whether the fault has struck, and what holds a chunk back until it is dropped.
    fn strike_at_moment(&mut self, line: &str) -> (Running, bool, Option<Sender<()>>) {
        self.fuse.waits_for_the_commit.store(self.plot.strikes_in_the_commit, SeqCst);
        let wait = (self.chunks_of_a_run as f64 * self.plot.moment).ceil() as usize;
        self.fuse.strikes_at.store(self.fuse.passed.load(SeqCst) + wait.max(1), SeqCst);
        let mut run = self.ladle(line).spawn();
        let mut reached = None;
        wait_until("the moment of the fault", || {
            reached = self.reached.recv_timeout(Duration::from_millis(200)).ok();
            reached.is_some() || run.has_ended()
        });
        self.fuse.strikes_at.store(0, SeqCst);
        let Some((link, held)) = reached.or_else(|| self.reached.try_recv().ok()) else { return (run, false, None) };
        if run.has_ended() {
            return (run, false, None);
        }
        let mut held = Some(held);
        if matches!(self.plot.fault, Fault::Kill | Fault::FillDisk) && self.plot.delay_micros > 0 {
            held = None;
            thread::sleep(Duration::from_micros(self.plot.delay_micros));
        }
        self.strike(&run, &link);
        // A frozen run's last request reaches its server late.
        (run, true, held.filter(|_| matches!(self.plot.fault, Fault::Freeze | Fault::Ddl)))
    }

    /// A commit on the local disk is too short to be hit by time.
    fn strike_at_rename(&self, line: &str, nth: usize) -> (Running, bool, Option<Sender<()>>) {
        let signal = if self.plot.fault == Fault::Freeze { "STOP" } else { "KILL" };
        // Iceberg replaces its marker by a plain rename, commits by a link, and then replaces its hint.
        let (calls, nth) = match self.plot.scenario {
            Scenario::Iceberg if nth > 3 => ("linkat", 1),
            Scenario::Iceberg => ("rename,renameat", nth),
            _ => ("renameat2", nth),
        };
        let strace = format!("-D -o trace -e trace={calls} -e inject={calls}:signal={signal}:when={nth}");
        let line = format!("{strace} '{}' {line}", env!("CARGO_BIN_EXE_ladle"));
        let mut run = self.through_relays(Invocation::new("strace", &line, &self.workspace.path(""))).spawn();
        let trace = || fs::read_to_string(self.workspace.path("trace")).unwrap_or_default();
        wait_until("the rename", || trace().contains("stopped by SIGSTOP") || run.has_ended());
        let has_struck = !run.has_ended() || (signal == "KILL" && !run.output().contains("Retrieved "));
        (run, has_struck, None)
    }

    fn strike(&mut self, run: &Running, link: &Link) {
        match (self.plot.fault, &mut self.daemon) {
            (Fault::Kill, Some(daemon)) => daemon.restart(),
            (Fault::Kill, None) => run.signal(Signal::SIGKILL),
            (Fault::Freeze, _) => run.signal(Signal::SIGSTOP),
            (Fault::EndConnections, _) => self.database.end_other_connections(),
            (Fault::RestartDatabase, _) => self.server.unwrap().crash_and_restart(),
            (Fault::RestartNameNode, _) => Hdfs::for_faults().crash_and_restart("namenode"),
            (Fault::Cut, _) => link.cut(),
            (Fault::Stall, _) => link.stall(),
            (Fault::FillDisk, _) => self.disk.iter().for_each(SmallDisk::fill),
            // The scenario has the statements.
            (Fault::Ddl, _) => {}
        }
    }

    fn fetch(&self) {
        let Some((remote, _)) = &self.remote else { return };
        let _ = fs::remove_dir_all(self.local_folder());
        match remote {
            Remote::Hdfs(hdfs) => hdfs.download(&self.remote_folder(), &self.local_folder()),
            Remote::S3(s3) => s3.download_with_curl(&self.remote_folder(), &self.local_folder()),
        }
    }

    pub fn rows_in_files(&self) -> Result<Vec<String>, String> {
        self.rows_in("rows")
    }

    /// As Python reads them. Their manifests must agree too.
    pub fn rows_in(&self, name: &str) -> Result<Vec<String>, String> {
        self.fetch();
        let folder = self.local_folder().join(name);
        let verified = self.run(&format!(
            "verify --target-dir '{}'",
            if self.disk.is_some() { self.folder() } else { folder.display().to_string() }
        ));
        let rows = Dataset::read(&folder).records.into_iter().map(|row| row.trim_end().replace(',', "|"));
        if verified.code == Some(0) { Ok(rows.collect()) } else { Err(verified.to_string()) }
    }

    /// The rows of each snapshot as PyIceberg reads them, the oldest first.
    pub fn iceberg_snapshots(&self) -> Vec<Vec<String>> {
        self.fetch();
        let copy = self.local_folder().join("rows").display().to_string();
        IcebergReaders::snapshots(&if self.remote.is_some() { self.folder() } else { copy.clone() }, &copy)
    }

    pub fn check_that_nothing_is_left(&self) -> Result<(), String> {
        self.fetch();
        // A job into a database has written no folder.
        fs::create_dir_all(self.local_folder()).unwrap();
        let home = self.disk.as_ref().map_or_else(|| self.workspace.path(""), SmallDisk::path);
        let line = format!(
            ". '{}' -name '.ladle-*' -o -name '_ladle[-_]????????-*' -o -path '*/ladle/runs/*'",
            self.local_folder().display()
        );
        let files = Invocation::new("find", &line, &home).run().succeeds().stdout.clone();
        let (prepared, schema) = match self.plot.is_postgres {
            true => ("TABLE pg_prepared_xacts", "current_schema"),
            false => ("XA RECOVER", "DATABASE()"),
        };
        let tables = format!("SELECT table_name FROM information_schema.tables WHERE table_schema = {schema}");
        let left =
            files + &self.database.rows(&format!("{prepared}; {tables} AND table_name NOT IN ('t', 'u')")).join(" ");
        if left.is_empty() { Ok(()) } else { Err(format!("left behind: {left}")) }
    }
}
