//! `ladle run`: a job file, or any transfer of one table from its spec.

use std::collections::BTreeMap;
use std::path::PathBuf;

use clap::Args;
use tracing::{error, info};

use super::job::{self, JobOptions, LogOptions};
use super::terminal::Terminal;
use crate::connectors::shared::login::DatabaseSpec;
use crate::data::error::{Error, Result};
use crate::data::json::typed;
use crate::data::secret::{SecretRef, Secrets};
use crate::data::yarn::Executor;
use crate::engine::{self, Summary, TransferSpec};
use crate::job::Side;
use crate::job::file::JobFile;
use crate::sqoop::v1::context::ToolContext;
use crate::sqoop::v1::flag_names::FlagNames;
use crate::sqoop::v1::host::{Host, Transfer};
use crate::storage;

#[derive(Args)]
pub struct RunOptions {
    /// A job file in YAML or JSON, a spec as /api/v1/runs takes it, or - for standard input. Ladle prompts for each of a spec's secret_properties
    file: PathBuf,
    #[command(flatten)]
    options: JobOptions,
    #[command(flatten)]
    log: LogOptions,
}

impl RunOptions {
    /// Logs a failure, and tells whether the run has succeeded.
    pub fn run(&self) -> bool {
        let file = match job::read_file(&self.file) {
            Ok(file) if file.is_a_spec() => file,
            file => return self.options.run_file(self.log.task(), &self.file, file),
        };
        let outcome = self.run_on(file, &Terminal::start(self.options.general.verbose));
        if let Err(error) = &outcome {
            error!("{}", FlagNames::OnlyAccept.explain(error));
        }
        outcome.is_ok()
    }

    fn run_on(&self, file: JobFile, terminal: &Terminal) -> Result<()> {
        let JobOptions { json, losses, general } = &self.options;
        if *json {
            return Err(Error::invalid("--json is for a job file, and this is the spec of one table"));
        }
        if self.log.has_any() {
            return Err(Error::invalid("--follow, --resync and --drop-state are for a job file in the mode changes"));
        }
        if general.has_files_of_flags() {
            return Err(Error::invalid("--options-file and --job-file are for Sqoop's tools. Put all into the spec"));
        }
        let not_a_spec = |cause| Error::invalid(format!("it is not a spec: {cause}")).within(self.file.display());
        let mut spec: TransferSpec = typed(file.tree).map_err(not_a_spec)?;
        let secrets = ask_for_secrets(&mut spec)?;
        let mut context = ToolContext::with_hadoop(general, spec.hadoop.clone(), secrets)?;
        context.flag_names = FlagNames::OnlyAccept;
        if context.hadoop.hive_site.is_none() {
            context.hadoop.hive_site = storage::find_hive_site(None, context.hadoop.conf_dir.as_deref());
        }
        spec.hadoop = context.hadoop.clone();
        spec.executor.get_or_insert(Executor::Local);
        losses.apply(&mut spec, &context);
        let (mut job, checkpoint) = spec.to_job()?;
        for side in Side::BOTH {
            engine::extract_secrets(&mut job, side, &mut context.run.secrets)?;
        }
        context.begin(terminal)?;
        let report = |summary: &Summary, transferred: &str| {
            info!("{transferred}");
            info!("Moved {} records.", summary.totals.rows);
            if let Some(watermark) = &summary.watermark {
                info!("The next run starts after {watermark}");
            }
        };
        let outcome = terminal.transfer(Transfer::of(&job, &checkpoint, &context, &report), &context);
        let concluded = terminal.conclude_scans(outcome.is_ok(), &context);
        outcome.and(concluded)
    }
}

/// Asks on the terminal for each secret that the spec only names.
fn ask_for_secrets(spec: &mut TransferSpec) -> Result<Secrets> {
    let mut secrets = Secrets::default();
    let mut ask = |wanted: &mut BTreeMap<String, SecretRef>, role: &str, place: &str| {
        for (name, reference) in wanted {
            let typed = rpassword::prompt_password(format!("Enter {name} for {place}: "))
                .map_err(|error| Error::invalid(format!("cannot ask for {name}: {error}. Put it into the spec")))?;
            *reference = secrets.keep(format!("{role}.{name}"), typed);
        }
        Ok::<(), Error>(())
    };
    ask(&mut spec.hadoop.secret_overrides, "hadoop", "Hadoop")?;
    for (login, side) in [spec.source.login_mut(), spec.sink.login_mut()].into_iter().zip(Side::BOTH) {
        if let Some(login) = login {
            // The URL as it is in the file may still hold a password.
            let shown = DatabaseSpec::new(&login.url, [], side.name(), &mut Secrets::default()).url;
            ask(&mut login.secret_properties, side.name(), &shown)?;
        }
    }
    Ok(secrets)
}
