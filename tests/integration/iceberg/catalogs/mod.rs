//! Tables outside the local disk, and in catalogs.

mod metastore;
mod rest;
mod stores;

use serde_json::{Value, json};

use crate::support::{Hdfs, Hive, IcebergReaders, S3, Workspace};

/// The tests' Hive lacks Iceberg's handler, so it can describe only a table that does not name that.
pub const WITHOUT_HANDLER: &str = "--table-property engine.hive.enabled=false";

/// With these, PyIceberg reads from the tests' S3 and asks no other host.
fn on_s3(s3: &S3) -> Value {
    json!({
        "s3.endpoint": s3.endpoint(), "s3.region": "us-east-1", "s3.access-key-id": "ladle", "s3.secret-access-key": S3::SECRET,
    })
}

/// One value of `DESCRIBE FORMATTED`.
fn hives_description(hive: &Hive, table: &str, name: &str) -> String {
    let value =
        |line: &String| line.split('|').map(str::trim).skip_while(|cell| *cell != name).nth(1).map(str::to_owned);
    hive.rows(&format!("DESCRIBE FORMATTED {table}")).iter().find_map(value).unwrap()
}

/// PyIceberg reads a copy that Hadoop's own client has made, from the metadata file that Hive names.
pub fn rows_in_hdfs(hive: &Hive, hdfs: &Hdfs, table: &str) -> Vec<String> {
    let [folder, file] = ["Location:", "metadata_location"].map(|name| hives_description(hive, table, name));
    let workspace = Workspace::new();
    let copy = workspace.path("copy").display().to_string();
    hdfs.fs(&format!("-get {folder} {copy}")).succeeds();
    IcebergReaders::pyiceberg(&file, "true", &IcebergReaders::of_a_copy(&folder, &copy))
}
