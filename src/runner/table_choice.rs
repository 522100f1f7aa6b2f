//! Which tables of a schema are copied, so that each row comes once and no row of an excluded table comes at all.

use std::collections::{HashMap, HashSet};

use crate::engine::Descendant;

/// Partitions and inherited tables, whose rows a SELECT of another table gives too.
pub struct Families<'a> {
    excluded: HashSet<String>,
    descendants: &'a [Descendant],
    conditions: HashMap<&'a str, Vec<&'a str>>,
}

impl<'a> Families<'a> {
    /// `is_copied` tells whether a table that inherits from another is copied as a table of its own.
    pub fn new(descendants: &'a [Descendant], mut excluded: HashSet<String>, is_copied: impl Fn(&str) -> bool) -> Self {
        let of_excluded = descendants.iter().filter(|it| it.is_partition && excluded.contains(&it.ancestor));
        excluded.extend(of_excluded.map(|partition| partition.name.clone()).collect::<Vec<_>>());
        let mut conditions: HashMap<&str, Vec<&str>> = HashMap::new();
        for descendant in descendants {
            if excluded.contains(&descendant.name) || (!descendant.is_partition && is_copied(&descendant.name)) {
                conditions.entry(&descendant.ancestor).or_default().push(&descendant.without_its_rows);
            }
        }
        Self { excluded, descendants, conditions }
    }

    pub fn is_excluded(&self, table: &str) -> bool {
        self.excluded.contains(table)
    }

    /// The tables that it is a partition of.
    pub fn wholes_of(&self, table: &str) -> impl Iterator<Item = &str> {
        let own = self.descendants.iter().filter(move |it| it.is_partition && it.name == table);
        own.map(|partition| partition.ancestor.as_str())
    }

    /// Leaves out the rows that belong to other tables.
    pub fn filter_of(&self, table: &str) -> Option<String> {
        self.conditions.get(table).map(|conditions| conditions.join(" AND "))
    }
}
