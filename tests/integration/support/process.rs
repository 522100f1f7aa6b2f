//! Runs a program apart from the developer's environment, and judges how it ended.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::{env, fmt};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::TempDir;

use super::quick::assert_not_quick;
use super::service::scratch_folder;
use super::wait::eventually;

const PANIC_EXIT_CODE: i32 = 101;

/// A program that is about to run.
#[must_use]
pub struct Invocation {
    command: Command,
    line: String,
}

impl Invocation {
    /// `line` is split into arguments as a shell would, with no expansion.
    pub fn new(program: impl AsRef<OsStr>, line: &str, home: &Path) -> Self {
        if let Some(name @ ("java" | "javac" | "keytool" | "chromedriver")) = program.as_ref().to_str() {
            assert_not_quick(name);
        }
        let arguments = shlex::split(line).unwrap_or_else(|| panic!("unbalanced quotes in: {line}"));
        // Through setpriv, so that a daemon does not outlive a test that is killed.
        let mut command = Command::new("setpriv");
        command.args(["--pdeathsig", "KILL"]).arg(program).args(arguments).current_dir(home).env_clear();
        command.envs(env::vars_os().filter(|(name, _)| name == "PATH" || name == "RUST_BACKTRACE"));
        command.env("HOME", home).env("TZ", "UTC").env("LC_ALL", "C.UTF-8");
        Self { command, line: line.to_owned() }
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn envs(mut self, variables: impl IntoIterator<Item = (&'static str, impl AsRef<OsStr>)>) -> Self {
        self.command.envs(variables);
        self
    }

    #[track_caller]
    pub fn run(self) -> Outcome {
        self.spawn().wait()
    }

    /// The program is killed when the result is dropped or the calling thread ends.
    pub fn spawn(mut self) -> Running {
        let has_dry_run_variable = self.command.get_envs().any(|(name, _)| name == "LADLE_DRY_RUN");
        if self.line.starts_with("codegen ") && !self.line.contains("--dry-run") && !has_dry_run_variable {
            assert_not_quick("javac");
        }
        let streams = scratch_folder();
        let file = |name| File::create(streams.path().join(name)).unwrap();
        let child = self.command.stdin(Stdio::null()).stdout(file("stdout")).stderr(file("stderr")).spawn().unwrap();
        Running { child, streams, line: self.line }
    }
}

#[must_use]
pub struct Running {
    child: Child,
    streams: TempDir,
    line: String,
}

impl Running {
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.child.id().cast_signed()), signal).unwrap();
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    /// The arguments as `ps` shows them to every user.
    pub fn listed_arguments(&self) -> String {
        fs::read_to_string(format!("/proc/{}/cmdline", self.child.id())).unwrap().replace('\0', " ")
    }

    /// Standard output and standard error so far.
    pub fn output(&self) -> String {
        self.stream("stdout") + &self.stream("stderr")
    }

    #[track_caller]
    pub fn wait(mut self) -> Outcome {
        let ended = eventually(|| self.has_ended());
        assert!(ended, "`{}` did not end:\n{}", self.line, self.output());
        let status = self.child.wait().unwrap();
        Outcome {
            code: status.code(),
            status,
            stdout: self.stream("stdout"),
            stderr: self.stream("stderr"),
            line: self.line.clone(),
        }
    }

    fn stream(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.streams.path().join(name)).unwrap()).into_owned()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[must_use = "assert how the run ended"]
pub struct Outcome {
    /// `None` if a signal killed the program.
    pub code: Option<i32>,
    status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
    line: String,
}

impl Outcome {
    /// Standard output, then standard error.
    pub fn output(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    #[track_caller]
    pub fn succeeds(&self) -> &Self {
        assert!(self.code == Some(0), "wanted success, but {self}");
        self
    }

    /// A panic or a crash is not an orderly failure, whatever it prints.
    #[track_caller]
    pub fn fails_with(&self, text: &str) -> &Self {
        assert!(!matches!(self.code, None | Some(0 | PANIC_EXIT_CODE)), "wanted an orderly failure, but {self}");
        self.says(text)
    }

    #[track_caller]
    pub fn says(&self, text: &str) -> &Self {
        assert!(self.output().contains(text), "wanted {text:?} in the output, but {self}");
        self
    }

    #[track_caller]
    pub fn never_says(&self, text: &str) -> &Self {
        assert!(!self.output().contains(text), "wanted no {text:?} in the output, but {self}");
        self
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "`{}` ended with {}:\n{}", self.line, self.status, self.output())
    }
}
