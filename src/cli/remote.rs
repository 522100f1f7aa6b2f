//! `--server`: has a server run the transfer, and follows it as if it ran here.

use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use serde_json::json;
use tracing::{info, warn};

use super::progress::Progress;
use crate::client::Http;
use crate::data::control::{Control, Totals, lock};
use crate::data::error::{Error, ErrorKind, Result};
use crate::data::hadoop::HadoopSpec;
use crate::data::report::Report;
use crate::data::submission::Status;
use crate::engine::RunContext;
use crate::engine::{Summary, TransferSpec};
use crate::server::api::run_bodies::{Run, RunLog};
use crate::sqoop::remote::{Connect, Remote, ServerUrl};
use crate::storage;

const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);
/// Long enough for a server to restart, after which it knows what became of the run.
const OUTAGE_TIMEOUT: Duration = Duration::from_secs(120);

pub fn transfer(server: &ServerUrl, spec: TransferSpec, context: &RunContext, progress: &Progress) -> Result<Summary> {
    let api = server.with_api("/api/v1");
    let body = json!(for_server(spec, context, server)?);
    let mut client = Http.connect(api.clone(), context.users_tickets.clone(), None)?;
    let run: Run = client.call_with_ticket("POST", "runs", Some(&body))?;
    let place = format!("{api}/runs/{}", run.id);
    info!("Running on the server as {place}");

    let latest = Mutex::new((Totals::default(), None));
    let mut follower = Follower { client, control: &context.control, id: run.id };
    let run = progress.show_during(|| *lock(&latest), || follower.follow(|state| *lock(&latest) = state));
    let run = run.map_err(|error| error.and(format_args!("The run may go on: see {place} before you run it again")))?;
    if run.status == Status::Succeeded {
        let totals = Totals { rows: run.rows, bytes: run.bytes };
        return Ok(Summary { totals, watermark: run.watermark, ..Summary::default() });
    }
    // The report has the hint apart from the message, so that the command line can name flags in it.
    let reported = follower.get::<Report>("/report").ok().and_then(|report| report.error);
    match reported {
        Some(error) if error.hint.is_some() => Err(error.into()),
        _ => Err(Error::invalid(run.error.unwrap_or_default())),
    }
}

/// The server has its own Hadoop files, and takes a password among the properties.
fn for_server(mut spec: TransferSpec, context: &RunContext, server: &ServerUrl) -> Result<TransferSpec> {
    let HadoopSpec { mut overrides, secret_overrides, .. } = spec.hadoop;
    if !secret_overrides.is_empty() && !server.is_private() {
        warn!("Without https://, the key for S3 can be read on its way to the server.");
    }
    for (key, reference) in secret_overrides {
        overrides.insert(key, context.secrets.reveal(&reference)?.to_owned());
    }
    overrides.retain(|key, _| ![storage::PROVIDERS, storage::STORE_PASSWORD_FILE].contains(&key.as_str()));
    spec.hadoop = HadoopSpec { overrides, ..HadoopSpec::default() };
    for database in spec.source.login_mut().into_iter().chain(spec.sink.login_mut()) {
        if !database.secret_properties.is_empty() && !server.is_private() {
            warn!("Without https://, the database's password can be read on its way to the server.");
        }
        for (name, reference) in std::mem::take(&mut database.secret_properties) {
            database.properties.insert(name, context.secrets.reveal(&reference)?.to_owned());
        }
    }
    Ok(spec)
}

struct Follower<'a> {
    client: Box<dyn Remote>,
    control: &'a Control,
    id: i64,
}

impl Follower<'_> {
    /// Shows the run's log and progress until the run has ended.
    fn follow(&mut self, show: impl Fn((Totals, Option<f64>))) -> Result<Run> {
        let mut pause = FIRST_PAUSE;
        let mut lines_shown = 0;
        let mut is_told_to_stop = false;
        loop {
            if self.control.is_stopped() && !is_told_to_stop {
                // A refusal means that the run has ended meanwhile, and its status will tell how.
                let told = self.client.call::<Run>("POST", &format!("runs/{}/stop", self.id), None);
                is_told_to_stop = !told.is_err_and(|error| error.kind == ErrorKind::Connection);
            }
            let run: Run = self.get("")?;
            for line in self.get::<RunLog>(&format!("/log?skip={lines_shown}"))?.lines {
                lines_shown += 1;
                match line.level.as_str() {
                    "INFO" => info!("{}", line.message),
                    "WARN" => warn!("{}", line.message),
                    // The run's own error, which is reported last.
                    _ => {}
                }
            }
            if !run.status.is_running() {
                return Ok(run);
            }
            show((Totals { rows: run.rows, bytes: run.bytes }, run.progress));
            thread::sleep(pause);
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    fn get<T: DeserializeOwned>(&mut self, part: &str) -> Result<T> {
        let started = Instant::now();
        let mut is_reported = false;
        loop {
            match self.client.get(&format!("runs/{}{part}", self.id)) {
                Err(error) if error.kind == ErrorKind::Connection && started.elapsed() < OUTAGE_TIMEOUT => {
                    if !is_reported {
                        warn!("Waiting up to {OUTAGE_TIMEOUT:?} for the server: {error}");
                        is_reported = true;
                    }
                    thread::sleep(LONGEST_PAUSE);
                }
                answered => return answered,
            }
        }
    }
}
