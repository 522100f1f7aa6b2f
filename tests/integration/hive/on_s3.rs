//! Tables with `s3a://` locations. Hive reads them through Hadoop's S3A.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use nix::sys::signal::Signal;

use super::Scene;
use crate::daemon::fixture::Daemon;
use crate::support::{Invocation, Outcome, Relay, S3, wait_until};

const ROWS: &str = "CREATE TABLE t(id int PRIMARY KEY, k text); INSERT INTO t VALUES (1, 'a'), (2, 'b');
    CREATE TABLE u (LIKE t)";

fn ladle(scene: &Scene, tool: &str, flags: &str) -> Invocation {
    scene.ladle(tool, flags).envs(S3::shared().environment())
}

#[track_caller]
fn import(scene: &Scene, flags: &str) -> Outcome {
    ladle(scene, "import", &format!("--table t {flags}")).run()
}

#[track_caller]
fn exported(scene: &Scene, table: &str) -> Vec<String> {
    scene.database.execute("DELETE FROM u");
    ladle(scene, "export", &format!("--table u {table}")).run().succeeds();
    scene.database.rows("SELECT * FROM u ORDER BY 1")
}

/// Ladle's stages and markers under `/hive/{h}`.
fn leftovers(scene: &Scene) -> Vec<String> {
    let copy = scene.workspace.path("copy");
    S3::shared().download(&format!("/hive/{}", scene.name), &copy);
    std::fs::create_dir_all(&copy).unwrap();
    let mut names = scene.workspace.tree("copy");
    names.retain(|name| name.contains(".ladle-") && !name.contains("checkpoint"));
    std::fs::remove_dir_all(copy).unwrap();
    names
}

#[test]
fn a_table_is_created_appended_to_overwritten_and_exported() {
    let scene = Scene::on_cluster(ROWS);
    let to = "--hive-import --hive-table {h} --format parquet --external-table-dir s3a://lake/hive/{h}";
    import(&scene, to).succeeds();
    import(&scene, &format!("{to} --where id=2")).succeeds();
    assert_eq!(scene.rows("SELECT * FROM {h}"), ["1|a", "2|b", "2|b"]);
    import(&scene, &format!("{to} --hive-overwrite --where id=1")).succeeds();
    import(&scene, &format!("{to} --hive-overwrite -m 1 --where '1 / (2 - id) > 0'")).fails_with("division by zero");
    assert_eq!(scene.rows("SELECT * FROM {h}"), ["1|a"]);
    assert_eq!(exported(&scene, "--hcatalog-table {h}"), ["1|a"]);
    import(&scene, &format!("{to} --hive-overwrite --where id=3")).succeeds();
    assert_eq!((scene.rows("SELECT * FROM {h}"), leftovers(&scene)), (vec![], vec![]));
}

#[test]
#[ignore = "run by `make test-stores`"]
fn partitions_in_and_outside_the_tables_folder_replace_those_that_hive_wrote() {
    let scene = Scene::on_cluster(&ROWS.replace("'a'", "'a/b=c% é'"));
    scene.rows(
        "CREATE EXTERNAL TABLE {h} (id int) PARTITIONED BY (k string) STORED AS ORC LOCATION 's3a://lake/hive/{h}/t';;
         ALTER TABLE {h} ADD PARTITION (k = 'far') LOCATION 's3a://lake/hive/{h}/far';;
         INSERT INTO {h} PARTITION (k = 'b') VALUES (0)",
    );
    import(&scene, "--hcatalog-table {h}").succeeds();
    assert_eq!(exported(&scene, "--hcatalog-table {h}"), ["0|b", "1|a/b=c% é", "2|b"]);
    scene.database.execute("UPDATE t SET id = id + 10; INSERT INTO t VALUES (13, 'far')");
    import(&scene, "--hcatalog-table {h} --hive-overwrite --where 'id > 11'").succeeds();
    assert_eq!(scene.rows("SELECT * FROM {h}"), ["12|b", "13|far", "1|a/b=c% é"]);
    assert_eq!(exported(&scene, "--hcatalog-table {h} --hive-partition-key k --hive-partition-value far"), ["13|far"]);
    assert_eq!(leftovers(&scene), [""; 0]);
}

#[test]
#[ignore = "run by `make test-stores`"]
fn a_partition_in_a_bucket_whose_name_starts_alike_is_refused() {
    let scene = Scene::on_cluster(ROWS);
    S3::shared().create_bucket("lakeside");
    scene.rows(
        "CREATE EXTERNAL TABLE {h} (id int) PARTITIONED BY (k string) STORED AS ORC LOCATION 's3a://lake/hive/{h}';;
         ALTER TABLE {h} ADD PARTITION (k = 'b') LOCATION 's3a://lakeside/{h}'",
    );
    import(&scene, "--hcatalog-table {h}").fails_with("is not on s3a://lake,");
    assert_eq!((scene.rows("SELECT * FROM {h}"), leftovers(&scene)), (vec![], vec![]));
}

#[test]
#[ignore = "run by `make test-stores`"]
fn a_database_there_takes_new_tables_and_a_saved_jobs_rows() {
    let scene = Scene::on_cluster(ROWS);
    scene.rows("CREATE DATABASE {h} LOCATION 's3a://lake/hive/{h}'");
    let table = "--hcatalog-database {h} --hcatalog-table t";
    import(&scene, &format!("{table} --create-hcatalog-table --hive-partition-key k")).succeeds();
    import(&scene, &format!("{table} --drop-and-create-hcatalog-table --where id=2")).succeeds();
    assert_eq!((scene.rows("SELECT * FROM {h}.t"), exported(&scene, table)), (vec!["2|b".into()], vec!["2|b".into()]));

    let create = "job -D sqoop.metastore.client.record.password=true --create j -- import";
    let flags = "--table t --hive-import --hive-table {h}.log --incremental append --check-column id";
    for id in [3, 4] {
        scene.database.execute(&format!("INSERT INTO t VALUES ({id}, 'x')"));
        // The second job has no state of its own, and goes on from the table's.
        ladle(&scene, create, flags).run().succeeds();
        let run = scene.workspace.ladle("job --exec j").env("HIVE_CONF_DIR", scene.hive.conf_dir());
        run.envs(S3::shared().environment()).run().succeeds();
        scene.workspace.run("job --delete j").succeeds();
    }
    assert_eq!(scene.rows("SELECT id FROM {h}.log"), ["1", "2", "3", "4"]);
    assert_eq!(leftovers(&scene), [""; 0]);
}

#[test]
#[ignore = "run by `make test-stores`"]
fn a_commit_that_is_killed_between_two_files_is_finished_by_the_next_run() {
    let load = "--hcatalog-table {h} --hive-partition-key k -m 1";
    let stanza = "--hcatalog-storage-stanza \"STORED AS ORC LOCATION 's3a://lake/hive/{h}/t'\"";
    let create = format!("--create-hcatalog-table {stanza}");
    let replace = format!("--drop-and-create-hcatalog-table {stanza}");
    for (flags, has_old) in [(create.as_str(), false), ("--hive-overwrite", true), (&replace, true)] {
        let scene = Scene::on_cluster(ROWS);
        if has_old {
            import(&scene, &format!("{load} {create}")).succeeds();
        }
        scene.database.execute("UPDATE t SET id = id + 10");
        let copies = Arc::new(AtomicUsize::new(0));
        let counted = Arc::clone(&copies);
        let relay = Relay::start(S3::shared().port(), move |chunk| {
            !(chunk.is_request && chunk.has("x-amz-copy-source:")) || counted.fetch_add(1, SeqCst) == 0
        });
        let run = ladle(&scene, "import", &format!("--table t {load} {flags}"));
        let mut run = run.env("AWS_ENDPOINT_URL", format!("http://127.0.0.1:{}", relay.port)).spawn();
        wait_until("the second file is to be copied", || copies.load(SeqCst) >= 2 || run.has_ended());
        run.signal(Signal::SIGKILL);
        assert_eq!(run.wait().code, None, "{flags}");

        // This settles the killed run, and then fails.
        import(&scene, &format!("{load} --columns nothing")).fails_with("nothing").says("it committed its 2 rows");
        assert_eq!(scene.rows("SELECT * FROM {h}"), ["11|a", "12|b"], "{flags}");
        assert_eq!((scene.property("", "ladle.made.by"), leftovers(&scene)), (None, vec![]), "{flags}");
    }
}

#[test]
#[ignore = "run by `make test-stores`"]
fn the_daemon_follows_no_partition_out_of_the_place_that_it_lends() {
    let scene = Scene::on_cluster(ROWS);
    scene.rows(
        "CREATE EXTERNAL TABLE {h} (id int) PARTITIONED BY (k string) LOCATION 's3a://lake/hive/{h}/lent/t';;
         ALTER TABLE {h} ADD PARTITION (k = 'a');;
         ALTER TABLE {h} ADD PARTITION (k = 'b') LOCATION 's3a://lake/hive/{h}/private'",
    );
    import(&scene, "--hcatalog-table {h}").succeeds();
    scene.database.execute("UPDATE t SET id = id + 10");
    let mut daemon = Daemon::prepare(&format!("ladle.s3.lend=s3a://lake/hive/{}/lent", scene.name));
    daemon.environment.extend(S3::shared().environment().map(|(name, value)| (name, value.into())));
    daemon.environment.push(("HIVE_CONF_DIR", scene.hive.conf_dir()));
    let daemon = daemon.started();
    let flags = format!("--server http://{} --hcatalog-table {{h}}", daemon.address);
    scene.import(&format!("{flags} --hive-overwrite --where id=11")).succeeds();
    scene.import(&format!("{flags} --hive-overwrite --where id=12")).fails_with("does not lend");
    scene.ladle("export", &format!("--table u {flags}")).run().fails_with("does not lend");
    assert_eq!(scene.rows("SELECT * FROM {h}"), ["11|a", "2|b"]);
}
