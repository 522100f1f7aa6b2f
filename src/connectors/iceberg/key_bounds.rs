//! Tells from a file's bounds that it has none of some keys. Only a key's first column counts.

use iceberg::spec::{Datum, PrimitiveLiteral, PrimitiveType};
use serde::{Deserialize, Serialize};

use super::invalid;
use crate::data::error::Result;
use crate::data::key_ranges::Suspects;
use crate::formats::iceberg::cells;

const MOST_RANGES: usize = 4096;

/// A value as bytes that sort as the values do.
pub type Sortable = Vec<u8>;
/// The lowest value and the highest.
pub type Bounds = (Sortable, Sortable);

fn of_number(number: i128) -> Sortable {
    (number ^ i128::MIN).to_be_bytes().into()
}

/// `None` for a type whose bounds cannot be relied on.
pub fn sortable(value: &Datum) -> Option<Sortable> {
    match value.literal() {
        PrimitiveLiteral::Int(number) => Some(of_number((*number).into())),
        PrimitiveLiteral::Long(number) => Some(of_number((*number).into())),
        PrimitiveLiteral::Int128(digits) => Some(of_number(*digits)),
        literal @ (PrimitiveLiteral::String(_) | PrimitiveLiteral::Binary(_)) => Some(cells::of_literal(literal)),
        _ => None,
    }
}

/// Ranges that hold all values that were added, and as few others as their number allows.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct KeyBounds {
    /// They ascend and do not overlap, but for those after `sorted`.
    ranges: Vec<Bounds>,
    sorted: usize,
    has_any_value: bool,
}

impl KeyBounds {
    pub fn of_suspects(suspects: &Suspects) -> Self {
        let Suspects::Within { ranges, known } = suspects else {
            return Self { has_any_value: true, ..Self::default() };
        };
        let outside = [(i128::MIN, i128::from(*known.start()) - 1), (i128::from(*known.end()) + 1, i128::MAX)];
        let all = ranges.iter().map(|range| ((*range.start()).into(), (*range.end()).into())).chain(outside);
        Self { ranges: all.map(|(low, high)| (of_number(low), of_number(high))).collect(), ..Self::default() }.sorted()
    }

    pub fn add(&mut self, cell: &[u8], kind: &PrimitiveType) -> Result<()> {
        let Some(value) = sortable(&Datum::try_from_bytes(cell, kind.clone()).map_err(invalid)?) else {
            self.has_any_value = true;
            return Ok(());
        };
        if !overlap(&self.ranges[..self.sorted], &value, &value) {
            self.ranges.push((value.clone(), value));
        }
        if self.ranges.len() >= 2 * MOST_RANGES {
            *self = std::mem::take(self).sorted();
        }
        Ok(())
    }

    /// Call it after the last `add`.
    pub fn sorted(mut self) -> Self {
        self.ranges.sort();
        self.ranges.dedup_by(|later, earlier| {
            let is_within = later.0 <= earlier.1;
            if is_within && later.1 > earlier.1 {
                earlier.1 = std::mem::take(&mut later.1);
            }
            is_within
        });
        if self.ranges.len() > MOST_RANGES {
            let united = |pair: &[Bounds]| (pair[0].0.clone(), pair[pair.len() - 1].1.clone());
            self.ranges = self.ranges.chunks(2).map(united).collect();
        }
        Self { sorted: self.ranges.len(), ..self }
    }

    /// `bounds` is `None` for a file that could have any key.
    pub fn may_be_within(&self, bounds: Option<&Bounds>) -> bool {
        match bounds {
            Some((low, high)) if !self.has_any_value => overlap(&self.ranges, low, high),
            _ => self.has_any_value || !self.ranges.is_empty(),
        }
    }
}

fn overlap(ranges: &[Bounds], low: &Sortable, high: &Sortable) -> bool {
    ranges.get(ranges.partition_point(|range| range.1 < *low)).is_some_and(|range| range.0 <= *high)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_added_value_is_missed_and_a_gap_between_two_clusters_is_seen() {
        let mut random = fastrand::Rng::with_seed(1);
        let values = Vec::from_iter((0..3000).flat_map(|_| [random.i64(-9000..-1000), random.i64(1000..i64::MAX)]));
        for count in [100, values.len()] {
            let mut bounds = KeyBounds::default();
            for value in values[..count].iter().cycle().take(4 * count) {
                bounds.add(&value.to_le_bytes(), &PrimitiveType::Long).unwrap();
            }
            let bounds = bounds.sorted();
            let meets =
                |low: i64, high: i64| bounds.may_be_within(Some(&(of_number(low.into()), of_number(high.into()))));
            assert!(values[..count].iter().all(|value| meets(*value, *value)));
            assert!(!meets(i64::MIN, -9001));
            assert!(count > MOST_RANGES || !meets(-1000, 999));
        }
    }
}
