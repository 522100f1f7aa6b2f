//! Asks about all tables of a job at once, since a dozen requests for each would take longer than reading a small one.

use std::collections::{BTreeSet, HashMap};

use super::client::Client;
use super::types::Field;
use crate::connectors::shared::sql::config::TableName;
use crate::connectors::shared::sql::postgres::facts::TableFacts;
use crate::connectors::shared::sql::selection::{NO_ROWS, Selection};
use crate::connectors::shared::sql::{Row, Session, Table, text};
use crate::data::error::Result;

/// What it lacks is asked for as usual. It holds until the snapshot is taken, which checks the columns again.
#[derive(Default)]
pub struct KnownTables {
    /// For each name that was asked for, the tables that have it in any letter case.
    named: HashMap<String, Vec<Named>>,
    /// By the name in a statement.
    plain: HashMap<String, PlainTable>,
}

struct Named {
    schema: String,
    name: String,
    is_visible: bool,
    id: String,
}

/// One that this user may read whole, and that has neither children nor policies.
pub struct PlainTable {
    pub facts: TableFacts,
    pub fields: Vec<Field>,
}

impl KnownTables {
    pub fn ask(client: &mut Client, wanted: &[&TableName]) -> Result<Self> {
        let mut known = Self { named: ask_for_names(client, wanted)?, plain: HashMap::new() };
        let found = Vec::from_iter(wanted.iter().filter_map(|wanted| {
            let with_schema =
                || wanted.name.split_once('.').and_then(|(schema, name)| known.exactly(Some(schema), name));
            known.exactly(wanted.schema.as_deref(), &wanted.name).or_else(with_schema)
        }));
        let facts = TableFacts::of_plain_tables(client, &Vec::from_iter(found.iter().map(|it| it.id.as_str())))?;
        let mut tables = Vec::new();
        let mut statements = Vec::new();
        for (named, facts) in found.iter().filter_map(|named| Some((named, facts.get(&named.id)?))) {
            let table = Table::new(client, &named.schema, &named.name);
            tables.push((table.sql.clone(), facts.clone()));
            statements.push(Selection::Table { table, columns: Vec::new(), filter: None }.statement(NO_ROWS));
        }
        for ((name, facts), fields) in tables.into_iter().zip(client.describe_each(&statements)?) {
            // The error comes again when the table is asked about alone, and can then name it.
            if let Ok(fields) = fields {
                known.plain.insert(name, PlainTable { facts, fields });
            }
        }
        Ok(known)
    }

    fn exactly(&self, schema: Option<&str>, name: &str) -> Option<&Named> {
        let is_it = |table: &&Named| table.name == name && schema.map_or(table.is_visible, |it| it == table.schema);
        self.named.get(name)?.iter().find(is_it)
    }

    /// As [`Session::tables_named`]. `None` where only the server can tell.
    pub fn tables_named(&self, schema: Option<&str>, name: &str) -> Option<Vec<Row>> {
        if self.named.get(name)?.is_empty() {
            return Some(Vec::new());
        }
        self.exactly(schema, name).map(|table| vec![vec![Some(table.schema.clone()), Some(table.name.clone())]])
    }

    pub fn facts(&self, table: &Table) -> Option<&TableFacts> {
        self.plain.get(&table.sql).map(|plain| &plain.facts)
    }

    /// `None` also where the selection has a filter, which may read other tables.
    pub fn whole(&self, selection: &Selection) -> Option<&PlainTable> {
        match selection {
            Selection::Table { table, columns, filter: None } if columns.is_empty() => self.plain.get(&table.sql),
            _ => None,
        }
    }
}

fn ask_for_names(client: &mut Client, wanted: &[&TableName]) -> Result<HashMap<String, Vec<Named>>> {
    let whole = wanted.iter().map(|table| table.name.as_str());
    let names: BTreeSet<_> = whole.clone().chain(whole.filter_map(|name| Some(name.split_once('.')?.1))).collect();
    let rows = client.rows(&format!(
        "SELECT asked, nspname, relname, pg_table_is_visible(c.oid), c.oid
         FROM unnest(ARRAY[{}]::text[]) asked JOIN pg_catalog.pg_class c ON lower(relname::text COLLATE \"default\") = lower(asked)
           JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace WHERE relkind IN ('r', 'p', 'v', 'm', 'f')",
        Vec::from_iter(names.iter().map(|name| client.quote_text(name))).join(", ")
    ))?;
    let mut named: HashMap<_, _> = names.into_iter().map(|name| (name.to_owned(), Vec::new())).collect();
    for row in &rows {
        let [asked, schema, name, is_visible, id] = [0, 1, 2, 3, 4].map(|index| text(row, index).to_owned());
        named.entry(asked).or_default().push(Named { schema, name, is_visible: is_visible == "t", id });
    }
    Ok(named)
}
