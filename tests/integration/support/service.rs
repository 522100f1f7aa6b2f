//! Runs the launchers of `tests/services`, each of which cleans up when this process ends.

use std::io::{self, BufRead, BufReader, Lines, PipeReader, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, OnceLock};

use tempfile::TempDir;

use super::ports::free_port;
use super::quick::assert_not_quick;
use super::setup::{INSTALL_HINT, tests_path};

/// The launchers that need no JVM, no browser and no S3.
const QUICK_LAUNCHERS: [&str; 9] =
    ["certificates", "kdc", "mariadb", "mysql", "openldap", "pgbouncer", "postgresql", "postgresql-standby", "scratch"];

/// A service that starts on first use. A failed start is remembered, so that every test that needs it says why.
pub(super) struct Service {
    launcher: &'static str,
    ports: usize,
    options: &'static [&'static str],
    instance: OnceLock<Result<Instance, String>>,
}

pub(super) struct Instance {
    pub folder: PathBuf,
    pub ports: Vec<u16>,
    /// Holds the launcher's stdin open.
    launcher: Mutex<(Child, Lines<BufReader<PipeReader>>)>,
}

impl Instance {
    /// Returns once the new process has begun, which is before it serves.
    pub fn crash_and_restart(&self, server: &str) {
        self.while_down(server, || ());
    }

    /// The same, with `work` in between.
    pub fn while_down(&self, server: &str, work: impl FnOnce()) {
        let (launcher, lines) = &mut *self.launcher.lock().unwrap();
        let mut order = |word: &str| {
            writeln!(launcher.stdin.as_ref().unwrap(), "{word} {server}").unwrap();
            assert!(lines.any(|line| line.unwrap() == format!("done {word}")), "{server} did not {word}");
        };
        order("stop");
        work();
        order("start");
    }
}

impl Service {
    /// The launcher's arguments are this many free ports.
    pub const fn new(launcher: &'static str, ports: usize) -> Self {
        Self { launcher, ports, options: &[], instance: OnceLock::new() }
    }

    /// Arguments that follow the ports.
    pub const fn with_options(mut self, options: &'static [&'static str]) -> Self {
        self.options = options;
        self
    }

    pub fn get(&self, environment: &[(&str, &Path)]) -> &Instance {
        if !QUICK_LAUNCHERS.contains(&self.launcher) {
            assert_not_quick(self.launcher);
        }
        match self.instance.get_or_init(|| self.start(environment)) {
            Ok(instance) => instance,
            Err(output) => panic!("tests/services/{} did not start. {INSTALL_HINT}\n{output}", self.launcher),
        }
    }

    fn start(&self, environment: &[(&str, &Path)]) -> Result<Instance, String> {
        let ports: Vec<u16> = (0..self.ports).map(|_| free_port()).collect();
        let (reader, writer) = io::pipe().unwrap();
        let mut launcher = Command::new(tests_path("services").join(self.launcher))
            .args(ports.iter().map(u16::to_string))
            .args(self.options)
            .envs(environment.iter().copied())
            .stdin(Stdio::piped())
            .stdout(writer.try_clone().unwrap())
            .stderr(writer)
            // A signal to the tests' process group must leave the launcher alive to clean up.
            .process_group(0)
            .spawn()
            .map_err(|error| error.to_string())?;
        let (mut output, mut lines) = (Vec::new(), BufReader::new(reader).lines());
        while let Some(Ok(line)) = lines.next() {
            if let Some(folder) = line.strip_prefix("ready ") {
                return Ok(Instance { folder: folder.into(), ports, launcher: (launcher, lines).into() });
            }
            output.push(line);
        }
        launcher.wait().unwrap();
        Err(output.join("\n"))
    }
}

/// A temporary folder that goes away even if this process is killed.
pub(super) fn scratch_folder() -> TempDir {
    static SCRATCH: Service = Service::new("scratch", 0);
    tempfile::Builder::new().prefix("test-").tempdir_in(&SCRATCH.get(&[]).folder).unwrap()
}
