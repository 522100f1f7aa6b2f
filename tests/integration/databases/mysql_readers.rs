//! MySQL reads over `-m` connections wherever their snapshots can be proved alike.
//!
//! Without a lock, the proof is a pause in all of the server's commits, so these tests have servers of their own.

use std::collections::BTreeSet;
use std::thread;

use super::lines;
use crate::support::{Database, OwnServer, Workspace};

const ROWS: usize = 400;
const QUERY: &str = "--query 'SELECT t.* FROM t JOIN `o n e` WHERE $CONDITIONS' --split-by t.id";
const SELECTIONS: [&str; 5] = [
    "--table t",
    "--table t --where 'id + 0 * (SELECT n FROM `o n e`) <> 0'",
    "--table w --split-by id",
    QUERY,
    "--query 'SELECT id, same(v) FROM t WHERE $CONDITIONS' --split-by id",
];

/// The database, and the login of a user who may only read it.
fn scene(server: &OwnServer) -> (Database, String) {
    let database = server.database().with_rows(ROWS);
    let name = database.name();
    database.execute(&format!(
        "CREATE TABLE `o n e` AS SELECT 1 AS n; CREATE VIEW w AS SELECT * FROM t;
         CREATE FUNCTION same(n int) RETURNS int DETERMINISTIC RETURN n;
         CREATE USER {name}@'127.0.0.1' IDENTIFIED BY 'ladle'; GRANT SELECT, EXECUTE ON {name}.* TO {name}@'127.0.0.1'"
    ));
    let reader = format!("--connect {} --username {name} --password ladle", database.url());
    (database, reader)
}

#[test]
fn a_query_a_view_and_a_user_without_locks_get_their_connections() {
    let server = OwnServer::mariadb();
    let (database, reader) = scene(&server);
    let mut writer = database.session();
    for login in [database.login(), reader] {
        for selection in SELECTIONS {
            let workspace = Workspace::new();
            let run = workspace.run(&format!("import {login} {selection} -m 4 --target-dir out"));
            run.succeeds().says("from one snapshot: splits 4, connections 4");
            workspace.dataset("out").has_lines(lines(ROWS));
        }
    }
    // It keeps the lock from being granted, but commits nothing.
    writer.execute("BEGIN; UPDATE t SET v = 1");
    let workspace = Workspace::new();
    workspace.import(&database, "--table t -m 4").succeeds().says("from one snapshot: splits 4, connections 4");
    workspace.dataset("t").has_lines(lines(ROWS));
}

#[test]
fn beside_a_writer_all_connections_see_one_moment() {
    let server = OwnServer::mariadb();
    let (database, reader) = scene(&server);
    thread::scope(|scope| {
        let imports = scope.spawn(|| {
            for (login, selection) in
                [database.login(), reader].iter().flat_map(|login| SELECTIONS.map(|it| (login, it)))
            {
                let workspace = Workspace::new();
                workspace.run(&format!("import {login} {selection} -m 6 --target-dir out")).succeeds();
                let records = workspace.dataset("out").records;
                let versions: BTreeSet<_> = records.iter().map(|record| record.split_once(',').unwrap().1).collect();
                assert_eq!((records.len(), versions.len()), (ROWS, 1), "{login} {selection}: {versions:?}");
            }
        });
        let mut writer = database.session();
        let mut random = fastrand::Rng::with_seed(1);
        while !imports.is_finished() {
            // Some pauses are long enough for a proof, and others end in the middle of one.
            writer.execute(&format!("UPDATE t SET id = -id, v = v + 1; DO SLEEP({})", random.f64() * 0.05));
        }
    });
}

#[test]
fn without_a_proof_one_connection_reads_unless_the_snapshot_is_waived() {
    let server = OwnServer::mariadb();
    let (database, reader) = scene(&server);
    // Each new snapshot then comes with a commit of another session, as on a busy server.
    let relay = crate::support::Relay::start(database.port(), {
        let writer = std::sync::Mutex::new(database.session());
        move |chunk| {
            if chunk.has("WITH CONSISTENT SNAPSHOT") {
                writer.lock().unwrap().execute("UPDATE `o n e` SET n = n + 1");
            }
            true
        }
    });
    let reader = reader.replace(&database.url(), &relay.url(&database));
    for (flag, said) in [
        ("", "from one snapshot: splits 4, connections 1"),
        ("--no-snapshot", "Reading table t: splits 4, connections 4"),
        ("--relaxed-isolation", "Reading table t: splits 4, connections 4"),
    ] {
        let workspace = Workspace::new();
        let run = workspace.run(&format!("import {reader} --table t -m 4 {flag}"));
        run.succeeds().says(said).never_says("no effect");
        assert_eq!(run.output().contains("GRANT LOCK TABLES"), flag.is_empty());
        workspace.dataset("t").has_lines(lines(ROWS));
    }
}

#[test]
fn a_table_without_transactions_behind_a_query_or_a_view_is_read_by_one_statement() {
    let server = OwnServer::mariadb();
    let (database, _) = scene(&server);
    database.execute("ALTER TABLE t ENGINE = MyISAM");
    for selection in SELECTIONS {
        for (flag, said) in [("", "splits 1, connections 1"), ("--no-snapshot", "splits 4, connections 4")] {
            let workspace = Workspace::new();
            workspace.import(&database, &format!("{selection} -m 4 --target-dir out {flag}")).succeeds().says(said);
            workspace.dataset("out").has_lines(lines(ROWS));
        }
    }
}

#[test]
fn a_column_whose_name_starts_with_select_is_no_subquery() {
    let (database, workspace) = (Database::mariadb().with_rows(9), Workspace::new());
    database.execute("ALTER TABLE t CHANGE v selected int");
    workspace.import(&database, "--table t --where 'selected = 0' -m 3").succeeds().says("connections 3");
    workspace.dataset("t").has_lines(lines(9));
}

#[test]
fn so_is_a_view_over_such_a_table_in_another_schema() {
    let server = OwnServer::mariadb();
    let (database, reader) = scene(&server);
    let other = server.database().with_rows(ROWS);
    let (name, user) = (other.name(), database.name());
    other.execute(&format!("ALTER TABLE t ENGINE = MyISAM; GRANT SELECT ON t TO {user}@'127.0.0.1'"));
    database.execute(&format!("CREATE VIEW far AS SELECT * FROM {name}.t; CREATE VIEW farther AS SELECT * FROM far"));
    for login in [database.login(), reader] {
        let run = Workspace::new().run(&format!("import {login} --table farther --split-by id -m 4"));
        run.succeeds().says("splits 1, connections 1");
    }
    Workspace::new().import(&database, "--table w --split-by id -m 4").succeeds().says("splits 4, connections 4");
}
