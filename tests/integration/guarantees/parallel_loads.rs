//! `--writers`, through a table of the run's own or under `--two-phase-commit`.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use nix::sys::signal::Signal;

use super::{lines, servers, start};
use crate::support::{CommitTrap, Database, Gate, Lose, Outcome, OwnServer, Relay, Workspace, wait_until};

const EXPORT: &str = "--table t --export-dir in --writers 3";
const IN_TWO_PHASES: &str = "--table t --export-dir in --writers 3 --two-phase-commit";

fn with_input(database: &Database) -> Workspace {
    database.execute("CREATE TABLE t(id int PRIMARY KEY, v int)");
    let (workspace, lines) = (Workspace::new(), lines(9000).collect::<Vec<_>>());
    lines.chunks(1500).enumerate().for_each(|(part, lines)| workspace.write(&format!("in/{part}"), lines.join("\n")));
    workspace
}

/// The rows of `t`, and the stage tables.
fn counts(database: &Database) -> Vec<String> {
    let schema = if database.is_postgres() { "current_schema" } else { "DATABASE()" };
    database.rows(&format!(
        "SELECT count(*) FROM t;
         SELECT count(*) FROM information_schema.tables WHERE table_schema = {schema} AND table_name LIKE 'ladle%'"
    ))
}

#[test]
fn equal_keys_of_two_writers_fail_the_run_without_a_deadlock_or_a_row() {
    for database in servers() {
        let workspace = with_input(&database);
        workspace.write("in/twice", "9000,1\n1,1\n");
        let run = workspace.export(&database, EXPORT);
        run.fails_with("uplicate").never_says("eadlock");
        assert_eq!(counts(&database), ["0", "0"]);
        std::fs::remove_file(workspace.path("in/twice")).unwrap();
        workspace.export(&database, EXPORT).succeeds().says("over 3 connections").says("Exported 9000 records.");
        assert_eq!(counts(&database), ["9000", "0"]);
    }
}

#[test]
fn the_next_run_removes_the_table_of_a_killed_one() {
    for database in servers() {
        let workspace = with_input(&database);
        let gate = Gate::close(&database, 8000).before_insert("t");
        let run = start(&workspace, "export", &database.login(), EXPORT);
        gate.await_query();
        run.signal(Signal::SIGKILL);
        assert_eq!((run.wait().code, counts(&database)), (None, vec!["0".to_owned(), "1".to_owned()]));
        drop(gate);
        workspace.export(&database, "--table t --export-dir in").succeeds().says("is now cleaned up");
        assert_eq!(counts(&database), ["9000", "0"]);
    }
}

/// An export by a machine that has no journal of the other runs.
fn export_elsewhere(workspace: &Workspace, login: &str, flags: &str) -> Outcome {
    workspace.ladle(&format!("export {login} {flags}")).env("XDG_STATE_HOME", workspace.path("elsewhere")).run()
}

#[test]
fn another_machine_drops_the_table_of_a_killed_run_and_of_no_other() {
    for database in servers() {
        let workspace = with_input(&database);
        // The last release took no lock, so its run may be alive.
        database.execute("CREATE TABLE ladle_stage_0123456789abcdef0123456789abcdef(id int)");
        workspace.write("empty/0", "");
        let (relay, is_held) = holding_back(&database, "COUNT(*) FROM");
        let patient_login = relay.login(&database).replace("&silenceTimeout=4", "");
        let run = start(&workspace, "export", &patient_login, EXPORT);
        wait_until("the rows are staged, and no statement uses them", || is_held.load(SeqCst));
        let other_export = || export_elsewhere(&workspace, &database.login(), "--table t --export-dir empty");
        other_export().succeeds().never_says("staging table");
        assert_eq!(counts(&database), ["0", "2"]);

        run.signal(Signal::SIGKILL);
        assert_eq!(run.wait().code, None);
        relay.cut_all();
        wait_until("the table is dropped", || other_export().succeeds().output().contains("Dropped the staging table"));
        assert_eq!(counts(&database), ["0", "1"]);
        let recovered = start(&workspace, "export", &patient_login, "--table t --export-dir in").wait();
        recovered.succeeds().says("is now cleaned up");
        assert_eq!(counts(&database), ["9000", "1"]);
    }
}

/// A relay that loses the first request with this text, and a flag that it then sets.
fn holding_back(database: &Database, text: &'static str) -> (Relay, Arc<AtomicBool>) {
    let is_held = Arc::new(AtomicBool::new(false));
    let holds = Arc::clone(&is_held);
    let relay = Relay::start(database.port(), move |chunk| {
        let is_wanted = chunk.is_request && chunk.has(text) && chunk.has("ladle_stage_");
        !is_wanted || holds.swap(true, SeqCst)
    });
    (relay, is_held)
}

#[test]
fn another_machine_names_the_prepared_transaction_that_blocks_it_and_leaves_it_to_recovery() {
    let postgres = (Database::postgres(), IN_TWO_PHASES, "ROLLBACK PREPARED 'ladle-");
    let mariadb = (Database::mariadb(), EXPORT, "XA ROLLBACK 'ladle-");
    for (database, flags, advice) in [postgres, mariadb] {
        let (workspace, trap) = (with_input(&database), CommitTrap::start(&database, Lose::Commit));
        let export = || start(&workspace, "export", &trap.relay.login(&database), flags);
        let run = export();
        trap.wait_until_frozen();
        run.signal(Signal::SIGKILL);
        assert_eq!(run.wait().code, None);
        trap.relay.cut_all();

        // PostgreSQL would wait for ever, so there the timeout must be Ladle's own.
        let impatience = if database.is_postgres() { "" } else { "?sessionVariables=innodb_lock_wait_timeout=1" };
        let url = database.url() + impatience;
        let login = database.login().replace(&database.url(), &url);
        let blocked = export_elsewhere(&workspace, &login, "--table t --export-dir in --retries 0");
        // Only an administrator may list the transactions of MySQL 8.
        if database.is_mysql() && database.version()[0] >= 8 {
            blocked.fails_with("If XA RECOVER shows an administrator");
        } else {
            blocked.fails_with("An interrupted export of Ladle's").says(advice);
        }
        export().wait().fails_with("it committed its");
        has_rows_and_no_lock(&database, "9000");
    }
}

#[test]
fn where_only_one_can_write_the_run_says_so() {
    let database = Database::sqlite();
    with_input(&database).export(&database, EXPORT).succeeds().says("The number of writers has no effect");
}

/// A prepared transaction would keep its lock on the table.
fn has_rows_and_no_lock(database: &Database, rows: &str) {
    assert_eq!(counts(database), [rows, "0"]);
    let impatient = if database.is_postgres() { "lock_timeout = '20s'" } else { "innodb_lock_wait_timeout = 20" };
    database.execute(&format!("SET {impatient}; TRUNCATE TABLE t"));
}

#[test]
fn under_two_phase_commit_one_writers_fault_undoes_all() {
    for database in servers() {
        let workspace = with_input(&database);
        workspace.export(&database, IN_TWO_PHASES).succeeds().says("under two-phase commit");
        assert_eq!(database.rows("SELECT count(DISTINCT id), sum(id) FROM t"), ["9000|40504500"]);
        // The last writer meets this key, and PostgreSQL may not say so before the others are prepared.
        database.execute("DELETE FROM t WHERE id <> 9000");
        workspace.export(&database, IN_TWO_PHASES).fails_with("uplicate");
        has_rows_and_no_lock(&database, "1");
    }
}

#[test]
fn writers_that_wait_for_each_other_give_up_and_say_why() {
    std::thread::scope(|scope| {
        for database in servers() {
            scope.spawn(move || {
                let workspace = with_input(&database);
                workspace.write("in/twice", "1,1\n1501,1\n");
                let run = workspace.export(&database, IN_TWO_PHASES);
                // Whichever comes first: a key that its own writer has, or one that another has.
                assert!(["wait for each other", "uplicate"].iter().any(|cause| run.output().contains(cause)), "{run}");
                run.never_says(" again in ");
                has_rows_and_no_lock(&database, "0");
            });
        }
    });
}

#[test]
fn a_two_phase_commit_that_is_cut_off_is_finished() {
    // MySQL's counts of XA statements prove how a commit has ended, and other tests would add to a shared server's.
    let mariadb = OwnServer::mariadb();
    for (lose, is_killed) in [(Lose::Commit, true), (Lose::Reply, true), (Lose::Reply, false)] {
        for database in [Database::postgres(), mariadb.database()] {
            let (workspace, trap) = (with_input(&database), CommitTrap::start(&database, lose));
            let export = || start(&workspace, "export", &trap.relay.login(&database), IN_TWO_PHASES);
            let run = export();
            trap.wait_until_frozen();
            if is_killed {
                run.signal(Signal::SIGKILL);
                assert_eq!(run.wait().code, None);
                trap.relay.cut_all();
                export().wait().fails_with("it committed its");
            } else {
                trap.relay.cut_all();
                run.wait().succeeds();
            }
            has_rows_and_no_lock(&database, "9000");
        }
    }
}

#[test]
fn two_phase_commit_is_refused_where_it_would_not_hold() {
    let [postgres, mariadb, sqlite] = [Database::postgres(), Database::mariadb(), Database::sqlite()];
    with_input(&sqlite).export(&sqlite, IN_TWO_PHASES).fails_with("only PostgreSQL, MySQL and MariaDB");
    let workspace = with_input(&postgres);
    workspace.export(&postgres, &format!("{IN_TWO_PHASES} --update-key id")).fails_with("for plain inserts");
    workspace.export(&postgres, &IN_TWO_PHASES.replace('3', "17")).fails_with("max_prepared_transactions");
    mariadb.execute("CREATE TABLE t(id int, v int) ENGINE = MyISAM");
    workspace.export(&mariadb, IN_TWO_PHASES).fails_with("a table with transactions");
    assert_eq!([counts(&postgres), counts(&mariadb)], [["0", "0"]; 2]);
}
