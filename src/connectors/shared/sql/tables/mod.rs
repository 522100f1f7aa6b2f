//! Creating, emptying and linking the tables of a target database.

mod checkpoints;
mod creation;
mod references;
mod widths;

pub use self::checkpoints::{CHECKPOINT_TABLE, Checkpoints, LastLoad};
pub use self::creation::{Copied, NewColumn, NewTable};
pub use self::references::{Deferral, parents_first};
pub use self::widths::{holds_text, is_wider};
use super::config::DatabaseSinkSpec;
use super::{Row, Session, Table, text};
use crate::connectors::{Console, Environment, Sink, SourceProfile};
use crate::data::definition::{DeclaredColumn, ForeignKey, Index};
use crate::data::error::Result;

/// A connection that goes from one table's load to the next, within one transaction.
pub trait JobConnection: Send {
    fn tables(&mut self) -> &mut dyn Tables;

    /// A sink whose load neither begins nor ends a transaction, and gives the connection back once it is prepared.
    /// With `key_table`, it converts the rows for the spec's table, and inserts them there instead.
    fn into_sink(
        self: Box<Self>,
        spec: &DatabaseSinkSpec,
        source: &SourceProfile,
        key_table: Option<&Table>,
        environment: &Environment,
    ) -> Result<Box<dyn Sink>>;
}

pub struct ColumnChange {
    pub old: DeclaredColumn,
    /// The type that it is to have.
    pub declared: String,
    pub is_widened: bool,
    /// Whether it loses its NOT NULL.
    pub is_freed: bool,
}

/// What differs between databases when tables are made and replaced.
pub trait Tables: Console {
    /// As in a [`Definition`](crate::data::definition::Definition).
    fn dialect(&self) -> &'static str;

    fn default_schema(&mut self) -> Result<String>;

    fn has_schemas(&self) -> bool {
        true
    }

    /// Takes a lock that lasts as long as the load, unless another job has it.
    fn try_lock(&mut self, id: u64) -> Result<bool>;

    /// Whether creating a table commits. It must then come before [`Self::begin_rows`], and is undone by hand.
    fn commits_definitions(&self) -> bool {
        false
    }

    /// Starts the transaction, unless connecting or locking has.
    fn begin_rows(&mut self) -> Result<()> {
        Ok(())
    }

    /// A type that holds every value of the column.
    fn type_of(&mut self, column: &NewColumn) -> Result<String>;

    /// Creates the table with its label, and with those keys that cannot be added later in the transaction.
    fn create(&mut self, table: &NewTable) -> Result<()>;

    /// Adds the keys and indexes that `create` has left for after the load.
    fn add_indexes(&mut self, _table: &NewTable) -> Result<()> {
        Ok(())
    }

    /// The same for foreign keys, once all tables have their indexes.
    fn add_references(&mut self, _table: &NewTable) -> Result<()> {
        Ok(())
    }

    fn change_column(&mut self, table: &Table, change: &ColumnChange) -> Result<()>;

    /// An empty temporary table with the `key` columns of `like`. It does not end the transaction.
    fn create_key_table(&mut self, name: &str, like: &Table, key: &[String]) -> Result<Table>;

    /// Readies it for lookups once it is filled, unless creating it has.
    fn index_key_table(&mut self, _table: &Table, _key: &[String]) -> Result<()> {
        Ok(())
    }

    /// What follows DELETE FROM to give the rows of `table` that are `equal` to one of `keys`, by the index on `names`.
    fn rows_with_keys(&self, table: &Table, keys: &Table, names: &str, equal: &str) -> String {
        let (table, keys) = (&table.sql, &keys.sql);
        format!(
            "{table} WHERE ({names}) IN (SELECT {names} FROM {keys}) AND EXISTS (SELECT 1 FROM {keys} WHERE {equal})"
        )
    }

    /// SQL for a column's text that differs in any other letter case, or with any other spaces or zeros at its end.
    fn spelling_of(&self, column: &str) -> String;

    /// A text that has the label of `create`, if that has made the table.
    fn label_of(&mut self, table: &Table) -> Result<String>;

    /// Those of one table, or else all that this user can see.
    fn foreign_keys(&mut self, child: Option<&Table>) -> Result<Vec<ForeignKey>>;

    /// Whether it can check foreign keys at the end of a transaction. Otherwise it stops checking, and Ladle does.
    fn checks_deferred_keys(&self) -> bool {
        false
    }

    /// Stops checking each row's foreign keys. `needed` are the keys that would otherwise refuse the load.
    fn defer_keys(&mut self, needed: &[ForeignKey]) -> Result<()>;

    /// Has the database check the keys that it has deferred so far.
    fn check_deferred_keys(&mut self) -> Result<()> {
        Ok(())
    }

    /// Undoes `defer_keys`.
    fn resume_keys(&mut self, needed: &[ForeignKey]) -> Result<()>;

    /// What ends a query so that its rows stay as they are until the commit.
    fn share_lock(&self) -> &'static str {
        ""
    }

    /// Refuses tables whose deleted rows could take along rows of any other.
    fn check_deletion(&mut self, _tables: &[Table]) -> Result<()> {
        Ok(())
    }

    /// Deletes rows that may refer to each other. Each relation is what follows FROM.
    fn delete(&mut self, relations: &[&str]) -> Result<()> {
        relations.iter().try_for_each(|relation| self.run(&format!("DELETE FROM {relation}")))
    }

    /// Deletes all rows, which other sessions see until the commit.
    fn empty(&mut self, tables: &[Table]) -> Result<()> {
        self.delete(&Vec::from_iter(tables.iter().map(|table| table.sql.as_str())))
    }
}

/// Quoted, and in parentheses.
pub fn column_list(session: &dyn Session, names: &[String]) -> String {
    format!("({})", quoted_names(session, names))
}

pub fn quoted_names(session: &dyn Session, names: &[String]) -> String {
    names.iter().map(|name| session.quote_name(name)).collect::<Vec<_>>().join(", ")
}

/// Reads one row for each column of each key, in order: the key's name, the child's schema, table and column, the same
/// of the parent, and as 1 or 0 whether it is deferrable and whether it cascades.
pub fn foreign_keys_in(rows: &[Row]) -> Vec<ForeignKey> {
    let place = |row: &Row, index| (text(row, index).to_owned(), text(row, index + 1).to_owned());
    let key = |parts: &[Row]| ForeignKey {
        name: text(&parts[0], 0).to_owned(),
        child: place(&parts[0], 1),
        columns: parts.iter().map(|part| text(part, 3).to_owned()).collect(),
        parent: place(&parts[0], 4),
        parent_columns: parts.iter().map(|part| text(part, 6).to_owned()).collect(),
        is_deferrable: text(&parts[0], 7) == "1",
        cascades: text(&parts[0], 8) == "1",
    };
    rows.chunk_by(|one, next| one[..3] == next[..3]).map(key).collect()
}

/// Reads one row for each part of each index, in order: the index's name, as 1 or 0 whether it is unique, and the
/// column. An index with a part that is no whole column, which is NULL, is left out.
pub fn indexes_in(rows: &[Row]) -> Vec<Index> {
    let index = |parts: &[Row]| {
        let columns = parts.iter().map(|part| part[2].clone()).collect::<Option<_>>()?;
        Some(Index { columns, is_unique: text(&parts[0], 1) == "1" })
    };
    rows.chunk_by(|one, next| one[0] == next[0]).filter_map(index).collect()
}
