use super::{AWKWARD, Scene};
use crate::daemon::fixture::{Api, Daemon};
use crate::support::CellStore;

const TO: &str = "--accumulo-table {h} --accumulo-column-family f";

#[test]
fn each_value_becomes_the_cell_that_sqoop_writes() {
    let scene = Scene::new(CellStore::accumulo(), AWKWARD);
    let login = format!(
        "{TO} --accumulo-instance test --accumulo-zookeepers {} --accumulo-user root --accumulo-password",
        scene.store.zookeeper()
    );
    scene.import(&format!("{login} wrong-word")).fails_with("BAD_CREDENTIALS").never_says("wrong-word");
    let flags =
        "--accumulo-create-table --accumulo-visibility staff --accumulo-batch-size 1000 --accumulo-max-latency 10";
    scene.import(&format!("{login} hush-hush {flags} --verbose")).succeeds().never_says("hush-hush");
    let cells = ["1|f:Unit Price[staff]|5.00E-8", "1|f:at[staff]|2024-07-01 12:00:00.0", r"1|f:note[staff]|a\nb é"];
    assert_eq!(scene.cells(), [&cells[..], &["1|f:raw[staff]|de ad", "2|f:note[staff]|"]].concat());
}

#[test]
fn the_sites_file_gives_the_login_and_a_row_without_a_key_can_be_set_aside() {
    let scene = Scene::new(
        CellStore::accumulo(),
        "CREATE TABLE t AS SELECT * FROM (VALUES (1, 'x', 5), (NULL, 'y', 6)) r(a, b, c)",
    );
    let to = format!("{TO} --accumulo-row-key b,a");
    scene.import(&to).fails_with("give --accumulo-create-table");
    scene.import(&format!("{to} --accumulo-visibility 'a&|'")).fails_with("the visibility cannot be read");
    scene
        .import(&format!("{to} --accumulo-create-table --reject-dir bad --max-rejects 1"))
        .succeeds()
        .says("Rejected rows that were written to");
    assert_eq!(scene.cells(), ["x_1|f:c|5"]);
}

#[test]
fn the_daemon_has_a_connector_for_accumulo_and_lends_no_login() {
    let scene =
        Scene::new(CellStore::accumulo(), "CREATE TABLE t(id int PRIMARY KEY, v int); INSERT INTO t VALUES (1, 2)");
    let mut daemon = Daemon::prepare("");
    daemon.environment.extend(scene.store.environment());
    let daemon = daemon.started();
    let job = |link: &[(&str, &str)]| {
        let to =
            [("tableName", scene.name.as_str()), ("columnFamily", "f"), ("create", "true"), ("visibility", "staff")];
        daemon.job((daemon.database_link(&scene.database), &[("tableName", "t")]), (daemon.link(12, link), &to), &[])
    };
    assert!(daemon.start_job(job(&[])).text.contains("gives no auth.principal"));
    assert_eq!(daemon.run(job(&[("username", "root"), ("password", "hush-hush")])), 1);
    assert_eq!(scene.cells(), ["1|f:v[staff]|2"]);
    let remote = format!("--server http://{} {TO} --accumulo-user root --accumulo-password hush-hush", daemon.address);
    scene.import(&remote).succeeds();
    assert!(!(daemon.log() + &daemon.get("v1/link/all").to_string()).contains("hush-hush"));
}
