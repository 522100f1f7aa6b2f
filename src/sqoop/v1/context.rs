//! What each of Sqoop 1's tools starts from: its settings, its identity and its terminal.

use std::io::{self, Write};

use clap::Args;

use super::hadoop::HadoopOptions;
use super::job::{HeldJob, JobToRun};
use super::kerberos::KerberosOptions;
use super::losses;
use crate::cli::progress::Progress;
use crate::cli::scan::Scans;
use crate::cli::signals;
use crate::data::context::LocalAccess;
use crate::data::error::{Error, Result};
use crate::data::hadoop::HadoopSpec;
use crate::data::secret::Secrets;
use crate::engine::RunContext;
use crate::storage::{self, HadoopSettings};

/// Set to `scan`, it does what `--dry-run --scan` does, and to anything else but 0 what `--dry-run` does, so
/// that scripts can be checked as they are.
const DRY_RUN_VARIABLE: &str = "LADLE_DRY_RUN";

pub trait Tool {
    fn general(&self) -> &GeneralOptions;
    fn run(&self, around: &mut Surroundings) -> Result<()>;

    fn report_failure(&self, error: &Error) {
        tracing::error!("{error}");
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
    /// Take more arguments from a file that has one on each line
    #[arg(long, value_name = "FILE", help_heading = "Run")]
    options_file: Option<String>,
    /// Take more flags from a properties file with the keys of a saved job
    #[arg(long, value_name = "FILE", help_heading = "Run")]
    job_file: Option<String>,
    /// Log more
    #[arg(long, help_heading = "Run")]
    pub verbose: bool,
}

impl GeneralOptions {
    pub fn has_files_of_flags(&self) -> bool {
        self.options_file.is_some() || self.job_file.is_some()
    }
}

pub struct Surroundings {
    pub hadoop: HadoopSpec,
    /// Hadoop's and Sqoop's.
    pub settings: HadoopSettings,
    pub context: RunContext,
    pub progress: Progress,
    pub is_dry: bool,
    /// Where the dry run is a scan.
    pub scans: Option<Scans>,
    /// The saved job that this is a run of, before and after `begin`.
    pub job: Option<JobToRun>,
    pub held_job: Option<HeldJob>,
}

impl Surroundings {
    pub fn new(options: &GeneralOptions, progress: &Progress) -> Result<Self> {
        let mut secrets = Secrets::default();
        let mut hadoop = options.hadoop.spec(&mut secrets)?;
        let mut context = options.kerberos.log_in(&mut hadoop)?;
        context.secrets = secrets;
        let settings = options.hadoop.settings(&hadoop)?;
        let variable = std::env::var_os(DRY_RUN_VARIABLE).unwrap_or_default();
        let is_dry = options.dry_run || !(variable.is_empty() || variable == "0");
        if options.scan && !is_dry {
            return Err(Error::invalid("--scan is a kind of dry run. Give --dry-run too"));
        }
        let progress = progress.clone();
        let mut around = Self { hadoop, settings, context, progress, is_dry, scans: None, job: None, held_job: None };
        if options.scan || variable.eq_ignore_ascii_case("scan") {
            around.scans = Some(Scans::new(losses::accepted_by_site(&around)?));
        }
        Ok(around)
    }

    pub fn run(mut self, tool: &dyn Tool) -> Result<()> {
        let outcome = tool.run(&mut self);
        let concluded = self.scans.as_ref().map_or(Ok(()), |scans| scans.conclude(outcome.is_ok()));
        outcome.and(concluded)
    }

    /// With none of this machine's settings, and no login.
    pub fn of_flags_alone(options: &GeneralOptions) -> Result<Self> {
        let mut context = RunContext::of_this_process();
        let hadoop = HadoopSpec { conf_dir: None, ..options.hadoop.spec(&mut context.secrets)? };
        let settings =
            HadoopSettings::load(&HadoopSpec { overrides: options.hadoop.typed(), ..HadoopSpec::default() })?;
        options.hadoop.note_unread_settings(true);
        Ok(Self {
            hadoop,
            settings,
            context,
            progress: Progress::hidden(),
            is_dry: true,
            scans: None,
            job: None,
            held_job: None,
        })
    }

    /// Call it once nothing more will be asked on the terminal, and before anything is changed.
    pub fn begin(&mut self) -> Result<()> {
        signals::stop_on_signal(&self.context.control)?;
        self.held_job = self.job.take().filter(|_| !self.is_dry).map(JobToRun::hold).transpose()?;
        Ok(())
    }

    pub fn is_on(&self, key: &str) -> bool {
        self.settings.get(key).is_some_and(|value| value.trim().eq_ignore_ascii_case("true"))
    }

    pub fn resolve(&self, path: &str) -> Result<String> {
        storage::resolve(path, &self.hadoop, &LocalAccess::Anywhere)
    }
}

/// Writes a line to standard output.
pub fn say(line: impl std::fmt::Display) -> Result<()> {
    writeln!(io::stdout(), "{line}").map_err(|error| Error::storage(format!("cannot write the output: {error}")))
}
