//! Starting, following and stopping runs.

use std::collections::BTreeMap;
use std::thread;
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::Value;

use super::editing::Noun;
use super::grammar::{DETAIL, JOB, SYNCHRONOUS};
use super::objects::only_one;
use super::parsing::Arguments;
use super::screen::{print_table, say, time};
use super::session::Session;
use crate::data::error::{Error, Result};
use crate::data::stamp::Stamp;
use crate::data::submission::Status;
use crate::sqoop::v2::wire::configs::encode;

/// The end of a run is noticed this soon, however seldom its progress is printed.
const POLL_EVERY: Duration = Duration::from_millis(100);

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Submission {
    job: i64,
    job_name: String,
    status: String,
    progress: f64,
    external_id: Option<String>,
    creation_user: Option<String>,
    creation_date: Option<i64>,
    #[serde(rename = "last-udpate-user")]
    last_update_user: Option<String>,
    last_update_date: Option<i64>,
    error_summary: Option<String>,
    #[serde(default)]
    warnings: Vec<String>,
    #[serde(default)]
    counters: BTreeMap<String, BTreeMap<String, u64>>,
    from_schema: Option<Value>,
    to_schema: Option<Value>,
}

pub fn start(session: &mut Session, given: &Arguments) -> Result<()> {
    let path = Noun::Job.path(given)?;
    let mut run: Submission = only_one(session.client()?.call_with_ticket("PUT", &format!("{path}/start"), None)?)?;
    run.print_in_full(session);
    if !given.has(&SYNCHRONOUS) {
        return Ok(());
    }
    let id = run.external_id.clone();
    let mut printed = Instant::now();
    while run.is_running() {
        thread::sleep(POLL_EVERY);
        run = only_one(session.client()?.get(&format!("{path}/status"))?)?;
        // Someone has started the job again since.
        if run.external_id != id {
            let all = session.list::<Submission>(&format!("v1/submissions?jname={}", encode(&run.job_name)))?;
            run = all
                .into_iter()
                .find(|run| run.external_id == id)
                .ok_or_else(|| Error::invalid("the run has been purged"))?;
        }
        if !run.is_running() || printed.elapsed() >= session.poll_timeout {
            run.print_state();
            printed = Instant::now();
        }
    }
    if run.status != Status::Succeeded.name() {
        return Err(Error::invalid(format!(
            "the run ended as {}: {}",
            run.status,
            run.error_summary.unwrap_or_default()
        )));
    }
    Ok(())
}

pub fn stop(session: &mut Session, given: &Arguments) -> Result<()> {
    report(session, "PUT", &(Noun::Job.path(given)? + "/stop"))
}

pub fn status(session: &mut Session, given: &Arguments) -> Result<()> {
    report(session, "GET", &(Noun::Job.path(given)? + "/status"))
}

fn report(session: &mut Session, method: &str, path: &str) -> Result<()> {
    only_one::<Submission>(session.client()?.call(method, path, None)?).map(|run| run.print_in_full(session))
}

pub fn show(session: &mut Session, given: &Arguments) -> Result<()> {
    let query = given.value(&JOB).map(|key| format!("?jname={}", encode(key))).unwrap_or_default();
    let runs: Vec<Submission> = session.list(&format!("v1/submissions{query}"))?;
    if given.has(&DETAIL) {
        for run in &runs {
            run.print_in_full(session);
        }
        return Ok(());
    }
    let row = |run: Submission| {
        let updated = run.last_update_date.map(time).unwrap_or_default();
        [run.job.to_string(), run.job_name, run.external_id.unwrap_or_default(), run.status, updated]
    };
    print_table(["Job Id", "Job Name", "External Id", "Status", "Last Update Date"], runs.into_iter().map(row));
    Ok(())
}

impl Submission {
    fn is_running(&self) -> bool {
        Status::from_name(&self.status).is_some_and(Status::is_running)
    }

    fn print_in_full(&self, session: &Session) {
        say!("Submission details\nJob ID: {}\nJob Name: {}\nServer URL: {}/", self.job, self.job_name, session.server);
        let mut details = vec![
            ("Created by", self.creation_user.clone()),
            ("Creation date", self.creation_date.map(time)),
            ("Lastly updated by", self.last_update_user.clone()),
            ("External ID", self.external_id.clone()),
        ];
        if session.is_verbose {
            details.push(("Source Connector schema", self.from_schema.as_ref().map(Value::to_string)));
            details.push(("Target Connector schema", self.to_schema.as_ref().map(Value::to_string)));
        }
        for (title, value) in details {
            if let Some(value) = value {
                say!("{title}: {value}");
            }
        }
        self.print_state();
    }

    fn print_state(&self) {
        let ended = if self.is_running() { None } else { self.last_update_date };
        let when = time(ended.unwrap_or(Stamp::now(None).epoch_ms));
        match (self.is_running(), self.progress >= 0.0) {
            (true, true) => return say!("{when}: {}  - {:.2} %", self.status, self.progress * 100.0),
            (true, false) => return say!("{when}: {}  - Progress is not available", self.status),
            (false, _) => say!("{when}: {} ", self.status),
        }
        if let Some(error) = &self.error_summary {
            say!("Exception: {error}");
        }
        for warning in &self.warnings {
            say!("Warning message: {warning}");
        }
        if self.status == Status::Succeeded.name() {
            say!("Counters:");
            for (group, counters) in &self.counters {
                say!("\t{group}");
                for (name, count) in counters {
                    say!("\t\t{name}: {count}");
                }
            }
            say!("Job executed successfully");
        }
    }
}
