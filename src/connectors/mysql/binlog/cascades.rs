//! InnoDB carries out a foreign key's action itself, and the binlog has only the change of the parent that caused it.

use std::collections::BTreeSet;

use crate::connectors::mysql::client::Client;
use crate::connectors::shared::sql::mysql::columns::Declaration;
use crate::connectors::shared::sql::{Row, Session, Table, text};
use crate::data::definition::Place;
use crate::data::error::Result;
use crate::data::schema::find_name;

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
pub fn find(client: &mut Client, table: &Table) -> Result<Vec<Watch>> {
    let mut waiting = vec![Interest { table: table.place(), deletes: true, columns: None }];
    let mut found = BTreeSet::new();
    while let Some(child) = waiting.pop() {
        let rows = foreign_keys(client, &child.table)?;
        let parents = rows.chunk_by(|one, next| one[0] == next[0]).filter_map(|key| interest_in_parent(&child, key));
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

/// For each column of each key: its name, its two rules, the column, and the parent's schema, table and column.
fn foreign_keys(client: &mut Client, (schema, name): &Place) -> Result<Vec<Row>> {
    let [schema, name] = [schema, name].map(|name| client.quote_text(name));
    client.rows(&format!(
        "SELECT r.constraint_name, delete_rule, update_rule, column_name,
           referenced_table_schema, k.referenced_table_name, referenced_column_name
         FROM information_schema.referential_constraints r JOIN information_schema.key_column_usage k
           ON k.constraint_name = r.constraint_name AND referenced_column_name IS NOT NULL
         WHERE r.constraint_schema = {schema} AND r.table_name = {name} AND table_schema = {schema} AND k.table_name = {name}
         ORDER BY r.constraint_name"
    ))
}

fn interest_in_parent(child: &Interest, key: &[Row]) -> Option<Interest> {
    let has_action = |rule: &str| rule == "CASCADE" || rule.starts_with("SET");
    let is_of_interest = |part: &Row| {
        child.columns.as_ref().is_none_or(|names| names.iter().any(|name| name.eq_ignore_ascii_case(text(part, 3))))
    };
    let sets_columns = key.iter().any(is_of_interest);
    let (on_delete, on_update) = (text(&key[0], 1), text(&key[0], 2));
    let deletes = if on_delete == "CASCADE" { child.deletes } else { has_action(on_delete) && sets_columns };
    let updates = has_action(on_update) && sets_columns;
    let columns = Vec::from_iter(key.iter().filter(|_| updates).map(|part| text(part, 6).to_owned()));
    let table = (text(&key[0], 4).to_owned(), text(&key[0], 5).to_owned());
    if deletes || updates { Some(Interest { table, deletes, columns: Some(columns) }) } else { None }
}
