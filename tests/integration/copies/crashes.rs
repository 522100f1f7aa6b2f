//! A job that is killed at its commit is settled by the next run, which adds no row twice.

use nix::sys::signal::Signal;

use super::{ladle, run_job, shop, url};
use crate::support::{CommitTrap, Database, Invocation, Lose, Workspace, pyarrow};

const TABLES: &str = "tables: {customers: , orders: {mode: append, watermark: id}}";

fn add_order(source: &Database, id: usize) {
    source.execute(&format!("INSERT INTO customers VALUES ({id}, '{id}'); INSERT INTO orders VALUES ({id}, {id}, 1)"));
}

#[test]
fn at_any_rename_of_its_folders() {
    let (workspace, kills) = kill_at_each_rename(TABLES);
    assert_eq!(workspace.dataset("lake/orders").records.len(), 3 + kills + 1);
}

#[test]
fn at_any_rename_of_its_partitions() {
    let replaced =
        "customers: {query: 'SELECT *, id % 2 AS odd FROM customers WHERE $CONDITIONS', partition_by: [odd]}";
    let appended = "orders: {mode: append, watermark: id, partition_by: [total, customer]}";
    let (workspace, kills) =
        kill_at_each_rename(&format!("parallelism: {{splits: 1}}\ntables: {{{replaced}, {appended}}}"));
    assert_eq!(pyarrow(&workspace, "print(pq.read_table('lake/orders').num_rows)"), format!("{}\n", 3 + kills + 1));
}

#[test]
fn at_any_rename_of_merged_partitions() {
    let merged = "orders: {mode: merge, watermark: id, incremental: append, partition_by: [total]}";
    let (workspace, kills) = kill_at_each_rename(&format!("tables: {{{merged}}}"));
    assert_eq!(pyarrow(&workspace, "print(pq.read_table('lake/orders').num_rows)"), format!("{}\n", 3 + kills + 1));
}

/// Adds an order before each run, and tells how many runs were killed.
fn kill_at_each_rename(job: &str) -> (Workspace, usize) {
    let (source, workspace) = (shop(Database::sqlite()), Workspace::new());
    run_job(&workspace, &source, "./lake", job).succeeds();
    let mut kills = 0;
    loop {
        let nth = kills + 1;
        add_order(&source, 100 + nth);
        let strace = format!("-D -o trace -e trace=renameat2 -e inject=renameat2:signal=KILL:when={nth}");
        let line = format!("{strace} '{}' run job.yaml", env!("CARGO_BIN_EXE_ladle"));
        // Every other run leaves its journal where the next one does not look, as another machine would.
        let state = workspace.path(if nth % 2 == 0 { "elsewhere" } else { ".local/state" });
        let outcome = Invocation::new("strace", &line, &workspace.path("")).env("XDG_STATE_HOME", state).run();
        if outcome.code.is_some() {
            outcome.succeeds();
            break;
        }
        kills += 1;
        ladle(&workspace, "run job.yaml").succeeds();
        ladle(&workspace, "verify job.yaml").succeeds();
    }
    assert!(kills >= 4, "{kills}");
    (workspace, kills)
}

#[test]
fn before_or_after_a_database_has_committed() {
    for lose in [Lose::Commit, Lose::Reply] {
        let (source, target, workspace) = (shop(Database::sqlite()), Database::postgres(), Workspace::new());
        let trap = CommitTrap::start(&target, lose);
        let trapped = url(&target).replace(&format!(":{}/", target.port()), &format!(":{}/", trap.relay.port));
        workspace
            .write("job.yaml", format!("source: {{url: '{}'}}\ntarget: {{url: '{trapped}'}}\n{TABLES}", url(&source)));
        let run = workspace.ladle("run job.yaml").env("PGPASSWORD", "ladle").env("PGSSLMODE", "disable").spawn();
        trap.wait_until_frozen();
        run.signal(Signal::SIGKILL);
        drop(run.wait());

        add_order(&source, 13);
        ladle(&workspace, "run job.yaml").succeeds();
        assert_eq!(target.rows("SELECT id FROM orders ORDER BY id"), ["10", "11", "12", "13"]);
    }
}
