//! The prepared statements that a load runs for each row.

use super::dialect::Dialect;
use crate::connectors::shared::sql::changes::Keyed;

/// `Loader.java` has the same names.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Action {
    /// Inserts each row that no other step has matched.
    Insert,
    Update,
    /// A query that gives a row if the table has the key.
    Find,
    Call,
}

#[derive(Clone)]
pub struct Step {
    pub action: Action,
    pub sql: String,
    /// The column for each `?`.
    pub parameters: Vec<usize>,
}

fn marks(count: usize) -> String {
    vec!["?"; count].join(", ")
}

pub fn insert(table: &str, names: &[String]) -> Step {
    let sql = format!("INSERT INTO {table} ({}) VALUES ({})", names.join(", "), marks(names.len()));
    Step { action: Action::Insert, sql, parameters: (0..names.len()).collect() }
}

pub fn call(procedure: &str, parameters: Vec<usize>) -> Step {
    Step { action: Action::Call, sql: format!("{{call {procedure}({})}}", marks(parameters.len())), parameters }
}

/// The key of rows that have NULL in the same columns of it. Few databases can use an index for a comparison in which
/// NULL equals NULL, so such rows get statements of their own.
pub struct Key<'a> {
    pub keyed: &'a Keyed,
    /// The columns that are NULL.
    pub nulls: &'a [usize],
}

impl Key<'_> {
    fn matches(&self, prefix: &str) -> String {
        let test = |index| if self.nulls.contains(&index) { "IS NULL" } else { "= ?" };
        self.keyed.each(&self.keyed.key, " AND ", |name, index| format!("{prefix}{name} {}", test(index)))
    }

    fn parameters(&self) -> Vec<usize> {
        self.keyed.key.iter().copied().filter(|index| !self.nulls.contains(index)).collect()
    }
}

pub fn keyed(dialect: Dialect, table: &str, key: &Key, has_large_objects: bool) -> Vec<Step> {
    let Keyed { names, others, inserts_the_rest, .. } = key.keyed;
    let can_merge = *inserts_the_rest && !others.is_empty();
    match dialect {
        // Its driver binds a value of over 32 KB as a LONG, which only a plain INSERT or UPDATE takes.
        Dialect::Oracle if can_merge && !has_large_objects => return vec![merge(table, "dual", "", key)],
        Dialect::SqlServer if can_merge => return vec![merge(table, "(SELECT 1 AS one) s", ";", key)],
        _ => {}
    }
    let mut steps = vec![find(table, key)];
    if !others.is_empty() {
        steps.push(update(table, key));
    }
    if *inserts_the_rest {
        steps.push(insert(table, names));
    }
    steps
}

pub fn find(table: &str, key: &Key) -> Step {
    Step {
        action: Action::Find,
        sql: format!("SELECT 1 FROM {table} WHERE {}", key.matches("")),
        parameters: key.parameters(),
    }
}

fn update(table: &str, key: &Key) -> Step {
    let others = &key.keyed.others;
    let set = key.keyed.each(others, ", ", |name, _| format!("{name} = ?"));
    let sql = format!("UPDATE {table} SET {set} WHERE {}", key.matches(""));
    Step { action: Action::Update, sql, parameters: [others.clone(), key.parameters()].concat() }
}

/// The values stand in the clauses, where each has a column to take its type from.
fn merge(table: &str, one_row: &str, end: &str, key: &Key) -> Step {
    let Keyed { names, others, .. } = key.keyed;
    let sql = format!(
        "MERGE INTO {table} t USING {one_row} ON ({}) WHEN MATCHED THEN UPDATE SET {} WHEN NOT MATCHED THEN INSERT ({}) VALUES ({}){end}",
        key.matches("t."),
        key.keyed.each(others, ", ", |name, _| format!("t.{name} = ?")),
        names.join(", "),
        marks(names.len())
    );
    Step {
        action: Action::Insert,
        sql,
        parameters: [key.parameters(), others.clone(), (0..names.len()).collect()].concat(),
    }
}
