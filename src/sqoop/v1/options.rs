//! The flags and the kinds of value that the transfers share.

use std::num::NonZeroU16;
use std::sync::OnceLock;

use clap::{Args, ValueEnum};

use super::connection::ConnectionOptions;
use super::context::{GeneralOptions, Surroundings};
use super::losses::LossOptions;
use super::safeguards::SafeguardOptions;
use crate::client::ServerUrl;
use crate::connectors::config::Config;
use crate::connectors::{SinkSpec, SourceSpec};
use crate::data::error::{self, Error, quoted};
use crate::data::yarn::{Executor, JOB_NAME, MAX_TASKS};
use crate::engine;
use crate::engine::TransferSpec;
use crate::job::safeguards::Safeguards;
use crate::job::{MAX_PARALLELISM, Parallelism};

pub use crate::job::DEFAULT_MAPPERS;

/// The default of `--executor`.
pub const EXECUTOR: &str = "ladle.executor";

#[derive(Args)]
pub struct CommonOptions {
    #[command(flatten)]
    pub connection: ConnectionOptions,
    /// How many pieces are read at once [default: 4]
    #[arg(short = 'm', long, value_name = "N", value_parser = mappers, help_heading = "Run")]
    pub num_mappers: Option<NonZeroU16>,
    #[command(flatten)]
    pub losses: LossOptions,
    /// Have this Ladle server do the run, under your identity. Paths and the database's URL then mean what they do there
    #[arg(long, value_name = "URL", conflicts_with = "conf", help_heading = "Run")]
    pub server: Option<ServerUrl>,
    /// Where the pieces are read: in threads here, or in tasks on YARN [default: local]
    #[arg(long, value_name = "WHERE", value_parser = ["local", "yarn"], ignore_case = true, help_heading = "Run")]
    executor: Option<String>,
    /// The name of the job on YARN
    #[arg(long, value_name = "NAME", help_heading = "Run")]
    mapreduce_job_name: Option<String>,
    /// On YARN, give each piece a task even where they cannot share a snapshot
    #[arg(long, help_heading = "Run")]
    no_snapshot: bool,
    /// Have the database count the rows too, and commit only if the counts agree
    #[arg(long, help_heading = "Run")]
    pub validate: bool,
    #[command(flatten)]
    safeguards: SafeguardOptions,
    #[command(flatten)]
    pub general: GeneralOptions,
    /// `import-all-tables` makes a spec for each table.
    #[arg(skip)]
    yarn_flags_noted: OnceLock<()>,
}

impl CommonOptions {
    /// The full URL of a path, unless that is for a server to find.
    pub fn resolve(&self, path: &str, around: &Surroundings) -> error::Result<String> {
        if self.server.is_some() { Ok(path.to_owned()) } else { around.resolve(path) }
    }

    pub fn spec(
        &self,
        source: SourceSpec,
        mut sink: SinkSpec,
        mappers: NonZeroU16,
        around: &Surroundings,
    ) -> error::Result<TransferSpec> {
        let mut safeguards = self.safeguards.spec(around, self.server.is_none());
        let hive = if let SinkSpec::Hive(hive) = &mut sink { Some(hive) } else { None };
        if hive.as_ref().is_some_and(|hive| hive.server.is_none() && hive.options.staging.is_some()) {
            tracing::info!("The rows are staged beside the table, so --target-dir and --warehouse-dir are not used.");
        }
        for url in safeguards.folders_mut().chain(hive.into_iter().flat_map(|hive| hive.folders_mut())) {
            *url = self.resolve(url, around)?;
        }
        let is_automatic = self.num_mappers.is_none() && mappers == DEFAULT_MAPPERS && self.server.is_none();
        let mut spec = TransferSpec {
            safeguards: Safeguards { waive_snapshot: self.no_snapshot, ..safeguards },
            parallelism: Parallelism { splits: mappers, connections: mappers, files: None, is_automatic },
            validate: self.validate,
            ..TransferSpec::new(source, sink, engine::system_time_zone(), around.hadoop.clone())
        };
        self.losses.apply(&mut spec, around)?;
        spec.hadoop.overrides.extend(self.mapreduce_job_name.clone().map(|name| (JOB_NAME.to_owned(), name)));
        let is_yarn = |name: &str| name.trim().eq_ignore_ascii_case("yarn");
        // Left open, it is YARN where that can do the run, or the server's choice.
        spec.executor =
            self.executor.as_deref().map(|name| if is_yarn(name) { Executor::Yarn } else { Executor::Local });
        match around.settings.get(EXECUTOR).filter(|_| self.server.is_none() && self.executor.is_none()) {
            Some(name) if is_yarn(&name) => {}
            Some(name) if !name.trim().eq_ignore_ascii_case("local") => {
                return Err(Error::invalid(format!("{EXECUTOR} cannot be {}. Use local or yarn", quoted(name))));
            }
            _ if self.server.is_none() => spec.executor = spec.executor.or(Some(Executor::Local)),
            _ => {}
        }
        let of_yarn =
            [("--mapreduce-job-name", self.mapreduce_job_name.is_some()), ("--no-snapshot", self.no_snapshot)];
        if spec.executor == Some(Executor::Local) {
            self.yarn_flags_noted.get_or_init(|| no_effect(&of_yarn, "without --executor yarn"));
        }
        Ok(spec)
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

/// Ladle's own formats, which keep the database's types.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Parquet,
    Avro,
    Orc,
    Csv,
    Jsonl,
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
