//! `ladle import --server` and `ladle export --server`.

use nix::sys::signal::Signal;

use super::fixture::*;
use crate::security::fixture::{kerberos_daemon, tls_settings};
use crate::support::{Certificates, Database, Gate, Hdfs, Kdc, Tickets, Workspace, free_port, wait_until};

#[test]
fn a_run_on_the_server_has_the_lines_the_bytes_and_the_exit_code_of_a_local_one() {
    let (daemon, database, workspace) = (Daemon::start(), Database::postgres(), Workspace::new());
    database.execute(
        "CREATE TABLE t (id int, note text, at timestamptz); INSERT INTO t VALUES (1, 'a,b', '2024-07-01 12:00Z')",
    );
    let server = format!("--server http://{}/sqoop/", daemon.address);
    let import = |flags: &str| {
        workspace
            .ladle(&format!("import {} --table t -m 1 --accept delimiter {flags}", database.login()))
            .env("TZ", "Asia/Tokyo")
            .run()
    };
    for outcome in [import(""), import(&server)] {
        outcome.succeeds().says("Retrieved 1 records.").says("Transferred 28 bytes").says("WARN").says("Column note");
    }
    assert_eq!(daemon.workspace.dataset("data/files/t").records, workspace.dataset("t").records);
    assert_eq!(import(&server).fails_with("Import failed: ").says("already exists").code, Some(1));
    import(&format!("{server} --target-dir file:///etc/t")).fails_with("ladle.local.roots");
    import(&format!("{server} --conf core-site.xml")).fails_with("cannot be used with");
    import(&format!("--server http://127.0.0.1:{}", free_port())).fails_with("cannot reach");

    daemon.workspace.write("data/files/in/rows", "2,x,null\n");
    workspace.export(&database, &format!("--table t --export-dir in {server}")).succeeds().says("Exported 1 records.");
    assert_eq!(database.rows("SELECT note FROM t WHERE id = 2"), ["x"]);
}

#[test]
fn the_bar_is_drawn_a_signal_stops_the_run_and_a_restart_is_waited_for() {
    let (mut daemon, database, workspace) = (
        Daemon::with_settings(&format!("org.apache.sqoop.jetty.port={}", free_port())),
        Database::postgres().with_rows(10),
        Workspace::new(),
    );
    let gate = Gate::close(&database, 5);
    let line = format!("import {} --table t --where 'gate(id)' --server http://{}", database.login(), daemon.address);
    let run = workspace.ladle(&line).spawn();
    gate.await_query();
    run.signal(Signal::SIGINT);
    run.wait().fails_with("the run was stopped by");
    gate.await_no_query();

    let run = workspace.ladle(&line).spawn();
    gate.await_query();
    daemon.restart();
    run.wait().fails_with("It added no rows");

    let run = workspace.ladle_on_terminal(&[], &line).spawn();
    wait_until("the bar is drawn", || run.output().contains("rows/s"));
    drop(gate);
    run.wait().succeeds().says("Retrieved 10 records.");
}

#[test]
fn under_kerberos_and_tls_the_files_belong_to_the_holder_of_the_ticket() {
    let (hdfs, database, workspace) = (Hdfs::with_kerberos(), Database::postgres().with_rows(3), Workspace::new());
    let daemon = kerberos_daemon(&tls_settings()).on(&hdfs).started();
    let line = format!(
        "import {} --table t --target-dir by-server --server https://localhost:{}",
        database.login(),
        daemon.port()
    );
    let import =
        |tickets: &Tickets, flags: &str| workspace.ladle(&format!("{line} {flags}")).envs(tickets.environment());
    let (trust, alice) = (("LADLE_TRUSTSTORE", Certificates::shared().ca_pem()), Kdc::shared().kinit("alice"));
    import(&alice, "").run().fails_with("LADLE_TRUSTSTORE");
    import(&Tickets::none(), "").envs([trust.clone()]).run().fails_with("no Kerberos ticket");
    import(&alice, "").envs([trust.clone()]).env("HADOOP_USER_NAME", "bob").run().succeeds();
    import(&Tickets::none(), &format!("--principal bob --keytab {}", Kdc::shared().keytab("bob")))
        .envs([trust])
        .run()
        .succeeds();
    assert_eq!(hdfs.fs("-stat %u /user/alice/by-server /user/bob/by-server").succeeds().stdout, "alice\nbob\n");
}
