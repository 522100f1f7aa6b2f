use std::fs;

use nix::sys::signal::{Signal, kill};
use regex::Regex;

use super::Edge;
use crate::iceberg::catalogs::{WITHOUT_HANDLER, rows_in_hdfs};
use crate::security::fixture::{Api, Curl, Daemon, HDFS, JDBC, kerberos_daemon, rows_written};
use crate::support::{Database, Gate, Hdfs, Hive, Invocation, S3, Workspace, Yarn, bridge_jar, jars, wait_until};

const PASSWORD: &str = "only-for-tasks";
const TWO: &[(&str, &str)] = &[("numExtractors", "2")];

fn edge(database: Database) -> Edge {
    Edge::new(Yarn::shared().hdfs, database)
}

fn on_yarn(edge: &Edge, tool: &str, flags: &str) -> Invocation {
    edge.ladle(&format!("{tool} --executor yarn {{db}} {flags}")).envs(Yarn::shared().environment())
}

fn daemon() -> Daemon {
    let mut daemon = kerberos_daemon("ladle.executor=yarn");
    daemon.environment.extend(Yarn::shared().environment());
    daemon.started()
}

fn application_in(text: impl Fn() -> String) -> String {
    let pattern = Regex::new(r"application_\d+_\d+").unwrap();
    wait_until("the application is submitted", || pattern.is_match(&text()));
    pattern.find(&text()).unwrap().as_str().to_owned()
}

fn await_end(id: &str, status: &str) {
    wait_until("the application ends", || Yarn::shared().application(id)["finalStatus"] != "UNDEFINED");
    assert_eq!(Yarn::shared().application(id)["finalStatus"], status);
    wait_until("its tasks end", || Yarn::shared().tasks(id).is_empty());
}

/// Of the rows of `t` that pass the gate, as a user whose password no other test has.
fn import_job(alice: &Curl, edge: &Edge, files: &[(&str, &str)]) -> i64 {
    let user = edge.database.name();
    edge.database.execute(&format!("CREATE USER {user} SUPERUSER PASSWORD '{PASSWORD}'"));
    let tables =
        alice.link(JDBC, &[("connectionString", &edge.database.url()), ("username", user), ("password", PASSWORD)]);
    let from = [
        ("sql", "SELECT * FROM t WHERE ${CONDITIONS} AND gate(id)"),
        ("partitionColumn", "id"),
        ("boundaryQuery", "SELECT 1, 100000"),
    ];
    alice.job((tables, &from), (alice.link(HDFS, files), &[("outputDirectory", &edge.folder)]), TWO)
}

#[test]
fn alices_import_reads_one_snapshot_although_a_task_is_killed_midway() {
    let (yarn, edge, daemon) = (Yarn::shared(), edge(Database::postgres().with_rows(100_000)), daemon());
    let (alice, gate) = (daemon.user("alice"), Gate::close(&edge.database, 99_000));
    let settings =
        r#"{"mapreduce.job.queuename": "etl", "mapreduce.job.name": "nightly", "mapreduce.job.cache.files": "/a"}"#;
    let job = import_job(&alice, &edge, &[("configOverrides", settings)]);
    alice.start_job(job).ok();
    let id = application_in(|| alice.status(job).to_string());
    gate.await_query();
    wait_until("the rows so far are told", || alice.status(job)["counters"].to_string().contains(r#""ROWS_READ":9"#));
    edge.database.execute("UPDATE t SET v = 1");
    wait_until("only the held task is left", || yarn.tasks(&id).len() == 1);
    let task = yarn.tasks(&id)[0];
    let folder = fs::read_link(format!("/proc/{task}/cwd")).unwrap();
    let seen = [format!("/proc/{task}/environ").into(), folder.join("job.xml"), folder.join("order.json")];
    let seen = seen.map(|file| fs::read_to_string(file).unwrap()).concat();
    assert!(!seen.contains(PASSWORD) && !seen.contains("key-of-the-site"));
    assert!(fs::read_dir(folder).unwrap().all(|file| !file.unwrap().file_name().to_str().unwrap().contains("keytab")));
    kill(task, Signal::SIGKILL).unwrap();
    drop(gate);

    let outcome = alice.outcome(job);
    assert_eq!((rows_written(&outcome), &outcome["external-id"]), (100_000, &id.as_str().into()));
    assert!(outcome["external-link"].as_str().unwrap().contains(&id));
    edge.database.execute("UPDATE t SET v = 0");
    edge.assert_rows("{}/*.txt");
    let application = yarn.application(&id);
    assert_eq!(
        ["user", "queue", "name"].map(|key| application[key].as_str().unwrap()),
        ["alice", "root.etl", "nightly"]
    );
    let listing = edge.admin("fs.FsShell", "-ls -R {}");
    assert!(listing.lines().all(|line| line.contains(" alice ") && !line.contains(".ladle")), "{listing}");
    let search = Invocation::new("grep", &format!("-rl {PASSWORD} ."), &yarn.logs(&id)).run();
    assert_eq!(search.code, Some(1), "{search}");
}

#[test]
fn tasks_stop_at_a_loss_and_read_files_by_a_manifest_that_only_the_edge_node_has() {
    let edge = edge(Database::postgres());
    edge.database.execute(
        "CREATE TABLE t(id int PRIMARY KEY, s text); INSERT INTO t VALUES (1, 'a,b'), (2, 'c,d'); CREATE TABLE u (LIKE t)",
    );
    let import = |flags: &str| on_yarn(&edge, "import", &format!("--table t -m 2 --target-dir {{}} {flags}")).run();
    import("").fails_with("--accept delimiter:s");
    import("-D ladle.accept=delimiter").succeeds().says("Column s: in 2 rows");

    let kept = format!("-D ladle.manifest.dir=file://{}", edge.workspace.path("kept").display());
    edge.ladle(&format!("import {{db}} --table t -m 2 --format csv --target-dir {{}}_csv {kept}")).run().succeeds();
    on_yarn(&edge, "export", &format!("--table u -m 2 --export-dir {{}}_csv {kept}")).run().succeeds();
    assert_eq!(edge.database.rows("SELECT * FROM u ORDER BY 1"), ["1|a,b", "2|c,d"]);
}

#[test]
#[ignore = "run by `make test-cluster`"]
fn alices_export_adds_each_row_once_although_a_task_is_killed_after_its_commit() {
    let (yarn, daemon) = (Yarn::shared(), daemon());
    for database in [Database::postgres(), Database::mariadb()] {
        let (edge, alice) = (edge(database.with_rows(40_000)), daemon.user("alice"));
        edge.ladle("import {db} --table t -m 4 --target-dir {}").run().succeeds();
        edge.database.execute("TRUNCATE t");
        let from = (alice.link(HDFS, &[]), &[("inputDirectory", edge.folder.as_str())][..]);
        let two_tasks = [("numExtractors", "2")];
        let job = alice.job(from, (alice.database_link(&edge.database), &[("tableName", "t")]), &two_tasks);
        alice.amend(job, serde_json::json!({ "safeguards": { "max_rows_per_second": 8000 } }));
        alice.start_job(job).ok();
        let id = application_in(|| alice.status(job).to_string());
        wait_until("both tasks run", || yarn.tasks(&id).len() == 2);
        // One dies midway. The other commits its rows, but its JVM never takes the report.
        let [dying, unheard] = yarn.tasks(&id)[..] else { panic!("a task has ended") };
        let status = fs::read_to_string(format!("/proc/{unheard}/status")).unwrap();
        let java = nix::unistd::Pid::from_raw(
            status.lines().find_map(|line| line.strip_prefix("PPid:\t")).unwrap().parse().unwrap(),
        );
        wait_until("rows are on their way", || !alice.status(job)["counters"].to_string().contains(r#""ROWS_READ":0"#));
        kill(java, Signal::SIGSTOP).unwrap();
        kill(dying, Signal::SIGKILL).unwrap();
        wait_until("the other task ends", || !yarn.tasks(&id).contains(&unheard));
        assert_eq!(edge.database.rows("SELECT count(*) FROM t"), ["0"]);
        kill(java, Signal::SIGKILL).unwrap();

        assert_eq!(rows_written(&alice.outcome(job)), 40_000);
        edge.assert_rows("{}/part-*");
        let stages = "SELECT table_name FROM information_schema.tables WHERE table_name LIKE 'ladle_stage%'";
        assert_eq!(
            edge.database.rows(&format!("{stages} AND table_schema IN ('public', '{}')", edge.database.name())),
            [""; 0]
        );
    }
}

#[test]
#[ignore = "run by `make test-cluster`"]
fn a_stop_or_a_restart_ends_the_application() {
    let (edge, mut daemon) = (edge(Database::postgres().with_rows(10)), daemon());
    let gate = Gate::close(&edge.database, 5);
    let job = import_job(&daemon.user("alice"), &edge, &[]);
    for is_a_crash in [false, true] {
        let alice = daemon.user("alice");
        alice.start_job(job).ok();
        gate.await_query();
        let id = application_in(|| alice.status(job).to_string());
        if is_a_crash {
            daemon.restart();
        } else {
            alice.put(&format!("v1/job/{job}/stop")).ok();
        }
        await_end(&id, "KILLED");
        let outcome = daemon.user("alice").outcome(job);
        assert_eq!([&outcome["status"], &outcome["external-id"]], ["FAILED", &id]);
        gate.await_no_query();
        assert_ne!(edge.hdfs.fs(&format!("-test -e {}", edge.folder)).code, Some(0));
    }
}

#[test]
#[ignore = "run by `make test-cluster`"]
fn a_tasks_fault_reaches_the_user_in_its_own_words() {
    let edge = edge(Database::postgres().with_rows(10));
    let run = on_yarn(
        &edge,
        "import",
        "--table t --where '1 / (id - 9) < 5' --boundary-query 'SELECT 1, 10' -m 1 --target-dir {}",
    )
    .run();
    run.fails_with("a task on ").says("division by zero").says("The url to track the job: http");
    let id = application_in(|| run.output());
    wait_until("the application ends", || Yarn::shared().application(&id)["finalStatus"] != "UNDEFINED");

    on_yarn(&edge, "import", "-D mapreduce.job.queuename=nowhere --table t --target-dir {}")
        .run()
        .fails_with("unknown queue: nowhere");
    edge.workspace.write("program", "\x7fELF of another machine");
    let foreign = format!("-D ladle.yarn.program=file://{} -m 1", edge.workspace.path("program").display());
    on_yarn(&edge, "import", &format!("{foreign} --table t --target-dir {{}}"))
        .run()
        .fails_with("Ladle cannot run on the node");
    let without_client = on_yarn(&edge, "import", "--table t --target-dir {}").env("HADOOP_HOME", "/nowhere").run();
    without_client.fails_with("Install the client of Hadoop 3");
    assert_ne!(edge.hdfs.fs(&format!("-test -e {}", edge.folder)).code, Some(0));
}

#[test]
#[ignore = "run by `make test-cluster`"]
fn mariadb_gets_one_task_unless_its_snapshot_is_waived() {
    let edge = edge(Database::mariadb().with_rows(100));
    edge.database.execute("DELETE FROM t WHERE id = 50");
    let first =
        on_yarn(&edge, "import", "--table t --target-dir {} -m 3 --validate --incremental append --check-column id")
            .run();
    first.succeeds().says("tasks 1").says("--last-value 100").says("Data successfully validated");
    edge.database.execute("INSERT INTO t VALUES (50, 0), (101, 1), (102, 2)");
    let flags = "--table t --target-dir {} -m 2 --no-snapshot --incremental append --check-column id --last-value 100";
    on_yarn(&edge, "import", flags)
        .run()
        .succeeds()
        .says("tasks 2")
        .says("Each task has its own snapshot")
        .says("Retrieved 3 records");
    on_yarn(&edge, "import", &flags.replace("value 100", "value 102")).run().succeeds().says("No new rows");
    edge.assert_rows("{}/part-*");
    edge.ladle("verify --target-dir {}").run().succeeds();
}

#[test]
#[ignore = "run by `make test-cluster`"]
fn a_driver_goes_to_the_tasks_and_their_warnings_come_back() {
    let edge = edge(Database::postgres());
    edge.database.execute("CREATE TABLE t(id int PRIMARY KEY, s text); INSERT INTO t VALUES (1, 'a,b'), (2, 'c,d')");
    let driver = jars("integration/bridge/pom.xml", None).join("postgresql-42.7.7.jar");
    let import = |flags: &str| {
        let flags = format!("--bridge -libjars {} --table t -m 2 {flags}", driver.display());
        on_yarn(&edge, "import", &flags).env("LADLE_BRIDGE_JAR", bridge_jar()).run()
    };
    import("--target-dir {}/a --accept delimiter").succeeds().says("tasks 2").says("Column s: in 2 rows");
    import("--target-dir {}/b --strict --reject-dir {}/bad")
        .succeeds()
        .says("Rejected rows that were written to")
        .says("Retrieved 0 records");
    assert_eq!(edge.admin("fs.FsShell", "-cat {}/bad/*").lines().count(), 2);
    import("--target-dir {}/c -D mapreduce.map.env=LADLE_JAVA_OPTS=-Xmxfew")
        .fails_with("a task on ")
        .says("Java has ended");
}

#[test]
#[ignore = "run by `make test-cluster`"]
fn a_container_whose_size_is_left_to_hadoop_has_room_for_ladle() {
    let edge = edge(Database::postgres().with_rows(10));
    let import = on_yarn(&edge, "import", "-D mapreduce.map.memory.mb=-1 --table t -m 1 --target-dir {}").run();
    let id = application_in(|| import.succeeds().output());
    let logs = Invocation::new("grep", "-rhi 'mapResourceRequest' .", &Yarn::shared().logs(&id)).run();
    logs.says("<memory:1024,");
}

#[test]
#[ignore = "run by `make test-cluster`"]
fn tasks_upload_to_s3_and_only_the_coordinator_completes() {
    let (edge, s3) = (edge(Database::postgres().with_rows(10)), S3::shared());
    let store = format!("jceks://file{}", edge.workspace.path("keys.jceks").display());
    for (key, value) in [("access", "ladle"), ("secret", S3::SECRET)] {
        edge.admin(
            "security.alias.CredentialShell",
            &format!("create fs.s3a.{key}.key -value {value} -provider {store}"),
        );
    }
    let flags =
        format!("-D hadoop.security.credential.provider.path={store} --table t -m 2 --target-dir s3a://lake{{}}");
    let stale_keys = on_yarn(&edge, "import", &flags).envs(s3.environment()).env("AWS_SECRET_ACCESS_KEY", "stale");
    stale_keys.run().succeeds().says("tasks 2");
    s3.download(&edge.folder, &edge.workspace.path("copy"));
    edge.workspace.dataset("copy").has_lines((1..=10).map(|id| format!("{id},0")));
    assert_eq!(s3.open_uploads(&edge.folder), 0);
}

#[test]
#[ignore = "run by `make test-cluster`"]
fn tasks_write_the_files_of_an_iceberg_table_and_of_its_upsert() {
    let (edge, hive, name) = (edge(Database::postgres().with_rows(4)), Hive::cluster_with_kerberos(), Hive::new_name());
    let import = |flags: &str| {
        let target = format!("--format iceberg --hive-table {name} --external-table-dir {{}} {WITHOUT_HANDLER}");
        let import =
            on_yarn(&edge, "import", &format!("--table t -m 2 {target} --partition-by 'bucket(2, id)' {flags}"));
        import.env("HIVE_CONF_DIR", hive.conf_dir()).run().succeeds().says("Submitting to YARN");
    };
    edge.database.execute("UPDATE t SET v = 0");
    import("");
    edge.database.execute("UPDATE t SET v = id; INSERT INTO t VALUES (5, 5)");
    import("--where 'id > 2' --merge-key id");
    assert_eq!(rows_in_hdfs(&hive, &edge.hdfs, &name), ["1|0", "2|0", "3|3", "4|4", "5|5"]);
}

#[test]
#[ignore = "run by `make test-cluster`"]
fn tasks_fill_the_partitions_of_a_hive_table() {
    let (edge, hive, name) = (edge(Database::postgres().with_rows(4)), Hive::with_kerberos(), Hive::new_name());
    edge.database.execute("UPDATE t SET v = id % 2");
    edge.admin("fs.FsShell", "-D fs.permissions.umask-mode=000 -mkdir {}");
    let place = format!("STORED AS ORC LOCATION '{}{}'", edge.hdfs.url(), edge.folder);
    hive.rows(&format!("CREATE EXTERNAL TABLE {name} (id int) PARTITIONED BY (v int) {place}"));
    let import = on_yarn(&edge, "import", &format!("--table t -m 2 --hcatalog-table {name}"));
    import.env("HIVE_CONF_DIR", hive.conf_dir()).run().succeeds().says("tasks 2");
    assert_eq!(hive.rows(&format!("SELECT * FROM {name}")), ["1|1", "2|0", "3|1", "4|0"]);
}

#[test]
#[ignore = "run by `make test-cluster`"]
fn an_administrator_can_let_the_password_of_anothers_link_go_to_a_job() {
    let edge = edge(Database::postgres().with_rows(3));
    let mut daemon =
        kerberos_daemon("ladle.executor=yarn\nladle.yarn.share.passwords=true\nladle.administrators.users=alice");
    daemon.environment.extend(Yarn::shared().environment());
    let daemon = daemon.started();
    let (alice, bobs) = (daemon.user("alice"), daemon.user("bob").database_link(&edge.database));
    let job =
        alice.job((bobs, &[("tableName", "t")]), (alice.link(HDFS, &[]), &[("outputDirectory", &edge.folder)]), TWO);
    assert_eq!(alice.run(job), 3);
    assert!(alice.status(job)["external-id"].as_str().unwrap().starts_with("application_"));
}

#[test]
fn the_password_of_anothers_link_goes_to_no_job() {
    let (daemon, database) = (Daemon::start(), Database::postgres().with_rows(1));
    let (tables, files) = (daemon.database_link(&database), daemon.link(HDFS, &[("uri", &Hdfs::shared().url())]));
    let job = daemon.job((tables, &[("tableName", "t")]), (files, &[("outputDirectory", "/tmp/borrowed")]), &[]);
    daemon.amend(job, serde_json::json!({ "executor": "yarn", "owner": "bob" }));
    let reply = daemon.send_as("bob", "PUT", &format!("v1/job/{job}/start"), b"");
    assert!(reply.text.contains("ladle.yarn.share.passwords is off"), "{}", reply.text);
}

#[test]
fn what_tasks_cannot_do_is_refused_or_else_stays_here() {
    let (database, workspace) = (Database::sqlite().with_rows(1), Workspace::new());
    workspace.import(&database, "--table t --executor yarn").fails_with("tasks cannot reach this machine's files");
    workspace.import(&database, "--table t -D ladle.executor=yarn").succeeds().says("This run is not for YARN");
    let flags = "--table t --append --no-snapshot --mapreduce-job-name x -D mapreduce.job.queuename=a";
    let run = workspace.import(&database, flags);
    run.succeeds()
        .says("--mapreduce-job-name has no effect without --executor yarn")
        .says("Waiving the snapshot has no effect");
    run.says("-D mapreduce.job.queuename has no effect without --executor yarn");
}

#[test]
#[ignore = "run by `make test-cluster`"]
fn a_password_from_pgpass_reaches_the_tasks() {
    let edge = edge(Database::postgres().with_rows(10));
    edge.workspace.write(".pgpass", "*:*:*:ladle:ladle\n");
    let private = std::os::unix::fs::PermissionsExt::from_mode(0o600);
    std::fs::set_permissions(edge.workspace.path(".pgpass"), private).unwrap();
    let line = format!(
        "import --executor yarn --connect {} --username ladle --table t -m 1 --target-dir {{}}",
        edge.database.url()
    );
    edge.ladle(&line).envs(Yarn::shared().environment()).run().succeeds();
    edge.assert_rows("{}/part-*");
}

#[test]
#[ignore = "slow"]
fn a_jobs_large_table_is_read_by_tasks_from_the_snapshot_of_the_others() {
    let edge = edge(Database::postgres());
    edge.database.execute(
        "CREATE TABLE small AS SELECT 0 AS id, 0 AS v, 'x0' AS word;
         CREATE TABLE large(id int PRIMARY KEY, v int, word text, odd int, filler text);
         INSERT INTO large SELECT n, 0, 'x' || n % 2, n % 2, repeat('x', 1000) FROM generate_series(1, 40000) n; ANALYZE",
    );
    let job = format!(
        "source: {{url: '{}'}}
target: {{url: '{}', format: csv}}
executor: yarn
parallelism: {{splits: 2, connections: 2}}
mask_key: {{env: KEY}}
tables:
  '*': {{mask: {{word: hash, filler: drop}}}}
  large: {{partition_by: [odd], types: {{v: 'decimal(3,1)'}}}}",
        crate::copies::url(&edge.database),
        edge.folder
    );
    edge.workspace.write("job.yaml", &job);
    let variables = [("PGPASSWORD", "ladle"), ("KEY", "a secret key of some length")];
    let command = || edge.ladle("run job.yaml --verbose").envs(variables).envs(Yarn::shared().environment());
    let run = command().spawn();
    let id = application_in(|| run.output());
    edge.database.execute("UPDATE small SET v = 1; UPDATE large SET v = 1");
    run.wait().succeeds();
    await_end(&id, "SUCCEEDED");

    let small = edge.admin("fs.FsShell", "-cat {}/small/*.csv");
    let hash = small.lines().nth(1).unwrap().strip_prefix("0,0,").unwrap();
    let even = edge.admin("fs.FsShell", "-cat {}/large/odd=0/*.csv");
    assert_eq!((hash.len(), even.lines().filter(|line| line.ends_with(&format!(",0.0,{hash}"))).count()), (64, 20_000));

    edge.workspace.write("job.yaml", job.replace("postgresql:", "mariadb:"));
    command().run().fails_with("cannot join this database's snapshot");
}
