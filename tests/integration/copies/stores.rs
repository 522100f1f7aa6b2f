//! A job's folders in HDFS and on S3.

use super::partitions::{APPENDED, MERGED, add_events, change_events, events};
use super::{shop, url};
use crate::support::{Database, Hdfs, S3, Workspace};

/// Replaces one table, and appends to the other.
fn run_twice(workspace: &Workspace, target: &str, variables: &[(&'static str, String)]) {
    let source = shop(Database::sqlite());
    let tables = "tables: {customers: , orders: {mode: append, watermark: id}}";
    workspace.write("job.yaml", format!("source: {{url: '{}'}}\ntarget: {{url: '{target}'}}\n{tables}", url(&source)));
    workspace.ladle("run job.yaml").envs(variables.to_vec()).run().succeeds();
    source.execute("UPDATE customers SET email = id; INSERT INTO orders VALUES (13, 1, 1)");
    workspace.ladle("run job.yaml").envs(variables.to_vec()).run().succeeds();
}

/// Appends to partitions, merges them, and then replaces them.
fn run_with_partitions(workspace: &Workspace, target: &str, variables: &[(&'static str, String)]) {
    let source = events(Database::sqlite());
    let run = |tables: &str| {
        workspace
            .write("job.yaml", format!("source: {{url: '{}'}}\ntarget: {{url: '{target}'}}\n{tables}", url(&source)));
        for command in ["run", "verify"] {
            workspace.ladle(&format!("{command} job.yaml")).envs(variables.to_vec()).run().succeeds();
        }
    };
    run(APPENDED);
    add_events(&source);
    run(APPENDED);
    source.execute("ALTER TABLE t ADD v int DEFAULT 0");
    run(MERGED);
    change_events(&source);
    run(MERGED);
    source.execute("DELETE FROM t WHERE id = 2");
    run(&APPENDED.replace("mode: append, watermark: id, ", ""));
}

fn assert_second_run(workspace: &Workspace) {
    assert_eq!(workspace.dataset("got/customers").records, ["1|1", "2|2"]);
    assert_eq!(workspace.dataset("got/orders").records, ["10|1|9.25", "11|2|None", "12|2|0.75", "13|1|1.00"]);
}

#[test]
fn in_hdfs() {
    let (hdfs, workspace) = (Hdfs::shared(), Workspace::new());
    run_twice(&workspace, &format!("{}/tmp/whole-shop", hdfs.url()), &[]);
    run_with_partitions(&workspace, &format!("{}/tmp/whole-events", hdfs.url()), &[]);
    hdfs.download("/tmp/whole-shop", &workspace.path("got"));
    assert_second_run(&workspace);
}

#[test]
fn on_s3() {
    let (s3, workspace) = (S3::shared(), Workspace::new());
    run_twice(&workspace, "s3a://lake/whole-shop", &s3.environment());
    run_with_partitions(&workspace, "s3a://lake/whole-events", &s3.environment());
    s3.download("/whole-shop", &workspace.path("got"));
    assert_second_run(&workspace);
}
