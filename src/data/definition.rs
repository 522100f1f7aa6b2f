//! How a table is declared, as far as a copy of it needs to know.

use super::schema::{Column, find_name};

#[derive(Debug, Clone, Default)]
pub struct Definition {
    /// The same for every URL that leads to its database. Empty if that is not known.
    pub database: String,
    pub schema: String,
    pub name: String,
    /// The kind of database in whose SQL the columns are declared. Empty if that is not known.
    pub dialect: &'static str,
    pub columns: Vec<DeclaredColumn>,
    pub primary_key: Vec<String>,
    /// Only those over whole columns and all rows.
    pub indexes: Vec<Index>,
    pub foreign_keys: Vec<ForeignKey>,
    /// Whether the job leaves some of its rows out, so that other tables may refer to rows that the copy lacks.
    pub lacks_rows: bool,
}

#[derive(Debug, Clone, Default)]
pub struct DeclaredColumn {
    pub name: String,
    /// Its type, if another database of the same kind would know that.
    pub declared: Option<String>,
    pub collation: Option<String>,
    /// The most characters or bytes that it holds.
    pub length: Option<usize>,
    pub is_required: bool,
    /// Whether a new row that leaves it out gets a value, be that a default, a number or a computed one.
    pub has_default: bool,
    /// Whether the database gives a new row the next number.
    pub is_numbered: bool,
    /// Whether a mask puts hashes in the place of its values.
    pub is_hashed: bool,
}

#[derive(Debug, Clone)]
pub struct Index {
    pub columns: Vec<String>,
    pub is_unique: bool,
}

/// A schema and a table's name.
pub type Place = (String, String);

#[derive(Debug, Clone)]
pub struct ForeignKey {
    pub name: String,
    pub child: Place,
    pub columns: Vec<String>,
    pub parent: Place,
    pub parent_columns: Vec<String>,
    /// Whether its check can wait for the end of a transaction.
    pub is_deferrable: bool,
    /// Whether deleting a parent row deletes or changes its children.
    pub cascades: bool,
}

impl Definition {
    pub fn column(&self, column: &Column) -> Option<&DeclaredColumn> {
        let names = self.columns.iter().map(|declared| declared.name.as_str());
        find_name(names, &column.name).map(|index| &self.columns[index])
    }

    /// Leaves out the keys and indexes that have a column for which `is_gone` holds.
    pub fn remove_keys_with(&mut self, is_gone: impl Fn(&String) -> bool) {
        if self.primary_key.iter().any(&is_gone) {
            self.primary_key.clear();
        }
        self.indexes.retain(|index| !index.columns.iter().any(&is_gone));
        self.foreign_keys.retain(|key| !key.columns.iter().any(&is_gone));
    }
}
