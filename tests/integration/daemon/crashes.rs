//! After kill -9 everything stored is still there, and each run is told as what it really was.

use nix::sys::signal::Signal;

use super::BACKEND;
use super::fixture::*;
use super::runs::{HELD_ROWS, HeldJob};
use crate::support::{CommitTrap, Database, Lose, OwnServer};

/// An export of three rows, frozen at its commit.
fn frozen_export(database: &Database, lose: Lose) -> (Daemon, CommitTrap, i64) {
    let (daemon, trap) = (BACKEND.start(""), CommitTrap::start(database, lose));
    database.execute("CREATE TABLE t (id int)");
    daemon.workspace.write("data/files/in/rows.txt", "1\n2\n3\n");
    let (files, tables) = (daemon.local_link(), daemon.url_link(&trap.relay.url(database)));
    let job = daemon.job((files, &[("inputDirectory", "in")]), (tables, &[("tableName", "t")]), &[]);
    daemon.start_job(job).ok();
    trap.wait_until_frozen();
    (daemon, trap, job)
}

fn crash_and_restart(daemon: &mut Daemon) {
    assert_eq!(daemon.end_with(Signal::SIGKILL).code, None);
    daemon.restart();
}

#[test]
fn a_run_that_was_writing_comes_back_as_failed_and_is_cleaned_up() {
    let mut daemon = BACKEND.start("");
    let job = HeldJob::start(&daemon);
    let stored = [daemon.get("v1/links"), daemon.get("v1/jobs")];
    crash_and_restart(&mut daemon);

    assert_eq!([daemon.get("v1/links"), daemon.get("v1/jobs")], stored);
    let failed = daemon.outcome(job.id);
    assert_eq!(failed["status"], "FAILED");
    assert_says(&failed["error-summary"], "the server went down");
    assert!(daemon.local_names().is_empty(), "{:?}", daemon.local_names());

    drop(job.session);
    assert_eq!(daemon.run(job.id), HELD_ROWS);
    let submissions = daemon.get("v1/submissions");
    crash_and_restart(&mut daemon);
    assert_eq!(daemon.get("v1/submissions"), submissions);
}

#[test]
fn a_run_that_had_committed_comes_back_as_succeeded() {
    // MySQL's counts of XA statements prove how a commit has ended, and other tests would add to a shared server's.
    let mariadb = OwnServer::mariadb();
    for database in [Database::postgres(), mariadb.database()] {
        let (mut daemon, _trap, job) = frozen_export(&database, Lose::Reply);
        assert_eq!(daemon.status(job)["status"], "RUNNING");
        crash_and_restart(&mut daemon);
        assert_eq!(rows_written(&daemon.outcome(job)), 3, "{}", database.url());
        assert_eq!(database.rows("SELECT count(*) FROM t"), ["3"]);
    }
}

#[test]
fn a_run_whose_commit_never_arrived_is_told_as_what_the_table_holds() {
    for database in [Database::postgres(), Database::mariadb()] {
        let (mut daemon, _trap, job) = frozen_export(&database, Lose::Commit);
        crash_and_restart(&mut daemon);
        let outcome = daemon.outcome(job);
        let rows = database.rows("SELECT count(*) FROM t");
        let told = (outcome["status"].as_str().unwrap(), rows[0].as_str());
        assert!(matches!(told, ("FAILED", "0") | ("SUCCEEDED", "3")), "{}: {told:?}, {outcome}", database.url());
    }
}

#[test]
fn a_commit_in_doubt_holds_the_job_back_until_the_database_answers() {
    let database = Database::postgres();
    let (mut daemon, trap, job) = frozen_export(&database, Lose::Reply);
    trap.relay.set_down(true);
    trap.relay.cut_all();
    daemon.logs("Asking the target again");
    daemon.put(&format!("v1/job/{job}/stop")).ok();
    assert_eq!(daemon.outcome(job)["status"], "UNKNOWN");
    crash_and_restart(&mut daemon);
    assert_eq!(daemon.outcome(job)["status"], "UNKNOWN");
    daemon.start_job(job).fails_with("DRIVER_0002", "not known yet whether an earlier run committed");

    trap.relay.set_down(false);
    assert_eq!(daemon.run(job), 3);
    assert_eq!(rows_written(&daemon.get("v1/submissions")["submissions"][1]), 3);
    assert_eq!(database.rows("SELECT count(*) FROM t"), ["6"]);
}

#[test]
fn published_files_come_back_as_succeeded() {
    let mut daemon = BACKEND.start("");
    daemon.workspace.write("data/files/in/rows.txt", "1\n2\n");
    let files = daemon.local_link();
    let job = daemon.job((files, &[("inputDirectory", "in")]), (files, &[("outputDirectory", "out")]), &[]);
    daemon.run(job);
    // A rename cannot be held up from outside, so the repository and the stage are set back to the moments after it.
    for phase in ["committing", "committed"] {
        daemon.end_with(Signal::SIGTERM).succeeds();
        daemon.sql(&format!(
            r#"UPDATE submissions SET status = 'RUNNING', finished = false, total_rows = NULL,
               journal = replace(journal, '"phase":"committed"', '"phase":"{phase}"')"#
        ));
        let journal: serde_json::Value = serde_json::from_str(&daemon.sql("SELECT journal FROM submissions")).unwrap();
        let stage = &journal["footprint"];
        daemon
            .workspace
            .write(&format!("{}/record/creation.json", stage["folder"].as_str().unwrap()), stage.to_string());
        daemon.restart();
        assert_eq!(rows_written(&daemon.outcome(job)), 2);
        assert_eq!(daemon.local_names().iter().filter(|name| name.starts_with(".ladle")).count(), 0);
        assert_eq!(daemon.workspace.dataset("data/files/out").records, ["1\n", "2\n"]);
    }
}
