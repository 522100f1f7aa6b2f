//! Fifty tables, each the child of the one before, are copied while a writer changes them all.

use std::collections::HashSet;
use std::thread;

use super::{copy, ladle, run_job, url};
use crate::support::{Database, Workspace, pyarrow};

pub const TABLES: usize = 50;

pub fn chain(database: Database) -> Database {
    let table = |n: usize| {
        let parent = if n > 0 { format!(", FOREIGN KEY (id) REFERENCES t{}(id)", n - 1) } else { String::new() };
        format!("CREATE TABLE t{n}(id int PRIMARY KEY, v int{parent}); INSERT INTO t{n} VALUES (0, 0), (1, 0);")
    };
    database.execute(&(0..TABLES).map(table).collect::<String>());
    database
}

/// One transaction, after which all tables are equal again.
pub fn change(round: usize) -> String {
    let next = round + 1;
    let inserts = (0..TABLES).map(|n| format!("INSERT INTO t{n} VALUES ({next}, 0); UPDATE t{n} SET v = {next};"));
    let deletes = (0..TABLES).rev().map(|n| format!("DELETE FROM t{n} WHERE id = {round};"));
    format!("BEGIN; {} COMMIT", inserts.chain(deletes).collect::<String>())
}

/// How many of the tables differ from each other.
fn versions_in(workspace: &Workspace, folder: &str) -> usize {
    let tables = format!("str(pq.read_table(f'{folder}/t{{n}}').sort_by('id').to_pylist()) for n in range({TABLES})");
    pyarrow(workspace, &format!("print(len({{{tables}}}))")).trim().parse().unwrap()
}

#[test]
fn every_target_shows_one_moment_of_the_source() {
    let with_wal = Database::sqlite();
    with_wal.execute("PRAGMA journal_mode = WAL");
    let pairs = [
        (Database::postgres(), Database::mariadb()),
        (Database::mariadb(), Database::sqlite()),
        (with_wal, Database::postgres()),
    ];
    for (source, target) in pairs {
        let (source, workspace) = (chain(source), Workspace::new());
        thread::scope(|scope| {
            let copies = scope.spawn(|| {
                copy(&workspace, &source, "./lake", "").succeeds();
                workspace
                    .run(&format!("import-all-tables {} --format parquet --warehouse-dir all", source.login()))
                    .succeeds();
                copy(&workspace, &source, &url(&target), "").succeeds();
            });
            let mut writer = source.session();
            for round in (1..).take_while(|_| !copies.is_finished()) {
                writer.execute(&change(round));
            }
        });
        for folder in ["lake", "all"] {
            assert_eq!(versions_in(&workspace, folder), 1, "{folder} from {}", source.url());
        }
        let selects: Vec<_> = (0..TABLES).map(|n| format!("SELECT id, v FROM t{n}")).collect();
        assert_eq!(target.rows(&selects.join(" UNION ")).len(), 2);

        copy(&workspace, &source, &url(&target), "").succeeds();
        copy(&workspace, &source, &url(&target), "--verify").succeeds();
    }
}

#[test]
fn each_merge_shows_one_moment_of_the_source() {
    run_beside_a_writer("mode: merge, watermark: v, incremental: append", |workspace| {
        ladle(workspace, "verify job.yaml").succeeds();
    });
}

#[test]
fn each_append_adds_one_moment_of_the_source() {
    run_beside_a_writer("mode: append, watermark: id", |workspace| {
        assert_eq!(ladle(workspace, "run job.yaml").succeeds().stdout.matches("unchanged").count(), TABLES);
    });
}

/// Into a folder and each database. `check` follows a last run without the writer.
fn run_beside_a_writer(settings: &str, check: impl Fn(&Workspace)) {
    let source = chain(Database::postgres());
    let mut rounds = 1..;
    for target in [None, Some(Database::postgres()), Some(Database::mariadb()), Some(Database::sqlite())] {
        let workspace = Workspace::new();
        let address = target.as_ref().map_or_else(|| "./lake".to_owned(), url);
        let count_versions = || match &target {
            Some(target) => {
                let rows_of = |n| target.rows(&format!("SELECT id, v FROM t{n} ORDER BY id"));
                (0..TABLES).map(rows_of).collect::<HashSet<_>>().len()
            }
            None => versions_in(&workspace, "lake"),
        };
        run_job(&workspace, &source, &address, &format!("tables: {{'*': {{{settings}}}}}")).succeeds();
        thread::scope(|scope| {
            let run = scope.spawn(|| ladle(&workspace, "run job.yaml").succeeds().stdout.clone());
            let mut writer = source.session();
            while !run.is_finished() {
                writer.execute(&change(rounds.next().unwrap()));
            }
        });
        assert_eq!(count_versions(), 1, "{address}");
        ladle(&workspace, "run job.yaml").succeeds();
        check(&workspace);
    }
}
