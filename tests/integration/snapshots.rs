//! All splits of an import read the table as it was at one moment.

use std::collections::BTreeSet;
use std::thread;

use crate::support::{Database, Gate, Workspace};

const ROWS: usize = 4000;

/// Negates the keys, so that every row moves to another split, and marks all rows with the same new `v`.
const REWRITE: &str = "UPDATE t SET id = -id, v = v + 1";

#[track_caller]
fn assert_one_moment(workspace: &Workspace) {
    let records = workspace.dataset("out").records;
    let versions: BTreeSet<_> = records.iter().map(|record| record.split_once(',').unwrap().1).collect();
    let keys: BTreeSet<_> = records.iter().map(|record| record.split_once(',').unwrap().0).collect();
    assert_eq!((records.len(), keys.len(), versions.len()), (ROWS, ROWS, 1), "rows, keys and versions: {versions:?}");
}

#[test]
fn a_write_between_the_bounds_and_the_splits_is_seen_whole_or_not_at_all() {
    for database in [Database::postgres(), Database::mariadb()].map(|database| database.with_rows(ROWS)) {
        let (gate, workspace) = (Gate::close(&database, 1), Workspace::new());
        let flags = "--table t --split-by id --where 'gate(id)' --target-dir out";
        let run = workspace.ladle(&format!("import {} -m 4 {flags}", database.login())).spawn();
        gate.await_query();
        database.execute(REWRITE);
        drop(gate);
        run.wait().succeeds();
        assert_one_moment(&workspace);
    }
}

#[test]
fn imports_under_constant_writes_each_see_one_moment() {
    let with_wal = Database::sqlite();
    with_wal.execute("PRAGMA journal_mode = WAL");
    for database in [Database::postgres(), Database::mariadb(), with_wal].map(|database| database.with_rows(ROWS)) {
        thread::scope(|scope| {
            let imports = scope.spawn(|| {
                for split in ["-m 8", "-m 8 --split-by id"].repeat(3) {
                    let workspace = Workspace::new();
                    workspace.import(&database, &format!("--table t --target-dir out {split}")).succeeds();
                    assert_one_moment(&workspace);
                }
            });
            let mut writer = database.session();
            while !imports.is_finished() {
                writer.execute(REWRITE);
            }
        });
        assert_ne!(database.rows("SELECT max(v) FROM t"), ["0"]);
    }
}

#[test]
fn an_open_transaction_neither_shows_nor_holds_up_the_import() {
    for database in Database::of_each_kind().map(|database| database.with_rows(ROWS)) {
        let (mut writer, workspace) = (database.session(), Workspace::new());
        writer.execute("BEGIN; UPDATE t SET v = 1 WHERE id < 10; DELETE FROM t WHERE id = 2000");
        workspace.import(&database, "--table t --target-dir out -m 4").succeeds();
        workspace.dataset("out").has_lines((1..=ROWS).map(|id| format!("{id},0")));
    }
}
