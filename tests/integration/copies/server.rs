//! Job files on a server: `ladle apply`, one schedule, and one commit.

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::{listed, shop};
use crate::daemon::fixture::{Api, Daemon};
use crate::support::{Clock, CommitTrap, Database, Lose, Outcome, wait_until};

const TABLES: &str = "tables: {'*': , orders: {mode: append, watermark: id}}";

#[track_caller]
fn apply(daemon: &Daemon, job: &str, flags: &str) -> Outcome {
    daemon.workspace.write("shop.yaml", job);
    let line = format!("apply shop.yaml --server http://{} {flags}", daemon.address);
    daemon.workspace.ladle(&line).env("HADOOP_USER_NAME", "alice").run()
}

fn between_links(daemon: &Daemon, source: &Database, more: &str) -> String {
    let (tables, files) = (daemon.database_link(source), daemon.local_link());
    format!("name: shop\nsource: {{link: {tables}}}\ntarget: {{link: {files}, url: lake}}\n{more}\n")
}

fn changes_of(daemon: &Daemon, run: &Value) -> Vec<String> {
    let report = daemon.api("GET", &format!("runs/{}/report", run["id"]), "").ok();
    let line = |table: &Value| format!("{} {} {}", table["name"], table["change"], table["rows"]).replace('"', "");
    report["tables"].as_array().unwrap().iter().map(line).collect()
}

#[test]
fn apply_shows_the_difference_and_changes_nothing_the_second_time() {
    let (daemon, source) = (Daemon::start(), shop(Database::postgres()));
    let job = between_links(&daemon, &source, &format!("{TABLES}\nschedule: {{cron: '30 2 * * *'}}"));
    assert_eq!(apply(&daemon, &job, "--dry-run").succeeds().stdout, "shop: would be created\n");
    assert_eq!(daemon.api("GET", "jobs", "").ok()["total"], 0);
    assert_eq!(apply(&daemon, &job, "").succeeds().stdout, "shop: created\n");
    let state = || ["jobs/shop", "jobs/shop/schedule"].map(|path| daemon.api("GET", path, "").ok());
    let first = state();
    assert_eq!(apply(&daemon, &job, "").succeeds().stdout, "shop: unchanged\n");
    assert_eq!(state(), first);

    let changed = job.replace("30 2", "45 3").replace("watermark: id", "watermark: id, min_rows: 1");
    let difference = "  schedule.cron: \"30 2 * * *\" -> \"45 3 * * *\"\n  tables.orders.min_rows: unset -> 1\n";
    assert_eq!(
        apply(&daemon, &changed, "--dry-run").succeeds().stdout,
        format!("shop: would be updated\n{difference}")
    );
    assert_eq!(state(), first);
    assert_eq!(apply(&daemon, &changed, "").succeeds().stdout, format!("shop: updated\n{difference}"));

    let mut paused = state()[1]["schedule"].clone();
    paused["paused"] = true.into();
    daemon.api("PUT", "jobs/shop/schedule", &paused.to_string()).ok();
    assert_eq!(apply(&daemon, &changed, "").succeeds().stdout, "shop: unchanged\n  warning: its schedule is paused\n");
    apply(&daemon, changed.split("schedule").next().unwrap(), "").succeeds();
    assert!(state()[1]["schedule"].is_null());
}

#[test]
fn a_mistake_in_one_file_leaves_all_unapplied() {
    let (daemon, source) = (Daemon::start(), shop(Database::postgres()));
    let good = between_links(&daemon, &source, "");
    let other = good.replace("shop", "other");
    for (bad, cause) in [
        (good.clone(), "both have the job \"shop\""),
        (good.replace("name: shop", ""), "needs a `name`"),
        (format!("{other}tables: {{t: {{start_after: 1}}}}"), "a value to start after needs its column"),
        (format!("{other}mask_key: {{command: 'touch ran'}}"), "a server reads a secret only from a file"),
        (format!("{other}schedule: {{cron: '@daily', on_failure: 'http://127.0.0.1:1/'}}"), "on_failure"),
        (other.replace("url: lake", "url: /etc/lake"), "ladle.local.roots"),
    ] {
        daemon.workspace.write("bad.yaml", bad);
        apply(&daemon, &good, "bad.yaml").fails_with(cause);
    }
    assert_eq!(daemon.api("GET", "jobs", "").ok()["total"], 0);
}

#[test]
fn one_schedule_runs_all_tables() {
    let (mut daemon, clock) = (Daemon::prepare(""), Clock::at("2027-01-05 01:00:00"));
    daemon.environment = clock.environment();
    daemon.restart();
    let source = shop(Database::postgres());
    daemon.workspace.write("data/files/mask.key", "a secret key of some length");
    let more = "mask_key: {file: mask.key}\nschedule: {cron: '30 2 * * *', time_zone: UTC}\n";
    let tables = TABLES.replace("'*': ", "'*': {mask: {email: hash}}");
    apply(&daemon, &between_links(&daemon, &source, &format!("{more}{tables}")), "").succeeds();
    clock.set("2027-01-05 02:30:01");
    wait_until("the tick has a run", || daemon.api("GET", "runs", "").ok()["runs"][0].is_object());
    let run = daemon.run_outcome(1);
    assert_eq!((&run["status"], &run["rows"]), (&json!("SUCCEEDED"), &json!(5)), "{run}");
    assert_eq!(changes_of(&daemon, &run), ["orders created 3", "customers created 2"]);
    assert!(daemon.workspace.dataset("data/files/lake/customers").records.iter().all(|row| row.len() == 66));

    // With one table left, its checkpoint is still the one in the target.
    source.execute("INSERT INTO orders VALUES (13, 1, 1)");
    let mut job = daemon.api("GET", "jobs/shop", "").ok();
    job["tables"].as_object_mut().unwrap().remove("*");
    job.as_object_mut().unwrap().retain(|name, _| name != "one_commit" && name != "mask_key");
    daemon.api("PUT", "jobs/shop", &job.to_string()).ok();
    assert_eq!(changes_of(&daemon, &daemon.run_of(1)), ["orders appended 1"]);
    daemon.api("PUT", "jobs/shop/checkpoint", r#"{"watermarks": {"orders": "1"}}"#).is_problem(422, "in its target");
    daemon.api("DELETE", "jobs/shop/checkpoint", "").is_problem(422, "in its target");
    daemon.api("POST", "previews", &daemon.api("GET", "jobs/shop", "").text).is_problem(422, "--dry-run");
    assert_eq!(daemon.get("v1/jobs")["jobs"], json!([]));
}

#[test]
fn a_failed_table_fails_the_run_and_others_are_published_only_on_request() {
    let (daemon, source) = (Daemon::start(), shop(Database::postgres()));
    let job = between_links(&daemon, &source, "tables: {'*': , customers: {types: {email: int}}}");
    apply(&daemon, &job, "").succeeds();
    let run = daemon.run_of(1);
    assert!(run["error"].as_str().unwrap().contains("ann@example.com"), "{run}");
    assert!(listed(&daemon.workspace, "data/files/lake").is_empty());

    apply(&daemon, &format!("{job}on_error: publish_others"), "").succeeds();
    let run = daemon.run_of(1);
    assert_eq!(run["status"], "FAILED");
    assert_eq!(changes_of(&daemon, &run), ["orders created 3", "customers failed 0"]);
    assert_eq!(listed(&daemon.workspace, "data/files/lake"), ["orders"]);
    assert!(!daemon.log().contains("ann@example.com"));
    for name in ["repository.db", "repository.db-wal"] {
        let stored = std::fs::read(daemon.workspace.path(&format!("data/{name}"))).unwrap();
        assert!(!String::from_utf8_lossy(&stored).contains("ann@example.com"), "{name}");
    }

    apply(&daemon, &format!("{job}safeguards: {{rejects: {{url: bad, limit: 9}}}}"), "").succeeds();
    let report = daemon.api("GET", &format!("runs/{}/report", daemon.run_of(1)["id"]), "").ok();
    assert_eq!((&report["rejected_rows"], report["rejects"].as_array().unwrap().len()), (&json!(2), 2));
}

#[test]
fn a_server_that_is_killed_in_the_commit_tells_what_the_target_holds() {
    for (lose, status, added) in [(Lose::Reply, "SUCCEEDED", 0), (Lose::Commit, "FAILED", 3)] {
        let (mut daemon, source, target) = (Daemon::start(), shop(Database::postgres()), Database::postgres());
        let trap = CommitTrap::start(&target, lose);
        let (from, to) = (daemon.database_link(&source), daemon.url_link(&trap.relay.url(&target)));
        apply(&daemon, &format!("name: shop\nsource: {{link: {from}}}\ntarget: {{link: {to}}}\n{TABLES}"), "")
            .succeeds();
        daemon.api("POST", "jobs/shop/runs", "");
        trap.wait_until_frozen();
        assert_eq!(daemon.end_with(Signal::SIGKILL).code, None);
        daemon.restart();
        assert_eq!(daemon.run_outcome(1)["status"], status);
        assert_eq!(daemon.run_of(1)["rows"], 2 + added);
        assert_eq!(target.rows("SELECT id FROM orders ORDER BY id"), ["10", "11", "12"]);
    }
}

#[test]
fn a_run_that_has_left_a_table_out_has_failed_even_if_recovery_finds_it_committed() {
    let (mut daemon, source, target) = (Daemon::start(), shop(Database::postgres()), Database::postgres());
    let trap = CommitTrap::start(&target, Lose::Reply);
    let (from, to) = (daemon.database_link(&source), daemon.url_link(&trap.relay.url(&target)));
    let tables = "on_error: publish_others\ntables: {customers: {mode: append}, orders: {min_rows: 9}}";
    apply(&daemon, &format!("name: shop\nsource: {{link: {from}}}\ntarget: {{link: {to}}}\n{tables}"), "").succeeds();
    daemon.api("POST", "jobs/shop/runs", "");
    trap.wait_until_frozen();
    assert_eq!(daemon.end_with(Signal::SIGKILL).code, None);
    daemon.restart();
    let run = daemon.run_outcome(1);
    assert_eq!(run["status"], "FAILED");
    assert!(run["error"].as_str().unwrap().ends_with("which have failed: \"orders\""), "{run}");
    assert_eq!(target.rows("SELECT count(*) FROM customers"), ["2"]);
}
