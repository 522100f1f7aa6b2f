//! Lets rows arrive before those that they refer to, and checks the foreign keys before the commit.

use std::collections::HashMap;

use super::Tables;
use crate::connectors::shared::sql::{Row, Table, one_line};
use crate::data::definition::{ForeignKey, Place};
use crate::data::error::{Error, ErrorKind, Result, quoted};

/// The positions of `tables`, each after its parents, except within a cycle.
pub fn parents_first(tables: &[Place], keys: &[ForeignKey]) -> Vec<usize> {
    let positions: HashMap<_, _> = tables.iter().zip(0..).collect();
    let mut parents = vec![Vec::new(); tables.len()];
    for key in keys {
        if let Some((child, parent)) = positions.get(&key.child).zip(positions.get(&key.parent)) {
            let of_child: &mut Vec<usize> = &mut parents[*child];
            of_child.push(*parent);
        }
    }
    let mut order = Vec::new();
    let mut is_seen = vec![false; tables.len()];
    for start in 0..tables.len() {
        let mut path = Vec::new();
        if !std::mem::replace(&mut is_seen[start], true) {
            path.push(start);
        }
        while let Some(&table) = path.last() {
            match parents[table].pop() {
                Some(parent) if !std::mem::replace(&mut is_seen[parent], true) => path.push(parent),
                Some(_) => {}
                None => order.extend(path.pop()),
            }
        }
    }
    order
}

/// For each value of a key that has no parent, the number of its rows.
type Orphans = HashMap<Row, u64>;

/// Beyond this, a load cannot be checked against those that were there before.
const MOST_ORPHANS: usize = 50_000;

pub struct Deferral {
    /// The keys that the database has been made to defer.
    needed: Vec<ForeignKey>,
    /// The keys that Ladle checks, each with the values that broke it before the load.
    watched: Vec<(ForeignKey, Orphans)>,
    /// A table that had rows, and may not end with none.
    refilled: Option<Table>,
}

impl Deferral {
    /// Call it inside the transaction. It also empties the `replaced` ones of the tables, which are `loaded` in order.
    pub fn begin(
        database: &mut dyn Tables,
        keys: Vec<ForeignKey>,
        loaded: &[Place],
        replaced: &[Table],
    ) -> Result<Self> {
        let turns: HashMap<_, _> = loaded.iter().zip(0..).collect();
        let is_replaced = |place: &Place| replaced.iter().any(|table| table.schema == place.0 && table.name == place.1);
        let mut deferral = Self { needed: Vec::new(), watched: Vec::new(), refilled: None };
        for key in keys.into_iter().filter(|key| turns.contains_key(&key.child) || turns.contains_key(&key.parent)) {
            if !database.checks_deferred_keys() {
                let before = if is_replaced(&key.child) { Orphans::new() } else { find_orphans(database, &key, "")? };
                if before.len() > MOST_ORPHANS {
                    return Err(Error::invalid(format!(
                        "over {MOST_ORPHANS} values in table {} break its foreign key already. Mend them, or drop the key",
                        key.child.1.escape_debug()
                    )));
                }
                deferral.watched.push((key, before));
                continue;
            }
            let child = Table::at(database, &key.child);
            let loses_parents = is_replaced(&key.parent) && !is_replaced(&key.child);
            if loses_parents && key.cascades {
                return Err(Error::invalid(format!(
                    "replacing table {} would delete or change rows of {}, through the foreign key {}",
                    key.parent.1.escape_debug(),
                    child.title(),
                    quoted(&key.name)
                ))
                .hint("Replace both tables in one job, or give {mode=upsert}"));
            }
            let comes_early =
                turns.get(&key.child).zip(turns.get(&key.parent)).is_some_and(|(child, parent)| child < parent);
            if !key.is_deferrable && (loses_parents || comes_early) {
                deferral.needed.push(key);
            }
        }
        database.defer_keys(&deferral.needed)?;
        if !replaced.is_empty() {
            database.empty(replaced).map_err(|error| error.within("cannot delete the old rows"))?;
        }
        Ok(deferral)
    }

    /// For a load of one table.
    pub fn replacing(database: &mut dyn Tables, table: &Table) -> Result<Self> {
        let keys = database.foreign_keys(None)?;
        let refilled = if database.has_rows(&table.sql)? { Some(table.clone()) } else { None };
        Ok(Self { refilled, ..Self::begin(database, keys, &[table.place()], std::slice::from_ref(table))? })
    }

    /// For an insert into one table, so that a row may come before its parent. `keys` are all of the table's.
    ///
    /// `None` unless this user can see that no row breaks them. Otherwise the database checks each row.
    pub fn inserting(database: &mut dyn Tables, keys: Vec<ForeignKey>) -> Result<Option<Self>> {
        for key in &keys {
            match database.has_rows(&orphans(database, key)) {
                Ok(false) => {}
                Err(error) if error.kind != ErrorKind::Database || error.is_transient => return Err(error),
                Ok(true) | Err(_) => return Ok(None),
            }
        }
        database.defer_keys(&[])?;
        let watched = keys.into_iter().map(|key| (key, Orphans::new())).collect();
        Ok(Some(Self { needed: Vec::new(), watched, refilled: None }))
    }

    /// Has keys checked that were created with their tables, which were empty.
    pub fn watch(&mut self, keys: Vec<ForeignKey>) {
        self.watched.extend(keys.into_iter().map(|key| (key, Orphans::new())));
    }

    pub fn check(&self, database: &mut dyn Tables) -> Result<()> {
        if let Some(table) = &self.refilled
            && !database.has_rows(&table.sql)?
        {
            return Err(Error::invalid(format!(
                "the input has no rows, and they would replace those of {}",
                table.title()
            ))
            .and("Check the input. To empty a table, run a DELETE with `ladle eval`"));
        }
        match self.broken_key(database)? {
            Some((_, error)) => Err(error),
            None => self.end(database),
        }
    }

    /// Has the database check its own keys again.
    pub fn end(&self, database: &mut dyn Tables) -> Result<()> {
        database.resume_keys(&self.needed)
    }

    /// The first watched key that the load has broken, and the error that tells of it.
    pub fn broken_key(&self, database: &mut dyn Tables) -> Result<Option<(&ForeignKey, Error)>> {
        for (key, before) in &self.watched {
            let lock = database.share_lock();
            let after = find_orphans(database, key, lock)?;
            let new = after.iter().map(|(value, rows)| (value, rows.saturating_sub(*before.get(value).unwrap_or(&0))));
            let new = Vec::from_iter(new.filter(|(_, rows)| *rows > 0));
            let Some((example, _)) = new.iter().min() else { continue };
            let error = Error::database(one_line(&format!(
                "the load would break a foreign key of table {}: ({})=({}) is not in table {}. Rows like that: {}{}",
                key.child.1,
                key.columns.join(", "),
                Vec::from_iter(example.iter().flatten().map(String::as_str)).join(", "),
                key.parent.1,
                if after.len() > MOST_ORPHANS { "at least " } else { "" },
                new.iter().map(|(_, rows)| rows).sum::<u64>()
            )));
            return Ok(Some((key, error)));
        }
        Ok(None)
    }
}

/// It stops at one value more than [`MOST_ORPHANS`].
fn find_orphans(database: &mut dyn Tables, key: &ForeignKey, lock: &str) -> Result<Orphans> {
    let columns = Vec::from_iter(key.columns.iter().map(|name| format!("c.{}", database.quote_name(name)))).join(", ");
    let relation = orphans(database, key);
    let limit = MOST_ORPHANS + 1;
    let rows =
        database.rows(&format!("SELECT {columns}, COUNT(*) FROM {relation} GROUP BY {columns} LIMIT {limit}{lock}"))?;
    let mut found = Orphans::new();
    for mut value in rows {
        let count: u64 = value.pop().flatten().unwrap_or_default().parse().map_err(Error::internal)?;
        *found.entry(value).or_default() += count;
    }
    Ok(found)
}

/// What follows FROM to give the rows that break a key.
fn orphans(database: &dyn Tables, key: &ForeignKey) -> String {
    let mut given = Vec::new();
    let mut equal = Vec::new();
    for (own, other) in key.columns.iter().zip(&key.parent_columns) {
        let own = database.quote_name(own);
        given.push(format!("c.{own} IS NOT NULL"));
        equal.push(format!("p.{} = c.{own}", database.quote_name(other)));
    }
    format!(
        "{} AS c LEFT JOIN {} AS p ON {} WHERE {} AND p.{} IS NULL",
        Table::at(database, &key.child).sql,
        Table::at(database, &key.parent).sql,
        equal.join(" AND "),
        given.join(" AND "),
        database.quote_name(key.parent_columns.first().map_or("", String::as_str))
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parents_come_first_and_a_cycle_ends() {
        let place = |name: &str| (String::new(), name.to_owned());
        let key = |(child, parent)| ForeignKey {
            name: String::new(),
            child: place(child),
            columns: Vec::new(),
            parent: place(parent),
            parent_columns: Vec::new(),
            is_deferrable: false,
            cascades: false,
        };
        let keys = [("a", "b"), ("b", "c"), ("c", "c"), ("d", "e"), ("e", "d"), ("a", "elsewhere")].map(key);
        assert_eq!(parents_first(&["a", "b", "c", "d", "e"].map(place), &keys), [2, 1, 0, 4, 3]);
    }
}
