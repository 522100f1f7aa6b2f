//! `ladle job`: saved commands.

mod held;
mod store;
mod take_over;

use std::path::PathBuf;

use clap::{ArgGroup, Args, CommandFactory, Parser};
use tracing::{info, warn};

pub use self::held::{HeldJob, JobToRun};
use self::store::Store;
use super::context::{GeneralOptions, Surroundings, say};
use super::hadoop::has_effect;
use super::losses::{AcceptList, accept_list};
use super::options::{not_blank, note_idle};
use super::saved_job::SavedJob;
use super::syntax::{Flag, Invocation, properties};
use crate::cli::progress::Progress;
use crate::cli::{Command, CommandLine, run_tool};
use crate::data::error::{Error, Result, on_one_line, quoted};

pub const RECORD_PASSWORD: &str = "sqoop.metastore.client.record.password";
pub const DEFAULT_STORE: &str = "sqoop.metastore.client.autoconnect.url";
/// Given to `job` itself, these are meant for the tool.
const PASSED_ON: [&str; 8] = ["D", "fs", "conf", "principal", "keytab", "dry-run", "scan", "accept"];

pub const EXAMPLES: &str = "\
Examples:
  ladle job --create nightly -- import --connect jdbc:postgresql://db/shop --username ann --password-file pw \\
    --table orders --incremental append --check-column id
  ladle job --exec nightly
  ladle job --exec nightly -- --target-dir elsewhere";

#[derive(Args)]
#[command(group = ArgGroup::new("action").required(true), next_help_heading = "Job")]
pub struct JobOptions {
    /// Save the tool and flags that follow `--`
    #[arg(long, value_name = "JOB", value_parser = job_name, group = "action")]
    create: Option<String>,
    /// Run it. Flags that follow `--` override its own for this run
    #[arg(long, value_name = "JOB", value_parser = job_name, group = "action")]
    exec: Option<String>,
    /// Print its flags, and its last value
    #[arg(long, value_name = "JOB", value_parser = job_name, group = "action")]
    show: Option<String>,
    /// Remove it
    #[arg(long, value_name = "JOB", value_parser = job_name, group = "action")]
    delete: Option<String>,
    /// Print the names of all jobs
    #[arg(long, group = "action")]
    list: bool,
    /// Copy the jobs of Sqoop's metastore, with their last values [default: ~/.sqoop/metastore.db]
    #[arg(long, value_name = "PATH", num_args = 0..=1, group = "action")]
    take_over: Option<Option<PathBuf>>,
    /// Keep the jobs on a Ladle server: http://HOST:PORT, https://HOST:PORT, or jdbc:hsqldb:hsql://HOST:PORT/sqoop
    #[arg(long, value_name = "URL", value_parser = not_blank)]
    meta_connect: Option<String>,
    /// With --create or --exec, the same as the tool's own --accept
    #[arg(long, value_name = "KIND[:COLUMN],...", value_parser = accept_list, conflicts_with_all = ["show", "delete", "list", "take_over"])]
    accept: Vec<AcceptList>,
    #[command(flatten)]
    general: GeneralOptions,
}

fn job_name(text: &str) -> Result<String, &'static str> {
    let is_fit = text.chars().count() <= 255 && !text.contains(char::is_control);
    not_blank(text)
        .and_then(|name| is_fit.then_some(name).ok_or("a name has at most 255 characters, and no control character"))
}

impl JobOptions {
    /// `false` where the job's tool has failed, and said why.
    pub fn run(&self, invocation: &Invocation, progress: &Progress) -> Result<bool> {
        if self.create.is_none() && self.exec.is_none() && !invocation.inner.is_empty() {
            return Err(Error::invalid("only --create and --exec take arguments after `--`"));
        }
        let around = Surroundings::new(&self.general, progress)?;
        let store =
            Store::open(self.meta_connect.clone().or_else(|| around.settings.get(DEFAULT_STORE)).as_deref(), &around)?;
        let passed_on: Vec<_> =
            invocation.flags.iter().filter(|flag| PASSED_ON.contains(&flag.name.as_str())).cloned().collect();
        if let Some(name) = &self.exec {
            let job = store.find(name)?;
            let mut tool = Invocation::of(&job.tool, &invocation.inner, &CommandLine::command())?;
            let follows_its_mark = !tool.has("last-value");
            pass_on(passed_on, &mut tool);
            tool.fall_back_on(&job).map_err(|error| error.within(format_args!("job {}", quoted(name))))?;
            let job = JobToRun { store, name: name.clone(), follows_its_mark };
            return Ok(run_tool(&parse(&tool)?, &tool, progress, Some(job)));
        }
        match (&self.create, &self.show, &self.delete, &self.take_over) {
            (Some(name), ..) => self.create(name, &invocation.inner, passed_on, &store, &around),
            (_, Some(name), ..) => show(name, &store.find(name)?),
            (.., Some(name), _) if !store.names()?.contains(name) => {
                warn!("There is no job {} to delete.", quoted(name));
                Ok(())
            }
            (.., Some(name), _) if around.is_dry => {
                say(format_args!("The job {name} would be deleted.\nNothing was changed."))
            }
            (.., Some(name), _) => store.delete(name),
            (.., Some(path)) => take_over::run(path.as_deref(), &store, around.is_dry),
            _ => say(["Available jobs:".to_owned()].into_iter().chain(store.names()?).collect::<Vec<_>>().join("\n  ")),
        }
        .map(|()| true)
    }

    fn create(
        &self,
        name: &str,
        words: &[String],
        passed_on: Vec<Flag>,
        store: &Store,
        around: &Surroundings,
    ) -> Result<()> {
        let (tool, words) = words
            .split_first()
            .ok_or_else(|| Error::invalid("--create needs a tool after `--`, as in `-- import --connect ...`"))?;
        let mut tool = Invocation::of(tool, words, &CommandLine::command())?;
        let is_dry = around.is_dry || tool.has("dry-run");
        pass_on(passed_on, &mut tool);
        tool.flags.retain(|flag| flag.name != "dry-run" && flag.name != "scan");
        parse(&tool)?;
        tool.log_remarks();
        let mut job = properties::to_job(tool.tool(), &tool.flags);
        let unread = job.settings.extract_if(.., |key, _| !has_effect(key));
        note_idle(unread.map(|(key, _)| format!("-D {key}")), "in Ladle, and will not be saved");
        if !around.is_on(RECORD_PASSWORD) || store.is_shared() {
            forget_password(name, &mut job);
        }
        if let Some(key) = job.secret().filter(|_| !store.is_shared() && !around.is_on(RECORD_PASSWORD)) {
            warn!("The password in {key} is saved in clear, in a file that only you can read. Prefer --password-file.");
        }
        if is_dry { show(name, &job).and_then(|()| say("Nothing was changed.")) } else { store.create(name, &job) }
    }
}

fn pass_on(flags: Vec<Flag>, tool: &mut Invocation) {
    for flag in flags {
        if ["D", "accept"].contains(&flag.name.as_str()) || !tool.has(&flag.name) {
            tool.flags.push(flag);
        }
    }
}

fn parse(tool: &Invocation) -> Result<Command> {
    let first_paragraph = |error: clap::Error| {
        let text = error.to_string();
        let cause =
            text.split("\n\nUsage:").next().and_then(|cause| cause.split("\n\nFor more").next()).unwrap_or_default();
        Error::invalid(cause.trim_start_matches("error: ").split_whitespace().collect::<Vec<_>>().join(" "))
    };
    match CommandLine::try_parse_from(tool.arguments()).map_err(first_paragraph)?.command {
        Command::Job(_) | Command::Metastore(_) => Err(Error::invalid(format!("{} cannot be a job", tool.tool()))),
        command => Ok(command),
    }
}

fn forget_password(name: &str, job: &mut SavedJob) {
    if job.properties.remove("db.password").is_some() {
        job.properties.insert("db.require.password".to_owned(), "true".to_owned());
        info!(
            "The password of job {} is not saved, so each run will ask for it. --password-file avoids that.",
            quoted(name)
        );
    }
}

fn show(name: &str, job: &SavedJob) -> Result<()> {
    say(format_args!("Job: {name}\nTool: {}\nOptions:\n{}", job.tool, "-".repeat(28)))?;
    job.properties.iter().chain(&job.settings).try_for_each(|(key, value)| {
        say(on_one_line(&format!("{key} = {}", if SavedJob::holds_secret(key, value) { "(hidden)" } else { value })))
    })
}
