//! What a table's storage engine allows.

use super::client::Client;
use crate::connectors::shared::sql::{Session, Table, text};
use crate::data::error::Result;

#[derive(Default)]
pub struct Storage {
    /// The catalogue lacks a table while RENAME swaps it, so that nothing is known of it.
    pub is_listed: bool,
    /// Empty for a view.
    pub engine: String,
    pub has_transactions: bool,
    pub estimated_rows: u64,
    pub estimated_bytes: Option<u64>,
}

impl Storage {
    pub fn of(client: &mut Client, table: &Table) -> Result<Self> {
        let row = client.first_row(&format!(
            "SELECT t.engine, e.transactions, t.table_rows, t.data_length FROM information_schema.tables t \
             LEFT JOIN information_schema.engines e ON e.engine = t.engine WHERE t.table_schema = {} AND t.table_name = {}",
            client.quote_text(&table.schema),
            client.quote_text(&table.name)
        ))?;
        let engine = text(&row, 0).to_owned();
        Ok(Self {
            is_listed: !row.is_empty(),
            has_transactions: engine.is_empty() || text(&row, 1) == "YES",
            engine,
            estimated_rows: text(&row, 2).parse().unwrap_or_default(),
            estimated_bytes: text(&row, 3).parse().ok(),
        })
    }
}

/// What holds for some tables together.
#[derive(Default, Clone, Copy)]
pub struct Engines {
    /// Only InnoDB takes a snapshot before its first read.
    pub are_not_all_innodb: bool,
    pub lack_transactions: bool,
}

impl Engines {
    pub fn of_schema(client: &mut Client, schema: &str) -> Result<Self> {
        Self::of_tables(client, &format!("table_schema = {}", client.quote_text(schema)))
    }

    /// Of all tables that this user can see, except the server's own.
    pub fn of_server(client: &mut Client) -> Result<Self> {
        Self::of_tables(client, "table_schema NOT IN ('information_schema', 'mysql', 'performance_schema', 'sys')")
    }

    fn of_tables(client: &mut Client, condition: &str) -> Result<Self> {
        let rows = client.rows(&format!(
            "SELECT DISTINCT engine, transactions FROM information_schema.tables \
             JOIN information_schema.engines USING (engine) WHERE {condition}"
        ))?;
        let mut engines = Self::default();
        for row in &rows {
            engines.add(Self::of(text(row, 0), text(row, 1) == "YES"));
        }
        Ok(engines)
    }

    pub fn of(engine: &str, has_transactions: bool) -> Self {
        Self { are_not_all_innodb: !engine.eq_ignore_ascii_case("InnoDB"), lack_transactions: !has_transactions }
    }

    pub fn add(&mut self, others: Self) {
        self.are_not_all_innodb |= others.are_not_all_innodb;
        self.lack_transactions |= others.lack_transactions;
    }
}
