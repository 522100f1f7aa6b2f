//! Links, jobs, previews and reports in `/api/v1`.

use serde_json::{Value, json};

use super::BACKEND;
use super::fixture::*;
use crate::support::{Database, free_port};

fn link_to(url: &str) -> Value {
    let inputs =
        json!({ "linkConfig.connectionString": url, "linkConfig.username": "ladle", "linkConfig.password": "ladle" });
    json!({ "name": "shop", "connector": "generic-jdbc-connector", "inputs": inputs })
}

#[test]
fn a_link_is_tested_saved_and_browsed_and_never_shows_its_password() {
    let (daemon, database) = (BACKEND.start(""), Database::postgres().with_rows(3));
    let send = |method, path, body: &Value| daemon.api_as("alice", method, path, body);
    let down = link_to(&format!("jdbc:postgresql://127.0.0.1:{}/shop", free_port()));
    assert_eq!(send("POST", "link-tests", &down).ok()["works"], false);
    send("POST", "links", &json!({ "connector": "generic-jdbc-connector" })).is_problem(422, "connectionString");
    send("POST", "links", &json!({ "connector": "hdfs-connector", "inputs": { "typo": 1 } })).is_problem(422, "typo");

    send("POST", "links", &link_to(&database.url())).ok();
    let stored = daemon.api("GET", "links/shop", "").ok();
    assert_eq!(stored["inputs"].get("linkConfig.password"), None);
    send("PUT", "links/shop", &stored).ok();
    assert_eq!(send("POST", "link-tests", &stored).ok()["works"], true);
    assert_eq!(daemon.api("GET", "links/shop/tables", "").ok()[0]["name"], "t");
    assert_eq!(daemon.api("GET", "links/shop/columns?table=t", "").ok()[1]["name"], "v");
}

#[test]
fn a_preview_writes_nothing_and_a_report_tells_what_a_run_did() {
    let (daemon, database) = (BACKEND.start(""), Database::postgres().with_rows(100));
    let job = daemon.paste("t", &database, "--table t --target-dir out --format parquet -m 2");
    let preview = daemon.api_as("alice", "POST", "previews", &daemon.api("GET", "jobs/t", "").ok()).ok();
    assert_eq!((&preview["heading"], preview["rows"].as_array().unwrap().len()), (&json!(["id", "v"]), 20));
    assert!(daemon.local_names().is_empty());

    assert_eq!(daemon.run_of(job)["rows"], 100);
    let report = daemon.api("GET", "runs/1/report", "").ok();
    let rows = |list: &Value| list.as_array().unwrap().iter().map(|item| item["rows"].as_u64().unwrap()).sum::<u64>();
    assert_eq!((rows(&report["splits"]), rows(&report["manifest"]["files"])), (100, 100));
}

#[test]
fn lists_are_searched_and_paged_and_hold_only_what_the_caller_may_see() {
    let (daemon, database) = (
        BACKEND.start("ladle.authorization.enabled=true\nladle.administrators.users=root"),
        Database::postgres().with_rows(1),
    );
    let [good, bad, _] = ["Orders", "Refunds", "Returns"]
        .map(|name| daemon.paste(name, &database, &format!("--table t --target-dir of-{name}")));
    daemon.run_of(good);
    database
        .execute("INSERT INTO t VALUES (2, 0); ALTER TABLE t RENAME TO u; CREATE VIEW t AS SELECT id, 1 / v v FROM u");
    let mut job = daemon.api("GET", "jobs/Refunds", "").ok();
    job["tables"]["t"]["split_by"] = "id".into();
    daemon.api_as("alice", "PUT", "jobs/Refunds", &job).ok();
    assert_says(&daemon.run_of(bad)["error"], "division by zero");

    let names =
        |list: &Value| list["items"].as_array().unwrap().iter().map(|it| it["job"]["name"].clone()).collect::<Value>();
    let found = |query: &str| names(&daemon.api("GET", &format!("jobs?{query}"), "").ok());
    assert_eq!(found("search=OF-RE"), json!(["Refunds", "Returns"]));
    assert_eq!(found("skip=1&limit=1"), json!(["Refunds"]));
    assert_eq!(found("state=never_run"), json!(["Returns"]));
    let overview = daemon.api("GET", "overview", "").ok();
    assert_eq!([names(&overview["failed"]), names(&overview["succeeded"])], [json!(["Refunds"]), json!(["Orders"])]);

    let ask = |user, path| daemon.api_as(user, "GET", path, &Value::Null);
    assert_eq!(
        [
            &ask("bob", "jobs").ok()["total"],
            &ask("bob", "links").ok()["total"],
            &ask("bob", "overview").ok()["failed"]["total"]
        ],
        [0, 0, 0]
    );
    for path in [
        "jobs/1",
        "jobs/1/command-line",
        "links/1/tables",
        "links/1/columns?table=t",
        "runs/1/report",
        "audit",
        "server",
    ] {
        assert_eq!(ask("bob", path).status, 403, "{path}");
    }
    assert_eq!(daemon.api_as("bob", "POST", "previews", &job).status, 403);
    assert_eq!(ask("root", "audit?search=user%3Dbob").ok()[0]["result"], "refused");
}
