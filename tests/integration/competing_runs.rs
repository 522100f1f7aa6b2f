//! Several runs on one folder. A node is a state folder of its own, so no run sees another node's journal.

use std::fs;

use nix::sys::signal::Signal;

use crate::released::stores::unpack;
use crate::support::{Database, Gate, Invocation, Outcome, Running, Workspace, wait_until};

const REPLACE: &str = "--delete-target-dir";
const MERGE: &str = "--incremental lastmodified --check-column at --merge-key id";

struct Site {
    database: Database,
    workspace: Workspace,
}

impl Site {
    /// The folder `out` has the ids 1 and 2, in two files. The table has 1 to 6.
    fn new() -> Self {
        let site = Self { database: Database::sqlite().with_rows(6), workspace: Workspace::new() };
        site.database.execute("ALTER TABLE t ADD at timestamp DEFAULT '2020-01-01 00:00:00'");
        site.import("a", "", 1).succeeds();
        site
    }

    /// An import of the ids `first` and the next.
    fn line(&self, flags: &str, first: u32) -> String {
        let rows = format!("--table t --columns id,v -m 2 --where 'id BETWEEN {first} AND {first} + 1'");
        format!("import {} {rows} --target-dir out {flags}", self.database.login())
    }

    fn on(&self, node: &str, line: &str) -> Invocation {
        self.workspace.ladle(line).env("XDG_STATE_HOME", self.workspace.path(node))
    }

    fn import(&self, node: &str, flags: &str, first: u32) -> Outcome {
        self.on(node, &self.line(flags, first)).run()
    }

    /// Runs on node `a`, and gets a signal at its main thread's nth `call`. KILL comes before the call, and STOP after it.
    fn signalled(&self, line: &str, signal: &str, call: &str, nth: usize) -> Running {
        let strace = format!("-D -o trace -e trace={call} -e inject={call}:signal={signal}:when={nth}");
        let line = format!("{strace} '{}' {line}", env!("CARGO_BIN_EXE_ladle"));
        let strace = Invocation::new("strace", &line, &self.workspace.path(""));
        strace.env("XDG_STATE_HOME", self.workspace.path("a")).spawn()
    }

    fn is_killed(&self, line: &str, call: &str, nth: usize) -> bool {
        let outcome = self.signalled(line, "KILL", call, nth).wait();
        if outcome.code.is_some() {
            outcome.succeeds();
        }
        outcome.code.is_none()
    }

    fn paused_after_rename(&self, line: &str, nth: usize) -> Running {
        self.paused_after(line, "renameat2", nth)
    }

    fn paused_after(&self, line: &str, call: &str, nth: usize) -> Running {
        let run = self.signalled(line, "STOP", call, nth);
        let trace = || fs::read_to_string(self.workspace.path("trace")).unwrap_or_default();
        wait_until("the run has paused", || trace().contains("stopped by SIGSTOP"));
        run
    }

    fn waiting(&self, line: &str) -> Running {
        let run = self.on("b", line).spawn();
        wait_until("the run waits", || run.output().contains("Waiting up to 600 seconds"));
        run
    }

    fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(self.workspace.path("out")).unwrap();
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
    }

    fn ids(&self) -> Vec<u32> {
        let mut ids = Vec::new();
        for name in self.names().iter().filter(|name| name.starts_with("part-")) {
            let text = fs::read_to_string(self.workspace.path("out").join(name)).unwrap();
            ids.extend(text.lines().map(|line| line.split(',').next().unwrap().parse::<u32>().unwrap()));
        }
        ids.sort_unstable();
        ids
    }

    #[track_caller]
    fn holds(&self, ids: &[u32]) {
        assert_eq!(self.ids(), ids);
        self.workspace.run("verify --target-dir out").succeeds();
        let paths = self.workspace.tree("");
        assert!(paths.iter().all(|path| !path.contains(".ladle-")), "{paths:?}");
    }
}

#[test]
fn a_second_run_waits_for_a_commit_and_then_adds_to_it_or_replaces_it() {
    for (flags, ids) in [(MERGE, &[1, 2, 3, 4, 5, 6][..]), ("--append", &[1, 2, 3, 4, 5, 6]), (REPLACE, &[5, 6])] {
        // The first rename is the manifest's, inside the stage.
        for nth in [1, 3] {
            let site = Site::new();
            let first = site.paused_after_rename(&site.line(flags, 3), nth);
            let second = site.waiting(&site.line(flags, 5));
            first.signal(Signal::SIGCONT);
            first.wait().succeeds();
            second.wait().succeeds();
            site.holds(ids);
        }
    }
}

#[test]
fn a_run_that_has_waited_its_time_for_the_lock_fails_and_changes_nothing() {
    let site = Site::new();
    site.database.execute("CREATE TABLE u(id int, v int)");
    let first = site.paused_after_rename(&site.line(REPLACE, 3), 3);
    let export = format!("export {} --table u --export-dir out", site.database.login());
    for line in [site.line("--append", 5), export, "verify --target-dir out".to_owned()] {
        let second = site.on("b", &format!("{line} --wait-for-lock 1")).run();
        second.fails_with("locked for 1 seconds").says("raise --wait-for-lock").never_says("Starting again");
    }
    first.signal(Signal::SIGCONT);
    first.wait().succeeds();
    site.holds(&[3, 4]);
    assert_eq!(site.database.rows("SELECT count(*) FROM u"), ["0"]);
}

#[test]
fn a_lock_expiry_that_is_out_of_range_is_refused() {
    let site = Site::new();
    let setting = "<property><name>ladle.lock.expiry.seconds</name><value>1</value></property>";
    site.workspace.write("conf/core-site.xml", format!("<configuration>{setting}</configuration>"));
    let import = site.on("a", &site.line(REPLACE, 3)).env("HADOOP_CONF_DIR", site.workspace.path("conf"));
    import.run().fails_with("ladle.lock.expiry.seconds cannot be").says("2 to 3600");
    site.holds(&[1, 2]);
}

#[test]
fn of_two_runs_that_create_a_folder_the_later_adds_to_it() {
    for flags in [MERGE, "--append"] {
        let site = Site::new();
        fs::remove_dir_all(site.workspace.path("out")).unwrap();
        let first = site.paused_after_rename(&site.line(flags, 3), 1);
        site.import("b", flags, 5).succeeds();
        first.signal(Signal::SIGCONT);
        first.wait().succeeds().says("another run has just created");
        site.holds(&[3, 4, 5, 6]);
    }
}

#[test]
#[ignore = "slow"]
fn another_node_settles_a_run_that_was_killed_at_any_step_and_its_own_node_learns_the_outcome() {
    for (flags, committed) in [(MERGE, &[1, 2, 3, 4][..]), ("--append", &[1, 2, 3, 4]), (REPLACE, &[3, 4])] {
        let mut outcomes = [0, 0];
        for call in ["renameat2", "fsync"] {
            for nth in 1.. {
                let site = Site::new();
                if !site.is_killed(&site.line(flags, 3), call, nth) {
                    break;
                }
                site.import("b", MERGE, 5).succeeds();
                assert!(
                    site.names()
                        .iter()
                        .all(|name| name == ".manifests" || site.workspace.path("out").join(name).is_file()),
                    "{flags}, {call} {nth}: {:?}",
                    site.names()
                );
                let next = site.import("a", "", 1);
                let has_committed = next.fails_with("already exists").output().contains("it committed its 2 rows");
                next.never_says("may have committed");
                outcomes[usize::from(has_committed)] += 1;
                site.holds(&[if has_committed { committed } else { &[1, 2] }, &[5, 6]].concat());
            }
        }
        assert!(outcomes[0] > 3 && outcomes[1] > 0, "{flags}: {outcomes:?}");
    }
}

#[test]
fn a_run_that_is_killed_while_it_settles_another_loses_nothing() {
    for nth in 1.. {
        let site = Site::new();
        assert!(site.is_killed(&site.line(REPLACE, 3), "renameat2", 8));
        fs::rename(site.workspace.path("a"), site.workspace.path("first")).unwrap();
        if !site.is_killed(&site.line("--append", 5), "renameat2", nth) {
            assert!(nth > 8);
            break;
        }
        site.import("b", "--append", 5).succeeds();
        for node in ["first", "a"] {
            site.import(node, "", 1).fails_with("already exists").never_says("committed its");
        }
        site.holds(&[1, 2, 5, 6]);
    }
}

#[test]
fn a_saved_job_that_was_killed_leaves_a_reload_by_hand_alone() {
    let site = Site::new();
    let flags = "--table t --columns id,v -m 2 --target-dir out --incremental append --check-column id --last-value 2";
    site.workspace.run(&format!("job --create j -- import {} {flags}", site.database.login())).succeeds();
    assert!(site.is_killed("job --exec j", "renameat2", 4));
    site.workspace
        .import(&site.database, "--table t --columns id,v -m 6 --target-dir out --delete-target-dir")
        .succeeds();
    site.database.execute("INSERT INTO t(id, v) VALUES (7, 0)");
    site.workspace.run("job --exec j -- --last-value 6").succeeds();
    site.holds(&[1, 2, 3, 4, 5, 6, 7]);
}

#[test]
fn undoing_a_commit_leaves_a_file_that_has_taken_the_place_of_its_own() {
    let site = Site::new();
    assert!(site.is_killed(&site.line("--append", 3), "renameat2", 4));
    assert_eq!(site.ids(), [1, 2, 3]);
    site.workspace.write("out/part-m-00002", "99,0\n");
    site.import("a", "", 1).fails_with("already exists").says("It changed nothing");
    assert_eq!(site.ids(), [1, 2, 99]);
}

#[test]
fn the_last_releases_journal_undoes_nothing_of_a_later_run() {
    for folder in ["killed-appending", "killed-replacing"] {
        let site = Site { database: Database::sqlite().with_rows(4), workspace: Workspace::new() };
        unpack("home", &site.workspace);
        let import = format!("import {} --table t -m 4 --target-dir {folder}", site.database.login());
        site.on("b", &format!("{import} {REPLACE}")).run().succeeds();
        site.workspace.run(&import).fails_with("already exists").says("An earlier run");
        site.workspace.run(&format!("verify --target-dir {folder}")).succeeds().says("4 records");
        let kept = site.workspace.tree(folder).into_iter().any(|path| path.ends_with("/0-part-m-00001"));
        assert_eq!(kept, folder == "killed-replacing");
    }
}

#[test]
fn a_run_that_has_lost_its_lock_starts_again() {
    for nth in [1, 3] {
        let site = Site::new();
        let first = site.paused_after_rename(&site.line(MERGE, 3), nth);
        // As a run on another machine does with a lock that has not been renewed.
        let lock = site.names().into_iter().find(|name| name.ends_with(".lock")).unwrap();
        fs::remove_file(site.workspace.path("out").join(lock)).unwrap();
        site.import("b", MERGE, 5).succeeds();
        first.signal(Signal::SIGCONT);
        first.wait().succeeds().says("Starting again");
        site.holds(&[1, 2, 3, 4, 5, 6]);
    }
}

#[test]
fn a_merge_starts_again_if_another_program_has_changed_a_file_that_it_has_read() {
    let site = Site::new();
    fs::remove_dir_all(site.workspace.path("out/.manifests")).unwrap();
    // The first sync is the journal's and the second the merged file's.
    let merge = site.paused_after(&site.line(MERGE, 3), "fdatasync", 2);
    site.workspace.write("out/part-m-00001", "2,0\n99,0\n");
    merge.signal(Signal::SIGCONT);
    merge.wait().succeeds().says("changed or removed during the merge");
    site.holds(&[1, 2, 3, 4, 99]);
}

#[test]
fn readers_wait_for_a_commit_and_refuse_one_that_was_cut_off() {
    let site = Site::new();
    site.database.execute("CREATE TABLE u(id int, v int)");
    let export = |path| format!("export {} --table u --export-dir {path}", site.database.login());
    let import = site.paused_after_rename(&site.line(REPLACE, 3), 7);
    let reader = site.waiting(&export("out"));
    import.signal(Signal::SIGCONT);
    import.wait().succeeds();
    reader.wait().succeeds();
    assert_eq!(site.database.rows("SELECT id FROM u ORDER BY 1"), ["3", "4"]);

    assert!(site.is_killed(&site.line(REPLACE, 5), "renameat2", 4));
    let before = site.workspace.tree("out");
    for line in [export("out"), export("out/*"), "verify --target-dir out".to_owned()] {
        site.on("b", &line).run().fails_with("a run was cut off while it committed");
    }
    site.import("b", &format!("{MERGE} --dry-run"), 5).succeeds();
    assert_eq!(site.workspace.tree("out"), before);
}

#[test]
fn an_export_fails_if_its_files_are_replaced_halfway_even_without_manifests() {
    let site = Site { database: Database::postgres().with_rows(GATED_ROWS), workspace: Workspace::new() };
    site.database.execute("CREATE TABLE u(id int, v int)");
    let import = format!("-D ladle.manifest=false --table t -m 2 --target-dir out {REPLACE}");
    site.workspace.import(&site.database, &import).succeeds();
    let flags = "--table u --export-dir out -m 1 --max-rows-per-second 2000";
    let export = site.on("b", &format!("export {} {flags}", site.database.login())).spawn();
    wait_until("the files are listed", || export.output().contains("Reading 2 files"));
    export.signal(Signal::SIGSTOP);
    site.workspace.import(&site.database, &import).succeeds();
    export.signal(Signal::SIGCONT);
    export.wait().fails_with("has changed since the run listed it");
    assert_eq!(site.database.rows("SELECT count(*) FROM u"), ["0"]);
}

/// Enough for a file to be staged before the last row is read.
const GATED_ROWS: usize = 20_000;

fn gated_append(site: &Site, node: &str, flags: &str) -> Running {
    let line = format!("import {} --table t --where 'gate(id)' -m 1 --target-dir out --append", site.database.login());
    let staged = || site.workspace.tree("").iter().filter(|path| path.contains("/new/part-")).count();
    let before = staged();
    let run = site.on(node, &format!("{line} {flags}")).spawn();
    wait_until("a file is staged", || staged() > before);
    run
}

#[test]
fn no_run_takes_the_splits_of_a_resumable_run_that_is_alive() {
    let site = Site { database: Database::postgres().with_rows(GATED_ROWS), workspace: Workspace::new() };
    fs::create_dir(site.workspace.path("out")).unwrap();
    let gate = Gate::close(&site.database, GATED_ROWS - 10);
    let runs = [("a", "--resume"), ("b", "--resume"), ("c", "")].map(|(node, flags)| gated_append(&site, node, flags));
    drop(gate);
    for run in runs {
        run.wait().succeeds();
    }
    site.holds(&(1..=GATED_ROWS as u32).flat_map(|id| [id; 3]).collect::<Vec<_>>());
}

#[test]
fn a_dead_runs_stage_hides_no_new_file_and_goes_with_any_nodes_next_import() {
    for target_exists in [false, true] {
        let site = Site { database: Database::postgres().with_rows(GATED_ROWS), workspace: Workspace::new() };
        if target_exists {
            fs::create_dir(site.workspace.path("out")).unwrap();
        }
        let gate = Gate::close(&site.database, GATED_ROWS - 10);
        let killed = gated_append(&site, "a", "");
        killed.signal(Signal::SIGKILL);
        assert_eq!(killed.wait().code, None);
        drop(gate);
        if target_exists {
            site.workspace.write("out/late", "7,0\n");
            let format = serde_json::json!({ "kind": "sqoop2_csv", "null_token": "NULL" });
            let source = serde_json::json!({ "kind": "files", "url": "out", "format": format, "changed_after": 0 });
            let sink = serde_json::json!({ "kind": "files", "url": "copy", "format": format });
            site.workspace.write("spec", serde_json::json!({ "source": source, "sink": sink }).to_string());
            site.on("b", "run spec").run().succeeds();
            site.workspace.dataset("copy").has_lines(["7,0"]);
            fs::remove_file(site.workspace.path("out/late")).unwrap();
        }
        site.import("b", "--append", 1).succeeds().says("a run that died");
        site.holds(&[1, 2]);
    }
}

#[test]
fn a_slow_run_starts_again_rather_than_replace_the_rows_of_a_quicker_one() {
    for (slow_flags, quick_flags) in
        [(REPLACE, "--incremental append --check-column id --last-value 2"), (MERGE, MERGE)]
    {
        let site = Site { database: Database::postgres().with_rows(2), workspace: Workspace::new() };
        site.database.execute("ALTER TABLE t ADD at timestamp DEFAULT '2020-01-01 00:00:00'");
        let line = |flags: &str| {
            format!("import {} --table t --columns id,v -m 1 --target-dir out {flags}", site.database.login())
        };
        site.on("a", &line("")).run().succeeds();
        let mut gate = site.database.session();
        gate.execute("SELECT pg_advisory_lock(7)");
        // Only the statement that reads the rows has the snapshot's isolation level.
        let held =
            "current_setting('transaction_isolation') = 'read committed' OR pg_advisory_xact_lock_shared(7)::text = ''";
        let slow = site.on("b", &line(&format!("{slow_flags} --where \"{held}\""))).spawn();
        let waiting = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'";
        wait_until("the slow run has its snapshot", || !site.database.rows(waiting).is_empty());
        site.database.execute("UPDATE t SET v = 1; INSERT INTO t(id, v) VALUES (3, 1)");
        site.on("a", &line(quick_flags)).run().succeeds();
        gate.execute("SELECT pg_advisory_unlock(7)");
        slow.wait().succeeds().says("was written after this run began");
        site.workspace.dataset("out").has_lines(["1,1", "2,1", "3,1"]);
    }
}
