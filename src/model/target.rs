//! The table that a run loads, as its source needs to know it.

use super::schema::{Column, ColumnType, find_name};

#[derive(Debug, Clone, Default)]
pub struct Target {
    /// For messages.
    pub name: String,
    /// The columns that the user chose, or else all, in the order of a text file's fields.
    pub columns: Vec<Column>,
    /// Those of `columns` that the database computes itself.
    pub generated: Vec<String>,
    /// Those that get something other than NULL when they are left out: a default, or the next number.
    pub defaulted: Vec<String>,
    /// Those that cannot be NULL, the primary key among them.
    pub required: Vec<String>,
    /// Whether the user chose the columns. Each of them must then be filled, and no other is missed.
    pub chosen: bool,
    pub skip_unmatched: bool,
    /// Whether the database itself places a zoneless time in a zone, as MySQL does for Sqoop.
    pub has_session_zone: bool,
    /// Whether a column holds values of any type, as in SQLite. Its own type then only says how to read text.
    pub is_loosely_typed: bool,
}

impl Target {
    pub fn find(&self, name: &str) -> Option<&Column> {
        find_name(self.columns.iter().map(|column| column.name.as_str()), name).map(|index| &self.columns[index])
    }

    /// A column in the type that a source without zones gives it.
    pub fn without_zone(&self, column: &Column) -> Column {
        let is_wall_clock = self.has_session_zone && column.kind == ColumnType::TimestampTz;
        Column::new(&column.name, if is_wall_clock { ColumnType::Timestamp } else { column.kind })
            .with_jdbc(column.jdbc())
    }
}
