//! `--hive-import` and `create-hive-table`.

use super::Scene;
use crate::daemon::fixture::{Api, Daemon};
use crate::support::{Database, Hdfs, Hive, free_port};

const TWO_ROWS: &str =
    "CREATE TABLE t(id int PRIMARY KEY, s text); INSERT INTO t VALUES (1, 'a'), (2, NULL); CREATE TABLE u (LIKE t)";
const IMPORT: &str = "--hive-import --hive-table {h}";

#[test]
fn a_new_table_has_sqoops_types_and_bytes() {
    let sql = "CREATE TABLE t(a tinyint, b smallint, c bigint, d float, e decimal(30,2), f date, g tinyint(1), h text);
               INSERT INTO t VALUES (-1, 2, 3, 1.5, 1234567890123456789.25, '2020-01-02', 1, NULL); CREATE TABLE u LIKE t";
    let scene = Scene::on(Hive::shared(), Database::mariadb(), sql);
    scene.import(IMPORT).fails_with("--accept rounding:e");
    scene.import(&format!("{IMPORT} --accept rounding")).succeeds().says("Column e: in 1 row, the value is rounded");
    let types = ["a|tinyint", "b|int", "c|bigint", "d|double", "e|double", "f|string", "g|boolean", "h|string"];
    assert_eq!(scene.columns(), types);
    let bytes = scene.workspace.dataset(scene.hive.warehouse().join(&scene.name).to_str().unwrap());
    bytes.has_lines(["-1|2|3|1.5|1234567890123456789.25|2020-01-02|true|\\N".replace('|', "\u{1}")]);

    let parquet = Scene { name: Hive::new_name(), ..scene };
    parquet
        .import(&format!("{IMPORT} --as-parquetfile --map-column-hive 'a=DECIMAL(4,1),b=decimal(5%2C0)'"))
        .succeeds();
    assert_eq!(
        parquet.columns()[..6],
        ["a|decimal(4,1)", "b|decimal(5,0)", "c|bigint", "d|float", "e|string", "f|bigint"]
    );
    assert_eq!(parquet.rows("SELECT a, e, f FROM {h}"), ["-1.0|1234567890123456789.25|1577948400000"]);
    parquet.export("").succeeds();
    assert_eq!(parquet.database.rows("SELECT * FROM u"), parquet.database.rows("SELECT * FROM t"));
}

#[test]
fn rejected_rows_cannot_be_kept_in_the_folder_of_a_new_or_an_existing_table() {
    let scene = Scene::new(TWO_ROWS);
    let inside = format!("{IMPORT} --reject-dir {}/bad", scene.hive.warehouse().join(&scene.name).display());
    scene.import(&inside).fails_with("rejected rows cannot be kept inside the target");
    scene.import(IMPORT).succeeds();
    scene.import(&inside).fails_with("rejected rows cannot be kept inside the target");
    assert_eq!(scene.rows("SELECT id FROM {h}").len(), 2);
}

#[test]
fn rows_are_added_or_replaced_and_no_statistic_stays_flagged_as_exact() {
    let scene = Scene::new(TWO_ROWS);
    scene.import(&format!("{IMPORT} --create-hive-table --format orc")).succeeds();
    scene.import(&format!("{IMPORT} --create-hive-table")).fails_with("already exists");
    scene.rows("ANALYZE TABLE {h} COMPUTE STATISTICS");
    assert!(scene.property("", "COLUMN_STATS_ACCURATE").is_some());
    scene.import(IMPORT).succeeds().says("is written in its own format");
    let facts = || ["COLUMN_STATS_ACCURATE", "numRows", "ladle.made.by"].map(|name| scene.property("", name));
    assert_eq!((scene.rows("SELECT id FROM {h}").len(), facts()), (4, [None, Some("4".to_owned()), None]));
    scene.import(&format!("{IMPORT} --hive-overwrite --where id=2")).succeeds();
    assert_eq!((scene.rows("SELECT * FROM {h}"), facts()[1].as_deref()), (vec!["2|NULL".to_owned()], Some("1")));
    scene.import(&format!("{IMPORT} --hive-overwrite --where id=3")).succeeds();
    assert_eq!(scene.files(), [""; 0]);
}

#[test]
#[ignore = "run by `make test-stores`"]
fn hive_reads_null_as_null_and_no_text_as_null() {
    let sql = r"CREATE TABLE t(id int PRIMARY KEY, s text, day date); INSERT INTO t VALUES (1, NULL, NULL), (2, 'null', NULL)";
    let nulls = "SELECT id, s IS NULL, day IS NULL FROM {h}";
    for (table, flags) in [
        ("", ""),
        ("", r"--fields-terminated-by , --escaped-by '\\'"),
        ("(id int, s string, day string) TBLPROPERTIES ('serialization.null.format' = '')", ""),
    ] {
        let scene = Scene::new(sql);
        if !table.is_empty() {
            scene.rows(&format!("CREATE TABLE {{h}} {table}"));
        }
        scene.import(&format!("{IMPORT} {flags}")).succeeds();
        assert_eq!(scene.rows(nulls), ["1|true|true", "2|false|true"], "{table} {flags}");
    }

    let scene = Scene::new(sql);
    scene.import(&format!("{IMPORT} --null-string none")).fails_with("--accept null:s");
    scene.import(&format!("{IMPORT} --enclosed-by '\"'")).fails_with("--accept delimiter:id");
    scene.database.execute(r"UPDATE t SET s = CASE id WHEN 1 THEN '\N' ELSE 'a,b' END");
    scene.import(IMPORT).fails_with("--accept null:s");
    scene.import(&format!("{IMPORT} --optionally-enclosed-by '\"' --where id=2")).fails_with("--accept delimiter:s");
    scene.import(&format!("{IMPORT} --dry-run --scan")).succeeds().says("ladle.accept=null:s");
    assert_eq!(scene.rows("SHOW TABLES LIKE '{h}'"), [""; 0]);
}

#[test]
#[ignore = "run by `make test-stores`"]
fn a_text_table_with_another_layout_is_left_alone() {
    for (table, cause) in [
        ("(id int, s string) ROW FORMAT DELIMITED FIELDS TERMINATED BY ','", "Give --fields-terminated-by ,"),
        (r"(id int, s string) ROW FORMAT DELIMITED FIELDS TERMINATED BY '\001' ESCAPED BY '\\'", "--escaped-by"),
        ("(s string, id int)", "Give --columns in its order"),
        ("(id int)", "it lacks the source's new column s"),
        ("(id int, s int)", "\"a\" is not a valid 32-bit integer"),
        ("(id int, s string) TBLPROPERTIES ('skip.header.line.count' = '1')", "skips lines"),
        ("(id int, s string) PARTITIONED BY (day string)", "--hive-partition-value"),
        ("(id int, s string) CLUSTERED BY (id) INTO 2 BUCKETS", "has buckets"),
    ] {
        let scene = Scene::new(TWO_ROWS);
        scene.rows(&format!("CREATE TABLE {{h}} {table}"));
        scene.import(IMPORT).fails_with(cause);
        assert_eq!(scene.files(), [""; 0]);
    }
}

#[test]
fn a_new_column_is_named_with_the_statement_that_adds_it() {
    let scene = Scene::new(TWO_ROWS);
    let import = format!("{IMPORT} --hive-partition-key day --hive-partition-value 1");
    scene.import(&format!("{import} --columns id")).succeeds();
    let statement = format!("ALTER TABLE `default`.`{}` ADD COLUMNS (`s` string) CASCADE", scene.name);
    scene.import(&import).fails_with("it lacks the source's new column s").says(&statement).says("--columns");
    scene.rows(&statement);
    scene.import(&import).succeeds();
    assert_eq!(scene.rows("SELECT id, s FROM {h}"), ["1|NULL", "1|a", "2|NULL", "2|NULL"]);
}

#[test]
fn a_partition_key_for_a_plain_folder_says_how_to_get_partitions() {
    let scene = Scene::new("CREATE TABLE t(id int PRIMARY KEY, k text); INSERT INTO t VALUES (1, 'a'), (2, 'b')");
    let advice = "give --hive-import, and --external-table-dir in place of --target-dir";
    scene.import("--hive-partition-key k --target-dir plain").succeeds().says(advice);
    scene.import(&format!("--hive-partition-key k {IMPORT} --external-table-dir out")).succeeds();
    assert!(scene.workspace.path("out/k=a").is_dir() && scene.workspace.path("out/k=b").is_dir());
    assert_eq!(scene.rows("SELECT * FROM {h}"), ["1|a", "2|b"]);
}

#[test]
fn an_overwrite_in_hdfs_moves_the_old_files_to_the_trash_unless_the_table_purges() {
    let (scene, hdfs) = (Scene::new(TWO_ROWS), Hdfs::shared());
    let folder = format!("/tmp/{}", scene.name);
    let import = |flags: &str| {
        let flags =
            format!("{flags} --table t {IMPORT} -m 1 --hive-overwrite --external-table-dir {}{folder}", hdfs.url());
        scene.ladle("import", &flags).env("HADOOP_USER_NAME", "alice").run()
    };
    let with_trash = "-D fs.trash.interval=60";
    import("--where id=2").succeeds();
    import("--where id=1").succeeds().never_says("trash");
    import(with_trash).succeeds().says("The old files are in the trash");
    scene.rows("ALTER TABLE {h} SET TBLPROPERTIES ('auto.purge' = 'true')");
    import(with_trash).succeeds();
    assert_eq!(scene.rows("SELECT * FROM {h}"), ["1|a", "2|NULL"]);
    hdfs.download(&format!("/user/alice/.Trash/Current{folder}"), &scene.workspace.path("trash"));
    scene.workspace.dataset("trash").has_lines(["1\u{1}a"]);
}

#[test]
fn the_other_tools_and_a_saved_job_reach_hive_too() {
    let scene = Scene::new(TWO_ROWS);
    scene.rows("CREATE DATABASE {h}");
    let create =
        |flags: &str| scene.ladle("create-hive-table", &format!("--table t --hive-database {{h}} {flags}")).run();
    create("--dry-run").succeeds().says(r"(`id` int, `s` string) ROW FORMAT DELIMITED FIELDS TERMINATED BY '\001'");
    create(r"--hive-table made --hive-partition-key day --fields-terminated-by '\t'").succeeds();
    create("--hive-table made --create-hive-table").fails_with("already exists");
    scene.import("--hive-import --hive-database {h} --dry-run").succeeds().says("rows are added");
    assert_eq!(scene.rows("SHOW TABLES IN {h}"), ["made"]);
    scene.ladle("import-all-tables", "--hive-import --hive-database {h}").run().succeeds();
    assert_eq!(scene.rows("SHOW TABLES IN {h};; SELECT id FROM {h}.t"), ["1", "2", "made", "t", "u"]);

    let flags = r"--table t --hive-import --hive-table {h}.made --hive-partition-key day --hive-partition-value 1/2
        --fields-terminated-by '\t' --incremental append --check-column id";
    scene.ladle("job -D sqoop.metastore.client.record.password=true --create j -- import", flags).run().succeeds();
    for id in [3, 4] {
        scene.database.execute(&format!("INSERT INTO t VALUES ({id}, 'x')"));
        scene.workspace.ladle("job --exec j").env("HIVE_CONF_DIR", scene.hive.conf_dir()).run().succeeds();
    }
    // A job that has lost its own state goes on from the table's, and still finds a late row.
    scene.workspace.run("job --delete j").succeeds();
    scene.ladle("job -D sqoop.metastore.client.record.password=true --create j -- import", flags).run().succeeds();
    scene.database.execute("INSERT INTO t VALUES (0, 'x')");
    let again = scene.workspace.ladle("job --exec j").env("HIVE_CONF_DIR", scene.hive.conf_dir()).run();
    again.succeeds().says("Going on from the last value 4").says("Retrieved 1 records.");
    let mut rows = scene.rows("SELECT id, day FROM {h}.made");
    rows.sort();
    assert_eq!(rows, ["0|1/2", "1|1/2", "2|1/2", "3|1/2", "4|1/2"]);
    scene.import("--hive-import --hive-database nope").fails_with("no database \"nope\"");
    scene.workspace.import(&scene.database, "--table t --hive-import").fails_with("Set HIVE_CONF_DIR");
}

#[test]
fn an_external_table_in_hdfs_is_loaded_through_the_second_of_two_metastores() {
    let (scene, hdfs) = (Scene::new(TWO_ROWS), Hdfs::shared());
    let uris = format!("thrift://localhost:{},thrift://localhost:{}", free_port(), scene.hive.metastore_port());
    let flags = format!(
        "-D hive.metastore.uris={uris} {IMPORT} --format parquet --external-table-dir {}/tmp/{{h}}/a",
        hdfs.url()
    );
    scene.import(&flags).succeeds();
    assert_eq!(scene.rows("SELECT * FROM {h}"), ["1|a", "2|NULL"]);
    assert_eq!(scene.property("", "Location"), Some(format!("{}/tmp/{}/a", hdfs.url(), scene.name)));
    scene.export("").succeeds().says("Exported 2 records.");
}

#[test]
#[ignore = "run by `make test-stores`"]
fn the_metastores_of_hive_2_and_3_take_the_same_runs() {
    for hive in Hive::two_and_three() {
        let scene = Scene::on(hive, Database::postgres(), TWO_ROWS);
        scene.import("--hcatalog-table {h} --create-hcatalog-table --hive-partition-key s").succeeds();
        scene.import("--hcatalog-table {h} --hive-overwrite").succeeds();
        scene.export("").succeeds();
        assert_eq!(scene.database.rows("SELECT * FROM u ORDER BY 1; DELETE FROM u"), ["1|a", "2|NULL"]);
        scene.import("--hcatalog-table {h} --drop-and-create-hcatalog-table --where id=1").succeeds();
        scene.export("").succeeds().says("Exported 1 records.");
    }
}

#[test]
fn either_home_leads_to_the_settings_and_an_external_table_to_its_database() {
    let scene = Scene::new(TWO_ROWS);
    scene.rows("CREATE DATABASE {h}");
    scene
        .workspace
        .write("hive/conf/hive-site.xml", std::fs::read(scene.hive.conf_dir().join("hive-site.xml")).unwrap());
    let into = format!("--table t --hcatalog-database {} --hcatalog-table u", scene.name);
    for flags in ["--hive-home hive --create-hcatalog-table --hcatalog-external-table", "--hcatalog-home hive/hcatalog"]
    {
        scene.workspace.import(&scene.database, &format!("{into} {flags}")).succeeds();
    }
    assert_eq!(scene.rows("SELECT count(*) FROM {h}.u"), ["4"]);
    assert!(scene.rows("DESCRIBE FORMATTED {h}.u").concat().contains("EXTERNAL_TABLE"));
}

#[test]
fn a_hiveserver2_inserts_where_files_cannot_be_dropped() {
    let scene = Scene::new(TWO_ROWS);
    let server =
        format!("--hs2-url '{}?hive.exec.parallel=false' --hs2-user ann --hs2-password hush", scene.hive.server_url());
    let stanza = "--hcatalog-storage-stanza 'CLUSTERED BY (id) INTO 2 BUCKETS STORED AS ORC'";
    let create = format!("--hcatalog-table {{h}} --create-hcatalog-table {stanza} --hive-partition-key s");
    scene.import(&create).fails_with("have Hive read it with --hs2-url");
    scene.import(&format!("{create} {server}")).succeeds().says("INSERT INTO TABLE").never_says("hush");
    scene.import("--hcatalog-table {h}").fails_with("has buckets, so only Hive may write its files");
    scene.import(&format!("--hcatalog-table {{h}} {server} --columns id --hive-partition-key s --hive-partition-value \"it's ${{x}};\"")).succeeds();
    assert_eq!(
        scene.rows("SELECT * FROM {h}"),
        ["1|a", "1|it's ${x};", "2|__HIVE_DEFAULT_PARTITION__", "2|it's ${x};"]
    );
    assert_eq!((scene.workspace.tree(""), scene.property("", "ladle.made.by")), (vec![], None));

    // A stage in the table's folder would be dropped with the table.
    let inside = scene.hive.warehouse().join(&scene.name).join("stage");
    let replace = create.replace("--create-", "--drop-and-create-");
    scene.import(&format!("{replace} {server} --target-dir {}", inside.display())).succeeds();
    assert_eq!(scene.rows("SELECT id FROM {h}"), ["1", "2"]);

    let refused = format!("--hcatalog-table {{h}}_not --create-hcatalog-table --hive-partition-key s {server}")
        .replace("parallel=false", "max.dynamic.partitions=1");
    scene.import(&refused).fails_with("HiveServer2 says").never_says("is unknown");
    assert_eq!(scene.rows("SHOW TABLES LIKE '{h}_not'"), [""; 0]);
}

#[test]
fn the_daemon_has_a_connector_for_hive() {
    let scene = Scene::new(TWO_ROWS);
    let mut daemon = Daemon::prepare(&format!("ladle.local.roots={}", scene.hive.warehouse().display()));
    daemon.environment.push(("HIVE_CONF_DIR", scene.hive.conf_dir()));
    let daemon = daemon.started();
    let (tables, hive) = (daemon.database_link(&scene.database), daemon.link(10, &[]));
    let to = [("tableName", scene.name.as_str()), ("partition", "day=7, s"), ("storage", "stored as orc")];
    assert_eq!(daemon.run(daemon.job((tables, &[("tableName", "t")]), (hive, &to), &[])), 2);
    assert_eq!(scene.rows("SELECT * FROM {h}"), ["1|7|a", "2|7|__HIVE_DEFAULT_PARTITION__"]);
    assert_eq!(scene.property("", "Owner").as_deref(), Some("alice"));
    let from = [("tableName", scene.name.as_str()), ("partition", "s=a")];
    let job = daemon.job((hive, &from), (tables, &[("tableName", "u")]), &[]);
    assert_eq!(daemon.run(daemon.amend(job, serde_json::json!({ "accept": ["dropped-column"] }))), 1);
    scene.import(&format!("--server http://{} --hive-import --hive-table {{h}}_far", daemon.address)).succeeds();
    assert_eq!(scene.rows("SELECT id FROM {h}_far"), ["1", "2"]);
}
