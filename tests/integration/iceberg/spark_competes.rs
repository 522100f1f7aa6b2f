//! Spark commits while a run is under way. The result is that of Spark's commit first and the run's after it, or a failure.

use super::{ITEMS, Lake};

#[test]
fn a_commit_is_built_again_on_sparks_or_fails_and_changes_nothing() {
    const UPSERT: &str = "--merge-key id";
    const INSERT: &str = "INSERT INTO {c}.t VALUES (0, 'by Spark', NULL)";
    let rewrite = "CALL {c}.system.rewrite_data_files(table => '{c}.t', options => map('rewrite-all', 'true'))";
    for (flags, statement, outcome) in [
        ("--append", "DELETE FROM {c}.t WHERE id < 11", Ok("190|100")),
        ("--append", "ALTER TABLE {c}.t ADD COLUMN score int", Ok("200|100")),
        ("--append", "ALTER TABLE {c}.t DROP COLUMN at", Err("has dropped one of its columns")),
        (UPSERT, INSERT, Ok("101|100")),
        (UPSERT, "INSERT INTO {c}.t VALUES (7, 'by Spark', NULL)", Err("has added rows that may have the same keys")),
        (UPSERT, "DELETE FROM {c}.t WHERE id = 7", Err("has deleted rows from the same files")),
        (UPSERT, rewrite, Err("has rewritten or removed the same files")),
        ("--delete-target-dir", rewrite, Ok("100|100")),
        ("--delete-target-dir", INSERT, Err("has changed its rows")),
    ] {
        let lake = Lake::new(ITEMS);
        let spark = lake.spark();
        lake.import("-m 1 --table-property write.delete.mode=merge-on-read").succeeds();
        lake.database.execute("UPDATE t SET name = 'new'");
        let (gate, held) = lake.held_import(&format!("{flags} --retries 0"));
        spark.rows(statement);
        let state = || (spark.rows("SELECT * FROM {c}.t"), lake.metadata("t"));
        let before = state();
        drop(gate);
        let ended = held.wait();
        match outcome {
            Ok(counts) => {
                ended.succeeds();
                assert_eq!(spark.rows("SELECT count(*), count_if(name = 'new') FROM {c}.t"), [counts], "{statement}");
            }
            Err(cause) => {
                ended.fails_with(cause);
                assert_eq!(state(), before, "{statement}");
                assert_eq!(
                    lake.workspace
                        .tree("lake/t/data")
                        .iter()
                        .filter(|name| name.starts_with("ladle-") && name.ends_with(".parquet"))
                        .count(),
                    1
                );
            }
        }
    }
}

#[test]
fn after_a_conflict_the_run_starts_again_on_sparks_rows() {
    let lake = Lake::new(ITEMS);
    lake.import("").succeeds();
    let (gate, held) = lake.held_import("--merge-key id");
    lake.spark().rows("INSERT INTO {c}.t VALUES (7, 'by Spark', NULL)");
    drop(gate);
    held.wait().succeeds().says("Starting again");
    lake.equals_its_source();
}
