//! The flags and the kinds of value that the transfers share.

use std::num::NonZeroU16;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::connection::ConnectionOptions;
use super::context::{GeneralOptions, ToolContext};
use super::losses::LossOptions;
use super::safeguards::SafeguardOptions;
use crate::connectors::{SinkSpec, SourceSpec};
use crate::data::yarn::{Executor, JOB_NAME, MAX_TASKS};
use crate::engine::{Site, TransferSpec};
use crate::formats::options::FileFormat;
use crate::job::safeguards::Safeguards;
use crate::job::{DEFAULT_MAPPERS, MAX_PARALLELISM, Parallelism};
use crate::sqoop::remote::ServerUrl;

#[derive(Args)]
pub struct CommonOptions {
    #[command(flatten)]
    pub connection: ConnectionOptions,
    /// How many splits are read at once [default: 4]
    #[arg(short = 'm', long, value_name = "N", value_parser = mappers, help_heading = "Run")]
    pub num_mappers: Option<NonZeroU16>,
    #[command(flatten)]
    pub losses: LossOptions,
    /// Run the transfer on this Ladle server, under your identity. The server resolves the paths and the database's URL
    #[arg(long, value_name = "URL", conflicts_with = "conf", help_heading = "Run")]
    pub server: Option<ServerUrl>,
    /// Where the splits are read: in threads on this machine, or in tasks on YARN [default: local]
    #[arg(long, value_name = "WHERE", value_parser = ["local", "yarn"], ignore_case = true, help_heading = "Run")]
    executor: Option<String>,
    /// The name of the job on YARN
    #[arg(long, value_name = "NAME", help_heading = "Run")]
    mapreduce_job_name: Option<String>,
    /// Read splits in parallel even where they cannot share a snapshot: from MySQL, on YARN, or through a JDBC driver that has none
    #[arg(long, help_heading = "Run")]
    no_snapshot: bool,
    /// Have the database count the rows too, and commit only if the counts agree
    #[arg(long, help_heading = "Run")]
    pub validate: bool,
    #[command(flatten)]
    pub safeguards: SafeguardOptions,
    #[command(flatten)]
    pub general: GeneralOptions,
}

impl CommonOptions {
    /// The spec that the flags describe. Its paths are not resolved yet, and its time zone is left to whoever runs it.
    pub fn spec(&self, source: SourceSpec, sink: SinkSpec, mappers: NonZeroU16, context: &ToolContext) -> TransferSpec {
        if let SinkSpec::Hive(hive) = &sink
            && hive.server.is_none()
            && hive.options.staging.is_some()
        {
            tracing::info!("The rows are staged beside the table, so --target-dir and --warehouse-dir are not used.");
        }
        let is_here = self.server.is_none();
        let is_automatic = self.num_mappers.is_none() && mappers == DEFAULT_MAPPERS && is_here;
        let is_native = source.login().is_some_and(|login| !login.is_bridged());
        let waive_snapshot = self.no_snapshot || (is_native && self.connection.relaxes_isolation());
        let mut spec = TransferSpec {
            safeguards: Safeguards { waive_snapshot, ..self.safeguards.spec(context, is_here) },
            parallelism: Parallelism { splits: mappers, connections: mappers, files: None, is_automatic },
            validate: self.validate,
            executor: self.executor(),
            ..TransferSpec::new(source, sink, String::new(), context.hadoop.clone())
        };
        self.losses.apply(&mut spec, context);
        if let Some(name) = &self.mapreduce_job_name {
            spec.hadoop.overrides.insert(JOB_NAME.to_owned(), name.clone());
        }
        let usual_executor = if is_here { Some(context.default_executor()) } else { None };
        if spec.executor.or(usual_executor) == Some(Executor::Local) {
            no_effect(&[("--mapreduce-job-name", self.mapreduce_job_name.is_some())], "without --executor yarn");
            let is_of_files = spec.source.login().is_none();
            no_effect(&[("--no-snapshot", self.no_snapshot && is_of_files)], "on files");
        }
        spec
    }

    fn executor(&self) -> Option<Executor> {
        let is_yarn = self.executor.as_ref()?.eq_ignore_ascii_case("yarn");
        Some(if is_yarn { Executor::Yarn } else { Executor::Local })
    }
}

/// Logs one line for all of these flags that are given.
pub fn no_effect(flags: &[(&str, bool)], reason: &str) {
    note_idle(flags.iter().filter(|(_, is_given)| *is_given).map(|(flag, _)| *flag), reason);
}

/// Logs one line for flags that change nothing, if there are any.
pub fn note_idle(flags: impl IntoIterator<Item = impl ToString>, reason: &str) {
    let flags: Vec<_> = flags.into_iter().map(|flag| flag.to_string()).collect();
    match &flags[..] {
        [] => {}
        [flag] => tracing::info!("{flag} has no effect {reason}."),
        [others @ .., last] => tracing::info!("{} and {last} have no effect {reason}.", others.join(", ")),
    }
}

/// The value of `--format`: one of the formats that keep the database's types.
pub fn exact_format() -> impl TypedValueParser<Value = FileFormat> {
    PossibleValuesParser::new(FileFormat::exact_names())
        .try_map(|name| FileFormat::named(&name).ok_or("no such format"))
}

fn mappers(text: &str) -> Result<NonZeroU16, String> {
    let count = text.trim().parse().ok().filter(|count: &NonZeroU16| count.get() <= MAX_TASKS);
    count.ok_or_else(|| format!("give a number from 1 to {MAX_PARALLELISM}, or on YARN to {MAX_TASKS}"))
}

/// An empty value is most often a shell variable that was never set, and as a path it would mean the home folder.
pub fn not_blank(text: &str) -> Result<String, &'static str> {
    if text.trim().is_empty() { Err("the value is empty") } else { Ok(text.to_owned()) }
}

/// The value of `--columns`.
#[derive(Clone, Default)]
pub struct ColumnList(pub Vec<String>);

pub fn column_list(text: &str) -> Result<ColumnList, &'static str> {
    let names: Vec<_> = text.split_terminator(',').map(|name| name.trim().to_owned()).collect();
    if names.is_empty() || names.iter().any(String::is_empty) { Err("a name is empty") } else { Ok(ColumnList(names)) }
}

pub fn key_and_value(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("give KEY=VALUE")?;
    Ok((key.trim().to_owned(), value.to_owned()))
}
