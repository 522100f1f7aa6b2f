//! An increment neither misses nor repeats a row that commits late.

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
fn a_run_waits_for_an_open_transaction_and_names_one_that_stays_open() {
    with_each_server(|server, _| {
        for flags in [BY_ID, BY_TIME] {
            let database = with_table(server.database());
            let (workspace, mut slow) = (with_job(&database.login(), flags), overtaken_writer(&database));
            let impatient = workspace.run("job --exec j -- --wait-for-writers 1");
            if database.is_postgres() && flags == BY_TIME {
                // There the bound can stay behind the transaction's start.
                impatient.succeeds().says("Retrieved 1 records.");
                slow.execute("COMMIT");
            } else {
                impatient.fails_with(" of user ladle").says("the last value stays");
                let patient = workspace.ladle("job --exec j").spawn();
                wait_until("the run waits", || patient.output().contains("Waiting up to 30 seconds"));
                slow.execute("COMMIT");
                patient.wait().succeeds().says("Retrieved 3 records.");
            }
            workspace.run("job --exec j").succeeds();
            workspace.dataset("t").has_lines(["1", "2", "3"]);
        }
    });
}

#[test]
fn a_user_who_may_only_read_still_waits_or_is_told_which_grant_is_missing() {
    for (database, rights) in
        [(Database::postgres(), ""), (Database::mariadb(), ", LOCK TABLES"), (Database::mariadb(), "")]
    {
        let database = with_table(database);
        let (login, _slow) = (reader(&database, rights), overtaken_writer(&database));
        let run = start(&Workspace::new(), "import", &login, &format!("{BY_ID} --wait-for-writers 1")).wait();
        match (database.is_postgres(), rights) {
            (true, _) => run.fails_with("of user ladle"),
            (_, "") => run.succeeds().says("GRANT LOCK TABLES or PROCESS").says("an overlap"),
            _ => run.fails_with("GRANT PROCESS would name"),
        };
    }
}

#[test]
fn a_transaction_on_another_table_or_one_that_only_reads_holds_nothing_up() {
    for database in super::servers().map(with_table) {
        let mut other = database.session();
        other.execute("CREATE TABLE u(n int); BEGIN; INSERT INTO u VALUES (1); SELECT * FROM t");
        Workspace::new().import(&database, &format!("{BY_ID} --wait-for-writers 0")).succeeds().says("Retrieved 1 ");
    }
}

#[test]
fn a_replica_is_read_with_a_warning_about_late_rows() {
    with_each_server(|server, database| {
        let (database, workspace) = (with_table(database), Workspace::new());
        database.execute(&format!("INSERT INTO t(v) SELECT n FROM {}", database.series(99)));
        server.become_a_replica();
        let ids = || (1..=100).map(|id| id.to_string());
        workspace.import(&database, "--table t --columns id --target-dir all -m 4").succeeds().says("connections 4");
        workspace.dataset("all").has_lines(ids());
        workspace.import(&database, BY_ID).succeeds().says("a replica does not show");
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
        import("").succeeds().says("Applications set \"at\"").says("an overlap");
        database.execute("INSERT INTO t VALUES (2, '2020-01-01 11:59:55'), (3, '2020-01-01 11:58:00')");
        import("--last-value '2020-01-01 12:00:00' --overlap 60").succeeds().never_says("Applications set");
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
        wait_until("the last second has passed", || {
            workspace.run("job --exec j").succeeds();
            workspace.dataset("t").records.len() >= 3
        });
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

#[test]
fn a_writer_that_looks_like_a_dump_holds_the_bound_back_too() {
    let database = with_table(Database::postgres());
    let (workspace, mut slow) = (with_job(&database.login(), BY_TIME), overtaken_writer(&database));
    slow.execute("SET application_name = pg_dump");
    workspace.run("job --exec j").succeeds();
    slow.execute("COMMIT");
    workspace.run("job --exec j").succeeds();
    workspace.dataset("t").has_lines(["1", "2", "3"]);
}

#[test]
fn a_column_whose_values_can_come_out_of_order_gets_a_warning() {
    let database = Database::postgres();
    database.execute("CREATE TABLE t(gone int, id int GENERATED ALWAYS AS IDENTITY (CACHE 20), n serial, at timestamp DEFAULT now()); ALTER TABLE t DROP gone");
    let import = |flags: &str| Workspace::new().import(&database, flags);
    import(BY_ID).succeeds().says("a sequence with a CACHE");
    import(BY_TIME).succeeds().says("in its own time zone").says("an overlap");
    import(&BY_ID.replace("check-column id", "check-column n")).succeeds().never_says("is missed");
}
