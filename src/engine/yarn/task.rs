//! `ladle task`: one attempt at one task. Hadoop Streaming gives it a line with its number, and keeps what it prints.

use std::io::{self, Write};
use std::sync::mpsc;
use std::time::Duration;
use std::{fs, thread};

use tracing::{error, warn};

use super::job_folder::JobFolder;
use super::messages::{Done, Failure, ORDER, Order, Progress, Report, SECRETS, VERSION};
use crate::bridge::Java;
use crate::connectors::RunContext;
use crate::connectors::{Assignment, Attempt, Environment, Load, LoadStart, Reader, Role, RunOptions, SharedSplits};
use crate::data::control::Control;
use crate::data::error::{Error, Result};
use crate::data::losses::Losses;
use crate::engine::mapping::Mapping;
use crate::engine::workers::Written;
use crate::engine::{plan, workers};
use crate::storage::{self, TokenFile};

const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(2);

/// Tells whether Hadoop is to keep its report.
pub fn run() -> bool {
    let on_this_node = |error: Error| {
        error.within(format_args!("a task on {}", nix::unistd::gethostname().unwrap_or_default().display()))
    };
    let report = match Task::read().map_err(on_this_node) {
        Err(error) => Report::Failed(Failure::new(&error)),
        Ok(task) => match task.perform().map_err(on_this_node) {
            Ok(done) => Report::Done(done.into()),
            Err(error) => {
                error!("{error}");
                let failure = Failure::new(&error);
                // Where that cannot be told, the report is the only way to the user.
                if task.folder.tell_failure(task.attempt, &failure).is_ok()
                    || failure.is_transient
                    || task.folder.is_gone()
                {
                    return false;
                }
                Report::Failed(failure)
            }
        },
    };
    writeln!(io::stdout(), "{}", serde_json::json!(report)).is_ok()
}

struct Task {
    order: Order,
    number: usize,
    attempt: u64,
    context: RunContext,
    folder: JobFolder,
}

impl Task {
    fn read() -> Result<Self> {
        let line = io::read_to_string(io::stdin()).map_err(storage::from_io)?;
        let order: serde_json::Value = serde_json::from_slice(&fs::read(ORDER).unwrap_or_default())
            .map_err(|_| Error::invalid("this command is for the tasks of --executor yarn"))?;
        if order["version"] != VERSION {
            return Err(Error::invalid(format!("it has Ladle {VERSION}, and the job is from {}", order["version"]))
                .and("Replace the program that ladle.yarn.program names"));
        }
        let order: Order = serde_json::from_value(order).map_err(Error::internal)?;
        let number = line.split_whitespace().last().and_then(|number| number.parse().ok());
        let number =
            number.filter(|number| *number < order.tasks.len()).ok_or_else(|| Error::internal("no task is named"))?;
        let secrets = TokenFile::own()?.and_then(|file| serde_json::from_str(file.secrets().get(SECRETS)?).ok());
        let mut context = RunContext::of_this_process();
        context.secrets = secrets.ok_or_else(|| Error::invalid("the job's credentials have not reached it"))?;
        context.java = Java::new(order.jars.iter().map(Into::into).collect());
        let folder = JobFolder::at(&order.folder, &order.spec.hadoop, &context)?;
        Ok(Self { order, number, attempt: uuid::Uuid::new_v4().as_u64_pair().1 >> 2, context, folder })
    }

    fn perform(&self) -> Result<Done> {
        let control = self.context.control.as_ref();
        let (working, ended) = mpsc::channel::<()>();
        let first = self.progress(control);
        self.folder.tell_progress(None, first)?;
        thread::scope(|scope| {
            scope.spawn(move || self.send_heartbeats(first, &ended));
            let _working = working;
            workers::guarded(control, || self.transfer())
        })
    }

    fn progress(&self, control: &Control) -> Progress {
        Progress {
            task: self.number as u64,
            attempt: self.attempt,
            totals: control.totals(),
            work: control.work_done(),
        }
    }

    fn send_heartbeats(&self, mut told: Progress, ended: &mpsc::Receiver<()>) {
        let control = &self.context.control;
        let mut is_working = true;
        let mut counted = told.totals;
        while is_working {
            is_working = ended.recv_timeout(HEARTBEAT_INTERVAL) == Err(mpsc::RecvTimeoutError::Timeout);
            let now = self.progress(control);
            let rows = now.totals.rows.saturating_sub(counted.rows);
            let bytes = now.totals.bytes - counted.bytes;
            // Without such lines, Hadoop ends a task as hung.
            let lines = format!("reporter:counter:Ladle,Rows,{rows}\nreporter:counter:Ladle,Bytes,{bytes}\n");
            let _ = writeln!(io::stderr(), "{lines}reporter:status:{} rows", now.totals.rows);
            counted = now.totals;
            if self.folder.is_gone() {
                control.stop();
                continue;
            }
            match self.folder.tell_progress(Some(told), now) {
                Ok(()) => told = now,
                Err(error) => warn!("{error}"),
            }
        }
    }

    fn environment(&self) -> Result<Environment> {
        let Order { spec, shaping, .. } = &self.order;
        let options = RunOptions { role: Role::Task, ..spec.options() };
        let mut environment = plan::environment(options, Losses::accepting(&spec.accepted()), &self.context)?;
        if let Some(shaping) = shaping {
            environment.codec_context.masks = shaping.masks(&self.context.secrets)?.into();
        }
        Ok(environment)
    }

    fn transfer(&self) -> Result<Done> {
        let Order { spec, watermark, columns, shaping, snapshot, source, tracking, load, .. } = &self.order;
        let (numbers, splits): (Vec<_>, _) = self.order.tasks[self.number].iter().cloned().unzip();
        let environment = self.environment()?;
        let shared =
            SharedSplits { snapshot: snapshot.clone(), splits, details: source.clone(), tracking: tracking.clone() };
        let assignment = Assignment { shared, watermark: watermark.clone() };
        let mut source = spec.source.connect(&spec.sink.wanted(), Some(&assignment), &environment)?;
        let target = spec.sink.distributed().ok_or_else(|| Error::internal("tasks cannot write to this target"))?;
        let mut sink = target.connect_task(&spec.source.profile(), load, self.attempt, &environment)?;
        let description = source.describe(sink.target(), None)?;
        let mapping = match shaping {
            Some(shaping) => shaping.mapping(&description.columns, sink.as_ref(), spec, &environment)?,
            None => {
                let mut mapping = Mapping::new(description.columns.clone(), sink.target(), spec, &environment)?;
                // The coordinator has chosen their decimals.
                for position in mapping.unsized_numbers().into_iter().filter(|position| *position < columns.len()) {
                    mapping.retype(position, columns[position].kind, &environment.codec_context);
                }
                mapping
            }
        };
        sink.check(mapping.target_columns(), &description)?;
        let reading = source.open()?;
        if mapping.target_columns() != columns || reading.splits.len() != numbers.len() {
            return Err(Error::database("the source has changed since the run began. Run it again"));
        }
        let mut load = sink.begin(&LoadStart { columns, plan: &reading.plan, is_journalled: false })?;
        let Written { receipts, keys } = match stage(reading.readers, &numbers, &mapping, load.as_mut(), &environment) {
            Ok(written) => written,
            Err(error) => {
                // What it cannot remove goes with the run's stage.
                if let Err(left) = load.abort() {
                    warn!("{left}");
                }
                return Err(error);
            }
        };
        Ok(Done {
            task: self.number,
            attempt: Attempt { number: self.attempt, receipts, record: load.recovery_record() },
            keys,
            totals: self.context.control.totals(),
            losses: environment.codec_context.losses.counted(),
            rejects: environment.codec_context.rejects.take(),
            counted_rows: reading.counted_rows,
            snapshots: reading.plan.snapshots,
        })
    }
}

/// Writes one part for each split, and leaves the rows where the coordinator can take them in.
fn stage(
    readers: Vec<Box<dyn Reader>>,
    numbers: &[usize],
    mapping: &Mapping,
    load: &mut dyn Load,
    environment: &Environment,
) -> Result<Written> {
    let written = workers::transfer(readers, numbers.len(), numbers, mapping, load, environment)?;
    load.prepare(&written.receipts)?;
    load.commit()?;
    Ok(written)
}
