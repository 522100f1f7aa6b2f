//! The job as `/api/v1/jobs` gives and takes it, its checkpoint, and what Sqoop 2's clients see of it.

use serde_json::{Value, json};

use super::BACKEND;
use super::fixture::*;
use crate::support::{Database, Workspace};

/// The table `t` has the rows (1, 1) to (3, 3).
struct Scene {
    daemon: Daemon,
    database: Database,
    tables: i64,
    files: i64,
}

impl Scene {
    fn new() -> Self {
        let daemon = BACKEND.start("");
        let database = Database::postgres();
        database.execute("CREATE TABLE t(id int PRIMARY KEY, v int); INSERT INTO t VALUES (1, 1), (2, 2), (3, 3)");
        Self { tables: daemon.database_link(&database), files: daemon.local_link(), daemon, database }
    }

    /// An import of `t` into the folder `t`, with `fields` on top.
    fn try_import(&self, fields: Value) -> Reply {
        let mut job = json!({
            "source": { "link": self.tables },
            "target": { "link": self.files, "format": { "kind": "sqoop_text" } },
            "tables": { "t": {} },
        });
        merge(&mut job, fields);
        self.daemon.api_as("alice", "POST", "jobs", &job)
    }

    #[track_caller]
    fn import(&self, table: Value) -> i64 {
        created(&self.try_import(json!({ "tables": { "t": table } })).ok())
    }

    #[track_caller]
    fn leaves<const N: usize>(&self, job: i64, lines: [&str; N]) {
        let run = self.daemon.run_of(job);
        assert_eq!(run["status"], "SUCCEEDED", "{run}");
        self.daemon.workspace.dataset("data/files/t").has_lines(lines);
    }

    fn checkpoint(&self, job: i64) -> Value {
        self.daemon.api("GET", &format!("jobs/{job}/checkpoint"), "").ok()["watermarks"].take()
    }
}

#[test]
fn a_job_filters_and_replaces() {
    let scene = Scene::new();
    let job = scene.import(json!({ "where": "id > 1", "mode": "replace" }));
    scene.leaves(job, ["2,2", "3,3"]);
    scene.database.execute("DELETE FROM t WHERE id = 2");
    scene.leaves(job, ["3,3"]);
}

#[test]
fn a_job_that_names_no_mode_never_changes_a_folder_that_has_files() {
    let scene = Scene::new();
    let job = scene.import(json!({}));
    scene.leaves(job, ["1,1", "2,2", "3,3"]);
    let again = scene.daemon.api("POST", &format!("jobs/{job}/runs"), "");
    assert!(again.status >= 400 && again.text.contains("`mode: append`"), "{}", again.text);
}

#[test]
fn a_job_merges_changed_rows_into_a_folder() {
    let scene = Scene::new();
    scene.database.execute("ALTER TABLE t ADD changed timestamp(0) DEFAULT '2020-01-01'");
    let job = scene.import(json!({ "mode": "upsert", "key": ["id"], "watermark": "changed", "columns": ["id", "v"] }));
    scene.leaves(job, ["1,1", "2,2", "3,3"]);
    scene.database.execute("UPDATE t SET v = 9, changed = '2021-01-01' WHERE id = 2");
    let from = json!({ "watermarks": { "t": "2020-06-01 00:00:00" } });
    scene.daemon.api_as("alice", "PUT", &format!("jobs/{job}/checkpoint"), &from).ok();
    scene.leaves(job, ["1,1", "2,9", "3,3"]);
}

#[test]
fn a_job_upserts_into_a_table() {
    let Scene { daemon, database, tables, files } = Scene::new();
    daemon.workspace.write("data/files/in/rows", "3,30\n4,40\n");
    let job = json!({
        "source": { "link": files, "format": { "kind": "sqoop_text" } },
        "target": { "link": tables },
        "tables": { "t": { "from": "in", "mode": "upsert", "key": ["id"] } },
    });
    assert_eq!(daemon.run_of(created(&daemon.api_as("alice", "POST", "jobs", &job).ok()))["rows"], 2);
    assert_eq!(database.rows("SELECT v FROM t ORDER BY id"), ["1", "2", "30", "40"]);
}

#[test]
fn an_increment_into_a_replaced_folder_is_refused_from_every_front_end() {
    const REFUSAL: &str = "it would delete the rows of every earlier run";
    let scene = Scene::new();
    let Scene { daemon, database, .. } = &scene;
    scene.try_import(json!({ "mode": "replace", "tables": { "t": { "watermark": "id" } } })).is_problem(422, REFUSAL);
    let replacing = scene.import(json!({ "mode": "replace" }));
    daemon.try_to_amend(replacing, json!({ "tables": { "t": { "watermark": "id" } } })).is_problem(422, REFUSAL);

    let mut sqoops = daemon.get(&format!("v1/job/{replacing}"));
    set_input(&mut sqoops["job"]["from-config-values"], "incrementalRead.checkColumn", "id");
    set_input(&mut sqoops["job"]["from-config-values"], "incrementalRead.lastValue", "0");
    let verdict = daemon.save("PUT", &format!("v1/job/{replacing}"), &sqoops);
    assert!(findings(&verdict).concat().contains(REFUSAL), "{verdict}");

    let spec = json!({
        "source": {
            "kind": "database",
            "database": { "url": database.url(), "properties": { "user": "ladle", "password": "ladle" } },
            "rows": { "kind": "table", "table": { "name": "t" } },
            "increment": { "column": "id" },
        },
        "sink": { "kind": "files", "url": "t", "existing": "replace" },
    });
    daemon.api_as("alice", "POST", "runs", &spec).is_problem(422, REFUSAL);
    daemon.workspace.write("spec.json", spec.to_string());
    daemon.workspace.run("run spec.json").fails_with(REFUSAL);

    let flags =
        format!("import {} --table t --incremental append --check-column id --delete-target-dir", database.login());
    let line = json!({ "line": format!("sqoop {flags}") });
    daemon.api_as("alice", "POST", "pasted-jobs", &line).is_problem(422, "--delete-target-dir");
    daemon.workspace.run(&flags).fails_with("--delete-target-dir");
    daemon.workspace.run(&format!("job --create j -- {flags}")).fails_with("--delete-target-dir");
    assert!(daemon.local_names().is_empty());
}

#[test]
fn only_runs_and_its_own_route_move_the_checkpoint() {
    let scene = Scene::new();
    let daemon = &scene.daemon;
    let job = scene.import(json!({ "watermark": "id" }));
    let read_before_the_run = daemon.api("GET", &format!("jobs/{job}"), "").ok();
    scene.leaves(job, ["1,1", "2,2", "3,3"]);
    daemon.api_as("alice", "PUT", &format!("jobs/{job}"), &read_before_the_run).ok();
    assert_eq!(scene.checkpoint(job), json!({ "t": "3" }));
    scene.database.execute("INSERT INTO t VALUES (4, 4)");
    scene.leaves(job, ["1,1", "2,2", "3,3", "4,4"]);

    daemon.try_to_amend(job, json!({ "tables": { "t": { "watermark": "v" } } })).is_problem(409, "checkpoint");
    let other_database = json!({ "source": { "link": daemon.database_link(&scene.database) } });
    daemon.try_to_amend(job, other_database).is_problem(409, "checkpoint");
    let path = format!("jobs/{job}/checkpoint");
    daemon.api_as("alice", "PUT", &path, &json!({ "watermarks": { "u": "1" } })).is_problem(422, "no table \"u\"");
    daemon.api_as("alice", "PUT", &path, &json!({ "watermarks": { "t": "3" } })).ok();
    assert_eq!(daemon.run_of(job)["rows"], 1);
    assert!(daemon.api("DELETE", &path, "").status < 300);
    assert_eq!(scene.checkpoint(job), json!({}));
    assert_eq!(daemon.run_of(job)["rows"], 4);
}

#[test]
fn a_client_of_sqoop_2_keeps_the_fields_that_it_cannot_see() {
    let scene = Scene::new();
    let daemon = &scene.daemon;
    let fields = json!({
        "name": "orders",
        "tables": { "t": { "where": "id > 1", "mode": "replace" } },
        "accept": ["time-precision"],
        "safeguards": { "retries": 2 },
    });
    let job = created(&scene.try_import(fields).ok());
    let definition = || {
        let mut body = daemon.api("GET", &format!("jobs/{job}"), "").ok();
        body["updated"].take();
        body
    };
    let mut wanted = definition();
    let path = format!("v1/job/{job}");
    daemon.save("PUT", &path, &daemon.get(&path));
    daemon.v7().save("PUT", "v1/job/orders", &daemon.v7().get("v1/job/orders"));
    assert_eq!(definition(), wanted);

    let mut sqoops = daemon.get(&path);
    set_input(&mut sqoops["job"]["from-config-values"], "fromJobConfig.partitionColumn", "v");
    daemon.save("PUT", &path, &sqoops);
    wanted["tables"]["t"]["split_by"] = "v".into();
    assert_eq!(definition(), wanted);
    scene.leaves(job, ["2,2", "3,3"]);

    set_input(&mut sqoops["job"]["to-config-values"], "toJobConfig.outputDirectory", "precious");
    let verdict = daemon.save("PUT", &path, &sqoops);
    assert!(findings(&verdict).concat().contains("would delete what the new target holds"), "{verdict}");
    assert_eq!(definition(), wanted);
}

#[test]
fn the_shell_updates_and_clones_a_job_with_the_fields_that_it_cannot_see() {
    let scene = Scene::new();
    let daemon = &scene.daemon;
    let table = json!({ "where": "id > 1", "mode": "upsert", "key": ["id"] });
    scene.try_import(json!({ "name": "merging", "tables": { "t": table }, "safeguards": { "retries": 2 } })).ok();
    let script = format!(
        "set server --url http://{}/sqoop
         update job -n merging --from-fromJobConfig-tableName t --to-toJobConfig-outputDirectory t
         clone job -n merging --name copy --from-fromJobConfig-tableName t --to-toJobConfig-outputDirectory other",
        daemon.address
    );
    daemon.workspace.write("script", script);
    daemon.workspace.run("shell script").succeeds();
    for name in ["merging", "copy"] {
        let job = daemon.api("GET", &format!("jobs/{name}"), "").ok();
        for field in ["where", "mode", "key"] {
            assert_eq!(job["tables"]["t"][field], table[field], "{job}");
        }
        assert_eq!(job["safeguards"]["retries"], 2);
    }
}

#[test]
fn the_advice_for_a_spec_names_the_fields_of_a_spec() {
    let database = Database::sqlite().with_rows(1);
    let workspace = Workspace::new();
    workspace.write("out/old", "");
    let rows = json!({ "kind": "table", "table": { "name": "t" } });
    let source = json!({ "kind": "database", "database": { "url": database.url() }, "rows": rows });
    let mut spec = json!({ "source": source, "sink": { "kind": "files", "url": "out" } });
    workspace.write("spec.json", spec.to_string());
    workspace.run("run spec.json").fails_with("`sink.existing: replace`");
    spec["sink"]["existing"] = "replace".into();
    workspace.write("spec.json", spec.to_string());
    workspace.run("run spec.json").succeeds();
}

#[test]
fn a_checkpoint_that_is_no_number_stops_the_run() {
    let database = Database::sqlite().with_rows(2);
    let flags = "--table t --incremental append --check-column id --last-value abc";
    Workspace::new().import(&database, flags).fails_with("\"abc\" is not a number");
}

#[test]
fn a_mistake_is_named_by_its_field() {
    let scene = Scene::new();
    for (fields, status, cause) in [
        (json!({ "tables": { "t": { "wher": "id > 1" } } }), 400, "unknown field `wher`"),
        (json!({ "tables": { "t": { "mode": "update", "key": ["id"] } } }), 422, "does not have the mode update"),
        (json!({ "tables": { "t": { "mode": "merge" } } }), 422, "which this format does not keep"),
        (json!({ "tables": { "t": { "mode": "upsert" } } }), 422, "Give `key`"),
        (json!({ "tables": { "u": { "start_after": 1 } } }), 422, "table \"u\": a value to start after"),
        (json!({ "target": { "formt": 1 } }), 422, "unknown field `formt`"),
        (json!({ "source": { "url": "jdbc:postgresql://127.0.0.1:1/other" } }), 422, "Leave out `source.url`"),
        (
            json!({ "source": { "link": null, "url": "jdbc:postgresql://db/a?password=x" } }),
            422,
            "cannot hold a password",
        ),
    ] {
        scene.try_import(fields).is_problem(status, cause);
    }
    assert_eq!(scene.daemon.api("GET", "jobs", "").ok()["total"], 0);
}

/// In a list of configs of 1.99.5.
fn set_input(configs: &mut Value, name: &str, value: &str) {
    let configs = configs.as_array_mut().unwrap().iter_mut();
    let mut inputs = configs.flat_map(|config| config["inputs"].as_array_mut().unwrap());
    match inputs.find(|input| input["name"] == name) {
        Some(input) => input["value"] = value.into(),
        None => panic!("there is no input {name}"),
    }
}
