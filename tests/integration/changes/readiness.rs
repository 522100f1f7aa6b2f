//! A dry run names what the source lacks, and a job that cannot follow a log says why.

use serde_json::Value;

use super::{Mirror, Target, kept_for_jobs};
use crate::support::{Database, OwnServer};

#[track_caller]
fn remedies(mirror: &Mirror) -> Vec<String> {
    let outcome = mirror.run("--dry-run --json");
    let plan: Value = serde_json::from_str(&outcome.stdout).unwrap();
    let needs = plan["needs"].as_array().cloned().unwrap_or_default();
    assert_eq!(outcome.code, Some(i32::from(!needs.is_empty())), "{}", outcome.output());
    needs.iter().map(|need| need["remedy"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn the_statements_of_a_dry_run_make_postgresql_ready_for_a_user_who_owns_nothing() {
    let server = OwnServer::postgres();
    let source = server.database().with_rows(1);
    source.execute("CREATE TABLE loose(v int); CREATE UNLOGGED TABLE quick(id int PRIMARY KEY)");
    let mirror = Mirror::new(&source, Target::Parquet);
    mirror.run("--dry-run").fails_with("  -- wal_level is replica").says("\n  ALTER SYSTEM SET wal_level = logical;\n");
    mirror.run("").fails_with("ALTER ROLE ladle REPLICATION;");
    let statements = remedies(&mirror);
    assert_eq!(statements.len(), 5, "{statements:?}");
    assert!(statements[4].starts_with("CREATE PUBLICATION ladle_shop_"), "it comes after the replica identity");
    statements.iter().for_each(|statement| source.execute(statement));
    server.crash_and_restart();
    assert_eq!(remedies(&mirror), [""; 0]);
    assert_eq!(kept_for_jobs(&source).len(), 1);

    mirror.catch_up();
    source.execute("UPDATE t SET v = 1; INSERT INTO loose VALUES (1); INSERT INTO quick VALUES (1)");
    mirror.run("--dry-run").succeeds().says("changed");
    assert_eq!(mirror.catch_up(), ["loose changed 1", "quick changed 1", "t changed 1"]);
    mirror.run("--drop-state").succeeds().says("DROP PUBLICATION ladle_shop_");
}

#[test]
fn the_statements_of_a_dry_run_make_mysql_ready() {
    let server = OwnServer::mariadb_with_log();
    let source = server.database().with_rows(1);
    source.execute(&format!(
        "CREATE TABLE plain(id int PRIMARY KEY) ENGINE = MyISAM;
         REVOKE ALL ON `test\\_%`.* FROM ladle@'127.0.0.1'; GRANT SELECT ON {}.* TO ladle@'127.0.0.1';
         SET GLOBAL binlog_format = MIXED, GLOBAL binlog_row_image = MINIMAL",
        source.name()
    ));
    let mirror = Mirror::new(&source, Target::Parquet);
    let statements = remedies(&mirror);
    assert_eq!(statements.len(), if source.is_mysql() { 6 } else { 5 }, "{statements:?}");
    statements.iter().for_each(|statement| source.execute(statement));
    assert_eq!(remedies(&mirror), [""; 0]);
    mirror.catch_up();
    source.execute("UPDATE t SET v = 1");
    assert_eq!(mirror.catch_up(), ["plain unchanged 0", "t changed 1"]);

    source.execute("CREATE TABLE child(id int PRIMARY KEY, FOREIGN KEY (id) REFERENCES t(id) ON DELETE CASCADE); INSERT INTO child VALUES (1)");
    mirror.catch_up();
    source.execute("DELETE FROM t");
    assert_eq!(mirror.catch_up()[0], "child copied 0", "a user who may only select sees the cascade too");
}

#[test]
fn a_mariadb_without_a_binlog_is_told_so() {
    let server = OwnServer::of("mariadb", &[]);
    let source = server.logged_database().with_rows(1);
    Mirror::new(&source, Target::Parquet).run("--dry-run").fails_with("Put log_bin and a server_id under [mysqld]");
}

#[test]
fn what_cannot_follow_a_log_is_refused_with_its_cause() {
    for source in Database::of_each_log().map(|source| source.with_rows(1)) {
        source.execute("CREATE VIEW seen AS SELECT * FROM t; CREATE TABLE u(id int PRIMARY KEY, v int NOT NULL)");
        let mirror = Mirror::new(&source, Target::Parquet);
        for (more, flags, cause) in [
            ("tables: {t: {where: v > 0}}", "", "Leave out where"),
            ("tables: {t: {watermark: v}}", "", "Leave out watermark"),
            ("tables: {t: {key: [v]}}", "", "may be NULL"),
            ("tables: {u: {key: [v]}}", "", "no unique index"),
            ("tables: {t: {columns: [v]}}", "", "has no column \"id\""),
            ("tables: {seen: }", "", "of a view"),
            ("tables: {t: {to: '{date}'}}", "", "Leave the date out"),
            ("tables: {t: {mode: replace, history: true}}", "", "only the log tells"),
            ("tables: {t: {mode: replace}}\nchanges: {commit_seconds: 9}", "", "no table is in the mode changes"),
            ("tables: {t: , u: {mode: replace}}", "--follow", "would copy table \"u\" again"),
            ("tables: {t: {mode: replace}}", "--resync", "only a job in the mode changes"),
        ] {
            mirror.set_job(more);
            let output = mirror.run(flags).fails_with("").output().replace('`', "");
            assert!(output.contains(cause), "{more}: {output}");
        }
    }
    let sqlite = Database::sqlite().with_rows(1);
    Mirror::new(&sqlite, Target::Parquet).run("").fails_with("reads the log of PostgreSQL, MySQL or MariaDB");
}
