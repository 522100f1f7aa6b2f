//! An increment neither misses nor repeats the rows of a transaction that is open during a run.

use super::{reader, start};
use crate::daemon::fixture::{Api, Daemon, rows_written};
use crate::support::{Database, OwnServer, Workspace, wait_until};

const BY_ID: &str = "--table t --columns id --incremental append --check-column id";
const BY_TIME: &str = "--table t --columns id --incremental lastmodified --check-column at --append";

/// MariaDB lists the transactions of all its databases, so other tests' would be waited for.
fn with_each_server(test: impl Fn(&OwnServer, Database)) {
    for server in [OwnServer::postgres(), OwnServer::mariadb()] {
        test(&server, server.database());
    }
}

/// Row 1 is committed.
fn with_table(database: Database) -> Database {
    database.execute(match database.is_postgres() {
        true => "CREATE TABLE t(id serial PRIMARY KEY, v int, at timestamptz DEFAULT now())",
        false => "CREATE TABLE t(id int AUTO_INCREMENT PRIMARY KEY, v int, at timestamp(6) DEFAULT now(6))",
    });
    database.execute("INSERT INTO t(v) VALUES (0)");
    database
}

fn with_job(login: &str, flags: &str) -> Workspace {
    let workspace = Workspace::new();
    workspace
        .run(&format!("job -D sqoop.metastore.client.record.password=true --create j -- import {login} {flags}"))
        .succeeds();
    workspace
}

/// Row 2 is written and not committed, and row 3 has passed it.
fn overtaken_writer(database: &Database) -> crate::support::Session {
    let mut slow = database.session();
    slow.execute("BEGIN; INSERT INTO t(v) VALUES (0)");
    database.execute("INSERT INTO t(v) VALUES (0)");
    slow
}

#[test]
fn a_run_waits_for_an_open_transaction_and_leaves_one_that_stays_open_to_a_later_run() {
    with_each_server(|server, _| {
        for flags in [BY_ID, BY_TIME] {
            let database = with_table(server.database());
            let workspace = with_job(&database.login(), flags);
            let mut slow = overtaken_writer(&database);
            let patient = workspace.ladle("job --exec j").spawn();
            wait_until("the run waits", || patient.output().contains("Waiting up to 30 seconds"));
            slow.execute("COMMIT");
            patient.wait().succeeds().says("Retrieved 3 records.");

            let mut slow = overtaken_writer(&database);
            let impatient = workspace.run("job --exec j -- --wait-for-writers 1");
            impatient.succeeds().says(" is still open").says("Retrieved 1 records.");
            // The transaction outlasts this lookback, and is not waited for a second time.
            let mut runs = 0;
            wait_until("the lookback is over", || {
                workspace.run("job --exec j -- --lookback 1").succeeds().never_says("Waiting");
                runs += 1;
                runs > 2
                    && database.rows("SELECT 1 FROM t WHERE id = 5 AND at < now() - INTERVAL '4' SECOND").len() == 1
            });
            slow.execute("COMMIT");
            workspace.run("job --exec j -- --lookback 1").succeeds().says("Retrieved 1 records.");
            workspace.dataset("t").has_lines(["1", "2", "3", "4", "5"]);
        }
    });
}

#[test]
fn a_run_that_cannot_look_back_fails_rather_than_pass_an_open_transaction() {
    for (database, rights, holder) in [
        (Database::postgres(), "", "of user admin"),
        (Database::mariadb(), ", LOCK TABLES", "GRANT PROCESS would name"),
    ] {
        let database = with_table(database);
        let (login, _slow) = (reader(&database, rights), overtaken_writer(&database));
        for flags in ["--lookback 0", "--last-value 1"] {
            let run =
                start(&Workspace::new(), "import", &login, &format!("{BY_ID} --wait-for-writers 1 {flags}")).wait();
            run.fails_with(holder).says("the last value stays");
        }
    }
}

#[test]
fn a_user_who_cannot_see_open_transactions_gets_their_rows_in_the_next_run() {
    for flags in [BY_ID, BY_TIME] {
        let database = with_table(Database::mariadb());
        let workspace = with_job(&reader(&database, ""), flags);
        let mut slow = overtaken_writer(&database);
        workspace.run("job --exec j").succeeds().says("Retrieved 2 records.").never_says("WARN tool");
        slow.execute("COMMIT");
        workspace.run("job --exec j").succeeds();
        workspace.dataset("t").has_lines(["1", "2", "3"]);
    }
}

#[test]
fn a_row_that_waits_behind_a_backup_arrives() {
    let database = with_table(Database::mariadb());
    let workspace = with_job(&database.login(), BY_TIME);
    let mut backup = database.session();
    backup.execute("LOCK TABLES t READ");
    std::thread::scope(|scope| {
        scope.spawn(|| database.execute("INSERT INTO t(v) VALUES (0)"));
        let waiting = "SELECT 1 FROM information_schema.processlist WHERE db = DATABASE() AND info LIKE 'INSERT%'";
        wait_until("the insert waits", || !database.rows(waiting).is_empty());
        workspace.run("job --exec j -- -m 1 --wait-for-writers 0").succeeds().says("Retrieved 1 records.");
        backup.execute("UNLOCK TABLES");
    });
    workspace.run("job --exec j").succeeds();
    workspace.dataset("t").has_lines(["1", "2"]);
}

#[test]
fn a_transaction_on_another_table_or_one_that_only_reads_holds_nothing_up() {
    for database in super::servers().map(with_table) {
        let mut other = database.session();
        other.execute("CREATE TABLE u(n int); BEGIN; INSERT INTO u VALUES (1); SELECT * FROM t");
        database.execute("INSERT INTO t(v) VALUES (0)");
        for flags in [BY_ID, BY_TIME] {
            Workspace::new().import(&database, flags).succeeds().says("Retrieved 2 ").never_says("transaction");
        }
    }
}

#[test]
fn a_replica_is_read_in_parallel_and_incrementally() {
    with_each_server(|server, database| {
        let (database, workspace) = (with_table(database), Workspace::new());
        database.execute(&format!("INSERT INTO t(v) SELECT n FROM {}", database.series(99)));
        server.become_a_replica();
        let ids = || (1..=100).map(|id| id.to_string());
        workspace.import(&database, "--table t --columns id --target-dir all -m 4").succeeds().says("connections 4");
        workspace.dataset("all").has_lines(ids());
        workspace.import(&database, BY_ID).succeeds();
        workspace.dataset("t").has_lines(ids());
    });
}

#[test]
fn an_overlap_catches_a_row_that_the_application_has_stamped_early() {
    for database in Database::of_each_kind() {
        database.execute(
            "CREATE TABLE t(id int PRIMARY KEY, at timestamp NULL); INSERT INTO t VALUES (1, '2020-01-01 11:59:50')",
        );
        let workspace = Workspace::new();
        let import = |flags: &str| {
            workspace.import(
                &database,
                &format!("--table t --columns id --incremental lastmodified --check-column at --merge-key id {flags}"),
            )
        };
        import("").succeeds();
        database.execute("INSERT INTO t VALUES (2, '2020-01-01 11:59:55'), (3, '2020-01-01 11:58:00')");
        import("--last-value '2020-01-01 12:00:00' --overlap 60 --lookback 0").succeeds();
        workspace.dataset("t").has_lines(["1", "2"]);
    }
}

#[test]
fn rows_that_share_the_highest_time_are_all_read_once() {
    for (database, declared) in super::servers().into_iter().zip(["timestamp(0)", "timestamp"]) {
        database.execute(&format!("CREATE TABLE t(id int, at {declared} DEFAULT CURRENT_TIMESTAMP(0))"));
        let workspace = with_job(&database.login(), "--table t --columns id --incremental append --check-column at");
        for id in 1..=3 {
            database.execute(&format!("INSERT INTO t(id) VALUES ({id})"));
            workspace.run("job --exec j").succeeds();
        }
        workspace.dataset("t").has_lines(["1", "2", "3"]);
    }
}

#[test]
fn writers_and_runs_may_each_have_another_time_zone() {
    for database in super::servers().map(with_table) {
        let workspace = with_job(&database.login(), BY_TIME);
        for (zone, offset) in [("Pacific/Auckland", "-11:00"), ("America/Denver", "+12:00"), ("Asia/Tokyo", "-08:00")] {
            let set = if database.is_postgres() { "SET TIME ZONE" } else { "SET time_zone =" };
            database.execute(&format!("{set} '{offset}'; INSERT INTO t(v) VALUES (0)"));
            workspace.ladle("job --exec j").env("TZ", zone).run().succeeds();
        }
        workspace.dataset("t").has_lines(["1", "2", "3", "4"]);
    }
}

#[test]
fn a_job_of_the_daemon_waits_too() {
    let (daemon, database) = (Daemon::start(), with_table(Database::postgres()));
    let from = [
        ("tableName", "t"),
        ("columns", "id"),
        ("incrementalRead.checkColumn", "id"),
        ("incrementalRead.lastValue", "0"),
    ];
    let to = [("outputDirectory", "out"), ("appendMode", "true")];
    let job = daemon.job((daemon.database_link(&database), &from), (daemon.local_link(), &to), &[]);
    let mut slow = overtaken_writer(&database);
    daemon.start_job(job).ok();
    daemon.logs("Waiting up to 30 seconds");
    slow.execute("COMMIT");
    assert_eq!(rows_written(&daemon.outcome(job)), 3);
}
