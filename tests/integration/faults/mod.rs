//! Seeded runs that meet a fault at a random moment, while others write. `make faults` runs many.

mod changes;
mod competing;
mod ddl;
mod exports;
mod iceberg;
mod imports;
mod jobs;
mod plot;
mod replica;
mod servers;
mod site;
mod writers;

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::thread;
use std::time::Instant;

use self::plot::{CASES, Fault, Plot, Scenario, Store, Work};
use self::servers::Servers;
use self::site::Site;

/// A seed mostly waits, for a pause before a retry, a timeout or a restart.
const WORKERS_PER_CORE: usize = 3;
/// Each worker starts its own databases, which is not worth it for fewer.
const LEAST_SEEDS_PER_WORKER: usize = 10;

/// Gives what went wrong with the rows.
fn play(plot: &Plot, servers: &Servers) -> Result<(), String> {
    if plot.scenario == Scenario::Replica {
        return replica::increments(plot);
    }
    let mut site = Site::new(plot, servers.of(plot));
    match plot.work {
        _ if plot.fault == Fault::Ddl => ddl::replace(&mut site),
        _ if plot.scenario == Scenario::Competing => competing::imports(&mut site),
        _ if plot.scenario == Scenario::Job => jobs::related_tables(&mut site),
        _ if plot.scenario == Scenario::Iceberg => iceberg::beside_another_writer(&mut site),
        Work::Replace => imports::replace(&mut site),
        Work::Append | Work::Merge => imports::increments(&mut site, ""),
        Work::Insert | Work::InsertInParallel | Work::Upsert => exports::export(&mut site),
    }?;
    site.check_that_nothing_is_left()
}

#[test]
fn no_fault_loses_or_repeats_a_row() {
    let mut plots: Vec<_> = crate::support::seeds("FAULT_SEEDS", CASES.len()).map(Plot::of_seed).collect();
    if let Ok(scenario) = std::env::var("FAULT_SCENARIO") {
        plots.retain(|plot| format!("{:?}", plot.scenario) == scenario);
        assert!(!plots.is_empty(), "no seed has the scenario {scenario}");
    }
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let workers = plots.len().div_ceil(LEAST_SEEDS_PER_WORKER).min(WORKERS_PER_CORE * cores);
    let queue = Mutex::new(plots.iter());
    let next = || queue.lock().unwrap().next();
    let failures = Mutex::new(Vec::new());
    let work = || {
        let servers = Servers::new();
        while let Some(plot) = next() {
            let started = Instant::now();
            let outcome = catch_unwind(AssertUnwindSafe(|| play(plot, &servers)));
            let outcome = outcome.unwrap_or_else(|panic| {
                Err(panic.downcast_ref::<String>().map_or("see its panic", String::as_str).to_owned())
            });
            println!("{outcome:?} in {:.1?}: {plot:?}", started.elapsed());
            if let Err(error) = outcome {
                failures.lock().unwrap().push(format!("FAULT_SEEDS={}: {error}", plot.seed));
            }
        }
    };
    thread::scope(|scope| {
        for _ in 0..workers {
            scope.spawn(work);
        }
    });
    let mut counts = BTreeMap::new();
    for plot in &plots {
        *counts.entry(format!("{:?}, {:?}, {:?}", plot.scenario, plot.fault, plot.store)).or_insert(0) += 1;
    }
    println!("Seeds: {counts:#?}");
    let failures = failures.into_inner().unwrap();
    assert!(failures.is_empty(), "{failures:#?}");
}

#[test]
fn the_check_fails_once_open_transactions_are_ignored() {
    for is_postgres in [true, false] {
        let plot = Plot {
            is_postgres,
            work: Work::Append,
            fault: Fault::Cut,
            store: Store::Local,
            uses_daemon: false,
            ..Plot::of_seed(0)
        };
        // A row is lost only if a writer's transaction happens to span a run's bound.
        let verdict = (0..8).try_for_each(|_| {
            imports::increments(&mut Site::on_a_shared_server(&plot), "--ignore-open-transactions --lookback 0")
        });
        assert!(verdict.as_ref().is_err_and(|error| error.contains(" lost, 0 repeated")), "{verdict:?}");
    }
}
