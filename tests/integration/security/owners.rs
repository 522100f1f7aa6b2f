//! A job does the same whoever starts it, and stays its owner's: sharing, teams, leavers, and values from rows.

use serde_json::{Value, json};

use super::BACKEND;
use super::fixture::*;
use crate::support::{Database, Gate, Outcome, wait_until};

const SETTINGS: &str = "ladle.authorization.enabled=true\nladle.administrators.users=root\n\
    ladle.local.roots=@BASEDIR@/files/@USER@\nladle.webhooks.allowed=http://127.0.0.1:9/hooks";
const INCREMENT: &str = "--table t --target-dir orders --incremental append --check-column id -m 1";

/// carol is in the group `team`.
fn daemon() -> Daemon {
    let groups = [("hadoop.user.group.static.mapping.overrides", "carol=team")];
    BACKEND.prepare(SETTINGS).with_hadoop_settings(&groups).started()
}

/// Several users of one daemon.
trait Users {
    fn grant(&self, action: &str, kind: &str, name: &str, user: &str);
    fn get_as(&self, user: &str, path: &str) -> Value;
    fn start_as(&self, user: &str, job: i64) -> Reply;
    fn run_as(&self, user: &str, job: i64) -> Value;
    fn edit_as(&self, user: &str, path: &str, fields: Value) -> Reply;
    fn administer(&self, line: &str) -> Outcome;
}

impl Users for Daemon {
    #[track_caller]
    fn grant(&self, action: &str, kind: &str, name: &str, user: &str) {
        let privilege = json!({ "action": action, "resource-type": kind, "resource-name": name });
        let body = json!({ "principals": [{ "type": "USER", "name": user }], "privileges": [privilege] });
        self.send_as("root", "PUT", "v1/authorization/privileges/grant", body.to_string().as_bytes()).ok();
    }

    fn get_as(&self, user: &str, path: &str) -> Value {
        self.api_as(user, "GET", path, &Value::Null).ok()
    }

    fn start_as(&self, user: &str, job: i64) -> Reply {
        self.api_as(user, "POST", &format!("jobs/{job}/runs"), &Value::Null)
    }

    #[track_caller]
    fn run_as(&self, user: &str, job: i64) -> Value {
        let started = self.start_as(user, job);
        assert_eq!(started.status, 202, "{}", started.text);
        let path = format!("runs/{}", created(&serde_json::from_str(&started.text).unwrap()));
        wait_until("the run ends", || self.get_as(user, &path)["ended"].is_string());
        self.get_as(user, &path)
    }

    /// Reads a link or a job, merges `fields` into it, and saves it.
    fn edit_as(&self, user: &str, path: &str, fields: Value) -> Reply {
        let mut body = self.get_as(user, path);
        merge(&mut body, fields);
        self.api_as(user, "PUT", path, &body)
    }

    #[track_caller]
    fn administer(&self, line: &str) -> Outcome {
        let command = self.workspace.ladle(&format!("user {line} --server http://{}", self.address));
        command.env("HADOOP_USER_NAME", "root").run()
    }
}

#[test]
fn a_shared_job_loads_its_owners_folder_whoever_starts_it() {
    let (daemon, database) = (daemon(), Database::postgres().with_rows(1));
    let job = daemon.paste("orders", &database, INCREMENT);
    daemon.grant("RUN", "JOB", "orders", "bob");
    for (id, user) in [(2, "alice"), (3, "bob"), (4, "root")] {
        database.execute(&format!("INSERT INTO t VALUES ({id}, 0)"));
        let run = daemon.run_as(user, job);
        assert_eq!((&run["status"], &run["user"]), (&json!("SUCCEEDED"), &json!(user)));
    }
    daemon.workspace.dataset("data/files/alice/orders").has_lines(["1,0", "2,0", "3,0", "4,0"]);
    assert!(
        daemon.workspace.tree("data/files").iter().all(|name| !name.starts_with("bob/") && !name.starts_with("root/"))
    );
}

#[test]
fn another_users_change_of_a_job_or_its_link_waits_for_the_owner() {
    let (daemon, database) = (daemon(), Database::postgres().with_rows(1));
    let job = daemon.paste("orders", &database, "--table t --target-dir orders --append -m 1");
    daemon.grant("ALL", "JOB", "orders", "bob");
    daemon.grant("ALL", "LINK", "1", "bob");
    daemon.edit_as("bob", "jobs/1", json!({ "name": "renamed", "parallelism": { "splits": 2 } })).ok();
    daemon.edit_as("bob", "links/1", json!({ "inputs": { "linkConfig.password": "ladle" } })).ok();
    assert_eq!(daemon.run_as("bob", job)["status"], "SUCCEEDED");

    let elsewhere = json!({ "inputs": { "linkConfig.connectionString": database.url() + "?ApplicationName=bob" } });
    for (path, change) in [("jobs/1", json!({ "tables": { "t": { "where": "id > 0" } } })), ("links/1", elsewhere)] {
        let stale = daemon.get_as("alice", "jobs/1");
        daemon.edit_as("bob", path, change).ok();
        daemon.edit_as("bob", "jobs/1", json!({ "obstacle": null })).ok();
        daemon.api_as("alice", "PUT", "jobs/1", &stale).is_problem(409, "has changed since you read it");
        // Neither a Sqoop client, which shows no obstacle, nor a script that changes another field approves it.
        let in_sqoop = json!({ "job": daemon.get("v1/job/1")["job"] });
        daemon.save("PUT", "v1/job/1", &in_sqoop);
        daemon.edit_as("alice", "jobs/1", json!({ "name": path.replace('/', " ") })).ok();
        daemon.start_as("alice", job).is_problem(422, "bob has changed");
        assert_says(&daemon.get_as("alice", "jobs/1")["obstacle"], if path == "jobs/1" { "id > 0" } else { "link 1" });
        daemon.edit_as("alice", "jobs/1", json!({ "obstacle": null })).ok();
        assert_eq!(daemon.run_as("bob", job)["status"], "SUCCEEDED");
    }
    let update = daemon.audit().into_iter().rfind(|line| line["op"] == "update" && line["obj"] == "link").unwrap();
    assert!(update["detail"].contains("ApplicationName=bob") && !update["objName"].is_empty(), "{update:?}");
    let later = json!({ "source": { "link": 1 }, "target": { "url": "lake" }, "tables": { "t": {} } });
    assert_says(&json!(daemon.api_as("alice", "POST", "jobs", &later).text), "bob, who does not own link 1");
}

#[test]
fn another_users_change_of_a_checkpoint_waits_for_the_owner() {
    let (daemon, database) = (daemon(), Database::postgres().with_rows(1));
    let job = daemon.paste("orders", &database, INCREMENT);
    daemon.grant("ALL", "JOB", "orders", "bob");
    assert_eq!(daemon.run_as("bob", job)["rows"], 1);
    database.execute("ALTER TABLE t RENAME TO gone");
    daemon.start_as("bob", job).is_problem(422, "\"t\"");
    assert!(daemon.api_as("bob", "DELETE", "jobs/1/checkpoint", &Value::Null).status < 300);
    daemon.start_as("bob", job).is_problem(422, "bob has changed the checkpoint");
}

#[test]
fn a_shared_sqlite_link_never_reads_the_borrowers_file_of_that_name() {
    let daemon = daemon();
    for user in ["alice", "bob"] {
        daemon.workspace.write(&format!("data/files/{user}/shop.db"), "");
    }
    let link = daemon.link(JDBC, &[("connectionString", "jdbc:sqlite:shop.db")]);
    daemon.grant("READ", "LINK", &link.to_string(), "bob");
    let job = json!({ "source": { "link": link }, "target": { "url": "lake" }, "tables": { "t": {} } });
    assert_says(&json!(daemon.api_as("bob", "POST", "jobs", &job).text), "its owner's local root");
    daemon.api_as("bob", "GET", "links/1/tables", &Value::Null).is_problem(422, "its owner's local root");
    daemon.api_as("alice", "POST", "jobs", &job).ok();
}

#[test]
fn a_restore_gives_a_leaver_nothing_back() {
    let (mut daemon, database) = (daemon(), Database::postgres().with_rows(1));
    daemon.paste("orders", &database, "--table t --target-dir orders --append -m 1");
    daemon.api_as("alice", "PUT", "jobs/1/schedule", &json!({ "cron": "@yearly" })).ok();
    daemon.grant("RUN", "JOB", "orders", "bob");
    daemon.tool("backup -o saved.db").succeeds();
    daemon.administer("disable alice").succeeds();
    daemon.administer("hand-over alice etl").succeeds().says("Check the spelling");
    daemon.administer("manage etl --groups team").succeeds();
    daemon.send_as("root", "PUT", "v1/link/1/disable", b"").ok();
    let of_bob = json!({ "principals": [{ "type": "USER", "name": "bob" }] }).to_string();
    daemon.send_as("root", "PUT", "v1/authorization/privileges/revoke", of_bob.as_bytes()).ok();
    daemon.end_with(nix::sys::signal::Signal::SIGTERM).succeeds();

    let restored = daemon.tool("restore -i saved.db");
    restored.succeeds().says("Job 1 stays with its present owner etl").says("is back: USER bob has RUN on JOB 1");
    daemon.restart();
    assert_eq!(daemon.get_as("carol", "jobs/1/schedule")["schedule"]["paused"], true);
    let link = daemon.get_as("carol", "links/1");
    assert_eq!((&link["owner"], &link["enabled"]), (&json!("etl"), &json!(false)));
    daemon.api("GET", "jobs", "").is_problem(403, "alice is disabled");
}

#[test]
fn a_link_that_is_shared_for_reading_changes_nothing() {
    for database in [Database::postgres().with_rows(2), Database::mariadb().with_rows(2)] {
        let daemon = daemon();
        database.execute(if database.is_postgres() {
            "CREATE FUNCTION wipe() RETURNS int LANGUAGE sql AS 'DELETE FROM t; SELECT 1'; CREATE TABLE u AS TABLE t"
        } else {
            "CREATE TABLE u AS SELECT * FROM t;\nDELIMITER //\nCREATE FUNCTION wipe() RETURNS int BEGIN DELETE FROM t; RETURN 1; END//"
        });
        let link = daemon.database_link(&database);
        daemon.grant("READ", "LINK", &link.to_string(), "bob");
        let save = |target: Value, table: Value| {
            daemon.api_as(
                "bob",
                "POST",
                "jobs",
                &json!({ "source": { "link": link }, "target": target, "tables": { "u": table } }),
            )
        };
        save(json!({ "link": link }), json!({ "mode": "append" })).is_problem(403, "lacks LOAD");
        let job =
            |filter: &str| created(&save(json!({ "url": "lake" }), json!({ "where": filter, "watermark": "id" })).ok());
        // MariaDB refuses the statement as it prepares it, and PostgreSQL as it runs it.
        let refusal = if database.is_postgres() {
            daemon.run_as("bob", job("wipe() = 1"))["error"].to_string()
        } else {
            daemon.start_as("bob", job("wipe() = 1")).text
        };
        assert_says(&json!(refusal.to_lowercase().replace('-', " ")), "read only");
        assert_eq!(daemon.run_as("bob", job("id > 0"))["rows"], 2);
        let job = created(&save(json!({ "url": "lake" }), json!({ "where": "true); DELETE FROM t; SELECT (1" })).ok());
        daemon.start_as("bob", job).is_problem(422, "for reading only");
        assert_eq!(database.rows("SELECT count(*) FROM t"), ["2"]);
    }
}

#[test]
fn values_from_rows_reach_only_the_owner() {
    let (mut daemon, database) = (daemon(), Database::postgres());
    database.execute(
        "CREATE TABLE t AS SELECT 9 AS id, 'card-4111' AS card; CREATE TABLE picky(id int CHECK (id < 3), card text)",
    );
    daemon.workspace.write("data/files/alice/in/rows.csv", "id,card\ncard-5500,x\n");
    let link = daemon.database_link(&database);
    let load = json!({ "to": "picky", "mode": "append" });
    for (source, name, value) in
        [(json!({ "link": link }), "t", "card-4111"), (json!({ "url": ".", "format": "csv" }), "in", "card-5500")]
    {
        let job = json!({ "source": source, "target": { "link": link }, "tables": { name: load } });
        let job = created(&daemon.api_as("alice", "POST", "jobs", &job).ok());
        daemon.grant("ALL", "JOB", &job.to_string(), "bob");
        let run = daemon.run_as("bob", job);
        assert_says(&run["error"], "The owner sees the whole error");
        let paths = ["", "/log", "/report"].map(|part| format!("runs/{}{part}", run["id"]));
        for path in paths.iter().map(String::as_str).chain(["runs", "jobs", "overview"]) {
            assert!(!daemon.get_as("bob", path).to_string().contains(value), "{path}");
        }
        assert!(!daemon.send_as("bob", "GET", "v1/submissions", b"").text.contains(value));
        assert_says(&daemon.get_as("alice", &paths[0])["error"], value);
        assert_says(&daemon.status(job)["error-summary"], value);
    }
    let schedule = json!({ "cron": "@yearly", "on_failure": "http://127.0.0.1:9/hooks/hook-token" });
    daemon.api_as("alice", "PUT", "jobs/1/schedule", &schedule).ok();
    std::fs::remove_dir_all(daemon.workspace.path("data/files")).unwrap();
    daemon.end_with(nix::sys::signal::Signal::SIGTERM).never_says("card-");
    let stored = daemon.sql("SELECT * FROM submissions; SELECT * FROM schedules");
    for secret in ["card-", "hook-token"] {
        assert!(!stored.contains(secret), "{stored}");
        daemon.has_not_written(secret);
    }
    daemon.tool("repositoryencryption").succeeds();
    assert_says(&daemon.restarted().get_as("alice", "runs/1")["error"], "card-4111");
    assert_says(&daemon.get_as("alice", "jobs/1/schedule")["schedule"]["on_failure"], "hook-token");
}

#[test]
fn a_paste_takes_no_other_users_link_and_a_refused_one_leaves_nothing() {
    let (daemon, database) = (daemon(), Database::postgres().with_rows(1));
    daemon.api_as("bob", "POST", "links", &json!({ "name": "bobs", "connector": "hdfs-connector" })).ok();
    let paste = |folder: &str| {
        let line = format!("sqoop import {} --table t --target-dir {folder}", database.login());
        daemon.api_as("root", "POST", "pasted-jobs", &json!({ "line": line }))
    };
    paste("/etc/out").is_problem(422, "outside the local folders");
    assert_eq!(daemon.get_as("root", "links")["total"], 1);
    paste("out").ok();
    assert_eq!(daemon.get_as("root", "jobs/1")["target"]["link"], "Files");
}

#[test]
fn a_job_that_is_handed_over_keeps_the_folders_of_later_dates() {
    let (daemon, database) = (daemon(), Database::postgres().with_rows(1));
    let source = json!({ "link": daemon.database_link(&database) });
    let job =
        json!({ "name": "dated", "source": source, "target": { "url": "lake/{date:%s%f}" }, "tables": { "t": {} } });
    daemon.api("POST", "apply", &json!({ "job": job }).to_string()).ok();
    daemon.administer("manage etl --groups team").succeeds();
    daemon.administer("hand-over alice etl").succeeds();
    assert_eq!(daemon.run_as("carol", 1)["rows"], 1);
}

#[test]
fn a_leavers_work_ends_and_a_team_takes_her_job_over_with_its_folder() {
    let (daemon, database) = (daemon(), Database::postgres().with_rows(1));
    let job = daemon.paste("orders", &database, INCREMENT);
    assert_eq!(daemon.run_of(job)["rows"], 1);
    daemon.api_as("alice", "PUT", "jobs/1/schedule", &json!({ "cron": "@yearly" })).ok();
    let token = daemon.get("version?op=GETDELEGATIONTOKEN")["Token"]["urlString"].as_str().unwrap().to_owned();

    daemon.administer("disable root").fails_with("cannot disable yourself");
    daemon.administer("disable alice").succeeds().says("alice: disabled");
    daemon.api("GET", "jobs", "").is_problem(403, "alice is disabled");
    daemon.start_as("root", job).is_problem(403, "alice is disabled");
    assert_eq!(daemon.get_as("root", "jobs/1/schedule")["schedule"]["paused"], true);

    daemon.administer("manage etl --groups team").succeeds();
    daemon.administer("hand-over alice etl").succeeds().says("Links: 2, jobs: 1");
    daemon.administer("enable alice").succeeds();
    daemon.administer("list").succeeds().says("etl: enabled, managed by team").never_says("alice");
    assert_eq!(daemon.send("GET", &format!("version?delegation={token}"), "").status, 403);
    daemon.start_as("alice", job).is_problem(403, "lacks RUN");

    database.execute("INSERT INTO t VALUES (2, 0)");
    daemon.edit_as("carol", "jobs/1", json!({ "tables": { "t": { "where": "id > 0" } } })).ok();
    assert_eq!(daemon.run_as("carol", job)["rows"], 1);
    daemon.workspace.dataset("data/files/alice/orders").has_lines(["1,0", "2,0"]);
    let prying = daemon.edit_as("carol", "jobs/1", json!({ "tables": { "t": { "to": "private" } } }));
    prying.is_problem(422, "outside the local folders");

    assert_eq!(daemon.get_as("carol", "session?doAs=etl")["user"], "etl");
    daemon.api_as("bob", "GET", "session?doAs=etl", &Value::Null).is_problem(403, "not allowed to impersonate");
    daemon.edit_as("carol", "links/1", json!({ "owner": "bob" })).is_problem(403, "only an administrator");
    daemon.edit_as("root", "jobs/1", json!({ "owner": "bob" })).ok();
    assert_eq!(daemon.get_as("bob", "jobs/1")["owner"], "bob");
    daemon.has_audited("user=root op=chown obj=job objName=orders result=ok");
}

#[test]
fn disabling_a_user_stops_their_run() {
    let (daemon, database) = (daemon(), Database::postgres().with_rows(1));
    let gate = Gate::close(&database, 1);
    let job = daemon.paste("orders", &database, "--table t --target-dir out --where 'gate(id)' -m 1");
    assert_eq!(daemon.start_as("alice", job).status, 202);
    gate.await_query();
    daemon.administer("disable alice").succeeds();
    wait_until("the run has stopped", || daemon.get_as("root", "runs/1")["status"] == "STOPPED");
    assert_eq!(daemon.send_as("root", "GET", "v1/job/1/status", b"").ok()["submission"]["status"], "FAILED");
}

#[test]
fn an_administrator_can_ask_who_can_use_a_link() {
    let daemon = daemon();
    daemon.local_link();
    daemon.sql("INSERT INTO roles VALUES ('readers'); INSERT INTO role_members VALUES ('readers', 'GROUP', 'team')");
    daemon.sql("INSERT INTO privileges VALUES ('ROLE', 'readers', 'LINK', 0, 'QUERY', FALSE)");
    daemon.grant("LOAD", "LINK", "1", "bob");
    daemon.grant("RUN", "SERVER", "SqoopServer1", "dave");
    let line = |holder: &Value| ["name", "action", "reason"].map(|key| holder[key].as_str().unwrap()).join(", ");
    let lines: Vec<_> = daemon.get_as("root", "links/1/rights").as_array().unwrap().iter().map(line).collect();
    let wanted = [
        "alice, ALL, the owner",
        "root, ALL, an administrator",
        "readers, QUERY, a privilege on all links",
        "team, QUERY, a member of the role readers",
        "bob, LOAD, a privilege on it",
    ];
    assert_eq!(lines, wanted);
}

#[test]
fn an_update_from_a_stale_copy_is_refused_and_a_run_outdates_no_copy() {
    let (daemon, database) = (daemon(), Database::postgres().with_rows(1));
    let job = daemon.paste("orders", &database, INCREMENT);
    for path in ["jobs/1", "links/1"] {
        let mut copy = daemon.get_as("alice", path);
        daemon.run_of(job);
        copy["name"] = json!("first");
        daemon.api_as("alice", "PUT", path, &copy).ok();
        daemon.api_as("alice", "PUT", path, &copy).is_problem(409, "has changed since you read it");
    }
    let copy = daemon.get("v1/link/2");
    daemon.edit_as("root", "links/2", json!({ "name": "roots" })).ok();
    daemon.send("PUT", "v1/link/2", copy.to_string()).fails_with("JDBCREPO_0022", "last saved by root");
}

#[test]
fn a_number_is_no_name_and_one_that_is_stored_never_reaches_another_link() {
    let mut daemon = BACKEND.start("");
    let body = json!({ "name": "2", "connector": "hdfs-connector" });
    daemon.api_as("alice", "POST", "links", &body).is_problem(422, "taken for an id");
    daemon.local_link();
    daemon.local_link();
    daemon.sql("UPDATE links SET name = '2' WHERE id = 1");
    daemon.restarted().api("DELETE", "links/2", "").is_problem(422, "both the name of link 1 and the id of another");
}

#[test]
fn nobody_recovers_a_journal_that_a_user_of_the_job_has_left() {
    let (daemon, database) = (daemon(), Database::postgres().with_rows(1));
    let flags = json!({ "db.connect.string": database.url(), "db.table": "t", "hdfs.target.dir": "/data/t" });
    daemon.api_as("alice", "POST", "saved-jobs/j", &json!({ "tool": "import", "properties": flags })).ok();
    let hold = |user: &str, step: &str, job: Value| {
        daemon.api_as(user, "POST", "saved-jobs/j/hold", &json!({ "holder": user, "step": step, "job": job }))
    };
    daemon.grant("RUN", "JOB", "j", "bob");
    hold("bob", "take", Value::Null).is_problem(403, "lacks EDIT");
    daemon.grant("EDIT", "JOB", "j", "bob");
    let leave = |phase: &str| {
        let mut job = hold("bob", "take", Value::Null).ok();
        let totals = json!({ "rows": 0, "bytes": 0 });
        job["unsettled"] = json!({
            "sink": { "kind": "files", "url": "/home/alice", "format": { "kind": "parquet" } },
            "entry": { "version": 1, "phase": phase, "totals": totals, "mark": null, "footprint": {} },
        });
        hold("bob", "release", job).ok();
    };
    leave("writing");
    assert_eq!(hold("alice", "take", Value::Null).ok()["unsettled"], Value::Null);
    hold("alice", "release", Value::Null).ok();
    leave("committing");
    hold("alice", "take", Value::Null).is_problem(409, "Only that user");
    assert_eq!(hold("bob", "take", Value::Null).ok()["unsettled"]["left_by"], "bob");
}
