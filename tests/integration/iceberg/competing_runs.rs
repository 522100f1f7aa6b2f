//! Two machines write to one table.

use std::thread;

use super::{ITEMS, Lake};

#[test]
fn appends_that_overlap_all_arrive() {
    let lake = Lake::new(ITEMS);
    lake.import("").succeeds();
    let (gate, held) = lake.held_import("--append");
    lake.import("--append").succeeds();
    drop(gate);
    held.wait().succeeds();
    assert_eq!(lake.rows("t").len(), 300);
}

#[test]
fn of_two_runs_that_create_a_table_one_fails_and_leaves_nothing() {
    let lake = Lake::new(ITEMS);
    let (gate, held) = lake.held_import("");
    lake.import("").succeeds();
    drop(gate);
    held.wait().fails_with("another writer has created it");
    lake.equals_its_source();
    assert_eq!(
        lake.workspace.tree("lake/t/data").iter().filter(|name| name.ends_with(".parquet")).count(),
        lake.data_files("t").len()
    );
}

#[test]
fn machines_that_run_one_job_at_once_add_each_row_once() {
    let lake = Lake::new(ITEMS);
    let job = "tables: {t: {mode: merge, watermark: at}, log: {from: t, mode: append, watermark: id}}";
    lake.run("", job).succeeds();
    for round in 1..=3 {
        lake.database
            .execute(&format!("INSERT INTO t VALUES (100 + {round}, 'more'); DELETE FROM t WHERE id = {round}"));
        thread::scope(|scope| {
            for machine in ["a", "b", "c"] {
                let run = lake.ladle("run job.yaml").env("XDG_STATE_HOME", lake.workspace.path(machine));
                scope.spawn(|| run.run().succeeds().code);
            }
        });
    }
    lake.equals_its_source();
    assert_eq!(lake.rows("log").len(), 103);
}
