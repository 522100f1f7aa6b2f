//! What PostgreSQL's log leaves out, and what a job does to the server.

use nix::sys::signal::Signal;

use super::{Mirror, Target, kept_for_jobs};
use crate::support::{Database, OwnServer, wait_until};

/// Too long for a page, however it is compressed.
const LARGE: &str = "(SELECT string_agg(md5(random()::text), '') FROM generate_series(1, 400))";

#[test]
fn a_large_value_that_an_update_has_not_touched_stays() {
    for identity in ["DEFAULT", "FULL"] {
        let source = Database::postgres_with_log();
        source.execute(&format!(
            "CREATE TABLE t(id int PRIMARY KEY, v int, large text); ALTER TABLE t REPLICA IDENTITY {identity};
             INSERT INTO t SELECT n, 0, n || {LARGE} FROM generate_series(1, 4) n"
        ));
        let mirrors = Vec::from_iter(Target::of_each_kind().map(|target| Mirror::new(&source, target)));
        mirrors.iter().for_each(|mirror| drop(mirror.catch_up()));
        source.execute(&format!(
            "INSERT INTO t VALUES (5, 0, {LARGE}); UPDATE t SET v = 1; UPDATE t SET id = 6 WHERE id = 2;
             DELETE FROM t WHERE id = 3; UPDATE t SET large = NULL WHERE id = 4"
        ));
        for mirror in &mirrors {
            assert_eq!(mirror.catch_up(), ["t changed 4 -2"]);
            mirror.assert_equal(&["t"]);
        }
    }
}

#[test]
fn a_partitioned_table_comes_under_its_own_name() {
    let source = Database::postgres_with_log();
    source.execute(
        "CREATE TABLE t(id int PRIMARY KEY, v text) PARTITION BY RANGE (id);
         CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10);
         CREATE TABLE high(v text, id int PRIMARY KEY); ALTER TABLE t ATTACH PARTITION high FOR VALUES FROM (10) TO (20);
         INSERT INTO t VALUES (1, 'a'), (2, 'b'), (11, 'c');",
    );
    let mirror = Mirror::with(&source, Target::Iceberg, "tables: {t: }");
    for (sql, wanted) in [
        ("", "t created 3"),
        ("UPDATE t SET id = 12 WHERE id = 2; INSERT INTO high VALUES ('d', 13)", "t changed 2 -1"),
        (
            "CREATE TABLE more(id int PRIMARY KEY, v text); INSERT INTO more VALUES (21, 'e');
             ALTER TABLE t ATTACH PARTITION more FOR VALUES FROM (20) TO (30)",
            "t changed 1",
        ),
        ("INSERT INTO t VALUES (22, 'f')", "t changed 1"),
        ("CREATE TABLE rest PARTITION OF t DEFAULT; INSERT INTO t VALUES (99, 'g'), (23, 'h')", "t changed 2"),
        ("TRUNCATE low", "t copied 7"),
        ("ALTER TABLE t DETACH PARTITION high", "t copied 4"),
        ("ALTER TABLE t ATTACH PARTITION high FOR VALUES FROM (10) TO (20)", "t copied 7"),
    ] {
        source.execute(sql);
        assert_eq!(mirror.catch_up(), [wanted], "{sql}");
        mirror.assert_equal(&["t"]);
    }
}

#[test]
fn keys_that_repeat_within_a_transaction_and_renamed_labels_arrive() {
    let source = Database::postgres_with_log();
    source.execute(
        "CREATE TYPE mood AS ENUM ('ok'); CREATE TABLE t(id int PRIMARY KEY DEFERRABLE, v int, m mood);
         ALTER TABLE t REPLICA IDENTITY FULL; INSERT INTO t SELECT n, n, 'ok' FROM generate_series(1, 3) n",
    );
    let mirror = Mirror::new(&source, Target::Parquet);
    for (sql, wanted) in [
        ("", "t created 3"),
        ("UPDATE t SET id = id + 1", "t changed 3 -1"),
        ("ALTER TYPE mood RENAME VALUE 'ok' TO 'fine'", "t copied 3"),
    ] {
        source.execute(sql);
        assert_eq!(mirror.catch_up(), [wanted]);
        mirror.assert_equal(&["t"]);
    }
}

#[test]
fn an_open_transaction_holds_up_no_batch_and_arrives_once_it_commits() {
    let server = OwnServer::postgres_with_log();
    let source = server.logged_database().with_rows(1);
    source.execute("CREATE TABLE u(id int PRIMARY KEY)");
    let mirror = Mirror::with(&source, Target::Parquet, "tables: {t: }");
    mirror.catch_up();
    let mut open = source.session();
    open.execute("BEGIN; INSERT INTO t VALUES (2, 0); INSERT INTO u VALUES (1)");
    source.execute("SET synchronous_commit = off; INSERT INTO t VALUES (3, 0)");
    assert_eq!(mirror.catch_up(), ["t changed 1"]);

    // Its row in `u` is from before that table is published.
    mirror.set_job("");
    let running = mirror.ladle("run job.yaml").spawn();
    wait_until("the run waits", || running.output().contains("Waiting for the open transactions"));
    open.execute("INSERT INTO u VALUES (2); COMMIT");
    running.wait().succeeds();
    mirror.assert_equal(&["t", "u"]);
}

/// Such a commit is in the log, and shows in no snapshot until a standby has it.
#[test]
fn a_commit_that_does_not_show_yet_is_neither_taken_nor_lost() {
    let server = OwnServer::postgres_with_log();
    let source = server.logged_database().with_rows(1);
    let mirror = Mirror::new(&source, Target::Parquet);
    mirror.catch_up();
    let set_standby = |name: &str| {
        source.execute(&format!(
            "SET ROLE admin; ALTER SYSTEM SET synchronous_standby_names = '{name}'; SELECT pg_reload_conf()"
        ));
        wait_until("the setting counts", || source.rows("SHOW synchronous_standby_names") == [name]);
    };
    source.execute("SET ROLE admin; ALTER ROLE ladle SET synchronous_commit = local");
    set_standby("absent");
    std::thread::scope(|scope| {
        scope.spawn(|| source.execute("INSERT INTO t VALUES (2, 0)"));
        wait_until("the commit waits", || {
            source.rows("SET ROLE admin; SELECT 1 FROM pg_stat_activity WHERE wait_event = 'SyncRep'") == ["1"]
        });
        source.execute("SET synchronous_commit = local; INSERT INTO t VALUES (3, 0)");
        let batches = [(); 2].map(|()| mirror.run("").output());
        set_standby("");
        assert!(batches[0].contains("Copied 1 row ") && batches[1].contains("Copied 0 rows"), "{batches:?}");
    });
    assert_eq!(mirror.catch_up(), ["t changed 1"]);
    mirror.assert_equal(&["t"]);
}

#[test]
fn the_slot_moves_on_while_the_tables_are_idle() {
    let server = OwnServer::postgres_with_log();
    let source = server.logged_database().with_rows(1);
    let mirrors = Vec::from_iter(Target::of_each_kind().map(|target| Mirror::with(&source, target, "tables: {t: }")));
    mirrors.iter().for_each(|mirror| drop(mirror.catch_up()));
    source.execute("CREATE TABLE other AS SELECT n FROM generate_series(1, 50000) n");
    let written = source.rows("SELECT pg_current_wal_lsn()").concat();
    source.execute("SET ROLE admin; CHECKPOINT; CREATE TABLE later(); CHECKPOINT");
    for mirror in &mirrors {
        mirror.run("").succeeds().says("unchanged").says("The lag is ").says("of the source's log");
    }
    let moved = format!("SELECT count(*) FROM pg_replication_slots WHERE restart_lsn >= '{written}'");
    assert_eq!(source.rows(&moved), [Target::KINDS.to_string()]);
}

#[test]
fn a_first_run_that_fails_or_is_killed_leaves_no_slot() {
    let source = Database::postgres_with_log().with_rows(2000);
    let mirror = Mirror::with(&source, Target::Parquet, "tables: {t: {types: {id: boolean}}}");
    mirror.run("").fails_with("No table was changed");
    wait_until("the slot is gone", || kept_for_jobs(&source).is_empty());

    mirror.set_job("safeguards: {max_rows_per_second: 10}");
    let running = mirror.ladle("run job.yaml").spawn();
    wait_until("the copy has begun", || kept_for_jobs(&source).len() == 2);
    running.signal(Signal::SIGKILL);
    wait_until("only the publication is left", || kept_for_jobs(&source).len() == 1);
}

#[test]
fn drop_state_removes_the_slot_and_the_publication() {
    let source = Database::postgres_with_log().with_rows(1);
    let mirror = Mirror::new(&source, Target::Parquet);
    mirror.catch_up();
    let [slot, _] = &kept_for_jobs(&source)[..] else { panic!("{:?}", kept_for_jobs(&source)) };
    source.execute("DROP TABLE t");
    mirror
        .run("--drop-state")
        .succeeds()
        .says(&format!("Dropped the replication slot {slot} and the publication {slot}."));
    assert!(kept_for_jobs(&source).is_empty());
    mirror.run("--drop-state").succeeds().says("The source keeps nothing for this job.");
}

#[test]
fn no_table_is_published_whose_updates_would_then_fail() {
    let source = Database::postgres_with_log().with_rows(1);
    source.execute(
        "CREATE TABLE loose(v int) PARTITION BY LIST (v); CREATE TABLE one PARTITION OF loose FOR VALUES IN (1)",
    );
    let mirror = Mirror::new(&source, Target::Parquet);
    mirror.run("").fails_with("ALTER TABLE public.one REPLICA IDENTITY FULL;");
    assert!(kept_for_jobs(&source).is_empty());

    source.execute("ALTER TABLE one REPLICA IDENTITY FULL");
    mirror.catch_up();
    source.execute(
        "CREATE TABLE two PARTITION OF loose FOR VALUES IN (2); INSERT INTO loose VALUES (2); DELETE FROM loose",
    );
    source.execute("ALTER TABLE t DROP CONSTRAINT t_pkey");
    mirror.run("").fails_with("ALTER TABLE public.two REPLICA IDENTITY FULL;").says("No longer publishing public.t");
    source.execute("UPDATE t SET v = 1; ALTER TABLE t ADD PRIMARY KEY (id); DROP TABLE two");
    mirror.catch_up();
    mirror.assert_equal(&["t", "loose"]);
}

#[test]
fn a_table_that_has_failed_keeps_its_changes_while_the_others_go_on() {
    let source = Database::postgres_with_log().with_rows(1);
    source.execute("CREATE TABLE u(id int PRIMARY KEY, v int)");
    let mirror =
        Mirror::with(&source, Target::Parquet, "on_error: publish_others\ntables: {t: , u: {types: {v: smallint}}}");
    mirror.catch_up();
    source.execute("INSERT INTO t VALUES (2, 0); INSERT INTO u VALUES (1, 1), (2, 99999)");
    mirror.run("").fails_with("FAILED");
    mirror.assert_equal(&["t"]);
    source.execute("UPDATE u SET v = 2 WHERE id = 2");
    assert_eq!(mirror.catch_up(), ["t unchanged 0", "u changed 2"]);
}

#[test]
fn a_job_does_not_take_the_slot_of_its_namesake() {
    let source = Database::postgres_with_log().with_rows(1);
    source.execute("CREATE TABLE u(id int PRIMARY KEY)");
    let mirror = Mirror::with(&source, Target::Parquet, "tables: {t: }");
    mirror.catch_up();
    mirror.set_job("tables: {u: }");
    mirror.run("").fails_with("is that of a job with other tables");
}
