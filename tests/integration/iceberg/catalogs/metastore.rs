//! Tables in Hive's Metastore, which Spark shares with Ladle.

use std::thread;

use super::{hives_description, rows_in_hdfs};
use crate::iceberg::{ITEMS, Lake, MERGE_ON_READ, names_of};
use crate::security::fixture::kerberos_daemon;
use crate::support::{Hdfs, Hive, IcebergReaders, Invocation, Kdc, Outcome, Spark};

/// A database of its own in the Metastore, which `{h}` stands for.
struct Scene {
    lake: Lake,
    hive: Hive,
    spark: Spark,
    name: String,
}

impl Scene {
    fn new(hive: Hive, sql: &str) -> Self {
        let uri = format!("thrift://localhost:{}", hive.metastore_port());
        let warehouse = format!("file://{}", hive.warehouse().display());
        let spark = Spark::with_catalog(&[("type", "hive"), ("uri", &uri), ("warehouse", &warehouse)]);
        let scene = Self { lake: Lake::new(sql), hive, spark, name: Hive::new_name() };
        scene.rows("CREATE DATABASE {h}");
        scene
    }

    #[track_caller]
    fn rows(&self, statements: &str) -> Vec<String> {
        self.spark.rows(&statements.replace("{h}", &format!("{{c}}.{}", self.name)))
    }

    fn sqoop(&self, tool: &str, flags: &str) -> Invocation {
        let line = format!("{tool} {} {flags}", self.lake.database.login()).replace("{h}", &self.name);
        self.lake.ladle(&line).env("HIVE_CONF_DIR", self.hive.conf_dir()).env("TZ", "America/Denver")
    }

    #[track_caller]
    fn import(&self, flags: &str) -> Outcome {
        self.sqoop("import", &format!("--table t {flags}")).run()
    }

    fn follows_in_every_mode(&self, settings: &str) {
        let target =
            format!("url: 'thrift://localhost:{}', schema: {}, {settings}", self.hive.metastore_port(), self.name);
        let names = |table: &str| {
            let files = self.rows(&format!("SELECT max_by(file, timestamp) FROM {{h}}.{table}.metadata_log_entries"));
            let names = names_of(&IcebergReaders::rows(&files[0], "true"));
            assert_eq!(self.rows(&format!("SELECT id, name FROM {{h}}.{table}")), names);
            names
        };
        self.lake.follows_in_every_mode(|tables| self.lake.job_into(&target, tables), names);
    }
}

#[test]
fn spark_and_ladle_take_turns_by_the_metastores_lock() {
    let scene = Scene::new(Hive::three_with_locks(), ITEMS);
    scene.follows_in_every_mode(MERGE_ON_READ);
    thread::scope(|scope| {
        scope.spawn(|| {
            for _ in 0..8 {
                scene.rows("INSERT INTO {h}.log VALUES (0, 'by Spark', NULL, NULL)");
            }
        });
        for _ in 0..8 {
            scene.import("--format iceberg --hive-table {h}.log -m 1 --append").succeeds();
        }
    });
    assert_eq!(scene.rows("SELECT count(*), count_if(id = 0) FROM {h}.log"), ["909|8"]);
}

#[test]
#[ignore = "run by `make test-stores`"]
fn a_metastore_without_tables_for_locks_needs_the_sites_word() {
    let scene = Scene::new(Hive::two_and_three()[1], ITEMS);
    scene
        .import("--format iceberg --hive-table {h}.t --retries 0")
        .fails_with("iceberg.engine.hive.lock-enabled=false");
    scene.follows_in_every_mode("table_properties: {engine.hive.lock-enabled: false}");
}

#[test]
fn sqoops_scripts_go_on_after_their_table_has_moved_to_iceberg() {
    let scene = Scene::new(
        Hive::three_with_locks(),
        r#"CREATE TABLE t(id int PRIMARY KEY, "Price" numeric(6,2), at timestamp); CREATE TABLE u (LIKE t, shop text);
           INSERT INTO t VALUES (1, 1.5, '2024-07-01 12:00:00.25')"#,
    );
    scene.rows(
        "CREATE TABLE {h}.t(id int, price decimal(6,2), at timestamp_ntz, shop string) USING iceberg PARTITIONED BY (shop);;
         INSERT INTO {h}.t VALUES (1, 1.5, TIMESTAMP_NTZ '2024-07-01 12:00:00.25', 'a')",
    );
    let hcatalog = "--hcatalog-database {h} --hcatalog-table t";
    scene.lake.database.execute("UPDATE t SET id = 2");
    for shop in ["b", "c"] {
        scene.import(&format!("{hcatalog} --hive-partition-key shop --hive-partition-value {shop}")).succeeds();
    }
    scene.lake.database.execute("UPDATE t SET id = 3");
    scene
        .import("--hive-import --hive-table {h}.t --hive-overwrite --hive-partition-key shop --hive-partition-value c")
        .succeeds();
    let wanted = ["1|a", "2|b", "3|c"].map(|row| row.replace('|', "|1.50|2024-07-01 12:00:00.250000|"));
    assert_eq!(scene.rows("SELECT * FROM {h}.t"), wanted);

    scene.sqoop("export", &format!("--table u {hcatalog}")).run().succeeds();
    let wanted = wanted.map(|row| row.replace(".250000", ".25"));
    assert_eq!(scene.lake.database.rows("SELECT * FROM u ORDER BY id"), wanted);

    let copy = format!("copy {} hive:{} --tables t", crate::copies::url(&scene.lake.database), scene.name);
    scene.lake.ladle(&copy).env("HIVE_CONF_DIR", scene.hive.conf_dir()).run().fails_with("--format iceberg");
}

#[test]
fn an_overwrite_replaces_only_the_partitions_that_get_rows() {
    let scene = Scene::new(
        Hive::three_with_locks(),
        "CREATE TABLE t(id int PRIMARY KEY, shop text, day date);
         INSERT INTO t VALUES (1, 'a', '2024-01-01'), (2, 'a', '2024-01-02'), (3, 'a', '2024-02-01'), (4, 'b', '2024-01-01')",
    );
    let named = "--columns id,day --hive-partition-key shop --hive-partition-value a";
    for (index, (partitions, flags, ids)) in [
        ("month(day)", "", "1,3"),
        ("shop month(day)", "", "1,3,4"),
        ("shop month(day)", "--format iceberg", "1,3,4"),
        ("shop month(day)", named, "1,4"),
        ("shop bucket(8,id)", "--format iceberg", "1,4"),
        ("bucket(8,id)", "", "1"),
    ]
    .into_iter()
    .enumerate()
    {
        let table = format!("{{h}}.t{index}");
        let partitions = partitions.split(' ').map(|key| format!(" --partition-by '{key}'")).collect::<String>();
        scene.import(&format!("--format iceberg --hive-table {table}{partitions}")).succeeds();
        scene.import(&format!("--hive-import --hive-table {table} --hive-overwrite --where id=1 {flags}")).succeeds();
        assert_eq!(scene.rows(&format!("SELECT id FROM {table}")).join(","), ids, "{partitions} {flags}");
    }
}

#[test]
fn the_metastore_of_hive_4_keeps_a_jobs_tables_where_they_were_written() {
    let (lake, hive, name) = (Lake::new(ITEMS), Hive::cluster(), Hive::new_name());
    hive.rows(&format!("CREATE DATABASE {name}"));
    let target = format!("url: 'hive:', schema: {name}");
    let job = |tables: &str| lake.job_into(&target, tables).env("HIVE_CONF_DIR", hive.conf_dir());
    lake.follows_in_every_mode(job, |table| {
        let folder = hive.external_warehouse().join(format!("{name}.db/{table}/metadata")).display().to_string();
        let newest = lake.workspace.tree(&folder).into_iter().filter(|name| name.ends_with(".json")).max().unwrap();
        names_of(&IcebergReaders::rows(&format!("{folder}/{newest}"), "true"))
    });
    assert!(!hive.rows("SHOW LOCKS").concat().contains(&format!("|{name}|")));
}

#[test]
fn from_kinit_through_the_server_to_a_kerberized_metastore_and_hdfs() {
    let (lake, hive, hdfs, name) =
        (Lake::new(ITEMS), Hive::cluster_with_kerberos(), Hdfs::with_kerberos(), Hive::new_name());
    let folder = format!("{}/user/alice/{name}", hdfs.url());
    let mut daemon = kerberos_daemon("").on(&hdfs);
    daemon.environment.push(("HIVE_CONF_DIR", hive.conf_dir()));
    let daemon = daemon.started();
    let import = |user: &str, flags: &str| {
        let target =
            format!("--format iceberg --hive-table {name} --external-table-dir {folder} {}", super::WITHOUT_HANDLER);
        let line = format!(
            "import {} --table t {target} {flags} --server http://localhost:{}",
            lake.database.login(),
            daemon.port()
        );
        let tickets = Kdc::shared().kinit(user);
        lake.ladle(&line).envs(tickets.environment()).run()
    };
    import("alice", "").succeeds();
    lake.database.execute("UPDATE t SET name = 'new' WHERE id = 1");
    import("alice", "--merge-key id --where 'id = 1'").succeeds();
    import("bob", "--append").fails_with("not allowed to impersonate bob");
    import("alice", "--append --catalog thrift://127.0.0.1:1").fails_with("is not this server's Metastore");

    assert_eq!(names_of(&rows_in_hdfs(&hive, &hdfs, &name)), lake.names_in_source());
    assert_eq!(hives_description(&hive, &name, "Owner:"), "alice");
    let listing = hdfs.fs(&format!("-ls -R {folder}")).succeeds().stdout.clone();
    assert!(listing.contains(".parquet") && listing.lines().all(|line| line.contains(" alice ")), "{listing}");
}
