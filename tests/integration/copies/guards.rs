//! What a job refuses to replace.

use super::{copy, run_job, shop, url};
use crate::support::{Database, Workspace};

#[test]
fn without_a_mode_only_the_jobs_own_tables_are_replaced() {
    let (source, other, workspace) = (shop(Database::sqlite()), shop(Database::sqlite()), Workspace::new());
    workspace.write("lake/orders/notes.txt", "mine\n");
    copy(&workspace, &source, "./lake", "").fails_with("that this job has not put there").says("--mode replace");
    assert_eq!(workspace.tree("lake"), ["orders", "orders/notes.txt"]);
    copy(&workspace, &source, "./lake", "--mode replace").succeeds();
    copy(&workspace, &source, "./lake", "").succeeds();
    copy(&workspace, &other, "./lake", "").fails_with("that this job has not put there");

    for target in Database::of_each_kind().map(shop) {
        copy(&workspace, &source, &url(&target), "").fails_with("that this job has not put there");
    }
}

#[test]
fn too_few_rows_stop_the_run() {
    let target = Database::postgres();
    for target in ["./lake".to_owned(), url(&target)] {
        let (source, workspace) = (Database::sqlite().with_rows(10), Workspace::new());
        let run = |settings: &str| run_job(&workspace, &source, &target, &format!("tables: {{t: {{{settings}}}}}"));
        run("min_rows: 11").fails_with("has read 10 rows, and needs at least 11");
        run("min_rows: 10").succeeds();

        source.execute("DELETE FROM t WHERE id > 7");
        run("max_shrink_percent: 29").fails_with("from 10 rows to 7");
        run("max_shrink_percent: 30").succeeds();

        source.execute("DELETE FROM t");
        run("").fails_with("the source has no rows");
        run("min_rows: 0").succeeds();
    }
    assert_eq!(target.rows("SELECT count(*) FROM t"), ["0"]);
}

#[test]
fn a_database_is_not_copied_onto_itself() {
    for database in Database::of_each_kind().map(shop) {
        let respelled = url(&database).replace("127.0.0.1", "localhost").replace("test.db", "./test.db");
        copy(&Workspace::new(), &database, &respelled, "").fails_with("onto itself");
        assert_eq!(database.rows("SELECT count(*) FROM orders"), ["3"]);
    }
}

#[test]
fn a_replace_deletes_no_row_of_another_table() {
    let (database, workspace) = (Database::postgres(), Workspace::new());
    database.execute(
        "CREATE TABLE whole(id int) PARTITION BY RANGE (id);
         CREATE TABLE part PARTITION OF whole (PRIMARY KEY (id)) FOR VALUES FROM (0) TO (9);
         CREATE TABLE items(id int REFERENCES part ON DELETE CASCADE);
         CREATE TABLE old(id int); CREATE TABLE young() INHERITS (old); CREATE VIEW seen AS TABLE young",
    );
    workspace.write("in/part", "1\n");
    for (table, other) in [("whole", "rows of items"), ("old", "rows of young"), ("seen", "behind the view")] {
        workspace.export(&database, &format!("--table {table} --export-dir in --replace")).fails_with(other);
    }
}

#[test]
fn a_folder_is_not_replaced_on_a_guess() {
    let (source, workspace) = (shop(Database::sqlite()), Workspace::new());
    workspace.write("lake/orders/old.csv", "1\n");
    let run = |settings: &str| {
        run_job(&workspace, &source, "./lake", &format!("mode: replace\ntables: {{orders: {{{settings}}}}}"))
    };
    run("max_shrink_percent: 10").fails_with("its rows are not counted");
    run("to: .").fails_with("a folder of its own");
    assert_eq!(workspace.tree("lake"), ["orders", "orders/old.csv"]);

    let lake = workspace.path("shared").display().to_string();
    let from_elsewhere = || {
        let elsewhere = Workspace::new();
        std::fs::copy(source.name(), elsewhere.path("shop.db")).unwrap();
        elsewhere.run(&format!("copy sqlite:shop.db {lake}"))
    };
    from_elsewhere().succeeds();
    from_elsewhere().fails_with("that this job has not put there");
}
