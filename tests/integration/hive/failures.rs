//! A run that fails or is killed leaves the table as it was, or the next one finishes it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use nix::sys::signal::Signal;

use super::Scene;
use crate::support::{Invocation, Relay, wait_until};

const ROWS: &str = "CREATE TABLE t(id int PRIMARY KEY, k text); INSERT INTO t VALUES (1, 'a'), (2, 'b')";

#[test]
fn a_failed_read_makes_no_table_and_drops_none() {
    let scene = Scene::new(ROWS);
    let failing = "--hcatalog-table {h} -m 1 --where '1 / (2 - id) > 0'";
    scene.import(&format!("{failing} --create-hcatalog-table")).fails_with("division by zero");
    assert_eq!(scene.rows("SHOW TABLES LIKE '{h}'"), [""; 0]);
    scene.import("--hcatalog-table {h} --create-hcatalog-table").succeeds();
    scene.import(&format!("{failing} --drop-and-create-hcatalog-table")).fails_with("division by zero");
    assert_eq!(scene.rows("SELECT * FROM {h}"), ["1|a", "2|b"]);
}

/// Kills one run after each call to the Metastore in turn, until a run gets through.
#[test]
#[ignore = "run by `make test-stores`"]
fn a_kill_at_any_call_to_the_metastore_leaves_the_old_rows_or_the_new() {
    let create = "--hcatalog-table {h} --hive-partition-key k";
    let [old, new] = [&["0|a"][..], &["1|a", "2|b"]];
    for (flags, has_old) in
        [("--create-hcatalog-table", false), ("--hive-overwrite", true), ("--drop-and-create-hcatalog-table", true)]
    {
        for last_call in 3.. {
            let (scene, replies) = (Scene::new(ROWS), Arc::new(AtomicUsize::new(0)));
            if has_old {
                let query = "--query \"SELECT 0 AS id, 'a' AS k WHERE $CONDITIONS\" -m 1";
                scene.ladle("import", &format!("{query} {create} --create-hcatalog-table")).run().succeeds();
            }
            let calls = Arc::clone(&replies);
            let relay = Relay::start(scene.hive.metastore_port(), move |chunk| {
                chunk.is_request || calls.fetch_add(1, SeqCst) + 1 < last_call
            });
            let mut run = scene
                .ladle(
                    "import",
                    &format!("-D hive.metastore.uris=thrift://localhost:{} --table t {create} {flags}", relay.port),
                )
                .spawn();
            wait_until("the call is answered", || replies.load(SeqCst) >= last_call || run.has_ended());
            if run.has_ended() {
                run.wait().succeeds();
                assert!(last_call > 8, "{flags} took only {last_call} calls");
                break;
            }
            run.signal(Signal::SIGKILL);
            assert_eq!(run.wait().code, None);

            // This settles the killed run, and then fails.
            let next = scene.import(&format!("{create} --hive-overwrite --columns nothing"));
            let is_committed = next.fails_with("nothing").output().contains("it committed its 2 rows");
            let exists = !scene.rows("SHOW TABLES LIKE '{h}'").is_empty();
            assert_eq!(exists, is_committed || has_old, "{flags} at {last_call}: {next}");
            if exists {
                assert_eq!(
                    scene.rows("SELECT * FROM {h}"),
                    if is_committed { new } else { old },
                    "{flags} at {last_call}"
                );
                assert_eq!(
                    scene.rows("SHOW PARTITIONS {h}").len(),
                    1 + usize::from(is_committed),
                    "{flags} at {last_call}"
                );
            }
            assert!(
                scene.files().iter().all(|name| exists && !name.contains(".ladle-")),
                "{flags} at {last_call}: {:?}",
                scene.files()
            );
        }
    }
}

#[test]
fn another_machine_settles_an_overwrite_that_was_killed_among_its_renames() {
    let load = "--hcatalog-table {h} --hive-partition-key k -m 1";
    // Two old files leave their partitions, and then two new ones come.
    for rename in [2, 4] {
        let scene = Scene::new(ROWS);
        scene.import(&format!("{load} --create-hcatalog-table")).succeeds();
        scene.database.execute("UPDATE t SET id = id + 10");
        let strace = format!("-D -o trace -e trace=renameat2 -e inject=renameat2:signal=KILL:when={rename}");
        let import = format!("import {} --table t {load} --hive-overwrite", scene.database.login());
        let line = format!("{strace} '{}' {import}", env!("CARGO_BIN_EXE_ladle")).replace("{h}", &scene.name);
        let killed = Invocation::new("strace", &line, &scene.workspace.path(""));
        assert_eq!(killed.env("HIVE_CONF_DIR", scene.hive.conf_dir()).run().code, None);

        scene.database.execute("UPDATE t SET id = id + 10");
        let other = scene.ladle("import", &format!("--table t {load} --hive-overwrite --where \"k = 'a'\""));
        other.env("XDG_STATE_HOME", scene.workspace.path("other")).run().succeeds().says("is now undone");
        scene.import(&format!("{load} --columns nothing")).fails_with("nothing").says("It changed nothing");
        assert_eq!(scene.rows("SELECT * FROM {h}"), ["21|a", "2|b"]);
        assert!(scene.files().iter().all(|name| !name.contains(".ladle-")), "{:?}", scene.files());
    }
}
