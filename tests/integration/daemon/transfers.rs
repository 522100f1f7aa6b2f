//! Every pairing of connectors, and what each input does to a run.

use serde_json::json;

use super::fixture::*;
use crate::support::{Database, Hdfs, Invocation, Workspace, tests_path};

const CREATE: &str = "CREATE TABLE t (id int PRIMARY KEY, grade int, note varchar(20))";
const FILL: &str = "INSERT INTO t VALUES (1, 10, 'one'), (2, NULL, 'a, ''b'''), (3, 30, NULL)";
const ROWS: [&str; 3] = ["1|10|one", "2|NULL|a, 'b'", "3|30|NULL"];
const LINES: [&str; 3] = ["1,10,'one'\n", "2,NULL,'a, \\'b\\''\n", "3,30,NULL\n"];
const TABLE: Values = &[("tableName", "t")];

/// A PostgreSQL table, and a daemon with a link to it and one to the local disk.
struct Scene {
    daemon: Daemon,
    database: Database,
    tables: i64,
    files: i64,
}

impl Scene {
    fn new() -> Self {
        let (daemon, database) = (Daemon::start(), Database::postgres());
        database.execute(&format!("{CREATE}; {FILL}; CREATE TABLE back (LIKE t)"));
        Self { tables: daemon.database_link(&database), files: daemon.local_link(), daemon, database }
    }

    #[track_caller]
    fn import(&self, from: Values, folder: &str, to: Values, driver: Values) -> crate::support::Dataset {
        let to = [to, &[("outputDirectory", folder)]].concat();
        self.daemon.run(self.daemon.job((self.tables, from), (self.files, &to), driver));
        self.daemon.workspace.dataset(&format!("data/files/{folder}"))
    }

    /// Loads the folder into the emptied table `back`, and gives its rows.
    #[track_caller]
    fn export(&self, folder: &str, from: Values, to: Values) -> Vec<String> {
        self.database.execute("TRUNCATE back");
        let (from, to) = ([from, &[("inputDirectory", folder)]].concat(), [to, &[("tableName", "back")]].concat());
        self.daemon.run(self.daemon.job((self.files, &from), (self.tables, &to), &[]));
        self.database.rows("SELECT * FROM back ORDER BY id")
    }
}

#[test]
fn every_database_copies_to_every_database_and_through_files() {
    let databases = [Database::postgres(), Database::mariadb(), Database::sqlite()];
    let sqlite_folder = std::path::Path::new(databases[2].name()).parent().unwrap();
    let daemon = Daemon::with_settings(&format!("ladle.local.roots=@BASEDIR@/files, {}", sqlite_folder.display()));
    let files = daemon.local_link();
    let links = databases.each_ref().map(|database| {
        database.execute(&format!("{CREATE}; {FILL}; CREATE TABLE copy (note varchar(20), id int, grade int)"));
        daemon.database_link(database)
    });
    for (database, link) in databases.iter().zip(links) {
        let copied = |from: (i64, Values), to: Values| {
            database.execute("DELETE FROM copy");
            assert_eq!(daemon.run(daemon.job(from, (link, &[to, &[("tableName", "copy")]].concat()), &[])), 3);
            database.rows("SELECT id, grade, note FROM copy ORDER BY id")
        };
        for source in links {
            assert_eq!(copied((source, TABLE), &[]), ROWS, "link {source} to link {link}");
        }
        let folder = format!("from-{link}");
        daemon.run(daemon.job((link, TABLE), (files, &[("outputDirectory", &folder)]), &[]));
        assert_eq!(daemon.workspace.dataset(&format!("data/files/{folder}")).records, LINES);
        assert_eq!(copied((files, &[("inputDirectory", &folder)]), &[("columns", "id, grade,\"note\"")]), ROWS);
    }
}

#[test]
fn files_copy_between_the_local_disk_and_hdfs_line_for_line() {
    let hdfs = Hdfs::shared();
    let key = "org.apache.sqoop.submission.engine.mapreduce.configuration.directory";
    let daemon = Daemon::with_settings(&format!("{key}={}", hdfs.conf_dir().display()));
    let lines = ["1,'世界'\n", "2,'a\\nb',NULL\n"];
    daemon.workspace.write("data/files/in/rows.txt", lines.concat());
    let (local, cluster) = (daemon.local_link(), daemon.link(HDFS, &[]));
    for (from, input, to, output) in [(local, "in", cluster, "hop"), (cluster, "hop", local, "out")] {
        let job = daemon.job((from, &[("inputDirectory", input)]), (to, &[("outputDirectory", output)]), &[]);
        assert_eq!(daemon.run(job), 2);
    }
    assert_eq!(hdfs.fs("-cat /user/alice/hop/*.txt").succeeds().stdout, lines.concat());
    assert_eq!(daemon.workspace.dataset("data/files/out").records, lines);
}

#[test]
fn each_format_is_written_and_read_back() {
    let scene = Scene::new();
    let zipped = scene.import(TABLE, "gzip", &[("compression", "GZIP")], ONE_EXTRACTOR);
    assert!(zipped.names[0].ends_with(".gz"), "{zipped:?}");
    assert_eq!(zipped.records, LINES);
    assert_eq!(scene.export("gzip", &[], &[]), ROWS);

    let nulls: Values = &[("overrideNullValue", "true"), ("nullValue", "\\N")];
    assert_eq!(scene.import(TABLE, "nulls", nulls, &[]).records[2], "3,30,\\N\n");
    assert_eq!(scene.export("nulls", nulls, &[]), ROWS);

    let csv = scene.import(TABLE, "csv", &[("format", "CSV")], ONE_EXTRACTOR);
    let lines: Vec<_> = csv.records.iter().map(|line| line.trim_end()).collect();
    assert_eq!(lines, ["1,10,one", "2,,\"a, 'b'\"", "3,30,", "id,grade,note"]);
    assert_eq!(scene.export("csv", &[("format", "CSV")], &[]), ROWS);

    scene.database.execute("ALTER TABLE t ALTER grade TYPE numeric(4,0)");
    let sqoops = scene.import(TABLE, "sqoop", &[("outputFormat", "PARQUET_FILE"), ("compression", "SNAPPY")], &[]);
    assert_eq!(sqoops.schema, ["id: int32", "grade: string", "note: string"]);
    assert_eq!(scene.export("sqoop", &[], &[]), ROWS);

    let exact = scene.import(TABLE, "exact", &[("format", "PARQUET")], &[]);
    assert_eq!(exact.schema, ["id: int32", "grade: decimal128(4, 0)", "note: string"]);
    assert_eq!(exact.records, ["1|10|one", "2|None|a, 'b'", "3|30|None"]);
    assert_eq!(scene.export("exact", &[], &[]), ROWS);
}

#[test]
fn extractors_and_loaders_set_the_files_and_each_run_adds_its_own() {
    let scene = Scene::new();
    let by_id: Values = &[("tableName", "t"), ("partitionColumn", "id")];
    assert_eq!(scene.import(by_id, "out", &[], &[("numExtractors", "2")]).names.len(), 2);
    let both = scene.import(by_id, "out", &[], &[("numExtractors", "3"), ("numLoaders", "1")]);
    assert_eq!((both.names.len(), both.records.len()), (3, 6));
}

#[test]
fn columns_queries_and_bounds_choose_the_rows() {
    let scene = Scene::new();
    let rows = |folder: &str, from: Values| {
        let to = [("outputDirectory", folder)];
        let job = scene.daemon.job((scene.tables, from), (scene.files, &to), &[("numExtractors", "2")]);
        scene.daemon.run(scene.daemon.amend(job, json!({ "accept": ["unread-rows"] })));
        scene.daemon.workspace.dataset(&format!("data/files/{folder}")).records
    };
    assert_eq!(rows("a", &[("tableName", "t"), ("columns", "grade, id")]), ["10,1\n", "30,3\n", "NULL,2\n"]);

    let query =
        [("sql", "SELECT id, id + 1 AS next FROM t WHERE id > 1 AND ${CONDITIONS};"), ("partitionColumn", "id")];
    assert_eq!(rows("b", &query), ["2,3\n", "3,4\n"]);
    assert_eq!(rows("c", &[&query[..], &[("columns", "next, id")]].concat()), ["3,2\n", "4,3\n"]);

    let by_grade = [("tableName", "t"), ("columns", "id"), ("partitionColumn", "grade")];
    assert_eq!(rows("d", &by_grade), ["1\n", "2\n", "3\n"]);
    let bounded = [&by_grade[..], &[("boundaryQuery", "SELECT 0, 20")]].concat();
    assert_eq!(rows("e", &bounded), ["1\n"]);
    assert_eq!(rows("f", &[&bounded[..], &[("allowNullValueInPartitionColumn", "true")]].concat()), ["1\n", "2\n"]);
}

#[test]
fn the_reply_to_start_describes_both_ends() {
    let Scene { daemon, database, tables, .. } = &Scene::new();
    database.execute("CREATE SCHEMA other; CREATE TABLE other.narrow (id bigint)");
    let narrow = (*tables, &[("schemaName", "other"), ("tableName", "narrow")][..]);
    let job = daemon.job((*tables, TABLE), narrow, &[]);
    assert!(daemon.start_job(job).text.contains("`accept: [dropped-column:"));
    daemon.amend(job, json!({ "accept": ["dropped-column"] }));
    let started = daemon.start_job(job).ok()["submission"].take();
    assert_eq!(started["from-schema"]["name"], "t");
    assert_eq!(
        started["from-schema"]["columns"][2],
        json!({ "name": "note", "type": "TEXT", "charSize": null, "nullable": true })
    );
    let id = json!({ "name": "id", "type": "FIXED_POINT", "byteSize": 8, "signed": true, "nullable": true });
    assert_eq!(started["to-schema"]["columns"], json!([id]));
    assert_eq!(rows_written(&daemon.outcome(job)), 3);
    assert_eq!(database.rows("SELECT * FROM other.narrow ORDER BY id"), ["1", "2", "3"]);
}

#[test]
fn a_value_that_loses_digits_is_reported_with_the_submission() {
    let scene = Scene::new();
    scene.database.execute("CREATE TABLE times AS SELECT timestamp '2020-01-02 03:04:05.678901' AS seen");
    let to = [("outputFormat", "PARQUET_FILE"), ("outputDirectory", "out")];
    let job = scene.daemon.job((scene.tables, &[("tableName", "times")]), (scene.files, &to), &[]);
    scene.daemon.run(scene.daemon.amend(job, json!({ "accept": ["time-precision"] })));
    assert_says(&scene.daemon.status(1)["warnings"][0], "seen");
}

#[test]
fn the_demo_script_brings_its_table_back() {
    let workspace = Workspace::new();
    let demo = Invocation::new(tests_path("demo"), &format!("'{}'", env!("CARGO_BIN_EXE_ladle")), &workspace.path(""));
    demo.run().succeeds().says("All 10000 rows came back unchanged");
}

#[test]
fn a_tiny_decimal_has_javas_exponent_and_reads_back() {
    let scene = Scene::new();
    scene.database.execute(
        "DROP TABLE t, back; CREATE TABLE t (id int, fixed numeric(12, 8), plain numeric); CREATE TABLE back (LIKE t);
         INSERT INTO t VALUES (1, 0, 0.000000), (2, -0.00000012, 0.000000100), (3, 0.000001, NULL)",
    );
    scene.import(TABLE, "out", &[], &[]).has_lines(["1,0E-8,0.000000", "2,-1.2E-7,1.00E-7", "3,0.00000100,NULL"]);
    assert_eq!(scene.export("out", &[], &[]), scene.database.rows("TABLE t"));
}
