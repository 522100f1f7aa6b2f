//! A folder for each table.

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::{copy, ladle, listed, run_job, shop, url};
use crate::support::{Database, Gate, Workspace};

#[test]
fn each_table_gets_a_folder_which_the_next_run_replaces() {
    for database in Database::of_each_kind().map(shop) {
        let workspace = Workspace::new();
        let first = copy(&workspace, &database, "./lake", "");
        first.succeeds().says("Copied 5 rows of 2 tables").says("created").never_says("mapreduce");
        assert_eq!(listed(&workspace, "lake"), ["customers", "orders"]);

        database.execute("DELETE FROM orders WHERE id = 11");
        copy(&workspace, &database, "./lake", "--verify").fails_with("Tables that differ: 1 of 2");
        let second = copy(&workspace, &database, "./lake", "--json");
        let summary: Value = serde_json::from_str(&second.succeeds().stdout).unwrap();
        let orders = &summary["tables"][1];
        assert_eq!(
            [&orders["name"], &orders["rows"], &orders["change"]],
            [&json!("orders"), &json!(2), &json!("replaced")]
        );
        assert_eq!(workspace.dataset("lake/orders").records, ["10|1|9.25", "12|2|0.75"]);
        copy(&workspace, &database, "./lake", "--verify").succeeds();
    }
}

#[test]
fn a_failed_table_holds_back_the_others_unless_they_are_asked_for() {
    let (database, workspace) = (shop(Database::postgres()), Workspace::new());
    database.execute("CREATE TABLE odd(d date); INSERT INTO odd VALUES ('infinity')");
    copy(&workspace, &database, "./lake", "").fails_with("odd");
    assert_eq!(listed(&workspace, "lake"), [""; 0]);

    copy(&workspace, &database, "./lake", "--publish-others").fails_with("1 table failed");
    assert_eq!(listed(&workspace, "lake"), ["customers", "orders"]);
}

#[test]
fn patterns_choose_tables_in_several_schemas_and_partitions_come_once() {
    let (database, workspace) = (shop(Database::postgres()), Workspace::new());
    database.execute(
        "CREATE TABLE audit_log(id int); CREATE SCHEMA sales; GRANT USAGE ON SCHEMA sales TO ladle;
         CREATE TABLE sales.days(n int) PARTITION BY RANGE (n);
         CREATE TABLE sales.early PARTITION OF sales.days FOR VALUES FROM (0) TO (10);
         INSERT INTO sales.days VALUES (1); GRANT SELECT ON ALL TABLES IN SCHEMA sales TO ladle",
    );
    let tables = "tables:\n  '*':\n  audit_*: {skip: true}\n  sales.*:\n  orders: {where: total > 1, to: large_orders}";
    run_job(&workspace, &database, "./lake", tables).succeeds();
    assert_eq!(listed(&workspace, "lake"), ["customers", "large_orders", "sales.days"]);
    assert_eq!(workspace.dataset("lake/large_orders").records, ["10|1|9.25"]);

    copy(&workspace, &database, "./few", "--tables 'orders,audit_log,sales.*' --exclude-tables 'audit_*,d*'")
        .succeeds();
    assert_eq!(listed(&workspace, "few"), ["orders"]);

    run_job(&workspace, &database, "./lake", "unlisted_tables: fail\ntables: {orders: , customers: }")
        .fails_with("\"audit_log\", which the job does not list");
}

#[test]
fn a_watermark_is_kept_with_the_rows() {
    for database in [Database::postgres(), Database::mariadb()].map(shop) {
        let tables = "tables: {orders: {mode: append, watermark: id}}";
        let workspace = Workspace::new();
        run_job(&workspace, &database, "./lake", tables).succeeds();
        database.execute("INSERT INTO orders VALUES (13, 1, 1)");
        run_job(&workspace, &database, "./lake", tables).succeeds().says("Copied 1 row of");
        run_job(&workspace, &database, "./lake", tables).succeeds().says("Copied 0 rows of");
        let records = workspace.dataset("lake/orders").records;
        assert_eq!(records, ["10|1|9.25", "11|2|None", "12|2|0.75", "13|1|1.00"]);
    }
}

#[test]
fn a_start_that_was_used_adds_no_row_twice() {
    let (source, target) = (shop(Database::sqlite()), Database::postgres());
    source.execute("INSERT INTO orders VALUES (13, 1, 1)");
    let job = |settings: &str| format!("tables: {{orders: {{mode: append, watermark: id, {settings}}}}}");
    let workspace = Workspace::new();
    for to in ["./lake".to_owned(), url(&target)] {
        let run = |job: &str| run_job(&workspace, &source, &to, job);
        run(&job("start_after: 10, where: id < 13")).succeeds().says("Copied 2 rows of");
        run(&job("start_after: 10, where: id <= 12")).fails_with("from this start up to \"12\"");
        run(&job("start_after: 12, where: id <= 12")).succeeds().says("Copied 0 rows of");
        run(&format!("name: shard\n{}", job("start_after: 10, where: id = 13"))).succeeds().says("Copied 1 row of");
    }
    assert_eq!(target.rows("SELECT id FROM orders ORDER BY id"), ["11", "12", "13"]);

    let run = || run_job(&workspace, &source, "./compacted", &job("start_after: 10"));
    run().succeeds();
    for name in listed(&workspace, "compacted/orders") {
        let folder = workspace.path("compacted/orders");
        std::fs::rename(folder.join(&name), folder.join(format!("all-{name}"))).unwrap();
    }
    run().fails_with("could be added twice");
}

#[test]
fn a_killed_run_publishes_nothing() {
    let (database, workspace) = (shop(Database::postgres()), Workspace::new());
    let tables = "tables: {customers: , orders: {where: gate(id)}}";
    drop(Gate::close(&database, 11));
    run_job(&workspace, &database, "./lake", tables).succeeds();
    database.execute("INSERT INTO customers VALUES (3, 'cy@example.com')");

    let gate = Gate::close(&database, 11);
    let run = workspace.ladle("run job.yaml").env("PGPASSWORD", "ladle").spawn();
    gate.await_query();
    run.signal(Signal::SIGKILL);
    drop(run.wait());
    drop(gate);
    assert_eq!(workspace.dataset("lake/customers").records.len(), 2);

    ladle(&workspace, "run job.yaml").succeeds();
    assert_eq!(workspace.dataset("lake/customers").records.len(), 3);
    let left: Vec<_> = workspace.tree("lake").into_iter().filter(|path| path.ends_with(".parquet")).collect();
    assert_eq!(left.len(), 2, "{left:?}");
}

#[test]
fn a_path_holds_the_date_and_a_printed_job_does_the_same() {
    let (database, workspace) = (shop(Database::sqlite()), Workspace::new());
    let printed =
        workspace.run(&format!("copy {} './{{date:%C}}' --format csv --tables 'c*' --print-job", url(&database)));
    workspace.write("job.yaml", &printed.succeeds().stdout);
    workspace.run("run job.yaml --dry-run").succeeds().says("Nothing was changed");
    assert!(!workspace.path("20").exists());

    workspace.run("run job.yaml").succeeds();
    assert_eq!(listed(&workspace, "20"), ["customers"]);
    workspace.dataset("20/customers").has_lines(["id,email", "1,ann@example.com", "2,bob@example.com"]);
    workspace.run("verify job.yaml").succeeds().says("equal");
}
