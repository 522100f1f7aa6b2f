//! A job follows the columns of its source.

use super::{ladle, run_job, url};
use crate::support::{Database, Workspace};

fn people(database: Database) -> Database {
    let time = if database.is_mariadb() { "datetime(6)" } else { "timestamp" };
    database.execute(&format!(
        "CREATE TABLE t(id int PRIMARY KEY, n int, name varchar(3) NOT NULL, fax int NOT NULL, at {time});
         INSERT INTO t VALUES (1, 1, 'ann', 5, '2020-01-01'), (2, 2, 'bob', 6, '2020-01-01')"
    ));
    database
}

/// No watermark shows any of it.
fn change_columns(database: &Database) {
    database.execute(if database.is_mariadb() {
        "ALTER TABLE t ADD tier int NOT NULL DEFAULT 7, DROP fax, MODIFY n bigint, MODIFY name varchar(9) NULL"
    } else {
        "ALTER TABLE t ADD tier int NOT NULL DEFAULT 7, DROP fax, ALTER n TYPE bigint, ALTER name TYPE varchar(9),
           ALTER name DROP NOT NULL"
    });
    database
        .execute("UPDATE t SET n = 5000000000, name = 'annabel' WHERE id = 1; UPDATE t SET name = NULL WHERE id = 2");
}

const MODES: [&str; 2] = ["tables: {t: }", "tables: {t: {mode: merge, watermark: at}}"];

#[test]
fn a_table_that_the_job_has_made_gets_new_and_wider_columns_and_null_in_dropped_ones() {
    for job in MODES {
        let pairs = [
            (Database::postgres(), Database::postgres()),
            (Database::mariadb(), Database::mariadb()),
            (Database::postgres(), Database::sqlite()),
        ];
        for (source, target) in pairs {
            let (source, workspace) = (people(source), Workspace::new());
            run_job(&workspace, &source, &url(&target), job).succeeds();
            target.execute("ALTER TABLE t ADD mine int NOT NULL DEFAULT 3");
            change_columns(&source);
            let plan = ladle(&workspace, "run job.yaml --dry-run");
            plan.succeeds().says("would add column \"tier\"").says("would allow NULL in column \"fax\"");
            assert!(target.try_rows("SELECT tier FROM t").is_err());
            ladle(&workspace, "run job.yaml").succeeds().says("to add column \"tier\"");
            let rows = "SELECT id, n, coalesce(name, '-'), coalesce(fax, -1), tier, mine FROM t ORDER BY id";
            assert_eq!(target.rows(rows), ["1|5000000000|annabel|-1|7|3", "2|2|-|-1|7|3"], "{job} {}", target.url());
            assert!(target.try_rows("UPDATE t SET mine = NULL").is_err());
        }
    }
}

#[test]
fn a_merged_folder_is_written_again_with_the_new_columns_or_masks() {
    let (source, workspace) = (people(Database::postgres()), Workspace::new());
    run_job(&workspace, &source, "./lake", MODES[1]).succeeds();
    change_columns(&source);
    ladle(&workspace, "run job.yaml").succeeds().says("Reading all rows of table \"t\"");
    ladle(&workspace, "verify job.yaml").succeeds();

    let masked = "tables: {t: {mode: merge, watermark: at, columns: [id, name], mask: {name: null}}}";
    run_job(&workspace, &source, "./lake", masked).succeeds();
    assert!(!workspace.dataset("lake/t").records.concat().contains("annabel"));
    ladle(&workspace, "run job.yaml").succeeds().says("unchanged").never_says("Reading all rows");
}

#[test]
fn a_new_mask_reaches_the_old_rows_of_a_merged_table() {
    for first in ["mode: replace", "mode: append", "mode: merge, watermark: at"] {
        let (source, target, workspace) = (people(Database::postgres()), Database::postgres(), Workspace::new());
        run_job(&workspace, &source, &url(&target), &format!("tables: {{t: {{{first}}}}}")).succeeds();
        source.execute("ALTER TABLE t DROP fax");
        let masked = "tables: {t: {mode: merge, watermark: at, mask: {name: drop, n: null}}}";
        run_job(&workspace, &source, &url(&target), masked).succeeds();
        assert_eq!(target.rows("SELECT count(*), count(name), count(n), count(fax) FROM t"), ["2|0|0|0"], "{first}");
    }
}

#[test]
fn a_rejected_row_does_not_keep_what_a_new_mask_hides() {
    let (source, target, workspace) = (people(Database::postgres()), people(Database::postgres()), Workspace::new());
    target.execute("ALTER TABLE t ADD CHECK (fax > 0)");
    source.execute("UPDATE t SET fax = -1 WHERE id = 1");
    let job = "safeguards: {rejects: {limit: 5, url: rejects}}\ntables: {t: {mode: merge, mask: {n: null}}}";
    run_job(&workspace, &source, &url(&target), job).fails_with("would keep its old values");
}

#[test]
fn a_change_that_a_table_cannot_follow_is_named() {
    let (source, target, workspace) = (people(Database::postgres()), Database::mariadb(), Workspace::new());
    source.execute("ALTER TABLE t ADD UNIQUE (name); CREATE TABLE u(id int PRIMARY KEY, name text REFERENCES t(name))");
    for mode in ["replace", "merge"] {
        run_job(&workspace, &source, &url(&target), &format!("mode: {mode}")).succeeds().never_says("Altering");
    }
    run_job(&workspace, &source, &url(&target), "mask_key: {env: MASK_KEY}\ntables: {t: {mask: {n: hash}}}")
        .fails_with("in the target, and its hash is text");
    source.execute("ALTER TABLE t RENAME id TO number");
    run_job(&workspace, &source, &url(&target), "mode: merge")
        .fails_with("primary key is \"id\", and the source's is now \"number\"");
}

#[test]
fn a_table_of_the_users_is_not_altered() {
    let (source, target, workspace) = (people(Database::postgres()), people(Database::postgres()), Workspace::new());
    run_job(&workspace, &source, &url(&target), MODES[1]).succeeds();
    source.execute("ALTER TABLE t ADD tier int DEFAULT 7");
    ladle(&workspace, "run job.yaml").fails_with("the source has a column \"tier\", which table t lacks");

    target.execute("ALTER TABLE t ADD tier int");
    ladle(&workspace, "run job.yaml").succeeds();
    assert_eq!(target.rows("SELECT tier FROM t"), ["7", "7"]);
}
