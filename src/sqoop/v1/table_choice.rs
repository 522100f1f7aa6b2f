//! Which tables `import-all-tables` copies, so that each row comes once and no row of an excluded table comes at all.

use std::collections::{HashMap, HashSet};

use tracing::info;

use super::context::say;
use crate::data::error::{Result, quoted};
use crate::data::losses::{Loss, LossKind, Losses};
use crate::engine::{Descendant, ListedTable};

const UNKNOWN_TABLE: Loss = Loss::new(
    LossKind::UnknownTable,
    "there is no such table, so the one that is meant may be copied. Give each name whole, as list-tables prints it",
);

pub struct ChosenTable {
    pub name: String,
    /// The table's estimated size, if the database has an estimate.
    pub bytes: Option<u64>,
    /// Leaves out the rows that belong to other tables.
    pub filter: Option<String>,
}

pub fn choose(
    tables: Vec<ListedTable>,
    descendants: &[Descendant],
    exclusions: &[String],
    losses: &Losses,
) -> Result<Vec<ChosenTable>> {
    let mut excluded = HashSet::new();
    for name in exclusions {
        let found = matching(&tables, name);
        if found.is_empty() {
            losses.note_table(format_args!("--exclude-tables {}", quoted(name)), UNKNOWN_TABLE)?;
        }
        excluded.extend(found);
    }
    let partitions = || descendants.iter().filter(|descendant| descendant.is_partition);
    let of_excluded = partitions().filter(|partition| excluded.contains(&partition.ancestor));
    excluded.extend(of_excluded.map(|partition| partition.name.clone()).collect::<Vec<_>>());
    let is_partition: HashSet<_> = partitions().map(|partition| &partition.name).collect();
    let mut conditions: HashMap<&str, Vec<&str>> = HashMap::new();
    for descendant in descendants.iter().filter(|it| !it.is_partition || excluded.contains(&it.name)) {
        conditions.entry(&descendant.ancestor).or_default().push(&descendant.without_its_rows);
    }

    let mut chosen = Vec::new();
    for ListedTable { name, bytes } in tables {
        if excluded.contains(&name) {
            say(format_args!("Skipping table: {name}"))?;
        } else if is_partition.contains(&name) {
            info!("{} is a partition, so its rows come with those of its table.", name.escape_debug());
        } else {
            let filter = conditions.get(name.as_str()).map(|conditions| conditions.join(" AND "));
            chosen.push(ChosenTable { name, bytes, filter });
        }
    }
    Ok(chosen)
}

/// The table of that name, or else all that have it in another letter case.
fn matching(tables: &[ListedTable], name: &str) -> Vec<String> {
    if tables.iter().any(|table| table.name == name) {
        return vec![name.to_owned()];
    }
    let alike = tables.iter().filter(|table| table.name.to_lowercase() == name.to_lowercase());
    alike.map(|table| table.name.clone()).collect()
}
