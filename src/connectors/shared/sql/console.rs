//! A connection for the tools that move no table: listings and single statements.

use super::{Row, Session, Table, text};
use crate::data::definition::{DeclaredColumn, Definition};
use crate::data::error::Result;

pub struct Heading {
    pub name: String,
    /// How many characters the JDBC driver expects at most.
    pub width: usize,
}

pub enum Answer {
    /// Comes before the rows of each result.
    Columns(Vec<Heading>),
    Row(Row),
    Changed(u64),
}

pub struct ListedTable {
    pub name: String,
    /// An estimate, where the database has one.
    pub bytes: Option<u64>,
    /// Some databases list their views too, as they do for Sqoop.
    pub is_view: bool,
}

/// A table whose rows a SELECT of another table gives too.
pub struct Descendant {
    pub name: String,
    pub ancestor: String,
    /// Whether it is a partition of that table, and not a table of its own that inherits from it.
    pub is_partition: bool,
    /// The condition on the ancestor's rows that leaves its own out.
    pub without_its_rows: String,
}

pub trait Console: Session {
    /// The names of the databases that this user can see.
    fn databases(&mut self) -> Result<Vec<String>>;
    /// The tables of a schema, or else of the default schema.
    fn tables(&mut self, schema: Option<&str>) -> Result<Vec<ListedTable>>;
    /// The tables of a schema that are partitions or children of another, through any number of generations.
    fn descendants(&mut self, _schema: Option<&str>) -> Result<Vec<Descendant>> {
        Ok(Vec::new())
    }
    /// The columns of the table's primary key, in their order. Empty if it has none.
    fn primary_key(&mut self, table: &Table) -> Result<Vec<String>>;
    fn definition(&mut self, table: &Table) -> Result<Definition> {
        let column = |row: &Row| DeclaredColumn {
            name: text(row, 0).to_owned(),
            is_required: text(row, 1) == "0",
            ..DeclaredColumn::default()
        };
        let columns = self.columns_of(table)?.iter().map(column).collect();
        Ok(Definition { columns, primary_key: self.primary_key(table)?, ..table.definition() })
    }
    /// Runs a statement, and commits it.
    fn evaluate(&mut self, sql: &str, show: &mut dyn FnMut(Answer) -> Result<()>) -> Result<()>;
    /// Has the database parse a statement, and gives the names of its columns.
    fn rehearse(&mut self, sql: &str) -> Result<Vec<String>>;

    /// Ends this user's sessions that hold a table of Ladle's own, which a broken connection can leave behind.
    fn end_users_of(&mut self, _table: &Table) -> Result<()> {
        Ok(())
    }
}

/// The first value of each row.
pub fn names(rows: Vec<Row>) -> Vec<String> {
    rows.iter().map(|row| text(row, 0).to_owned()).collect()
}

/// Reads rows that each have a table's name and its size, and may say that it is a `VIEW`.
pub fn listed_tables(rows: Vec<Row>) -> Vec<ListedTable> {
    let table = |row: &Row| ListedTable {
        name: text(row, 0).to_owned(),
        bytes: text(row, 1).parse().ok(),
        is_view: matches!(text(row, 2), "VIEW" | "SEQUENCE"),
    };
    rows.iter().map(table).collect()
}
