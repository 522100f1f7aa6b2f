//! From Sqoop to Ladle: by a dump, or from a running server.

use serde_json::{Value, json};

use super::BACKEND;
use super::fixture::*;
use crate::daemon::recorded::{assert_loaded_as_by_sqoop, copy_recorded_files, recorded_tables};
use crate::support::{Database, free_port};

#[test]
fn the_recorded_dumps_load_with_their_ids_and_their_jobs_run() {
    let dumps = [
        include_str!("../../recorded/repositorydump-sensitive.json"),
        include_str!("../../recorded/repositorydump.json"),
    ];
    for (dump, has_passwords) in dumps.into_iter().zip([true, false]) {
        let (daemon, database) = (BACKEND.prepare(""), recorded_tables());
        let user = format!("lab_{}", database.name());
        database.execute(&format!("CREATE USER {user} SUPERUSER PASSWORD 'not secret'"));
        // Only what names the recording's own machine is changed.
        let dump = dump
            .replace(&encoded("jdbc:postgresql://127.0.0.1:21002/postgres"), &encoded(&database.url()))
            .replace("\"lab\"", &format!("\"{user}\""))
            .replace(&encoded("/lab/files/"), "");
        daemon.workspace.write("dump.json", dump);
        let loaded = daemon.tool("repositoryload -i dump.json");
        loaded.succeeds().says("Links: 6, jobs: 3, submissions: 3").says("RepositoryLoadTool has finished correctly.");
        assert_eq!(loaded.output().contains("Link \"pg\" needs its password"), !has_passwords, "{loaded}");

        daemon.configure("org.apache.sqoop.submission.purge.threshold=9000000000000\nladle.accept=time-precision");
        let daemon = daemon.started();
        assert_eq!(
            (rows_written(&daemon.status(20)), &daemon.get("v1/job/20")["job"]["name"]),
            (4, &json!("incremental"))
        );
        if !has_passwords {
            let login = [("connectionString", &*database.url()), ("username", &user), ("password", "not secret")];
            daemon.save("PUT", "v1/link/pg", &link_body(JDBC, &login));
        }
        assert_eq!([daemon.run(3), daemon.run(4), daemon.run(20)], [7, 7, 0]);
        copy_recorded_files(&daemon.workspace, "recorded");
        assert_eq!(
            daemon.workspace.dataset("data/files/text").records,
            daemon.workspace.dataset("recorded/text").records
        );
        assert_loaded_as_by_sqoop(&database);
        daemon.start_job(3).fails_with("GENERIC_HDFS_CONNECTOR_0007", "`mode: append`");
    }
}

/// 1.99.6 has arrays of configs, joins by id, and names only the connector of a job's TO.
#[test]
fn a_dump_of_1_99_6_loads_and_a_link_of_kafka_arrives_disabled() {
    let (daemon, database) = (BACKEND.prepare(""), Database::postgres().with_rows(2));
    let link = |id: i64, connector: &str, values: Values| {
        let mut link = link_body(id + 50, values)["link"].take();
        (link["id"], link["name"], link["connector-name"]) = (id.into(), format!("link {id}").into(), connector.into());
        link
    };
    let job = |id: i64, to: (i64, Values)| {
        let mut job = job_body((7, &[("tableName", "t"), ("columns", "id")]), to, &[])["job"].take();
        (job["id"], job["connector-name"]) = (id.into(), "hdfs-connector".into());
        job
    };
    let links = [
        link(
            7,
            "generic-jdbc-connector",
            &[("connectionString", &database.url()), ("username", "ladle"), ("password", "ladle")],
        ),
        link(3, "hdfs-connector", &[("uri", "file:///")]),
        link(4, "kafka-connector", &[("brokerList", "broker:9092"), ("password", "kafka-hush")]),
        link(5, "generic-jdbc-connector", &[("connectionString", "jdbc:sqlserver://host;password=url-hush")]),
        link(6, "generic-jdbc-connector", &[("connectionString", "jdbc:oracle:thin:scott/url-hush@host")]),
    ];
    let jobs = [job(1, (3, &[("outputDirectory", "out")])), job(2, (4, &[("topic", "orders")]))];
    let submission = json!({ "job": 1, "status": "RUNNING", "progress": 0.5 });
    let dump = json!({ "metadata": { "version": "1.99.6" }, "links": { "links": links }, "jobs": { "jobs": jobs }, "submissions": { "submissions": [submission] } });
    let borrowing = dump
        .to_string()
        .replace(&encoded(&database.url()), &encoded("jdbc:postgresql://host/db?kerberosIdentity=server"));
    daemon.workspace.write("dump.json", borrowing);
    daemon.tool("repositoryload -i dump.json").fails_with("link \"link 7\": only Ladle's administrator");
    daemon.workspace.write("dump.json", dump.to_string());
    let loaded = daemon.tool("repositoryload -i dump.json");
    loaded
        .succeeds()
        .says("Link \"link 4\" is disabled, since Ladle lacks kafka-connector")
        .says("Link \"link 5\" cannot be used")
        .never_says("hush");

    let daemon = daemon.started();
    assert_eq!((&daemon.status(1)["status"], daemon.run(1)), (&json!("UNKNOWN"), 2));
    daemon.start_job(2).fails_with("DRIVER_0010", "link 4 is disabled");
    let kept = [daemon.get("v1/links"), daemon.get("v1/job/2")].map(|object| object.to_string()).concat();
    assert!(kept.contains("broker:9092") && kept.contains("orders") && !kept.contains("hush"), "{kept}");

    daemon.tool("repositorydump -o again.json --include-sensitive").succeeds();
    let other = BACKEND.prepare("");
    other
        .tool(&format!("repositoryload -i {}", daemon.workspace.path("again.json").display()))
        .succeeds()
        .says("lacks kafka-connector");
    assert_eq!(other.started().get("v1/job/2"), daemon.get("v1/job/2"));
}

#[test]
fn links_and_jobs_are_copied_from_a_server_of_each_generation() {
    let (source, database) = (Daemon::start(), Database::postgres().with_rows(4));
    let login = [("connectionString", &*database.url()), ("username", "ladle"), ("password", "ladle")];
    let tables = created(&source.save("POST", "v1/link", &named("shop", link_body(JDBC, &login))));
    source.job(
        (tables, &[("tableName", "t"), ("columns", "v,id")]),
        (source.local_link(), &[("outputDirectory", "out")]),
        ONE_EXTRACTOR,
    );
    for version in ["1.99.3", "1.99.5", "1.99.7"] {
        let daemon = BACKEND.prepare("");
        let copied = daemon.tool(&format!("repositorycopy --from http://{}/sqoop-{version}/", source.address));
        copied.succeeds().says("Links: 2, jobs: 1").says("Link \"shop\" needs its password");
        let daemon = daemon.started();
        let owner: &Value = &daemon.get("v1/job/1")["job"]["creation-user"];
        daemon.save("PUT", "v1/link/shop", &link_body(JDBC, &login));
        assert_eq!((owner, daemon.run(1)), (&json!("alice"), 4), "{version}");
        daemon.workspace.dataset("data/files/out").has_lines(["0,1", "0,2", "0,3", "0,4"]);
    }
    BACKEND
        .prepare("")
        .tool(&format!("repositorycopy --from http://127.0.0.1:{}", free_port()))
        .fails_with("cannot reach");
}
