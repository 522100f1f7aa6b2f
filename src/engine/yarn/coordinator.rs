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
use crate::connectors::shared::login::kind_of_url;
use crate::connectors::{DistributedLoad, Environment, Joining, Reading, SharedSplits, make_portable};
use crate::data::control::Totals;
use crate::data::error::{Error, Result};
use crate::data::hadoop::HadoopSpec;
use crate::data::schema::Column;
use crate::data::secret::Secrets;
use crate::data::yarn::{JOB_NAME, PROGRAM, YarnTrace};
use crate::engine::TransferSpec;
use crate::engine::joint::Shaping;
use crate::engine::run::Transferred;
use crate::engine::workers::{Written, add_keys};
use crate::storage::{self, HadoopSettings};

/// Each poll lists a file for every task that has begun.
const POLL_INTERVAL: Duration = Duration::from_millis(500);
const TASKS_FOR_A_LONGER_INTERVAL: usize = 500;
const TICKET_RENEWAL_INTERVAL: Duration = Duration::from_secs(60);

pub struct Coordinator<'a> {
    pub spec: &'a TransferSpec,
    pub environment: &'a Environment,
    pub shaping: Option<&'a Shaping>,
    /// Writes the run's journal entry again, with what the run now has on the cluster.
    pub write_journal: &'a dyn Fn() -> Result<()>,
}

impl Coordinator<'_> {
    /// Has tasks read and stage all splits, and hands the attempts that count to `load`.
    pub fn transfer(
        &self,
        reading: Reading,
        shared: SharedSplits,
        columns: &[Column],
        load: &mut dyn DistributedLoad,
    ) -> Result<Transferred> {
        let spec = self.spec;
        let Environment { context, codec_context, .. } = self.environment;
        let Reading { mut readers, mut plan, counted_rows, .. } = reading;
        let SharedSplits { snapshot, splits, details, tracking } = shared;
        // A reader keeps the snapshot alive for the tasks to join. Otherwise it would only hold locks.
        let is_joinable = matches!(snapshot, Joining::Joinable(_));
        readers.truncate(usize::from(is_joinable));

        let url = JobFolder::new_url(&spec.hadoop, context)?;
        context.control.set_yarn_trace(YarnTrace { folder: Some(url.clone()), application: None });
        (self.write_journal)()?;

        let tasks = assign(splits, &snapshot, spec);
        let task_count = tasks.len();
        let job = Job {
            folder: JobFolder::at(&url, &spec.hadoop, context)?,
            client: Client::new(&spec.hadoop, context)?,
            data_urls: data_urls(spec, load),
            spec,
            context,
        };
        let mut secrets = context.secrets.clone();
        let order = Order {
            version: VERSION.to_owned(),
            spec: job.spec_for_tasks(task_count, &mut secrets)?,
            watermark: plan.watermark.clone(),
            columns: columns.to_vec(),
            shaping: self.shaping.cloned(),
            source: details,
            tracking,
            load: load.share()?,
            folder: url,
            jars: Vec::new(),
            snapshot,
            tasks,
        };
        let reports = job.run(order, &secrets, self.write_journal);
        let done = job.end(reports, task_count)?;

        if !is_joinable {
            let snapshots: BTreeSet<_> = done.iter().flat_map(|done| done.snapshots.clone()).collect();
            plan.snapshots = snapshots.into_iter().collect();
        }
        // A task counts only if it reads all splits, and its count is then from the snapshot that it has read.
        let counted_rows = done.iter().find_map(|done| done.counted_rows).or(counted_rows);
        context.control.set_progress(done.iter().map(|done| done.totals).sum(), u64::MAX);
        let mut attempts = Vec::new();
        let mut all_keys = None;
        for Done { attempt, losses, rejects, keys, .. } in done {
            add_keys(&mut all_keys, keys);
            codec_context.losses.add(losses);
            for reject in rejects {
                codec_context.rejects.add(reject.place, Error::invalid(reject.reason), || reject.values)?;
            }
            attempts.push(attempt);
        }
        load.take_in(&attempts, &plan)?;
        let mut receipts: Vec<_> = attempts.into_iter().flat_map(|attempt| attempt.receipts).collect();
        receipts.sort_by_key(|receipt| receipt.part);
        Ok(Transferred { written: Written { receipts, keys: all_keys }, plan, counted_rows })
    }
}

/// The folders that tasks read and write, for whose file systems they need tokens or keys.
fn data_urls(spec: &TransferSpec, load: &dyn DistributedLoad) -> Vec<String> {
    [spec.source.capabilities().common.folder, load.staging_url()].into_iter().flatten().collect()
}

/// The value of `mapreduce.job.hdfs-servers`: each name service among these URLs, once.
fn hdfs_servers(urls: &[String]) -> String {
    let in_hdfs = urls.iter().filter(|url| storage::is_in_hdfs(url));
    let roots: BTreeSet<_> = in_hdfs.map(|url| url.split('/').take(3).collect::<Vec<_>>().join("/")).collect();
    Vec::from_iter(roots).join(",")
}

/// Deals the splits, each with its number, out to tasks.
fn assign(splits: Vec<String>, snapshot: &Joining, spec: &TransferSpec) -> Vec<Vec<(usize, String)>> {
    let mut count = splits.len();
    if !spec.source.capabilities().cuts_splits {
        // A folder may have far more files than the cluster should have tasks.
        count = count.min(spec.parallelism.connections.get().into());
    }
    if *snapshot == Joining::Fixed && count > 1 {
        if spec.safeguards.waive_snapshot {
            warn!(
                "Each task has its own snapshot, so a row whose split key changes meanwhile can be missed or repeated."
            );
        } else {
            info!(
                "One task reads all splits, since no other can join its snapshot. If the snapshot is waived, each split gets a task."
            );
            count = 1;
        }
    }
    let mut tasks = vec![Vec::new(); count];
    for (number, split) in splits.into_iter().enumerate() {
        tasks[number % count].push((number, split));
    }
    tasks
}

struct Job<'a> {
    folder: JobFolder,
    client: Client<'a>,
    /// The folders that tasks read and write.
    data_urls: Vec<String>,
    spec: &'a TransferSpec,
    context: &'a RunContext,
}

impl Job<'_> {
    /// Leaves a task only what the coordinator has not done already, and its share of each limit.
    fn spec_for_tasks(&self, tasks: usize, secrets: &mut Secrets) -> Result<TransferSpec> {
        let hadoop = storage::portable(&self.spec.hadoop, &self.data_urls, self.context, secrets)?;
        let mut spec = TransferSpec { hadoop, ..self.spec.clone() };
        for (role, login) in [("source", spec.source.login_mut()), ("sink", spec.sink.login_mut())] {
            if let Some(login) = login.filter(|login| kind_of_url(&login.url).is_some()) {
                make_portable(login, role, self.context, secrets)?;
            }
        }
        if tasks > 1 {
            spec.validate = false;
            spec.parallelism.connections = NonZeroU16::MIN;
        }
        let safeguards = &mut spec.safeguards;
        safeguards.ignore_open_transactions = true;
        safeguards.allow_schema_change = true;
        safeguards.retries = 0;
        safeguards.manifest_root.take_if(|root| root.starts_with("file:"));
        let at_once = tasks.min(self.spec.parallelism.connections.get().into()) as u64;
        for limit in [&mut safeguards.max_rows_per_second, &mut safeguards.max_bytes_per_second].into_iter().flatten() {
            *limit = NonZeroU64::new(limit.get() / at_once).unwrap_or(NonZeroU64::MIN);
        }
        Ok(spec)
    }

    /// The job's Hadoop settings: defaults, then the user's own, then those without which it would not work.
    fn settings(&self, hadoop: &HadoopSettings) -> BTreeMap<String, String> {
        let spec = self.spec;
        let mut urls = self.data_urls.clone();
        urls.push(self.folder.url(""));
        // Hadoop would fill in a `${...}`.
        let usual_name = || format!("Ladle: {} to {}", spec.source.title(), spec.sink.title()).replace('$', "");
        let usual = [
            (JOB_NAME, hadoop.get(JOB_NAME).unwrap_or_else(usual_name)),
            ("mapreduce.job.running.map.limit", spec.parallelism.connections.to_string()),
            ("mapreduce.map.maxattempts", (u16::from(spec.safeguards.retries) + 1).to_string()),
            // The container's memory is for Ladle, and Java only waits.
            ("mapreduce.map.java.opts", "-Xmx128m".to_owned()),
            // Where no size is set, Hadoop 3 derives the container's from the heap. This gives its usual 1 GiB.
            ("mapreduce.job.heap.memory-mb.ratio", "0.125".to_owned()),
            ("mapreduce.map.speculative", "false".to_owned()),
            ("mapreduce.job.hdfs-servers", hdfs_servers(&urls)),
        ];

        let fixed = [
            ("mapreduce.input.lineinputformat.linespermap", "1"),
            ("mapreduce.output.fileoutputformat.compress", "false"),
            ("mapreduce.fileoutputcommitter.marksuccessfuljobs", "true"),
            ("mapreduce.map.failures.maxpercent", "0"),
        ];
        let mut settings: BTreeMap<_, _> = usual.into_iter().map(|(key, value)| (key.to_owned(), value)).collect();
        settings.extend(spec.hadoop.overrides.clone());
        if self.context.is_for_a_caller() {
            // Hadoop copies its files' settings into the job, which belongs to the caller.
            settings.extend(storage::secret_settings(hadoop).map(|key| (key, "withheld".to_owned())));
        }
        settings.extend(fixed.map(|(key, value)| (key.to_owned(), value.to_owned())));
        settings
    }

    fn run(&self, mut order: Order, secrets: &Secrets, write_journal: &dyn Fn() -> Result<()>) -> Result<Vec<Report>> {
        let Self { spec, context, .. } = self;
        let hadoop = HadoopSettings::load(&spec.hadoop)?;
        let mut package = Package::new(self.client.folder(), hadoop.get(PROGRAM))?;
        if spec.source.capabilities().common.needs_jvm {
            order.jars = package.add_bridge(&context.java.jars)?;
        }
        self.folder.create(order.tasks.len())?;
        let files = package.finish(&order)?;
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
        let pause = POLL_INTERVAL * (1 + order.tasks.len() / TASKS_FOR_A_LONGER_INTERVAL) as u32;
        self.follow(&mut running, pause, write_journal)?;
        self.folder.reports()
    }

    fn follow(&self, running: &mut Running, pause: Duration, write_journal: &dyn Fn() -> Result<()>) -> Result<()> {
        let control = &self.context.control;
        let mut last_failure = None;
        let mut renewed = Instant::now();
        let mut looked = Instant::now();
        loop {
            let is_running = running.follow(POLL_INTERVAL / 5);
            self.note_application(running, write_journal)?;
            control.check()?;
            if is_running && looked.elapsed() < pause {
                continue;
            }
            looked = Instant::now();
            // The tasks go on through a NameNode's failover, and so does this.
            let failures = self.folder.take_failures().inspect_err(|error| debug!("{error}"));
            for failure in failures.unwrap_or_default() {
                if !failure.is_transient {
                    return Err(failure.error());
                }
                warn!("YARN may try a task again, since {}", last_failure.insert(failure.error()));
            }
            match self.folder.has_all_reports() {
                Ok(true) => return Ok(()),
                _ if is_running => {}
                Err(error) => return Err(error),
                Ok(false) => {
                    let said = || Error::connection(format!("YARN's job has failed: {}", running.last_output()));
                    return Err(last_failure.unwrap_or_else(said));
                }
            }
            if let Ok(all) = self.folder.progress() {
                control
                    .set_progress(all.iter().map(|it| it.totals).sum::<Totals>(), all.iter().map(|it| it.work).sum());
            }
            if renewed.elapsed() > TICKET_RENEWAL_INTERVAL {
                renewed = Instant::now();
                if let Err(error) = self.client.renew_ticket() {
                    warn!("{error}");
                }
            }
        }
    }

    fn note_application(&self, running: &Running, write_journal: &dyn Fn() -> Result<()>) -> Result<()> {
        let control = &self.context.control;
        let trace = control.yarn_trace().unwrap_or_default();
        let Some(application) = &running.application else { return Ok(()) };
        if trace.application == running.application {
            return Ok(());
        }
        if let Some(link) = &application.link {
            info!("Submitted application {}", application.id);
            info!("The url to track the job: {link}");
        }
        control.set_yarn_trace(YarnTrace { application: Some(application.clone()), ..trace });
        write_journal()
    }

    /// Leaves nothing on the cluster, and gives one report for each task.
    fn end(&self, reports: Result<Vec<Report>>, tasks: usize) -> Result<Vec<Done>> {
        let control = &self.context.control;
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
        if !done.iter().map(|done| done.task).eq(0..tasks) {
            return Err(Error::internal(format_args!("the job's reports are not those of {tasks} tasks")));
        }
        Ok(done)
    }
}

fn clear(folder: &JobFolder, client: &Client, trace: &YarnTrace, is_over: bool) -> Result<()> {
    if !is_over && let Some(application) = &trace.application {
        match client.kill(application) {
            Ok(()) => info!("YARN's {} has ended.", application.id),
            // Without a link it may never have been submitted.
            Err(error) if application.link.is_none() => debug!("{error}"),
            Err(error) => warn!("Cannot kill {}, whose tasks will end by themselves: {error}", application.id),
        }
    }
    folder.remove()
}

/// Kills the job of a run that has died, and removes its folder.
pub fn end_job(trace: &YarnTrace, hadoop: &HadoopSpec, context: &RunContext) -> Result<()> {
    let Some(url) = &trace.folder else { return Ok(()) };
    let folder = JobFolder::at(url, hadoop, context)?;
    clear(&folder, &Client::new(hadoop, context)?, trace, folder.is_gone() || folder.has_all_reports()?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::connectors::files::config::FileSourceSpec;
    use crate::connectors::hive::config::{HiveSinkSpec, HiveTable};
    use crate::connectors::{Attempt, ReadPlan, SinkSpec, SourceSpec};
    use crate::formats::options::FileFormat;

    struct StagedIn(&'static str);

    impl DistributedLoad for StagedIn {
        fn staging_url(&self) -> Option<String> {
            Some(self.0.to_owned())
        }

        fn share(&mut self) -> Result<serde_json::Value> {
            unreachable!()
        }

        fn take_in(&mut self, _attempts: &[Attempt], _plan: &ReadPlan) -> Result<()> {
            unreachable!()
        }
    }

    #[test]
    fn tasks_get_tokens_and_keys_for_the_folders_that_they_use_and_not_for_a_title() {
        let source = SourceSpec::Files(FileSourceSpec::new("s3a://inbox/orders".to_owned(), FileFormat::Parquet));
        let sink = SinkSpec::Hive(HiveSinkSpec::new(HiveTable::new(None, "orders")));
        let spec = TransferSpec::new(source, sink, "UTC".to_owned(), HadoopSpec::default());
        let mut urls = data_urls(&spec, &StagedIn("hdfs://warehouse/shop.db/orders"));
        assert_eq!(urls.iter().filter_map(|url| storage::bucket_of(url)).collect::<Vec<_>>(), ["inbox"]);
        urls.extend(["hdfs://home:8020/user/ann/job", "hdfs://warehouse/other"].map(str::to_owned));
        assert_eq!(hdfs_servers(&urls), "hdfs://home:8020,hdfs://warehouse");
    }
}
