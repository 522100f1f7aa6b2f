//! Inserts rows from a table of Ladle's own.

use super::client::Client;
use crate::connectors::sql::sent_rows::ROW_NUMBER;
use crate::connectors::sql::{Session, Table, double_quoted, text};
use crate::model::error::Result;

pub struct Insertion {
    table: String,
    /// The quoted names of the columns that every row fills.
    names: Vec<String>,
    /// Those that get their default where a row leaves them out, each with its flag.
    optional: Vec<(String, String)>,
}

impl Insertion {
    pub fn new(table: &Table, names: Vec<String>, optional: Vec<(String, String)>) -> Self {
        Self { table: table.sql.clone(), names, optional }
    }

    /// `rows` is what follows FROM, up to the end of a WHERE clause, and calls them `s`. It gives the number inserted.
    pub fn run(&self, client: &mut Client, rows: &str, order: &str) -> Result<u64> {
        if self.optional.is_empty() {
            return client.execute(&self.statement(&self.names, rows, order));
        }
        // A query cannot ask for a default, so each choice of columns has a statement of its own.
        let flags = self.optional.iter().map(|(_, flag)| format!("s.{flag}")).collect::<Vec<_>>().join(", ");
        let number = double_quoted(ROW_NUMBER);
        let mut inserted = 0;
        for choice in client.rows(&format!("SELECT {flags} FROM {rows} GROUP BY {flags} ORDER BY min(s.{number})"))? {
            let mut names = self.names.clone();
            let mut chosen = rows.to_owned();
            for (place, (name, flag)) in self.optional.iter().enumerate() {
                let is_given = text(&choice, place) == "t";
                names.extend(is_given.then(|| name.clone()));
                chosen += &format!(" AND s.{flag} = {is_given}");
            }
            inserted += client.execute(&self.statement(&names, &chosen, order))?;
        }
        Ok(inserted)
    }

    fn statement(&self, names: &[String], rows: &str, order: &str) -> String {
        let names = names.join(", ");
        let list = if names.is_empty() { String::new() } else { format!("({names}) OVERRIDING SYSTEM VALUE") };
        format!("INSERT INTO {} {list} SELECT {names} FROM {rows} {order}", self.table)
    }
}
