//! `ladle task`: one attempt at one task. Hadoop Streaming gives it a line with its number, and keeps what it prints.

use std::io::{self, Write};
use std::sync::{Arc, mpsc};
use std::time::Duration;
use std::{fs, thread};

use tracing::{error, warn};

use super::job_folder::JobFolder;
use super::messages::{Done, Failure, ORDER, Order, Progress, Report, SECRETS, VERSION};
use crate::bridge::Java;
use crate::connectors::Attempt;
use crate::connectors::RunContext;
use crate::data::control::{Control, lock};
use crate::data::error::{Error, Result};
use crate::data::yarn::{Share, Sharing};
use crate::engine::{Plan, environment, workers};
use crate::storage::TokenFile;

const BETWEEN_SIGNS_OF_LIFE: Duration = Duration::from_secs(2);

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
                if task.folder.tell_failure(task.attempt, &failure).is_ok() || failure.may_pass || task.folder.is_gone()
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
        let line = io::read_to_string(io::stdin()).map_err(Error::storage)?;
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
            scope.spawn(move || self.show_life(first, &ended));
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

    fn show_life(&self, mut told: Progress, ended: &mpsc::Receiver<()>) {
        let control = &self.context.control;
        let mut is_working = true;
        let mut counted = told.totals;
        while is_working {
            is_working = ended.recv_timeout(BETWEEN_SIGNS_OF_LIFE) == Err(mpsc::RecvTimeoutError::Timeout);
            let now = self.progress(control);
            let [rows, bytes] = [now.totals.rows.saturating_sub(counted.rows), now.totals.bytes - counted.bytes];
            // Without such lines, Hadoop ends a task as hung.
            let lines = format!("reporter:counter:Ladle,Rows,{rows}\nreporter:counter:Ladle,Bytes,{bytes}\n");
            let _ = writeln!(io::stderr(), "{lines}reporter:status:{} rows", now.totals.rows);
            counted = now.totals;
            if self.folder.is_gone() {
                control.stop();
            } else if self.folder.tell_progress(Some(told), now).inspect_err(|error| warn!("{error}")).is_ok() {
                told = now;
            }
        }
    }

    fn transfer(&self) -> Result<Done> {
        let Order { spec, mark, columns, snapshot, tasks, source, load, .. } = &self.order;
        let (numbers, pieces): (Vec<_>, _) = tasks[self.number].iter().cloned().unzip();
        let mut environment = environment(spec, &self.context)?;
        let parts = numbers.len();
        let share = Share { splits: Sharing { snapshot: snapshot.clone(), pieces }, numbers, load: load.clone() };
        environment.share = Some(Arc::new(share));
        lock(&environment.findings).mark.clone_from(mark);
        lock(&environment.findings).for_tasks.clone_from(source);
        let Plan { environment, source, sink, mapping } = Plan::of(environment)?;
        let reading = source.open()?;
        if mapping.target_columns() != columns || reading.splits.len() != parts {
            return Err(Error::database("the source has changed since the run began. Run it again"));
        }
        let mut load = sink.begin_attempt(columns, self.attempt)?;
        let counted_rows = reading.counted_rows;
        let written = workers::transfer(reading, parts, &mapping, load.as_ref(), &environment)
            .and_then(|receipts| load.prepare(&receipts).and_then(|()| load.commit()).map(|()| receipts));
        let receipts = written.inspect_err(|_| drop(load.abort()))?;
        let snapshots = lock(&environment.findings).snapshots.clone();
        Ok(Done {
            task: self.number,
            attempt: Attempt { number: self.attempt, receipts, footprint: load.footprint() },
            totals: self.context.control.totals(),
            losses: environment.conventions.losses.counted(),
            rejects: environment.conventions.rejects.take(),
            counted_rows,
            snapshots,
        })
    }
}
