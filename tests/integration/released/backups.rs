//! The release's backup and dumps fill an empty repository.

use std::fs::{self, File};
use std::io;

use flate2::read::GzDecoder;
use serde_json::Value;

use super::jobs;
use super::stores::{Site, relocate};
use crate::daemon::fixture::{Api, Backend};
use crate::support::tests_path;

fn is_incremental(job: &Value) -> bool {
    let inputs = &job["from-config-values"];
    inputs["incrementalRead.lastValue"].is_string() || inputs["incremental.lastImportedDate"].is_string()
}

fn restores_the_backup(backend: Backend) {
    let mut site = Site::without_repository(backend);
    fs::copy(tests_path("released/backup.db"), site.daemon.workspace.path("backup.db")).unwrap();
    relocate(&site.daemon.workspace, "backup.db");
    site.daemon.tool("restore -i backup.db").succeeds();
    site.daemon.restart();

    // A restore disables incremental jobs, since their targets may have moved on.
    for job in site.recorded("sqoop-1.99.7/v1/jobs").iter().filter(|job| is_incremental(job)) {
        let path = format!("v1/job/{}", job["id"]);
        assert_eq!(site.daemon.at("1.99.5").get(&path)["job"]["enabled"], false, "{job}");
        site.daemon.at("1.99.5").put(&format!("{path}/enable")).ok();
    }
    site.saved_job("--exec new-events").fails_with("is disabled on the server");
    let saved = site.daemon.api("GET", "jobs/new-events", "").ok();
    site.daemon.at("1.99.5").put(&format!("v1/job/{}/enable", saved["id"])).ok();
    site.shows_what_the_release_showed(|_, key| key.starts_with("update"));
    jobs::schedules_are_kept(&site);
    jobs::rights_are_kept(&site);
    jobs::secrets_are_kept(&site);
    jobs::all_do_their_work(&site);
    jobs::saved_jobs_run(&site);
}

#[test]
fn the_backup_restores_into_sqlite() {
    restores_the_backup(Backend::Sqlite);
}

#[test]
fn the_backup_restores_into_postgresql() {
    restores_the_backup(Backend::Postgres);
}

fn loaded(dump: &str, backend: Backend) -> Site {
    let mut site = Site::without_repository(backend);
    let workspace = &site.daemon.workspace;
    fs::remove_dir_all(workspace.path("data/keys")).unwrap();
    let mut json = GzDecoder::new(File::open(tests_path("released").join(dump)).unwrap());
    io::copy(&mut json, &mut File::create(workspace.path("dump.json")).unwrap()).unwrap();
    site.daemon.tool("repositoryload -i dump.json").succeeds();
    site.daemon.restart();

    // A dump is in the form of 1.99.7, so it spells out the append mode that a job of 1.99.5 has by default.
    site.shows_what_the_release_showed(|job, key| {
        key == "toJobConfig.appendMode" && job["to-config-values"][key].is_null()
    });
    assert_eq!(site.daemon.api("GET", "runs?job=append-5", "").ok()["runs"][0]["rows"], 3);
    jobs::rights_are_kept(&site);
    jobs::secrets_are_kept(&site);
    site
}

#[test]
fn the_dump_of_format_1_loads_and_its_jobs_run() {
    jobs::all_do_their_work(&loaded("dump-1.json.gz", Backend::Postgres));
}

#[test]
fn the_dump_of_format_2_loads_with_its_schedules_and_its_jobs_run() {
    let site = loaded("dump-2.json.gz", Backend::Sqlite);
    jobs::schedules_are_kept(&site);
    jobs::all_do_their_work(&site);
}
