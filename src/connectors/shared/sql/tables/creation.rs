//! What a missing target table is created with: the source's columns, and those of its keys that will hold.

use super::{Tables, column_list};
use crate::connectors::Description;
use crate::connectors::shared::sql::Table;
use crate::data::definition::{DeclaredColumn, Definition, ForeignKey, Index};
use crate::data::error::Result;
use crate::data::schema::ColumnType;

pub struct NewTable {
    pub table: Table,
    pub columns: Vec<NewColumn>,
    pub primary_key: Vec<String>,
    pub indexes: Vec<Index>,
    pub references: Vec<Reference>,
    /// Tells a later run of the job that the table is its own. It has only letters, digits, spaces and commas.
    pub label: String,
}

#[derive(Clone)]
pub struct NewColumn {
    pub name: String,
    pub kind: ColumnType,
    pub source: DeclaredColumn,
    /// Whether the source is a database of the target's kind.
    pub is_native: bool,
    /// The number of columns in the widest key that has it, or 0.
    pub key_width: usize,
}

pub struct Reference {
    pub columns: Vec<String>,
    pub parent: Table,
    pub parent_columns: Vec<String>,
}

/// One table of a job, as it arrives.
pub struct Copied<'a> {
    pub target: &'a Table,
    pub description: &'a Description,
    /// Whether the job creates its target or has done so, which then has the source's keys.
    pub is_own: bool,
    /// Whether rows stay in the target once the source has deleted them.
    pub keeps_old_rows: bool,
    /// Whether its target is emptied before each load.
    pub is_replaced: bool,
    pub label: &'a str,
}

impl Copied<'_> {
    fn definition(&self) -> Definition {
        let mut definition = self.description.definition.as_deref().cloned().unwrap_or_default();
        definition.remove_keys_with(|name| !self.description.columns.iter().any(|column| column.name == *name));
        if !self.is_replaced {
            // A row may take the value of a deleted one, or of one that is updated after it.
            definition.indexes.iter_mut().for_each(|index| index.is_unique = false);
        }
        definition
    }

    /// Whether each row of `child` will find its parent here, in every run.
    fn can_be_parent(&self, child: &Self, of_child: &Definition, key: &ForeignKey) -> bool {
        let Some(source) = &self.description.definition else { return false };
        if (&source.schema, &source.name) != (&key.parent.0, &key.parent.1) {
            return false;
        }
        let own = self.definition();
        let unique_indexes = own.indexes.iter().filter(|index| index.is_unique).map(|index| &index.columns);
        let is_unique = unique_indexes.chain([&own.primary_key]).any(|columns| *columns == key.parent_columns);
        let hashed = |definition: &Definition, names: &[String]| -> Vec<bool> {
            let is_hashed = |name: &String| definition.columns.iter().any(|it| it.name == *name && it.is_hashed);
            names.iter().map(is_hashed).collect()
        };
        self.is_own
            && is_unique
            && !own.lacks_rows
            && (self.keeps_old_rows || !child.keeps_old_rows)
            && hashed(&own, &key.parent_columns) == hashed(of_child, &key.columns)
    }
}

impl NewTable {
    /// `job` has all tables of the job, `table` among them.
    pub fn of(table: &Copied, job: &[Copied], dialect: &str) -> Self {
        let definition = table.definition();
        let mut references = Vec::new();
        let mut indexes = definition.indexes.clone();
        for key in &definition.foreign_keys {
            let Some(parent) = job.iter().find(|parent| parent.can_be_parent(table, &definition, key)) else {
                continue;
            };
            // Without one, each deleted parent row costs a scan of this table.
            let is_indexed = indexes.iter().any(|index| index.columns.starts_with(&key.columns));
            if !is_indexed && !definition.primary_key.starts_with(&key.columns) {
                indexes.push(Index { columns: key.columns.clone(), is_unique: false });
            }
            let ForeignKey { columns, parent_columns, .. } = key.clone();
            references.push(Reference { columns, parent: parent.target.clone(), parent_columns });
        }
        let unique_indexes = indexes.iter().filter(|index| index.is_unique).map(|index| &index.columns);
        let keys: Vec<_> =
            unique_indexes.chain([&definition.primary_key]).chain(references.iter().map(|it| &it.columns)).collect();
        let columns = table.description.columns.iter().map(|column| NewColumn {
            name: column.name.clone(),
            kind: column.kind,
            source: definition.column(column).cloned().unwrap_or_default(),
            is_native: definition.dialect == dialect,
            key_width: keys.iter().filter(|key| key.contains(&column.name)).map(|key| key.len()).max().unwrap_or(0),
        });
        let columns = columns.collect();
        let label = table.label.to_owned();
        Self { table: table.target.clone(), columns, primary_key: definition.primary_key, indexes, references, label }
    }

    /// Each column's name, type and NOT NULL, and what `numbering` gives for one that the source numbers.
    pub fn column_clauses(
        &self,
        database: &mut dyn Tables,
        numbering: impl Fn(&NewColumn) -> &'static str,
    ) -> Result<Vec<String>> {
        let mut clauses = Vec::new();
        for column in &self.columns {
            let declared = database.type_of(column)?;
            let is_required = column.source.is_required || self.primary_key.contains(&column.name);
            clauses.push(format!(
                "{} {declared} {}{}",
                database.quote_name(&column.name),
                if is_required { "NOT NULL" } else { "NULL" },
                if column.source.is_numbered && is_required { numbering(column) } else { "" }
            ));
        }
        Ok(clauses)
    }

    pub fn primary_key_clause(&self, database: &dyn Tables) -> Option<String> {
        if self.primary_key.is_empty() {
            return None;
        }
        Some(format!("PRIMARY KEY {}", column_list(database, &self.primary_key)))
    }
}

impl Reference {
    /// `parent` is the parent's name as this database takes it here.
    pub fn clause(&self, database: &dyn Tables, parent: &str) -> String {
        let [own, other] = [&self.columns, &self.parent_columns].map(|names| column_list(database, names));
        format!("FOREIGN KEY {own} REFERENCES {parent} {other}")
    }
}
