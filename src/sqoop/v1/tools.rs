//! The list of Sqoop 1's tools, and how one of them is started.

use clap::{CommandFactory, Parser, Subcommand};

use super::context::{Tool, ToolContext};
use super::host::Host;
use super::job_tool::JobToRun;
use super::syntax::Invocation;
use super::{all_tables, codegen, eval, export, hive, import, job_tool, merge, verify};
use crate::data::error::{Error, Result};

#[derive(Subcommand)]
pub enum SqoopTool {
    /// Copy a table or a query's rows from a database to files, Hive, HBase or Accumulo
    #[command(after_help = import::EXAMPLES)]
    Import(Box<import::ImportOptions>),
    /// Copy every table of a database, each to a folder of its own
    ImportAllTables(Box<all_tables::AllTablesOptions>),
    /// Insert or update a table's rows from files: all of them, or none
    #[command(after_help = export::EXAMPLES)]
    Export(Box<export::ExportOptions>),
    /// Check a folder against its manifests, or against its table
    #[command(after_help = verify::EXAMPLES)]
    Verify(Box<verify::VerifyOptions>),
    /// Save a command, and run it again from where it left off
    #[command(after_help = job_tool::EXAMPLES)]
    Job(Box<job_tool::JobOptions>),
    /// Combine two folders into a third, with the newer row of each key
    Merge(Box<merge::MergeOptions>),
    /// Write and compile a Java class for a table's records
    Codegen(Box<codegen::CodegenOptions>),
    /// Create a Hive table with the columns of a database table
    CreateHiveTable(Box<hive::CreateTableOptions>),
    /// Run SQL, and print its result
    Eval(Box<eval::EvalOptions>),
    /// Print the names of a server's databases
    ListDatabases(Box<eval::ListOptions<false>>),
    /// Print the names of a database's tables
    ListTables(Box<eval::ListOptions<true>>),
}

/// The flags of a saved job or of a pasted command.
#[derive(Parser)]
#[command(name = "ladle")]
struct StoredLine {
    #[command(subcommand)]
    tool: SqoopTool,
}

/// A program that has only these tools.
pub fn command() -> clap::Command {
    StoredLine::command()
}

impl SqoopTool {
    /// For flags that were not typed just now, so the error has no usage text.
    pub fn parse(invocation: &Invocation) -> Result<Self> {
        match StoredLine::try_parse_from(invocation.arguments()) {
            Ok(line) => Ok(line.tool),
            Err(mut error) => {
                error.remove(clap::error::ContextKind::Usage);
                let text = error.render().to_string();
                let cause = text.split("\n\nFor more").next().unwrap_or_default().trim_start_matches("error: ");
                Err(Error::invalid(cause.split_whitespace().collect::<Vec<_>>().join(" ")))
            }
        }
    }

    /// Logs a failure, and tells whether the tool has succeeded.
    pub fn run(&self, invocation: &Invocation, host: &dyn Host, saved_job: Option<JobToRun>) -> bool {
        invocation.log_remarks();
        let tool: &dyn Tool = match self {
            Self::Import(tool) => tool.as_ref(),
            Self::ImportAllTables(tool) => tool.as_ref(),
            Self::Export(tool) => tool.as_ref(),
            Self::Verify(tool) => tool.as_ref(),
            Self::Merge(tool) => tool.as_ref(),
            Self::Codegen(tool) => tool.as_ref(),
            Self::CreateHiveTable(tool) => tool.as_ref(),
            Self::Eval(tool) => tool.as_ref(),
            Self::ListDatabases(tool) => tool.as_ref(),
            Self::ListTables(tool) => tool.as_ref(),
            Self::Job(options) => return options.run(invocation, host),
        };
        let outcome = ToolContext::new(tool.general()).and_then(|mut context| {
            context.flag_names = tool.flag_names();
            context.saved_job = saved_job;
            let may_use_yarn =
                invocation.has("executor") || invocation.has("server") || context.settings.executor.is_some();
            tool.general().hadoop.note_unread_settings(may_use_yarn);
            if !matches!(self, Self::Import(_) | Self::ImportAllTables(_) | Self::Verify(_)) {
                tool.general().hadoop.note_settings_of_imports();
            }
            let outcome = tool.run(&mut context, host);
            let concluded = host.conclude_scans(outcome.is_ok(), &context);
            outcome.and(concluded)
        });
        if let Err(error) = &outcome {
            tool.report_failure(&tool.flag_names().explain(error));
        }
        outcome.is_ok()
    }
}
