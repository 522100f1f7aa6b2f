//! What a server and a user must have for change capture, and the statement that gives each.

use std::collections::BTreeSet;

use super::Tables;
use super::dump::Dump;
use super::position::{self, Place};
use crate::connectors::Environment;
use crate::connectors::change_log::Need;
use crate::connectors::mysql::client::Client;
use crate::connectors::mysql::login::Login;
use crate::connectors::mysql::server;
use crate::connectors::shared::sql::mysql::errors::is_denied;
use crate::connectors::shared::sql::{Session, text};
use crate::data::error::{Cause, Error, ErrorKind, Result};

const DENIED_IN_SCHEMA: u16 = 1044;
const DENIED_TO_USER: [u16; 2] = [1045, 1227];

fn in_option_file(line: &str) -> String {
    format!("Put {line} under [mysqld] in my.cnf, and restart the server.")
}

pub fn grant(client: &mut Client, cause: &str, privilege: &str, on: &str) -> Result<Need> {
    let row = client.first_row("SELECT CURRENT_USER()")?;
    let (user, host) = text(&row, 0).rsplit_once('@').unwrap_or_default();
    let [user, host] = [user, host].map(|name| client.quote_name(name));
    Ok(Need {
        cause: format!("The user may not {cause}"),
        remedy: format!("GRANT {privilege} ON {on} TO {user}@{host};"),
    })
}

fn is_refused(error: &Error) -> bool {
    is_denied(error) || matches!(error.cause, Some(Cause::Server { number, .. }) if DENIED_TO_USER.contains(&number))
}

fn schemas<'a>(tables: Tables<'a>) -> BTreeSet<&'a str> {
    tables.iter().map(|table| table.described.table.schema.as_str()).collect()
}

pub fn of_server(client: &mut Client, tables: Tables) -> Result<Vec<Need>> {
    let rows = client.rows(
        "SHOW GLOBAL VARIABLES WHERE Variable_name IN \
         ('log_bin', 'binlog_format', 'binlog_row_image', 'binlog_row_value_options', 'log_slave_updates', 'read_only')",
    )?;
    let value = |name: &str| rows.iter().find(|row| text(row, 0) == name).map_or("", |row| text(row, 1));
    let mut needs = Vec::new();
    if value("log_bin") != "ON" {
        needs.push(Need { cause: "log_bin is off".to_owned(), remedy: in_option_file("log_bin and a server_id") });
    }
    let scope = if !client.is_mariadb() && client.version.is_at_least(&[8]) { "PERSIST" } else { "GLOBAL" };
    for (name, wanted) in [("binlog_format", "ROW"), ("binlog_row_image", "FULL"), ("binlog_row_value_options", "")] {
        if !value(name).starts_with(wanted) || (wanted.is_empty() && !value(name).is_empty()) {
            let cause = format!("{name} is {}, also in each open session and perhaps in my.cnf", value(name));
            needs.push(Need { cause, remedy: format!("SET {scope} {name} = '{wanted}';") });
        }
    }
    let is_a_replica = value("read_only") != "OFF" || server::status(client, ["Slaves_running"])? > Some([0]);
    if is_a_replica && value("log_slave_updates") == "OFF" {
        let cause = "This replica does not log what it replicates".to_owned();
        needs.push(Need { cause, remedy: in_option_file("log_slave_updates") });
    }
    let status = match position::status(client) {
        Err(error) if is_refused(&error) => {
            needs.push(grant(client, "see where the binlog ends", "REPLICATION CLIENT", "*.*")?);
            Vec::new()
        }
        status => status?,
    };
    for schema in schemas(tables) {
        let lists = |filter: usize| text(&status, filter).split(',').any(|name| name == schema);
        if lists(3) || !(text(&status, 2).is_empty() || lists(2)) {
            let cause = format!("The binlog leaves out the database {}", client.quote_name(schema));
            needs.push(Need {
                cause,
                remedy: "Take binlog_do_db and binlog_ignore_db out of my.cnf, and restart the server.".to_owned(),
            });
        }
    }
    Ok(needs)
}

/// A grant can come through any role, so only trying tells.
pub fn of_user(client: &mut Client, login: &Login, tables: Tables, environment: &Environment) -> Result<Vec<Need>> {
    let mut needs = Vec::new();
    let nowhere = Place { file: "no such file".to_owned(), offset: 4 };
    match Dump::start(login, &environment.context.control, None, nowhere)?.next() {
        Err(error) if is_refused(&error) => needs.push(grant(client, "read the binlog", "REPLICATION SLAVE", "*.*")?),
        Err(error) if error.kind == ErrorKind::Connection => return Err(error),
        _ => {}
    }
    if client.is_mariadb() {
        return Ok(needs);
    }
    for schema in schemas(tables) {
        let schema = client.quote_name(schema);
        match client.run(&format!("LOCK TABLES {schema}.`no such table` READ")) {
            Err(Error { cause: Some(Cause::Server { number: DENIED_IN_SCHEMA, .. }), .. }) => {
                needs.push(grant(
                    client,
                    "lock the tables for the moment in which a copy begins",
                    "LOCK TABLES",
                    &format!("{schema}.*"),
                )?);
            }
            Err(error) if error.kind != ErrorKind::Database => return Err(error),
            _ => client.run("UNLOCK TABLES")?,
        }
    }
    Ok(needs)
}
