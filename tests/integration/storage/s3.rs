//! What only S3 has. Every run here names its endpoint, and either has keys or is refused before it would need any.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use nix::sys::signal::Signal;

use super::{Place, Store};
use crate::daemon::fixture::{Api, Daemon, HDFS, job_body, link_body};
use crate::support::{Database, Gate, Relay, S3, wait_until};

fn place(rows: usize) -> (S3, Place) {
    (S3::shared(), Place::new(Store::S3(S3::shared()), Database::postgres().with_rows(rows)))
}

#[test]
fn a_large_file_goes_in_parts_and_is_no_object_until_the_commit() {
    let (s3, place) = place(200_000);
    let gate = Gate::close(&place.database, 200_000);
    let query = "--query 'SELECT id, md5(id::text), md5(v::text) FROM t WHERE gate(id) AND $CONDITIONS' -m 1";
    let import = place.ladle(&format!("import -D fs.s3a.multipart.size=5M {{db}} {query} --target-dir {{}}")).spawn();
    gate.await_query();
    wait_until("the upload has begun", || s3.open_uploads(&place.path) == 1);
    assert_eq!(place.dataset().names, [""; 0]);
    drop(gate);
    import.wait().succeeds();
    place.dataset().has_lines(place.database.rows("SELECT concat_ws(',', id, md5(id::text), md5(v::text)) FROM t"));
    place.assert_tidy();
}

#[test]
fn a_kill_at_any_write_leaves_the_old_rows_or_lets_the_next_run_finish() {
    let (s3, place) = place(6);
    let mut finished = 0;
    for last_write in 1.. {
        place.database.execute("UPDATE t SET v = 0");
        place.import("--delete-target-dir -m 3").succeeds();
        place.database.execute("UPDATE t SET v = 1");
        let writes = Arc::new(AtomicUsize::new(0));
        let counted = Arc::clone(&writes);
        let relay = Relay::start(s3.port(), move |chunk| {
            let is_a_write = chunk.is_request
                && ["PUT /", "POST /", "DELETE /"].iter().any(|start| chunk.bytes.starts_with(start.as_bytes()));
            !is_a_write || counted.fetch_add(1, SeqCst) + 1 < last_write
        });
        let line = "import {db} --table t --target-dir {} --delete-target-dir -m 2";
        let mut import = place.ladle(line).env("AWS_ENDPOINT_URL", format!("http://127.0.0.1:{}", relay.port)).spawn();
        wait_until("the write is held", || writes.load(SeqCst) >= last_write || import.has_ended());
        if import.has_ended() {
            import.wait().succeeds();
            break;
        }
        import.signal(Signal::SIGKILL);
        drop((import.wait(), relay));
        let seen = place.dataset();
        let has_all = |value: u8| seen.records == (1..=6).map(|id| format!("{id},{value}\n")).collect::<Vec<_>>();
        assert!(!seen.names.contains(&"_SUCCESS".to_owned()) || has_all(0) || has_all(1), "{last_write}: {seen:?}");

        let next = place.import("");
        let has_committed = next.fails_with("already exists").output().contains("it committed");
        finished += usize::from(has_committed);
        place.dataset().has_lines((1..=6).map(|id| format!("{id},{}", u8::from(has_committed))));
        let names = place.workspace.tree(&place.download());
        assert!(names.iter().all(|name| !name.contains(".ladle")), "{last_write}: {names:?}");
    }
    assert!(finished > 5, "only {finished} kills were in the commit");
}

#[test]
fn a_commit_whose_stage_was_removed_is_not_taken_for_finished() {
    let (s3, place) = place(2);
    place.import("-m 1").succeeds();
    let held = Arc::new(AtomicUsize::new(0));
    let counted = Arc::clone(&held);
    let relay = Relay::start(s3.port(), move |chunk| {
        let completes = chunk.bytes.starts_with(b"POST /") && chunk.has("uploadId=");
        counted.fetch_add(completes.into(), SeqCst);
        !completes
    });
    let line = "import {db} --table t --target-dir {} --delete-target-dir -m 1";
    let import = place.ladle(line).env("AWS_ENDPOINT_URL", format!("http://127.0.0.1:{}", relay.port)).spawn();
    wait_until("the commit has begun", || held.load(SeqCst) > 0);
    import.signal(Signal::SIGKILL);
    drop((import.wait(), relay));
    s3.remove_stages(&place.path);
    place.import("--append").fails_with("has been removed");
    place.dataset().has_lines(["1,0", "2,0"]);
}

#[test]
fn hadoops_keys_win_and_no_secret_is_shown() {
    let (s3, place) = place(1);
    let settings =
        format!("-D fs.s3a.endpoint={} -D fs.s3a.access.key=ladle -D fs.s3a.secret.key=wrong-word", s3.endpoint());
    let import = |more: &str| {
        place.workspace.import(&place.database, &format!("{settings} {more} --table t --target-dir '{}'", place.url()))
    };
    import("").fails_with("Check the keys").never_says("wrong-word");
    for (wrong, fault) in
        [("'fs.s3a.session.token=a\nb'", "session.token"), ("'fs.s3a.bucket.lake.endpoint=a b'", "endpoint")]
    {
        import(&format!("-D {wrong}")).fails_with(&format!("fs.s3a.{fault}, or AWS's variable for it, is malformed"));
    }
    let right = format!("-D fs.s3a.bucket.lake.secret.key={}", S3::SECRET);
    import(&format!("{right} -D fs.s3a.encryption.algorithm=CSE-KMS")).fails_with(r#"lacks S3's encryption "CSE-KMS""#);
    import(&format!("{right} --verbose")).succeeds().never_says(S3::SECRET);
    place.dataset().has_lines(["1,0"]);

    s3.upload(&format!("{}/theirs", place.path), "2,5\n");
    place.database.execute("TRUNCATE t");
    let pattern = place.url().replace("s3a:", "s3:") + "/*s";
    place.ladle(&format!("export {{db}} --table t --export-dir '{pattern}'")).run().succeeds();
    assert_eq!(place.database.rows("TABLE t"), ["2|5"]);
    place
        .ladle("import {db} --table t --target-dir s3a://ladle:wrong-word@lake/t")
        .run()
        .fails_with("Keys go into")
        .never_says("wrong-word");
}

#[test]
fn the_daemon_lends_its_keys_only_where_it_is_told_to() {
    let (s3, place) = place(2);
    let mut daemon = Daemon::prepare("ladle.s3.lend=s3a://lake/lent/@USER@");
    daemon.environment.extend(s3.environment().map(|(name, value)| (name, value.into())));
    let daemon = daemon.started();
    let tables = daemon.database_link(&place.database);
    let job = |link, folder| daemon.job((tables, &[("tableName", "t")]), (link, &[("outputDirectory", folder)]), &[]);
    let keyless = daemon.link(HDFS, &[("uri", "s3a://lake")]);
    assert_eq!(daemon.run(job(keyless, "/lent/alice/t")), 2);
    for folder in ["/lent/bob/t", "/lent/alice2", "/lent/alice/../bob"] {
        assert!(daemon.start_job(job(keyless, folder)).text.contains("ladle.s3.lend"), "{folder}");
    }

    let with = |settings: serde_json::Value| {
        daemon.link(HDFS, &[("uri", "s3a://lake"), ("configOverrides", &settings.to_string())])
    };
    let elsewhere = with(serde_json::json!({ "fs.s3a.endpoint": s3.endpoint() }));
    assert!(daemon.start_job(job(elsewhere, "/lent/alice/t")).text.contains("does not lend"));
    let own = with(serde_json::json!({ "fs.s3a.access.key": "ladle", "fs.s3a.secret.key": S3::SECRET }));
    assert_eq!(daemon.run(job(own, &place.path)), 2);
    assert!(place.dataset().names.contains(&"_SUCCESS".to_owned()));
    let moved = r#"{"fs.s3a.access.key": "", "fs.s3a.secret.key": "", "fs.s3a.endpoint": "http://127.0.0.1:1"}"#;
    let update = link_body(HDFS, &[("uri", "s3a://lake"), ("configOverrides", moved)]);
    assert!(daemon.save("PUT", &format!("v1/link/{own}"), &update).to_string().contains("the stored keys are dropped"));
    let copy = job_body((elsewhere, &[("inputDirectory", "/a")]), (own, &[("outputDirectory", "/b")]), &[]);
    assert!(daemon.save("POST", "v1/job", &copy).to_string().contains("at different endpoints"));
    let keys = format!("-D fs.s3a.access.key=ladle -D fs.s3a.secret.key={}", S3::SECRET);
    place.import(&format!("--server http://{} {keys} --append", daemon.address)).succeeds();
    assert_eq!(place.dataset().records.len(), 4);
    daemon.has_not_written(S3::SECRET);
}

#[test]
fn a_job_reads_only_the_objects_that_are_new() {
    let (s3, place) = place(0);
    let mut daemon = Daemon::prepare("ladle.s3.lend=s3a://lake/tmp");
    daemon.environment.extend(s3.environment().map(|(name, value)| (name, value.into())));
    let daemon = daemon.started();
    let from = [("inputDirectory", place.path.as_str()), ("incremental.incrementalType", "NEW_FILES")];
    let tables = (daemon.database_link(&place.database), &[("tableName", "t")][..]);
    let job = daemon.job((daemon.link(HDFS, &[("uri", "s3a://lake")]), &from), tables, &[]);
    for id in [1, 2] {
        s3.upload(&format!("{}/{id}", place.path), &format!("{id},0\n"));
        wait_until("the object is old enough to be read", || daemon.run(job) > 0);
    }
    assert_eq!((daemon.run(job), place.database.rows("TABLE t ORDER BY 1")), (0, vec!["1|0".into(), "2|0".into()]));
}
