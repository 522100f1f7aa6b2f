//! `ladle server`, and `ladle metastore`, which is the same server on the port of Sqoop 1's metastore.

use std::io::{self, Read, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use clap::{Args, Subcommand};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::exit::Exit;
use super::settings_file::SettingsFile;
use crate::data::error::{Error, Result};
use crate::security::auth::CustomHandlers;
use crate::server::{self, Launch, PidFile};
use crate::settings::Settings;
use crate::sqoop::v1::context::{GeneralOptions, ToolContext};

/// Longer than two commands that print passwords may take.
const RELOAD_TIMEOUT: Duration = Duration::from_secs(75);

#[derive(Debug, Args)]
pub struct ServerOptions {
    #[command(subcommand)]
    command: ServerCommand,
    #[command(flatten)]
    settings: SettingsFile,
}

#[derive(Debug, Subcommand)]
enum ServerCommand {
    /// Serve in the foreground, until SIGTERM or Ctrl-C
    Run {
        /// Used by `server start`: run in a new session, and close standard error once the server listens
        #[arg(long, hide = true)]
        detach: bool,
    },
    /// Serve in the background, and return once the server listens
    Start,
    /// Stop the server, and return once it has ended
    Stop,
    /// Reload the running server's log level, certificates and proxyuser rules
    Reload,
    /// Show whether the server is running. The exit code is 0 if running, and 3 if not
    Status,
    /// List the method and path of every route that the server has
    Routes,
}

pub fn run(ServerOptions { command, settings }: ServerOptions, handlers: &CustomHandlers) -> Result<Exit> {
    let source = settings;
    let is_about_a_running_one = matches!(command, ServerCommand::Stop | ServerCommand::Status);
    let file = source.path();
    let settings = if is_about_a_running_one { source.read_or_place() } else { source.read() }?;
    let read_again = Box::new(move || source.read());
    match command {
        ServerCommand::Run { detach } => {
            server::run(Launch { settings, settings_file: file.as_deref(), read_again, handlers, detach })
                .map(Exit::after)
        }
        ServerCommand::Start => start(&settings, file.as_deref()),
        ServerCommand::Stop => stop(&settings),
        ServerCommand::Reload => reload(&settings),
        ServerCommand::Status => match PidFile::holder(&settings)? {
            Some(pid) => say(&format!("The server runs as process {pid}.\n")),
            None => say("The server is not running.\n").and(Ok(Exit::NotRunning)),
        },
        ServerCommand::Routes => say(&server::route_list(settings.dialect)),
    }
}

#[derive(Args)]
pub struct MetastoreOptions {
    /// Stop the running metastore
    #[arg(long)]
    shutdown: bool,
    #[command(flatten)]
    settings: SettingsFile,
    #[command(flatten)]
    general: GeneralOptions,
}

pub fn run_metastore(options: MetastoreOptions, warnings: &[String], handlers: &CustomHandlers) -> Result<Exit> {
    let MetastoreOptions { shutdown, settings: source, general } = options;
    for warning in warnings {
        let _ = writeln!(io::stderr(), "warning: {warning}");
    }
    let context = ToolContext::new(&general)?;
    let port = context.settings.metastore_port;
    let file = source.path();
    let read = move || source.read().map(|settings| Settings { port, ..settings });
    let settings = read()?;
    match (context.is_dry(), shutdown) {
        (true, true) => say("The server would be stopped.\nNothing was changed.\n"),
        (true, false) => say(&format!(
            "The jobs of {} would be served on port {port}.\nNothing was changed.\n",
            settings.repository.place
        )),
        (false, true) => stop(&settings),
        (false, false) => server::run(Launch {
            settings,
            settings_file: file.as_deref(),
            read_again: Box::new(read),
            handlers,
            detach: false,
        })
        .map(Exit::after),
    }
}

fn say(text: &str) -> Result<Exit> {
    io::stdout().write_all(text.as_bytes()).map_err(Error::storage)?;
    Ok(Exit::Success)
}

fn start(settings: &Settings, file: Option<&Path>) -> Result<Exit> {
    if let Some(pid) = PidFile::holder(settings)? {
        return say(&format!("The server runs already, as process {pid}.\n"));
    }
    let failed = |cause| Error::storage(format!("cannot start the server: {cause}"));
    let mut command = Command::new(env::current_exe().map_err(failed)?);
    std::os::unix::process::CommandExt::arg0(&mut command, "ladle").args(["server", "run", "--detach"]);
    command.args(file.into_iter().flat_map(|file| [Path::new("--config"), file]));
    let mut child =
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().map_err(failed)?;
    let mut said = Vec::new();
    if let Some(mut pipe) = child.stderr.take() {
        pipe.read_to_end(&mut said).map_err(failed)?;
    }
    if PidFile::announces(settings, child.id()) {
        let log = &settings.log.main.path;
        return say(&format!("The server runs as process {}. Its log is {}.\n", child.id(), log.display()));
    }
    let _ = io::stderr().write_all(&said);
    let _ = child.wait();
    Err(Error::invalid("the server did not start"))
}

fn signal(pid: Pid, signal: Signal) -> Result<()> {
    kill(pid, signal).map_err(|cause| Error::invalid(format!("cannot send {signal} to process {pid}: {cause}")))
}

fn reload(settings: &Settings) -> Result<Exit> {
    let pid = PidFile::holder(settings)?.ok_or_else(|| Error::invalid("the server is not running"))?;
    let before = server::last_reload(settings);
    let asked = Instant::now();
    signal(pid, Signal::SIGHUP)?;
    while asked.elapsed() < RELOAD_TIMEOUT {
        match server::last_reload(settings).filter(|now| Some(now) != before.as_ref()) {
            Some((_, None)) => return say("The server has reloaded its settings.\n"),
            Some((_, Some(cause))) => return Err(Error::invalid(format!("the old settings stay in use: {cause}"))),
            None => thread::sleep(Duration::from_millis(20)),
        }
    }
    Err(Error::invalid(format!("process {pid} has not reloaded within {RELOAD_TIMEOUT:?}. See its log")))
}

fn stop(settings: &Settings) -> Result<Exit> {
    let Some(pid) = PidFile::holder(settings)? else { return say("The server is not running.\n") };
    signal(pid, Signal::SIGTERM)?;
    let asked = Instant::now();
    let timeout = server::stop_timeout(settings);
    while PidFile::holder(settings)? == Some(pid) {
        if asked.elapsed() > timeout {
            return Err(Error::invalid(format!("process {pid} has not ended within {timeout:?}. See its log")));
        }
        thread::sleep(Duration::from_millis(20));
    }
    say("The server has stopped.\n")
}
