//! Ctrl-C, SIGTERM, kill -9 and lost connections.

use nix::sys::signal::Signal;

use crate::support::{Database, Gate, Running, Workspace, wait_until};

const ROWS: usize = 20_000;
/// Late, so that rows have been written by then.
const GATE: usize = ROWS - 10;
const GATED_IMPORT: &str = "--table t --where 'gate(id)' --target-dir out -m 1";
const EXPORT: &str = "--table t --export-dir in";

fn start(workspace: &Workspace, tool: &str, database: &Database, flags: &str) -> Running {
    workspace.ladle(&format!("{tool} {} {flags}", database.login())).spawn()
}

fn with_input(database: &Database) -> Workspace {
    database.execute("CREATE TABLE t(id int, v int)");
    let workspace = Workspace::new();
    workspace.write("in", (1..=ROWS).map(|id| format!("{id},0\n")).collect::<String>());
    workspace
}

#[test]
fn a_signal_ends_an_imports_queries_and_keeps_the_target() {
    for database in [Database::postgres(), Database::mariadb()].map(|database| database.with_rows(ROWS)) {
        let (gate, workspace) = (Gate::close(&database, GATE), Workspace::new());
        workspace.write("out/old", "yesterday\n");
        // With more than one split, the signal comes while the bounds are being read.
        for (signal, mappers) in [(Signal::SIGINT, "-m 1"), (Signal::SIGTERM, "-m 1"), (Signal::SIGTERM, "-m 3")] {
            let run = start(&workspace, "import", &database, &format!("{mappers} {GATED_IMPORT} --delete-target-dir"));
            gate.await_query();
            run.signal(signal);
            assert_eq!(run.wait().fails_with("the run was stopped").code, Some(1));
            gate.await_no_query();
            assert_eq!(workspace.tree(""), ["out", "out/old"]);
        }
    }
}

/// They would free the state of TLS and Kerberos under a thread that still cancels a query, and abort the process.
#[test]
fn no_exit_handler_of_a_library_runs() {
    let traced = Workspace::new().ladle("version").env("LD_DEBUG", "files").run();
    traced.succeeds().says("calling init").says(env!("CARGO_PKG_VERSION")).never_says("calling fini");
}

#[test]
fn a_signal_rolls_an_export_back() {
    for database in [Database::postgres(), Database::mariadb(), Database::mariadb_without_local_infile()] {
        let workspace = with_input(&database);
        let gate = Gate::close(&database, GATE).before_insert("t");
        let run = start(&workspace, "export", &database, EXPORT);
        gate.await_query();
        run.signal(Signal::SIGTERM);
        run.wait().fails_with("the run was stopped");
        gate.await_no_query();
        drop(gate);
        assert_eq!(database.rows("SELECT count(*) FROM t"), ["0"]);
    }
}

#[test]
fn a_signal_ends_an_endless_sqlite_query() {
    let (database, workspace) = (Database::sqlite().with_rows(1), Workspace::new());
    let query =
        "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r) SELECT max(n) FROM r WHERE $CONDITIONS";
    let run = start(&workspace, "import", &database, &format!("--query '{query}' -m 1 --target-dir out"));
    wait_until("the run has begun", || run.output().contains("for the types of its values"));
    run.signal(Signal::SIGINT);
    run.wait().fails_with("the run was stopped");
    assert_eq!(workspace.tree(""), [""; 0]);
}

#[test]
fn a_lost_connection_fails_the_import_and_leaves_nothing() {
    let (database, workspace) = (Database::postgres().with_rows(ROWS), Workspace::new());
    let gate = Gate::close(&database, GATE);
    let run = start(&workspace, "import", &database, &format!("{GATED_IMPORT} --retries 0"));
    gate.await_query();
    database.execute(
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity
         WHERE datname = current_database() AND wait_event = 'advisory'",
    );
    run.wait().fails_with("terminating connection");
    assert_eq!(workspace.tree(""), [""; 0]);
}

#[test]
fn the_next_import_cleans_up_after_a_killed_one() {
    let (database, workspace) = (Database::postgres().with_rows(ROWS), Workspace::new());
    workspace.write("out/old", "yesterday\n");
    let gate = Gate::close(&database, GATE);
    let run = start(&workspace, "import", &database, &format!("{GATED_IMPORT} --delete-target-dir"));
    wait_until("a file is staged", || workspace.tree("").iter().any(|path| path.contains("part-")));
    run.signal(Signal::SIGKILL);
    assert_eq!(run.wait().code, None);
    workspace.dataset("out").has_lines(["yesterday"]);

    drop(gate);
    workspace.import(&database, &format!("{GATED_IMPORT} --append")).succeeds().says("is now cleaned up");
    assert_eq!(workspace.dataset("out").records.len(), ROWS + 1);
    let left: Vec<_> = workspace.tree("").into_iter().filter(|path| path != "out/_SUCCESS").collect();
    assert_eq!(left, ["out", "out/old", "out/part-m-00000"]);
}

#[test]
fn a_run_that_is_alive_is_not_taken_for_a_killed_one() {
    let (database, workspace) = (Database::postgres().with_rows(ROWS), Workspace::new());
    let gate = Gate::close(&database, GATE);
    let slow = start(&workspace, "import", &database, &format!("{GATED_IMPORT} --append"));
    wait_until("a file is staged", || workspace.tree("").iter().any(|path| path.contains("part-")));
    workspace.import(&database, "--table t --target-dir out --append").succeeds().never_says("earlier run");
    drop(gate);
    slow.wait().succeeds();
    assert_eq!(workspace.dataset("out").records.len(), 2 * ROWS);
}

#[test]
fn a_killed_export_leaves_no_row_and_can_be_run_again() {
    for database in [Database::postgres(), Database::mariadb()] {
        let workspace = with_input(&database);
        let gate = Gate::close(&database, GATE).before_insert("t");
        let run = start(&workspace, "export", &database, EXPORT);
        gate.await_query();
        run.signal(Signal::SIGKILL);
        assert_eq!(run.wait().code, None);
        drop(gate);
        workspace.export(&database, EXPORT).succeeds();
        assert_eq!(database.rows("SELECT count(*) FROM t"), [ROWS.to_string()]);
    }
}

#[test]
fn an_export_that_was_killed_in_its_commit_is_not_repeated() {
    let database = Database::postgres();
    let (workspace, gate) = (with_input(&database), Gate::close(&database, GATE));
    // A held cursor runs its query in the commit.
    database.execute(&format!(
        "CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql AS
         $$BEGIN EXECUTE 'DECLARE held CURSOR WITH HOLD FOR SELECT gate({GATE})'; RETURN NULL; END$$;
         CREATE TRIGGER g AFTER INSERT ON t EXECUTE PROCEDURE hold()"
    ));
    let run = start(&workspace, "export", &database, EXPORT);
    gate.await_query();
    run.signal(Signal::SIGKILL);
    assert_eq!(run.wait().code, None);
    drop(gate);
    let count = || database.rows("SELECT count(*) FROM t");
    wait_until("the commit has ended", || count() == [ROWS.to_string()]);

    workspace.export(&database, EXPORT).fails_with(&format!("it committed its {ROWS} rows"));
    assert_eq!(count(), [ROWS.to_string()]);
    workspace.export(&database, EXPORT).succeeds();
    assert_eq!(count(), [(2 * ROWS).to_string()]);
}
