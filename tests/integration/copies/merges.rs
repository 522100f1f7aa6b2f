//! The mode merge, which leaves the target equal to its source after reading only changed rows and keys.

use serde_json::{Value, json};

use super::{ladle, run_job, url};
use crate::support::{Database, Outcome, Workspace};

const OLD: &str = "'2020-01-01 00:00:00'";
const MERGED: &str = "mode: merge\ntables: {'*': {watermark: at}}";

/// Rows that are long past, with the keys 1 to 1,000.
fn thousand(database: Database, key_type: &str) -> Database {
    let time = if database.is_mariadb() { "datetime(6)" } else { "timestamp" };
    database.execute(&format!("CREATE TABLE t(id {key_type} PRIMARY KEY, v int, at {time})"));
    let rows: Vec<_> = (1..=1000).map(|id| format!("('{id}', 0, {OLD})")).collect();
    database.execute(&format!("INSERT INTO t VALUES {}", rows.join(", ")));
    database
}

fn now(database: &Database) -> &'static str {
    if database.is_mariadb() { "now(6)" } else { "current_timestamp" }
}

/// Runs the job that `run_job` has written once more, and then verifies it.
#[track_caller]
fn merge_again(workspace: &Workspace) -> (Value, Outcome) {
    let outcome = ladle(workspace, "run job.yaml --json --verbose");
    let summary: Value = serde_json::from_str(&outcome.succeeds().stdout).unwrap();
    ladle(workspace, "verify job.yaml").succeeds();
    let changes = |table: &Value| json!([table["change"], table["rows"], table["deleted_rows"]]);
    (summary["tables"].as_array().unwrap().iter().map(changes).collect(), outcome)
}

fn pairs() -> [(Database, Option<Database>); 4] {
    [
        (Database::postgres(), None),
        (Database::postgres(), Some(Database::mariadb())),
        (Database::mariadb(), Some(Database::sqlite())),
        (Database::sqlite(), Some(Database::postgres())),
    ]
}

fn address(target: Option<&Database>) -> String {
    target.map_or_else(|| "./lake".to_owned(), url)
}

#[test]
fn only_the_ranges_of_keys_that_differ_are_compared() {
    for (source, target) in pairs() {
        let (source, workspace) = (thousand(source, "int"), Workspace::new());
        run_job(&workspace, &source, &address(target.as_ref()), MERGED).succeeds();
        let (changes, outcome) = merge_again(&workspace);
        assert_eq!(changes, json!([["unchanged", 0, 0]]));
        outcome.never_says("that were compared");

        let now = now(&source);
        source.execute(&format!(
            "DELETE FROM t WHERE id IN (1, 501, 1000); UPDATE t SET v = 1, at = {now} WHERE id = 7;
             INSERT INTO t VALUES (-5, 2, {now})"
        ));
        let (changes, outcome) = merge_again(&workspace);
        assert_eq!(changes, json!([["merged", 2, 3]]), "{}", source.url());
        // The ranges are -3 to 3, and 500 to 503.
        outcome.says("that were compared: 5");
        assert_eq!(
            target.map(|target| target.rows("SELECT count(*), sum(v) FROM t")).unwrap_or_else(|| {
                let records = workspace.dataset("lake/t").records;
                let sum: u32 = records.iter().map(|row| row.split('|').nth(1).unwrap().parse::<u32>().unwrap()).sum();
                vec![format!("{}|{sum}", records.len())]
            }),
            ["998|3"]
        );
    }
}

#[test]
fn keys_of_text_are_all_compared() {
    for (source, target) in pairs() {
        let (source, workspace) = (thousand(source, "varchar(200)"), Workspace::new());
        run_job(&workspace, &source, &address(target.as_ref()), MERGED).succeeds();
        source.execute("DELETE FROM t WHERE id LIKE '%00'");
        let (changes, outcome) = merge_again(&workspace);
        assert_eq!(changes, json!([["merged", 0, 10]]));
        outcome.says("that were compared: 990");
    }
}

#[test]
fn each_format_loses_the_deleted_rows_of_a_key_of_several_columns() {
    let source = Database::postgres();
    source.execute(&format!(
        "CREATE TABLE t(day date, n numeric(6,2), u uuid, at timestamp, PRIMARY KEY (day, n, u));
         INSERT INTO t SELECT '2020-02-02', n / 4.0, md5(n::text)::uuid, {OLD} FROM generate_series(1, 9) AS n;
         CREATE TABLE u(a smallint, b bigint, at timestamp, PRIMARY KEY (a, b));
         INSERT INTO u SELECT 1, -n, {OLD} FROM generate_series(1, 9) AS n"
    ));
    let workspaces = ["parquet", "avro", "orc", "csv", "jsonl"].map(|format| {
        let workspace = Workspace::new();
        run_job(&workspace, &source, &format!("./lake', format: '{format}"), MERGED).succeeds();
        workspace
    });
    source.execute("DELETE FROM t WHERE n = 0.5; DELETE FROM u WHERE b = -3");
    for workspace in workspaces {
        assert_eq!(merge_again(&workspace).0, json!([["merged", 0, 1], ["merged", 0, 1]]));
    }
}

#[test]
fn rows_that_the_watermark_does_not_show_still_arrive() {
    for (source, target) in pairs() {
        let (source, workspace) = (thousand(source, "int"), Workspace::new());
        source.execute(&format!(
            "INSERT INTO t VALUES (2000, 0, '2100-01-01 00:00:00'), (2001, 0, NULL); UPDATE t SET at = {} WHERE id < 1001",
            now(&source)
        ));
        run_job(&workspace, &source, &address(target.as_ref()), MERGED).succeeds();
        merge_again(&workspace).1.never_says("Starting again");

        // The job's own work is undone behind its back.
        match &target {
            Some(target) => target.execute("DELETE FROM t WHERE id = 5"),
            None => std::fs::write(workspace.path("lake/t/more.parquet"), "").unwrap(),
        }
        merge_again(&workspace).1.says("all rows of table \"t\"");
    }
}

/// The lookback window of each run covers only the highest 25,000 rows.
#[test]
fn a_back_dated_parent_is_loaded_before_its_new_child() {
    let (source, target, workspace) = (thousand(Database::postgres(), "int"), Database::postgres(), Workspace::new());
    source.execute(&format!(
        "INSERT INTO t SELECT n, 0, now() - n * interval '1 ms' FROM generate_series(1001, 27000) AS n;
         CREATE TABLE u(id int PRIMARY KEY, t int REFERENCES t, at timestamp); INSERT INTO u VALUES (1, 1, {OLD})"
    ));
    for target in ["./lake".to_owned(), url(&target)] {
        run_job(&workspace, &source, &target, MERGED).succeeds();
        source.execute(
            "INSERT INTO t SELECT min(id) - 1, 0, '1999-01-01' FROM t; INSERT INTO u SELECT min(id) - 9, min(id), now() FROM t",
        );
        merge_again(&workspace).1.says("Starting again with all rows of table \"t\"");
    }
}

#[test]
fn rows_go_in_an_order_that_keys_and_unique_values_allow() {
    let schema = |database: &Database, action: &str| {
        let time = if database.is_mariadb() { "datetime(6)" } else { "timestamp" };
        database.execute(&format!(
            "CREATE TABLE teams(id int PRIMARY KEY, at {time});
             CREATE TABLE people(id int PRIMARY KEY, email varchar(9) UNIQUE, team int, at {time},
                                 FOREIGN KEY (team) REFERENCES teams(id) ON DELETE {action});
             CREATE TABLE notes(id int PRIMARY KEY, person int, at {time},
                                FOREIGN KEY (person) REFERENCES people(id) ON DELETE {action})"
        ));
    };
    let targets = [
        (Database::postgres(), "RESTRICT"),
        (Database::postgres(), "CASCADE"),
        (Database::mariadb(), "CASCADE"),
        (Database::sqlite(), "RESTRICT"),
    ];
    for (target, action) in targets {
        let (source, workspace) = (Database::postgres(), Workspace::new());
        schema(&source, "NO ACTION");
        schema(&target, action);
        source.execute(&format!(
            "INSERT INTO teams VALUES (1, {OLD}), (2, {OLD}); INSERT INTO people VALUES (1, 'a', 1, {OLD}), (2, 'b', 2, {OLD});
             INSERT INTO notes VALUES (1, 1, {OLD}), (2, 2, {OLD})"
        ));
        run_job(&workspace, &source, &url(&target), MERGED).succeeds();
        // One person leaves a team that ends, and a new one takes the address of one that has gone.
        source.execute(
            "INSERT INTO teams VALUES (3, now()); UPDATE people SET team = 3, at = now() WHERE id = 1; DELETE FROM teams WHERE id = 1;
             DELETE FROM notes WHERE id = 2; DELETE FROM people WHERE id = 2; INSERT INTO people VALUES (3, 'b', 2, now())",
        );
        merge_again(&workspace).1.says("merged");
        assert_eq!(target.rows("SELECT id, email, team FROM people ORDER BY id"), ["1|a|3", "3|b|2"], "{action}");
        assert_eq!(
            target.rows("SELECT id FROM teams UNION ALL SELECT 10 + id FROM notes ORDER BY 1"),
            ["2", "3", "11"]
        );
    }
}

#[test]
fn no_row_of_a_table_outside_the_job_is_deleted_or_orphaned() {
    for target in Database::of_each_kind() {
        let (source, workspace) = (thousand(Database::sqlite(), "int"), Workspace::new());
        run_job(&workspace, &source, &url(&target), MERGED).succeeds();
        target.execute(
            "CREATE TABLE mine(t bigint, FOREIGN KEY (t) REFERENCES t(id) ON DELETE CASCADE); INSERT INTO mine VALUES (5)",
        );
        source.execute("DELETE FROM t WHERE id = 5");
        ladle(&workspace, "run job.yaml").fails_with("mine");
        assert_eq!(target.rows("SELECT count(*) FROM mine JOIN t ON t.id = mine.t"), ["1"]);
    }
}

#[test]
fn the_guards_count_the_rows_that_stay() {
    let target = Database::postgres();
    for target in ["./lake".to_owned(), url(&target)] {
        let (source, workspace) = (thousand(Database::postgres(), "int"), Workspace::new());
        let run = |settings: &str| {
            run_job(&workspace, &source, &target, &format!("tables: {{t: {{mode: merge, watermark: at, {settings}}}}}"))
        };
        run("start_after: 5").fails_with("Leave out `start_after`");
        run("").succeeds();
        source.execute("DELETE FROM t WHERE id > 800");
        run("max_shrink_percent: 19").fails_with("from 1000 rows to 800");
        run("min_rows: 800, max_shrink_percent: 20").succeeds().says("merged, 200 deleted");
        source.execute("DELETE FROM t");
        run("").fails_with("the source has no rows");
        run("min_rows: 0").succeeds().says("800 deleted");
    }
}

#[test]
fn a_key_that_repeats_stops_the_run_and_an_upsert_keeps_deleted_rows() {
    let (source, target, workspace) = (thousand(Database::sqlite(), "int"), Database::postgres(), Workspace::new());
    run_job(&workspace, &source, &url(&target), "tables: {t: {mode: merge, key: [v]}}")
        .fails_with("the source has 1000 rows, and the merged table would have 1");

    let upsert = "tables: {t: {mode: upsert, watermark: at}}";
    run_job(&workspace, &source, "./lake", upsert).succeeds();
    source.execute("DELETE FROM t WHERE id = 1");
    run_job(&workspace, &source, "./lake", upsert).succeeds();
    assert_eq!(workspace.dataset("lake/t").records.len(), 1000);
}

#[test]
fn a_hash_is_not_hashed_again_when_its_file_is_rewritten() {
    for format in ["csv", "jsonl"] {
        let (source, workspace) = (thousand(Database::postgres(), "int"), Workspace::new());
        let job = "mask_key: {env: MASK_KEY}\ntables: {t: {mode: merge, watermark: at, mask: {id: hash}}}";
        run_job(&workspace, &source, &format!("./lake', format: '{format}"), job).succeeds();
        source.execute("UPDATE t SET at = now() WHERE id = 1; DELETE FROM t WHERE id = 2");
        assert_eq!(merge_again(&workspace).0, json!([["merged", 1, 1]]));
    }
}

#[test]
fn children_move_away_from_a_deleted_parent_in_tables_that_the_job_has_made() {
    for rejects in ["", "\nsafeguards: {rejects: {limit: 1, url: rejects}}"] {
        let (source, target, workspace) =
            (thousand(Database::postgres(), "int"), Database::postgres(), Workspace::new());
        source.execute(&format!(
            "CREATE TABLE u(id int PRIMARY KEY, t int REFERENCES t, at timestamp); INSERT INTO u VALUES (1, 2, {OLD})"
        ));
        run_job(&workspace, &source, &url(&target), &format!("{MERGED}{rejects}")).succeeds();
        source.execute("UPDATE u SET t = 1, at = now(); DELETE FROM t WHERE id = 2");
        assert_eq!(merge_again(&workspace).0, json!([["merged", 0, 1], ["merged", 1, 0]]));
    }
}

#[test]
fn a_key_gets_its_new_letter_case() {
    let (source, target, workspace) = (Database::mariadb(), Database::mariadb(), Workspace::new());
    source.execute(&format!(
        "CREATE TABLE t(id varchar(9) PRIMARY KEY, at datetime(6)); INSERT INTO t VALUES ('a', {OLD})"
    ));
    run_job(&workspace, &source, &url(&target), MERGED).succeeds();
    source.execute("UPDATE t SET id = 'A', at = now(6)");
    ladle(&workspace, "run job.yaml").succeeds();
    assert_eq!(target.rows("SELECT id FROM t"), ["A"]);
}

#[test]
fn a_checkpoint_does_not_outlive_another_load_or_its_highest_row() {
    let (source, target, workspace) = (thousand(Database::postgres(), "int"), Database::postgres(), Workspace::new());
    for value in ["v", "v + 1", "v"] {
        let query = format!("query: 'SELECT id, {value} AS v FROM t WHERE $CONDITIONS', split_by: id");
        let job = format!("tables: {{t: {{mode: merge, key: [id], watermark: id, incremental: append, {query}}}}}");
        run_job(&workspace, &source, &url(&target), &job).succeeds();
    }
    assert_eq!(target.rows("SELECT sum(v) FROM t"), ["0"]);

    source.execute("DELETE FROM t WHERE id = 1000");
    assert_eq!(merge_again(&workspace).0, json!([["merged", 999, 1]]));
}

#[test]
fn a_folder_takes_no_null_key_that_would_stop_each_later_run() {
    for mode in ["merge", "upsert"] {
        let (source, workspace) = (Database::sqlite(), Workspace::new());
        source.execute("CREATE TABLE t(k int, v int); INSERT INTO t VALUES (1, 1), (NULL, 2)");
        let job = format!("tables: {{t: {{mode: {mode}, key: [k], watermark: v, incremental: append}}}}");
        let run = || run_job(&workspace, &source, "./lake", &job);
        run().fails_with("a merge key cannot be NULL");
        source.execute("UPDATE t SET k = v");
        run().succeeds();
        source.execute("UPDATE t SET v = 3 WHERE k = 1");
        run().succeeds();
        let mut records = workspace.dataset("lake/t").records;
        records.sort();
        assert_eq!(records, ["1|3", "2|2"]);
    }
}
