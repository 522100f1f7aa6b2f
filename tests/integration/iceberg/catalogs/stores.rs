//! Tables without a catalog, in HDFS and on S3.

use std::thread;

use super::on_s3;
use crate::iceberg::{ITEMS, Lake, names_of};
use crate::support::{Hdfs, IcebergReaders, Relay, S3, Spark};

/// Six machines append at once. `folder` is the table's.
fn append_side_by_side(lake: &Lake, folder: &str, variables: &[(&'static str, String)]) {
    let line = format!("import {} --table t -m 1 --format iceberg --target-dir {folder}", lake.database.login());
    lake.ladle(&line).envs(variables.to_vec()).run().succeeds();
    thread::scope(|scope| {
        for machine in 0..6 {
            let append = lake.ladle(&format!("{line} --append")).envs(variables.to_vec());
            let append = append.env("XDG_STATE_HOME", lake.workspace.path(&format!("machine-{machine}")));
            scope.spawn(|| append.run().succeeds().code);
        }
    });
}

#[test]
fn in_hdfs_a_rename_commits() {
    let (lake, folder) = (Lake::new(ITEMS), format!("{}/tmp/iceberg-lake", Hdfs::shared().url()));
    let spark = Spark::with_catalog(&[("type", "hadoop"), ("warehouse", &folder)]);
    let job = |tables: &str| lake.job_into(&format!("url: '{folder}'"), tables);
    lake.follows_in_every_mode(job, |table| spark.rows(&format!("SELECT id, name FROM {{c}}.{table}")));
    append_side_by_side(&lake, &format!("{folder}/many"), &[]);
    assert_eq!(spark.rows("SELECT count(*) FROM {c}.many"), ["700"]);
}

#[test]
fn on_s3_a_conditional_put_commits() {
    let (lake, s3) = (Lake::new(ITEMS), S3::shared());
    let rows = |table: &str| IcebergReaders::pyiceberg(&format!("s3a://lake/iceberg/{table}"), "true", &on_s3(&s3));
    let job = |tables: &str| lake.job_into("url: 's3a://lake/iceberg'", tables).envs(s3.environment());
    lake.follows_in_every_mode(job, |table| names_of(&rows(table)));
    append_side_by_side(&lake, "s3a://lake/iceberg/many", &s3.environment());
    assert_eq!(rows("many").len(), 700);
}

#[test]
fn a_store_that_ignores_the_condition_is_refused() {
    let (lake, s3) = (Lake::new(ITEMS), S3::shared());
    let relay = Relay::start(s3.port(), |chunk| {
        let header = b"if-none-match:";
        let Some(start) = memchr::memmem::find(&chunk.bytes.to_ascii_lowercase(), header) else { return true };
        let mut bytes = chunk.bytes.to_vec();
        bytes[start] = b'x';
        chunk.link.send_to_server(&bytes);
        false
    });
    // The bucket is open to all, so no signature covers the header.
    let job = lake.job_into(
        "url: 's3a://gcs/unconditional'",
        "hadoop: {overrides: {fs.s3a.aws.credentials.provider: org.apache.hadoop.fs.s3a.AnonymousAWSCredentialsProvider}}",
    );
    let job = job.envs(s3.environment()).env("AWS_ENDPOINT_URL", format!("http://127.0.0.1:{}", relay.port));
    job.run().fails_with("neither renames nor conditional writes");
    assert!(!S3::behind_gcs().listing("/unconditional/t/metadata").contains("metadata.json"));
}
