//! The types in which a table's columns arrive: those that the job names, and a decimal for a number without a size.

use super::Member;
use super::planning::PlannedTable;
use crate::connectors::Description;
use crate::connectors::joint::{JointLoad, SharedSnapshot};
use crate::data::error::Result;
use crate::data::schema::{Column, ColumnType, column_position};
use crate::data::target::Target;
use crate::engine::decimals;

/// For each column, the type that the job names for it.
pub fn named_types(member: &Member, columns: &[Column]) -> Vec<Option<ColumnType>> {
    let mut types = vec![None; columns.len()];
    for rule in &member.types {
        if let Some(position) = column_position(columns, &rule.column) {
            types[position] = Some(rule.kind);
        }
    }
    types
}

pub struct Typer<'a> {
    pub snapshot: &'a dyn SharedSnapshot,
    pub load: &'a dyn JointLoad,
}

impl Typer<'_> {
    pub fn arriving(&self, index: usize, member: &Member, table: &PlannedTable) -> Result<Description> {
        let mut description = self.snapshot.description(index).clone();
        let mut types = named_types(member, &description.columns);
        let columns = &description.columns;
        let is_unsized =
            |position: &usize| types[*position].is_none() && columns[*position].kind == ColumnType::BigDecimal;
        let unsized_numbers = Vec::from_iter((0..types.len()).filter(is_unsized));
        if !unsized_numbers.is_empty()
            && let Some(kept) = self.load.sized_types(index)?
        {
            let survey = |columns: &[Column]| decimals::survey(self.snapshot, index, columns, &table.environment);
            for (position, kind) in decimals::choose(columns, &unsized_numbers, &kept, survey)? {
                types[position] = Some(kind);
            }
        }
        for (column, kind) in description.columns.iter_mut().zip(types) {
            let Some(kind) = kind.filter(|kind| *kind != column.kind || !column.notation.is_plain()) else { continue };
            *column = Column::new(&column.name, kind);
            let mut declared = description.definition.iter_mut().flat_map(|definition| &mut definition.columns);
            if let Some(declared) = declared.find(|declared| declared.name == column.name) {
                declared.declared = None;
                declared.length = None;
                declared.is_numbered &= kind.is_integer();
            }
        }
        Ok(description)
    }
}

/// Stands for a target that takes any columns. `None` where they arrive as they are read.
pub fn as_target(read: &[Column], arriving: &[Column]) -> Option<Target> {
    if read == arriving {
        return None;
    }
    Some(Target { name: "the target".to_owned(), columns: arriving.to_vec(), ..Target::default() })
}
