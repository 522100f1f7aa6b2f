//! Submits a run's splits as a job, follows it, and takes in what its tasks have written.

use std::collections::{BTreeMap, BTreeSet};
use std::num::{NonZeroU16, NonZeroU64};
use std::time::{Duration, Instant};

use tracing::{debug, info, warn};

use super::client::{Client, Running};
use super::job_folder::{JobFolder, REPORTS, TASKS};
use super::messages::{Done, Order, Report, SECRETS, VERSION};
use super::package::{MAPPER, Package};
use crate::connectors::RunContext;
use crate::connectors::{Environment, Load, Reading, Receipt, SourceSpec};
use crate::data::control::{Totals, lock};
use crate::data::error::{Error, Result};
use crate::data::hadoop::HadoopSpec;
use crate::data::schema::Column;
use crate::data::secret::Secrets;
use crate::data::yarn::{JOB_NAME, Joining, PROGRAM, Sharing, YarnTrace};
use crate::engine::TransferSpec;
use crate::storage::{self, HadoopSettings};

/// Each look lists a file for every task that has begun.
const BETWEEN_LOOKS: Duration = Duration::from_millis(500);
const TASKS_FOR_ANOTHER_PAUSE: usize = 500;
const BETWEEN_TICKETS: Duration = Duration::from_secs(60);

/// Gives the receipts in order, and any count of the source's that a task has made. `record` writes the journal.
pub fn transfer(
    mut reading: Reading,
    columns: &[Column],
    load: &mut dyn Load,
    environment: &Environment,
    record: &dyn Fn() -> Result<()>,
) -> Result<(Vec<Receipt>, Option<u64>)> {
    let Environment { spec, context, .. } = environment;
    let Sharing { snapshot, pieces } = std::mem::take(&mut reading.sharing);
    let is_joinable = matches!(snapshot, Joining::Joinable(_));
    let _snapshots_holder = std::mem::take(&mut reading.readers).into_iter().find(|_| is_joinable);
    let tasks = deal(pieces, &snapshot, spec);
    let url = JobFolder::new_url(&spec.hadoop, context)?;
    context.control.set_yarn_trace(YarnTrace { folder: Some(url.clone()), application: None });
    record()?;

    let job = Job::new(&url, environment)?;
    let secrets = &mut context.secrets.clone();
    let source = lock(&environment.findings).for_tasks.clone();
    let order = Order {
        version: VERSION.to_owned(),
        spec: for_tasks(environment, tasks.len(), secrets)?,
        mark: reading.mark,
        columns: columns.to_vec(),
        source,
        load: load.share_out()?,
        folder: url,
        jars: Vec::new(),
        snapshot,
        tasks,
    };
    let count = order.tasks.len();
    let reports = job.run(order, secrets, record);
    let done = job.end(reports, count)?;
    if !is_joinable {
        let snapshots: BTreeSet<_> = done.iter().flat_map(|done| done.snapshots.clone()).collect();
        lock(&environment.findings).snapshots = snapshots.into_iter().collect();
    }
    let counted_rows = done.iter().find_map(|done| done.counted_rows);
    take_in(done, load, environment).map(|receipts| (receipts, counted_rows))
}

fn deal(pieces: Vec<String>, snapshot: &Joining, spec: &TransferSpec) -> Vec<Vec<(usize, String)>> {
    let count = match (&spec.source, snapshot) {
        (_, Joining::Fixed) if !spec.safeguards.waive_snapshot => {
            if pieces.len() > 1 {
                info!(
                    "One task reads all splits, since no other can join its snapshot. --no-snapshot gives each its own."
                );
            }
            1
        }
        (SourceSpec::Database(_), _) => pieces.len(),
        _ => pieces.len().min(spec.parallelism.connections.get().into()),
    };
    if *snapshot == Joining::Fixed && count > 1 {
        warn!("Each task has its own snapshot, so a row whose split key changes meanwhile can be missed or repeated.");
    }
    let mut tasks = vec![Vec::new(); count];
    pieces.into_iter().enumerate().for_each(|piece| tasks[piece.0 % count].push(piece));
    tasks
}

/// Leaves a task only what the coordinator has not done already, and its part of each limit.
fn for_tasks(
    Environment { spec, context, .. }: &Environment,
    tasks: usize,
    secrets: &mut Secrets,
) -> Result<TransferSpec> {
    let places = [spec.source.title(), spec.sink.title()];
    let buckets: Vec<_> = places.iter().filter_map(|url| storage::bucket_of(url)).collect();
    let mut own = TransferSpec {
        hadoop: storage::portable(&spec.hadoop, &buckets, context, secrets)?,
        ..TransferSpec::clone(spec)
    };
    if tasks > 1 {
        own.validate = false;
        own.parallelism.connections = NonZeroU16::MIN;
    }
    let safeguards = &mut own.safeguards;
    let at_once = tasks.min(spec.parallelism.connections.get().into()) as u64;
    safeguards.ignore_open_transactions = true;
    safeguards.allow_schema_change = true;
    safeguards.retries = 0;
    safeguards.manifest_root.take_if(|root| root.starts_with("file:"));
    for limit in [&mut safeguards.max_rows_per_second, &mut safeguards.max_bytes_per_second].into_iter().flatten() {
        *limit = NonZeroU64::new(limit.get() / at_once).unwrap_or(NonZeroU64::MIN);
    }
    Ok(own)
}

fn take_in(done: Vec<Done>, load: &mut dyn Load, environment: &Environment) -> Result<Vec<Receipt>> {
    let Environment { conventions, context, .. } = environment;
    let mut attempts = Vec::new();
    context.control.set_progress(done.iter().map(|done| done.totals).sum(), u64::MAX);
    for Done { attempt, losses, rejects, .. } in done {
        conventions.losses.add(losses);
        rejects.into_iter().try_for_each(|it| conventions.rejects.add(it.place, it.reason, || it.values))?;
        attempts.push(attempt);
    }
    load.take_in(&attempts)?;
    let mut receipts: Vec<_> = attempts.into_iter().flat_map(|attempt| attempt.receipts).collect();
    receipts.sort_by_key(|receipt| receipt.part);
    Ok(receipts)
}

struct Job<'a> {
    folder: JobFolder,
    client: Client<'a>,
    environment: &'a Environment,
}

impl<'a> Job<'a> {
    fn new(url: &str, environment: &'a Environment) -> Result<Self> {
        let Environment { spec, context, .. } = environment;
        Ok(Self {
            folder: JobFolder::at(url, &spec.hadoop, context)?,
            client: Client::new(&spec.hadoop, context)?,
            environment,
        })
    }

    /// Defaults, then the user's own, then those without which it would not work.
    fn settings(&self, hadoop: &HadoopSettings) -> BTreeMap<String, String> {
        let spec = &self.environment.spec;
        let places = [spec.source.title(), spec.sink.title(), self.folder.url("")];
        let clusters = places.iter().filter(|url| url.starts_with("hdfs:") || url.starts_with("viewfs:"));
        let clusters: BTreeSet<_> = clusters.map(|url| url.split('/').take(3).collect::<Vec<_>>().join("/")).collect();
        let usual = [
            // Hadoop would fill in a `${...}`.
            (JOB_NAME, format!("Ladle: {} to {}", spec.source.title(), spec.sink.title()).replace('$', "")),
            ("mapreduce.job.running.map.limit", spec.parallelism.connections.to_string()),
            ("mapreduce.map.maxattempts", (u16::from(spec.safeguards.retries) + 1).to_string()),
            // The container's memory is for Ladle, and Java only waits.
            ("mapreduce.map.java.opts", "-Xmx128m".to_owned()),
            ("mapreduce.map.speculative", "false".to_owned()),
            ("mapreduce.job.hdfs-servers", Vec::from_iter(clusters).join(",")),
        ];
        let in_files = |key: &str| hadoop.get(key).filter(|_| key == JOB_NAME);
        let usual = usual.into_iter().map(|(key, value)| (key.to_owned(), in_files(key).unwrap_or(value)));
        let fixed = [
            ("mapreduce.input.lineinputformat.linespermap", "1"),
            ("mapreduce.output.fileoutputformat.compress", "false"),
            ("mapreduce.fileoutputcommitter.marksuccessfuljobs", "true"),
            ("mapreduce.map.failures.maxpercent", "0"),
        ];
        // Hadoop copies its files' settings into the job, which belongs to the caller.
        let withheld = storage::secret_settings(hadoop).filter(|_| self.environment.context.is_for_a_caller());
        usual
            .chain(spec.hadoop.overrides.clone())
            .chain(withheld.map(|key| (key, "withheld".to_owned())))
            .chain(fixed.map(|(key, value)| (key.to_owned(), value.to_owned())))
            .collect()
    }

    fn run(&self, mut order: Order, secrets: &Secrets, record: &dyn Fn() -> Result<()>) -> Result<Vec<Report>> {
        let Environment { spec, context, .. } = self.environment;
        let hadoop = HadoopSettings::load(&spec.hadoop)?;
        let mut package = Package::new(self.client.folder(), hadoop.get(PROGRAM))?;
        if matches!(&spec.source, SourceSpec::Database(source) if source.database.is_bridged()) {
            order.jars = package.add_bridge(&context.java.jars)?;
        }
        self.folder.create(order.tasks.len())?;
        let files = package.seal(&order)?;
        let input = self.folder.url(TASKS);
        let output = self.folder.url(REPORTS);
        let arguments = [
            ["-files", &files],
            ["-input", &input],
            ["-inputformat", "org.apache.hadoop.mapred.lib.NLineInputFormat"],
            ["-output", &output],
            ["-mapper", MAPPER],
            ["-numReduceTasks", "0"],
        ];
        info!("Submitting to YARN: tasks {}", order.tasks.len());
        let credentials = serde_json::json!({ SECRETS: serde_json::json!(secrets).to_string() });
        let mut running = self.client.submit(&self.settings(&hadoop), arguments.as_flattened(), &credentials)?;
        let pause = BETWEEN_LOOKS * (1 + order.tasks.len() / TASKS_FOR_ANOTHER_PAUSE) as u32;
        self.follow(&mut running, pause, record).and_then(|()| self.folder.reports())
    }

    fn follow(&self, running: &mut Running, pause: Duration, record: &dyn Fn() -> Result<()>) -> Result<()> {
        let control = &self.environment.context.control;
        let mut last_failure = None;
        let mut renewed = Instant::now();
        let mut looked = Instant::now();
        loop {
            let is_running = running.follow(BETWEEN_LOOKS / 5);
            self.note_application(running, record)?;
            control.check()?;
            if is_running && looked.elapsed() < pause {
                continue;
            }
            looked = Instant::now();
            // The tasks go on through a NameNode's failover, and so does this.
            for failure in self.folder.take_failures().inspect_err(|error| debug!("{error}")).unwrap_or_default() {
                if !failure.may_pass {
                    return Err(failure.error());
                }
                warn!("YARN may try a task again, since {}", last_failure.insert(failure.error()));
            }
            match self.folder.has_all_reports() {
                Ok(true) => return Ok(()),
                _ if is_running => {}
                Err(error) => return Err(error),
                Ok(false) => {
                    let said = || Error::connection(format!("YARN's job has failed: {}", running.last_words()));
                    return Err(last_failure.unwrap_or_else(said));
                }
            }
            if let Ok(all) = self.folder.progress() {
                control
                    .set_progress(all.iter().map(|it| it.totals).sum::<Totals>(), all.iter().map(|it| it.work).sum());
            }
            if renewed.elapsed() > BETWEEN_TICKETS {
                renewed = Instant::now();
                self.client.renew_ticket().unwrap_or_else(|error| warn!("{error}"));
            }
        }
    }

    fn note_application(&self, running: &Running, record: &dyn Fn() -> Result<()>) -> Result<()> {
        let control = &self.environment.context.control;
        let trace = control.yarn_trace().unwrap_or_default();
        let Some(application) = running.application.as_ref().filter(|_| trace.application != running.application)
        else {
            return Ok(());
        };
        if let Some(link) = &application.link {
            info!("Submitted application {}", application.id);
            info!("The url to track the job: {link}");
        }
        control.set_yarn_trace(YarnTrace { application: Some(application.clone()), ..trace });
        record()
    }

    /// Leaves nothing on the cluster, and gives one report for each task.
    fn end(&self, reports: Result<Vec<Report>>, tasks: usize) -> Result<Vec<Done>> {
        let control = &self.environment.context.control;
        let trace = control.yarn_trace().unwrap_or_default();
        let is_over = self.folder.has_all_reports().unwrap_or_default();
        match clear(&self.folder, &self.client, &trace, is_over) {
            Ok(()) => control.set_yarn_trace(YarnTrace { folder: None, ..trace }),
            Err(error) => warn!("{error}"),
        }
        let done = |report| match report {
            Report::Done(done) => Ok(*done),
            Report::Failed(failure) => Err(failure.error()),
        };
        let mut done = reports?.into_iter().map(done).collect::<Result<Vec<_>>>()?;
        done.sort_by_key(|done| done.task);
        let is_whole = done.iter().map(|done| done.task).eq(0..tasks);
        is_whole
            .then_some(done)
            .ok_or_else(|| Error::internal(format_args!("the job's reports are not those of {tasks} tasks")))
    }
}

fn clear(folder: &JobFolder, client: &Client, trace: &YarnTrace, is_over: bool) -> Result<()> {
    if let Some(application) = trace.application.as_ref().filter(|_| !is_over) {
        match client.kill(application) {
            Ok(()) => info!("YARN's {} has ended.", application.id),
            // Without a link it may never have been submitted.
            Err(error) if application.link.is_none() => debug!("{error}"),
            Err(error) => warn!("Cannot kill {}, whose tasks will end by themselves: {error}", application.id),
        }
    }
    folder.remove()
}

/// For a run that has died.
pub fn end_job(trace: &YarnTrace, hadoop: &HadoopSpec, context: &RunContext) -> Result<()> {
    let Some(url) = &trace.folder else { return Ok(()) };
    let folder = JobFolder::at(url, hadoop, context)?;
    clear(&folder, &Client::new(hadoop, context)?, trace, folder.is_gone() || folder.has_all_reports()?)
}
