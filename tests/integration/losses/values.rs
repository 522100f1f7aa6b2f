//! Each kind of value that a format or a table cannot hold.

use super::advised_flag;
use crate::support::{Database, Outcome, Workspace};

#[track_caller]
fn assert_one_warning(outcome: &Outcome, advice: &str) {
    let warnings: Vec<_> = outcome.succeeds().stderr.lines().filter(|line| line.contains("Column ")).collect();
    let fits =
        |line: &str| line.contains(" WARN ") && line.contains("Column lossy: in 2 rows") && line.contains(advice);
    assert!(matches!(warnings[..], [line] if fits(line)), "wanted one warning that names {advice}, but {outcome}");
}

/// A case is a column type, a literal, flags, the kind of loss, and the way out that loses nothing.
fn assert_imports_stop(database: &Database, cases: &[(&str, &str, &str, &str, &str)]) {
    for (column_type, literal, flags, kind, advice) in cases {
        database.execute(&format!(
            "DROP TABLE IF EXISTS t; CREATE TABLE t(id int PRIMARY KEY, lossy {column_type});
             INSERT INTO t VALUES (1, {literal}), (50, NULL), (100, {literal});"
        ));
        let workspace = Workspace::new();
        let import = |more: &str| {
            let line = format!("import {} --table t {flags} {more}", database.login());
            workspace.ladle(&line).env("TZ", "America/Denver").run()
        };
        let refusal = import("");
        refusal.fails_with("table t").says("row 1: column lossy").says(advice);
        assert_eq!(advised_flag(&refusal), format!("--accept {kind}:lossy"));
        assert_eq!(workspace.tree(""), [""; 0]);
        assert_one_warning(&import(&advised_flag(&refusal)), advice);
    }
}

#[test]
fn imports_from_postgres_stop_at_what_sqoops_formats_lose() {
    let cases = [
        ("text", "'a,b'", "", "delimiter", "--escaped-by"),
        ("text", "E'a\\nb'", "", "delimiter", "--hive-drop-import-delims"),
        ("text", "'a\"b'", "--enclosed-by '\"'", "delimiter", "--escaped-by"),
        ("text", "'null'", "", "null", "--null-string"),
        ("time", "'01:02:03.5'", "", "time-precision", "--format csv"),
        ("timetz", "'01:02:03+05'", "", "time-zone", "--format"),
        ("timestamptz", "'2020-11-01 07:30+00'", "", "time-zone", "TZ=UTC"),
        ("timestamp", "'2020-01-01 00:00:00.000001'", "--as-parquetfile", "time-precision", "--format parquet"),
        ("timestamp", "'2024-03-10 02:30'", "--as-parquetfile", "time-zone", "TZ=UTC"),
    ];
    assert_imports_stop(&Database::postgres(), &cases);
}

#[test]
fn imports_from_mariadb_stop_at_what_is_lost() {
    let cases = [
        ("tinyint(1)", "7", "", "boolean", "tinyInt1isBit=false"),
        ("date", "'0000-00-00'", "", "zero-date", "--query"),
        ("datetime", "'0000-00-00'", "--format parquet", "zero-date", "--query"),
    ];
    assert_imports_stop(&Database::mariadb(), &cases);
}

#[test]
fn the_advice_for_small_numbers_works() {
    let database = Database::mariadb();
    let workspace = Workspace::new();
    database.execute("CREATE TABLE t(n tinyint(1)); INSERT INTO t VALUES (7)");
    let url = format!("{}?tinyInt1isBit=false", database.url());
    workspace.run(&format!("import --connect {url} --username ladle --password ladle --table t")).succeeds();
    workspace.dataset("t").has_lines(["7"]);
}

#[test]
fn exports_stop_at_what_the_table_cannot_keep() {
    for database in [Database::postgres(), Database::mariadb()] {
        let (binary, seconds) = if database.is_postgres() { ("bytea", "timestamp(0)") } else { ("blob", "datetime") };
        for (column_type, field, advice) in [
            ("decimal(4,1)", "1.25", "decimal places"),
            (seconds, "2020-01-01 00:00:00.25", "digits of a second"),
            ("date", "2020-01-01 12:00:00", "time of day"),
            (binary, "", "--format csv"),
            ("text", r"\N", "--input-null-string"),
        ] {
            database.execute(&format!("DROP TABLE IF EXISTS t; CREATE TABLE t(id int, lossy {column_type})"));
            let workspace = Workspace::new();
            workspace.write("in", format!("1,null\n2,{field}\n3,{field}\n"));
            let refusal = workspace.export(&database, "--table t --export-dir in");
            refusal.fails_with("line 2: column lossy");
            assert_eq!(database.rows("SELECT count(*) FROM t"), ["0"]);
            let flags = format!("--table t --export-dir in {}", advised_flag(&refusal));
            assert_one_warning(&workspace.export(&database, &flags), advice);
            assert_eq!(database.rows("SELECT count(*) FROM t"), ["3"]);
        }
    }
}
