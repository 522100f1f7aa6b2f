//! What the shell scripts around Sqoop rely on.

use crate::support::{Database, Workspace};

#[test]
fn under_sqoops_name_the_counters_can_be_cut_from_the_log() {
    let (database, workspace) = (Database::sqlite().with_rows(9), Workspace::new());
    let counter = |line: &str, name: &str| {
        let log = workspace.under_name("sqoop", &format!("{line} {}", database.login())).run().succeeds().output();
        let values: Vec<_> = log.lines().filter_map(|line| line.trim_start().strip_prefix(name)).collect();
        values.concat()
    };
    assert_eq!(counter("import --table t", "Map output records="), "9");
    assert_eq!(counter("import --table t --target-dir out", "FILE: Number of bytes written="), "36");
    database.execute("DELETE FROM t");
    assert_eq!(counter("export --table t --export-dir out", "Map input records="), "9");
}

#[test]
fn under_sqoops_name_the_record_class_is_left_in_the_working_folder() {
    let (database, workspace) = (Database::sqlite().with_rows(2), Workspace::new());
    let sqoop = |line: &str| workspace.under_name("sqoop", &format!("{line} {}", database.login())).run();
    let source = |name: &str| std::fs::read_to_string(workspace.path(name)).unwrap_or_default();
    workspace.import(&database, "--table t --target-dir plain").succeeds();
    sqoop("import --table t --dry-run").succeeds();
    assert_eq!(source("t.java"), "");
    sqoop("import --table t").succeeds();
    assert!(source("t.java").contains("public class t "));
    sqoop("import --query 'SELECT 1 AS n WHERE $CONDITIONS' -m 1 --target-dir q").succeeds();
    assert!(source("QueryResult.java").contains("public class QueryResult "));

    workspace.write("t.java", "edited");
    sqoop("import --table t --target-dir again").succeeds();
    assert_eq!(source("t.java"), "edited");
}

#[test]
fn spare_fields_stop_an_export_unless_that_loss_is_accepted() {
    let (database, workspace) = (Database::sqlite().with_rows(0), Workspace::new());
    workspace.write("in/rows", "1,5,2026-12-30\n2,6\n3,7,x,y\n");
    let export = |flags: &str| workspace.export(&database, &format!("--table t --export-dir in {flags}"));
    for flags in ["", "--columns id,v", "--accept dropped-column"] {
        export(flags).fails_with("line 1").says("--accept spare-fields");
    }
    assert!(export("--dry-run --scan").output().contains("in 2 rows, the fields past the last column are left out"));
    assert_eq!(database.rows("SELECT count(*) FROM t"), ["0"]);
    export("--accept spare-fields").succeeds().says("in 2 rows");
    assert_eq!(database.rows("SELECT * FROM t"), ["1|5", "2|6", "3|7"]);
}

#[test]
fn a_query_may_end_as_it_does_in_an_editor() {
    for database in Database::of_each_kind().map(|database| database.with_rows(4)) {
        for ending in [";", " -- all of them", "; -- all of them", " ;\n/* all; */\n"] {
            let workspace = Workspace::new();
            let query = format!("--query 'SELECT id FROM t WHERE $CONDITIONS{ending}' --split-by id");
            workspace.import(&database, &format!("{query} -m 2 --target-dir out")).succeeds();
            workspace.dataset("out").has_lines(["1", "2", "3", "4"]);
        }
    }
}

#[test]
fn messages_use_the_words_of_the_flags() {
    let (database, workspace) = (Database::sqlite().with_rows(0), Workspace::new());
    workspace.import(&database, "--table t --partition-by v").fails_with("--hive-import --external-table-dir DIR");
    workspace.write("in/rows", "1\u{1}2\n");
    workspace.export(&database, "--table t --export-dir in").fails_with(r#""1\0012""#);
}

#[test]
fn a_random_split_key_repeats_no_row() {
    let (database, workspace) = (Database::sqlite().with_rows(200), Workspace::new());
    workspace
        .import(&database, "--table t --split-by 'abs(random() % 4)' -m 4")
        .succeeds()
        .says("RANDOM in the split key");
    workspace.dataset("t").has_lines((1..=200).map(|id| format!("{id},0")));
}
