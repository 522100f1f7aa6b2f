//! `ladle copy`, and `ladle run`, `ladle verify` and `ladle apply` of a job file.

pub mod apply;
pub mod copy;
mod display;
mod logins;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Instant;

use clap::Args;
use tracing::info;

use self::display::Display;
use super::progress::Progress;
use super::{log, signals};
use crate::connectors::{SinkSpec, SourceSpec};
use crate::data::error::{Error, ErrorKind, Result, on_one_line};
use crate::data::hint::Wording;
use crate::data::mask;
use crate::data::secret::Secrets;
use crate::engine::joint::{self, JointJob, Running};
use crate::job::file::JobFile;
use crate::job::schedule::Schedule;
use crate::job::{Checkpoint, Job, Settings, Side};
use crate::runner::job_log::{self, Asked};
use crate::runner::job_run::{self, JobOutcome, JobRun};
use crate::runner::{ForegroundStore, JournalFiles, job_batches, job_members};
use crate::sqoop::v1::context::{GeneralOptions, RunMode, ToolContext};
use crate::sqoop::v1::losses::LossOptions;
use crate::sqoop::v1::small_files;
use crate::storage;

#[derive(Args)]
pub struct JobOptions {
    /// Print the result as JSON
    #[arg(long, help_heading = "Run")]
    pub json: bool,
    #[command(flatten)]
    pub losses: LossOptions,
    #[command(flatten)]
    pub general: GeneralOptions,
}

#[derive(Args)]
pub struct VerifyOptions {
    /// The job file
    file: PathBuf,
    #[command(flatten)]
    options: JobOptions,
}

/// What only a job in the mode changes takes.
#[derive(Args)]
pub struct LogOptions {
    /// Go on at the end of the source's log, and commit every few seconds until stopped
    #[arg(long, help_heading = "Mode changes")]
    follow: bool,
    /// Copy all tables again, as is needed after a gap in the log. Readers keep the old rows meanwhile
    #[arg(long, help_heading = "Mode changes")]
    resync: bool,
    /// Drop the job's replication slot and publication at the source, and copy nothing
    #[arg(long, help_heading = "Mode changes", conflicts_with_all = ["follow", "resync"])]
    drop_state: bool,
}

#[derive(Clone, Copy)]
pub enum Task {
    Run(Asked),
    Verify,
    DropState,
}

impl LogOptions {
    pub fn has_any(&self) -> bool {
        self.follow || self.resync || self.drop_state
    }

    pub fn task(&self) -> Task {
        if self.drop_state { Task::DropState } else { Task::Run(Asked { follow: self.follow, resync: self.resync }) }
    }
}

impl VerifyOptions {
    pub fn run(&self) -> bool {
        self.options.run_file(Task::Verify, &self.file, read_file(&self.file))
    }
}

pub fn read_file(path: &Path) -> Result<JobFile> {
    let text = small_files::text(if path == Path::new("-") { "/dev/stdin".as_ref() } else { path })?;
    JobFile::parse(text).map_err(|error| error.within(path.display()))
}

/// Any other relative path is in the user's home on Hadoop's default file system, if there is one.
fn local_if_dotted(path: &str) -> Result<String> {
    if !matches!(path.split('/').next(), Some("." | "..")) {
        return Ok(path.to_owned());
    }
    let absolute = std::path::absolute(path).map_err(Error::storage)?;
    Ok(format!("file://{}", absolute.display()))
}

fn job_to_run(file: &JobFile) -> Result<Job> {
    let (job, schedule) = job_in(file)?;
    if schedule.is_some() {
        info!("The job's schedule has no effect here. `ladle apply` puts it on a server.");
    }
    if let Some(side) = Side::BOTH.into_iter().find(|side| job.endpoint(*side).link.is_some()) {
        return Err(
            file.place(&[side.name()], Error::invalid("it needs a `url`, and no `link`, which only a server has"))
        );
    }
    Ok(job)
}

fn job_in(file: &JobFile) -> Result<(Job, Option<Schedule>)> {
    let (mut job, schedule) = file.job()?;
    let secrets = &mut Secrets::default();
    for side in Side::BOTH {
        let name = side.name();
        // Only its server knows which connector a link is for.
        if job.endpoint(side).link.is_some() {
            continue;
        }
        if job.endpoint(side).url.as_deref().is_none_or(|url| url.trim().is_empty()) {
            return Err(file.place(&[name], Error::invalid("it needs a `url`")));
        }
        if logins::take_secrets(job.endpoint_mut(side), side, secrets)
            .map_err(|error| file.place(&[name, "url"], error))?
        {
            let error = Error::invalid("a job file holds no secret. Move it to `password: {env: NAME}`, or to a file");
            return Err(file.place(&[name], error));
        }
        let endpoint = job.endpoint(side);
        let check = |settings: &Settings, above: &[&str]| {
            let checked = match side {
                Side::Source => SourceSpec::check_settings(endpoint, settings),
                Side::Target => SinkSpec::check_settings(endpoint, settings),
            };
            checked.map_err(|mistake| file.report(above, mistake))
        };
        check(&endpoint.settings, &[name])?;
        for table in &job.tables {
            check(table.settings(side), &["tables", &table.name, name])?;
        }
    }
    Ok((job, schedule))
}

impl JobOptions {
    pub fn run_file(&self, task: Task, path: &Path, file: Result<JobFile>) -> bool {
        self.report_outcome(&|field| field.to_string(), |display| {
            let job = job_to_run(&file?).map_err(|error| error.within(path.display()))?;
            self.perform(task, job, Secrets::default(), display)
        })
    }

    /// Starts the log, prints the error of `work`, and tells whether that has succeeded.
    fn report_outcome(&self, wording: Wording, work: impl FnOnce(&Display) -> Result<bool>) -> bool {
        let display = Display { progress: Progress::new(), is_json: self.json, wording };
        log::start_for_job(self.general.verbose, display.progress.clone());
        work(&display).unwrap_or_else(|error| {
            print_error(&error, &display);
            false
        })
    }

    fn perform(&self, task: Task, mut job: Job, secrets: Secrets, display: &Display) -> Result<bool> {
        let started = Instant::now();
        if self.general.has_files_of_flags() {
            return Err(Error::invalid("--options-file and --job-file are for Sqoop's tools"));
        }
        let mut context = ToolContext::with_hadoop(&self.general, job.hadoop.clone(), secrets)?;
        if context.mode == RunMode::Scan {
            return Err(Error::invalid("a job has no scan. Scan each table with `ladle import`"));
        }
        if context.hadoop.hive_site.is_none() {
            context.hadoop.hive_site = storage::find_hive_site(None, context.hadoop.conf_dir.as_deref());
        }
        job.hadoop = context.hadoop.clone();
        self.losses.add_to(&mut job);
        job.accept_as_the_site_does(&context.settings.accept);
        for side in Side::BOTH {
            let endpoint = job.endpoint_mut(side);
            logins::complete(endpoint, side, &mut context)?;
            endpoint.url = endpoint.url.as_deref().map(local_if_dotted).transpose()?;
        }
        job.settle_times(jiff::Timestamp::now())?;
        let mask_key = job.mask_key.as_ref().map(|source| mask::checked_key(logins::read(source, &context)));
        let mask_key = mask_key.transpose()?;

        signals::stop_on_signal(&context.run.control)?;
        let explain = |error| context.run.control.explain(error);
        let asked = match task {
            Task::Run(asked) => asked,
            Task::Verify => Asked::default(),
            Task::DropState if context.is_dry() => return Err(Error::invalid("--drop-state has no dry run")),
            Task::DropState => {
                return display
                    .dropped(&job_log::drop_state(&job, &context, &context.run).map_err(explain)?)
                    .map(|()| true);
            }
        };
        let find_members = || job_members::find(&job, &context, &context.run).map_err(explain);
        let members = find_members()?;
        let following = job_log::following(&job, &members, asked, &context, &context.run)?;
        let joint = JointJob {
            name: job.name.as_deref().unwrap_or_default(),
            members: &members,
            mask_key: mask_key.as_deref(),
            context: &context.run,
            following: following.as_ref(),
            has_left_tables_out: false,
        };
        let in_table = |failed| explain(job_run::in_table(&members, failed));
        if matches!(task, Task::Verify) {
            let comparisons = joint::verify(&joint).map_err(in_table)?;
            display.comparisons(&members, &comparisons)?;
            return Ok(comparisons.iter().all(|comparison| comparison.difference.is_none()));
        }
        if context.is_dry() {
            let planned = joint.dry_run().map_err(in_table)?;
            display.plan(&members, &planned)?;
            return Ok(planned.needs().is_empty());
        }

        let store = JournalFiles { checkpoint: &Checkpoint::default(), context: &context.run };
        let whole = job_run::prepare(&joint, &store)?;
        let record = store.begin(&whole);
        let run = JobRun {
            job: joint,
            whole: &whole,
            on_error: job.on_error.unwrap_or_default(),
            record: record.as_deref(),
            running: &Running::default(),
            wording: display.wording,
            find_members: &find_members,
            on_batch: &|batch, _| display.batch(batch, asked.follow),
        };
        let mut has_succeeded = false;
        display.show_during(run.running, || {
            job_batches::run(&run, |outcome, error| has_succeeded = conclude(outcome, error, asked, started, display));
        });
        Ok(has_succeeded)
    }
}

/// Prints how a run has ended, and tells whether it has succeeded.
fn conclude(
    outcome: Option<JobOutcome>,
    error: Option<Error>,
    asked: Asked,
    started: Instant,
    display: &Display,
) -> bool {
    // Nothing but a stop ends a run that follows the log.
    let error = error.filter(|error| !(asked.follow && outcome.is_some() && error.kind == ErrorKind::Stopped));
    match (outcome, error) {
        (_, Some(error)) if error.needs_recovery => print_error(&error, display),
        (Some(_), Some(error)) => print_error(&error.and("The tables stay as the last commit has left them"), display),
        (None, Some(error)) => print_error(&error.and("No table was changed"), display),
        (outcome, None) => {
            let outcome = outcome.unwrap_or_default();
            // The tables are published, so a closed output must not make the run look failed.
            let _ = display.outcome(&outcome, started.elapsed().as_secs_f64());
            return !outcome.has_failed_tables();
        }
    }
    false
}

fn print_error(error: &Error, display: &Display) {
    display.progress.aside(|| {
        display.failure(error);
        let _ = writeln!(io::stderr(), "error: {}", on_one_line(&error.worded(display.wording)));
    });
}
