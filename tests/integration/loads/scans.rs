//! `--dry-run --scan` counts what an export would lose, and changes nothing.

use super::skipped_rows::{UPDATES_OF_ONE, with_policies};
use super::{UPDATE, UPSERT, Way};
use crate::support::Database;

const SCAN: &str = "--dry-run --scan";

#[test]
fn it_counts_values_and_unmatched_rows_and_fires_no_trigger() {
    for way in Way::all() {
        let database = &way.database;
        database.execute("CREATE TABLE t(k int, v decimal(4,1)); INSERT INTO t VALUES (1, 0.5), (NULL, 0.5); CREATE TABLE stage(k int); INSERT INTO stage VALUES (1)");
        for event in ["INSERT", "UPDATE"] {
            let body = if database.is_postgres() {
                database.execute("CREATE OR REPLACE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''fired''; END'");
                "EXECUTE PROCEDURE fail()"
            } else if database.is_mariadb() {
                "SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'fired'"
            } else {
                "BEGIN SELECT RAISE(ABORT, 'fired'); END"
            };
            database.execute(&format!("CREATE TRIGGER on_{event} BEFORE {event} ON t FOR EACH ROW {body}"));
        }
        let lines = "1,1.25\nnull,1\n7,1.25\n7,1\n8,1\n";
        way.export(lines, &format!("{UPDATE} {SCAN}"))
            .says("Column v: in 2 rows")
            .says("in 3 rows, the key matches no")
            .never_says("fired");
        for flags in [UPSERT, "--staging-table stage --clear-staging-table"] {
            way.export(lines, &format!("{flags} {SCAN}"))
                .says("Column v: in 2 rows")
                .never_says("unmatched-rows")
                .never_says("fired");
        }
        way.has_rows(&["1|0.5", "NULL|0.5"]);
        assert_eq!(database.rows("SELECT * FROM stage"), ["1"]);
    }
}

#[test]
fn it_counts_the_rows_that_a_policy_keeps_from_an_update() {
    let way = with_policies(UPDATES_OF_ONE);
    way.export("1,1\n2,1\n", &format!("{UPDATE} {SCAN}")).says("in 1 row, ").says("skipped-rows");
    way.has_rows(&["1|0", "2|0"]);
}

#[test]
fn it_counts_what_sqlite_would_round() {
    let way = Way::of(Database::sqlite());
    way.database.execute("CREATE TABLE t(v numeric)");
    way.export("0.1234567890123456789\n1\n", SCAN).says("Column v: in 1 row").says("rounding:v");
    way.has_rows(&[]);
}
