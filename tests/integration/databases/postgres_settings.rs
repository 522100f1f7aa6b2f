//! What works with psql or Sqoop under the same settings of PostgreSQL works with Ladle.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use super::lines;
use crate::support::{Database, Workspace};

#[test]
fn a_hostnossl_line_lets_in_whoever_only_prefers_tls() {
    let (database, workspace) = (Database::postgres().with_rows(2), Workspace::new());
    let list = |mode: &str| {
        workspace
            .run(&format!("list-tables --connect '{}?user=ladle_without_tls&password=ladle&{mode}'", database.url()))
    };
    for mode in ["", "sslmode=prefer", "sslmode=allow"] {
        assert_eq!(list(mode).succeeds().stdout, "t\n");
    }
    for mode in ["sslmode=require", "channelBinding=require"] {
        list(mode).fails_with("pg_hba.conf");
    }
}

#[test]
fn channel_binding_is_used_or_no_password_is_sent() {
    let (database, workspace) = (Database::postgres().with_rows(2), Workspace::new());
    let list = |properties: &str| {
        workspace.run(&format!("list-tables --connect '{}?password=ladle&channelBinding={properties}'", database.url()))
    };
    if database.version()[0] >= 11 {
        list("require&user=ladle").succeeds();
    }
    for properties in ["prefer&user=ladle", "prefer&user=ladle&sslmode=disable", "prefer&user=ladle_md5"] {
        list(properties).succeeds();
    }
    for properties in ["require&user=ladle&sslmode=disable", "require&user=ladle_md5", "require&user=ladle_cleartext"] {
        list(properties).fails_with("offers no channel binding");
    }
}

#[test]
fn the_password_comes_from_pgpass() {
    let (database, workspace) = (Database::postgres().with_rows(9), Workspace::new());
    let import = |folder: &str| {
        workspace
            .ladle(&format!("import --connect {} --username ladle --table t --target-dir {folder}", database.url()))
    };
    let write = |name: &str, password: &str, mode| {
        let (port, database) = (database.port(), database.name());
        workspace.write(name, format!("*:*:*:bob:wrong\r\n127.0.0.1:{port}:{database}:ladle:{password}\r\n"));
        fs::set_permissions(workspace.path(name), Permissions::from_mode(mode)).unwrap();
    };
    import("none").run().fails_with("none was given");
    write(".pgpass", "ladle", 0o644);
    import("open").run().fails_with("chmod 600");
    write(".pgpass", "ladle", 0o600);
    import("home").run().succeeds();
    workspace.dataset("home").has_lines(lines(9));
    write("other", "hush", 0o600);
    import("named").env("PGPASSFILE", "other").run().fails_with("password authentication failed").never_says("hush");
}

#[test]
fn a_statement_timeout_ends_no_transfer_unless_the_url_sets_it() {
    let (database, workspace) = (Database::postgres().with_rows(2), Workspace::new());
    database.execute(&format!(
        "CREATE VIEW v AS SELECT current_setting('statement_timeout') AS seen;
         CREATE TABLE u(id int, v int, seen text DEFAULT current_setting('statement_timeout'));
         ALTER DATABASE {} SET statement_timeout = '9min'",
        database.name()
    ));
    workspace.import(&database, "--table v -m 1").succeeds();
    workspace.dataset("v").has_lines(["0"]);
    workspace.write("in/rows", "1,0\n");
    workspace.export(&database, "--table u --columns id,v --export-dir in").succeeds();
    assert_eq!(database.rows("SELECT seen FROM u"), ["0"]);
    workspace.run(&format!("eval {} -e 'TABLE v'", database.login())).succeeds().says("9min");

    let url = format!("{}?user=ladle&password=ladle&options=-c%20statement_timeout=7min", database.url());
    workspace.run(&format!("import --connect '{url}' --table v -m 1 --target-dir own")).succeeds();
    workspace.dataset("own").has_lines(["7min"]);
}
