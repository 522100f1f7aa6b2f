//! The command line: it translates arguments into a `TransferSpec`, and reports on the run.

mod dry_run;
mod log;
mod manual;
mod process_list;
pub(crate) mod progress;
mod remote;
mod run_spec;
pub(crate) mod scan;
pub(crate) mod server;
mod settings_file;
pub(crate) mod signals;
pub(crate) mod tools;
pub(crate) mod transfer;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use tracing::{error, info};

use self::progress::Progress;
use self::server::ServerOptions;
use self::settings_file::SettingsFile;
use self::tools::Tool;
use crate::data::error::{Error, Result, on_one_line};
use crate::security::auth::CustomHandlers;
use crate::sqoop::v1::context::{Surroundings, Tool as _, say};
use crate::sqoop::v1::export::ExportOptions;
use crate::sqoop::v1::import::ImportOptions;
use crate::sqoop::v1::syntax::Invocation;
use crate::sqoop::v1::{all_tables, codegen, context, eval, export, hive, import, job, merge, names, options, verify};
use crate::sqoop::v2::shell;

const SQOOP_VERSION: &str = "1.4.7";

/// Moves whole tables between relational databases and Hadoop.
#[derive(Parser)]
#[command(name = "ladle", version, max_term_width = 120)]
pub struct CommandLine {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Copy a table or a query's rows from a database to files, Hive, HBase or Accumulo
    #[command(after_help = import::EXAMPLES)]
    Import(Box<ImportOptions>),
    /// Copy every table of a database, each to a folder of its own
    ImportAllTables(Box<all_tables::AllTablesOptions>),
    /// Insert or update a table's rows from files: all of them, or none
    #[command(after_help = export::EXAMPLES)]
    Export(Box<ExportOptions>),
    /// Run any transfer from its spec, also one from a database to another
    Run(Box<run_spec::RunOptions>),
    /// Check a folder against its manifests, or against its table
    #[command(after_help = verify::EXAMPLES)]
    Verify(Box<verify::VerifyOptions>),
    /// Save a command, and run it again from where it left off
    #[command(after_help = job::EXAMPLES)]
    Job(Box<job::JobOptions>),
    /// Run the daemon on port 16000, to share saved jobs
    Metastore(Box<server::MetastoreOptions>),
    /// Combine two folders into a third, with the newer row of each key
    Merge(Box<merge::MergeOptions>),
    /// Write and compile a Java class for a table's records
    Codegen(Box<codegen::CodegenOptions>),
    /// Create a table in Hive with the columns of a database's
    CreateHiveTable(Box<hive::CreateTableOptions>),
    /// Run one SQL statement, and print its result
    Eval(Box<eval::EvalOptions>),
    /// Print the names of a server's databases
    ListDatabases(Box<eval::ListOptions<false>>),
    /// Print the names of a database's tables
    ListTables(Box<eval::ListOptions<true>>),
    /// Run the daemon
    Server(ServerOptions),
    /// Manage a server's links and jobs, at a prompt or from a script
    Shell {
        /// A file of commands. The first that fails ends it
        script: Option<PathBuf>,
    },
    /// Check the server's settings, or maintain its repository
    Tool {
        #[command(subcommand)]
        tool: Tool,
        #[command(flatten)]
        settings: SettingsFile,
    },
    /// Print the version
    Version,
    /// Write the man pages, the shell completions and the manual's references into a folder
    #[command(hide = true)]
    Generate { folder: PathBuf },
    /// Be the mapper of a run on YARN
    #[command(hide = true)]
    Task,
}

/// Runs the `ladle` program on this process's arguments. Call it before any thread is started.
pub fn main() -> ExitCode {
    main_with(&CustomHandlers::default())
}

/// The same as [`main`], for a program whose server has authentication handlers of its own.
pub fn main_with(handlers: &CustomHandlers) -> ExitCode {
    let arguments: Vec<OsString> = std::env::args_os().collect();
    process_list::hide_secrets(&arguments);
    let arguments = match names::from_java(arguments) {
        Ok(arguments) => arguments,
        Err(error) => return report(error),
    };
    let is_sqoop = names::is_sqoop_1(&arguments);
    let arguments = names::as_ladle(arguments);
    let invocation = match Invocation::read(arguments.get(1..).unwrap_or_default(), &CommandLine::command()) {
        Ok(invocation) => invocation,
        Err(error) => return report(error),
    };
    let parsed = invocation
        .as_ref()
        .map_or_else(|| CommandLine::try_parse_from(arguments), |it| CommandLine::try_parse_from(it.arguments()));
    let command = match parsed {
        Ok(line) => line.command,
        // Help is an "error" too. Sqoop exits with 1 for a real one, where clap would with 2, and for a tool's --help.
        Err(error) => {
            return exit_code(error.print().is_ok() && !error.use_stderr() && !(is_sqoop && invocation.is_some()));
        }
    };
    let done = |outcome: Result<()>| outcome.map_or_else(report, |()| ExitCode::SUCCESS);
    match (command, invocation) {
        (Command::Server(options), _) => server::run(options, handlers).unwrap_or_else(report),
        (Command::Metastore(options), Some(invocation)) => {
            server::run_metastore(*options, &[invocation.warnings, invocation.idle_flags].concat(), handlers)
                .unwrap_or_else(report)
        }
        (Command::Shell { script }, _) => done(shell::run(script.as_deref())),
        (Command::Tool { tool, settings }, _) => {
            log::start(false, Progress::new());
            exit_code(tool.run(settings.read(), settings.path().as_deref(), handlers))
        }
        (Command::Generate { folder }, _) => done(manual::write(CommandLine::command(), &folder)),
        (Command::Task, _) => {
            log::start(false, Progress::hidden());
            exit_code(crate::engine::run_task())
        }
        (Command::Version, _) => {
            let sqoop = if is_sqoop { format!("Sqoop {SQOOP_VERSION}\n") } else { String::new() };
            done(say(sqoop + CommandLine::command().render_version().trim_end()))
        }
        (Command::Run(options), _) => {
            let progress = Progress::new();
            log::start(options.is_verbose(), progress.clone());
            let ran = Surroundings::new(options.general(), &progress).and_then(|around| around.run(options.as_ref()));
            exit_code(ran.inspect_err(|error| options.report_failure(error)).is_ok())
        }
        (command, Some(invocation)) => {
            let progress = Progress::new();
            log::start(
                invocation.has("verbose") || invocation.inner.iter().any(|word| word == "--verbose"),
                progress.clone(),
            );
            if is_sqoop {
                info!(target: "sqoop.Sqoop", "Running Sqoop version: {SQOOP_VERSION}");
            }
            info!("Running Ladle version: {}", env!("CARGO_PKG_VERSION"));
            exit_code(run_tool(&command, &invocation, &progress, None))
        }
        (_, None) => report(Error::invalid("the tool's name must come first")),
    }
}

/// Logs a failure, and tells whether it has succeeded.
pub fn run_tool(command: &Command, invocation: &Invocation, progress: &Progress, job: Option<job::JobToRun>) -> bool {
    invocation.log_remarks();
    let tool: &dyn context::Tool = match command {
        Command::Import(tool) => tool.as_ref(),
        Command::ImportAllTables(tool) => tool.as_ref(),
        Command::Export(tool) => tool.as_ref(),
        Command::Verify(tool) => tool.as_ref(),
        Command::Merge(tool) => tool.as_ref(),
        Command::Codegen(tool) => tool.as_ref(),
        Command::CreateHiveTable(tool) => tool.as_ref(),
        Command::Eval(tool) => tool.as_ref(),
        Command::ListDatabases(tool) => tool.as_ref(),
        Command::ListTables(tool) => tool.as_ref(),
        Command::Job(options) => {
            return options
                .run(invocation, progress)
                .inspect_err(|error| error!(target: "tool.JobTool", "{error}"))
                .unwrap_or(false);
        }
        _ => return false,
    };
    let ran = Surroundings::new(tool.general(), progress).and_then(|around| {
        let may_use_yarn = ["executor", "server"].iter().any(|flag| invocation.has(flag))
            || around.settings.get(options::EXECUTOR).is_some();
        tool.general().hadoop.note_unread_settings(may_use_yarn);
        Surroundings { job, ..around }.run(tool)
    });
    ran.inspect_err(|error| tool.report_failure(error)).is_ok()
}

fn report(error: Error) -> ExitCode {
    let _ = writeln!(io::stderr(), "error: {}", on_one_line(&error.to_string()));
    ExitCode::FAILURE
}

fn exit_code(succeeded: bool) -> ExitCode {
    if succeeded { ExitCode::SUCCESS } else { ExitCode::FAILURE }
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
