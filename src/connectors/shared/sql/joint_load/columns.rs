//! Has a table follow the columns of its source. No change loses a value that the source still has.

use std::collections::BTreeSet;

use tracing::info;

use super::Member;
use crate::connectors::Description;
use crate::connectors::shared::login::kind_of_url;
use crate::connectors::shared::sql::config::LoadMode;
use crate::connectors::shared::sql::tables::{
    Checkpoints, ColumnChange, LastLoad, NewColumn, NewTable, Tables, holds_text, is_wider,
};
use crate::data::control::lock;
use crate::data::definition::{DeclaredColumn, Definition};
use crate::data::error::{Error, Result, quoted};
use crate::data::schema::{Column, ColumnType, column_position, find_name};

enum Alteration {
    Add {
        name: String,
        declared: String,
    },
    Change(ColumnChange),
    /// It comes before the column is added again.
    Drop {
        name: String,
    },
}

impl Alteration {
    fn describe(&self) -> String {
        match self {
            Self::Add { name, declared } => format!("add column {} as {}", quoted(name), declared.escape_debug()),
            Self::Drop { name } => format!("drop column {}, whose type has changed", quoted(name)),
            Self::Change(ColumnChange { old, declared, is_widened, is_freed }) => {
                let name = quoted(&old.name);
                if !is_widened {
                    return format!("allow NULL in column {name}");
                }
                let null = if *is_freed { ", and allow NULL in it" } else { "" };
                format!("widen column {name} to {}{null}", declared.escape_debug())
            }
        }
    }
}

impl Member {
    /// For a table that the job has made: adds new columns, widens types, and lets columns be NULL.
    pub(super) fn follow_columns(&self, session: &mut dyn Tables, new: &NewTable) -> Result<()> {
        for alteration in self.alterations(session, new)? {
            let (title, what) = (self.table.title(), alteration.describe());
            info!("Altering {title} to {what}.");
            let altered = match alteration {
                Alteration::Add { name, declared } => {
                    let name = session.quote_name(&name);
                    session.run(&format!("ALTER TABLE {} ADD COLUMN {name} {declared} NULL", self.table.sql))
                }
                Alteration::Drop { name } => {
                    session.run(&format!("ALTER TABLE {} DROP COLUMN {}", self.table.sql, session.quote_name(&name)))
                }
                Alteration::Change(change) => session.change_column(&self.table, &change),
            };
            altered.map_err(|error| error.within(format_args!("cannot alter {title} to {what}")))?;
        }
        Ok(())
    }

    /// What `follow_columns` would do.
    pub(super) fn describe_alterations(&self, session: &mut dyn Tables) -> Result<Vec<String>> {
        let Some(new) = self.new.as_ref().filter(|_| self.exists) else { return Ok(Vec::new()) };
        Ok(self.alterations(session, new)?.iter().map(Alteration::describe).collect())
    }

    fn alterations(&self, session: &mut dyn Tables, new: &NewTable) -> Result<Vec<Alteration>> {
        let definition = session.definition(&self.table)?;
        check_can_follow(&definition, new)?;
        let mut alterations = Vec::new();
        for column in &new.columns {
            if find_name(definition.columns.iter().map(|old| old.name.as_str()), &column.name).is_none() {
                alterations.push(Alteration::Add { name: column.name.clone(), declared: session.type_of(column)? });
            }
        }
        for old in &definition.columns {
            let position = find_name(new.columns.iter().map(|new| new.name.as_str()), &old.name);
            let source = position.map(|position| &new.columns[position]);
            // A column that the user has added fills itself.
            let may_get_null = source.map_or(!old.has_default, |source| !source.source.is_required);
            let is_freed = old.is_required && may_get_null && !definition.primary_key.contains(&old.name);
            let wanted = source.map(|source| session.type_of(&within_keys(source, &definition))).transpose()?;
            if let Some(declared) = wanted.as_ref().filter(|wanted| self.is_made_anew(old, wanted, &definition)) {
                alterations.push(Alteration::Drop { name: old.name.clone() });
                alterations.push(Alteration::Add { name: old.name.clone(), declared: declared.clone() });
                continue;
            }
            let wider = wanted.filter(|wanted| old.declared.as_ref().is_some_and(|old| is_wider(wanted, old)));
            let is_widened = wider.is_some();
            if is_freed || is_widened {
                let declared = wider.map_or_else(|| session.type_of(&as_it_is(old)), Ok)?;
                alterations.push(Alteration::Change(ColumnChange { old: old.clone(), declared, is_widened, is_freed }));
            }
        }
        Ok(alterations)
    }

    /// A table that follows a log would otherwise stop for good at the first value that its old type cannot hold.
    fn is_made_anew(&self, old: &DeclaredColumn, wanted: &str, definition: &Definition) -> bool {
        let is_other = |declared: &String| {
            !declared.eq_ignore_ascii_case(wanted) && !is_wider(wanted, declared) && !is_wider(declared, wanted)
        };
        let keys = definition.indexes.iter().map(|index| &index.columns).chain([&definition.primary_key]);
        let mut keys = keys.chain(definition.foreign_keys.iter().map(|key| &key.columns));
        find_name(self.retyped.iter().map(String::as_str), &old.name).is_some()
            && old.declared.as_ref().is_some_and(is_other)
            && !keys.any(|key| key.contains(&old.name))
    }

    /// For a table that follows a log and is about to get all its rows.
    pub(super) fn find_retyped(&self, session: &mut dyn Tables, checkpoints: &Checkpoints) -> Result<Vec<String>> {
        let gets_all_rows = self.merge.as_ref().is_some_and(|merge| !lock(merge).gets_only_changes);
        if !self.follows_log || !self.exists || !gets_all_rows {
            return Ok(Vec::new());
        }
        let last = checkpoints.last_load(session, &self.table)?.unwrap_or_default().columns;
        let is_as_before =
            |column: &&Column| last.iter().any(|(name, kind)| *name == column.name && *kind == column.kind);
        Ok(self.columns.iter().filter(|column| !is_as_before(column)).map(|column| column.name.clone()).collect())
    }

    pub(super) fn as_load(&self, columns: &[Column]) -> LastLoad {
        LastLoad {
            source: self.stream.map(|stream| stream.source),
            columns: columns.iter().map(|column| (column.name.clone(), column.kind)).collect(),
            dropped: Vec::new(),
        }
    }

    pub(super) fn has_new_masks(&self, session: &mut dyn Tables, checkpoints: &Checkpoints) -> Result<bool> {
        Ok(checkpoints.masks(session, &self.table)? != self.codec_context.masks.fingerprint())
    }

    /// The types of a user's table are not known yet, so any of its timestamps may need it.
    pub(super) fn needs_time_zone(&self, arriving: &Description) -> bool {
        let kind = kind_of_url(&self.spec.database.url).unwrap_or_default();
        // SQLite stores any time as text, with its offset if it has one.
        let is_users = self.exists && !self.is_own && kind != "sqlite";
        let keeps_instants = kind == "postgresql" || kind == "sqlite";
        let needs_it = |column: &Column| match column.kind {
            ColumnType::TimestampTz => is_users || !keeps_instants,
            ColumnType::Timestamp => is_users,
            _ => false,
        };
        arriving.has_local_times || arriving.columns.iter().any(needs_it)
    }

    /// Records the columns, the masks and the time zone under which its rows are written.
    pub(super) fn note_load(&self, session: &mut dyn Tables, checkpoints: &Checkpoints) -> Result<()> {
        let has_left_rows_out = self.codec_context.has_left_rows_out();
        let is_merged_with_old_rows = self.merge.is_some() && self.had_rows;
        if is_merged_with_old_rows && has_left_rows_out && self.has_new_masks(session, checkpoints)? {
            return Err(Error::invalid("the masks have changed, and a row that is left out would keep its old values")
                .hint("Mend the rows that the target refuses, or run the job once with {mode=replace}"));
        }
        checkpoints.set_masks(session, &self.table, self.codec_context.masks.fingerprint().as_deref())?;
        if let Some(zone) = &self.time_zone {
            checkpoints.set_time_zone(session, &self.table, zone)?;
        }
        if self.spec.mode == LoadMode::Replace && !self.follows_log {
            return Ok(());
        }
        let mut load = self.as_load(&self.columns);
        if self.merge.is_none() {
            load.dropped = checkpoints.last_load(session, &self.table)?.unwrap_or_default().filled_columns();
            load.dropped.retain(|name| column_position(&self.columns, name).is_none());
        }
        checkpoints.set_last_load(session, &self.table, &load)
    }

    /// In a merged table, the rows that stay would keep their values in a column that no longer comes.
    pub(super) fn clear_dropped_columns(&self, session: &mut dyn Tables, checkpoints: &Checkpoints) -> Result<()> {
        let filled = checkpoints.last_load(session, &self.table)?.map(LastLoad::filled_columns);
        let has_new_masks = self.has_new_masks(session, checkpoints)?;
        let comes = |name: &String| column_position(&self.columns, name).is_some();
        if !has_new_masks && filled.as_ref().is_some_and(|names| names.iter().all(comes)) {
            return Ok(());
        }
        let was_filled = |column: &DeclaredColumn| match &filled {
            Some(names) => find_name(names.iter().map(String::as_str), &column.name).is_some(),
            // The last run has replaced the rows, and so has left no value of the user's but a default.
            None => self.is_own && !column.has_default,
        };
        for column in session.definition(&self.table)?.columns.iter().filter(|column| !comes(&column.name)) {
            let name = session.quote_name(&column.name);
            let rows = format!("WHERE {name} IS NOT NULL");
            let is_stale = was_filled(column) || self.codec_context.is_masked(&column.name);
            if is_stale && session.has_rows(&format!("{} {rows}", self.table.sql))? {
                info!("Column {} of {} no longer comes, so it gets NULL.", quoted(&column.name), self.table.title());
                let cleared = session.run(&format!("UPDATE {} SET {name} = NULL {rows}", self.table.sql));
                cleared.map_err(|error| error.within(format_args!("cannot clear column {}", quoted(&column.name))))?;
            }
        }
        Ok(())
    }
}

/// Refuses the changes that a table cannot follow.
fn check_can_follow(old: &Definition, new: &NewTable) -> Result<()> {
    const REMEDY: &str = "Alter the table, or drop it so that the job creates it again";
    let as_set = |key: &[String]| key.iter().map(|name| name.to_lowercase()).collect::<BTreeSet<_>>();
    let has_keys = !old.primary_key.is_empty() && !new.primary_key.is_empty();
    if has_keys && as_set(&old.primary_key) != as_set(&new.primary_key) {
        let [old, new] = [&old.primary_key, &new.primary_key].map(|key| quoted(key.join(", ")));
        return Err(
            Error::invalid(format!("the target's primary key is {old}, and the source's is now {new}")).and(REMEDY)
        );
    }
    for column in new.columns.iter().filter(|column| column.source.is_hashed) {
        let declared = old.column(&Column::new(&column.name, column.kind)).and_then(|old| old.declared.as_ref());
        if let Some(declared) = declared.filter(|declared| !holds_text(declared)) {
            let (name, declared) = (quoted(&column.name), declared.escape_debug());
            return Err(
                Error::invalid(format!("column {name} is {declared} in the target, and its hash is text")).and(REMEDY)
            );
        }
    }
    Ok(())
}

/// A column keeps a type that its keys allow, also where the job would no longer create those.
fn within_keys(column: &NewColumn, old: &Definition) -> NewColumn {
    let unique_keys = old.indexes.iter().filter(|index| index.is_unique).map(|index| &index.columns);
    let keys = unique_keys.chain(old.foreign_keys.iter().map(|key| &key.columns)).chain([&old.primary_key]);
    let widths = keys.filter(|key| key.contains(&column.name)).map(Vec::len);
    NewColumn { key_width: widths.fold(column.key_width, usize::max), ..column.clone() }
}

fn as_it_is(column: &DeclaredColumn) -> NewColumn {
    let source = DeclaredColumn { is_required: false, ..column.clone() };
    NewColumn { name: column.name.clone(), kind: ColumnType::Other, source, is_native: true, key_width: 0 }
}
