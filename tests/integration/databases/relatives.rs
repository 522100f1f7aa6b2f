//! Servers that are too old, and products that only speak the same protocol. A real server poses as each.

use super::lines;
use crate::support::{Database, OwnServer, Workspace};

const WAY_OUT: &str = "--bridge --dialect standard";

fn posing_as(version: &str) -> Database {
    let database = Database::postgres().with_rows(9);
    database.execute(&format!(
        "CREATE FUNCTION public.version() RETURNS text LANGUAGE sql AS $$SELECT '{version}'::text$$;
         ALTER DATABASE {} SET search_path = public, pg_catalog",
        database.name()
    ));
    database
}

fn add_extension(database: &Database, name: &str) {
    database.execute(&format!("UPDATE pg_extension SET extname = '{name}' WHERE extname = 'plpgsql'"));
}

#[test]
fn what_postgresqls_connector_cannot_serve_is_refused_by_name() {
    for (version, refusal) in [
        (
            "PostgreSQL 9.6.3 on x86_64-pc-linux-gnu",
            "runs PostgreSQL 9.6.3, and Ladle's own connector needs 10 or later",
        ),
        ("PostgreSQL 9.4.26 (Greenplum Database 6.21.0 build dev)", "runs Greenplum on PostgreSQL 9.4.26"),
        ("PostgreSQL 8.0.2 on i686-pc-linux-gnu, Redshift 1.0.77467", "the server is Redshift"),
        ("CockroachDB CCL v23.2.4 (x86_64-pc-linux-gnu)", "the server is CockroachDB"),
    ] {
        let (database, workspace) = (posing_as(version), Workspace::new());
        workspace.write("in/rows", "10,0\n");
        workspace.import(&database, "--table t").fails_with(refusal).says(WAY_OUT);
        workspace.export(&database, "--table t --export-dir in").fails_with(refusal);
    }
}

#[test]
fn what_mysqls_connector_cannot_serve_is_refused_by_name() {
    let versions: [(&[&str], _); 3] = [
        (&["--version=8.0.11-TiDB-v7.5.0"], "the server is TiDB"),
        (&["--version=5.6.51-log"], "runs MySQL 5.6.51, and Ladle's own connector needs 5.7 or later"),
        (&["--version=5.5.68-MariaDB"], "runs MariaDB 5.5.68"),
    ];
    for (options, refusal) in versions {
        let server = OwnServer::of("mariadb", options);
        Workspace::new().import(&server.database(), "--table t").fails_with(refusal).says(WAY_OUT);
    }
}

#[test]
fn rows_on_other_servers_are_read_by_one_statement_unless_the_snapshot_is_waived() {
    let with_citus = Database::postgres().with_rows(9);
    add_extension(&with_citus, "citus");
    for (database, name) in
        [(with_citus, "Citus"), (posing_as("PostgreSQL 12.12 (Greenplum Database 7.1.0)"), "Greenplum")]
    {
        let workspace = Workspace::new();
        workspace.import(&database, "--table t -m 3").succeeds().says(name).says("splits 1, connections 1");
        workspace.dataset("t").has_lines(lines(9));
        let waived = workspace.import(&database, "--table t -m 3 --no-snapshot --target-dir waived");
        waived.succeeds().says("Reading table t: splits 3, connections 3");
        workspace.dataset("waived").has_lines(lines(9));
    }
}

#[test]
fn a_hypertable_is_not_cut_by_row_addresses() {
    let (database, workspace) = (Database::postgres(), Workspace::new());
    database.execute(
        "CREATE TABLE t(id int); CREATE TABLE chunk() INHERITS (t); INSERT INTO chunk SELECT generate_series(1, 9000)",
    );
    if database.version()[0] >= 14 {
        workspace.import(&database, "--table t --target-dir plain").succeeds().says("splits 4");
    }
    add_extension(&database, "timescaledb");
    workspace.import(&database, "--table t --target-dir compressed").succeeds().says("splits 1");
}
