//! A server starts on the repository that the release's server left when it was killed.

use serde_json::Value;

use super::BACKEND;
use super::jobs;
use super::stores::{Site, staged};
use crate::daemon::fixture::Api;
use crate::support::Database;

#[test]
fn each_sqoop_2_api_shows_the_links_and_jobs_as_the_release_did() {
    let mut site = Site::start(BACKEND);
    for _start in 0..2 {
        // Recovery may finish this job's commit, which moves its watermark.
        site.shows_what_the_release_showed(|job, key| {
            job["name"] == "killed-committing" && matches!(key, "incrementalRead.lastValue" | "update-date" | "updated")
        });
        site.daemon.restart();
    }
}

#[test]
fn finished_runs_schedules_rights_and_secrets_are_kept() {
    let site = Site::start(BACKEND);
    for recorded in site.recorded("api/v1/runs") {
        let run = site.daemon.api("GET", &format!("runs/{}", recorded["id"]), "").ok();
        for (key, value) in recorded.as_object().unwrap().iter().filter(|(key, _)| *key != "error") {
            assert_eq!(&run[key], value, "{key} of {run}");
        }
        let is_told = run["error"].as_str().is_some_and(|error| error.contains("rows.txt, line 2"));
        assert_eq!(is_told, recorded["error"].is_string(), "{run}");
        if recorded["job"].is_null() {
            let spec = site.daemon.api("GET", &format!("runs/{}/spec", run["id"]), "").ok();
            assert_eq!(spec["source"]["rows"]["table"]["name"], "orders", "{spec}");
        }
        let log = site.daemon.api("GET", &format!("runs/{}/log", run["id"]), "");
        assert!(log.text.contains("Started by"), "{}", log.text);
    }
    let submissions = site.daemon.v7().get("v1/submissions")["submissions"].take();
    for recorded in site.recorded("sqoop-1.99.7/v1/submissions") {
        let shown = submissions.as_array().unwrap().iter().find(|it| it["external-id"] == recorded["external-id"]);
        for key in ["job-name", "status", "counters", "creation-user", "creation-date", "last-update-date"] {
            assert_eq!(shown.unwrap()[key], recorded[key], "{key} of {recorded}");
        }
    }
    jobs::schedules_are_kept(&site);
    jobs::rights_are_kept(&site);
    jobs::secrets_are_kept(&site);
}

#[test]
fn imports_write_their_rows() {
    jobs::imports_write_their_rows(&Site::start(BACKEND));
}

#[test]
fn exports_insert_update_and_upsert() {
    jobs::exports_load_their_rows(&Site::start(BACKEND));
}

#[test]
fn replacing_jobs_replace() {
    jobs::replacing_jobs_replace(&Site::start(BACKEND));
}

#[test]
fn incremental_jobs_go_on_from_their_watermarks() {
    jobs::incremental_jobs_go_on_from_their_watermarks(&Site::start(BACKEND));
}

#[test]
fn safeguards_hold() {
    jobs::safeguards_hold(&Site::start(BACKEND));
}

#[test]
fn a_job_with_two_writers_loads_postgresql() {
    let site = Site::start(BACKEND);
    let database = Database::postgres();
    database.execute("CREATE TABLE people (id int, name text)");
    let mut link = site.daemon.api("GET", "links/warehouse", "").ok();
    link["inputs"]["linkConfig.connectionString"] = database.url().into();
    link["inputs"]["linkConfig.password"] = "ladle".into();
    site.daemon.api_as("alice", "PUT", "links/warehouse", &link).ok();
    site.has_options("two-writers", &["writers 2", "two phase commit"]);
    site.run("two-writers");
    assert_eq!(database.rows("SELECT * FROM people ORDER BY id"), ["1|Ann", "2|Bob"]);
}

/// These jobs need servers that the test lacks. Only the release's two maps of extra options held these settings.
#[test]
fn jobs_for_hive_and_yarn_keep_their_options() {
    let site = Site::start(BACKEND);
    site.has_options("to-hdfs", &["executor yarn", "waive snapshot"]);
    site.has_options("pasted-hive", &["hive overwrite|overwrite true", "pasted"]);
}

#[test]
fn a_disabled_job_and_a_job_without_its_connector_do_not_start() {
    let site = Site::start(BACKEND);
    site.daemon.v7().put("v1/job/disabled/start").fails_with("DRIVER_0009", "disabled");
    site.daemon.v7().put("v1/job/moved-in/start").fails_with("DRIVER_0010", "disabled");
    site.daemon.v7().put("v1/job/disabled/enable").ok();
    site.run("disabled");
    assert_eq!(site.output("disabled").records.len(), 4);
}

/// The release ran such a job, and each run deleted the rows of all runs before it.
#[test]
fn an_incremental_job_that_replaces_its_folder_is_refused() {
    let site = Site::start(BACKEND);
    site.shop(jobs::NEW_EVENTS);
    let refusal = site.daemon.api("POST", "jobs/increment-replaced/runs", "");
    assert!((400..500).contains(&refusal.status), "{}: {}", refusal.status, refusal.text);
    site.output("increment-replaced").has_lines(["1,'one'", "2,'two'", "3,'three'"]);
}

#[test]
fn saved_jobs_run_and_go_on_from_their_watermark() {
    let site = Site::start(BACKEND);
    jobs::saved_jobs_run(&site);
    site.run("patch-filter");
    site.output("patch-filter").has_lines(["1,'Ann','Oslo'", "4,'Di','Oslo'"]);
}

#[test]
fn the_runs_of_the_killed_server_are_recovered() {
    let mut site = Site::prepare(BACKEND);
    assert!(!staged(&site.daemon.workspace, "data/files/out").is_empty());
    site.daemon.restart();
    let last_run = |job: &str| -> Value {
        let runs = site.daemon.api("GET", &format!("runs?job={job}"), "").ok();
        site.daemon.run_outcome(runs["runs"][0]["id"].as_i64().unwrap())
    };
    assert_eq!(last_run("killed-writing")["status"], "FAILED");
    assert!(site.output("killed-writing").names.is_empty());

    // The server was killed with one of two files published. Recovery may undo that commit or finish it.
    let orders = ["1,'tea'", "2,'jam'", "3,'oil'", "4,'rye'"];
    let recovered = last_run("killed-committing");
    let committed = match recovered["status"].as_str() {
        Some("FAILED") => &orders[..2],
        Some("SUCCEEDED") => &orders[..],
        _ => panic!("{recovered}"),
    };
    site.output("killed-committing").has_lines(committed);
    assert_eq!(staged(&site.daemon.workspace, "data/files/out"), [""; 0]);

    site.run("killed-committing");
    site.output("killed-committing").has_lines(orders);
    site.run("killed-writing");
    site.output("killed-writing").has_lines(["1", "2", "3"]);
}
