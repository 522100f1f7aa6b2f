//! Updates, upserts, calls and `--validate`.

use crate::support::{Database, Workspace};

const TABLE: &str =
    "CREATE TABLE t(a int, b varchar(9), v int CHECK (v < 100), kept int DEFAULT 9, PRIMARY KEY (a, b));
                     INSERT INTO t VALUES (1, 'x', 0, 1), (1, 'y', 0, 2), (2, 'x', 5, 3);";

/// Each with a login. MariaDB has three ways to load, and the user of the last may make no temporary table.
fn every_way_to_load() -> Vec<(Database, String)> {
    let usual = Database::of_each_kind().into_iter().chain([Database::mariadb_without_local_infile()]);
    let mut all: Vec<_> = usual.map(|database| (database.login(), database)).collect();
    let limited = Database::mariadb();
    let user = format!("limited_{}", limited.name());
    limited.execute(&format!(
        "CREATE USER {user} IDENTIFIED BY 'p'; GRANT SELECT, INSERT, UPDATE ON {}.* TO {user}",
        limited.name()
    ));
    all.push((format!("--connect {} --username {user} --password p", limited.url()), limited));
    all.into_iter()
        .map(|(login, database)| (database, login))
        .inspect(|(database, _)| database.execute(TABLE))
        .collect()
}

#[test]
fn the_last_row_of_a_key_wins_and_a_bad_row_undoes_all() {
    for (database, login) in every_way_to_load() {
        let workspace = Workspace::new();
        let export = |flags: &str| {
            workspace.run(&format!("export {login} --table t --export-dir in --columns v,b,a --update-key a,B {flags}"))
        };
        let rows = || database.rows("SELECT * FROM t ORDER BY 1, 2");
        workspace.write("in/1", "1,x,1\n7,it's,3\n5,x,2\n");
        workspace.write("in/2", "2,x,1\n8,it's,3\n");
        export("").fails_with("table t: in 2 rows, the key matches no row");
        assert_eq!(rows(), ["1|x|0|1", "1|y|0|2", "2|x|5|3"], "{login}");
        export("--update-mode updateonly").succeeds().says("in 2 rows").says("Exported 3 records.");
        assert_eq!(rows(), ["1|x|2|1", "1|y|0|2", "2|x|5|3"], "{login}");
        export("--update-mode allowinsert").succeeds().never_says("matches no row");
        let upserted = ["1|x|2|1", "1|y|0|2", "2|x|5|3", "3|it's|8|9"];
        assert_eq!(rows(), upserted, "{login}");

        workspace.write("in/2", "3,x,1\n4,new,4\n100,y,1\n");
        for mode in ["updateonly", "allowinsert"] {
            export(&format!("--update-mode {mode}")).fails_with("cannot load table t");
            assert_eq!(rows(), upserted, "{login}");
        }
    }
}

#[test]
fn an_update_needs_a_key_among_its_columns_and_something_to_change() {
    let (database, workspace) = (Database::sqlite().with_rows(1), Workspace::new());
    workspace.write("in", "1\n");
    let export = |flags: &str| workspace.export(&database, &format!("--table t --export-dir in {flags}"));
    export("--columns v --update-key id").fails_with("the update key: the export has no column \"id\"");
    export("--columns id --update-key id").fails_with("another column to change");
    export("--columns id --update-key id --update-mode allowinsert").succeeds();
    assert_eq!(database.rows("SELECT * FROM t"), ["1|0"]);
}

#[test]
fn a_procedure_is_called_for_every_row_in_order_or_for_none() {
    let (postgres, mariadb) = (Database::postgres(), Database::mariadb());
    let table = "CREATE TABLE t(n serial, id int CHECK (id < 100), s text);";
    postgres.execute(&format!(
        "{table} CREATE PROCEDURE put(i int, text) LANGUAGE sql AS 'INSERT INTO t(id, s) VALUES ($1, $2)'"
    ));
    mariadb.execute(&format!("{table} CREATE PROCEDURE put(i int, x text) INSERT INTO t(id, s) VALUES (i, x)"));
    for database in [postgres, mariadb] {
        let workspace = Workspace::new();
        workspace.write("good", "2,it's \\\n1,null\n");
        workspace.write("bad", "3,a\n100,b\n");
        workspace.export(&database, "--call PUT --export-dir good").succeeds().says("Exported 2 records.");
        workspace.export(&database, "--call put --export-dir bad").fails_with("cannot load procedure put");
        workspace.export(&database, "--call other --export-dir good").fails_with("\"other\"");
        assert_eq!(database.rows("SELECT id, s FROM t ORDER BY n"), [r"2|it's \", "1|NULL"]);
    }
}

#[test]
fn a_count_that_differs_fails_the_run_and_changes_nothing() {
    for database in Database::of_each_kind().map(|database| database.with_rows(3)) {
        let workspace = Workspace::new();
        workspace
            .import(&database, "--table t --validate --accept unread-rows --boundary-query 'SELECT 1, 2'")
            .fails_with("counts 3 rows, but 2");
        assert!(!workspace.path("t").exists());
        workspace.write("in", "4,0\n");
        workspace
            .export(&database, "--table t --export-dir in --validate")
            .succeeds()
            .says("Data successfully validated");
    }
    let (database, workspace) = (Database::postgres().with_rows(1), Workspace::new());
    database.execute("CREATE RULE drop_odd AS ON INSERT TO t WHERE new.id % 2 = 1 DO INSTEAD NOTHING");
    workspace.write("in", "2,0\n3,0\n");
    workspace
        .export(&database, "--table t --export-dir in --validate")
        .fails_with("2 rows were sent, but table t went from 1 to 2");
    assert_eq!(database.rows("TABLE t"), ["1|0"]);
}

#[test]
fn an_upsert_finds_rows_behind_a_view_and_times_spelled_with_a_t() {
    let (database, workspace) = (Database::sqlite(), Workspace::new());
    database.execute(
        "CREATE TABLE base(at datetime, v int); INSERT INTO base VALUES ('2020-01-01T10:00:00', 1);
         CREATE VIEW t AS SELECT * FROM base;
         CREATE TRIGGER u INSTEAD OF UPDATE ON t BEGIN UPDATE base SET v = new.v WHERE at = old.at; END;
         CREATE TRIGGER i INSTEAD OF INSERT ON t BEGIN INSERT INTO base VALUES (new.at, new.v); END",
    );
    workspace.write("in", "2020-01-01 10:00:00.0,2\n");
    workspace.export(&database, "--table t --export-dir in --update-key at --update-mode allowinsert").succeeds();
    assert_eq!(database.rows("SELECT * FROM base"), ["2020-01-01T10:00:00|2"]);
}
