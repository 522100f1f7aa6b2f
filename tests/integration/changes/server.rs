//! On a server, a job in the mode changes goes on until it is stopped, also after a restart.

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::kept_for_jobs;
use crate::daemon::fixture::{Api, Daemon, request};
use crate::support::{Database, wait_until};

fn job(daemon: &Daemon, source: &Database) -> Value {
    let [tables, files] = [daemon.database_link(source), daemon.local_link()];
    json!({ "name": "shop", "source": { "link": tables }, "target": { "link": files, "url": "lake" },
        "tables": { "t": { "mode": "changes" } }, "changes": { "commit_seconds": 1 } })
}

#[track_caller]
fn start(daemon: &Daemon, path: &str) -> i64 {
    let reply = daemon.api("POST", path, "");
    assert_eq!(reply.status, 202, "{}", reply.text);
    serde_json::from_str::<Value>(&reply.text).unwrap()["id"].as_i64().unwrap()
}

/// Gives the id of the job's last run.
fn await_rows(daemon: &Daemon, rows: u64) -> i64 {
    let mut id = 0;
    wait_until("the rows are committed", || {
        id = daemon.api("GET", "runs?job=shop", "").ok()["runs"][0]["id"].as_i64().unwrap();
        let report = daemon.api("GET", &format!("runs/{id}/report"), "").ok();
        report["tables"][0]["rows"] == rows && report["log"]["held_bytes"].is_u64()
    });
    id
}

#[test]
fn a_job_goes_on_through_restarts_and_its_deletion_drops_its_slot() {
    let (mut daemon, source) = (Daemon::start(), Database::postgres_with_log().with_rows(5));
    let id = daemon.api("POST", "jobs", &job(&daemon, &source).to_string()).ok()["id"].clone();
    start(&daemon, "jobs/shop/runs");
    let mut run = await_rows(&daemon, 5);
    for (signal, rows) in [(Signal::SIGTERM, 2), (Signal::SIGKILL, 3)] {
        drop(daemon.end_with(signal));
        source.execute(&format!("UPDATE t SET v = {rows} WHERE id <= {rows}"));
        daemon.restart();
        let resumed = await_rows(&daemon, rows);
        assert!(resumed > std::mem::replace(&mut run, resumed));
    }
    let metrics = request("GET", &format!("http://{}/metrics", daemon.address), b"").metrics();
    assert!(metrics[&format!("changes_lag_seconds {id}")] < 600.0);
    assert!(metrics.contains_key(&format!("changes_held_bytes {id}")));

    assert_eq!(daemon.api("POST", &format!("runs/{run}/stop"), "").ok()["status"], "STOPPED");
    assert_eq!(daemon.restarted().api("GET", "runs?job=shop", "").ok()["runs"][0]["id"], run);
    let resync = start(&daemon, "jobs/shop/runs?resync=true&follow=false");
    assert_eq!(daemon.run_outcome(resync)["rows"], 5);
    assert_eq!(kept_for_jobs(&source).len(), 2);
    daemon.api("DELETE", "jobs/shop", "").ok();
    assert!(kept_for_jobs(&source).is_empty());
}

#[test]
fn a_job_that_gets_another_name_or_mode_leaves_no_slot() {
    let (daemon, source) = (Daemon::start(), Database::postgres_with_log().with_rows(1));
    let mut job = job(&daemon, &source);
    let id = daemon.api("POST", "jobs", &job.to_string()).ok()["id"].clone();
    let catch_up = |query: &str| {
        daemon.run_outcome(start(&daemon, &format!("jobs/{id}/runs?follow=false{query}")))["status"].clone()
    };
    assert_eq!(catch_up(""), "SUCCEEDED");
    job["name"] = "other".into();
    daemon.api("PUT", &format!("jobs/{id}"), &job.to_string()).ok();
    assert!(kept_for_jobs(&source).is_empty());
    assert_eq!([catch_up(""), catch_up("&resync=true")], ["FAILED", "SUCCEEDED"]);

    job["tables"]["t"]["mode"] = "replace".into();
    job["changes"] = Value::Null;
    daemon.api("PUT", &format!("jobs/{id}"), &job.to_string()).ok();
    assert!(kept_for_jobs(&source).is_empty());
    daemon.api("POST", &format!("jobs/{id}/runs?resync=true"), "").is_problem(422, "only a job in the mode changes");
}
