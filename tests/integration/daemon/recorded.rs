//! The transfers that Sqoop 1.99.7 was recorded doing, through the same dialect.

use std::fs;

use super::fixture::*;
use crate::support::{Database, Invocation, Workspace, tests_path};

pub fn recorded_tables() -> Database {
    let database = Database::postgres();
    database.execute(include_str!("../../recorded/tables.sql"));
    database
}

pub fn copy_recorded_files(workspace: &Workspace, to: &str) {
    let line = format!("-r '{}' {to}", tests_path("recorded/files").display());
    Invocation::new("cp", &line, &workspace.path("")).run().succeeds();
}

pub fn assert_loaded_as_by_sqoop(database: &Database) {
    let wanted: Vec<_> = include_str!("../../recorded/loaded-rows.jsonl").lines().collect();
    assert_eq!(database.rows("SELECT row_to_json(t) FROM copy t ORDER BY id"), wanted);
    database.execute("TRUNCATE copy");
}

const SAMPLE: [(&str, &str); 2] = [("schemaName", "public"), ("tableName", "sample")];
const OWN_NULL: Values = &[("overrideNullValue", "true"), ("nullValue", "\\N")];

#[test]
fn imports_give_sqoops_rows_but_for_its_bugs() {
    let (daemon, database) = (Daemon::with_settings("ladle.accept=time-precision"), recorded_tables());
    copy_recorded_files(&daemon.workspace, "data/files/recorded");
    let (tables, files) = (daemon.database_link(&database), daemon.local_link());
    let extension = |name: &String| name.split_once('.').unwrap().1.to_owned();
    let check = |name: &str, from: (i64, Values), to: Values, driver: Values, corrected: &dyn Fn(&mut Vec<String>)| {
        daemon.run(daemon.v7().job(from, (files, &[to, &[("outputDirectory", name)]].concat()), driver));
        let [ours, mut theirs] =
            ["", "recorded/"].map(|folder| daemon.workspace.dataset(&format!("data/files/{folder}{name}")));
        corrected(&mut theirs.records);
        theirs.records.sort();
        assert_eq!(
            (ours.records, ours.schema, extension(&ours.names[0])),
            (theirs.records, theirs.schema, extension(&theirs.names[0])),
            "{name}"
        );
        ours.names.len()
    };
    let same = |name: &str, from: Values, to: Values, driver: Values| {
        check(name, (tables, &[&SAMPLE, from].concat()), to, driver, &|_| ())
    };
    same("text", &[], &[], ONE_EXTRACTOR);
    same("null-override", &[], OWN_NULL, ONE_EXTRACTOR);
    same("gzip", &[], &[("compression", "GZIP")], ONE_EXTRACTOR);
    same("two-columns", &[("columnList", "id&name")], &[], ONE_EXTRACTOR);
    assert_eq!(
        same("three-splits", &[("columnList", "id"), ("partitionColumn", "id")], &[], &[("numExtractors", "3")]),
        3
    );
    assert_eq!(same("one-loader", &[("columnList", "id")], &[], &[("numExtractors", "3"), ("numLoaders", "1")]), 1);
    let by =
        |column| [("columnList", "id&day"), ("partitionColumn", column), ("allowNullValueInPartitionColumn", "true")];
    same("null-split-allowed", &by("day"), &[], &[("numExtractors", "2")]);
    same("null-split-one", &by("id"), &[], ONE_EXTRACTOR);
    let newer = [("columnList", "id"), ("incrementalRead.checkColumn", "id"), ("incrementalRead.lastValue", "3")];
    same("incremental", &newer, &[("appendMode", "true")], ONE_EXTRACTOR);

    // Sqoop drops the row whose split column is NULL, rounds a plain numeric, and loses what is not Latin-1.
    let by_price = [&SAMPLE[..], &[("columnList", "id&price"), ("partitionColumn", "price")]].concat();
    check("null-split", (tables, &by_price), &[], &[("numExtractors", "2")], &|rows| rows.push("2,NULL\n".into()));
    check("other-types", (tables, &[("tableName", "other")]), &[], ONE_EXTRACTOR, &|rows| {
        rows[0] = rows[0].replace("E10,0,", "E10,1E-8,")
    });
    // And it leaves the backslashes of its text in Parquet's strings.
    check("parquet", (tables, &SAMPLE), &[("outputFormat", "PARQUET_FILE")], ONE_EXTRACTOR, &|rows| {
        rows[2] = rows[2].replace(r#"it\'s \"quoted\""#, r#"it's "quoted""#);
        rows[3] = rows[3].replace(r"two\nlines\r", "two\nlines\r");
        rows[4] = rows[4].replace(r"C:\\new", r"C:\new");
    });
    let from = (files, &[("inputDirectory", "recorded/two-columns")][..]);
    check("files-to-files", from, &[], ONE_EXTRACTOR, &|rows| rows[3] = rows[3].replace('?', "世"));

    let sequence = daemon.v7().job(
        (tables, &SAMPLE),
        (files, &[("outputDirectory", "sequence"), ("outputFormat", "SEQUENCE_FILE")]),
        ONE_EXTRACTOR,
    );
    daemon.run(sequence);
    let [ours, theirs] = ["sequence", "recorded/sequence"]
        .map(|folder| fs::read(daemon.workspace.only_file(&format!("data/files/{folder}"))).unwrap());
    // Between the header and the records stand random sync marks.
    assert!(ours.starts_with(&theirs[..70]) && ours.ends_with(&theirs[86..]), "{}", ours.escape_ascii());
}

#[test]
fn sqoops_files_load_as_they_did_in_sqoop() {
    let (daemon, database) = (Daemon::start(), recorded_tables());
    copy_recorded_files(&daemon.workspace, "data/files/recorded");
    let (tables, files) = (daemon.database_link(&database), daemon.local_link());
    let load = |folder: &str, from: Values, to: Values| {
        let folder = format!("recorded/{folder}");
        let (from, to) = ([from, &[("inputDirectory", &folder)]].concat(), [to, &[("tableName", "copy")]].concat());
        daemon.run(daemon.v7().job((files, &from), (tables, &to), ONE_EXTRACTOR))
    };
    let cases: [(_, Values, Values); 5] = [
        ("text", &[], &[]),
        ("null-override", OWN_NULL, &[]),
        ("text", &[], &[("stageTableName", "stage")]),
        ("gzip", &[], &[]),
        ("sequence", &[], &[]),
    ];
    for (folder, from, to) in cases {
        load(folder, from, to);
        assert_loaded_as_by_sqoop(&database);
    }
    // In Sqoop this one fails, since it ignores the list.
    assert_eq!(load("two-columns", &[], &[("columnList", "id&name")]), 7);
}
