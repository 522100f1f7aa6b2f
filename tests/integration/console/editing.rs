//! The form of a job, and its checkpoint.

use serde_json::{Value, json};

use crate::daemon::fixture::*;
use crate::support::{Browser, Database, Tickets};

const MODES: &str = "[...document.querySelector('[name=mode]').options].map((it) => it.value).join(' ').trim()";

/// A server with the links `shop` and `disk`, and a table `t` of three rows.
fn start() -> (Daemon, Database, Browser) {
    let daemon = Daemon::start();
    let database = Database::postgres().with_rows(3);
    let login = json!({
        "linkConfig.connectionString": database.url(), "linkConfig.username": "ladle", "linkConfig.password": "ladle",
    });
    let shop = json!({ "name": "shop", "connector": "generic-jdbc-connector", "inputs": login });
    daemon.api_as("alice", "POST", "links", &shop).ok();
    daemon.api_as("alice", "POST", "links", &json!({ "name": "disk", "connector": "hdfs-connector" })).ok();
    let browser = Browser::open(daemon.port(), Tickets::none());
    browser.visit("/sign-in").fill("user", "alice").press("Sign in").shows("Welcome");
    (daemon, database, browser)
}

/// The job without the time of its last change.
fn stored(daemon: &Daemon, key: &str) -> Value {
    let mut job = daemon.api("GET", &format!("jobs/{key}"), "").ok();
    job["updated"].take();
    job
}

#[track_caller]
fn assert_marks(browser: &Browser, name: &str, words: &str) {
    browser.shows(words);
    assert_eq!(browser.evaluate("document.activeElement.name"), name);
    let below =
        browser.evaluate("document.getElementById(document.activeElement.getAttribute('aria-describedby')).innerText");
    assert_says(&below, words);
}

#[test]
fn a_table_imported_from_the_table_browser_is_not_doubled_by_a_second_run() {
    let (daemon, _database, browser) = start();
    browser.visit("/links/1/tables").press("t").press("Import this table").shows("Replace all that the target holds");
    browser.fill("split_by", "id").choose("target.format", "csv").press("Options of csv");
    browser.fill("target.format.delimiter", "\\t").press("Save").shows("The job is saved").shows("(replace)");
    assert_eq!(
        stored(&daemon, "t")["target"],
        json!({ "link": "disk", "format": { "kind": "csv", "delimiter": "\t" } })
    );

    browser.press("Edit").choose("target.format", "sqoop_text").press("Save").shows("The job is saved");
    for _ in 0..2 {
        assert_eq!(daemon.run_of(1)["rows"], 3);
    }
    assert_eq!(daemon.workspace.dataset("data/files/t").records.len(), 3);
    browser.has_no_errors();
}

#[test]
fn the_form_offers_the_modes_of_the_target_and_shows_each_finding_at_its_field() {
    let (daemon, _database, browser) = start();
    browser.visit("/jobs/new").shows("How it runs");
    assert_eq!(browser.evaluate(MODES), "create fill replace append upsert");
    browser.choose("source.link", "disk").choose("target.link", "shop").fill("from", "in/orders").fill("to", "t");
    assert_eq!(browser.evaluate(MODES), "append upsert update call replace");

    browser.choose("mode", "In a database: update").press("Save");
    assert_marks(&browser, "key", "needs the columns that identify a row");
    browser.fill("key", "id").press("Errors, retries and limits").choose("safeguards.rejects", "Yes");
    browser.fill("safeguards.rejects.url", "in/orders/bad").press("Errors, retries and limits").press("Save");
    assert_marks(&browser, "safeguards.rejects.url", "cannot be kept inside");

    browser.fill("safeguards.rejects.url", "bad").fill("accept", "rounding, null:name").choose("executor", "local");
    browser.choose("mode", "Add the rows").press("Save").shows("The job is saved").has_no_errors();
    let job = stored(&daemon, "1");
    assert_eq!(job["tables"], json!({ "t": { "from": "in/orders", "mode": "append" } }));
    assert_eq!(job["safeguards"]["rejects"], json!({ "url": "bad", "limit": 1000 }));
    assert_eq!(job["accept"], json!(["rounding", "null:name"]));
    assert_eq!(job["executor"], "local");
}

#[test]
fn saving_changes_only_the_field_that_was_edited() {
    let (daemon, _database, browser) = start();
    let format = json!({ "kind": "sqoop_text", "field_delimiter": "\u{1}", "null_string": "", "escape": "\\" });
    let job = json!({
        "source": { "link": "shop", "schema": "public", "boundary": { "query": "SELECT 1,\r\n 9" } },
        "target": { "link": "disk", "url": "lake", "format": "csv", "record": { "class": "Row" } },
        "mode": "append",
        "tables": { "daily": {
            "from": "t", "columns": ["id", "a, b"], "where": " id > 0 ", "watermark": "id", "java_types": { "id": "Long" },
            "target": { "format": format },
        } },
        "checkpoint": { "watermarks": { "daily": "2" } },
        "safeguards": { "retries": 0, "manifest": false },
        "strict": true,
        "time_zone": "Asia/Tokyo",
        "enabled": false,
    });
    created(&daemon.api_as("alice", "POST", "jobs", &job).ok());
    let mut expected = stored(&daemon, "1");

    browser.visit("/jobs/1").shows("Asia/Tokyo").shows("\\u0001");
    browser.press("Edit").fill("parallelism.connections", "2");
    browser.press("Save").shows("The job is saved").has_no_errors();
    expected["parallelism"]["connections"] = json!(2);
    assert_eq!(stored(&daemon, "1"), expected);
}

#[test]
fn a_query_takes_the_place_of_a_table_and_its_condition() {
    let (daemon, _database, browser) = start();
    browser.visit("/jobs/new?link=1&table=t").fill("where", "id > 1").fill("parallelism.splits", "1");
    browser.press("Save").shows("The job is saved").press("Edit").choose("reads", "A query");
    let query = "SELECT id * 111 AS code FROM t WHERE $CONDITIONS";
    browser.fill("query", query).press("Preview").shows("333").press("Save").shows("The job is saved").has_no_errors();
    assert_eq!(stored(&daemon, "t")["tables"], json!({ "t": { "mode": "replace", "query": query } }));
}

#[test]
fn a_checkpoint_is_given_to_a_new_job_and_then_set_and_reset_on_its_page() {
    let (daemon, _database, browser) = start();
    browser.visit("/jobs/new?link=1&table=t").fill("parallelism.splits", "1").fill("watermark", "id");
    browser.fill("checkpoint", "2").press("Save");
    assert_marks(&browser, "mode", "cannot replace");
    browser.choose("mode", "Add the rows").press("Save").shows("Starts after id 2");
    assert_eq!(daemon.run_of(1)["rows"], 1);

    browser.visit("/jobs/1").shows("Starts after id 3").press("Set").fill("checkpoint", "1").press("Save");
    browser.shows("The checkpoint is set").shows("Starts after id 1");
    assert_eq!(daemon.run_of(1)["rows"], 2);
    browser.press("Reset").press("Yes, reset").shows("The checkpoint is reset").shows("There is none").has_no_errors();
    assert_eq!(daemon.run_of(1)["rows"], 3);
}

#[test]
fn a_saved_job_of_sqoop_1_shows_its_obstacle_and_is_corrected_without_links() {
    let (daemon, database, browser) = start();
    let url = database.url();
    let line = format!(
        "job --meta-connect http://{} --create nightly -- import --connect {url} --username ladle -P --table t -m 1",
        daemon.address
    );
    daemon.workspace.run(&line).succeeds();
    let mut expected = stored(&daemon, "nightly");

    browser.visit("/jobs").press("nightly").shows("gives the server no password").shows(&url).shows("user = ladle");
    browser.press("Edit").shows("gives the server no password").choose("source.password", "Yes");
    browser.fill("source.password.file", "file:///secrets/shop");
    browser.press("Save").shows("The job is saved").shows("file:///secrets/shop").has_no_errors();
    expected["source"]["password"] = json!({ "file": "file:///secrets/shop" });
    expected["obstacle"] = Value::Null;
    assert_eq!(stored(&daemon, "nightly"), expected);
}
