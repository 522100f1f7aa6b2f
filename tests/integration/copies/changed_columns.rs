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
            ladle(&workspace, "run job.yaml").succeeds().says("Adding column \"tier\"");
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
    let (source, target, workspace) = (people(Database::postgres()), Database::postgres(), Workspace::new());
    run_job(&workspace, &source, &url(&target), MODES[1]).succeeds();
    let masked = "tables: {t: {mode: merge, watermark: at, mask: {name: drop, n: null}}}";
    run_job(&workspace, &source, &url(&target), masked).succeeds();
    assert_eq!(target.rows("SELECT count(*), count(name), count(n) FROM t"), ["2|0|0"]);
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
