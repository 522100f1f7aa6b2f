//! What the release's command line left in a user's home: saved jobs, manifests, and the journals of killed runs.

use std::fs;

use super::jobs::{NEW_EVENTS, ids_and_names};
use super::stores::{relocate, sqlite, staged, unpack};
use crate::support::Workspace;

const IMPORT: &str = "import --connect jdbc:sqlite:shop.db";
const ORDERS: [&str; 4] = ["1,tea", "2,jam", "3,oil", "4,rye"];

fn home() -> Workspace {
    let workspace = Workspace::new();
    unpack("home", &workspace);
    relocate(&workspace, ".local/share/ladle/jobs.db");
    workspace
}

#[test]
fn saved_jobs_go_on_from_their_watermarks() {
    let home = home();
    home.run("job --list").succeeds().says("new-events").says("changed-events").says("killed");
    home.run("job --show new-events").succeeds().says("incremental.last.value = 3");
    sqlite(&home, "shop.db", NEW_EVENTS);
    for _run in 0..2 {
        home.run("job --exec new-events").succeeds();
        home.dataset("new-events").has_lines(["1,one", "2,two", "3,three", "4,four"]);
        home.run("job --exec changed-events").succeeds();
        let merged = ids_and_names(&home.dataset("changed-events").records);
        assert_eq!(merged, ["1,one", "2,second", "3,three", "4,four"]);
    }
    home.run("job --show new-events").succeeds().says("incremental.last.value = 4");
}

#[test]
fn a_folder_verifies_against_its_manifests_until_it_is_damaged() {
    let home = home();
    home.run("verify --target-dir verified").succeeds();
    home.run("verify --target-dir verified --connect jdbc:sqlite:shop.db --table customers --format parquet")
        .succeeds();
    home.run("verify --target-dir new-events").succeeds();

    home.write("new-events/part-m-00000", "1,two\n");
    home.run("verify --target-dir new-events").fails_with("part-m-00000");
    fs::remove_file(home.path("verified/part-m-00001.parquet")).unwrap();
    home.run("verify --target-dir verified").fails_with("part-m-00001.parquet");
}

#[test]
fn a_run_that_was_killed_while_it_wrote_is_cleaned_up() {
    let home = home();
    let staged_beside_the_target = || staged(&home, "").into_iter().filter(|path| path.starts_with(".ladle-")).count();
    assert_ne!(staged_beside_the_target(), 0);
    home.run(&format!("{IMPORT} --table visits --target-dir killed-writing")).succeeds();
    home.dataset("killed-writing").has_lines(["1", "2", "3"]);
    assert_eq!(staged_beside_the_target(), 0);
}

#[test]
fn an_append_that_was_killed_in_its_commit_repeats_no_row() {
    let home = home();
    home.dataset("killed-appending").has_lines(&ORDERS[..3]);
    home.run(&format!("{IMPORT} --table orders --where 'id > 2' --target-dir killed-appending --append")).succeeds();
    home.dataset("killed-appending").has_lines(ORDERS);
    assert_eq!(staged(&home, "killed-appending"), [""; 0]);
    home.run("verify --target-dir killed-appending").succeeds();
}

#[test]
fn a_replacement_that_was_killed_in_its_commit_gives_the_old_files_back() {
    let home = home();
    assert_ne!(home.dataset("killed-replacing").names, ["_SUCCESS", "part-m-00000", "part-m-00001"]);
    home.run(&format!("{IMPORT} --table orders --where 'id = 4' --target-dir killed-replacing --append")).succeeds();
    home.dataset("killed-replacing").has_lines(["1,tea", "2,jam", "4,rye"]);
    assert_eq!(staged(&home, "killed-replacing"), [""; 0]);
    home.run("verify --target-dir killed-replacing").succeeds();
}

#[test]
fn a_saved_job_that_was_killed_in_its_commit_repeats_no_row() {
    let home = home();
    home.dataset("killed-job").has_lines(&ORDERS[..3]);
    home.run("job --exec killed").succeeds();
    home.dataset("killed-job").has_lines(ORDERS);
    assert_eq!(staged(&home, "killed-job"), [""; 0]);
    home.run("job --show killed").succeeds().says("incremental.last.value = 4");
}
