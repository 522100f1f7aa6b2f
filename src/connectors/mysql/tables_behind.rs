//! The tables that a table's filter, a view or a query may read. It is safe to find too many.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::client::Client;
use super::table_engine::{Engines, Storage};
use crate::connectors::shared::sql::selection::Selection;
use crate::connectors::shared::sql::{Session, Table, text};
use crate::data::error::Result;

/// Each way to write a name. They are searched for one by one, so that no string can hide a name from all.
static NAMES: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    let patterns = [r"([\w$]+)", r"`((?:[^`]|``)+)`", r#""((?:[^"]|"")+)""#];
    patterns.into_iter().filter_map(|pattern| Regex::new(pattern).ok()).collect()
});
const LONGEST_NAME: usize = 64;

#[derive(Default, Clone)]
pub struct TablesBehind {
    /// Quoted. The server locks a view's tables with it, also those that are not found here.
    pub names: BTreeSet<String>,
    /// A stored function may read tables that are not among the names.
    pub calls_functions: bool,
    pub engines: Engines,
}

impl TablesBehind {
    /// `storage` is that of the selection's own table.
    pub fn of(client: &mut Client, selection: &Selection, storage: Option<&Storage>) -> Result<Self> {
        let mut found = Self::default();
        if let Some((table, storage)) = selection.table().zip(storage) {
            found.add(client, table, &storage.engine, storage.has_transactions)?;
        }
        let words = match selection {
            Selection::Query(sql) => names_in(sql),
            Selection::Table { filter, .. } => {
                let words = names_in(filter.as_deref().unwrap_or_default());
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
            self.engines.add(Engines::of_server(client)?);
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
            self.engines.add(Engines::of_server(client)?);
            return Ok(());
        }
        self.add_named(client, &names_in(text(&view, 0)))
    }
}

fn names_in(sql: &str) -> BTreeSet<String> {
    let all = NAMES.iter().flat_map(|pattern| pattern.captures_iter(sql));
    all.map(|found| found[1].replace("``", "`").replace("\"\"", "\""))
        // The catalogue's names have no character beyond three bytes of UTF-8, and cannot be compared with one.
        .filter(|name| name.chars().count() <= LONGEST_NAME && name.chars().all(|letter| letter.len_utf8() < 4))
        .filter(|name| !name.contains(['\\', '\0']))
        .collect()
}
