//! Iceberg's own REST catalog, and that of SeaweedFS.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use serde_json::{Value, json};

use super::on_s3;
use crate::copies::url;
use crate::iceberg::{ITEMS, Lake, names_of};
use crate::support::{Database, Hive, IcebergReaders, Invocation, Relay, RestCatalog, S3, Spark};

/// A namespace of its own in Iceberg's catalog.
struct Scene {
    lake: Lake,
    catalog: RestCatalog,
    spark: Spark,
    namespace: String,
}

fn curl(lake: &Lake, arguments: &str) -> Value {
    let line = format!("-fsS --noproxy '*' {arguments}");
    serde_json::from_str(&Invocation::new("curl", &line, &lake.workspace.path("")).run().succeeds().stdout).unwrap()
}

impl Scene {
    fn new() -> Self {
        let catalog = RestCatalog::shared();
        let spark = Spark::with_catalog(&[
            ("type", "rest"),
            ("uri", &catalog.url()),
            ("token", "hush"),
            ("io-impl", "org.apache.iceberg.hadoop.HadoopFileIO"),
        ]);
        let scene = Self { lake: Lake::new(ITEMS), catalog, spark, namespace: format!("eu.{}", Hive::new_name()) };
        scene.rows("CREATE NAMESPACE {n}");
        scene
    }

    /// `{n}` stands for the namespace.
    #[track_caller]
    fn rows(&self, statements: &str) -> Vec<String> {
        self.spark.rows(&statements.replace("{n}", &format!("{{c}}.{}", self.namespace)))
    }

    /// Asserts that all three readers agree.
    fn names(&self, table: &str) -> Vec<String> {
        let path = format!("v1/namespaces/{}/tables/{table}", self.namespace);
        let loaded = curl(&self.lake, &format!("--oauth2-bearer hush {}/{path}", self.catalog.url()));
        let names = names_of(&IcebergReaders::rows(loaded["metadata-location"].as_str().unwrap(), "true"));
        assert_eq!(self.rows(&format!("SELECT id, name FROM {{n}}.{table}")), names);
        names
    }

    fn job(&self, port: u16, tables: &str) -> Invocation {
        let login = "properties: {user: etl}, password: {env: SECRET}";
        let target = format!("url: 'http://127.0.0.1:{port}', schema: {}, {login}", self.namespace);
        self.lake.job_into(&target, tables).env("SECRET", "hush-hush")
    }
}

#[test]
fn a_job_logs_in_with_oauth2_and_commits_its_tables_together() {
    let scene = Scene::new();
    scene.lake.follows_in_every_mode(|tables| scene.job(scene.catalog.port(), tables), |table| scene.names(table));
    let requests = scene.catalog.requests();
    let own_name = scene.namespace.strip_prefix("eu.").unwrap();
    // Each table is created by itself, and gets its rows only in transactions.
    assert_eq!(
        requests
            .lines()
            .filter(|line| line.starts_with("POST") && line.ends_with(&format!("{own_name}/tables/log")))
            .count(),
        1
    );
    assert!(requests.matches("POST /v1/transactions/commit").count() >= 3);

    scene.rows("INSERT INTO {n}.log VALUES (0, 'by Spark', NULL, NULL)");
    let back = Database::postgres();
    let copy = format!("copy {} {} --catalog {} --tables log", scene.namespace, url(&back), scene.catalog.url());
    scene.lake.ladle(&copy).env("LADLE_CATALOG_PASSWORD", "hush").run().succeeds();
    assert_eq!(back.rows("SELECT count(*), min(id) FROM log"), ["102|0"]);
    let copy = format!("copy {} ./files --catalog {} --tables log --format csv", scene.namespace, scene.catalog.url());
    scene.lake.ladle(&copy).env("LADLE_CATALOG_PASSWORD", "hush").run().succeeds().says("102 rows");
    assert!(scene.lake.workspace.tree("files/log").iter().any(|name| name.ends_with(".csv")));
}

#[test]
fn changed_partitions_have_the_same_ids_in_the_catalog_as_in_the_manifests() {
    let scene = Scene::new();
    for keys in ["'month(at)'", "'day(at)'", "'day(at)', 'bucket(2, id)'", "'month(at)'"] {
        scene
            .job(scene.catalog.port(), &format!("tables: {{t: {{mode: append, partition_by: [{keys}]}}}}"))
            .run()
            .succeeds();
    }
    assert_eq!(scene.rows("SELECT count(*) FROM {n}.t WHERE at = TIMESTAMP '2024-01-01 00:00:00' AND id = 7"), ["4"]);
    assert_eq!(
        scene.rows("SELECT sum(record_count) FROM {n}.t.partitions WHERE partition.at_day IS NOT NULL"),
        ["200"]
    );
}

#[test]
fn an_import_and_an_export_take_a_token_and_show_it_nowhere() {
    let scene = Scene::new();
    let (lake, namespace) = (&scene.lake, &scene.namespace);
    scene.rows("CREATE TABLE {n}.items(id bigint, name string, at timestamp) USING iceberg PARTITIONED BY (days(at))");
    let catalog = format!("--catalog {} --catalog-password-file token", scene.catalog.url());
    let import = |table: &str| {
        lake.workspace
            .import(&lake.database, &format!("--table t --format iceberg {catalog} --hive-table {table} --verbose"))
    };
    lake.workspace.write("token", "not-the-one");
    import(&format!("{namespace}.items")).fails_with("401").never_says("not-the-one");
    lake.workspace.write("token", "hush\n");
    import("nowhere.items").fails_with(r#"the catalog has no namespace "nowhere""#);
    import(&format!("{namespace}.items")).succeeds().never_says("hush");
    assert_eq!(scene.names("items"), lake.names_in_source());

    lake.database.execute("CREATE TABLE u (LIKE t)");
    lake.workspace
        .export(&lake.database, &format!("--table u {catalog} --hcatalog-table {namespace}.items"))
        .succeeds();
    assert_eq!(lake.database.rows("(TABLE t EXCEPT TABLE u) UNION ALL (TABLE u EXCEPT TABLE t)"), [""; 0]);
}

#[test]
fn a_commit_whose_request_or_reply_is_lost_adds_its_rows_once() {
    for loses_reply in [false, true] {
        let scene = Scene::new();
        let (is_sent, is_lost) = (AtomicBool::new(false), AtomicBool::new(false));
        let relay = Relay::start(scene.catalog.port(), move |chunk| {
            is_sent.fetch_or(chunk.has("table-changes"), SeqCst);
            let is_due = is_sent.load(SeqCst) && chunk.is_request != loses_reply && !is_lost.swap(true, SeqCst);
            if is_due {
                chunk.link.cut();
            }
            !is_due
        });
        scene.job(relay.port, "tables: {a: {from: t, mode: append}, b: {from: t, mode: append}}").run().succeeds();
        assert_eq!([scene.names("a"), scene.names("b")], [scene.lake.names_in_source(), scene.lake.names_in_source()]);
    }
}

#[test]
fn the_catalog_of_seaweedfs_has_no_transactions_and_takes_the_tables_one_by_one() {
    let (lake, s3) = (Lake::new(ITEMS), S3::shared());
    let catalog = s3.catalog_url();
    curl(&lake, &format!("--json '{}' {catalog}/v1/namespaces", json!({ "namespace": ["shop"] })));
    let job = |tables: &str| lake.job_into(&format!("url: '{catalog}', schema: shop"), tables).envs(s3.environment());
    lake.follows_in_every_mode(job, |table| {
        let loaded = curl(&lake, &format!("{catalog}/v1/namespaces/shop/tables/{table}"));
        names_of(&IcebergReaders::pyiceberg(loaded["metadata-location"].as_str().unwrap(), "true", &on_s3(&s3)))
    });
}
