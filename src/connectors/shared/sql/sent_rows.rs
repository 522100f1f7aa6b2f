//! Where the rows of a load came from. A database names a bad row by its number, and long after it was sent.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array};

use crate::data::batch::{Batch, Origin};
use crate::data::error::Error;

/// The column that numbers the rows in a table of Ladle's own, from 1.
pub const ROW_NUMBER: &str = "ladle row";
/// 16 MiB of them. Only batches with rows of several lines need a list.
const MOST_LISTED_LINES: usize = 2 << 20;

#[derive(Default)]
pub struct SentRows {
    /// Each with the number of rows before it.
    origins: Vec<(u64, Origin)>,
    listed_lines: usize,
    pub count: u64,
}

impl SentRows {
    pub fn add(&mut self, batch: &Batch) {
        self.listed_lines += batch.origin.listed_lines();
        let origin = if self.listed_lines > MOST_LISTED_LINES { batch.origin.abridged() } else { batch.origin.clone() };
        self.origins.push((self.count, origin));
        self.count += batch.rows as u64;
    }

    /// Adds the rows, and gives their values of [`ROW_NUMBER`].
    pub fn number(&mut self, batch: &Batch) -> ArrayRef {
        let before = self.count;
        self.add(batch);
        Arc::new(Int64Array::from_iter_values((before + 1..=self.count).map(u64::cast_signed)))
    }

    /// Forgets the batches that came after this many rows.
    pub fn truncate(&mut self, count: u64) {
        self.origins.truncate(self.origins.partition_point(|(before, _)| *before < count));
        self.count = count;
    }

    /// Where a row came from. Rows are counted from 1.
    pub fn place(&self, row: u64) -> Option<String> {
        let (before, origin) = self.origins[..self.origins.partition_point(|(before, _)| *before < row)].last()?;
        if row <= self.count { Some(origin.describe((row - before - 1) as usize)) } else { None }
    }

    /// Puts the row's place in front of an error.
    pub fn locate(&self, row: Option<u64>, error: Error) -> Error {
        match row.and_then(|row| self.place(row)) {
            Some(place) => error.at_row(place),
            None => error,
        }
    }

    /// For an error that names no row: where the rows start in each file or split.
    pub fn narrow_down(&self, error: Error) -> Error {
        const MOST_PLACES: usize = 8;
        let mut starts: Vec<&Origin> = Vec::new();
        for (_, origin) in &self.origins {
            if starts.len() <= MOST_PLACES && !starts.iter().any(|start| start.is_in_place_of(origin)) {
                starts.push(origin);
            }
        }
        let starts: Vec<_> = starts.iter().map(|start| start.describe(0)).collect();
        match starts.len() {
            1..=MOST_PLACES => error.and(format_args!("The row is at or after {}", starts.join(", or "))),
            _ => error,
        }
    }
}
