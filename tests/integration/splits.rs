//! However a table is cut, each row is read once.

use crate::support::{Database, Workspace};

const ROWS: usize = 300;

/// Imports `id` alone, and returns how many files hold rows.
#[track_caller]
fn assert_each_row_once(database: &Database, flags: &str, ids: impl IntoIterator<Item = usize>) -> usize {
    let workspace = Workspace::new();
    workspace.import(database, &format!("{flags} --target-dir out")).succeeds();
    let out = workspace.dataset("out");
    println!("{} {flags}", database.url());
    out.has_lines(ids.into_iter().map(|id| id.to_string()));
    out.names.iter().filter(|name| workspace.path("out").join(name).metadata().unwrap().len() > 0).count()
}

/// Each key is a type and an expression of `n`. Every seventh row has NULL instead.
fn assert_keys_split(database: &Database, keys: &[(&str, &str)]) {
    for (kind, expression) in keys {
        database.execute(&format!(
            "DROP TABLE IF EXISTS t; CREATE TABLE t(id int, k {kind});
             INSERT INTO t SELECT n, CASE WHEN n % 7 <> 0 THEN {expression} END FROM {}",
            database.series(ROWS)
        ));
        println!("{kind}");
        let files = assert_each_row_once(database, "--table t --columns id --split-by k -m 5", 1..=ROWS);
        assert!(files > 1, "a key of type {kind} gave one split");
    }
}

#[test]
fn postgres_splits_by_keys_of_many_types() {
    let keys = [
        ("smallint", "n - 150"),
        ("bigint", "(n - 150) * 61000000000000000"),
        ("numeric(12,6)", "n / 7000.0"),
        ("numeric", "CASE n WHEN 1 THEN 'NaN' ELSE n * 1e50 END"),
        ("real", "n / 3.0"),
        ("float8", "CASE n WHEN 1 THEN 'NaN' WHEN 2 THEN '-Infinity' ELSE (n - 150) * 1e306::float8 END"),
        ("bool", "n % 2 = 0"),
        ("date", "CASE n WHEN 1 THEN 'infinity' ELSE date '1969-10-01' + n END"),
        ("time", "time '00:00' + n * interval '1.000001 s'"),
        ("timestamp", "timestamp '2020-01-01' + n * interval '1 microsecond'"),
        ("timestamptz", "timestamptz '2020-11-01 05:00+00' + n * interval '1 minute'"),
        ("text", r"(ARRAY['''', '\', 'É', 'a', 'B', '$CONDITIONS'])[n % 6 + 1] || n"),
        ("uuid", "md5(n::text)::uuid"),
        ("bytea", "decode(md5(n::text), 'hex')"),
    ];
    assert_keys_split(&Database::postgres(), &keys);
}

#[test]
fn mariadb_splits_by_keys_of_many_types() {
    let keys = [
        ("tinyint(1)", "n % 100"),
        ("bigint unsigned", "18446744073709551615 - n"),
        ("decimal(60,30)", "n / 7000"),
        ("float", "n / 3"),
        ("double", "(n - 150) * 1e306"),
        ("year", "1901 + n % 200"),
        ("date", "IF(n = 1, '0000-00-00', date '1969-10-01' + INTERVAL n DAY)"),
        ("time", "SEC_TO_TIME((n - 150) * 3600)"),
        ("datetime(6)", "timestamp '2020-01-01 00:00:00' + INTERVAL n MICROSECOND"),
        ("timestamp NULL", "timestamp '2020-01-01 00:00:00' + INTERVAL n HOUR"),
        ("varchar(20)", r"concat(elt(n % 5 + 1, '''', '\\', 'É', 'a', 'B'), n)"),
        ("varchar(20) CHARSET latin1", "concat(elt(n % 3 + 1, 'Å', 'z', 'a'), n)"),
        ("binary(16)", "unhex(left(sha2(n, 256), 32))"),
    ];
    assert_keys_split(&Database::mariadb(), &keys);
}

#[test]
fn a_key_that_cannot_be_cut_is_read_whole_with_a_warning() {
    let (database, workspace) = (Database::mariadb(), Workspace::new());
    database.execute("CREATE TABLE t(k enum('z', 'a', 'm')); INSERT INTO t VALUES ('z'), ('a'), ('m'), (NULL)");
    workspace.import(&database, "--table t --split-by k -m 3 --target-dir out").succeeds().says("as one split");
    workspace.dataset("out").has_lines(["z", "a", "m", "null"]);
}

#[test]
fn sqlite_splits_by_keys_of_many_types() {
    let keys = [
        ("integer", "(n - 150) * 61000000000000000"),
        ("real", "n / 3.0"),
        ("decimal(12,2)", "n / 4.0"),
        ("date", "date('1969-10-01', n || ' days')"),
        ("datetime", "strftime('%Y-%m-%dT%H:%M:%S', '2020-01-01', n || ' minutes')"),
        ("text COLLATE NOCASE", "substr('''Éab', n % 4 + 1, 1) || n"),
        ("integer", "CASE n % 4 WHEN 0 THEN n WHEN 1 THEN n + 0.5 WHEN 2 THEN 'x' || n ELSE x'00' END"),
    ];
    assert_keys_split(&Database::sqlite(), &keys);
}

#[test]
fn keys_that_cannot_be_spread_still_give_every_row() {
    for database in Database::of_each_kind().map(|database| database.with_rows(3)) {
        assert_each_row_once(&database, "--table t --columns id -m 20", 1..=3);
        assert_each_row_once(&database, "--table t --columns id --split-by v", 1..=3);
        assert_each_row_once(&database, "--table t --columns id --split-by id --where 'id < 0'", []);
        database.execute("UPDATE t SET v = NULL");
        assert_each_row_once(&database, "--table t --columns id --split-by v", 1..=3);
    }
}

#[test]
fn a_primary_key_is_used_without_being_named() {
    for database in Database::of_each_kind().map(|database| database.with_rows(20_000)) {
        assert_eq!(assert_each_row_once(&database, "--table t --columns id -m 3", 1..=20_000), 3);
        assert_eq!(assert_each_row_once(&database, "--table t --columns id -m 1", 1..=20_000), 1);
    }
}

#[test]
fn a_view_and_a_table_without_a_key_are_read() {
    for database in Database::of_each_kind().map(|database| database.with_rows(ROWS)) {
        database.execute("CREATE TABLE bare AS SELECT id FROM t; CREATE VIEW seen AS SELECT id FROM t;");
        assert_each_row_once(&database, "--table bare", 1..=ROWS);
        assert_each_row_once(&database, "--table seen", 1..=ROWS);
        assert_each_row_once(&database, "--table seen --split-by id", 1..=ROWS);
    }
}

#[test]
fn postgres_cuts_a_table_without_a_key_by_its_pages() {
    let database = Database::postgres();
    database.execute(
        "CREATE TABLE t AS SELECT n AS id FROM generate_series(1, 30000) n; ANALYZE t;
         INSERT INTO t SELECT generate_series(30001, 40000); UPDATE t SET id = id WHERE id % 3 = 0;
         CREATE MATERIALIZED VIEW m AS TABLE t;",
    );
    assert_eq!(assert_each_row_once(&database, "--table t", 1..=40_000), 4);
    assert_each_row_once(&database, "--table m --where 'id < 3 OR id > 39999'", [1, 2, 40_000]);
}

#[test]
fn postgres_reads_all_partitions_and_children() {
    let database = Database::postgres();
    database.execute(
        "CREATE TABLE parted(id int) PARTITION BY RANGE (id);
         CREATE TABLE low PARTITION OF parted FOR VALUES FROM (0) TO (100);
         CREATE TABLE high PARTITION OF parted DEFAULT;
         INSERT INTO parted SELECT generate_series(1, 20000);
         CREATE TABLE parent AS TABLE low; CREATE TABLE child() INHERITS (parent); INSERT INTO child TABLE high;",
    );
    // Neither has a key, so only the pages of the largest part can give several files.
    assert_eq!(assert_each_row_once(&database, "--table parted", 1..=20_000), 4);
    assert_eq!(assert_each_row_once(&database, "--table parent", 1..=20_000), 4);
    database.execute("CREATE TABLE bare(id int) PARTITION BY RANGE (id)");
    assert_each_row_once(&database, "--table bare", []);
}

#[test]
fn a_query_is_split_wherever_it_has_its_conditions() {
    for database in Database::of_each_kind().map(|database| database.with_rows(ROWS)) {
        let halves = "SELECT id FROM t WHERE id % 2 = 0 AND $CONDITIONS UNION ALL \
                      SELECT id FROM t WHERE id % 2 = 1 AND $CONDITIONS";
        let joined = "SELECT a.id FROM t a JOIN t b ON a.id = b.id WHERE $CONDITIONS -- a remark";
        for (query, key) in [(halves, "id"), (joined, "a.id"), ("SELECT id FROM t WHERE $CONDITIONS;", "id % 10")] {
            let flags = format!("--query '{query}' --split-by '{key}' -m 3");
            assert_eq!(assert_each_row_once(&database, &flags, 1..=ROWS), 3);
        }
    }
}

#[test]
fn a_boundary_query_filters_rows_once_that_is_accepted() {
    for database in Database::of_each_kind().map(|database| database.with_rows(20)) {
        database.execute("UPDATE t SET v = nullif(id, 7)");
        for mappers in [1, 3] {
            let workspace = Workspace::new();
            let flags = format!("--table t --columns id --split-by v --boundary-query 'SELECT 5, 9' -m {mappers}");
            workspace.import(&database, &flags).fails_with("in 16 rows").says("--accept unread-rows");
            workspace.import(&database, &format!("{flags} --accept unread-rows")).succeeds().says("boundary query");
            workspace.dataset("t").has_lines(["5", "6", "8", "9"]);
        }
        Workspace::new().import(&database, "--table t --boundary-query 'SELECT 5'").fails_with("boundary query");
    }
}
