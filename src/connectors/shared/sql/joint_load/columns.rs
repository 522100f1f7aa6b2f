//! Has a table follow the columns of its source. No change loses a value that the source still has.

use tracing::info;

use super::Member;
use crate::connectors::shared::sql::tables::{Checkpoints, ColumnChange, NewColumn, NewTable, Tables, is_wider};
use crate::connectors::shared::sql::text;
use crate::data::definition::DeclaredColumn;
use crate::data::error::{Error, Result, quoted};
use crate::data::schema::{ColumnType, column_position, find_name};

impl Member {
    /// For a table that the job has made: adds new columns, widens types, and lets columns be NULL.
    pub(super) fn follow_columns(&self, session: &mut dyn Tables, new: &NewTable) -> Result<()> {
        let definition = session.definition(&self.table)?;
        let title = self.table.title();
        for column in &new.columns {
            if find_name(definition.columns.iter().map(|old| old.name.as_str()), &column.name).is_none() {
                info!("Adding column {} to {title}.", quoted(&column.name));
                let declared = session.type_of(column)?;
                let name = session.quote_name(&column.name);
                session.run(&format!("ALTER TABLE {} ADD COLUMN {name} {declared} NULL", self.table.sql))?;
            }
        }
        for old in &definition.columns {
            let position = find_name(new.columns.iter().map(|new| new.name.as_str()), &old.name);
            let source = position.map(|position| &new.columns[position]);
            // A column that the user has added fills itself.
            let may_get_null = source.map_or(!old.has_default, |source| !source.source.is_required);
            let is_freed = old.is_required && may_get_null && !definition.primary_key.contains(&old.name);
            let wanted = source.map(|source| session.type_of(source)).transpose()?;
            let wider = wanted.filter(|wanted| old.declared.as_ref().is_some_and(|old| is_wider(wanted, old)));
            if !is_freed && wider.is_none() {
                continue;
            }
            let name = quoted(&old.name);
            let declared = match &wider {
                Some(wider) => {
                    info!("Widening column {name} of {title} to {}.", wider.escape_debug());
                    wider.clone()
                }
                None => {
                    info!("Allowing NULL in column {name} of {title}.");
                    session.type_of(&as_it_is(old))?
                }
            };
            let change = ColumnChange { old, declared, is_widened: wider.is_some(), is_freed };
            let failed = |error: Error| error.within(format_args!("cannot change column {name} of {title}"));
            session.change_column(&self.table, &change).map_err(failed)?;
        }
        Ok(())
    }

    /// In a merged table, the rows that stay would keep their values in a column that no longer comes.
    pub(super) fn clear_dropped_columns(&self, session: &mut dyn Tables, checkpoints: &Checkpoints) -> Result<()> {
        let before = checkpoints.columns(session, &self.table)?.unwrap_or_default();
        for (name, _) in before.iter().filter(|(name, _)| column_position(&self.columns, name).is_none()) {
            let present = session.columns_of(&self.table)?;
            let Some(position) = find_name(present.iter().map(|row| text(row, 0)), name) else { continue };
            info!("Column {} of {} no longer comes, so it gets NULL.", quoted(name), self.table.title());
            let column = session.quote_name(text(&present[position], 0));
            let cleared =
                session.run(&format!("UPDATE {} SET {column} = NULL WHERE {column} IS NOT NULL", self.table.sql));
            cleared.map_err(|error| error.within(format_args!("cannot clear column {}", quoted(name))))?;
        }
        Ok(())
    }
}

fn as_it_is(column: &DeclaredColumn) -> NewColumn {
    let source = DeclaredColumn { is_required: false, ..column.clone() };
    NewColumn { name: column.name.clone(), kind: ColumnType::Other, source, is_native: true, key_width: 0 }
}
