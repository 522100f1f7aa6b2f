//! Faults that may pass.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use super::{lines, servers, start};
use crate::support::{Chunk, CommitTrap, Database, Gate, Link, Lose, OwnServer, Relay, Workspace, wait_until};

const ROWS: usize = 20_000;

/// Does `harm` to the first connection that carries a large chunk, which is rows.
fn harming(database: &Database, harm: fn(&Link)) -> Relay {
    let is_done = AtomicBool::new(false);
    Relay::start(database.port(), move |chunk: &Chunk| {
        if chunk.bytes.len() > 8000 && !is_done.swap(true, SeqCst) {
            harm(chunk.link);
        }
        true
    })
}

fn with_input(database: &Database) -> Workspace {
    database.execute("CREATE TABLE t(id int, v int)");
    let workspace = Workspace::new();
    workspace.write("in", lines(ROWS).collect::<Vec<_>>().join("\n"));
    workspace
}

#[test]
fn a_split_is_read_again_in_the_same_snapshot() {
    let (database, workspace) = (Database::postgres().with_rows(ROWS), Workspace::new());
    let gate = Gate::close(&database, ROWS - 10);
    let flags = format!("--table t --where 'gate(id)' --boundary-query 'SELECT 1, {ROWS}' -m 4");
    let run = start(&workspace, "import", &database.login(), &flags);
    gate.await_query();
    database.execute(
        "UPDATE t SET v = 1;
         SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'",
    );
    drop(gate);
    run.wait().succeeds().says("Reading split 4 again in 1s, try 2 of 6").says(&format!("Retrieved {ROWS} records."));
    workspace.dataset("t").has_lines(lines(ROWS));
}

#[test]
fn an_import_starts_again_after_a_cut_or_a_silence() {
    for database in servers().map(|database| database.with_rows(ROWS)) {
        for (harm, cause) in [(Link::cut as fn(&Link), "lost the connection"), (Link::stall, "did not answer in time")]
        {
            let (relay, workspace) = (harming(&database, harm), Workspace::new());
            let run = start(&workspace, "import", &relay.login(&database), "--table t -m 1").wait();
            run.succeeds().says("Starting again in 1s").says(cause).says(&format!("Retrieved {ROWS} records."));
            workspace.dataset("t").has_lines(lines(ROWS));
        }
    }
}

#[test]
fn an_export_starts_again_after_a_cut_or_a_silence() {
    for database in servers() {
        let workspace = with_input(&database);
        // The server still holds a stalled connection, whose rows would block the same keys.
        database.execute("ALTER TABLE t ADD PRIMARY KEY (id)");
        for harm in [Link::cut as fn(&Link), Link::stall] {
            let relay = harming(&database, harm);
            let run = start(&workspace, "export", &relay.login(&database), "--table t --export-dir in").wait();
            run.succeeds().says("Starting again").says(&format!("Exported {ROWS} records."));
            assert_eq!(database.rows("SELECT count(*) FROM t; DELETE FROM t"), [ROWS.to_string()]);
        }
    }
}

#[test]
fn a_query_that_is_only_slow_is_waited_for() {
    for database in servers().map(|database| database.with_rows(10)) {
        let (gate, workspace) = (Gate::close(&database, 5), Workspace::new());
        let asked = std::sync::Arc::new(std::sync::atomic::AtomicUsize::new(0));
        let counter = std::sync::Arc::clone(&asked);
        let relay = Relay::start(database.port(), move |chunk| {
            counter.fetch_add(
                usize::from(chunk.is_request && (chunk.has("pg_stat_activity") || chunk.has("processlist"))),
                SeqCst,
            );
            true
        });
        // Within another user's function, MySQL hides a session from its own user.
        database.execute(if database.is_postgres() {
            "CREATE FUNCTION slowly(id int) RETURNS bool LANGUAGE sql SECURITY DEFINER AS 'SELECT gate(id)'"
        } else {
            "CREATE FUNCTION slowly(id int) RETURNS bool RETURN gate(id)"
        });
        let mut run =
            start(&workspace, "import", &relay.login(&database), "--table t --where 'slowly(id)' -m 1 --retries 0");
        wait_until("the server has been asked thrice", || asked.load(SeqCst) >= 3 || run.has_ended());
        drop(gate);
        run.wait().succeeds();
    }
}

#[test]
fn a_lost_commit_or_reply_gives_the_rows_once() {
    // MySQL's counts of XA statements prove how a commit has ended, and other tests would add to a shared server's.
    let mariadb = OwnServer::mariadb();
    for lose in [Lose::Commit, Lose::Reply] {
        for database in [Database::postgres(), mariadb.database()] {
            let (workspace, trap) = (with_input(&database), CommitTrap::start(&database, lose));
            let run = start(&workspace, "export", &trap.relay.login(&database), "--table t --export-dir in");
            trap.wait_until_frozen();
            trap.relay.cut_all();
            run.wait().succeeds();
            assert_eq!(database.rows("SELECT count(*) FROM t"), [ROWS.to_string()], "{lose:?} {}", database.url());
        }
    }
}

#[test]
fn the_tries_are_counted_and_a_fault_that_will_not_pass_gets_none() {
    let (database, workspace) = (Database::postgres().with_rows(ROWS), Workspace::new());
    let relay = Relay::start(database.port(), |chunk| {
        chunk.has(r#"SELECT "id""#).then(|| chunk.link.cut());
        true
    });
    let run = start(&workspace, "import", &relay.login(&database), "--table t -m 1 --retries 2").wait();
    run.fails_with("lost the connection").says("again in 2s, try 3 of 3");
    workspace
        .import(&database, "--table t --where '1 / (id - 9) = 0'")
        .fails_with("division by zero")
        .never_says(" again in ");
    assert_eq!(workspace.tree(""), [""; 0]);
}

#[test]
fn a_view_that_may_keep_rows_is_not_loaded_twice() {
    let (database, elsewhere) = (Database::mariadb(), Database::mariadb());
    let workspace = with_input(&elsewhere);
    elsewhere.execute("ALTER TABLE t ENGINE MyISAM");
    database.execute(&format!("CREATE VIEW seen AS SELECT * FROM {}.t", elsewhere.name()));
    let relay = harming(&database, Link::cut);
    let run = start(&workspace, "export", &relay.login(&database), "--table seen --export-dir in").wait();
    run.fails_with("may be behind the target").never_says("Starting again");
}

#[test]
fn a_server_that_refuses_to_be_asked_is_not_waited_for_without_end() {
    let (database, workspace) = (Database::postgres().with_rows(ROWS), Workspace::new());
    let user = super::reader(&database, "").split(' ').nth(3).unwrap().to_owned();
    database.execute(&format!("ALTER USER {user} CONNECTION LIMIT 1"));
    let relay = harming(&database, Link::stall);
    let login = relay.login(&database).replace("Timeout=4", "Timeout=1").replace("name ladle", &format!("name {user}"));
    start(&workspace, "import", &login, "--table t -m 1 --retries 0").wait().fails_with("did not answer in time");
}
