//! Drivers in the daemon.

use std::fs;

use nix::sys::signal::{Signal, kill};
use serde_json::json;

use super::child::{child_of, is_running};
use super::{drivers, ladle};
use crate::daemon::fixture::{Api, Daemon, JDBC, findings, link_body};
use crate::daemon::large_rows::{import, is_too_large, moves, start, with_values};
use crate::support::{Database, Gate, Workspace, bridge_jar, wait_until};

fn daemon(settings: &str) -> Daemon {
    let mut daemon = Daemon::prepare(settings);
    daemon.environment.extend([("LADLE_BRIDGE_JAR", bridge_jar()), ("HADOOP_CLASSPATH", drivers().join("*"))]);
    daemon.started()
}

#[test]
fn only_the_administrator_gives_it_jars() {
    let daemon = daemon("");
    let verdict =
        |url| findings(&daemon.save("POST", "v1/link", &link_body(JDBC, &[("connectionString", url)]))).concat();
    assert!(verdict("jdbc:h2:mem:").contains("administrator name the driver's jar in ladle.jdbc.jars"));
    assert!(verdict("jdbc:oracle:thin:ann/hush@127.0.0.1").contains("Move its password"));
    let line = format!("import --server http://{} --connect 'jdbc:h2:mem:;PASSWORD=hush' --table t", daemon.address);
    ladle(&Workspace::new(), &line).run().fails_with("ladle.jdbc.jars");
    assert!(!daemon.log().contains("hush") && !daemon.api("GET", "runs/1/spec", "").text.contains("hush"));
}

#[test]
fn a_stored_job_takes_oracles_zone_from_its_link() {
    let daemon = daemon(&format!("ladle.jdbc.jars={}", drivers().display()));
    let mut link = link_body(JDBC, &[("connectionString", "jdbc:h2:mem:")]);
    let properties = json!({ "ladle.dialect": "oracle", "ladle.oracleTimeZone": "Asia/Tokyo" });
    let inputs = link["link"]["link-config-values"][0]["inputs"].as_array_mut().unwrap();
    inputs.push(json!({ "name": "linkConfig.jdbcProperties", "value": properties }));
    let oracle = daemon.save("POST", "v1/link", &link)["id"].as_i64().unwrap();
    let only_in_tokyo =
        "SELECT x FROM SYSTEM_RANGE(1, 1) WHERE EXTRACT(TIMEZONE_HOUR FROM NOW()) = 9 AND ${CONDITIONS}";
    let from = [("sql", only_in_tokyo), ("partitionColumn", "x")];
    assert_eq!(daemon.run(daemon.job((oracle, &from), (daemon.local_link(), &[("outputDirectory", "t")]), &[])), 1);
}

#[test]
fn a_child_that_crashes_fails_its_job_alone() {
    let (database, daemon) =
        (Database::postgres().with_rows(3), daemon(&format!("ladle.jdbc.jars={}", drivers().display())));
    let url = database.url() + "?ladle.bridge=true";
    let login = [
        ("connectionString", &*url),
        ("username", "ladle"),
        ("password", "ladle"),
        ("jdbcDriver", "org.postgresql.Driver"),
    ];
    let from = [("sql", "SELECT * FROM t WHERE ${CONDITIONS} AND gate(id)"), ("partitionColumn", "id")];
    let gate = Gate::close(&database, 2);
    let job = daemon.job((daemon.link(JDBC, &login), &from), (daemon.local_link(), &[("outputDirectory", "t")]), &[]);
    daemon.start_job(job).ok();
    gate.await_query();
    let java = child_of(daemon.id());
    assert!(!fs::read_to_string(format!("/proc/{java}/environ")).unwrap().contains("HADOOP_CLASSPATH"));
    kill(java, Signal::SIGKILL).unwrap();
    assert!(daemon.outcome(job).to_string().contains("Java has ended"));

    daemon.start_job(job).ok();
    let java = child_of(daemon.id());
    drop(gate);
    assert_eq!(crate::daemon::fixture::rows_written(&daemon.outcome(job)), 3);
    wait_until("Java ends with its job", || !is_running(java));
}

#[test]
fn a_large_row_of_a_driver_fits_the_memory_or_fails_its_run() {
    let daemon = daemon(&format!("ladle.runs.memory.mib=400\nladle.jdbc.jars={}", drivers().display()));
    let database = with_values(Database::postgres(), &[2, 0, 3, 60]);
    let through_driver = |filter, folder| {
        let mut spec = import(&database, filter, folder);
        spec["source"]["database"]["url"] = (database.url() + "?ladle.bridge=true").into();
        start(&daemon, &spec)
    };
    moves(&daemon, through_driver("id < 4", "fitting"), 3);
    is_too_large(&daemon, through_driver("id = 4", "large"));
}
