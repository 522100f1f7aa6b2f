//! Settings of MySQL's servers and drivers that sites have.

use crate::support::{Database, OwnServer, Workspace};

fn login_with(database: &Database, properties: &str) -> String {
    format!("--connect '{}?user=ladle&password=ladle&{properties}'", database.url())
}

#[test]
fn session_variables_are_separated_by_commas_or_semicolons() {
    let (database, workspace) = (Database::mariadb(), Workspace::new());
    let login = login_with(&database, "sessionVariables=@a=%27x;y%27;div_precision_increment=2,@b=7;");
    let shown = workspace.run(&format!("eval {login} -e 'SELECT concat(@a, 1 / 4, @b) AS s'"));
    shown.succeeds().says("x;y0.257");
}

#[test]
fn eval_runs_several_statements_where_the_url_allows_them() {
    let (database, workspace) = (Database::mariadb().with_rows(4), Workspace::new());
    let both = "-e 'DELETE FROM t WHERE id = 1; DELETE FROM t WHERE id = 2; SELECT count(*) + 40 AS n FROM t;'";
    let login = login_with(&database, "allowMultiQueries=true");
    workspace.run(&format!("eval {} {both}", database.login())).fails_with("allowMultiQueries=true");
    workspace.run(&format!("eval {login} {both} --dry-run")).succeeds().says("only the first");
    assert_eq!(database.rows("SELECT count(*) FROM t"), ["4"]);
    workspace.run(&format!("eval {login} {both}")).succeeds().says("| 42");
    workspace.run(&format!("eval {login} -e 'DELETE FROM t WHERE id = 3; DELETE FROM nope'")).fails_with("nope");
    assert_eq!(database.rows("SELECT id FROM t"), ["3", "4"]);
    workspace.run(&format!("import {login} --table t --where '1); DELETE FROM t; SELECT (1'")).fails_with("syntax");
    assert_eq!(database.rows("SELECT id FROM t"), ["3", "4"]);
}

#[test]
fn a_time_limit_for_statements_ends_no_transfer() {
    let (server, workspace) = (OwnServer::mariadb(), Workspace::new());
    let database = server.database();
    let limit = if database.is_mysql() { "max_execution_time" } else { "max_statement_time" };
    database.execute(&format!("SET GLOBAL {limit} = 99000"));
    let query = format!("--query 'SELECT CAST(@@{limit} AS SIGNED) AS n FROM DUAL WHERE $CONDITIONS' -m 1");
    workspace.import(&database, &format!("{query} --target-dir out")).succeeds();
    workspace.dataset("out").has_lines(["0"]);
    let login = login_with(&database, &format!("sessionVariables={limit}=77000"));
    workspace.run(&format!("import {login} {query} --target-dir own")).succeeds();
    workspace.dataset("own").has_lines(["77000"]);
}

#[test]
fn several_writers_work_under_the_rules_of_replication() {
    let (server, workspace) = (OwnServer::mariadb(), Workspace::new());
    let database = server.database();
    database.execute("CREATE TABLE t(id int PRIMARY KEY, v int)");
    database.execute(match (database.is_mysql(), database.version()) {
        (true, [5, _]) => "SET GLOBAL enforce_gtid_consistency = ON",
        (true, _) => "SET GLOBAL enforce_gtid_consistency = ON; SET GLOBAL sql_require_primary_key = ON",
        (false, _) => "SET GLOBAL innodb_force_primary_key = ON",
    });
    workspace.write("in/a", "1,1\n2,2\n");
    workspace.write("in/b", "3,3\n");
    for flags in ["--writers 2", "--update-key id --update-mode allowinsert"] {
        workspace.export(&database, &format!("--table t --export-dir in {flags}")).succeeds();
        assert_eq!(database.rows("SELECT * FROM t ORDER BY 1"), ["1|1", "2|2", "3|3"]);
    }
    assert_eq!(database.rows("SHOW TABLES"), ["t"]);
}

#[test]
fn eval_commits_a_transaction_that_is_left_open() {
    for database in [Database::postgres(), Database::mariadb()].map(|database| database.with_rows(2)) {
        let login = login_with(&database, "allowMultiQueries=true");
        Workspace::new().run(&format!("eval {login} -e 'BEGIN; DELETE FROM t WHERE id = 1'")).succeeds();
        assert_eq!(database.rows("SELECT id FROM t"), ["2"]);
    }
}
