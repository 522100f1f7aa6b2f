//! The child JVM: what it needs, what it is told, and how it ends.

use std::fs;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::servers::login;
use super::{drivers, ladle, with_java};
use crate::support::{Database, Gate, Running, Workspace, wait_until};

pub fn child_of(process: u32) -> Pid {
    let threads = fs::read_dir(format!("/proc/{process}/task")).unwrap();
    let children: String =
        threads.filter_map(|it| fs::read_to_string(it.unwrap().path().join("children")).ok()).collect();
    Pid::from_raw(children.trim().parse().unwrap())
}

/// A process that nobody has waited for has no arguments.
pub fn is_running(process: Pid) -> bool {
    fs::read(format!("/proc/{process}/cmdline")).is_ok_and(|arguments| !arguments.is_empty())
}

#[test]
fn what_is_missing_is_named_with_where_it_belongs() {
    let workspace = Workspace::new();
    let line = "import --connect jdbc:oracle:thin:ann/hush@127.0.0.1:1:shop --table t";
    let advice = "Put ojdbc8.jar into $SQOOP_HOME/lib";
    workspace.run(line).fails_with(advice).never_says("hush");
    ladle(&workspace, line).run().fails_with("no jar has a driver for this URL").says(advice).never_says("hush");
    ladle(&workspace, &format!("{line} --driver java.io.File")).run().fails_with("java.io.File is no JDBC driver");
    ladle(&workspace, &format!("{line} -libjars gone.jar")).run().fails_with(r#"-libjars: "gone.jar" is not a file"#);
    ladle(&workspace, line).env("JAVA_HOME", "/nowhere").run().fails_with("Install Java 8 or later");
    ladle(&workspace, line)
        .env("LADLE_BRIDGE_JAR", "gone.jar")
        .run()
        .fails_with("the bridge's jar, which is not at gone.jar");
    ladle(&workspace, line).env("LADLE_JAVA_OPTS", "-Xmxfew").run().fails_with("Java has ended").says("-Xmxfew");
    // Its driver quotes the URL.
    ladle(&workspace, "eval -e 'SELECT 1' --connect 'jdbc:h2:relative;PASSWORD=hush'")
        .run()
        .fails_with("relative")
        .never_says("hush");
}

#[test]
fn a_driver_is_found_where_sqoop_finds_it() {
    let workspace = Workspace::new();
    let jar = drivers().join("h2-2.3.232.jar");
    workspace.write("sqoop/lib/h2.jar", fs::read(&jar).unwrap());
    let line = "eval --connect jdbc:h2:mem: -e 'SELECT 6 * 7'";
    with_java(workspace.ladle(line)).env("SQOOP_HOME", "sqoop").run().succeeds().says("| 42");
    with_java(workspace.ladle(&format!("{line} -libjars file://{}", jar.display()))).run().succeeds().says("| 42");
}

fn held_export(database: &Database, workspace: &Workspace, gate: &Gate) -> (Running, Pid) {
    workspace.write("rows/part", "2,0\n3,0\n");
    let export = ladle(workspace, &format!("export {} --table t --export-dir rows", login(database))).spawn();
    gate.await_query();
    let java = child_of(export.id());
    (export, java)
}

#[test]
fn whoever_ends_first_the_other_follows_and_no_row_stays() {
    let (database, workspace) = (Database::postgres().with_rows(1), Workspace::new());
    let gate = Gate::close(&database, 3).before_insert("t");
    for signal in [Signal::SIGINT, Signal::SIGKILL] {
        let (export, java) = held_export(&database, &workspace, &gate);
        let seen =
            ["cmdline", "environ"].map(|file| fs::read_to_string(format!("/proc/{java}/{file}")).unwrap()).concat();
        assert!(!seen.contains("password") && !seen.contains("jdbc:"), "{seen}");
        export.signal(signal);
        let outcome = export.wait();
        if signal == Signal::SIGINT {
            outcome.fails_with("the run was stopped");
            assert!(!is_running(java));
        }
        wait_until("Java ends", || !is_running(java));
        gate.await_no_query();
    }
    let (export, java) = held_export(&database, &workspace, &gate);
    kill(java, Signal::SIGKILL).unwrap();
    export.wait().fails_with("Java has ended with signal: 9");
    drop(gate);
    assert_eq!(database.rows("SELECT * FROM t"), ["1|0"]);
}
