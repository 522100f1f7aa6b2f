//! The tables that a table's filter, a view or a query may read. It is safe to find too many.

use std::collections::BTreeSet;

use super::client::Client;
use super::table_engine::{Engines, Storage};
use crate::connectors::shared::sql::selection::Selection;
use crate::connectors::shared::sql::{Session, Table, text};
use crate::data::error::Result;
use crate::data::sql_text::possible_names;

#[derive(Default, Clone)]
pub struct TablesBehind {
    /// Quoted. The server locks a view's tables with it, also those that are not found here.
    pub names: BTreeSet<String>,
    /// A stored function may read tables that are not among the names.
    pub calls_functions: bool,
    pub engines: Engines,
    /// Whether a function or a view's hidden definition may lead to any table.
    has_unknown_tables: bool,
}

impl TablesBehind {
    pub fn of_view(client: &mut Client, view: &Table) -> Result<Self> {
        let mut found = Self::default();
        found.add(client, view, "", true)?;
        Ok(found)
    }

    /// `storage` is that of the selection's own table.
    pub fn of(client: &mut Client, selection: &Selection, storage: Option<&Storage>) -> Result<Self> {
        let mut found = Self::default();
        if let Some((table, storage)) = selection.table().zip(storage) {
            found.add(client, table, &storage.engine, storage.has_transactions)?;
        }
        let words = match selection {
            Selection::Query(sql) => possible_names(sql),
            Selection::Table { filter, .. } => {
                let words = possible_names(filter.as_deref().unwrap_or_default());
                let starts_a_subquery = |word: &String| ["select", "table"].contains(&word.to_lowercase().as_str());
                if !words.iter().any(starts_a_subquery) {
                    return Ok(found);
                }
                words
            }
        };
        found.add_named(client, &words)?;
        Ok(found)
    }

    fn add_named(&mut self, client: &mut Client, words: &BTreeSet<String>) -> Result<()> {
        let list = words.iter().map(|word| client.quote_text(word)).collect::<Vec<_>>().join(", ");
        let tables = client.rows(&format!(
            "SELECT table_schema, table_name, t.engine, transactions FROM information_schema.tables t \
             LEFT JOIN information_schema.engines e ON e.engine = t.engine \
             WHERE table_name IN ({list}) AND table_schema IN (DATABASE(), {list})"
        ))?;
        for row in &tables {
            self.add(client, &Table::new(client, text(row, 0), text(row, 1)), text(row, 2), text(row, 3) == "YES")?;
        }
        let functions = format!(
            "information_schema.routines \
             WHERE routine_type = 'FUNCTION' AND routine_name IN ({list}) AND routine_schema IN (DATABASE(), {list})"
        );
        if client.has_rows(&functions)? {
            self.calls_functions = true;
            self.add_unknown_tables(client)?;
        }
        Ok(())
    }

    fn add(&mut self, client: &mut Client, table: &Table, engine: &str, has_transactions: bool) -> Result<()> {
        if !self.names.insert(table.sql.clone()) {
            return Ok(());
        }
        if !engine.is_empty() {
            self.engines.add(Engines::of(engine, has_transactions));
            return Ok(());
        }
        let view = client.first_row(&format!(
            "SELECT view_definition FROM information_schema.views WHERE table_schema = {} AND table_name = {}",
            client.quote_text(&table.schema),
            client.quote_text(&table.name)
        ))?;
        // Without SHOW VIEW the definition is empty.
        if text(&view, 0).is_empty() {
            return self.add_unknown_tables(client);
        }
        self.add_named(client, &possible_names(text(&view, 0)))
    }

    fn add_unknown_tables(&mut self, client: &mut Client) -> Result<()> {
        if !std::mem::replace(&mut self.has_unknown_tables, true) {
            self.engines.add(Engines::of_server(client)?);
        }
        Ok(())
    }
}
