//! The types in which a table's columns arrive: those that the job names, and a decimal for a number without a size.

use std::sync::Arc;

use arrow_array::cast::AsArray;

use super::Member;
use super::planning::PlannedTable;
use crate::connectors::joint::{JointLoad, SharedSnapshot};
use crate::connectors::{Description, Environment};
use crate::data::error::Result;
use crate::data::key_ranges::Suspects;
use crate::data::losses::Losses;
use crate::data::rejects::Rejects;
use crate::data::schema::{Column, ColumnType, MAX_DECIMAL_DIGITS, column_position};
use crate::data::target::Target;

/// The first that fits is taken, so that later rows have room on both sides of the point.
const USUAL_SCALES: [usize; 2] = [10, 20];

/// The most digits that some numbers have before their point, and after it.
#[derive(Clone, Copy, Default)]
struct Digits {
    whole: usize,
    places: usize,
}

impl Digits {
    fn add(&mut self, number: &str) {
        let (whole, places) = number.trim_start_matches(['-', '0']).split_once('.').unwrap_or((number, ""));
        let whole = whole.trim_start_matches('-');
        // NaN and the infinities fit no decimal.
        let is_finite = whole.bytes().chain(places.bytes()).all(|digit| digit.is_ascii_digit());
        self.whole = self.whole.max(if is_finite { whole.len() } else { MAX_DECIMAL_DIGITS as usize + 1 });
        self.places = self.places.max(places.trim_end_matches('0').len());
    }

    fn fitting_type(self) -> ColumnType {
        let fits = |scale: &usize| *scale >= self.places && self.whole + scale <= usize::from(MAX_DECIMAL_DIGITS);
        let scale = USUAL_SCALES.into_iter().chain([self.places]).find(fits);
        scale.map_or(ColumnType::BigDecimal, |scale| ColumnType::decimal(MAX_DECIMAL_DIGITS.into(), scale as i64))
    }
}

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
        let is_unsized = |position: &usize| description.columns[*position].kind == ColumnType::BigDecimal;
        let mut unsized_numbers = Vec::from_iter((0..types.len()).filter(|it| types[*it].is_none()).filter(is_unsized));
        if !unsized_numbers.is_empty()
            && let Some(kept) = self.load.sized_types(index)?
        {
            for position in &unsized_numbers {
                let is_kept = |old: &&Column| {
                    old.name == description.columns[*position].name
                        && matches!(old.kind, ColumnType::Decimal { .. } | ColumnType::BigDecimal)
                };
                types[*position] = kept.iter().find(is_kept).map(|old| old.kind);
            }
            unsized_numbers.retain(|position| types[*position].is_none());
            let columns: Vec<_> =
                unsized_numbers.iter().map(|position| description.columns[*position].clone()).collect();
            for (position, digits) in unsized_numbers.iter().zip(self.survey(index, &columns, &table.environment)?) {
                types[*position] = Some(digits.fitting_type());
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

    /// Reads these columns of all rows. The run that follows counts their losses, and rejects rows.
    fn survey(&self, index: usize, columns: &[Column], of_rows: &Environment) -> Result<Vec<Digits>> {
        let mut digits = vec![Digits::default(); columns.len()];
        if columns.is_empty() {
            return Ok(digits);
        }
        let mut environment = of_rows.clone();
        environment.context = of_rows.context.with_new_control();
        environment.codec_context.losses = Losses::scanning();
        environment.codec_context.rejects = Arc::new(Rejects::up_to(Some(u64::MAX)));
        for reader in &mut self.snapshot.columns(index, columns, &Suspects::All, &environment)?.readers {
            reader.read(0, &mut |batch| {
                for (digits, numbers) in digits.iter_mut().zip(&batch.arrays) {
                    numbers.as_string::<i32>().iter().flatten().for_each(|number| digits.add(number));
                }
                Ok(())
            })?;
        }
        Ok(digits)
    }
}

/// Stands for a target that takes any columns. `None` where they arrive as they are read.
pub fn as_target(read: &[Column], arriving: &[Column]) -> Option<Target> {
    if read == arriving {
        return None;
    }
    Some(Target { name: "the target".to_owned(), columns: arriving.to_vec(), ..Target::default() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_decimal_fits_all_values_and_leaves_room_where_it_can() {
        let [long, longer] = [30, 39].map(|digits| "9".repeat(digits));
        for (numbers, wanted) in [
            (&[][..], "decimal(38,10)"),
            (&["-12.50", "0", "0.00100000000000000000"], "decimal(38,10)"),
            (&["1.3333333333333333"], "decimal(38,20)"),
            (&[&long, "-0.25"], "decimal(38,2)"),
            (&[&format!("0.{}", "1".repeat(38))], "decimal(38,38)"),
            (&[&longer], "decimal"),
            (&["1", "NaN"], "decimal"),
        ] {
            let mut digits = Digits::default();
            numbers.iter().for_each(|number| digits.add(number));
            assert_eq!(digits.fitting_type().to_string(), wanted, "{numbers:?}");
        }
    }
}
