//! Which tables `import-all-tables` copies.

use std::collections::HashSet;

use tracing::info;

use super::context::say;
use crate::data::error::{Result, quoted};
use crate::data::losses::{Loss, LossKind, Losses};
use crate::engine::{Descendant, ListedTable};
use crate::runner::table_choice::Families;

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
    let families = Families::new(descendants, excluded, |_| true);

    let mut chosen = Vec::new();
    for ListedTable { name, bytes, .. } in tables {
        if families.is_excluded(&name) {
            say(format_args!("Skipping table: {name}"))?;
        } else if families.wholes_of(&name).next().is_some() {
            info!("{} is a partition, so its rows come with those of its table.", name.escape_debug());
        } else {
            let filter = families.filter_of(&name);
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
