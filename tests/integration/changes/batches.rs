//! Batches: their bounds, `--follow`, and runs of one job beside each other.

use nix::sys::signal::Signal;

use super::{Mirror, Target};
use crate::support::{Database, IcebergReaders, OwnServer, wait_until};

#[test]
fn a_backlog_is_committed_in_batches_that_end_with_a_transaction() {
    for source in Database::of_each_log() {
        source.execute("CREATE TABLE t(id int PRIMARY KEY, v text)");
        let mirror = Mirror::with(&source, Target::Iceberg, "changes: {batch_mib: 1}");
        mirror.catch_up();
        for start in 0..5 {
            source.execute(&format!(
                "INSERT INTO t SELECT n + {start}000, repeat('x', 6000) FROM {}",
                source.series(100)
            ));
        }
        assert_eq!(mirror.catch_up(), ["t changed 500"]);
        let folder = mirror.workspace.path("lake/t").display().to_string();
        let mut sizes = Vec::from_iter(IcebergReaders::snapshots(&folder, &folder).iter().map(Vec::len));
        sizes.dedup();
        assert_eq!(sizes, [0, 200, 400, 500]);
    }
}

fn follows_through_a_crash_of(server: &OwnServer) {
    let source = server.logged_database().with_rows(1);
    let mirror = Mirror::with(&source, Target::of_kind(4), "changes: {commit_seconds: 1}\nsafeguards: {retries: 0}");
    let running = mirror.ladle("run job.yaml --follow").spawn();
    wait_until("the copy has committed", || running.output().contains("Committed 1 row"));
    for id in 2..=4 {
        match id {
            3 => server.crash_and_restart(),
            4 => source.execute("ALTER TABLE t ADD w int"),
            _ => {}
        }
        source.execute(&format!("INSERT INTO t(id, v) VALUES ({id}, 0)"));
        wait_until("the row arrives", || mirror.rows("t", "id").len() == id);
    }
    running.signal(Signal::SIGTERM);
    running.wait().succeeds().says("The lag is");
    mirror.assert_equal(&["t"]);
}

#[test]
fn follow_goes_on_after_a_crash_of_postgresql_until_it_is_stopped() {
    follows_through_a_crash_of(&OwnServer::postgres_with_log());
}

#[test]
fn follow_goes_on_after_a_crash_of_mysql_until_it_is_stopped() {
    follows_through_a_crash_of(&OwnServer::mariadb_with_log());
}

/// A history would show any change that came twice.
#[test]
fn runs_of_one_job_beside_each_other_take_each_change_once() {
    for source in Database::of_each_log().map(|source| source.with_rows(1)) {
        for kind in [0, 1, 2] {
            let mirror = Mirror::with(&source, Target::of_kind(kind), "tables: {t: {history: true}}");
            for round in 1..=3 {
                source.execute("UPDATE t SET v = v + 1");
                let runs = [(); 3].map(|()| mirror.ladle("run job.yaml").spawn());
                for run in runs {
                    run.wait().succeeds();
                }
                assert_eq!(mirror.rows("t", "id").len(), round);
            }
        }
    }
}

#[test]
fn copy_has_the_mode_too() {
    let source = Database::postgres_with_log().with_rows(2);
    let mirror = Mirror::new(&source, Target::Parquet);
    let copy =
        |flags| mirror.ladle(&format!("copy {} ./lake --mode changes {flags}", crate::copies::url(&source))).run();
    copy("").succeeds();
    source.execute("DELETE FROM t WHERE id = 1");
    copy("").succeeds().says("changed, 1 deleted");
    mirror.assert_equal(&["t"]);
    copy("--drop-state").succeeds().says("Dropped the replication slot");
}
