//! A folder of folders as a job's source.

use super::{copy, ladle, listed, run_job, shop, url};
use crate::support::{Database, Workspace};

const ORDERS: &str = "SELECT id, customer, total FROM orders ORDER BY id";

#[test]
fn a_lake_goes_back_into_a_database_in_any_format() {
    let (source, workspace) = (shop(Database::postgres()), Workspace::new());
    for format in ["parquet", "avro", "orc", "csv", "jsonl"] {
        let target = Database::postgres();
        copy(&workspace, &source, &format!("./{format}"), &format!("--format {format}")).succeeds();
        for flags in ["", "--verify"] {
            ladle(&workspace, &format!("copy ./{format} {} {flags}", url(&target))).succeeds();
        }
        assert_eq!(target.rows(ORDERS), source.rows(ORDERS), "{format}");
    }
}

#[test]
fn tables_that_exist_are_merged_parents_first_and_all_or_none() {
    let (source, target, workspace) = (shop(Database::postgres()), shop(Database::mariadb()), Workspace::new());
    source.execute(
        "DELETE FROM orders WHERE id = 10; INSERT INTO customers VALUES (3, 'c'); UPDATE orders SET customer = 3",
    );
    copy(&workspace, &source, "./lake", "").succeeds();
    let job = format!("source: {{url: ./lake}}\ntarget: {{url: '{}'}}\nmode: merge\n", url(&target));
    workspace.write("job.yaml", format!("{job}tables: {{'*': {{key: [id]}}, orders: {{min_rows: 3}}}}"));
    ladle(&workspace, "run job.yaml").fails_with("needs at least 3");
    assert_eq!(target.rows("SELECT count(*) FROM customers"), ["2"]);
    workspace.write("job.yaml", format!("{job}tables: {{'*': {{key: [id]}}}}"));
    ladle(&workspace, "run job.yaml").succeeds().says("1 deleted");
    assert_eq!(target.rows(ORDERS), source.rows(ORDERS));
}

#[test]
fn files_of_another_program_are_converted() {
    let workspace = Workspace::new();
    workspace.write("in/people/people.csv", "id,name\n1,Ann\n2,\"B, b\"\n");
    workspace.write("in/README.txt", "One folder for each table.");
    workspace
        .write("job.yaml", "source: {url: ./in, format: csv}\ntarget: {url: ./out}\ntables: {'*': {types: {id: int}}}");
    ladle(&workspace, "run job.yaml").succeeds();
    assert_eq!(workspace.dataset("out/people").records, ["1|Ann", "2|B, b"]);

    ladle(&workspace, "copy ./in/people ./other").fails_with("has no folder for each table");
    ladle(&workspace, "copy ./nowhere ./other").fails_with("there is no folder");
    workspace.write("job.yaml", "source: {url: ./out}\ntarget: {url: ./other}\ntables: {people: {mask: {name: drop}}}");
    ladle(&workspace, "run job.yaml").fails_with("reads its source whole");
}

#[test]
fn a_table_with_an_underscore_comes_back_and_a_loose_file_is_named() {
    let (source, target, workspace) = (shop(Database::postgres()), Database::postgres(), Workspace::new());
    source.execute("CREATE TABLE _migrations AS SELECT 7 AS id");
    copy(&workspace, &source, "./lake", "").succeeds();
    workspace.write("lake/_temporary/part-0", "1\n");
    workspace.write("lake/loose.csv", "id\n1\n");
    ladle(&workspace, &format!("copy ./lake {}", url(&target))).succeeds().says("\"loose.csv\" are not read");
    assert_eq!(target.rows("TABLE _migrations"), ["7"]);
    ladle(&workspace, "copy ./lake ./lake/orders --tables orders").fails_with("inside the folder that it reads");
}

#[test]
fn the_newest_version_of_a_row_wins_from_any_partition() {
    let (source, target, workspace) = (Database::postgres(), Database::postgres(), Workspace::new());
    source.execute("CREATE TABLE t(id int, land text); INSERT INTO t VALUES (1, 'b'), (2, 'b')");
    for _ in 0..2 {
        run_job(&workspace, &source, "./lake", "tables: {t: {mode: append, partition_by: [land]}}").succeeds();
        source.execute("UPDATE t SET land = CASE id WHEN 1 THEN 'a' ELSE 'c' END");
    }
    let ends = format!("source: {{url: ./lake}}\ntarget: {{url: '{}'}}", url(&target));
    workspace.write("job.yaml", format!("{ends}\ntables: {{t: {{mode: upsert, key: [id]}}}}"));
    ladle(&workspace, "run job.yaml").succeeds();
    assert_eq!(target.rows("SELECT id, land FROM t ORDER BY id"), ["1|a", "2|c"]);

    let tables = "{t: {mode: upsert, key: [id]}, parted: {from: t, mode: upsert, key: [id], partition_by: [land]}}";
    workspace.write("job.yaml", format!("source: {{url: ./lake}}\ntarget: {{url: ./latest}}\ntables: {tables}"));
    for _ in 0..2 {
        ladle(&workspace, "run job.yaml").succeeds();
        assert_eq!(workspace.dataset("latest/t").records, ["1|a", "2|c"]);
        assert_eq!(listed(&workspace, "latest/parted"), ["land=a", "land=c"]);
    }
}

#[test]
fn the_format_of_foreign_text_is_asked_for() {
    let (target, workspace) = (Database::postgres(), Workspace::new());
    workspace.write("in/people/people.csv", "id,name\n1,Ann\n");
    let line = format!("copy ./in {}", url(&target));
    ladle(&workspace, &line).fails_with("give --format csv");
    ladle(&workspace, &format!("{line} --format csv")).succeeds();
    assert_eq!(target.rows("TABLE people"), ["1|Ann"]);
    workspace.write("in/nobody/_SUCCESS", "");
    ladle(&workspace, &format!("{line} --tables nobody")).fails_with("so its columns are unknown");
}
