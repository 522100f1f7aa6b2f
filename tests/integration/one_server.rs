//! A run keeps to one server, where its URL leads to several, and leaves room on it for others.

use crate::support::{Database, OwnServer, Relay, Workspace};

const ROWS: usize = 100;

fn lines(rows: usize) -> impl Iterator<Item = String> {
    (1..=rows).map(|id| format!("{id},0"))
}

/// Each kind of server, with a database on the shared one.
fn pairs() -> [(Database, OwnServer); 2] {
    [(Database::postgres(), OwnServer::postgres()), (Database::mariadb(), OwnServer::mariadb())]
}

/// Sends its connections to the two in turn, the first to `first`.
fn round_robin(first: &Database, second: &Database) -> Relay {
    let mut ports = [first.port(), second.port()].into_iter().cycle();
    Relay::routing(move || ports.next().unwrap(), |_| true)
}

#[test]
fn an_import_through_a_balancer_reads_the_server_that_gave_its_watermark() {
    for (database, other) in pairs() {
        let database = database.with_rows(ROWS);
        let lagging = other.namesake_of(&database).with_rows(0);
        let relay = round_robin(&database, &lagging);
        let workspace = Workspace::new();
        let flags = "--table t -m 4 --incremental append --check-column id";
        workspace.run(&format!("import {} {flags}", relay.login(&database))).succeeds().says("--last-value 100");
        workspace.dataset("t").has_lines(lines(ROWS));
    }
}

#[test]
fn a_thousand_mappers_leave_half_of_the_free_connections() {
    for (server, most) in [(OwnServer::postgres(), 100), (OwnServer::mariadb(), 76)] {
        let database = server.database().with_rows(300);
        let workspace = Workspace::new();
        let run = workspace.import(&database, "--table t -m 1000");
        run.succeeds().says("free ones to others").never_says("GRANT");
        let output = run.output();
        let (_, rest) = output.split_once("splits 300, connections ").unwrap();
        let connections: usize = rest.lines().next().unwrap().parse().unwrap();
        assert!((most - 10..=most).contains(&connections), "{run}");
        workspace.dataset("t").has_lines(lines(300));
    }
}

#[test]
fn a_limit_on_a_users_connections_is_not_blamed_on_a_grant() {
    let database = Database::mariadb().with_rows(ROWS);
    let user = format!("{}_limited", database.name());
    let login = database.login().replace("--username ladle", &format!("--username {user}"));
    for (limit, connections) in [(1, "connections 1"), (4, "connections 3")] {
        database.execute(&format!(
            "GRANT SELECT, LOCK TABLES ON {}.* TO {user}@'127.0.0.1' IDENTIFIED BY 'ladle' WITH MAX_USER_CONNECTIONS {limit}",
            database.name()
        ));
        let workspace = Workspace::new();
        let run = workspace.run(&format!("import {login} --table t -m 8"));
        run.succeeds().says("max_user_connections").says(connections).never_says("GRANT");
        workspace.dataset("t").has_lines(lines(ROWS));
    }
}
