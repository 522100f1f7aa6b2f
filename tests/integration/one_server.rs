//! A run keeps to one server, where its URL leads to several, and leaves room on it for others.

use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering::SeqCst};

use nix::sys::signal::Signal;

use crate::support::{CommitTrap, Database, Lose, OwnServer, Relay, Workspace, free_port, lines, wait_until};

const ROWS: usize = 100;
const EXPORT: &str = "--table t --export-dir in";

/// Each kind of server, with a database on the shared one.
fn pairs() -> [(Database, OwnServer); 2] {
    [(Database::postgres(), OwnServer::postgres()), (Database::mariadb(), OwnServer::mariadb())]
}

/// Sends its connections to the two in turn, the first to `first`.
fn round_robin(first: &Database, second: &Database) -> Relay {
    let mut ports = [first.port(), second.port()].into_iter().cycle();
    Relay::routing(move || ports.next().unwrap(), |_| true)
}

#[test]
fn an_import_through_a_balancer_reads_the_server_that_gave_its_watermark() {
    for (database, other) in pairs() {
        let database = database.with_rows(ROWS);
        let lagging = other.namesake_of(&database).with_rows(1);
        let relay = round_robin(&database, &lagging);
        let workspace = Workspace::new();
        let flags = "--table t -m 4 --incremental append --check-column id";
        workspace.run(&format!("import {} {flags}", relay.login(&database))).succeeds().says("--last-value 100");
        workspace.dataset("t").has_lines(lines(ROWS));
    }
}

#[test]
fn a_thousand_mappers_leave_half_of_the_free_connections() {
    for (server, most) in [(OwnServer::postgres(), 100), (OwnServer::mariadb(), 76)] {
        let database = server.database().with_rows(300);
        let workspace = Workspace::new();
        let run = workspace.import(&database, "--table t -m 1000");
        run.succeeds().says("free ones to others").never_says("GRANT");
        let output = run.output();
        let (_, rest) = output.split_once("splits 300, connections ").unwrap();
        let connections: usize = rest.lines().next().unwrap().parse().unwrap();
        assert!((most - 10..=most).contains(&connections), "{run}");
        workspace.dataset("t").has_lines(lines(300));
    }
}

#[test]
fn a_limit_on_a_users_connections_is_not_blamed_on_a_grant() {
    let database = Database::mariadb().with_rows(ROWS);
    let user = format!("{}_limited", database.name());
    let login = database.login().replace("--username ladle", &format!("--username {user}"));
    let name = database.name();
    database
        .execute(&format!("CREATE USER {user} IDENTIFIED BY 'ladle'; GRANT SELECT, LOCK TABLES ON {name}.* TO {user}"));
    for (limit, connections) in [(1, "connections 1"), (4, "connections 3")] {
        database.execute(&format!("ALTER USER {user} WITH MAX_USER_CONNECTIONS {limit}"));
        let workspace = Workspace::new();
        let run = workspace.run(&format!("import {login} --table t -m 8"));
        run.succeeds().says("max_user_connections").says(connections).never_says("GRANT");
        workspace.dataset("t").has_lines(lines(ROWS));
    }
}

fn with_empty_table(database: Database) -> Database {
    database.execute("CREATE TABLE t(id int PRIMARY KEY, v int)");
    database
}

/// Four files with the rows of [`lines`].
fn with_input() -> Workspace {
    let workspace = Workspace::new();
    for (part, lines) in lines(ROWS).collect::<Vec<_>>().chunks(ROWS / 4).enumerate() {
        workspace.write(&format!("in/{part}"), lines.join("\n"));
    }
    workspace
}

fn count(database: &Database) -> usize {
    database.rows("SELECT count(*) FROM t")[0].parse().unwrap()
}

#[test]
fn all_writers_of_a_load_reach_one_server() {
    for (database, other) in pairs() {
        let database = with_empty_table(database);
        let other = with_empty_table(other.namesake_of(&database));
        for flags in ["--writers 3 --two-phase-commit", "--writers 3"] {
            let relay = round_robin(&database, &other);
            with_input().run(&format!("export {} {EXPORT} {flags}", relay.login(&database))).succeeds();
            assert_eq!([count(&database), count(&other)], [ROWS, 0], "{flags}");
            let tables = Workspace::new().run(&format!("list-tables {}", database.login()));
            assert_eq!(tables.succeeds().stdout, "t\n");
            database.execute("DELETE FROM t");
        }
    }
}

/// The login of `database`, with another host before its own.
fn after_host(port: u16, database: &Database, properties: &str) -> String {
    let url = database.url().replace("//", &format!("//127.0.0.1:{port},"));
    format!("--connect '{url}{properties}' --username ladle --password ladle")
}

#[test]
fn mysqls_second_host_is_read_but_written_only_if_the_url_allows_it() {
    let database = with_empty_table(Database::mariadb());
    let workspace = with_input();
    let down = free_port();
    let login = after_host(down, &database, "");
    workspace.run(&format!("export {login} {EXPORT}")).fails_with("failOverReadOnly=false");
    workspace.run(&format!("eval {login} -e 'INSERT INTO t VALUES (0, 0)'")).fails_with("READ ONLY");
    assert_eq!(count(&database), 0);

    let allowed = after_host(down, &database, "?failOverReadOnly=false");
    workspace.run(&format!("export {allowed} {EXPORT}")).succeeds().says(&format!(":{}, since", database.port()));
    let flags = "--table t -m 2 --incremental append --check-column id";
    workspace.run(&format!("import {login} {flags}")).succeeds().says("connections 2");
    workspace.dataset("t").has_lines(lines(ROWS));
}

#[test]
fn a_load_passes_over_a_host_that_is_a_replica() {
    for (database, other) in pairs() {
        let database = with_empty_table(database);
        let replica = with_empty_table(other.namesake_of(&database));
        other.become_a_replica();
        let login =
            after_host(replica.port(), &database, if database.is_mariadb() { "?failOverReadOnly=false" } else { "" });
        with_input().run(&format!("export {login} {EXPORT} --writers 2")).succeeds();
        assert_eq!([count(&database), count(&replica)], [ROWS, 0]);
    }
}

/// Runs `line`, and kills it at its commit.
fn kill_at_commit(workspace: &Workspace, line: &str, trap: &CommitTrap) {
    let run = workspace.ladle(line).spawn();
    trap.wait_until_frozen();
    run.signal(Signal::SIGKILL);
    assert_eq!(run.wait().code, None);
    trap.relay.cut_all();
}

#[test]
fn recovery_takes_no_other_servers_word() {
    for (database, other) in pairs() {
        let database = with_empty_table(database);
        let other = with_empty_table(other.namesake_of(&database));
        let port = Arc::new(AtomicU16::new(database.port()));
        let route = Arc::clone(&port);
        let lose = if database.is_postgres() { Lose::Reply } else { Lose::Commit };
        let trap = CommitTrap::routing(move || route.load(SeqCst), lose);
        let workspace = with_input();
        let export = format!("export {} {EXPORT}", trap.relay.login(&database));
        kill_at_commit(&workspace, &export, &trap);

        port.store(other.port(), SeqCst);
        workspace.run(&export).fails_with("not known yet").says("no longer leads to the server");
        port.store(database.port(), SeqCst);
        workspace.run(&export).fails_with("it committed its 100 rows");
        assert_eq!([count(&database), count(&other)], [ROWS, 0]);
    }
}

#[test]
fn a_saved_job_with_another_url_still_asks_the_first_server() {
    let database = with_empty_table(Database::mariadb());
    let server = OwnServer::mariadb();
    let other = with_empty_table(server.namesake_of(&database));
    let trap = CommitTrap::start(&database, Lose::Commit);
    let workspace = with_input();
    let create = "job -D sqoop.metastore.client.record.password=true --create j -- export";
    workspace.run(&format!("{create} {} {EXPORT}", trap.relay.login(&database))).succeeds();
    kill_at_commit(&workspace, "job --exec j", &trap);
    workspace.run(&format!("job --exec j -- {}", other.login())).fails_with("not known yet");
    workspace.run("job --exec j").fails_with("it committed its 100 rows");
    assert_eq!([count(&database), count(&other)], [ROWS, 0]);
}

#[test]
fn an_xa_transaction_that_has_vanished_counts_as_committed_only_with_proof() {
    let server = OwnServer::mariadb();
    for (by_hand, is_obscured) in [("ROLLBACK", false), ("COMMIT", false), ("ROLLBACK", true)] {
        let database = with_empty_table(server.database());
        let trap = CommitTrap::start(&database, Lose::Commit);
        let workspace = with_input();
        let export = format!("export {} {EXPORT} --writers 2", trap.relay.login(&database));
        kill_at_commit(&workspace, &export, &trap);
        let prepared = database.rows("XA RECOVER");
        let id = prepared[0].rsplit('|').next().unwrap();
        wait_until("the old connection has gone", || database.rows(&format!("SELECT IS_FREE_LOCK('{id}')")) == ["1"]);
        wait_until("the transaction ends", || database.try_rows(&format!("XA {by_hand} '{id}'")).is_ok());
        if is_obscured {
            database.execute("XA START 'other'; XA END 'other'; XA COMMIT 'other' ONE PHASE");
            workspace.run(&export).fails_with("may have committed").says("by a commit or a rollback");
        }
        let next = workspace.run(&export);
        if by_hand == "COMMIT" {
            next.fails_with("it committed its 100 rows");
        } else {
            next.succeeds().says("Exported 100 records");
        }
        assert_eq!(count(&database), ROWS);
    }
}

#[test]
fn after_a_promotion_postgresqls_transaction_number_is_no_proof() {
    let server = OwnServer::postgres();
    let database = with_empty_table(server.database());
    database.execute("CREATE USER loader PASSWORD 'ladle'; GRANT ALL ON t TO loader");
    let trap = CommitTrap::start(&database, Lose::Reply);
    let workspace = with_input();
    let export = format!("export {} {EXPORT}", trap.relay.login(&database).replace("name ladle", "name loader"));
    kill_at_commit(&workspace, &export, &trap);
    server.become_a_replica();
    workspace.run(&export).fails_with("not known yet").says("no longer leads to the server");
    database.execute("SELECT pg_promote()");
    workspace.run(&export).fails_with("may have committed").says("after a failover");
}
