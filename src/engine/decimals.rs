//! A decimal for a number without a size, in a target that holds a decimal only with one.

use std::num::NonZeroU16;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use tracing::info;

use super::TransferSpec;
use super::plan::environment;
use crate::connectors::joint::{SharedSnapshot, TableRequest, share_snapshot};
use crate::connectors::{Environment, Role, RunOptions};
use crate::data::error::Result;
use crate::data::key_ranges::Suspects;
use crate::data::losses::Losses;
use crate::data::rejects::Rejects;
use crate::data::schema::{Column, ColumnType, MAX_DECIMAL_DIGITS, list};
use crate::job::Parallelism;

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

/// The types for the columns at these `positions`. One that the target has as `kept` stays, and `survey` gives the others.
pub fn choose(
    columns: &[Column],
    positions: &[usize],
    kept: &[Column],
    survey: impl FnOnce(&[Column]) -> Result<Vec<ColumnType>>,
) -> Result<Vec<(usize, ColumnType)>> {
    let mut chosen = Vec::new();
    let mut new = Vec::new();
    for position in positions.iter().copied() {
        let is_kept = |old: &&Column| {
            old.name == columns[position].name
                && matches!(old.kind, ColumnType::Decimal { .. } | ColumnType::BigDecimal)
        };
        match kept.iter().find(is_kept) {
            Some(old) => chosen.push((position, old.kind)),
            None => new.push(position),
        }
    }
    if !new.is_empty() {
        let surveyed = survey(&Vec::from_iter(new.iter().map(|position| columns[*position].clone())))?;
        chosen.extend(new.into_iter().zip(surveyed));
    }
    Ok(chosen)
}

/// Reads these columns of all rows, and gives the type that fits each. The run that follows counts their losses, and
/// rejects rows.
pub fn survey(
    snapshot: &dyn SharedSnapshot,
    table: usize,
    columns: &[Column],
    of_rows: &Environment,
) -> Result<Vec<ColumnType>> {
    let mut digits = vec![Digits::default(); columns.len()];
    let mut environment = of_rows.clone();
    environment.context = of_rows.context.with_new_control();
    environment.codec_context.losses = Losses::scanning();
    environment.codec_context.rejects = Arc::new(Rejects::up_to(Some(u64::MAX)));
    for reader in &mut snapshot.columns(table, columns, &Suspects::All, &environment)?.readers {
        reader.read(0, &mut |batch| {
            for (digits, numbers) in digits.iter_mut().zip(&batch.arrays) {
                numbers.as_string::<i32>().iter().flatten().for_each(|number| digits.add(number));
            }
            Ok(())
        })?;
    }
    Ok(digits.into_iter().map(Digits::fitting_type).collect())
}

/// The same for a run of one table. Its snapshot is not yet taken, so a value that comes in between may not fit, and
/// then fails the run.
pub fn survey_for_run(spec: &TransferSpec, columns: &[Column], of_run: &Environment) -> Result<Vec<ColumnType>> {
    let context = &of_run.context;
    if let Some((snapshot, table)) = &context.shared_snapshot {
        return survey(snapshot.as_ref(), *table, columns, of_run);
    }
    info!("Reading {} first, to find a decimal that fits.", list(columns));
    let mut source = spec.source.clone();
    source.remove_watermark();
    let parallelism = Parallelism { splits: NonZeroU16::MIN, connections: NonZeroU16::MIN, ..Parallelism::default() };
    let options = RunOptions { role: Role::Local, parallelism, validate: false, ..spec.options() };
    let of_connection = environment(options, Losses::scanning(), context)?;
    let of_table = Environment { context: context.with_new_control(), ..of_connection.clone() };
    let request = TableRequest { spec: &source, wanted: spec.sink.wanted(), environment: of_table };
    let snapshot = share_snapshot(vec![request], &of_connection).map_err(|failure| failure.error)?;
    survey(snapshot.as_ref(), 0, columns, &of_connection)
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
