//! The order in which a job's tables run, and what each of them gets.

use std::collections::HashMap;
use std::num::NonZeroU64;
use std::sync::{Mutex, mpsc};
use std::time::Duration;

use super::*;
use crate::data::control::lock;
use crate::data::error::ErrorKind;
use crate::runner::{TableRun, run_tables};

/// The tables `small1` and `small2` are known to be small, and the size of `unknown` is not known.
fn run_all(threads: u16, context: &RunContext, run: impl Fn(TableRun) -> Result<()> + Sync) -> Result<()> {
    let mut job = Job { tables: ["large", "small1", "unknown", "small2"].map(Table::named).into(), ..Job::default() };
    job.parallelism.is_automatic = true;
    job.safeguards.max_rows_per_second = NonZeroU64::new(100);
    job.safeguards.max_bytes_per_second = NonZeroU64::new(1);
    let sizes = [("large", 1 << 30), ("small1", 0), ("small2", 1 << 20)];
    let sizes = HashMap::from(sizes.map(|(name, bytes)| (name.to_owned(), bytes)));
    run_tables(&job, &sizes, threads, context, &run)
}

#[test]
fn small_tables_share_the_jobs_limits_and_large_ones_have_them_alone() {
    let seen = Mutex::new(Vec::new());
    run_all(2, &RunContext::of_this_process(), |TableRun { job, table, context, is_alone }| {
        assert_eq!(is_alone, !table.name.starts_with("small"));
        assert_eq!(job.parallelism.connections.get(), if is_alone { 4 } else { 1 });
        assert_eq!(job.parallelism.is_automatic, is_alone);
        assert_eq!(job.safeguards.max_rows_per_second.unwrap().get(), if is_alone { 100 } else { 50 });
        assert_eq!(job.safeguards.max_bytes_per_second.unwrap().get(), 1);
        assert_eq!(context.spare_connections.is_none(), is_alone);
        lock(&seen).push(table.name.clone());
        Ok(())
    })
    .unwrap();
    let mut seen = seen.into_inner().unwrap();
    seen[..2].sort();
    assert_eq!(seen, ["small1", "small2", "large", "unknown"]);
}

#[test]
fn small_tables_run_side_by_side() {
    let (sender, receiver) = mpsc::channel();
    let receiver = Mutex::new(receiver);
    run_all(2, &RunContext::of_this_process(), |turn| match turn.table.name.as_str() {
        "small1" => lock(&receiver).recv_timeout(Duration::from_secs(30)).map_err(Error::internal),
        _ => sender.send(()).map_err(Error::internal),
    })
    .unwrap();
}

#[test]
fn no_table_starts_after_an_error_which_names_those_that_are_left() {
    for (failing, started, left) in [("small2", 2, "small2,large,unknown"), ("unknown", 4, "unknown")] {
        let count = Mutex::new(0);
        let result = run_all(1, &RunContext::of_this_process(), |turn| {
            *lock(&count) += 1;
            if turn.table.name == failing { Err(Error::database("it is locked")) } else { Ok(()) }
        });
        let error = result.unwrap_err();
        assert_eq!(*lock(&count), started);
        assert_eq!(error.kind, ErrorKind::Database);
        assert!(error.message().starts_with(&format!("table \"{failing}\": it is locked")), "{error}");
        assert!(error.message().ends_with(&format!("These are not imported: {left}")), "{error}");
    }
}

#[test]
fn stopping_the_job_stops_the_running_table_and_starts_no_other() {
    let context = RunContext::of_this_process();
    let result = run_all(1, &context, |turn| {
        assert_eq!(turn.table.name, "small1");
        context.control.stop();
        assert!(turn.context.control.is_stopped());
        Ok(())
    });
    let error = result.unwrap_err();
    assert_eq!(error.kind, ErrorKind::Stopped);
    assert!(error.message().ends_with("small2,large,unknown"), "{error}");
}

#[test]
fn each_table_has_a_control_of_its_own() {
    let context = RunContext::of_this_process();
    run_all(1, &context, |turn| {
        turn.context.control.check()?;
        turn.context.control.abandon();
        Ok(())
    })
    .unwrap();
    assert!(!context.control.is_stopped());
}
