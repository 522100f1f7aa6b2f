//! What Hadoop's `fs.s3a.*` make Ladle send. Every run here has keys, and only endpoints on loopback.

use std::sync::{Arc, Mutex};

use super::mock::Mock;
use super::{Place, Store};
use crate::support::{Database, Hdfs, Outcome, Relay, S3, free_port};

fn place() -> Place {
    Place::new(Store::S3(S3::shared()), Database::sqlite().with_rows(1))
}

/// Imports through a relay, whose port `{port}` stands for, and gives the head of each request in lower case.
fn import_watched(place: &Place, settings: &str) -> (Outcome, Vec<String>) {
    let heads = Arc::new(Mutex::new(Vec::new()));
    let seen = Arc::clone(&heads);
    let relay = Relay::start(S3::shared().port(), move |chunk| {
        if chunk.is_request && chunk.has(" HTTP/1.1\r\n") {
            let text = String::from_utf8_lossy(chunk.bytes).to_lowercase();
            seen.lock().unwrap().push(text.split("\r\n\r\n").next().unwrap().to_owned());
        }
        true
    });
    let settings = settings.replace("{port}", &relay.port.to_string());
    let import =
        place.ladle(&format!("import {settings} {{db}} --table t -m 1 --retries 0 --append --target-dir {{}}"));
    let outcome = import.env("AWS_ENDPOINT_URL", format!("http://127.0.0.1:{}", relay.port)).run();
    (outcome, heads.lock().unwrap().clone())
}

#[test]
fn each_new_object_has_a_checksum_and_the_acl_and_only_data_has_the_storage_class() {
    let place = place();
    let settings = "-D fs.s3a.acl.default=BucketOwnerFullControl -D fs.s3a.create.storage.class=standard_ia";
    let (outcome, heads) = import_watched(&place, settings);
    outcome.succeeds();
    place.dataset().has_lines(["1,0"]);
    let begins_an_upload = |head: &String| head.starts_with("post ") && head.contains("?uploads");
    assert_eq!(heads.iter().filter(|head| begins_an_upload(head)).count(), 1);
    for head in &heads {
        let is_a_put = head.starts_with("put ");
        let creates = begins_an_upload(head) || (is_a_put && !head.contains("partnumber="));
        assert_eq!(head.contains("x-amz-acl: bucket-owner-full-control"), creates, "{head}");
        assert_eq!(head.contains("x-amz-storage-class: standard_ia"), begins_an_upload(head), "{head}");
        assert_eq!(head.contains("x-amz-checksum-sha256: "), is_a_put && !head.contains("copy-source"), "{head}");
    }

    let (outcome, heads) = import_watched(&place, "-D fs.s3a.create.checksum.algorithm=NONE");
    outcome.succeeds();
    assert!(!heads.concat().contains("x-amz-checksum"));
    place.import("-D fs.s3a.acl.default=Everyone").fails_with("fs.s3a.acl.default cannot be");
}

#[test]
fn a_buckets_own_encryption_wins_under_either_name_and_may_be_in_a_credential_store() {
    let place = place();
    let store = format!("jceks://file{}", place.workspace.path("keys.jceks").display());
    let create = format!("create fs.s3a.bucket.lake.encryption.key -value stored -provider {store}");
    Hdfs::shared().tool("security.alias.CredentialShell", &create, None).succeeds();
    let general = "-D fs.s3a.encryption.algorithm=AES256 -D fs.s3a.encryption.key=general";
    let old = "-D fs.s3a.bucket.lake.server-side-encryption";
    for (more, key) in
        [(format!("{old}.key=own"), "own"), (format!("-D hadoop.security.credential.provider.path={store}"), "stored")]
    {
        // Whether SeaweedFS accepts a key of a KMS that it does not have is beside the point.
        let (_, heads) = import_watched(&place, &format!("{general} {old}-algorithm=SSE-KMS {more}"));
        let put = heads.iter().find(|head| head.starts_with("put ")).unwrap();
        assert!(put.contains("x-amz-server-side-encryption: aws:kms"), "{put}");
        assert!(put.contains(&format!("x-amz-server-side-encryption-aws-kms-key-id: {key}")), "{put}");
    }
}

#[test]
fn a_proxy_gets_its_login() {
    let place = place();
    let proxy = "-D fs.s3a.proxy.host=127.0.0.1 -D fs.s3a.proxy.port={port} -D fs.s3a.proxy.username=ann";
    let closed = format!("-D fs.s3a.endpoint=http://127.0.0.1:{}", free_port());
    let (outcome, heads) =
        import_watched(&place, &format!("{closed} {proxy} -D fs.s3a.proxy.password=p@ss:/w --verbose"));
    outcome.succeeds().never_says("p@ss").never_says("p%40ss");
    let login = "proxy-authorization: Basic YW5uOnBAc3M6L3c=".to_lowercase();
    assert!(heads.iter().all(|head| head.contains(&login)), "{heads:?}");
    place.dataset().has_lines(["1,0"]);
    import_watched(&place, proxy).0.fails_with("needs both proxy.username and proxy.password");
}

#[test]
fn hadoops_endpoint_wins_over_the_variable_for_s3_and_that_over_the_general_one() {
    let (s3, place) = (S3::shared(), place());
    let closed = format!("http://127.0.0.1:{}", free_port());
    let keys = format!("-D fs.s3a.access.key=ladle -D fs.s3a.secret.key={}", S3::SECRET);
    for keys in ["", &keys] {
        let import = |more: &str| {
            let line = format!("import {keys} {more} {{db}} --table t --retries 0 --append --target-dir {{}}");
            place.ladle(&line).env("AWS_ENDPOINT_URL", &closed)
        };
        import("").env("AWS_ENDPOINT_URL_S3", s3.endpoint()).run().succeeds();
        import(&format!("-D fs.s3a.endpoint={}", s3.endpoint())).env("AWS_ENDPOINT_URL_S3", &closed).run().succeeds();
    }
    assert_eq!(place.dataset().records.len(), 4);
}

#[test]
fn a_request_that_is_throttled_twenty_times_still_succeeds() {
    let place = place();
    let busy = Mock::start(|_| (503, "<Error><Code>SlowDown</Code><Message>Wait</Message></Error>"));
    let mut ports = std::iter::repeat_n(busy.port, 20);
    let relay = Relay::routing(move || ports.next().unwrap_or(S3::shared().port()), |_| true);
    let settings = format!("-D fs.s3a.endpoint=http://127.0.0.1:{} -D fs.s3a.retry.throttle.interval=0ms", relay.port);
    place.import(&format!("{settings} --retries 0")).succeeds();
    assert_eq!(busy.requests().matches(" HTTP/1.1").count(), 20);
    place.dataset().has_lines(["1,0"]);
}

#[test]
fn the_markers_of_a_replaced_folder_go_with_it() {
    let s3 = S3::shared();
    for store in [Store::S3(s3), Store::Google(S3::behind_gcs())] {
        let place = Place::plain(store, Database::sqlite().with_rows(1));
        let (Store::S3(server) | Store::Google(server)) = store else { unreachable!() };
        server.mark_folder(&format!("{}/day=1", place.path));
        server.mark_folder(&format!("{}/day=2", place.path));
        server.mark_folder(&format!("{}/day=2/hour=3", place.path));
        server.upload(&format!("{}/day=2/hour=3/old", place.path), "7,7\n");
        assert!(server.listing(&place.path).contains("day=1"));
        place.import("--delete-target-dir -m 1").succeeds();
        let listing = server.listing(&place.path);
        assert!(!listing.contains("day="), "{listing}");
        place.database.execute("DELETE FROM t");
        place.ladle("export {db} --table t --export-dir {}").run().succeeds();
        assert_eq!(place.database.rows("SELECT * FROM t"), ["1|0"]);
    }
}
