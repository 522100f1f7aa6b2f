//! An import reads one state of its tables while others truncate, rewrite, rename or attach them.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;

use crate::bridge;
use crate::support::{Database, Gate, Relay, Running, Workspace, lines, wait_until};

const ROWS: usize = 1000;
const RELOAD: &str = r"TRUNCATE t \; INSERT INTO t SELECT generate_series(1, 1000), 0";
const REWRITE: &str = "ALTER TABLE t ALTER v TYPE int USING v + 0";
const SWAP: &str = r"LOCK t \; CREATE TABLE n AS TABLE t \; DROP TABLE t \; ALTER TABLE n RENAME TO t";
const QUERY: &str = "--query 'SELECT * FROM t WHERE $CONDITIONS' -m 1";

type Start = fn(&Workspace, &Database, &str) -> Running;

fn natively(workspace: &Workspace, database: &Database, flags: &str) -> Running {
    workspace.ladle(&format!("import {} --target-dir out {flags}", database.login())).spawn()
}

fn bridged(workspace: &Workspace, database: &Database, flags: &str) -> Running {
    bridge::ladle(workspace, &format!("import {} --target-dir out {flags}", bridge::login(database))).spawn()
}

fn waits_for_a_table(database: &Database) -> bool {
    let waiting = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'relation'";
    !database.rows(waiting).is_empty()
}

/// Each of the import's transactions has to wait for `change`, which starts again in the request that commits it.
#[track_caller]
fn assert_whole_under(change: &str, start: Start, flags: &str) {
    let database = Database::postgres().with_rows(ROWS);
    let workspace = Workspace::new();
    if change != SWAP {
        database.execute("CREATE VIEW seen AS TABLE t");
    }
    if change == REWRITE {
        database.execute("CREATE OR REPLACE VIEW seen AS SELECT id, 0 AS v FROM t");
    }
    let mut changer = database.session();
    changer.execute(&format!(r"BEGIN \; {change}"));
    let mut run = start(&workspace, &database, flags);
    loop {
        wait_until("the import waits or has ended", || run.has_ended() || waits_for_a_table(&database));
        if run.has_ended() {
            break;
        }
        changer.execute(&format!(r"COMMIT \; BEGIN \; {change}"));
    }
    run.wait().succeeds().never_says("Starting again");
    workspace.dataset("out").has_lines(lines(ROWS));
}

#[test]
fn a_view_or_a_query_is_whole_while_its_table_is_reloaded() {
    assert_whole_under(RELOAD, natively, "--table seen -m 1 --validate");
    assert_whole_under(RELOAD, natively, QUERY);
    assert_whole_under(REWRITE, natively, "--table seen -m 1");
    assert_whole_under(SWAP, natively, QUERY);
}

#[test]
fn through_a_driver_a_table_is_whole_while_it_is_reloaded() {
    assert_whole_under(RELOAD, bridged, "--table t -m 1");
    assert_whole_under(RELOAD, bridged, QUERY);
}

#[test]
fn a_user_who_may_read_only_the_view_gets_its_rows() {
    let database = Database::postgres();
    let workspace = Workspace::new();
    let user = format!("{}_viewer", database.name());
    database.execute(&format!(
        "CREATE SCHEMA private; CREATE TABLE private.t AS SELECT 1 AS id, 0 AS v; CREATE VIEW seen AS TABLE private.t;
         CREATE MATERIALIZED VIEW kept AS TABLE seen; CREATE TABLE part AS TABLE seen;
         CREATE USER {user} PASSWORD 'ladle'; GRANT SELECT ON seen, kept TO {user}; GRANT SELECT (id, v) ON part TO {user}"
    ));
    let login = database.login().replace("--username ladle", &format!("--username {user}"));
    for table in ["seen", "kept", "part"] {
        workspace.run(&format!("import {login} --table {table} --split-by id -m 2")).succeeds();
        workspace.dataset(table).has_lines(lines(1));
    }
}

#[test]
fn a_table_that_only_a_function_reads_is_not_taken_for_empty() {
    let database = Database::postgres().with_rows(ROWS);
    let workspace = Workspace::new();
    let gate = Gate::close(&database, 1);
    database.execute(
        "CREATE FUNCTION all_rows() RETURNS SETOF t LANGUAGE plpgsql AS 'BEGIN PERFORM gate(1); RETURN QUERY TABLE t; END'",
    );
    let run = natively(&workspace, &database, &QUERY.replace("FROM t", "FROM all_rows()"));
    gate.await_query();
    database.execute(RELOAD);
    drop(gate);
    run.wait().succeeds().says("public.t was truncated");
    workspace.dataset("out").has_lines(lines(ROWS));
}

/// The first of ten splits has begun when a partition of `attached_rows` is attached.
fn assert_no_half_partition(start: Start, table: &str, attached_rows: usize) {
    let database = Database::postgres();
    let workspace = Workspace::new();
    database.execute(&format!(
        "CREATE TABLE t(id int, v int) PARTITION BY LIST (v); CREATE TABLE old PARTITION OF t FOR VALUES IN (0);
         CREATE VIEW seen AS TABLE t; CREATE TABLE new(LIKE t);
         INSERT INTO old SELECT generate_series(1, {ROWS}), 0; INSERT INTO new SELECT generate_series(1, {attached_rows}), 1"
    ));
    let gate = Gate::close(&database, 1);
    let flags = format!(
        "--table {table} --where 'gate(id)' --split-by id --boundary-query 'SELECT 1, {ROWS}' --accept unread-rows \
         --split-limit 100 -m 1"
    );
    let run = start(&workspace, &database, &flags);
    gate.await_query();
    database.execute("ALTER TABLE t ATTACH PARTITION new FOR VALUES IN (1)");
    drop(gate);
    let outcome = run.wait();
    assert_eq!(outcome.succeeds().output().contains("public.new was attached"), attached_rows > 0, "{outcome}");
    workspace.dataset("out").has_lines(lines(ROWS).chain((1..=attached_rows).map(|id| format!("{id},1"))));
}

#[test]
fn a_partition_that_is_attached_meanwhile_is_not_read_by_half() {
    assert_no_half_partition(natively, "t", ROWS);
    assert_no_half_partition(natively, "seen", ROWS);
    assert_no_half_partition(natively, "t", 0);
}

#[test]
fn through_a_driver_no_partition_is_read_by_half() {
    assert_no_half_partition(bridged, "t", ROWS);
}

/// Holds the first request that has some text, until it is told to go on.
struct Pause {
    relay: Relay,
    has_begun: Arc<AtomicBool>,
    has_ended: Arc<AtomicBool>,
}

impl Pause {
    fn before(text: &'static str, database: &Database) -> Self {
        let has_begun = Arc::new(AtomicBool::new(false));
        let has_ended = Arc::new(AtomicBool::new(false));
        let begins = Arc::clone(&has_begun);
        let ends = Arc::clone(&has_ended);
        let relay = Relay::start(database.port(), move |chunk| {
            if chunk.is_request && chunk.has(text) && !begins.swap(true, SeqCst) {
                wait_until("the pause ends", || ends.load(SeqCst));
            }
            true
        });
        Self { relay, has_begun, has_ended }
    }

    /// Starts an import, and returns once the pause holds it.
    fn import(&self, workspace: &Workspace, database: &Database, flags: &str) -> Running {
        let login = format!("--connect '{}' --username ladle --password ladle", self.relay.url(database));
        let run = workspace.ladle(&format!("import {login} --table t {flags}")).spawn();
        wait_until("the import reaches the pause", || self.has_begun.load(SeqCst));
        run
    }

    fn end(&self) {
        self.has_ended.store(true, SeqCst);
    }
}

const RENAME: &str = "CREATE TABLE n LIKE t; INSERT INTO n SELECT * FROM t; RENAME TABLE t TO x, n TO t";

fn waits_for_metadata(database: &Database) -> bool {
    let waiting = "SELECT 1 FROM information_schema.processlist WHERE db = DATABASE() AND state LIKE '%metadata lock'";
    !database.rows(waiting).is_empty()
}

#[test]
fn no_reader_of_mariadb_waits_behind_a_rename_that_waits_for_another() {
    // While the snapshots are taken, and when only one of two splits has begun.
    for (text, has_readers) in [("START TRANSACTION", false), (" IS NULL", true)] {
        let database = Database::mariadb().with_rows(ROWS);
        let workspace = Workspace::new();
        let gate = Gate::close(&database, ROWS);
        let pause = Pause::before(text, &database);
        let flags = format!("--where 'gate(id)' --boundary-query 'SELECT 1, {ROWS}' --accept unread-rows -m 2");
        let run = pause.import(&workspace, &database, &flags);
        if has_readers {
            gate.await_query();
        }
        thread::scope(|scope| {
            let rename = scope.spawn(|| database.execute(&format!("SET lock_wait_timeout = 60; {RENAME}")));
            wait_until("the rename waits or is done", || rename.is_finished() || waits_for_metadata(&database));
            pause.end();
            drop(gate);
            run.wait().succeeds().never_says("GRANT");
        });
        workspace.dataset("t").has_lines(lines(ROWS));
    }
}

#[test]
fn a_table_of_mariadb_that_is_loaded_and_renamed_into_place_is_whole() {
    let database = Database::mariadb().with_rows(ROWS);
    let workspace = Workspace::new();
    database.execute("CREATE TABLE n LIKE t");
    let pause = Pause::before("UTC_TIMESTAMP(6)", &database);
    let run = pause.import(&workspace, &database, "-m 1");
    database.execute("INSERT INTO n SELECT * FROM t; RENAME TABLE t TO x, n TO t");
    pause.end();
    run.wait().succeeds();
    workspace.dataset("t").has_lines(lines(ROWS));
}

#[test]
fn an_import_gives_way_to_a_transaction_that_reloads_its_tables_in_another_order() {
    assert_gives_way(natively);
}

#[test]
fn through_a_driver_an_import_gives_way_too() {
    assert_gives_way(bridged);
}

fn assert_gives_way(start: Start) {
    let (database, workspace) = (Database::postgres().with_rows(1), Workspace::new());
    database.execute(
        "CREATE TABLE u AS SELECT 1 AS id, 5 AS w; CREATE VIEW joined AS SELECT id, w FROM t JOIN u USING (id)",
    );
    let mut application = database.session();
    application.execute(r"BEGIN \; TRUNCATE u \; INSERT INTO u VALUES (1, 6)");
    let run = start(&workspace, &database, "--table joined -m 1");
    wait_until("the import waits", || waits_for_a_table(&database));
    application.execute(r"SELECT pg_sleep(1.2) \; TRUNCATE t \; INSERT INTO t VALUES (1, 0) \; COMMIT");
    run.wait().succeeds();
    workspace.dataset("out").has_lines(["1,6"]);
}

#[test]
fn the_queries_of_an_increment_give_way_too() {
    // The query for the upper bound, and the one that looks for late rows.
    for query in ["SELECT MAX(", "<= 1"] {
        let (database, workspace) = (Database::postgres(), Workspace::new());
        database.execute(
            "CREATE TABLE a AS SELECT 1 AS id; CREATE TABLE b AS TABLE a; CREATE VIEW t AS SELECT id FROM a JOIN b USING (id)",
        );
        let flags = "--incremental append --check-column id -m 1";
        let pause = Pause::before(query, &database);
        if query != "SELECT MAX(" {
            let login = format!("--connect '{}' --username ladle --password ladle", pause.relay.url(&database));
            pause.has_begun.store(true, SeqCst);
            workspace.run(&format!("import {login} --table t {flags}")).succeeds();
            pause.has_begun.store(false, SeqCst);
        }
        let run = pause.import(&workspace, &database, &format!("{flags} --last-value 1"));
        let mut application = database.session();
        application.execute(r"BEGIN \; TRUNCATE b \; INSERT INTO b VALUES (1), (2)");
        pause.end();
        wait_until("the import waits", || waits_for_a_table(&database));
        application.execute(r"SELECT pg_sleep(1.2) \; TRUNCATE a \; INSERT INTO a VALUES (1), (2) \; COMMIT");
        run.wait().succeeds().never_says("deadlock");
    }
}

#[test]
fn a_table_that_is_being_swapped_is_never_missing() {
    let database = Database::mariadb().with_rows(2);
    database.execute("CREATE TABLE n LIKE t; INSERT INTO n SELECT * FROM t");
    let is_over = AtomicBool::new(false);
    let runs = thread::scope(|scope| {
        scope.spawn(|| {
            let mut swapper = database.session();
            while !is_over.load(SeqCst) {
                swapper.execute("RENAME TABLE t TO x, n TO t, x TO n");
            }
        });
        let runs: Vec<_> = (0..15).map(|_| Workspace::new().import(&database, "--table t -m 1")).collect();
        is_over.store(true, SeqCst);
        runs
    });
    for run in runs {
        run.succeeds().says("Retrieved 2 records.");
    }
}
