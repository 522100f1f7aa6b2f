//! What each of Sqoop 1's tools starts from: its settings, its identity, and whether the run is a dry one.

use std::collections::BTreeMap;
use std::io::{self, Write};

use clap::Args;

use super::flag_names::FlagNames;
use super::hadoop::HadoopOptions;
use super::host::Host;
use super::job_tool::{HeldJob, JobToRun};
use super::kerberos::KerberosOptions;
use super::names;
use crate::data::context::LocalAccess;
use crate::data::error::{Error, Result, quoted};
use crate::data::hadoop::HadoopSpec;
use crate::data::secret::Secrets;
use crate::data::yarn::Executor;
use crate::engine::{RunContext, Site};
use crate::settings::CommandLineSettings;
use crate::storage::{self, HadoopSettings};

/// Set to `scan`, it does what `--dry-run --scan` does, and to anything else but 0 what `--dry-run` does, so
/// that scripts can be checked as they are.
const DRY_RUN_VARIABLE: &str = "LADLE_DRY_RUN";

pub trait Tool {
    fn general(&self) -> &GeneralOptions;

    /// Changes nothing before it has called [`ToolContext::begin`].
    fn run(&self, context: &mut ToolContext, host: &dyn Host) -> Result<()>;

    /// How the tool's errors and warnings name the fields of a job.
    fn flag_names(&self) -> FlagNames {
        FlagNames::Import
    }

    /// Logs the failure under the logger and in the words that Sqoop's scripts look for.
    fn report_failure(&self, message: &str) {
        tracing::error!("{message}");
    }
}

#[derive(Args)]
pub struct GeneralOptions {
    #[command(flatten)]
    pub hadoop: HadoopOptions,
    #[command(flatten)]
    kerberos: KerberosOptions,
    /// Print the plan, and change nothing. LADLE_DRY_RUN=1 does the same
    #[arg(long, help_heading = "Run")]
    dry_run: bool,
    /// With --dry-run, read every row and print each loss that would stop the run. LADLE_DRY_RUN=scan does both
    #[arg(long, help_heading = "Run")]
    scan: bool,
    /// Read more arguments from a file, one argument per line
    #[arg(long, value_name = "FILE", help_heading = "Run")]
    options_file: Option<String>,
    /// Read more flags from a properties file that has the keys of a saved job
    #[arg(long, value_name = "FILE", help_heading = "Run")]
    job_file: Option<String>,
    /// Log debug messages too
    #[arg(long, help_heading = "Run")]
    pub verbose: bool,
}

impl GeneralOptions {
    pub fn has_files_of_flags(&self) -> bool {
        self.options_file.is_some() || self.job_file.is_some()
    }

    fn run_mode(&self) -> Result<RunMode> {
        let variable = std::env::var_os(DRY_RUN_VARIABLE).unwrap_or_default();
        let is_dry = self.dry_run || !(variable.is_empty() || variable == "0");
        if self.scan && !is_dry {
            return Err(Error::invalid("--scan is a kind of dry run. Give --dry-run too"));
        }
        if self.scan || variable.eq_ignore_ascii_case("scan") {
            return Ok(RunMode::Scan);
        }
        Ok(if is_dry { RunMode::Dry } else { RunMode::Real })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RunMode {
    Real,
    /// Print the plan, and change nothing.
    Dry,
    /// Read every row and print the losses, and change nothing.
    Scan,
}

pub struct ToolContext {
    pub hadoop: HadoopSpec,
    /// Hadoop's files, with `sqoop-site.xml` and every `-D` on top.
    pub hadoop_settings: HadoopSettings,
    /// The part of those settings that is for the command line itself.
    pub settings: CommandLineSettings,
    pub run: RunContext,
    pub mode: RunMode,
    /// Whether the program was called by one of Sqoop's names.
    pub is_sqoop: bool,
    pub flag_names: FlagNames,
    /// The saved job that this is a run of. [`Self::begin`] turns it into `held_job`.
    pub saved_job: Option<JobToRun>,
    pub held_job: Option<HeldJob>,
}

impl ToolContext {
    pub fn new(options: &GeneralOptions) -> Result<Self> {
        Self::with_hadoop(options, HadoopSpec::default(), Secrets::default())
    }

    /// What `asked` sets takes the place of this machine's defaults. `secrets` has the values of its secret overrides.
    pub fn with_hadoop(options: &GeneralOptions, asked: HadoopSpec, mut secrets: Secrets) -> Result<Self> {
        let mut hadoop = options.hadoop.spec(&mut secrets)?;
        hadoop.conf_dir = asked.conf_dir.or(hadoop.conf_dir);
        hadoop.conf_files.splice(..0, asked.conf_files);
        hadoop.hive_site = asked.hive_site;
        hadoop.secret_overrides.extend(asked.secret_overrides);
        for (key, value) in &asked.overrides {
            hadoop.set(key, value, &mut secrets);
        }
        if !asked.user.is_empty() {
            hadoop.user.clone_from(&asked.user);
        }
        let mut run = options.kerberos.log_in(&mut hadoop)?;
        run.secrets = secrets;
        if !asked.user.is_empty() && hadoop.user != asked.user {
            return Err(Error::invalid(format!(
                "hadoop.user is {}, but your Kerberos ticket makes you {}. Leave it out, or set HADOOP_PROXY_USER",
                quoted(&asked.user),
                quoted(&hadoop.user)
            )));
        }
        let hadoop_settings = options.hadoop.settings(&hadoop)?;
        let mut context = Self::assemble(hadoop, hadoop_settings, run, options.run_mode()?)?;
        context.is_sqoop = names::is_sqoop_1(&std::env::args_os().collect::<Vec<_>>());
        Ok(context)
    }

    /// For flags that are only translated. It has none of this machine's settings, and no login.
    pub fn of_flags_alone(options: &GeneralOptions) -> Result<Self> {
        let mut run = RunContext::of_this_process();
        let hadoop = HadoopSpec { conf_dir: None, ..options.hadoop.spec(&mut run.secrets)? };
        let typed = HadoopSpec { overrides: options.hadoop.typed(), ..HadoopSpec::default() };
        options.hadoop.note_unread_settings(true);
        Self::assemble(hadoop, HadoopSettings::load(&typed)?, run, RunMode::Dry)
    }

    fn assemble(hadoop: HadoopSpec, hadoop_settings: HadoopSettings, run: RunContext, mode: RunMode) -> Result<Self> {
        let own: BTreeMap<_, _> =
            hadoop_settings.all().into_iter().filter(|(key, _)| CommandLineSettings::has_key(key)).collect();
        Ok(Self {
            hadoop,
            settings: CommandLineSettings::read(&own)?,
            hadoop_settings,
            run,
            mode,
            is_sqoop: false,
            flag_names: FlagNames::Import,
            saved_job: None,
            held_job: None,
        })
    }

    pub fn is_dry(&self) -> bool {
        self.mode != RunMode::Real
    }

    /// Starts the run. Call this after the last prompt on the terminal, and before anything is changed.
    pub fn begin(&mut self, host: &dyn Host) -> Result<()> {
        host.stop_on_signal(&self.run.control)?;
        if let Some(job) = self.saved_job.take()
            && !self.is_dry()
        {
            self.held_job = Some(job.hold()?);
        }
        Ok(())
    }
}

impl Site for ToolContext {
    fn locate(&self, path: &str) -> Result<String> {
        storage::resolve(path, &self.hadoop, &LocalAccess::Anywhere)
    }

    fn default_executor(&self) -> Executor {
        self.settings.executor.unwrap_or(Executor::Local)
    }
}

/// Writes a line to standard output.
pub fn say(line: impl std::fmt::Display) -> Result<()> {
    writeln!(io::stdout(), "{line}")
        .map_err(|error| Error::storage(format!("cannot write the output: {error}")).with_source(error))
}
