//! What keeps a job from replacing rows that it should not, or with too few, and from showing a masked value.

use crate::connectors::joint::{Holding, TableError};
use crate::data::definition::Definition;
use crate::data::error::{Error, Result, quoted};
use crate::data::hint::Hint;
use crate::formats::values::Masks;

#[derive(Clone, Copy, Default)]
pub struct Guards {
    /// Set where the job names no mode.
    pub replaces_only_its_own: bool,
    pub min_rows: Option<u64>,
    pub max_shrink_percent: Option<u8>,
}

impl Guards {
    /// Before a row is read. `target` names what is to be replaced.
    pub(super) fn check_target(&self, holding: &Holding, target: &str) -> Result<()> {
        if self.replaces_only_its_own && holding.has_rows && !holding.is_own {
            return Err(Error::invalid(format!(
                "{} holds data that this job has not put there",
                target.escape_debug()
            ))
            .hint("To replace it, give {mode=replace}. To add to it, give {mode=append}"));
        }
        if self.max_shrink_percent.is_some() && holding.has_rows && holding.rows.is_none() {
            let target = target.escape_debug();
            return Err(Error::invalid(format!("{target} has files without a manifest, so its rows are not counted"))
                .hint("Run the job once without {max_shrink_percent}"));
        }
        Ok(())
    }

    /// `replaced` is what the target holds, if the run replaces that.
    pub(super) fn check_rows(&self, rows: u64, replaced: Option<&Holding>) -> Result<()> {
        if let Some(least) = self.min_rows.filter(|least| rows < *least) {
            return Err(Error::invalid(format!("the run has read {rows} rows, and needs at least {least}"))
                .hint("Check the source, or lower {min_rows}"));
        }
        let Some(holding) = replaced else { return Ok(()) };
        if self.min_rows.is_none() && rows == 0 && holding.has_rows {
            return Err(Error::invalid("the source has no rows, and they would replace those of the target")
                .with_hint(Hint::with_value("If that is right, give {min_rows=}", 0)));
        }
        if let Some((percent, before)) = self.max_shrink_percent.zip(holding.rows)
            && u128::from(before.saturating_sub(rows)) * 100 > u128::from(before) * u128::from(percent)
        {
            return Err(Error::invalid(format!(
                "it would shrink from {before} rows to {rows}, by more than {percent}%"
            ))
            .hint("Check the source, or raise {max_shrink_percent}"));
        }
        Ok(())
    }
}

/// A foreign key holds the values of its parent's column, so it needs a mask if that has one.
pub(super) fn check_masked_parents(tables: &[(Option<&Definition>, &Masks)]) -> Result<(), TableError> {
    for (index, (child, masks)) in tables.iter().enumerate() {
        for key in child.iter().flat_map(|child| &child.foreign_keys) {
            let is_parent = |table: &Definition| table.schema == key.parent.0 && table.name == key.parent.1;
            let Some((_, of_parent)) = tables.iter().find(|(table, _)| table.is_some_and(is_parent)) else { continue };
            let mut pairs = key.columns.iter().zip(&key.parent_columns);
            if let Some((column, _)) = pairs.find(|(own, its)| masks.of(own).is_none() && of_parent.of(its).is_some()) {
                let (column, parent) = (quoted(column), quoted(&key.parent.1));
                let error = Error::invalid(format!("column {column} has the values of a masked column of {parent}"));
                return Err(TableError::of(index)(error.hint("Give it a {mask} too")));
            }
        }
    }
    Ok(())
}
