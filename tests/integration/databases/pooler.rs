//! PgBouncer in transaction mode, which gives each transaction whichever server connection is free.

use super::lines;
use crate::support::{Pooler, Workspace};

#[test]
fn settings_reach_every_statement_and_no_other_client() {
    let (pooler, workspace) = (Pooler::with_pool_of(3), Workspace::new());
    let database = pooler.database();
    database.execute(&format!(
        "CREATE TABLE t(id int PRIMARY KEY, i interval, b bytea[]); CREATE TABLE u(LIKE t INCLUDING ALL);
         INSERT INTO t SELECT n, '-1 day 2 hours', ARRAY['a'::bytea] FROM generate_series(1, 40) n;
         ALTER DATABASE {0} SET IntervalStyle = iso_8601; ALTER DATABASE {0} SET bytea_output = escape;
         ALTER DATABASE {0} SET statement_timeout = '9min'",
        database.name()
    ));
    let flags = "--table t -m 3 --format csv --incremental append --check-column id \
                 --where \"current_setting('statement_timeout') = '0'\"";
    workspace.import(&database, flags).succeeds().says("connections 3").says("--last-value 40");
    let part = std::fs::read_to_string(workspace.path("t/part-m-00000.csv")).unwrap();
    assert!(part.contains(r#"1,-1 days +02:00:00,"{""\\x61""}""#), "{part}");
    for flags in ["--writers 2", "--update-key id --update-mode allowinsert"] {
        workspace.export(&database, &format!("--table u --export-dir t {flags}")).succeeds();
    }
    assert_eq!(database.rows("SELECT count(*) FROM (TABLE t INTERSECT ALL TABLE u) same"), ["40"]);

    let changed = "SELECT name FROM pg_settings WHERE source = 'session' AND name NOT IN \
                   ('application_name', 'client_encoding', 'DateStyle', 'TimeZone')";
    for _ in 0..6 {
        assert_eq!(database.rows_through_front(changed), [""; 0]);
    }
}

#[test]
fn a_pool_that_is_smaller_than_m_gives_fewer_readers() {
    let (pooler, workspace) = (Pooler::with_pool_of(2), Workspace::new());
    let database = pooler.database().with_rows(100);
    let run = workspace.import(&database, "--table t -m 4");
    run.succeeds().says("has no free connection").never_says("lost").says("splits 4, connections 2");
    workspace.dataset("t").has_lines(lines(100));
}

#[test]
fn a_pool_that_is_too_small_for_the_writers_is_named() {
    let (pooler, workspace) = (Pooler::with_pool_of(2), Workspace::new());
    let database = pooler.database().with_rows(0);
    (1..=4).for_each(|id| workspace.write(&format!("in/{id}"), format!("{id},0\n")));
    let login = database.login().replacen(" --username", "?socketTimeout=2 --username", 1);
    let run = workspace.run(&format!("export {login} --table t --export-dir in --writers 4 --retries 0"));
    run.fails_with("has no free connection").says("fewer readers or writers");
    assert_eq!(database.rows("SELECT count(*) FROM t"), ["0"]);
}

#[test]
fn a_pool_of_one_takes_an_export_and_any_statement() {
    let (pooler, workspace) = (Pooler::with_pool_of(1), Workspace::new());
    let database = pooler.database().with_rows(1);
    workspace.write("in/rows", "2,0\n");
    workspace.export(&database, "--table t --export-dir in").succeeds();
    assert_eq!(database.rows("SELECT count(*) FROM t"), ["2"]);
    workspace.run(&format!("eval {} -e 'VACUUM t'", database.login())).succeeds();
}
