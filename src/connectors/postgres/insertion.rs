//! Inserts rows from a table of Ladle's own.

use super::client::Client;
use crate::connectors::shared::sql::sent_rows::ROW_NUMBER;
use crate::connectors::shared::sql::{Session, Table, double_quoted, text};
use crate::data::error::{Error, Result};

pub struct Insertion {
    table: String,
    /// The quoted names of the columns that every row fills.
    names: Vec<String>,
    /// The columns that get their default where a row leaves them out, each with its flag.
    optional: Vec<(String, String)>,
    has_rules: bool,
}

impl Insertion {
    pub fn new(table: &Table, names: Vec<String>, optional: Vec<(String, String)>, has_rules: bool) -> Self {
        Self { table: table.sql.clone(), names, optional, has_rules }
    }

    /// `rows` is what follows FROM, up to the end of a WHERE clause, and calls them `s`. It gives the number inserted.
    pub fn run(&self, client: &mut Client, rows: &str, order: &str) -> Result<u64> {
        if self.optional.is_empty() {
            return client.execute(&self.statement(&self.names, rows, order));
        }
        // A query cannot ask for a default, so each choice of columns has a statement of its own.
        let flags = self.optional.iter().map(|(_, flag)| format!("s.{flag}")).collect::<Vec<_>>().join(", ");
        let number = double_quoted(ROW_NUMBER);
        let mut statements = Vec::new();
        for choice in client.rows(&format!("SELECT {flags} FROM {rows} GROUP BY {flags} ORDER BY min(s.{number})"))? {
            let mut names = self.names.clone();
            let mut chosen = rows.to_owned();
            for (place, (name, flag)) in self.optional.iter().enumerate() {
                let is_given = text(&choice, place) == "t";
                if is_given {
                    names.push(name.clone());
                }
                chosen += &format!(" AND s.{flag} = {is_given}");
            }
            statements.push(self.statement(&names, &chosen, order));
        }
        // WITH cannot hold a statement that a rule rewrites.
        if self.has_rules || statements.len() < 2 {
            return statements.iter().map(|statement| client.execute(statement)).sum();
        }
        // As parts of one statement, they have their foreign keys checked once all rows are in.
        let part = |(index, statement)| {
            (format!("ladle_{index} AS ({statement} RETURNING 1)"), format!("TABLE ladle_{index}"))
        };
        let (parts, results): (Vec<_>, Vec<_>) = statements.iter().enumerate().map(part).unzip();
        let all =
            format!("WITH {} SELECT count(*) FROM ({}) AS inserted", parts.join(", "), results.join(" UNION ALL "));
        text(&client.first_row(&all)?, 0).parse().map_err(Error::internal)
    }

    fn statement(&self, names: &[String], rows: &str, order: &str) -> String {
        let names = names.join(", ");
        let list = if names.is_empty() { String::new() } else { format!("({names}) OVERRIDING SYSTEM VALUE") };
        format!("INSERT INTO {} {list} SELECT {names} FROM {rows} {order}", self.table)
    }
}
