//! The command line: it reads the arguments, starts the tool that they name, and runs that tool's job in the foreground.

mod check_database;
mod dry_run;
mod exit;
mod job;
mod log;
mod manual;
mod process_list;
mod progress;
mod remote;
mod run_spec;
mod scan;
mod server;
mod settings_file;
mod signals;
mod terminal;
mod tools;
mod users;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;

use clap::{CommandFactory, Parser, Subcommand};
use tracing::info;

use self::exit::Exit;
use self::progress::Progress;
use self::server::ServerOptions;
use self::settings_file::SettingsFile;
use self::terminal::Terminal;
use self::tools::Tool;
use crate::client::Http;
use crate::data::error::{Error, Result, on_one_line};
use crate::security::auth::CustomHandlers;
use crate::sqoop::v1::context::say;
use crate::sqoop::v1::names;
use crate::sqoop::v1::syntax::Invocation;
use crate::sqoop::v1::tools::SqoopTool;
use crate::sqoop::v2::shell;

const SQOOP_VERSION: &str = "1.4.7";

/// Moves whole tables between relational databases and Hadoop.
#[derive(Parser)]
#[command(name = "ladle", version, max_term_width = 120)]
struct CommandLine {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    Sqoop(SqoopTool),
    /// Copy a whole database to folders or to another database, from one snapshot and in one commit
    Copy(Box<job::copy::CopyOptions>),
    /// Run a job file, or the JSON spec of one table
    Run(Box<run_spec::RunOptions>),
    /// Make a server's jobs and their schedules equal to job files
    Apply(job::apply::ApplyOptions),
    /// Compare a job's target with its source. It is what `verify FILE` runs
    #[command(hide = true, override_usage = "ladle verify FILE [OPTIONS]")]
    VerifyJob(Box<job::VerifyOptions>),
    /// Import and export each of a database's types in a scratch table, and print which keep their values
    CheckDatabase(Box<check_database::CheckOptions>),
    /// Run the daemon on port 16000, to share saved jobs
    Metastore(Box<server::MetastoreOptions>),
    /// Run the daemon
    Server(ServerOptions),
    /// Manage a server's links and jobs, at a prompt or from a script
    Shell {
        /// A file of shell commands to run. The script stops at the first command that fails
        script: Option<PathBuf>,
    },
    /// Check the server's settings, or maintain its repository
    Tool {
        #[command(subcommand)]
        tool: Tool,
        #[command(flatten)]
        settings: SettingsFile,
    },
    /// Disable a server's user, make one a service account, or change the owner of their jobs
    User(users::UserOptions),
    /// Print the version
    Version,
    /// Write the man pages, the shell completions and the manual's references into a folder
    #[command(hide = true)]
    Generate { folder: PathBuf },
    /// Run as a map task of a transfer on YARN
    #[command(hide = true)]
    Task,
}

/// Runs the `ladle` program on this process's arguments. Call it before any thread is started.
pub fn main() -> ! {
    main_with(&CustomHandlers::default())
}

/// The same as [`main`], for a program whose server has authentication handlers of its own.
pub fn main_with(handlers: &CustomHandlers) -> ! {
    read_and_run(handlers).now()
}

fn read_and_run(handlers: &CustomHandlers) -> Exit {
    let arguments: Vec<OsString> = std::env::args_os().collect();
    process_list::hide_secrets(&arguments);
    let arguments = match names::from_java(arguments) {
        Ok(arguments) => arguments,
        Err(error) => return report(error),
    };
    let is_sqoop = names::is_sqoop_1(&arguments);
    let mut arguments = names::as_ladle(arguments);
    // Sqoop's `verify` has only flags.
    if let [_, command, file, ..] = &mut arguments[..]
        && command == "verify"
        && (file == "-" || !file.as_encoded_bytes().starts_with(b"-"))
    {
        *command = "verify-job".into();
    }
    let invocation = match Invocation::read(arguments.get(1..).unwrap_or_default(), &CommandLine::command()) {
        Ok(invocation) => invocation,
        Err(error) => return report(error),
    };
    let parsed = match &invocation {
        Some(invocation) => CommandLine::try_parse_from(invocation.arguments()),
        None => CommandLine::try_parse_from(arguments),
    };
    match parsed {
        Ok(line) => run(line.command, invocation, is_sqoop, handlers).unwrap_or_else(report),
        Err(error) => {
            // Help is an "error" too. Sqoop exits with 1 where clap would with 2, and also after a tool's --help.
            let is_help = !error.use_stderr();
            let is_help_of_sqoops_tool = is_sqoop && invocation.is_some();
            Exit::after(error.print().is_ok() && is_help && !is_help_of_sqoops_tool)
        }
    }
}

/// `invocation` is set for the commands whose arguments follow Sqoop's rules.
fn run(command: Command, invocation: Option<Invocation>, is_sqoop: bool, handlers: &CustomHandlers) -> Result<Exit> {
    let no_tool = || Error::invalid("the tool's name must come first");
    let has_succeeded = match command {
        Command::Server(options) => return server::run(options, handlers),
        Command::Metastore(options) => {
            let invocation = invocation.ok_or_else(no_tool)?;
            return server::run_metastore(*options, &[invocation.warnings, invocation.idle_flags].concat(), handlers);
        }
        Command::Sqoop(tool) => {
            let invocation = invocation.ok_or_else(no_tool)?;
            let is_verbose = invocation.has("verbose") || invocation.inner.iter().any(|word| word == "--verbose");
            let terminal = Terminal::start(is_verbose);
            if is_sqoop {
                info!(target: "sqoop.Sqoop", "Running Sqoop version: {SQOOP_VERSION}");
            }
            info!("Running Ladle version: {}", env!("CARGO_PKG_VERSION"));
            tool.run(&invocation, &terminal, None)
        }
        Command::Copy(options) => options.run(),
        Command::Run(options) => options.run(),
        Command::Apply(options) => {
            options.run()?;
            true
        }
        Command::VerifyJob(options) => options.run(),
        Command::CheckDatabase(options) => options.run(),
        Command::Shell { script } => {
            shell::run(script.as_deref(), &Http)?;
            true
        }
        Command::Tool { tool, settings } => {
            log::start(false, Progress::new());
            tool.run(settings.read(), settings.path().as_deref(), handlers)
        }
        Command::User(options) => {
            options.run()?;
            true
        }
        Command::Generate { folder } => {
            manual::write(CommandLine::command(), &folder)?;
            true
        }
        Command::Task => {
            log::start(false, Progress::hidden());
            crate::engine::run_task()
        }
        Command::Version => {
            if is_sqoop {
                say(format_args!("Sqoop {SQOOP_VERSION}"))?;
            }
            say(CommandLine::command().render_version().trim_end())?;
            true
        }
    };
    Ok(Exit::after(has_succeeded))
}

fn report(error: Error) -> Exit {
    let _ = writeln!(io::stderr(), "error: {}", on_one_line(&error.to_string()));
    Exit::Failure
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_flags_are_consistent() {
        CommandLine::command().debug_assert();
    }

    #[test]
    fn flags_survive_fuzzing() {
        let line = "import -Dfs.a=b -connect=jdbc:sqlite:a --table \"t\" -m1 --map-column-java a=String,b%20c=Long -- --schema s";
        crate::fuzz::text(&[line], |line| {
            let words: Vec<OsString> = line.split(' ').map(Into::into).collect();
            let invocation = Invocation::read(&words, &CommandLine::command()).ok().flatten();
            invocation.is_some_and(|invocation| CommandLine::try_parse_from(invocation.arguments()).is_ok())
        });
    }
}
