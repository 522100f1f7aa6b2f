//! What the binlog has beside plain rows. Each test has its own server, since these events concern all of its jobs.

use super::{Mirror, Target};
use crate::support::OwnServer;

#[test]
fn rows_that_are_logged_and_then_rolled_back_do_not_arrive() {
    let server = OwnServer::mariadb_with_log();
    let source = server.logged_database().with_rows(2);
    source.execute("CREATE TABLE plain(v int) ENGINE = MyISAM");
    if source.is_mysql() {
        let steps = [
            "gtid_mode = ON_PERMISSIVE",
            "gtid_mode = OFF_PERMISSIVE",
            "gtid_mode = OFF",
            "enforce_gtid_consistency = OFF",
        ];
        steps.iter().for_each(|step| source.execute(&format!("SET GLOBAL {step}")));
    }
    let mirror = Mirror::with(&source, Target::Parquet, "tables: {t: }");
    mirror.catch_up();
    source.execute(
        "BEGIN; INSERT INTO t VALUES (3, 0); SAVEPOINT a; UPDATE t SET v = 1; SAVEPOINT b; DELETE FROM t;
         INSERT INTO plain VALUES (1); ROLLBACK TO a; INSERT INTO t VALUES (4, 0); COMMIT;
         BEGIN; DELETE FROM t WHERE id = 1; INSERT INTO plain VALUES (2); ROLLBACK;",
    );
    assert_eq!(mirror.catch_up(), ["t changed 2"]);
    mirror.assert_equal(&["t"]);
}

#[test]
fn an_xa_transaction_arrives_when_it_commits() {
    let server = OwnServer::mariadb_with_log();
    let source = server.logged_database();
    source.execute("CREATE TABLE t(v int)");
    let prepare = |v: u8| {
        source.execute(&format!("XA START 'x{v}'; INSERT INTO t VALUES ({v}); XA END 'x{v}'; XA PREPARE 'x{v}'"))
    };
    let mirror = Mirror::new(&source, Target::Parquet);
    mirror.catch_up();
    (1..=3).for_each(prepare);
    for (sql, wanted) in [
        ("XA START 'y'; INSERT INTO t VALUES (4); XA END 'y'; XA COMMIT 'y' ONE PHASE", "t changed 1"),
        ("XA COMMIT 'x2'; FLUSH LOGS", "t changed 1"),
        ("XA ROLLBACK 'x3'; INSERT INTO t VALUES (5)", "t changed 1"),
        ("XA COMMIT 'x1'", "t changed 1"),
        ("", "t unchanged 0"),
    ] {
        source.execute(sql);
        assert_eq!(mirror.catch_up(), [wanted], "{sql}");
        mirror.assert_equal(&["t"]);
    }
}

#[test]
fn a_session_that_logs_less_than_whole_rows_causes_a_copy() {
    let server = OwnServer::mariadb_with_log();
    let source = server.logged_database().with_rows(2);
    let elsewhere = server.database().with_rows(1);
    let mirror = Mirror::new(&source, Target::Parquet);
    mirror.catch_up();
    for setting in ["binlog_format = STATEMENT", "binlog_row_image = MINIMAL"] {
        let update = format!("SET {setting}; UPDATE t SET v = v + 1");
        elsewhere.execute(&format!("{update}; TRUNCATE t; INSERT INTO t VALUES (1, 1)"));
        assert_eq!(mirror.catch_up(), ["t unchanged 0"]);
        source.execute(&update);
        mirror.run("").succeeds().says("Copying table t again, since a session has logged");
        mirror.assert_equal(&["t"]);
    }
}

#[test]
fn compressed_events_partitions_and_hidden_columns_are_read() {
    let server = OwnServer::mariadb_with_log();
    let source = server.logged_database();
    let (index, compress) = if source.is_mysql() {
        ("INDEX ((length(v))), INDEX ((CAST(j AS UNSIGNED ARRAY)))", "SET GLOBAL binlog_transaction_compression = ON")
    } else {
        ("UNIQUE (v)", "SET GLOBAL log_bin_compress = ON, GLOBAL log_bin_compress_min_len = 10")
    };
    source.execute(&format!(
        "CREATE TABLE t(id int PRIMARY KEY, v text, j json, {index});
         CREATE TABLE p(id int PRIMARY KEY) PARTITION BY RANGE (id) (PARTITION a VALUES LESS THAN (9), PARTITION b VALUES LESS THAN (99));"
    ));
    let mirror = Mirror::new(&source, Target::Parquet);
    mirror.catch_up();
    source.execute(&format!("{compress}; SET GLOBAL binlog_checksum = NONE"));
    source.execute(
        "INSERT INTO t VALUES (1, repeat('a', 999), '[1]'), (2, 'b', '[2]'); UPDATE t SET v = concat(v, 'c');
         DELETE FROM t WHERE id = 2; INSERT INTO p VALUES (1), (2), (10); UPDATE p SET id = 11 WHERE id = 2",
    );
    assert_eq!(mirror.catch_up(), ["p changed 3 -1", "t changed 1 -1"]);
    source.execute("ALTER TABLE p DROP PARTITION b");
    assert_eq!(mirror.catch_up(), ["p copied 1", "t unchanged 0"]);
    mirror.assert_equal(&["p", "t"]);
}
