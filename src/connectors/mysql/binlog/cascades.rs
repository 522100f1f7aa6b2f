//! InnoDB carries out a foreign key's action itself, and the binlog has only the change of the parent that caused it.

use std::collections::BTreeSet;

use super::needs::grant;
use crate::connectors::change_log::Need;
use crate::connectors::mysql::client::Client;
use crate::connectors::shared::sql::mysql::columns::Declaration;
use crate::connectors::shared::sql::mysql::errors::is_denied;
use crate::connectors::shared::sql::{Row, Session, Table, text};
use crate::data::definition::Place;
use crate::data::error::{Cause, Error, Result};
use crate::data::schema::find_name;

const NO_SUCH_TABLE: u16 = 1146;

/// The logged changes of one table that may have changed another.
pub struct Watch {
    pub table: Place,
    pub deletes: bool,
    /// The positions of the columns whose updates count.
    pub columns: Vec<usize>,
}

/// Which changes of a table's rows matter.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Interest {
    table: Place,
    deletes: bool,
    /// `None` for all.
    columns: Option<Vec<String>>,
}

/// Through any number of generations.
pub fn find(client: &mut Client, table: &Table, needs: &mut Vec<Need>) -> Result<Vec<Watch>> {
    let mut waiting = vec![Interest { table: table.place(), deletes: true, columns: None }];
    let mut found = BTreeSet::new();
    while let Some(child) = waiting.pop() {
        let table = Table::at(client, &child.table);
        // MariaDB's catalogue shows a key's actions to no user who may only select.
        let definition = match client.first_row(&format!("SHOW CREATE TABLE {}", table.sql)) {
            Err(error) if is_denied(&error) => {
                let cause = "see a table whose changes may cascade to those of the job";
                needs.push(grant(client, cause, "SELECT", &table.sql)?);
                return Ok(Vec::new());
            }
            // Without foreign_key_checks, a parent can be dropped.
            Err(Error { cause: Some(Cause::Server { number: NO_SUCH_TABLE, .. }), .. }) => continue,
            shown => text(&shown?, 1).to_owned(),
        };
        let rows = if definition.contains("FOREIGN KEY") { foreign_keys(client, &child.table)? } else { Vec::new() };
        let keys = rows.chunk_by(|one, next| one[0] == next[0]);
        let parents = keys.filter_map(|key| interest_in_parent(&child, key, actions(&definition, text(&key[0], 0))));
        waiting.extend(parents.filter(|parent| found.insert(parent.clone())));
    }
    let mut watches = Vec::new();
    for Interest { table, deletes, columns } in found {
        let names = columns.unwrap_or_default();
        let mut columns = Vec::new();
        if !names.is_empty() {
            let parent = Table::at(client, &table);
            let declarations = Declaration::of_table(client, &parent)?;
            columns.extend(names.iter().filter_map(|name| find_name(declarations.iter().map(Declaration::name), name)));
        }
        watches.push(Watch { table, deletes, columns });
    }
    Ok(watches)
}

/// For each column of each key: its name, the column, and the parent's schema, table and column.
fn foreign_keys(client: &mut Client, (schema, name): &Place) -> Result<Vec<Row>> {
    let [schema, name] = [schema, name].map(|name| client.quote_text(name));
    client.rows(&format!(
        "SELECT constraint_name, column_name, referenced_table_schema, referenced_table_name, referenced_column_name
         FROM information_schema.key_column_usage
         WHERE table_schema = {schema} AND table_name = {name} AND referenced_column_name IS NOT NULL
         ORDER BY constraint_name"
    ))
}

/// What follows a key's list of columns in its table's definition. One that is not found may do anything.
fn actions<'a>(definition: &'a str, key: &str) -> &'a str {
    let start = format!("CONSTRAINT {key} FOREIGN KEY");
    let line = definition.lines().find(|line| line.trim_start().replace(['`', '"'], "").starts_with(&start));
    line.and_then(|line| line.rsplit(')').next()).unwrap_or("ON DELETE CASCADE ON UPDATE CASCADE")
}

fn interest_in_parent(child: &Interest, key: &[Row], actions: &str) -> Option<Interest> {
    let is_of_interest = |part: &Row| {
        child.columns.as_ref().is_none_or(|names| names.iter().any(|name| name.eq_ignore_ascii_case(text(part, 1))))
    };
    let sets_columns = key.iter().any(is_of_interest);
    let has = |action: &str| actions.contains(action);
    let deletes = (has("ON DELETE CASCADE") && child.deletes) || (has("ON DELETE SET") && sets_columns);
    let updates = (has("ON UPDATE CASCADE") || has("ON UPDATE SET")) && sets_columns;
    let columns = Vec::from_iter(key.iter().filter(|_| updates).map(|part| text(part, 4).to_owned()));
    let table = (text(&key[0], 2).to_owned(), text(&key[0], 3).to_owned());
    if deletes || updates { Some(Interest { table, deletes, columns: Some(columns) }) } else { None }
}
