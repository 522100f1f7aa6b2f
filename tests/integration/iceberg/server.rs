//! A server's jobs into Iceberg.

use serde_json::json;

use super::{ITEMS, Lake, names_of};
use crate::daemon::fixture::{Api, Daemon};
use crate::support::IcebergReaders;

#[test]
fn a_job_merges_into_the_folder_of_a_link_and_reaches_no_other() {
    let (lake, daemon) = (Lake::new(ITEMS), Daemon::start());
    let mut job = json!({
        "name": "shop",
        "source": { "link": daemon.database_link(&lake.database) },
        "target": { "link": daemon.local_link(), "url": "lake", "format": "iceberg" },
        "tables": { "t": { "mode": "merge", "watermark": "at" } },
    });
    daemon.api("POST", "jobs", &job.to_string()).ok();
    assert_eq!(daemon.run_of(1)["rows"], 100);
    lake.database.execute("UPDATE t SET name = 'new', at = now() WHERE id = 1; DELETE FROM t WHERE id = 2");
    assert_eq!(daemon.run_of(1)["status"], "SUCCEEDED");
    let table = daemon.workspace.path("data/files/lake/t");
    assert_eq!(names_of(&IcebergReaders::rows(table.to_str().unwrap(), "true")), lake.names_in_source());
    // Sqoop 2's inputs cannot express it, so its clients are not shown it.
    assert_eq!(daemon.get("v1/jobs")["jobs"], json!([]));

    // A table's own metadata leads nowhere else either.
    let outside = lake.workspace.path("outside").display().to_string();
    job["target"]["table_properties"] = json!({ "write.data.path": outside });
    daemon.api("PUT", "jobs/shop", &job.to_string()).ok();
    let run = daemon.run_of(1);
    assert!(run["error"].as_str().is_some_and(|error| error.contains("ladle.local.roots")), "{run}");
    assert!(!lake.workspace.path("outside").exists());
}
