//! Rows that an import would miss or repeat.

use super::advised_flag;
use crate::support::{Database, Workspace};

#[test]
fn a_query_gives_the_rows_in_splits_that_it_gives_in_one() {
    for database in Database::of_each_kind().map(|database| database.with_rows(100)) {
        for query in [
            "SELECT id FROM t WHERE $CONDITIONS ORDER BY id DESC LIMIT 8",
            "SELECT id, row_number() OVER (ORDER BY id) AS n FROM t WHERE $CONDITIONS",
            "SELECT min(id) AS id, count(*) AS n FROM t WHERE $CONDITIONS GROUP BY id % 3",
            "SELECT max(id) AS id FROM t WHERE id < 9 AND $CONDITIONS UNION ALL SELECT max(id) FROM t WHERE $CONDITIONS",
            "SELECT id FROM t WHERE id < 9 OR id > 90 AND $CONDITIONS",
            "SELECT id FROM t WHERE id < 3 UNION ALL SELECT id FROM t WHERE $CONDITIONS",
        ] {
            let workspace = Workspace::new();
            let run = workspace.import(&database, &format!("--query '{query}' --split-by id -m 4 --target-dir out"));
            run.succeeds().says("The query is read as one split");
            let wanted = database.rows(&query.replace("$CONDITIONS", "1 = 1"));
            workspace.dataset("out").has_lines(wanted.iter().map(|row| row.replace('|', ",")));
            let bounded =
                format!("--query '{query}' --split-by id --boundary-query 'SELECT 1, 100' --target-dir bounded");
            workspace.import(&database, &bounded).succeeds();
            assert_eq!(workspace.dataset("bounded").records, workspace.dataset("out").records);
        }
    }
}

#[test]
fn a_view_that_draws_its_rows_or_keys_by_chance_repeats_no_row() {
    for database in Database::of_each_kind().map(|database| database.with_rows(200)) {
        let chance = if database.url().contains("mysql") { "rand()" } else { "random()" };
        database.execute(&format!(
            "CREATE VIEW drawn AS SELECT id, {chance} AS k FROM t; CREATE VIEW outer_view AS SELECT id, k FROM drawn;
             CREATE VIEW some_rows AS SELECT id, id AS k FROM t LIMIT 200;
             CREATE VIEW steady AS SELECT id, (SELECT id FROM t u WHERE u.id = t.id LIMIT 1) AS k FROM t"
        ));
        for (rows, said) in [
            ("--table outer_view", "in the view drawn"),
            ("--query 'SELECT id, k FROM outer_view WHERE $CONDITIONS'", "in the view drawn"),
            ("--table some_rows", "LIMIT in the view some_rows"),
            ("--table steady", "splits 4"),
        ] {
            let workspace = Workspace::new();
            workspace.import(&database, &format!("{rows} --split-by k --target-dir out")).succeeds().says(said);
            let records = workspace.dataset("out").records;
            let mut ids: Vec<usize> =
                records.iter().map(|row| row.split(',').next().unwrap().parse().unwrap()).collect();
            ids.sort_unstable();
            assert_eq!(ids, Vec::from_iter(1..=200));
        }
    }
}

#[test]
fn a_key_that_a_query_lacks_or_repeats_is_named() {
    for database in Database::of_each_kind().map(|database| database.with_rows(9)) {
        let import = |columns: &str, flags: &str| {
            let query = format!("SELECT {columns} FROM t a JOIN t b ON a.id = b.id WHERE $CONDITIONS");
            Workspace::new().import(&database, &format!("--query '{query}' --target-dir out {flags}"))
        };
        for flags in ["--split-by a.id", "-m 1 --incremental append --check-column a.id"] {
            import("a.v", flags).fails_with(r#"the query selects no column "id""#);
            if database.is_postgres() {
                import("a.id, b.id", flags).fails_with(r#"the query selects several columns "id""#);
            }
        }
    }
}

#[test]
fn rows_beyond_a_boundary_query_stop_the_run() {
    for database in Database::of_each_kind().map(|database| database.with_rows(10)) {
        let workspace = Workspace::new();
        let import =
            |flags: &str| workspace.import(&database, &format!("--table t --columns id --delete-target-dir {flags}"));
        import("--boundary-query 'SELECT 0, 10'").succeeds().says("Retrieved 10 records.");
        let refusal = import("--boundary-query 'SELECT 3, 6'");
        refusal.fails_with("table t: in 6 rows");
        import(&format!("--boundary-query 'SELECT 3, 6' {}", advised_flag(&refusal))).succeeds();
        workspace.dataset("t").has_lines(["3", "4", "5", "6"]);
    }
}

#[test]
fn a_table_that_is_meant_to_be_left_out_is_never_copied() {
    let database = Database::postgres();
    database.execute("CREATE TABLE t AS SELECT 1 AS n; CREATE TABLE pay AS SELECT 2 AS n; CREATE TABLE tax (LIKE t)");
    let import = |workspace: &Workspace, flags: &str| {
        workspace.run(&format!("import-all-tables {} --warehouse-dir out {flags}", database.login()))
    };
    for flags in ["--exclude-tables PAY,Tax", "--exclude-tables tax --exclude-tables pay"] {
        let workspace = Workspace::new();
        import(&workspace, flags).succeeds();
        workspace.dataset("out").has_lines(["t/1"]);
    }
    for name in ["pai", "p*"] {
        let workspace = Workspace::new();
        let refusal = import(&workspace, &format!("--exclude-tables {name}"));
        assert_eq!(advised_flag(refusal.says(name)), "--accept unknown-table");
        assert_eq!(workspace.tree(""), [""; 0]);
    }
}

#[test]
fn each_row_of_partitions_and_child_tables_comes_once() {
    let database = Database::postgres();
    database.execute(
        "CREATE TABLE parent(k int); CREATE TABLE child(more text) INHERITS (parent);
         INSERT INTO parent VALUES (1); INSERT INTO child VALUES (2, 'own');
         CREATE TABLE whole(k int) PARTITION BY RANGE (k); CREATE TABLE low PARTITION OF whole FOR VALUES FROM (0) TO (5);
         CREATE TABLE rest PARTITION OF whole DEFAULT PARTITION BY LIST (k); CREATE TABLE leaf PARTITION OF rest DEFAULT;
         INSERT INTO whole VALUES (3), (7)",
    );
    for (flags, wanted) in [
        ("", &["child/2,own", "parent/1", "whole/3", "whole/7"][..]),
        ("--exclude-tables child,rest", &["parent/1", "whole/3"]),
        ("--exclude-tables parent,whole", &["child/2,own"]),
    ] {
        let workspace = Workspace::new();
        workspace.run(&format!("import-all-tables {} --warehouse-dir out {flags}", database.login())).succeeds();
        workspace.dataset("out").has_lines(wanted);
    }
}
