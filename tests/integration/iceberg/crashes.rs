//! A run that is killed at any step of its commit, or of the maintenance after it, is settled by the next.

use super::{ITEMS, Lake};
use crate::support::Invocation;

#[test]
fn after_a_kill_at_any_link_rename_or_removal_each_row_is_there_once() {
    let lake = Lake::new(ITEMS);
    let settings = "table_properties: {history.expire.max-snapshot-age-ms: 1}";
    let job = "tables: {t: {mode: merge, watermark: at}, log: {from: t, mode: append, watermark: id}}";
    lake.run(settings, job).succeeds();
    let mut kills = 0;
    let mut added = 0;
    for calls in ["link,linkat", "rename,renameat,renameat2", "unlink,unlinkat"] {
        // strace counts each thread's calls by themselves, so a late kill is one that only a busy thread reaches.
        for nth in 1..8 {
            added += 1;
            lake.database
                .execute(&format!("INSERT INTO t VALUES (100 + {added}, 'more'); DELETE FROM t WHERE id = {added}"));
            let strace = format!("-f -D -o trace -e trace={calls} -e inject={calls}:signal=KILL:when={nth}");
            let line = format!("{strace} '{}' run job.yaml", env!("CARGO_BIN_EXE_ladle"));
            // Every other run leaves its journal where the next one does not look at first, as another machine would.
            let state = lake.workspace.path(if nth % 2 == 0 { "elsewhere" } else { ".local/state" });
            let run = Invocation::new("strace", &line, &lake.workspace.path("")).env("PGPASSWORD", "ladle");
            let outcome = run.env("XDG_STATE_HOME", state).run();
            if outcome.code.is_some() {
                outcome.succeeds();
                break;
            }
            kills += 1;
            assert!([99 + added, 100 + added].contains(&lake.rows("log").len()));
            lake.ladle("run job.yaml").run().succeeds();
            lake.equals_its_source();
            assert_eq!(lake.rows("log").len(), 100 + added);
        }
    }
    assert!(kills >= 8, "{kills}");
    lake.ladle("run job.yaml").env("XDG_STATE_HOME", lake.workspace.path("elsewhere")).run().succeeds();
    assert_eq!(lake.rows("log").len(), 100 + added);
}

#[test]
fn a_plain_append_that_is_killed_in_its_commit_is_finished_and_told() {
    let lake = Lake::new(ITEMS);
    lake.import("").succeeds();
    let import = format!("import {} --table t --target-dir lake/t --format iceberg --append", lake.database.login());
    let line = format!(
        "-f -D -o trace -e trace=linkat -e inject=linkat:signal=KILL '{}' {import}",
        env!("CARGO_BIN_EXE_ladle")
    );
    assert_eq!(Invocation::new("strace", &line, &lake.workspace.path("")).run().code, None);
    assert_eq!(lake.rows("t").len(), 100);
    lake.import("--append --where false").fails_with("it committed its 100 rows");
    assert_eq!(lake.rows("t").len(), 200);
    assert!(!lake.workspace.tree("lake/t").iter().any(|name| name.contains("_ladle")));
}

#[test]
fn a_late_recovery_keeps_the_files_of_a_run_whose_snapshot_has_expired() {
    let lake = Lake::new(ITEMS);
    lake.import("--table-property history.expire.max-snapshot-age-ms=1").succeeds();
    let import = format!("import {} --table t --target-dir lake/t --format iceberg --append", lake.database.login());
    // The second rename is that of the hint, after the commit.
    let strace = "-f -D -o trace -e trace=rename,renameat -e inject=rename,renameat:signal=KILL:when=2";
    let line = format!("{strace} '{}' {import}", env!("CARGO_BIN_EXE_ladle"));
    assert_eq!(Invocation::new("strace", &line, &lake.workspace.path("")).run().code, None);
    lake.ladle(&import).env("XDG_STATE_HOME", lake.workspace.path("elsewhere")).run().succeeds();
    assert_eq!(lake.operations("t").len(), 1);
    lake.import("--append").fails_with("it committed its 100 rows");
    assert_eq!(lake.rows("t").len(), 300);
}
