use super::{AWKWARD, Scene};
use crate::daemon::fixture::{Api, Daemon, rows_written};
use crate::security::fixture::kerberos_daemon;
use crate::support::{CellStore, Kdc, Tickets};

const TO: &str = "--hbase-table {h} --column-family f";
const CELLS: [&str; 5] =
    ["1|f:Unit Price|0.0000000500", "1|f:at|2024-07-01 12:00:00.0", r"1|f:note|a\nb é", "1|f:raw|de ad", "2|f:note|"];

fn scene(sql: &str) -> Scene {
    Scene::new(CellStore::hbase(), sql)
}

#[test]
fn each_value_becomes_the_cell_that_sqoop_writes() {
    let scene = scene(AWKWARD);
    scene.import(TO).fails_with("it does not exist. Create it, or give --hbase-create-table");
    scene.import(&format!("{TO} --hbase-create-table")).succeeds().says("Retrieved 2 records.");
    assert_eq!(scene.cells(), CELLS);
}

#[test]
fn the_row_key_is_the_users_or_one_that_loses_no_row() {
    let scene = scene(
        "CREATE TABLE t(a int, b text, c int, PRIMARY KEY (b, a)); INSERT INTO t VALUES (1, 'x', 5), (2, 'x', NULL)",
    );
    let to = format!("{TO} --hbase-create-table");
    scene.import(&to).fails_with("has the primary key b,a. Name the row key's columns with --hbase-row-key");
    scene.import(&format!("{to} --hbase-row-key b,a,c")).fails_with("no row would have a cell");
    scene.import(&format!("{to} --hbase-row-key B,a")).fails_with("every value beside this key is NULL");
    scene.import(&format!("{to} --hbase-row-key b -m 1")).fails_with("in 1 row, the row key is that of an earlier row");
    scene.import(&format!("{to} --hbase-row-key B,a --accept skipped-rows")).succeeds();
    assert_eq!(scene.cells(), ["x_1|f:c|5"]);
    scene.import(&format!("{to} --hbase-row-key c -m 1")).fails_with("row 2: column c: a row key cannot be NULL");

    scene.import("--hbase-table {h} --column-family g --split-by a").fails_with(r#"it has no family "g""#);
    let flags = "-D sqoop.hbase.add.row.key=true --hbase-table {h} --column-family g --hbase-create-table --columns a --split-by a";
    scene.import(flags).succeeds();
    assert_eq!(scene.cells(), ["1|g:a|1", "2|g:a|2", "x_1|f:c|5"]);
    scene.import("--hbase-table 'a b' --column-family f --hbase-row-key a").fails_with("Illegal character");
}

#[test]
fn null_deletes_the_versions_that_its_mode_says() {
    let scene = scene("CREATE TABLE t(id int PRIMARY KEY, v int); INSERT INTO t VALUES (1, 0)");
    scene.store.rows(&format!("create {} 5", scene.name));
    for (value, mode, wanted) in [
        ("1", "", &["1|f:v|1"][..]),
        ("2", "", &["1|f:v|1", "1|f:v|2"]),
        ("NULL", "--hbase-null-incremental-mode ignore", &["1|f:v|1", "1|f:v|2"]),
        ("NULL", "", &["1|f:v|1"]),
        ("3", "", &["1|f:v|1", "1|f:v|3"]),
        ("NULL", "--hbase-null-incremental-mode delete", &[]),
    ] {
        scene.database.execute(&format!("UPDATE t SET v = {value}"));
        scene.import(&format!("{TO} {mode} --accept skipped-rows")).succeeds();
        assert_eq!(scene.cells(), wanted, "{value} {mode}");
    }
}

#[test]
fn a_bulk_load_fills_every_region_or_none() {
    let scene = scene(AWKWARD);
    scene.import(&format!("{TO} --hbase-create-table --hbase-bulkload")).succeeds();
    assert_eq!(scene.cells(), CELLS);

    let scene = self::scene(
        "CREATE TABLE t AS SELECT n AS id, nullif(n, 30000) AS k, n * 2 AS v FROM generate_series(1, 30000) n",
    );
    scene.store.rows(&format!("create {} 2", scene.name));
    scene
        .import(&format!("{TO} --hbase-bulkload --hbase-row-key k -m 1"))
        .fails_with("cannot be NULL")
        .never_says("stay");
    assert_eq!(scene.cells(), [""; 0]);
    scene.import(&format!("{TO} --hbase-bulkload --hbase-row-key id --columns id,v")).succeeds();
    assert_eq!(scene.cells(), scene.database.rows(r#"SELECT (id || '|f:v|' || v) COLLATE "C" FROM t ORDER BY 1"#));
    assert_eq!(scene.workspace.tree(scene.store.folder().join("tmp/staging").to_str().unwrap()), [""; 0]);
}

#[test]
#[ignore = "run by `make test-stores`"]
fn hbase_2_0_takes_puts_and_a_bulk_load() {
    for flags in ["", "--hbase-bulkload"] {
        let scene = Scene::new(CellStore::hbase_2_0(), AWKWARD);
        scene.import(&format!("{TO} --hbase-create-table {flags}")).succeeds();
        assert_eq!(scene.cells(), CELLS, "{flags}");
    }
}

#[test]
fn a_failed_run_says_what_it_wrote_and_keeps_the_mark() {
    let scene = scene("CREATE TABLE t AS SELECT n AS id, nullif(n, 30000) AS k FROM generate_series(1, 30000) n");
    let job = format!(
        "job --create j -- import --connect '{}?user=ladle&password=ladle' --table t -m 1",
        scene.database.url()
    );
    let flags = "--hbase-create-table --hbase-row-key k --incremental append --check-column id --last-value 0";
    scene.ladle(&format!("{job} {TO} {flags}")).run().succeeds();
    scene.ladle("job --exec j").run().fails_with("rows were written to HBase table").says("and stay");
    scene.ladle("job --show j").run().succeeds().says("incremental.last.value = 0\n").says("hbase.col.family = f");
    scene.database.execute("UPDATE t SET k = id");
    scene.ladle("job --exec j").run().succeeds().says("Retrieved 30000 records.");
    scene.ladle("job --show j").run().succeeds().says("incremental.last.value = 30000");
    assert_eq!(scene.cells().len(), 30000);
}

#[test]
fn the_daemon_has_a_connector_for_hbase() {
    let scene = scene(AWKWARD);
    let mut daemon = Daemon::prepare("");
    daemon.environment.extend(scene.store.environment());
    let daemon = daemon.started();
    let to = [("tableName", scene.name.as_str()), ("columnFamily", "f"), ("create", "true")];
    let from = (daemon.database_link(&scene.database), &[("tableName", "t")][..]);
    assert_eq!(daemon.run(daemon.job(from, (daemon.link(11, &[]), &to), &[])), 2);
    assert_eq!(scene.cells(), CELLS);
    let remote = format!("--server http://{} {TO}", daemon.address);
    scene.import(&remote).succeeds();
    scene.import(&format!("-D hbase.zookeeper.quorum=127.0.0.1 {remote}")).fails_with("a caller may not set");
}

#[test]
#[ignore = "run by `make test-stores`"]
fn under_kerberos_the_cells_are_written_as_the_user() {
    let (scene, kdc) = (Scene::new(CellStore::hbase_with_kerberos(), AWKWARD), Kdc::shared());
    let import = |tickets: &Tickets, flags: &str| {
        scene
            .ladle(&format!("import {{login}} --table t {TO} --hbase-create-table {flags}"))
            .envs(tickets.environment())
            .run()
    };
    import(&Tickets::none(), "").fails_with("Java finds no Kerberos ticket");
    import(&kdc.kinit("bob"), "").fails_with("Insufficient permissions").says("bob");
    import(&kdc.kinit("alice"), "").succeeds();
    assert_eq!(scene.cells(), CELLS);
    import(&Tickets::none(), &format!("--principal alice --keytab {}", kdc.keytab("alice"))).succeeds();

    let mut daemon = kerberos_daemon("");
    daemon.environment.extend(scene.store.environment());
    let daemon = daemon.started();
    let job = |user: &str| {
        let caller = daemon.user(user);
        let (from, to) = (caller.database_link(&scene.database), caller.link(11, &[]));
        let job =
            caller.job((from, &[("tableName", "t")]), (to, &[("tableName", &scene.name), ("columnFamily", "f")]), &[]);
        (caller, job)
    };
    let (alice, id) = job("alice");
    alice.start_job(id).ok();
    assert_eq!(rows_written(&alice.outcome(id)), 2);
    let (bob, id) = job("bob");
    bob.start_job(id).ok();
    let outcome = bob.outcome(id).to_string();
    assert!(outcome.contains("Insufficient permissions (user=bob,"), "{outcome}");
}
