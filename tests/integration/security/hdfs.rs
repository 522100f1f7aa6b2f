//! From the caller's ticket to the file's owner.

use std::collections::BTreeSet;
use std::fs;

use super::fixture::*;
use crate::support::{Database, Gate, Hdfs, Kdc, Workspace, wait_until};

const GATED: Values = &[("sql", "SELECT id FROM t WHERE gate(id) AND ${CONDITIONS}"), ("partitionColumn", "id")];
const WHOLE: Values = &[("tableName", "t")];

fn import_job(caller: &Curl, database: &Database, rows: Values, folder: &str) -> i64 {
    let (tables, files) = (caller.database_link(database), caller.link(HDFS, &[]));
    caller.job((tables, rows), (files, &[("outputDirectory", folder)]), ONE_EXTRACTOR)
}

/// The owner of each file, as Hadoop's own client sees it.
fn owners(files: &str) -> Vec<String> {
    let listing = Hdfs::with_kerberos().fs(&format!("-stat '%u %n' {files}"));
    let lines = listing.succeeds().stdout.lines().filter_map(|line| line.split_once(' '));
    lines.filter(|(_, name)| *name != ".manifests").map(|(owner, _)| owner.to_owned()).collect()
}

#[test]
fn alices_job_writes_her_files_and_bob_can_neither_see_nor_start_it() {
    let (hdfs, database) = (Hdfs::with_kerberos(), Database::postgres().with_rows(3));
    let daemon = kerberos_daemon(&tls_settings()).on(&hdfs).started();
    let (alice, bob) = (daemon.user("alice"), daemon.user("bob"));
    assert!(alice.url.starts_with("https://"));
    let job = import_job(&alice, &database, WHOLE, "all-the-way");
    assert_eq!(alice.run(job), 3);
    assert_eq!(owners("/user/alice/all-the-way /user/alice/all-the-way/*"), ["alice", "alice"]);
    assert_eq!(hdfs.fs("-cat /user/alice/all-the-way/*.txt").succeeds().stdout, "1,0\n2,0\n3,0\n");

    for list in ["links", "jobs", "submissions"] {
        assert_eq!(bob.get(&format!("v1/{list}"))[list], serde_json::json!([]));
    }
    bob.call("GET", &format!("v1/job/{job}"), "").is_denied("bob lacks SEE on job");
    bob.start_job(job).is_denied("bob lacks RUN on job");
    let into_her_home = import_job(&bob, &database, WHOLE, "/user/alice/bobs");
    bob.start_job(into_her_home).ok();
    assert_says(&bob.outcome(into_her_home)["error-summary"], "Permission denied: user=bob");

    let keytab = Kdc::shared().keytab("ladle/localhost");
    assert!(
        daemon
            .log()
            .contains(&format!("Using Kerberos authentication, principal [ladle/_HOST@LADLE.TEST] keytab [{keytab}]"))
    );
    daemon.has_audited(&format!("user=alice realUser=alice ip=127.0.0.1 op=submit obj=job objId={job} result=ok"));
    daemon.has_audited(&format!("user=alice op=finish objId={job} result=ok"));
    daemon.has_audited(&format!("user=bob op=submit objId={job} result=refused"));
}

#[test]
fn two_users_jobs_run_at_once_under_their_own_names() {
    let (daemon, database) =
        (kerberos_daemon("").on(&Hdfs::with_kerberos()).started(), Database::postgres().with_rows(9));
    let gate = Gate::close(&database, 9);
    let runs = ["alice", "bob"]
        .map(|name| daemon.user(name))
        .map(|user| (import_job(&user, &database, GATED, "at-once"), user));
    runs.iter().for_each(|(job, user)| drop(user.start_job(*job).ok()));
    let waiting =
        "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'";
    wait_until("both runs wait", || database.rows(waiting) == ["2"]);
    drop(gate);
    runs.iter().for_each(|(job, user)| assert_eq!(rows_written(&user.outcome(*job)), 9));
    assert_eq!(owners("/user/alice/at-once/* /user/bob/at-once/*"), ["alice", "bob"]);
}

#[test]
fn with_proxyuser_off_jobs_reach_hdfs_as_the_daemon_but_not_its_files() {
    let settings = "org.apache.sqoop.authentication.kerberos.proxyuser=false";
    let (daemon, database) =
        (kerberos_daemon(settings).on(&Hdfs::with_kerberos()).started(), Database::postgres().with_rows(2));
    let carol = daemon.user("carol");
    carol.run(import_job(&carol, &database, WHOLE, "as-daemon"));
    assert_eq!(owners("/user/ladle/as-daemon/*"), ["ladle"]);
    let (files, keytab) = (carol.link(HDFS, &[]), format!("file://{}", Kdc::shared().keytab("ladle/localhost")));
    let job = job_body((files, &[("inputDirectory", &keytab)]), (files, &[("outputDirectory", "copy")]), &[]);
    assert!(findings(&carol.save("POST", "v1/job", &job))[0].contains("outside the local folders"));
}

#[test]
fn a_refused_proxy_user_and_a_strange_name_node_are_named() {
    let (hdfs, database) = (Hdfs::with_kerberos(), Database::postgres().with_rows(2));
    let daemon = kerberos_daemon("").on(&hdfs).started();
    let carol = daemon.user("carol");
    let refusal = "accepted ladle/localhost@LADLE.TEST, and then refused it as a proxy user for carol";
    carol
        .start_job(import_job(&carol, &database, WHOLE, "/tmp/carol"))
        .fails_with("GENERIC_HDFS_CONNECTOR_0000", refusal);

    let by_address = hdfs.url().replace("localhost", "127.0.0.1");
    let alice = daemon.user("alice");
    let job = import_job(&alice, &database, WHOLE, &format!("{by_address}/user/alice/listed"));
    alice.start_job(job).fails_with("SERVER_0004", "ladle.hdfs.namenodes");
    let mut daemon = daemon;
    daemon.configure(&kerberos_settings(&format!("ladle.hdfs.namenodes={by_address}")));
    daemon.restart();
    assert_eq!(daemon.user("alice").run(job), 2);
}

#[test]
fn a_daemon_without_a_keytab_lends_out_no_ticket_cache() {
    let mut daemon = Daemon::prepare("").on(&Hdfs::with_kerberos());
    let tickets = Kdc::shared().kinit("ladle/localhost");
    daemon.environment.extend(tickets.environment());
    let alice = daemon.restarted().curl("--url-query user.name=alice");
    let database = Database::postgres().with_rows(1);
    let job = import_job(&alice, &database, WHOLE, "lent");
    alice.start_job(job).fails_with("SERVER_0004", "this server has no keytab");
}

#[test]
#[ignore = "slow"]
fn jobs_outlast_one_minute_tickets_and_a_change_of_key() {
    let (kdc, hdfs, database) = (Kdc::shared(), Hdfs::with_kerberos(), Database::postgres().with_rows(200_000));
    let (keytab, key) = (kdc.add("ladle/brief", "-maxlife 60s"), "org.apache.sqoop.authentication.kerberos");
    let daemon = kerberos_daemon(&format!("{key}.principal=ladle/brief\n{key}.keytab={keytab}")).on(&hdfs).started();
    let (alice, gate) = (daemon.user("alice"), Gate::close(&database, 200_000));
    let job = import_job(&alice, &database, GATED, "outlasting");
    alice.start_job(job).ok();
    gate.await_query();
    // Got after the daemon's, so they end after them too.
    let witness = kdc.kinit("ladle/brief");
    kdc.admin(&format!("ktadd -k {keytab}.new ladle/brief"));
    fs::rename(format!("{keytab}.new"), &keytab).unwrap();
    wait_until("the first tickets have run out", || witness.have_expired());
    assert_eq!(alice.status(job)["status"], "RUNNING");
    drop(gate);
    assert_eq!(rows_written(&alice.outcome(job)), 200_000);
    assert_eq!(alice.run(job), 200_000);
    assert_eq!(owners("/user/alice/outlasting/*"), ["alice", "alice"]);
    assert!(daemon.log().contains("Logged in again as ladle/brief@LADLE.TEST"), "{}", daemon.log());
}

/// The services that a principal has asked the KDC for. To forward its tickets, it must ask for `krbtgt`.
fn services_asked_by(principal: &str) -> BTreeSet<String> {
    let log = fs::read_to_string(Kdc::shared().config().with_file_name("kdc.log")).unwrap();
    let client = format!(" {principal}@LADLE.TEST for ");
    let requests = log.lines().filter(|line| line.contains("TGS_REQ"));
    requests.filter_map(|line| Some(line.split_once(&client)?.1.split('/').next()?.to_owned())).collect()
}

#[test]
fn the_name_node_is_forwarded_no_ticket_of_a_user_or_of_the_server() {
    let (kdc, hdfs, database) = (Kdc::shared(), Hdfs::with_kerberos(), Database::postgres().with_rows(2));
    let workspace = Workspace::new();
    let keytab = kdc.add("erin", "");
    let tickets = kdc.kinit("erin");
    for (folder, login) in [("by-cache", String::new()), ("by-keytab", format!("--principal erin --keytab {keytab}"))] {
        let line = format!("import {} --table t -m 1 --target-dir /tmp/erin/{folder} {login}", database.login());
        workspace.ladle(&line).env("HADOOP_CONF_DIR", hdfs.conf_dir()).envs(tickets.environment()).run().succeeds();
    }
    assert_eq!(services_asked_by("erin"), ["hdfs".to_owned()].into());

    let key = "org.apache.sqoop.authentication.kerberos";
    let keytab = kdc.add("ladle/forwardable", "");
    let daemon = kerberos_daemon(&format!("{key}.principal=ladle/forwardable\n{key}.keytab={keytab}"));
    let daemon = daemon.on(&hdfs).started();
    let alice = daemon.user("alice");
    assert_eq!(alice.run(import_job(&alice, &database, WHOLE, "not-forwarded")), 2);
    assert_eq!(services_asked_by("ladle/forwardable"), ["hdfs".to_owned()].into());
}

/// A KMS is the service `HTTP` too. PostgreSQL stands in for it, since it needs no encryption zone.
#[test]
fn of_the_services_that_the_kdc_trusts_only_a_ladle_server_is_forwarded_a_ticket() {
    let (kdc, database, workspace) = (Kdc::shared(), Database::postgres_with_kerberos(), Workspace::new());
    kdc.add("HTTP/127.0.0.1", "+ok_as_delegate");
    kdc.add("frank", "");
    let tickets = kdc.kinit("frank");
    let import = format!("import --connect {}?user=alice&kerberosServerName=HTTP --table t", database.url());
    workspace.ladle(&import).envs(tickets.environment()).run().fails_with("Kerberos failed with HTTP/127.0.0.1");
    assert_eq!(services_asked_by("frank"), ["HTTP".to_owned()].into());

    // This server has no key for that principal, but the client has asked the KDC by then.
    let daemon = kerberos_daemon("").started();
    let remote = format!("{import} --server http://{}", daemon.address);
    workspace.ladle(&remote).envs(tickets.environment()).run().fails_with("keytab");
    assert_eq!(services_asked_by("frank"), ["HTTP".to_owned(), "krbtgt".to_owned()].into());
}

#[test]
fn a_kerberos_client_refuses_a_name_node_that_offers_simple_unless_the_fallback_is_allowed() {
    let (hdfs, database, workspace) = (Hdfs::shared(), Database::postgres().with_rows(2), Workspace::new());
    let tickets = Kdc::shared().kinit("alice");
    let import = |folder: &str, settings: &str| {
        let settings = format!("-D hadoop.rpc.protection=privacy {settings}");
        let line = format!("import {settings} {} --table t -m 1 --target-dir /tmp/fallback/{folder}", database.login());
        workspace.ladle(&line).env("HADOOP_CONF_DIR", hdfs.conf_dir()).envs(tickets.environment()).run()
    };
    let kerberos = "-D hadoop.security.authentication=kerberos";
    let fallback = "ipc.client.fallback-to-simple-auth-allowed=true";
    import("refused", kerberos).fails_with("the NameNode offers only SIMPLE authentication").says(fallback);
    import("allowed", &format!("{kerberos} -D {fallback}")).succeeds();
    import("simple", "").succeeds();
    hdfs.download("/tmp/fallback", &workspace.path("fetched"));
    assert!(!workspace.path("fetched/refused").exists());
    workspace.dataset("fetched/allowed").has_lines(["1,0", "2,0"]);
}

#[test]
fn the_name_nodes_principal_is_chosen_as_hadoop_chooses_it() {
    let (kdc, hdfs, database) = (Kdc::shared(), Hdfs::with_kerberos(), Database::postgres().with_rows(1));
    let (workspace, tickets) = (Workspace::new(), kdc.kinit("alice"));
    let import = |settings: &str| {
        let line = format!("import {settings} {} --table t -m 1 --target-dir principals --append", database.login());
        workspace.ladle(&line).env("HADOOP_CONF_DIR", hdfs.conf_dir()).envs(tickets.environment())
    };
    let key = "-D dfs.namenode.kerberos.principal";
    import(&format!("{key}=nn/_HOST@ANOTHER.TEST")).run().succeeds();
    import(&format!("{key}.pattern=hdfs/*@LADLE.TEST")).run().succeeds();
    import(&format!("{key}.pattern=nn/*")).run().fails_with("does not match");

    let with_domain = fs::read_to_string(kdc.config()).unwrap().replace("shortname = \"\"", "shortname = ladle.test");
    workspace.write("krb5.conf", with_domain);
    import("").env("KRB5_CONFIG", workspace.path("krb5.conf")).run().succeeds();
}
