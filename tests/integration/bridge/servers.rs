//! PostgreSQL and MariaDB through their drivers, judged by Ladle's own connectors and the databases' clients.

use super::ladle;
use crate::column_types::traps;
use crate::support::{Database, Gate, Outcome, Workspace};

pub fn login(database: &Database) -> String {
    let mut login = database.login().replace("jdbc:mysql:", "jdbc:mariadb:");
    if database.has_front() {
        // The driver's prepared statements would meet those of the pool's other clients.
        login = login.replacen(" --username", "?prepareThreshold=0 --username", 1);
    }
    login + " --bridge"
}

#[track_caller]
fn run(workspace: &Workspace, database: &Database, tool: &str, flags: &str) -> Outcome {
    ladle(workspace, &format!("{tool} {} {flags}", login(database))).env("TZ", "America/Denver").run()
}

fn assert_round_trip(database: &Database, columns: &str, rows: &str) {
    let workspace = Workspace::new();
    database.execute(&format!("CREATE TABLE t({columns}); CREATE TABLE u({columns}); INSERT INTO t VALUES {rows}"));
    run(&workspace, database, "import", "--table t --format csv --strict --target-dir bridged").succeeds();
    workspace.import(database, "--table t --format csv --target-dir native").succeeds();
    assert_eq!(workspace.dataset("bridged").records, workspace.dataset("native").records);
    run(&workspace, database, "export", "--table u --format csv --strict --export-dir bridged").succeeds();
    assert_eq!(database.rows("SELECT * FROM u ORDER BY 1"), database.rows("SELECT * FROM t ORDER BY 1"));
}

#[test]
fn postgresqls_types_go_there_and_back() {
    assert_round_trip(
        &Database::postgres(),
        "id int PRIMARY KEY, b bool, s int2, l int8, f real, d float8, n numeric(9,2), w numeric, x text, y bytea,
         day date, tm time, ts timestamp, tz timestamptz, u uuid, j jsonb, a int[], bits bit(3)",
        r#"(1, true, -32768, 9223372036854775807, 0.1, 'NaN', 'NaN', 1e40, E'a\n"é😀', '\x00ff', '0044-03-15 BC', '24:00:00',
            '2024-03-10 02:30:00.000001', '2024-11-03 08:30:00Z', gen_random_uuid(), '{"a": 1}', '{1,NULL}', '101'),
           (2, false, 0, 0, 0, 0, 0, 0, '', '', 'infinity', '00:00:00', '-infinity', 'infinity', NULL, NULL, NULL, NULL),
           (3, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)"#,
    );
}

#[test]
fn postgresqls_times_are_the_same_in_binary_and_as_text() {
    let (database, workspace) = (Database::postgres(), Workspace::new());
    database.execute(
        "CREATE TABLE t(id int8 PRIMARY KEY, day date, at timestamp);
         INSERT INTO t VALUES (-9, '-infinity', 'infinity'), (2, '1582-10-10', '1999-12-31 23:59:59.999999'),
           (3, '5874897-12-31', '0044-03-15 12:00:00.5 BC'), (4, NULL, '2024-11-03 01:30:00')",
    );
    workspace.write("pooled", "prepareThreshold=0");
    for flags in ["--format csv", "", "--map-column-java day=String,at=String"] {
        let import = format!("--table t {flags} --delete-target-dir --target-dir");
        workspace.import(&database, &format!("{import} native")).succeeds();
        for more in ["", "--connection-param-file pooled"] {
            run(&workspace, &database, "import", &format!("{import} bridged {more}")).succeeds();
            assert_eq!(workspace.dataset("bridged").records, workspace.dataset("native").records, "{flags} {more}");
        }
    }
}

#[test]
fn mariadbs_types_go_there_and_back() {
    assert_round_trip(
        &Database::mariadb(),
        "id int PRIMARY KEY, flag tinyint(1), i int unsigned, l bigint unsigned, f float, n decimal(9,2), x text,
         y varbinary(4), day date, tm time(3), ts datetime(6), yr year, e enum('a', 'b')",
        r"(1, 7, 4294967295, 18446744073709551615, 0.1, -0.01, 'a\n\\é😀', 'ab', '1000-01-01', '-838:59:58.5',
           '2024-03-10 02:30:00.000001', 2155, 'b'),
          (2, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)",
    );
}

#[test]
fn all_splits_read_one_snapshot() {
    for (database, connections) in [(Database::postgres(), 2), (Database::mariadb(), 1)] {
        let (database, workspace) = (database.with_rows(100), Workspace::new());
        let gate = Gate::close(&database, 1);
        // The first split waits, and the others come after the change.
        let query =
            "--query 'SELECT * FROM t WHERE $CONDITIONS AND gate(id)' --boundary-query 'SELECT 1, 100' --split-by id";
        let flags = format!("import {} {query} -m 2 --split-limit 10 --target-dir t", login(&database));
        let import = ladle(&workspace, &flags).spawn();
        gate.await_query();
        database.execute("UPDATE t SET v = 1; DELETE FROM t WHERE id > 50");
        drop(gate);
        import.wait().succeeds().says(&format!("connections {connections}"));
        workspace.dataset("t").has_lines((1..=100).map(|id| format!("{id},0")));
    }
}

#[test]
fn postgresqls_pages_are_splits_only_under_a_snapshot() {
    let (database, workspace) = (Database::postgres(), Workspace::new());
    database.execute("CREATE TABLE t AS SELECT generate_series(1, 5000) AS id");
    for (flags, splits) in [("", "splits 4,"), ("--relaxed-isolation", "splits 1,")] {
        let flags = format!("--table t --delete-target-dir {flags}");
        run(&workspace, &database, "import", &flags).succeeds().says(splits);
        workspace.dataset("t").has_lines((1..=5000).map(|id| id.to_string()));
    }
}

#[test]
fn an_export_that_fails_late_leaves_no_row() {
    for database in [Database::postgres(), Database::mariadb()] {
        let (database, workspace) = (database.with_rows(1), Workspace::new());
        workspace.write("rows/part", (1..=50_000).rev().map(|id| format!("{id},0\n")).collect::<String>());
        run(&workspace, &database, "export", "--table t --export-dir rows")
            .fails_with("uplicate")
            .says("rows/part, line");
        assert_eq!(database.rows("SELECT * FROM t"), ["1|0"]);
    }
}

#[test]
fn what_a_server_would_change_in_a_value_is_refused() {
    let postgres = Database::postgres();
    postgres.execute(traps::POSTGRES_TYPES);
    for (database, cases) in [(postgres, traps::POSTGRES), (Database::mariadb(), traps::MARIADB)] {
        traps::assert_traps(&database, cases, |workspace, flags| {
            run(workspace, &database, "export", flags).succeeds();
        });
    }
}
