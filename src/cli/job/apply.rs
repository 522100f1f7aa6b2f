//! `ladle apply`: makes a server's jobs and their schedules equal to job files.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::json;

use super::{job_in, read_file};
use crate::client::Http;
use crate::data::error::{Error, Result, on_one_line, quoted};
use crate::job::Job;
use crate::server::api::applying::{Application, Applied};
use crate::sqoop::remote::{Connect, ServerUrl};
use crate::sqoop::v1::context::say;

#[derive(Args)]
pub struct ApplyOptions {
    /// Job files. Each needs a name, by which the server knows its job
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The server's URL
    #[arg(long, value_name = "URL", default_value = "http://127.0.0.1:12000")]
    server: ServerUrl,
    /// Check the files and show the difference, and change nothing
    #[arg(long)]
    dry_run: bool,
}

fn application_in(path: &Path) -> Result<Application> {
    let (job, schedule) = job_in(&read_file(path)?).map_err(|error| error.within(path.display()))?;
    if job.name.as_deref().is_none_or(|name| name.trim().is_empty()) {
        return Err(Error::invalid("the job needs a `name`, by which the server knows it").within(path.display()));
    }
    Ok(Application { job: Job { one_commit: true, ..job }, schedule, dry_run: true })
}

impl ApplyOptions {
    pub fn run(&self) -> Result<()> {
        let mut applications = self.files.iter().map(|path| application_in(path)).collect::<Result<Vec<_>>>()?;
        let mut paths = HashMap::new();
        for (Application { job, .. }, path) in applications.iter().zip(&self.files) {
            let name = job.name.as_deref().unwrap_or_default().trim();
            if let Some(other) = paths.insert(name, path) {
                let both = format!("{} and {}", other.display(), path.display());
                return Err(Error::invalid(format!("{both} both have the job {}", quoted(name))));
            }
        }

        let mut client = Http.connect(self.server.with_api("/api/v1"), None, None)?;
        let mut send = |application: &Application, path: &Path| -> Result<Applied> {
            client.call("POST", "apply", Some(&json!(application))).map_err(|error| error.within(path.display()))
        };
        // A mistake in the last file must not leave the first ones applied.
        let mut planned = Vec::new();
        for (application, path) in applications.iter().zip(&self.files) {
            planned.push(send(application, path)?);
        }
        for ((application, path), mut applied) in applications.iter_mut().zip(&self.files).zip(planned) {
            if !self.dry_run {
                application.dry_run = false;
                applied = send(application, path)?;
            }
            self.show(application.job.name.as_deref().unwrap_or_default(), &applied)?;
        }
        Ok(())
    }

    fn show(&self, name: &str, applied: &Applied) -> Result<()> {
        let change = match (applied.is_new, applied.changes.is_empty(), self.dry_run) {
            (true, _, true) => "would be created",
            (true, _, false) => "created",
            (false, true, _) => "unchanged",
            (false, false, true) => "would be updated",
            (false, false, false) => "updated",
        };
        say(format_args!("{}: {change}", on_one_line(name)))?;
        for change in &applied.changes {
            say(format_args!("  {}", on_one_line(change)))?;
        }
        for warning in &applied.warnings {
            say(format_args!("  warning: {}", on_one_line(warning)))?;
        }
        Ok(())
    }
}
