//! The types that a job gives its columns.

use super::{copy, ladle, run_job, url};
use crate::support::{Database, Workspace, pyarrow};

fn types_in(workspace: &Workspace, folder: &str) -> String {
    pyarrow(workspace, &format!("print(*pq.read_table('{folder}').schema.types, sep='; ')")).trim().to_owned()
}

#[test]
fn a_number_without_a_size_gets_a_decimal_that_fits_and_stays() {
    let (source, workspace) = (Database::postgres(), Workspace::new());
    source.execute(
        "CREATE TABLE t(id numeric PRIMARY KEY, mean numeric, huge numeric, at timestamp);
         INSERT INTO t VALUES (1.5, 1 / 3.0, 1e50, '2020-01-01'), (2, NULL, 1, '2020-01-01')",
    );
    let job = "tables: {t: {mode: merge, watermark: at}}";
    let wanted = "decimal128(38, 10); decimal128(38, 20); string; timestamp[us]";
    run_job(&workspace, &source, "./lake", job).succeeds();
    assert_eq!(types_in(&workspace, "lake/t"), wanted);

    source.execute("DELETE FROM t WHERE id = 1.5");
    ladle(&workspace, "run job.yaml").succeeds().says("merged, 1 deleted").never_says("all rows");
    ladle(&workspace, "verify job.yaml").succeeds();
    copy(&workspace, &source, "./lake", "--mode replace").succeeds();
    assert_eq!(types_in(&workspace, "lake/t"), wanted);

    source.execute("UPDATE t SET id = 1 / 3.0");
    copy(&workspace, &source, "./lake", "--mode replace").fails_with("--accept rounding:id");
    run_job(&workspace, &source, "./lake", "tables: {t: {mode: replace, types: {id: 'decimal(21,20)'}}}").succeeds();
    ladle(&workspace, "verify job.yaml").succeeds();
}

#[test]
fn types_give_a_folder_and_a_new_table_other_columns() {
    let (source, target, workspace) = (Database::postgres(), Database::postgres(), Workspace::new());
    source.execute(
        "CREATE TABLE t(id int, day text, price float8); INSERT INTO t VALUES (1, '2024-02-29', 2.5); CREATE TABLE u(n int)",
    );
    let job = "tables: {'*': {types: {ID: bigint, day: Date}}, t: {types: {price: 'numeric(6, 2)'}}}";
    for target in ["./lake".to_owned(), url(&target)] {
        run_job(&workspace, &source, &target, job).succeeds();
        ladle(&workspace, "verify job.yaml").succeeds();
    }
    assert_eq!(types_in(&workspace, "lake/t"), "int64; date32[day]; decimal128(6, 2)");
    assert_eq!(target.rows("SELECT pg_typeof(id), pg_typeof(day), price FROM t"), ["bigint|date|2.50"]);

    let run = |types: &str| run_job(&workspace, &source, "./lake", &format!("tables: {{t: {{types: {{{types}}}}}}}"));
    run("dya: date").fails_with("there is no column \"dya\"");
    run("day: datum").fails_with("line 3").says("there is no type \"datum\"");
    run("price: decimal(6,2)").fails_with("in quotes");
    run("day: int").fails_with("column day");
    run("id: binary, day: timestamp").succeeds();
    ladle(&workspace, "verify job.yaml").succeeds();
    run_job(&workspace, &source, "./lake", "tables: {t: {mode: upsert, key: [day], types: {day: date}}}")
        .fails_with("could become one value");
}

#[test]
fn json_of_mysql_and_mariadb_is_json() {
    let (source, workspace) = (Database::mariadb(), Workspace::new());
    source.execute(r#"CREATE TABLE t(a json, b longtext); INSERT INTO t VALUES ('{"n": 1}', '{"n": 1}')"#);
    super::copy(&workspace, &source, "./lake", "--format jsonl").succeeds();
    let read = "import json; print(json.load(open('lake/t/part-m-00000.jsonl')))";
    assert_eq!(crate::support::pyarrow(&workspace, read).trim(), r#"{'a': {'n': 1}, 'b': '{"n": 1}'}"#);
}
