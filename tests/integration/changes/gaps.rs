//! Where the log no longer leads on from the target's position, a run stops and says so, and `--resync` copies again.

use std::process::Command;

use super::{Mirror, Target, kept_for_jobs};
use crate::support::{Database, OwnServer, wait_until};

/// The source has changed since the last run.
#[track_caller]
fn assert_stops_until_a_resync(mirror: &Mirror, cause: &str) {
    let before = mirror.rows("t", "id, v");
    for flags in ["", "--follow"] {
        mirror.run(flags).fails_with(cause).says("--resync");
    }
    assert_eq!(mirror.rows("t", "id, v"), before);
    mirror.run("--resync").succeeds().says("copied");
    mirror.source.execute("INSERT INTO t SELECT max(id) + 1, 0 FROM t");
    assert_eq!(mirror.catch_up(), ["t changed 1"]);
    mirror.assert_equal(&["t"]);
}

fn copy_folder(from: &std::path::Path, to: &std::path::Path) {
    assert!(Command::new("cp").arg("-aT").args([from, to]).status().unwrap().success());
}

#[test]
fn a_slot_or_a_publication_that_is_gone_stops_the_job() {
    let source = Database::postgres_with_log().with_rows(2);
    let mirror = Mirror::new(&source, Target::Iceberg);
    mirror.catch_up();
    let name = &kept_for_jobs(&source)[0];
    let drop = format!("SELECT pg_drop_replication_slot('{name}'); UPDATE t SET v = v + 1;");
    for (sql, cause) in [
        (drop.clone(), format!("slot {name} is gone")),
        (
            format!("{drop} SELECT pg_create_logical_replication_slot('{name}', 'pgoutput')"),
            "has moved past".to_owned(),
        ),
        (format!("DROP PUBLICATION {name}; UPDATE t SET v = v + 1"), format!("publication {name} is gone")),
    ] {
        source.execute(&sql);
        assert_stops_until_a_resync(&mirror, &cause);
    }
}

#[test]
fn a_slot_whose_log_was_removed_stops_the_job() {
    let server = OwnServer::of("postgresql", &["--wal_level=logical", "--max_slot_wal_keep_size=1MB"]);
    let source = server.logged_database().with_rows(2);
    let mirror = Mirror::new(&source, Target::Parquet);
    mirror.catch_up();
    source.execute(&format!(
        "SET ROLE admin; {}",
        "UPDATE t SET v = v + 1; SELECT pg_switch_wal(); CHECKPOINT;".repeat(3)
    ));
    assert_stops_until_a_resync(&mirror, "has removed log");
}

#[test]
fn a_restored_target_stops_the_job_unless_the_log_still_has_all_since() {
    for source in Database::of_each_log().map(|source| source.with_rows(2)) {
        let mirror = Mirror::new(&source, Target::Parquet);
        let [lake, backup] = ["lake", "backup"].map(|name| mirror.workspace.path(name));
        mirror.catch_up();
        copy_folder(&lake, &backup);
        source.execute("UPDATE t SET v = 1");
        mirror.catch_up();
        std::fs::remove_dir_all(&lake).unwrap();
        copy_folder(&backup, &lake);
        if source.is_postgres() {
            assert_stops_until_a_resync(&mirror, "as after a restore of the target");
        } else {
            assert_eq!(mirror.catch_up(), ["t changed 2"]);
        }
    }
}

#[test]
fn a_postgresql_that_was_promoted_stops_the_job() {
    let server = OwnServer::postgres_with_log();
    let source = server.logged_database().with_rows(2);
    let mirror = Mirror::new(&source, Target::Parquet);
    mirror.catch_up();
    server.become_a_replica();
    mirror.run("").fails_with("this server is a standby");
    source.execute("SET ROLE admin; SELECT pg_promote(); UPDATE t SET v = 1");
    assert_stops_until_a_resync(&mirror, "another timeline");
}

/// A copy of its files has the slot and the timeline, and its log soon grows past the job's position.
#[test]
fn a_postgresql_that_was_restored_from_its_files_stops_the_job() {
    let server = OwnServer::postgres_with_log();
    let source = server.logged_database().with_rows(2);
    let mirror = Mirror::new(&source, Target::Parquet);
    mirror.catch_up();
    server.crash_and_restart();
    source.execute("UPDATE t SET v = 1");
    assert_eq!(mirror.catch_up(), ["t changed 2"]);

    let backup = mirror.workspace.path("backup");
    server.while_down(|| copy_folder(&server.data_folder(), &backup));
    source.execute("INSERT INTO t SELECT n, 0 FROM generate_series(10, 900) n");
    mirror.catch_up();
    server.while_down(|| {
        std::fs::remove_dir_all(server.data_folder()).unwrap();
        copy_folder(&backup, &server.data_folder());
    });
    mirror.run("").fails_with("ends before the job's position");
    source.execute(
        "UPDATE t SET v = 2; CREATE TABLE other AS SELECT n FROM generate_series(1, 50000) n; DROP TABLE other",
    );
    assert_stops_until_a_resync(&mirror, "has other transactions than it had");
}

#[test]
fn a_binlog_that_was_purged_or_reset_or_is_another_servers_stops_the_job() {
    let server = OwnServer::mariadb_with_log();
    let source = server.logged_database().with_rows(2);
    let mirror = Mirror::new(&source, Target::Parquet);
    let purge = || {
        source.execute("FLUSH BINARY LOGS");
        // MariaDB keeps a file until its transactions are durable.
        wait_until("one file is left", || {
            let last = source.rows("SHOW BINARY LOGS").pop().unwrap();
            source.execute(&format!("PURGE BINARY LOGS TO '{}'", last.split('|').next().unwrap()));
            source.rows("SHOW BINARY LOGS").len() == 1
        });
    };
    mirror.catch_up();
    purge();
    source.execute("UPDATE t SET v = 1");
    assert_eq!(mirror.catch_up(), ["t changed 2"], "the GTIDs prove that the purged file had nothing new");

    source.execute("UPDATE t SET v = 2");
    purge();
    assert_stops_until_a_resync(&mirror, "has purged the binlog file");

    let reset =
        if source.is_mysql() && source.version() >= [8, 2] { "RESET BINARY LOGS AND GTIDS" } else { "RESET MASTER" };
    source.execute(&format!("UPDATE t SET v = 3; {reset}"));
    assert_stops_until_a_resync(&mirror, "as after a restore");
    source.execute(&format!("DO SLEEP(1); {reset}; INSERT INTO t SELECT n + 10, 4 FROM {}", source.series(999)));
    assert_stops_until_a_resync(&mirror, "as after a re");

    if source.is_mysql() {
        std::fs::remove_file(server.data_folder().join("auto.cnf")).unwrap();
        server.crash_and_restart();
        source.execute("UPDATE t SET v = 5");
    } else {
        source.execute("SET GLOBAL server_id = 2; UPDATE t SET v = 5");
    }
    assert_stops_until_a_resync(&mirror, "as after a failover");
}

#[test]
fn readers_keep_the_old_rows_during_a_resync() {
    let source = Database::postgres_with_log().with_rows(500);
    let mirror = Mirror::new(&source, Target::of_kind(2));
    mirror.catch_up();
    let before = mirror.rows("t", "id, v");
    source.execute("UPDATE t SET v = 1");
    mirror.set_job("safeguards: {max_rows_per_second: 10}");
    let running = mirror.ladle("run job.yaml --resync").spawn();
    let Target::Database(target) = &mirror.target else { unreachable!() };
    let is_loading = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND query LIKE 'COPY%'";
    wait_until("the target loads", || !target.rows(is_loading).is_empty());
    assert_eq!(mirror.rows("t", "id, v"), before);
    running.signal(nix::sys::signal::Signal::SIGTERM);
    running.wait().fails_with("No table was changed");
    mirror.set_job("");
    assert_eq!(mirror.catch_up(), ["t changed 500"]);
}
